"""`T`: the words of a loop function.

Beside those defined here, it has a function for each dtype (`T.float32(0)`, `T.int64()`) and for each scalar
operation (`T.exp`, `T.max`, `T.if_then_else`, `T.Cast`). Indices and sizes are always int64.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tvmlite._messages import did_you_mean
from tvmlite.arith import _dims
from tvmlite.arith._dims import Dim, Size
from tvmlite.arith._expr import Const, Load
from tvmlite.errors import InputError, TypeCheckError, UnsupportedError
from tvmlite.script import _forms, _scalars
from tvmlite.script._evaluator import Namespace, size_of_text
from tvmlite.script._forms import Allocation, Axis, BufferType, Directive, Grid, Loop, Region, handle
from tvmlite.script._loop_parser import LoopParser
from tvmlite.script._module import Unchecked
from tvmlite.script._scalar_functions import scalar_functions
from tvmlite.script._scalars import described, dtype_of, size_of, text_of
from tvmlite.script._source import definition_of, without_traceback
from tvmlite.tir import _nodes
from tvmlite.tir._nodes import ForKind
from tvmlite.tir._scheduling._caches import checked_scope

__all__ = [
    "Buffer", "address_of", "alloc_buffer", "axis", "block", "block_attr", "call_extern", "call_pure_extern",
    "evaluate", "func_attr", "grid", "handle", "init", "match_buffer", "parallel", "prim_func", "reads",
    "serial", "unroll", "vectorized", "where", "writes",
    "alloc_local", "sblock", "sblock_alloc_buffer", "sblock_attr",
]  # fmt: skip

# Some of these have the names of Python's builtins, so they must not become globals of this file.
_FUNCTIONS = scalar_functions()
__all__ += sorted(_FUNCTIONS)

_INSTEAD = {
    "Only the CPU is a device: use T.parallel.": "thread_binding launch_thread env_thread target",
    "Use T.alloc_buffer.": "allocate allocate_const decl_buffer realize",
    "Mark a loop with T.vectorized.": "Ramp Broadcast Shuffle",
    "Write a block with a reduction axis.": "comm_reducer",
    "Write the statements out. A Python function of expressions can be called.": "macro",
    "Assign the value to a name.": "Let LetStmt let",
    "Use T.func_attr, T.block_attr, or the annotations of a loop.": "attr",
    "Write assert, on sizes.": "Assert assume",
    "A graph calls Python with R.call_dps_packed.": "call_packed call_intrin call_llvm_intrin",
}
_ABSENT = {name: advice for advice, names in _INSTEAD.items() for name in names.split()}


def __getattr__(name: str) -> Any:
    if name not in _FUNCTIONS:
        hint = f" {_ABSENT[name]}" if name in _ABSENT else did_you_mean(name, __all__)
        raise AttributeError(f"T has no {name!r}.{hint}")
    return _FUNCTIONS[name]


@without_traceback
def prim_func(
    func: Any = None, private: bool = False, check_well_formed: bool = True, s_tir: bool = True
) -> Any:
    """Read a `def` as a PrimFunc. It may use the constants, sizes and functions of the scopes around it.

    Loops, blocks and ifs nest at most 64 deep. A `private` function may not have a "global_symbol". Later
    releases of TVM ask for blocks with `s_tir`; here every function may have them. Without
    `check_well_formed`, the function is not verified until it is built.
    """
    if func is None:
        return functools.partial(prim_func, private=private, check_well_formed=check_well_formed)
    definition = definition_of(func)
    builtins = {"range": _range, **{name: _FUNCTIONS[name] for name in ("min", "max", "abs")}}
    parser = LoopParser(definition, builtins)
    function = parser.function()
    if private and "global_symbol" in function.attrs:
        raise definition.source.error(definition.node, 'a private function has no "global_symbol"')

    def checked() -> _nodes.PrimFunc:
        return parser.checked(function) if check_well_formed else function

    return Unchecked(function, checked) if definition.in_class else checked()


def _buffer_type(
    shape: Any,
    dtype: str = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: str = "global",
    align: int = 0,
    offset_factor: int = 0,
) -> BufferType:
    """`align` and `offset_factor` are promises about addresses, of which compiled code needs none."""
    if data is not None or strides or (elem_offset is not None and _scalars.size_in(elem_offset) != 0):
        raise UnsupportedError("a buffer is a whole row-major array; leave out data, strides and elem_offset")
    spelt: dict[str, Size] = {}
    items = shape if isinstance(shape, list | tuple) else [shape]
    sizes = [
        size_of(size_of_text(x, spelt) if isinstance(x, str) else x, "a size of a buffer") for x in items
    ]
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise InputError(
            f"the shape {tuple(sizes)} has a negative size; for an unknown one, use n = T.int64()"
        )
    if any(atom.in_loop for atom in _dims.atoms_in(sizes)):
        raise UnsupportedError("the shape of a buffer cannot depend on a loop; give it its largest size")
    return BufferType(
        tuple(sizes), dtype_of(dtype), checked_scope(text_of(scope, "a scope") or "global"), spelt
    )


class _BufferAnnotation:
    """`T.Buffer((128, 128), "float32")`, or in the older spelling `T.Buffer[(128, 128), "float32"]`."""

    __call__ = staticmethod(_buffer_type)

    def __getitem__(self, item: Any) -> BufferType:
        has_dtype = isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], str)
        return _buffer_type(*item) if has_dtype else _buffer_type(item)


Buffer = _BufferAnnotation()


def alloc_buffer(shape: Any, dtype: str = "float32", **layout: Any) -> Allocation:
    """A buffer of the function's own. Inside a loop, each iteration has a new one."""
    return Allocation(_buffer_type(shape, dtype, **layout))


