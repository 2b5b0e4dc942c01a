"""Python functions by name, for programs to call with `call_dps_packed`."""

from collections.abc import Callable
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.errors import InputError

_functions: dict[str, Callable[..., Any]] = {}


def register_func(func_name: Any, f: Callable[..., Any] | None = None, override: bool = True) -> Any:
    """Register `f` under a name. Without `f` it is a decorator; used bare, it takes the function's name.

    It replaces an earlier function of that name, unless `override` is False.
    """
    if callable(func_name):
        func_name, f = func_name.__name__, func_name
    if not isinstance(func_name, str):
        raise InputError(f"a function's name is a string, not {type(func_name).__name__}")

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        if not callable(function):
            raise InputError(f"{func_name!r} must be a function, not {type(function).__name__}")
        if func_name in _functions and not override:
            raise InputError(f"{func_name!r} is already registered; give override=True to replace it")
        _functions[func_name] = function
        return function

    return register if f is None else register(f)


def get_global_func(name: str, allow_missing: bool = False) -> Any:
    """The function that was registered under this name; with `allow_missing`, None if there is none."""
    if name not in _functions and not allow_missing:
        raise InputError(
            f"no function is registered as {name!r}.{did_you_mean(name, _functions)} "
            "tvm.register_func adds one."
        )
    return _functions.get(name)
