"""Converters for operators that go along an axis in order."""

from collections.abc import Iterator
from typing import Any

from tvmlite import ops as op
from tvmlite.errors import FormatError
from tvmlite.frontend._node import Node, converts, dtype_of, rank_of, shape_of, widened
from tvmlite.ir._expr import Expr
from tvmlite.ops._composite import cast
from tvmlite.ops._sequential import recurrence
from tvmlite.topi._recurrent import CELLS

_DIRECTIONS = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
_USUAL_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_ALPHAS = {
    "affine": 1.0,
    "leakyrelu": 0.01,
    "thresholdedrelu": 1.0,
    "scaledtanh": 1.0,
    "hardsigmoid": 0.2,
    "elu": 1.0,
}
_BETAS = {"affine": 0.0, "scaledtanh": 1.0, "hardsigmoid": 0.5}


@converts("CumSum", "CumProd")
def _running_total(node: Node) -> Expr:
    x, axis, scan = node.inputs[0], node.known_scalar(1, "axis"), getattr(op, node.op_type.lower())
    if node.attrs["reverse"]:
        return op.reverse(scan(op.reverse(x, axis), axis, exclusive=bool(node.attrs["exclusive"])), axis)
    return scan(x, axis, exclusive=bool(node.attrs["exclusive"]))


@converts("TopK")
def _top_k(node: Node) -> list[Expr]:
    x, k, axis = node.inputs[0], node.known_scalar(1, "k", symbolic=True), node.attrs["axis"]
    if isinstance(k, int) and k < 0:
        raise FormatError(f"k cannot be negative, as {k} is")
    x = op.strided_slice(x, [0], [0], axes=[axis]) if k == 0 else x  # To Relay, a k of 0 is the whole axis.
    return list(op.topk(x, k, axis, is_ascend=not node.attrs.get("largest", 1), dtype="int64"))


def _activations(node: Node, directions: int) -> Iterator[list[tuple[str, float, float]]]:
    """Those of each direction. Alphas and betas go, in order, to the functions that take them."""
    usual = _USUAL_ACTIVATIONS[node.op_type]
    names = [
        x.decode(errors="replace") if isinstance(x, bytes) else x
        for x in node.attrs.get("activations", usual * directions)
    ]
    alphas, betas = (iter(node.attrs.get(f"activation_{name}", ())) for name in ("alpha", "beta"))
    for start in range(0, directions * len(usual), len(usual)):
        yield [
            (
                x,
                next(alphas, _ALPHAS[x]) if x in _ALPHAS else 0.0,
                next(betas, _BETAS[x]) if x in _BETAS else 0.0,
            )
            for x in map(str.lower, names[start : start + len(usual)])
        ]


def _active_steps(lengths: Expr | None, steps: Any, batch: Any) -> Expr:
    if lengths is None:
        return op.ones([steps, batch], "bool")
    lengths = cast(lengths, "int64")
    # Taking from 0, 1, ..., steps raises for any other length.
    lengths = op.take(
        op.arange(0, steps + 1, 1, "int64"),
        op.where(lengths < 0, lengths - op.from_sizes([steps + 1]), lengths),
        0,
        mode="raise",
    )
    return op.expand_dims(op.arange(0, steps, 1, "int64"), 1) < lengths


def _part(data: Expr, start: Any, stop: Any, axis: int = 0) -> Expr:
    return op.strided_slice(data, [start], [stop], axes=[axis])


def _item(data: Expr, index: Any, axis: int = 0) -> Expr:
    return op.reshape(
        _part(data, index, index + 1, axis),
        [n for k, n in enumerate(shape_of(data)) if k != axis],
        allowzero=True,
    )


@converts("RNN", "GRU", "LSTM")
def _recurrent(node: Node) -> list[Expr]:
    x, w, r, bias, lengths, *initial, peepholes = (
        None if (each := node.optional(n)) is None else widened(each) for n in range(8)
    )
    variants = [name for name in ("linear_before_reset", "input_forget") if node.attrs.get(name)]
    cell, backwards = "_".join([node.op_type.lower(), *variants]), _DIRECTIONS[node.attrs["direction"]]
    assert x is not None and w is not None and r is not None
    if [rank_of(each) for each in (x, w, r)] != [3] * 3 or {shape_of(w)[0], shape_of(r)[0]} != {
        len(backwards)
    }:
        raise FormatError(f"X, W and R need three axes, and the weights {len(backwards)} direction(s)")
    if batch_first := node.attrs.get("layout"):
        x, *initial = (None if each is None else op.transpose(each, [1, 0, 2]) for each in (x, *initial))
    assert x is not None
    parts, (steps, batch, _), width, dtype = CELLS[cell][1], shape_of(x), shape_of(r)[2], dtype_of(x)
    if isinstance(width, int) and node.attrs.get("hidden_size", width) != width:
        raise FormatError(f"its hidden_size is {node.attrs['hidden_size']}, but R has {width}")
    active, results = _active_steps(lengths, steps, batch), []
    for n, (is_backward, activations) in enumerate(zip(backwards, _activations(node, len(backwards)))):

        def in_order(data: Expr, is_backward: bool = is_backward) -> Expr:
            return op.reverse(data, 0) if is_backward else data

        inputs = op.nn.dense(in_order(x), _item(w, n))
        vectors = (
            op.zeros([3, width], dtype) if peepholes is None else op.reshape(_item(peepholes, n), [3, width])
        )
        if bias is not None:
            own, recurrent = op.split(_item(bias, n), 2)
            if node.op_type == "GRU":  # The reset gate may scale the last gate's recurrent bias.
                vectors = op.broadcast_to(_part(recurrent, 2 * width, 3 * width), [3, width])
                recurrent = op.nn.pad(_part(recurrent, 0, 2 * width), [(0, width)])
            inputs = op.nn.bias_add(inputs, own + recurrent, 2)
        first = op.stack(
            [op.zeros([batch, width], dtype) if x is None else _item(x, n) for x in initial[:parts]], 0
        )
        weight, clip = op.transpose(_item(r, n)), node.attrs.get("clip")
        states = recurrence(inputs, weight, first, vectors, in_order(active), cell, activations, clip)
        hidden = in_order(_item(_part(states, 1, steps + 1), 0, axis=1))
        hidden = hidden if lengths is None else op.where(op.expand_dims(active, 2), hidden, 0)
        results.append([hidden, *(_item(_item(states, steps), part) for part in range(parts))])
    hidden, *last = zip(*results)
    outputs = [op.stack(hidden, 1), *(op.stack(each, int(bool(batch_first))) for each in last)]
    outputs[0] = op.transpose(outputs[0], [2, 0, 1, 3]) if batch_first else outputs[0]
    return [cast(each, dtype_of(node.inputs[0])) for each in outputs]
