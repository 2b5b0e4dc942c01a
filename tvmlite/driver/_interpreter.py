"""The interpreter: runs a program op by op on NumPy. It needs no C compiler, and is our oracle."""

from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite import te
from tvmlite.arith._dims import Size, substitute
from tvmlite.arith._facts import collect_facts
from tvmlite.arith._walk import post_order, trampoline
from tvmlite.codegen._build import require_known_sizes
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._context import PassContext
from tvmlite.ir._expr import Call, Constant, Expr, Function, GlobalVar, If, Let, Tuple, TupleGetItem
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import FAST_MATH, REFERENCE, Op
from tvmlite.ir._traversal import operands
from tvmlite.ir._types import TupleType, Type, flatten, match_types, nest_like, tensor_types, with_sizes
from tvmlite.mathlib._intrinsics import MATH, math_of
from tvmlite.ops._define import apply_compute, placeholders
from tvmlite.runtime._inputs import bind_sizes, check_facts, checked_array, dense
from tvmlite.te._evaluate import evaluate

MAX_CALL_DEPTH = 100_000

_Sizes = Mapping[Size, Size]
_Compiled = Mapping[Function, Callable[..., Sequence[np.ndarray]]]
Runner = Callable[[Sequence[Any]], Sequence[np.ndarray]]
_Task = Generator[Any, Any, Any]


def evaluate_op(call: Call, arguments: Sequence[Any], sizes: _Sizes) -> Any:
    """The value of one typed call to an op: an array, or a tuple of them."""
    op, arg_types = call.op, tuple(arg.checked_type for arg in call.args)
    if sizes:
        check_facts(call._assumptions(), sizes)
    result = with_sizes(call.checked_type, sizes)
    with np.errstate(all="ignore"):
        if (reference := op.get_attr(REFERENCE)) and FAST_MATH not in call.attrs:
            values = reference(call.attrs._with_sizes(sizes), arguments, result)
        else:
            inputs = [placeholders(type_) for type_ in arg_types]
            outputs: list[te.Tensor] = flatten(apply_compute(op, call.attrs, inputs, call.checked_type))
            values = evaluate(outputs, dict(zip(flatten(inputs), flatten(arguments))), sizes)
        types = list(tensor_types(result))
        arrays = [
            np.asarray(value).astype(type_.dtype, copy=False) for value, type_ in zip(flatten(values), types)
        ]
    if [array.shape for array in arrays] != [type_.shape for type_ in types]:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise TypeCheckError(f"the reference of {op.name} gave shape {shapes}, but its type is {result}")
    return nest_like(result, iter(arrays))


def _fitted(declared: Sequence[Type], values: Sequence[Expr], sizes: _Sizes) -> _Sizes:
    """Check that `values` have the `declared` types. Returns `sizes`, with those that this fixes."""
    with collect_facts() as facts:
        fixed = match_types(declared, [value.checked_type for value in values])
    check_facts(facts, sizes)
    return {**sizes, **{name: substitute(size, sizes) for name, size in fixed.items()}}


class _Frame:
    """The values of one call to a function. Each is dropped after its last use."""

    def __init__(
        self, function: Function, arguments: Sequence[Any], sizes: _Sizes, uses: Counter[Expr]
    ) -> None:
        self.values: dict[Expr, Any] = dict(zip(function.params, arguments))
        self.sizes = sizes
        self.uses = uses.copy()


class Interpreter:
    def __init__(self, module: IRModule, compiled: _Compiled | None = None) -> None:
        self._module = module
        self._compiled = compiled or {}  # What runs in the place of some functions.
        self._uses: dict[Function, Counter[Expr]] = {}

    def call(self, function: Function, arguments: Sequence[Any], sizes: _Sizes) -> Any:
        return trampoline(self._call(function, arguments, sizes, 0))

    def _call(self, function: Function, arguments: Sequence[Any], sizes: _Sizes, depth: int) -> _Task:
        if depth > MAX_CALL_DEPTH:
            raise UnsupportedError(f"calls nest more than {MAX_CALL_DEPTH:,} deep; does the recursion end?")
        if function in self._compiled:
            return nest_like(function.body.checked_type, iter(self._compiled[function](*arguments)))
        if function not in self._uses:
            nodes = post_order(function.body, operands)
            self._uses[function] = Counter(child for node in nodes for child in operands(node))
        return (
            yield self._value(function.body, _Frame(function, arguments, sizes, self._uses[function]), depth)
        )

    def _value(self, node: Expr, frame: _Frame, depth: int) -> _Task:
        if node not in frame.values:
            frame.values[node] = yield from self._compute(node, frame, depth)
        frame.uses[node] -= 1
        return frame.values[node] if frame.uses[node] > 0 else frame.values.pop(node)

    def _compute(self, node: Expr, frame: _Frame, depth: int) -> _Task:
        match node:
            case Constant():
                return node.value
            case Function():
                return node
            case GlobalVar():
                return self._module[node]
            case If():
                condition = yield self._value(node.cond, frame, depth)
                return (yield self._value(node.true_branch if condition else node.false_branch, frame, depth))
            case Let():
                frame.values[node.var] = yield self._value(node.value, frame, depth)
                frame.uses[node.var] -= 1
                return (yield self._value(node.body, frame, depth))
        children = []
        for child in node.children:
            children.append((yield self._value(child, frame, depth)))
        match node:
            case Tuple():
                return tuple(children)
            case TupleGetItem():
                return children[0][node.index]
            case Call(op=Op()):
                return evaluate_op(node, children, frame.sizes)
            case Call():
                callee = children.pop()
                sizes = _fitted(callee.checked_type.arg_types, node.args, frame.sizes)
                return (yield self._call(callee, children, sizes, depth + 1))
        raise TypeCheckError(f"{node} is used outside the let that binds it")


def _checked_value(name: str, value: Any, type_: Type) -> list[np.ndarray]:
    if isinstance(type_, TupleType):
        if not isinstance(value, tuple | list) or len(value) != len(type_.fields):
            raise InputError(f"input {name!r} must be a tuple of type {type_}")
        return [array for pair in zip(value, type_.fields) for array in _checked_value(name, *pair)]
    return [dense(checked_array(name, value, *tensor_types(type_)))]


def runner(module: IRModule, compiled: _Compiled | None = None) -> Runner:
    """A function that checks its inputs, interprets main on them, and returns a flat list of new arrays."""
    main, interpreter = module._graph("main"), Interpreter(module, compiled)
    leaves = [(param.name_hint, type_) for param in main.params for type_ in tensor_types(param.checked_type)]
    types = [type_ for _, type_ in leaves]
    math = PassContext.current().setting(MATH)  # As for a build, it is the one in force now.
    require_known_sizes(
        [size for t in (*types, *tensor_types(main.checked_type.ret_type)) for size in t.shape], types
    )

    def run(values: Sequence[Any]) -> list[np.ndarray]:
        arrays = [
            x
            for p, value in zip(main.params, values)
            for x in _checked_value(p.name_hint, value, p.checked_type)
        ]
        sizes = bind_sizes((name, type_, array.shape) for (name, type_), array in zip(leaves, arrays))
        arguments = nest_like(TupleType(main.checked_type.arg_types), iter(arrays))
        with math_of(math):
            results = interpreter.call(main, arguments, sizes)
        return [np.array(array, order="C") for array in flatten(results)]

    return run
