"""The steps of `relay.build` before the C compiler: bind parameters, run the passes, lower."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tvmlite import passes
from tvmlite._messages import did_you_mean
from tvmlite.driver._lower import lower_main, scheduled
from tvmlite.driver._plan import Graph, plan_graph, with_instances
from tvmlite.driver._sources import scheduled_code_of
from tvmlite.driver._state import find_growths
from tvmlite.errors import InputError
from tvmlite.ir._context import PassContext, build_pass_names, register_config
from tvmlite.ir._declared import with_known_sizes
from tvmlite.ir._expr import Constant, Function, Var
from tvmlite.ir._infer import infer_expr
from tvmlite.ir._module import IRModule, as_module
from tvmlite.ir._traversal import replace
from tvmlite.ir._types import TensorType
from tvmlite.ir.transform import Pass, Sequential
from tvmlite.passes._fuse_ops import fuse
from tvmlite.passes._inline import inline_around_groups
from tvmlite.runtime._code import Code
from tvmlite.runtime._inputs import bind_sizes, checked_array, unknown_input
from tvmlite.tir._nodes import PrimFunc
from tvmlite.tir._scheduling._schedule import Schedule


def bind_params_by_name(func: Function, params: Mapping[str, Any]) -> Function:
    """`func` with these parameters as constants."""
    names = Counter(param.name_hint for param in func.params)
    for name in params.keys() - names.keys():
        raise unknown_input(name, list(names))
    constants: dict[Var, Constant] = {}
    declared = []
    for param in (param for param in func.params if param.name_hint in params):
        if names[param.name_hint] > 1:
            raise InputError(f"two parameters are called {param.name_hint!r}; give each its own name")
        value = params[param.name_hint]
        value = value.value if isinstance(value, Constant) else value
        if isinstance(type_ := param.type_annotation, TensorType):
            value = checked_array(param.name_hint, value, type_)
            declared.append((param.name_hint, type_, value.shape))
        constants[param] = Constant(value)
    kept = [param for param in func.params if param not in constants]
    bound = Function(kept, replace(func.body, constants), func.ret_type, attrs=func.attrs)._for(func)
    return with_known_sizes(bound, bind_sizes(declared))


def module_with_params(mod: Any, params: Mapping[str, Any] | None) -> IRModule:
    """A new module for `mod` (or a function), with `params` as constants of main."""
    module = IRModule(as_module(mod).functions)
    if not isinstance(params, Mapping | None):
        raise InputError(f"params is a dict of arrays by name, not a {type(params).__name__}")
    if params:
        module["main"] = bind_params_by_name(module["main"], params)
    return module


def _own_passes() -> list[Pass]:
    return [
        passes.Legalize(),
        passes.SimplifyInference(),
        passes.EliminateCommonSubexpr(),
        passes.CombineParallelDense(),
        passes.FoldConstant(),
        passes.FoldScaleAxis(),
        passes.SimplifyExpr(),
        passes.CanonicalizeOps(),
        passes.AlterOpLayout(),
        passes.FastMath(),
        passes.FoldConstant(),
        passes.QuantizeWeights(),
        passes.IntegerProductsInFloats(),
        passes.PackWeights(),
        passes.FuseOps(),
    ]


_ADDED = "relay.add_pass"
register_config(
    _ADDED, list, (), "Your own passes over graphs, as pairs such as ('before FuseOps', my_pass)."
)
build_pass_names.update(["InferType", "Inline", *(each.info.name for each in _own_passes())])


def _pipeline() -> Sequential:
    """Our passes, and among them those that the context adds."""
    own = _own_passes()
    # A pass may run twice. "before" means its first run, and "after" its last.
    gaps = {f"before {each.info.name}": number for number, each in reversed(list(enumerate(own)))}
    gaps |= {f"after {each.info.name}": number + 1 for number, each in enumerate(own)}
    added: list[list[Pass]] = [[] for _ in range(len(own) + 1)]
    for entry in PassContext.current().setting(_ADDED):
        match entry:
            case (str(place), Pass() as users) if place in gaps:
                added[gaps[place]].append(users)
            case (str(place), Pass()):
                names = ", ".join(dict.fromkeys(each.info.name for each in own))
                raise InputError(
                    f"{_ADDED} has no place {place!r}.{did_you_mean(place, gaps)} "
                    f"Write 'before' or 'after', and one of: {names}."
                )
            case _:
                raise InputError(
                    f"{_ADDED} takes pairs of a place and a pass, as [('before FuseOps', my_pass)], not "
                    f"{entry!r}. If that is a class or a factory, call it to make the pass."
                )
    for gap in filter(None, added):  # They may bring back the lets and calls that lowering needs gone.
        gap.append(inline_around_groups())
    return Sequential([*(x for before, each in zip(added, own) for x in (*before, each)), *added[-1]])


def run_passes(mod: Any, params: Mapping[str, Any] | None) -> tuple[IRModule, IRModule]:
    """The first half of `build`: the module as it enters the pipeline, and as it leaves."""
    prepared = passes.Inline()(passes.InferType()(module_with_params(mod, params)))
    return prepared, _pipeline()(prepared)


@dataclass
class Lowering:
    """Each form that the optimised function takes on its way to the C compiler."""

    fused: Function
    lowered: Function  # One call for each call of `fused` that is needed, in the same order.
    graph: Graph
    code: Code


def in_groups(main: Function) -> Function:
    """`main` with every op in a group, in case FuseOps was disabled."""
    return infer_expr(fuse(main, max_size=1))


def lower(
    main: Function, mod_name: str = "default", schedule: Callable[[PrimFunc], Schedule] | None = None
) -> Lowering:
    """The second half of `build`, short of compiling. `schedule` takes the place of `scheduled`."""
    fused = in_groups(main)
    growths = find_growths(fused)
    lowered = lower_main(fused, growths)
    graph = plan_graph(lowered, f"tvmgen_{mod_name}_", growths)
    code = scheduled_code_of(graph.kernels, schedule or scheduled)
    return Lowering(fused, lowered, graph, with_instances(code, graph))
