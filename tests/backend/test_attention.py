"""Attention is one kernel, however it is spelled, and has the bits of the three that it stands for."""

import numpy as np
import onnx
import pytest

from tvmlite import IRModule, relay, runtime, te, tir
from tvmlite.driver._lower import lower_group
from tvmlite.relay import nn
from tvmlite.schedules import default_schedule

b, s, t = map(te.var, "bst")


def variables(dtype="float32", **shapes):
    return [relay.var(name, shape=shape, dtype=dtype) for name, shape in shapes.items()]


def repeated(x, times):
    """Grouped heads, as transformers exports them."""
    batch, heads, *rest = x.checked_type.shape
    wide = relay.broadcast_to(relay.expand_dims(x, 2), (batch, heads, times, *rest))
    return relay.reshape(wide, (batch, heads * times, *rest), allowzero=True)


def decoder(shows_scores=False):
    """As torch exports scaled_dot_product_attention."""
    q, k, v, mask = variables(q=(b, 6, s, 24), k=(b, 2, t, 24), v=(b, 2, t, 20), mask=(b, 1, s, t))
    scores = nn.softmax(nn.matmul(q * 0.5, relay.transpose(repeated(k, 3), (0, 1, 3, 2)) * 0.5) + mask)
    guarded = relay.where(relay.isnan(scores), relay.const(0.0), scores)
    result = nn.matmul(guarded, repeated(v, 3))
    result = relay.transpose(result, (0, 2, 1, 3))
    return relay.Function([q, k, v, mask], relay.Tuple([result, guarded]) if shows_scores else result)


def decoder_in_numpy(q, k, v, mask):
    q, k, v = q.astype("float64"), np.repeat(k, 3, 1), np.repeat(v, 3, 1)
    weights = np.exp(q @ k.mT / 4 + mask)
    return (weights @ v / np.maximum(weights.sum(-1, keepdims=True), 1e-300)).swapaxes(1, 2)


def encoder():
    q, k, v, mask = variables(q=(b, s, 2, 16), k=(b, s, 2, 16), v=(b, s, 2, 16), mask=(b, 1, 1, s))
    scores = nn.matmul(relay.transpose(q, (0, 2, 1, 3)), relay.transpose(k, (0, 2, 3, 1))) / 4.1 + mask
    mixed = nn.matmul(nn.softmax(scores), relay.transpose(v, (0, 2, 1, 3)))
    return relay.transpose(mixed, (0, 2, 1, 3))


def with_heads_in_the_batch():
    q, k, v, mask = variables(q=(6, 5, 8), k=(6, 7, 8), v=(6, 7, 8), mask=(2, 1, 5, 7))
    scores = relay.reshape(nn.batch_matmul(q, k), (2, 3, 5, 7))
    scores = nn.softmax(relay.where(mask > relay.const(0.0), scores, relay.const(-9.0)))
    return relay.tanh(nn.batch_matmul(relay.reshape(scores, (6, 5, 7)), v, transpose_b=False)) + q


def without_softmax():
    q, k = variables(q=(30, 4), k=(40, 4))
    squares = relay.square(nn.dense(q, k))
    return nn.matmul(squares / relay.sum(squares, -1, keepdims=True), k)


def one_query(dtype="float32"):
    q, k, v = variables(dtype, q=(1, 4, 1, 16), k=(1, 2, 19, 16), v=(1, 1, 19, 16))
    return nn.matmul(nn.softmax(nn.matmul(q, relay.repeat(k, 2, axis=1), transpose_b=True)), v)


def onnx_operator():
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 23]>
        g (float[b, 4, s, 16] q, float[b, 2, s, 16] k, float[b, 2, p, 16] past) => (y, keys, values) {
            y, keys, values = Attention<is_causal=1>(q, k, k, "", past, past)
        }""")
    return relay.frontend.from_onnx(model)[0]


def torch_export():
    """It transposes K between two reshapes, in which a length of 0 would mean another size."""
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 18]>
        g (float[b, 2, s, 16] q, float[b, 2, s, 16] new, float[b, 2, p, 16] past) => (y, k)
        <int64[1] rest = {-1}, int64[1] width = {16}> {
            k = Concat<axis=2>(past, new)
            heads = Shape<end=2>(k)
            length = Shape<start=2, end=3>(k)
            flat_shape = Concat<axis=0>(rest, length, width)
            turned_shape = Concat<axis=0>(heads, width, length)
            flat = Reshape(k, flat_shape)
            turned = Transpose<perm=[0, 2, 1]>(flat)
            keys = Reshape(turned, turned_shape)
            scores = MatMul(q, keys)
            weights = Softmax(scores)
            y = MatMul(weights, k)
        }""")
    return relay.frontend.from_onnx(model)[0]


