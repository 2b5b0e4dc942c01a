"""The values of a script's expressions, found by walking their syntax. Python's `eval` is never used.

Text can reach only literals, the names that it was given, and the listed members of a namespace such as `T`.
So whatever it can call is meant to be called.
"""

import ast
import contextlib
import functools
from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.script import _scalars
from tvmlite.script._source import ScriptError, Source

_OPERATORS = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power",
    ast.FloorDiv: "floor_divide", ast.Mod: "floor_mod", ast.LShift: "left_shift", ast.RShift: "right_shift",
    ast.BitAnd: "bitwise_and", ast.BitOr: "bitwise_or", ast.BitXor: "bitwise_xor",
    ast.Eq: "equal", ast.NotEq: "not_equal", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal", ast.And: "logical_and", ast.Or: "logical_or",
    ast.Not: "logical_not", ast.USub: "negative", ast.Invert: "bitwise_not",
}  # fmt: skip
_BUILTINS = {
    "len": len,
    "int": int,
    "float": float,
    "TypeVar": lambda name: _dims.symbol(_scalars.text_of(name, "a name")),
}
_LONGEST_LIST = 10_000


class Namespace:
    """Names after a dot, such as those of `T.axis`. A module of `tvmlite.script` is one too, of `__all__`."""

    def __init__(self, name: str, **members: Any) -> None:
        self.__name__, self.__all__ = name, list(members)
        vars(self).update(members)

    def __repr__(self) -> str:
        return self.__name__


def _is_ours(thing: Any) -> bool:
    module = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return f"{module}.".startswith("tvmlite.script.")


def is_namespace(value: Any) -> bool:
    return isinstance(value, Namespace) or (isinstance(value, ModuleType) and _is_ours(value))


