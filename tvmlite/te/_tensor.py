"""Tensors: placeholders, and stages defined by a formula for each element."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np

from tvmlite._messages import listed
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Shape, Size
from tvmlite.arith._dtypes import as_dtype
from tvmlite.arith._expr import (
    Axis,
    Const,
    Expr,
    Index,
    Load,
    Reduce,
    apply,
    as_expr,
    as_index,
    in_formula,
    nodes_of,
)
from tvmlite.arith._facts import Fact, collect_facts, is_collecting, require
from tvmlite.arith._truth import VALUES, Sameness, undecided
from tvmlite.arith._walk import post_order
from tvmlite.errors import TypeCheckError
from tvmlite.ir._types import TensorType, as_shape, flatten
from tvmlite.mathlib._scalar_kernel import ScalarKernel

VIEW = "tvmlite.view"  # The tag of a stage whose elements are its input's, in the same order.

_Operator = TypeVar("_Operator", bound=Callable[..., Any])


class Operation:
    """How a tensor comes about. This base class is a placeholder: the caller supplies the values."""

    input_tensors: Sequence[Tensor] = ()
    axis: Sequence[Axis] = ()
    reduce_axis: Sequence[Axis] = ()
    tag = ""
    facts: Sequence[Fact] = ()  # What the operator that made it assumed about symbolic sizes.

    def __init__(self, name: str, shape: Shape, dtype: str) -> None:
        self.name = name
        self._tensor = Tensor(self, shape, dtype)

    def __repr__(self) -> str:
        return f"<{'op' if self.input_tensors else 'placeholder'} {self._tensor}>"

    def output(self, index: int) -> Tensor:
        return [self._tensor][index]


class ComputeOp(Operation):
    def __init__(self, name: str, axis: Sequence[Axis], value: Expr, tag: str) -> None:
        super().__init__(name, tuple(each.extent for each in axis), value.dtype)
        self.axis = list(axis)
        self.reduce_axis = list(value.axes) if isinstance(value, Reduce) else []
        self.value = value
        self.tag = tag
        self.input_tensors = list(dict.fromkeys(load.source for load in nodes_of(value, Load)))

    def __repr__(self) -> str:
        return f"<compute {self.name}[{listed(self.axis)}] = {self.value}>"

    @property
    def body(self) -> list[Expr]:
        return [self.value]


class RowOp(Operation):
    """A hand-written kernel applied to each row (the last axis) of a tensor."""

    def __init__(self, kernel: ScalarKernel, source: Tensor) -> None:
        super().__init__("rows", source.shape, source.dtype)
        self.kernel = kernel
        self.input_tensors = [source]


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Any], Tensor]:
    def method(self: Tensor, other: Any) -> Tensor:
        return elementwise(lambda *args: apply(name, *args), *((other, self) if reflected else (self, other)))

    return method


def _refuse_comparison(self: Tensor, other: Any) -> NoReturn:
    raise undecided(f"a comparison of {self.name}", "topi.where with topi.equal, topi.less and their kin")


def _equality(if_same: bool) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if isinstance(other, Tensor):
            return Sameness((self is other) == if_same)
        return _refuse_comparison(self, other) if isinstance(other, VALUES | Expr) else NotImplemented

    return method


class Tensor:
    """An array in a formula, from `placeholder` or `compute`. `A[i, j]` is the expression for one element."""

    __array_ufunc__ = None

    def __init__(self, op: Operation, shape: Shape, dtype: str) -> None:
        self.op = op
        self.shape = shape
        self.dtype = dtype

    @property
    def name(self) -> str:
        """The name that it was made with, which its buffer and its block get too."""
        return self.op.name

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def type(self) -> TensorType:
        """Its shape and dtype, as the type of a graph's node."""
        return TensorType(self.shape, self.dtype)

    def __getitem__(self, indices: Any) -> Expr:
        indices = indices if isinstance(indices, tuple | list) else (indices,)
        if len(indices) != self.ndim:
            raise TypeCheckError(f"{self.name} has {self.ndim} axes, but was given {len(indices)} indices")
        return Load(tuple(map(as_index, indices)), self.dtype, self)

    def __call__(self, *indices: Any) -> Expr:
        return self[indices]

    def astype(self, dtype: str) -> Tensor:
        """A tensor of the same shape, with each element cast to `dtype`."""
        return self if as_dtype(dtype) == self.dtype else elementwise(lambda x: x.astype(dtype), self)

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"

    __iter__ = None
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __lt__ = __le__ = __gt__ = __ge__ = _refuse_comparison
    __eq__, __ne__ = _equality(if_same=True), _equality(if_same=False)
    __hash__ = object.__hash__


def var(name: str | None = None, dtype: str = "int32") -> Dim:
    """A size that is known only when the function is called. Sizes with one name are equal; unnamed, none."""
    if not as_dtype(dtype).startswith(("int", "uint")):
        raise TypeCheckError("a te.var is a size; for a scalar argument use te.placeholder((), dtype)")
    return _dims.any_size() if name is None else _dims.symbol(name)


def _whole(size: Any) -> Any:
    """TVM's tutorials write a size as `N / 32` or `tir.const(128)`, so those count if they are whole."""
    size = size.value if isinstance(size, Const) else size
    return int(size) if isinstance(size, float | np.floating) and size.is_integer() else size


