"""Softmax's bound: the analyser bounds a term, and this adds what subtracting, summing and dividing cost.

It is relative, and holds for each result that is a normal number. `u` is the unit roundoff.
"""

import math
from fractions import Fraction

import numpy as np

from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.mathlib._analysis import analyse
from tvmlite.mathlib._builder import Builder
from tvmlite.mathlib._forms import exp_below_one
from tvmlite.mathlib._proof import SLACK
from tvmlite.mathlib._record import Approximation

#: The most additions that a term passes through before the sum is a double (rows.h): 2 among four
#: vectors, 18 into their total, and 3 across its lanes.
_SUM_DEPTH = 23
#: The bound is for rows up to this long. Each further term adds at most 2^-53.
_LONGEST_ROW = 2**24


def term_of(record: Approximation) -> Builder:
    """A term as a program of one input, the rounded x - top. Its `expression` is c e^x."""
    k = Builder("", record.precision, record.precision)
    k.record = record
    k.result, scale = exp_below_one(k, k.x)
    k.expression = f"{Fraction(scale)}*exp(x)"
    return k


def lowest_argument(dtype: str) -> float:
    """The sum is at least the top's term, so where x - top is below this, a result is not a normal number."""
    return math.floor(math.log(np.finfo(dtype).tiny)) - 1.0


def softmax_bound(record: Approximation) -> float:
    u, term, low = unit_roundoff(record.precision), term_of(record), lowest_argument(record.dtype)
    # If no lower term is further than this from the truth, a whole row of them adds under u / 2.
    negligible = abs(float(term.run(np.zeros(1, record.precision))[0])) * u / _LONGEST_ROW / 4
    if not (negligible and analyse(term, term.expression, (-math.inf, low), rtol=0, atol=negligible) <= 1):
        return math.inf
    exp = analyse(term, term.expression, (low, 0.0))
    # x - top is rounded by half an ulp. In the sum that is 16 u for terms above e^-32, and the errors of all
    # the smaller ones together are less than another u.
    numerator, in_sum = _compound(exp, u * 2.0 ** math.floor(math.log2(-low))), _compound(exp, 17 * u)
    if record.dtype != record.precision:  # Terms are stored in float32, and added one by one in double.
        return _compound(numerator, in_sum, 3 * unit_roundoff(record.dtype), _LONGEST_ROW * u, u)
    chunks = _LONGEST_ROW / 128 * unit_roundoff("float64")
    # The sum is converted and inverted, and multiplies the term.
    return _compound(numerator, in_sum, _SUM_DEPTH * u, chunks, 3 * u)


def _compound(*errors: float) -> float:
    """The relative error of a product or quotient of factors with these errors."""
    total = sum(errors) * SLACK
    return total / (1 - total) if total < 1 else math.inf
