"""A library of compiled kernels."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite._messages import counted, did_you_mean, listed
from tvmlite.arith._dims import Size, substitute
from tvmlite.errors import IndexOutOfRange, InputError
from tvmlite.ir._types import with_sizes
from tvmlite.runtime import _archive, _timing
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._code import Code
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, dense, flat_view
from tvmlite.runtime._native import Binaries
from tvmlite.runtime._plan import Signature
from tvmlite.runtime._threads import num_threads
from tvmlite.runtime.ndarray import NDArray


def index_error(index: int, size: int, kernel: str) -> IndexOutOfRange:
    return IndexOutOfRange(f"index {index} is out of range for an axis of size {size} (in {kernel})")


class Kernel:
    """One kernel. Call it with an array for each argument; it fills those that are results."""

    def __init__(
        self, name: str, signature: Signature, entry: Callable[..., None], order: Sequence[int]
    ) -> None:
        self._name, self._signature, self._entry, self._order = name, signature, entry, order

    def __repr__(self) -> str:
        types = [*map(str, self._signature.inputs), *(f"out {x}" for x in self._signature.outputs)]
        return f"<kernel {self._name}({listed(type_ for _, type_ in sorted(zip(self._order, types)))})>"

    def __call__(self, *args: Any) -> None:
        self._prepare(*args)()

    def _prepare(self, *args: Any, known: Mapping[Size, Size] | None = None) -> Callable[[], None]:
        """`known` gives sizes that no argument's axis shows alone, as in `past + seq`."""
        signature, threads = self._signature, num_threads()
        types = [*signature.inputs, *signature.outputs]
        if len(args) != len(types):
            raise InputError(f"{self._name} takes {len(types)} arrays, inputs and results, not {len(args)}")
        names = [f"argument {position}" for position in self._order]
        arrays = [checked_array(name, args[at], type_) for name, at, type_ in zip(names, self._order, types)]
        sizes = bind_sizes(zip(names, types, (array.shape for array in arrays)), known)
        check_facts(signature.facts, sizes)
        inputs, outputs = arrays[: len(signature.inputs)], arrays[len(signature.inputs) :]
        for position, output in zip(self._order[len(inputs) :], outputs):
            if not (isinstance(args[position], NDArray | np.ndarray) and output.flags.writeable):
                raise InputError(f"argument {position} is a result, so it must be writable; use nd.empty")
        # A kernel assumes that its buffers are dense and do not overlap. Other results go through a copy.
        targets = [
            x
            if dense(x) is x and sum(np.may_share_memory(x, y) for y in arrays) <= 1
            else np.array(x, x.dtype.name, order="C")
            for x in outputs
        ]
        scratch = [
            aligned_empty([math.prod(with_sizes(type_.shape, sizes)) * (threads if each else 1)], type_.dtype)
            for type_, each in signature.scratch
        ]
        arguments: list[Any] = [flat_view(array) for array in (*map(dense, inputs), *targets, *scratch)]
        arguments += [*(substitute(size, sizes) for size in signature.sizes), threads]

        def call() -> None:
            try:
                self._entry(*arguments)
            except IndexError as error:
                raise index_error(error.args[0], error.args[1], self._name) from None
            for output, target in zip(outputs, targets):
                if target is not output:
                    output[...] = target

        return call


class Module:
    """Compiled kernels by name, with their Cython. `tvm.build` makes one; its constructor is not public."""

    def __init__(self, code: Code, binaries: Callable[[], Binaries]) -> None:
        self._code = code
        self._binaries = binaries

    def __repr__(self) -> str:
        return f"<module of {counted(len(self._signatures), 'kernel')}: {listed(self._signatures)}>"

    @property
    def _signatures(self) -> Mapping[str, Signature]:
        return self._code.signatures

    @property
    def entry_name(self) -> str:
        """The kernel that calling the module calls."""
        return next(iter(self._signatures), "")

    def function_names(self) -> list[str]:
        """The names of the kernels in this module."""
        return list(self._signatures)

    def get_source(self, fmt: str = "") -> str:
        """The generated Cython."""
        if fmt not in ("", "pyx", "cython"):
            raise InputError(f"the source is Cython, and there is no {fmt!r} form of it; call get_source()")
        return self._code.source

    def get_function(self, name: str, query_imports: bool = False) -> Kernel:
        """A kernel, by its name with or without the `tvmgen_<module>_` prefix."""
        wanted = (
            [name]
            if name in self._signatures
            else [x for x, y in self._signatures.items() if y.entry == name]
        )
        start = 0
        for full_name, signature in self._signatures.items():
            count = len(signature.inputs) + len(signature.outputs)
            if full_name in wanted:
                order = self._code.argument_order[start : start + count] or range(count)
                return Kernel(name, signature, self._binaries().function(signature.entry), order)
            start += count
        raise InputError(
            f"the module has no function {name!r}.{did_you_mean(name, self._signatures)} "
            "function_names() lists them."
        )

    __getitem__ = get_function

    def __call__(self, *args: Any) -> None:
        self.get_function(self.entry_name)(*args)

    def time_evaluator(
        self, func_name: str, dev: Any = None, number: int = 10, repeat: int = 1, min_repeat_ms: float = 0
    ) -> Callable[..., _timing.BenchmarkResult]:
        """A function that takes a kernel's arguments and times it."""
        return _timing.time_evaluator(self.get_function(func_name)._prepare, number, repeat, min_repeat_ms)

    def export_library(self, file_name: str | os.PathLike[str]) -> None:
        """Write the kernels, source and binary, to one file for `load_module`."""
        _archive.save(file_name, _archive.Contents(self._code, self._binaries))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_archive.to_bytes(_archive.Contents(self._code, self._binaries)),)


def _unpickle(data: bytes) -> Module:
    contents = _archive.from_bytes(data)
    return Module(contents.code, contents.binaries)
