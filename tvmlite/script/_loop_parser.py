"""The body of a `@T.prim_func` to a PrimFunc."""

import ast
import bisect
import contextlib
import functools
import itertools
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Apply, Expr, Index, Load, substitute
from tvmlite.arith._facts import Fact
from tvmlite.arith._intervals import loops_in
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, TVMError, TypeCheckError, UnsupportedError
from tvmlite.script import _forms, _kernels, _scalars
from tvmlite.script._evaluator import Evaluator
from tvmlite.script._forms import Allocation, Axis, BufferType, Directive, Grid, Handle, Loop, Match, Region
from tvmlite.script._lookahead import Lookahead
from tvmlite.script._scalars import described, expression
from tvmlite.script._source import Definition
from tvmlite.tir._conditions import conjuncts, slacks_of
from tvmlite.tir._nodes import (
    MAX_NESTING,
    Block,
    Body,
    Buffer,
    Evaluate,
    For,
    IfThenElse,
    IterVar,
    PrimFunc,
    RowCall,
    Stmt,
    bound_of,
    store,
    walk,
)
from tvmlite.tir._printer import KERNELS, without_root
from tvmlite.tir._verify import verified

_INSTEAD = {
    ast.While: "write a for over the most iterations that it can take, with an if inside",
    ast.Break: "put the rest of the loop under an if",
    ast.Continue: "put the rest of the loop under an if",
    ast.Return: "a PrimFunc stores its results in buffers that are among its parameters",
}


@dataclass
class _Suite(Lookahead):
    """The statements under one header, and what they have declared. `kind` is def, for, if, block or init."""

    kind: str = "def"
    statements: list[Stmt] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    axes: list[IterVar] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    conditions: list[Expr] = field(default_factory=list)
    init: Body | None = None


