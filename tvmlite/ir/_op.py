"""The op registry. An op is a name, and the rules that the stages of the compiler ask it for."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from tvmlite._messages import did_you_mean
from tvmlite.arith._facts import Fact, assume, collect_facts
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir._attrs import Attrs
from tvmlite.ir._types import Type

# Keys of `Op.get_attr`, in Relay's spelling where it has one.
PATTERN = "TOpPattern"
TYPE_RULE = "FTypeRule"  # (argument types, attrs) -> type
WEIGHT_TYPES = "FWeightTypes"  # (type of the first argument, attrs) -> types for untyped other arguments
COMPUTE = "FTVMCompute"  # (attrs, te tensors, result type) -> list of te tensors
SCHEDULE = "FSchedule"  # (tir.Schedule of a fused group) -> None
TE_SCHEDULE = "FTVMStrategy"  # (attrs, te tensors of a fused group's results, target) -> te.Schedule
REFERENCE = "FReference"  # (attrs, arrays, result type) -> array, or tuple of arrays
LEGALIZE = "FTVMLegalize"  # (attrs, arguments, argument and result types) -> expression, or None
GRADIENT = "FPrimalGradient"  # (call, gradient of its result) -> a gradient for each argument
IS_VIEW = "TIsView"  # True if the result is the first argument in another shape
READS_INSIDE = "TReadsInside"  # The compute rule, if its accesses need no proof or check
IS_STATEFUL = "TOpIsStateful"  # True if a call must wait until the program runs
LINK = "FLink"  # (call, module) -> the call, to the loop function of the module that it names
COLUMN_AXIS = "FColumnAxis"  # (attrs, type of the weight) -> its axis that runs along the result's columns

FAST_FORM = "TFastForm."  # Before a dtype or a name: a fitted kernel that FastMath may put for the compute

# An attribute that any call may have: what FastMath replaces in its compute. The op's rules never see it.
FAST_MATH = "fast_math"

REQUIRED: Any = type("Required", (), {"__repr__": lambda self: "<required>"})()


class OpPattern(enum.IntEnum):
    """How an op's result depends on its arguments, which decides what it can fuse with."""

    ELEMWISE = 0
    BROADCAST = 1
    INJECTIVE = 2
    COMM_REDUCE = 3
    OUT_ELEMWISE_FUSABLE = 4
    ROW = 5  # Reduces along `axis` and maps over the result, as softmax does.
    TUPLE = 7
    OPAQUE = 8

    @classmethod
    def _missing_(cls, value: object) -> OpPattern:
        """A pattern may be given by its name, as `tvmlite ops` prints it."""
        if isinstance(value, str) and value.upper() in cls.__members__:
            return cls[value.upper()]
        names = [name.lower() for name in cls.__members__]
        raise InputError(
            f"there is no op pattern {value!r}.{did_you_mean(value, names)} Use one of {', '.join(names)}."
        )


class Argument(NamedTuple):
    name: str
    type_info: str
    description: str


_registry: dict[str, Op] = {}


