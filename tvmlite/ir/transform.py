"""Passes and pipelines, gated by Relay's rules.

A pass called directly always runs. Inside a `Sequential` the first rule that matches decides:

1. its name is in the context's `disabled_pass`: it is skipped;
2. its name is in `required_pass`: it runs;
3. it runs if the context's `opt_level` is at least its own.

Before a pass runs there, so does each of its prerequisites (`info.required`), whatever the context says.
"""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from tvmlite._messages import did_you_mean, listed
from tvmlite.errors import InputError
from tvmlite.ir._context import PassContext, PassWarning, known_pass_names, register_config
from tvmlite.ir._expr import Expr, Function
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule

__all__ = [
    "FunctionPass",
    "InferType",
    "ModulePass",
    "Pass",
    "PassContext",
    "PassInfo",
    "PassWarning",
    "PrintIR",
    "Sequential",
    "function_pass",
    "get_pass",
    "list_passes",
    "module_pass",
    "register_config",
    "register_pass",
]

_Factory = TypeVar("_Factory", bound=Callable[..., Any])
_factories: dict[str, Callable[..., Pass]] = {}


def register_pass(factory: _Factory) -> _Factory:
    """Make a pass, or a function that returns one, known by its name: to `required` lists and `get_pass`.

    It replaces an earlier one of that name. It joins no pipeline: the config key "relay.add_pass" does that.
    """
    if isinstance(made := factory, Pass):
        _factories[made.info.name] = lambda: made
        return factory
    name = factory.__name__

    @functools.wraps(factory)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], IRModule | Expr):
            raise InputError(f"{name} makes a pass, which is then called on a module: write {name}()(mod)")
        return factory(*args, **kwargs)

    # None of our own takes a program. A user's may, or may be a class.
    _factories[name] = checked if factory.__module__.startswith("tvmlite.") else factory
    known_pass_names.add(name)
    return cast(_Factory, _factories[name])


def list_passes() -> dict[str, Callable[..., Pass]]:
    """The factory of each registered pass, by name."""
    return dict(sorted(_factories.items()))


def get_pass(name: str) -> Pass:
    """The registered pass called `name`, with its default arguments."""
    if name not in _factories:
        raise InputError(
            f"no pass is registered as {name!r}.{did_you_mean(name, _factories)} `tvmlite passes` lists "
            "them; transform.register_pass adds your own."
        )
    return _factories[name]()


@dataclass
class PassInfo:
    """A pass's name, the lowest `opt_level` at which it runs, and the passes that run before it."""

    opt_level: int
    name: str
    required: list[str] = field(default_factory=list)


class Pass:
    """A transformation of modules. Call it on one."""

    def __init__(self, opt_level: int, name: str, required: Iterable[str] | None = None) -> None:
        if isinstance(required, str):
            raise TypeError(f"required takes a list of names: write required=[{required!r}]")
        self.info = PassInfo(opt_level, name, list(required or ()))
        known_pass_names.add(name)

    def __call__(self, mod: IRModule) -> IRModule:
        if not isinstance(mod, IRModule):
            raise InputError(
                f"{self.info.name} runs on a module, not a {type(mod).__name__}; use IRModule.from_expr"
            )
        context = PassContext.current()
        context._met.add(self.info.name)
        # A list, not a generator: every instrument is asked, even after one has said no.
        if self.info.name not in context.required_pass and not all(
            context._notify("should_run", mod, self.info)
        ):
            context._notify("on_decision", self.info, False, "instrument")
            return mod
        context._notify("run_before_pass", mod, self.info)
        mod = self._transform(mod, context)
        context._notify("run_after_pass", mod, self.info)
        return mod

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        raise NotImplementedError

    def _checked(self, result: Any, kind: type) -> Any:
        if not isinstance(result, kind):
            raise InputError(
                f"pass {self.info.name} must return a {kind.__name__}, not {type(result).__name__}"
            )
        return result

    def __repr__(self) -> str:
        return f"<pass {self.info.name} at level {self.info.opt_level}>"


class _WrappingPass(Pass):
    def __init__(
        self, body: Callable[..., Any], opt_level: int, name: str, required: Iterable[str] | None = None
    ) -> None:
        super().__init__(opt_level, name, required)
        self._body = body


class ModulePass(_WrappingPass):
    """A pass made from `f(mod, ctx)`. `f` gets a copy, so it may assign to it."""

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        return self._checked(self._body(mod.clone(), context), IRModule)


