import random

import numpy as np
import pytest
from tuning.loop_programs import assert_same_bits, interpreted, product

from tvmlite import te, tir
from tvmlite.errors import InputError, ScheduleError


def tiled(function, factors=(4, 4, 2)):
    sch = tir.Schedule(function, debug_mask="all")
    outer, inner = zip(*(sch.split(loop, [None, n]) for loop, n in zip(sch.get_loops("C"), factors)))
    sch.reorder(*outer, *inner)
    return sch, outer, inner


def accumulating(*sizes, **options):
    """C += A @ B, which is a product without its init."""
    sch = tir.Schedule(product(*sizes, **options))
    sch.decompose_reduction("C", sch.get_loops("C")[0])
    return sch.mod["main"].with_body(sch.mod["main"].body[1:])


def register(desc, impl=None):
    if impl is None:
        sch = tir.Schedule(desc)
        (block,) = sch.get_child_blocks("root")
        _, j, k = sch.get_loops(block)
        sch.reorder(k, j)
        sch.vectorize(j)
        impl = sch.mod["main"]
    tir.TensorIntrin.register("test", desc, impl, override=True)


def test_blockize_gives_a_block_over_tiles():
    sch, outer, inner = tiled(function := product())
    block = sch.blockize(inner[0])
    axes = sch.get(block).iter_vars
    assert [(axis.extent, axis.reduces) for axis in axes] == [(2, False), (3, False), (3, True)]
    assert sch.get_loops(block) == list(outer) and sch.get_loops("C") == list(inner)
    assert [sch.get(x).name_hint for x in sch.get_child_blocks(block)] == ["C_init", "C"]
    assert_same_bits(sch, function)
    sch.reorder(outer[1], outer[0])
    sch.parallel(outer[1])
    sch.decompose_reduction(block, outer[2])
    assert_same_bits(sch, function)
    with pytest.raises(ScheduleError):
        sch.vectorize(outer[2])


def test_blockize_anywhere_is_refused_or_right():
    rng, done = random.Random(0), 0
    for _ in range(16):
        function = product(rng.choice([4, 5, te.var("n")]), 6, rng.choice([1, 4, 5]), relu=True)
        sch, outer, inner = tiled(function, [rng.choice([1, 2, 3, 8]) for _ in range(3)])
        if rng.random() < 0.5:
            sch.reorder(*rng.sample([*outer[:2], *inner[:2]], 4))
        try:
            sch.blockize(rng.choice([*outer, *inner]), preserve_unit_iters=rng.random() < 0.5)
        except ScheduleError as error:
            assert "keep the inner part inside" in str(error)
            continue
        done += 1
        assert_same_bits(sch, function, n=5)
    assert done > 8


@pytest.mark.parametrize("as_block", [False, True])
def test_tensorize_puts_the_implementation_on_the_regions(as_block):
    register(accumulating(4, 4, 2))
    sch, outer, inner = tiled(function := product(relu=True))
    sch.tensorize(sch.blockize(inner[0]) if as_block else inner[0], "test")
    assert [sch.get(loop).kind for loop in sch.get_loops("C_update")] == ["serial", "serial", "vectorized"]
    sch.parallel(outer[0])
    assert_same_bits(sch, function)


def test_the_implementation_is_what_runs_with_its_own_buffers_and_sizes():
    def elementwise(formula, length):
        x = te.placeholder((length,), name="X")
        doubled = te.compute(x.shape, lambda i: x[i] * 2, "doubled")
        return te.create_prim_func([x, te.compute(x.shape, lambda i: formula(x[i], doubled[i]), "Y")])

    n = te.var("length")
    register(elementwise(lambda x, _: x + 1, n), elementwise(lambda _, doubled: doubled + 5, n))
    a = te.placeholder((3, 8), name="A")
    b = te.compute(a.shape, lambda i, j: a[i, j] + 1, "B")
    sch = tir.Schedule(
        te.create_prim_func([a, te.compute(a.shape, lambda i, j: b[i, j] + 1, "C")]), debug_mask="all"
    )
    sch.tensorize(sch.get_loops("B")[1], "test")
    sch.tensorize(sch.split(sch.get_loops("C")[1], [2, 4])[1], "test")
    x = interpreted(te.create_prim_func([a, te.compute(a.shape, lambda i, j: a[i, j])]))
    np.testing.assert_array_equal(interpreted(sch.mod["main"]), (x * 2 + 5) * 2 + 5)


def transposed():
    a, b, k = te.placeholder((8, 6), name="A"), te.placeholder((12, 6), name="B"), te.reduce_axis((0, 6))
    return te.create_prim_func(
        [a, b, te.compute((8, 12), lambda i, j: te.sum(a[i, k] * b[j, k], axis=k), "C")]
    )


def distances():
    a, b, k = te.placeholder((8, 6), name="A"), te.placeholder((6, 12), name="B"), te.reduce_axis((0, 6))
    return te.create_prim_func(
        [a, b, te.compute((8, 12), lambda i, j: te.sum(a[i, k] - b[k, j], axis=k), "C")]
    )


@pytest.mark.parametrize(
    "function, factors, message",
    [
        (product(), (4, 6, 2), r"a loop of 6 \(j_1\), where it has a loop of 4"),
        (product(rows=7), (4, 4, 2), "a condition on C"),
        (product(terms=2), (4, 4, 2), "an init in C"),
        (product(dtype="float64"), (4, 4, 2), "in float64, where it has float32"),
        (transposed(), (4, 4, 2), r"here is B\[.*j_1.*k_1.*\], where it has B\[k_1, j_1\]"),
        (distances(), (4, 4, 2), "here is subtract, where it has multiply"),
    ],
    ids=range(6),
)
def test_a_mismatch_says_what_differs(function, factors, message):
    register(accumulating(4, 4, 2))
    sch, _, inner = tiled(function, factors)
    before = sch.mod["main"]
    with pytest.raises(ScheduleError, match=f"does not match 'test'.*{message}"):
        sch.tensorize(inner[0], "test")
    assert sch.mod["main"] is before


def test_registration_is_checked():
    register(desc := accumulating(4, 4, 2))
    assert (
        tir.TensorIntrin.get("test").desc is desc and tir.TensorIntrin.get("none", allow_missing=True) is None
    )
    with pytest.raises(InputError, match="override=True"):
        tir.TensorIntrin.register("test", desc, desc, override=False)
    with pytest.raises(InputError, match="but the implementation"):
        register(desc, accumulating(4, 4, 3))
    sch, _, inner = tiled(product())
    with pytest.raises(ScheduleError, match="Did you mean 'test'"):
        sch.tensorize(inner[0], "tests")
