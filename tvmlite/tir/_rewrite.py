"""Rebuilding statements: with other indices, other buffers, or by any rule."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from tvmlite.arith import _dims, _expr
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Expr, Load
from tvmlite.arith._walk import post_order
from tvmlite.ir._types import with_sizes
from tvmlite.tir._nodes import (
    Block,
    Body,
    Buffer,
    BufferStore,
    Evaluate,
    For,
    IfThenElse,
    IterVar,
    PrimFunc,
    RowCall,
    Stmt,
    as_body,
    bound_of,
    name_of,
    store,
)


def with_parts(statement: Any, rebuild: Callable[[Body], Body]) -> Any:
    """`statement` with each tuple of statements in it rebuilt."""
    parts = {part: rebuild(getattr(statement, part)) for part in statement._parts}
    is_same = all(body == getattr(statement, part) for part, body in parts.items())
    return statement if is_same else statement._but(**parts)


def rewrite(body: Iterable[Stmt], rule: Callable[[Any], Stmt | Iterable[Stmt] | None]) -> Body:
    """Apply `rule` to each statement, from the inside out. It returns what replaces it, or None."""
    result: list[Stmt] = []
    for statement in body:
        statement = with_parts(statement, lambda part: rewrite(part, rule))
        replacement = rule(statement)
        result += as_body(statement if replacement is None else replacement)
    return tuple(result)


def with_expressions(statement: Any, change: Callable[[Any], Any]) -> Any:
    """`statement` with its own expressions changed. A target stays a `Load`."""
    match statement:
        case BufferStore():
            return store(change(statement._targets[0]), change(statement.value))
        case IfThenElse():
            return statement._but(condition=change(statement.condition))
        case RowCall():
            return statement._but(source=change(statement.source), target=change(statement.target))
        case Evaluate():
            return statement._but(value=change(statement.value))
    return statement


def map_expression(root: Expr, rule: Callable[[Any], Expr]) -> Any:
    """Apply `rule` to each node, from the leaves up, keeping what is shared."""
    done: dict[Expr, Expr] = {}
    for node in post_order(root):
        children = [done[child] for child in node.children]
        is_same = all(new is old for new, old in zip(children, node.children))
        done[node] = rule(node if is_same else node.with_children(children))
    return done[root]


def map_values(function: PrimFunc, change: Callable[[Expr], Expr]) -> PrimFunc:
    """`function` with `change` applied to each whole expression; itself if that changes none."""

    def rule(statement: Stmt) -> Stmt | None:
        is_same = all(change(root) is root for root in (*statement._inputs, *statement._targets))
        return None if is_same else with_expressions(statement, change)

    body = rewrite(function.body, rule)
    return function if body == function.body else function._but(body=body)


def map_accesses(body: Iterable[Stmt], buffers: Any, rule: Callable[[Load], Expr]) -> Body:
    """Apply `rule` to each element of these buffers that is read or written."""

    def on_node(node: Expr) -> Expr:
        return rule(node) if isinstance(node, Load) and node.source in buffers else node

    def on_statement(statement: Stmt) -> Stmt:
        if not any(buffer in buffers for buffer in (*statement._read, *statement._written)):
            return statement
        statement = with_parts(statement, lambda part: map_accesses(part, buffers, rule))
        return with_expressions(statement, lambda root: map_expression(root, on_node))

    return tuple(map(on_statement, body))


def with_buffers(body: Iterable[Stmt], new: Mapping[Buffer, Buffer]) -> Body:
    """The same accesses, to other buffers."""
    return map_accesses(body, new, lambda load: new[load.source][load.children])


def redeclared(function: PrimFunc, new: Mapping[Buffer, Buffer | None]) -> PrimFunc:
    """`function` with other buffers where these are declared; None drops one. Accesses stay as they are."""

    def changed(buffers: Iterable[Buffer]) -> tuple[Buffer, ...]:
        return tuple(filter(None, (new.get(buffer, buffer) for buffer in buffers)))

    def rule(node: Stmt) -> Stmt | None:
        if isinstance(node, For) and any(buffer in new for buffer in node.buffers):
            return node._but(buffers=changed(node.buffers))
        return None

    is_outside = all(buffer in function.buffers or buffer in function.params for buffer in new)
    body = function.body if is_outside else rewrite(function.body, rule)
    return function._but(params=changed(function.params), buffers=changed(function.buffers), body=body)


def substitute(body: Iterable[Stmt], values: Mapping[Any, Size], *, in_blocks: bool = True) -> Body:
    """Replace symbols. Without `in_blocks` it stops at each block's bindings, as a schedule may."""

    def size(each: Size) -> Size:
        return _dims.substitute(each, values)

    def rebound(variable: Dim, inside: dict[Any, Size]) -> Dim:
        if (bound := size(bound_of(variable))) != bound_of(variable):
            inside[variable] = _dims.loop_index(name_of(variable), bound)
        return inside.get(variable, variable)  # type: ignore[return-value]

    def one(statement: Stmt) -> Stmt:
        inside = dict(values)
        match statement:
            case For():
                variable = rebound(statement.loop_var, inside)
                statement = statement._but(loop_var=variable, extent=size(statement.extent))
            case Block():
                axes = [
                    IterVar(rebound(x.var, inside), size(x.value), x.reduces) for x in statement.iter_vars
                ]
                statement = statement._but(iter_vars=tuple(axes), where=tuple(map(size, statement.where)))
                if not in_blocks:
                    return statement
            case RowCall():
                statement = statement._but(length=size(statement.length))
        statement = with_parts(statement, lambda part: substitute(part, inside, in_blocks=in_blocks))
        return with_expressions(statement, lambda root: _expr.substitute(root, values))

    return tuple(map(one, body) if values else body)


def resized(function: PrimFunc, sizes: Mapping[Size, Size]) -> PrimFunc:
    """The same function for other symbolic sizes."""
    sizes = {name: size for name, size in sizes.items() if name != size}
    if not sizes:
        return function
    buffers = (*function._read, *function._written, *function.params, *function.buffers)
    new = {buffer: replace(buffer, shape=with_sizes(buffer.shape, sizes)) for buffer in buffers}
    return redeclared(function._but(body=with_buffers(substitute(function.body, sizes), new)), new)._but(
        facts=tuple(fact.with_sizes(sizes) for fact in function.facts),
        attrs={key: with_sizes(value, sizes) for key, value in function.attrs.items()},
    )
