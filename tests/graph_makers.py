"""How a random graph grows: for each op, a function that draws its other operands and its attributes.

A maker takes the graph, a value to build on and the name of an op. It adds one call or several, or raises
Unsuitable. A test fails if a built-in op has none.
"""

import functools
from functools import partial

import graph_bounds as bounds
import numpy as np
from graph_values import Unsuitable

import tvmlite
from tvmlite import relay, te
from tvmlite.arith._dtypes import DTYPES, FLOATS, INTEGERS
from tvmlite.ops._call_tir import call_tir
from tvmlite.ops._sequential import recurrence
from tvmlite.ops._shape import from_sizes
from tvmlite.ops._tensor import ELEMENTWISE, elemwise_sum
from tvmlite.relay import nn
from tvmlite.topi._recurrent import CELLS
from tvmlite.topi._reduction import reduced_axes

MAKERS = []  # Each with its ops, and as many times as its weight.


def makes(names, weight=2):
    def register(maker):
        MAKERS.extend([(maker, names.split())] * weight)
        return maker

    return register


def builder(name):
    return ELEMENTWISE.get(name) or functools.reduce(getattr, name.split("."), relay)


def each_rank(*names):
    return " ".join(name.format(count) for name in names for count in (1, 2, 2, 2, 3))


# Elementwise ops.

MONOTONIC = (
    "exp expm1 tanh erf erfc sigmoid softplus log log1p log2 log10 atan asin acos sinh asinh acosh atanh"
)
GENTLE, STEEP = "sin cos gelu silu", "tan cosh"


@makes("abs sign square sqrt floor ceil trunc round rint isnan isinf isfinite logical_not bitwise_not", 3)
@makes("zeros_like ones_like shape_of ndarray_size", 1)
@makes(" ".join(f"fast_{name}" for name in f"{MONOTONIC} {GENTLE} {STEEP}".split()))
def exact_unary(g, x, name):
    g.call(builder(name), x)


@makes("nn.relu nn.relu negative clip nn.leaky_relu copy identity nn.dropout annotation.stop_fusion", 4)
def monotonic(g, x, name):
    attrs = {"clip": g.pick((0, 3), (-1, 1), (0, 6)), "nn.leaky_relu": [g.pick(0.01, 0.5)]}.get(name, ())
    g.call(lambda a: builder(name)(a, *attrs), x, bound=bounds.by_corners)


@makes(f"{MONOTONIC} {GENTLE} {STEEP} rsqrt exp tanh erf gelu", 4)
def library(g, x, name):
    if name in STEEP.split() and not x.is_exact:
        raise Unsuitable
    is_monotonic = name in f"{MONOTONIC} rsqrt".split()
    bound = bounds.monotonic_function if is_monotonic else bounds.gentle_function
    g.call(builder(name), x, bound=bound, rounds=True)


@makes("add add subtract multiply multiply divide maximum minimum", 10)
def arithmetic(g, x, name):
    # Passes look for these numbers.
    y = g.constant(g.pick(0.0, -0.0, 1, 1, 2, 4), x.dtype) if g.chance(0.2) else g.partner(x)
    bound = bounds.quotient if name == "divide" else bounds.by_corners
    g.call(builder(name), *g.random.sample([x, y], 2), bound=bound)


@makes("floor_divide mod floor_mod equal not_equal less less_equal greater greater_equal")
@makes("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor left_shift right_shift")
def exact_binary(g, x, name):
    g.call(builder(name), *g.random.sample([x, g.partner(x)], 2))


@makes("power ewise_fma elemwise_sum", 1)
def compound(g, x, name):
    if name == "power" and x.is_exact:
        y = g.constant(g.pick(2, 2, 3, 0.5), x.dtype) if g.chance(0.6) else g.fresh(x.shape[-1:], x.dtype)
        g.call(relay.power, x, y, bound=bounds.gentle_function, rounds=True)
    elif name == "ewise_fma":
        g.call(builder(name), x, g.partner(x), g.partner(x), bound=bounds.summed)
    elif name == "elemwise_sum":
        g.call(lambda *xs: elemwise_sum(relay.Tuple(xs)), x, g.alike(x), g.alike(x), bound=bounds.summed)


