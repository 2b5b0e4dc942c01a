"""A compiled module over Dask arrays: one task for each chunk along the split axis."""

import copy
import functools
import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tvmlite._extras import require_extra
from tvmlite._messages import listed
from tvmlite.arith._dims import Size, substitute
from tvmlite.distributed._propagate import PropagateSharding
from tvmlite.distributed._shipping import Shipment, run_shard
from tvmlite.driver import _build
from tvmlite.driver._pipeline import module_with_params
from tvmlite.errors import InputError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._types import TensorType, with_sizes
from tvmlite.runtime import CompiledModule, thread_limit
from tvmlite.runtime._inputs import bind_sizes, checked_array, match_arguments

_SHARDS = "shards"  # Dask's label for the index that runs over them.


def _dask() -> Any:
    require_extra("dask.array", "a sharded run")
    import dask

    return dask


class ShardedModule:
    """What `distributed.build` returns. `module` is the compiled program for one shard."""

    def __init__(self, module: CompiledModule, sharding: Attrs, threads_per_task: int) -> None:
        self.module = module
        self.input_axes: dict[str, int | None] = dict(zip(module.input_types, sharding.input_axes))
        self.output_axes: dict[str, int | None] = dict(zip(module.output_types, sharding.output_axes))
        self.plugin_name: str | None = None  # After `persist`: for the client's `unregister_worker_plugin`.
        self._size = sharding.split_size
        self._threads = threads_per_task

    def __repr__(self) -> str:
        axes = listed(f"{name} along {axis}" for name, axis in self.input_axes.items() if axis is not None)
        return f"<sharded module {self.module._plan.interface()}, which splits {axes}>"

    @functools.cached_property
    def _delivery(self) -> Any:
        shipment = Shipment.of(self.module)
        deliver = _dask().delayed(functools.partial(Shipment.deliver, shipment), name="tvmlite", pure=True)
        return deliver(dask_key_name=shipment.name)

    def persist(self, client: Any) -> "ShardedModule":
        """This module, kept on each worker of a `dask.distributed` client so that it is sent only once."""
        if not hasattr(client, "register_plugin"):
            raise InputError(f"persist takes a dask.distributed.Client, not {type(client).__name__}")
        from tvmlite.distributed._plugin import KeptModule

        kept, shipment = copy.copy(self), Shipment.of(self.module)
        client.register_plugin(KeptModule(shipment), shipment.name)
        kept._delivery = kept.plugin_name = shipment.name
        return kept

    def run(self, /, *args: Any, **kwargs: Any) -> list[Any]:
        """A lazy Dask array for each output. The inputs are Dask or NumPy arrays, by position or name."""
        dask, types = _dask(), self.module.input_types
        values = match_arguments(list(types), args, kwargs)
        arrays = {name: _as_dask(name, value, types[name]) for name, value in zip(types, values)}
        sizes = bind_sizes((name, types[name], array.shape) for name, array in arrays.items())
        # The input that is cut finest sets the shards, so that none is longer than the caller chose.
        cuts = [arrays[name].chunks[axis] for name, axis in self.input_axes.items() if axis is not None]
        lengths = min(cuts, key=max)
        operands = []
        for name, axis in self.input_axes.items():
            array = arrays[name]
            chunks = tuple(lengths if n == axis else (extent,) for n, extent in enumerate(array.shape))
            operands += [
                array.rechunk(chunks) if array.size else _empty(array, chunks),
                _labels(array.ndim, axis),
            ]
        # With every label kept, Dask can fuse the tasks that make a shard's inputs into the shard's own.
        labels = tuple(dict.fromkeys(itertools.chain([_SHARDS], *operands[1::2])))
        results = dask.array.blockwise(
            run_shard, labels, self._delivery, None, self._threads, None, *operands,
            align_arrays=False, meta=np.empty([0] * len(labels), object),
        )  # fmt: skip
        return [self._output(results, number, sizes) for number in range(len(self.output_axes))]

    def _output(self, results: Any, number: int, sizes: Mapping[Size, Size]) -> Any:
        """One output as an array, from `results`, whose blocks are the tuples that the shards return."""
        dask, (name, axis) = _dask(), list(self.output_axes.items())[number]
        type_ = self.module.output_types[name]
        shape, meta = with_sizes(type_.shape, sizes), np.empty([0] * len(type_.shape), type_.dtype)
        if axis is None:
            first_shard = results.to_delayed(optimize_graph=False).flat[0]
            return dask.array.from_delayed(first_shard[number], shape, meta=meta)
        labels, unused = _labels(len(shape), axis), [f"unused{n}" for n in range(1, results.ndim)]
        lengths = tuple(substitute(type_.shape[axis], {**sizes, self._size: n}) for n in results.chunks[0])
        return dask.array.blockwise(
            _field, labels, results, (_SHARDS, *unused), number, None,
            new_axes={label: extent for label, extent in zip(labels, shape) if label != _SHARDS},
            adjust_chunks={_SHARDS: lengths}, align_arrays=False, meta=meta,
        )  # fmt: skip


def _labels(rank: int, axis: int | None) -> tuple[str, ...]:
    return tuple(_SHARDS if n == axis else str(n) for n in range(rank))


def _field(block: Any, number: int) -> Any:
    while isinstance(block, list):  # Dask wraps a block in a list for each label that is dropped.
        (block,) = block
    return block[number]


def _empty(array: Any, chunks: Any) -> Any:
    # rechunk leaves an array with no elements as it is.
    return _dask().array.empty(array.shape, chunks=chunks, dtype=array.dtype)


def _as_dask(name: str, value: Any, type_: TensorType) -> Any:
    """`value` as a Dask array, checked now rather than in the middle of a computation."""
    dask = _dask()
    if not isinstance(value, dask.array.Array):
        return dask.array.from_array(checked_array(name, value, type_), chunks=-1)
    if any(map(math.isnan, value.shape)):
        raise InputError(f"input {name!r} has chunks of unknown size; call its compute_chunk_sizes() first")
    checked_array(name, np.broadcast_to(np.empty((), value.dtype), value.shape), type_)
    return value


def build(
    mod: Any,
    split: Mapping[str, int],
    target: Any = None,
    params: Mapping[str, Any] | None = None,
    *,
    threads_per_task: int = 1,
) -> ShardedModule:
    """`relay.build`, for inputs that are split along these axes. Raises ShardingError if that cannot work.

    Dask already runs a task on each core, so each task's kernels get one thread unless you say otherwise.
    """
    with thread_limit(threads_per_task):  # Checks the number before the compile, not in a task.
        module = module_with_params(mod, params)
    module = PropagateSharding(split)(module)
    return ShardedModule(_build.build(module, target), module["main"].attrs, threads_per_task)
