"""Sizes and scalar expressions as TVMScript, and the names that they use.

The text depends on an expression's value as a tree, not on which of its nodes happen to be shared, nor on
the order in which symbols were made. So equal programs print alike, which is how they are compared.
"""

import contextlib
import hashlib
import json
import keyword
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tvmlite.arith import _dims
from tvmlite.arith._dims import Atom, Dim, Size
from tvmlite.arith._dtypes import FLOATS
from tvmlite.arith._expr import Apply, Branch, Cast, Const, Expr, Index, Load, apply
from tvmlite.arith._intrinsics import COMPARISONS
from tvmlite.arith._walk import post_order
from tvmlite.ir._script import INDENT

# How tightly Python binds each kind of operator.
OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, ATOM = range(8)
OPERATORS = {
    "logical_or": ("or", OR),
    "logical_and": ("and", AND),
    **{name: (symbol, COMPARISON) for name, symbol in COMPARISONS.items()},
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "floor_mod": ("%", PRODUCT),
}
# Where TVM's name for an intrinsic is not ours.
FUNCTION_NAMES = {
    "maximum": "max",
    "minimum": "min",
    "power": "pow",
    "divide": "truncdiv",
    "mod": "truncmod",
    "rint": "nearbyint",
    "left_shift": "shift_left",
    "right_shift": "shift_right",
    "select": "Select",
}
_RESERVED = {"T", "I", "R", "range", "__debug__", *keyword.kwlist}
# A part gets a line of its own if it is used twice and has more nodes than this, or if it is this deep.
_LARGEST_REPEATED, _DEEPEST = 8, 32
_HEAVIEST_ATOM = 12


class Text(NamedTuple):
    text: str
    binding: int = ATOM

    def at(self, binding: int) -> str:
        """As an operand that must bind at least so tightly."""
        return self.text if self.binding >= binding else f"({self.text})"


def quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def identifier(name: str) -> str:
    word = re.sub(r"\W", "_", name, flags=re.ASCII)
    word = word if word.isidentifier() else f"v{word}"
    return f"{word}_" if word in _RESERVED else word


def constant_text(value: Any, dtype: str) -> str:
    if dtype not in FLOATS:
        return f"T.{dtype}({value.item()})"
    # Python reads the digits as float64 first, so the shortest ones can round to the wrong neighbour.
    for digits in (str(value), repr(float(value)), "-nan"):
        if np.dtype(dtype).type(float(digits)).tobytes() == value.tobytes():
            return f"T.{dtype}({digits if np.isfinite(value) else quoted(digits)})"
    bits = dtype.replace("float", "uint")
    return f'T.reinterpret("{dtype}", T.{bits}({value.view(bits)}))'


def as_size(node: Any) -> Size | None:
    """The size that an index or an int64 constant is. Huge constants must wrap, as no size does."""
    if isinstance(node, Const) and node.dtype == "int64" and abs(int(node.value)) <= _dims.MAX_ELEMENTS:
        return int(node.value)
    return node.size if isinstance(node, Index) else None


def _normal(node: Expr) -> Expr:
    """Arithmetic on indices alone is an index, however it was put together."""
    if (size := as_size(node)) is not None:
        return Index(size)
    if isinstance(node, Cast) and not node.bitwise and node.dtype == node.children[0].dtype:
        return node.children[0]
    if isinstance(node, Apply) and all(isinstance(child, Index) for child in node.children):
        return -node.children[0] if node.name == "negative" else apply(node.intrinsic, *node.children)
    return node


def _identity(node: Expr) -> Any:
    """What tells a node from another of its kind with the same children."""
    match node:
        case Index():
            return node.size
        case Const():
            return node.value.tobytes()
        case Load():
            return node.source
        case Apply():
            return node.name
    return getattr(node, "bitwise", None)


def _fully_shared(root: Expr) -> Expr:
    """`root`, with one node for each distinct part."""
    done: dict[Expr, Expr] = {}
    distinct: dict[Any, Expr] = {}
    for old in post_order(root):
        node = _normal(old.with_children([done[child] for child in old.children]))
        key = type(node), node.dtype, _identity(node), *map(id, node.children)
        done[old] = distinct.setdefault(key, node)
    return done[root]


