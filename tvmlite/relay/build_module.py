"""`relay.build`, and its settings."""

from collections.abc import Iterable, Mapping
from typing import Any

from tvmlite.driver._build import build, optimize
from tvmlite.driver._pipeline import bind_params_by_name
from tvmlite.ir.transform import PassContext

__all__ = ["bind_params_by_name", "build", "build_config", "optimize"]


def build_config(
    opt_level: int = 2,
    fallback_device: Any = None,
    required_pass: Iterable[str] | None = None,
    disabled_pass: Iterable[str] | None = None,
    *,
    config: Mapping[str, Any] | None = None,
    instruments: Iterable[Any] | None = None,
) -> PassContext:
    """Settings for the builds inside a `with` block. It is a PassContext, in its 2020 spelling.

    A pass runs if its level is at most `opt_level`, or if `required_pass` names it, unless `disabled_pass`
    names it. `config` holds options of passes, and `instruments` watch them run; docs/pass-manager.md lists
    both. There is only the CPU, so `fallback_device` changes nothing.

        with relay.build_config(opt_level=3, required_pass=["FastMath"]):
            lib = relay.build(mod)
    """
    if isinstance(fallback_device, list | tuple | set):
        raise TypeError("the second argument is fallback_device; write required_pass=[...] by name")
    return PassContext(opt_level, required_pass, disabled_pass, instruments, config)
