"""Runs of consecutive floats, and the places to cut them so that a program's discrete steps are constant.

Floats are numbered in order: 0.0 is 0 and -0.0 is -1. A run is a column of its first and last number.
No proof rests on where the cuts are. They only save the analysis from searching for them.
"""

from collections.abc import Callable, Iterator

import numpy as np

from tvmlite.arith._evaluate import evaluate
from tvmlite.arith._expr import Apply, Expr
from tvmlite.arith._walk import post_order
from tvmlite.mathlib._program import Program

STAIRCASES = ("right_shift", "floor", "ceil", "trunc", "round", "rint")
EXTREMES = ("at_most", "at_least", "minimum", "maximum")
_MOST_CUTS = 1 << 16


def _mirror_negatives(bits: np.ndarray) -> np.ndarray:
    return np.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def numbers_of(floats: np.ndarray) -> np.ndarray:
    return _mirror_negatives(floats.view(f"i{floats.itemsize}")).astype(np.int64)


def floats_at(numbers: np.ndarray, dtype: str) -> np.ndarray:
    return _mirror_negatives(numbers.astype(dtype.replace("float", "int"))).view(dtype)


def _spaced(first: np.ndarray, span: np.ndarray, ways: int) -> np.ndarray:
    """For each entry, a row of `ways` + 1 integers that go evenly from `first` to `first + span`."""
    steps, (whole, rest) = np.arange(ways + 1), np.divmod(span[:, None], ways)
    return first[:, None] + whole * steps + rest * steps // ways


def split(runs: np.ndarray, ways: int) -> np.ndarray:
    edges = _spaced(runs[0], runs[1] - runs[0] + 1, ways)
    parts = np.stack([edges[:, :-1].ravel(), edges[:, 1:].ravel() - 1])
    return parts[:, parts[0] <= parts[1]]


def first_and_last(interval: tuple[float, float], dtype: str) -> np.ndarray:
    """The numbers of the least and the greatest finite float in `interval`."""
    largest = float(np.finfo(dtype).max)
    low, high = np.clip(interval, -largest, largest)
    ends = np.array([low or -0.0, high or 0.0], dtype)
    return numbers_of(ends) + [float(ends[0]) < low, -int(float(ends[1]) > high)]


def plain_runs(interval: tuple[float, float], dtype: str) -> np.ndarray:
    """Runs that cover `interval`. Each has one sign, and each zero is a run of its own."""
    first, last = first_and_last(interval, dtype)
    powers = np.ldexp(1.0, [-120, -80, -50, -30, -20, *range(-14, 8), 10, 20, 40, 80]).astype(dtype)
    starts = np.concatenate([numbers_of(powers), numbers_of(-powers) + 1, [-1, 0, 1, first]])
    return _from_starts(np.unique(starts[(first <= starts) & (starts <= last)]), last)


def runs_of(program: Program, interval: tuple[float, float]) -> np.ndarray:
    """The plain runs, cut again wherever a discrete step changes."""
    runs = plain_runs(interval, program.dtype)
    for key in _discrete_steps(program):
        runs = _from_starts(np.union1d(runs[0], _changes(key, runs)), runs[1, -1])
    return runs


def _from_starts(starts: np.ndarray, last: int) -> np.ndarray:
    return np.stack([starts, np.append(starts[1:] - 1, last)])


def _discrete_steps(program: Program) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Functions of a float's number, which are best constant on a run."""
    tables = {table: table.values for table in program.tables}

    def values(node: Expr, numbers: np.ndarray) -> np.ndarray:
        inputs = {program.inputs[0]: floats_at(numbers.ravel(), program.dtype)}
        return np.broadcast_to(evaluate(node, tables | inputs, {}), numbers.size).reshape(numbers.shape)

    def key(node: Expr, of: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
        return lambda numbers: of(values(node, numbers))

    sample = numbers_of(np.array([0.3, -0.7, 1.1], program.dtype))
    for node in post_order(program.result):
        name = node.name if isinstance(node, Apply) else ""
        if name in EXTREMES:
            yield key(node.children[0] < node.children[1], np.asarray)
            yield key(node.children[0] > node.children[1], np.asarray)
        is_count = node in program.choices and not (values(node, sample) % 1).any()
        if is_count or name in STAIRCASES or node.dtype == "bool":
            yield key(node, np.nan_to_num)
    yield key(program.result, lambda y: np.isinf(y) + 2 * (np.signbit(y) & ~np.isnan(y)))


def _changes(key: Callable[[np.ndarray], np.ndarray], runs: np.ndarray) -> np.ndarray:
    """The floats where `key` differs from the one before, as far as the ends of ever shorter runs show."""
    found, edges = [np.empty(0, np.int64)], runs.T
    keys = key(edges)
    while True:
        rows, at = np.nonzero(keys[:, :-1] != keys[:, 1:])
        if len(rows) > _MOST_CUTS:
            return found[0]
        apart = edges[rows, at + 1] - edges[rows, at] > 1
        found.append(edges[rows, at + 1][~apart])
        if not apart.any():
            return np.concatenate(found)
        rows, at = rows[apart], at[apart]
        left, ways = edges[rows, at], int(np.clip(2048 // len(rows), 2, 256))
        edges = _spaced(left, edges[rows, at + 1] - left, ways)
        keys = np.column_stack([keys[rows, at], key(edges[:, 1:-1]), keys[rows, at + 1]])