def _written(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ast.unparse(node)


def _short(whole: Any) -> Any:
    """A list that holds another twice, and so on, would take for ever to read."""
    parts = [whole]
    for part in parts:
        if isinstance(part, list | tuple | dict):
            parts += [*part, *part.values()] if isinstance(part, dict) else part
        if len(parts) > _LONGEST_LIST:
            raise InputError(f"a list has at most {_LONGEST_LIST:,} items, counting those of the lists in it")
    return whole


class Evaluator:
    """A dialect adds its own kinds of values by overriding `attribute`, `subscript`, `call` and `operate`."""

    def __init__(self, source: Source, names: Mapping[str, Any], is_python: bool = False) -> None:
        self.source, self.is_python = source, is_python
        self.names: ChainMap[str, Any] = ChainMap({}, names, _BUILTINS)  # type: ignore[arg-type]
        self._unnamed: set[Dim] = set()  # Each `T.int64()` takes the first name that it is given.

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        self.names = self.names.new_child()
        yield
        self.names = self.names.parents

    def value(self, node: ast.expr) -> Any:
        with self.source.located(node):
            match node:
                case ast.Constant(value=None | int() | float() | str()):
                    return _scalars.within_limits(node.value)
                case ast.Name(id=name):
                    if name not in self.names:
                        raise InputError(f"{name} is not defined here.{did_you_mean(name, self.names)}")
                    return _scalars.within_limits(self.names[name])
                case ast.Tuple():
                    return tuple(self.values(node.elts))
                case ast.List():
                    return self.values(node.elts)
                case ast.Dict() if None not in node.keys:
                    return dict(zip(self.values(node.keys), self.values(node.values)))
                case ast.Slice():
                    return slice(*(end and self.value(end) for end in (node.lower, node.upper, node.step)))
                case ast.Attribute():
                    return self.attribute(self.value(node.value), node.attr, _written(node.value))
                case ast.Subscript():
                    return self.subscript(self.value(node.value), self.value(node.slice))
                case ast.Call():
                    return self._call(node)
                case ast.UnaryOp(op=ast.UAdd()):
                    return self.value(node.operand)
                case ast.UnaryOp():
                    return self.operate(self.operation(node.op), self.value(node.operand))
                case ast.BinOp():
                    return self.operate(
                        self.operation(node.op), self.value(node.left), self.value(node.right)
                    )
                case ast.BoolOp():
                    return self._joined(self.operation(node.op), self.values(node.values))
                case ast.Compare():
                    sides = self.values([node.left, *node.comparators])
                    links = map(self.operate, map(self.operation, node.ops), sides, sides[1:])
                    return self._joined("logical_and", list(links))
                case ast.IfExp():
                    if _scalars.is_literal(test := self.value(node.test)):
                        return self.value(node.body if test else node.orelse)
                    return self.operate("if_then_else", test, self.value(node.body), self.value(node.orelse))
            raise InputError("TVMScript has no such expression; compute it outside, and use it here by name")

    def values(self, nodes: list[Any]) -> list[Any]:
        found: list[Any] = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                found.append(self.value(node))
            elif isinstance(items := self.value(node.value), list | tuple):
                found += items
            else:
                raise self.source.error(node, f"* takes a list, not {_scalars.described(items)}")
            if len(found) > _LONGEST_LIST:
                break  # `_short` refuses it.
        return _short(found)

    def _joined(self, operation: str, values: list[Any]) -> Any:
        return functools.reduce(functools.partial(self.operate, operation), values)

    def _call(self, node: ast.Call) -> Any:
        function, arguments = self.value(node.func), self.values(node.args)
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.value(keyword.value)
            keywords.update({keyword.arg: value} if keyword.arg else value)
        result = self.call(function, arguments, keywords)
        if isinstance(result, Dim) and all(map(_scalars.is_literal, arguments)) and _is_ours(function):
            self._unnamed.update(x.dim for x in _dims.atoms_in([result]) if _dims.is_anonymous(x))
        return result

    def operation(self, operator: ast.AST) -> str:
        if type(operator) not in _OPERATORS:
            raise InputError("TVMScript has no such operator")
        return _OPERATORS[type(operator)]

    def operate(self, operation: str, *operands: Any) -> Any:
        """`operation` is the name of an intrinsic, or "if_then_else"."""
        return _scalars.operate(operation, *operands)

    def attribute(self, owner: Any, name: str, written: str) -> Any:
        if is_namespace(owner):
            if name in owner.__all__:
                return getattr(owner, name)
            if advice := vars(owner).get("_ABSENT", {}).get(name):
                raise UnsupportedError(f"{written}.{name} is not supported by tvmlite. {advice}")
            raise InputError(f"{written} has no {name!r}.{did_you_mean(name, owner.__all__)}")
        if not self.is_python:
            raise InputError(f"{written} is {_scalars.described(owner)}; a script cannot read its {name!r}")
        return getattr(owner, name)

    def subscript(self, owner: Any, index: Any) -> Any:
        return owner[index]

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if not callable(function):
            raise InputError(f"{_scalars.described(function)} cannot be called")
        return _scalars.within_limits(function(*arguments, **keywords))

    def bind(self, target: ast.expr, value: Any) -> None:
        """Give a value a name, or the items of a list several."""
        match target:
            case ast.Name():
                if isinstance(value, Dim) and value in self._unnamed:
                    self._unnamed.remove(value)
                    value = _dims.symbol(target.id)
                self.names[target.id] = value
            case ast.Tuple() | ast.List():
                count = len(value) if isinstance(value, list | tuple) else 1
                if count != len(target.elts) or not isinstance(value, list | tuple):
                    raise self.source.error(target, f"{len(target.elts)} names are given {count} values")
                for each, item in zip(target.elts, value):
                    self.bind(each, item)
            case _:
                raise self.source.error(target, "expected a name here")


def size_of_text(text: str, symbols: dict[str, Any]) -> Any:
    """A size that is written as a string, such as "n * 2". Its names are symbols, which `symbols` gains."""
    reason = ""
    try:
        source = Source(text.strip(), "<size>")
        match source.statements:
            case [ast.Expr(value=node)]:
                names = (each.id for each in ast.walk(node) if isinstance(each, ast.Name))
                symbols.update({name: _dims.symbol(name) for name in names if name not in symbols})
                return Evaluator(source, symbols).value(node)
    except ScriptError as error:  # Its line is that of the string. The caller knows the script's.
        reason = f" ({str(error).splitlines()[0].removeprefix('<size>:1: ')})"
    raise InputError(f'{text[:60]!r} is not a size{reason}; write a name, or arithmetic such as "n * 2"')
