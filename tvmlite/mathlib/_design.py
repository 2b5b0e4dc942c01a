"""Derives a kernel's record: runs its form, and follows the recipe for each number that the form asks for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

import numpy as np

from tvmlite.errors import InputError
from tvmlite.mathlib import _series
from tvmlite.mathlib._builder import Best, Builder, Coefficients, Parts, Reach
from tvmlite.mathlib._definitions import Definition, Form
from tvmlite.mathlib._forms import write
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._program import Fit
from tvmlite.mathlib._proof import target_of
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._remez import Ratio, Samples, in_high_precision, minimax, round_ratio, to_float
from tvmlite.mathlib._series import iv, mp

_MOST_TERMS, _MOST_PARTS = 28, 4


@dataclass(frozen=True)
class Design:
    """Everything that is chosen rather than derived."""

    function: str
    expression: str
    dtype: str
    precision: str
    form: Form
    #: The relative error that each fit may add.
    goal: float
    #: A function that rises to 1 is fitted until it comes this close.
    gap: float


@in_high_precision
def derive(design: Design, definition: Definition | None) -> Approximation:
    """The record, with no bound yet."""
    k = Deriver(design)
    write(k, design.form, definition)
    if k.first is None:
        raise InputError(f"the form of {design.function} fits nothing; use one of the reductions")
    form, constants = design.form.__name__, tuple(k.constants.items())
    return Approximation(design.function, design.dtype, design.precision, form, *k.first, constants)


class Deriver(Builder):
    def __init__(self, design: Design) -> None:
        super().__init__(design.expression, design.dtype, design.precision)
        self.goal, self.gap = design.goal, design.gap
        self.constants: dict[str, tuple[float, ...]] = {}
        self.first: tuple[tuple[float, float], Coefficients, Coefficients] | None = None

    def numbers(self, name: str, *recipes: Parts | Reach) -> tuple[float, ...]:
        found: list[float] = []
        for recipe in recipes:
            if isinstance(recipe, Reach):
                found.append(reach(recipe.formula, recipe.level or self.gap) ** recipe.power)
            else:
                found += self._parts(recipe)
        return self._kept(name, tuple(found))

    def coefficients(self, name: str, recipe: Best) -> tuple[Coefficients, Coefficients]:
        numerator, denominator = _rounded(recipe, _lowest_degrees(recipe, self.goal), self.precision)
        self.fits += 1
        if self.fits == 1:
            self.first = recipe.fit.interval, numerator, denominator
            return numerator, denominator
        if denominator != (1.0,):
            self._kept(f"{name}_denominator", denominator)
        return self._kept(name, numerator), denominator

    def _kept(self, name: str, values: tuple[float, ...]) -> tuple[float, ...]:
        if self.constants.setdefault(name, values) != values:
            raise InputError(f"a form has two different constants called {name!r}; rename one")
        return values

    def _parts(self, recipe: Parts) -> Iterator[float]:
        rest = _value_of(recipe.formula)
        rest = rest % recipe.modulo if recipe.modulo else rest
        for number in range(recipe.count or _MOST_PARTS):
            part = to_float(rest, self.precision)
            if recipe.unit and not number:
                part = round(part / recipe.unit) * recipe.unit
            if recipe.down and part > rest:
                part = float(np.nextafter(np.array(part, self.precision), np.array(0, self.precision)))
            yield part
            rest -= part
            if not recipe.count and abs(rest) * recipe.times <= self.goal:
                return


@lru_cache(64)
def _value_of(formula: str) -> mp.mpf:
    with mp.workprec(400):  # A window on 2 / pi ends some 270 bits in.
        return mp.mpf(str(parse(formula).evalf(120)))


@lru_cache(64)
def reach(formula: str, level: float) -> float:
    """See `Reach`. The result's square is exact in float32."""
    expression, low, high = parse(formula), 0, 32 * 128
    while high - low > 1:
        middle = (low + high) // 2
        (value,) = _series.taylor(expression, iv.mpf(middle) / 128, 1)
        low, high = (low, middle) if _series.magnitude(value) <= level else (middle, high)
    return high / 128


@lru_cache(32)
def samples_of(fit: Fit, beside: str | None = None) -> Samples:
    if beside is None:
        return target_of(fit).samples()
    scale = parse(beside)

    def weight(x: Decimal, _: Decimal) -> Decimal:
        (size,) = _series.taylor(scale, iv.mpf(float(x)), 1)
        return abs(math.prod(x - Decimal(root) for root in fit.roots) / Decimal(_series.magnitude(size)))

    return target_of(fit).samples(weight)


@lru_cache(256)
def _best(recipe: Best, total: int) -> Ratio | None:
    """Of the ratios whose degrees add up to `total` and differ least, since even chains finish soonest."""
    halves = {(total - total // 2, total // 2), (total // 2, total - total // 2)}
    samples, pinned = samples_of(recipe.fit, recipe.beside), (1,) * recipe.starts_at_one
    ratios = [
        minimax(samples, degrees, pinned) for degrees in (sorted(halves) if recipe.is_ratio else [(total, 0)])
    ]
    return min(filter(None, ratios), key=lambda ratio: ratio.error, default=None)


def _lowest_degrees(recipe: Best, goal: float) -> Ratio:
    """Errors fall about geometrically with the degree, so two of them tell where to look next."""
    least = 2 if recipe.is_ratio or recipe.starts_at_one else 1
    errors: dict[int, float] = {}
    too_low, enough, total = least - 1, _MOST_TERMS + 1, 2
    while enough - too_low > 1:
        total = min(max(total, too_low + 1), enough - 1)
        ratio = _best(recipe, total)
        too_low, enough = (too_low, total) if ratio and ratio.error <= goal else (total, enough)
        if ratio and ratio.error:
            errors[total] = math.log(ratio.error / goal)
        (a, error_a), (b, error_b) = [(0, 0.0), (0, 0.0), *errors.items()][-2:]
        slope = (error_b - error_a) / (b - a) if a else 0
        total = math.ceil(b - error_b / slope - 0.25) if slope < 0 else total + 2
    if enough > _MOST_TERMS:
        raise InputError(
            f"no fit of {recipe.fit.expression} on {list(recipe.fit.interval)} with up to {_MOST_TERMS} "
            f"terms is within {goal:.3g}; reduce the argument further"
        )
    best = _best(recipe, enough)
    assert best is not None
    return best


def _rounded(recipe: Best, ratio: Ratio, precision: str) -> tuple[Coefficients, Coefficients]:
    leading, q0 = len(ratio.numerator) - 1, len(ratio.numerator)
    scale, first = Decimal(1), [0, q0] if recipe.starts_at_one else [q0]
    if recipe.monic:
        scale = 1 / ratio.numerator[-1]
        scale, first = (
            (scale, [leading]) if recipe.is_ratio else (_invertible(scale, precision), [*first, leading])
        )
    p, q = ([scale * c for c in coefficients] for coefficients in (ratio.numerator, ratio.denominator))
    if recipe.monic:
        p[-1] = Decimal(1)
    return round_ratio(samples_of(recipe.fit, recipe.beside), p, q, precision, first)


def _invertible(value: Decimal, dtype: str) -> Decimal:
    """The next float c with c * (1 / c) == 1, so that the softmax of a lone term is exactly 1."""
    c = np.dtype(dtype).type(float(value))
    while c * (1 / c) != 1:
        c = np.nextafter(c, 2 * c)
    return Decimal(float(c))