class Op:
    """A primitive operator. Look one up with `Op.get`; define one with `relay.op.define`.

    An op of the user's that is defined again stays the same object, with none of its old rules. So the calls
    and the patterns that hold it take the new definition.
    """

    # Goes up whenever an op's type rule is replaced. A type that was inferred in an earlier one is stale.
    _edition: ClassVar[int] = 0
    _is_redefined = False
    _built_in_as: str

    def __new__(cls, name: str, description: str = "") -> Op:
        holder = _registry.get(name)
        return holder if holder and not holder._built_in_as else super().__new__(cls)

    def __init__(self, name: str, description: str = "") -> None:
        if not all(part.isascii() and part.isidentifier() for part in name.split(".")):
            raise InputError(f"op name {name!r} must be words joined by dots, such as 'my.softplus'")
        if (holder := _registry.get(name)) is self:
            self._is_redefined = True
            _forget_types()
        elif holder:
            if holder._spare_name is None or name != holder._built_in_as:
                raise InputError(
                    f"op {name!r} is already registered, as a built-in op; give yours a prefix, as in "
                    f"'my.{name.rpartition('.')[2]}'"
                )
            holder.name = holder._spare_name
        self.name: str = name
        self._built_in_as = ""
        self._spare_name: str | None = None
        self.description = description
        self.support_level = 10
        self.num_inputs = -1
        self.arguments: list[Argument] = []
        # Each attribute's default, in printing order. None: any attributes are accepted.
        self.attr_defaults: dict[str, Any] | None = None
        self._rules: dict[str, tuple[Any, int]] = {}
        _registry[name] = self

    @staticmethod
    def get(op_name: str) -> Op:
        """The op of this name, such as "nn.dense"."""
        if require_op_name(op_name) not in _registry:
            known = _registry if op_name.startswith("relax.") else Op.list_op_names()
            raise InputError(
                f"there is no op {op_name!r}.{did_you_mean(op_name, known)} `tvmlite ops` lists them."
            )
        return _registry[op_name]

    @staticmethod
    def list_op_names() -> list[str]:
        """The names of all ops, sorted and without their aliases."""
        return sorted(name for name, op in _registry.items() if op.name == name)

    def _add_alias(self, name: str) -> None:
        """Let `Op.get(name)` find this op too."""
        if _registry.setdefault(name, self) is not self:
            raise InputError(f"op {name!r} is already registered; choose another name")

    def _mark_built_in(self, gives_way: bool) -> None:
        """If it gives way, a user's op may take its name. It then goes by `tvmlite.<name>`."""
        self._built_in_as = self.name
        if gives_way:
            self._spare_name = f"tvmlite.{self.name}"
            self._add_alias(self._spare_name)

    def get_attr(self, attr_name: str) -> Any:
        """The rule of this name, such as "FTVMCompute", or None."""
        return self._rules.get(attr_name, (None, 0))[0]

    def has_attr(self, attr_name: str) -> bool:
        """Whether the op has a rule of this name."""
        return attr_name in self._rules

    def set_attr(self, attr_name: str, value: Any, plevel: int = 10) -> None:
        """Set a rule. As in Relay, the highest level wins; within one level, the latest rule does."""
        value = OpPattern(value) if attr_name == PATTERN else value
        level = self._rules.get(attr_name, (None, -1))[1]
        if self._built_in_as and level == plevel == 0:
            raise InputError(f"{self.name} has its own {attr_name} at level 0; give a higher level")
        if plevel >= level:
            self.reset_attr(attr_name)
            self._rules[attr_name] = (value, plevel)

    def reset_attr(self, attr_name: str) -> None:
        """Remove the rule of this name, whatever its level."""
        if self._rules.pop(attr_name, None) and attr_name == TYPE_RULE:
            _forget_types()
        if attr_name == COMPUTE:  # A fast form is a fit of that very formula.
            self._drop_fast_forms()
        _type_and_facts.cache_clear()

    def _drop_fast_forms(self) -> None:
        self._rules = {key: rule for key, rule in self._rules.items() if not key.startswith(FAST_FORM)}

    def set_num_inputs(self, n: int) -> None:
        """Say how many arguments a call must have."""
        self.num_inputs = n

    def set_support_level(self, level: int) -> None:
        """Set the number by which Relay groups its ops in listings."""
        self.support_level = level

    def add_argument(self, name: str, type: str, description: str) -> None:
        """Describe the op's next argument."""
        self.arguments.append(Argument(name, type, description))

    def add_type_rel(self, rel_name: str, type_rel_func: Callable[..., Type] | None = None) -> None:
        """Give the op a type rule `f(arg_types, attrs)`, or Relay's own "Identity" or "Broadcast"."""
        if type_rel_func is None:
            examples = {"Identity": "copy", "Broadcast": "add"}
            if rel_name not in examples:
                raise InputError(f"type relation {rel_name!r} needs a function f(arg_types, attrs)")
            example = Op.get(examples[rel_name])
            self.set_attr(
                TYPE_RULE, lambda types, _: example._result_type(types[: example.num_inputs], Attrs())
            )
        else:
            self.set_attr(TYPE_RULE, type_rel_func)

    @property
    def pattern(self) -> OpPattern:
        """How the result depends on the arguments, which decides what the op fuses with."""
        return self._rules.get(PATTERN, (OpPattern.OPAQUE,))[0]

    def _complete_attrs(self, given: Mapping[str, Any] | None) -> Attrs:
        """The attributes of a call: those given, checked by name, and defaults for the others."""
        if self.attr_defaults is None:
            return Attrs(given)
        values = {**self.attr_defaults, **(given or {})}
        for name, value in values.items():
            if name not in self.attr_defaults and name != FAST_MATH:
                known = ", ".join(self.attr_defaults) or "none"
                raise InputError(f"{self.name} has no attribute {name!r}. Its attributes: {known}.")
            if value is REQUIRED:
                raise InputError(f"{self.name} needs the attribute {name!r}")
        return Attrs(values)

    def _result_type(self, arg_types: tuple[Type, ...], attrs: Attrs) -> Type:
        type_, facts = _type_and_facts(self, tuple(arg_types), own_attrs(attrs))
        assume(facts)
        return type_

    def __repr__(self) -> str:
        return f"Op({self.name})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Op.get, (self.name,)


def require_op_name(name: Any) -> str:
    if not isinstance(name, str):
        raise InputError(
            f"an op goes by its name, such as 'nn.relu', not by a {type(name).__name__}. A decorator takes "
            "it too, as in @define('my.op')."
        )
    return name


def own_attrs(attrs: Attrs) -> Attrs:
    """Those that are the op's own."""
    return Attrs({key: x for key, x in attrs.items() if key != FAST_MATH}) if FAST_MATH in attrs else attrs


@functools.lru_cache(maxsize=4096)
def _type_and_facts(op: Op, arg_types: tuple[Type, ...], attrs: Attrs) -> tuple[Type, list[Fact]]:
    if op.num_inputs not in (-1, len(arg_types)):
        raise TypeCheckError(f"it takes {op.num_inputs} argument(s), not {len(arg_types)}")
    if not op.has_attr(TYPE_RULE):
        raise TypeCheckError("it has no type rule; give it one with add_type_rel")
    with collect_facts() as facts:
        type_ = op.get_attr(TYPE_RULE)(list(arg_types), attrs)
    if not isinstance(type_, Type):
        raise TypeCheckError(f"its type rule gave {type_!r}, not a type")
    return type_, [Fact(fact.left, fact.relation, fact.right, f"{op.name}: {fact.reason}") for fact in facts]


def _forget_types() -> None:
    Op._edition += 1
    _type_and_facts.cache_clear()


def register_op_attr(op_name: str, attr_key: str, value: Any = None, level: int = 10) -> Any:
    """Set a rule of an op; without `value`, a decorator that does."""
    require_op_name(op_name)

    def register(rule: Any) -> Any:
        Op.get(op_name).set_attr(attr_key, rule, level)
        return rule

    return register if value is None else register(value)
