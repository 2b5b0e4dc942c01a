"""`ScopeBuilder`: write lets and ifs as statements.

>>> from tvmlite import relay
>>> x, sb = relay.var("x", shape=()), ScopeBuilder()
>>> twice = sb.let("twice", x + x)
>>> with sb.if_scope(relay.greater(twice, x)):
...     sb.ret(twice)
>>> with sb.else_scope():
...     sb.ret(x)
>>> relay.create_executor().evaluate(relay.Function([x], sb.get()))(3.0).numpy()
array(6., dtype=float32)
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tvmlite._messages import listed
from tvmlite.errors import InputError
from tvmlite.ir._expr import Expr, If, Let, Var, unwrapped
from tvmlite.ir._types import Type

__all__ = ["ScopeBuilder"]


@dataclass
class _Scope:
    bindings: list[tuple[Var, Expr]] = field(default_factory=list)
    result: Expr | None = None
    open_if: tuple[Expr, Expr] | None = None  # A condition and its true branch, waiting for else_scope.

    def require_unfinished(self) -> None:
        if self.open_if is not None:
            raise InputError("an if_scope must be followed at once by its else_scope")
        if self.result is not None:
            raise InputError("this scope already has its result, from ret or from an if and its else")

    def expression(self) -> Expr:
        if self.result is None:
            self.require_unfinished()
            raise InputError("this scope has no result; end it with ret")
        body = self.result
        for var, value in reversed(self.bindings):
            body = Let(var, value, body)
        return body


class ScopeBuilder:
    """Each scope is some lets and then a result: a `ret`, or an `if_scope` with its `else_scope`."""

    def __init__(self) -> None:
        self._scopes = [_Scope()]

    def __repr__(self) -> str:
        lets = listed(f"%{var.name_hint}" for scope in self._scopes for var, _ in scope.bindings)
        return f"<scope builder with {lets or 'no lets'}>"

    def let(self, var: Any, value: Expr) -> Var:
        """Bind a variable, given as itself, a name, or a (name, type) pair. Returns the variable."""
        self._scopes[-1].require_unfinished()
        if not isinstance(var, Var):
            var = Var(*var) if isinstance(var, tuple | list) else Var(var)
        self._scopes[-1].bindings.append((var, unwrapped(value)))
        return var

    def ret(self, value: Expr) -> None:
        """End the current scope, with `value` as its result."""
        self._scopes[-1].require_unfinished()
        self._scopes[-1].result = unwrapped(value)

    @contextlib.contextmanager
    def _inner_scope(self) -> Iterator[_Scope]:
        self._scopes.append(_Scope())
        try:
            yield self._scopes[-1]
        finally:
            self._scopes.pop()

    @contextlib.contextmanager
    def if_scope(self, cond: Expr) -> Iterator[None]:
        """A `with` block that builds the branch for a true `cond`. An `else_scope` must follow it."""
        self._scopes[-1].require_unfinished()
        with self._inner_scope() as branch:
            yield
        self._scopes[-1].open_if = cond, branch.expression()

    @contextlib.contextmanager
    def else_scope(self) -> Iterator[None]:
        """A `with` block that builds the other branch. The whole `if` is then the outer scope's result."""
        scope = self._scopes[-1]
        if (open_if := scope.open_if) is None:
            raise InputError("an else_scope must come straight after an if_scope")
        with self._inner_scope() as branch:
            yield
        scope.result, scope.open_if = If(*open_if, branch.expression()), None

    def type_of(self, expr: Expr) -> Type:
        """The type of an expression, which may use the variables bound so far."""
        bindings = [binding for scope in self._scopes for binding in scope.bindings]
        return _Scope(bindings, expr).expression().checked_type

    def get(self) -> Expr:
        """The whole expression."""
        if len(self._scopes) > 1:
            raise InputError("call get after the with blocks, not inside one")
        return self._scopes[0].expression()
