"""About how many operations some loops take. That decides whether waking other threads pays."""

from collections.abc import Iterable

from tvmlite.arith._dims import Size
from tvmlite.arith._expr import cost_of
from tvmlite.arith._intervals import interval, loops_in
from tvmlite.tir._lowering._speculation import is_unlikely
from tvmlite.tir._nodes import For, ForKind, IfThenElse, RowCall, Stmt, bound_of

_ROW_KERNEL_COST = 16
_LEAST_SHARED = 200_000  # team.h gives less work than this to one thread.


def is_worth_sharing(statement: Stmt) -> bool:
    """Whether it is a parallel loop that may ever get a second thread. `prange` is slow to compile."""
    if not isinstance(statement, For) or statement.kind != ForKind.PARALLEL:
        return False
    return not isinstance(work := _work(statement), int) or work >= _LEAST_SHARED


def work_of(body: Iterable[Stmt]) -> Size:
    return sum(map(_work, body))


def _work(statement: Stmt) -> Size:
    match statement:
        case For():
            count = bound_of(statement.loop_var) if loops_in([statement.extent]) else statement.extent
            return (interval(count) or (1, 1))[1] * work_of(statement.body)
        case IfThenElse():
            return work_of(statement.else_case if is_unlikely(statement.condition) else statement.then_case)
        case RowCall():
            return (interval(statement.length) or (1, 1))[1] * _ROW_KERNEL_COST
    # A multiply-add counts as one, with its operands; any store as at least one.
    is_fused = getattr(statement._inputs[0], "name", "") == "fma"
    return 1 if is_fused else cost_of(statement._inputs[0]) + 1
