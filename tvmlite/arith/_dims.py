"""Symbolic sizes and indices: integer polynomials in one canonical form.

A size is an `int` or a `Dim`. Equal polynomials compare equal, and one that loses all its symbols is an
`int` again. Floor division, min and max that do not simplify stay as opaque factors.

>>> b, s = symbol("b"), symbol("s")
>>> b * s + b == b * (s + 1), (b * s * 384) // (s * 32), (b + 1) - b
(True, 12*b, 1)

Loop indices are the same polynomials, over symbols with a known range. That is how the divisions of a
reshape vanish from generated code:

>>> i, j = loop_index("i", s), loop_index("j", 8)
>>> (i * 8 + j) // 8, (i * 8 + j) % 8
(i, j)

Each layer of a model computes its sizes from the last one's. Shifts, divisions and clamps by numbers fold
into one of each, however many layers there are:

>>> larger(0, (larger(0, s - 2) + 1) // 2 - 2)
max(0, floordiv(s + 1, 2) - 3)

Other sizes form a graph of shared atoms, which would be exponential as a tree. So nothing here walks it as
one, and an atom that `is_long` is written once and then referred to.
"""

from __future__ import annotations

import functools
import hashlib
import itertools
import json
import math
import numbers
import operator
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from tvmlite.arith._lazy import lazy
from tvmlite.arith._truth import is_users_call
from tvmlite.errors import UnsupportedError

_serial_numbers = itertools.count()
_PROCESS = os.urandom(4).hex()  # Keeps our unnamed symbols apart from those in another process's pickle.

MAX_ELEMENTS = 2**48  # Of a tensor, and so the most that a named size can be.

_MOST_FACTORS = 10_000  # A product of sums grows exponentially when it is multiplied out.
_DIVISION_WORK = 100_000  # So may a remainder. This counts the factors of all those in one division.
_LONGEST_KEY = 600
_HEAVIEST_IN_PLACE = 24
# Arithmetic with such a factor, or with such a number on its own, may not fit in a kernel's 64 bits.
_WIDE_FACTOR, _WIDE = 2**32, 2**52
_PROOF_STEPS = 5
_SAMPLES = 6
_ENDLESS = 2**4000


