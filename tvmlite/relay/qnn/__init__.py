"""Relay's dialect for quantised networks. Its ops are here, and in `qnn.op`."""

from tvmlite.relay.qnn import op
from tvmlite.relay.qnn.op import batch_matmul, conv2d, dense, dequantize, quantize, requantize

__all__ = ["batch_matmul", "conv2d", "dense", "dequantize", "op", "quantize", "requantize"]