@makes("cast cast cast cast_like reinterpret", 4)
def cast(g, x, name):
    dtype = g.pick(*DTYPES, *["float32"] * 6)
    if name == "cast_like":
        g.call(relay.cast_like, x, g.fresh([2], dtype), bound=bounds.converted)
    elif name == "cast":
        g.call(lambda a: a.astype(dtype), x, bound=bounds.converted)
    elif x.dtype in INTEGERS:  # The bits of a NaN are not specified.
        g.call(lambda a: relay.reinterpret(a, dtype), x)


@makes("zeros ones full full_like arange from_sizes", 1)
def create(g, x, name):
    shape, dtype, size, step = x.shape, x.dtype, g.size(), g.pick(1, 2, 3)
    if name in ("zeros", "ones"):
        g.call(lambda: builder(name)(shape, dtype))
    elif name == "full":
        g.call(lambda value: relay.full(value, shape, dtype), g.fresh([], dtype))
    elif name == "full_like":
        g.call(relay.full_like, x, g.fresh([], dtype))
    else:
        g.call(lambda: relay.arange(1, size + 1, step, dtype) if name == "arange" else from_sizes([size, 2]))


@makes("qnn.quantize qnn.dequantize")
def quantised(g, x, name):
    axis, narrow, block = g.axis(x), g.pick("int8", "uint8", "int16"), g.pick(0, 0, 0, 4)
    shape = g.pick([], [x.shape[axis]])
    if block:
        shape = list(x.shape)
        shape[axis] = (shape[axis] + block - 1) // block
    options = {"out_dtype": narrow, "ties_to_even": g.chance(0.5)} if name == "qnn.quantize" else {}
    build = partial(builder(name), axis=axis, block_size=block, **options)
    g.call(build, x, g.fresh(shape, "float32"), g.fresh(shape, narrow))


# Ops that move elements.


@makes("transpose transpose reshape reshape expand_dims squeeze nn.batch_flatten", 5)
@makes("tile repeat reverse broadcast_to strided_slice strided_slice split nn.pad nn.pad trilu", 5)
def move(g, x, name):
    rank, axis, pick = len(x.shape), g.axis(x) if x.shape else 0, g.pick
    order, part = g.random.sample(range(rank), rank), pick(0, 1)
    attrs = {
        "transpose": lambda: [order],
        "reshape": lambda: pick(
            [[x.shape[n] for n in order], True], [[-3, -2]], [[*x.shape[:-1], 2, -1], True], [[-1]]
        ),
        "expand_dims": lambda: [axis],
        "reverse": lambda: [axis],
        "tile": lambda: [[2, 1 + part]],
        "repeat": lambda: [2 + part, axis],
        "broadcast_to": lambda: [[*[2] * part, *(g.size() if n == 1 else n for n in x.shape)]],
        "strided_slice": lambda: [
            *([pick(0, 1, 2, -1, -3, 5, 2**31 - 1, -100)] for _ in range(2)),
            [pick(1, 1, 2, 3, -1, -2)],
            [axis],
        ],
        "split": lambda: [pick(2, [1], [2, 3]), axis],
        "nn.pad": lambda: [
            [(pick(0, 0, 1, 3, -1), pick(0, 0, 2)) for _ in range(rank)],
            0,
            pick("constant", "constant", "edge", "reflect", "wrap"),
        ],
        "trilu": lambda: [relay.const(pick(0, 1, -2)), bool(part)],
    }.get(name, list)()
    build = builder(name)
    g.call(lambda a: build(a, *attrs)[part] if name == "split" else build(a, *attrs), x, bound=bounds.moved)