class Atom:
    """A factor of a term: a named size, a loop index below `bound`, or a `function` of two sizes.

    There is one object for each, from `_leaf` or `_opaque_atom`, so atoms compare by identity.
    """

    parts: tuple[Atom, ...]
    depth: int
    weight: int
    in_loop: bool
    is_wide: bool
    # A long atom gets a name in text, and reaches a kernel as an argument, computed in Python's integers.
    is_long: bool
    _symbols: tuple[Atom, ...]

    def __init__(
        self, key: str, name: str = "", bound: Size | None = None, function: str = "", operands: Shape = ()
    ) -> None:
        self.key, self.name, self.bound, self.function, self.operands = key, name, bound, function, operands
        if not operands:  # Schedules make thousands of these.
            self.parts, self.depth, self.weight, self._symbols = (), 1, 1, ()
            self.in_loop, self.is_wide, self.is_long = bound is not None, False, False
            return
        self.parts = tuple(dict.fromkeys(atoms_in(operands)))
        self.depth = 1 + max((part.depth for part in self.parts), default=0)
        self.in_loop = any(part.in_loop for part in self.parts)
        self.is_wide = any(part.is_wide for part in self.parts) or any(
            abs(number) >= (_WIDE_FACTOR if atoms else _WIDE)
            for side in operands
            for atoms, number in terms_of(side).items()
        )
        weight = 1 + sum(map(weight_of, operands))
        self.is_long = not self.in_loop and (self.is_wide or weight > _HEAVIEST_IN_PLACE)
        self.weight = 1 if self.is_long else weight
        self._symbols = tuple(dict.fromkeys(symbols_in(operands)))

    def __lt__(self, other: Atom) -> bool:
        return self.key < other.key

    def __repr__(self) -> str:
        return f"Atom({self.dim})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.function:
            return _opaque_atom, (self.function, *self.operands)
        return _leaf, (self.key, self.name, self.bound)

    @lazy
    def dim(self) -> Dim:
        return Dim({(self,): 1})

    @property
    def symbols(self) -> tuple[Atom, ...]:
        """The named sizes and loop indices that it depends on."""
        return self._symbols if self.function else (self,)

    @lazy
    def outline(self) -> str:
        """A digest that leaves out serial numbers, so it is the same in every process."""
        if not self.function:
            return "?" if is_anonymous(self) else self.name
        sides = [format_size(side, lambda atom, _: atom.outline) for side in self.operands]
        return _digest(f"{self.function}{sides}")

    @lazy
    def samples(self) -> tuple[int, ...]:
        """Its values at a few sizes. They refute most false claims, at far less cost than a failed proof."""
        if self.function:
            return tuple(map(FUNCTIONS[self.function], *map(_samples, self.operands)))
        a, b, c, d = hashlib.sha256(self.key.encode()).digest()[:4]
        return 0, 1, a % 4, 2 + b % 16, c * 1001 + 2 * a + 1, 2**40 + d * 2**32 + 2 * b

    @lazy
    def limits(self) -> tuple[int, int]:
        """Numbers between which it lies, where `_ENDLESS` is none."""
        if not self.function:
            return 0, _ENDLESS
        (a, b), (c, d) = map(_limits, self.operands)
        if self.function != "floordiv":
            return FUNCTIONS[self.function](a, c), FUNCTIONS[self.function](b, d)
        low, high = (end if abs(end) == _ENDLESS else end // max(1, c) for end in (a, b))
        return (low, high) if c == d > 0 else (min(0, low), max(0, high))

    @lazy
    def range(self) -> tuple[Size, Size] | None:
        """The least and greatest value over all loop indices; None if the value may be negative."""
        if not self.function:
            return (self.dim, self.dim) if self.bound is None else (0, self.bound - 1)
        signs = [is_nonnegative(operand) for operand in self.operands]
        if not {"floordiv": signs[0], "min": all(signs), "max": any(signs)}[self.function]:
            return None
        if not self.in_loop:
            return self.dim, self.dim
        left, right = (_range(operand) for operand in self.operands)
        if left is None or right is None or (self.function == "floordiv" and right[0] != right[1]):
            return None
        apply = FUNCTIONS[self.function]
        return apply(left[0], right[0]), apply(left[1], right[1])


def _ordering(name: str) -> Callable[[Dim, Any], Any]:
    def compare(size: Dim, other: Any) -> Any:
        return size._compare_at_run_time(name, size, other, None) if is_size(other) else NotImplemented

    return compare


class Dim:
    """A polynomial with at least one symbol. Make one with `te.var` and ordinary arithmetic."""

    __slots__ = ("_hash", "_leaves", "_terms")
    __array_ufunc__ = None
    # Inside tvmlite, `==` compares the polynomials. For users, te makes `n % 2 == 0` an expression too.
    _compare_at_run_time: Any

    def __init__(self, terms: _Terms) -> None:
        self._terms = terms  # In the order that `_from_terms` gives them.
        self._hash = 0  # These two are found when they are first needed.
        self._leaves: tuple[Atom, ...] = ()

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, Dim) and self._terms == other._terms:
            return True
        if not is_size(other):
            return NotImplemented
        return self._compare_at_run_time("equal", self, other, False) if is_users_call() else False

    def __ne__(self, other: Any) -> Any:
        if isinstance(other, Dim) and self._terms == other._terms:
            return False
        if not is_size(other):
            return NotImplemented
        return self._compare_at_run_time("not_equal", self, other, True) if is_users_call() else True

    __lt__, __le__ = _ordering("less"), _ordering("less_equal")
    __gt__, __ge__ = _ordering("greater"), _ordering("greater_equal")

    def __bool__(self) -> bool:
        return bool(self._compare_at_run_time("not_equal", self, 0, True)) if is_users_call() else True

    def __hash__(self) -> int:
        if not self._hash:
            self._hash = hash(tuple(self._terms.items()))
        return self._hash

    def __repr__(self) -> str:
        return _brief_text(self)

    @property
    def name(self) -> str:
        """Of a single size or index."""
        if (atom := as_atom(self)) is None or atom.function:
            raise AttributeError(f"{self} is arithmetic on sizes, so it has no name")
        return atom.name

    def __add__(self, other: Size) -> Size:
        if isinstance(other, Dim):
            return _from_terms([*self._terms.items(), *other._terms.items()])
        if not is_size(other):
            return NotImplemented
        if not other:
            return self
        terms = self._terms.copy()
        if number := terms.pop((), 0) + int(other):
            terms[()] = number
        return Dim(terms)

    def __mul__(self, other: Size) -> Size:
        if not is_size(other):
            return NotImplemented
        if not isinstance(other, Dim):
            if other in (0, 1):
                return self if other else 0
            return Dim({atoms: c * int(other) for atoms, c in self._terms.items()})
        left, right = self._terms, other._terms
        if sum(map(len, left)) * len(right) + sum(map(len, right)) * len(left) > _MOST_FACTORS:
            raise UnsupportedError(
                f"a product of sizes multiplies out to at most {_MOST_FACTORS:,} factors; "
                "give some of the sizes as numbers"
            )
        pairs = itertools.product(left.items(), right.items())
        return _from_terms((tuple(sorted(a + b)), c * d) for (a, c), (b, d) in pairs)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Size:
        return self * -1

    def __sub__(self, other: Size) -> Size:
        if isinstance(other, Dim):
            return _from_terms([*self._terms.items(), *[(atoms, -c) for atoms, c in other._terms.items()]])
        return self + -int(other) if is_size(other) else NotImplemented

    def __rsub__(self, other: Size) -> Size:
        return -self + other

    def __floordiv__(self, other: Size) -> Size:
        return floordiv(self, other) if is_size(other) else NotImplemented

    def __rfloordiv__(self, other: Size) -> Size:
        return floordiv(other, self)

    def __mod__(self, other: Size) -> Size:
        return self - self // other * other if is_size(other) else NotImplemented

    def __rmod__(self, other: Size) -> Size:
        return other - other // self * self


