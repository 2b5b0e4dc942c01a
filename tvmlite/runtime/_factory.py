"""A compiled program, whole: its plan, its kernels and its weights."""

import os
import threading
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tvmlite._messages import counted
from tvmlite.errors import InputError
from tvmlite.ir._types import TensorType
from tvmlite.runtime import _archive
from tvmlite.runtime._executor import GraphExecutor
from tvmlite.runtime._inputs import match_arguments
from tvmlite.runtime._library import Module
from tvmlite.runtime._session import Session
from tvmlite.runtime.ndarray import NDArray


class CompiledModule:
    """What `relay.build` returns. Call `run`, or make an executor with `module["default"](device)`.

    It also unpacks, as Relay's did, into `graph_json, lib, params`. Its constructor is not public.
    """

    def __init__(self, contents: _archive.Contents) -> None:
        assert contents.plan is not None
        self._contents, self._plan = contents, contents.plan
        self._per_thread = threading.local()
        self.lib = Module(contents.code, contents.binaries)
        for array in contents.params.values():
            array.flags.writeable = False  # Every executor shares them.

    def __repr__(self) -> str:
        kernels = counted(len(self.lib.function_names()), "kernel")
        return f"<compiled module {self._plan.interface()}, of {kernels}>"

    @property
    def input_types(self) -> dict[str, TensorType]:
        """The shape and dtype of each input by its name, in the order in which `run` takes them."""
        return {port.name: port.type for port in self._plan.inputs}

    @property
    def output_types(self) -> dict[str, TensorType]:
        """The shape and dtype of each output by its name, in the order in which `run` returns them."""
        return {port.name: port.type for port in self._plan.outputs}

    def run(self, /, *args: Any, **kwargs: Any) -> list[np.ndarray]:
        """The outputs for these inputs, in arrays that no later call changes. Threads may call it at once.

        State that is fed back grows in place, and is then read-only (docs/state.md).
        """
        if not hasattr(self._per_thread, "session"):
            self._per_thread.session = Session(self._plan, self.lib, self._contents.params)
        names = [port.name for port in self._plan.inputs]
        return self._per_thread.session.call(match_arguments(names, args, kwargs))

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, int):
            return list(self)[key]
        if key != self._contents.name:
            raise InputError(f"this module is called {self._contents.name!r}, not {key!r}")
        return lambda *devices: GraphExecutor(self._plan, self.lib, self._contents.params)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.get_graph_json(), self.lib, self.get_params()))

    def get_graph_json(self) -> str:
        """The plan as JSON: which kernels are called, in what order and on which buffers."""
        return self._plan.to_json()

    def get_lib(self) -> Module:
        """The compiled kernels, without the plan or the weights."""
        return self.lib

    def get_params(self) -> dict[str, NDArray]:
        """The constants, as the kernels read them: weights may have been packed or narrowed."""
        return {name: NDArray(array) for name, array in self._contents.params.items()}

    graph_json, params = property(get_graph_json), property(get_params)

    def get_source(self, fmt: str = "") -> str:
        """The generated Cython."""
        return self.lib.get_source(fmt)

    def get_function(self, name: str) -> Callable[..., Any]:
        """A kernel by its name. For the module's own name, the function that makes an executor."""
        return self[name] if name == self._contents.name else self.lib.get_function(name)

    def export_library(self, file_name: str | os.PathLike[str]) -> None:
        """Write the graph, weights, source and binary to one file for `load_module`."""
        _archive.save(file_name, self._contents)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_archive.to_bytes(self._contents),)


def _unpickle(data: bytes) -> CompiledModule:
    return CompiledModule(_archive.from_bytes(data))


def load_module(path: str | os.PathLike[str], fmt: str = "") -> Any:
    """Load what `export_library` wrote. It holds native code, so load only files that you trust.

    The kernels are recompiled from their source if the binary does not suit this CPU or Python.
    """
    contents = _archive.load(path)
    return CompiledModule(contents) if contents.plan else Module(contents.code, contents.binaries)
