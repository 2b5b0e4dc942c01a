import numpy as np
import pytest

from tvmlite import IRModule, relax, relay, te
from tvmlite.distributed import PropagateSharding, ShardingError, placements
from tvmlite.errors import InputError
from tvmlite.ir import Op
from tvmlite.relay import nn

N = te.var("n")
random = np.random.default_rng(0)


def weight(*shape):
    return relay.const(random.uniform(0.1, 1, shape))


def module(body, shape=("n", 4, 6), dtype="float32"):
    x = relay.var("x", shape=shape, dtype=dtype)
    return IRModule.from_expr(relay.Function([x], body(x)))


def interpret(mod, *args):
    result = relay.create_executor("debug", mod).evaluate()(*args)
    return [each.numpy() for each in (result if isinstance(result, list | tuple) else [result])]


def check_shards_equal_whole(mod, data, axis=0):
    """Run uneven shards one by one, and join them as the pass says. Returns the axes of the results."""
    sharded = PropagateSharding({"x": axis})(mod)
    axes = sharded["main"].attrs.output_axes
    shards = zip(*(interpret(sharded, piece) for piece in np.split(data, [1, 3], axis)))
    for whole, pieces, along in zip(interpret(mod, data), shards, axes, strict=True):
        for joined in pieces if along is None else [np.concatenate(pieces, along)]:
            np.testing.assert_allclose(joined, whole, 1e-5, 1e-6, strict=True)
    return axes


def sample(*shape):
    return random.uniform(0.1, 0.9, shape).astype("float32")


UNARY = [
    name
    for name in relay.op.__all__
    if name in Op.list_op_names()
    and (op := Op.get(name)).pattern == relay.op.OpPattern.ELEMWISE
    and op.num_inputs == 1
    and set(op.attr_defaults) <= {"rtol", "table"}
    and name != "elemwise_sum"
]


@pytest.mark.parametrize("name", UNARY)
def test_every_unary_op_keeps_its_arguments_placement(name):
    data = sample(3, 5) > 0.5 if name.endswith("_not") else sample(3, 5)
    mod = module(getattr(relay, name), data.shape, data.dtype.name)
    assert "erf" in UNARY
    assert check_shards_equal_whole(mod, data, axis=1) == (1,)