Size: TypeAlias = int | Dim
Shape: TypeAlias = tuple[Size, ...]
_Terms: TypeAlias = dict[tuple[Atom, ...], int]


def is_size(value: object) -> bool:
    return type(value) in (int, Dim) or (isinstance(value, numbers.Integral) and not isinstance(value, bool))


_atoms: weakref.WeakValueDictionary[str, Atom] = weakref.WeakValueDictionary()
_atoms_lock = threading.RLock()
os.register_at_fork(
    before=_atoms_lock.acquire, after_in_parent=_atoms_lock.release, after_in_child=_atoms_lock.release
)


def _the_one(text: str, atom: Atom) -> Atom:
    with _atoms_lock:
        return _atoms.setdefault(text, atom)


def _leaf(key: str, name: str, bound: Size | None = None) -> Atom:
    return _the_one(key, Atom(key, name, bound))


def symbol(name: str) -> Dim:
    """The size called `name`. Sizes with one name are equal, and none is negative."""
    return _leaf("s" + json.dumps(name), name).dim


def any_size() -> Dim:
    """A size with no name (Relay's `Any`), different from every other."""
    return symbol(f"?{next(_serial_numbers):09d}.{_PROCESS}")


def is_anonymous(atom: Atom) -> bool:
    return atom.name.startswith("?")


