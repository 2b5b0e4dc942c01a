"""The nodes of the graph IR. They are immutable, and compared and hashed by identity.

Each node lists its `children` and can be rebuilt `with_children`; every traversal needs only that.
Printing, typing and pickling are built on the nodes, so the methods that offer them import late.
"""

from __future__ import annotations

import functools
import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NoReturn, Self

import numpy as np

from tvmlite._messages import abridged
from tvmlite.arith._dtypes import INTEGERS, as_dtype, is_value_of
from tvmlite.arith._facts import Fact, collect_facts
from tvmlite.arith._truth import VALUES, Sameness, is_users_call, refuse_sameness, undecided
from tvmlite.errors import InputError, TVMError, TypeCheckError
from tvmlite.ir._arrays import as_array, with_plain_bools
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._display import Program
from tvmlite.ir._graph_script import GraphScriptable
from tvmlite.ir._op import Op
from tvmlite.ir._origin import Origin, current_origin
from tvmlite.ir._types import TensorType, Type, match_types

_NO_ATTRS = Attrs()
# These give a condition even where types are not known yet.
_QUESTIONS = frozenset([
    "equal", "not_equal", "less", "less_equal", "greater", "greater_equal", "isnan", "isinf", "isfinite",
    "logical_and", "logical_or", "logical_xor", "logical_not", "all", "any",
])  # fmt: skip


def _is_condition(node: Expr) -> bool:
    if getattr(node, "op_name", None) in _QUESTIONS:
        return True
    try:
        return getattr(node.checked_type, "dtype", None) == "bool"
    except TVMError:
        return False


def _advice_for(stranger: Any) -> str:
    """For something that was given in the place of a node."""
    if stranger is None:
        return "perhaps a function, or a mutator's visit_ method, lacks its `return`"
    if type(stranger).__module__.startswith(("tvmlite.te.", "tvmlite.arith._expr")):
        return "a formula cannot use relay's ops, so use topi's on a te tensor, and te's on an element"
    return "wrap a value in relay.const and several expressions in relay.Tuple"


def _operator(op_name: str, reflected: bool = False) -> Callable[[Expr, Any], Call]:
    def apply(self: Expr, other: Any) -> Call:
        return Call(Op.get(op_name), as_operands([other, self] if reflected else [self, other]))

    return apply


def _equality(op_name: str, if_same: bool) -> Callable[[Expr, Any], Any]:
    def compare(self: Expr, other: Any) -> Any:
        if isinstance(other, Expr):
            return Sameness((self is other) == if_same)
        return _operator(op_name)(self, other) if isinstance(other, VALUES) else NotImplemented

    return compare


