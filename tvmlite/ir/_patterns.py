"""Patterns, and matching them against a graph."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from tvmlite._messages import shortened
from tvmlite.arith._dtypes import as_dtype
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import (
    Call,
    Constant,
    Expr,
    Function,
    If,
    Tuple,
    TupleGetItem,
    Var,
    unwrapped,
)
from tvmlite.ir._op import Op
from tvmlite.ir._structural import structural_equal
from tvmlite.ir._types import TensorType, Type, as_shape

_COMMUTATIVE = ("add", "multiply")


_Bindings = dict["DFPattern", Any]


def _operator(op_name: str) -> Callable[[DFPattern, DFPattern], DFPattern]:
    return lambda left, right: is_op(op_name)(left, right)


class DFPattern:
    """A set of graphs. One pattern object that is used twice must match the same node twice."""

    _text = "DFPattern()"

    def _spelt(self, text: str) -> DFPattern:
        """This new pattern, whose repr is the Python that made it."""
        self._text = shortened(text)
        return self

    def __repr__(self) -> str:
        return self._text

    def match(self, expr: Expr) -> bool:
        """Whether this pattern matches at the root of `expr`."""
        return next(self._matches(checked_expr(expr, "match"), {}), None) is not None

    def _matches(self, node: Any, bound: _Bindings) -> Iterator[_Bindings]:
        """Each way to match `node`, a node or an op, that agrees with what is `bound` so far."""
        if self not in bound:
            yield from ({**found, self: node} for found in self._explore(node, bound))
        elif bound[self] is node:
            yield bound

    def _explore(self, node: Any, bound: _Bindings) -> Iterable[_Bindings]:
        raise NotImplementedError

    def _may_match(self, node: Expr) -> bool:
        """False if no node of this class, or no call to this op, can match. Rules are indexed by it."""
        raise NotImplementedError

    def __call__(self, *args: DFPattern | None) -> DFPattern:
        """A call to what this matches. `pattern(None)` takes any arguments."""
        call = _CallPattern(self, None if args == (None,) else _patterns(args))
        return call._spelt(f"{self}({', '.join(map(repr, args))})")

    def __or__(self, other: DFPattern) -> DFPattern:
        return _Alternatives(_patterns([self, other]))._spelt(f"({self} | {other})")

    def optional(self, option_constructor: Callable[[DFPattern], DFPattern]) -> DFPattern:
        """This pattern, with or without what `option_constructor` puts after it."""
        return option_constructor(self) | self

    def has_attr(self, attrs: Mapping[str, Any]) -> DFPattern:
        """This pattern, where a call or a function has these attributes, or an op these rules."""
        wanted = Attrs(attrs)

        def test(node: Any) -> bool:
            if isinstance(node, Op):
                return all(node.get_attr(name) == value for name, value in wanted.items())
            return isinstance(node, Call | Function) and wanted.items() <= node.attrs.items()

        return _Tested(self, test)._spelt(f"{self}.has_attr({dict(wanted)})")

    def has_type(self, ttype: Type) -> DFPattern:
        """This pattern, where the value has this type."""
        tested = _Tested(self, lambda node: isinstance(node, Expr) and node.checked_type == ttype)
        return tested._spelt(f"{self}.has_type({ttype})")

    def has_dtype(self, dtype: str) -> DFPattern:
        """This pattern, where the value is a tensor of this dtype."""
        return self._has_tensor("dtype", as_dtype(dtype))

    def has_shape(self, shape: Any) -> DFPattern:
        """This pattern, where the value is a tensor of this shape."""
        return self._has_tensor("shape", as_shape(shape))

    def _has_tensor(self, field: str, wanted: Any) -> DFPattern:
        def test(node: Any) -> bool:
            type_ = node.checked_type if isinstance(node, Expr) else None
            return isinstance(type_, TensorType) and getattr(type_, field) == wanted

        return _Tested(self, test)._spelt(f"{self}.has_{field}({wanted!r})")

    def partition(self, *_: Any, **__: Any) -> NoReturn:
        """Not supported: build the function in a rewrite callback."""
        raise UnsupportedError("patterns cannot partition a graph; build the function in a rewrite callback")

    def dominates(self, *_: Any, **__: Any) -> NoReturn:
        """Not supported: spell out the paths, with `|` or `optional`."""
        raise UnsupportedError("there are no dominator patterns; spell out the paths, with | or optional")

    def __neg__(self) -> DFPattern:
        return is_op("negative")(self)

    __add__, __sub__ = _operator("add"), _operator("subtract")
    __mul__, __truediv__, __pow__ = _operator("multiply"), _operator("divide"), _operator("power")


def _patterns(values: Iterable[Any]) -> list[DFPattern]:
    patterns = list(values)
    for value in patterns:
        if not isinstance(value, DFPattern):
            raise InputError(
                f"a pattern is made of patterns, not {type(value).__name__}; use wildcard(), is_constant() "
                "or is_expr(expression)"
            )
    return patterns


def _match_each(patterns: Sequence[DFPattern], nodes: Sequence[Any], bound: _Bindings) -> list[_Bindings]:
    ways = [bound] if len(patterns) == len(nodes) else []
    for pattern, node in zip(patterns, nodes):
        ways = [found for way in ways for found in pattern._matches(node, way)]
    return ways


class _NodePattern(DFPattern):
    """A node of one class, whose children match `children` if those are given."""

    def __init__(self, kind: type, children: Iterable[DFPattern] | None = None) -> None:
        self._kind = kind
        self._children = None if children is None else _patterns(children)

    def _explore(self, node: Any, bound: _Bindings) -> Iterable[_Bindings]:
        if not isinstance(node, self._kind):
            return ()
        return [bound] if self._children is None else _match_each(self._children, node.children, bound)  # type: ignore[attr-defined]

    def _may_match(self, node: Expr) -> bool:
        return isinstance(node, self._kind)


class _CallPattern(DFPattern):
    def __init__(self, callee: DFPattern, args: list[DFPattern] | None) -> None:
        self._callee, self._args = callee, args

    def _explore(self, node: Any, bound: _Bindings) -> Iterator[_Bindings]:
        for found in self._callee._matches(node.op, bound) if isinstance(node, Call) else ():
            if self._args is None:
                yield found
                continue
            yield from _match_each(self._args, node.args, found)
            if node.op_name in _COMMUTATIVE and node.args != node.args[::-1]:
                yield from _match_each(self._args, node.args[::-1], found)

    def _may_match(self, node: Expr) -> bool:
        if not isinstance(node, Call):
            return False
        return not node.op_name or next(self._callee._matches(node.op, {}), None) is not None


class _Alternatives(DFPattern):
    def __init__(self, options: list[DFPattern]) -> None:
        self._options = options

    def _explore(self, node: Any, bound: _Bindings) -> Iterator[_Bindings]:
        for option in self._options:
            yield from option._matches(node, bound)

    def _may_match(self, node: Expr) -> bool:
        return any(option._may_match(node) for option in self._options)


class _Tested(DFPattern):
    def __init__(self, pattern: DFPattern, test: Callable[[Any], bool]) -> None:
        self._pattern, self._test = pattern, test

    def _explore(self, node: Any, bound: _Bindings) -> Iterator[_Bindings]:
        return (found for found in self._pattern._matches(node, bound) if self._test(node))

    def _may_match(self, node: Expr) -> bool:
        return self._pattern._may_match(node)


def wildcard() -> DFPattern:
    """Any expression, or any op."""
    return _NodePattern(object)._spelt("wildcard()")


def is_op(op_name: str) -> DFPattern:
    """The op of this name. Call the pattern, to match a call."""
    op = Op.get(op_name)
    return _Tested(_NodePattern(Op), lambda node: node is op)._spelt(f"is_op({op_name!r})")


def is_constant() -> DFPattern:
    """Any constant."""
    return _NodePattern(Constant)._spelt("is_constant()")


def is_var(name: str = "") -> DFPattern:
    """A variable: the one of this name, if one is given."""
    tested = _Tested(_NodePattern(Var), lambda node: name in ("", node.name_hint))
    return tested._spelt(f"is_var({name!r})" if name else "is_var()")


def is_expr(expr: Expr) -> DFPattern:
    """An expression that computes the same as `expr`, by the same ops on the same variables."""
    expr = checked_expr(expr, "is_expr")
    tested = _Tested(_NodePattern(type(expr)), lambda node: is_copy(expr, node))
    return tested._spelt(f"is_expr({' '.join(str(expr).split())})")


def is_tuple(fields: Iterable[DFPattern] | None) -> DFPattern:
    """A tuple of these fields; of any, if `fields` is None."""
    pattern = _NodePattern(Tuple, fields)
    return pattern._spelt(f"is_tuple({pattern._children})")


def is_tuple_get_item(tuple_value: DFPattern, index: int | None = None) -> DFPattern:
    """A field of a tuple that matches `tuple_value`: number `index`, if that is given."""
    tested = _Tested(_NodePattern(TupleGetItem, [tuple_value]), lambda node: index in (None, node.index))
    return tested._spelt(f"is_tuple_get_item({tuple_value}, {index})")


def is_if(cond: DFPattern, true_branch: DFPattern, false_branch: DFPattern) -> DFPattern:
    """An `if` whose three parts match these."""
    parts = (cond, true_branch, false_branch)
    return _NodePattern(If, parts)._spelt(f"is_if{parts}")


def has_attr(attrs: Mapping[str, Any], pattern: DFPattern | None = None) -> DFPattern:
    """A node with these attributes, which also matches `pattern` if one is given."""
    return (pattern or wildcard()).has_attr(attrs)


def has_type(ttype: Type, pattern: DFPattern | None = None) -> DFPattern:
    """A value of this type, which also matches `pattern` if one is given."""
    return (pattern or wildcard()).has_type(ttype)


def has_dtype(dtype: str, pattern: DFPattern | None = None) -> DFPattern:
    """A tensor of this dtype, which also matches `pattern` if one is given."""
    return (pattern or wildcard()).has_dtype(dtype)


def has_shape(shape: Any, pattern: DFPattern | None = None) -> DFPattern:
    """A tensor of this shape, which also matches `pattern` if one is given."""
    return (pattern or wildcard()).has_shape(shape)


def match(pattern: DFPattern, expr: Expr) -> bool:
    """Whether `pattern` matches at the root of `expr`."""
    return pattern.match(expr)


def is_copy(copy: Expr, original: Expr, not_copies: Container[Expr] = ()) -> bool:
    """Whether two graphs spell the same. It costs only the nodes that they do not share."""
    pairs, seen = [(copy, original)], set()
    while pairs:
        left, right = pair = pairs.pop()
        if left is right or pair in seen:
            continue
        seen.add(pair)
        if type(left) is not type(right) or len(left.children) != len(right.children):
            return False
        if left.children and left in not_copies:
            return False
        if isinstance(left, Call | Tuple | TupleGetItem | If):
            if any(getattr(left, key, 0) != getattr(right, key, 0) for key in ("op_name", "attrs", "index")):
                return False
            pairs += zip(left.children, right.children)
        elif isinstance(left, Var) or not structural_equal(left, right):
            return False
    return True


def checked_expr(value: Any, role: str) -> Expr:
    value = unwrapped(value)
    if not isinstance(value, Expr):
        raise InputError(f"{role} needs an expression, such as mod['main'], not {type(value).__name__}")
    return value
