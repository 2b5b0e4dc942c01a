"""One pass over a program: each step's range and its distance from the ideal, on each run of inputs."""

import functools
import math
from collections.abc import Sequence

import numpy as np

from tvmlite.arith._expr import Cast, Const, Expr, Load
from tvmlite.arith._walk import post_order
from tvmlite.mathlib import _rounding as rounding
from tvmlite.mathlib import _series as series
from tvmlite.mathlib._formulas import fit_errors, formula, values_of
from tvmlite.mathlib._program import Fitted, Program
from tvmlite.mathlib._ranges import (
    PerRun,
    Range,
    is_float,
    is_sign_or_zero,
    name_of,
    passes_through,
    range_of,
    sign_flip,
)
from tvmlite.mathlib._rounding import SCALE, UNBOUNDED, Error, Term
from tvmlite.mathlib._runs import EXTREMES, STAIRCASES
from tvmlite.mathlib._series import Singular, iv


def steps_of(program: Program) -> list[Expr]:
    """In order, with whatever the marks refer to."""

    def needs(node: Expr) -> Sequence[Expr]:
        fitted = program.fitted.get(node)
        marked = (fitted.argument, fitted.times) if fitted else ()
        return [*node.children, *(step for step in marked if step is not None)]

    return post_order(program.result, needs)


@functools.lru_cache(256)
def _constant_error(value: float, ideal: str) -> Error:
    distance = values_of(formula(ideal), iv.mpf(0)) - value
    if value:
        return Error(np.float64(series.magnitude(distance / value)))
    return Error(absolute=np.float64(series.magnitude(distance * SCALE)))


