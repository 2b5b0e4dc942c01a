"""The argument reductions that the functions share, each with the short fit that it leads to.

None has a branch, so a loop over any of them vectorises. Each serves every tier: the builder's precision and
goal decide the degrees, and how many floats a constant is split into.
"""

import math
from fractions import Fraction

import numpy as np

from tvmlite.arith._expr import Expr, apply, const, select
from tvmlite.mathlib._builder import (
    Best,
    Builder,
    Parts,
    Reach,
    bits_of,
    float_of,
    fma,
    layout,
    sqrt,
)
from tvmlite.mathlib._program import Fit, Fitted

_HALF_LN2 = 0.5 * 0.6931471805599453  # Only for intervals, which need not be exact.
_FRACTIONS = (-0.29296875, 0.41455078125)  # Where `by_exponent` leaves f.
_USUAL_ANGLE = 2.0**14
_BINADES_IN_A_WINDOW = 21
HEADROOM = 32  # A power of two is made this many binades too large, so that it is never subnormal.


def nearest_integer(k: Builder, x: Expr, factor: Expr | float, offset: int = 0) -> tuple[Expr, Expr]:
    """n near x * factor: as a float, and as an integer whose low bits hold n + offset."""
    # Floats this large have no fraction, so the addition itself rounds to the nearest integer.
    shift = 1.5 * 2.0 ** layout(x.dtype)[0] + offset
    shifted = k.choose("shifted", fma(x, factor, shift))
    return k.let("n", shifted - shift), bits_of(shifted)


def _around_zero(k: Builder, limit: float) -> tuple[float, float]:
    limit = float(np.dtype(k.precision).type(limit))
    return -limit, limit


# By ln 2: e^x = 2^n e^r.


def ln2_interval(k: Builder) -> tuple[float, float]:
    """Where r falls, with a margin for the rounding in n and in the difference."""
    return _around_zero(k, _HALF_LN2 + 1e-5 + k.exponent_error)


def by_ln2(k: Builder, x: Expr, offset: int, largest_n: int | None = None) -> tuple[Expr, Expr]:
    """Split x into n ln 2 + r. Returns r, and an integer whose low bits hold n + offset."""
    (log2e,) = k.numbers("log2e", Parts("1/log(2)", 1))
    n, bits = nearest_integer(k, x, log2e, offset)
    for part in k.split("ln2", Parts("log(2)", times=largest_n or sum(layout(k.dtype))), negated=True):
        x = k.let("r", fma(n, part, x))
    return x, bits


def power_of_two(k: Builder, biased: Expr) -> Expr:
    return k.let("power", float_of(biased << layout(k.precision)[0]))


def _exp_slope(k: Builder, r: Expr, interval: tuple[float, float], exponent: str = "x") -> Expr:
    """(e^r - 1) / r, from the best fit of e^r that is exactly 1 at 0."""
    (_, *rest), _ = k.coefficients("exp", Best(Fit(f"exp({exponent})", interval), starts_at_one=True))
    return k.ratio(Fitted(Fit(f"expm1({exponent})", interval, roots=(0.0,)), r, tuple(rest), (1.0,)), r)


def normal_exp(k: Builder, x: Expr) -> Expr:
    """e^x, where that is a normal number of the working precision."""
    r, n = by_ln2(k, x, layout(k.precision)[1])
    power = power_of_two(k, n)
    return fma(_exp_slope(k, r, ln2_interval(k)), r * power, power)


def exp(k: Builder, x: Expr, can_overflow: bool = True) -> Expr:
    """e^x for any x, overflow and subnormal results included."""
    mantissa, bias = layout(k.dtype)
    # A result under a quarter of the least subnormal rounds to 0.
    x = k.let("a", k.clamp(x, *k.binades("clamp", -bias - mantissa - 2, *[bias + 2] * can_overflow)))
    if k.is_wide:
        return normal_exp(k, x)
    r, n = by_ln2(k, x, 2 * bias)
    exponent_mask = (2 * bias + 1) << mantissa
    half = k.let("half", n << (mantissa - 1))  # Neither half of 2^n overflows.
    down = k.let("down", float_of(half & exponent_mask))
    up = k.let("up", float_of((half + (1 << (mantissa - 1))) & exponent_mask))
    # Scaling r, not p, takes one multiplication off the longest chain.
    return fma(_exp_slope(k, r, ln2_interval(k)), r * down, down) * up


