"""The loop IR: buffers, loops, blocks and the function that holds them. Nodes are immutable.

A loop's variable is a symbol of `arith` that knows its range, so indices simplify as they are built. A block
names the axes of what it computes and binds them to the loops around it. Its body speaks only of those axes,
which is why a schedule can change the loops and leave the body alone.
"""

from __future__ import annotations

import enum
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Shape, Size
from tvmlite.arith._dtypes import INTEGERS
from tvmlite.arith._expr import Const, Expr, Index, Load, as_expr, as_index, const, nodes_of
from tvmlite.arith._facts import Fact
from tvmlite.arith._lazy import lazy
from tvmlite.errors import TypeCheckError
from tvmlite.ir._attrs import Attachment, Statement
from tvmlite.ir._script import Scriptable
from tvmlite.ir._types import TensorType

MAX_NESTING = 64  # Of loops, blocks and ifs, in a script or after a step of a trace.


@dataclass(frozen=True, eq=False, repr=False)
class Buffer:
    """A row-major array. A "local" one is meant for registers; it is otherwise the same as a "global" one."""

    name: str
    shape: Shape
    dtype: str
    scope: str = "global"

    @property
    def size(self) -> Size:
        """The number of elements."""
        return _dims.product(self.shape)

    def __getitem__(self, indices: Any) -> Load:
        indices = indices if isinstance(indices, tuple | list) else (indices,)
        if len(indices) != len(self.shape):
            raise TypeCheckError(
                f"{self.name} has {len(self.shape)} axes, but was given {len(indices)} indices"
            )
        return Load(tuple([x if type(x) is Index else as_index(x) for x in indices]), self.dtype, self)

    def __repr__(self) -> str:
        return f"{self.name}: {TensorType(self.shape, self.dtype)}"

    __iter__ = None


def bound_of(variable: Size) -> Size:
    """The number of values of a loop's or a block's variable."""
    return _dims.leaves_of(variable)[0].bound  # type: ignore[return-value]


def name_of(variable: Size) -> str:
    return _dims.leaves_of(variable)[0].name


class Stmt(Statement, Scriptable):
    """A statement. `_parts` names its fields that hold statements, each as a tuple."""

    _parts: ClassVar[tuple[str, ...]] = ()

    def _but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        copy = object.__new__(type(self))
        vars(copy).update({name: vars(self)[name] for name in self.__dataclass_fields__}, **changes)  # type: ignore[attr-defined]
        return copy

    @lazy
    def _children(self) -> list[Stmt]:
        return [child for part in self._parts for child in getattr(self, part)]

    @lazy
    def _keys(self) -> frozenset[object]:
        """What schedules know the blocks and loops in it by."""
        own = [getattr(self, name) for name in ("_key", "loop_var") if hasattr(self, name)]
        return frozenset(own).union(*[child._keys for child in self._children])

    @property
    def _inputs(self) -> Sequence[Expr]:
        """The expressions that it evaluates itself."""
        return ()

    @property
    def _targets(self) -> Sequence[Load]:
        return ()

    @lazy
    def _loads(self) -> list[Load]:
        roots = [*self._inputs, *(index for target in self._targets for index in target.children)]
        return [load for root in roots for load in nodes_of(root, Load)]

    @lazy
    def _read(self) -> dict[Buffer, None]:
        """The buffers that it, or anything in it, reads: a set in order of first use."""
        inside = (buffer for child in self._children for buffer in child._read)
        return dict.fromkeys([*(load.source for load in self._loads), *inside])

    @lazy
    def _written(self) -> dict[Buffer, None]:
        inside = (buffer for child in self._children for buffer in child._written)
        return dict.fromkeys([*(target.source for target in self._targets), *inside])

    def _uses(self, buffer: Buffer) -> bool:
        return buffer in self._read or buffer in self._written

    def _script(self, name: str | None = None) -> str:
        from tvmlite.tir._printer import script_of  # It imports these nodes, and so does the next.

        return script_of(self, name)

    def _rows(self, map_free_vars: bool) -> list[tuple[int, Any]]:
        from tvmlite.tir._structural import rows_of

        return rows_of(self, map_free_vars)

    def _excerpt(self, place: int) -> str:
        from tvmlite.tir._structural import excerpt

        return excerpt(self, place)

    def __str__(self) -> str:
        return self._script()


Body: TypeAlias = tuple[Stmt, ...]


def as_body(statements: Stmt | Iterable[Stmt] | None) -> Body:
    return (statements,) if isinstance(statements, Stmt) else tuple(statements or ())


class Count(int):
    """A loop's extent when it is a number. To users' passes it is an `IntImm`."""

    __slots__ = ()
    value = property(int)


