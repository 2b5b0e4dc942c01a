"""Gives a function that is defined at run time every name that the library's own get on import."""

import builtins
import keyword
from collections.abc import Mapping
from types import ModuleType
from typing import Any

from tvmlite import fastmath, relax, relay, te, tir, topi
from tvmlite.arith import _intrinsics
from tvmlite.arith._functions import SCALAR_NAMES
from tvmlite.errors import InputError
from tvmlite.ir._op import Op, _registry
from tvmlite.mathlib._definitions import DEFINITIONS, Definition, set_definition
from tvmlite.mathlib._intrinsics import add_intrinsic
from tvmlite.mathlib._scalar_kernel import FUNCTIONS
from tvmlite.ops._tensor import ELEMENTWISE, op_of_operator
from tvmlite.passes._fast_math import FAST_OPS
from tvmlite.relax.op._alias import elementwise
from tvmlite.script import relax as R
from tvmlite.script import tir as T
from tvmlite.script._scalar_functions import scalar_functions
from tvmlite.topi._elementwise import OPERATORS, operators_of

# A new global of one of these modules must not hide one of Python's own.
_NAMESPACES = (builtins, fastmath, relax.op, relay, relay.op, te, tir, topi, R, T)


def check_name(name: Any) -> None:
    """Refuse a name that `register_function` could not use. Call it before the slow work."""
    is_word = isinstance(name, str) and name.isascii() and name.isidentifier() and name[0] != "_"
    if not is_word or keyword.iskeyword(name) or name.startswith("fast_"):
        raise InputError(
            f"{name!r} cannot name a function; use letters, digits and underscores, and begin with a letter "
            "but not with fast_"
        )
    if name in DEFINITIONS and name not in FUNCTIONS:  # The user's own, which may be replaced.
        return
    for each in (name, f"fast_{name}"):
        is_op = each in _registry or f"relax.{each}" in _registry or each in _intrinsics.TABLE
        if is_op or any(hasattr(module, each) for module in _NAMESPACES):
            raise InputError(f"the name {each!r} is taken; call the function something else")


def register_function(definition: Definition) -> None:
    """Add it to DEFINITIONS, with its intrinsic, its op and its `fast_` op. This asks for no kernel yet."""
    name = definition.name
    check_name(name)
    is_new = name not in DEFINITIONS
    set_definition(name, definition)
    vars(fastmath)[name] = fastmath._on_arrays(definition)
    if is_new:
        _add_names(definition)
    else:
        _renew_names(definition)


def _add_names(definition: Definition) -> None:
    name = definition.name
    add_intrinsic(definition)
    operators = operators_of(name)
    OPERATORS.update(operators)
    builders = {each: op_of_operator(each, operator) for each, operator in operators.items()}
    ELEMENTWISE.update(builders)
    FAST_OPS[name] = Op.get(f"fast_{name}")

    _publish({name: SCALAR_NAMES[name]}, te, tir)
    _publish({name: scalar_functions()[name]}, T)
    _publish(operators, topi)
    _publish(builders, relay, relay.op)
    _publish({name: elementwise(name)}, relax.op)
    fastmath.__all__.append(name)


def _renew_names(definition: Definition) -> None:
    """The intrinsic and the ops look their function up by name, so they stay, as do the graphs with them."""
    op = Op.get(f"tvmlite.{definition.name}")
    op._drop_fast_forms()
    op.description = definition.description
    for module in (te, topi, relay, relax.op):
        getattr(module, definition.name).__doc__ = definition.description


def _publish(names: Mapping[str, Any], *modules: ModuleType) -> None:
    for module in modules:
        vars(module).update(names)
        module.__all__.extend(names)
