"""What a converter sees of an ONNX node, and the table of converters."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tvmlite.arith._dims import Dim, Shape, Size, is_nonnegative, substitute, symbols_in
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._walk import post_order
from tvmlite.errors import FormatError, UnsupportedError
from tvmlite.frontend._known import KnownValues
from tvmlite.ir._expr import Call, Constant, Expr, Var
from tvmlite.ir._traversal import free_vars, replace
from tvmlite.ir._types import flatten
from tvmlite.ops._composite import cast

Converter = Callable[["Node"], Any]  # It returns an expression, or a list with one for each output.
CONVERTERS: dict[str, Converter] = {}


def converts(*op_types: str) -> Callable[[Converter], Converter]:
    def register(converter: Converter) -> Converter:
        CONVERTERS.update(dict.fromkeys(op_types, converter))
        return converter

    return register


class NotKnown(UnsupportedError):
    """What must be known at import depends on the `values` or the `shapes` of these graph inputs."""

    def __init__(self, message: str, values: Sequence[str] = (), shapes: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.values, self.shapes = values, shapes


@dataclass
class Context:
    """What the nodes of one model share."""

    opset: int
    inputs: list[Var] = field(default_factory=list)
    weights: dict[Var, Constant] = field(default_factory=dict)  # Those that are to be parameters.
    settings: dict[Var, Constant] = field(default_factory=dict)  # Those of them that a converter has read.
    known: KnownValues = field(default_factory=KnownValues)
    filled_bytes: int = 0
    sizes: set[Size] = field(default_factory=set)  # Of every axis so far.
    least: Mapping[Size, int] = field(default_factory=dict)  # Below these, the model does not run.
    positive: set[Size] = field(default_factory=set)  # The model is invalid where one of these is 0.
    is_in_body: bool = False  # Of the function by which ONNX defines an operator.
    has_doubts: bool = False  # Whether some size has a longer formula than `least` might allow.

    def is_at_least(self, size: Size, number: int) -> bool:
        if size in self.positive and number <= 1:
            return True
        return is_nonnegative(substitute(size, {name: name + n for name, n in self.least.items()}) - number)


@dataclass
class Node:
    op_type: str
    inputs: Sequence[Any]  # Expressions, and None for an optional input that is left out.
    attrs: Mapping[str, Any]  # With the defaults that the operator has in this opset.
    outputs: Sequence[str]
    context: Context

    @property
    def opset(self) -> int:
        return self.context.opset

    def optional(self, index: int) -> Any:
        return self.inputs[index] if index < len(self.inputs) else None

    def known(self, index: int, what: str, default: Any = None, symbolic: bool = True) -> Any:
        """The elements of an input that must be known now, as a flat list of numbers and symbolic sizes.

        Early opsets have an attribute in place of many such inputs; it is used if one is called `what`.
        """
        if what in self.attrs:
            return flatten(self.attrs[what])
        if (expr := self.optional(index)) is None:
            return default
        values = self.elements(expr, what)
        if not symbolic:
            self.require_static(values, what)
        return values

    def elements(self, expr: Expr, what: str) -> list[Any]:
        known, weights = self.context.known, self.context.weights
        if weights and known.elements(expr) is None:  # A Resize's scales, say, look like any other weight.
            read = {var: weights[var] for var in free_vars(expr) if var in weights}
            self.context.settings |= read
            expr = known.fold(replace(expr, read))
        if (values := known.elements(expr)) is None:
            raise self._unknown(expr, what)
        return values

    def known_scalar(self, index: int, what: str, default: Any = None, symbolic: bool = False) -> Any:
        values = self.known(index, what, [default], symbolic)
        if len(values) != 1:
            raise FormatError(f"its {what} must be one number, not {len(values)}")
        return values[0]

    def require_static(self, sizes: Sequence[Any], what: str) -> None:
        wanted = set(symbols_in(size for size in sizes if isinstance(size, Dim)))
        for var in self.context.inputs if wanted else ():
            for axis, size in enumerate(shape_of(var)):
                if wanted.intersection(symbols_in([size])):
                    raise NotKnown(
                        f"its {what} cannot be known without the size of axis {axis} ({size}) of input "
                        f"{var.name_hint!r}. Give that input's shape: shape={{{var.name_hint!r}: (...)}} in "
                        "from_onnx, or --shape NAME=1x128 in a command.",
                        shapes=[var.name_hint],
                    )

    def _unknown(self, expr: Expr, what: str) -> UnsupportedError:
        names = [var.name_hint for var in free_vars(expr)]
        if not names:
            calls = [node for node in post_order(expr) if isinstance(node, Call)]
            self.require_static(flatten([list(call.attrs.values()) for call in calls]), what)
            return UnsupportedError(f"its {what} cannot be computed at import; store it as an initializer")
        listed = ", ".join(map(repr, names[:8]))
        return NotKnown(
            f"its {what} must be known at import, but depends on the data in {listed}. "
            "Make it an initializer, or use tvmlite.onnx_backend, which compiles for each value.",
            values=names,
        )


def shape_of(expr: Expr) -> Shape:
    return expr.checked_type.shape


def rank_of(expr: Expr) -> int:
    return len(shape_of(expr))


def dtype_of(expr: Expr) -> str:
    return expr.checked_type.dtype


def widened(expr: Expr) -> Expr:
    return cast(expr, computed_in(dtype_of(expr)))


def in_float32(converter: Converter) -> Converter:
    """For an operator made of several ops: compute float16 in float32, and round once."""

    @functools.wraps(converter)
    def convert(node: Node) -> Expr:
        dtype = dtype_of(node.inputs[0])
        node.inputs = [None if expr is None else widened(expr) for expr in node.inputs]
        return cast(converter(node), dtype)

    return convert