class FunctionPass(_WrappingPass):
    """A pass made from `f(func, mod, ctx)`, applied to each graph function and followed by InferType."""

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        result = mod.clone()
        for name, function in mod._graphs():
            if not any(function.attrs.get(key) for key in ("Compiler", "Extern", "SkipOptimization")):
                result[name] = self._checked(self._body(function, result, context), Function)
        return InferType()(result)


class Sequential(Pass):
    """A pipeline: the only place where the context decides which passes run."""

    def __init__(
        self,
        passes: Iterable[Pass] | None = None,
        opt_level: int = 0,
        name: str = "sequential",
        required: Iterable[str] | None = None,
    ) -> None:
        super().__init__(opt_level, name, required)
        self.passes = list(passes or ())
        for each in self.passes:
            if not isinstance(each, Pass):
                raise TypeError(f"Sequential takes passes, not {each!r}; call a factory, as in FastMath()")

    def __repr__(self) -> str:
        members = listed(each.info.name for each in self.passes)
        return f"<pass {self.info.name} at level {self.info.opt_level}: {members or 'empty'}>"

    def _transform(self, mod: IRModule, context: PassContext) -> IRModule:
        context._warn_of_unknown_names()
        context._met.update(each.info.name for each in _members(self))
        for each in self.passes:
            runs, rule = _gate(each.info, context)
            if not runs:
                context._notify("on_decision", each.info, False, rule)
                if rule == "level":
                    _warn_of_hidden_passes(each, context)
                continue
            for name in each.info.required:
                prerequisite = get_pass(name)
                context._notify("on_decision", prerequisite.info, True, "prerequisite")
                mod = prerequisite(mod)
            context._notify("on_decision", each.info, True, rule)
            mod = each(mod)
        return mod


def _gate(info: PassInfo, context: PassContext) -> tuple[bool, str]:
    if info.name in context.disabled_pass:
        return False, "disabled"
    if info.name in context.required_pass:
        return True, "required"
    return context.opt_level >= info.opt_level, "level"


def _members(pipeline: Pass) -> Iterator[Pass]:
    for each in pipeline.passes if isinstance(pipeline, Sequential) else ():
        yield each
        yield from _members(each)


def _warn_of_hidden_passes(skipped: Pass, context: PassContext) -> None:
    for each in _members(skipped):
        if _gate(each.info, context) == (True, "required"):
            context._warn(
                f"required pass {each.info.name!r} did not run: it is inside {skipped.info.name!r}, whose "
                f"level {skipped.info.opt_level} is above opt_level {context.opt_level}. Require "
                f"{skipped.info.name!r} too, or lower its level."
            )


def _decorator(kind: type[_WrappingPass], method: str) -> Callable[..., Any]:
    def decorate(
        pass_func: Any = None,
        opt_level: int | None = None,
        name: str | None = None,
        required: Iterable[str] | None = None,
    ) -> Any:
        if opt_level is None:
            raise InputError("a pass needs a level: give opt_level, as in opt_level=1")
        if pass_func is None:
            return functools.partial(decorate, opt_level=opt_level, name=name, required=required)
        pass_name, level = name or pass_func.__name__, opt_level
        if not inspect.isclass(pass_func):
            return kind(pass_func, level, pass_name, required)

        def initialise(self: Any, *args: Any, **kwargs: Any) -> None:
            self._instance = pass_func(*args, **kwargs)
            kind.__init__(self, getattr(self._instance, method), level, pass_name, required)

        def delegate(self: Any, attribute: str) -> Any:
            return getattr(object.__getattribute__(self, "_instance"), attribute)

        known_pass_names.add(pass_name)
        members = {"__init__": initialise, "__getattr__": delegate, "__doc__": pass_func.__doc__}
        return type(pass_func.__name__, (kind,), {**members, "__module__": pass_func.__module__})

    decorate.__doc__ = f"Make a {kind.__name__} from a function, or from a class with a `{method}` method."
    return decorate


module_pass = _decorator(ModulePass, "transform_module")
function_pass = _decorator(FunctionPass, "transform_function")


@register_pass
def InferType() -> Pass:
    """Give every expression its type, or say where the program is ill typed."""
    return ModulePass(lambda mod, _: infer_module(mod), 0, "InferType")


@register_pass
def PrintIR(header: str = "", show_meta_data: bool = False) -> Pass:
    """Print the module to standard error, and leave it as it is."""

    def show(mod: IRModule, _: PassContext) -> IRModule:
        print(f"PrintIR({header}):\n{mod.astext(show_meta_data)}", file=sys.stderr)
        return mod

    return ModulePass(show, 0, "PrintIR")
