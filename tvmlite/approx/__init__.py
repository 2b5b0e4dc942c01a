"""Approximations that are derived from a function's definition, with a proven bound on their error."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tvmlite import _names
from tvmlite.approx._steps import Steps, as_interval, as_pair
from tvmlite.errors import InputError
from tvmlite.mathlib._record import Approximation

__all__ = ["Approximation", "Steps", "define", "fit"]
_names.attach(__name__)


def fit(
    expression: str,
    interval: Sequence[float],
    rtol: float | None = None,
    atol: float | None = None,
    outside: str = "nan",
    dtype: str = "float32",
) -> Approximation:
    """The cheapest approximation found whose error is proven to be within `atol + rtol * abs(f(x))`.

    `expression` is mathematics in `x`, such as "log(1 + exp(x))"; it is never run as Python. With neither
    tolerance, `rtol` is 1e-5. Outside `interval` the result is NaN, or with `outside="clamp"` the value at
    the nearer end. `dtype` is "float32" or "float64". Raises InputError for a pole, for a tolerance that
    cannot be met, and after 15 s of CPU time.

    >>> log = fit("log(x)", (0.5, 2), rtol=1e-4)
    >>> log.rtol <= 1e-4, log([1.0, 3.0]).tolist()
    (True, [0.0, nan])
    """
    from tvmlite.mathlib._fit import fit_expression  # Loads sympy.

    return fit_expression(expression, interval, rtol, atol, outside, dtype)


def define(
    expression: str,
    limits: Sequence[float],
    domain: Sequence[float] = (-math.inf, math.inf),
    poles: Mapping[float, float] | None = None,
) -> Callable[[Callable[[Steps, Any], Any]], Callable[[Steps, Any], Any]]:
    """Decorates `name(steps, x)`, which computes `expression`, and adds it to the math library.

    `limits` are the values at minus and plus infinity. Outside the closed `domain` the function is NaN, and
    `poles` maps inputs to their infinite results. Two float32 kernels are derived and proven: one within
    1 ULP, and one for FastMath. The name then works wherever `exp` does: `relay.name`, `te.name` and so on.
    A function that you added earlier under that name is replaced.
    Raises InputError if the steps are not the expression, or if their error has no bound.
    """
    facts = {
        "limits": as_pair("limits", limits),
        "domain": as_interval("domain", domain),
        "poles": _poles(poles),
    }

    def add(write: Callable[[Steps, Any], Any]) -> Callable[[Steps, Any], Any]:
        from tvmlite.approx._define import add_function  # Loads sympy.

        add_function(write, expression, **facts)
        return write

    return add


def _poles(poles: Mapping[float, float] | None) -> dict[float, float]:
    with contextlib.suppress(AttributeError, TypeError, ValueError):
        numbers = {float(x): float(result) for x, result in (poles or {}).items()}
        if all(map(math.isinf, numbers.values())):
            return numbers
    raise InputError(f"poles must map inputs to infinities, such as {{0: -math.inf}}, not {poles!r}")
