"""Every built-in op has the gradient that torch finds, or is refused by name, or gives no floats."""

from functools import partial

import numpy as np
import pytest
import torch
from backend import test_every_op as every_op
from torch.nn import functional as F

from tvmlite import relay
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._walk import post_order
from tvmlite.errors import UnsupportedError
from tvmlite.ir import Op
from tvmlite.ir._types import flatten, tensor_types
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.ops._unfold import tensors_in
from tvmlite.relay import nn

REFUSED = {"cumprod", "recurrence", "reinterpret", "scatter_elements", "scatter_nd"}
INDICES = np.array([[2, 0, 2], [1, 2, 2]])
CASES = []


def case(ours, theirs, *inputs, dtype="float64"):
    """An input is an array, or the shape of a random one."""
    random = np.random.default_rng(len(CASES))
    arrays = [np.asarray(random.normal(size=x) if isinstance(x, tuple) else x, dtype) for x in inputs]
    CASES.append((ours, theirs, arrays))


def weighted(results):
    """The results times random weights, so that their gradients are not all ones; and the weights."""
    random = np.random.default_rng(0)
    floats = [x for x in results if x.checked_type.dtype in FLOATS]
    weights = [np.asarray(random.normal(size=x.checked_type.shape), x.checked_type.dtype) for x in floats]
    return relay.Tuple([x * relay.Constant(weight) for x, weight in zip(floats, weights)]), weights


def graph_of(ours, arrays):
    params = [relay.var(f"x{n}", shape=x.shape, dtype=x.dtype.name) for n, x in enumerate(arrays)]
    result = ours(*params)
    return params, [result] if isinstance(result, relay.Expr) else list(result)


def integers(array):
    return relay.const(array, "int64")


# Elementwise.
DOMAINS = {"acosh": (1.1, 4), **dict.fromkeys(["asin", "acos", "atanh", "log1p"], (-0.9, 0.9))}
DOMAINS |= dict.fromkeys(["log", "log2", "log10", "sqrt", "rsqrt"], (0.1, 4))
OTHER_NAMES = {"copy": torch.clone, "identity": torch.clone, "rint": torch.round}
STEPS = ["ceil", "floor", "round", "sign", "trunc"]
for name in [*DEFINITIONS, *OTHER_NAMES, *STEPS, "abs", "negative", "rsqrt", "sqrt", "square"]:
    theirs = OTHER_NAMES.get(name) or getattr(torch, name, None) or getattr(F, name)
    inputs = np.linspace(*DOMAINS.get(name, (-3, 3)), 7)
    case(getattr(relay, name), theirs, inputs)
    if name in DEFINITIONS:
        case(getattr(relay, f"fast_{name}"), theirs, inputs, dtype="float32")
for name in ["add", "subtract", "multiply", "divide", "maximum", "minimum"]:
    case(getattr(relay, name), getattr(torch, name), (2, 1, 3), (4, 1))
TIES = np.array([[-1.0, 0, 2, 2], [1, 1, 1, 0], [0, 3, 0, -1]])
case(relay.maximum, torch.maximum, TIES, TIES[0])
case(relay.minimum, torch.minimum, TIES, TIES[0])
case(relay.mod, torch.fmod, (5,), (3, 1))
case(relay.floor_mod, torch.remainder, (5,), (3, 1))
case(relay.floor_divide, lambda a, b: (a / b).floor(), (5,), ())
case(relay.power, torch.pow, np.array([[0], [0.5], [2]]), np.array([0, 1, 2.5]))
case(lambda x: x**3.0, lambda x: x**3, TIES)
case(relay.ewise_fma, lambda a, b, c: a * b + c, (2, 3), (3,), (2, 1))
case(lambda a, b: relay.where(a > b, a, b * b), lambda a, b: torch.where(a > b, a, b * b), (2, 3), (3,))
case(lambda c, x: relay.where(c, x, 1.0), lambda c, x: torch.where(c != 0, x, 1.0), TIES, ())
case(lambda x: relay.clip(x, 0, 2), lambda x: x.clamp(0, 2), TIES)
case(lambda x: x.astype("float64"), torch.Tensor.double, (3,), dtype="float32")
case(relay.cast_like, lambda a, b: a, (3,), (2,))
case(lambda a, b: relay.elemwise_sum([a, b, a]), lambda a, b: a + b + a, (3,), (3,))
case(relay.annotation.stop_fusion, torch.clone, (3,))
case(nn.relu, F.relu, TIES)
case(lambda x: nn.leaky_relu(x, 0.25), lambda x: F.leaky_relu(x, 0.25), TIES)
case(nn.prelu, F.prelu, (2, 3, 4), (3,))
case(nn.bias_add, lambda x, b: x + b[:, None], (2, 3, 3), (3,))
case(nn.dropout, torch.clone, (3,))
case(lambda x: relay.full(x, (2, 3)), lambda x: x.expand(2, 3), ())
case(relay.full_like, lambda like, x: x.expand(2, 3), (2, 3), ())
case(lambda x: relay.zeros_like(x) + relay.ones_like(x) * x, torch.clone, (3,))
case(
    lambda x: relay.Call(Op.get("fast_expression"), [x], every_op_case("fast_expression").attrs),
    torch.neg, (5,), dtype="float32",
)  # fmt: skip
case(
    lambda scale: relay.qnn.op.dequantize(relay.const(INDICES, "int8"), scale, relay.const(1), axis=1),
    lambda scale: torch.tensor(INDICES - 1) * scale, (3,), dtype="float32",
)  # fmt: skip

