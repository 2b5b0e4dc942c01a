"""Inlining a model's own functions.

onnx.inliner ignores the defaults of a function's attributes, and refuses a function in another opset.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping

import onnx

from tvmlite.errors import FormatError

STANDARD_DOMAIN = ("", "ai.onnx")


@functools.lru_cache(maxsize=1024)
def version_of(op_type: str, opset: int) -> int | None:
    """The opset in which this operator last changed; None if it does not exist yet."""
    try:
        return onnx.defs.get_schema(op_type, opset).since_version
    except (onnx.defs.SchemaError, TypeError):
        return None


def standard_opset(owner: onnx.ModelProto | onnx.FunctionProto) -> int | None:
    return max(
        (entry.version for entry in owner.opset_import if entry.domain in STANDARD_DOMAIN), default=None
    )


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    result = onnx.ModelProto()
    result.CopyFrom(model)
    # A model of nothing but calls need not import the standard operators itself.
    opsets = [opset for opset in map(standard_opset, model.functions) if opset]
    if standard_opset(model) is None and opsets:
        result.opset_import.add(domain="", version=max(opsets))
    del result.graph.node[:], result.functions[:]
    result.graph.node.extend(Inliner(model.functions, standard_opset(result)).nodes(model.graph.node, None))
    return result


class _Call:
    """What the names and the attributes in a function's body stand for, in one call."""

    def __init__(self, function: onnx.FunctionProto, node: onnx.NodeProto, number: int) -> None:
        if len(node.input) > len(function.input) or len(node.output) > len(function.output):
            raise FormatError(f"a call to the function {function.name!r} has too many inputs or outputs")
        self.function, self._prefix = function, f"{function.name}#{number}/"
        self._names = {"": "", **dict(itertools.zip_longest(function.input, node.input, fillvalue=""))}
        self.attributes: Mapping[str, onnx.AttributeProto] = {
            attribute.name: attribute for attribute in (*function.attribute_proto, *node.attribute)
        }

    def name(self, name: str) -> str:
        return self._names.get(name, f"{self._prefix}{name}")


class Inliner:
    def __init__(self, functions: Iterable[onnx.FunctionProto], opset: int | None) -> None:
        self._functions = {(each.domain, each.name, each.overload): each for each in functions}
        self._opset = opset
        self._calls = itertools.count()

    def nodes(self, nodes: Iterable[onnx.NodeProto], call: _Call | None) -> Iterator[onnx.NodeProto]:
        for node in (self._placed(node, call) for node in nodes):
            if (function := self._functions.get((node.domain, node.op_type, node.overload))) is None:
                if call:
                    self._check_version(node, call.function)
                yield node
                continue
            inner = _Call(function, node, next(self._calls))
            yield from self.nodes(function.node, inner)
            for result, name in zip(function.output, node.output):
                if name:
                    yield onnx.helper.make_node("Identity", [inner.name(result)], [name])

    def _check_version(self, node: onnx.NodeProto, function: onnx.FunctionProto) -> None:
        own = standard_opset(function)
        if node.domain not in STANDARD_DOMAIN or not (own and self._opset) or own == self._opset:
            return
        if version_of(node.op_type, own) != version_of(node.op_type, self._opset):
            raise FormatError(
                f"the function {function.name!r} is in opset {own} and the model in {self._opset}, between "
                f"which {node.op_type} changed; export both in one opset"
            )

    def _placed(self, node: onnx.NodeProto, call: _Call | None) -> onnx.NodeProto:
        """A copy of `node` in the caller's names, with calls in its subgraphs inlined."""
        copy = onnx.NodeProto()
        copy.CopyFrom(node)
        if call:
            copy.input[:], copy.output[:] = map(call.name, node.input), map(call.name, node.output)
        del copy.attribute[:]
        for attribute in node.attribute:
            if call and attribute.ref_attr_name:
                # With neither a value nor a default, the operator's own default holds.
                if attribute.ref_attr_name in call.attributes:
                    copy.attribute.append(call.attributes[attribute.ref_attr_name])
                    copy.attribute[-1].name = attribute.name
                continue
            copy.attribute.append(attribute)
            if attribute.HasField("g"):
                graph = copy.attribute[-1].g
                del graph.node[:]
                graph.node.extend(self.nodes(attribute.g.node, call))
                for value in (*graph.input, *graph.output, *graph.initializer):
                    value.name = call.name(value.name) if call else value.name
        return copy