def loop_index(name: str, bound: Size) -> Dim:
    """A new symbol whose values lie in [0, bound)."""
    return _leaf(f"i{next(_serial_numbers):012d}.{os.getpid()}.{_PROCESS}", name, bound).dim


def terms_of(size: Size) -> _Terms:
    return size._terms if isinstance(size, Dim) else {(): int(size)} if size else {}


def is_polynomial(size: Size) -> bool:
    """Whether it is free of min, max and quotients."""
    return not any(atom.function for atoms in terms_of(size) for atom in atoms)


def _key_of(size: Size) -> str:
    terms = terms_of(size).items()
    return "+".join(["*".join([str(c), *[atom.key for atom in atoms]]) for atoms, c in terms]) or "0"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]


def weight_of(size: Size) -> int:
    """How many names and functions it takes to write `size`, where a long atom has a name."""
    return sum(atom.weight for atom in atoms_in([size]))


def largest_number(size: Size) -> int:
    """The magnitude of its largest coefficient."""
    return max(map(abs, terms_of(size).values()), default=0)


def complexity(size: Size) -> tuple[int, int]:
    """A key by which to choose the simplest of several sizes that must be equal."""
    return max((atom.depth for atom in atoms_in([size])), default=0), weight_of(size)


def _from_terms(terms: Iterable[tuple[tuple[Atom, ...], int]]) -> Size:
    total: _Terms = {}
    for atoms, coefficient in terms:
        total[atoms] = total.get(atoms, 0) + coefficient
    number = total.pop((), 0)
    if len(total) > 1 or 0 in total.values():
        total = {atoms: total[atoms] for atoms in sorted(total, key=_place_of) if total[atoms]}
    if not total:
        return number
    if number:
        total[()] = number
    return Dim(total)


def _place_of(atoms: tuple[Atom, ...]) -> tuple[Any, ...]:
    return (-1, atoms[0].key) if len(atoms) == 1 else (-len(atoms), *[atom.key for atom in atoms])


def as_atom(size: Size) -> Atom | None:
    """The atom that `size` consists of, if it is a single one."""
    match list(terms_of(size).items()):
        case [((atom,), 1)]:
            return atom
    return None


def atoms_in(sizes: Iterable[Size]) -> list[Atom]:
    """The factors of every term, with repeats."""
    return [atom for size in sizes if isinstance(size, Dim) for atoms in size._terms for atom in atoms]


def leaves_of(size: Size) -> tuple[Atom, ...]:
    """The named sizes and loop indices in `size`, in order."""
    if not isinstance(size, Dim):
        return ()
    if not size._leaves:
        size._leaves = tuple({leaf: None for atoms in size._terms for atom in atoms for leaf in atom.symbols})
    return size._leaves


def symbols_in(sizes: Iterable[Size]) -> Iterator[Atom]:
    """Every named size and loop index in `sizes`, in order, perhaps with repeats."""
    return itertools.chain.from_iterable(map(leaves_of, sizes))


def atoms_below(roots: Iterable[Atom], opens: Callable[[Atom], bool]) -> list[Atom]:
    """`roots`, and the parts of each atom that `opens`: each once, after its own parts."""
    done: dict[Atom, None] = {}
    stack = [(atom, False) for atom in roots][::-1]
    while stack:
        atom, opened = stack.pop()
        if opened or (atom not in done and not (atom.parts and opens(atom))):
            done[atom] = None
        elif atom not in done:
            stack += [(atom, True), *((part, False) for part in reversed(atom.parts))]
    return list(done)


def partition(size: Size, symbols: Iterable[Size]) -> tuple[Size, Size]:
    """Split a sum into the terms that mention any of `symbols`, and the rest."""
    wanted = set(symbols_in(symbols))
    if wanted.isdisjoint(leaves_of(size)):
        return 0, size
    chosen, rest = list[Any](), list[Any]()
    for term in terms_of(size).items():
        (rest if all([wanted.isdisjoint(atom.symbols) for atom in term[0]]) else chosen).append(term)
    return _from_terms(chosen), _from_terms(rest)