class Expr(Program):
    """A node of a graph: it says how to compute a value. Operators such as `+` make new nodes."""

    children: tuple[Expr, ...] = ()
    # Relay's source positions and type parameters: accepted, so that its mutators run, and always empty.
    span = None
    type_args = type_params = ()
    # Type inference caches its results here. A type that rests on a global function is not final.
    _type: Type | None = None
    _uses_globals = False
    _typed_in: float = math.inf  # The `Op._edition` in which it was inferred.
    _name_hint = ""  # What a script or a builder called this value. It means nothing, and is only shown.
    _origin: Origin | None = None
    __array_ufunc__ = None

    def _init(self, children: Iterable[Expr] = (), **fields: Any) -> None:
        self.__dict__.update(fields, children=tuple(children))
        if self.children and "_origin" not in fields:
            self.__dict__["_origin"] = current_origin()
        for child in self.children:
            if not isinstance(child, Expr):
                raise TypeCheckError(
                    f"a {type(self).__name__} is made of expressions, not {type(child).__name__}; "
                    + _advice_for(child)
                )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new node instead")

    def with_children(self, children: Sequence[Expr]) -> Expr:
        """This node over other children; itself if they are the same."""
        if all(new is old for new, old in zip(children, self.children)):
            return self
        rebuilt = self._rebuild(*children)._for(self)
        return rebuilt._called(self._name_hint) if self._name_hint else rebuilt

    def _for(self, old: Expr) -> Self:
        """This new node, which takes the place of `old`, and so comes from the same line of Python."""
        self.__dict__["_origin"] = old._origin
        return self

    def _called(self, name: str) -> Expr:
        """This node, which is shown under `name` unless it has one already."""
        if name and self.children:
            self.__dict__.setdefault("_name_hint", name)
        return self

    def _rebuild(self, *children: Any) -> Expr:
        raise NotImplementedError

    def same_as(self, other: object) -> bool:
        """Whether `other` is this very node, and not just one that looks the same."""
        return self is other

    @property
    def checked_type(self) -> Any:
        """The node's type, inferred now if it has not been yet."""
        if self._type is not None and self._typed_in >= Op._edition:
            return self._type
        from tvmlite.ir._infer import infer_expr

        return infer_expr(self)._type

    struct_info = ty = checked_type  # Relax's spellings.

    @property
    def _steps(self) -> tuple[list[Any], Expr]:
        from tvmlite.ir._bindings import as_blocks

        if self.__dict__.get("_steps_in") != Op._edition:  # Their variables have types.
            self.__dict__.update(_known_steps=as_blocks(self), _steps_in=Op._edition)
        return self.__dict__["_known_steps"]

    @property
    def blocks(self) -> list[Any]:
        """The graph as Relax shows a function's body: blocks of `bindings`, each a `var` and its `value`."""
        return self._steps[0]

    @property
    def body(self) -> Expr:
        """The result of `blocks`. A function and a let have a body of their own instead."""
        return self.__dict__["body"] if "body" in self.__dict__ else self._steps[1]

    def astext(self, show_meta_data: bool = True, annotate: Callable[[Expr], str] | None = None) -> str:
        """The program as text. What `annotate` returns for a node is written after it."""
        from tvmlite.ir._printer import astext

        return astext(self, show_meta_data, annotate)

    def __str__(self) -> str:
        from tvmlite.ir._printer import program_text

        return program_text(self)

    def __reduce__(self) -> tuple[Any, ...]:
        from tvmlite.ir._structural import from_table, to_table

        return from_table, (to_table(self),)

    def astype(self, dtype: str) -> Call:
        """A cast of this tensor to `dtype`."""
        return Call(Op.get("cast"), [self], {"dtype": as_dtype(dtype)})

    def __call__(self, *args: Expr) -> Call:
        return Call(self, args)

    def __bool__(self) -> bool:
        """True, as being present; but a condition is refused, since Python would take that for its value."""
        if isinstance(self, Call | TupleGetItem) and is_users_call() and _is_condition(self):
            way_out = "where, maximum, minimum, logical_and or relay.If; for presence, `is not None`"
            raise undecided(f"the result of {getattr(self, 'op_name', None) or 'this expression'}", way_out)
        return True

    def __neg__(self) -> Call:
        return Call(Op.get("negative"), [self])

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__, __mod__ = _operator("floor_divide"), _operator("mod")  # As in Relax.
    __pow__, __rpow__ = _operator("power"), _operator("power", reflected=True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _equality("equal", if_same=True), _equality("not_equal", if_same=False)
    __hash__ = object.__hash__


class Var(Expr):
    """A name for a value that is given later, such as an input. `relay.var` makes one."""

    name_hint: str
    type_annotation: Type | None

    def __init__(
        self,
        name_hint: str,
        type_annotation: Type | None = None,
        span: Any = None,
        *,
        struct_info: Any = None,
        ty: Any = None,
    ) -> None:
        type_annotation = type_annotation or struct_info or ty  # Relax's names for it.
        if not isinstance(name_hint, str) or not isinstance(type_annotation, Type | None):
            raise InputError("a variable takes a name and a type, as in relay.var('x', shape=(2, 3))")
        self._init(name_hint=name_hint, type_annotation=type_annotation, _type=type_annotation)


class GlobalVar(Expr):
    """The name of a function in the module."""

    name_hint: str
    _uses_globals = True

    def __init__(self, name_hint: str, type_annot: Type | None = None) -> None:
        self._init(name_hint=name_hint, _type=type_annot)


class ConstantData(np.ndarray):
    """A read-only array that also answers to `.numpy()`, as a Relay constant's data does."""

    def numpy(self) -> np.ndarray:
        return np.array(self)

    asnumpy = numpy


class Constant(Expr):
    """A tensor whose values are known when the program is built. `relay.const` makes one."""

    value: np.ndarray  # Read-only, and perhaps transposed. `data` is row-major.

    def __init__(self, data: Any, span: Any = None) -> None:
        array = with_plain_bools(as_array(data, "the constant"))
        dtype = as_dtype(array.dtype)
        # A transposed weight stays a view, since PackWeights will lay it out again anyway.
        is_transposed = _is_frozen(array) and _has_no_gaps(array)
        value = np.require(array, dtype, ["A"] if is_transposed else ["C", "A"])
        # Later writes to the caller's array must not reach the program.
        if value is array and not _is_frozen(array):
            value = array.copy()
        value.flags.writeable = False
        self._init(value=value, _type=TensorType(value.shape, dtype))

    @property
    def data(self) -> ConstantData:
        """The values, as a read-only array in row-major order."""
        value = np.asarray(self.value, order="C")
        value.flags.writeable = False
        return value.view(ConstantData)

    def __repr__(self) -> str:
        """A program's text only refers to the values of a tensor."""
        return abridged(f"constant {self._type}\n{self.value}") if self.value.ndim else super().__repr__()

    @functools.cached_property
    def _key(self) -> tuple[Type | None, bytes]:
        """Equal for constants of one dtype and shape with the same bytes."""
        return self._type, hashlib.sha256(self.value.ravel().view(np.uint8).data).digest()


def _has_no_gaps(array: np.ndarray) -> bool:
    return array.transpose(
        sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    ).flags.c_contiguous


def _is_frozen(array: Any) -> bool:
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return array is None or isinstance(array, bytes)


class Call(Expr):
    """An op or a function, applied to `args`. Calling an op, as in `relay.exp(x)`, makes one."""

    op: Any  # An Op, or an expression for a function.
    args: tuple[Expr, ...]
    attrs: Attrs

    def __init__(
        self,
        op: Op | Expr,
        args: Iterable[Expr],
        attrs: Mapping[str, Any] | None = None,
        type_args: Any = None,
        span: Any = None,
    ) -> None:
        args = tuple(args)
        if isinstance(op, Op):
            self._init(args, op=op, args=args, attrs=op._complete_attrs(attrs))
        else:
            self._init((*args, op), op=op, args=args, attrs=Attrs(attrs))

    @property
    def op_name(self) -> str | None:
        """The name of the op; None for a call to a function."""
        return self.op.name if isinstance(self.op, Op) else None

    def _assumptions(self) -> list[Fact]:
        """What this call to an op assumes of symbolic sizes, to be checked when it runs."""
        with collect_facts() as facts:
            self.op._result_type(tuple(arg.checked_type for arg in self.args), self.attrs)
        return facts

    def _rebuild(self, *children: Expr) -> Expr:
        call = Call.__new__(Call)  # The attributes are checked already.
        op, args = (self.op, children) if isinstance(self.op, Op) else (children[-1], children[:-1])
        call._init(children, op=op, args=args, attrs=self.attrs, _origin=self._origin)
        return call


class Tuple(Expr):
    """Several values held as one, such as the results of a function."""

    fields: tuple[Expr, ...]

    def __init__(self, fields: Iterable[Expr], span: Any = None) -> None:
        fields = tuple(fields)
        self._init(fields, fields=fields)

    def __getitem__(self, index: int) -> Expr:
        return self.fields[index]

    def __len__(self) -> int:
        return len(self.fields)

    def __bool__(self) -> bool:
        return True

    def _rebuild(self, *fields: Expr) -> Expr:
        return Tuple(fields)


class TupleGetItem(Expr):
    """Field number `index` of a tuple."""

    tuple_value: Expr
    index: int

    def __init__(self, tuple_value: Expr, index: int, span: Any = None) -> None:
        self._init([tuple_value], tuple_value=tuple_value, index=index.__index__())

    def _rebuild(self, *children: Expr) -> Expr:
        return TupleGetItem(children[0], self.index)


class Function(Expr, GraphScriptable):
    """A program: `body` says how to compute its result from the variables in `params`.

    Callers give the inputs in the order of `params`. For several results, make the body a `relay.Tuple`.

    >>> from tvmlite import relay
    >>> x = relay.var("x", shape=(2, 3))
    >>> relay.Function([x], relay.sum(x, axis=1)).checked_type
    fn (Tensor[(2, 3), float32]) -> Tensor[(2), float32]
    """

    params: tuple[Var, ...]
    body: Expr
    ret_type: Type | None
    attrs: Attrs

    def __init__(
        self,
        params: Iterable[Var],
        body: Any,
        ret_type: Type | None = None,
        type_params: Any = None,
        attrs: Mapping[str, Any] | None = None,
        span: Any = None,
    ) -> None:
        if not isinstance(params, Iterable):
            raise TypeCheckError("a function's parameters come first, in a list: relay.Function([x], body)")
        params = tuple(params)
        if not all(isinstance(param, Var) for param in params) or len(set(params)) < len(params):
            raise TypeCheckError("a function's parameters must be distinct variables, made by relay.var")
        body = unwrapped(body)
        attrs = Attrs(attrs) if attrs else _NO_ATTRS
        self._init((*params, body), params=params, body=body, ret_type=ret_type, attrs=attrs)

    script, show = GraphScriptable.script, GraphScriptable.show

    @property
    def ret_struct_info(self) -> Type:
        """The type of the result, in Relax's spelling."""
        return self.checked_type.ret_type

    def with_attr(self, attr_key: str | Mapping[str, Any], attr_value: Any = None) -> Function:
        """A copy with this attribute, or with all those of a dict."""
        added = {attr_key: attr_value} if isinstance(attr_key, str) else attr_key
        return Function(self.params, self.body, self.ret_type, attrs={**self.attrs, **added})._for(self)

    def with_body(self, body: Expr) -> Function:
        """A function with the same parameters and attributes, and this body."""
        if body is self.body:
            return self
        return Function(self.params, body, self.ret_type, attrs=self.attrs)._for(self)

    def _rebuild(self, *children: Any) -> Expr:
        return Function(children[:-1], children[-1], self.ret_type, attrs=self.attrs)


class Let(Expr):
    """The value of `body`, in which `variable` stands for `value`."""

    var: Var
    value: Expr
    body: Expr

    def __init__(self, variable: Var, value: Expr, body: Expr, span: Any = None) -> None:
        if not isinstance(variable, Var):
            raise TypeCheckError("let binds a variable, made by relay.var")
        # The value comes first, so that a traversal meets it before any use of the variable.
        self._init((value, variable, body), var=variable, value=value, body=body)

    def _rebuild(self, *children: Any) -> Expr:
        return Let(children[1], children[0], children[2])


class If(Expr):
    """The value of one branch or the other, as a scalar bool decides. For elements, use `relay.where`."""

    cond: Expr
    true_branch: Expr
    false_branch: Expr

    def __init__(self, cond: Expr, true_branch: Expr, false_branch: Expr, span: Any = None) -> None:
        fields = {"cond": cond, "true_branch": true_branch, "false_branch": false_branch}
        self._init(fields.values(), **fields)

    def _rebuild(self, *children: Expr) -> Expr:
        return If(*children)


class TupleWrapper(Sequence[Expr], Program):
    """What an op with several results returns: index or unpack it, or take it whole with `astuple`."""

    def __init__(self, tuple_value: Expr, size: int) -> None:
        self.tuple_value, self.size = tuple_value, size
        self._items = [TupleGetItem(tuple_value, index) for index in range(size)]

    def astuple(self) -> Expr:
        """All the results, as one expression."""
        return self.tuple_value

    def astext(self) -> str:
        """The program that computes the results, as text."""
        return self.tuple_value.astext()

    def __str__(self) -> str:
        return str(self.tuple_value)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)