def scaled_exp(k: Builder, x: Expr, largest_n: int | None = None) -> tuple[Expr, float]:
    """c e^x, and c. It is never subnormal, and where e^x would round to 0, it is exactly 0."""
    mantissa, bias = layout(k.precision)
    r, n = by_ln2(k, x, bias + mantissa + 2, largest_n)
    recipe = Best(Fit("exp(x)", ln2_interval(k)), starts_at_one=True, monic=True)
    numerator, denominator = k.coefficients("exp", recipe)
    p = k.polynomial("p", numerator, r)
    k.fitted[p] = Fitted(recipe.fit, r, numerator, denominator, const(denominator[0], k.precision))
    return p * float_of(n << mantissa), denominator[0] * 2.0 ** (mantissa + 2)


def expm1(k: Builder, x: Expr, largest_n: int | None = None) -> Expr:
    """2^n (e^r - 1) + (2^n - 1), where e^x is a normal number. The sign of a zero is lost."""
    r, n = by_ln2(k, x, layout(k.precision)[1], largest_n)
    power = power_of_two(k, n)
    slope = k.approximate("expm1", Best(Fit("expm1(x)", ln2_interval(k), (0.0,)), starts_at_one=True), r, r)
    return k.let("m", fma(slope, power * r, power - 1.0))


def hyperbolic(k: Builder, x: Expr) -> tuple[Expr, Expr, Expr, Expr]:
    """cosh(n ln 2), sinh(n ln 2), cosh(r) - 1 and sinh(r), for the addition formulas. These do not divide."""
    mantissa, bias = layout(k.precision)
    if k.is_wide:
        (limit,) = k.binades("clamp", layout(k.dtype)[1] + 3)
        x = k.let("a", k.clamp(x, -limit, limit))
    else:
        (limit,) = k.binades("usual", bias - 2)
        k.usual = -limit, limit
    r, n = by_ln2(k, x, bias - 1)
    bits = k.let("bits", n << mantissa)
    up, down = k.let("up", float_of(bits)), k.let("down", float_of((2 * (bias - 1) << mantissa) - bits))
    t, interval = k.let("t", r * r), (0.0, ln2_interval(k)[1])
    # An error in cosh(r) counts most in sinh(ln 2 + r), which is as small as a third of it.
    even = Best(Fit("cosh(x) - 1", interval, (0.0, 0.0), power=2), beside="cosh(x)/3")
    odd = Best(Fit("sinh(x) - x", interval, (0.0, 0.0, 0.0), power=2), beside="sinh(x)")
    c = k.let("c", k.approximate("cosh", even, r, t, times=t))
    s = k.let("s", fma(k.approximate("sinh", odd, r, t), r * t, r))
    return k.let("sum", up + down), k.let("difference", up - down), c, s


