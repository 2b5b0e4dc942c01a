"""From calls to loop functions to the executor's plan: number the buffers, and find their last uses."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tvmlite.arith._dims import Size
from tvmlite.arith._walk import post_order
from tvmlite.codegen._build import require_known_sizes
from tvmlite.driver._state import Growth
from tvmlite.errors import InputError
from tvmlite.ir._expr import Call, Constant, Expr, Function, Tuple, TupleGetItem, Var
from tvmlite.ir._printer import UniqueNames
from tvmlite.ir._types import flatten, nest_like, tensor_types, with_sizes
from tvmlite.ops._call_tir import CALL_TIR
from tvmlite.runtime._code import Code
from tvmlite.runtime._plan import Port, State, Step
from tvmlite.tir._nodes import PrimFunc


@dataclass
class Graph:
    """A lowered function with its tensors numbered as buffers: a plan, but for the compiled kernels."""

    inputs: list[Port]
    params: list[Port]
    outputs: list[Port]
    steps: list[Step]
    weights: dict[str, np.ndarray]
    kernels: dict[str, tuple[str, PrimFunc]]
    # The names under which steps call a kernel at other sizes than its own symbols: its name, and those.
    instances: dict[str, tuple[str, dict[Size, Size]]] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)


def plan_graph(main: Function, prefix: str, growths: Sequence[Growth]) -> Graph:
    names, entries = UniqueNames(), UniqueNames()
    numbers = itertools.count()
    graph = Graph([], [], [], [], {}, {})
    buffers: dict[Expr, Any] = {}
    pasts = {growth.past.name_hint: growth.past for growth in growths}
    for param in main.params:
        if names.fresh(param.name_hint) != param.name_hint:
            raise InputError(
                f"two inputs are called {param.name_hint!r}; give each its own name. Each call of relay.var "
                "makes a new variable, so if you ran one again, make the graph again too."
            )
        buffers[param] = next(numbers)
        graph.inputs.append(
            Port(param.name_hint, pasts.get(param.name_hint, param).checked_type, buffers[param])
        )

    func_names: dict[PrimFunc, str] = {}
    needed: list[Size] = []
    for node in post_order(main.body):
        children = [buffers[child] for child in node.children]
        match node:
            case Constant():
                buffers[node] = next(numbers)
                graph.params.append(
                    Port(names.fresh(f"p{len(graph.params)}"), node.checked_type, buffers[node])
                )
                graph.weights[graph.params[-1].name] = np.asarray(node.data)
            case Tuple():
                buffers[node] = tuple(children)
            case TupleGetItem():
                buffers[node] = children[0][node.index]
            case Call() if node.op is CALL_TIR:
                func = node.attrs.func
                if func not in func_names:
                    entry = entries.fresh(_entry_name(func), separator="_")
                    func_names[func] = prefix + entry
                    graph.kernels[prefix + entry] = (entry, func)
                name = func_names[func]
                if node.attrs.sizes != tuple(func._sizes):
                    name = prefix + entries.fresh(graph.kernels[name][0], separator="_")
                    graph.instances[name] = (func_names[func], dict(zip(func._sizes, node.attrs.sizes)))
                needed += node.attrs.sizes
                buffers[node] = nest_like(node.checked_type, numbers)
                graph.steps.append(Step(name, children, flatten(buffers[node]), []))
            case Call():
                buffers[node] = children[0]
            case _:
                assert isinstance(node, Var)

    results = flatten(buffers[main.body])
    no_room: dict[Size, Size] = {growth.spare: 0 for growth in growths}
    types = [with_sizes(type_, no_room) for type_ in tensor_types(main.body.checked_type)]
    output_names = _output_names(main, len(results))
    graph.outputs = [Port(*fields) for fields in zip(output_names, types, results)]
    needed += [size for port in (*graph.inputs, *graph.outputs) for size in port.type.shape]
    require_known_sizes(with_sizes(tuple(needed), no_room), [port.type for port in graph.inputs])
    inputs = {port.name: number for number, port in enumerate(graph.inputs)}
    graph.states = [State(inputs[x.past.name_hint], x.output, x.axis, x.spare.name) for x in growths]
    _mark_last_uses(graph)
    return graph


def with_instances(code: Code, graph: Graph) -> Code:
    """`code`, with a signature for each instance. It has its kernel's entry, so it adds no source."""
    instances = {
        name: code.signatures[kernel].with_sizes(sizes) for name, (kernel, sizes) in graph.instances.items()
    }
    return replace(code, signatures={**code.signatures, **instances})


def _entry_name(func: PrimFunc) -> str:
    """Its name in generated source. A name that the user chose stays out of it."""
    return (
        func.name
        if func.name.startswith("fused_") and func.name.isascii() and func.name.isidentifier()
        else "kernel"
    )


def _output_names(main: Function, count: int) -> Sequence[str]:
    given = main.attrs.get("output_tensor_names", ())
    unique = UniqueNames()
    return (
        [unique.fresh(name) for name in given]
        if len(given) == count
        else [f"output{n}" for n in range(count)]
    )


def _mark_last_uses(graph: Graph) -> None:
    kept = {port.buffer for port in (*graph.inputs, *graph.params, *graph.outputs)}
    for step in reversed(graph.steps):
        for buffer in (*step.inputs, *step.outputs):
            if buffer not in kept:
                kept.add(buffer)
                step.frees.append(buffer)
