"""Why ops did not fuse: an example of each obstacle."""

import numpy as np
import pytest

from tvmlite import relay
from tvmlite.explain._fusion import _REASONS
from tvmlite.passes._fuse_ops import Obstacle

x, w, v = (relay.var(name, shape=(8, 8)) for name in "xwv")
cube = relay.var("cube", shape=(2, 8, 8))
product, e = relay.nn.dense(x, w), relay.exp(x)


def attention(q, k, values):
    return relay.nn.matmul(relay.nn.softmax(relay.nn.dense(q, k)), values)


def reasons(program, **context):
    with relay.build_config(**{"opt_level": 1, **context}):
        return [group.why for group in relay.explain(program, compile=False).groups]


wide = relay.var("wide", shape=(8, 1024))
EXAMPLES = {
    Obstacle.SHARED: (
        relay.Tuple([relay.sin(e), relay.cos(e)]),
        "exp is not fused with sin and cos: they are in different groups",
    ),
    Obstacle.OPAQUE: (relay.exp(relay.cumsum(x, 0)), "cumsum is not fused with exp: cumsum is opaque"),
    Obstacle.OPAQUE_USER: (relay.cumsum(e, 0), "exp is not fused with cumsum: cumsum is opaque"),
    Obstacle.SIZE: (
        -relay.sin(relay.cos(relay.sin(relay.cos(e)))),
        "exp is not fused with cos: the group is full, at 5",
    ),
    Obstacle.AFTER_ANCHOR: (
        relay.sum(-product),
        "negative is not fused with sum: this group's nn.dense finishes",
    ),
    Obstacle.BROADCAST: (product + cube, "but add broadcasts"),
    Obstacle.TWO_ANCHORS: (
        product + relay.nn.dense(x, v),
        "nn.dense is not fused with add: add already follows",
    ),
    Obstacle.WIDE_HEADS: (
        attention(wide, wide, v),
        "nn.dense is not fused with nn.softmax: this would be one",
    ),
    Obstacle.BEFORE_ANCHOR: (relay.nn.dense(e, w), "exp would be computed many times"),
    Obstacle.BEFORE_ATTENTION: (
        attention(x + w, w, v),
        "add is not fused with nn.dense: the result is an operand",
    ),
    Obstacle.NOT_ROWS: (-relay.sum(x, 0), "along the last axis alone, which sum does not"),
    Obstacle.ROWS_WITH_ANCHOR: (
        product + relay.sum(v, 1, keepdims=True),
        "but add is in a group with a product",
    ),
    Obstacle.OTHER_ROWS: (relay.transpose(relay.nn.softmax(x)), "do not keep to the same rows"),
}


@pytest.mark.parametrize("obstacle", Obstacle)
def test_each_obstacle_is_put_into_words(obstacle, monkeypatch):
    program, words = EXAMPLES[obstacle]
    config = {"relay.FuseOps.max_depth": 5}
    found = reasons(program, config=config)
    assert sum(words in why for why in found) == 1 and found[-1] == ""
    monkeypatch.setitem(_REASONS, obstacle, "this one")
    assert any(why.endswith(": this one.") for why in reasons(program, config=config))


def test_a_path_that_cannot_be_taken_keeps_the_others_out():
    why = reasons(-product + relay.nn.softmax(relay.sin(product)))[0]
    assert why.startswith("nn.dense is not fused with negative and sin") and "cannot take nn.softmax" in why


@pytest.mark.parametrize("value", [e, product])
def test_a_result_of_the_program_ends_its_group(value):
    first, last = reasons(relay.Tuple([value, -value]))
    assert "is not fused with negative" in first and "the program returns" in first and last == ""


def test_users_are_found_through_tuples():
    values, _ = relay.topk(x, 2)
    assert reasons(-values)[0].startswith("topk is not fused with negative: topk has several results")


def test_fusion_that_is_switched_off_is_the_reason():
    assert reasons(-e, opt_level=0) == [
        "exp is not fused with negative: fusion is off, as opt_level is 0 or relay.FuseOps.max_depth is 1.",
        "",
    ]
    assert reasons(-e, disabled_pass=["FuseOps"]) == [
        "exp is not fused with its users: FuseOps did not run.",
        "",
    ]


def test_equal_reasons_are_printed_once():
    y = x
    for _ in range(12):
        y = relay.nn.dense(y, relay.const(np.ones((8, 8), "float32")))
    text = relay.explain(y, compile=False).text()
    assert text.count("is not fused") == 1 and "7, 8 and 3 more" in text
