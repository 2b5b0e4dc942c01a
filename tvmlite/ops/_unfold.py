"""An op's te formula as a graph of simpler ops, so that an op needs no gradient rule of its own.

A formula gives one element for each value of its loop indices. Here every part of it is computed for all
values at once: a scalar becomes a tensor with an axis for each loop, of size 1 where it does not depend on
that loop. Then `+` is `add`, which broadcasts, a reduction is `sum` or `max`, and a load is a `transpose`, or
a `gather_nd` if its indices take arithmetic.

>>> from tvmlite import relay
>>> x, bias = relay.var("x", shape=(2, 3)), relay.var("bias", shape=(3,))
>>> unfolded(relay.nn.bias_add(x, bias)).op_name
'add'
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tvmlite import ops as op
from tvmlite.arith import _expr as scalar
from tvmlite.arith._dims import Size, is_nonnegative, product
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._functions import FUNCTIONS
from tvmlite.arith._walk import post_order
from tvmlite.ir._declared import as_declared
from tvmlite.ir._expr import Call, Constant, Expr, Tuple, TupleGetItem, const
from tvmlite.ir._op import COMPUTE, own_attrs
from tvmlite.ir._types import TupleType, flatten
from tvmlite.mathlib._definitions import DEFINITIONS
from tvmlite.mathlib._over_libm import as_written
from tvmlite.mathlib._whole._text import expression_of
from tvmlite.ops._composite import cast
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.ops._fast_computes import stages_between
from tvmlite.ops._tensor import ELEMENTWISE
from tvmlite.te._tensor import VIEW, ComputeOp, Tensor, elementwise

_REDUCTIONS = {"add": op.sum, "multiply": op.prod, "maximum": op.max, "minimum": op.min}

# The intrinsics that are not ops.
_INTRINSICS: dict[str, Any] = {
    "select": op.where,
    "fma": lambda a, b, c: a * b + c,
    "checked_index": lambda index, size: op.where(index < 0, index + size, index),
    "likely": lambda condition: condition,
    "rounded": lambda value: value,
}


class NoFormula(Exception):
    """Says why an op cannot be unfolded."""


def unfolded(call: Call) -> Expr:
    """A graph over the arguments of `call` that computes what it means, with exact functions for fits."""
    inputs = [placeholders(arg.checked_type) for arg in call.args]
    outputs = flatten(_formula(call, inputs))
    values = dict(zip(flatten(inputs), (tensor for arg in call.args for _, tensor in tensors_in(arg))))
    for stage in stages_between(list(values), outputs):
        if not isinstance(stage.op, ComputeOp):
            raise NoFormula("it is written as loops")
        values[stage] = as_declared(_Loops(stage.op, values).result(), stage.type)
    results = [values[output] for output in outputs]
    graph = Tuple(results) if isinstance(call.checked_type, TupleType) else results[0]
    given = set(call.args)
    parts = post_order(graph, lambda node: () if node in given else node.children)
    if any(isinstance(node, Call) and node.op is call.op and node not in given for node in parts):
        raise NoFormula("it is not made of simpler ops")
    return graph


def tensors_in(value: Expr) -> Iterator[tuple[tuple[int, ...], Expr]]:
    """Each tensor in a value, in order, after the fields that lead to it."""
    waiting: list[tuple[tuple[int, ...], Expr]] = [((), value)]
    while waiting:
        path, part = waiting.pop()
        if not isinstance(part.checked_type, TupleType):
            yield path, part
            continue
        for n in reversed(range(len(part.checked_type.fields))):
            waiting.append(((*path, n), part[n] if isinstance(part, Tuple) else TupleGetItem(part, n)))


def positions(shape: Sequence[Size], axis: int) -> Expr:
    """0, 1, 2, ... along one axis of `shape`, with size 1 on the others."""
    steps = op.arange(shape[axis], dtype="int64")
    return _reshaped(steps, [size if n == axis else 1 for n, size in enumerate(shape)])


def _formula(call: Call, inputs: Sequence[Any]) -> Any:
    name = call.op._built_in_as
    if name in DEFINITIONS:  # From approx.define. Its compute only calls its kernel.
        return elementwise(functools.partial(_mathematics, DEFINITIONS[name].expression), *inputs)
    if name == "fast_expression":
        return elementwise(functools.partial(expression_of, call.attrs.formula), *inputs)
    if not call.op.has_attr(COMPUTE):
        raise NoFormula("it has no te compute")
    return apply_compute(call.op, own_attrs(call.attrs), inputs, call.checked_type)


def _mathematics(text: str, x: scalar.Expr) -> scalar.Expr:
    """In float64, since such text is written with no thought for overflow or cancellation."""
    return as_written(text, x.astype("float64"), scalar.apply).astype(x.dtype)


def _approximated(record: Any, x: scalar.Expr) -> scalar.Expr:
    """The function that a kernel approximates. A close fit may still have quite another slope."""
    if record.function in DEFINITIONS:
        return scalar.apply(record.function, x)
    if record.form == "clamped_rational":
        low, high = record.interval
        x = scalar.select(x < low, low, scalar.select(x > high, high, x))
    return _mathematics(record.function, x)


def _size(size: Size) -> Expr:
    return const(size, "int64") if isinstance(size, int) else _reshaped(op.from_sizes([size]), ())


def _loops_in(value: Expr) -> list[int]:
    return [loop for loop, size in enumerate(value.checked_type.shape) if size != 1]


def _reshaped(value: Expr, shape: Sequence[Size]) -> Expr:
    return value if value.checked_type.shape == tuple(shape) else op.reshape(value, shape, allowzero=True)


def _broadcast(value: Expr, shape: Sequence[Size]) -> Expr:
    return value if value.checked_type.shape == tuple(shape) else op.broadcast_to(value, shape)


def _grouped(value: Expr, *groups: Sequence[int]) -> Expr:
    """With one axis for each group of its axes. Those in no group have size 1."""
    shape, order = value.checked_type.shape, [axis for group in groups for axis in group]
    if order != sorted(order):
        value = op.transpose(value, [*order, *(axis for axis in range(len(shape)) if axis not in order)])
    return _reshaped(value, [product(shape[axis] for axis in group) for group in groups])


def _rows(table: Expr, offsets: Expr) -> Expr:
    """Rows of a matrix. An offset may lie outside it, where a branch does not choose what is read."""
    if not is_nonnegative(table.checked_type.shape[0] - 1):  # Even then, there must be a row to read.
        spare = op.zeros((1, table.checked_type.shape[1]), table.checked_type.dtype)
        table = op.concatenate([table, spare])
    inside = op.minimum(op.maximum(offsets, 0), _size(table.checked_type.shape[0] - 1))
    return op.gather_nd(table, _grouped(inside, [], _loops_in(inside)))


class _Loops:
    """One stage of a compute. Each scalar in it becomes a tensor with an axis for each loop, or with none."""

    def __init__(self, stage: ComputeOp, tensors: Mapping[Tensor, Expr]) -> None:
        self.stage, self.tensors = stage, tensors
        axes = [*stage.axis, *stage.reduce_axis]
        self.shape = [axis.extent for axis in axes]
        self.loops: dict[Size, int] = {axis.symbol: n for n, axis in enumerate(axes)}
        self.counters = {symbol: scalar.Load((), "int64", n) for symbol, n in self.loops.items()}
        self.done: dict[scalar.Expr, Expr] = {}

    def result(self) -> Expr:
        value, shape = self.stage.value, self.stage.output(0).shape
        if self.stage.tag == VIEW:
            return _reshaped(self.tensors[self.stage.input_tensors[0]], shape)
        if not isinstance(value, scalar.Reduce):
            return _broadcast(self.tensor_of(value), shape)
        (term,), reduced = value.children, list(range(len(shape), len(self.shape)))
        if value.combiner == "add" and isinstance(term, scalar.Apply) and term.name == "multiply":
            terms, reduced = self.product_of(self.tensor_of(term.a), self.tensor_of(term.b), reduced)
        else:
            terms = self.tensor_of(term)
        extents = [size if n < len(shape) or n in reduced else 1 for n, size in enumerate(self.shape)]
        terms = _broadcast(terms, extents)
        return _reshaped(_REDUCTIONS[value.combiner](terms, reduced) if reduced else terms, shape)

    def tensor_of(self, root: scalar.Expr) -> Expr:
        def parts(node: scalar.Expr) -> Sequence[scalar.Expr]:
            # Most indices are never needed as tensors, so `loaded` asks for those that are.
            return () if node in self.done or isinstance(node, scalar.Index | scalar.Load) else node.children

        for node in post_order(root, parts):
            if node not in self.done:
                self.done[node] = self.converted(node)
        return self.done[root]

    def converted(self, node: scalar.Expr) -> Expr:
        match node:
            case scalar.Const():
                return Constant(node.value)
            case scalar.Index():
                arithmetic = scalar.index_at(node, self.counters)
                return _size(node.size) if type(arithmetic) is scalar.Index else self.tensor_of(arithmetic)
            case scalar.Load(source=int(loop)):
                return positions(self.shape, loop)
            case scalar.Load():
                return self.loaded(node)
        args = [self.done[child] for child in node.children]
        match node:
            case scalar.Branch():
                return op.where(*args)
            case scalar.Cast(bitwise=False):
                return cast(args[0], node.dtype)
            case scalar.Apply() if node.intrinsic.kernel:
                return self.tensor_of(_approximated(node.intrinsic.kernel.record, node.a))
            case scalar.Apply() if node.name in FUNCTIONS or node.name in _INTRINSICS:
                return (_INTRINSICS.get(node.name) or ELEMENTWISE[node.name])(*args)
        raise NoFormula(f"it uses {getattr(node, 'name', 'the bits of a number')}")

    def spread(self, value: Expr, loops: Sequence[int]) -> Expr:
        """A tensor whose elements are in the order of these loops, with an axis for every loop."""
        if list(loops) != sorted(loops):
            order = sorted(range(len(loops)), key=loops.__getitem__)
            value = op.transpose(_reshaped(value, [self.shape[loop] for loop in loops]), order)
        return _reshaped(value, [size if loop in loops else 1 for loop, size in enumerate(self.shape)])

    def loaded(self, load: scalar.Load) -> Expr:
        source, shape = self.tensors[load.source], load.source.shape
        axes = [axis for axis, size in enumerate(shape) if size != 1]
        whole: dict[int, int] = {}  # By loop, an axis that the loop runs along from end to end.
        for axis in axes:
            loop = self.loops.get(getattr(load.children[axis], "size", -1))
            if loop is not None and self.shape[loop] == shape[axis]:
                whole.setdefault(loop, axis)
        indices = {axis: self.tensor_of(load.children[axis]) for axis in axes if axis not in whole.values()}
        if not indices:
            is_in_place = all(loop == axis for loop, axis in whole.items()) and len(shape) == len(self.shape)
            return source if is_in_place else self.spread(source, list(whole))
        # A loop that is part of an index cannot also stay an axis of its own.
        for loop in {loop for index in indices.values() for loop in _loops_in(index)} & whole.keys():
            indices[whole.pop(loop)] = positions(self.shape, loop)
        # The indexed axes are merged into one, from which a gather takes whole rows.
        first, *others = indices
        offset = indices[first]
        for axis in others:
            offset = offset * _size(shape[axis]) + indices[axis]
        rows = _rows(_grouped(source, list(indices), list(whole.values())), offset)
        return self.spread(rows, [*_loops_in(offset), *whole])

    def product_of(self, a: Expr, b: Expr, reduced: Sequence[int]) -> tuple[Expr, list[int]]:
        """a * b, and the loops that are still to be summed. A matmul sums some without storing each term."""
        of_a, of_b = _loops_in(a), _loops_in(b)
        rows, columns = [n for n in of_a if n not in of_b], [n for n in of_b if n not in of_a]
        if not (rows and columns and a.checked_type.dtype in FLOATS):
            return a * b, list(reduced)
        depth = [n for n in of_a if n in of_b and n in reduced]
        batch = [n for n in of_a if n in of_b and n not in reduced]
        result = op.nn.matmul(_grouped(a, batch, rows, depth), _grouped(b, batch, depth, columns))
        return self.spread(result, [*batch, *rows, *columns]), [n for n in reduced if n not in depth]
