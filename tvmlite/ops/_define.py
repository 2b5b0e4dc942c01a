"""`define`: the one call that makes an op, for the built-in ones and for users' own alike."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._truth import is_users_call
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._expr import Call, Constant, Expr, Tuple, TupleWrapper, as_operands
from tvmlite.ir._op import (
    COMPUTE,
    FAST_MATH,
    IS_VIEW,
    PATTERN,
    READS_INSIDE,
    REFERENCE,
    REQUIRED,
    SCHEDULE,
    TYPE_RULE,
    Op,
    OpPattern,
    own_attrs,
    require_op_name,
)
from tvmlite.ir._types import TupleType, Type, flatten, nest_like, tensor_types
from tvmlite.mathlib._scalar_kernel import kernel_of_record
from tvmlite.ops._fast_computes import with_fast_math
from tvmlite.ops._reserved import RESERVED
from tvmlite.te._bounds import require_reads_inside
from tvmlite.topi._elementwise import map_kernel

Builder = Callable[..., Any]


def define(
    name: str,
    compute: Callable[..., Any] | None = None,
    *,
    pattern: OpPattern | str = OpPattern.OPAQUE,
    num_inputs: int = 1,
    reference: Callable[..., Any] | None = None,
    support_level: int = 10,
    description: str | None = None,
    num_outputs: int | Callable[[Attrs], int] | None = None,
    rules: Mapping[str, Any] | None = None,
    schedule: Callable[..., Any] | None = None,
) -> Any:
    """Register an op, and return the function that builds a call to it. Without `compute`, a decorator.

    `compute` takes `num_inputs` te tensors and returns one, or a list of `num_outputs`. An input annotated
    as a Sequence takes a tuple of tensors. Its other parameters are the op's attributes, its docstring is
    the description, and running it on placeholders is the type rule. `reference` does the same on NumPy
    arrays for the interpreter. It gets the attributes that it names, and the result's type if it names
    `result`; without one, the interpreter evaluates `compute` itself. `rules` are further entries for
    `Op.get_attr`. `schedule` takes the place of the default rules: it gets a `tir.Schedule` of each fused
    group in which this is the heaviest op, and takes its steps on that.

    Defining one of your own names again replaces that op and all its rules, in existing graphs too.
    """
    require_op_name(name)
    if compute is None:
        options = {key: value for key, value in locals().items() if key not in ("name", "compute")}
        return functools.partial(define, name, **options)
    signature = inspect.signature(compute)
    parameters = list(signature.parameters.values())
    if len(parameters) < num_inputs or any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
        raise InputError(f"the compute of {name} must name its {num_inputs} input(s), then each attribute")
    if FAST_MATH in signature.parameters:
        raise InputError(f"the attribute {FAST_MATH} is FastMath's own; give that of {name} another name")
    # Whatever can be refused comes first: a bad definition must leave an earlier one as it is.
    if schedule is not None and not _takes_one_argument(schedule):
        raise InputError(
            f"the schedule of {name} must be a function that takes a tir.Schedule; one that takes Relay's "
            "(attrs, outs, target) goes to register_schedule"
        )
    pattern = OpPattern(pattern)  # type: ignore[arg-type]
    defaults = Attrs({p.name: p.default for p in parameters[num_inputs:] if p.default is not p.empty})

    op = Op(name, inspect.cleandoc(description or compute.__doc__ or ""))
    op.support_level, op.num_inputs = support_level, num_inputs
    for parameter in parameters[:num_inputs]:
        op.add_argument(parameter.name, "Tensor", "")
    op.attr_defaults = {p.name: defaults.get(p.name, REQUIRED) for p in parameters[num_inputs:]}
    is_topi = str(getattr(compute, "__module__", "")).startswith("tvmlite.topi.")
    is_built_in = is_topi and not is_users_call()
    if is_built_in:
        op._mark_built_in(gives_way=name not in RESERVED)

    def type_rule(arg_types: Sequence[Type], attrs: Attrs) -> Type:
        for parameter, type_ in zip(parameters, arg_types):
            if isinstance(type_, TupleType) != ("Sequence" in str(parameter.annotation)):
                wanted = "a tensor" if isinstance(type_, TupleType) else "a tuple of tensors"
                raise TypeCheckError(f"{parameter.name} must be {wanted}")
        result = compute(*map(placeholders, arg_types), **attrs)
        results = result if num_outputs else [result]
        if not all(isinstance(each, te.Tensor) for each in results):
            raise TypeCheckError("its compute must return a te tensor, or a list of `num_outputs` of them")
        if not is_built_in:
            require_reads_inside(results)
        return TupleType(each.type for each in results) if num_outputs else result.type

    # Level 0 leaves Relay's register_compute and register_pattern free to override these.
    op.set_attr(PATTERN, pattern, 0)
    op.set_attr(TYPE_RULE, type_rule, 0)
    op.set_attr(COMPUTE, lambda attrs, inputs, _: compute(*inputs, **attrs), 0)
    if is_built_in:
        op.set_attr(READS_INSIDE, op.get_attr(COMPUTE), 0)
    if reference is not None:
        op.set_attr(REFERENCE, _with_named_attributes(reference, op), 0)
    if schedule is not None:
        op.set_attr(SCHEDULE, schedule, 0)
    for key, rule in (rules or {}).items():
        op.set_attr(key, rule, 0)

    def build(*args: Any, **kwargs: Any) -> Any:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeCheckError(f"{name}({', '.join(signature.parameters)}): {error}") from None
        operands = as_operands([given.pop(p.name, p.default) for p in parameters[:num_inputs]])
        attrs = {key: known_value(value) for key, value in given.items()}
        if not is_built_in and (tensors := [key for key, value in attrs.items() if isinstance(value, Expr)]):
            raise UnsupportedError(
                f"{name} has {num_inputs} input(s), so {tensors[0]} is an attribute and cannot be a tensor. "
                "If it is an input, give `define` a larger num_inputs."
            )
        call = Call(op, operands, attrs)
        if num_outputs is None:
            return call
        return TupleWrapper(call, num_outputs(call.attrs) if callable(num_outputs) else num_outputs)

    build.__name__ = build.__qualname__ = name.rpartition(".")[2]
    build.__doc__ = op.description
    plain = [parameter.replace(annotation=parameter.empty) for parameter in parameters]
    build.__signature__ = inspect.Signature(plain)  # type: ignore[attr-defined]
    return build


def _takes_one_argument(function: Any) -> bool:
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return False
    return True


def known_value(value: Any) -> Any:
    """An attribute, with numbers for the constants in it and sizes for a `shape_of`: Relay takes either."""
    match value:
        case Constant():
            return value.value.tolist()
        case Call(op_name="shape_of", args=(data,)):
            return data.checked_type.shape
        case Tuple(fields=items) | (list() | tuple() as items):
            return [known_value(item) for item in items]
    return value


def _with_named_attributes(reference: Callable[..., Any], op: Op) -> Callable[..., Any]:
    names = (
        list(inspect.signature(reference).parameters)[op.num_inputs :]
        if inspect.isfunction(reference)
        else []
    )

    def evaluate(attrs: Attrs, arrays: Sequence[Any], result: Type) -> Any:
        offered = {"result": result, "attrs": attrs, **attrs}
        return reference(*arrays, **{name: offered[name] for name in names if name in offered})

    return evaluate


def placeholders(type_: Type, names: Iterator[str] | None = None) -> Any:
    """A te placeholder for each tensor of a value of this type, in the same tuples."""
    tensors = (
        te.placeholder(t.shape, t.dtype, next(names) if names else "input") for t in tensor_types(type_)
    )
    return nest_like(type_, tensors)


def apply_compute(op: Op, attrs: Attrs, inputs: Sequence[Any], result: Type) -> Any:
    """The te tensors of a call's result, checked against its type since users' rules may disagree."""
    if not op.has_attr(COMPUTE):
        raise InputError(f"op {op.name} has no compute rule; give it one with relay.op.register_compute")
    outputs = op.get_attr(COMPUTE)(own_attrs(attrs), list(inputs), result)
    outputs = [outputs] if isinstance(outputs, te.Tensor) else list(outputs)
    if [output.type for output in outputs] != list(tensor_types(result)):
        raise TypeCheckError(f"the compute of {op.name} gives {outputs}, but its type rule gives {result}")
    if op._rules[COMPUTE][1] > 0:  # From register_compute, so the type rule has not seen it.
        require_reads_inside(outputs)
    if FAST_MATH in attrs:
        outputs = with_fast_math(op, attrs[FAST_MATH], flatten(list(inputs)), outputs)
    return nest_like(result, iter(outputs))


def define_view(
    name: str, compute: Callable[..., te.Tensor], support_level: int, num_inputs: int = 1
) -> Builder:
    """An op that changes only the shape. Between kernels it costs nothing."""
    return define(
        name,
        compute,
        pattern=OpPattern.INJECTIVE,
        num_inputs=num_inputs,
        support_level=support_level,
        rules={IS_VIEW: True, REFERENCE: lambda attrs, arrays, result: arrays[0].reshape(result.shape)},
    )


def register_approximation(name: str, record: Any) -> Builder:
    """Register a fitted approximation as an elementwise op on its dtype. It fuses like any other.

    A float32 fit serves float16 too.
    `record` is what `tvmlite.approx.fit` returns, or the path of what `tvmlite coeffs fit` wrote.
    """
    kernel = kernel_of_record(record)

    def compute(data: te.Tensor) -> te.Tensor:
        if computed_in(data.dtype) != kernel.dtype:
            raise TypeCheckError(f"it was fitted for {kernel.dtype}, not {data.dtype}; cast with astype")
        return map_kernel(kernel, data)

    return define(name, compute, pattern=OpPattern.ELEMWISE, description="A fitted approximation.")
