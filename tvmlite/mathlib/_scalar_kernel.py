"""What the compiler asks for: a kernel's name, its Cython source, and its twin on NumPy arrays."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import math
import numbers
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tvmlite._messages import did_you_mean
from tvmlite.arith._dtypes import NATIVE_FLOATS, in_words, unit_roundoff
from tvmlite.arith._expr import Expr, apply, if_then_else
from tvmlite.arith._intrinsics import of_kernel
from tvmlite.errors import FormatError, InputError
from tvmlite.mathlib import _emit, _prebuilt
from tvmlite.mathlib._definitions import DEFINITIONS, cached_by_name
from tvmlite.mathlib._forms import EXCEPTIONS, program_of
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._published import PUBLISHED
from tvmlite.mathlib._record import Approximation
from tvmlite.mathlib._user_forms import USER_FORMS
from tvmlite.runtime import _cache
from tvmlite.runtime._native import prebuilt

TABLES = Path(__file__).with_name("tables.json")
FUNCTIONS = (*DEFINITIONS, "softmax")

# Looser requests get this: cruder fits would save next to nothing.
_LOOSEST_RTOL = 0.05


@dataclass(frozen=True)
class ScalarKernel:
    """`T name(T x)`; for softmax, `void name(const T* x, T* out, Py_ssize_t rows, Py_ssize_t n)`."""

    #: A C identifier, unique to the kernel's content.
    name: str
    record: Approximation
    #: Whether it is one of the checked-in kernels, compiled when tvmlite was installed.
    is_default: bool = False
    #: With "float16", it is exact once its result is rounded to that.
    rounded_to: str = "float32"
    #: Whether it leaves out the rare lanes, and so holds only for the usual inputs.
    is_usual_part: bool = False

    def __reduce__(self) -> tuple[Any, ...]:
        return ScalarKernel, (self.name, self.record, self.is_default, self.rounded_to, self.is_usual_part)

    @property
    def dtype(self) -> str:
        return self.record.dtype

    @functools.cached_property
    def program(self) -> Program:
        return program_of(self.record, self.rounded_to)

    @property
    def cost(self) -> int:
        return self.program.cost

    @property
    def rtol(self) -> float | None:
        """The established bound on the relative error of normal results. Published kernels have none."""
        definition = DEFINITIONS.get(self.record.function)
        if self.is_default and self.dtype == "float32" and definition:  # Every input has been tried.
            return min(self.record.rtol, definition.ulps[self.dtype] * 2.0**-23)
        return None if self.record.form.startswith("published") else self.record.rtol

    @property
    def usual(self) -> tuple[float, float] | None:
        """If not None, the inputs outside this interval are rare lanes, which take the exact function."""
        return None if self.is_usual_part else self.program.usual

    @functools.cached_property
    def usual_part(self) -> ScalarKernel:
        return replace(self, name=f"{self.name}_usual", is_usual_part=True) if self.usual else self

    def expanded(self, x: Expr) -> Expr:
        """A call of this kernel, in which a loop can see the rare lanes and keep them out of its way."""
        usual = apply(of_kernel(self.usual_part), x)
        if not self.usual:
            return usual
        low, high = self.usual
        is_usual = (
            low <= x if high == math.inf else x <= high if low == -math.inf else (low <= x) & (x <= high)
        )
        function = self.record.function
        rare = of_kernel(exact_kernel(function, self.dtype)) if self.dtype == "float32" else function
        return if_then_else(apply("likely", is_usual), usual, apply(rare, x))

    @functools.cached_property
    def source(self) -> str:
        """Cython that makes `name` callable, for the top of a module."""
        if not self.usual:
            return f"{_emit.cimports(self.dtype, self.record.precision)}\n\n{self.definition()}"
        parts, rare = [replace(self.usual_part, name=f"{self.name}_inside")], f"math.{self.record.function}"
        if self.dtype == "float32":
            parts.append(
                replace(exact_kernel(self.record.function, self.dtype), name=(rare := f"{self.name}_rare"))
            )
        choice = _emit.choice(self.name, self.dtype, self.usual, parts[0].name, rare)
        return "\n\n".join(["from libc cimport math\n", *(part.source for part in parts), choice])

    def definition(self) -> str:
        if self.record.form == "softmax_term":
            return _emit.softmax_kernel(self.program, self.name, wide=self.record.precision != self.dtype)
        return _emit.kernel(self.program, self.name)

    @functools.cached_property
    def loops(self) -> _prebuilt.Loops:
        """Those of a default kernel."""
        if self.usual:
            function = self.record.function
            rare = (
                exact_name(function) if self.dtype == "float32" else _prebuilt.libm_loop(function, self.dtype)
            )
            return _prebuilt.Loops(self.usual_part.name, rare, *self.usual)
        return _prebuilt.Loops(
            exact_name(self.record.function) if self.rounded_to == "float16" else self.name
        )

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """The same bits as the compiled kernel, with no C compiler."""
        x = np.asarray(x, self.dtype)
        if self.record.form == "softmax_term":
            return self._softmax(x)
        if not self.is_default:
            y = self.program.run(x.ravel()).reshape(x.shape)
            return self._with_rare_lanes(x, y, *self.usual) if self.usual else y
        y = _prebuilt.run(self.loops, x)
        if self.rounded_to == "float16":  # The float32 kernel's own exceptions change no float16's result.
            exceptions = np.array(dict(self.record.constants).get(EXCEPTIONS["float16"], ()), "uint32")
            for argument, result in exceptions.reshape(-1, 2):
                np.putmask(y.view("uint32"), x.view("uint32") == argument, result)
        return y

    def _with_rare_lanes(self, x: np.ndarray, y: np.ndarray, low: float, high: float) -> np.ndarray:
        function = self.record.function
        rare = (
            exact_kernel(function, self.dtype)(x) if self.dtype == "float32" else _prebuilt.libm(function, x)
        )
        return np.where((low <= x) & (x <= high), y, rare)

    def _softmax(self, x: np.ndarray) -> np.ndarray:
        length = x.shape[-1] if x.ndim else 1
        if self.is_default or not x.size:
            return _prebuilt.run(self.loops, x, row=length)
        rows = x.reshape(-1, length)
        with np.errstate(invalid="ignore"):
            tops = rows.max(axis=1).repeat(length)
        terms = self.program.run(rows.ravel(), tops).reshape(rows.shape)
        prebuilt("arrays").normalise_rows(terms, self.record.precision != self.dtype)
        return terms.reshape(x.shape)


def exact_name(function: str, dtype: str = "float32") -> str:
    return f"exact_{function}_f{dtype[-2:]}"


def fast_name(function: str, dtype: str) -> str:
    return f"fast_{function}_f{dtype[-2:]}"


def fast_dtypes(function: str) -> tuple[str, ...]:
    return tuple(DEFINITIONS[function].ulps) if function in DEFINITIONS else NATIVE_FLOATS


@functools.cache
def _tables() -> dict[str, Any]:
    return json.loads(TABLES.read_bytes())


@cached_by_name
def _standard(function: str, fast_dtype: str | None = None) -> ScalarKernel:
    """The exact kernel, or a fast one. A function that the tables lack has it derived now."""
    name = fast_name(function, fast_dtype) if fast_dtype else exact_name(function)
    if name in _tables():
        return ScalarKernel(name, Approximation.from_dict(_tables()[name]), is_default=True)
    from tvmlite.mathlib._tiers import exact_record, fast_record  # Loads sympy.

    return ScalarKernel(name, fast_record(function, fast_dtype) if fast_dtype else exact_record(function))


@cached_by_name
def exact_kernel(function: str, dtype: str) -> ScalarKernel:
    """For float32, or for float16: that one takes and returns float32, and its result is to be rounded."""
    return replace(_standard(function), name=exact_name(function, dtype), rounded_to=dtype)


def default_kernel(function: str, dtype: str) -> ScalarKernel | None:
    return _standard(function, dtype) if dtype in fast_dtypes(function) else None


def default_kernels() -> dict[tuple[str, str], ScalarKernel]:
    """The fast ones."""
    return {(f, dtype): _standard(f, dtype) for f in (*DEFINITIONS, "softmax") for dtype in fast_dtypes(f)}


def choose_kernel(
    function: str, dtype: str, rtol: float | None = None, table: str | None = None
) -> ScalarKernel | None:
    """The default fast kernel; the cheapest that is proven to meet `rtol`; or one from a `table`. Or None."""
    if function not in FUNCTIONS and function not in DEFINITIONS:
        hint = did_you_mean(function, FUNCTIONS)
        raise InputError(f"no fast kernel for {function!r}; there are {', '.join(FUNCTIONS)}.{hint}")
    if dtype not in NATIVE_FLOATS:
        raise InputError(f"fast kernels are {in_words(NATIVE_FLOATS)}, not {dtype!r}")
    check_choice(rtol, table)
    if rtol is not None:
        return _within(function, str(dtype), min(float(rtol), _LOOSEST_RTOL))
    if table and dtype == "float32" and function in PUBLISHED:
        return ScalarKernel(f"published_{function}_f32", PUBLISHED[function])
    return default_kernel(function, str(dtype))


def check_choice(rtol: Any, table: Any) -> None:
    if rtol is not None and checked_tolerance("rtol", rtol) >= 1:
        raise InputError(f"rtol is a relative error between 0 and 1, such as 1e-3, not {rtol!r}")
    if table not in (None, "published"):
        raise InputError(f"there is no table {table!r}; use 'published', or leave it out for tvmlite's own")
    if rtol is not None and table is not None:
        raise InputError("give rtol or table, not both: a published table has the accuracy that it has")


def checked_tolerance(name: str, value: Any) -> float:
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_number and 0 < value < math.inf and int(value) <= sys.float_info.max):
        raise InputError(f"{name} must be a positive, finite number such as 1e-3, not {value!r}")
    return float(value)


@cached_by_name
def _within(function: str, dtype: str, rtol: float) -> ScalarKernel | None:
    """A shipped kernel that meets `rtol`, unless a cheaper one can be fitted."""
    default = default_kernel(function, dtype)
    if default is None or rtol <= unit_roundoff(dtype):  # Rounding the result costs that much.
        return None
    has_exact = dtype == "float32" and function in DEFINITIONS
    shipped = [default, exact_kernel(function, dtype)] if has_exact else [default]
    good_enough = [kernel for kernel in shipped if kernel.rtol and kernel.rtol <= rtol]
    best = min(good_enough, key=lambda kernel: kernel.cost, default=None)
    name = f"fits/{function}-{dtype}-{rtol!r}-{_generator_digest()}{added_functions_digest()}.json"
    try:
        record = _read_fit(_cache.read(name) or b"")
    except (ValueError, KeyError, TypeError):  # Absent or damaged.
        from tvmlite.mathlib._tiers import cheapest  # Loads sympy.

        record = cheapest(function, dtype, rtol, best.cost if best else math.inf)
        with contextlib.suppress(OSError):  # Without a cache the fit is only slower.
            entry = {"record": record and record.to_dict(), "digest": record and record._digest()}
            _cache.write(name, json.dumps(entry).encode())
    return ScalarKernel(f"{fast_name(function, dtype)}_{record._digest()}", record) if record else best


def _read_fit(data: bytes) -> Approximation | None:
    entry = json.loads(data)
    record = entry["record"] and Approximation.from_dict(entry["record"])
    if entry["digest"] != (record and record._digest()):
        raise FormatError("the cached fit has changed")
    return record


@functools.cache
def _generator_digest() -> str:
    """Cached fits last only as long as the code that derived and proved them."""
    sources = b"".join(path.read_bytes() for path in sorted(TABLES.parent.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def added_functions_digest() -> str:
    """For the keys of caches: in another run, a name from `approx.define` may have other steps."""
    added = [(name, each.expression) for name, each in DEFINITIONS.items() if name not in FUNCTIONS]
    facts = [(text, _standard(name).source, _standard(name, "float32").source) for name, text in added]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:12] if facts else ""


def kernel_of_record(record: Approximation | Mapping[str, Any] | str | os.PathLike[str]) -> ScalarKernel:
    """The kernel of a record from `fit`, its dict or its file. Only numbers reach the source."""
    if isinstance(record, str | os.PathLike):
        record = Approximation.load(record)
    elif isinstance(record, Mapping):
        record = Approximation.from_dict(record)
    if not isinstance(record, Approximation):
        raise InputError(f"expected an Approximation, its dict or its path, not {type(record).__name__}")
    if record.form not in USER_FORMS:
        raise InputError(f"expected a record from tvmlite.approx.fit, not one of the form {record.form!r}")
    return ScalarKernel(f"approximation_{record._digest()}", record)
