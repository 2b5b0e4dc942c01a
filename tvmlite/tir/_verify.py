"""Whether a loop function is well formed. Scripts and users' passes can make one that is not."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import DTYPES
from tvmlite.arith._expr import Expr, Load, Reduce
from tvmlite.arith._intervals import loops_in
from tvmlite.arith._walk import post_order
from tvmlite.errors import TypeCheckError
from tvmlite.tir._blocks import fresh, loops_feeding
from tvmlite.tir._bounds import Scope, check_bounds, is_in_bounds
from tvmlite.tir._dependence import check_loops
from tvmlite.tir._nodes import (
    Block,
    Body,
    Buffer,
    BufferStore,
    For,
    IfThenElse,
    PrimFunc,
    RowCall,
    Stmt,
    bound_of,
    own_sizes,
    walk,
)
from tvmlite.tir._rewrite import rewrite, substitute, with_buffers


def verified(function: PrimFunc) -> PrimFunc:
    """`function`, marked with what was proved about it. Raises if it is not well formed."""
    if "loops" not in function._trusted:
        check_form(function)
        function = function._but(body=_told_apart(function.body), _trusted=function._trusted | {"loops"})
        check_loops(function.body)
    if "accesses" not in function._trusted and is_in_bounds(function):
        return function._but(_trusted=function._trusted | {"accesses"})
    return function


def check_form(function: PrimFunc) -> None:
    """Raise unless every name is used in its scope, and every value has the right type."""
    buffers = _declared([*function.params, *function.buffers], frozenset(), Scope(function.name, ()))
    _check_body(function.body, Scope.of(function), buffers)


def made_safe(function: PrimFunc) -> PrimFunc:
    """`function`, verified, and with a check at each access that is not proved to be in bounds."""
    function = verified(function)
    if "accesses" in function._trusted:
        return function
    return check_bounds(function._but(_trusted=function._trusted - {"plain"}))


def _refuse(scope: Scope, problem: str) -> NoReturn:
    raise TypeCheckError(f"in {scope.name}: {problem}")


def _declared(buffers: Iterable[Buffer], visible: frozenset[Buffer], scope: Scope) -> frozenset[Buffer]:
    own: set[Buffer] = set()
    for buffer in buffers:
        if not isinstance(buffer, Buffer):
            _refuse(scope, f"expected a buffer, not {buffer!r}")
        if buffer in visible or buffer in own:
            _refuse(scope, f"the buffer {buffer.name} is declared twice")
        if buffer.dtype not in DTYPES:
            _refuse(scope, f"{buffer.name} has dtype {buffer.dtype!r}; use one of {', '.join(DTYPES)}")
        if not all(isinstance(x, _dims.Dim) or (_dims.is_size(x) and x >= 0) for x in buffer.shape):
            _refuse(scope, f"the shape of {buffer.name}, {buffer.shape}, must hold sizes from 0")
        if loops := loops_in(buffer.shape):
            _refuse(scope, f"the shape of {buffer.name} depends on {loops[0]}; give it its largest size")
        if _dims.product(x for x in buffer.shape if isinstance(x, int) and x) > _dims.MAX_ELEMENTS:  # type: ignore[operator]
            _refuse(scope, f"{buffer.name} is past the limit of 2^48 elements")
        own.add(buffer)
    return visible | own if own else visible


def _check_body(body: Body, scope: Scope, buffers: frozenset[Buffer], own_loops: int = 0) -> None:
    """`own_loops` is the number of the first of the loops that are inside the nearest block."""
    for statement in body:
        if not isinstance(statement, Stmt) or isinstance(statement, PrimFunc):
            _refuse(scope, f"expected a statement, not a {type(statement).__name__}")
        _check_expressions(statement, scope, buffers)
        if isinstance(statement, For):
            _check_names([statement.extent], [statement.loop_var], scope)
            if not scope.proves(bound_of(statement.loop_var) - statement.extent):
                _refuse(scope, f"{statement.loop_var} may pass its bound; make the loop with tir.For")
            inside = _declared(statement.buffers, buffers, scope)
            _check_body(statement.body, scope.in_loop(statement), inside, own_loops)
        elif isinstance(statement, Block):
            _check_block(statement, scope, own_loops)
            inner = scope.in_block(statement.name_hint, statement.iter_vars, statement.where)
            _check_body((*statement.init, *statement.body), inner, buffers, len(scope.loops))
        else:
            _check_names(own_sizes(statement), [], scope)
            is_branch = isinstance(statement, IfThenElse)
            _check_body(
                tuple(statement._children), scope.given(()) if is_branch else scope, buffers, own_loops
            )


def _check_names(used: Iterable[Size], bound: list[Any], scope: Scope) -> None:
    visible = {*scope.values, *(loop.loop_var for loop in scope.loops)}
    for variable in loops_in(used):
        if variable not in visible:
            _refuse(scope, f"{variable} is used outside the loop or the block that gives it a value")
    for variable in bound:
        if variable in visible:
            _refuse(scope, f"{variable} has a value already; give each loop and axis a variable of its own")
        visible.add(variable)


def _check_block(block: Block, scope: Scope, own_loops: int) -> None:
    scope = scope._replace(name=block.name_hint)
    for axis in block.iter_vars:
        atom = _dims.as_atom(axis.var)
        if atom is None or atom.bound is None or not _dims.is_size(axis.value):
            _refuse(scope, f"the axis {axis.var} needs an extent, and a value made of loops and sizes")
    _check_names(own_sizes(block), [axis.var for axis in block.iter_vars], scope)
    for axis in block.iter_vars if not block.where else ():
        if (value := scope.certain_miss(axis.value, axis.extent)) is not None:
            _refuse(
                scope,
                f"the axis {axis.var} has {axis.extent} values, but its loops take it to {value}; shorten "
                "them, or skip those iterations with T.where",
            )
    own = [loop.loop_var for loop in scope.loops[own_loops:]]
    if block.init and (outer := [x for x in loops_feeding(block._reducing) if x not in own]):
        _refuse(scope, f"the reduction goes on over {outer[0]}, so the init belongs to the block around it")


def _check_expressions(statement: Stmt, scope: Scope, buffers: frozenset[Buffer]) -> None:
    for root in statement._inputs:
        if not isinstance(root, Expr):
            _refuse(scope, f"expected an expression, not {root!r}; make a number one with tir.const")
    if isinstance(statement, BufferStore) and statement.value.dtype != statement.buffer.dtype:
        buffer, dtype = statement.buffer, statement.value.dtype
        _refuse(scope, f"{buffer.name} holds {buffer.dtype}, but is given {dtype}; cast the value")
    if isinstance(statement, IfThenElse) and statement.condition.dtype != "bool":
        _refuse(scope, f"a condition is a bool, not {statement.condition.dtype}; compare it with 0")
    if isinstance(statement, RowCall) and not all(
        x.children and x.dtype == statement.kernel.dtype for x in (statement.source, statement.target)
    ):
        _refuse(scope, f"the kernel {statement.kernel.name} takes rows of {statement.kernel.dtype}")
    for node in (x for root in (*statement._inputs, *statement._targets) for x in post_order(root)):
        if isinstance(node, Reduce):
            _refuse(scope, "te.sum and its kin belong in te.compute; write a block with a reduction axis")
        if not isinstance(node, Load):
            continue
        if node.source not in buffers:
            _refuse(scope, f"{node.source.name} is neither a parameter nor a buffer that is allocated here")
        if node.dtype != node.source.dtype or [x.dtype for x in node.children] != ["int64"] * len(
            node.source.shape
        ):
            _refuse(scope, f"an element of {node.source!r} has that dtype, and an int64 index for each axis")


def _told_apart(body: Body) -> Body:
    """A pass may write a loop or a block twice. Analyses and schedules need each to be its own."""
    counts = Counter(key for node in walk(body) for key in _identities(node))

    def rule(node: Any) -> Stmt | None:
        if all(counts[key] == 1 for key in _identities(node)):
            return None
        if isinstance(node, Block):
            return node._but(_key=object())
        variable, buffers = fresh(node.loop_var), {x: replace(x) for x in node.buffers}
        body = with_buffers(substitute(node.body, {node.loop_var: variable}), buffers)
        return node._but(loop_var=variable, body=body, buffers=tuple(buffers.values()))

    return rewrite(body, rule)


def _identities(node: Stmt) -> list[Any]:
    if isinstance(node, For):
        return [node.loop_var, *node.buffers]
    return [node._key] if isinstance(node, Block) else []
