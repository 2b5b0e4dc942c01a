"""Steps that add several nodes to a random ONNX graph: those that the importer or a pass rewrites.

Each is varied, so that it is often a near miss of what the rewrite looks for.
"""

import math

import numpy as np
from random_onnx_graph import FLOATS, code_of, is_fixed
from random_onnx_steps import (
    AXES,
    IMAGES,
    MATRICES,
    STEPS,
    batch_norm,
    conv,
    filters,
    joined,
    need,
    scalar,
    spelled,
    step,
    window,
)


@step("layer_norm", weight=3)
def spelled_layer_norm(g, name):
    x = g.pick("Sqrt", AXES)
    axes = [x.rank - 1] if g.chance(0.7) else g.axes(x)
    centred = g.Sub(x, g.ReduceMean(x, axes=axes)) if g.chance(0.7) else x
    squares = g.Pow(centred, scalar(x, 2)) if g.chance() else g.Mul(centred, centred)
    root = g.Sqrt(g.Add(g.ReduceMean(squares, axes=axes), scalar(x, g.one_of(1e-2, 0.1))))
    y = g.Div(centred, root) if g.chance() else g.Mul(centred, g.Reciprocal(root))
    g.Add(g.Mul(y, g.weight(x.shape[-1:], x.dtype)), g.weight(x.shape[-1:], x.dtype))


@step("gelu", weight=3)
def spelled_gelu(g, name):
    x, choice = g.pick("Tanh"), g.rng.randrange(3)
    if choice == 0:
        return g.Mul(x, g.Sigmoid(g.Mul(x, scalar(x, 1.702)) if g.chance() else x))
    if choice == 1:
        curve = g.Erf(g.Div(x, scalar(x, g.one_of(math.sqrt(2), math.sqrt(2), 1.4))))
    else:
        cubic = g.Add(x, g.Mul(g.Pow(x, scalar(x, 3)), scalar(x, 0.044715)))
        curve = g.Tanh(g.Mul(cubic, scalar(x, math.sqrt(2 / math.pi))))
    a, b, c = g.rng.sample([x, g.Add(curve, scalar(x, 1)), scalar(x, 0.5)], 3)
    g.Mul(g.Mul(a, b), c)


@step("softmax", weight=2)
def spelled_softmax(g, name):
    x = g.pick("Exp", AXES)
    axes, keepdims = g.one_of([g.axis(x)], [g.axis(x)], g.axes(x), None), g.one_of(1, 1, 0)
    keepdims = keepdims if axes in ([0], None) else 1
    shifted = g.Sub(x, g.ReduceMax(x, axes=axes, keepdims=keepdims))
    total = g.ReduceSum(powers := g.Exp(shifted), axes=axes if g.chance(0.8) else g.axes(x))
    g.Sub(shifted, g.Log(total)) if g.chance(0.6) else g.Div(powers, total)


def linear(g, x, width):
    y = g.MatMul(x, g.weight([x.shape[-1], width], x.dtype))
    return g.Add(y, g.weight([width], x.dtype)) if g.chance(0.7) else y


@step("attention", weight=3)
def spelled_attention(g, name):
    x, heads, depth = g.pick("Softmax", [3]), g.one_of(1, 2, 3), g.one_of(2, 4, 8)
    need(all(array.size for array in x.arrays))
    shape = joined(g, [g.one_of(0, spelled(g, x, 0)), spelled(g, x, 1), heads, g.one_of(depth, -1)])
    query, key, value = (
        g.Transpose(g.Reshape(linear(g, x, heads * depth), shape), perm=perm)
        for perm in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )

    def product(a, b):
        return g.MatMul(a, b) if g.chance(0.8) else g.Einsum(a, b, equation="bhij,bhjk->bhik")

    scores = g.add(g.one_of("Div", "Mul"), product(query, key), scalar(x, g.one_of(0.35, 2)))
    if g.chance():
        scores = g.Add(scores, g.tensor(g.narrowed(scores.shape), x.dtype))
    elif g.chance():
        scores = g.Where(g.tensor(g.narrowed(scores.shape), "bool"), scores, scalar(x, -30))
    attended = product(g.Softmax(scores, axis=g.one_of(3, 3, 3, 2)), value)
    g.Reshape(g.Transpose(attended, perm=[0, 2, 1, 3]), [0, 0, -1])


@step("parallel_products", weight=2)
def parallel_products(g, name):
    x = g.pick("MatMul", MATRICES)
    for _ in range(g.one_of(2, 3, 4)):
        y = linear(g, x, g.one_of(3, 4, 16))
        if g.chance():
            g.Mul(y, g.weight(g.narrowed(y.shape), x.dtype))


