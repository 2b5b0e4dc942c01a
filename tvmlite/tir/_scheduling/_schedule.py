"""`tir.Schedule`: the primitives as methods, each recorded, and undone if it fails."""

from __future__ import annotations

import copy
import functools
import inspect
import random
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

from tvmlite._messages import did_you_mean
from tvmlite._names import UnsupportedAttribute
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim
from tvmlite.errors import InputError, ScheduleError
from tvmlite.ir._display import Program
from tvmlite.ir._module import IRModule
from tvmlite.ir._types import flatten
from tvmlite.tir._dependence import check_loops
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling import (
    _blockize,
    _caches,
    _inlining,
    _layouts,
    _loops,
    _placement,
    _queries,
    _reductions,
    _sampling,
    _tensorize,
)
from tvmlite.tir._scheduling._layouts import IndexMap
from tvmlite.tir._scheduling._state import BlockRV, LoopRV, State
from tvmlite.tir._scheduling._steps import Formula, Instruction, as_data, map_values, new_symbol, with_values
from tvmlite.tir._scheduling._trace import Trace
from tvmlite.tir._verify import check_form, verified

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# TVM's primitives that are not here, by what to do instead.
_INSTEAD = {
    "it is for GPUs, and only the CPU is a target. Use parallel and vectorize": """bind read_at write_at
        reindex_cache_read reindex_cache_write set_axis_separator storage_align""",
    "use cache_read or cache_write": "cache_index cache_inplace reindex rolling_buffer set_scope",
    "split takes factors that do not divide, and transform_layout pads": """decompose_padding loop_partition
        pad_einsum""",
    "use transform_block_layout or accumulate_in": "reorder_block_iter_var unsafe_set_dtype",
    "a block's accesses are always read off its body": "unsafe_hide_buffer_access",
}
_WRITTEN_OUT = "get_block sample_categorical sample_compute_location sample_perfect_tile work_on"
_STEPS = set(_WRITTEN_OUT.split())


def _step(
    primitive: Callable[Concatenate[State, _Arguments], _Result],
) -> Callable[Concatenate[Schedule, _Arguments], _Result]:
    @functools.wraps(primitive)
    def method(self: Schedule, /, *args: Any, **kwargs: Any) -> _Result:
        return self._take(primitive, args, kwargs)

    state, *others = inspect.signature(primitive).parameters.values()
    vars(method)["__signature__"] = inspect.Signature([inspect.Parameter("self", state.kind), *others])
    _STEPS.add(primitive.__name__)
    return method