def gaussian_tail(k: Builder, x: Expr, tail: str, rate: Fraction, times_a: bool) -> Expr:
    """A `tail` that falls like c e^(-rate a^2) / a, at a = |x|; perhaps times a; and times 2^HEADROOM.

    It is written c e^(-rate a^2) / (a + 5/8 + p / q). That ratio is small, so its rounding matters little.
    """
    least = float(np.finfo(k.dtype).smallest_subnormal)
    (limit,) = k.numbers("clamp", Reach("x*" * times_a + tail, least / 4))
    a = k.let("a", k.clamp(abs(x), high=limit))
    # -log(c) / rate, both for erfc and for the normal distribution. The ratio makes up for its rounding.
    offset = Fraction(round(math.log(math.pi / rate) / (2 * rate) * 2**15), 2**15)
    mills = f"exp(-({rate})*(x^2 + {offset}))/({tail})"
    p, q = k.fraction("tail", Best(Fit(f"{mills} - x - 5/8", (0.0, limit)), beside=mills), a, a)
    # The square is never rounded: a multiple of 2^-16 near it is taken from it by one fused multiply-add.
    step, rest = k.split("step", Parts(f"log(2)/({rate})", 2, unit=2.0**-16 / rate))
    (factor,) = k.numbers("factor", Parts(f"-({rate})/log(2)", 1))
    n, bits = nearest_integer(k, fma(a, a, float(offset)), factor, layout(k.precision)[1] + HEADROOM)
    r = k.let("r", fma(n, rest, fma(a, a, fma(n, step, float(offset)))))
    slope = k.let("e", _exp_slope(k, r, _around_zero(k, (_HALF_LN2 + 1e-4) / rate), f"-({rate})*x"))
    # One rounding fewer than multiplying by a afterwards.
    top = k.let("top", fma(a, q, (a * q) * (r * slope)) if times_a else fma(q * r, slope, q))
    y = top / fma(a, q, fma(q, 5 / 8, p)) * power_of_two(k, bits)
    return k.claim(k.let("y", y), f"2^{HEADROOM}*{'abs(x)*' * times_a}{tail.replace('x', 'abs(x)')}")


# By the exponent: log(x) = e ln 2 + log(1 + f).


def by_exponent(k: Builder, x: Expr, plus_one: bool = False) -> tuple[Expr, Expr]:
    """Split x, or 1 + x, into 2^e (1 + f), with 1 + f between the roots of 1/2 and 2. Returns e and f."""
    mantissa, bias = layout(k.precision)
    start = int(math.sqrt(2) * 2**24) << mantissa >> 24 & ((1 << mantissa) - 1)  # Any nearby value would do.
    rounded = k.let("u", x + 1.0) if plus_one else x
    if k.precision == "float32":
        n = k.choose("n", (bits_of(rounded) - (((bias - 1) << mantissa) + start)).astype("int32") >> mantissa)
        e, inverse = k.let("e", n.astype("float32")), (bias << mantissa) - (n.astype("uint32") << mantissa)
    else:  # Without AVX-512 no vector instruction converts 64-bit integers, so they go into a float's bits.
        n = k.choose("biased", (bits_of(rounded) + ((1 << mantissa) - start)) >> mantissa)
        e = k.let("e", float_of(n | ((bias + mantissa) << mantissa)) - (2.0**mantissa + bias))
        inverse = (2 * bias - n) << mantissa
    scale = k.let("scale", float_of(inverse))
    return e, k.let("f", fma(x, scale, scale - 1.0 if plus_one else -1.0))


def usual_for_log(k: Builder) -> tuple[float, float]:
    """Where both 2^e and 2^-e are normal numbers."""
    bias = layout(k.precision)[1]
    return 2.0 ** (1 - bias), 2.0 ** (bias - 1)


def _log_fit(k: Builder, fit: Fit, beside: str | None = None) -> Best:
    # A polynomial gains little more than a digit a term. Near ten digits, a division is cheaper.
    return Best(fit, k.goal < 2e-10, beside)


def log1p_near_zero(k: Builder, f: Expr, interval: tuple[float, float] = _FRACTIONS) -> Expr:
    recipe = _log_fit(k, Fit("log1p(x) - x", interval, (0.0, 0.0)), beside="log1p(x)")
    return k.let("y", fma(k.approximate("log1p", recipe, f, f), f * f, f))


def log_to_base(k: Builder, x: Expr, base: int) -> Expr:
    e, f = by_exponent(k, x)
    slope = k.approximate("log", _log_fit(k, Fit(f"log1p(x)/log({base})", _FRACTIONS, (0.0,))), f, f)
    return fma(slope, f, e) if base == 2 else fma(e, k.constant("log2", f"log(2)/log({base})"), slope * f)