@dataclass
class _Outside(Mapping[str, Any]):
    """`names` without those that are `hidden`. A copy for each function of a large module would be slow."""

    names: Mapping[str, Any]
    hidden: set[str]

    def __getitem__(self, name: str) -> Any:
        if name in self.hidden:
            raise KeyError(name)
        return self.names[name]

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.names if name not in self.hidden)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class LoopParser(Evaluator):
    def __init__(self, definition: Definition, builtins: Mapping[str, Any]) -> None:
        super().__init__(definition.source, ChainMap(definition.names, builtins), definition.is_python)  # type: ignore[arg-type]
        self.definition = definition
        self.suites: list[_Suite] = []
        self.nesting = 0
        self.params: dict[str, Buffer | Handle] = {}
        self.facts: list[Fact] = []
        self.variables: dict[Buffer, str] = {}  # The scalars that change, by their buffers.
        self.divisors: dict[Dim, None] = {}
        self.places: dict[Stmt, ast.stmt] = {}
        self.reads: dict[Expr, frozenset[Buffer]] = {}

    def function(self) -> PrimFunc:
        node = self.definition.node
        with self.source.located(node):
            self.names.update({x.name: _dims.symbol(x.name) for x in getattr(node, "type_params", ())})
            types = self.parameter_types(node)
            # As in Python, a name that the function assigns never means the one outside.
            names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
            assigned = {each.id for each in names if isinstance(each.ctx, ast.Store)}
            self.names.maps[1] = _Outside(self.names.maps[1], assigned)  # type: ignore[call-overload]
            for name, type_ in types.items():
                self.names[name] = self.params[name] = type_.named(name) if type_ else Handle(name)
            suite = self.suite("def", node.body)
        for argument in node.args.args:
            if isinstance(self.params[name := argument.arg], Handle):
                raise self.source.error(
                    argument, f"{name} has no type; write A = T.match_buffer({name}, shape)"
                )
        suite.attrs.pop(KERNELS, None)
        known = {fact.right - fact.left for fact in self.facts}
        reason = f"{node.name} divides by a size that is negative; to allow that, write T.floordiv"
        self.facts += [Fact(0, "<=", divisor, reason) for divisor in self.divisors if divisor not in known]
        return PrimFunc(
            tuple(self.params.values()),  # type: ignore[arg-type]
            without_root(tuple(suite.statements)),
            tuple(suite.buffers),
            suite.attrs,
            suite.attrs.get("global_symbol", node.name),
            tuple(self.facts),
        )

    def parameter_types(self, node: ast.FunctionDef) -> dict[str, BufferType | None]:
        given = node.args
        if given.posonlyargs or given.vararg or given.kwonlyargs or given.kwarg or given.defaults:
            raise InputError("the parameters of a PrimFunc are plain names, with no defaults")
        if node.returns and self.value(node.returns) is not None:
            raise UnsupportedError(f"a PrimFunc returns nothing: {_INSTEAD[ast.Return]}")
        types = {}
        for argument in given.args:
            with self.source.located(argument):
                name, annotation = argument.arg, argument.annotation
                if name in types:
                    raise InputError(f"there are two parameters called {name}")
                type_ = self.definition.annotations.get(name) or (annotation and self.value(annotation))
                if isinstance(getattr(type_, "dtype", None), str) and callable(type_):
                    raise UnsupportedError(
                        f"{name} is a scalar, and parameters are buffers. Pass it in a buffer of shape (). "
                        "Declare a size in the body, as n = T.int64(): it is taken from the shapes."
                    )
                if not isinstance(type_, BufferType) and type_ is not _forms.handle:
                    raise TypeCheckError(f'annotate {name} with T.Buffer((4, 4), "float32") or T.handle')
                types[name] = type_ if isinstance(type_, BufferType) else None
                self.names.update(getattr(type_, "sizes", {}))
        return types

    def checked(self, function: PrimFunc) -> PrimFunc:
        """`function`, verified. A fault is shown at the first statement that it cannot do without."""
        try:
            return verified(function)
        except TVMError as error:
            statements = list(walk(function.body))
            count = bisect.bisect(
                range(len(statements)), False, key=functools.partial(_fails, function, error)
            )
            node = self.places[statements[count - 1]] if count else self.definition.node
            with self.source.located(node):
                raise

    # Expressions

    def attribute(self, owner: Any, name: str, written: str) -> Any:
        if isinstance(owner, Buffer | Region) and name in ("shape", "dtype"):
            return getattr(owner, name)
        if isinstance(owner, Expr | Dim) and name in ("dtype", "astype"):
            return getattr(expression(owner), name)
        return super().attribute(owner, name, written)

    def subscript(self, owner: Any, index: Any) -> Any:
        if isinstance(owner, Buffer | Region):
            return _forms.part_of(owner, index)
        if isinstance(owner, Expr | Dim | Handle):
            raise TypeCheckError(f"only a buffer can be indexed, and this is {described(owner)}")
        ends = (index.start, index.stop, index.step) if isinstance(index, slice) else (index,)
        if not self.is_python and not all(map(_scalars.is_literal, ends)):
            raise TypeCheckError(
                f"{described(owner)} is indexed by a constant; only a buffer takes a variable"
            )
        return super().subscript(owner, index)

    def operate(self, operation: str, *operands: Any) -> Any:
        if operation in ("floor_divide", "floor_mod") and isinstance(divisor := operands[1], Dim):
            dividend = _scalars.size_in(operands[0])
            if dividend is not None and not (loops_in([divisor]) or _dims.is_nonnegative(divisor)):
                # An index is divided only by what is not negative. Each call can check that of a size.
                self.divisors[divisor] = None
                quotient = _dims.floordiv(dividend, divisor)
                result = quotient if operation == "floor_divide" else dividend - quotient * divisor
                return _scalars.within_limits(Index(result))
        return super().operate(operation, *operands)

    def call(self, function: Any, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        result = super().call(function, arguments, keywords)
        if isinstance(result, _forms.KernelCall):
            return _kernels.called(result, self.suites[0].attrs.get(KERNELS, {}) if self.suites else {})
        return result

    # Statements

    def suite(self, kind: str, nodes: Sequence[ast.stmt], bound: Any = (), levels: int = 1) -> _Suite:
        self.nesting += levels
        if self.nesting > MAX_NESTING + 1:
            raise InputError(f"loops, blocks and ifs nest at most {MAX_NESTING} deep")
        self.suites.append(suite := _Suite(nodes, kind=kind))
        with self.scope() if kind != "def" else contextlib.nullcontext():
            for target, value in bound:
                self.bind(target, value)
            for suite.position, node in enumerate(nodes):
                with self.source.located(node):
                    self.statement(node)
        self.nesting -= levels
        return self.suites.pop()

    def add(self, statement: Stmt) -> None:
        suite = self.suites[-1]
        suite.statements.append(statement)
        self.place(statement)

    def place(self, statement: Stmt) -> Stmt:
        self.places[statement] = self.suites[-1].nodes[self.suites[-1].position]
        return statement

    def directly_in(self, kind: str, what: str) -> _Suite:
        if self.suites[-1].kind != kind:
            header = "the function" if kind == "def" else "a T.block"
            raise InputError(f"{what} goes directly in the body of {header}")
        return self.suites[-1]

    def at_top(self, what: str) -> _Suite:
        if any(suite.kind not in ("def", "block") or suite.axes for suite in self.suites):
            raise InputError(f"{what} goes at the top of the function, outside its loops")
        return self.suites[0]

    def statement(self, node: ast.stmt) -> None:
        match node:
            case ast.For(orelse=[]):
                self.loops(node)
            case ast.With(items=[ast.withitem(optional_vars=None) as item]):
                self.block(self.value(item.context_expr), node.body)
            case ast.If():
                self.branch(self.value(node.test), node)
            case ast.Assign(targets=[target]):
                self.assign(target, self.value(node.value))
            case ast.AugAssign():
                operands = self.value(node.target), self.value(node.value)
                self.assign(node.target, self.operate(self.operation(node.op), *operands))
            case ast.AnnAssign(value=ast.expr() as value):
                typed = self.as_declared(self.value(value), self.value(node.annotation))
                self.bind(node.target, self.declared(getattr(node.target, "id", ""), typed))
            case ast.Assert():
                reason = self.value(node.msg) if node.msg else f"{self.definition.node.name} asserts it"
                self.at_top("an assert")
                self.assume(self.value(node.test), _scalars.text_of(reason, "the message of an assert"))
            case ast.Pass() | ast.Expr(value=ast.Constant()):
                pass
            case ast.Expr():
                self.directive(self.value(node.value))
            case _:
                advice = _INSTEAD.get(type(node), "it has for, if, with T.block, assignments and assert")
                raise UnsupportedError(f"a PrimFunc cannot hold this statement; {advice}")

    def loops(self, node: ast.For) -> None:
        given = self.value(node.iter)
        if not isinstance(given, Loop | Grid):
            raise TypeCheckError(
                f"a loop runs over range, T.grid, T.serial and so on, not {described(given)}"
            )
        loops = given.loops if isinstance(given, Grid) else (given,)
        targets = node.target.elts if isinstance(node.target, ast.Tuple | ast.List) else [node.target]
        if len(targets) != len(loops):
            raise InputError(
                f"there are {len(loops)} loops here, and {len(targets)} names for their variables"
            )
        variables = [_dims.loop_index(getattr(x, "id", ""), loop.extent) for x, loop in zip(targets, loops)]
        values = [loop.start + variable * loop.step for variable, loop in zip(variables, loops)]
        suite = self.suite("for", node.body, zip(targets, values), len(loops))
        body, buffers = suite.statements, suite.buffers
        for variable, loop in zip(variables[::-1], loops[::-1]):
            made = For(
                variable, 0, loop.extent, loop.kind, body, annotations=loop.annotations, buffers=buffers
            )
            body, buffers = [self.place(made)], []
        self.add(body[0])

    def branch(self, condition: Any, node: ast.If) -> None:
        if _scalars.is_literal(condition):  # Known now, so only one side is read.
            self.suites[-1].statements += self.suite("if", node.body if condition else node.orelse).statements
            return
        then, otherwise = (tuple(self.suite("if", side).statements) for side in (node.body, node.orelse))
        self.add(IfThenElse(expression(condition, "bool"), then, otherwise))

    def block(self, header: Any, nodes: list[ast.stmt]) -> None:
        if isinstance(header, _forms.Init):
            if (block := self.directly_in("block", "T.init")).init is not None:
                raise InputError("a block has one T.init")
            block.init = tuple(self.suite("init", nodes).statements)
            return
        if not isinstance(header, _forms.BlockHeader):
            raise TypeCheckError(f"with takes T.block(name) or T.init(), not {described(header)}")
        suite = self.suite("block", nodes)
        found = [slacks_of(condition) for condition in suite.conditions]
        where = tuple(slack for slacks, is_all in found if is_all for slack in slacks)
        made: Stmt = Block(
            header.name, tuple(suite.axes), tuple(suite.statements), suite.init or (), where, suite.attrs
        )
        for condition, (_, is_all) in zip(suite.conditions, found):
            if not is_all:  # It is more than limits on indices, which is all that a block holds.
                made = IfThenElse(condition, (self.place(made),))
        self.add(made)

    def directive(self, value: Any) -> None:
        match value:
            case Directive("func_attr"):
                self.at_top("T.func_attr").attrs.update(value.value)
            case Directive("block_attr"):
                self.directly_in("block", "T.block_attr").attrs.update(value.value)
            case Directive("where"):
                block = self.directly_in("block", "T.where")
                block.conditions.append(substitute(value.value, {x.var: x.value for x in block.axes}))
            case Directive("evaluate"):
                self.directive(value.value if not _scalars.is_literal(value.value) else Directive("nothing"))
            case Directive():
                pass
            case RowCall():
                self.add(value)
            case Expr() | Dim():
                self.add(Evaluate(expression(value)))
            case _:
                raise InputError("this does nothing where it stands; assign it, or put it after for or with")

    def assume(self, condition: Any, reason: str) -> None:
        if _scalars.is_literal(condition):
            if not condition:
                raise TypeCheckError(f"this assert fails: {reason}")
            return
        self.facts += [_fact(*part, reason) for part in conjuncts(expression(condition))]

    # Assignments

    def as_declared(self, value: Any, annotation: Any) -> Any:
        dtype = getattr(annotation, "dtype", None)
        if not isinstance(dtype, str) or not callable(annotation):
            raise TypeCheckError("a local is annotated with a dtype, such as T.float32")
        is_index = dtype in ("int32", "int64") and isinstance(value, Dim)
        return value if is_index else _scalars.within_limits(expression(value, dtype))

    def assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Subscript():
                if not isinstance(element := self.value(target), Load):
                    raise TypeCheckError(
                        "only one element of a buffer can be assigned; write a loop over them"
                    )
                self.add(store(element, expression(value, element.dtype)))
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                values = value if isinstance(value, list | tuple) else [value]
                if len(values) != len(targets):
                    raise InputError(f"{len(targets)} names are given {len(values)} values")
                if any(isinstance(x, ast.Subscript) or self.is_variable(x) for x in targets):  # As in a swap.
                    values = [self.held(x, "item") if isinstance(x, Expr) else x for x in values]
                for each, item in zip(targets, values):
                    self.assign(each, item)
            case ast.Name() if isinstance(value, list) and [type(each) for each in value] == [Axis]:
                self.assign(target, value[0])  # `T.axis.remap` of one loop.
            case ast.Name(id=name) if self.is_variable(target) and _scalars.is_scalar(value):
                element = self.names[name]
                if (dtype := _scalars.of_one_dtype([element, value])[0].dtype) != element.dtype:
                    raise TypeCheckError(
                        f"{name} began as {element.dtype}, and cannot become {dtype}; start it with "
                        f"T.{dtype}(...), or cast this value"
                    )
                self.add(store(element, expression(value, dtype)))
            case ast.Name(id=name):
                is_outer = any(name in names for names in self.names.maps[1 : len(self.suites)])
                if is_outer and not isinstance(value, Axis | Allocation | Match):
                    raise InputError(
                        f"{name} has its value from outside, and cannot change here; use a new name"
                    )
                self.bind(target, self.declared(name, value))
            case _:
                raise InputError("only a name or an element of a buffer can be assigned")

    def is_variable(self, target: ast.expr) -> bool:
        name = getattr(target, "id", "")
        return isinstance(value := self.names.get(name), Load) and self.variables.get(value.source) == name

    def declared(self, name: str, value: Any) -> Any:
        """What `name` stands for after `name = value`."""
        match value:
            case Axis():
                return self.axis(name, value)
            case Allocation():
                return self.allocate(value.type.named(name))
            case Match():
                return self.matched(name, value)
            case BufferType():
                raise InputError(f"T.Buffer is the type of a parameter; write {name} = T.alloc_buffer(...)")
        if isinstance(value, list | tuple):
            return [self.declared(name, item) for item in value]
        if isinstance(value, dict):
            return {key: self.declared(name, item) for key, item in value.items()}
        if isinstance(value, Region):
            return self.fixed(value)
        if _scalars.is_scalar(value) and self.suites[-1].changes_later(name):
            element = self.held(expression(value), name)
            self.variables[element.source] = name
            return element
        if self.variables and not self.variables.keys().isdisjoint(self.read_by(value)):
            return self.held(value, name)
        if isinstance(value, Expr) and (stored := self.suites[-1].stored_before_use(name)):
            # A name stands for its expression, unless that would be read after a store changes it.
            targets = [self.names.get(each) for each in stored]
            written = {_forms.whole(x).buffer if isinstance(x, Buffer | Region) else None for x in targets}
            if any(None in written or buffer in written for buffer in self.read_by(value)):
                return self.held(value, name)
        return value

    def read_by(self, value: Any) -> frozenset[Buffer]:
        """The buffers that it reads. They are remembered, as each line may add to the last one's value."""
        if not isinstance(value, Expr):
            return frozenset()
        for node in post_order(value, lambda node: () if node in self.reads else node.children):
            if node not in self.reads:
                own = frozenset([node.source] if isinstance(node, Load) else [])
                self.reads[node] = own.union(*(self.reads[child] for child in node.children))
        return self.reads[value]

    def held(self, value: Expr, name: str) -> Load:
        """`value` as it is now, in a buffer of its own."""
        element = self.allocate(Buffer(name, (), value.dtype, "local"))[()]
        self.add(store(element, value))
        return element

    def allocate(self, buffer: Buffer) -> Buffer:
        next(suite for suite in reversed(self.suites) if suite.kind in ("for", "def")).buffers.append(buffer)
        return buffer

    def axis(self, name: str, axis: Axis) -> Size:
        block = self.directly_in("block", "T.axis")
        start, extent = axis.start, axis.extent
        if extent is None:
            loop, start = _dims.partition(axis.value, loops_in([axis.value])[-1:])
            if (atom := _dims.as_atom(loop)) is None or atom.function:
                raise InputError(
                    f"T.axis.remap takes loop variables; for {name}, write T.axis.spatial(n, value)"
                )
            extent = bound_of(loop)
        value = _dims.substitute(axis.value - start, {each.var: each.value for each in block.axes})
        block.axes.append(IterVar(_dims.loop_index(name, extent), value, axis.reduces))
        return block.axes[-1].var + start

    def matched(self, name: str, match: Match) -> Buffer | Region:
        source, type_ = match.source, match.type
        if isinstance(source, Handle):
            self.at_top("T.match_buffer of a parameter")
            if not isinstance(self.params[source.name], Handle):
                raise InputError(f"{source.name} is matched to a buffer already")
            self.names.update(type_.sizes)
            buffer = self.params[source.name] = type_.named(name)
            return buffer
        if not isinstance(source, Buffer | Region | Load):
            raise TypeCheckError(
                f"T.match_buffer takes a T.handle or part of a buffer, not {described(source)}"
            )
        region = replace(_forms.whole(source), rank=len(type_.shape))
        expected = (1,) * (len(region.extents) - region.rank) + type_.shape
        if region.extents != expected or region.dtype != type_.dtype:
            raise TypeCheckError(
                f"that part of {region.buffer.name} has shape {region.extents} and dtype {region.dtype}, so "
                f"it cannot be matched to shape {type_.shape} and dtype {type_.dtype}"
            )
        return self.fixed(region)

    def fixed(self, region: Region) -> Region:
        """`region` where it is now, though it was found from data that may change."""
        starts = [self.held(x, "start") if self.read_by(x) else x for x in region.starts]
        return replace(region, starts=tuple(starts))


def _fact(comparison: Expr, holds: bool, reason: str) -> Fact:
    match comparison:
        case Apply(children=(Index(size=a), Index(size=b))) if holds and not loops_in([a, b]):
            forms = {"equal": (a, b), "less_equal": (a, b), "less": (a + 1, b)}
            forms |= {"greater_equal": (b, a), "greater": (b + 1, a)}
            if comparison.name in forms:
                left, right = forms[comparison.name]
                return Fact(left, "==" if comparison.name == "equal" else "<=", right, reason)
    raise UnsupportedError("an assert compares sizes with ==, <, <=, > or >=; each call then checks it")


def _fails(function: PrimFunc, error: TVMError, count: int) -> bool:
    """Whether the first `count` statements of `function` are enough to raise `error`."""
    numbers = itertools.count()

    def pruned(body: Body) -> Body:
        kept = (x for x in body if next(numbers) < count)
        return tuple(x._but(**{part: pruned(getattr(x, part)) for part in x._parts}) for x in kept)

    try:
        verified(function._but(body=pruned(function.body)))
    except TVMError as other:
        return str(other) == str(error)
    return False
