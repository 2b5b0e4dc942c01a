"""PackWeights: store constant weights in the order in which the matrix tile reads them, and in few bits.

The weight is cut into panels of 16 columns, and `unpack_panels` presents those in the old layout, so the
program means what it did. That op fuses into the product, where its index arithmetic cancels.

No value changes. 16-bit floats stay so, and float32 becomes one of those if that holds every value. Integers
with scales take 8 bits, or 4 if those are enough, behind `dequantize_panels`. Equal weights are stored once,
whatever their layouts, and a table of embeddings that equals a product's weight is read from its panels.

>>> from tvmlite import IRModule, relay
>>> x, weight = relay.var("x", shape=(1, 8)), relay.const(np.ones((20, 8)))
>>> show(PackWeights()(IRModule.from_expr(relay.nn.dense(x, weight))))
def @main(%x: Tensor[(1, 8), float32]) -> Tensor[(1, 20), float32] {
  %0 = unpack_panels(meta[relay.Constant][0], axis=0, size=20);
  nn.dense(%x, %0)
}
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tvmlite.arith._dtypes import as_dtype, bits_dtype, computed_in
from tvmlite.arith._walk import post_order
from tvmlite.ir._expr import Call, Constant, Expr, Function
from tvmlite.ir._traversal import rewrite
from tvmlite.ir.transform import Pass, register_pass
from tvmlite.ops._qnn import dequantize_panels
from tvmlite.ops._shape import unpack_panels
from tvmlite.passes._base import typed_pass
from tvmlite.passes._fold_constant import expanded
from tvmlite.passes._weights import LEAST_NARROWED, Quantised, frozen, table_of, weight_of
from tvmlite.runtime._aligned import aligned_empty
from tvmlite.runtime._machine import PANEL
from tvmlite.schedules._operands import MIN_COLUMNS
from tvmlite.tir._panels import nibble_shift

_SPARE_BITS = {"bfloat16": 16, "float16": 13}  # At the low end of a float32.
_SAMPLE = 64

Unpack = Callable[[int], Expr]  # Makes a new call that presents the panels, with the columns along an axis.


def _bits(array: np.ndarray) -> np.ndarray:
    return array.view(bits_dtype(array.dtype.name))


def _sample(array: np.ndarray) -> np.ndarray:
    return _bits(array).flat[:: max(1, array.size // _SAMPLE)]


def _narrowest(array: np.ndarray) -> np.ndarray:
    """The same values in 16 bits, if those hold them all."""
    for dtype, spare in _SPARE_BITS.items():
        if array.dtype == np.float32 and array.size >= LEAST_NARROWED and not any(_sample(array) % 2**spare):
            if np.bitwise_or.reduce(_bits(array), axis=None) % 2**spare:
                continue
            if dtype == "bfloat16":  # It is the upper half of a float32.
                upper = np.empty_like(array, "uint16")
                return np.right_shift(_bits(array), spare, out=upper, casting="unsafe").view(as_dtype(dtype))
            with np.errstate(all="ignore"):
                narrow = array.astype(dtype)
                if np.array_equal(_bits(narrow.astype(array.dtype)), _bits(array)):
                    return narrow
    return array


def _in_panels(weight: np.ndarray) -> np.ndarray:
    """The first axis is cut into panels, and their columns become the last."""
    whole, rest = len(weight) // PANEL, weight.shape[1:]
    panels = aligned_empty((-(-len(weight) // PANEL), *rest, PANEL), weight.dtype)
    columns, source = np.moveaxis(_bits(panels), -1, 1), _bits(weight)
    columns[:whole] = source[: whole * PANEL].reshape(whole, PANEL, *rest)
    columns[whole:] = 0
    columns[whole:, : len(weight) % PANEL] = source[whole * PANEL :]
    return panels


def _in_nibbles(panels: np.ndarray) -> np.ndarray:
    words = aligned_empty(panels.shape[:-1], "uint64")
    words[...] = 0
    for column in range(PANEL):
        words |= panels[..., column].astype("uint64") << nibble_shift(column)
    return words


def _pack_floats(weight: np.ndarray) -> Unpack:
    panels = frozen(_in_panels(_narrowest(weight)))
    dtype = "" if panels.value.dtype == weight.dtype else weight.dtype.name
    return functools.partial(unpack_panels, panels, size=len(weight), dtype=dtype)


def _pack_integers(integers: np.ndarray, scale: np.ndarray, zero: np.ndarray, group: int) -> Unpack | None:
    low, high = min(int(integers.min()), int(zero.min())), max(int(integers.max()), int(zero.max()))
    if high - low > 255:
        return None
    # Moving the integers and their zero points alike, changes no difference. Zero points of 0 are quickest.
    first_zero = int(zero.flat[0])
    shift = np.array(-low if high - low < 16 else np.clip(-first_zero, -128 - low, 127 - high)).astype("int8")
    panels, zeros = (_in_panels(x.astype("int8", copy=False) + shift) for x in (integers, zero))
    parts = _in_nibbles(panels) if high - low < 16 else panels, _in_panels(scale.astype("float32")), zeros
    return functools.partial(dequantize_panels, *map(frozen, parts), size=len(integers), group=group)


def _parts_of(weight: Expr, axis: int) -> tuple[Any, ...] | None:
    """What `_pack_floats` or `_pack_integers` takes, with the columns first."""
    if isinstance(weight, Constant):
        return (np.moveaxis(weight.value, axis, 0),)
    if not (quantised := Quantised.of(weight)) or quantised.dtype != "float32":
        return None
    rank = quantised.integers.ndim
    integers, scale, zero, along, group, _ = quantised.transposed(
        [axis, *range(axis), *range(axis + 1, rank)]
    )
    is_grouped = bool(group) and (along, rank) == (1, 2)
    if not is_grouped and (group or scale.size != len(scale)):
        return None
    scale, zero = (
        np.broadcast_to(x.reshape(len(x), -1), (len(integers), x.size // len(x))) for x in (scale, zero)
    )
    return integers, scale, zero, group


class _Store:
    """The weights that have been packed, by their contents."""

    def __init__(self) -> None:
        self._entries: dict[Any, list[tuple[tuple[Any, ...], Unpack | None]]] = {}

    def _alike(self, parts: tuple[Any, ...]) -> list[tuple[tuple[Any, ...], Unpack | None]]:
        key = [(x.shape, x.dtype, _sample(x).tobytes()) for x in parts[:3]]
        return self._entries.setdefault((*key, *parts[3:]), [])

    def find(self, parts: tuple[Any, ...] | None) -> Unpack | None:
        for others, unpack in self._alike(parts) if parts else ():
            if all(np.array_equal(_bits(x), _bits(y)) for x, y in zip(parts[:3], others)):  # type: ignore[index]
                return unpack
        return None

    def pack(self, parts: tuple[Any, ...] | None) -> Unpack | None:
        if parts and not (unpack := self.find(parts)):
            unpack = _pack_floats(*parts) if len(parts) == 1 else _pack_integers(*parts)
            self._alike(parts).append((parts, unpack))
        return unpack if parts else None


def _suits_tile(product: Any, weight: Expr, axis: int) -> bool:
    if not (isinstance(weight, Constant) or Quantised.of(weight)):
        return False
    size, groups = weight.checked_type.shape[axis], product.attrs.get("groups", 1)
    dtypes = {computed_in(each.checked_type.dtype) for each in (weight, product)}
    # Each group of a convolution has to start on a panel.
    return dtypes == {"float32"} and size >= MIN_COLUMNS and (groups == 1 or size % (groups * PANEL) == 0)


def _pack(function: Function) -> Function:
    store = _Store()

    @functools.cache
    def packed(weight: Expr, axis: int) -> Unpack:
        # The tile has no form for some scales, such as those along the depth. Their weights become floats.
        return store.pack(_parts_of(weight, axis)) or packed(expanded(weight), axis)

    @functools.cache
    def stored(table: Expr) -> Unpack | Expr:
        if tied := store.find(_parts_of(table, 0)):
            return tied
        if isinstance(table, Constant) and (narrow := _narrowest(table.value)) is not table.value:
            return frozen(narrow)
        return table

    nodes: list[Any] = post_order(function)
    weights = {node: found for node in nodes if (found := weight_of(node)) and _suits_tile(node, *found)}
    unpacking = {node: packed(weight, axis)(axis) for node, (weight, axis) in weights.items()}

    def rule(old: Expr, node: Any) -> Expr | None:
        if old in unpacking:
            return node.with_children([node.args[0], unpacking[old], *node.args[2:]])
        if (table := table_of(old)) is None:
            return None
        # Each `take` gets a call of its own, which fuses into it. A shared one would be computed whole.
        if not isinstance(source := stored(table), Expr):
            return node.with_children([source(0), node.args[1]])
        if Quantised.of(table):
            return node.with_children([Call(table.op, table.args, table.attrs), node.args[1]])  # type: ignore[attr-defined]
        if source is not table:
            return node.with_children([source, node.args[1]]).astype(table.checked_type.dtype)
        return None

    return rewrite(function, rule)


@register_pass
def PackWeights() -> Pass:
    """Store constant weights once, in the fewest bits that hold them, as the panels that the tile reads."""
    return typed_pass(_pack, 2, "PackWeights")
