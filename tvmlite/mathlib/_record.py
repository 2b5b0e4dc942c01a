"""The record of one approximation, and its JSON form."""

from __future__ import annotations

import hashlib
import json
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tvmlite._messages import shortened
from tvmlite.errors import FormatError, InputError
from tvmlite.ir._arrays import as_array
from tvmlite.mathlib import _emit, _forms
from tvmlite.mathlib._program import Program
from tvmlite.mathlib._user_forms import FIRST_CONSTANTS
from tvmlite.runtime._files import atomic_write

FORMAT, VERSION = "tvmlite.approximation", 2
_LONGEST_LIST = 80


@dataclass(frozen=True)
class Approximation:
    """A function, the coefficients that approximate it, and the error that was proven for them.

    The result is within `atol + rtol * abs(f(x))` of f(x), rounding included, wherever f(x) is a normal
    number. Call the record on an array to evaluate it with the same bits as its compiled code.
    """

    function: str
    dtype: str
    #: The type that the arithmetic is done in: `dtype`, or float64 where float32 rounds too much.
    precision: str
    form: str
    #: Where numerator / denominator was fitted.
    interval: tuple[float, ...]
    #: Lowest power first.
    numerator: tuple[float, ...]
    denominator: tuple[float, ...]
    #: The other numbers that the form needs, by name.
    constants: tuple[tuple[str, tuple[float, ...]], ...] = ()
    rtol: float = 0.0
    atol: float = 0.0

    def __post_init__(self) -> None:
        if (self.dtype, self.precision) not in (("float32",) * 2, ("float64",) * 2, ("float32", "float64")):
            raise FormatError("an approximation's dtype and precision must be float32 or float64")
        if self.form not in _forms.forms():
            raise FormatError(f"unknown form {self.form!r}; a fit's are {', '.join(_forms.USER_FORMS)}")
        lists = [self.interval, self.numerator, self.denominator, *(values for _, values in self.constants)]
        numbers = [number for values in lists for number in values]
        if not all(type(number) is float and math.isfinite(number) for number in numbers):
            raise FormatError("an approximation's numbers must be finite floats")
        if not (self.numerator and self.denominator and max(map(len, lists)) <= _LONGEST_LIST):
            raise FormatError(f"a polynomial must have from 1 to {_LONGEST_LIST} coefficients")
        if not (len(self.interval) == 2 and self.interval[0] < self.interval[1]):
            raise FormatError("an approximation's interval must be two increasing numbers")
        with np.errstate(over="ignore"):
            if np.array(numbers, self.precision).tolist() != numbers:
                raise FormatError(f"an approximation's numbers must be exact in {self.precision}")
        if not (isinstance(self.function, str) and 0 <= self.rtol < math.inf and 0 <= self.atol < math.inf):
            raise FormatError("an approximation needs a function's text and finite, non-negative bounds")
        try:
            self._program()
        except (KeyError, ValueError, ArithmeticError) as error:
            raise FormatError(f"the constants do not suit the form {self.form!r}: {error}") from None

    def __repr__(self) -> str:
        interval = ", ".join(f"{end:g}" for end in self.interval)
        return (
            f"<{self.dtype} approximation of {shortened(self.function)}, fitted on [{interval}]: degrees "
            f"{len(self.numerator) - 1}/{len(self.denominator) - 1}, "
            f"rtol={self.rtol:.3g}, atol={self.atol:.3g}>"
        )

    def constant(self, name: str) -> tuple[float, ...]:
        """The floats that the kernel's form keeps under this name, beside its coefficients."""
        return dict(self.constants)[name]

    def _program(self) -> Program:
        return _forms.program_of(self)

    def __call__(self, x: Any) -> np.ndarray:
        program = self._program()
        if len(program.inputs) != 1:
            raise InputError(f"the record of {self.function} is part of a row kernel, not a function of x")
        x = as_array(x, "x", self.dtype)
        if x.dtype.kind == "c":
            raise InputError(f"{self.function} was fitted on real numbers, not {x.dtype}; pass x.real")
        x = np.asarray(x, self.dtype)
        return program.run(x.ravel()).reshape(x.shape)

    def to_c(self, name: str = "approximation") -> str:
        """A self-contained C99 function, to paste."""
        return _emit.standalone(self._program(), name, self._summary(), "c")

    def to_cython(self, name: str = "approximation") -> str:
        """A self-contained `cdef inline` function, to paste."""
        return _emit.standalone(self._program(), name, self._summary(), "cython")

    def _summary(self) -> list[str]:
        function = re.sub(r"#.*|[^A-Za-z0-9_+\-*/^()., ]", " ", self.function)  # It goes into a comment.
        outside = "x is clamped" if self.form == "clamped_rational" else "the result is NaN"
        return [
            f"f(x) = {function} on [{self.interval[0]:.9g}, {self.interval[1]:.9g}]; outside, {outside}.",
            f"Proven error, rounding included: at most {self.atol:g} + {self.rtol:g} |f(x)|.",
            "Do not compile with -ffast-math.",
        ]

    def _version(self) -> int:
        """The oldest that can hold the record. A reader of version 1 would ignore a fit's newer constants."""
        is_newer = self.form in _forms.USER_FORMS and {name for name, _ in self.constants} - {
            *FIRST_CONSTANTS
        }
        return VERSION if is_newer else 1

    def _digest(self) -> str:
        return hashlib.sha256(json.dumps(self.to_dict()).encode()).hexdigest()[:12]

    def to_dict(self) -> dict[str, Any]:
        """The JSON form. Numbers that the kernel uses are hex floats, so that they read back exactly."""
        return {
            "format": FORMAT,
            "version": self._version(),
            "function": self.function,
            "dtype": self.dtype,
            "precision": self.precision,
            "form": self.form,
            "interval": _to_hex(self.interval),
            "numerator": _to_hex(self.numerator),
            "denominator": _to_hex(self.denominator),
            "constants": {name: _to_hex(values) for name, values in self.constants},
            "rtol": self.rtol,
            "atol": self.atol,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Approximation:
        """Read what `to_dict` gave, in this version or an earlier one. Other data is a FormatError."""
        if not isinstance(data, Mapping) or data.get("format") != FORMAT:
            raise FormatError("this is not an approximation record; `tvmlite coeffs fit` writes one")
        if data.get("version") not in range(1, VERSION + 1):
            raise FormatError(
                f"the record has version {data.get('version')!r}, and this tvmlite reads up to {VERSION}. "
                "Upgrade tvmlite, or fit the function again."
            )
        try:
            return cls(
                function=data["function"],
                dtype=data["dtype"],
                precision=data["precision"],
                form=data["form"],
                interval=_from_hex(data["interval"]),
                numerator=_from_hex(data["numerator"]),
                denominator=_from_hex(data["denominator"]),
                constants=tuple((name, _from_hex(texts)) for name, texts in data["constants"].items()),
                rtol=float(data["rtol"]),
                atol=float(data["atol"]),
            )
        except KeyError as error:
            raise FormatError(f"the approximation record lacks {error}") from None
        except (TypeError, ValueError, AttributeError, OverflowError) as error:
            raise FormatError(f"the approximation record is damaged: {error}") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the record as JSON, which `load` and the `tvmlite coeffs` commands read."""
        with atomic_write(path) as file:
            file.write(json.dumps(self.to_dict(), indent=2).encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Approximation:
        """Read a record that `save` or `tvmlite coeffs fit` wrote."""
        try:
            data = json.loads(Path(path).read_bytes())
        except (ValueError, RecursionError) as error:
            raise FormatError(f"{os.fspath(path)} is not an approximation record: {error}") from None
        return cls.from_dict(data)


def _to_hex(values: tuple[float, ...]) -> list[str]:
    return [re.sub(r"\.?0*p", "p", value.hex()) for value in values]


def _from_hex(texts: list[str]) -> tuple[float, ...]:
    # float.fromhex would read "10" as sixteen.
    if not (isinstance(texts, list) and all(str(text).lstrip("-").startswith("0x") for text in texts)):
        raise ValueError('expected a list of hex floats such as "0x1.8p+1"')
    return tuple(float.fromhex(text) for text in texts)