# Reductions and normalisations.
for name, theirs in {"sum": torch.sum, "mean": torch.mean, "max": torch.amax, "min": torch.amin}.items():
    case(partial(getattr(relay, name), axis=(0, -1)), lambda x, f=theirs: f(x, (0, 2)), (2, 3, 4))
    case(
        partial(getattr(relay, name), axis=0, keepdims=True, exclude=True),
        lambda x, f=theirs: f(x, 1, True),
        TIES,
    )
case(lambda x: relay.prod(x, 1), lambda x: x.prod(1), np.vstack([TIES, [1, 2, 3, 4]]))
case(lambda x: relay.variance(x, 1, unbiased=True), lambda x: x.var(1), (2, 4))
case(relay.std, lambda x: x.std(correction=0), (2, 4))
case(lambda x: relay.logsumexp(x, 1), lambda x: x.logsumexp(1), TIES)
case(relay.cumsum, lambda x: x.flatten().cumsum(0), (2, 3))
case(lambda x: relay.cumsum(x, -1, exclusive=True), lambda x: x.cumsum(-1) - x, (2, 3))
case(lambda x: relay.topk(x, 2, 0, "values"), lambda x: x.topk(2, 0).values, (4, 3))
case(lambda x: nn.softmax(x, 0), lambda x: x.softmax(0), TIES)
case(nn.fast_softmax, lambda x: x.softmax(-1), TIES, dtype="float32")
case(nn.log_softmax, lambda x: x.log_softmax(-1), TIES)
case(lambda x, y: nn.cross_entropy(nn.softmax(x), y), F.cross_entropy, (2, 3), (2, 3))
case(lambda x, y: nn.cross_entropy_with_logits(nn.log_softmax(x), y), F.cross_entropy, (2, 3), (2, 3))
case(nn.layer_norm, lambda x, *w: F.layer_norm(x, [4], *w), (2, 3, 4), (4,), (4,))
case(lambda x, *w: nn.group_norm(x, *w, 2), lambda x, *w: F.group_norm(x, 2, *w), (2, 4, 3), (4,), (4,))
case(
    lambda *args: nn.batch_norm(*args)[0],
    lambda x, a, b, mean, var: (x - mean) * (var + 1e-5).rsqrt() * a + b,
    (2, 3), (3,), (3,), (3,), np.array([1, 2, 3]),
)  # fmt: skip

# Products.
for shape in [(4,), (2, 4), (2, 3, 4)]:
    case(nn.dense, F.linear, shape, (5, 4))
for flips_a in (False, True):
    for flips_b in (False, True):
        for ours, batch_a, batch_b in [
            (nn.matmul, (2,), ()),
            (nn.matmul, (2, 1), (5,)),
            (nn.batch_matmul, (1,), (2,)),
        ]:
            case(
                partial(ours, transpose_a=flips_a, transpose_b=flips_b),
                lambda a, b, x=flips_a, y=flips_b: (a.mT if x else a) @ (b.mT if y else b),
                (*batch_a, *[2, 3][:: -1 if flips_a else 1]),
                (*batch_b, *[3, 4][:: -1 if flips_b else 1]),
            )
case(
    partial(nn.dense, out_dtype="float64"),
    lambda a, b: F.linear(a, b).double(),
    (2, 3),
    (4, 3),
    dtype="float32",
)
for equation, *shapes in [("bij,bkj->kbi", (2, 3, 4), (2, 5, 4)), ("ii,i,j->j", (3, 3), (3,), (2,))]:
    case(lambda *xs, e=equation: relay.einsum(xs, e), partial(torch.einsum, equation), *shapes)

