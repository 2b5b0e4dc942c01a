"""te's spelling of a schedule, which names tensors and axes where `tir.Schedule` names blocks and loops.

A stage records its steps, and `_replay` turns them into tir's primitives. Each step is tried out as it is
taken, so a bad one raises at once and changes nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tvmlite._messages import abridged, listed
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.arith._expr import Apply, Axis, Reduce, nodes_of
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, ScheduleError, UnsupportedError
from tvmlite.ir._module import IRModule
from tvmlite.te._prim_func import Translation
from tvmlite.te._replay import Arrangement, Replay, Step
from tvmlite.te._tensor import ComputeOp, Operation, Tensor, new_axis, stages_of
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._verify import made_safe
from tvmlite.tir.transform import _lower


def cannot_inline(op: Operation) -> bool:
    if not isinstance(op, ComputeOp):
        return True
    # An index check has to run whether or not anything reads its result.
    checks = any(node.name == "checked_index" for node in nodes_of(op.value, Apply))
    return checks or isinstance(op.value, Reduce)


def _count(factor: Any, nparts: Any = None) -> int:
    count = factor if nparts is None else nparts
    if (
        (factor is None) == (nparts is None)
        or not _dims.is_size(count)
        or isinstance(count, Dim)
        or count < 1
    ):
        raise ScheduleError("a split takes either factor or nparts, a whole number from 1")
    return int(count)


class Stage:
    """The loops of one tensor, outermost first in `leaf_iter_vars`."""

    def __init__(self, schedule: Schedule, tensor: Tensor) -> None:
        self._schedule, self._tensor = schedule, tensor
        self._now = Arrangement(tensor.op, (*tensor.op.axis, *tensor.op.reduce_axis))

    @property
    def op(self) -> Any:
        """What the stage computes. `cache_read`, `cache_write` and `rfactor` give it another formula."""
        return self._now.op

    @property
    def origin_op(self) -> Operation:
        """The operation of the tensor that this stage computes."""
        return self._tensor.op

    @property
    def leaf_iter_vars(self) -> list[Axis]:
        """The stage's loops after the steps so far, outermost first."""
        return list(self._now.loops)

    def __repr__(self) -> str:
        now = self._now
        if now.inlined or not now.loops:
            return f"<stage {self.op.name}{', inlined' * now.inlined}>"
        loops = listed(f"{now.marks.get(axis, '')} {axis.name}".lstrip() for axis in now.loops)
        place = f", inside {now.inside[1].name} of {now.inside[0].name}" if now.inside else ""
        return f"<stage {self.op.name}: {loops}{place}>"

    def _position(self, axis: Axis) -> int:
        for position, leaf in enumerate(self._now.loops):
            if leaf is axis:
                return position
        loops = ", ".join(leaf.name for leaf in self._now.loops) or "none"
        raise ScheduleError(
            f"{getattr(axis, 'name', axis)!r} is not a loop of {self.op.name} (its loops: {loops}). After "
            "split or fuse, use the axes that they return; after cache_write or rfactor, those of s[B].op."
        )

    def _change(self, **changes: Any) -> None:
        new = self._now._replace(**changes)
        self._schedule._try(self._tensor, new)
        self._now = new

    def _recount(self, step: Step) -> None:
        """Put the step's new loops for its old ones, whose marks go with them."""
        now, first, gone = self._now, self._position(step.old[0]), set(step.old)
        self._change(
            loops=(*now.loops[:first], *step.new, *now.loops[first + len(step.old) :]),
            steps=(*now.steps, step),
            marks={axis: mark for axis, mark in now.marks.items() if axis not in gone},
            intrinsic=None if now.intrinsic and now.intrinsic[0] in gone else now.intrinsic,
        )

    def split(self, parent: Axis, factor: int | None = None, nparts: int | None = None) -> tuple[Axis, Axis]:
        """Make one loop two: the inner of `factor` iterations, or the outer of `nparts`."""
        self._position(parent)
        count = _count(factor, nparts)
        factors = (None, count) if nparts is None else (count, None)
        outer, inner = (
            new_axis(f"{parent.name}.{side}", x or _dims.ceildiv(parent.extent, count), 0, parent.reduces)
            for side, x in zip(("outer", "inner"), factors)
        )
        self._recount(Step("split", (parent,), (outer, inner), factors))
        return outer, inner

    def fuse(self, *args: Axis) -> Axis:
        """Make neighbouring loops one."""
        positions = [self._position(axis) for axis in args]
        if not args or positions != list(range(positions[0], positions[0] + len(args))):
            raise ScheduleError("fuse takes neighbouring loops, outermost first; reorder them before")
        if len({axis.reduces for axis in args}) > 1:
            raise ScheduleError("a reduction's loop cannot be fused with one over the result")
        name = ".".join([*(axis.name for axis in args), "fused"])
        fused = new_axis(name, _dims.product(axis.extent for axis in args), reduces=args[0].reduces)
        self._recount(Step("fuse", args, (fused,)))
        return fused

    def reorder(self, *args: Axis) -> None:
        """Put these loops in this order, in the places that they hold now.

        Changing the order of a reduction's loops among themselves changes how a float sum rounds.
        """
        order = self.leaf_iter_vars
        for position, axis in zip(sorted(map(self._position, args)), args):
            order[position] = axis
        self._change(loops=tuple(order), steps=(*self._now.steps, Step("reorder", args)))

    def tile(self, x_parent: Axis, y_parent: Axis, x_factor: int, y_factor: int) -> tuple[Axis, ...]:
        """Split two loops and order them x_outer, y_outer, x_inner, y_inner, as `reorder` does."""
        if self._position(x_parent) == self._position(y_parent):
            raise ScheduleError("tile takes two different loops")
        before = self._now
        try:
            x_outer, x_inner = self.split(x_parent, x_factor)
            y_outer, y_inner = self.split(y_parent, y_factor)
            self.reorder(x_outer, y_outer, x_inner, y_inner)
        except ScheduleError:
            self._now = before
            raise
        return x_outer, y_outer, x_inner, y_inner

    def _mark(self, axis: Axis, primitive: str) -> None:
        self._position(axis)
        self._change(marks={**self._now.marks, axis: primitive})

    def unroll(self, var: Axis) -> None:
        """Write the loop's body out once for each iteration."""
        self._mark(var, "unroll")

    def vectorize(self, var: Axis) -> None:
        """Run the loop's iterations side by side, in the lanes of vectors."""
        self._mark(var, "vectorize")

    def parallel(self, var: Axis) -> None:
        """Share the loop's iterations among the threads."""
        self._mark(var, "parallel")

    def tensorize(self, var: Axis, tensor_intrin: str) -> None:
        """Run this loop, and those inside it, on the intrinsic that tir knows by this name."""
        self._position(var)
        self._change(intrinsic=(var, tensor_intrin))

    def compute_inline(self) -> None:
        """Give the tensor no buffer: compute each element where it is read."""
        if self._is_output or cannot_inline(self.op):
            raise ScheduleError(
                f"{self.op.name} cannot be inlined: results, inputs and reductions need a buffer"
            )
        self._now = self._now._replace(inlined=True, inside=None)

    def compute_at(self, parent: Stage, scope: Axis) -> None:
        """Compute the tensor in the loop `scope` of `parent`: in each iteration, just what that will read.

        Every other reader must end up inside that loop too, which `lower` checks.
        """
        schedule = self._schedule
        if not isinstance(parent, Stage) or parent._schedule is not schedule:
            raise ScheduleError("compute_at takes a stage of the same schedule: s[B].compute_at(s[C], axis)")
        parent._position(scope)
        if self._is_output or not isinstance(self.op, ComputeOp):
            raise ScheduleError(
                f"{self.op.name} cannot be computed in pieces: results, inputs and row kernels are whole"
            )
        if self not in post_order(parent, lambda x: [schedule[y] for y in x.op.input_tensors])[:-1]:
            raise ScheduleError(
                f"{parent.op.name} does not depend on {self.op.name}; give one of its readers"
            )
        self._change(inlined=False, inside=(parent._tensor, scope))

    def compute_root(self) -> None:
        """Undo `compute_at` or `compute_inline`: compute all of the tensor, before its readers."""
        self._change(inlined=False, inside=None)

    def bind(self, *_: Any, **__: Any) -> None:
        """Always raises UnsupportedError, since it is for GPUs. Use `parallel` or `vectorize`."""
        raise UnsupportedError("schedules have no bind, as there is no GPU target; use parallel or vectorize")

    @property
    def _is_output(self) -> bool:
        return self.origin_op in self._schedule.outputs

    def _restart(self, op: Operation) -> None:
        """Take another formula, and its plain loops."""
        self._now = Arrangement(op, (*op.axis, *op.reduce_axis), inside=self._now.inside)


