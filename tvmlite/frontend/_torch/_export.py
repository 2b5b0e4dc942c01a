"""`from_pytorch`: a module becomes an exported program, and that becomes a function."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch.export import Dim, ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.utils import _pytree

from tvmlite import ops as op
from tvmlite.arith import _dims
from tvmlite.arith._dims import Size
from tvmlite.errors import InputError, UnsupportedError
from tvmlite.frontend._torch._decompositions import decompositions
from tvmlite.frontend._torch._graph import convert, traced, type_of
from tvmlite.frontend._torch._sizes import Sizes, as_scalar, formula_of
from tvmlite.frontend._torch._tensors import check_tensor, view_of
from tvmlite.ir._context import warn_user
from tvmlite.ir._declared import as_declared
from tvmlite.ir._expr import Constant, Expr, Function, Tuple, Var, const
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._types import TensorType, as_shape
from tvmlite.runtime.ndarray import NDArray

# torch traces named sizes at some values: a first one, and a step to each next. The second try suits a model
# that halves its sizes and doubles them again, as a U-Net does.
_EXAMPLE_SIZES = ((16, 1), (32, 32))

Declared = Mapping[str, TensorType]


def import_program(
    model: Any, inputs: Any, default_dtype: str, freeze_params: bool
) -> tuple[IRModule, dict[str, NDArray]]:
    declared = _declared(inputs, default_dtype)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*LeafSpec", FutureWarning)  # About torch's own code.
        original = _exported(model, inputs, declared)
        program = original.run_decompositions(decompositions())
    signature = program.graph_signature
    if changed := [x.target for x in signature.output_specs if x.kind != OutputKind.USER_OUTPUT]:
        raise UnsupportedError(
            f"the model changes {', '.join(map(str, changed))} in place, which a Relay function cannot do. "
            'Call model.eval() first, return the new values, or use torch.compile(backend="tvmlite").'
        )
    specs = dict(zip(program.graph.find_nodes(op="placeholder"), signature.input_specs))
    given = [
        x for x in specs if specs[x].kind == InputKind.USER_INPUT and isinstance(traced(x), torch.Tensor)
    ]
    if declared and len(declared) != len(given):
        raise InputError(f"input_infos has {len(declared)} inputs, but the program has {len(given)}")
    names = dict(zip(given, declared or [node.name for node in given]))
    symbols = _symbols(names, declared)
    sizes = Sizes(symbols)
    variables = {node: Var(name, type_of(traced(node), sizes)) for node, name in names.items()}
    for var in variables.values() if declared else ():
        if (type_ := declared[var.name_hint]).shape != var.checked_type.shape:
            raise InputError(
                f"the program takes {var.name_hint!r} as {var.checked_type.shape}, not {type_.shape}"
            )

    values: dict[Any, Expr] = dict(variables)
    params, weights = {}, {**program.state_dict, **program.constants}
    shared: dict[Any, Expr] = {}
    for node, spec in specs.items():
        if node.users and isinstance(weight := weights.get(spec.target), torch.Tensor):
            check_tensor(weight)
            key = weight.const_data_ptr(), weight.shape, weight.stride(), weight.dtype  # Tied weights.
            if key not in shared:
                shared[key] = constant = Constant(view_of(weight).copy())
                if not freeze_params:
                    shared[key] = var = Var(spec.target, constant.checked_type)
                    params[var] = NDArray(constant.value.copy())
            values[node] = shared[key]

    returned = [x for x in program.graph.output_node().args[0] if x is not None]
    nodes = [x for x in returned if isinstance(x, torch.fx.Node)]
    converted = dict(zip(nodes, convert(nodes, values, sizes)))
    outputs = [_as_tensor(converted.get(x, x)) for x in returned]
    for condition in _conditions(original, symbols):
        outputs[0] = _guarded(outputs[0], sizes.size(condition))
    main = Function([*variables.values(), *params], outputs[0] if len(outputs) == 1 else Tuple(outputs))
    return infer_module(IRModule.from_expr(main)), {var.name_hint: value for var, value in params.items()}


def _as_tensor(value: Any) -> Expr:
    if isinstance(value, Expr):
        return value
    return as_scalar(value) if _dims.is_size(value) else const(value)


def _declared(inputs: Any, default_dtype: str) -> Declared:
    """The types in Relay's list of (name, shape) or (name, (shape, dtype)). Example inputs declare none."""
    if not isinstance(inputs, list | tuple):
        return {}
    declared = {}
    for entry in inputs:
        match entry:
            case [str(name), [[*shape], str(dtype)]]:
                declared[name] = TensorType(as_shape(shape), dtype)
            case [str(name), shape] if isinstance(shape, Sequence):
                declared[name] = TensorType(as_shape(shape), default_dtype)
    if declared and len(declared) != len(inputs):
        raise InputError("input_infos needs one (name, shape) or (name, (shape, dtype)) for each input")
    return declared