def paths(program, fast=True):
    with relay.build_config(opt_level=3, required_pass=["FastMath"] * fast):
        groups = relay.explain(program, compile=False).groups
    return [(group.ops, group.kernel.paths) for group in groups if group.kernel]


@pytest.mark.parametrize(
    ("program", "fast"),
    [(decoder, True), (decoder, False), (encoder, True), (with_heads_in_the_batch, True), (one_query, True)],
)
def test_one_kernel_does_it_all(program, fast):
    assert [found for _, found in paths(program(), fast)] == [["attention"]]


@pytest.mark.parametrize("model", [onnx_operator, torch_export])
def test_no_other_kernel_copies_the_cache(model):
    groups = paths(model())
    (ops,) = [ops for ops, found in groups if found == ["attention"]]
    assert "concatenate" not in ops
    assert not any(
        {"broadcast_to", "transpose"}.intersection(others) for others, _ in groups if others is not ops
    )


def test_near_misses_stay_apart():
    q, k, wide = variables(q=(8, 16), k=(20, 16), wide=(20, 600))
    scores = nn.softmax(nn.dense(q, k))
    for program in (
        relay.Tuple([nn.matmul(scores, k), scores]),
        nn.matmul(scores, relay.const(np.ones((20, 16)))),
        nn.matmul(scores, wide),
        nn.matmul(nn.softmax(nn.dense(q, k), axis=0), k),
        nn.matmul(nn.relu(nn.dense(q, k)), k),
    ):
        assert all(len({"nn.dense", "nn.matmul"}.intersection(ops)) < 2 for ops, _ in paths(program))


@pytest.mark.parametrize(
    "program", [with_heads_in_the_batch, without_softmax, one_query, lambda: one_query("float16")]
)
def test_the_schedule_keeps_the_meaning(program):
    fused = relay.transform.FuseOps()(relay.transform.InferType()(IRModule.from_expr(program())))
    function = lower_group(fused["main"].body.op, "main")
    scheduled = default_schedule(function).mod["main"]
    assert [nest.annotations.get("rule") for nest in scheduled.body] == ["attention"]
    random = np.random.default_rng(0)
    got = [random.normal(size=x.shape).astype(x.dtype) for x in function.params]
    wanted = [x.copy() for x in got]
    tir.interpret(scheduled, *got)
    tir.interpret(function, *wanted)
    np.testing.assert_allclose(got[-1], wanted[-1], atol=16 * np.finfo(got[-1].dtype).eps)


def test_values_and_bits(two_threads):
    with relay.build_config(opt_level=3, required_pass=["FastMath"]), runtime.build_batch():
        together, apart = relay.build(decoder()), relay.build(decoder(shows_scores=True))
    normal = np.random.default_rng(0).standard_normal
    # Both sides of a panel's end, of a block of rows, of a task, and of a long sum's part.
    sizes = [(1, 1, 1), (1, 1, 2100), (2, 8, 16), (2, 9, 17), (1, 65, 1025), (3, 200, 47), (1, 1100, 5)]
    for batch, queries, keys in [*sizes, (0, 3, 3), (1, 0, 3), (1, 3, 0)]:
        shapes = (6, queries, 24), (2, keys, 24), (2, keys, 20), (1, queries, keys)
        q, k, v, mask = inputs = [normal((batch, *shape), "float32") for shape in shapes]
        mask[mask < -1] = mask[:, :, 2:3] = -np.inf
        (got,) = together.run(*inputs)
        np.testing.assert_allclose(got, decoder_in_numpy(q, k, v, mask), atol=1e-5)
        assert got.tobytes() == apart.run(*inputs)[0].tobytes()
        runtime.set_num_threads(1)
        assert got.tobytes() == together.run(*inputs)[0].tobytes()
        runtime.set_num_threads(2)


def test_einsum_of_activations_is_not_taken_for_attention():
    q, k = variables(q=(8, 16), k=(20, 16))
    scores = nn.softmax(relay.einsum([q, k], "ik,jk->ij"))
    groups = paths(relay.einsum([scores, k], "ij,jk->ik"))
    assert [ops.count("einsum") for ops, _ in groups if "einsum" in ops] == [1, 1]
