"""The part of a recurrent layer that must go step by step. The products with its inputs come beforehand."""

from collections.abc import Callable, Sequence
from typing import Any

from tvmlite import te
from tvmlite.arith._dtypes import computed_in
from tvmlite.arith._expr import Expr, apply
from tvmlite.arith._facts import require
from tvmlite.errors import TypeCheckError
from tvmlite.te import Tensor
from tvmlite.te._loops import Loops, from_loops
from tvmlite.te._tensor import keeps_facts
from tvmlite.tir._nodes import Buffer
from tvmlite.topi._axes import require_floats, require_same_dtype

# Each takes a value, an alpha and a beta.
ACTIVATIONS: dict[str, Any] = {
    "relu": lambda x, *_: te.max(x, 0),
    "tanh": lambda x, *_: te.tanh(x),
    "sigmoid": lambda x, *_: te.sigmoid(x),
    "affine": lambda x, alpha, beta: x * alpha + beta,
    "leakyrelu": lambda x, alpha, _: te.select(x < 0, x * alpha, x),
    "thresholdedrelu": lambda x, alpha, _: te.select(x > alpha, x, 0),
    "scaledtanh": lambda x, alpha, beta: te.tanh(x * beta) * alpha,
    "hardsigmoid": lambda x, alpha, beta: te.min(te.max(x * alpha + beta, 0), 1),
    "elu": lambda x, alpha, _: te.select(x < 0, te.expm1(x) * alpha, x),
    "softsign": lambda x, *_: x / (abs(x) + 1),
    "softplus": lambda x, *_: te.max(x, 0) + te.log1p(te.exp(-abs(x))),
}
# The numbers of gates, of vectors in the state and of activations.
CELLS = {
    "rnn": (1, 1, 1),
    "gru": (3, 1, 2),
    "gru_linear_before_reset": (3, 1, 2),
    "lstm": (4, 2, 3),
    "lstm_input_forget": (4, 2, 3),
}


class _Step:
    """One step for one sequence. `gates` starts as the inputs' share, and gains that of the state."""

    def __init__(
        self, loops: Loops, weight: Buffer, vectors: Buffer, activations: Any, clip: float | None
    ) -> None:
        self.loops, self.weight, self.vectors, self.activations, self.clip = (
            loops,
            weight,
            vectors,
            activations,
            clip,
        )
        self.width, self.dtype = weight.shape[0], computed_in(weight.dtype)
        self.gates = loops.local("gates", weight.shape[1:], self.dtype)

    def gate(self, number: int, j: Expr) -> Any:
        return self.gates[j + number * self.width]

    def vector(self, number: int, j: Expr) -> Expr:
        return self.vectors[number, j].astype(self.dtype)

    def activated(self, number: int, x: Expr, clips: bool = True) -> Expr:
        name, alpha, beta = self.activations[number]
        x = te.min(te.max(x, -self.clip), self.clip) if clips and self.clip is not None else x
        return ACTIVATIONS[name](x, alpha, beta)

    def add_product(
        self, totals: Callable[[Expr], Any], factor: Callable[[Expr], Expr], gates: range
    ) -> None:
        with self.loops.over(self.width, "k") as k, self.loops.over(len(gates) * self.width, "j") as j:
            weight = self.weight[k, j + gates.start * self.width].astype(self.dtype)
            self.loops.set(totals(j), apply("fma", factor(k), weight, totals(j)))

    def rnn(self, old: Any, new: Any, _: bool) -> None:
        self.add_product(self.gates.__getitem__, lambda k: old(0, k), range(1))
        with self.loops.over(self.width, "j") as j:
            self.loops.set(new(0, j), self.activated(0, self.gate(0, j)))

    def gru(self, old: Any, new: Any, linear_before_reset: bool) -> None:
        """The gates are update, reset and hidden. Vector 0 is the bias of the last one's product."""
        loops, hidden = self.loops, self.loops.local("hidden", [self.width], self.dtype)
        self.add_product(self.gates.__getitem__, lambda k: old(0, k), range(2))
        with loops.over(2 * self.width, "j") as j:
            loops.set(self.gates[j], self.activated(0, self.gates[j]))
        with loops.over(self.width, "j") as j:
            loops.set(hidden[j], self.vector(0, j))
        self.add_product(
            hidden.__getitem__,
            lambda k: old(0, k) if linear_before_reset else old(0, k) * self.gate(1, k),
            range(2, 3),
        )
        with loops.over(self.width, "j") as j:
            share = hidden[j] * self.gate(1, j) if linear_before_reset else hidden[j]
            candidate, update = self.activated(1, self.gate(2, j) + share), self.gate(0, j)
            loops.set(new(0, j), (1 - update) * candidate + update * old(0, j))

    def lstm(self, old: Any, new: Any, input_forget: bool) -> None:
        """The gates are input, output, forget and cell. The vectors are the first three's peepholes."""
        self.add_product(self.gates.__getitem__, lambda k: old(0, k), range(4))
        with self.loops.over(self.width, "j") as j:

            def opened(number: int, cell: Expr) -> Expr:
                return self.activated(0, self.gate(number, j) + self.vector(number, j) * cell)

            admit = opened(0, old(1, j))
            keep = 1 - admit if input_forget else opened(2, old(1, j))
            cell = keep * old(1, j) + admit * self.activated(1, self.gate(3, j))
            self.loops.set(new(1, j), cell)
            self.loops.set(new(0, j), opened(1, new(1, j)) * self.activated(2, new(1, j), clips=False))


