"""Which loops the C compiler vectorised, in its own words.

gcc and clang name a line of C. Cython heads each statement's C with a comment that names its source line,
which leads back to a loop of a kernel.
"""

import itertools
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tvmlite.codegen._cython import SELDOM
from tvmlite.codegen._tile_call import TILE_FUNCTIONS
from tvmlite.runtime import _extension, _toolchain
from tvmlite.runtime._code import Code

_GCC_FLAGS = ["-fopt-info-vec-optimized-missed"]
_CLANG_FLAGS = ["-Rpass=vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize"]
_MODULE = "explained"
_REMARK = re.compile(
    rf"^{_MODULE}\.c:(\d+):\d+: (?:optimized|missed|remark): +(.*?)(?: \[-Rpass.*\])?$", re.MULTILINE
)
_ORIGIN = re.compile(r'\s*/\* "(?:.*/)?(.+)":(\d+)$')
_VECTOR_LOOP = "^(loop vectorized|vectorized loop)"
_VECTOR_BLOCK = "basic block part vectorized|SLP vectorized"
_SCALAR_LOOP = "^(couldn't vectorize loop|loop not vectorized)$"
_VECTOR_STORE = re.compile(r" +([a-z]+\d+x\d+)_store\(")
_LIBM_CALL = re.compile(r"(?:math\.|real_)((?:exp|log|erf|pow|fmod|a?sin|a?cos|a?tan)\w*)\(")
# The most telling first.
_CAUSES = ("not vectorized: (relevant|call)", "not vectorized: ", "vectorization is not", "clobbers memory")
COPIED = "replaced by memcpy or memset"
_Verdict = tuple[bool | None, str]


@dataclass(frozen=True)
class InnerLoop:
    """A loop that holds no other, or a call to a ready-made loop."""

    line: int  # In the kernel's source, from 1.
    vectorised: bool | None  # None: there was nothing to vectorise, or the compiler did not say.
    remark: str


def _block(lines: Sequence[str], start: int) -> range:
    """The numbers of the line `start` and of those indented under it."""
    indent = lines[start].removesuffix(lines[start].lstrip())
    stop = start + 1
    while stop < len(lines) and lines[stop].startswith((indent + " ", indent + ")")):
        stop += 1
    return range(start, stop)


def _is_loop(line: str) -> bool:
    return line.lstrip().startswith("for ")


@dataclass
class Remarks:
    compiler: str
    files: dict[str, str]
    by_line: dict[tuple[str, int], list[str]]  # By file and line of Cython, from 0.

    @staticmethod
    def of(code: Code) -> "Remarks":
        """Compile as a build does, but with remarks switched on."""
        answer = subprocess.run([*_toolchain.c_command(), "--version"], capture_output=True, text=True).stdout
        flags = _CLANG_FLAGS if "clang" in answer else _GCC_FLAGS
        job = _toolchain.Job(
            _MODULE, code.source, code.headers, _extension.shared_utility(), remark_flags=flags
        )
        ((_, built),) = _toolchain.build([job])
        origins = [("", 0)]
        for line in built.c_text.split("\n"):
            found = _ORIGIN.match(line)
            origins.append((found[1], int(found[2]) - 1) if found else origins[-1])
        by_line = defaultdict(list)
        for number, remark in _REMARK.findall(built.remarks):
            by_line[origins[int(number)]].append(remark.replace("__pyx_v_", ""))
        return Remarks(answer.partition("\n")[0], {f"{_MODULE}.pyx": code.source, **code.headers}, by_line)

    def inner_loops(self, kernel_source: str) -> list[InnerLoop]:
        """The fate of each inner loop of one kernel of the module."""
        file, lines = f"{_MODULE}.pyx", kernel_source.split("\n")
        first = self.files[file].partition(kernel_source)[0].count("\n")
        return [
            InnerLoop(number - first + 1, *verdict)
            for start, line in enumerate(lines, first)
            if line.startswith("cdef ")
            for number, verdict in self._verdicts(file, start)
        ]

    def _verdicts(self, file: str, start: int) -> Iterator[tuple[int, _Verdict]]:
        """Each inner loop of the function that starts on this line."""
        lines = self.files[file].split("\n")
        loops = {n: _block(lines, n) for n in _block(lines, start) if _is_loop(lines[n])}
        rare = {
            n for first in _block(lines, start) if lines[first].endswith(SELDOM) for n in _block(lines, first)
        }
        for number in _block(lines, start):
            if vector := _VECTOR_STORE.match(lines[number]):
                before = itertools.takewhile(lambda x: not _is_loop(x), lines[number - 3 : number][::-1])
                if not any(map(_VECTOR_STORE.match, before)):  # One remark serves a run of them.
                    yield number, (True, f"written with the vector type {vector[1]}")
            elif callee := re.match(r" +(\w+)\(", lines[number]):
                yield from ((number, verdict) for verdict in self._called(callee[1]))
            elif number in loops and not any(
                _is_loop(lines[n]) or re.match(r" +\w+\(", lines[n]) for n in loops[number][1:]
            ):
                if re.match(r" +\w+_offsets\d*\[", lines[loops[number][-1]]):
                    yield number, (None, "fills a table of offsets")
                elif number in rare:
                    yield number, (None, "runs only where a lane is rare")
                else:
                    outer = [n for n in loops if n != number and number in loops[n]]
                    yield number, self._verdict(file, lines, loops[number], outer)

    def _called(self, function: str) -> Iterator[_Verdict]:
        if function in TILE_FUNCTIONS:
            yield True, f"{function} is written with vector types"
            return
        for file, text in self.files.items():
            if found := re.search(rf"^cdef .*\b{function}\(", text, re.MULTILINE):
                for _, (vectorised, remark) in self._verdicts(file, text.count("\n", 0, found.start())):
                    yield vectorised, f"in {function}: {remark}"

    def _verdict(self, file: str, lines: Sequence[str], loop: range, outer: Sequence[int]) -> _Verdict:
        def said(pattern: str, numbers: Sequence[int] = loop) -> str | None:
            remarks = (remark for n in numbers for remark in self.by_line.get((file, n), ()))
            return next((remark for remark in remarks if re.search(pattern, remark)), None)

        call = _LIBM_CALL.search("".join(lines[loop.start : loop.stop]))
        if remark := said(_VECTOR_LOOP):
            # clang counts a loop as vectorised even if it takes each vector apart for a call.
            if call and "clang" in self.compiler:
                return False, f"{remark}, but libm's {call[1]} takes one element at a time"
            return True, remark
        # gcc's own reasons for this one speak of vector types and access patterns.
        if call:
            return False, f"not vectorized: it calls libm's {call[1]} for each element"
        if said("__builtin_mem(cpy|move|set)"):
            return None, COPIED
        if remark := said(_SCALAR_LOOP):
            return False, next(filter(None, map(said, _CAUSES)), remark)
        # A short loop is unrolled before the vectoriser sees it, and shares the fate of those around it.
        if remark := said(_VECTOR_LOOP, outer) or said(_VECTOR_BLOCK):
            return True, f"unrolled, then {remark}"
        return None, "no verdict: it was probably unrolled, or replaced by memcpy or memset"