@makes("reshape_like slice_like broadcast_to_like", 1)
def move_like(g, x, name):
    shapes = {"reshape_like": x.shape[::-1], "broadcast_to_like": [2, *x.shape]}
    shape = shapes.get(name, [size // 2 for size in x.shape])
    g.call(builder(name), x, g.fresh(shape, x.dtype), bound=bounds.moved)


@makes("concatenate concatenate stack", 3)
def join(g, x, name):
    axis, parts = g.axis(x), [x, *(g.alike(x) for _ in range(g.pick(0, 1, 1, 2)))]
    if name == "concatenate":
        shape = list(x.shape)
        shape[axis] = g.size()
        parts.insert(g.pick(0, 1), g.fresh(shape, x.dtype))
    g.call(lambda *xs: builder(name)(xs, axis), *parts, bound=bounds.moved)


@makes("where where take take gather gather_nd one_hot", 4)
def select(g, x, name):
    if name == "where":
        g.call(relay.where, g.partner(x, "bool"), x, g.partner(x), bound=bounds.moved)
        return
    axis, shape = g.axis(x), [g.size() for _ in range(g.pick(0, 1, 1, 2))]
    if name == "take":
        build = partial(relay.take, axis=g.pick(None, axis, axis), mode=g.pick("clip", "wrap", "raise"))
        g.call(build, x, g.fresh(shape, g.pick("int32", "int64")), bound=bounds.moved)
    elif name == "gather":
        g.call(lambda a, i: relay.gather(a, axis, i), x, _indices_along(g, x, axis), bound=bounds.moved)
    elif name == "gather_nd":
        count = g.random.randint(1, len(x.shape))
        g.call(relay.gather_nd, x, g.indices([count, *shape], x.shape[:count]), bound=bounds.moved)
    else:
        build = partial(relay.one_hot, depth=g.size(), axis=g.pick(0, -1), dtype=x.dtype)
        g.call(build, g.fresh(shape, "int32"), g.fresh([], x.dtype), g.fresh([], x.dtype))


def _indices_along(g, x, axis):
    shape = list(x.shape)
    shape[axis] = g.size()
    return g.indices(shape, [x.shape[axis]])


@makes("scatter_elements scatter_nd")
def scatter(g, x, name):
    axis, mode = g.axis(x), g.pick("update", "update", "add", "mul", "min", "max", "mean")
    if name == "scatter_elements":
        indices = _indices_along(g, x, axis)
        build, shape = partial(relay.scatter_elements, axis=axis, reduction=mode), indices.shape
    else:
        count = g.random.randint(1, len(x.shape))
        indices = g.indices([count, g.size()], x.shape[:count])
        build, shape = partial(relay.scatter_nd, mode=mode), [indices.shape[1], *x.shape[count:]]
    g.call(build, x, indices, g.fresh(shape, x.dtype), bound=bounds.moved if mode == "update" else None)


# Ops along axes.


@makes("sum sum mean max min prod any all argmax argmin variance std", 5)
def reduce(g, x, name, **options):
    axis = g.pick(g.axis(x), g.axis(x), None, sorted({0, len(x.shape) - 1}))
    options = {"axis": axis, "keepdims": g.chance(0.6), "exclude": g.chance(0.15), **options}
    # Even max rounds, in a way: either zero may be the greatest.
    bound = {"sum": bounds.summed, "mean": bounds.summed, "max": bounds.moved, "min": bounds.least}.get(name)
    if name in ("variance", "std"):
        axes = tuple(reduced_axes(len(x.shape), options["axis"], options["exclude"]))
        bound, options["unbiased"] = partial(bounds.variance, axes=axes, is_root=name == "std"), g.chance(0.3)
    elif name.startswith("arg"):
        options["select_last_index"] = g.chance(0.3)
    elif name == "prod" and x.is_exact:
        bound = bounds.multiplied
    return g.call(partial(builder(name), **options), x, bound=bound, rounds=True)


@makes("sum mean max")
def row_statistic(g, x, name):
    statistic = reduce(g, x, name, axis=-1, keepdims=True, exclude=False)
    g.call(g.pick(relay.subtract, relay.multiply), x, statistic, bound=bounds.by_corners)


@makes("nn.softmax nn.softmax nn.fast_softmax nn.log_softmax")
def softmax(g, x, name, axis=None):
    axis = axis or g.axis(x)
    bound = partial(bounds.log_softmax if "log" in name else bounds.softmax, axis=axis)
    return g.call(partial(builder(name), axis=axis), x, bound=bound, rounds=True)


@makes("nn.layer_norm nn.layer_norm nn.group_norm nn.batch_norm nn.batch_norm", 3)
def norm(g, x, name, axis=None):
    axis = (axis or g.axis(x)) % len(x.shape)
    if x.dtype not in FLOATS or not isinstance(channels := x.shape[axis], int):
        raise Unsuitable
    vectors = [g.constant(g.rng.uniform(0.5, 2, channels), x.dtype) for _ in range(4)]
    options, count = {"axis": axis, "center": g.chance(0.8), "scale": g.chance(0.8)}, g.pick(1, 2)

    def groups(a):
        if name == "nn.layer_norm":
            return a, (axis,)
        before, after = (int(np.prod(sizes)) for sizes in (a.shape[1:axis], a.shape[axis:]))
        return a.reshape(len(a), before, count, after // count), (1, 3)

    if name == "nn.batch_norm":
        g.call(
            lambda *xs: nn.batch_norm(*xs, **options)[0], x, *vectors, bound=bounds.batch_norm, rounds=True
        )
    else:
        build = partial(builder(name), **options, **{"num_groups": count} if "group" in name else {})
        g.call(build, x, *vectors[:2], bound=partial(bounds.standardised, groups=groups), rounds=True)


@makes("nn.bias_add nn.bias_add nn.prelu multiply")
def by_channel(g, x, name, axis=None):
    axis = (axis or g.axis(x)) % len(x.shape)
    if name == "multiply":
        scale = g.fresh([x.shape[axis], *[1] * (len(x.shape) - 1 - axis)], x.dtype, constant=True)
        g.call(relay.multiply, x, scale, bound=bounds.by_corners)
    else:
        bound = bounds.summed if name == "nn.bias_add" else None
        g.call(partial(builder(name), axis=axis), x, g.fresh([x.shape[axis]], x.dtype), bound=bound)


@makes("cumsum cumprod topk")
def in_order(g, x, name):
    """These take their terms in one order only, so they are exact."""
    axis = g.axis(x)
    if name == "topk":
        options = (
            g.pick(1, 2, 5, 0),
            axis,
            g.pick("values", "indices"),
            g.chance(0.5),
            g.pick("int32", "int64"),
        )
        g.call(lambda a: relay.topk(a, *options), x)
    else:
        build = partial(builder(name), axis=g.pick(axis, axis, None), exclusive=g.chance(0.3))
        g.call(build, x, bound=bounds.summed if name == "cumsum" else None)


@makes("recurrence", 1)
def recurrent(g, x, name):
    """With activations that FastMath leaves alone. It is small, since the interpreter is slow at it."""
    cell, steps, batch, width = g.pick(*CELLS), g.pick(0, 1, 2), g.pick(1, 2), g.pick(1, 2)
    gates, parts, count = CELLS[cell]
    activations = [(g.pick("hardsigmoid", "softsign", "leakyrelu"), 0.25, 0.5) for _ in range(count)]
    shapes = [steps, batch, gates * width], [width, gates * width], [parts, batch, width], [3, width]
    operands = [*(g.fresh(shape, "float32") for shape in shapes), g.fresh([steps, batch], "bool")]
    g.call(partial(recurrence, cell=cell, activations=activations, clip=g.pick(None, 2.0)), *operands)


# Products.


def _times(g, build, *operands):
    return g.call(build, *operands, bound=bounds.summed, rounds=True)


def _epilogue(g, axis):
    """What follows a layer's product, and what passes fold into it."""
    for maker, name in [(by_channel, "nn.bias_add"), (by_channel, "multiply"), (norm, "nn.batch_norm")]:
        if g.chance(0.2) and g.steps[-1].dtype in FLOATS:
            maker(g, g.steps[-1], name, axis)


@makes("nn.dense nn.dense nn.matmul nn.matmul nn.batch_matmul einsum", 5)
def product(g, x, name):
    g.axis(x)
    flip_a, flip_b = (
        "matmul" in name and len(x.shape) > 1 and g.chance(0.25),
        "dense" in name or g.chance(0.5),
    )
    shape = [x.shape[-2 if flip_a else -1], g.pick(g.size(), 16, 21, 80)][:: -1 if flip_b else 1]
    if name == "nn.batch_matmul" or (name == "nn.matmul" and g.chance(0.5)):
        shape = [*(g.pick(size, size, 1) for size in x.shape[:-2]), *shape]
    known = [y for y in g.steps if (y.shape, y.dtype) == (tuple(shape), x.dtype)]
    weight = g.pick(*known) if known else g.fresh(shape, x.dtype, constant=g.chance(0.6))
    if "matmul" in name and len(x.shape) > 1 and g.chance(0.15):
        weight, flip_b = x, not flip_a
    if name == "einsum":
        equation = f"...k,{'jk' if flip_b else 'kj'}->{g.pick('...j', 'j...', '...', '...kj')}"
        _times(g, lambda *xs: relay.einsum(xs, equation), x, weight)
    else:
        options = {"transpose_a": flip_a, "transpose_b": flip_b} if "matmul" in name else {}
        _times(g, partial(builder(name), **options), x, weight)
        _epilogue(g, -1)


@makes("nn.dense", 1)
def parallel_products(g, x, name):
    g.axis(x)
    for _ in range(3):
        _times(g, nn.dense, x, g.fresh([g.pick(3, 16, 20), x.shape[-1]], x.dtype, constant=g.chance(0.8)))


@makes("nn.dense", 3)
def narrow_weights(g, x, name):
    """A weight that is large enough to be stored in 16, 8 or 4 bits, and perhaps embeddings tied to it."""
    depth, columns = g.pick((64, 64), (40, 111), (130, 33), (1100, 16))
    kind = g.pick("float16", "bfloat16", "int8", "int4", "by hand", "integers")
    values, rows = g.rng.normal(0, 1, (columns, depth)).astype("float32"), g.size()
    if kind == "integers":
        data = g.fresh([rows, depth], g.pick("uint8", "int8"), constant=False)
        data = g.call(lambda a: a.astype("int32") - relay.const(3), data) if g.chance(0.5) else data
        weight = g.constant(np.clip(values * g.pick(3, 200), -128, 127), "int8")
        weight = weight if data.dtype != "int32" else g.call(lambda w: w.astype("int32"), weight)
        g.call(partial(nn.dense, out_dtype="int32"), data, weight)
        return
    if kind in FLOATS:
        weight = g.constant(values.astype(kind), g.pick(kind, "float32"))
    elif kind == "by hand":
        axis, dtype, most = g.pick(0, 0, 1), g.pick("int8", "uint8"), g.pick(8, 128)
        shape = g.pick((), values.shape[axis : axis + 1])
        parts = g.rng.integers(0, most, values.shape), g.rng.normal(0, 1, shape), g.rng.integers(0, 8, shape)
        constants = map(g.constant, parts, [dtype, "float32", dtype])
        weight = g.call(partial(relay.qnn.dequantize, axis=axis), *constants)
    else:
        layer = tvmlite.IRModule.from_expr(nn.dense(relay.var("x", shape=(1, depth)), relay.const(values)))
        call = relay.transform.QuantizeWeights(kind)(layer)["main"].body.args[1]
        constants = [g.constant(each.value) for each in call.args]
        weight = g.call(lambda *xs: relay.Call(call.op, xs, call.attrs), *constants)
    if g.chance(0.3):
        data = g.call(partial(relay.take, axis=0), weight, g.indices([rows], [columns]))
    else:
        data = g.fresh([rows, depth], weight.dtype, constant=False)
    _times(g, nn.dense, data, weight)


@makes("nn.softmax")
def attention(g, x, name):
    heads, shared, queries, keys = g.pick(1, 2), g.pick(1, 1, 3), g.size(), g.size()
    depth, dtype = g.pick(4, 16, 20), g.pick("float32", "float32", "float32", "float16", "float64")
    q = g.fresh([heads * shared, queries, depth], dtype, constant=False)
    k, v = (g.fresh([heads, keys, size], dtype, constant=False) for size in (depth, g.pick(depth, 7)))
    if g.chance(0.25):  # A cache, which grows and is returned.
        k, v = (
            g.call(
                lambda *xs: relay.concatenate(xs, 1), past, g.fresh([heads, queries, past.shape[2]], dtype)
            )
            for past in (k, v)
        )
        g.shown |= {k, v}
    if shared > 1:
        k, v = (g.call(lambda a: relay.repeat(a, shared, 0), each) for each in (k, v))
    scores = _times(g, nn.batch_matmul, q, k)
    if g.chance(0.7):
        scores = g.call(relay.multiply, scores, g.constant(0.15, dtype), bound=bounds.by_corners)
    if g.chance(0.5):
        scores = g.call(relay.add, scores, g.fresh(scores.shape[1:], dtype), bound=bounds.by_corners)
    _times(g, nn.matmul, softmax(g, scores, name, -1), v)


# Images.


def _image(g, x, name):
    """A value with as many axes as the op needs, its layout, and the letters of the spatial axes."""
    spatial = "DHW"[-next((int(letter) for letter in name if letter.isdigit()), 2) :]
    layout = f"N{spatial}C" if g.has_channels_last != g.chance(0.1) else "NC" + spatial
    known = [y for y in [*g.steps[-4:], x] if len(y.shape) == len(layout)]
    if known and g.chance(0.9):
        return known[-1], layout, spatial
    sizes = {"N": g.pick(1, 2), "C": g.pick(2, 3, 4, 6, 16, *[32] * g.is_large), "D": g.pick(2, 3)}
    sizes |= {"H": g.pick(4, 7, g.n), "W": g.pick(6, 9, g.m)}
    dtype = g.pick(*["float32"] * 12, *FLOATS, "int32")
    return g.fresh([sizes[letter] for letter in layout], dtype, constant=False), layout, spatial


def _window(g, spatial):
    return {
        "strides": [g.pick(1, 1, 2) for _ in spatial],
        "dilation": [g.pick(1, 1, 1, 2) for _ in spatial],
        "padding": [g.pick(0, 1) for _ in spatial * 2],
    }


@makes(each_rank("nn.conv{}d", "nn.conv{}d", "nn.conv{}d", "nn.conv{}d_transpose"), 5)
def convolution(g, x, name):
    x, layout, spatial = _image(g, x, name)
    channels, axis = x.shape[layout.index("C")], layout.index("C")
    groups = g.pick(1, 1, 1, 2, channels) if isinstance(channels, int) and channels else 1
    kernel = {"O": groups * g.pick(1, 1, 5, 16), "I": channels // groups}
    kernel_layout = g.pick("OI" + spatial, spatial + "IO")
    if "transpose" in name:
        kernel, kernel_layout = {"O": g.pick(1, 5, 16), "I": channels}, "IO" + spatial
    kernel |= {letter: g.pick(1, 2, 3) for letter in spatial}
    weight = g.fresh([kernel[letter] for letter in kernel_layout], x.dtype, constant=g.chance(0.7))
    options = _window(g, spatial) | {"groups": groups, "data_layout": layout, "kernel_layout": kernel_layout}
    _times(g, partial(builder(name), **options), x, weight)
    _epilogue(g, axis)


@makes(each_rank("nn.max_pool{}d", "nn.avg_pool{}d"))
@makes(
    each_rank(*(f"nn.{way}_{kind}_pool{{}}d" for way in ("global", "adaptive") for kind in ("max", "avg"))), 1
)
def pool(g, x, name):
    x, layout, spatial = _image(g, x, name)
    options, size = {"layout": layout}, [g.pick(1, 2, 3) for _ in spatial]
    if "adaptive" in name:
        options["output_size"] = size
    elif "global" not in name:
        options |= _window(g, spatial) | {"pool_size": size, "ceil_mode": g.chance(0.5)}
        options |= {"count_include_pad": g.chance(0.5)} if "avg" in name else {}
    bound = bounds.moved if "max" in name else bounds.summed
    g.call(partial(builder(name), **options), x, bound=bound, rounds=True)


@makes(each_rank("image.resize{}d") + " nn.upsampling nn.depth_to_space nn.space_to_depth image.grid_sample")
def resample(g, x, name):
    x, layout, spatial = _image(g, x, name)
    method, operands, options = "nearest", [x], {"layout": layout}
    if "resize" in name:
        method = g.pick("nearest_neighbor", "linear", "cubic")
        mode = g.pick("half_pixel", "align_corners", "asymmetric", "pytorch_half_pixel")
        sizes = [g.pick(1, 3, 8, 2 * x.shape[layout.index(letter)]) for letter in spatial]
        options |= {"size": sizes, "method": method, "coordinate_transformation_mode": mode}
    elif name == "nn.upsampling":
        method = g.pick("nearest_neighbor", "bilinear")
        options |= {"scale_h": g.pick(1, 2), "scale_w": g.pick(2, 3), "method": method}
    elif name == "image.grid_sample":
        method, mode = g.pick("nearest", "bilinear", "bicubic"), g.pick("zeros", "border", "reflection")
        options |= {"method": method, "padding_mode": mode, "align_corners": g.chance(0.5)}
        operands.append(g.fresh([x.shape[0], 2, 3, g.size()], "float32"))
    else:
        options |= {"block_size": 2, "mode": g.pick("DCR", "CRD")}
    rounds = not method.startswith("nearest")
    if rounds and x.dtype not in FLOATS:  # A sum that is rounded to an integer may go either way.
        raise Unsuitable
    bound = bounds.interpolated if rounds or len(operands) > 1 else bounds.moved
    g.call(partial(builder(name), **options), *operands, bound=bound, rounds=rounds)


# The nodes that are not ops, and work that is repeated.


@makes("add", 3)
def structure(g, x, name):
    condition = relay.const(g.chance(0.5))

    def let(a, b):
        return relay.Let(v := relay.Var("v", a.checked_type), a, v + b)

    def function(a, b):
        p, q = relay.Var("p", a.checked_type), relay.Var("q", b.checked_type)
        return relay.TupleGetItem(relay.Function([p, q], relay.Tuple([q, p + q]))(a, b), 1)

    build = g.pick(
        let,
        function,
        lambda a, b: relay.If(condition, a + b, b - a),
        lambda a, b: relay.Tuple([b, relay.Tuple([a])])[1][0] + b,
    )
    g.call(build, x, g.partner(x), bound=bounds.by_corners)


@makes("call_tir", 1)
def loop_function(g, x, name):
    def build(a):
        data = te.placeholder(a.checked_type.shape, a.checked_type.dtype)
        return call_tir(
            te.create_prim_func([data, te.compute(data.shape, lambda *i: data[i] + data[i])]), [a]
        )

    g.call(build, x, bound=bounds.by_corners)


@makes("", 2)
def again(g, x, name):
    """An earlier step once more: on its own operands, as a common subexpression, or on its own result."""
    if g.steps:
        step = g.pick(*g.steps[-3:])
        is_chained = (
            step.operands and step.shape == step.operands[0].shape and step.is_exact and g.chance(0.5)
        )
        operands = [step, *step.operands[1:]] if is_chained else step.operands
        g.call(step.build, *operands, bound=step.bound, rounds=step.rounds)
