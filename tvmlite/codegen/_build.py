"""Loop functions to a library of kernels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from tvmlite import te
from tvmlite.arith import _dims
from tvmlite.codegen._cython import Kernel
from tvmlite.errors import InputError
from tvmlite.ir._module import IRModule
from tvmlite.ir._types import TensorType
from tvmlite.runtime import Module, _installed, _native
from tvmlite.runtime._code import Code, KernelSource, module_text
from tvmlite.runtime._plan import Signature
from tvmlite.runtime._target import check_targets
from tvmlite.tir._lowering._lower_intrinsics import lower_intrinsics
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir.transform import _lower


def generate(functions: Mapping[str, tuple[str, PrimFunc]]) -> Code:
    """The source of a library, from each kernel's public name, its name in the source, and its loops."""
    lowered = _lower(IRModule({name: function for name, (_, function) in functions.items()}))
    return library_of({name: _kernel(*function, lowered[name]) for name, function in functions.items()})


def library_of(kernels: Mapping[str, tuple[KernelSource, Signature]]) -> Code:
    sources = {signature.entry: source for source, signature in kernels.values()}
    text = module_text(sources.values(), (source.named(entry) for entry, source in sources.items()))
    signatures = {name: signature for name, (_, signature) in kernels.items()}
    return Code(text, _installed.kernel_headers(), signatures, kernels=sources)


def signature_of(
    entry: str, function: PrimFunc, scratch: list[tuple[TensorType, bool]], sizes: Sequence[_dims.Size]
) -> Signature:
    types = function._types()
    inputs, results = ([types[x] for x in params] for params in (function._operands, function._results))
    return Signature(entry, inputs, results, scratch, list(sizes), list(function.facts))


def _kernel(entry: str, function: PrimFunc, lowered: PrimFunc) -> tuple[KernelSource, Signature]:
    """`function` is what callers know. Users' passes may have changed anything in `lowered`."""
    inputs = function._operands
    own = dict(zip(function.params, lowered.params))
    shapes = [[(param.shape, param.dtype) for param in each.params] for each in (function, lowered)]
    if shapes[0] != shapes[1] or any(own[param] in lowered._written for param in inputs):
        raise InputError(
            f"a lowering pass changed the parameters of {function.name}, or made it write an input"
        )
    kernel = Kernel(lower_intrinsics(lowered), [own[x] for x in inputs], [own[x] for x in function._results])
    scratch = [(TensorType([each.size], x.dtype), each.per_thread) for x, each in kernel.scratch.items()]
    facts = tuple(dict.fromkeys([*function.facts, *lowered.facts]))
    return kernel.source, signature_of(entry, function._but(facts=facts), scratch, kernel.sizes)


def require_known_sizes(needed: Sequence[_dims.Size], types: Sequence[TensorType]) -> None:
    """Sizes are read off the arguments' shapes, so each must be the whole of some axis."""
    known = {size for type_ in types for size in type_.shape}
    for atom in _dims.symbols_in(needed):
        if atom.dim not in known:
            raise InputError(
                f"the size {atom.dim} cannot be read from the arguments; make it the size of an input's axis"
            )


def code_of_loops(loops: PrimFunc | IRModule) -> Code:
    """The source of a library that users call directly."""
    members = [(loops.name, loops)] if isinstance(loops, PrimFunc) else loops.items()
    # Calling the module calls its first function.
    functions = sorted((x for x in members if isinstance(x[1], PrimFunc)), key=lambda x: x[0] != "main")
    if not functions:
        raise InputError("the module has no PrimFunc; relay.build and relax.build compile graphs")
    code = generate({key: (f"kernel{number or ''}", each) for number, (key, each) in enumerate(functions)})
    for signature in code.signatures.values():
        types = [*signature.inputs, *signature.outputs]
        require_known_sizes([*signature.sizes, *(size for type_ in types for size in type_.shape)], types)
    order = [each.params.index(param) for _, each in functions for param in (*each._operands, *each._results)]
    return replace(code, argument_order=order)


def build(
    inputs: te.Schedule | PrimFunc | IRModule,
    args: Sequence[te.Tensor] | None = None,
    target: Any = None,
    target_host: Any = None,
    name: str = "default_function",
) -> Module:
    """Compile a schedule, a loop function, or a module's loop functions, with their loops as they stand.

    Call the result with an array for each parameter; it fills those that are results.
    """
    check_targets(target, target_host)
    if isinstance(inputs, te.Schedule):
        inputs = te.lower(inputs, args or (), name)
    elif args:
        raise InputError("only a te schedule takes a list of tensors; to name a target, write target=...")
    if not isinstance(inputs, PrimFunc | IRModule):
        hint = "; give it sch.mod" * hasattr(inputs, "mod")
        raise InputError(
            f"build takes a te schedule, a PrimFunc or a module, not a {type(inputs).__name__}{hint}"
        )
    return Module(code := code_of_loops(inputs), _native.request(code))
