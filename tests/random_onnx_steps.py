"""The steps by which a random ONNX graph grows: each adds an operator, with operands that suit it."""

import math

import numpy as np
from onnx import helper, numpy_helper
from random_onnx_graph import DTYPES, FLOATS, INTEGERS, RUNS, Unfit, code_of, is_fixed, least, sizes_in

STEPS = []  # Pairs of a function of (graph, name), and a name.
AXES, MATRICES, IMAGES = range(1, 6), range(2, 6), range(3, 6)  # Ranks.
INT64_MAX = 2**63 - 1


def step(names, weight=1):
    def register(function):
        STEPS.extend((function, name) for name in names.split() * weight)
        return function

    return register


def need(condition):
    if not condition:
        raise Unfit("no operand suits")


def flag(g):
    return g.maybe(0, 1, 1)


def scalar(x, number):
    return np.array(number).astype(x.dtype)


# Elementwise.


@step("Abs Asinh Atan BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish Identity Mish Neg Not Reciprocal")
@step("Relu Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Tan Tanh")
def unary(g, name):
    # ONNX's function for HardSwish has 1/6 as a float32.
    g.add(name, g.pick(name, dtypes=FLOATS[:2] if name == "HardSwish" else DTYPES))


@step("Acos Acosh Asin Atanh Log Sqrt")
def with_a_domain(g, name):
    x = g.pick(name)
    if g.chance(0.8):
        x = g.Add(g.Abs(x), scalar(x, 1.25)) if name in ("Acosh", "Log", "Sqrt") else g.Softsign(x)
    g.add(name, x)


@step("Celu Elu Gelu HardSigmoid LeakyRelu Selu Shrink ThresholdedRelu")
@step("Swish", weight=4)  # onnxruntime has it in one opset only.
def activation(g, name):
    numbers = {key: g.maybe(0.25, 0.3, 1.0, 1.5) for key in ("alpha", "beta", "gamma", "lambd", "bias")}
    approximate = g.maybe("none", "tanh") if name == "Gelu" else None
    # For these, onnxruntime has its constants in float32.
    x = g.pick(name, dtypes=FLOATS[:2] if name == "Shrink" or approximate == "tanh" else FLOATS)
    g.add(name, x, approximate=approximate, **numbers)


@step("IsInf IsNaN")
def not_finite(g, name):
    x = g.pick(name)
    y = g.Div(g.Floor(x), g.Floor(g.partner(x)), is_exact=True, pooled=False)
    found = g.add(name, y, detect_negative=flag(g), detect_positive=flag(g))
    if g.chance():
        g.Where(found, x, y)


@step("Add Mul Sub", weight=3)
@step("And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less LessOrEqual Or Xor")
def binary(g, name):
    x = g.pick(name)
    y = scalar(x, g.one_of(0, 1, 1, 2)) if g.chance(0.15) else g.partner(x)
    g.add(name, *g.rng.sample([x, y], 2))


@step("Div Div Mod")
def division(g, name):
    x = g.pick(name)
    y = g.tensor(g.narrowed(x.shape), x.dtype, 1, 5)
    y = g.Neg(y) if x.dtype[0] != "u" and g.chance(0.3) else y
    g.add(name, x, y, fmod=1 if x.dtype in FLOATS else flag(g))


@step("Max Mean Min Sum")
def variadic(g, name):
    x = g.pick(name)
    g.add(name, x, *(g.like(g.narrowed(x.shape), x.dtype) for _ in range(g.one_of(0, 1, 1, 2, 3))))


@step("Pow", weight=2)
def power(g, name):
    x = g.pick(name)
    dtype = x.dtype if g.opset < 12 or g.chance() else g.one_of("float32", "float64", "int32", "int64")
    if x.dtype in FLOATS and dtype in FLOATS and g.chance():
        g.Pow(g.Add(g.Abs(x), scalar(x, 0.5)), np.array(g.one_of(0.5, -0.5, -1, 1.5, -2), dtype))
    elif g.chance():
        g.Pow(x, np.full([1] * g.one_of(0, 1, 3), g.one_of(0, 1, 2, 3), dtype))
    else:
        g.Pow(x, g.Cast(g.tensor(g.narrowed(x.shape), "int32", 0, 3), to=code_of(dtype)))


@step("PRelu")
def prelu(g, name):
    x = g.pick(name)
    g.PRelu(x, g.like(g.narrowed(x.shape), x.dtype))


@step("Clip", weight=2)
def clip(g, name):
    x = g.pick(name)
    ends = [0, 1, 2, 6] if x.dtype[0] == "u" else [-2, -0.5, 0, 1, 6]
    low, high = (g.maybe(scalar(x, g.rng.choice(ends)), g.tensor([], x.dtype)) for _ in range(2))
    g.Clip(x, min=low, max=high)


