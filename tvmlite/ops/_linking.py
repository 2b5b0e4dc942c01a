"""Calls that name a loop function of the module.

A `call_tir` holds its function, so a graph means something by itself. In a module the name counts for more:
InferType points each call at the module's function of that name, as it does for a call to a graph function.
"""

from collections.abc import Sequence

from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.errors import TypeCheckError
from tvmlite.ir._declared import as_declared
from tvmlite.ir._expr import Call, Expr
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._module import IRModule
from tvmlite.ir._op import LINK
from tvmlite.ir._types import TensorType, TupleType, tensor_types, with_sizes
from tvmlite.ops._call_packed import CALL_PACKED
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.tir._nodes import PrimFunc


def hidden_sizes(func: PrimFunc) -> list[Size]:
    """The symbolic sizes of `func` that are not the whole of any axis of its parameters."""
    axes = {size for type_ in func._types().values() for size in type_.shape}
    return [size for size in func._sizes if size not in axes]


def call_to(
    func: PrimFunc, args: Sequence[Expr], results: Sequence[TensorType], hidden: Sequence[Size] = ()
) -> Expr:
    """A typed call that passes `args` to `func`, then new tensors. `hidden` are its `hidden_sizes`."""
    given = [*(arg.checked_type for arg in args), *results]
    _check_directions(func, len(args), len(results))
    declared = func._types()
    if len(hidden) != len(names := hidden_sizes(func)):
        raise TypeCheckError(
            f"tir_vars must give the sizes of {func.name} that are no axis of a parameter: "
            f"{', '.join(map(str, names)) or 'there are none'}"
        )
    sizes = dict(zip(names, hidden))
    for want, have in zip(declared.values(), given):
        for size, value in zip(want.shape, getattr(have, "shape", ())):
            if (atom := _dims.as_atom(size)) and not atom.function:
                sizes.setdefault(size, value)
    for (param, want), have in zip(declared.items(), given):
        if not _can_be(with_sizes(want, sizes), have):
            raise TypeCheckError(f"{func.name} takes {param.name}: {with_sizes(want, sizes)}, not a {have}")
    call = Call(CALL_TIR, args, {"func": func, "sizes": [sizes[size] for size in func._sizes]})
    return infer_expr(as_declared(call, results[0] if len(results) == 1 else TupleType(results)))


def _check_directions(func: PrimFunc, inputs: int, results: int) -> None:
    if len(func.params) != inputs + results:
        raise TypeCheckError(
            f"{func.name} has {len(func.params)} parameters, but is given {inputs} argument(s) and "
            f"{results} result(s)"
        )
    for number, param in enumerate(func.params):
        if number < inputs and param in func._written:
            raise TypeCheckError(f"{func.name} writes to its argument {param.name}; results must come last")
        if number >= inputs and param not in func._written:
            raise TypeCheckError(f"{func.name} never writes to {param.name}, which is given as a result")


def _can_be(want: TensorType, have: object) -> bool:
    if not isinstance(have, TensorType) or (want.dtype, want.ndim) != (have.dtype, have.ndim):
        return False
    return all(a == b or isinstance(a - b, _dims.Dim) for a, b in zip(want.shape, have.shape))


def _link(call: Call, module: IRModule) -> Expr:
    held = call.attrs.func
    func = module._loops(getattr(held, "name", held))
    if func is None or func is held:
        return call
    known = dict(zip(held._sizes, call.attrs.sizes)) if call.op is CALL_TIR else {}
    hidden = [known[size] for size in hidden_sizes(func) if size in known]
    return call_to(func, call.args, list(tensor_types(call.checked_type)), hidden)._called(call._name_hint)


CALL_TIR.set_attr(LINK, _link, 0)
CALL_PACKED.set_attr(LINK, _link, 0)
