"""The scalar operations. Each stands once, with its meaning in NumPy beside its spelling in Cython.

In a spelling, {0} and {1} are the operands and {f} is libm's suffix for float32. The functions that are not
libm's are in _kernels/scalar.pxd. There is no float16 here: it is computed in float32.

One with a description is also an op: that row is all it takes to add one. See _functions.py.
exp, log and their kin are not here: mathlib/_intrinsics.py adds a row for each function of the math library.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tvmlite.arith._dtypes import is_float
from tvmlite.arith._fma import fused_multiply_add
from tvmlite.errors import IndexOutOfRange

LIBRARY_CALL_COST = 40


class Listing(NamedTuple):
    """How users meet a function."""

    description: str
    support_level: int  # Relay's.
    scalar_names: tuple[
        str, ...
    ]  # In `tir`, `te` and TVMScript. TVM gives some functions two, and some none.


@dataclass(frozen=True, eq=False)
class Intrinsic:
    name: str
    evaluate: Callable[..., Any]
    # By NumPy's kind of the operands' dtype: b, i, u, f. A kind that is missing is a type error.
    spellings: Mapping[str, str]
    returns_bool: bool = False
    cost_in: Callable[[str], int] = lambda dtype: 1  # Roughly, in vector instructions.
    listing: Listing | None = None
    takes_float16: bool = False  # It rounds to float16 itself, so `apply` does not go through float32.
    kernel: Any = None  # The `mathlib` kernel that it calls, whose source goes at the top of the module.

    @property
    def arity(self) -> int:
        return sum(f"{{{n}}}" in "".join(self.spellings.values()) for n in range(3))

    @property
    def cost(self) -> int:
        return self.cost_in("float32")

    def __reduce__(self) -> tuple[Any, ...]:
        return (of_kernel, (self.kernel,)) if self.kernel else (get, (self.name,))


TABLE: dict[str, Intrinsic] = {}


def get(name: str) -> Intrinsic:
    return TABLE[name]


def of_kernel(kernel: Any) -> Intrinsic:
    """A call to a `mathlib` kernel."""
    spellings = {"f": kernel.name + "({0})"}
    return Intrinsic(kernel.name, kernel, spellings, cost_in=lambda _: kernel.cost, kernel=kernel)


def _define(
    name: str,
    evaluate: Callable[..., Any],
    description: str = "",
    *,
    level: int = 1,
    in_tir: str | None = None,
    returns_bool: bool = False,
    cost: int = 1,
    **by_kinds: str,
) -> None:
    spellings = {kind: spelling for kinds, spelling in by_kinds.items() for kind in kinds}
    listing = Listing(description, level, (name,) if in_tir is None else tuple(in_tir.split()))
    TABLE[name] = Intrinsic(
        name, evaluate, spellings, returns_bool, lambda _: cost, listing if description else None
    )


def _in_float64(function: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's float32 functions are off by up to a few ULP; folding should give what libm gives."""
    return lambda *operands: function(*(x.astype(np.float64) for x in operands)).astype(operands[0].dtype)


def _define_rounding(name: str, function: Callable[..., Any], description: str, **options: Any) -> None:
    def evaluate(x: np.ndarray) -> np.ndarray:
        return function(x) if x.dtype.kind == "f" else x

    _define(name, evaluate, description, level=3, f=f"math.{name}{{f}}({{0}})", iu="{0}", **options)


