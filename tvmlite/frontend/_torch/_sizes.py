"""torch's symbolic numbers, which are sympy expressions, as our sizes."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._size_logic import absolute, floor_divide, is_equal, is_less
from tvmlite.errors import UnsupportedError
from tvmlite.ir._expr import Expr, const

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def _folded(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: functools.reduce(function, operands)


def _remainder(a: Size, b: Size) -> Size:
    return a - floor_divide(a, b) * b


# By the name of sympy's class, or of torch's. A truth is the size 0 or 1.
_ON_SIZES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Mul", "And"), _folded(operator.mul)),
    **dict.fromkeys(("Pow", "PowByNatural"), lambda a, count: _dims.product([a] * count)),
    **dict.fromkeys(("FloorDiv", "CleanDiv"), floor_divide),
    **dict.fromkeys(("Mod", "PythonMod"), _remainder),
    **dict.fromkeys(("Max", "Or"), _folded(_dims.larger)),
    "Abs": absolute,
    "Add": _folded(operator.add),
    "BooleanFalse": lambda: 0,
    "BooleanTrue": lambda: 1,
    "Equality": is_equal,
    "GreaterThan": lambda a, b: 1 - is_less(a, b),
    "LessThan": lambda a, b: 1 - is_less(b, a),
    "Min": _folded(_dims.smaller),
    "Not": lambda a: 1 - a,
    "StrictGreaterThan": lambda a, b: is_less(b, a),
    "StrictLessThan": is_less,
    "Unequality": lambda a, b: 1 - is_equal(a, b),
}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("FloatTrueDiv", "IntTrueDiv"), op.divide),
    **dict.fromkeys(("FloatPow", "Pow"), op.power),
    **{f"OpaqueUnaryFn_{name}": getattr(op, name) for name in ("sqrt", "exp", "log", "log2", "sin", "cos")},
    "Add": _folded(op.add),
    "Max": _folded(op.maximum),
    "Min": _folded(op.minimum),
    "Mul": _folded(op.multiply),
    "ToFloat": lambda x: x,
}


def formula_of(number: Any) -> Any:
    """The sympy expression of a symbolic number. Anything else stays as it is."""
    return number.node.expr if isinstance(number, SYMBOLIC) else number


def as_scalar(size: Size) -> Expr:
    return op.reshape(op.from_sizes([size]), ())


class Sizes:
    def __init__(self, symbols: Mapping[Any, Size]) -> None:
        self._symbols = symbols

    def size(self, number: Any) -> Size:
        """A whole number or a truth, symbolic or not."""
        formula = formula_of(number)
        if isinstance(formula, int) or getattr(formula, "is_Integer", False):
            return int(formula)
        if formula in self._symbols:
            return self._symbols[formula]
        match type(formula).__name__, formula.args:
            case "CeilToInt" | "FloorToInt" as name, [ratio] if type(ratio).__name__ == "IntTrueDiv":
                a, b = map(self.size, ratio.args)
                return floor_divide(a, b) if name == "FloorToInt" else -floor_divide(-a, b)
            case "TruncToInt", [scaled] if whole := self._whole_multiple(scaled):
                return whole
            case name, operands if name in _ON_SIZES and (name != "Pow" or operands[1].is_Integer):
                return _ON_SIZES[name](*map(self.size, operands))
        raise _unsupported(formula)

    def _whole_multiple(self, formula: Any) -> Size | None:
        """`2.0 * n`, which is how interpolation scales a size."""
        factor, rest = formula.as_coeff_Mul()
        is_whole = float(factor).is_integer() and type(rest).__name__ == "ToFloat"
        return int(factor) * self.size(rest.args[0]) if is_whole else None

    def shape(self, tensor: torch.Tensor) -> tuple[Size, ...]:
        return tuple(map(self.size, tensor.shape))

    def real(self, number: Any) -> Expr:
        """A float that is worked out from sizes, as a float64 scalar."""
        formula = formula_of(number)
        if formula.is_number:
            return const(float(formula), "float64")
        if formula.is_integer:
            return as_scalar(self.size(formula)).astype("float64")
        if (function := _ON_FLOATS.get(type(formula).__name__)) is None:
            raise _unsupported(formula)
        return function(*map(self.real, formula.args))


def _unsupported(formula: Any) -> UnsupportedError:
    return UnsupportedError(
        f"the number {formula} cannot be worked out from the sizes of the inputs. If it depends on data, "
        "leave that part to torch, with torch.compiler.disable. Otherwise fix the sizes, as by dynamic=False."
    )
