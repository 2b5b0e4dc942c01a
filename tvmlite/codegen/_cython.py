"""A lowered loop function to Cython, in one walk.

A kernel is a `def` that takes typed memoryviews. Each of its statements, and each parallel loop inside one,
is a `cdef` function over pointers. That of a parallel loop does piece `part` of `parts`, and the
threads of a `prange` take those in turn. A small buffer in a loop is on the stack; for any other the
caller supplies scratch memory.
"""

import contextlib
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Atom, Size
from tvmlite.arith._dtypes import TABLE, c_type
from tvmlite.arith._expr import Expr, Index, Load, substitute
from tvmlite.arith._intervals import loops_in
from tvmlite.codegen import _tile_call
from tvmlite.codegen._scalars import call, enclosed, is_literal
from tvmlite.codegen._vectors import VectorLoop
from tvmlite.codegen._work import is_worth_sharing, work_of
from tvmlite.codegen._writer import BAD_INDEX, Shared, Writer
from tvmlite.errors import ScheduleError
from tvmlite.runtime._aligned import ALIGNMENT
from tvmlite.runtime._code import NAME, KernelSource
from tvmlite.tir._lowering._speculation import is_unlikely
from tvmlite.tir._nodes import (
    Buffer,
    BufferStore,
    Evaluate,
    For,
    ForKind,
    IfThenElse,
    PrimFunc,
    RowCall,
    Stmt,
    walk,
)
from tvmlite.tir._offsets import flattened, offset_of
from tvmlite.tir._scheduling._state import digits_of
from tvmlite.tir._tile import TILE, tile_in

SELDOM = "  # Seldom."
_LARGEST_ON_STACK, _MOST_ON_STACK = 4096, 1 << 16  # Bytes of one buffer, and of all.
_UNROLLED_BY_C = 16  # The longest loop that gcc unrolls before it vectorises.
# Lines are wrapped before a kernel has its name, so as if for one this much longer than the placeholder.
_ROOM_FOR_NAME = 30


class Scratch(NamedTuple):
    size: Size
    per_thread: bool


class Kernel(Shared):
    """`def name(inputs..., results..., scratch..., sizes..., threads)`, over flat arrays."""

    def __init__(self, function: PrimFunc, inputs: Sequence[Buffer], results: Sequence[Buffer]) -> None:
        super().__init__()
        self.inputs, self.functions, self.stack_bytes = set(inputs), list[str](), 0
        self.scratch = {buffer: Scratch(_dims.larger(0, buffer.size), False) for buffer in function.buffers}
        for number, buffer in enumerate(inputs):
            self.name(buffer, f"p{number}")
        for number, buffer in enumerate(results):
            self.name(buffer, "out" if len(results) == 1 else f"out{number}")
        entry = _Function(self, has_gil=True)
        for statement in function.body:
            entry.call_for(statement)
        self.scratch = {buffer: each for buffer, each in self.scratch.items() if buffer in entry.outside}
        self.sizes = [thing.dim for thing in entry.outside if isinstance(thing, Atom)]
        parameters = [
            f"{'const ' * (x in self.inputs)}{entry.use(c_type(x.dtype))}[::1] {entry.buffer(x)}"
            for x in (*inputs, *results, *self.scratch)
        ]
        parameters += [f"Py_ssize_t {entry.size(size)}" for size in self.sizes]
        lines = [_wrapped(f"def {NAME}(", [*parameters, "int threads"], "):")]
        if BAD_INDEX in entry.outside:
            lines.append(f"    cdef {entry.use('int64_t')}[2] {BAD_INDEX} = [0, -1]")
        definition = "\n".join([*lines, *entry.lines()])
        needs = sorted(self.needs, key=lambda need: need if need.startswith("from ") else "~")
        self.source = KernelSource(tuple(needs), "\n\n\n".join(self.functions), definition)


def _wrapped(before: str, items: Sequence[str], after: str, indent: str = "") -> str:
    text = ", ".join(item.replace(" ", "\0") for item in items)
    if len(indent + before + text + after) > 110 - _ROOM_FOR_NAME:
        lines = textwrap.wrap(text, 100, break_long_words=False, break_on_hyphens=False)
        text = "".join(f"\n{indent}    {line}" for line in lines) + f"\n{indent}"
    return (before + text + after).replace("\0", " ")


