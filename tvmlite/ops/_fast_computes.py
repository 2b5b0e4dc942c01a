"""An op's compute with fast forms in it, for a call that FastMath gave the attribute `fast_math`.

The attribute lists what to replace, as triples of a name, a dtype and a choice (see tir/_fast_math.py). The
name is that of a function in the compute, or the op's own for its registered fast form.
"""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite.arith._expr import Expr, Index, Load, Reduce
from tvmlite.arith._walk import post_order
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir._op import FAST_MATH, Op
from tvmlite.te._tensor import ComputeOp, RowOp, Tensor, elementwise
from tvmlite.tir._fast_math import Choices, fast_expression, fast_value
from tvmlite.tir._rewrite import map_expression


def stages_between(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    """The tensors that a compute made, each after those that it reads."""
    given, root = set(inputs), object()

    def sources(tensor: Any) -> Sequence[Tensor]:
        return [x for x in (outputs if tensor is root else tensor.op.input_tensors) if x not in given]

    return post_order(root, sources)[:-1]  # type: ignore[return-value]


def choices_in(listed: Any) -> Choices:
    choices = {}
    for entry in listed if isinstance(listed, tuple) else [listed]:
        match entry:
            case (str(name), str(dtype), str() | float() as choice):
                choices[name, dtype] = choice
            case _:
                raise InputError(
                    f"{FAST_MATH} is written by FastMath, as [['exp', 'float32', 'default']], not {listed!r}"
                )
    return choices


def with_fast_math(op: Op, listed: Any, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> list[Tensor]:
    choices = choices_in(listed)
    if choice := choices.get((op.name, outputs[0].dtype)):
        if (formula := formula_of(inputs, outputs)) is None:
            raise TypeCheckError(f"{op.name} is not a function of each element, so it has no fast form")
        return [elementwise(lambda x: fast_value(op.name, choice, x, formula(x)), inputs[0], name="fast")]
    new: dict[Tensor, Tensor] = {}

    def of_new_tensors(node: Expr) -> Expr:
        return new[node.source][node.children] if isinstance(node, Load) and node.source in new else node

    for stage in stages_between(inputs, outputs):
        old = stage.op
        if isinstance(old, ComputeOp):
            value = map_expression(fast_expression(old.value, choices), of_new_tensors)
            new[stage] = ComputeOp(old.name, old.axis, value, old.tag).output(0)
        elif isinstance(old, RowOp):
            new[stage] = RowOp(old.kernel, *(new.get(x, x) for x in old.input_tensors)).output(0)
        else:
            continue
        new[stage].op.facts = old.facts
    return [new.get(output, output) for output in outputs]


def formula_of(inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> Callable[[Expr], Expr] | None:
    """A compute as a function of one element. None unless it is that: no reduction, no use of a position."""
    if len(inputs) != 1 or len(outputs) != 1 or inputs[0].type != outputs[0].type:
        return None
    return pointwise_formula(inputs, outputs[0])


def pointwise_formula(inputs: Sequence[Tensor], output: Tensor) -> Callable[..., Expr] | None:
    """The same, of one element of each input. An input with only one element may be broadcast."""
    stages: list[Any] = stages_between(inputs, [output])
    if not all(isinstance(stage.op, ComputeOp) and _is_pointwise(stage.op) for stage in stages):
        return None

    def formula(*elements: Expr) -> Expr:
        values = dict(zip(inputs, elements))
        for stage in stages:
            values[stage] = map_expression(
                stage.op.value, lambda node: values[node.source] if isinstance(node, Load) else node
            )
        return values[output]

    return formula


def _is_pointwise(op: ComputeOp) -> bool:
    def is_own_element(load: Load) -> bool:
        if all(size == 1 for size in load.source.shape):
            return all(isinstance(index, Index) for index in load.children)
        return load.source.shape == op.output(0).shape and all(
            isinstance(index, Index) and (index.size == axis.symbol or axis.extent == 1)
            for index, axis in zip(load.children, op.axis)
        )

    return all(
        (not node.children or is_own_element(node))
        if isinstance(node, Load)
        else not isinstance(node, Index | Reduce)
        for node in post_order(op.value, lambda node: () if isinstance(node, Load) else node.children)
    )
