"""`I`: a class of functions as a module."""

import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from tvmlite.errors import InputError
from tvmlite.script._module import ATTRS, Class, module_of
from tvmlite.script._scalars import text_of
from tvmlite.script._source import ScriptError, is_class_body, without_traceback

__all__ = ["ir_module", "module_attrs"]

_ABSENT = {"module_global_infos": "Only the CPU is a device: leave it out."}


@without_traceback
def ir_module(mod: Any = None, check_well_formed: bool = True) -> Any:
    """Turn a class of `@T.prim_func` and `@R.function` definitions into an IRModule."""
    if mod is None:
        return functools.partial(ir_module, check_well_formed=check_well_formed)
    if isinstance(mod, Class):
        return module_of(mod.name, mod.members, check_well_formed)
    if not inspect.isclass(mod):
        raise InputError(f"@I.ir_module goes on a class, not on a {type(mod).__name__}")
    for name, member in vars(mod).items():
        if inspect.isfunction(member) and not name.startswith("__"):
            place = f"{member.__code__.co_filename}:{member.__code__.co_firstlineno}"
            raise ScriptError(f"{place}: {name} needs a decorator: @T.prim_func or @R.function")
    return module_of(mod.__name__, vars(mod), check_well_formed)


def module_attrs(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """In the body of the class: the attributes of the module."""
    members = {ATTRS: {text_of(key, "the name of an attribute"): x for key, x in dict(attrs).items()}}
    if is_class_body(frame := sys._getframe(1)):
        frame.f_locals.update(members)
    return members
