"""Handing a nest of loops to ready-made code."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from tvmlite._messages import did_you_mean, listed
from tvmlite.arith import _dims
from tvmlite.arith._expr import Expr, Load, as_index
from tvmlite.errors import InputError, ScheduleError
from tvmlite.ir._types import with_sizes
from tvmlite.tir._blocks import fresh
from tvmlite.tir._bounds import check_bounds
from tvmlite.tir._nodes import Block, Body, Buffer, For, ForKind, PrimFunc, Stmt, walk
from tvmlite.tir._rewrite import map_accesses, rewrite, substitute, with_buffers
from tvmlite.tir._scheduling._blockize import blockize
from tvmlite.tir._scheduling._matching import Match
from tvmlite.tir._scheduling._state import BlockRV, LoopRV, State
from tvmlite.tir._tile import TILE, require_tile
from tvmlite.tir._verify import verified

_registered: dict[str, TensorIntrin] = {}


@dataclass(frozen=True, eq=False)
class TensorIntrin:
    """Two functions of the same buffers. `desc` is trusted to say, in plain loops, what `impl` does."""

    desc: PrimFunc
    impl: PrimFunc

    def __post_init__(self) -> None:
        desc, impl = self.desc, self.impl
        if not isinstance(desc, PrimFunc) or not isinstance(impl, PrimFunc):
            raise InputError("an intrinsic's description and implementation are PrimFuncs")
        types = [[(param.shape, param.dtype) for param in verified(each).params] for each in (desc, impl)]
        if types[0] != types[1] or not set(desc._sizes).issuperset(impl._sizes):
            raise InputError(f"the description takes {desc.params}, but the implementation {impl.params}")
        if any(getattr(node, "buffers", ()) for node in walk([desc])):
            raise InputError("a description allocates no buffer; write it as loops over its parameters")
        for described, own in zip(desc.params, impl.params):
            if not desc._uses(described):
                raise InputError(f"the description never uses {described.name}, so that cannot be matched")
            if (own in impl._written) != (described in desc._written):
                raise InputError(f"only one of the description and the implementation writes {own.name}")

    def __repr__(self) -> str:
        return f"<tensor intrinsic on ({listed(self.desc.params)})>"

    @staticmethod
    def register(name: str, desc: PrimFunc, impl: PrimFunc, override: bool = True) -> None:
        """Give it a name for `tensorize`, in place of an earlier one unless `override` is False."""
        if not isinstance(name, str) or name == TILE:
            raise InputError(f"an intrinsic's name is a string other than {TILE!r}, not {name!r}")
        if name in _registered and not override:
            raise InputError(f"there is an intrinsic {name!r} already; pass override=True to replace it")
        _registered[name] = TensorIntrin(desc, impl)

    @staticmethod
    def get(name: str, allow_missing: bool = False) -> TensorIntrin | None:
        """The intrinsic registered as `name`. If there is none: an error, or None with `allow_missing`."""
        if name not in _registered and not allow_missing:
            raise ScheduleError(
                f"there is no intrinsic {name!r}.{did_you_mean(name, [*_registered, TILE])} "
                "tir.TensorIntrin.register adds one."
            )
        return _registered.get(name)


def _instance(state: State, impl: PrimFunc, sizes: dict[Any, Any]) -> Body:
    """The body of `impl` with loops, blocks and buffers of its own, since a function may use it twice."""

    def rule(node: Stmt) -> Stmt | None:
        if isinstance(node, For):
            loop = fresh(node.loop_var)
            new = {buffer: replace(buffer, shape=with_sizes(buffer.shape, sizes)) for buffer in node.buffers}
            body = with_buffers(substitute(node.body, {node.loop_var: loop}), new)
            return node._but(loop_var=loop, body=body, buffers=tuple(new.values()))
        if isinstance(node, Block):
            axes = {axis.var: fresh(axis.var) for axis in node.iter_vars}
            return node._but(
                name_hint=state.unique(node.name_hint),
                iter_vars=tuple(axis._replace(var=axes[axis.var]) for axis in node.iter_vars),
                init=substitute(node.init, axes),
                body=substitute(node.body, axes),
                _key=object(),
            )
        return None

    body = check_bounds(impl).body
    if impl.buffers:  # Only a loop can hold them.
        body = (For(_dims.loop_index("u", 1), 0, 1, ForKind.SERIAL, body, buffers=impl.buffers),)
    return rewrite(substitute(body, sizes), rule)


def tensorize(
    state: State, block_or_loop: BlockRV | LoopRV | str, tensor_intrin: str, preserve_unit_iters: bool = True
) -> None:
    """Replace a nest of loops, or the inside of a block, by the intrinsic whose description it matches.

    "tvmlite.tile" is built in. It takes the loop over the rows of a product, around its columns and terms.
    """
    if tensor_intrin == TILE:
        path = state.loop_path(block_or_loop)  # type: ignore[arg-type]
        require_tile(path)
        state.replace(path, [path[-1]._but(annotations={**path[-1].annotations, "tensorize": TILE})])
        return
    intrinsic = TensorIntrin.get(tensor_intrin)
    assert intrinsic is not None
    if isinstance(block_or_loop, LoopRV):
        block_or_loop = blockize(state, block_or_loop, preserve_unit_iters)
    path = state.block_path(block_or_loop)
    try:
        match = Match(path[-1].body, intrinsic.desc)
    except ScheduleError as error:
        raise ScheduleError(f"{path[-1].name_hint} does not match {tensor_intrin!r}: {error}") from None
    if unknown := [size for size in intrinsic.desc._sizes if size not in match.sizes]:
        raise ScheduleError(f"the size {unknown[0]} of {tensor_intrin!r} is not the extent of a loop")
    regions: dict[Buffer, Any] = {
        own: match.regions[described] for described, own in zip(intrinsic.desc.params, intrinsic.impl.params)
    }

    def in_region(load: Load) -> Expr:
        buffer, start = regions[load.source]
        at = [*[0] * (len(start) - len(load.children)), *load.children]
        return buffer[[as_index(first) + index for first, index in zip(start, at)]]

    body = map_accesses(_instance(state, intrinsic.impl, match.sizes), regions, in_region)
    state.replace(path, [path[-1]._but(body=body)])
    state.coverage.pop(path[-1]._key, None)
    # A description may touch less than its parameters hold, so a region may stick out of its buffer.
    state.function = state.function._but(_trusted=state.function._trusted - {"accesses"})
    state.check(BlockRV._of(path[-1]))
