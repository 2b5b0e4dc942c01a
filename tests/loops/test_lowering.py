"""The passes between a schedule and generated code: text in, text out."""

import textwrap

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te, tir
from tvmlite.errors import IndexOutOfRange, InputError
from tvmlite.script import from_source
from tvmlite.tir import transform


def function_of(body, params="A: T.Buffer((100,), 'float32'), B: T.Buffer((100,), 'float32')"):
    return from_source(f"@T.prim_func\ndef main({params}):\n{textwrap.indent(textwrap.dedent(body), '    ')}")


def assert_becomes(passes, before, after):
    before = function_of(before)
    got = tvm.transform.Sequential([each() for each in passes])(tvm.IRModule({"main": before}))["main"]
    tvm.ir.assert_structural_equal(got, function_of(after))
    a = np.random.default_rng(0).normal(size=100).astype("float32")
    results = [np.zeros(100, "float32") for _ in range(2)]
    for function, b in zip((before, got), results):
        tir.interpret(function, a, b)
    assert results[0].any() and (results[0] == results[1]).all()


def test_an_init_goes_before_the_outermost_loop_of_its_reduction():
    before = """
    for k, i in T.grid(10, 10):
        with T.block("B"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                B[vi] = 0.0
            B[vi] += A[10 * vi + vk] * A[vk]
    """
    after = """
    for i in range(10):
        B[i] = 0.0
    for k, i in T.grid(10, 10):
        B[i] = T.fma(A[10 * i + k], A[k], B[i])
    """
    assert_becomes([transform.RemoveBlocks], before, after)


def test_a_choice_leaves_a_vectorized_loop_if_it_is_the_same_in_every_lane():
    loops = """
    for i in range(10):
        for j in T.vectorized(10):
            B[10 * i + j] = T.if_then_else({} >= 1, A[10 * i + j], 2.0)
    """
    after = """
    for i in range(10):
        if i >= 1:
            for j in T.vectorized(10):
                B[10 * i + j] = A[10 * i + j]
        else:
            for j in T.vectorized(10):
                B[10 * i + j] = 2.0
    """
    assert_becomes([transform.TrimLoops], loops.format("i"), after)
    assert_becomes([transform.TrimLoops], loops.format("i + j"), loops.format("i + j"))


def test_a_buffer_shrinks_to_what_an_iteration_touches():
    loops = """
    for i in range(9):
        C = T.alloc_buffer(({size},))
        for j in range(12):
            C[{start} + j] = A[10 * i + j] * 2.0
        for j in range(10):
            B[10 * i + j] = C[{start} + j] + C[{start} + j + 2]
    """
    before, after = loops.format(size=100, start="10 * i"), loops.format(size=12, start=0)
    assert_becomes([transform.CompactBufferAllocation], before, after)


UNEVEN = """
for i in T.{}(13):
    for j in T.vectorized(8):
        if 8 * i + j < 100:
            B[8 * i + j] = A[8 * i + j]
"""


def test_a_serial_loop_gives_up_its_last_iteration():
    after = """
    for i in range(12):
        for j in T.vectorized(8):
            B[8 * i + j] = A[8 * i + j]
    for j in T.vectorized(4):
        B[96 + j] = A[96 + j]
    """
    assert_becomes([transform.LoopPartition, transform.TrimLoops], UNEVEN.format("serial"), after)


def test_a_parallel_loop_chooses_between_two_versions():
    after = """
    for i in T.parallel(13):
        if 8 * i < 93:
            for j in T.vectorized(8):
                B[8 * i + j] = A[8 * i + j]
        else:
            for j in T.vectorized(T.min(8, 100 - 8 * i)):
                B[8 * i + j] = A[8 * i + j]
    """
    assert_becomes([transform.LoopPartition, transform.TrimLoops], UNEVEN.format("parallel"), after)


def test_a_condition_on_data_or_on_a_loop_s_start_stays():
    text = """
    for i in range(100):
        if 3 <= i:
            if A[i] > 0.0:
                B[i] = A[i - 3]
    """
    assert_becomes([transform.LoopPartition, transform.TrimLoops], text, text)


def has_blocks(function):
    return 'T.block("' in function.script()


def doubling():
    A = te.placeholder((100,), name="A")
    return te.create_prim_func([A, te.compute((100,), lambda i: A[i] * 2, "B")])


def replacing(body):
    return transform.prim_func_pass(lambda *_: function_of(body), opt_level=0, name="replace")


def test_users_passes_run_in_their_phases_in_graph_builds_too():
    seen = []

    def watcher(phase):
        @transform.prim_func_pass(opt_level=0)
        def watch(function, mod, context):
            seen.append((phase, has_blocks(function)))
            return function

        return phase, watch

    with tvm.transform.PassContext(config={"tir.add_lower_pass": [watcher(2), watcher(0), watcher(1)]}):
        tvm.lower(tvm.lower(doubling()))
        for _ in range(2):  # The second is not served from a cache.
            relay.build(relay.var("x", shape=(3,)) * 2.0)
    assert seen == [(0, True), (1, False), (2, False)] * 3


def test_neither_a_pass_nor_the_context_can_lift_the_bounds_checks():
    stray = replacing("for i in range(100):\n    B[T.Cast('int64', A[i])] = 1.0")
    skipped = ["CheckBounds", "RemoveBlocks", "LoopPartition", "TrimLoops", "CompactBufferAllocation"]
    with tvm.runtime.build_batch(), tvm.transform.PassContext(disabled_pass=skipped):
        plain = tvm.build(doubling())
        with tvm.transform.PassContext(disabled_pass=skipped, config={"tir.add_lower_pass": [(3, stray)]}):
            changed = tvm.build(doubling())
    a, b = np.arange(100, dtype="float32"), np.zeros(100, "float32")
    plain(a, b)
    assert (b == 2 * a).all()
    with pytest.raises(IndexOutOfRange, match="index 100"):
        changed(a + 1, b)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ([replacing("B[0] = 1.0")], "pairs of a phase"),
        ([(-1, replacing("B[0] = 1.0"))], "pairs of a phase"),
        ([(1, replacing("A[0] = B[0]"))], "write an input"),
        ([(1, transform.prim_func_pass(lambda *_: None, opt_level=0))], "must return a PrimFunc"),
    ],
)
def test_a_bad_pass_is_refused(added, message):
    with (
        tvm.transform.PassContext(config={"tir.add_lower_pass": added}),
        pytest.raises(InputError, match=message),
    ):
        tvm.build(doubling())


def test_instruments_see_lowering_except_in_a_graph_build():
    seen = set()

    class Watcher:
        def run_before_pass(self, mod, info):
            seen.add(info.name)

    with tvm.transform.PassContext(instruments=[Watcher()]):
        relay.build(relay.var("x", shape=(3,)) * 2.0)
        assert "FuseOps" in seen and "RemoveBlocks" not in seen
        tvm.lower(doubling())
        assert "RemoveBlocks" in seen
