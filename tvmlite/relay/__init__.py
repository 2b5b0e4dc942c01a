"""Relay: build a graph from ops, transform it with passes, and compile or interpret it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tvmlite.arith._dims import any_size as Any
from tvmlite.driver._executors import create_executor
from tvmlite.ir._module import IRModule as Module
from tvmlite.ir._types import FuncType, TensorType, TupleType, Type
from tvmlite.ir.transform import PassContext, Sequential
from tvmlite.ops._builders import *  # noqa: F403
from tvmlite.relay import (
    analysis,
    build_module,
    expr,
    expr_functor,
    ir_pass,
    op,
    qnn,
    scope_builder,
    transform,
)
from tvmlite.relay._ty import is_dynamic, scalar_type
from tvmlite.relay.build_module import build, build_config, optimize
from tvmlite.relay.expr import *  # noqa: F403
from tvmlite.relay.expr_functor import ExprFunctor, ExprMutator, ExprVisitor
from tvmlite.relay.op import annotation, image, nn
from tvmlite.relay.scope_builder import ScopeBuilder

__all__ = [
    "Any", "ExprFunctor", "ExprMutator", "ExprVisitor", "FuncType", "Module", "PassContext", "ScopeBuilder",
    "Sequential", "TensorType", "TupleType", "Type", "analysis", "annotation", "build", "build_config",
    "build_module", "compare_fast_math", "create_executor", "explain", "expr", "expr_functor", "fromtext",
    "ir_pass", "is_dynamic", "nn", "op", "optimize", "parse", "parse_expr", "scalar_type", "scope_builder",
    "compare_weights", "image", "qnn", "transform",
]  # fmt: skip
__all__ += expr.__all__
__all__ += op._builders.__all__
__getattr__: Callable[[str], op.Builder]  # For type checkers: the elementwise ops come from their table.

if TYPE_CHECKING:  # These load on first use, through tvmlite/_names.py.
    from tvmlite.driver._compare import compare_fast_math
    from tvmlite.driver._compare_weights import compare_weights
    from tvmlite.explain._report import explain
    from tvmlite.frontend._relay_text import fromtext, parse, parse_expr
    from tvmlite.relay import dataflow_pattern, frontend, testing

    # For type checkers only: a star import must not load them.
    __all__ += ["dataflow_pattern", "frontend", "testing"]