def _round_half_away(x: np.ndarray) -> np.ndarray:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _divide(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _real_pow(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    """As `real_pow` in scalar.pxd. NumPy has such short cuts too, but only for a scalar exponent."""
    root = np.abs(np.where(base == -np.inf, base, np.sqrt(base)))
    exact = {2: base * base, -1: 1 / base, 0.5: root, 1: base}
    return np.select([exponent == each for each in exact], list(exact.values()), np.power(base, exponent))


def _power(base: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    if base.dtype.kind == "f":
        return _in_float64(_real_pow)(base, exponent)
    # A negative power of an integer truncates to 0, unless the base is 1 or -1.
    value = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, value)


def _checked_index(index: np.ndarray, size: np.ndarray) -> np.ndarray:
    if (outside := (index < -size) | (index >= size)).any():
        raise IndexOutOfRange(f"index {index[outside].flat[0]} is out of range for an axis of size {size}")
    return np.where(index < 0, index + size, index)


def _in_range(index: np.ndarray, size: np.ndarray) -> np.ndarray:
    _checked_index(np.where(index < 0, index - size, index), size)
    return np.ones(np.broadcast(index, size).shape, bool)


def convert(values: np.ndarray, dtype: str) -> np.ndarray:
    """A cast. From float to integer it truncates and saturates, and NaN gives 0."""
    if dtype == "bfloat16" and values.itemsize > 2 and values.dtype != np.float32:
        # ml_dtypes goes by way of float32, and so rounds twice. This is `float_to_round` in scalar.pxd.
        bits, lost = np.asarray(values, np.float64).view(np.uint64), np.uint64(2**40 - 1)
        return np.asarray((bits | (bits & lost) + lost) & ~lost).view(np.float64).astype(dtype)
    if not is_float(values) or np.dtype(dtype).kind not in "iu":
        return values.astype(dtype)
    limits, wide = np.iinfo(dtype), values.astype(np.float64)
    low, high = wide <= limits.min, wide >= limits.max
    inside = np.where(low | high | np.isnan(wide), 0, wide).astype(dtype)
    return np.where(low, np.array(limits.min, dtype), np.where(high, np.array(limits.max, dtype), inside))


_define("sqrt", np.sqrt, "Square root.", cost=4, f="math.sqrt{f}({0})")

_define_rounding("floor", np.floor, "Round down.")
_define_rounding("ceil", np.ceil, "Round up.")
_define_rounding("trunc", np.trunc, "Round towards zero.")
_define_rounding("round", _round_half_away, "Round to nearest, halves away from zero.")
_define_rounding("rint", np.rint, "Round to nearest, halves to even.", in_tir="nearbyint")
_define(
    "abs", np.abs, "Absolute value.", level=3, f="math.fabs{f}({0})", i="-{0} if {0} < 0 else {0}", u="{0}"
)
_define("negative", np.negative, "-x.", level=3, in_tir="", iuf="-{0}")

_define("add", np.add, "lhs + rhs. Integers wrap around.", iuf="{0} + {1}", b="{0} | {1}")
_define("subtract", np.subtract, "lhs - rhs.", iuf="{0} - {1}")
_define("multiply", np.multiply, "lhs * rhs.", iuf="{0} * {1}", b="{0} & {1}")
# Integer division by 0 gives 0, and the most negative number over -1 wraps: neither may kill the process.
_define(
    "divide", _divide, "lhs / rhs. Integers round towards zero, and give 0 when divided by 0.",
    in_tir="div truncdiv", cost=4, f="{0} / {1}", i="trunc_divide({0}, {1})", u="{0} // {1} if {1} else 0",
)  # fmt: skip
_define(
    "mod", np.fmod, "The remainder of divide, with the sign of lhs.", in_tir="truncmod fmod", cost=8,
    f="math.fmod{f}({0}, {1})", i="trunc_mod({0}, {1})", u="{0} % {1} if {1} else 0",
)  # fmt: skip
_define(
    "floor_divide", np.floor_divide, "lhs / rhs, rounded down. Integers give 0 when divided by 0.",
    in_tir="floordiv indexdiv", cost=8,
    f="floor_quotient{f}({0}, {1})", i="floor_divide({0}, {1})", u="{0} // {1} if {1} else 0",
)  # fmt: skip
_define(
    "floor_mod", np.mod, "The remainder of floor_divide, with the sign of rhs.",
    in_tir="floormod indexmod", cost=8,
    f="floor_fmod({0}, {1})", i="floor_mod({0}, {1})", u="{0} % {1} if {1} else 0",
)  # fmt: skip
_define(
    "power", _power, "lhs to the power rhs. Negative powers of integers round towards zero.",
    level=4, in_tir="pow power", cost=LIBRARY_CALL_COST,
    f="real_pow{f}({0}, {1})", i="signed_power({0}, {1})", u="unsigned_power({0}, {1})",
)  # fmt: skip
_define(
    "maximum", lambda a, b: np.where((a > b) | (a != a), a, b), "The greater operand; NaN if either is.",
    level=4, in_tir="", f="{0} if ({0} > {1}) | ({0} != {0}) else {1}", biu="{0} if {0} > {1} else {1}",
)  # fmt: skip
_define(
    "minimum", lambda a, b: np.where((a < b) | (a != a), a, b), "The lesser operand; NaN if either is.",
    level=4, in_tir="", f="{0} if ({0} < {1}) | ({0} != {0}) else {1}", biu="{0} if {0} < {1} else {1}",
)  # fmt: skip

COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
for _name, _symbol in COMPARISONS.items():
    _define(
        _name, getattr(np, _name), f"lhs {_symbol} rhs.", level=4, in_tir="", returns_bool=True,
        biuf=f"{{0}} {_symbol} {{1}}",
    )  # fmt: skip
for _name, _word, _symbol in [("and", "and", "&"), ("or", "or", "|"), ("xor", "exclusive or", "^")]:
    _logical, _bitwise, _spelling = f"logical_{_name}", f"bitwise_{_name}", f"{{0}} {_symbol} {{1}}"
    _define(_logical, getattr(np, _logical), f"Logical {_word}.", level=4, in_tir="", b=_spelling)
    _define(_bitwise, getattr(np, _bitwise), f"Bitwise {_word}.", level=4, biu=_spelling)
_define("logical_not", np.logical_not, "Logical not.", level=4, in_tir="", b="{0} ^ 1")
_define("bitwise_not", np.invert, "Flip every bit.", level=4, iu="~{0}", b="{0} ^ 1")
_define(
    "left_shift", np.left_shift, "lhs << rhs. A count that is negative, or the width or more, gives 0.",
    level=4, in_tir="shift_left", iu="shift_left({0}, {1})",
)  # fmt: skip
_define(
    "right_shift", np.right_shift,
    "lhs >> rhs, keeping the sign. A count that is negative or too large shifts every bit out.",
    level=4, in_tir="shift_right", i="signed_shift_right({0}, {1})", u="unsigned_shift_right({0}, {1})",
)  # fmt: skip

_define("select", np.where, biuf="{1} if {0} else {2}")
_define("checked_index", _checked_index, i="checked_index({0}, {1}, bad_index)")
# False, and reported when the loops end, for an index outside an axis.
_define("in_range", _in_range, returns_bool=True, i="in_range({0}, {1}, bad_index)")
_define("fma", fused_multiply_add, f="math.fma{f}({0}, {1}, {2})")
_define("copysign", np.copysign, f="math.copysign{f}({0}, {1})")
# Clamps that let a NaN in the first operand through, in one instruction.
_define("at_most", lambda x, limit: np.where(limit < x, limit, x), f="at_most{f}({0}, {1})")
_define("at_least", lambda x, limit: np.where(limit > x, limit, x), f="at_least{f}({0}, {1})")
_define("if_equal", lambda y, a, b: np.where(a == b, y, np.nan), f="{0} if {1} == {2} else math.NAN")
_define("rounded", np.asarray, cost=0, f="{0}")  # Keeps a product in a sum from becoming an `fma`.
# A condition that seldom fails. Loops are arranged for that: see tir/_lowering/_rare_lanes.py.
_define("likely", np.asarray, cost=0, b="{0}")
