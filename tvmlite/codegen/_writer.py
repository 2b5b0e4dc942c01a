"""Writing one Cython function: its lines, its variables, and the text of sizes and expressions.

Nothing that the user named appears in the source: buffers, loops and sizes get names of our own. What a
function uses of the world outside it is noted as it is written, and becomes its parameters.
"""

import contextlib
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from tvmlite.arith import _dims
from tvmlite.arith._dims import Atom, Size
from tvmlite.arith._dtypes import DTYPES, c_type
from tvmlite.arith._expr import Apply, Branch, Cast, Const, Expr, Index, Load, nodes_of
from tvmlite.arith._walk import post_order
from tvmlite.codegen import _scalars
from tvmlite.codegen._scalars import Closed, call, enclosed
from tvmlite.ir._printer import UniqueNames
from tvmlite.tir._nodes import Buffer
from tvmlite.tir._offsets import offset_of

BAD_INDEX = "bad_index"  # Where a failed check leaves its index and size.
_LONGEST_EXPRESSION = 60

_HELPERS = (
    "bits_of_double bits_of_float checked_index double_of_bits float_of_bits float_of_half floor_divide "
    "floor_fmod floor_mod float_to_round half_of_float in_range saturate saturate_uint64 signed_power "
    "floor_quotient floor_quotientf opaque opaquef real_pow real_powf bfloat_of_float float_of_bfloat "
    "trunc_divide trunc_mod unsigned_power shift_left signed_shift_right unsigned_shift_right"
)
_SUPPORT = (
    "Team clock_in clock_out form_team multiply_narrow_panels multiply_panels next_piece review_team share"
)
_C_TYPES = set(map(c_type, DTYPES))
_MODULES = {
    "cython.parallel": ["prange"],
    "libc": ["math"],
    "libc.stdint": [name for name in _C_TYPES if name.endswith("_t")],
    "tvmlite._kernels.fp32": ["fetch_ahead"],
    "tvmlite._kernels.pointers": [f"{access}_{name}" for access in ("reads", "writes") for name in _C_TYPES],
    "tvmlite._kernels.scalar": _HELPERS.split(),
    "tvmlite._kernels.support": _SUPPORT.split(),
}
_CIMPORTS = {name: f"from {module} cimport {name}" for module, names in _MODULES.items() for name in names}
_CIMPORTS |= {
    f"{clamp}{suffix}": f"from tvmlite._kernels.{module} cimport {clamp} as {clamp}{suffix}"
    for clamp in ("at_most", "at_least")
    for module, suffix in (("fp32", "f"), ("fp64", ""))
}


class Shared:
    """What the functions of one kernel have in common."""

    def __init__(self) -> None:
        self.names: dict[Buffer | Atom, str] = {}
        self.unique = UniqueNames()
        self.needs: dict[str, None] = {}  # Cimports and definitions for the top of the module.

    def name(self, thing: Buffer | Atom, hint: str) -> Closed:
        if thing not in self.names:
            self.names[thing] = self.unique.fresh(hint)
        return Closed(self.names[thing])


class _Scope(NamedTuple):
    """A function or one iteration of a loop. Quotients are computed at its start, once, and named."""

    variable: Atom | None
    depth: int
    start: list[str]
    atoms: dict[Atom, Closed]
    is_short: bool = False  # Whether the C compiler may see it unrolled.


