"""Importing an ONNX graph: declare its inputs, then convert its nodes in order."""

import functools
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np
import onnx

from tvmlite.arith._dtypes import is_float
from tvmlite.driver._lower import facts_of
from tvmlite.errors import FormatError, TVMError, UnsupportedError
from tvmlite.frontend import (  # noqa: F401  (For CONVERTERS.)
    _image_ops,
    _index_ops,
    _math_ops,
    _nn_ops,
    _quantised_ops,
    _sequence_ops,
    _shape_ops,
    _sized_ops,
)
from tvmlite.frontend._bodies import BY_BODY, body_of
from tvmlite.frontend._functions import STANDARD_DOMAIN, standard_opset, version_of
from tvmlite.frontend._inputs import input_types
from tvmlite.frontend._masked_assignment import without_masked_assignments
from tvmlite.frontend._node import CONVERTERS, Context, Node
from tvmlite.frontend._protobuf import FOUR_BITS, all_nodes, read_four_bits, read_model, read_tensor
from tvmlite.ir._expr import Constant, Expr, Function, Tuple, Var
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule
from tvmlite.ir._traversal import bind
from tvmlite.ir._types import TensorType
from tvmlite.runtime._inputs import checked_array
from tvmlite.runtime.ndarray import NDArray

OLDEST_OPSET, NEWEST_OPSET = 9, 29
OPERATORS = frozenset([*CONVERTERS, *BY_BODY, "If"])

# The name of a tensor, to its expression; or to the reason why there is none, in case it is used.
_Scope = MutableMapping[str, Expr | str]


def import_model(
    source: Any,
    shapes: Mapping[str, Sequence[Any]] | None = None,
    dtypes: str | Mapping[str, str] = "float32",
    opset: int | None = None,
    freeze_params: bool = True,
    bound: Mapping[str, Any] | None = None,
) -> tuple[IRModule, dict[str, NDArray]]:
    """`from_onnx`, with the graph inputs in `bound` as constants."""
    model, path = read_model(source)
    graph, opset = model.graph, opset_of(model) if opset is None else opset
    check_operators(graph, opset)
    types = input_types(graph, {} if shapes is None else shapes, dtypes)
    read = functools.partial(read_tensor, model_path=path)
    importer = _Importer(Context(opset), model.ir_version, read)
    weights = importer.initializers(graph)
    module, params = _import_graph(importer, graph, types, weights, freeze_params, bound)
    # A size that may be 0 makes for long formulas in a Reshape. Often the rest of the model rules 0 out.
    doubts, positive = importer.context.has_doubts, importer.context.positive
    if doubts and ((least := _sized_ops.least_sizes(facts_of(module["main"]))) or positive):
        importer = _Importer(Context(opset, least=least, positive=positive), model.ir_version, read)
        module, params = _import_graph(importer, graph, types, weights, freeze_params, bound)
    return module, params


def _import_graph(
    importer: "_Importer",
    graph: onnx.GraphProto,
    types: Mapping[str, TensorType],
    weights: Mapping[str, np.ndarray],
    freeze_params: bool,
    bound: Mapping[str, Any] | None,
) -> tuple[IRModule, dict[str, NDArray]]:
    scope: _Scope = {}
    context = importer.context
    for name, type_ in types.items():
        if bound and name in bound:
            scope[name] = Constant(checked_array(name, bound[name], type_))
        else:
            scope[name] = var = Var(name, type_)
            context.inputs.append(var)
    for name, array in weights.items():
        # Integers and scalars are shapes, axes and settings, which converters need to know.
        if freeze_params or not is_float(array) or array.ndim == 0:
            scope[name] = Constant(array)
        else:
            scope[name] = var = Var(name, TensorType(array.shape, array.dtype))
            context.weights[var] = Constant(array)
    outputs = importer.convert_nodes(graph, scope)
    main = Function(
        [*context.inputs, *context.weights],
        outputs[0] if len(outputs) == 1 else Tuple(outputs),
        attrs={"output_tensor_names": [output.name for output in graph.output]},
    )
    params = {
        var.name_hint: NDArray(np.array(weight.value))
        for var, weight in context.weights.items()
        if var not in context.settings
    }
    return infer_module(
        IRModule.from_expr(bind(main, context.settings) if context.settings else main)
    ), params


def opset_of(model: onnx.ModelProto) -> int:
    return NEWEST_OPSET if (opset := standard_opset(model)) is None else opset


def check_operators(graph: onnx.GraphProto, opset: int) -> None:
    """Refuse, in one error, every operator with no converter in this opset. Branches wait until taken."""
    newest = min(NEWEST_OPSET, onnx.defs.onnx_opset_version())
    if not (isinstance(opset, int) and 1 <= opset <= newest):
        raise UnsupportedError(
            f"opset {opset!r} is not supported: tvmlite with onnx {onnx.__version__} reads {OLDEST_OPSET} to "
            f"{newest}. Upgrade them, or export the model at one of those."
        )
    used = {
        str(node.op_type) if node.domain in STANDARD_DOMAIN else f"{node.domain}.{node.op_type}"
        for node in without_masked_assignments(graph)
    }
    if missing := sorted(used - OPERATORS):
        raise UnsupportedError(
            f"the model uses operators that tvmlite does not support: {', '.join(missing)}. "
            "docs/onnx.md lists those that it does."
        )
    # An older opset is fine for an operator that did not change between then and ours.
    ours = max(opset, OLDEST_OPSET)
    if outdated := sorted(name for name in used if version_of(name, opset) != version_of(name, ours)):
        raise UnsupportedError(
            f"opset {opset} is too old for {', '.join(outdated)}; bring the model to opset {OLDEST_OPSET} or "
            "later with onnx.version_converter.convert_version"
        )


