"""What the compiler hands the runtime: kernels' signatures, and the order in which to call them.

It is plain data, and its JSON form is part of the export format (docs/formats.md).
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tvmlite._messages import listed
from tvmlite.arith._dims import Size, substitute
from tvmlite.arith._facts import Fact
from tvmlite.arith._size_json import shared_parts, size_from_json, size_to_json
from tvmlite.errors import FormatError
from tvmlite.ir._types import TensorType, with_sizes

GRAPH_VERSION = 3  # Version 1 had no "parts", and 2 no "states".


def _type_to_json(type_: TensorType) -> dict[str, Any]:
    return {"dtype": type_.dtype, "shape": [size_to_json(size) for size in type_.shape]}


def _type_from_json(data: dict[str, Any]) -> TensorType:
    return TensorType([size_from_json(size) for size in data["shape"]], data["dtype"])


def _fact_to_json(fact: Fact) -> list[Any]:
    return [size_to_json(fact.left), fact.relation, size_to_json(fact.right), fact.reason]


def _fact_from_json(data: list[Any]) -> Fact:
    left, relation, right, reason = data
    return Fact(size_from_json(left), relation, size_from_json(right), reason)


@dataclass(frozen=True)
class Signature:
    """A kernel is called as `entry(inputs..., outputs..., scratch..., sizes..., threads)`."""

    entry: str
    inputs: list[TensorType]
    outputs: list[TensorType]
    scratch: list[tuple[TensorType, bool]]  # With True, each thread needs its own.
    sizes: list[Size]
    facts: list[Fact]

    def with_sizes(self, sizes: Mapping[Size, Size]) -> "Signature":
        return Signature(
            self.entry,
            [with_sizes(type_, sizes) for type_ in self.inputs],
            [with_sizes(type_, sizes) for type_ in self.outputs],
            [with_sizes(pair, sizes) for pair in self.scratch],
            [substitute(size, sizes) for size in self.sizes],
            [fact.with_sizes(sizes) for fact in self.facts],
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "entry": self.entry,
            "inputs": [_type_to_json(type_) for type_ in self.inputs],
            "outputs": [_type_to_json(type_) for type_ in self.outputs],
            "scratch": [{**_type_to_json(type_), "per_thread": each} for type_, each in self.scratch],
            "sizes": [size_to_json(size) for size in self.sizes],
            "facts": [_fact_to_json(fact) for fact in self.facts],
        }

    @staticmethod
    def from_json(data: dict[str, Any]) -> "Signature":
        return Signature(
            data["entry"],
            [_type_from_json(item) for item in data["inputs"]],
            [_type_from_json(item) for item in data["outputs"]],
            [(_type_from_json(item), item["per_thread"]) for item in data["scratch"]],
            [size_from_json(size) for size in data["sizes"]],
            [_fact_from_json(item) for item in data.get("facts", ())],
        )


@dataclass(frozen=True)
class Port:
    """An input, a parameter or an output of the graph. Views of one tensor share its buffer."""

    name: str
    type: TensorType
    buffer: int


@dataclass(frozen=True)
class Step:
    func_name: str
    inputs: list[int]
    outputs: list[int]
    frees: list[int]  # The buffers that no later step reads.


@dataclass(frozen=True)
class State:
    """An output that is an input extended along `axis`, each by its position. Their buffers are one memory.

    There the axis is longer than the output's, by the size called `spare`.
    """

    input: int
    output: int
    axis: int
    spare: str


@dataclass(frozen=True)
class Plan:
    inputs: list[Port]
    params: list[Port]
    outputs: list[Port]
    steps: list[Step]
    facts: list[Fact]
    library: str  # The digest of the kernels that the steps call. Others could overrun these buffers.
    states: list[State] = field(default_factory=list)

    def to_json(self) -> str:
        with shared_parts() as parts:
            ports = {
                role: [
                    {"name": p.name, **_type_to_json(p.type), "buffer": p.buffer} for p in getattr(self, role)
                ]
                for role in ("inputs", "params", "outputs")
            }
            facts = [_fact_to_json(fact) for fact in self.facts]
        steps = [vars(step) for step in self.steps]
        data = {
            "version": 2,
            "library": self.library,
            **ports,
            "steps": steps,
            "facts": facts,
            "parts": parts,
        }
        if self.states:  # Without any, earlier releases can still read it.
            data |= {"version": GRAPH_VERSION, "states": [vars(state) for state in self.states]}
        return json.dumps(data)

    @staticmethod
    def from_json(text: str) -> "Plan":
        try:
            data = json.loads(text)
            if (version := data["version"]) in range(1, GRAPH_VERSION + 1):
                with shared_parts(data.get("parts", ())):
                    inputs, params, outputs = (
                        [Port(item["name"], _type_from_json(item), item["buffer"]) for item in data[role]]
                        for role in ("inputs", "params", "outputs")
                    )
                    facts = [_fact_from_json(item) for item in data["facts"]]
                steps = [Step(**step) for step in data["steps"]]
                states = [State(**state) for state in data.get("states", ())]
                return Plan(inputs, params, outputs, steps, facts, data["library"], states)
        except (ValueError, KeyError, TypeError) as error:
            raise FormatError(
                f"this is not a graph from tvmlite's relay.build ({error!r}); build the program again"
            ) from None
        raise FormatError(f"this graph has format version {version}; upgrade tvmlite to read it")

    def interface(self) -> str:
        inputs, outputs = (
            listed(f"{x.name}: {x.type}" for x in ports) for ports in (self.inputs, self.outputs)
        )
        return f"({inputs}) -> ({outputs})"