_NewStage = Callable[[Replay], list[str]]


class Schedule:
    """A stage for each tensor that the outputs need: `schedule[tensor]`."""

    def __init__(self, outputs: Sequence[Tensor]) -> None:
        self.outputs = [tensor.op for tensor in outputs]
        self._stages = [Stage(self, tensor) for tensor in stages_of(outputs)]
        self._by_op = {stage.op: stage for stage in self._stages}
        self._added: dict[Tensor, _NewStage] = {}

    def __repr__(self) -> str:
        heading = f"Schedule of {listed(op.name for op in self.outputs)}:"
        return abridged("\n  ".join([heading, *map(repr, self._stages)]))

    def show(self, style: str | None = None, **options: Any) -> None:
        """Print the loops that the steps so far give, as TVMScript. The options are a PrimFunc's."""
        inputs = [stage._tensor for stage in self._stages if type(stage.op) is Operation]
        scheduled_function(self, [*inputs, *(op.output(0) for op in self.outputs)], "main").show(
            style, **options
        )

    @property
    def stages(self) -> list[Stage]:
        """A stage for each tensor of the schedule. `schedule[tensor]` gives one of them."""
        return list(self._stages)

    def __getitem__(self, key: Tensor | Operation) -> Stage:
        op = key.op if isinstance(key, Tensor) else key
        if not isinstance(op, Operation) or op not in self._by_op:
            raise InputError(f"{getattr(op, 'name', op)!r} is not part of this schedule")
        return self._by_op[op]

    def cache_read(self, tensor: Tensor, scope: str, readers: Any) -> Tensor:
        """A copy of `tensor`, which `readers` then read in its place. `scope` is "global" or "local"."""
        source = self[tensor]
        readers = [self[each] for each in (readers if isinstance(readers, list | tuple) else [readers])]
        if not readers:
            raise ScheduleError(f"cache_read needs a reader of {source.op.name}: s.cache_read(A, scope, [C])")
        for reader in readers:
            if not isinstance(reader.op, ComputeOp) or source._tensor not in set(reader.op.input_tensors):
                raise ScheduleError(f"the formula of {reader.op.name} does not read {source.op.name}")
        tensors, names = [x._tensor for x in readers], [f"ax{n}" for n in range(source._tensor.ndim)]
        step = functools.partial(Replay.cache_read, source=source._tensor, scope=scope, readers=tensors)
        cache = self._add(step, f"{source.op.name}.{scope}", names, self._stages.index(source) + 1)
        for reader in readers:
            reader._now = reader._now._replace(op=self._reread(reader, reader.op.reduce_axis))
        return cache

    def cache_write(self, tensor: Any, scope: str) -> Any:
        """A stage that computes `tensor`, whose own stage then copies it. `scope` is "global" or "local".

        The new tensor has an axis for each loop that the stage has over its result. Those loops start afresh.
        """
        if isinstance(tensor, list | tuple):
            return [self.cache_write(each, scope) for each in tensor]
        stage = self[tensor]
        if not isinstance(stage.op, ComputeOp):
            raise ScheduleError(f"{stage.op.name} has no formula to compute elsewhere; use cache_read")
        step = functools.partial(Replay.cache_write, stage=stage._tensor, scope=scope, arrangement=stage._now)
        axes: list[Axis | str] = [f"{x.name}.c" for x in stage.leaf_iter_vars if not x.reduces]
        axes += stage.op.reduce_axis
        cache = self._add(step, f"{stage.op.name}.{scope}", axes, self._stages.index(stage))
        stage._restart(self._reread(stage, []))
        return cache

    def rfactor(self, tensor: Tensor, axis: Axis, factor_axis: int = 0) -> Tensor:
        """A stage with a total for each value of the reduction's loop `axis`, which `tensor` then combines.

        That loop becomes the new tensor's axis number `factor_axis`, so it can be parallel or vectorized. A
        float sum rounds differently. The loops of `tensor` start afresh, from the axes of `s[tensor].op`.
        """
        stage = self[tensor]
        stage._position(axis)
        if not axis.reduces:
            raise ScheduleError(f"rfactor takes a loop of a reduction, and {axis.name} runs over the result")
        if not isinstance(factor_axis, int):
            raise ScheduleError(f"factor_axis is a whole number, not {factor_axis!r}")
        step = functools.partial(
            Replay.rfactor, stage=stage._tensor, arrangement=stage._now, axis=axis, position=factor_axis
        )
        names: list[Axis | str] = [each.name for each in stage.op.axis]
        names.insert(factor_axis % (len(names) + 1), axis.name)
        axes = [*names, *(each for each in stage.leaf_iter_vars if each.reduces and each is not axis)]
        partials = self._add(step, f"{stage.op.name}.rf", axes, self._stages.index(stage))
        stage._restart(self._reread(stage, [f"{axis.name}.v"]))
        return partials

    def _add(self, step: _NewStage, name: str, axes: Sequence[Axis | str], position: int) -> Tensor:
        replay = self._plain.copy()
        blocks = step(replay)
        tensor = replay.formula(blocks, name, axes).output(0)
        replay.adopt(tensor, blocks)
        self._plain, self._added[tensor], self._by_op[tensor.op] = replay, step, Stage(self, tensor)
        self._stages.insert(position, self[tensor])
        return tensor

    def _reread(self, stage: Stage, reduce_axis: Iterable[Axis | str]) -> Operation:
        """The formula of a stage whose block a step has changed."""
        op = self._plain.formula(
            self._plain.blocks[stage._tensor], stage.op.name, [*stage.op.axis, *reduce_axis]
        )
        op.tag, self._by_op[op] = stage.op.tag, stage
        return op

    @functools.cached_property
    def _plain(self) -> Replay:
        """Every stage in its plain loops, on which steps are tried out."""
        inputs = [stage._tensor for stage in self._stages if type(stage.op) is Operation]
        translation = Translation([*inputs, *(op.output(0) for op in self.outputs)], inputs)
        return Replay(translation, translation.function("main"))

    def _try(self, tensor: Tensor, arrangement: Arrangement) -> None:
        stages = {stage._tensor: stage._now for stage in self._stages} | {tensor: arrangement}
        if not any(each.inside for each in stages.values()):  # Then no stage bears on another.
            stages = {tensor: arrangement._replace(inlined=False)}
        self._plain.copy().arrange(stages, final=False)

    def _replayed(self, translation: Translation, function: PrimFunc) -> Replay:
        """All the steps, taken on `function`, which `translation` made."""
        for stage in translation.stages:
            self[stage]  # It raises for a tensor that has no stage.
        replay = Replay(translation, function)
        for tensor, step in self._added.items():
            replay.adopt(tensor, step(replay))
        replay.arrange({stage._tensor: stage._now for stage in self._stages})
        return replay


