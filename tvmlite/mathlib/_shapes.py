"""The ways to fit one stretch of a user's function, and their adequate degrees in order of cost.

A shape is a `Piece` without coefficients. Near a cusp the function is smoother in a square root of x, over a
wide range it is smoother in log x, and where it spans many binades its own logarithm is smoother.
"""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import numpy as np
import sympy

from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.errors import ParseError
from tvmlite.mathlib._decimal_interval import Box
from tvmlite.mathlib._proof import Target, target_of
from tvmlite.mathlib._remez import Ratio, Samples, minimax, polynomial_at, round_ratio, to_float
from tvmlite.mathlib._series import multiplicity
from tvmlite.mathlib._singular import Span, points_of, survey
from tvmlite.mathlib._user_forms import EXPONENT_ERROR, Piece

#: Costs are in multiply-adds.
_DIVISION, _SQUARE_ROOT, _LOGARITHM, _EXPONENTIAL = 4, 4, 16, 12
#: A few probes tell where degrees start to be good enough, and turn down a hopeless shape quickly.
_POLYNOMIAL_PROBES, _RATIO_PROBES = (3, 6, 10, 16, 24), (2, 4, 6, 9)
_SAMPLES = 300
#: The part of the tolerance that the fit inside a logarithm or an exponential may use.
_REDUCTION_SHARE = 0.1
_WIDE = 16


@dataclass(frozen=True)
class Request:
    function: str
    dtype: str
    rtol: float
    atol: float

    def allowed(self, value: Decimal) -> Decimal:
        return Decimal(self.atol) + Decimal(self.rtol) * abs(value)


class Shape:
    """`inputs` are those that the piece serves, and `sampled` is where u falls on them."""

    def __init__(self, request: Request, piece: Piece, inputs: Span, sampled: Span) -> None:
        self.request, self.piece, self.inputs, self.sampled = request, piece, inputs, sampled
        self._ratios: dict[tuple[int, int], Ratio | None] = {}
        low, high = sampled
        self._centre = 0.0 if piece.power == (2,) or max(low, -high) < high - low else low / 2 + high / 2
        self.overhead = (
            len(piece.roots) + (piece.power == (2,)) + bool(piece.line)
            + _SQUARE_ROOT * int(sum(piece.square_roots[2:]))
            + _LOGARITHM * bool(piece.logarithm) + _EXPONENTIAL * bool(piece.exponential)
        )  # fmt: skip

    @cached_property
    def target(self) -> Target:
        return target_of(replace(self.piece.fit(self.request.function, self.sampled), centre=self._centre))

    @cached_property
    def samples(self) -> Samples | None:
        """None if the function cannot be written in this shape."""
        low, high = self.sampled
        if self.piece.power == (2,) and low < 0 < high:
            low, high = (0, high) if high > -low else (low, 0)
        points = [u for u in points_of((low, high), _SAMPLES) if u not in self.piece.roots]
        try:
            return self.target.samples(self._weight, points)
        except (ArithmeticError, ParseError):
            return None

    def _weight(self, u: Decimal, y: Decimal) -> Decimal:
        piece, (low, high) = self.piece, self.sampled
        if self.target.expression == 0:  # Any weight gives the exact fit.
            return Decimal(1)
        factor = math.prod((u - Decimal(root) for root in piece.roots), start=Decimal(1))
        room = Decimal(1 - _REDUCTION_SHARE * (bool(piece.logarithm) + bool(piece.exponential)))
        if piece.exponential:
            size = abs(factor) * y.exp() if self.request.atol else Decimal(1)
            return max(size / self.request.allowed(size) / room, Decimal(2 / EXPONENT_ERROR))
        if not piece.line:
            return abs(factor) / self.request.allowed(factor * y) / room
        intercept, slope = map(Decimal, piece.line)  # The sample serves its mirror image too.
        sides = [side for side in (1, -1) if side > 0 or low <= -u <= high]
        values = [side ** len(piece.roots) * factor * y + intercept + side * slope * u for side in sides]
        return abs(factor) / min(map(self.request.allowed, values))

    @cached_property
    def goal(self) -> float:
        """The relative error that the piece's logarithm and exponential may have."""
        samples, gains = self.samples, [Decimal(1)]
        assert samples is not None
        if self.piece.exponential:
            gains += list(samples.weights)
        if self.piece.logarithm:
            u = samples.points + Decimal(self._centre)
            slopes = np.diff(samples.values) / np.diff(u) * u[1:]
            gains += list(
                (abs(slopes) + len(self.piece.roots) * abs(samples.values[1:])) * samples.weights[1:]
            )
        return min(_REDUCTION_SHARE / float(max(gains)), 1e-3)

    def _best(self, degrees: tuple[int, int]) -> Ratio | None:
        """Some fit of these degrees that is within the tolerance."""
        if degrees not in self._ratios:
            ratio = self.samples and minimax(self.samples, degrees, decide=1)
            self._ratios[degrees] = ratio if ratio and ratio.error < 1 else None
        return self._ratios[degrees]

    def ratios_costing(self, cost: int) -> Iterator[Ratio]:
        steps = cost - self.overhead
        total = steps - _DIVISION
        even_first = sorted(range(1, total + 1), key=lambda m: abs(total - 2 * m))[:3]
        for n, m in [(steps, 0)] * (steps >= 0) + [(total - m, m) for m in even_first]:
            probes = [(k, k) for k in _RATIO_PROBES] if m else [(k, 0) for k in _POLYNOMIAL_PROBES]
            probes = [probe for i, probe in enumerate(probes) if not i or sum(probes[i - 1]) < n + m]
            # A probe above a fit that is already exact is singular, so any that succeeds will do.
            if n + m <= sum(probes[-1]) and any(map(self._best, probes)) and (rough := self._best((n, m))):
                assert self.samples is not None
                yield min(rough, minimax(self.samples, (n, m)) or rough, key=lambda ratio: ratio.error)

    def rounded(self, ratio: Ratio, precision: str) -> Piece | None:
        """Horner's rule cancels badly far from the point it is expanded around, so try a few such points."""
        samples, (low, high) = self.samples, self.sampled
        assert samples is not None
        eighths = [to_float(low / 8 * (8 - k) + high / 8 * k, precision) for k in (4, 2, 6, 3, 5, 1, 7, 0, 8)]
        tried = []
        for centre in dict.fromkeys([0.0, *eighths] if self.piece.power == (1,) else [0.0]):
            shift = Decimal(centre) - Decimal(self._centre)
            p, q = (_shifted(coefficients, shift) for coefficients in (ratio.numerator, ratio.denominator))
            moved = Samples(samples.points - shift, samples.values, samples.weights)
            tried.append((_cancellation(moved, p, q) * unit_roundoff(precision), centre, p, q, moved))
            if not centre and ratio.error + 3 * tried[0][0] < 1:  # 0 saves a subtraction.
                break
        rounding, centre, p, q, moved = min(tried, key=lambda each: each[0] * (1.5 if each[1] else 1))
        if ratio.error + rounding / 2 > 1:  # Spares a proof that must fail.
            return None
        scale = q[0] or q[-1]
        numbers = round_ratio(moved, [c / scale for c in p], [c / scale for c in q], precision, [len(p)])
        if not all(map(math.isfinite, itertools.chain(*numbers))):
            return None
        return replace(self.piece, numerator=numbers[0], denominator=numbers[1], centre=(centre,))