def stride_of(size: Size, index: Size) -> Size | None:
    """How far `size` moves for each step of `index`; None if that is not the same for every step."""
    (leaf,), stride = leaves_of(index), []
    for atoms, coefficient in terms_of(size).items():
        others = tuple([atom for atom in atoms if atom is not leaf])
        if len(others) < len(atoms) - 1 or any([leaf in atom.symbols for atom in others]):
            return None
        if len(others) < len(atoms):
            stride.append((others, coefficient))
    return _from_terms(stride)


def _range(size: Size) -> tuple[Size, Size] | None:
    low: Size = 0
    high: Size = 0
    for atoms, coefficient in terms_of(size).items():
        ranges = [atom.range for atom in atoms if atom.range is not None]
        if len(ranges) < len(atoms):
            return None
        least, most = (coefficient * product(ends[end] for ends in ranges) for end in (0, 1))
        low, high = (low + least, high + most) if coefficient > 0 else (low + most, high + least)
    return low, high


def _samples(size: Size) -> list[int]:
    totals = [0] * _SAMPLES
    for atoms, coefficient in terms_of(size).items():
        values = [coefficient] * _SAMPLES
        for atom in atoms:
            values = list(map(operator.mul, values, atom.samples))
        totals = list(map(operator.add, totals, values))
    return totals


def _limits(size: Size) -> tuple[int, int]:
    lows, highs = [0], [0]
    for atoms, coefficient in terms_of(size).items():
        ends = [coefficient]
        for atom in atoms:
            ends = [end * limit for end in (min(ends), max(ends)) for limit in atom.limits]
        lows.append(min(ends))
        highs.append(max(ends))
    low = -_ENDLESS if min(lows) <= -_ENDLESS else max(-_ENDLESS, sum(lows))
    return low, _ENDLESS if max(highs) >= _ENDLESS else min(_ENDLESS, sum(highs))


def _in_loop(*sizes: Size) -> bool:
    return any([leaf.in_loop for leaf in symbols_in(sizes)])


def is_nonnegative(size: Size) -> bool:
    """True if `size` is never negative; False if it may be, or if that cannot be shown."""
    if not isinstance(size, Dim):
        return size >= 0
    if not _in_loop(size):
        return _proves_nonnegative(size, _PROOF_STEPS)
    ends = _range(size)
    return ends is not None and _proves_nonnegative(ends[0], _PROOF_STEPS)


@functools.lru_cache(maxsize=8192)
def _proves_nonnegative(size: Size, steps: int) -> bool:
    """Replace the outermost quotient, min or max by what bounds it, until no term can be negative."""
    terms = terms_of(size)
    if all(c > 0 and all(atom.range for atom in atoms) for atoms, c in terms.items()):
        return True
    is_wide = any(atom.is_wide for atom in atoms_in([size]))
    if not is_wide and min(_samples(size)) < 0:
        return False
    # A min with a huge number is there to keep a polynomial closed, so it must not be proved idle.
    if terms.get((), 0) < _WIDE and _limits(size)[0] >= 0:
        return True
    alone = [atoms[0] for atoms in terms if len(atoms) == 1 and atoms[0].function]
    if not (steps and alone) or is_wide:
        return False
    atom, factor, rest = outermost_of(alone, size)
    if atom.function != "floordiv":
        return holds_by_sides(atom, factor, rest, lambda each: _proves_nonnegative(each, steps - 1))
    left, right = atom.operands
    if factor > 0 and atom.range and _proves_nonnegative(rest, steps - 1):
        return True
    if not isinstance(right, int):
        return False
    # A whole number is not negative if it is above -1, so the bound may be short by less than 1.
    bound = left - right + 1 if factor > 0 else left
    return _proves_nonnegative((rest + 1) * right + factor * bound - 1, steps - 1)