def create_schedule(ops: Any) -> Schedule:
    """The plain schedule of one or several results: a loop nest for each stage, in the order of its axes."""
    ops = ops if isinstance(ops, list | tuple) else [ops]
    if not all(isinstance(op, Operation | Tensor) for op in ops):
        raise InputError("create_schedule takes the ops of tensors, as in te.create_schedule(B.op)")
    return Schedule([op.output(0) if isinstance(op, Operation) else op for op in ops])


def scheduled_function(sch: Schedule, args: Any, name: str) -> PrimFunc:
    """The function of `args`, with its blocks in the loops that the schedule gives them."""
    return replay_of(sch, args, name).with_names_of_axes()._named(name)


def replay_of(sch: Schedule, args: Any, name: str) -> Replay:
    is_list = isinstance(args, list | tuple) and all(isinstance(arg, Tensor) for arg in args)
    if not (isinstance(sch, Schedule) and is_list):
        raise InputError(
            "lower takes a schedule and a list of tensors, as in tvm.lower(s, [A, B]), or a PrimFunc, or a "
            "module such as sch.mod"
        )
    if len(set(args)) < len(args) or not {op.output(0) for op in sch.outputs}.issubset(args):
        raise InputError("list each input and each result of the schedule once among the arguments")
    translation = Translation(args, [arg for arg in args if type(arg.op) is Operation])
    # Accesses are proved, or given their checks, while the indices are simple.
    return sch._replayed(translation, made_safe(translation.function(name)))


def lower(
    sch: Any, args: Sequence[Tensor] | None = None, name: str = "main", simple_mode: bool = False
) -> Any:
    """The loops that code is generated from. Print the result to read them, or give it to `tvm.build`.

    A te schedule with its list of tensors gives a PrimFunc, as does a PrimFunc. A module gives a module.
    """
    if not isinstance(sch, PrimFunc | IRModule):
        sch = scheduled_function(sch, args, name)
    elif args:
        raise InputError("only a te schedule takes a list of tensors; a PrimFunc has its own parameters")
    return _lower(sch) if isinstance(sch, IRModule) else _lower(IRModule({sch.name: sch}))[sch.name]