def _exported(model: Any, inputs: Any, declared: Declared) -> ExportedProgram:
    if isinstance(model, ExportedProgram):
        if inputs is not None and not declared:
            raise InputError("an exported program has its inputs already; give none, or names and shapes")
        return model
    if not isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
        raise InputError(f"from_pytorch takes an nn.Module or an ExportedProgram, not {type(model).__name__}")
    if inputs is None:
        raise InputError("a module needs example inputs, or input_infos such as [('x', (1, 3, 224, 224))]")
    symbols = dict.fromkeys(n for type_ in declared.values() for n in type_.shape if not isinstance(n, int))
    is_script = isinstance(model, torch.jit.ScriptModule | torch.jit.ScriptFunction)
    if is_script and (symbols or isinstance(inputs, Mapping)):
        raise InputError("TorchScript takes fixed sizes, by position; pass the nn.Module itself instead")
    if symbols:
        return _with_named_sizes(model, declared, list(symbols))
    args, kwargs = (_zeros(declared, {}), {}) if declared else _arguments(inputs)
    if is_script:
        return _from_torchscript(model, args)
    with torch.no_grad():
        return torch.export.export(model, args, kwargs)


def _arguments(inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Example inputs, by position and by keyword."""
    if not isinstance(inputs, torch.Tensor | np.ndarray | Mapping | list | tuple):
        raise InputError(f"example inputs are a tensor, a tuple or a dict, not {type(inputs).__name__}")
    for example in _pytree.tree_leaves(inputs):
        if isinstance(example, np.ndarray):
            raise InputError("an example input is a NumPy array; give torch.from_numpy(array)")
        if isinstance(example, torch.Tensor):
            check_tensor(example)
    if isinstance(inputs, Mapping):
        return (), dict(inputs)
    return (inputs,) if isinstance(inputs, torch.Tensor) else tuple(inputs), {}


def _zeros(declared: Declared, sizes: Mapping[Any, Any]) -> tuple[torch.Tensor, ...]:
    return tuple(
        torch.zeros([sizes.get(n, n) for n in type_.shape], dtype=getattr(torch, type_.dtype))
        for type_ in declared.values()
    )


def _with_named_sizes(model: Any, declared: Declared, symbols: Sequence[Size]) -> ExportedProgram:
    failures = []
    for first, step in _EXAMPLE_SIZES:
        sizes = {size: first + step * number for number, size in enumerate(symbols)}
        args, dynamic = _zeros(declared, sizes), torch.export.ShapesCollection()
        for example, type_ in zip(args, declared.values()):
            dynamic[example] = {axis: Dim.DYNAMIC for axis, size in enumerate(type_.shape) if size in sizes}
        try:
            with torch.no_grad():
                return torch.export.export(model, args, dynamic_shapes=dynamic)
        except Exception as error:  # The model's own code may raise anything.
            failures.append((", ".join(f"{name} = {size}" for name, size in sizes.items()), error))
    tried, errors = zip(*failures)
    raise InputError(
        f"torch cannot export the model at {' or at '.join(tried)}. If it needs other sizes, fix them, or "
        f"pass a program from torch.export.export with dynamic_shapes. torch says: {errors[0]}"
    ) from errors[0]


def _from_torchscript(model: Any, args: tuple[Any, ...]) -> ExportedProgram:
    from torch._export.converter import TS2EPConverter

    try:
        return TS2EPConverter(model, args).convert()
    except Exception as error:
        raise UnsupportedError(
            f"torch cannot export this TorchScript ({error}); pass the nn.Module itself, without tracing it"
        ) from error


def _symbols(names: Mapping[Any, str], declared: Declared) -> dict[Any, Size]:
    """A size is called what the caller called it, or else after its first axis."""
    symbols: dict[Any, Size] = {}
    for node, name in names.items():
        wanted = dict(enumerate(declared[name].shape)) if declared else {}
        for axis, size in enumerate(map(formula_of, traced(node).shape)):
            if getattr(size, "is_Symbol", False):
                symbols.setdefault(size, wanted.get(axis, _dims.symbol(f"{name}_{axis}")))
    return symbols


def _conditions(program: ExportedProgram, symbols: Mapping[Any, Size]) -> list[Any]:
    """What tracing assumed about the sizes, as in taking one branch of `if n > 8`."""
    examples = [traced(node) for node in program.graph.find_nodes(op="placeholder")]
    sizes = [size for x in examples for size in getattr(x, "shape", ()) if isinstance(size, torch.SymInt)]
    if not sizes:
        return []
    tracer = sizes[0].node.shape_env
    conditions = [tracer.replace(guard.expr) for guard in tracer.guards]
    if program._guards_code and not conditions:  # A saved program has them only as Python source.
        warn_user(
            f"the program assumes {' and '.join(program._guards_code)}, which tvmlite will not check",
            UserWarning,
        )
    for size, limits in program.range_constraints.items():
        # torch traces as if every size were 2 or more, and lets 0 and 1 pass.
        conditions += [size >= limits.lower] if limits.lower > 2 else []
        conditions += [size <= limits.upper] if limits.upper.is_Integer else []
    return [each for each in conditions if each.free_symbols and each.free_symbols <= symbols.keys()]


def _guarded(value: Expr, truth: Size) -> Expr:
    """`value`, through ops that refuse any sizes at which `truth` is 0."""
    if truth == 1:
        return value
    type_ = value.checked_type
    checked = as_declared(
        op.broadcast_to(value, (truth, *type_.shape)), TensorType((1, *type_.shape), type_.dtype)
    )
    return op.reshape(checked, type_.shape, allowzero=True)