def match_buffer(param: Any, shape: Any = None, dtype: str = "float32", **layout: Any) -> _forms.Match:
    """Give a `T.handle` its type, or a name of its own to a part of a buffer, such as `A[i, 0:16]`."""
    if shape is None:
        if not isinstance(param, Region):
            raise InputError("T.match_buffer needs a shape")
        shape, dtype = param.shape, param.dtype
    return _forms.Match(param, _buffer_type(shape, dtype, **layout))


def _plain(value: Any) -> Any:
    """The value of an attribute, in Python's own types."""
    if isinstance(value, Const | np.generic):
        return (value.value if isinstance(value, Const) else value).item()
    if isinstance(value, list | tuple):
        return tuple(map(_plain, value))
    if isinstance(value, Mapping):
        return _attributes(value)
    if not isinstance(value, int | float | str | Dim | None):
        raise TypeCheckError(f"an attribute holds numbers, sizes, strings and lists, not {described(value)}")
    return value


def _attributes(attrs: Any) -> dict[str, Any]:
    if not isinstance(attrs, Mapping) or not all(isinstance(key, str) for key in attrs):
        raise TypeCheckError('attributes are a dict by name, such as {"tir.noalias": True}')
    return {key: _plain(value) for key, value in attrs.items()}


def func_attr(attrs: Mapping[str, Any]) -> Directive:
    """Attributes of the function. "global_symbol" is its name."""
    attrs = {"tir.noalias" if key == "tirx.noalias" else key: x for key, x in _attributes(attrs).items()}
    text_of(attrs.get("global_symbol", ""), '"global_symbol"')
    return Directive("func_attr", attrs)


def _loop(kind: ForKind, start: Any, stop: Any, step: Any, annotations: Any) -> Loop:
    ends = (0, start) if stop is None else (start, stop)
    start, stop = (size_of(end, "the range of a loop") for end in ends)
    if not isinstance(step := size_of(1 if step is None else step, "a step"), int) or step == 0:
        raise UnsupportedError("the step of a loop is a constant other than 0")
    extent = _dims.ceildiv(stop - start if step > 0 else start - stop, abs(step))
    extent = max(0, extent) if isinstance(extent, int) else extent
    return Loop(start, extent, step, kind, _attributes(annotations or {}))