ACCEPTED = {
    "transpose": (lambda x: relay.transpose(x, [2, 1, 0]), [2]),
    "broadcast": (lambda x: x * weight(4, 1) + weight(1, 1, 6), [0]),
    "other axes reduced": (lambda x: relay.Tuple([relay.mean(x, [1, 2]), relay.argmax(x, 1)]), [0, 0]),
    "reduced before it": (lambda x: relay.variance(relay.transpose(x, [1, 0, 2]), 0), [0]),
    "merged with later axes": (lambda x: relay.reshape(x, [-1, 3]), [0]),
    "merged and unmerged": (lambda x: relay.reshape(relay.erf(relay.reshape(x, [-1])), [1, N, 24]), [1]),
    "product": (lambda x: nn.matmul(nn.dense(x, weight(4, 6)), x), [0]),
    "rows": (lambda x: nn.fast_softmax(nn.layer_norm(nn.softmax(x, 1), weight(6), weight(6)), 1), [0]),
    "windows": (lambda x: nn.avg_pool1d(nn.conv1d(x, weight(2, 2, 3), padding=1, groups=2), 2), [0]),
    "joined across": (lambda x: relay.stack([x, relay.concatenate([x], 2)], 0), [1]),
    "cut across": (lambda x: relay.split(nn.pad(x, [(0, 0), (1, 1), (0, 0)]), 2, 1).astuple(), [0, 0]),
    "embedding": (lambda x: relay.take(weight(9, 2), (x * 9.0).astype("int32"), 0), [0]),
    "whole value spread": (lambda x: relay.broadcast_to(weight(1, 3), [N, 3]), [0]),
    "filled": (lambda x: relay.ones([2, N]), [1]),
    "other sizes as values": (lambda x: x + relay.arange(6) + relay.from_sizes([4], "float32"), [0]),
    "whole results": (lambda x: nn.batch_norm(x, *[weight(4)] * 4).astuple(), [0, None, None]),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_shards_joined_equal_the_whole(name):
    body, axes = ACCEPTED[name]
    assert list(check_shards_equal_whole(module(body), sample(7, 4, 6))) == axes


REFUSED = [
    ("sum", "reduces", relay.sum),
    ("mean", "reduces", lambda x: x - relay.mean(x, 0)),
    ("nn.softmax", "reduces", lambda x: nn.softmax(x, 0)),
    ("nn.fast_softmax", "reduces", lambda x: nn.fast_softmax(x, 0)),
    ("nn.dense", "pairs every position", lambda x: nn.dense(*[nn.batch_flatten(x)] * 2)),
    ("nn.max_pool1d", "cuts, pads", lambda x: nn.max_pool1d(relay.transpose(x), 3, padding=1)),
    ("strided_slice", "moves", lambda x: relay.strided_slice(x, [None], [None], [-1])),
    ("strided_slice", "cuts", lambda x: relay.strided_slice(x, [0], [1])),
    ("strided_slice", "selects", lambda x: relay.strided_slice(relay.reshape(x, [-1]), [0], [N])),
    ("strided_slice", "cuts", lambda x: relay.strided_slice(weight(99), [0], [N])),
    ("nn.pad", "by position", lambda x: relay.nn.pad(weight(3), [(0, N - 3)])),
    ("concatenate", "selects|moves", lambda x: relay.concatenate([x, x], 0)),
    ("take", "selects", lambda x: relay.take(x, relay.const([0]), 0)),
    ("take", "moves", lambda x: relay.take(x, relay.zeros([N], "int32"), 0)),
    ("reshape", "interleaves", lambda x: relay.reshape(x, [4, N, 6])),
    ("reshape", "interleaves", lambda x: relay.reshape(relay.transpose(x), [-1])),
    ("reshape", "regroups", lambda x: relay.reshape(x, [-1, 48])),
    ("reshape", "fixes the split size", lambda x: relay.reshape(x, [7, 24])),
    ("add", "ties its size", lambda x: x + weight(7, 4, 6)),
    ("trilu", "values depend", lambda x: relay.trilu(relay.transpose(x), relay.const(0))),
    ("cumsum", "its own loops", lambda x: relay.cumsum(x, 0)),
    ("shape_of", "values depend", relay.shape_of),
    ("from_sizes", "values depend", lambda x: x / relay.from_sizes([N], "float32")),
    ("arange", "values depend", lambda x: relay.arange(N)),
]


@pytest.mark.parametrize(("name", "reason", "body"), REFUSED)
def test_an_op_that_needs_other_shards_is_named(name, reason, body):
    with pytest.raises(ShardingError, match=rf"cannot shard {name}\(.*({reason})"):
        PropagateSharding({"x": 0})(module(body))


def test_a_static_axis_of_one_is_not_squeezed_away_in_silence():
    with pytest.raises(ShardingError, match="cannot shard squeeze"):
        PropagateSharding({"x": 0})(module(relay.squeeze, (1, 4)))


def test_split_inputs_share_a_size_and_every_value_has_a_placement():
    x, y = relay.var("x", shape=(relay.Any(), 4)), relay.var("y", shape=(4, relay.Any()))
    bias = relay.var("bias", shape=(4,))
    mod = IRModule.from_expr(relay.Function([x, y, bias], x + relay.transpose(y) + relay.exp(bias)))
    sharded = PropagateSharding({"x": 0, "y": -1})(mod)
    found = {getattr(v, "name_hint", None) or v.op_name: axis for v, axis in placements(sharded).items()}
    assert found == {"x": 0, "y": 1, "bias": None, "transpose": 0, "exp": None, "add": 0}
    with pytest.raises(ShardingError, match="split it too"):
        PropagateSharding({"x": 0})(mod)


def test_an_input_with_the_split_size_must_be_split():
    x, y = relay.var("x", shape=("n",)), relay.var("y", shape=("n",))
    with pytest.raises(ShardingError, match="input 'y' has the split size n"):
        PropagateSharding({"x": 0})(IRModule.from_expr(x + y))


@pytest.mark.parametrize("split", [{}, "x", {"z": 0}, {"x": 3}, {"x": 0.0}, {"x": 1}])
def test_a_bad_split_is_refused(split):
    with pytest.raises(InputError):
        PropagateSharding(split)(module(relay.exp, ("n", 2 * N, 6)))


def test_functions_fused_groups_and_loop_functions_are_looked_into():
    inner = module(lambda x: nn.softmax(relay.erf(x)), ("m", 4, 6))["main"]
    mod = relay.transform.Inline()(module(inner))
    for each in (module(inner), relay.transform.FuseOps()(mod), relax.transform.LegalizeOps()(mod)):
        assert check_shards_equal_whole(each, sample(7, 4, 6)) == (0,)
    with pytest.raises(ShardingError, match=r"call_tir.*reduces"):
        PropagateSharding({"x": 0})(relax.transform.LegalizeOps()(module(relay.sum)))


def test_loops_for_a_fixed_size_are_not_taken_for_whole_values():
    legalised = relax.transform.LegalizeOps()(module(relay.negative, (4,)))
    with pytest.raises(ShardingError, match="lowered for a fixed size"):
        PropagateSharding({"x": 0})(legalised)


def test_loops_over_two_names_for_the_split_size():
    x, y = relay.var("x", shape=("n",)), relay.var("y", shape=("m",))
    legalised = relax.transform.LegalizeOps()(IRModule.from_expr(x + y))
    sharded = PropagateSharding({"x": 0, "y": 0})(legalised)
    assert sharded["main"].attrs.output_axes == (0,)
    assert interpret(sharded, [1, 2], [10, 20])[0].tolist() == [11, 22]


def test_a_users_op_gets_a_rule_from_its_compute():
    @relay.op.define("sharding_test.mirror")
    def mirror(data):
        return te.compute(data.shape, lambda i, j: data[i, data.shape[1] - 1 - j])

    assert check_shards_equal_whole(module(mirror, (7, 4)), sample(7, 4)) == (0,)
    with pytest.raises(ShardingError, match=r"sharding_test\.mirror.*moves"):
        PropagateSharding({"x": 1})(module(mirror, (7, 4)))


def test_a_users_rule_overrides_the_derived_one_and_is_checked_against_the_type():
    def rule(attrs, axes):
        if axes[0] == 1:
            raise ShardingError("columns stay together")
        return attrs.claim

    @relay.op.define("sharding_test.guarded", rules={"FSharding": rule})
    def guarded(data, claim=0):
        # The guard is always true, which the derived rule cannot know.
        return te.compute(data.shape, lambda i, j: te.if_then_else(i >= 0, data[i, j], 0))

    assert check_shards_equal_whole(module(guarded, (7, 4)), sample(7, 4)) == (0,)
    with pytest.raises(ShardingError, match=r"sharding_test\.guarded.*columns stay together"):
        PropagateSharding({"x": 1})(module(guarded, (7, 4)))
    with pytest.raises(ShardingError, match="rule gives 1"):
        PropagateSharding({"x": 0})(module(lambda x: guarded(x, claim=1), (7, 4)))