def outermost_of(alone: Iterable[Atom], size: Size) -> tuple[Atom, int, Size]:
    """The deepest of these atoms, each a term of `size`; its coefficient; and the other terms."""
    atom = max(alone, key=lambda each: (each.depth, each.outline))
    factor = terms_of(size)[atom,]
    return atom, factor, size - factor * atom.dim


def holds_by_sides(atom: Atom, factor: int, rest: Size, proves: Callable[[Size], bool]) -> bool:
    """Whether `rest + factor * atom`, of a min or a max, is shown not to be negative by its two sides."""
    enough = any if (atom.function == "max") == (factor > 0) else all
    return enough(proves(rest + factor * side) for side in atom.operands)


def product(sizes: Iterable[Size]) -> Size:
    return functools.reduce(operator.mul, sizes, 1)


def _opaque_atom(function: str, *operands: Size) -> Atom:
    text = f"{function}({','.join(map(_key_of, operands))})"
    if (atom := _atoms.get(text)) is None:
        atom = Atom(text, function=function, operands=operands)
        outline = atom.outline  # These are cached now, while the parts' are, so that they never recurse far.
        if len(text) > _LONGEST_KEY:
            # Keys order the terms of generated code, so what varies between processes comes last.
            atom.key = f"{function}[{outline},{','.join(leaf.key for leaf in atom.symbols)},{_digest(text)}]"
        if not atom.in_loop:
            _ = atom.limits, atom.range, atom.is_wide or atom.samples
        atom = _the_one(text, atom)
    return atom


def _lone_part(size: Size, *functions: str) -> tuple[Atom, int] | None:
    """`size` as one of these functions of sizes alone ("" for a named size), plus a number."""
    terms = terms_of(size)
    if len(terms) == 1 + (() in terms):
        atoms, coefficient = next(iter(terms.items()))
        if len(atoms) == coefficient == 1 and atoms[0].function in functions and not atoms[0].in_loop:
            return atoms[0], terms.get((), 0)
    return None


def _is_shifted_name(size: Size) -> bool:
    return _lone_part(size, "") is not None


def _clamp_in(size: Size, *functions: str) -> tuple[str, int, Size] | None:
    """`size` as the min or max of a number and another size."""
    if found := _lone_part(size, *functions):
        atom, shift = found
        for number, other in (atom.operands, atom.operands[::-1]):
            if isinstance(number, int) and not atom.is_wide:
                return atom.function, number + shift, other + shift
    return None