# Ops that move elements.
case(lambda x: relay.reshape(x, (-1, 2)), lambda x: x.reshape(-1, 2), (2, 3, 2))
case(relay.reshape_like, torch.Tensor.view_as, (2, 3), (3, 2))
case(lambda x: relay.squeeze(relay.expand_dims(x, 1, 2), [0]), lambda x: x[:, None], (1, 3))
case(nn.batch_flatten, lambda x: x.flatten(1), (2, 3, 2))
case(relay.transpose, torch.t, (2, 3))
case(lambda x: relay.transpose(x, (1, -1, 0)), lambda x: x.permute(1, 2, 0), (2, 3, 4))
case(lambda x: relay.broadcast_to(x, (2, 3, 4)), lambda x: x.expand(2, 3, 4), (3, 1))
case(relay.broadcast_to_like, torch.Tensor.expand_as, (3, 1), (2, 3, 4))
case(relay.collapse_sum_like, lambda x, like: x.sum_to_size(3, 1), (2, 3, 4), (3, 1))
case(lambda a, b: relay.concatenate([a, b, a], -1), lambda a, b: torch.cat([a, b, a], -1), (2, 3), (2, 1))
case(lambda a: relay.concatenate([a]), torch.clone, (2, 3))
case(lambda a, b: relay.stack([a, b], -1), lambda a, b: torch.stack([a, b], -1), (2, 3), (2, 3))
case(lambda x: relay.split(x, [1, 3], 1)[::2], lambda x: x.tensor_split([1, 3], 1)[::2], (2, 5))
case(lambda x: relay.strided_slice(x, [1, 4], [3, 0], [1, -2]), lambda x: x[1:3, [4, 2]], (4, 5, 2))
case(relay.slice_like, lambda x, like: x[:2, :1], (3, 4), (2, 1))
case(lambda x: relay.reverse(x, 1), lambda x: x.flip(1), (2, 3))
case(lambda x: relay.tile(x, (2, 1, 3)), lambda x: x.tile(2, 1, 3), (2, 3))
case(lambda x: relay.repeat(x, 2, 1), lambda x: x.repeat_interleave(2, 1), (2, 3))
case(lambda x: relay.trilu(x, 1), lambda x: x.triu(1), (2, 3, 4))
case(lambda x: relay.take(x, integers(INDICES)), lambda x: x.flatten()[INDICES], (2, 2))
for mode, chosen in [("clip", (INDICES - 1).clip(0)), ("wrap", INDICES - 1), ("raise", INDICES - 1)]:
    case(
        lambda x, m=mode: relay.take(x, integers(INDICES - 1), 1, mode=m),
        lambda x, i=chosen: x[:, i],
        (2, 3, 2),
    )
case(
    lambda x: relay.take(x, integers(INDICES), 1, batch_dims=1),
    lambda x: x.gather(1, torch.tensor(INDICES)),
    (2, 4),
)
case(lambda x: relay.gather(x, 1, integers(INDICES)), lambda x: x.gather(1, torch.tensor(INDICES)), (3, 4))
case(lambda x: relay.gather_nd(x, integers(INDICES)), lambda x: x[INDICES[0], INDICES[1]], (3, 3, 2))
case(lambda x: relay.gather_nd(x, integers(INDICES[:1]), 1), lambda x: x[[0, 1, 2], INDICES[0]], (3, 3, 2))
case(
    lambda on, off: relay.one_hot(integers(INDICES), on, off, 3, -1, "float64"),
    lambda on, off: torch.where(F.one_hot(torch.tensor(INDICES)) > 0, on, off), (), (),
)  # fmt: skip
for mode, theirs in {
    "constant": "constant",
    "edge": "replicate",
    "reflect": "reflect",
    "wrap": "circular",
}.items():
    case(
        lambda x, m=mode: nn.pad(x, [(0, 0), (1, 0), (2, 1)], pad_mode=m),
        lambda x, m=theirs: F.pad(x[None], (2, 1, 1, 0), m)[0], (2, 3, 4),
    )  # fmt: skip
