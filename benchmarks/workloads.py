"""The work that is measured, through public names that every release has."""

import functools
import math
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import scipy.special

from tests.onnx_models import minilm_path, resnet50_with_random_weights
from tvmlite import nd, relay

WORK = {
    "exp": lambda m, x: m.exp(x),
    "tanh": lambda m, x: m.tanh(x),
    "erf": lambda m, x: m.erf(x),
    # PyTorch and Relay define GELU with a multiplication, and ONNX exports spell it with a division.
    "gelu": lambda m, x: x * 0.5 * (m.erf(x * math.sqrt(0.5)) + 1.0),
    "gelu, dividing": lambda m, x: x * 0.5 * (m.erf(x / math.sqrt(2)) + 1.0),
    "mixed": lambda m, x, z: m.tanh(x) * m.exp(-z * z / 2.0) + x * m.sigmoid(z),
    "softmax": lambda m, x: m.softmax(x),
}


def functions(exp, tanh, erf, sigmoid, softmax):
    return SimpleNamespace(exp=exp, tanh=tanh, erf=erf, sigmoid=sigmoid, softmax=softmax)


SCIPY = functions(
    np.exp, np.tanh, scipy.special.erf, scipy.special.expit, lambda x: scipy.special.softmax(x, -1)
)


def reference(work, *inputs):
    return WORK[work](SCIPY, *(array.astype("float64") for array in inputs))


def aligned(array):
    """Every contender gets memory aligned to a cache line, which NumPy alone would not give."""
    return np.asarray(nd.array(array))


def tvmlite_graph(work, *inputs, fast=True, **config):
    library = functions(relay.exp, relay.tanh, relay.erf, relay.sigmoid, relay.nn.softmax)
    config = {f"relay.FastMath.{key}": value for key, value in config.items()}
    return executor_of(functools.partial(WORK[work], library), *inputs, fast=fast, config=config)


def executor_of(function, *inputs, fast=True, config=None):
    params = [relay.var(name, shape=x.shape, dtype=x.dtype.name) for name, x in zip("xz", inputs)]
    body = function(*params)
    with relay.build_config(opt_level=3, required_pass=["FastMath"] * fast, config=config):
        executor = relay.build(relay.Function(params, body), "llvm")["default"]()
    executor.set_input(**dict(zip("xz", inputs)))
    return executor.run, lambda: executor.get_output(0).numpy()


def checked(contenders, work, inputs, tolerance=2e-5):
    """The `run` of each contender that has this work, once its result is seen to be right."""
    expected, runs = reference(work, *inputs), {}
    for name, contender in contenders.items():
        if prepared := contender(work, *inputs):
            runs[name], result = prepared
            runs[name]()
            np.testing.assert_allclose(result(), expected, rtol=tolerance, atol=tolerance, err_msg=name)
    return runs


def uniform_inputs(work, rows, dtype="float32"):
    rng = np.random.default_rng(0)
    return [aligned(rng.uniform(-10, 10, (rows, 128)).astype(dtype)) for _ in range(1 + (work == "mixed"))]


def tokens(batch, length):
    ids = np.random.default_rng(0).integers(1000, 30000, (batch, length))
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def build_model(path, fast):
    mod, params = relay.frontend.from_onnx(path)
    with relay.build_config(opt_level=3, required_pass=["FastMath"] * fast):
        return relay.build(mod, params=params)


def models(folder):
    """The path of each model, with its inputs by name of case."""
    onnx.save(resnet50_with_random_weights(), resnet := str(Path(folder, "resnet50.onnx")))
    image = np.random.default_rng(0).normal(size=(1, 3, 224, 224)).astype("float32")
    return {
        str(minilm_path()): {f"MiniLM {b}x{n}": tokens(b, n) for b, n in ((1, 16), (1, 128), (8, 128))},
        resnet: {"ResNet-50": {"gpu_0/data_0": image}},
    }
