"""Sharded runs: show that a program can work on pieces of its inputs, then run it over Dask arrays."""

from tvmlite import _names
from tvmlite.distributed._propagate import PropagateSharding, placements
from tvmlite.distributed._rules import ShardingError
from tvmlite.distributed._sharded_module import ShardedModule, build

__all__ = ["PropagateSharding", "ShardedModule", "ShardingError", "build", "placements"]

_names.attach(__name__)