case(lambda x: nn.depth_to_space(x, 2, mode="CRD"), lambda x: F.pixel_shuffle(x, 2), (1, 8, 2, 3))
case(lambda x: nn.space_to_depth(x, 2), lambda x: F.pixel_unshuffle(x, 2), (2, 1, 4, 6))
case(
    lambda x: relay.Call(Op.get("unpack_panels"), [x], {"axis": 1, "size": 20}),
    lambda x: torch.hstack(list(x))[:, :20], (2, 3, 16),
)  # fmt: skip
case(
    lambda scale: relay.Call(
        Op.get("dequantize_panels"),
        [relay.const(np.full((1, 2, 16), 3), "int8"), scale, relay.const(np.ones((1, 1, 16)), "int8")],
        {"axis": 1, "size": 16},
    ),
    lambda scale: 2 * scale[0].expand(2, 16), (1, 1, 16), dtype="float32",
)  # fmt: skip

# Windows.
for count in (1, 2, 3):
    image, kernel = (2, 4, *[5, 4, 3][:count]), [3, 2, 2][:count]
    for name, theirs, weight in [
        (f"conv{count}d", f"conv{count}d", (6, 2, *kernel)),
        (f"conv{count}d_transpose", f"conv_transpose{count}d", (4, 3, *kernel)),
    ]:
        case(
            partial(getattr(nn, name), strides=[2] * count, padding=[1] * count, groups=2),
            partial(getattr(F, theirs), stride=2, padding=1, groups=2), image, weight,
        )  # fmt: skip
    for kind, options in [("max", {}), ("avg", {"count_include_pad": False})]:
        pool = f"{kind}_pool{count}d"
        case(
            partial(getattr(nn, pool), pool_size=[3] * count, strides=[2] * count, padding=[1] * count),
            partial(getattr(F, pool), kernel_size=3, stride=2, padding=1, **options), image,
        )  # fmt: skip
        adaptive = getattr(F, f"adaptive_{pool}")
        for name, size in [("adaptive", {"output_size": [2] * count}), ("global", {})]:
            case(
                partial(getattr(nn, f"{name}_{pool}"), **size),
                partial(adaptive, **{"output_size": 1} | size),
                image,
            )
    case(
        partial(getattr(relay.image, f"resize{count}d"), size=[7] * count, method="linear"),
        partial(F.interpolate, size=7, mode=["linear", "bilinear", "trilinear"][count - 1]), image,
    )  # fmt: skip
case(lambda x: nn.upsampling(x, 2, 3), lambda x: F.interpolate(x, scale_factor=(2, 3)), (1, 2, 3, 2))
case(
    relay.image.grid_sample, lambda x, grid: F.grid_sample(x, grid.permute(0, 2, 3, 1), align_corners=True),
    (1, 2, 3, 4), (1, 2, 3, 3),
)  # fmt: skip


def every_op_case(name):
    return next(each for each in every_op.CASES if each.name == name)


def op_names_in(results):
    return [node.op_name for node in post_order(relay.Tuple(results)) if isinstance(node, relay.Call)]


def named(ours, theirs, arrays):
    name = ["none", *op_names_in(graph_of(ours, arrays)[1])][-1]
    is_repeat = "1d" in name or "3d" in name  # These share their formulas with the 2d ops.
    return pytest.param(ours, theirs, arrays, id=name, marks=[pytest.mark.thorough] * is_repeat)


@pytest.mark.parametrize("ours, theirs, arrays", [named(*each) for each in CASES])
def test_against_torch(ours, theirs, arrays):
    params, results = graph_of(ours, arrays)
    body, weights = weighted(results)
    _, found = relay.create_executor().evaluate(relay.transform.gradient(relay.Function(params, body)))(
        *arrays
    )

    tensors = [torch.tensor(x, requires_grad=True) for x in arrays]
    outputs = flatten(theirs(*tensors))
    sum((x * torch.tensor(weight)).sum() for x, weight in zip(outputs, weights, strict=True)).backward()
    tolerance = 1e-12 if arrays[0].dtype == "float64" else 3e-6
    for gradient, tensor in zip(found, tensors, strict=True):
        expected = torch.zeros_like(tensor) if tensor.grad is None else tensor.grad
        np.testing.assert_allclose(gradient.numpy(), expected.numpy(), tolerance, tolerance, strict=True)