class Steps:
    def __init__(self, program: Program, x: np.ndarray) -> None:
        """`x` has the first float of each run in one row, and the last in another."""
        self.program, self.x = program, x
        self.ranges: dict[Expr, Range] = {}
        self.errors: dict[Expr, Error] = {}
        #: Where a step stands for nothing, since a clamp bit or a step overflowed.
        self.void: dict[Expr, PerRun] = {}
        self.quanta: dict[Expr, PerRun] = {}
        #: How many times a formula was evaluated, which is slow.
        self.comparisons = 0
        single = x[0] == x[1]
        for node in steps_of(program):
            is_input = isinstance(node, Load) and not node.children
            self.ranges[node] = Range(x) if is_input else range_of(node, self.ranges, single)
            self.errors[node], self.void[node] = self._marked(node)

    def _marked(self, node: Expr) -> tuple[Error, PerRun]:
        program, value = self.program, self.ranges[node]
        if node in program.choices or node.dtype == "bool":
            error, void = Error(), np.False_
        else:
            error, void = self._unmarked(node)
        if isinstance(node, Const) and node in program.ideals:
            error = _constant_error(float(node.value), program.ideals[node])
        if node in program.fitted:
            error = self._with_fit(value, error, program.fitted[node])
        if is_float(node):
            void = void | (value.greatest == np.inf)
        if not np.all(value.known):
            error = error.where(value.known, UNBOUNDED)
        if node in program.claims and np.any(void):
            return self._claimed(value, program.claims[node], void).where(void, error), np.False_
        return error, void

    def _unmarked(self, node: Expr) -> tuple[Error, PerRun]:
        name, errors = name_of(node), [self.errors[child] for child in node.children]
        voids = [self.void[child] for child in node.children]
        if name == "select":
            taken = self.ranges[node.children[0]].ends[0]
            return errors[1].where(taken, errors[2]), np.where(taken, voids[1], voids[2])
        if name in ("negative", "abs", "rounded", "if_equal"):
            self.quanta[node] = self._quantum(node.children[0]) if is_float(node) else 0
            return errors[0], voids[0]
        if node in self.program.clamps:
            return errors[0], voids[0] | ~passes_through(node, self.ranges)
        void = functools.reduce(np.logical_or, voids, np.False_)
        if node.children and is_float(node) and (error := self._arithmetic(node)) is not None:
            return error, void
        # The rest is exact on exact operands, and has no bound on others.
        exact = functools.reduce(np.logical_and, [part == 0 for error in errors for part in error], np.True_)
        error = Error() if np.all(exact) else Error().where(exact, UNBOUNDED)
        if flip := sign_flip(node):
            y, mask = flip
            flips = is_sign_or_zero(self.ranges[mask]) & (self.errors[mask].relative == 0)
            error = self.errors[y].where(flips, error)
        return error, void

    def _arithmetic(self, node: Expr) -> Error | None:
        name, value, (first, *others) = name_of(node), self.ranges[node], node.children
        a, a_error = self.ranges[first], self.errors[first]
        if isinstance(node, Cast) and not node.bitwise:
            if not is_float(first):
                return rounding.rounded(a_error, value, 0)
            self.quanta[node] = rounding.quantum_of(value, self._quantum(first))
            widens = value.ends.itemsize > a.ends.itemsize
            return a_error if widens else rounding.rounded(a_error, value, self._quantum(first))
        if name in ("add", "subtract", "multiply", "fma"):
            return self._sum_of_products(node)
        if name == "sqrt":
            return rounding.rounded(rounding.square_root(a, a_error), value, underflows=False)
        if name not in ("divide", "copysign", *EXTREMES):
            return None if name in STAIRCASES or not name else UNBOUNDED
        b, b_error = self.ranges[others[0]], self.errors[others[0]]
        if name == "divide":
            return rounding.rounded(self._quotient(*node.children), value, fits=rounding.is_power_of_two(b))
        if name == "copysign":  # As with a condition, the ideal takes the computed sign.
            return a_error
        (a_low, a_high), (b_low, b_high) = rounding.ideal_ends(a, a_error), rounding.ideal_ends(b, b_error)
        below = (a_high <= b_low) & (a.ends[1] <= b.ends[0])
        above = (a_low >= b_high) & (a.ends[0] >= b.ends[1])
        is_a, is_b = (below, above) if name in ("at_most", "minimum") else (above, below)
        either = Error(*map(np.maximum, a_error, b_error))
        return a_error.where(is_a, b_error.where(is_b, either.where(either.relative < 1, UNBOUNDED)))

    def _quantum(self, node: Expr) -> PerRun:
        if node not in self.quanta:
            self.quanta[node] = rounding.quantum_of(self.ranges[node])
        return self.quanta[node]

    def _term(self, node: Expr, sign: int = 1) -> Term:
        value = self.ranges[node]
        return Term(value.least, value.greatest, sign * value.sign, self.errors[node])

    def _sum_of_products(self, node: Expr) -> Error:
        name, value, (first, second, *addend) = name_of(node), self.ranges[node], node.children
        a, b = self.ranges[first], self.ranges[second]
        if name in ("add", "subtract"):
            error = rounding.total(self._term(first), self._term(second, 1 if name == "add" else -1))
            quantum = np.minimum(self._quantum(first), self._quantum(second))
            fits = (a.greatest == 0) | (b.greatest == 0) | (first is second)
        else:
            error = rounding.product(a, self.errors[first], b, self.errors[second])
            quantum = self._quantum(first) + self._quantum(second)
            fits = rounding.is_power_of_two(a) | rounding.is_power_of_two(b)
        if addend:
            term, c = rounding.product_term(a, b, error), self._term(addend[0])
            error, quantum = rounding.total(term, c), np.minimum(quantum, self._quantum(addend[0]))
            fits = (term.greatest == 0) | (fits & (c.greatest == 0))
        self.quanta[node] = rounding.quantum_of(value, quantum)
        return rounding.rounded(error, value, quantum, fits)

    def _quotient(self, a: Expr, divisor: Expr) -> Error:
        value, error, program = self.ranges[divisor], self.errors[divisor], self.program
        plain = rounding.quotient(self.errors[a], value, error.as_relative(value))
        is_marked = any(divisor in marks for marks in (program.choices, program.fitted, program.claims))
        if name_of(divisor) != "add" or is_marked or not any(a is term for term in divisor.children):
            return plain
        b = divisor.children[divisor.children[0] is a]
        shared = rounding.share_of_sum(self.errors[a], self.ranges[b], self.errors[b], value, error)
        return shared.where(shared.relative <= plain.relative, plain)

    def _with_fit(self, value: Range, error: Error, fitted: Fitted) -> Error:
        argument = rounding.ideal_ends(self.ranges[fitted.argument], self.errors[fitted.argument])
        absolute, relative = fit_errors(fitted.fit, fitted.numerator, fitted.denominator).over(argument)
        if fitted.times is not None:
            size = self.ranges[fitted.times].greatest
            absolute = rounding.times(absolute, size + self.errors[fitted.times].as_absolute(size))
        in_proportion = Error(
            error.relative + relative * (1 + error.relative), error.absolute * (1 + relative)
        )
        added = Error(error.relative, error.absolute + absolute * SCALE)
        return rounding.settled(in_proportion.where(relative * value.greatest <= 2 * absolute, added), value)

    def _claimed(self, value: Range, claim: str, void: PerRun) -> Error:
        """Where `void`, how far the computed values can be from those of the formula."""
        distances, ends = np.full(self.x.shape[1], np.inf), np.broadcast_to(value.ends, self.x.shape)
        for run in np.flatnonzero(np.broadcast_to(void & value.known, distances.shape)):
            self.comparisons += 1
            try:
                truth = values_of(formula(claim), iv.mpf(self.x[:, run].tolist()))
            except Singular:
                continue
            distance = series.magnitude((truth - iv.mpf(ends[:, run].tolist())) * SCALE)
            distances[run] = math.nextafter(distance, math.inf)
        return rounding.settled(Error(absolute=distances), value)
