"""The ops of `R`, both ways: from a name to what builds a call, and from a call to how it is written.

`R.name` is `relax.op.name` if there is one. Otherwise it is the registry's op of that name, with its own
attributes as keywords. So every op has a spelling, a user's too, and none is listed here.
"""

import functools
import inspect
import keyword
from collections.abc import Callable
from typing import Any

from tvmlite._messages import nearest
from tvmlite.errors import InputError, TVMError
from tvmlite.ir._attrs import value_key
from tvmlite.ir._expr import Call, Expr, as_operands, unwrapped
from tvmlite.ir._op import Op, _registry
from tvmlite.relax import op as relax_ops

_ALIAS = "relax."


def call_op(op_name: str, /, *args: Any, **attrs: Any) -> Call:
    """A call to any op by its name in `tvmlite ops`, with that op's own attributes, as Relay has them."""
    op = Op.get(op_name)
    count = len(args) if op.num_inputs == -1 else op.num_inputs
    names = [name for name in op.attr_defaults or () if name not in attrs]
    if len(args) > count + len(names):
        raise InputError(
            f"{op_name} takes {count} operand(s) and {len(names)} more value(s), not {len(args)}"
        )
    return Call(op, as_operands(args[:count]), {**dict(zip(names, args[count:])), **attrs})


def _relax_builder(name: str) -> Callable[..., Any] | None:
    group, _, leaf = name.rpartition(".")
    module = {"": relax_ops, "nn": relax_ops.nn}.get(group)
    return getattr(module, leaf) if module and leaf in module.__all__ and name != "nn" else None


def _all_names() -> list[str]:
    return [*relax_ops.__all__, *(f"nn.{name}" for name in relax_ops.nn.__all__), *Op.list_op_names()]


class Ops:
    """The ops whose names start with `prefix`."""

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix

    def __repr__(self) -> str:
        return f"<the ops R.{self._prefix}*>"

    def __dir__(self) -> list[str]:
        names = _all_names()
        inside = (name.removeprefix(self._prefix) for name in names if name.startswith(self._prefix))
        return sorted({name.partition(".")[0] for name in inside})

    def __getattr__(self, leaf: str) -> Any:
        if leaf.startswith("_"):
            raise AttributeError(f"there is no op {leaf}")
        name = self._prefix + leaf
        if builder := _relax_builder(name):
            return builder
        if name in _registry:
            return functools.partial(call_op, name)
        if leaf in dir(self):
            return Ops(f"{name}.")
        hint = f" Did you mean R.{found}?" if (found := nearest(name, _all_names())) else ""
        raise AttributeError(f"there is no R.{name}.{hint} `tvmlite ops` lists the ops.", name=leaf)


def _is_same(a: Any, b: Any) -> bool:
    return value_key(a) == value_key(b)


def _own_attrs(call: Call) -> dict[str, Any]:
    defaults = call.op.attr_defaults or {}
    return {
        name: x for name, x in call.attrs.items() if not (name in defaults and _is_same(x, defaults[name]))
    }


def _relax_keywords(builder: Callable[..., Any], call: Call) -> dict[str, Any] | None:
    """The keywords with which `builder` makes this very call, if it can. A guess is checked by trial."""
    parameters = list(inspect.signature(builder).parameters.values())[len(call.args) :]
    names = [parameter.name for parameter in parameters]
    # Where Relax has other names than Relay, it has the same order.
    renamed = iter([value for name, value in call.attrs.items() if name not in names])
    keywords = {}
    for parameter in parameters:
        is_required = parameter.default is parameter.empty
        value = next(renamed, None) if is_required and parameter.name not in call.attrs else parameter.default
        value = call.attrs.get(parameter.name, value)
        if is_required or not (
            _is_same(value, parameter.default) or (value, parameter.default) == ("", None)
        ):
            keywords[parameter.name] = value
    try:
        built: Expr = unwrapped(builder(*call.args, **keywords))
    except (TVMError, TypeError, ValueError, AttributeError):
        return None
    is_same = isinstance(built, Call) and (built.op, built.attrs, built.args) == (
        call.op,
        call.attrs,
        call.args,
    )
    return keywords if is_same else None


class Spellings:
    """How to write each call. `taken` are the names of `R` that are not ops."""

    def __init__(self, taken: list[str]) -> None:
        self._taken = taken
        self._relax_names: dict[Op, list[str]] = {}
        for name, op in _registry.items():
            if name.startswith(_ALIAS):
                self._relax_names.setdefault(op, []).append(name.removeprefix(_ALIAS))

    def of(self, call: Call) -> tuple[str, list[str], dict[str, Any]]:
        """A name below `R`, the strings that come before the operands, and the keywords."""
        for name in self._relax_names.get(call.op, ()):
            if (builder := _relax_builder(name)) and (keywords := _relax_keywords(builder, call)) is not None:
                return name, [], keywords
        name, parts = call.op.name, call.op.name.split(".")
        prefixes = [".".join(parts[:count]) for count in range(1, len(parts))]
        is_hidden = (
            any(map(_relax_builder, [*prefixes, name]))
            or any(prefix in _registry for prefix in prefixes)
            or parts[0] in self._taken
            or any(keyword.iskeyword(part) or part.startswith("_") for part in parts)
        )
        return ("call_op", [name], _own_attrs(call)) if is_hidden else (name, [], _own_attrs(call))
