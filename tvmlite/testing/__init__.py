"""What tests written for TVM call. Only the helpers that make pytest marks or fixtures need pytest."""

import copy
import functools
import importlib.util
import inspect
import pickle
import platform
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from tvmlite import _names, runtime
from tvmlite._extras import require_extra
from tvmlite.errors import InputError

__all__ = [
    "assert_allclose", "device_enabled", "enabled_targets", "exclude_targets", "fixture",
    "known_failing_targets", "main", "parameter", "parameters", "parametrize_targets", "requires_cuda",
    "requires_gpu", "requires_llvm", "requires_package", "requires_x86", "skip_if_32bit", "uses_gpu",
]  # fmt: skip

_CPU_ONLY = "tvmlite runs on the CPU only"


def _pytest() -> Any:
    require_extra("pytest", "this helper")
    import pytest

    return pytest


def assert_allclose(actual: Any, desired: Any, rtol: float = 1e-7, atol: float = 1e-7) -> None:
    """NumPy's check, but the shapes must be equal too: nothing is broadcast."""
    actual, desired = np.asarray(actual), np.asarray(desired)
    if actual.shape != desired.shape:
        raise AssertionError(f"the shapes differ: {actual.shape}, but {desired.shape} is desired")
    np.testing.assert_allclose(actual, desired, rtol=rtol, atol=atol)


device_enabled = runtime.enabled


def enabled_targets() -> list[tuple[str, runtime.Device]]:
    """Each target that a test can run on, with its device."""
    return [("llvm", runtime.cpu())]


def parametrize_targets(*targets: Any) -> Any:
    """Run a test once for each `target` (and its `dev`), skipping those that are not the CPU.

    Used bare, it takes the enabled targets.
    """
    pytest = _pytest()
    if len(targets) == 1 and callable(targets[0]):
        return parametrize_targets()(targets[0])

    def decorate(test: Callable[..., Any]) -> Any:
        names = [name for name in ("target", "dev") if name in inspect.signature(test).parameters]
        if not names:
            raise InputError(f"{test.__name__} needs an argument called `target` or `dev`")
        cases = [
            pytest.param(
                *({"target": target, "dev": runtime.cpu()}[name] for name in names),
                id=str(target),
                marks=pytest.mark.skipif(not device_enabled(target), reason=_CPU_ONLY),
            )
            for target in targets or dict(enabled_targets())
        ]
        return pytest.mark.parametrize(names, cases)(test)

    return decorate


def parameter(*values: Any, ids: Any = None, by_dict: Mapping[str, Any] | None = None) -> Any:
    """A fixture that takes each value in turn: `size = parameter(1, 100)`."""
    pytest = _pytest()
    if by_dict is not None:
        if values or ids:
            raise InputError("give by_dict alone: its keys are the ids")
        values, ids = tuple(by_dict.values()), list(by_dict)
    return pytest.fixture(params=values, ids=ids, scope="session")(lambda request: request.param)


@dataclass(frozen=True)
class _Column:
    """One name of a `parameters` table. The plugin finds it by the name that it is assigned to."""

    rows: Sequence[Sequence[Any]]
    ids: Any
    index: int


def parameters(*value_sets: Sequence[Any], ids: Any = None) -> list[Any]:
    """Values that vary together: `n, dtype = parameters((1, "int8"), (9, "bool"))`. Needs the plugin."""
    if len({len(row) for row in value_sets}) != 1:
        raise InputError("parameters takes one or more tuples of equal length")
    return [_Column(value_sets, ids, index) for index in range(len(value_sets[0]))]


def fixture(func: Any = None, *, cache_return_value: bool = False) -> Any:
    """A pytest fixture. With `cache_return_value`, it runs once for each set of its arguments' values."""
    if func is None:
        return functools.partial(fixture, cache_return_value=cache_return_value)
    results: dict[bytes, Any] = {}

    @functools.wraps(func)
    def cached(*args: Any, **kwargs: Any) -> Any:
        if (key := pickle.dumps(kwargs)) not in results:
            results[key] = func(*args, **kwargs)
        return copy.deepcopy(results[key])  # A test may write to what it is given.

    return _pytest().fixture(cached if cache_return_value else func)


def exclude_targets(*args: str) -> Any:
    """The test is skipped if "llvm", the one enabled target, is among these."""
    return _pytest().mark.skipif("llvm" in args, reason="the test excludes llvm")


def known_failing_targets(*args: str) -> Any:
    """The test is expected to fail if "llvm", the one enabled target, is among these."""
    return _pytest().mark.xfail("llvm" in args, reason="the test is known to fail on llvm")


def uses_gpu(test: Any) -> Any:
    """The test runs as it is, on the enabled targets."""
    return test


def requires_gpu(test: Any) -> Any:
    """The test is skipped."""
    pytest = _pytest()
    return pytest.mark.skip(reason=_CPU_ONLY)(test)


requires_llvm, requires_cuda = uses_gpu, requires_gpu


def requires_x86(test: Callable[..., Any]) -> Any:
    """A decorator that skips a test unless the CPU is x86-64."""
    return _pytest().mark.skipif(platform.machine() != "x86_64", reason="it needs an x86 CPU")(test)


def requires_package(*packages: str) -> Any:
    """A decorator that skips a test unless all of these packages are installed."""
    missing = [name for name in packages if importlib.util.find_spec(name.partition(".")[0]) is None]
    return _pytest().mark.skipif(bool(missing), reason=f"it needs {', '.join(missing)}")


def skip_if_32bit(reason: str) -> Any:
    """A decorator that skips a test on a 32-bit Python."""
    return _pytest().mark.skipif(sys.maxsize < 2**32, reason=reason)


def main() -> NoReturn:
    """Run the calling file's tests with the plugin, and exit with their status."""
    pytest = _pytest()
    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, "-p", f"{__name__}.plugin", *sys.argv[1:]]))


_names.attach(__name__)