@step("Where", weight=2)
def where(g, name):
    x = g.pick("Identity")
    condition = g.Less(x, g.partner(x)) if x.dtype != "bool" and g.chance() else g.partner(x, "bool")
    g.Where(condition, *g.rng.sample([x, g.like(g.narrowed(x.shape), x.dtype)], 2))


@step("Cast Cast Cast CastLike")
def cast(g, name):
    x, dtype = g.pick(name), g.rng.choice([*DTYPES, *FLOATS, "float32"])
    if x.dtype in FLOATS and dtype in INTEGERS:  # Out of range, the result is not defined.
        need(all(((array >= (0 if dtype[0] == "u" else -127)) & (array < 127)).all() for array in x.arrays))
    g.add(name, x, to=code_of(dtype), target_type=g.tensor([1], dtype))


@step("Dropout")
def dropout(g, name):
    g.Dropout(g.pick(name), ratio=g.maybe(0.3), training_mode=g.maybe(False), outputs=1 + (g.opset >= 12))


# Along axes.


@step("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@step("ReduceMean ReduceSum ReduceSumSquare")
def reduction(g, name):
    x = g.pick(name, dtypes=FLOATS if "Log" in name else DTYPES)
    x = g.Abs(x) if name == "ReduceLogSum" else x
    axes = g.axes(x) if x.rank and g.chance(0.8) else None
    if not all(array.size for array in x.arrays):  # There, onnxruntime ignores negative axes.
        need(min(axes or [0]) >= 0)
    g.add(name, x, axes=axes, keepdims=flag(g), noop_with_empty_axes=g.maybe(0, 0, 1))


@step("ArgMax ArgMin Hardmax LogSoftmax LpNormalization Softmax Softmax")
def along_an_axis(g, name):
    x = g.pick(name, AXES)
    axis = g.axis(x) if x.rank < 2 or g.chance(0.8) else None
    need(name[:3] != "Arg" or all(array.size for array in x.arrays))
    g.add(name, x, axis=axis, keepdims=flag(g), select_last_index=flag(g), p=g.maybe(1, 2))


@step("CumProd CumSum")
def running_total(g, name):
    x = g.pick(name, AXES)
    g.add(name, x, np.array(g.axis(x), g.one_of("int32", "int64")), exclusive=flag(g), reverse=flag(g))


@step("TopK")
def top_k(g, name):
    x = g.pick(name, AXES)
    axis = g.axis(x)
    k = g.rng.randint(min(1, least(x.shape[axis])), least(x.shape[axis]))
    g.TopK(x, k=k, K=[k], axis=axis, largest=flag(g), outputs=2)


# Products.


@step("MatMul", weight=5)
def matmul(g, name):
    x = g.pick(name, AXES)
    if g.chance(0.2):
        return g.MatMul(g.weight([g.size(), x.shape[-min(2, x.rank)]][g.chance(0.2) :], x.dtype), x)
    shape = g.one_of([], [], g.narrowed(x.shape[:-2]), [2, *x.shape[:-2]]) + [x.shape[-1], g.size()]
    g.MatMul(x, g.weight([x.shape[-1]] if g.chance(0.1) else shape, x.dtype))


@step("Gemm", weight=2)
def gemm(g, name):
    x, first, second, columns = g.pick(name, [2]), flag(g), flag(g), g.size()
    rows, depth = x.shape[:: -1 if first else 1]
    w = g.weight([depth, columns][:: -1 if second else 1], x.dtype)
    c = g.like(g.narrowed([rows, columns]), x.dtype) if g.opset < 11 or g.chance(0.7) else None
    g.Gemm(x, w, c, transA=first, transB=second, alpha=g.maybe(0.5, 2.0), beta=g.maybe(0.0, -1.5, 1.0))


@step("Einsum", weight=2)
def einsum(g, name):
    x = g.pick(name, range(1, 5))
    sizes = dict(zip("abcd", x.shape)) | {"y": g.size(), "Z": g.size()}
    terms = ["abcd"[: x.rank]]
    for _ in range(g.one_of(0, 1, 1, 2)):
        terms.append("".join(g.rng.choices(list(sizes), k=g.rng.randint(1, 3))))
    operands = [x, *(g.like([sizes[letter] for letter in term], x.dtype) for term in terms[1:])]
    need(all(map(least, sizes.values())))  # onnxruntime divides by a size, and dies.
    letters = sorted(set("".join(terms)))
    result = "->" + "".join(g.rng.sample(letters, g.rng.randint(0, len(letters))))
    equation = ",".join(terms) + (result if g.chance(0.8) else "")
    if "a" in result and all(term.count("a") == term.startswith("a") for term in terms) and g.chance():
        equation = equation.replace("a", "...")
    g.Einsum(*operands, equation=equation)


def window(g, x):
    """The attributes of a window that fits in `x`."""
    kernel = [g.rng.randint(1, max(1, min(3, least(size)))) for size in x.shape[2:]]
    dilations = [g.one_of(1, 1, 2) if 2 * k - 1 <= least(n) else 1 for k, n in zip(kernel, x.shape[2:])]
    attributes = {"kernel_shape": kernel, "strides": g.maybe([g.one_of(1, 2, 2, 3) for _ in kernel])}
    need(all(map(least, x.shape[1:])))
    if g.chance(0.25):  # onnxruntime leaves dilations out of the padding that it works out.
        return attributes | {"auto_pad": g.one_of("SAME_UPPER", "SAME_LOWER", "VALID")}
    return attributes | {
        "pads": g.maybe([g.rng.randrange(k) for k in kernel * 2]),
        "dilations": g.maybe(dilations),
    }


def groups_of(g, channels):
    need(is_fixed(channels) and channels)
    return g.rng.choice([n for n in range(1, channels + 1) if channels % n == 0])


def filters(g, x):
    """The shape of a convolution's weights, and its attributes."""
    attributes, group = window(g, x), groups_of(g, x.shape[1]) if g.chance() else groups_of(g, 1)
    channels = x.shape[1] // group if group > 1 else x.shape[1]
    shape = [group * g.one_of(1, 1, 2, 3, 4 if group > 1 else 18), channels, *attributes["kernel_shape"]]
    return shape, attributes | {"group": group, "kernel_shape": g.maybe(shape[2:])}


@step("Conv", weight=4)
def conv(g, name):
    x = g.pick(name, g.one_of([4], IMAGES))
    shape, attributes = filters(g, x)
    return g.Conv(x, g.weight(shape, x.dtype), g.maybe(g.weight(shape[:1], x.dtype)), **attributes)


@step("ConvTranspose", weight=2)
def conv_transpose(g, name):
    x = g.pick(name, IMAGES)
    attributes, group, each = window(g, x), groups_of(g, x.shape[1]), g.one_of(1, 2, 3)
    strides, kernel = attributes["strides"] or [1] * (x.rank - 2), attributes["kernel_shape"]
    if "auto_pad" in attributes:  # onnxruntime's result is too short where the kernel is below the stride.
        attributes["strides"] = list(map(min, strides, kernel))
    else:
        attributes["output_padding"] = g.maybe([g.rng.randrange(stride) for stride in strides])
        if is_fixed(*x.shape[2:]) and g.chance(0.2):
            full = [(n - 1) * stride + k for n, stride, k in zip(x.shape[2:], strides, kernel)]
            attributes |= {"pads": None, "output_shape": [max(1, n - g.one_of(0, 1, 2)) for n in full]}
    w, bias = g.weight([x.shape[1], each, *kernel], x.dtype), g.maybe(g.weight([each * group], x.dtype))
    g.ConvTranspose(x, w, bias, group=group, **attributes)


@step("AveragePool MaxPool", weight=2)
def pool(g, name):
    x = g.pick(name, IMAGES)
    g.add(name, x, ceil_mode=flag(g), count_include_pad=flag(g), **window(g, x))


@step("GlobalAveragePool GlobalMaxPool")
def global_pool(g, name):
    g.add(name, g.pick(name, IMAGES))


# Normalisation.


def epsilon(g):
    return g.maybe(1e-3, 0.1)


@step("BatchNormalization")
def batch_norm(g, name, x=None):
    x = x or g.pick(name, MATRICES)
    vectors = [g.weight(x.shape[1:2], x.dtype, low, 2) for low in (-2, -2, -2, 0.3)]
    return g.BatchNormalization(x, *vectors, epsilon=epsilon(g))


@step("GroupNormalization InstanceNormalization")
def channel_norm(g, name):
    x = g.pick(name, IMAGES, FLOATS[:2] if "Group" in name else FLOATS)  # Its statistics may be float32.
    vectors = [g.weight(x.shape[1:2], x.dtype) for _ in range(2)]
    g.add(name, x, *vectors, num_groups=groups_of(g, x.shape[1]), epsilon=epsilon(g))


@step("LayerNormalization RMSNormalization", weight=2)
def trailing_norm(g, name):
    x = g.pick(name, AXES)
    axis = g.one_of(-1, g.axis(x))
    scale, bias = (g.weight(g.one_of(x.shape[axis:], g.narrowed(x.shape[axis:])), x.dtype) for _ in range(2))
    outputs = g.one_of(1, 1, 3) if name == "LayerNormalization" else 1
    g.add(name, x, scale, B=g.maybe(bias), axis=axis, epsilon=epsilon(g), outputs=outputs)


@step("LRN MeanVarianceNormalization")
def other_norm(g, name):
    x = g.pick(name, [4])
    axes = g.maybe([2, 3], [1])
    if name != "LRN":  # onnxruntime has no epsilon, and gives NaN for equal elements.
        need(all(array.size and array.std(tuple(axes or (0, 2, 3))).min() > 0.01 for array in x.arrays))
    settings = {key: g.maybe(0.5, 1.0) for key in ("alpha", "beta", "bias")}
    g.add(name, x, size=g.one_of(1, 3, 5), axes=axes, **settings)


# Moving data.


@step("Transpose", weight=4)
def transpose(g, name):
    x = g.pick(name, AXES)
    g.Transpose(x, perm=g.rng.sample(range(x.rank), x.rank) if g.chance(0.85) else None)


@step("Flatten")
def flatten(g, name):
    x = g.pick(name, AXES)
    g.Flatten(x, axis=g.maybe(g.axis(x), x.rank))


@step("Unsqueeze")
def unsqueeze(g, name):
    x, count = g.pick(name, range(5)), g.one_of(1, 1, 2)
    axes = g.rng.sample(range(x.rank + count), count)
    g.Unsqueeze(x, axes=[n - (x.rank + count) * (g.opset >= 11 and g.chance()) for n in axes])


@step("Squeeze")
def squeeze(g, name):
    x = g.pick(name, AXES)
    x = x if 1 in x.shape else g.Unsqueeze(x, axes=[g.rng.randrange(x.rank)])
    ones = [g.axis(x, n) for n, size in enumerate(x.shape) if size == 1]
    g.Squeeze(x, axes=None if not g.symbols and g.chance(0.3) else ones[g.rng.randrange(len(ones)) :])


@step("Concat", weight=3)
def concat(g, name):
    x = g.pick(name, AXES)
    axis, parts = g.rng.randrange(x.rank), [x]
    for _ in range(g.one_of(0, 1, 1, 2)):
        size = g.one_of(x.shape[axis], g.size(), g.size(), 0)
        parts.append(g.like([*x.shape[:axis], size, *x.shape[axis + 1 :]], x.dtype))
    g.Concat(*g.rng.sample(parts, len(parts)), axis=g.axis(x, axis))


@step("Split", weight=2)
def split(g, name):
    x, count = g.pick(name, AXES), g.one_of(1, 2, 2, 3)
    if is_fixed(size := x.shape[axis := g.axis(x)]) and g.chance():
        points = sorted(g.rng.randint(0, size) for _ in range(count - 1))
        return g.Split(x, split=np.diff([0, *points, size]), axis=axis, outputs=count)
    g.Split(x, axis=axis, num_outputs=count, outputs=count)


@step("Slice", weight=4)
def slice_(g, name):
    x = g.pick(name, AXES)
    axes, ranges = g.axes(x)[:2], []
    for axis in axes:
        n, stride = least(x.shape[axis]), g.one_of(1, 1, 1, 2, 3, -1, -2) if g.opset >= 10 else 1
        start, end = g.one_of(0, 0, 1, -2, -n - 2, n // 2), g.one_of(-1, n, n + 2, n // 2 + 1, INT64_MAX)
        ranges.append((start, end, stride) if stride > 0 else (end, g.one_of(start, -INT64_MAX), stride))
    starts, ends, steps = map(list, zip(*ranges))
    g.Slice(x, starts=starts, ends=ends, axes=axes, steps=None if set(steps) == {1} and g.chance() else steps)


@step("Pad", weight=3)
def pad(g, name):
    x, mode = g.pick(name, AXES), g.maybe("constant", "edge", "reflect", "wrap" if g.opset >= 19 else "edge")
    axes = g.axes(x) if g.opset >= 18 and g.chance() else None
    need(mode in (None, "constant") or all(array.size for array in x.arrays))
    sizes = [least(x.shape[axis]) for axis in axes or range(x.rank)]
    pads = [
        min(g.one_of(0, 0, 0, 1, 2, -1), max(0, n - 1)) if n > 2 else int(g.chance(0.2)) for n in sizes * 2
    ]
    value = g.maybe(g.tensor([], x.dtype, stored=0.8))
    g.Pad(x, pads=pads, mode=mode, axes=axes, constant_value=value, value=g.maybe(1.5))


@step("Tile")
def tile(g, name):
    x = g.pick(name, AXES)
    g.Tile(x, [g.one_of(1, 1, 2, 3) for _ in x.shape])


@step("Trilu")
def trilu(g, name):
    g.Trilu(g.pick(name, MATRICES), g.maybe(g.tensor([], "int64", -3, 3)), upper=flag(g))


@step("EyeLike")
def eye_like(g, name):
    g.EyeLike(g.pick(name, [2]), k=g.maybe(-1, 1, 9), dtype=g.maybe(*map(code_of, ("float32", "int64"))))


@step("If")
def branch(g, name):
    x = g.pick("Neg")
    branches = {}
    for key, op_type in zip(("then_branch", "else_branch"), g.rng.sample(["Neg", "Abs", "Identity"], 2)):
        result = helper.make_tensor_value_info(f"{key}{len(g.values)}", code_of(x.dtype), None)
        node = helper.make_node(op_type, [x.name], [result.name])
        branches[key] = helper.make_graph([node], key, [], [result])
    known = g.Equal(g.Size(g.Shape(x, pooled=False), pooled=False), g.one_of(2, 3), pooled=False)
    g.If(known, **branches)


# Indexing.


def indices(g, shape, size, dtype="int64"):
    need(least(size))
    return g.tensor(shape, dtype, -least(size) if g.opset >= 11 else 0, least(size) - 1)


@step("Gather", weight=3)
def gather(g, name):
    x = g.pick(name, AXES)
    axis, shape = g.axis(x), [g.size() for _ in range(g.one_of(0, 1, 1, 2))]
    g.Gather(x, indices(g, shape, x.shape[axis], g.one_of("int32", "int64")), axis=axis)


def _within(g, x):
    return [size if g.chance() else g.rng.randint(min(1, least(size)), least(size)) for size in x.shape]


@step("GatherElements")
def gather_elements(g, name):
    x = g.pick(name, AXES)
    axis, shape = g.axis(x), _within(g, x)
    shape[axis] = g.size()
    g.GatherElements(x, indices(g, shape, x.shape[axis], g.one_of("int32", "int64")), axis=axis)


def _reduction_of_updates(g):
    return g.maybe(*["add", "mul", "max", "min"][: 4 if g.opset >= 18 else 2]) if g.opset >= 16 else None


@step("Scatter Scatter Scatter ScatterElements")
def scatter_elements(g, name):
    x = g.pick(name, AXES)
    axis, shape, reduction = g.axis(x), _within(g, x), _reduction_of_updates(g)
    if reduction:
        at = indices(g, shape, x.shape[axis])
    else:  # Two updates of one element would have no defined order.
        at = g.given([g.numbers.random(sizes_in(run, shape)).argsort(axis) for run in RUNS])
    g.add(name, x, at, g.like(shape, x.dtype), axis=axis, reduction=reduction)


@step("GatherND")
def gather_nd(g, name):
    x = g.pick(name, AXES)
    batch = g.rng.randrange(x.rank) if g.opset >= 12 else 0
    sizes = x.shape[batch : g.rng.randint(batch + 1, x.rank)]
    shape = [*x.shape[:batch], *[g.size() for _ in range(g.one_of(0, 1, 2))], len(sizes)]
    g.GatherND(x, indices(g, shape, min(map(least, sizes))), batch_dims=batch)


@step("ScatterND")
def scatter_nd(g, name):
    x, reduction = g.pick(name, AXES), _reduction_of_updates(g)
    sizes = list(map(least, x.shape[: g.rng.randint(1, x.rank)]))
    need(total := math.prod(sizes))
    count = g.rng.randint(1, min(total, 5))
    drawn = [g.numbers.choice(total, count, replace=bool(reduction)) for _ in RUNS]
    at = g.given([np.stack(np.unravel_index(each, sizes), -1) - g.one_of(0, sizes) for each in drawn])
    g.ScatterND(x, at, g.like([count, *x.shape[len(sizes) :]], x.dtype), reduction=reduction)


@step("OneHot")
def one_hot(g, name):
    depth, shape = g.rng.randint(1, 5), [g.size() for _ in range(g.one_of(1, 2))]
    at = g.tensor(shape, g.one_of("int64", "int64", "int32"), -depth - 1 if g.opset >= 11 else 0, depth + 1)
    values = g.tensor([2], g.one_of("float32", "int64"))
    g.OneHot(at, np.array(depth, at.dtype), values, axis=g.maybe(0, 1, -1))


@step("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(g, name):
    x = g.pick(name, range(2, 5))
    need(all(array.size for array in x.arrays))
    labels = g.tensor([x.shape[0], *x.shape[2:]], "int64", 0, least(x.shape[1]) - 1)
    weights = g.maybe(g.weight(x.shape[1:2], x.dtype, 0.5, 2))
    g.add(name, x, labels, weights, reduction=g.maybe("none", "sum", "mean"), ignore_index=g.maybe(1, -1))


# Images and signals.


@step("DepthToSpace SpaceToDepth")
def pixel_blocks(g, name):
    x = g.pick(name, [4])
    x = g.Tile(x, [1, 4, 1, 1] if name == "DepthToSpace" else [1, 1, 2, 2])
    g.add(name, x, blocksize=2, mode=g.maybe("DCR", "CRD"))


@step("Resize Resize Resize Resize Upsample Upsample Upsample")
def resize(g, name):
    x = g.pick(name, g.one_of([4], [4], MATRICES), [*FLOATS, "uint8"])
    need(all(array.size for array in x.arrays))
    mode = g.one_of("nearest", "linear", "cubic" if g.opset >= 11 else "linear")
    mode, kept = mode if x.dtype in FLOATS else "nearest", 0 if x.rank < 4 else 2
    # Scales that a float32 holds exactly: onnxruntime rounds positions to that.
    scales = [g.one_of(1, 2, 3, 1.5, 1.25, *[0.5, 0.75] * (name == "Resize")) for _ in x.shape[kept:]]
    need(all(least(size) * scale >= 1 for size, scale in zip(x.shape[kept:], scales)))
    target = {"scales": np.float32([1] * kept + scales)}
    if g.opset < 11:
        return g.add(name, x, mode=mode, **target)
    if mode != "nearest" and is_fixed(*x.shape[:kept]) and g.chance():
        target = {"sizes": x.shape[:kept] + [g.rng.randint(1, 9) for _ in scales]}
    if g.opset >= 18 and g.chance(0.4):
        target = {key: value[kept:] for key, value in target.items()} | {"axes": list(range(kept, x.rank))}
    if g.opset < 13:
        target = {"roi": np.float32([]), "scales": np.float32([])} | target
    places = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    place = g.maybe(*places, *["half_pixel_symmetric"] * (g.opset >= 19))
    if "sizes" in target and g.chance(0.3):
        place, count = "tf_crop_and_resize", len(target["sizes"]) - len(scales)
        starts, ends = (g.numbers.uniform(low, low + 0.5, len(scales)) for low in (-0.2, 0.7))
        target |= {
            "roi": np.float32([*[0] * count, *starts, *[1] * count, *ends]),
            "extrapolation_value": 7.0,
        }
    elif "sizes" in target and "axes" in target and is_fixed(*x.shape):
        target["keep_aspect_ratio_policy"] = g.maybe("not_larger", "not_smaller")
    g.Resize(
        x,
        mode=mode,
        coordinate_transformation_mode=place,
        nearest_mode=g.maybe("floor", "ceil", "round_prefer_floor", "round_prefer_ceil"),
        cubic_coeff_a=g.maybe(-0.5),
        exclude_outside=flag(g) if mode == "cubic" else None,
        antialias=flag(g) if mode != "nearest" and not place else None,  # onnxruntime errs for the others.
        **target,
    )


@step("GridSample")
def grid_sample(g, name):
    x = g.pick(name, [4, 5] if g.opset >= 20 else [4], FLOATS)
    need(all(array.size for array in x.arrays))
    grid = g.tensor([x.shape[0], *(g.size() for _ in x.shape[2:]), x.rank - 2], x.dtype, -1.4, 1.4)
    mode = g.maybe("nearest", *(["linear", "cubic"] if g.opset >= 20 else ["bilinear", "bicubic"]))
    g.GridSample(x, grid, mode=mode, padding_mode=g.maybe("border", "reflection"), align_corners=flag(g))


@step("AffineGrid")
def affine_grid(g, name):
    g.schema(name)
    x = g.pick("Shape", [4, 5])
    need(min(map(least, x.shape[2:])) > 1)  # ONNX does not say where a lone pixel lies.
    theta = g.tensor([x.shape[0], x.rank - 2, x.rank - 1], "float32", stored=0.1)
    g.AffineGrid(theta, g.Shape(x, pooled=False), align_corners=flag(g))


@step("CenterCropPad")
def center_crop_pad(g, name):
    x = g.pick(name, AXES)
    axes = g.maybe(g.axes(x))
    g.CenterCropPad(x, [g.rng.randint(1, 6) for _ in axes or x.shape], axes=axes)


@step("BlackmanWindow HammingWindow HannWindow")
def signal_window(g, name):
    g.add(name, g.rng.randint(2, 9), periodic=flag(g))


# Sequences.


@step("GRU LSTM RNN")
def recurrent(g, name):
    x, width = g.pick(name, [3], ["float32"]), g.rng.randint(1, 5)
    need(all(array.size for array in x.arrays))
    direction, (steps, batch, depth) = g.maybe("reverse", "bidirectional"), x.shape
    ways, gates = 1 + (direction == "bidirectional"), {"RNN": 1, "GRU": 3, "LSTM": 4}[name] * width
    functions = ["Tanh", "Sigmoid", "Softsign", "Relu"]
    g.add(
        name,
        x,
        g.weight([ways, gates, depth], x.dtype),
        g.weight([ways, gates, width], x.dtype),
        B=g.maybe(g.weight([ways, 2 * gates], x.dtype)),
        sequence_lens=g.maybe(g.tensor([batch], "int32", 1, least(steps))),
        initial_h=g.maybe(g.tensor([ways, batch, width], x.dtype)),
        initial_c=g.maybe(g.tensor([ways, batch, width], x.dtype)),
        P=g.maybe(g.weight([ways, 3 * width], x.dtype)),
        activations=g.maybe(g.rng.choices(functions, k=ways * {"RNN": 1, "GRU": 2, "LSTM": 3}[name])),
        hidden_size=width,
        direction=direction,
        clip=g.maybe(0.5, 3.0),
        linear_before_reset=flag(g),
        input_forget=g.maybe(0, 0, 1),
        outputs=g.rng.randint(1, 3 if name == "LSTM" else 2),
    )


@step("Attention", weight=4)
def attention(g, name):
    g.schema(name)
    batch, new, past, depth, shared = g.size(), g.size(), g.size(), g.one_of(2, 4, 8), g.one_of(1, 2)
    need(all(map(least, (batch, new, past))))
    heads, dtype = shared * g.one_of(1, 2), g.usual_dtype if g.usual_dtype in FLOATS else "float32"
    is_flat, has_past = g.chance(0.3), g.chance(0.4)
    shapes = [[batch, new, n * depth] if is_flat else [batch, n, new, depth] for n in (heads, shared, shared)]
    cache = [g.tensor([batch, shared, past, depth], dtype) if has_past else None for _ in range(2)]
    pairs = zip(*(sizes_in(run, [new, past]) for run in RUNS))
    total = tuple(map(sum, zip(*pairs))) if has_past else new
    mask = g.maybe(g.tensor([*g.one_of([], [batch, 1], [1, heads]), new, total], g.one_of(dtype, "bool")))
    g.Attention(
        *(g.like(shape, dtype) for shape in shapes),
        mask,
        *cache,
        q_num_heads=heads if is_flat else None,
        kv_num_heads=shared if is_flat else None,
        is_causal=flag(g),
        scale=g.maybe(0.3),
        softcap=g.maybe(0.0, 2.0),
        qk_matmul_output_mode=g.maybe(3),
        outputs=g.one_of(3, 4) if has_past else 1,
    )


@step("RotaryEmbedding", weight=2)
def rotary_embedding(g, name):
    g.schema(name)
    batch, length, heads, depth = g.size(), g.size(), g.one_of(1, 3), g.one_of(4, 8)
    x = g.like(g.one_of([batch, heads, length, depth], [batch, length, heads * depth]), "float32")
    turned, positions = g.maybe(2, depth), g.maybe(g.tensor([batch, length], "int64", 0, 39))
    shape = [*([40] if positions else [batch, length]), (turned or depth) // 2]
    tables = [g.weight(shape, x.dtype) for _ in range(2)]
    settings = {"interleaved": flag(g), "rotary_embedding_dim": turned, "num_heads": heads}
    g.RotaryEmbedding(x, *tables, positions, **settings)


# Sizes that the graph computes.


def size_of(g, x, axis):
    """One size of `x`, as a vector of one element, in one of the ways that exporters spell it."""
    axis %= x.rank
    if g.opset >= 15 and g.chance(0.3):
        return g.Shape(x, start=g.axis(x, axis), end=axis + 1, pooled=False)
    shape = g.Shape(x, pooled=False)
    if g.chance(0.3):
        return g.Slice(shape, starts=[axis], ends=[axis + 1], pooled=False)
    return g.Unsqueeze(g.Gather(shape, g.axis(x, axis), pooled=False), axes=[0], pooled=False)


def some_size(g, x, axis=None):
    """A little arithmetic on the sizes of `x`."""
    size = size_of(g, x, g.axis(x) if axis is None else axis)
    for _ in range(g.one_of(0, 1, 1, 2)):
        name = g.one_of("Add", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Where", "Cast")
        if name == "Cast":
            real = g.Cast(size, to=code_of("float32"), pooled=False)
            real = g.add(g.one_of("Mul", "Div"), real, [g.one_of(0.7, 1.5, 2.0)], is_exact=True, pooled=False)
            real = g.add(g.one_of("Floor", "Ceil", "Identity"), real, pooled=False)
            size = g.Cast(real, to=code_of("int64"), pooled=False)
        elif name == "Where":
            size = g.Where(g.add(g.one_of("Equal", "Less"), size, [3], pooled=False), [2], size, pooled=False)
        elif name == "Neg":
            size = g.Neg(size, pooled=False)
        else:
            is_number = name in ("Div", "Mod") or g.chance(0.7)
            size = g.add(
                name, size, [g.rng.randint(1, 3)] if is_number else size_of(g, x, g.axis(x)), pooled=False
            )
    return size


def joined(g, sizes):
    """A shape, from ints and computed sizes."""
    if all(isinstance(size, int) for size in sizes):
        return np.array(sizes, "int64")
    return g.Concat(*([size] if isinstance(size, int) else size for size in sizes), axis=0, pooled=False)


def spelled(g, x, axis):
    return x.shape[axis] if is_fixed(x.shape[axis]) and g.chance(0.7) else size_of(g, x, axis)


@step("Reshape", weight=7)
def reshape(g, name):
    x, sizes = g.pick(name, AXES), []
    axes = list(range(x.rank)) if g.chance(0.8) else g.rng.sample(range(x.rank), x.rank)
    while axes:
        axis, choice = axes.pop(0), g.rng.randrange(5)
        if choice == 0 and axes:
            sizes.append(g.Mul(size_of(g, x, axis), size_of(g, x, axes.pop(0)), pooled=False))
        elif choice == 1 and is_fixed(size := x.shape[axis]) and size:
            sizes += [factor := groups_of(g, size), size // factor]
        else:
            sizes.append(0 if choice == 2 and len(sizes) == axis else spelled(g, x, axis))
    if g.chance():
        sizes[g.rng.randrange(len(sizes))] = -1
    g.Reshape(x, joined(g, sizes), allowzero=None if 0 in sizes or -1 in sizes else flag(g))


@step("Expand", weight=3)
def expand(g, name):
    x, other = g.pick(name, range(5)), g.pick("Shape", AXES)
    new = [some_size(g, other) if g.chance() else g.rng.randint(1, 3)]
    sizes = [
        g.one_of(1, *new) if n == 1 else g.one_of(1, spelled(g, x, axis)) for axis, n in enumerate(x.shape)
    ]
    g.Expand(x, joined(g, new * g.chance() + sizes))


@step("ConstantOfShape Range Size Slice Slice Pad Tile Shape")
def by_computed_size(g, name):
    x = g.pick("Shape", AXES)
    if name == "Size":
        return g.Size(x)
    size = some_size(g, x)
    if name == "ConstantOfShape":
        value = numpy_helper.from_array(np.array([g.one_of(0, 1, 3)]).astype(g.rng.choice(DTYPES)))
        g.ConstantOfShape(joined(g, [size, spelled(g, x, -1)]), value=g.maybe(value))
    elif name == "Range":
        dtype = g.one_of("int64", "int64", "int32", "float32")
        size = g.Cast(g.Squeeze(size, axes=[0], pooled=False), to=code_of(dtype), pooled=False)
        other, delta = (np.array(number, dtype) for number in (g.one_of(0, 1, -2), g.one_of(1, 1, 2, -1)))
        g.Range(*([other, size] if delta > 0 else [size, other]), delta)
    elif name == "Slice":
        start, end = g.one_of((size, [INT64_MAX]), ([0], size), ([-1], size), (size, some_size(g, x)))
        # Going backwards, onnxruntime takes the largest end to mean the start of the axis. ONNX clamps it.
        steps = g.maybe([1], [2], [3] if end == [INT64_MAX] else [-1])
        g.Slice(x, starts=start, ends=end, axes=[g.axis(x)], steps=steps)
    elif name == "Pad":
        need(all(array.min() >= 0 for array in size.arrays))
        g.Pad(x, pads=joined(g, g.rng.sample([size] + [0] * (2 * x.rank - 1), 2 * x.rank)))
    elif name == "Tile":
        need(all(array.min() >= 0 for array in size.arrays))
        g.Tile(x, joined(g, g.rng.sample([size] + [1] * (x.rank - 1), x.rank)))
    else:  # A size as data.
        g.Mul(x, g.Cast(size, to=code_of(x.dtype)))