class Writer:
    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self.depth = 1
        self.variables: dict[str, str] = {}  # With their C types.
        self.outside: dict[Any, None] = {}  # The buffers, sizes and loops that it uses but does not own.
        self.owned: set[Buffer] = set()
        self._scopes = [_Scope(None, 1, [], {})]
        self._pieces = [self._scopes[0].start, []]

    def line(self, text: str) -> None:
        self._pieces[-1].append("    " * self.depth + text)

    def lines(self) -> list[str]:
        by_type: dict[str, list[str]] = {}
        for name, type_ in self.variables.items():
            by_type.setdefault(type_, []).append(name)
        declarations = [
            f"    cdef {type_} {', '.join(names[start : start + 12])}"
            for type_, names in by_type.items()
            for start in range(0, len(names), 12)
        ]
        return [*declarations, *([line for piece in self._pieces for line in piece] or ["    pass"])]

    @contextlib.contextmanager
    def indented(self, header: str) -> Iterator[None]:
        self.line(header)
        self.depth += 1
        before = len(self._pieces), len(self._pieces[-1])
        yield
        if not any([self._pieces[before[0] - 1][before[1] :], *self._pieces[before[0] :]]):
            self.line("pass")
        self.depth -= 1

    @contextlib.contextmanager
    def iteration(self, variable: Atom, is_short: bool) -> Iterator[None]:
        """The place where a loop's variable has just been given a value."""
        self._scopes.append(scope := _Scope(variable, self.depth, [], {}, is_short))
        self._pieces += [scope.start, []]
        yield
        self._scopes.pop()

    def use(self, name: str) -> str:
        if name in _CIMPORTS:
            self.shared.needs[_CIMPORTS[name]] = None
        elif name == BAD_INDEX:
            self.outside[name] = None
        return name

    def variable(self, hint: str, type_: str) -> Closed:
        self.variables[name := self.shared.unique.fresh(hint)] = self.use(type_)
        return Closed(name)

    def buffer(self, buffer: Buffer) -> Closed:
        if buffer not in self.owned:
            self.outside[buffer] = None
        return self.shared.name(buffer, "stage")

    def size(self, size: Size) -> str:
        text, terms = "", sorted(_dims.terms_of(size).items(), key=lambda term: term[1] < 0)
        for atoms, number in terms:
            factors: list[str] = [self.atom(atom) for atom in atoms]
            if abs(number) != 1 or not atoms:
                # Cython takes a bare number past 32 bits for a Python object.
                factors.insert(0, f"{abs(number)}{'LL' * (abs(number) >= 2**31)}")
            text += ((" - " if text else "-") if number < 0 else " + " if text else "") + "*".join(factors)
        is_simple = _dims.as_atom(size) or (isinstance(size, int) and size >= 0)
        return Closed(text or "0") if is_simple else text

    def atom(self, atom: Atom) -> Closed:
        own = [scope for scope in self._scopes if scope.variable in atom.symbols]
        if not atom.function or atom.is_long:
            if not own:
                self.outside[atom] = None
            return self.shared.name(atom, "size")
        scope = (own or self._scopes)[-1 if own else 0]
        if atom not in scope.atoms:
            left, right = map(self.size, atom.operands)
            if atom.function != "floordiv":
                value: str = call(atom.function, left, right)
            elif isinstance(atom.operands[1], int) and _dims.is_nonnegative(atom.operands[0]):
                value = f"{enclosed(left)} // {right}"
            else:  # C's division truncates, and traps on 0.
                value = call(self.use("floor_divide"), left, right)
            scope.atoms[atom] = self.variable("q" if atom.function == "floordiv" else "limit", "Py_ssize_t")
            scope.start.append(f"{'    ' * scope.depth}{scope.atoms[atom]} = {value}")
        return scope.atoms[atom]

    def address(self, buffer: Buffer, offset: Size) -> str:
        return f"&{self.buffer(buffer)}[{self.size(offset)}]"

    def guard(self, condition: Expr, text: str, loads: Iterable[Load]) -> str:
        """The header of an `if` around `loads`.

        gcc 12 vectorises neighbouring loads under one condition, as of a padded row of 3, with the wrong
        masks. Where that could happen, the condition is hidden from it, which keeps the loop scalar.
        """
        varying = set(_dims.symbols_in(index.size for index in nodes_of(condition, Index)))
        offsets = [offset for load in loads if (offset := offset_of(load)) is not None]
        for scope in reversed(self._scopes):
            if scope.variable in varying:
                strides = (_dims.stride_of(offset, scope.variable.dim) for offset in offsets)
                if any(isinstance(stride, int) and abs(stride) > 1 for stride in strides):
                    return f"if {call(self.use('opaque'), text)} != 0:"
            if not scope.is_short:
                break
        return f"if {text}:"

    def expression(self, root: Expr, spell: "Spell | None" = None) -> str:
        """The text of a flattened expression. Values that are shared, long or conditional get variables."""
        nodes = post_order(root)
        uses = Counter(child for node in nodes for child in node.children)
        named = {node for node in nodes if node.children and uses[node] > 1}
        named.update(*map(_scalars.operands_to_name, nodes))
        return self._text(root, named, ChainMap(), spell or self.spell)

    def _text(self, root: Expr, named: set[Expr], texts: ChainMap[Expr, str], spell: "Spell") -> str:
        def needed_now(node: Expr) -> Sequence[Expr]:
            return () if node in texts else node.children[:1] if isinstance(node, Branch) else node.children

        for node in post_order(root, needed_now):
            if node in texts:
                continue
            if isinstance(node, Branch):
                texts[node] = self.variable("t", c_type(node.dtype))
                condition, *sides = node.children
                loads = (load for side in sides for load in nodes_of(side, Load))
                for header, side in zip((self.guard(condition, texts[condition], loads), "else:"), sides):
                    with self.indented(header):
                        self.line(f"{texts[node]} = {self._text(side, named, texts.new_child(), spell)}")
                continue
            text, type_ = spell(node, [texts[child] for child in node.children])
            if node in named or (node.children and len(text) > _LONGEST_EXPRESSION and node is not root):
                text, value = self.variable("t", type_), text
                self.line(f"{text} = {value}")
            texts[node] = text
        return texts[root]

    def spell(self, node: Expr, operands: Sequence[str]) -> tuple[str, str]:
        match node:
            case Const():
                text = _scalars.literal(node.value, node.dtype, self.use)
            case Index():
                text = self.size(node.size)
            case Load():
                text = Closed(f"{self.buffer(node.source)}[{operands[0]}]")
            case Cast():
                change = _scalars.reinterpreted if node.bitwise else _scalars.converted
                text = change(operands[0], node.children[0].dtype, node.dtype, self.use)
            case Apply():
                text = _scalars.applied(node, operands, self.use)
                if node.intrinsic.kernel:
                    self.shared.needs[node.intrinsic.kernel.source] = None
        return text, c_type(node.dtype)


Spell = Callable[[Expr, Sequence[str]], tuple[str, str]]  # A node and its operands, to its text and C type.
