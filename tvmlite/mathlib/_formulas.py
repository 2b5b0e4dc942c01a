"""What a program's marks refer to: the ranges of formulas, and the errors of fits."""

import functools
import math
from dataclasses import dataclass

import numpy as np
import sympy

from tvmlite.mathlib import _series as series
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._program import Fit
from tvmlite.mathlib._proof import Pieces, enclose, target_of
from tvmlite.mathlib._series import Interval, X, iv

inf = math.inf
#: Beyond +-`_FAR`, where they are slow to evaluate, these go steadily to their limits.
_LIMITS = {
    sympy.exp: (0, inf),
    sympy.sinh: (-inf, inf),
    sympy.cosh: (inf, inf),
    sympy.tanh: (-1, 1),
    sympy.erf: (-1, 1),
    sympy.erfc: (2, 0),
}
_FAR = 2000

formula = functools.lru_cache(256)(parse)


def values_of(expression: sympy.Expr, box: Interval) -> Interval:
    """Contains every value on `box`, however large that is. Raises `Singular` where there may be none."""
    if expression == X or not expression.has(X):
        return series.taylor(expression, box, 1)[0]
    if expression.is_Add or expression.is_Mul:
        parts = [values_of(part, box) for part in expression.args]
        return sum(parts) if expression.is_Add else math.prod(parts)
    if expression.is_Pow and expression.base.is_number and expression.base.is_positive:
        return values_of(sympy.exp(expression.exp * sympy.log(expression.base), evaluate=False), box)
    if expression.func in (sympy.Max, sympy.Min) or (expression.is_Pow and expression.exp.has(X)):
        return series.taylor(expression, box, 1)[0]
    inner, outer = values_of(expression.args[0], box), expression.func(X, *expression.args[1:])
    if series.ends(inner)[0] > 0 and (
        expression.func is sympy.log or outer == 1 / X
    ):  # It may reach infinity.
        return iv.log(inner) if expression.func is sympy.log else 1 / inner
    if expression.func not in _LIMITS:
        return series.taylor(outer, inner, 1)[0]
    low, high = series.ends(inner)
    near = iv.mpf([min(max(end, -_FAR), _FAR) for end in (low, high)])
    reached = [limit for limit, far in zip(_LIMITS[expression.func], (low < -_FAR, high > _FAR)) if far]
    candidates = [*series.ends(series.taylor(outer, near, 1)[0]), *reached]
    return iv.mpf([min(candidates), max(candidates)])


@dataclass(frozen=True)
class FitErrors:
    """The error of p / q in exact arithmetic, to look up for any range of its argument."""

    fit: Fit
    pieces: Pieces
    #: Entry [k, :, i] is the greatest on the 2^k pieces from i on: of the error, and of that over |p / q|.
    greatest: np.ndarray

    def over(self, ends: np.ndarray) -> np.ndarray:
        """Both errors, for each column of `ends`. Infinite where that leaves the fit's interval."""
        (start, stop), centre = self.fit.interval, self.fit.centre
        if self.fit.power == 2 and centre in (start, stop):
            mirrored = 2 * centre - ends[::-1]
            if centre == start:
                ends = np.maximum(np.maximum(ends, mirrored), centre)
            else:
                ends = np.minimum(np.minimum(ends, mirrored), centre)
        first, last = np.clip(np.searchsorted(self.pieces.low, ends, "right") - 1, 0, None)
        level = np.frexp(np.maximum(last - first, 0) + 1)[1] - 1
        found = np.maximum(self.greatest[level, :, first], self.greatest[level, :, last + 1 - (1 << level)])
        return np.where((start <= ends[0]) & (ends[1] <= stop), found.T, np.inf)


@functools.lru_cache(64)
def fit_errors(fit: Fit, numerator: tuple[float, ...], denominator: tuple[float, ...]) -> FitErrors:
    """Raises `Unproven` if there is no bound."""
    pieces = enclose(target_of(fit), numerator, denominator)
    order = np.lexsort((pieces.high, pieces.low))
    pieces = Pieces(**{name: values[order] for name, values in vars(pieces).items()})
    with np.errstate(all="ignore"):
        relative = np.where(
            pieces.least > 2 * pieces.error, pieces.error / (pieces.least - pieces.error), inf
        )
    levels = [np.stack([pieces.error, relative])]
    while (step := 1 << len(levels) - 1) < len(order):
        levels.append(np.maximum(levels[-1], np.roll(levels[-1], -step, axis=1)))
    return FitErrors(fit, pieces, np.array(levels))
