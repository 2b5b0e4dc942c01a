"""`torch.compile(model, backend="tvmlite")`. torch finds `compile_graph` through the package's entry point.

AOTAutograd hands over a graph with no side effects, and applies the mutations of inputs itself. We compute
the tensors that have storage of their own. torch takes the views of them, so results alias as in eager mode.
"""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config as autograd_config
from torch._functorch.aot_autograd import make_boxed_func
from torch._functorch.partitioners import min_cut_rematerialization_partition

from tvmlite import ops as op
from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.driver._build import build
from tvmlite.errors import InputError
from tvmlite.frontend._torch._decompositions import decompositions
from tvmlite.frontend._torch._graph import convert, memory_order, nodes_below, traced, type_of
from tvmlite.frontend._torch._runner import Runner
from tvmlite.frontend._torch._sizes import Sizes, as_scalar, formula_of
from tvmlite.frontend._torch._tensors import check_tensor, tensor_of
from tvmlite.ir._expr import Expr, Function, Tuple, Var
from tvmlite.ir._types import TensorType
from tvmlite.ir.transform import PassContext
from tvmlite.runtime import CompiledModule

_OPTIONS: dict[str, Any] = {
    "fast_math": False,
    "rtol": None,
    "opt_level": 3,
    "required_pass": (),
    "disabled_pass": (),
    "config": {},
    "tuned": None,
}

Builder = Callable[..., CompiledModule]


def compile_graph(
    module: fx.GraphModule,
    example_inputs: Sequence[Any],
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    if mode:
        raise InputError(f"mode={mode!r} is Inductor's; tvmlite takes options=, with {', '.join(_OPTIONS)}")
    for tensor in example_inputs:
        if isinstance(tensor, torch.Tensor):
            check_tensor(tensor)
    return aot_autograd(
        fw_compiler=functools.partial(_compile_forward, _builder(options or {})),
        bw_compiler=lambda backward, _: make_boxed_func(backward.forward),
        partition_fn=_save_only_inputs,
        decompositions=decompositions(),
    )(module, example_inputs)


def _builder(options: Mapping[str, Any]) -> Builder:
    for name in options.keys() - _OPTIONS.keys():
        raise InputError(
            f"there is no option {name!r}.{did_you_mean(name, _OPTIONS)} "
            f"The options are: {', '.join(_OPTIONS)}."
        )
    given: dict[str, Any] = {**_OPTIONS, **options}
    tolerance = {} if given["rtol"] is None else {"relay.FastMath.rtol": given["rtol"]}
    settings = {name: given[name] for name in ("opt_level", "required_pass", "disabled_pass")}
    context = PassContext(**settings, config={**given["config"], **tolerance})
    context.required_pass += ["FastMath"] if given["fast_math"] or tolerance else []

    def build_with_options(function: Function, params: Mapping[str, np.ndarray]) -> CompiledModule:
        with context:
            return build(function, params=params, tuned=given["tuned"])

    return build_with_options


def _save_only_inputs(*arguments: Any, **settings: Any) -> Any:
    """If gradients are wanted, torch's backward pass computes again what it needs, so ours stays fused."""
    with autograd_config.patch(activation_memory_budget=0):
        return min_cut_rematerialization_partition(*arguments, **settings)


def _compile_forward(builder: Builder, module: fx.GraphModule, _: Any) -> Callable[..., Any]:
    graph = module.graph
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten._assert_tensor_metadata.default):
        graph.erase_node(node)  # Tracing has checked it.
    inputs = graph.find_nodes(op="placeholder")
    # The output, and assertions.
    ends = [node for node in graph.nodes if node.op != "placeholder" and node.is_impure(impure_random=False)]
    reached = nodes_below(ends, lambda node: node in ends or _is_view(node))
    results = [x for x in reached if x.op == "call_function" and x not in ends and not _is_view(x)]
    compiled = _Compiled(builder, inputs, results) if results else None

    outer = fx.Graph()
    values = {node: outer.placeholder(node.name) for node in inputs}
    if compiled:
        computed = outer.call_function(compiled.run, tuple(values.values()))
        values |= {x: outer.call_function(operator.getitem, (computed, n)) for n, x in enumerate(results)}
    for node in sorted(set(reached) - values.keys()):
        values[node] = outer.node_copy(node, values.__getitem__)
    return make_boxed_func(fx.GraphModule(module, outer).forward)


def _is_view(node: fx.Node) -> bool:
    return (
        _is_view(node.args[0]) if node.target is operator.getitem else getattr(node.target, "is_view", False)
    )


class _Compiled:
    """The values of `results`, from those of `inputs`."""

    def __init__(self, builder: Builder, inputs: Sequence[fx.Node], results: Sequence[fx.Node]) -> None:
        self._tensors = [n for n, node in enumerate(inputs) if isinstance(traced(node), torch.Tensor)]
        tensors = [inputs[position] for position in self._tensors]
        axes = {formula_of(size) for node in tensors for size in traced(node).shape}
        symbols: dict[Any, Any] = {
            size: _dims.symbol(str(size)) for size in axes if getattr(size, "is_Symbol", False)
        }
        # A symbolic integer that is no tensor's size is passed as the length of an empty one.
        self._integers: list[int] = []
        lengths = []
        for position, node in enumerate(inputs):
            number = traced(node)
            if (
                isinstance(number, torch.SymInt)
                and (name := formula_of(number)).is_Symbol
                and name not in symbols
            ):
                self._integers.append(position)
                length = _dims.symbol(str(name))
                lengths.append(Var(node.name, TensorType((length, 0), "float32")))
                symbols[name] = length if number >= 0 else -length  # torch compiles again for the other sign.
        sizes = Sizes(symbols)
        variables = {node: Var(node.name, type_of(traced(node), sizes)) for node in tensors}
        outputs = [_Output(traced(x), value) for x, value in zip(results, convert(results, variables, sizes))]
        function = Function([*variables.values(), *lengths], Tuple([output.stored for output in outputs]))
        names = [node.name for node in tensors]
        weights = set(_weight_positions())
        self._readers = [output.read for output in outputs]
        self._runner = Runner(
            lambda held: builder(function, {names[n]: array for n, array in held.items()}),
            [n for n, position in enumerate(self._tensors) if position in weights],
        )

    def run(self, *arguments: Any) -> list[Any]:
        tensors = [arguments[position] for position in self._tensors]
        tensors += [
            torch.empty(abs(arguments[position]), 0, dtype=torch.float32) for position in self._integers
        ]
        return [read(array) for read, array in zip(self._readers, self._runner(tensors))]


def _weight_positions() -> list[int]:
    """The inputs that are parameters or buffers, and that the graph does not write to."""
    about = torch._guards.TracingContext.get().fw_metadata
    return [n for n in about.static_input_indices if not about.input_info[n].mutates_data]


class _Output:
    """A result as we store it, and as torch wants it: with the strides that it would have in eager mode."""

    def __init__(self, example: Any, value: Any) -> None:
        self.stored = value if isinstance(value, Expr) else as_scalar(value)
        self.read: Callable[[np.ndarray], Any]
        if not isinstance(example, torch.Tensor):
            kind = example.node.pytype
            self.read = lambda array: kind(array.item())
            return
        order = memory_order(example)
        dtype, back = example.dtype, np.argsort(order)
        if order != sorted(order):
            self.stored = op.transpose(value, order)
        self.read = lambda array: tensor_of(array.transpose(back), dtype)