def as_size(value: Any) -> Size:
    if isinstance(value, Index | Const) and value.dtype in INTEGERS:
        value = value.size if isinstance(value, Index) else value.value
    if not _dims.is_size(value):
        raise TypeCheckError(f"expected a whole number, or arithmetic on loops and sizes, not {value!r}")
    return value if isinstance(value, Dim) else int(value)


class ForKind(enum.StrEnum):
    """How a loop runs: in order, shared among threads, in the lanes of vectors, or written out."""

    SERIAL = "serial"
    PARALLEL = "parallel"
    VECTORIZED = "vectorized"
    UNROLLED = "unrolled"


@dataclass(frozen=True, eq=False, repr=False, init=False)
class For(Stmt):
    """A loop from 0 to `extent`. Each iteration has fresh memory of its own for `buffers`."""

    loop_var: Dim
    extent: Size
    kind: ForKind
    body: Body
    annotations: Mapping[str, Any]
    buffers: tuple[Buffer, ...]
    _parts = ("body",)
    min = Count(0)

    def __init__(
        self,
        loop_var: Dim,
        min: Size,
        extent: Size,
        kind: ForKind | str,
        body: Stmt | Iterable[Stmt],
        *,
        annotations: Mapping[str, Any] | None = None,
        buffers: Iterable[Buffer] = (),
    ) -> None:
        body, min, extent = as_body(body), as_size(min), as_size(extent)
        if (atom := _dims.as_atom(loop_var) if isinstance(loop_var, Dim) else None) is None or atom.function:
            raise TypeCheckError(f"a loop's variable comes from te.var or tir.Var; {loop_var!r} is not one")
        if min != 0 or bound_of(loop_var) != extent:  # Its symbol must know its range.
            from tvmlite.tir._rewrite import substitute

            given, loop_var = loop_var, _dims.loop_index(name_of(loop_var), extent)
            body = substitute(body, {given: loop_var + min})
        vars(self).update(loop_var=loop_var, extent=_counted(extent), kind=ForKind(kind), body=body)
        vars(self).update(annotations=dict(annotations or ()), buffers=tuple(buffers))

    def _but(self, **changes: Any) -> Self:
        return super()._but(**changes | {"extent": _counted(changes.get("extent", self.extent))})


def _counted(extent: Size) -> Size:
    return Count(extent) if type(extent) is int else extent


def nest(variables: Sequence[Dim], body: Iterable[Stmt]) -> Body:
    """Serial loops over each variable's range, outermost first."""
    for variable in reversed(variables):
        body = [For(variable, 0, bound_of(variable), ForKind.SERIAL, body)]
    return tuple(body)


class IterVar(NamedTuple):
    """An axis of a block, and its `value` in terms of the loops around the block."""

    var: Dim
    value: Size
    reduces: bool = False

    @property
    def extent(self) -> Size:
        return bound_of(self.var)


@dataclass(frozen=True, eq=False, repr=False)
class Block(Stmt):
    """One instance of a computation. It is skipped unless every size in `where` is 0 or more.

    `init` runs once for each value of the spatial axes, before the outermost loop that gives a reduction axis
    its value. So an empty reduction is initialised too.
    """

    name_hint: str
    iter_vars: tuple[IterVar, ...]
    body: Body
    init: Body = ()
    where: tuple[Size, ...] = ()
    annotations: Mapping[str, Any] = field(default_factory=dict)
    _key: object = field(default_factory=object)  # The same in every rewritten form of the block.
    _parts = ("init", "body")

    @property
    def _spatial(self) -> list[IterVar]:
        return [axis for axis in self.iter_vars if not axis.reduces]

    @property
    def _reducing(self) -> list[IterVar]:
        return [axis for axis in self.iter_vars if axis.reduces]


@dataclass(frozen=True, eq=False, repr=False)
class BufferStore(Stmt):
    """The statement `buffer[indices] = value`."""

    buffer: Buffer
    value: Expr
    indices: tuple[Expr, ...]

    def __post_init__(self) -> None:
        value = self.value if isinstance(self.value, Expr) else const(self.value, self.buffer.dtype)
        vars(self).update(value=value, indices=tuple(map(as_index, self.indices)))

    @lazy
    def _targets(self) -> Sequence[Load]:
        return (self.buffer[self.indices],)

    @property
    def _inputs(self) -> Sequence[Expr]:
        return (self.value,)


def store(target: Load, value: Expr) -> BufferStore:
    return BufferStore(target.source, value, target.children)


