"""From a record to its program: the form that it names, and the inputs that the form gets wrong."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING

import numpy as np

from tvmlite.arith._dtypes import bits_dtype
from tvmlite.arith._expr import Expr, apply, select
from tvmlite.errors import InputError
from tvmlite.mathlib import _reductions
from tvmlite.mathlib._builder import Builder, at_least, bits_of, float_of, fma, layout
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, Form
from tvmlite.mathlib._saturating import odd
from tvmlite.mathlib._user_forms import USER_FORMS

if TYPE_CHECKING:
    from tvmlite.mathlib._record import Approximation

#: The names of a record's lists of exceptions: the bits of an input, then those of its result, and so on.
EXCEPTIONS = {"float32": "exceptions", "float16": "float16_exceptions"}


def softmax_term(k: Builder, x: Expr) -> Expr:
    """exp(x - top) for x <= top, times a constant that cancels when the row is normalised."""
    return exp_below_one(k, x - k.input("top").astype(k.precision))[0]


def exp_below_one(k: Builder, x: Expr) -> tuple[Expr, float]:
    """c e^x for x <= 0, and c."""
    mantissa, bias = layout(k.precision)
    (low,) = k.binades("clamp", -bias - mantissa - 2)
    # Where n is larger, the rounding of x - top outweighs what is missing from ln 2.
    return _reductions.scaled_exp(k, k.let("a", k.clamp(x, low)), largest_n=mantissa)


def _published_exp(k: Builder, x: Expr) -> Expr:
    mantissa, bias = layout(x.dtype)
    (limit,), (log2e,), (ln2,) = (k.numbers(name) for name in ("clamp", "log2e", "ln2"))
    a = k.let("a", k.clamp(x, -limit, limit))
    n = k.let("n", at_least(apply("floor", fma(a, log2e, 0.5)), -float(bias)))
    r = k.let("r", fma(n, -ln2, a))
    power = _reductions.power_of_two(k, bits_of(n + (1.5 * 2.0**mantissa + bias)))
    return k.polynomial("p", k.record.numerator, r) * power


_OTHER_FORMS = {"softmax_term": softmax_term, "published_exp": _published_exp, "published_odd": odd}


def forms() -> dict[str, Form]:
    """By name. A user's form reads its numbers straight from the record."""
    library = (
        x for each in DEFINITIONS.values() for x in (each.form, *(x.form for x in each.tiers.values()))
    )
    users = {name: lambda k, x, form=form: form(k, k.record, x) for name, form in USER_FORMS.items()}
    return {form.__name__: form for form in library if form} | _OTHER_FORMS | users


def program_of(record: Approximation, rounded_to: str = "float32") -> Builder:
    """With `rounded_to` "float16", it is the result's rounding to that type that the exceptions put right."""
    if record.form not in forms():
        raise InputError(
            f"{record.function} was defined again after this kernel was derived from it; "
            "run FastMath again, on the program as it was before"
        )
    definition = None if record.form in USER_FORMS else DEFINITIONS.get(record.function)
    k = Builder(definition.expression if definition else record.function, record.dtype, record.precision)
    k.record = record
    write(k, forms()[record.form], definition)
    if exceptions := dict(record.constants).get(EXCEPTIONS[rounded_to]):
        key, bits = k.let("key", bits_of(k.x)), k.let("bits", bits_of(k.result))
        for argument, result in zip(exceptions[::2], exceptions[1::2], strict=True):
            bits = k.let("bits", select(key == int(argument), int(result), bits))
        k.result = float_of(bits)
    return k


def write(k: Builder, form: Form, definition: Definition | None) -> None:
    k.result = form(k, k.x.astype(k.precision)).astype(k.dtype)
    if not (definition and k.is_wide):  # Outside its domain, a narrow kernel is NaN or not usual.
        return
    low, high = definition.domain
    if beyond := [k.x < low] * (low > -math.inf) + [k.x > high] * (high < math.inf):
        is_outside = functools.reduce(operator.or_, beyond)
        nan = int(np.array(np.nan, k.dtype).view(bits_dtype(k.dtype)))
        k.result = k.let("result", float_of(select(is_outside, nan, bits_of(k.let("result", k.result)))))
