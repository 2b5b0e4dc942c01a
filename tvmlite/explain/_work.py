"""What a kernel must do, whatever its schedule: its operations, and the bytes that it reads and writes.

(`codegen/_work.py` asks something else: roughly how long the loops that were generated will take.)
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._dtypes import INTEGERS
from tvmlite.arith._expr import Apply, Branch, Expr, Load
from tvmlite.arith._intervals import interval, loops_in
from tvmlite.arith._walk import post_order
from tvmlite.mathlib._intrinsics import exact_code, is_library_call
from tvmlite.tir._lowering._speculation import is_hinted, is_unlikely
from tvmlite.tir._nodes import Block, Buffer, For, IfThenElse, PrimFunc, RowCall, Stmt, bound_of

Value = Callable[[Size], int]  # Gives each symbolic size its number.

_AROUND_EXP = 4  # For each element, softmax also takes a maximum, subtracts, adds and multiplies.
_WEIGHTS = {"fma": 2, "rounded": 0, "likely": 0, "checked_index": 0, "in_range": 0}
_WITHOUT_VECTORS = ("power", "mod", "floor_mod", "floor_divide")


class Work(NamedTuple):
    operations: int
    bytes: int
    stores: int  # Loops that only copy take time too.
    slow_operations: int  # Each takes as long as hundreds of the others do in vectors.


def work_of(forms: Iterable[PrimFunc], value: Value) -> Work:
    """The least over several forms of one function. A schedule may add padding, or drop what is not read."""
    return Work(*map(min, zip(*(_Count(function, value).work() for function in forms))))


def _evaluated(node: Expr) -> Sequence[Expr]:
    """The children whose arithmetic counts with the node's: not indices, and not the sides of a branch."""
    return () if isinstance(node, Load) else node.children[:1] if isinstance(node, Branch) else node.children


def _operations(expr: Expr) -> int:
    on_data: set[Expr] = set()
    weights: dict[Expr, int] = {}

    def total(root: Expr) -> int:
        return sum(weights.get(node, 0) for node in post_order(root, _evaluated))

    for node in post_order(expr):
        if isinstance(node, Load) or not on_data.isdisjoint(node.children):
            on_data.add(node)
            if isinstance(node, Apply):
                weights[node] = _weight(node)
            elif isinstance(node, Branch):
                weights[node] = max(map(total, node.children[1 : 2 if is_hinted(node) else 3]))
    return total(expr)


def _kernels_in(library_call: Apply) -> list[Any]:
    """None, if it goes to the C library."""
    code = post_order(exact_code(library_call.name, Load((), library_call.dtype, "x")))
    return [x.intrinsic.kernel for x in code if isinstance(x, Apply) and x.intrinsic.kernel]


def _weight(node: Apply) -> int:
    if node.intrinsic.kernel:
        return _in_kernel(node.intrinsic.kernel)
    if is_library_call(node):  # The C library's code is not ours to count.
        return sum(map(_in_kernel, _kernels_in(node))) or 1
    return _WEIGHTS.get(node.name, 1)


def _is_slow(node: Expr) -> bool:
    if not isinstance(node, Apply):
        return False
    if node.name in _WITHOUT_VECTORS or (node.name == "divide" and node.dtype in INTEGERS):
        return True
    return is_library_call(node) and not _kernels_in(node)


@functools.lru_cache(maxsize=256)
def _in_kernel(kernel: Any) -> int:
    return _operations(kernel.program.result)


class _Count:
    def __init__(self, function: PrimFunc, value: Value) -> None:
        self.function, self.value = function, value
        self.accesses: Counter[tuple[Buffer, bool]] = Counter()  # By buffer, and whether they write.
        self.stores = self.slow_operations = 0

    def work(self) -> Work:
        operations = self.body(self.function.body, 1, {})
        # Each element counts once, and one that a loop reads back after writing it is still in the cache.
        elements = {
            x: min(self.value(x.size), self.accesses[x, x in self.function._written])
            for x in self.function.params
        }
        size = sum(n * np.dtype(x.dtype).itemsize for x, n in elements.items())
        return Work(operations, size, self.stores, self.slow_operations)

    def most(self, size: Size) -> int | None:
        ends = interval(size)
        return None if ends is None or loops_in(ends[1:]) else max(0, self.value(ends[1]))

    def body(self, body: Iterable[Stmt], times: int, loops: dict[Dim, int]) -> int:
        """The operations in `body`, which runs `times` times in each iteration of `loops`."""
        return sum(self.statement(each, times, loops) for each in body)

    def statement(self, node: Stmt, times: int, loops: dict[Dim, int]) -> int:
        match node:
            case For():
                ends = (self.most(node.extent), self.most(bound_of(node.loop_var)), 1)
                return self.body(
                    node.body, times, {**loops, node.loop_var: next(x for x in ends if x is not None)}
                )
            case Block():
                # A split that does not divide adds iterations, but no instances of the block.
                bound = set(loops_in(axis.value for axis in node.iter_vars))
                inside = math.prod(count for loop, count in loops.items() if loop in bound)
                outside = math.prod(count for loop, count in loops.items() if loop not in bound)
                domain = math.prod(self.most(axis.extent) or inside for axis in node.iter_vars)
                spatial = math.prod(self.most(axis.extent) or 0 for axis in node._spatial)
                instances = times * outside * min(inside, domain)
                self.body(node.init, spatial, {})
                return self.body(node.body, instances, {})
            case IfThenElse():
                sides = [node.else_case] if is_unlikely(node.condition) else [node.then_case, node.else_case]
                self.note(node, times * math.prod(loops.values()))
                return max(self.body(side, times, loops) for side in sides)
            case RowCall():
                times *= math.prod(loops.values()) * (self.most(node.length) or 0)
                self.note(node, times)
                return times * (_in_kernel(node.kernel) + _AROUND_EXP)
        self.note(node, times := times * math.prod(loops.values()))
        return times * sum(map(_operations, node._inputs))

    def note(self, node: Stmt, times: int) -> None:
        self.slow_operations += times * sum(_is_slow(x) for each in node._inputs for x in post_order(each))
        for load in node._loads:
            self.accesses[load.source, False] += times
        for target in node._targets:
            self.accesses[target.source, True] += times
            self.stores += times