def _shifted(coefficients: Sequence[Decimal], shift: Decimal) -> list[Decimal]:
    """The coefficients of p(t + shift)."""
    result = list(coefficients)
    for start in range(len(result)):
        for i in reversed(range(start, len(result) - 1)):
            result[i] += shift * result[i + 1]
    return result


def _cancellation(samples: Samples, p: list[Decimal], q: list[Decimal]) -> float:
    """About how much of the tolerance it takes to change each coefficient by its own size."""
    some = samples[[*range(0, len(samples.points), 6), -1]]
    p_size, q_size = (polynomial_at([abs(c) for c in each], abs(some.points)) for each in (p, q))
    change = p_size + (abs(some.values) * q_size if len(q) > 1 else 0)
    return float(max(change / abs(polynomial_at(q, some.points)) * some.weights))


def _next_float(x: float, towards: float, dtype: str) -> float:
    return float(np.nextafter(*np.array([x, towards], dtype)))


def shapes_of(
    request: Request,
    f: sympy.Expr,
    inputs: Span,
    fitted: Span,
    roots: Sequence[float],
    origins: Sequence[float],
) -> Iterator[Shape]:
    """`origins` are the steep singularities at or just beyond the ends. `fitted` may exceed the inputs."""
    low, high = inputs
    plain = Piece(roots=tuple(roots), fitted=fitted)
    symmetric = next(_symmetric(request, plain, inputs), None)
    bases = [symmetric] if symmetric else []
    bases += [] if symmetric and not symmetric.piece.line else [Shape(request, plain, inputs, inputs)]
    if not origins and _WIDE * max(low, -high, 0) < max(high, -low) and not low < 0 < high:
        origins = [0.0] * bool(low and high) + [-1.0 if low >= 0 else 1.0] * (max(high, -low) > _WIDE)
    for origin in origins if len({origin <= low for origin in origins}) == 1 else ():
        bases += _around(request, plain, inputs, origin)
    yield from bases

    values = survey(f, inputs)
    values = {x: y for x, y in values.items() if y and x not in roots}
    rest = [y / math.prod(Decimal(x) - Decimal(root) for root in roots) for x, y in values.items()]
    allowed = sorted(map(request.allowed, rest))
    if len({y > 0 for y in rest}) != 1 or allowed[-1] < _WIDE * allowed[0]:
        return
    limits, sizes = np.finfo(request.dtype), [float(abs(y)) for y in rest]
    is_extreme = not 16 * float(limits.tiny) < min(sizes) <= max(sizes) < float(limits.max) / 16
    for base in bases:
        if not (base.piece.line or base.piece.square_roots):
            # Where u falls as x rises, each root's factor changes its sign.
            falls = base.piece.logarithm and base.piece.logarithm[1] < 0
            sign = math.copysign(1, rest[0]) * (-1) ** (len(roots) if falls else 0)
            piece = replace(base.piece, exponential=(sign, float(is_extreme)))
            yield Shape(request, piece, base.inputs, base.sampled)


