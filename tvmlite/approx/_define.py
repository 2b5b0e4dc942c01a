"""Adds a user's function to the math library, once both of its tiers are derived and proven."""

import contextlib
import inspect
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tvmlite.approx._register import check_name, register_function
from tvmlite.approx._steps import Steps, steps_on
from tvmlite.arith._dtypes import unit_roundoff
from tvmlite.arith._expr import Expr
from tvmlite.errors import InputError
from tvmlite.mathlib import _tiers
from tvmlite.mathlib._builder import Builder
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, set_definition
from tvmlite.mathlib._identity import identity_holds
from tvmlite.mathlib._parse import parse
from tvmlite.mathlib._record import Approximation

_U = unit_roundoff("float32")
_EVERYWHERE = (-math.inf, math.inf)
_FINITE = (float(np.finfo("float32").min), float(np.finfo("float32").max))
_versions = Counter[Any]()  # How many definitions of each name have been tried.


def add_function(write: Callable[[Steps, Expr], Expr], expression: str, **facts: Any) -> None:
    check_name(name := getattr(write, "__name__", None))
    parse(expression)

    def form(k: Builder, x: Expr) -> Expr:
        if not isinstance(result := write(steps_on(k), x), Expr):
            raise InputError(f"{name} must return a value that it computes from x, not {result!r}")
        if not k.fits:
            raise InputError(
                f"{name} approximates nothing: it uses none of steps.exp, log, log1p and fit. "
                "For plain arithmetic, use relay.op.define"
            )
        if k.usual or facts["domain"] != _EVERYWHERE:  # Only the exact kernel is NaN outside the domain.
            lows, highs = zip(k.usual or _EVERYWHERE, facts["domain"], _FINITE)
            if not (low := max(lows)) < (high := min(highs)):
                raise InputError(f"the usual inputs of {name} lie outside its domain")
            k.expect(low, high)
        return result

    # A record names its form, and the coefficients of an earlier definition do not fit these steps.
    _versions[name] += 1
    form.__name__ = f"steps_of_{name}" + (f"_{_versions[name]}" if name in DEFINITIONS else "")
    description = (inspect.getdoc(write) or f"{expression}.").partition("\n")[0]
    definition = Definition(
        str(name), expression, description, form, correctly_rounded=False, is_in_libm=False, **facts
    )
    with _on_trial(definition):
        exact, fast = _proven_tiers(definition)
        _compare_special_values(definition, exact, fast)
    register_function(replace(definition, ulps={"float32": math.ceil(fast.rtol / _U)}))


@contextlib.contextmanager
def _on_trial(definition: Definition) -> Iterator[None]:
    earlier = DEFINITIONS.get(definition.name)
    set_definition(definition.name, definition)
    try:
        yield
    finally:
        set_definition(definition.name, earlier)


def _proven_tiers(definition: Definition) -> tuple[Approximation, Approximation]:
    name, expression = definition.name, definition.expression
    wide = _tiers.wide_record(name)
    program, inputs = _tiers.subject_of_proof(wide)
    if not identity_holds(program, expression, inputs):
        raise InputError(f"in real arithmetic, the steps of {name} do not compute {expression}")
    # The final rounding takes u, and leaves half an ULP, which is at least u / 2.
    if not _tiers.proven_bound(wide) <= 1.5 * _U:
        raise InputError(f"even in float64, {name} is not proven to be within 1 ULP. {_tiers.ADVICE}")
    return _tiers.exact_record(name), _tiers.fast_record(name, "float32")


def _compare_special_values(definition: Definition, exact: Approximation, fast: Approximation) -> None:
    """The proofs are about finite results of finite inputs."""
    (low, high), usual = definition.domain, fast._program().usual or _EVERYWHERE
    beyond = np.nextafter(*np.array([[low, high], [-np.inf, np.inf]], "float32"))
    x = np.array([-np.inf, np.inf, *beyond, low - 1, high + 1, *definition.poles], "float32")
    x = x[(usual[0] <= x) & (x <= usual[1])]
    for argument, found, right in zip(x, fast(x), exact(x)):
        if not np.isclose(found, right, rtol=fast.rtol, atol=0, equal_nan=True):
            raise InputError(
                f"in float32 the steps of {definition.name} give {found} at {argument}, not {right}; "
                "correct the limits or poles, or leave that input out with steps.usual(low, high)"
            )