def _as_shape(shape: Any) -> Shape:
    return as_shape(tuple(map(_whole, shape)) if isinstance(shape, tuple | list) else _whole(shape))


def placeholder(shape: Any, dtype: str | None = None, name: str = "placeholder") -> Tensor:
    """An input tensor; float32 unless `dtype` says otherwise."""
    return Operation(name, _as_shape(shape), as_dtype(dtype or "float32")).output(0)


def new_axis(name: str, extent: Size, start: Size = 0, reduces: bool = False) -> Axis:
    symbol = _dims.loop_index(name, extent)
    return Axis(start + symbol, symbol, extent, name, reduces)


def reduce_axis(dom: tuple[Size, Size], name: str = "k") -> Axis:
    """An index to reduce over, from `dom[0]` up to `dom[1]`."""
    start, stop = map(_whole, dom)
    return new_axis(name, as_shape([stop - start])[0], start, reduces=True)


def compute(shape: Any, fcompute: Callable[..., Any], name: str = "compute", tag: str = "") -> Tensor:
    """The tensor whose element at indices `i, j, ...` is `fcompute(i, j, ...)`.

    Nothing is computed yet. `fcompute` is called once, with a symbol for each index, and returns a formula.
    So it chooses between values with `if_then_else`, and adds up over a `reduce_axis` with `sum`.

    >>> from tvmlite import te
    >>> A, k = te.placeholder((3, 4)), te.reduce_axis((0, 4))
    >>> te.compute((3,), lambda i: te.sum(A[i, k], axis=k)).shape
    (3,)
    """
    sizes = _as_shape(shape)
    code = fcompute.__code__ if inspect.isfunction(fcompute) else None
    names = code.co_varnames[: code.co_argcount] if code else ()
    axes = [new_axis(names[n] if n < len(names) else f"i{n}", size) for n, size in enumerate(sizes)]
    outside = in_formula.set(True)
    try:
        op = ComputeOp(name, axes, as_expr(fcompute(*axes)), tag)
    finally:
        in_formula.reset(outside)
    if any(node is not op.value for node in nodes_of(op.value, Reduce)):
        raise TypeCheckError("a reduction must be the whole formula of a te.compute; put the rest in another")
    own = {each.symbol for each in (*op.axis, *op.reduce_axis)}
    for atom in _dims.symbols_in(index.size for index in nodes_of(op.value, Index)):
        if atom.bound is not None and atom.dim not in own:
            raise TypeCheckError(f"{name} uses the axis {atom.name}, but does not reduce over it")
    return op.output(0)


def keeps_facts(operator: _Operator) -> _Operator:
    """For an operator that calls `require`. Outside a graph, its results carry the facts to `te.lower`."""

    @functools.wraps(operator)
    def apply_operator(*args: Any, **kwargs: Any) -> Any:
        if is_collecting():
            return operator(*args, **kwargs)
        with collect_facts() as facts:
            result = operator(*args, **kwargs)
        for tensor in flatten(result):
            if tensor.op.input_tensors:  # Not an operand that is handed back.
                tensor.op.facts = [*tensor.op.facts, *facts]
        return result

    return cast(_Operator, apply_operator)


def broadcast_shapes(*shapes: Sequence[Size]) -> Shape:
    """NumPy's broadcasting. A symbolic size must equal the other, unless it is never above 1."""
    result: list[Size] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, size in enumerate(shape, len(result) - len(shape)):
            if result[axis] == 1:
                result[axis] = size
            elif size not in (1, result[axis]):
                reason = f"the shapes {' and '.join(str(tuple(shape)) for shape in shapes)} do not broadcast"
                result[axis] = _broadcast_size(result[axis], size, reason)
    return tuple(result)


def _stretches(size: Size) -> bool:
    """Whether it is 1 unless it is empty, as the size of `x[-1:]` is."""
    return size == 1 if isinstance(size, int) else _dims.is_nonnegative(1 - size)


def _broadcast_size(a: Size, b: Size, reason: str) -> Size:
    if _stretches(a) and _stretches(b):
        return _dims.smaller(a, b)
    if _stretches(a) or _stretches(b):
        unit, size = (a, b) if _stretches(a) else (b, a)
        require(_dims.smaller(1, size), "<=", unit, reason)
        return size
    require(a, "==", b, reason)
    return min(a, b, key=_dims.complexity)


def broadcast_indices(shape: Sequence[Size], indices: Sequence[Any]) -> list[Any]:
    """The indices into a tensor of `shape` that stand for `indices` into a broadcast copy of it."""
    return [0 if _stretches(size) else i for size, i in zip(shape, indices[len(indices) - len(shape) :])]


@keeps_facts
def elementwise(formula: Callable[..., Any], *operands: Any, name: str = "map") -> Tensor:
    """Apply `formula` to the elements of tensors, broadcast together. Other operands pass as they are."""

    def element(*indices: Axis) -> Any:
        return formula(
            *(x[broadcast_indices(x.shape, indices)] if isinstance(x, Tensor) else x for x in operands)
        )

    return compute(broadcast_shapes(*(x.shape for x in operands if isinstance(x, Tensor))), element, name)


def stages_of(outputs: Iterable[Tensor]) -> list[Tensor]:
    """Every tensor that `outputs` depend on, each after its inputs."""
    root: Any = tuple(outputs)
    return post_order(root, lambda tensor: tensor if tensor is root else tensor.op.input_tensors)[:-1]
