"""Ops on quantised tensors, in which real = (integer - zero point) * scale."""

from tvmlite.ops._qnn import batch_matmul, conv2d, dense, dequantize, quantize, requantize

__all__ = ["batch_matmul", "conv2d", "dense", "dequantize", "quantize", "requantize"]
