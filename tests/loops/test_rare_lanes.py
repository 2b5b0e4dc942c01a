"""DeferRareLanes: the first run has no branch, and the values are those of the loops as written."""

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import tir
from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Branch, nodes_of
from tvmlite.script import from_source
from tvmlite.tir._lowering._speculation import speculated
from tvmlite.tir._nodes import walk

HEAD = """
@T.prim_func
def main(a: T.handle, b: T.handle):
    n = T.int64()
    A, B = T.match_buffer(a, (n, 40)), T.match_buffer(b, (n, 40))
"""
ROWS = "for i, j in T.grid(n, 40):\n        "


def hinted(x, condition="T.abs({0}) <= 4.0"):
    return f"T.if_then_else(T.likely({condition.format(x)}), {x} * 3.0, {x} - 1.0)"


def function(body):
    return from_source(f"{HEAD}    {body}\n")


def second_runs(lowered):
    return [
        x for x in walk(lowered.body) if isinstance(x, tir.IfThenElse) and "not T.likely(" in repr(x)[:30]
    ]


def arrays(rows):
    a = np.random.default_rng(0).uniform(-1, 1, (rows, 40)).astype("float32")
    a[0, 0], a[1, 7], a[-1, -1] = 9, np.nan, -5
    return a, a[::-1].copy()


def assert_same_values(func, run, rows=60):
    (a, expected), (_, actual) = arrays(rows), arrays(rows)
    tir.interpret(func, a, expected)
    run(a, actual)
    np.testing.assert_array_equal(actual, expected)


DEFERRED = {
    "map": ROWS + f"B[i, j] = {hinted('A[i, j]')}",
    "nested": ROWS + f"B[i, j] = {hinted(hinted('A[i, j]'), '{0} < 2.5')}",
    "within a rare side": ROWS
    + f"B[i, j] = T.if_then_else(T.likely(A[i, j] < 0.5), 2.0, {hinted('A[i, j]')})",
    "overwritten": ROWS + f"B[0, j] = {hinted('A[i, j]')}",
    "in place": ROWS + f"B[i, j] = {hinted('B[i, j]')}",
    "sums of columns": ROWS + f"B[0, j] = B[0, j] + {hinted('A[i, j]')}",
    "sums of rows": ROWS + f"B[i, 0] = B[i, 0] + {hinted('A[i, j]')}",
    "recurrence": f"for i, j in T.grid(n, 39):\n        B[i, j + 1] = {hinted('(B[i, j] * A[i, j])')}",
    "padded": ROWS + f"B[i, j] = T.if_then_else(j > 0, {hinted('A[i, j - 1]')}, 0.0)",
    "remainder": ROWS + f"if i + j < n:\n            B[i, j] = B[i, j] + {hinted('A[i + j, 0]')}",
    "any condition": ROWS + f"B[i, j] = {hinted('A[i, j]', '{0} != 9.0')}",
}


@pytest.mark.parametrize("name", DEFERRED)
def test_each_lane_gets_the_value_of_the_whole_expression(name):
    func = function(DEFERRED[name])
    lowered = tvm.lower(func)
    again, *_ = second_runs(lowered)
    first = [x for x in set(walk(lowered.body)) - set(walk([again])) if isinstance(x, tir.BufferStore)]
    assert not any("likely" in str(x) for x in first)
    assert from_source(lowered.script()).script() == lowered.script()
    assert_same_values(func, lambda *operands: tir.interpret(lowered, *operands), rows=3)


@pytest.mark.parametrize(
    ("rare", "is_branch"),
    [("T.exp(A[i, j])", False), ("T.pow(A[i, j], A[i, j])", True), ("A[i, 0]", True)],
)
def test_the_second_run_has_a_branch_only_around_a_call_or_a_read(rare, is_branch):
    func = function(ROWS + f"B[i, j] = T.if_then_else(T.likely(A[i, j] < 0.5), A[i, j], {rare})")
    stores = [x for x in walk(second_runs(tvm.lower(func))) if x._targets]
    assert any(list(nodes_of(x.value, Branch)) for x in stores) == is_branch


def test_compiled_loops_agree():
    func = function("\n    ".join(DEFERRED[name] for name in ("nested", "in place", "sums of columns")))
    assert_same_values(func, tvm.build(func))


@pytest.mark.parametrize(
    "value",
    [
        "T.if_then_else(T.likely(j < 39), A[i, j + 1], 0.0)",
        "T.if_then_else(T.likely(A[i, j] < 4.0), A[i, T.Cast('int64', A[i, j])], 0.0)",
        f"A[i, T.Cast('int64', {hinted('A[i, j]')})]",
    ],
)
def test_no_guess_decides_what_is_read(value):
    assert not second_runs(tvm.lower(function(ROWS + f"B[i, j] = {value}")))


def at_each(condition, dtype="float32"):
    text = f"@T.prim_func\ndef main(A: T.Buffer((), '{dtype}'), B: T.Buffer((), '{dtype}')):\n    B[()] = "
    func = from_source(text + condition.replace("X", "A[()]"))
    return func.params[0], func.body[0].value


def first_run_stands(source, value, x):
    keys = speculated(value)[1].items()
    return [
        all(evaluate(key, {source: np.array(each)}, {}) <= limit.most for limit, key in keys) for each in x
    ]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "condition",
    ["-2.0 <= X and X <= 2.0", "T.abs(X) < 2.0", "X > 0.0", "0.5 <= X and X < 2.0", "-0.5 < X and X <= 2.0",
     "2.0 >= X", "-2.0 <= X and X <= -0.5", "X > 2.0 and X < 0.5", "T.abs(X) < 0.0"],
)  # fmt: skip
def test_a_range_is_tested_exactly_on_the_bits(condition, dtype):
    source, value = at_each(f"T.if_then_else(T.likely({condition}), X, -X)", dtype)
    ends = np.array([0, 0.5, 2, np.inf, np.nan], dtype)
    x = np.concatenate([ends, np.nextafter(ends, ends + 1), np.nextafter(ends, -np.ones_like(ends))])
    x = np.concatenate([x, -x])
    holds = [bool(evaluate(value.children[0], {source: np.array(each)}, {})) for each in x]
    assert first_run_stands(source, value, x) == holds


def test_a_lane_that_is_dropped_is_not_rare():
    source, value = at_each("T.Select(X > 0.0, T.if_then_else(T.likely(X >= 1.0), X, -X), 0.0)")
    assert first_run_stands(source, value, np.float32([-1, 0.5, 2])) == [True, False, True]
