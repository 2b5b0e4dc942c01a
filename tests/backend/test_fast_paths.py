"""Models are fast because their products and rows take certain paths. `explain` shows if one falls off."""

import numpy as np
import pytest
import sanitizing

from tvmlite import relay
from tvmlite.relay import nn
from tvmlite.relay.testing import resnet

PRODUCTS = {"nn.dense", "nn.conv2d"}
ROWS = {"nn.layer_norm"}
random = np.random.default_rng(0)


def weight(*shape):
    return relay.const(random.normal(size=shape))


def transformer(batch, length, width=64, heads=2):
    def linear(x, size):
        return nn.dense(x, weight(size, x.checked_type.shape[-1])) + weight(size)

    def split_heads(x):
        by_head = relay.transpose(relay.reshape(x, (batch, length, heads, width // heads)), (0, 2, 1, 3))
        return relay.reshape(by_head, (batch * heads, length, width // heads))

    x = relay.var("x", shape=(batch, length, width))
    q, k, v = (split_heads(linear(x, width)) for _ in range(3))
    mixed = nn.batch_matmul(nn.softmax(nn.batch_matmul(q, k) * 0.125), v, transpose_b=False)
    mixed = relay.transpose(relay.reshape(mixed, (batch, heads, length, width // heads)), (0, 2, 1, 3))
    y = nn.layer_norm(
        x + linear(relay.reshape(mixed, (batch, length, width)), width), weight(width), weight(width)
    )
    hidden = linear(y, 4 * width)
    hidden = hidden * 0.5 * (1.0 + relay.erf(hidden * 0.5**0.5))
    return nn.layer_norm(y + linear(hidden, width), weight(width), weight(width)), None


def groups_with(names, report):
    return [group for group in report.groups if names.intersection(group.ops)]


def explained(program, params, **options):
    with relay.build_config(opt_level=3, required_pass=["FastMath"]):
        return relay.explain(program, params, measure=False, **options)


@pytest.mark.skipif(sanitizing.IS_ON, reason="checks stay scalar")
@pytest.mark.parametrize("sizes", [(2, 48), (relay.Any(), relay.Any())], ids=["fixed", "symbolic"])
def test_a_transformer(sizes):
    report = explained(*transformer(*sizes))
    dense, attention, rows = (
        groups_with(names, report) for names in ({"nn.dense"}, {"nn.batch_matmul"}, ROWS)
    )
    # One path each: the weights were packed beforehand, and what follows the product is in its loops.
    assert [group.kernel.paths for group in dense] == [["tile"]] * 6
    assert [group.kernel.paths for group in attention] == [["attention"]]
    assert [group.kernel.paths for group in rows] == [["rows"]] * 2
    assert len([group for group in report.groups if group.kernel]) == 9
    assert {group.kernel.status for group in dense} == {"vectorised"}
    assert {group.kernel.status for group in rows} <= {"vectorised", "partly vectorised"}


def test_a_convolutional_network():
    report = explained(
        *resnet.get_workload(num_layers=18, num_classes=10, image_shape=(3, 64, 64)), compile=False
    )
    products = groups_with(PRODUCTS, report)
    assert len(products) == 22
    # A padded image is written out first.
    assert {tuple(group.kernel.paths) for group in products} == {("tile",), ("loops", "tile")}
    assert len(groups_with({"transpose"}, report)) <= 2


def test_a_product_off_the_tile_shows():
    a, b = relay.var("a", shape=(8, 8)), relay.var("b", shape=(1, 8))
    (kernel,) = explained(nn.dense(a, b), None, compile=False).kernels
    assert kernel.paths == ["reduction"]