@step("conv_block", weight=5)
def conv_block(g, name):
    x = conv(g, "Conv")
    for _ in range(g.rng.randint(1, 4)):
        match g.rng.randrange(7):
            case 0 | 1:
                x = batch_norm(g, "BatchNormalization", x)
            case 2:
                shape = g.one_of([x.shape[1], *[1] * (x.rank - 2)], g.narrowed(x.shape))
                x = g.add(g.one_of("Mul", "Mul", "Add"), x, g.weight(shape, x.dtype))
            case 3:
                x = g.add(g.one_of("Relu", "LeakyRelu"), x)
            case 4:
                x = g.add(g.one_of("MaxPool", "AveragePool"), x, **window(g, x))
            case 5:
                x = g.Pad(x, pads=[0, 0, *(g.one_of(0, 1) for _ in x.shape[2:])] * 2)
            case 6:
                shape, attributes = filters(g, x)
                x = g.Conv(x, g.weight(shape, x.dtype), **attributes)


@step("between_convolutions", weight=6)
def between_convolutions(g, name):
    """Any step at all, on an image whose layout AlterOpLayout changes."""
    x = g.pick("Conv", [4], FLOATS[:2])
    shape, attributes = filters(g, x)
    g.Conv(x, g.weight(shape, x.dtype), **attributes)
    function, name = g.rng.choice(STEPS)
    function(g, name)
    if g.chance():
        conv(g, "Conv")


# Quantisation.


def _bytes(g):
    return g.one_of("uint8", "int8")


def _scale(g, shape=(), dtype="float32"):
    return g.tensor(shape, dtype, 0.02, 0.2, stored=0.9)


def _zero(g, dtype, shape=()):
    return g.tensor(shape, dtype, stored=0.9)


def _steps(g, shape, dtype):
    """Quantised weights. They keep to 7 bits, past which onnxruntime's sums saturate on some CPUs."""
    return g.tensor(shape, dtype, *((0, 127) if dtype[0] == "u" else (-64, 63)), stored=0.85)


def _grid(g, shape, dtype, real):
    """A scale, a zero point and attributes: for a whole tensor, along an axis, or in blocks."""
    axis, attributes, sizes = g.rng.randrange(len(shape)), {}, []
    if g.opset >= 13 and g.chance(0.6):
        attributes, sizes = {"axis": axis - len(shape) * g.chance()}, [shape[axis]]
        if g.opset >= 21 and is_fixed(shape[axis]) and g.chance():
            attributes["block_size"] = block = g.one_of(2, 3, 4)
            sizes = [*shape[:axis], -(-shape[axis] // block), *shape[axis + 1 :]]
    scale = (
        g.constant(np.full(sizes, 0.5, real))
        if is_fixed(*sizes) and g.chance(0.2)
        else _scale(g, sizes, real)
    )
    return scale, None if dtype == "uint8" and g.chance(0.3) else _zero(g, dtype, sizes), attributes


@step("quantise_and_back", weight=4)
def quantise_and_back(g, name):
    x = g.pick("QuantizeLinear", AXES, FLOATS)
    dtype = g.one_of("int16", "uint16") if g.opset >= 21 and g.chance(0.2) else _bytes(g)
    scale, zero, attributes = _grid(g, x.shape, dtype, x.dtype)
    g.DequantizeLinear(g.QuantizeLinear(x, scale, zero, **attributes), scale, zero, **attributes)


@step("quantised_weights", weight=3)
def quantised_weights(g, name):
    op_type, dtype = g.one_of("MatMul", "MatMul", "Gemm", "Conv"), _bytes(g)
    x = g.pick(op_type, {"MatMul": AXES, "Gemm": [2], "Conv": IMAGES}[op_type], ["float32", "float16"])
    shape, settings = filters(g, x) if op_type == "Conv" else ([x.shape[-1], g.one_of(3, 16, 20)], {})
    if op_type == "Gemm":
        shape, settings = shape[::-1], {"transB": 1}
    scale, zero, attributes = _grid(g, shape, dtype, x.dtype)
    g.add(op_type, x, g.DequantizeLinear(_steps(g, shape, dtype), scale, zero, **attributes), **settings)


@step("MatMulInteger ConvInteger QLinearMatMul QLinearConv")
def integer_product(g, name):
    g.schema(name)
    real, dtype = g.pick("QuantizeLinear", IMAGES if "Conv" in name else MATRICES, ["float32"]), _bytes(g)
    if g.chance():
        x, scale, zero = g.DynamicQuantizeLinear(real, outputs=3)
    else:
        x = g.QuantizeLinear(real, scale := _scale(g), zero := _zero(g, _bytes(g)))
    shape, settings = filters(g, x) if "Conv" in name else ([x.shape[-1], g.size()], {})
    w, each = _steps(g, shape, dtype), g.one_of([], [shape[0 if "Conv" in name else 1]])
    w_zero = _zero(g, dtype, [] if "Conv" in name else each)
    if "Integer" in name:
        sums = g.add(name, x, w, g.maybe(zero), g.maybe(w_zero), **settings)
        return g.Mul(g.Cast(sums, to=code_of("float32"), pooled=False), scale)
    bias = g.maybe(g.tensor(shape[:1], "int32", -500, 500)) if "Conv" in name else None
    result = g.tensor([], "float32", 0.2, 1), _zero(g, x.dtype)
    y = g.add(name, x, scale, zero, w, _scale(g, each), w_zero, *result, bias, **settings)
    g.DequantizeLinear(y, *result)