@keeps_facts
def recurrence(
    inputs: Tensor,
    weight: Tensor,
    initial: Tensor,
    vectors: Tensor,
    active: Tensor,
    cell: str,
    activations: Sequence[Any],
    clip: float | None = None,
) -> Tensor:
    """An "rnn", "gru" or "lstm" cell's state around each step: (steps + 1, parts, batch, width).

    `inputs` is (steps, batch, gates * width), `weight` (width, gates * width) and `initial` (parts, batch,
    width). `vectors` (3, width) holds peepholes or a bias. Where `active` (steps, batch) is false, the state
    stays. Each activation is a name, an alpha and a beta.
    """
    require_floats(inputs)
    require_same_dtype(inputs, weight, initial, vectors)
    if cell not in CELLS or [x.ndim for x in (inputs, weight, initial, vectors, active)] != [3, 2, 3, 2, 2]:
        raise TypeCheckError(
            f"it takes a cell among {', '.join(CELLS)}, and tensors of 3, 2, 3, 2 and 2 axes"
        )
    (gates, parts, count), (steps, batch, _), width = CELLS[cell], inputs.shape, weight.shape[0]
    if len(activations) != count or any(len(each) != 3 or each[0] not in ACTIVATIONS for each in activations):
        raise TypeCheckError(
            f"it takes {count} activations among {', '.join(ACTIVATIONS)}, not {activations}"
        )
    shapes = {
        "inputs": (inputs, (steps, batch, gates * width)),
        "recurrent weight": (weight, (width, gates * width)),
        "initial state": (initial, (parts, batch, width)),
        "vectors": (vectors, (3, width)),
        "active steps": (active, (steps, batch)),
    }
    for name, (tensor, shape) in shapes.items():
        for have, want in zip(tensor.shape, shape):
            require(have, "==", want, f"the {name} must have shape {shape}")
    kind, _, variant = cell.partition("_")

    def fill(
        loops: Loops, states: Buffer, x: Buffer, w: Buffer, first: Buffer, v: Buffer, on: Buffer
    ) -> None:
        with loops.in_parallel([batch]) as (b,):
            step = _Step(loops, w, v, activations, clip)
            with loops.grid([parts, width]) as (part, j):
                loops.set(states[0, part, b, j], first[part, b, j])
            with loops.over(steps, "t") as t:
                with loops.grid([parts, width]) as (part, j):
                    loops.set(states[t + 1, part, b, j], states[t, part, b, j])
                with loops.when(on[t, b].astype("bool")):
                    with loops.over(gates * width, "j") as j:
                        loops.set(step.gates[j], x[t, b, j])
                    getattr(step, kind)(
                        lambda part, j: states[t, part, b, j],
                        lambda part, j: states[t + 1, part, b, j],
                        bool(variant),
                    )

    operands, dtype = [inputs, weight, initial, vectors, active], inputs.dtype
    return from_loops([steps + 1, parts, batch, width], computed_in(dtype), operands, fill, "states").astype(
        dtype
    )