@functools.lru_cache(maxsize=4096, typed=True)
def floordiv(size: Size, divisor: Size) -> Size:
    """`size // divisor`, for a divisor that is not negative. Division by 0 gives 0."""
    if divisor == 0:
        return 0
    if not isinstance(divisor, Dim):
        divisor = int(divisor)
        if not isinstance(size, Dim):
            return int(size) // divisor
        if divisor < 0:
            return floordiv(-size, -divisor)
        if divisor == 1:
            return size
        if clamp := _clamp_in(size, "min", "max"):
            function, number, other = clamp
            return FUNCTIONS[function](number // divisor, floordiv(other, divisor))
    quotient, rest = long_division(size, divisor)
    if rest == 0 or (is_nonnegative(rest) and is_nonnegative(divisor - 1 - rest)):
        return quotient
    if isinstance(divisor, int) and divisor > MAX_ELEMENTS and _is_shifted_name(rest):
        # Halving a size again and again ends here: what is left is 0 or 1.
        is_reached = divisor - terms_of(rest).get((), 0) <= MAX_ELEMENTS
        return quotient + (larger(0, smaller(1, rest + 1 - divisor)) if is_reached else 0)
    inner, shift = _lone_part(rest, "floordiv") or (as_atom(rest), 0)
    if inner and inner.function == "floordiv":
        dividend, first = inner.operands
        both = first * divisor
        if (both < _WIDE or _is_shifted_name(dividend)) if isinstance(both, int) else shift == 0:
            return quotient + floordiv(dividend + shift * first, both)
    common = math.gcd(*terms_of(rest).values(), *terms_of(divisor).values())
    if common > 1:
        return quotient + floordiv(*(long_division(side, common)[0] for side in (rest, divisor)))
    return quotient + _opaque_atom("floordiv", rest, divisor).dim


def ceildiv(size: Size, divisor: Size) -> Size:
    return floordiv(size + divisor - 1, divisor)


def long_division(size: Size, divisor: Size) -> tuple[Size, Size]:
    """A quotient and what is left. If they would take long to find, all of `size` is left."""
    if isinstance(divisor, int):
        terms = terms_of(size).items()
        whole = _from_terms((atoms, c // divisor) for atoms, c in terms if not (atoms and c % divisor))
        return whole, size - whole * divisor
    lead_atoms, lead_coefficient = next(iter(terms_of(divisor).items()))
    needed = Counter(lead_atoms).items()
    quotient: Size = 0
    rest, work = size, 0
    while (work := work + len(atoms_in([rest]))) <= _DIVISION_WORK:
        for atoms, coefficient in terms_of(rest).items():
            if coefficient % lead_coefficient or any(atoms.count(atom) < count for atom, count in needed):
                continue
            remaining = list(atoms)
            for atom in lead_atoms:
                remaining.remove(atom)
            step = _from_terms([(tuple(remaining), coefficient // lead_coefficient)])
            quotient, rest = quotient + step, rest - step * divisor
            break
        else:
            return quotient, rest
    return 0, size


def smaller(a: Size, b: Size) -> Size:
    return _extreme("min", a, b)


def larger(a: Size, b: Size) -> Size:
    return _extreme("max", a, b)


@functools.lru_cache(maxsize=4096, typed=True)
def _extreme(function: str, a: Size, b: Size) -> Size:
    def wins(one: Size, other: Size) -> bool:
        return is_nonnegative(one - other if function == "max" else other - one)

    if wins(a, b):
        return a
    if wins(b, a):
        return b
    for one, other in ((a, b), (b, a)):
        if (atom := as_atom(other)) and atom.function == function and one in atom.operands:
            return other
        if (found := _lone_part(other, function)) and not found[0].is_long:
            sides = [side + found[1] for side in found[0].operands]
            for beaten, kept in (sides, sides[::-1]):
                if wins(one, beaten):
                    return _extreme(function, one, kept)
        if function == "min" and isinstance(one, int) and (clamp := _clamp_in(other, "max")):
            return larger(min(clamp[1], one), smaller(one, clamp[2]))  # The lower limit goes outermost.
        if function == "min" and isinstance(one, int) and (found := _lone_part(other, "floordiv")):
            dividend, divisor = found[0].operands
            if isinstance(divisor, int) and not found[0].is_long and is_nonnegative(other + 1 - one):
                # It has two values, so all that counts is where the quotient reaches the higher.
                return larger(one - 1, smaller(one, dividend - (one - found[1]) * divisor + one))
    return _opaque_atom(function, a, b).dim


FUNCTIONS: Mapping[str, Callable[[Any, Any], Any]] = {"floordiv": floordiv, "min": smaller, "max": larger}
_ON_NUMBERS: Mapping[str, Any] = {"floordiv": lambda a, b: a // b if b else 0, "min": min, "max": max}


def substitute(size: Size, values: Mapping[Any, Any], functions: Mapping[str, Any] = FUNCTIONS) -> Any:
    """Replace symbols by `values`: sizes, or anything else with + and * and matching `functions`."""
    if not (isinstance(size, Dim) and values):
        return size
    given = {leaf: values[leaf.dim] for leaf in leaves_of(size) if leaf.dim in values}
    if not given:
        return size
    kinds = set(map(type, given.values()))  # Numbers alone change with each input, and would churn the cache.
    if functions is FUNCTIONS and kinds in ({Dim}, {int, Dim}) and not _in_loop(size):
        return _substitute_sizes(size, tuple(given.items()))
    return _substitute(size, given, functions)


@functools.lru_cache(maxsize=1024)
def _substitute_sizes(size: Size, given: tuple[tuple[Atom, Size], ...]) -> Size:
    """The tensors around one op share most of their sizes."""
    return _substitute(size, dict(given), FUNCTIONS)


def _substitute(size: Size, given: Mapping[Atom, Any], functions: Mapping[str, Any]) -> Any:
    def changes(atom: Atom) -> bool:
        return not given.keys().isdisjoint(atom.symbols)

    done, compound = dict(given), [atom for atom in atoms_in([size]) if atom.function]
    for atom in atoms_below(compound, changes) if compound else ():
        if atom.function and changes(atom):
            done[atom] = functions[atom.function](*[with_atoms(side, done) for side in atom.operands])
    return with_atoms(size, done)


def evaluator(numbers: Mapping[Size, Size]) -> Callable[[Size], int]:
    """`substitute`, for when every symbol has a number. It is quicker, and each new shape waits for it."""
    return functools.partial(_evaluate, {as_atom(symbol): number for symbol, number in numbers.items()})


def _evaluate(known: dict[Any, Any], size: Size) -> int:
    if not isinstance(size, Dim):
        return size
    total = 0
    for atoms, term in size._terms.items():
        for atom in atoms:
            for each in () if atom in known else atoms_below([atom], lambda each: each not in known):
                if each not in known:
                    known[each] = _ON_NUMBERS[each.function](*[_evaluate(known, x) for x in each.operands])
            term *= known[atom]
        total += term
    return total


def with_atoms(size: Size, values: Mapping[Atom, Any]) -> Any:
    """Replace the factors of the terms of `size`, without looking inside any."""
    kept, total = [], None
    for atoms, coefficient in terms_of(size).items():
        if values.keys().isdisjoint(atoms):
            kept.append((atoms, coefficient))
            continue
        term: Any = coefficient
        for atom in atoms:
            term = term * values.get(atom, atom.dim)
        if type(term) is Dim and len(size._terms) > 1:  # type: ignore[union-attr]
            kept += term._terms.items()
        else:
            total = term if total is None else total + term
    return _from_terms(kept) if total is None else total + _from_terms(kept) if kept else total


def quoted(name: str) -> str:
    """A name as the text format writes it: bare if it is a plain word, else as a JSON string."""
    plain = name.isascii() and name.isidentifier() and name[0].isalpha()
    return name if plain else json.dumps(name)


def format_atom(atom: Atom, format_operand: Callable[[Size], str]) -> str:
    if atom.function:
        return f"{atom.function}({', '.join(map(format_operand, atom.operands))})"
    return "?" if is_anonymous(atom) else quoted(atom.name)


def _format_briefly(atom: Atom, format_operand: Callable[[Size], str]) -> str:
    if atom.is_long:
        return f"{atom.function}(... {', '.join(format_operand(leaf.dim) for leaf in atom.symbols)} ...)"
    return format_atom(atom, format_operand)


def format_size(size: Size, spell: Callable[[Atom, Callable[[Size], str]], str] = _format_briefly) -> str:
    text = ""
    for atoms, coefficient in sorted(terms_of(size).items(), key=lambda term: term[1] < 0):
        factors = [spell(atom, lambda operand: format_size(operand, spell)) for atom in atoms]
        if abs(coefficient) != 1 or not atoms:
            factors.insert(0, str(abs(coefficient)))
        sign = (" - " if text else "-") if coefficient < 0 else " + " if text else ""
        text += sign + "*".join(factors)
    return text or "0"


# Type rules spell out sizes in the reason for each fact, so this is asked for again and again.
_brief_text = functools.lru_cache(maxsize=1024)(format_size)