def _symmetric(request: Request, plain: Piece, inputs: Span) -> Iterator[Shape]:
    """Shapes in x^2: the function is even or odd, perhaps once a line is taken from it."""
    low, high = inputs
    if max(low, -high) > high - low:
        return
    with contextlib.suppress(ArithmeticError):
        whole = Shape(request, Piece(), inputs, inputs).target
        value, slope, *_ = (to_float(c.middle, request.dtype) for c in whole.expand(Box.of(0), 4))
        pieces = [plain]
        if not plain.roots:
            pieces.append(replace(plain, roots=(0.0,), line=(value, 0.0) if value else ()))
            pieces += [replace(plain, line=(0.0, slope))] if slope else []
        for piece in pieces:
            shape = Shape(request, replace(piece, power=(2.0,)), inputs, inputs)
            with contextlib.suppress(ArithmeticError, ParseError):
                points = [min(max(high, -low), 2.0) * part for part in (0.31, 0.59, 0.93)]
                pairs = [(shape.target.value(x), shape.target.value(-x)) for x in points]
                if all(abs(a - b) <= abs(a) * Decimal("1e-30") for a, b in pairs):
                    yield shape


def _around(request: Request, plain: Piece, inputs: Span, origin: float) -> Iterator[Shape]:
    """Shapes in a square root or the logarithm of the distance from `origin`."""
    dtype, sign = request.dtype, 1.0 if origin <= inputs[0] else -1.0
    near, far = inputs[:: int(sign)]

    def shape(piece: Piece, variable: sympy.Lambda, near: float, margin: float) -> Iterator[Shape]:
        low, high = (float(variable(sympy.Rational(x)).evalf(40)) for x in (near, far))
        # A rounded u may lie just outside, and the analysis then wants a bound there too.
        least = 2.0**-100 * bool(piece.logarithm)
        fitted = tuple(
            to_float(u + side * (abs(u) * margin + least), dtype) for u, side in ((low, -1), (high, 1))
        )
        images = [variable(sympy.Rational(root)) for root in plain.roots if sign * (root - origin) > 0]
        if not low < high or any(u != 0 for u in images):  # Only at 0 does a rounded u keep its digits.
            return
        piece = replace(piece, fitted=fitted, roots=(0.0,) * len(images))
        served = (min(near, far), max(near, far))
        if piece.square_roots and not request.atol and (near == origin or origin in plain.roots):
            with contextlib.suppress(ArithmeticError, ParseError):
                g = Shape(request, piece, served, (low, high)).target.expression
                piece = replace(piece, roots=piece.roots + (0.0,) * multiplicity(g, sympy.S.Zero))
        yield Shape(request, piece, served, (low, high))

    x = sympy.Dummy()
    distance, rounding = int(sign) * (x - sympy.Rational(origin)), 16 * unit_roundoff(dtype)
    for count in (1, 2):
        root = sympy.Lambda(x, sympy.root(distance, 2**count))
        yield from shape(Piece(square_roots=(origin, sign, float(count))), root, near, rounding)
    near, limits = _next_float(near, far, dtype) if near == origin else near, np.finfo(dtype)
    scale = 2 ** (limits.nmant + 2) if abs(near - origin) < 2 * float(limits.tiny) else 1
    margin = rounding + min(max(request.rtol, request.atol, 1e-6) * 4, 4e-3)
    logarithm = sympy.Lambda(x, sympy.log(distance * scale))
    yield from shape(Piece(logarithm=(origin, sign * scale)), logarithm, near, margin)