class ExpressionPrinter:
    """Writes lines. An expression may add some, for its named parts, ahead of the line that it goes into.

    An `anonymous` printer numbers things rather than naming them.
    """

    def __init__(self, anonymous: bool = False) -> None:
        self.anonymous = anonymous
        self.lines: list[str] = []
        self.depth = 0
        self.names: dict[Any, str] = {}  # Of the buffers, atoms and parts in scope.
        self.taken: set[str] = set()
        self.suffixes: Counter[str] = Counter()
        self.ranks: dict[Atom, tuple[bool, int, str]] = {}
        self.declared = 0
        self.free: dict[Any, str] = {}  # What is used but not declared.
        self.kernels: dict[str, Any] = {}

    def line(self, text: str) -> None:
        self.lines.append(INDENT * self.depth + text)

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        """Names that are given inside are free again afterwards."""
        outside = self.names, self.taken, self.suffixes
        self.names, self.taken, self.suffixes = dict(self.names), set(self.taken), Counter(self.suffixes)
        yield
        self.names, self.taken, self.suffixes = outside
        self.taken.update(self.free.values())

    def declare(self, thing: Any, hint: str) -> str:
        self.declared += 1
        name = stem = f"_{self.declared}" if self.anonymous else identifier(hint)
        while name in self.taken:
            self.suffixes[stem] += 1
            name = f"{stem}_{self.suffixes[stem]}"
        self.taken.add(name)
        self.names[thing] = name
        if isinstance(thing, Atom) and not thing.function:
            if thing in self.ranks:  # Two loops share a variable, and the ranks of its quotients are stale.
                self.ranks = {atom: rank for atom, rank in self.ranks.items() if not atom.function}
            self.ranks[thing] = not thing.in_loop, self.declared, ""
        return name

    def name(self, thing: Any) -> str:
        if thing not in self.names and thing not in self.free:
            self.free[thing] = self.declare(thing, thing.name)
        return self.names.get(thing) or self.free[thing]

    def _named(self, part: Any, text: Text) -> Text:
        name = self.declare(part, "t")
        self.line(f"{name} = {text.text}")
        return Text(name)

    def size(self, size: Size) -> Text:
        if not isinstance(size, Dim):
            return Text(str(size), ATOM if size >= 0 else SIGN)
        for atom in _dims.atoms_below(_dims.atoms_in([size]), lambda atom: atom not in self.ranks):
            if not atom.function:
                self.name(atom)
            elif atom not in self.ranks:
                self.ranks[atom] = self._rank(atom)
        atoms = _dims.atoms_below(_dims.atoms_in([size]), lambda atom: atom not in self.names)
        unnamed = [atom for atom in atoms if _is_heavy(atom) and atom not in self.names]
        for atom in sorted(unnamed, key=lambda atom: (atom.depth, self.ranks[atom])):
            self._named(atom, self._atom(atom))
        return self._polynomial(size)

    def _rank(self, atom: Atom) -> tuple[bool, int, str]:
        """Where a factor goes: outer loops first, then inner ones, then sizes."""
        sides = [
            sorted(
                (sorted(map(self.ranks.__getitem__, atoms)), c) for atoms, c in _dims.terms_of(side).items()
            )
            for side in atom.operands
        ]
        digest = hashlib.sha256(f"{atom.function}{sides}".encode()).hexdigest()
        is_size, number, _ = min(self.ranks[part] for part in atom.parts)
        return is_size, number, digest

    def _atom(self, atom: Atom) -> Text:
        if atom in self.names or not atom.function:
            return Text(self.name(atom))
        left, right = map(self._polynomial, atom.operands)
        if atom.function == "floordiv":
            return Text(f"{left.at(PRODUCT)} // {right.at(SIGN)}", PRODUCT)
        return Text(f"T.{atom.function}({left.text}, {right.text})")

    def _remainders(self, size: Size) -> tuple[list[tuple[Any, int, list[Text]]], Size]:
        """The terms of the form `k * (x % d)`, which a polynomial holds as `k*x - k*d*(x // d)`; the rest."""
        found = []
        quotients = [x for x in _dims.atoms_in([size]) if x.function == "floordiv" and not _is_heavy(x)]
        quotients = sorted(set(quotients), key=self.ranks.__getitem__)
        for atom in quotients:
            dividend, divisor = atom.operands
            forms = [(dividend, divisor)]
            for inner in quotients:  # (x // a) // b is held as x // (a * b).
                outer, left_over = _dims.long_division(divisor, inner.operands[1])
                if inner is not atom and inner.operands[0] == dividend and left_over == 0:
                    forms += [(inner.dim, outer)] * _dims.is_nonnegative(outer)
            for whole, modulus in forms:
                terms, remainder = _dims.terms_of(size), whole - atom.dim * modulus
                own = {atoms: c for atoms, c in _dims.terms_of(remainder).items() if atoms}
                factor = next((terms.get(atoms, 0) // c for atoms, c in own.items()), 0)
                is_there = factor and all(terms.get(atoms) == factor * c for atoms, c in own.items())
                if is_there and whole % modulus == remainder:
                    left, right = self._polynomial(whole), self._polynomial(modulus)
                    text = Text(f"{left.at(PRODUCT)} % {right.at(SIGN)}", PRODUCT)
                    found.append(([self.ranks[atom]], factor, [text]))
                    size -= remainder * factor
                    break
        return found, size

    def _polynomial(self, size: Size) -> Text:
        terms, rest = self._remainders(size)
        for atoms, coefficient in _dims.terms_of(rest).items():
            ordered = sorted(atoms, key=self.ranks.__getitem__)
            terms.append(
                ([self.ranks[atom] for atom in ordered], coefficient, list(map(self._atom, ordered)))
            )
        total = None
        for _, coefficient, factors in sorted(terms, key=_term_order):
            if abs(coefficient) != 1 or not factors:
                factors.append(Text(str(abs(coefficient))))
            if total is None and coefficient < 0:
                factors[0] = Text(f"-{factors[0].at(ATOM)}", SIGN)
            product = " * ".join([factors[0].at(PRODUCT), *(factor.at(SIGN) for factor in factors[1:])])
            term = Text(product, PRODUCT) if factors[1:] else factors[0]
            sign = "-" if coefficient < 0 else "+"
            total = term if total is None else Text(f"{total.text} {sign} {term.text}", SUM)
        return total or Text("0")

    def expression(self, root: Expr) -> str:
        order = post_order(_fully_shared(root))
        uses = Counter(id(child) for node in order for child in node.children)
        texts: dict[Expr, Text] = {}
        weights: dict[Expr, int] = {}
        depths: dict[Expr, int] = {}
        for node in order:
            texts[node] = self._node(node, self._operands(node, texts))
            weights[node] = 1 + sum(weights[child] for child in node.children)
            depths[node] = 1 + max((depths[child] for child in node.children), default=0)
            is_repeated = uses[id(node)] > 1 and weights[node] > _LARGEST_REPEATED
            if is_repeated or (uses[id(node)] and depths[node] >= _DEEPEST):
                texts[node], weights[node], depths[node] = self._named(node, texts[node]), 1, 1
        return texts[order[-1]].text

    def _operands(self, node: Expr, texts: dict[Expr, Text]) -> list[Text]:
        """An integer goes without its dtype where it is an index, or stands beside a value that has one."""
        numbers = list(map(_plain_integer, node.children))
        is_typed = isinstance(node, Apply) and len(numbers) == 2 and None in numbers
        return [
            self.size(number) if number is not None and (is_typed or isinstance(node, Load)) else texts[child]
            for child, number in zip(node.children, numbers)
        ]

    def _node(self, node: Expr, operands: list[Text]) -> Text:
        listed = ", ".join(operand.text for operand in operands)
        match node:
            case Index():
                return self.size(node.size) if isinstance(node.size, Dim) else Text(f"T.int64({node.size})")
            case Const():
                return Text(constant_text(node.value, node.dtype))
            case Load():
                return Text(f"{self.name(node.source)}[{listed or '()'}]")
            case Cast():
                return Text(f'T.{"reinterpret" if node.bitwise else "Cast"}("{node.dtype}", {listed})')
            case Branch():
                return Text(f"T.if_then_else({listed})")
            case Apply(intrinsic=intrinsic) if intrinsic.kernel:
                return Text(f'T.call_pure_extern("{node.dtype}", {self.kernel(intrinsic.kernel)}, {listed})')
            case Apply(name="floor_divide" | "floor_mod", children=(Index(), Index())):
                # Its divisor may be negative. Between two indices, the operator would say that it is not.
                return Text(f"T.{'floormod' if node.name == 'floor_mod' else 'floordiv'}({listed})")
            case Apply(name="logical_not"):
                return Text(f"not {operands[0].at(NOT)}", NOT)
            case Apply(name="negative"):
                return Text(f"-{operands[0].at(ATOM)}", SIGN)
            case Apply(name=name) if name in OPERATORS and (name != "divide" or node.dtype in FLOATS):
                symbol, binding = OPERATORS[name]
                left = operands[0].at(binding + (binding == COMPARISON))  # Python would chain two of them.
                return Text(f"{left} {symbol} {operands[1].at(binding + 1)}", binding)
            case Apply(name=name):
                return Text(f"T.{FUNCTION_NAMES.get(name, name)}({listed})")
        return Text(f"T.{type(node).__name__}({listed})")  # It belongs in a formula: the verifier says so.

    def kernel(self, kernel: Any) -> str:
        self.kernels[kernel.name] = kernel
        return quoted(kernel.name)


def _is_heavy(atom: Atom) -> bool:
    return atom.is_long or atom.weight > _HEAVIEST_ATOM


def _term_order(term: tuple[Any, int, list[Text]]) -> Any:
    """Sums before differences and numbers last; the terms of one loop from the largest step down."""
    ranks, coefficient, _ = term
    return coefficient < 0, not ranks, [rank[:2] for rank in ranks], -abs(coefficient), ranks


def _plain_integer(node: Expr) -> int | None:
    if isinstance(node, Const) and node.dtype == "int32":
        return int(node.value)
    size = as_size(node)
    return size if isinstance(size, int) and abs(size) <= _dims.MAX_ELEMENTS else None
