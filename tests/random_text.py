"""Damaged text for each parser. It must be refused at a place, or else read, printed and read back.

python tests/random_text.py --seed 0 --count 2000
python tests/random_text.py --format relay --minutes 1

Any other exception is a failure, and so is a case that runs out of time or memory.
"""

import ast
import contextlib
import json
import random
import re
import resource
import signal
import sys
import warnings
from collections import Counter

import campaign
import numpy as np
import random_text_samples as samples

from tvmlite import relay, tir
from tvmlite.errors import ParseError, TVMError
from tvmlite.ir import Op, assert_structural_equal
from tvmlite.ir._graph_script import NoScript
from tvmlite.mathlib import _parse
from tvmlite.mathlib._fit import _LONGEST_TEXT
from tvmlite.mathlib._whole import _text
from tvmlite.script import from_source
from tvmlite.script import relax as R
from tvmlite.script import tir as T
from tvmlite.tir._scheduling._schedule import _STEPS

CPU_SECONDS, MEMORY, LONGEST_MESSAGE, LONGEST_CHANGE = 10, 4 * 2**30, 3000, 30_000
TOKEN = re.compile(r'\s+|"[^"\n]*"|[%@$]?\w+(?:\.\w+)*|->|[<>=!]=|\*\*|//|.', re.DOTALL)
NUMBERS = [
    *[
        "0",
        "1",
        "2",
        "3",
        "-1",
        "-2",
        "7",
        "33",
        "64",
        "-0.0",
        "0.5",
        "1e-320",
        "1e308",
        "1e999",
        "0.6666666666666667",
    ],
    *(str(n) for n in (10**9, 2**31, 2**48, 2**63 - 1, 2**63, -(2**63), 10**30, 10**400)),
]
VALUES = [
    *NUMBERS, "None", "True", "[]", "[0]", "[-1, 5]", "[[1, 2], [3]]", "[None]", "[0.5, 1]", '["a", 1]',
    '""', '"a"', '"NHWC"', '"int8"', '"bool"', '"bfloat16"', '"float64"', '"2 * n"', '"?"',
    f"[{10**9}, {10**9}]",
]  # fmt: skip
MARKS = [*"()[]{},;:=.-+*/<>#%@?$'\"\\\n\t\0\ufeff\u201c\u2212\u00b2\u0663\ud800", "/*", "//", "**", "    "]
SIZES = ["n", "n - 9", "-n", "n * n"]


class OutOfTime(BaseException):
    """Not an Exception, so that nothing under test can catch it."""