@dataclass(frozen=True, eq=False, repr=False)
class IfThenElse(Stmt):
    """A statement that runs `then_case` if `condition` holds, and otherwise `else_case`."""

    condition: Expr
    then_case: Body
    else_case: Body = ()
    _parts = ("then_case", "else_case")

    def __post_init__(self) -> None:
        sides = {part: as_body(getattr(self, part)) for part in self._parts}
        vars(self).update(sides, condition=as_expr(self.condition))

    @property
    def _inputs(self) -> Sequence[Expr]:
        return (self.condition,)


@dataclass(frozen=True, eq=False, repr=False)
class RowCall(Stmt):
    """A `mathlib` kernel, such as softmax, on a row of `length` elements from `source` on, into `target`."""

    kernel: Any
    source: Load
    target: Load
    length: Size

    @property
    def _inputs(self) -> Sequence[Expr]:
        return (self.source,)

    @property
    def _targets(self) -> Sequence[Load]:
        return (self.target,)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluate(Stmt):
    """An expression whose value is dropped: a check, such as `in_range`."""

    value: Expr

    def __post_init__(self) -> None:
        vars(self).update(value=as_expr(self.value))

    @property
    def _inputs(self) -> Sequence[Expr]:
        return (self.value,)


@dataclass(frozen=True, eq=False, repr=False)
class PrimFunc(Stmt, Attachment):
    """A function of loops. The caller passes an array for each of `params`; `buffers` are its own.

    The attribute "result_shapes" gives its results the shapes that callers see, of as many elements.
    """

    params: tuple[Buffer, ...]
    body: Body
    buffers: tuple[Buffer, ...] = ()
    attrs: Mapping[str, Any] = field(default_factory=dict)
    name: str = "main"
    facts: tuple[Fact, ...] = ()  # What it assumes about its symbolic sizes. Each call checks them.
    # What need not be proved again: "loops" if its bindings and marked loops are valid, "accesses" if all of
    # those are in bounds. Built-in ops have both, and schedules keep them. "plain": each block has a nest of
    # loops to itself, as `te.create_prim_func` wrote it.
    # "extents": none is negative, which the type rules of built-in ops see to.
    _trusted: frozenset[str] = frozenset()
    _parts = ("body",)

    @property
    def _results(self) -> list[Buffer]:
        return [param for param in self.params if param in self._written]

    @property
    def _operands(self) -> list[Buffer]:
        return [param for param in self.params if param not in self._written]

    def _types(self) -> dict[Buffer, TensorType]:
        """The type of the array that a caller passes for each parameter."""
        shapes = dict(zip(self._results, self.attrs.get("result_shapes", ())))
        return {param: TensorType(shapes.get(param, param.shape), param.dtype) for param in self.params}

    @lazy
    def _sizes(self) -> list[Dim]:
        """The symbolic sizes that a caller supplies."""
        shapes = [size for type_ in self._types().values() for size in type_.shape]
        return list(
            dict.fromkeys(x.dim for x in _dims.symbols_in([*shapes, *sizes_in([self])]) if x.bound is None)
        )

    def with_attr(self, key: str | Mapping[str, Any], value: Any = None) -> PrimFunc:
        """A copy with this attribute. "global_symbol" is the function's name."""
        attrs = {**self.attrs, **({key: value} if isinstance(key, str) else key)}
        return self._but(attrs=attrs, name=attrs.get("global_symbol", self.name), _trusted=self._trusted)

    def _named(self, name: str) -> PrimFunc:
        if name == self.name:
            return self
        return (
            self.with_attr("global_symbol", name) if "global_symbol" in self.attrs else self._but(name=name)
        )

    def with_body(self, new_body: Stmt | Iterable[Stmt]) -> PrimFunc:
        """A function with the same parameters and attributes, and another body."""
        return self._but(body=as_body(new_body), _trusted=frozenset())

    def astext(self) -> str:
        """The function as TVMScript."""
        return self._script()


def walk(body: Iterable[Stmt]) -> Iterator[Any]:
    """Every statement, each before those inside it."""
    stack = list(body)[::-1]
    while stack:
        yield (statement := stack.pop())
        stack += statement._children[::-1]


def own_sizes(statement: Stmt) -> Iterator[Size]:
    """Every size and index in a statement, but not in the statements inside it."""
    for root in (*statement._inputs, *statement._targets):
        yield from (index.size for index in nodes_of(root, Index))
    yield from (size for buffer in getattr(statement, "buffers", ()) for size in buffer.shape)
    match statement:
        case For():
            yield statement.extent
        case Block():
            yield from statement.where
            yield from (size for axis in statement.iter_vars for size in (axis.value, axis.extent))
        case RowCall():
            yield statement.length
        case PrimFunc():
            yield from (size for param in statement.params for size in param.shape)


def sizes_in(body: Iterable[Stmt]) -> Iterator[Size]:
    return (size for statement in walk(body) for size in own_sizes(statement))
