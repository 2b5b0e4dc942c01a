"""The same work in each library, through its public API.

A contender takes the name of the work and its inputs, and returns `(run, result)`: a function to time, and
one that gives what the last run computed. It returns None if the library lacks the work. Inputs are in place
beforehand, and outputs are reused wherever the library allows that.
"""

import functools

import jax
import numexpr
import numpy as np
import onnxruntime
import torch
import tvm
import tvm.topi
from onnx import helper, numpy_helper

from benchmarks.measure import THREADS
from benchmarks.workloads import SCIPY, WORK, aligned, functions
from tvmlite import fastmath


def kernel_name(work):
    return work.partition(",")[0]


def returning(compute):
    return compute, lambda: np.asarray(compute())


def tvmlite_prebuilt(work, *inputs):
    if kernel_name(work) in (
        "mixed",
        "gelu",
    ):  # `fastmath.gelu` is a different formula, with an accurate tail.
        return None
    function, out = getattr(fastmath, kernel_name(work)), aligned(inputs[0])
    return returning(lambda: function(inputs[0], out))


def apache_tvm(work, *inputs):
    """topi's fast ops, inlined into one loop, vectorised and parallel, for the host CPU."""
    topi = tvm.topi
    shape = inputs[0].shape if work == "softmax" else (inputs[0].size,)
    params = [tvm.te.placeholder(shape, "float32") for _ in inputs]
    fast = functions(
        topi.fast_exp,
        topi.fast_tanh,
        topi.fast_erf,
        lambda x: 1.0 / (topi.fast_exp(x * -1.0) + 1.0),
        topi.nn.fast_softmax,
    )
    schedule = tvm.s_tir.Schedule(tvm.te.create_prim_func([*params, WORK[work](fast, *params)]))
    *earlier, last = schedule.get_child_blocks(schedule.get_sblock("root"))
    (_schedule_rows if work == "softmax" else _schedule_map)(schedule, earlier, last)
    host = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    kernel = tvm.compile(schedule.mod, target=host)["main"]
    arrays = [tvm.runtime.tensor(array.reshape(shape)) for array in (*inputs, inputs[0])]
    return lambda: kernel(*arrays), lambda: arrays[-1].numpy().reshape(inputs[0].shape)


def _vectorize(schedule, loop):
    outer, inner = schedule.split(loop, [None, 16])
    schedule.vectorize(inner)
    return outer


def _schedule_map(schedule, earlier, last):
    for block in earlier:
        schedule.compute_inline(block)
    outer = _vectorize(schedule, schedule.get_loops(last)[0])
    if THREADS > 1:
        schedule.parallel(outer)


def _schedule_rows(schedule, earlier, last):
    greatest, shifted, exponentials, total = earlier
    schedule.compute_inline(shifted)
    partial = [
        schedule.rfactor(schedule.split(schedule.get_loops(block)[1], [None, 16])[1], 1)
        for block in (greatest, total)
    ]
    rows, columns = schedule.get_loops(last)
    for block in (total, partial[1], exponentials, greatest, partial[0]):
        schedule.compute_at(block, rows)
    for block in partial:
        _, lanes, steps = schedule.get_loops(block)
        schedule.reorder(steps, lanes)
        schedule.vectorize(lanes)
    for loop in (columns, schedule.get_loops(exponentials)[-1]):
        _vectorize(schedule, loop)
    if THREADS > 1:
        schedule.parallel(rows)


def onnx_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = THREADS, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def onnx_runtime(work, *inputs):
    nodes = [helper.make_node(kernel_name(work).capitalize(), ["x"], ["y"])]
    if work == "mixed":
        steps = "Tanh x t, Mul z z zz, Mul zz half e, Exp e g, Mul t g a, Sigmoid z s, Mul x s b, Add a b y"
        nodes = [
            helper.make_node(op, names[:-1], names[-1:]) for op, *names in map(str.split, steps.split(","))
        ]
    return bound_session(nodes, *inputs)


def bound_session(nodes, *inputs):
    """From x, and perhaps z, to y."""
    *ports, result = (
        helper.make_tensor_value_info(name, 1, inputs[0].shape) for name in "xz"[: len(inputs)] + "y"
    )
    graph = helper.make_graph(
        nodes, "work", ports, [result], [numpy_helper.from_array(np.float32(-0.5), "half")]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    session, out = onnx_session(model.SerializeToString()), aligned(inputs[0])
    binding = session.io_binding()
    for name, array in zip("xz", inputs):
        binding.bind_cpu_input(name, array)
    binding.bind_output("y", "cpu", 0, np.float32, out.shape, out.ctypes.data)

    def run():
        session.run_with_iobinding(binding)
        return out  # The binding holds only its address.

    return returning(run)


def jax_jit(work, *inputs):
    library = functions(jax.numpy.exp, jax.numpy.tanh, jax.lax.erf, jax.nn.sigmoid, jax.nn.softmax)
    return jitted(functools.partial(WORK[work], library), *inputs)


def jitted(function, *inputs):
    # Donating the last result lets XLA write into it, rather than into new pages.
    compiled = jax.jit(lambda _, *xs: function(*xs), donate_argnums=0, keep_unused=True)
    arrays, out = [jax.numpy.array(array) for array in inputs], [jax.numpy.array(inputs[0])]

    def run():
        out[0] = compiled(out[0], *arrays).block_until_ready()

    return run, lambda: np.array(out[0])


def pytorch(work, *inputs):
    torch.set_num_threads(THREADS)
    tensors, out = list(map(torch.from_numpy, inputs)), torch.from_numpy(aligned(inputs[0]))
    if work == "mixed":
        return returning(lambda: WORK[work](torch, *tensors))
    if work == "softmax":
        return returning(lambda: torch.softmax(tensors[0], -1, out=out))
    function = torch.ops.aten.gelu.out if kernel_name(work) == "gelu" else getattr(torch, work)
    return returning(lambda: function(tensors[0], out=out))


def numpy_scipy(work, *inputs):
    out = aligned(inputs[0])
    if work in ("exp", "tanh", "erf"):
        return returning(lambda: getattr(SCIPY, work)(inputs[0], out=out))
    return returning(lambda: WORK[work](SCIPY, *inputs))


def num_expr(work, *inputs):
    text = {"exp": "exp(x)", "tanh": "tanh(x)", "mixed": "tanh(x)*exp(-z*z/2) + x/(1 + exp(-z))"}.get(work)
    names, out = dict(zip("xz", inputs)), aligned(inputs[0])
    return text and returning(lambda: numexpr.evaluate(text, names, out=out))


PEERS = {
    "TVM": apache_tvm,
    "onnxruntime": onnx_runtime,
    "JAX": jax_jit,
    "torch": pytorch,
    "NumPy": numpy_scipy,
    "numexpr": num_expr,
}
