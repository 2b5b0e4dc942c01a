"""The first k elements of each row in sorted order, found with a heap in n log k steps.

The heap holds the positions of the best k elements so far, with the worst of them at its root. Most later
elements are no better than that, and cost one comparison.
"""

from collections.abc import Callable
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._dtypes import FLOATS, INTEGERS, as_dtype, limits
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._loops import Loops, from_loops
from tvmlite.te._tensor import keeps_facts
from tvmlite.tir._nodes import Buffer
from tvmlite.topi._axes import checked_axis, replaced


def _is_above(a: Expr, b: Expr) -> Expr:
    """NaN is above every number."""
    if a.dtype not in FLOATS:
        return a > b
    return te.any(a > b, te.all(apply("not_equal", a, a), apply("equal", b, b)))


class _Heap:
    def __init__(self, loops: Loops, size: Size, precedes: Callable[[Expr, Expr], Expr]) -> None:
        self._loops, self._precedes = loops, precedes
        self._depth = (size if isinstance(size, int) else _dims.MAX_ELEMENTS).bit_length()
        self.items = loops.local("heap", [size], "int64")
        self._item, self._hole, self._child = (
            loops.local(x, [], "int64")[()] for x in ("item", "hole", "child")
        )

    def sink(self, item: Expr, start: Expr | int, count: Expr | Size) -> None:
        """Put `item` at `start`, and move it down among the first `count` while a child is worse."""
        loops, items, hole, child = self._loops, self.items, self._hole, self._child
        loops.set(self._item, item)
        loops.set(hole, start)
        loops.set(child, start * 2 + 1)
        with loops.over(self._depth, "level"), loops.when(child < count):
            with loops.when(child + 1 < count), loops.when(self._precedes(items[child], items[child + 1])):
                loops.set(child, child + 1)
            with loops.when(self._precedes(self._item, items[child])):
                loops.set(items[hole], items[child])
                loops.set(hole, child)
            loops.set(child, te.select(apply("equal", hole, child), hole * 2 + 1, count))
        loops.set(items[hole], self._item)


def _first_positions(data: Tensor, count: Size, axis: int, is_ascend: bool) -> Tensor:
    def fill(loops: Loops, result: Buffer, values: Buffer) -> None:
        with loops.in_parallel(replaced(data.shape, axis)) as row:

            def at(position: Any) -> tuple[Any, ...]:
                return (*row[:axis], position, *row[axis:])

            def precedes(first: Expr, second: Expr) -> Expr:
                a, b = (values[at(position)] for position in (first, second)[:: -1 if is_ascend else 1])
                return te.select(first < second, apply("logical_not", _is_above(b, a)), _is_above(a, b))

            heap = _Heap(loops, count, precedes)
            with loops.over(count) as n:
                heap.sink(count - 1 - n, count - 1 - n, count)
            with (
                loops.over((data.shape[axis] - count) * _dims.smaller(count, 1)) as n,
                loops.when(precedes(n + count, heap.items[0])),
            ):
                heap.sink(n + count, 0, count)
            with loops.over(count) as n:
                last = count - 1 - n
                loops.set(result[at(last)], heap.items[0])
                heap.sink(heap.items[last], 0, last)

    return from_loops(replaced(data.shape, axis, count), "int64", [data], fill, "positions")


@keeps_facts
def topk(
    data: Tensor, k: Size = 1, axis: int = -1, is_ascend: bool = False, dtype: str = "int32"
) -> list[Tensor]:
    """The k greatest elements along an axis (or least, with `is_ascend`) in order, and their indices.

    Equal elements keep their order, and NaN is greatest. A fixed k below 1 takes the whole axis.
    """
    axis, dtype = checked_axis(axis, data.ndim), as_dtype(dtype)
    if not _dims.is_size(k) or data.dtype == "bool" or dtype == "bool":
        raise TypeCheckError("k is a whole number, and the data and the indices are numbers, not bool")
    size = data.shape[axis]
    count = size if isinstance(k, int) and k < 1 else k
    require(0, "<=", count, "k cannot be negative")
    require(count, "<=", size, "k cannot be more than the size of the axis")
    if dtype in INTEGERS and not dtype.endswith("64"):
        require(size - 1, "<=", int(limits(dtype)[1]), f"{dtype} cannot hold the indices")
    positions = _first_positions(data, count, axis, is_ascend)
    values = te.compute(positions.shape, lambda *i: data[replaced(i, axis, positions[i])], "values")
    return [values, positions.astype(dtype)]