@contextlib.contextmanager
def watchdog(seconds=CPU_SECONDS):
    def stop(*_):
        raise OutOfTime

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds, 0.1)  # Again, if a finalizer swallows it.
    try:
        yield
    except OutOfTime as error:
        raise TimeoutError(f"it took over {seconds} s of CPU time").with_traceback(
            error.__traceback__
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


class Format:
    """A kind of text. `place` is what its errors must hold; `values` and `functions` are words for it."""

    place, values, functions, operands = "", VALUES, (), ()

    def check_error(self, error):
        assert re.search(self.place, str(error)), f"this error gives no place: {error}"
        assert len(str(error)) <= LONGEST_MESSAGE, f"this error is too long: {str(error)[:200]}"

    def outcome(self, text, seconds=CPU_SECONDS):
        with watchdog(seconds), warnings.catch_warnings(action="error"):
            warnings.filterwarnings("ignore", category=UserWarning)  # Those are ours, and deliberate.
            try:
                program = self.read(text)
            except TVMError as error:
                self.check_error(error)
                return "refused"
            self.check(program)
            return "read"


class Relay(Format):
    sample, read = staticmethod(samples.relay_text), staticmethod(relay.parse)
    place, functions, operands = r"line \d+, column \d+", Op.list_op_names(), ["%x", "%x", "(%x, %x)", "1f"]
    values = (*VALUES, "inff", "nanf", *(f"size({size})" for size in SIZES), "[size(n), 2]")

    def check(self, module):
        assert_structural_equal(relay.parse(module.astext()), module)


class Loops(Format):
    sample, read = staticmethod(samples.loop_script), staticmethod(from_source)
    place, functions = r"^<script>(:\d+: | nests| has)|defines nothing", [f"T.{name}" for name in T.__all__]
    operands, values = ["i", "n", "A", "Y[0]", "B[0, 0]"], (*VALUES, *SIZES, "9**9**9", "{}", "T.exp")

    def check(self, program):
        with contextlib.suppress(NoScript):
            assert_structural_equal(from_source(program.script(show_meta=True)), program)


class Relax(Loops):
    sample, operands = staticmethod(samples.relax_script), ("x", "x", "x", "(x, x)", "R.const(1)")
    functions = tuple(f"R.{name}" for name in (*R.__all__, *dir(R._OPS), *(f"nn.{x}" for x in dir(R.nn))))
    values = (*Loops.values, 'float("nan")', 'float("inf")')


class Trace(Format):
    place, functions = r"step \d+ of the trace|stored trace", [f"sch.{name}" for name in sorted(_STEPS)]
    operands = ("b0", "l2", "l3", '"C"', '"s0"')
    values = (*VALUES, 'te.var("n")', "lambda i, j: (j, i)", "lambda: 0", '"tvmlite.tile"', 'float("nan")')

    def __init__(self, function=None):
        self.function = function

    def sample(self, rng):
        text, self.function = samples.trace(rng)
        return text

    def replayed(self, stored):
        tir.Trace.apply_json_to_schedule(stored, sch := tir.Schedule(self.function, seed=0))
        return sch

    def read(self, text):
        return self.replayed({"version": 1, "steps": text.split("\n")})

    def check(self, sch):
        assert_structural_equal(self.replayed(json.dumps(sch.trace.as_json())).mod, sch.mod)
        try:
            read = from_source(script := sch.mod.script())
        except ParseError as error:  # A schedule proves these before it splits the loops, which is easier.
            assert re.search("cannot be (parallel|vectorized)", str(error)), error
            read = from_source(script.replace("@T.prim_func", "@T.prim_func(check_well_formed=False)"))
        assert_structural_equal(read, sch.mod)


class TraceJson(Trace):
    place, read = (
        r"step \d+ of the trace|line \d+ column \d+|stored trace|as_json returns|version",
        Trace.replayed,
    )
    values = (*VALUES, "null", "true", "NaN", "{}")

    def sample(self, rng):
        return json.dumps({"version": 1, "steps": super().sample(rng).split("\n")}, indent=1)


class Formula(Format):
    sample, place, functions = (
        staticmethod(samples.formula),
        "'|\"|the expression|the exponent",
        sorted(_parse._FUNCTIONS),
    )
    operands, values = (
        ["x", "x", "-x", "pi"],
        (*NUMBERS, "9^9^9", "1e200/x", "1e200", "2^x", "1000", "log(24)"),
    )

    def read(self, text):
        return _parse.parse(text, _LONGEST_TEXT)

    def check(self, expression):
        assert expression.free_symbols <= {_parse.X}


class FittedFormula(Format):
    """The attribute of `fast_expression`, which FastMath writes."""

    place, values, functions, operands = "is not a formula", NUMBERS, Formula.functions, Formula.operands

    def sample(self, rng):
        return rng.choice(
            ["x * tanh(softplus(x / 3))", "where((x > 0) & (x <= 6), -x ** 2, max(exp(x) - 1, -inf))"]
        )

    def read(self, text):
        return _text.expression_of(text, _text.X)

    def check(self, expression):
        if text := _text.text_of(expression):
            assert ast.dump(ast.parse(_text.text_of(self.read(text)))) == ast.dump(ast.parse(text))


class Einsum(Format):
    place, values = "cannot apply einsum", (*"ijkaJ", "...", "->", ",")

    def sample(self, rng):
        return " ".join(re.findall(r"\.\.\.|->|\S", rng.choice(samples.EQUATIONS)))

    def read(self, text):
        square = relay.var("x", shape=(2, 2))
        return text, relay.einsum([square, square], text).checked_type.shape

    def check(self, read):
        """Unlike NumPy, it sums over the axes under dots that the result leaves out, as torch does."""
        equation, shape, square = read[0].replace(" ", ""), read[1], np.ones((2, 2))
        if "..." in equation.partition("->")[2] or "->" not in equation or "..." not in equation:
            assert np.einsum(equation, square, square).shape == shape


FORMATS = {
    "relay": Relay, "loops": Loops, "relax": Relax, "trace": Trace, "trace-json": TraceJson,
    "formula": Formula, "fitted-formula": FittedFormula, "einsum": Einsum,
}  # fmt: skip


def _closing(tokens, start):
    """The end of the token at `start`, with any brackets that it opens or that follow it."""
    depth, end = 0, start + (tokens[start] not in "([" and tokens[start + 1 : start + 2] == ["("])
    for end in range(end, len(tokens)):  # noqa: B020
        depth += (tokens[end] in "([") - (tokens[end] in ")]")
        if depth <= 0:
            break
    return end + 1


def with_tokens_changed(rng, text, kind, other):
    tokens = TOKEN.findall(text) or [" "]
    words = [n for n, token in enumerate(tokens) if re.match(r'[\w"%@[]', token)] or [0]
    values = [n for n in words if re.match(r'[\d"[]|None|True|False', tokens[n])] or words
    attributes = [n for n in values if "=" in tokens[max(n - 3, 0) : n]]
    calls = [n for n in words if tokens[n + 1 : n + 2] == ["("]][-6:] or words
    times = rng.choice([2, 2, 3, 3, 9, 9, 40, 40, 300, 3000])

    def call():
        arguments = rng.choices(kind.operands or kind.values, k=rng.choice([0, 1, 1, 1, 2]))
        arguments += rng.choices(kind.values, k=rng.choice([0, 0, 1, 1, 2]))
        return f"{rng.choice(kind.functions or [''])}({', '.join(arguments)})"

    match change := rng.randrange(16):
        case 0 | 1 | 2 | 3 | 4 | 5:
            at, new = rng.choice((change < 4 and attributes) or values), rng.choice(kind.values)
            end = _closing(tokens, at)
        case 6 | 7:
            at, new = rng.choice(calls), call()
            end = _closing(tokens, at)
        case 8:
            at, new = rng.choice(calls), rng.choice(kind.functions or kind.values)
            end = at + 1
        case 9 | 10:
            at, new = rng.choice(words), tokens[rng.choice(words)]
            end = at + 1
        case 11:  # Part of another text.
            donor, at = TOKEN.findall(other) or [""], rng.choice(words)
            start = rng.randrange(len(donor))
            new, end = "".join(donor[start : _closing(donor, start)]), _closing(tokens, at)
        case 12:
            end = _closing(tokens, at := rng.choice(rng.choice([words, values, calls])))
            joint = rng.choice([", ", ", ", " + ", " * ", "**", ""])
            new = joint.join(["".join(tokens[at:end])] * times)
        case 13:
            end = _closing(tokens, at := rng.choice(rng.choice([words, values, calls])))
            function = rng.choice(kind.functions or [""])
            opening, closing = rng.choice(["()", "[]", ("(", ",)"), ("-", ""), (f"{function}(", ")")])
            new = opening * times + "".join(tokens[at:end]) + closing * times
        case _:
            at, new = rng.randrange(len(tokens)), rng.choice(["", rng.choice(MARKS)])
            end = at + rng.choice([0, 1, 1, 2, len(tokens)])
    return "".join([*tokens[:at], new[:LONGEST_CHANGE], *tokens[end:]])


def with_lines_changed(rng, text, other):
    lines = text.split("\n")
    at, line = rng.randrange(len(lines)), rng.choice(rng.choice([lines, other.split("\n")]))
    indented = re.match(" *", lines[at])[0] + line.lstrip()
    lines[at : at + rng.randrange(2)] = rng.choice([[], [indented], lines[at : at + 1] * rng.choice([2, 70])])
    return "\n".join(lines)


def damaged(name, seed):
    """A format, and a text that may be in it."""
    rng = random.Random(f"{name} {seed}")
    kind = FORMATS[name]()
    text, other = kind.sample(rng), FORMATS[name]().sample(rng)
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if "\n" in text and rng.random() < 0.15:
            text = with_lines_changed(rng, text, other)
        elif len(text) < LONGEST_CHANGE // 3:
            text = with_tokens_changed(rng, text, kind, other)
    return kind, text


def shrunk(kind, text):
    """A small text that fails in the same way."""

    def fault(text):
        try:
            kind.outcome(text, seconds=1)
        except Exception as error:
            return type(error), str(error)[:12]
        return None

    wanted = fault(text)
    for pieces in (lambda text: text.splitlines(keepends=True), TOKEN.findall):
        text = "".join(campaign.smallest(pieces(text), lambda kept: fault("".join(kept)) == wanted))
    return text


def run(name, seeds):
    """True if any case failed."""
    counts = Counter()

    def check(seed):
        kind, text = damaged(name, seed)
        counts[kind.outcome(text)] += 1

    has_failed = campaign.run(seeds, check, lambda seed: ascii(shrunk(*damaged(name, seed))))
    print(f"{name}: {counts['read']} read, {counts['refused']} refused")
    return has_failed


def main():
    parser = campaign.options(__doc__)
    parser.add_argument("--format", choices=FORMATS, action="append", help="by default, each in turn")
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    return any([run(name, campaign.seeds(args)) for name in args.format or FORMATS])


if __name__ == "__main__":
    sys.exit(main())