def test_compiled_at_two_sizes():
    table, ids = relay.var("table", shape=(3, 4)), relay.var("ids", shape=("n",), dtype="int64")
    rows = relay.take(table, ids, 0)
    loss = relay.where(rows > 0.0, relay.sqrt(rows), relay.tanh(rows))
    lib = relay.build(relay.transform.gradient(relay.Function([table, ids], loss)))
    for chosen in (INDICES[0], INDICES.ravel()):
        tensor = torch.linspace(-2, 2, 12).reshape(3, 4).requires_grad_()
        torch.where((x := tensor[chosen]) > 0, x.abs().sqrt(), x.tanh()).sum().backward()
        np.testing.assert_allclose(lib.run(tensor.detach().numpy(), chosen)[1], tensor.grad, 1e-5)


@pytest.mark.thorough
def test_a_compiled_network_at_two_batch_sizes():
    shapes = {"table": (7, 4), "gamma": (4,), "beta": (4,), "weight": (3, 4), "bias": (3,)}
    table, gamma, beta, weight, bias = params = [relay.var(name, shape=x) for name, x in shapes.items()]
    tokens, labels = relay.var("tokens", shape=("n",), dtype="int64"), relay.var("labels", shape=("n", 3))
    hidden = nn.gelu(nn.layer_norm(relay.take(table, tokens, 0), gamma, beta))
    loss = nn.cross_entropy_with_logits(nn.log_softmax(nn.bias_add(nn.dense(hidden, weight), bias)), labels)
    with relay.build_config(opt_level=3):
        lib = relay.build(relay.transform.gradient(relay.Function([*params, labels, tokens], loss)))
    random = np.random.default_rng(0)
    for n in (1, 20):
        arrays = [random.normal(size=shape).astype("float32") for shape in [*shapes.values(), (n, 3)]]
        ids, tensors = random.integers(0, 7, n), [torch.tensor(x, requires_grad=True) for x in arrays]
        hidden = F.gelu(F.layer_norm(tensors[0][ids], [4], *tensors[1:3]))
        (expected := F.cross_entropy(F.linear(hidden, *tensors[3:5]), tensors[5])).backward()
        wanted = [expected.detach(), *(x.grad for x in tensors), np.zeros(n)]
        for found, want in zip(lib.run(*arrays, ids), wanted, strict=True):
            np.testing.assert_allclose(found, want, 1e-5, 2e-6)


def function_of(each, dtype):
    """A case of test_every_op.py, with a parameter for each float operand, and those operands."""
    call = every_op.call_of(each, dtype)
    constants = [x for arg in call.args for _, x in tensors_in(arg) if x.checked_type.dtype in FLOATS]
    params = {x: relay.var(f"x{n}", x.checked_type) for n, x in enumerate(constants)}
    return relay.Function(params.values(), relay.bind(call, params)), [x.value for x in constants]


def test_each_op_is_checked_or_refused_or_has_nothing_to_differentiate():
    """test_every_op.py makes sure that it has a case of each op."""
    checked = {name for ours, _, arrays in CASES for name in op_names_in(graph_of(ours, arrays)[1])}
    refused = set()
    for each in every_op.CASES:
        if each.name not in checked:
            function, floats = function_of(each, "float32" if "float32" in each.dtypes else each.dtypes[0])
            results = tensor_types(function.body.checked_type)
            if floats and any(result.dtype in FLOATS for result in results):
                with pytest.raises(UnsupportedError, match=f"{each.name} has no gradient.*register_gradient"):
                    relay.transform.gradient(function)
                refused.add(each.name)
    assert refused == REFUSED


@pytest.mark.thorough
@pytest.mark.parametrize("each", [x for x in every_op.CASES if "float64" in x.dtypes], ids=lambda x: x.name)
def test_every_attribute_against_differences(each):
    """Along a random direction, from a random point."""
    function, floats = function_of(each, "float64")
    body, _ = weighted([x for _, x in tensors_in(function.body)])
    if each.name in REFUSED or not floats or {x.checked_type.dtype for x in body.fields} != {"float64"}:
        pytest.skip("there is no float64 result to take differences of")
    random, function = np.random.default_rng(0), relay.Function(function.params, body)
    low = 1.1 if "acosh" in each.name else 0.1
    point = [random.uniform(low, low + 0.8, x.shape) for x in floats]
    direction = [random.normal(size=x.shape) for x in floats]
    run = relay.create_executor().evaluate(relay.transform.gradient(function))

    def total(step):
        return sum(y.numpy().sum() for y in run(*(x + step * d for x, d in zip(point, direction)))[0])

    slope = sum((gradient.numpy() * d).sum() for gradient, d in zip(run(*point)[1], direction))
    np.testing.assert_allclose(slope, (total(1e-7) - total(-1e-7)) / 2e-7, 1e-5, 1e-6, equal_nan=False)