class Schedule(Program):
    """Rearranges the loops of a PrimFunc, a step at a time. No step changes what the function computes.

    Find a block and its loops, take steps on them, and compile the result, which is `mod`. A step that would
    be wrong raises ScheduleError and changes nothing. docs/loops.md explains the steps.

        sch = tir.Schedule(function)
        (i,) = sch.get_loops(sch.get_block("B"))
        outer, inner = sch.split(i, [None, 16])
        sch.vectorize(inner)
        kernel = tvm.build(sch.mod)

    `seed` fixes what the sampling steps draw. With `debug_mask="all"`, each step's result is verified afresh.
    """

    def __init__(
        self, mod: PrimFunc | IRModule, *, seed: int | None = None, debug_mask: str | int = "none"
    ) -> None:
        if not isinstance(mod, PrimFunc | IRModule):
            is_te = type(mod).__module__.startswith("tvmlite.te.")
            hint = "; te.create_prim_func makes one from tensors" * (is_te or isinstance(mod, list | tuple))
            given = "te " * is_te + type(mod).__name__
            raise InputError(f"a schedule takes a PrimFunc or a module, not a {given}{hint}")
        if debug_mask not in ("none", "all") and not isinstance(debug_mask, int):
            raise InputError(f"debug_mask is 'none' or 'all', not {debug_mask!r}")
        self._module = IRModule({"main": mod}) if isinstance(mod, PrimFunc) else mod.clone()
        self._states = {
            name: State(verified(each)) for name, each in self._module.items() if isinstance(each, PrimFunc)
        }
        if not self._states:
            raise InputError("the module has no PrimFunc to schedule; relax.transform.LegalizeOps makes them")
        self._name = next(iter(self._states)) if len(self._states) == 1 else "main"
        self._homes: dict[Any, str] = {}  # The function of each handle, if there are several.
        self._samples: dict[Dim, int | None] = {}
        self._verifies = debug_mask not in ("none", 0)
        self._draw: _sampling.Draw | None = None  # A tuner's, in place of chance.
        self.seed(seed)
        self.trace = Trace()

    @property
    def _state(self) -> State:
        return self._states[self._known(self._name)]

    @property
    def _function(self) -> PrimFunc:
        return self._state.function

    @property
    def mod(self) -> IRModule:
        """The module, with its functions as they now are."""
        module = self._module.clone()
        module.update({name: state.function for name, state in self._states.items()})
        return module

    @property
    def func_working_on(self) -> Any:
        """The global variable of the function in which blocks are found by name, or None."""
        return self._module.get_global_var(self._name) if self._name in self._states else None

    def work_on(self, func_name: str) -> None:
        """Find blocks by name in this function from now on."""
        self._name = self._known(func_name)
        self.trace.insts.append(Instruction("work_on", [func_name], {}, None))

    def seed(self, seed: int | None) -> None:
        """Fix what the sampling steps draw from here on. None or -1 leaves it to chance."""
        if seed is not None and not (_dims.is_size(seed) and not isinstance(seed, Dim)):
            raise InputError(f"a seed is a whole number, not {seed!r}")
        self._seed = None if seed in (None, -1) else int(seed)  # type: ignore[arg-type]

    def fork_seed(self) -> int:
        """A seed for another schedule, drawn from this one's."""
        return self._random().randrange(1, 2**31)

    def copy(self) -> Schedule:
        """A schedule that goes on from here, and leaves this one alone. Handles work in both."""
        other = copy.copy(self)
        other._states, other._homes, other._samples = (
            dict(self._states),
            dict(self._homes),
            dict(self._samples),
        )
        other.trace, other._seed = Trace(self.trace.insts), None if self._seed is None else self.fork_seed()
        return other

    def get(self, rand_var_or_sref: BlockRV | LoopRV | Dim) -> Any:
        """The block or the loop itself, or the value of a sampled number."""
        handle: Any = rand_var_or_sref
        if _dims.is_size(handle):
            return self._resolved(handle)
        return _queries.node_of(self._states[self._home([handle])], handle)

    def __str__(self) -> str:
        """The module, and the steps that led to it."""
        program = self._function if len(self._module.functions) == 1 else self.mod
        return "\n".join([str(program), *(f"# {line}" for line in self.trace.as_python())])

    show = Program.show

    def _known(self, name: Any) -> str:
        if not isinstance(name, str) or name not in self._states:
            raise ScheduleError(
                f"the module has no PrimFunc {name!r}; give work_on one of: {', '.join(self._states)}"
            )
        return name

    def _home(self, arguments: Sequence[Any]) -> str:
        """The function that a step with these arguments concerns."""
        handles = (x for x in flatten(arguments) if isinstance(x, BlockRV | LoopRV)) if self._homes else ()
        return self._known(next((self._homes[x] for x in handles if x in self._homes), self._name))

    def _random(self) -> random.Random:
        generator = random.Random(self._seed)
        self._seed = None if self._seed is None else generator.getrandbits(63) + 1
        return generator

    def _resolved(self, value: Any) -> Any:
        """An argument as a primitive takes it."""
        if isinstance(value, Formula):
            return IndexMap(with_values(value, self._samples))
        if not isinstance(value, Dim) or value in self._samples:
            return self._samples[value] if isinstance(value, Dim) else value
        if any(self._samples.get(atom.dim, 0) is None for atom in _dims.symbols_in([value])):
            raise ScheduleError("the first factor of a loop of symbolic extent has no value to compute with")
        return _dims.substitute(value, self._samples)

    def _take(
        self, primitive: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any], home: Any = None
    ) -> Any:
        """Run a primitive on a copy of the state, which replaces the state only if it succeeds."""
        inputs, attrs = (
            map_values(list(args), as_data),
            {k: map_values(x, as_data) for k, x in kwargs.items()},
        )
        try:
            home = self._home([*inputs, *attrs.values()]) if home is None else self._known(home)
            state = self._states[home].copy()
            outputs = primitive(
                state,
                *map_values(inputs, self._resolved),
                **{key: map_values(value, self._resolved) for key, value in attrs.items()},
            )
            if self._verifies:
                check_form(state.function)
                check_loops(state.function.body, state.apart)
        except ScheduleError as error:
            raise ScheduleError(f"{primitive.__name__}: {error}") from None
        self._states[home] = state
        self.trace.insts.append(step := Instruction(primitive.__name__, inputs, attrs, outputs))
        if len(self._states) > 1:
            self._homes.update(dict.fromkeys(step._results, home))
        return list(outputs) if isinstance(outputs, list) else outputs

    def _sample(self, primitive: Callable[..., tuple[Any, Any]], *args: Any, **kwargs: Any) -> Any:
        """Take a sampling step, and record its decision. The numbers that it gives are symbols."""
        decided = {}

        def by_chance(weights: Sequence[float]) -> int:
            return self._random().choices(range(len(weights)), weights)[0]

        def as_variable(value: Any) -> Any:
            if isinstance(value, LoopRV):
                return value
            self._samples[symbol := new_symbol(f"v{len(self._samples)}")] = value
            return symbol

        @functools.wraps(primitive)
        def sample(state: State, *args: Any, **kwargs: Any) -> Any:
            decided["decision"], values = primitive(state, self._draw or by_chance, *args, **kwargs)
            return map_values(values, as_variable)

        outputs = self._take(sample, args, kwargs)
        self.trace.insts[-1].attrs.update(decided)
        return outputs

    def _method(self, name: str) -> Callable[..., Any]:
        """The method for a step of a trace."""
        if name not in _STEPS:
            raise ScheduleError(f"there is no such step.{did_you_mean(name, _STEPS)}")
        return getattr(self, name)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_"):  # `copy` asks for some, and a suggestion takes long to find.
                raise AttributeError(name)
            for advice, names in _INSTEAD.items():
                if name in names.split():
                    raise UnsupportedAttribute(f"Schedule.{name} is not supported: {advice}.")
            raise AttributeError(f"a schedule has no {name!r}.{did_you_mean(name, _STEPS)}")

    def sample_perfect_tile(
        self, loop: LoopRV, n: int, max_innermost_factor: int = 16, decision: Sequence[int] | None = None
    ) -> list[Dim]:
        """Draw `n` factors whose product is the loop's extent, for `split`.

        The outer factors of a `decision` give way if they do not fit. A symbolic extent stays in the first.
        """
        limits = {"n": n, "max_innermost_factor": max_innermost_factor}
        return self._sample(_sampling.sample_perfect_tile, loop, **limits, decision=decision)

    def sample_categorical(
        self, candidates: Sequence[int], probs: Sequence[float], decision: int | None = None
    ) -> Dim:
        """Draw one of `candidates`. A `decision` is its position."""
        return self._sample(
            _sampling.sample_categorical, candidates=candidates, probs=probs, decision=decision
        )

    def sample_compute_location(self, block: BlockRV | str, decision: int | None = None) -> LoopRV:
        """Draw a place for `compute_at`: inlined (-2), where it is (-1), or a loop of its first consumer."""
        return self._sample(_sampling.sample_compute_location, block, decision=decision)

    def get_block(self, name: str, func_name: str | None = None) -> BlockRV:
        """The block of this name, in the function that is being worked on or in `func_name`."""
        named = {} if func_name is None else {"func_name": func_name}
        return self._take(_queries.get_block, [name], named, home=func_name)

    get_sblock = get_block
    get_loops = _step(_queries.get_loops)
    get_child_blocks = _step(_queries.get_child_blocks)
    get_producers = _step(_queries.get_producers)
    get_consumers = _step(_queries.get_consumers)
    get_output_blocks = _step(_queries.get_output_blocks)

    split = _step(_loops.split)
    fuse = _step(_loops.fuse)
    reorder = _step(_loops.reorder)
    merge = _step(_loops.merge)
    add_unit_loop = _step(_loops.add_unit_loop)
    parallel = _step(_loops.parallel)
    vectorize = _step(_loops.vectorize)
    unroll = _step(_loops.unroll)
    annotate = _step(_loops.annotate)
    unannotate = _step(_loops.unannotate)

    compute_at = _step(_sampling.compute_at)
    reverse_compute_at = _step(_placement.reverse_compute_at)
    compute_inline = _step(_inlining.compute_inline)
    reverse_compute_inline = _step(_inlining.reverse_compute_inline)
    auto_inline = _step(_inlining.auto_inline)

    cache_read = _step(_caches.cache_read)
    cache_write = _step(_caches.cache_write)
    cache_operand = _step(_caches.cache_operand)
    decompose_reduction = _step(_reductions.decompose_reduction)
    rfactor = _step(_reductions.rfactor)
    accumulate_in = _step(_reductions.accumulate_in)
    transform_layout = _step(_layouts.transform_layout)
    transform_block_layout = _step(_layouts.transform_block_layout)
    blockize = _step(_blockize.blockize)
    tensorize = _step(_tensorize.tensorize)
