"""Stages that no formula for one element describes, such as a running sum. They spell out their loops.

>>> from tvmlite import te
>>> A = te.placeholder((4,), name="A")
>>> def fill(loops, out, data):
...     loops.set(out[0], data[0])
...     with loops.over(3) as i:
...         loops.set(out[i + 1], out[i] + data[i + 1])
>>> te.create_prim_func([A, from_loops((4,), "float32", [A], fill, "B")]).body[1]
for i in range(3):
    B[i + 1] = B[i] + A[i + 1]

The default rules leave a kernel with such a stage as it is written, so its op should be opaque to fusion.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.arith._expr import Expr, Index, Load, unravel
from tvmlite.te._tensor import Operation, Tensor
from tvmlite.tir._nodes import Body, Buffer, For, ForKind, IfThenElse, Stmt, store


class Loops:
    """Collects statements. Each `with` opens a loop or a condition around those that follow."""

    def __init__(self) -> None:
        self._body: list[Stmt] = []
        self._buffers: list[Buffer] = []

    def set(self, target: Load, value: Expr | Size) -> None:
        value = value if isinstance(value, Expr) else Index(value)
        self._body.append(store(target, value.astype(target.dtype)))

    def local(self, name: str, shape: Sequence[Size], dtype: str) -> Buffer:
        """Memory for one iteration of the innermost loop that is open."""
        self._buffers.append(buffer := Buffer(name, tuple(shape), dtype))
        return buffer

    @contextlib.contextmanager
    def over(self, extent: Size, name: str = "i", kind: ForKind = ForKind.SERIAL) -> Iterator[Index]:
        variable, outside = _dims.loop_index(name, extent), (self._body, self._buffers)
        self._body, self._buffers = [], []
        yield Index(variable)
        loop = For(variable, 0, extent, kind, self._body, buffers=self._buffers)
        self._body, self._buffers = outside
        self._body.append(loop)

    @contextlib.contextmanager
    def grid(self, shape: Sequence[Size]) -> Iterator[tuple[Index, ...]]:
        with contextlib.ExitStack() as stack:
            yield tuple(stack.enter_context(self.over(size)) for size in shape)

    @contextlib.contextmanager
    def in_parallel(self, shape: Sequence[Size]) -> Iterator[tuple[Index, ...]]:
        """As `grid`, but one loop that threads share."""
        with self.over(_dims.product(shape), "task", ForKind.PARALLEL) as task:
            yield tuple(map(Index, [0] * len(shape) if 0 in shape else unravel(task.size, shape)))

    @contextlib.contextmanager
    def when(self, condition: Expr) -> Iterator[None]:
        outside, self._body = self._body, []
        yield
        self._body = [*outside, IfThenElse(condition, tuple(self._body))]


class LoopOp(Operation):
    """`fill(loops, result, *inputs)` writes every element of the result. It is given buffers."""

    def __init__(
        self,
        name: str,
        shape: Sequence[Size],
        dtype: str,
        inputs: Sequence[Tensor],
        fill: Callable[..., None],
    ) -> None:
        super().__init__(name, tuple(shape), dtype)
        self.input_tensors = list(dict.fromkeys(inputs))
        self._inputs, self._fill = inputs, fill

    def statements(self, buffers: Any) -> Body:
        """The loops, given the buffer of each tensor."""
        self._fill(loops := Loops(), *(buffers[tensor] for tensor in (self._tensor, *self._inputs)))
        return tuple(loops._body)


def from_loops(
    shape: Sequence[Size], dtype: str, inputs: Sequence[Tensor], fill: Callable[..., None], name: str
) -> Tensor:
    return LoopOp(name, shape, dtype, inputs, fill).output(0)
