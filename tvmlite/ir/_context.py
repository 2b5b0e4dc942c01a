"""The pass context: which passes run, with what settings, and who watches."""

from __future__ import annotations

import copy
import numbers
import sys
import threading
import warnings
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any

from tvmlite._messages import did_you_mean
from tvmlite.errors import InputError

# Every name that a pass has been given, to catch misspellings in required_pass and disabled_pass.
known_pass_names: set[str] = set()
# Those that a build runs. A context may well require one for a build that it does not come to.
build_pass_names: set[str] = set()

# Relay programs often disable these. There is nothing to disable here, which is what they asked for.
_ABSENT_RELAY_PASSES = frozenset(
    """AnnotateMemoryScope AnnotateSpans CanonicalizeCast CombineParallelBatchMatmul CombineParallelConv2d
    CombineParallelOpBatch DynamicToStatic EtaExpand FakeQuantizationToInteger
    FlattenAtrousConv FoldExplicitPadding InlinePrimitives LabelOps LambdaLift MergeComposite OpFusion
    PartialEval PlanDevices qnn.Legalize QnnCanonicalize QnnLegalize
    SimplifyExprPostAlterOp SplitArgs ToBasicBlockNormalForm ToMixedPrecision""".split()  # noqa: SIM905
)

_config_options: dict[str, tuple[type, Any, str]] = {}
config_choices: dict[str, tuple[str, ...]] = {}  # For the keys that take one of a few words.


def register_config(key: str, value_type: type, default: Any = None, description: str = "") -> None:
    """Declare a key that `PassContext(config=...)` accepts."""
    _config_options[key] = (value_type, default, description)


class ConfigError(InputError, AttributeError):
    """An unknown config key. It is an AttributeError because it is one in Relay."""


class PassWarning(UserWarning):
    """A pass did not do what the user asked for."""


class PassContext:
    """Settings for the passes run inside a `with` block. Contexts nest, and each thread has its own."""

    opt_level: int
    required_pass: list[str]
    disabled_pass: list[str]
    instruments: list[Any]
    config: Mapping[str, Any]

    def __init__(
        self,
        opt_level: int = 2,
        required_pass: Iterable[str] | None = None,
        disabled_pass: Iterable[str] | None = None,
        instruments: Iterable[Any] | None = None,
        config: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(opt_level, numbers.Integral):
            raise TypeError(f"opt_level must be a whole number, usually 0 to 4, not {opt_level!r}")
        self.opt_level = int(opt_level)
        self.required_pass = _pass_names(required_pass, "required_pass")
        self.disabled_pass = _pass_names(disabled_pass, "disabled_pass")
        self.instruments = list(instruments or ())
        self.config = MappingProxyType({key: _checked(key, value) for key, value in (config or {}).items()})
        self._warned: set[str] = set()
        self._met: set[str] = set()  # The passes that ran in it, and the members of the pipelines that did.

    @staticmethod
    def current() -> PassContext:
        """The innermost context that this thread is in, or the default one."""
        return _stack.contexts[-1]

    @staticmethod
    def list_configs() -> dict[str, dict[str, Any]]:
        """Each key that `config` accepts, with its type, default and description."""
        return {
            key: {"type": value_type.__name__, "default": default, "description": description}
            for key, (value_type, default, description) in _config_options.items()
        }

    def setting(self, key: str) -> Any:
        """The value of a config key, or its default."""
        return self.config.get(key, _config_options[key][1])

    def _but(self, **changes: Any) -> PassContext:
        """A copy that no instrument watches."""
        context = copy.copy(self)
        vars(context).update(instruments=[], **changes)
        return context

    def __enter__(self) -> PassContext:
        self._enter_instruments()
        _stack.contexts.append(self)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        _stack.contexts.pop()
        self._exit_instruments()
        if error_type is None:
            self._warn_of_unknown_names()
            # A copy from `_but` shares the set, and must leave the verdict to the block around it.
            if self._met and not any(outer._met is self._met for outer in _stack.contexts):
                self._warn_of_passes_in_no_pipeline()

    def override_instruments(self, instruments: Iterable[Any] | None) -> None:
        """Leave the present instruments, and enter these in their place."""
        self._exit_instruments()
        self.instruments = list(instruments or ())
        self._enter_instruments()

    def _notify(self, hook: str, *arguments: Any) -> list[Any]:
        return [getattr(each, hook)(*arguments) for each in self.instruments if hasattr(each, hook)]

    def _enter_instruments(self) -> None:
        for position, instrument in enumerate(self.instruments):
            try:
                getattr(instrument, "enter_pass_ctx", lambda: None)()
            except BaseException:
                self.instruments = self.instruments[:position][::-1]
                self._exit_instruments()
                self.instruments = []
                raise

    def _exit_instruments(self) -> None:
        try:
            self._notify("exit_pass_ctx")
        except BaseException:
            self.instruments = []
            raise

    def _warn(self, message: str) -> None:
        """Warn once in this context, at the caller's line."""
        if message not in self._warned:
            self._warned.add(message)
            warn_user(message)

    def _warn_of_unknown_names(self) -> None:
        for argument, also_fine in (
            ("required_pass", frozenset[str]()),
            ("disabled_pass", _ABSENT_RELAY_PASSES),
        ):
            for name in getattr(self, argument):
                if name not in known_pass_names and name not in also_fine:
                    self._warn(
                        f"{argument} names {name!r}, but there is no such pass."
                        f"{did_you_mean(name, known_pass_names)} `tvmlite passes` lists them."
                    )

    def _warn_of_passes_in_no_pipeline(self) -> None:
        for name in self.required_pass:
            if name in known_pass_names and name not in self._met and name not in build_pass_names:
                self._warn(
                    f"required pass {name!r} did not run: it is in no pipeline, and required_pass adds none. "
                    "Call the pass on the module, or put it in a Sequential, or place it in the build with "
                    "config={'relay.add_pass': [('before FuseOps', the_pass)]} (for a pass over loops, "
                    "'tir.add_lower_pass')."
                )

    def __repr__(self) -> str:
        return (
            f"PassContext(opt_level={self.opt_level}, required_pass={self.required_pass}, "
            f"disabled_pass={self.disabled_pass}, config={dict(self.config)})"
        )


def warn_user(message: str, category: type[Warning] = PassWarning) -> None:
    """A warning that points at the first frame outside tvmlite."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tvmlite."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _pass_names(names: Iterable[str] | None, argument: str) -> list[str]:
    if isinstance(names, str):
        raise TypeError(f"{argument} takes a list of names: write {argument}=[{names!r}]")
    names = list(names or ())
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"{argument} takes the names of passes, such as ['FastMath']")
    return names


def _checked(key: str, value: Any) -> Any:
    if key not in _config_options:
        raise ConfigError(
            f"there is no config key {key!r}.{did_you_mean(key, _config_options)} "
            f"The keys are: {', '.join(_config_options)}. TVM's others have no meaning here; leave them out."
        )
    value_type = _config_options[key][0]
    accepted = {float: numbers.Real, int: numbers.Integral}.get(value_type, value_type)
    if not isinstance(value, accepted) or (isinstance(value, bool) and value_type is not bool):
        raise InputError(f"config key {key!r} takes a {value_type.__name__}, not {value!r}")
    if (choices := config_choices.get(key)) and value not in choices:
        raise InputError(f"config key {key!r} takes {' or '.join(map(repr, choices))}, not {value!r}")
    return value


class _Stack(threading.local):
    def __init__(self) -> None:
        self.contexts = [PassContext()]


_stack = _Stack()