class _Function(Writer):
    def __init__(self, kernel: Kernel, has_gil: bool = False, is_shared: bool = False) -> None:
        super().__init__(kernel)
        self.kernel, self.has_gil, self.is_shared = kernel, has_gil, is_shared
        self.per_thread: set[Buffer] = set()

    def call_for(self, statement: Stmt) -> None:
        """Write a function for `statement`, and call it."""
        callee = _Function(self.kernel, is_shared=is_worth_sharing(statement))
        callee.statements([statement])
        number = len(self.kernel.functions)
        name = f"{NAME}_loops{number or ''}"
        outside = sorted(callee.outside, key=lambda thing: not isinstance(thing, Buffer))
        parameters = [*map(callee.parameter, outside), *["int part", "int parts"] * callee.is_shared]
        header = _wrapped(f"cdef void {name}(", parameters, ") noexcept nogil:")
        self.kernel.functions.append("\n".join([header, *callee.lines()]))

        def invoke(*shares: str, thread: str | None = None) -> None:
            starts = dict.fromkeys(callee.per_thread, thread)
            arguments = [*(self.argument(thing, starts.get(thing)) for thing in outside), *shares]
            self.line(_wrapped(f"{name}(", arguments, ")", "    " * self.depth))

        if callee.is_shared:
            self.variables |= {"part": "int", "parts": "int", "piece": "int", "team": self.use("Team")}
            work, threads = self.size(work_of([statement])), self.argument("threads")
            self.line(f"parts = {self.use('form_team')}(&team, {work}, {threads})")
            with self.indented("if parts > 1:"):
                options = f'{"nogil=True, " * self.has_gil}num_threads=parts, schedule="static"'
                with self.indented(f"for part in {self.use('prange')}(parts, {options}):"):
                    self.line(f"{self.use('clock_in')}(&team)")
                    self.line(take := f"piece = {self.use('next_piece')}(&team, part)")
                    with self.indented("while piece >= 0:"):
                        invoke("piece", "team.pieces", thread="part")
                        self.line(take)
                    self.line(f"{self.use('clock_out')}(&team)")
                self.line(f"{self.use('review_team')}(&team)")
        with contextlib.ExitStack() as stack:
            for header in ["else:"] * callee.is_shared + ["with nogil:"] * self.has_gil:
                stack.enter_context(self.indented(header))
            invoke(*("0", "1") * callee.is_shared)
        if self.has_gil and BAD_INDEX in callee.outside:
            with self.indented(f"if {BAD_INDEX}[1] >= 0:"):
                self.line(f"raise IndexError({BAD_INDEX}[0], {BAD_INDEX}[1])")

    def parameter(self, thing: Any) -> str:
        if isinstance(thing, Buffer):
            access = "reads" if thing in self.kernel.inputs else "writes"
            return f"{self.use(f'{access}_{c_type(thing.dtype)}')} {self.buffer(thing)}"
        if isinstance(thing, Atom):
            return f"Py_ssize_t {self.atom(thing)}"
        return f"{self.use('int64_t')}* {thing}" if thing == BAD_INDEX else f"int {thing}"

    def argument(self, thing: Any, part: str | None = None) -> str:
        if isinstance(thing, Buffer):
            start = f"{part} * {enclosed(self.size(self.kernel.scratch[thing].size))}" if part else "0"
            return f"&{self.buffer(thing)}[{start}]"
        if isinstance(thing, Atom):
            return self.atom(thing)
        self.outside[thing] = None
        return thing

    def declare(self, buffer: Buffer) -> None:
        """Find memory for a buffer of a loop."""
        if buffer in self.owned:  # Each version of a loop declares it.
            return
        size, itemsize = _dims.larger(0, buffer.size), TABLE[buffer.dtype].bits // 8
        room = min(_LARGEST_ON_STACK, _MOST_ON_STACK - self.kernel.stack_bytes)
        if isinstance(size, int) and size * itemsize <= room and buffer not in self.kernel.scratch:
            self.kernel.stack_bytes += size * itemsize
            self.owned.add(buffer)
            name = self.kernel.name(buffer, "local")
            self.variables[name] = f"{self.use(c_type(buffer.dtype))}[{max(1, size)}]"
            return
        line = ALIGNMENT // itemsize  # Threads must not share a cache line.
        was_shared = buffer in self.kernel.scratch and self.kernel.scratch[buffer].per_thread
        self.kernel.scratch[buffer] = Scratch(_dims.ceildiv(size, line) * line, self.is_shared or was_shared)
        if self.is_shared:
            self.per_thread.add(buffer)

    def value(self, root: Expr) -> str:
        return self.expression(flattened(root))

    def statements(self, body: Iterable[Stmt]) -> None:
        for statement in body:
            match statement:
                case For():
                    self.loop(statement)
                case BufferStore():
                    value = self.value(statement.value)
                    self.line(f"{self.value(statement._targets[0])} = {value}")
                case IfThenElse():
                    self.choice(statement)
                case RowCall():
                    self.row_call(statement, statement.source, statement.target, 1)
                case Evaluate():
                    self.line(
                        f"{self.variable('t', c_type(statement.value.dtype))} = {self.value(statement.value)}"
                    )

    def choice(self, statement: IfThenElse) -> None:
        if is_literal(condition := statement.condition):
            is_true = condition.size if isinstance(condition, Index) else condition.value  # type: ignore[attr-defined]
            self.statements(statement.then_case if is_true else statement.else_case)
            return
        loads = (load for each in walk(statement._children) for load in each._loads)
        with self.indented(
            self.guard(condition, self.value(condition), loads) + SELDOM * is_unlikely(condition)
        ):
            self.statements(statement.then_case)
        if statement.else_case:
            with self.indented("else:"):
                self.statements(statement.else_case)

    def loop(self, loop: For) -> None:
        if (is_shared := is_worth_sharing(loop)) and not self.is_shared:
            self.call_for(loop)
            return
        if self.as_tile(loop) or self.as_rows(loop):
            return
        for buffer in loop.buffers:
            self.declare(buffer)
        if loop.annotations.get("prefetch"):
            self.prefetch(loop)
        (atom,) = _dims.atoms_in([loop.loop_var])
        name = self.kernel.name(atom, _name_for(loop, atom))
        self.variables[name] = "Py_ssize_t"
        vectors = VectorLoop.of(loop) if loop.kind == ForKind.VECTORIZED else None
        count, step = loop.extent, vectors.lanes if vectors else 1
        is_short = isinstance(count, int) and (count <= _UNROLLED_BY_C or loop.kind == ForKind.UNROLLED)

        def iteration() -> None:
            with self.iteration(atom, is_short):
                vectors.write(self) if vectors else self.statements(loop.body)

        if isinstance(count, int) and (loop.kind == ForKind.UNROLLED or (count == step and not is_shared)):
            for first in range(0, count, step):
                self.line(f"{name} = {first}")
                iteration()
            return
        bounds = [self.size(count)] if step == 1 else ["0", self.size(count), str(step)]
        if is_shared:
            bounds = [call(self.use("share"), *bounds, part, "parts") for part in ("part", "part + 1")]
        with self.indented(f"for {name} in range({', '.join(bounds)}):"):
            iteration()

    def prefetch(self, loop: For) -> None:
        """Ask for the memory that lies a little beyond each unbroken stretch that the loop reads."""
        nest = list(walk([loop]))
        counts = {x.loop_var: x.extent for x in nest if isinstance(x, For)}
        loads = (x for statement in nest for x in statement._loads if x.source not in self.owned)
        for buffer, offset in dict.fromkeys((load.source, offset_of(load)) for load in loads):
            if offset is not None and (run := digits_of(offset, list(counts))) and run.finest is not None:
                count = _dims.product(counts[x] for x in loops_in([offset]) if x in counts)
                if counts.keys().isdisjoint(loops_in([count, run.start])):
                    size = self.size(count * (TABLE[buffer.dtype].bits // 8))
                    self.line(call(self.use("fetch_ahead"), self.address(buffer, run.start), size))

    def as_tile(self, loop: For) -> bool:
        if loop.annotations.get("tensorize") != TILE:
            return False
        try:
            function, buffers, arguments = _tile_call.call_for(tile_in(loop))
        except ScheduleError:  # A later step or pass changed it. Its own loops give the same bits.
            return False
        for buffer, filling in buffers:
            self.kernel.name(buffer, buffer.name)
            self.declare(buffer)
            if filling:
                self.loop(filling)
        texts = [
            "NULL" if x is None else self.address(*x) if isinstance(x, tuple) else self.size(x)
            for x in arguments
        ]
        self.line(_wrapped(f"{self.use(function)}(", texts, ")", "    " * self.depth))
        return True

    def as_rows(self, loop: For) -> bool:
        """One call of a row kernel for a nest of loops over rows that follow one another."""
        loops, statement = list[For](), loop
        while isinstance(statement, For) and len(statement.body) == 1 and not statement.buffers:
            loops, (statement,) = [*loops, statement], statement.body  # type: ignore[assignment]
        if not isinstance(statement, RowCall) or any(map(is_worth_sharing, loops)):
            return False
        variables, rows = [each.loop_var for each in loops], 1
        offsets = [offset_of(statement.source), offset_of(statement.target)]
        if statement.source.source is statement.target.source or not set(variables).isdisjoint(
            loops_in([statement.length, *(each.extent for each in loops)])
        ):
            return False
        for each in reversed(loops):
            if any(
                x is None or _dims.stride_of(x, each.loop_var) != rows * statement.length for x in offsets
            ):
                return False
            rows *= _dims.larger(0, each.extent)  # type: ignore[assignment]
        first = dict.fromkeys(variables, 0)
        self.row_call(
            statement, substitute(statement.source, first), substitute(statement.target, first), rows
        )
        return True

    def row_call(self, statement: RowCall, source: Load, target: Load, rows: Size) -> None:
        self.kernel.needs[statement.kernel.source] = None
        addresses = [f"&{self.value(source)}", f"&{self.value(target)}"]
        self.line(call(statement.kernel.name, *addresses, self.size(rows), self.size(statement.length)))


def _name_for(loop: For, variable: Atom) -> str:
    letter = variable.name.replace(".", "_").partition("_")[0].rstrip("0123456789")
    usual = {ForKind.PARALLEL: "task", ForKind.VECTORIZED: "lane"}
    return usual.get(loop.kind) or (letter if letter in ("i", "j", "k", "m", "n", "run") else "i")