class _Importer:
    def __init__(self, context: Context, ir_version: int, read: Any) -> None:
        self.context = context
        self._read = read
        self._checker = onnx.checker.C.CheckerContext()
        self._checker.ir_version = max(3, min(ir_version, onnx.IR_VERSION))
        self._checker.opset_imports = dict.fromkeys(STANDARD_DOMAIN, context.opset)

    def initializers(self, graph: onnx.GraphProto) -> dict[str, np.ndarray]:
        if graph.sparse_initializer:
            raise UnsupportedError("sparse initializers are not supported; store them as dense tensors")
        # No dtype has 4 bits. They are read as 8, which only DequantizeLinear cannot tell apart.
        narrow = {tensor.name for tensor in graph.initializer if tensor.data_type in FOUR_BITS}
        others = (x for node in all_nodes(graph) if node.op_type != "DequantizeLinear" for x in node.input)
        if narrow and (misused := narrow.intersection([*others, *(x.name for x in graph.output)])):
            raise UnsupportedError(
                f"tensor {min(misused)!r} has 4-bit elements, which only DequantizeLinear can take; quantise "
                "activations to 8 bits"
            )
        return {
            tensor.name: read_four_bits(tensor, self._read) if tensor.name in narrow else self._read(tensor)
            for tensor in graph.initializer
        }

    def convert_nodes(self, graph: onnx.GraphProto, scope: _Scope) -> list[Expr]:
        """Convert each node, and return the graph's outputs."""
        for node in without_masked_assignments(graph):
            label = f"{node.op_type} node {node.name or next(iter(node.output), '')!r}"
            try:
                results = self._convert(node, scope)
                for position, name in enumerate(node.output):
                    if name in scope:
                        raise FormatError(f"the tensor {name!r} is defined twice")
                    if name and position < len(results):
                        scope[name] = value = self.context.known.fold(results[position])
                        self.context.sizes.update(value.checked_type.shape)
                    elif name:
                        scope[name] = f"output {position} of {label} is not supported; export without it"
            except TVMError as error:
                error.args = (f"{label}: {error}",)
                raise
            except (
                onnx.checker.ValidationError,
                ValueError,
                TypeError,
                LookupError,
                AttributeError,
            ) as error:
                reason = str(error).partition("\n")[0]
                raise FormatError(f"{label} is not valid in opset {self.context.opset}: {reason}") from error
        return [_look_up(output.name, scope) for output in graph.output]

    def _convert(self, proto: onnx.NodeProto, scope: _Scope) -> list[Expr]:
        # The checker would look for a tensor's file in the working folder, and for a subgraph's outer names.
        if not any(attribute.t.external_data or attribute.HasField("g") for attribute in proto.attribute):
            onnx.checker.check_node(_in_standard_domain(proto), self._checker)
        inputs = [self.context.known.fold(_look_up(name, scope)) if name else None for name in proto.input]
        if proto.op_type in BY_BODY:
            return self._convert_body(proto, inputs)
        attributes = [*_defaults(proto.op_type, self.context.opset), *proto.attribute]
        attrs = {attribute.name: self._attribute(attribute) for attribute in attributes}
        node = Node(proto.op_type, inputs, attrs, proto.output, self.context)
        if proto.op_type == "If":  # Exporters branch on shapes; only the branch that is taken is imported.
            branch = attrs["then_branch" if node.known_scalar(0, "condition") else "else_branch"]
            check_operators(branch, self.context.opset)
            constants: _Scope = {name: Constant(array) for name, array in self.initializers(branch).items()}
            return self.convert_nodes(branch, ChainMap(constants, scope))
        results = CONVERTERS[proto.op_type](node)
        return results if isinstance(results, list) else [results]

    def _convert_body(self, proto: onnx.NodeProto, inputs: Sequence[Expr | None]) -> list[Any]:
        body, opset = body_of(_in_standard_domain(proto), inputs, outer := self.context.opset)
        check_operators(body, opset)
        scope: _Scope = {name: value for name, value in zip(proto.input, inputs) if value is not None}
        was_in_body = self.context.is_in_body
        self.context.opset, self.context.is_in_body = opset, True
        try:
            _Importer(self.context, onnx.IR_VERSION, self._read).convert_nodes(body, scope)
        finally:
            self.context.opset, self.context.is_in_body = outer, was_in_body
        return [scope.get(name) for name in proto.output]

    def _attribute(self, attribute: onnx.AttributeProto) -> Any:
        value = onnx.helper.get_attribute_value(attribute)
        if isinstance(value, onnx.TensorProto):
            return self._read(value)
        return value.decode(errors="replace") if isinstance(value, bytes) else value


@functools.cache
def _defaults(op_type: str, opset: int) -> list[onnx.AttributeProto]:
    """The values of the attributes that a node leaves out. They differ between opsets."""
    attributes = onnx.defs.get_schema(op_type, opset).attributes.values()
    return [attribute.default_value for attribute in attributes if attribute.default_value.type]


def _in_standard_domain(node: onnx.NodeProto) -> onnx.NodeProto:
    if not node.domain:
        return node
    return onnx.NodeProto(
        op_type=node.op_type, input=node.input, output=node.output, attribute=node.attribute
    )


def _look_up(name: str, scope: _Scope) -> Expr:
    if name not in scope:
        raise FormatError(f"nothing defines the tensor {name!r} before it is used; is the model damaged?")
    if isinstance(value := scope[name], str):
        raise UnsupportedError(value)
    return value
