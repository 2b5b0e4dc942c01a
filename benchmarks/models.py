"""Encoders and convolutional networks against onnxruntime, OpenVINO and torch.compile: time and memory."""

import functools
import os
import tempfile

import numpy as np
import torch
import torch._inductor.config

from benchmarks.contenders import onnx_session
from benchmarks.measure import THREADS, in_fresh_process, interleaved, print_table
from benchmarks.stock_models import STOCK_MODELS
from benchmarks.workloads import build_model

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"  # It is read on import.

PEERS = ("onnxruntime", "OpenVINO", "torch.compile")
RUN_OURS = """
import numpy, tvmlite
lib = tvmlite.runtime.load_module({export!r})
for _ in range(3): lib.run(**numpy.load({inputs!r}))
"""
RUN_THEIRS = """
import numpy, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.log_severity_level = 1, 3
session = onnxruntime.InferenceSession({model!r}, options)
for _ in range(3): session.run(None, dict(numpy.load({inputs!r})))
"""


def openvino_run(model, inputs):
    """Compiled for just these shapes, which is its fastest. Left alone, it would compute in bfloat16."""
    import openvino

    core = openvino.Core()
    graph = core.read_model(model.path)
    graph.reshape({name: array.shape for name, array in inputs.items()})
    options = {
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": THREADS,
        "ENABLE_CPU_PINNING": False,
    }
    request = core.compile_model(graph, "CPU", options).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)


def torch_compile_run(module, inputs):
    """Its default back end, for just these shapes, with the weights frozen so that it can pack them."""
    torch.compiler.reset()
    torch.set_num_threads(THREADS)
    compiled = torch.compile(module, dynamic=False)
    tensors = [torch.from_numpy(array) for array in inputs.values()]

    def run():
        with torch.no_grad():
            return [compiled(*tensors).numpy()]

    with torch._inductor.config.patch(freezing=True):
        run()
    return run


def check(found, expected, is_quantised, name):
    if is_quantised:  # One activation that rounds the other way changes all that follow.
        assert np.linalg.norm(found - expected) < 0.15 * np.linalg.norm(expected), name
    else:
        np.testing.assert_allclose(found, expected, atol=2e-4 * abs(expected).max(), err_msg=name)


def speed(model, compiled):
    """tvmlite and onnxruntime take each model once, for all of its input sizes."""
    session, module = onnx_session(model.path), model.module and model.module()
    for label, inputs in model.cases.items():
        runs = {
            "tvmlite": functools.partial(compiled.run, **inputs),
            "onnxruntime": functools.partial(session.run, None, inputs),
            "OpenVINO": openvino_run(model, inputs),
        }
        runs |= {"torch.compile": torch_compile_run(module, inputs)} if module else {}
        for name, run in runs.items():
            check(np.asarray(run()[0]), runs["onnxruntime"]()[0], model.is_quantised, f"{name}, {label}")
        times = interleaved(runs, rounds=11)
        ratios = [times.speed("tvmlite", name) if name in times else "" for name in PEERS]
        yield [label, times["tvmlite"] * 1e3, *ratios]


def memory(model, compiled):
    """For its last case."""
    with tempfile.TemporaryDirectory() as folder:
        files = {"model": model.path, "export": f"{folder}/model.tvml", "inputs": f"{folder}/inputs.npz"}
        np.savez(files["inputs"], **list(model.cases.values())[-1])
        compiled.export_library(files["export"])
        return [in_fresh_process(script.format(**files))[0] for script in (RUN_OURS, RUN_THEIRS)]


def main():
    rows, peaks = [], []
    for make in STOCK_MODELS:
        compiled = build_model((model := make()).path, fast=True)
        rows += speed(model, compiled)
        if THREADS == 1:
            peaks.append([rows[-1][0], *memory(model, compiled)])
    print_table(["", "milliseconds", *(f"vs {name}" for name in PEERS)], rows)
    if peaks:
        print_table(["", "peak MB", "onnxruntime's peak MB"], peaks)