def _range(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> Loop:
    return _loop(ForKind.SERIAL, start, stop, step, annotations)


def _loops_of(kind: ForKind, name: str) -> Callable[..., Loop]:
    def loop(start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None) -> Loop:
        return _loop(kind, start, stop, step, annotations)

    loop.__name__ = loop.__qualname__ = name
    loop.__doc__ = f"A {kind} loop from 0 to `start`, or from `start` to `stop`."
    return loop


serial, parallel = _loops_of(ForKind.SERIAL, "serial"), _loops_of(ForKind.PARALLEL, "parallel")
vectorized, unroll = _loops_of(ForKind.VECTORIZED, "vectorized"), _loops_of(ForKind.UNROLLED, "unroll")


def grid(*extents: Any) -> Grid:
    """Serial loops, one inside another."""
    if not extents:
        raise InputError("T.grid needs the extent of each loop")
    return Grid(tuple(map(_range, extents)))


def block(name: str = "") -> _forms.BlockHeader:
    """After `with`: one instance of a computation, which a schedule finds by this name."""
    return _forms.BlockHeader(text_of(name, "the name of a block"))


def init() -> _forms.Init:
    """After `with`, in a block: what runs before the first term of a reduction."""
    return _forms.Init()


def _axis(reduces: bool, dom: Any, binding: Any, dtype: str = "int32") -> Axis:
    start, stop = (
        size_of(end, "the range of an axis") for end in (dom if isinstance(dom, list | tuple) else (0, dom))
    )
    return Axis(size_of(binding, "the value of an axis"), reduces, stop - start, start)


def _remap(kinds: str, bindings: Sequence[Any], dtype: str = "int32") -> list[Axis]:
    """An axis for each loop, over the same range: "S" is spatial, and "R" reduces."""
    if not isinstance(kinds, str) or not isinstance(bindings, list | tuple) or set(kinds) - {"S", "R"}:
        raise InputError(
            'T.axis.remap takes "S" or "R" for each axis, and a list: T.axis.remap("SR", [i, k])'
        )
    if len(kinds) != len(bindings):
        raise InputError(f"{kinds!r} names {len(kinds)} axes, but the list has {len(bindings)} loops")
    return [Axis(size_of(x, "the value of an axis"), kind == "R") for kind, x in zip(kinds, bindings)]


_spatial, _reduce = functools.partial(_axis, False), functools.partial(_axis, True)
axis = Namespace("T.axis", spatial=_spatial, S=_spatial, reduce=_reduce, R=_reduce, remap=_remap)


def where(predicate: Any) -> Directive:
    """In a block: skip it where this is false."""
    return Directive("where", _scalars.expression(predicate, "bool"))


def reads(*buffer_slices: Any) -> Directive:
    """In a block: the regions that it reads. Schedules find them from its body, so these cannot mislead."""
    for item in buffer_slices:
        for each in item if isinstance(item, list | tuple) else [item]:
            if not isinstance(each, Load | Region | _nodes.Buffer):
                raise TypeCheckError(
                    f"expected a part of a buffer, such as A[vi, 0:8], not {described(each)}"
                )
    return Directive("regions")


def writes(*buffer_slices: Any) -> Directive:
    """In a block: the regions that it writes. Like `reads`, they are found from its body."""
    return reads(*buffer_slices)


def block_attr(attrs: Mapping[str, Any]) -> Directive:
    """In a block: its annotations."""
    return Directive("block_attr", _attributes(attrs))


def evaluate(value: Any) -> Directive:
    """Compute a value and drop it. `T.evaluate(0)` does nothing."""
    return Directive("evaluate", value)


def address_of(buffer_load: Load) -> _forms.Address:
    """Where a row starts, for `call_extern`."""
    if not isinstance(buffer_load, Load):
        raise TypeCheckError(f"T.address_of takes an element of a buffer, not {described(buffer_load)}")
    return _forms.Address(buffer_load)


def call_extern(dtype: str, func_name: str, *args: Any) -> _forms.KernelCall:
    """Call a fast kernel, such as "fast_exp_f32", or one on a row, such as "fast_softmax_f32"."""
    return _forms.KernelCall(text_of(dtype, "a dtype"), text_of(func_name, "a kernel's name"), args)


call_pure_extern = call_extern
# The names of later releases of TVM.
alloc_local = functools.partial(alloc_buffer, scope="local")
sblock, sblock_alloc_buffer, sblock_attr = block, alloc_buffer, block_attr