def log(k: Builder, x: Expr, plus_one: bool = False) -> Expr:
    e, f = by_exponent(k, x, plus_one)
    return fma(e, k.constant("ln2", "log(2)"), log1p_near_zero(k, f))


# By quarter turns: x = n pi / 2 + r.


def by_quarter_turns(k: Builder, x: Expr, offset: int = 0) -> tuple[Expr, Expr]:
    """Returns r, and an integer whose low bits hold n + offset. Wide kernels take any angle."""
    if k.is_wide:
        return _by_windows(k, x, offset)
    k.usual = -_USUAL_ANGLE, _USUAL_ANGLE
    (factor,) = k.numbers("quarters", Parts("2/pi", 1))
    n, bits = nearest_integer(k, x, factor, offset)
    for part in k.split("half_pi", Parts("pi/2", 3, down=True), negated=True):
        x = k.let("r", fma(n, part, x))
    return x, bits


def _by_windows(k: Builder, x: Expr, offset: int) -> tuple[Expr, Expr]:
    """Payne and Hanek's idea. A large float is a multiple of 2^q, so the bits of 2 / pi above 2^(2 - q) only
    add whole turns. Each range of exponents takes the 159 bits that follow.
    """
    mantissa, bias = layout(k.dtype)
    parts, size = k.split("quarters", Parts("2/pi", 3, down=True)), k.let("size", abs(x))
    for exponent in range(mantissa + 1 + _BINADES_IN_A_WINDOW, bias, _BINADES_IN_A_WINDOW):
        recipe = Parts("2/pi", 3, down=True, modulo=2.0 ** (mantissa + 2 - exponent))
        window, is_beyond = k.numbers(f"from_2^{exponent}", recipe), k.let("beyond", size >= 2.0**exponent)
        parts = [k.let(f"c{i}", select(is_beyond, *pair)) for i, pair in enumerate(zip(window, parts))]
    n, bits = nearest_integer(k, x, parts[0], offset)
    z = -n
    for part in parts:
        z = k.let("z", fma(x, part, z))
    return k.let("r", z * k.constant("half_pi", "pi/2")), bits


def quarter_interval(k: Builder) -> tuple[float, float]:
    return 0.0, 0.796875 if k.is_wide else 0.787109375  # pi / 4, and what a rough n adds to it.


def sine(k: Builder, x: Expr, quarter_turns: int) -> Expr:
    """sin(x + quarter_turns * pi / 2)."""
    r, n = by_quarter_turns(k, x, quarter_turns)
    t, interval = k.let("t", r * r), quarter_interval(k)
    odd = Best(Fit("sin(x)", interval, (0.0,), power=2), starts_at_one=True)
    s = k.let("s", k.approximate("sin", odd, r, t, times=r))
    c = k.let("c", k.approximate("cos", Best(Fit("cos(x)", interval, power=2), starts_at_one=True), r, t))
    y = k.let("y", select((n & 1) == 0, s, c))
    return float_of(apply("bitwise_xor", bits_of(y), (n & 2) << (np.finfo(k.precision).bits - 2)))


# By halving the angle: asin(a) = pi / 2 - 2 asin(sqrt((1 - a) / 2)).


def small_arcsine(k: Builder, x: Expr) -> tuple[Expr, Expr]:
    """asin |x| up to 1/2, and beyond that acos |x| / 2; and whether it is beyond."""
    a = k.let("a", abs(x))
    is_large, half = k.let("is_large", a > 0.5), k.let("half", fma(a, -0.5, 0.5))
    z, t = k.let("z", select(is_large, sqrt(half), a)), k.let("t", select(is_large, half, a * a))
    recipe = Best(Fit("asin(x) - x", (0.0, 0.501953125), (0.0, 0.0, 0.0), power=2), beside="asin(x)/2")
    return k.let("y", fma(k.approximate("asin", recipe, z, t), z * t, z)), is_large