def unwrapped(value: Any) -> Any:
    """`value`, with a TupleWrapper as the expression that it stands for."""
    return value.astuple() if isinstance(value, TupleWrapper) else value


def const(value: Any, dtype: str | TensorType | None = None, span: Any = None) -> Constant:
    """A constant. Without a dtype, int64 and float64 narrow to 32 bits, as in Relay."""
    if isinstance(dtype, TensorType):  # Relax programs give the whole type.
        match_types([dtype], [(constant := const(value, dtype.dtype)).checked_type])
        return constant
    refuse_sameness(value)
    array = as_array(value, "the constant", None if dtype is None else as_dtype(dtype))
    if dtype is None and not hasattr(value, "asnumpy"):
        dtype = {"int64": "int32", "float64": "float32"}.get(array.dtype.name)
        if dtype == "int32" and not np.array_equal(array, array.astype(dtype)):
            raise InputError("this constant does not fit in int32; give dtype='int64'")
    with np.errstate(over="ignore"):
        return Constant(array if dtype is None else array.astype(as_dtype(dtype), copy=False))


def as_operands(values: Sequence[Any]) -> list[Expr]:
    """Expressions for the arguments of an op. A Python number takes the dtype of the last tensor."""
    operands = []
    for value in values:
        if isinstance(value, TupleWrapper):
            value = value.astuple()
        elif isinstance(value, list | tuple):
            value = Tuple(value)
        elif isinstance(value, int | float | np.generic | Sameness):
            refuse_sameness(value)
            value = _scalar_beside(value, [other for other in values if isinstance(other, Expr)])
        operands.append(value)
    return operands


def _scalar_beside(number: Any, tensors: Sequence[Expr]) -> Constant:
    try:
        dtype = tensors[-1].checked_type.dtype
    except (IndexError, AttributeError, TypeCheckError):
        return const(number)
    if dtype == "bool":  # A condition, as in where(mask, 1.0, 0.0), says nothing of the values.
        return const(number)
    if dtype in INTEGERS and not is_value_of(dtype, number):
        raise TypeCheckError(f"{number!r} is not a value of dtype {dtype}; cast the tensor with astype")
    return const(number, dtype)
