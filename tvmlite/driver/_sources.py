"""The generated source of a graph's kernels, cached by the text of their loop functions.

Scheduling and lowering are in Python, and would take half of a build whose binaries are all in the cache.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.codegen._build import generate, library_of, signature_of
from tvmlite.driver._lower import scheduled
from tvmlite.ir._context import PassContext
from tvmlite.mathlib._intrinsics import uses_libm
from tvmlite.mathlib._scalar_kernel import added_functions_digest
from tvmlite.runtime import _cache
from tvmlite.runtime._code import Code, KernelSource, digest_of
from tvmlite.runtime._machine import this_machine
from tvmlite.runtime._plan import Signature
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._printer import Printer
from tvmlite.tir._scheduling._schedule import Schedule
from tvmlite.tir.transform import _ADDED

Kernels = Mapping[str, tuple[str, PrimFunc]]  # By public name: the name in the source, and the loops.

_DECIDING = ("arith", "codegen", "driver", "mathlib", "runtime", "schedules", "tir")


def code_of(kernels: Kernels) -> Code:
    """The source of scheduled kernels."""
    # A graph build's instruments expect graphs, so they do not see the passes over loops. FastMath has had
    # its turn on the graph.
    context = PassContext.current()
    with context._but(disabled_pass=[*context.disabled_pass, "FastMath"]):
        return generate(kernels)


def scheduled_code_of(kernels: Kernels, schedule: Callable[[PrimFunc], Schedule]) -> Code:
    """The same for kernels that have yet to be scheduled."""

    def generated(some: Kernels) -> Code:
        return code_of({name: (entry, schedule(each)._function) for name, (entry, each) in some.items()})

    # The default rules depend on nothing but a kernel's text. A tuning file or a user's pass may.
    if schedule is not scheduled or PassContext.current().setting(_ADDED):
        return generated(kernels)
    done = {}
    for name, (entry, function) in kernels.items():  # One at a time, so that no schedule is kept.
        place = _Place(function)
        if (kernel := place.read(entry, function)) is None:
            code = generated({name: (entry, function)})
            place.write(*(kernel := (code.kernels[entry], code.signatures[name])))
        done[name] = kernel
    return library_of(done)


@functools.cache
def _compiler_digest() -> str:
    package = Path(__file__).parent.parent
    paths = sorted(
        path for name in _DECIDING for path in (package / name).rglob("*.*") if path.suffix != ".pyc"
    )
    return digest_of(b"".join(path.read_bytes() for path in paths))


class _Place:
    """Where one function's source is kept. Its sizes are numbered there, as their names may differ."""

    def __init__(self, function: PrimFunc) -> None:
        printer = Printer()
        text = printer.printed(function, "kernel")
        sizes = [atom.dim for atom in printer.ranks if not atom.function and not atom.in_loop]
        self.numbered: dict[Size, Size] = {size: _dims.symbol(f"size{n}") for n, size in enumerate(sizes)}
        disabled = PassContext.current().disabled_pass
        settings = [
            repr(this_machine()),
            disabled,
            uses_libm(),
            added_functions_digest(),
            sorted(function._trusted),
        ]
        self.name = f"sources/{digest_of(json.dumps([_compiler_digest(), settings, text]).encode())}"

    def read(self, entry: str, function: PrimFunc) -> tuple[KernelSource, Signature] | None:
        digest, _, text = (_cache.read(self.name) or b"").partition(b"\n")
        if digest != digest_of(text).encode():
            return None
        (needs, loops, definition), stored = json.loads(text)
        own = Signature.from_json(stored).with_sizes({number: size for size, number in self.numbered.items()})
        return KernelSource(tuple(needs), loops, definition), signature_of(
            entry, function, own.scratch, own.sizes
        )

    def write(self, source: KernelSource, signature: Signature) -> None:
        stored = Signature("", [], [], signature.scratch, signature.sizes, []).with_sizes(self.numbered)
        text = json.dumps([[source.needs, source.loops, source.entry], stored.to_json()]).encode()
        with contextlib.suppress(OSError):  # It is only generated again.
            _cache.write(self.name, digest_of(text).encode() + b"\n" + text)
