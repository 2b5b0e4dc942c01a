"""Short texts that ask for a great deal are refused or read, and long ones take work in proportion."""

import cProfile
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import random_text
from tuning.loop_programs import product

from tvmlite import te, tir
from tvmlite.approx import fit
from tvmlite.errors import ParseError, ScheduleError, TVMError
from tvmlite.mathlib import _parse


def lines(template, count):
    """`{0}` is the number of a line, and `{1}` that of the next."""
    return "".join(template.format(n, n + 1) for n in range(count))


def listed(template, count, joint=", "):
    return joint.join(template.format(n) for n in range(count))


def nested(opening, middle, closing, count):
    return opening * count + middle + closing * count


def relay(body, shape="n", more=""):
    return f"def @main(%0: Tensor[({shape}), float32], %c: bool{more}) {{\n{body}\n}}"


def loops(body):
    header = '@T.prim_func\ndef f(A: T.Buffer(("n",), "float32"), B: T.Buffer((4,), "int32")):\n'
    return header + "".join(f" {line}\n" for line in body.splitlines())


def relax(body, shape="'n',"):
    header = f"@R.function\ndef f(x: R.Tensor(({shape}), 'float32')):\n"
    return header + "".join(f" {line}\n" for line in [*body.splitlines(), "return x"])


def trace(steps):
    return f'l0, l1, l2 = sch.get_loops("C")\n{steps}'.strip()


SQUARED = "%{1} = reshape(expand_dims(%{0}, axis=1) * %{0}, newshape=[-1]);"
WIDE_SHAPE = f'{{"dtype": "int8", "data": "", "shape": [{listed("9" * 1000, 2000)}]}}'

# By format, the words of the error and the text.
REFUSED = {
    "relay": [
        ("10,000 sections", relay("split(%0, indices_or_sections=1000000000)")),
        ("32 axes", relay("expand_dims(%0, axis=0, num_newaxis=1000000000000)")),
        ("32 axes", f'1 #[metadata] {{"version": 1, "constants": [{WIDE_SHAPE}]}}'),
        ("64 operands", relay(f'einsum(({"%0, " * 500}), equation="{listed("i", 500, ",")}")')),
        ("finite number", relay(f"fast_exp(%0, rtol={10**400})")),
        ("not supported", relay('cast(%0, dtype=["a", 1])')),
        ("never closed", '"\\' * 100_000),
        ("no function", f"def @{'ab' * 50_000}() {{ @{'ba' * 50_000}() }}"),
        ("100,000 fields", relay(lines("%{1} = (%{0}, %{0});", 60) + "exp(%60)")),
        ("100 deep", relay("%1 = 1;" + "%1 = fn () { %1 };" * 200 + "%1")),
        ("10,000 factors", relay(lines(SQUARED, 60) + "%60", "n + m + 1")),
        ("10,000 factors", relay("reshape(%0, newshape=[-1])", listed("n{0} + 1", 32))),
    ],
    "loops": [
        ("64 bits", loops(f"for i in range(4):\n if i < {2**63}: B[i] = 1")),
        ("128 bits", loops("B[0] = 9**9**9")),
        ("2^48 elements", loops("C = T.alloc_buffer((2**62, 2**62))\nC[0, 0] = 1")),
        ("200 deep", loops("if B[0]: pass\n" + "elif B[0]: pass\n" * 3000)),
        ("200 deep", loops("B[0] = " + "1 + " * 10_000 + "1")),
        (":4: this is not text", loops("pass\nB[0] = \ud800")),
        (":3: this is not text", loops("B[0] = \0")),
        (":3: '?' is not a size (invalid syntax)", loops("C = T.alloc_buffer(('?',))")),
        ("is not defined", loops(f"B[0] = {'x' * 10_000}")),
    ],
    "relax": [
        ("is a string", "@I.ir_module\nclass M:\n I.module_attrs({1: 2})"),
        ("is a string", relax("R.func_attr({1: 2})")),
        (
            "64 deep",
            "@I.ir_module\nclass M:\n"
            + lines(" @R.function\n def f{0}(x: R.Tensor((), 'bool')): return M.f{1}(x)\n", 100),
        ),
        ("10,000 sections", relax("y = R.split(x, 10**9)")),
        ("100,000 fields", relax("x = (x, x)\n" * 60)),
        ("100,000 fields", relax("t = R.Tensor((), 'bool')\n" + "t = R.Tuple(t, t)\n" * 60 + "y: t = x")),
        ("10,000 factors", relax("x = R.reshape(R.expand_dims(x, 1) * x, [-1])\n" * 60, "'n + m + 1',")),
    ],
    "trace": [
        ("10,000 steps", trace("sch.get_block('C')\n" * 10_000)),
        ("at most 64, not 3001", trace(f"sch.split(l0, [None{', 1' * 3000}])")),
        ("64 deep", trace("l0 = sch.add_unit_loop(l0)\n" * 2000)),
        ("below 2^63", trace("l0, l3 = sch.split(l0, [None, 3])\n" * 200)),
        ("2^48 iterations", trace(f"sch.split(l0, [None, {2**62}, 4])")),
        (
            "2^36 iterations",
            trace(f"l3, l4 = sch.split(l0, [None, {2**47}])\nsch.sample_perfect_tile(l4, 64)"),
        ),
        (
            "2,000 parts",
            trace("l3, l4 = sch.split(l1, [None, 5])\nsch.reorder(l4, l3)\nl1 = sch.fuse(l4, l3)\n" * 60),
        ),
        ("64 indices", trace(f'sch.transform_layout("C", ("write", 0), lambda i, j: (i, j{", 0" * 70}))')),
        ("2^48 places", trace(f'sch.transform_layout("C", ("write", 0), lambda i, j: (i * {2**60}, j))')),
        ("fails", trace(f"sch.get_block('{'C' * 9000}')")),
        ("fails", trace(r"sch.get_block('\d')")),
    ],
    "fitted-formula": [("not a formula", "x" * 10_000)],
    "einsum": [("does not fit", "i" * 10_000 + ",i")],
}

# By format, then by name. Each once took for ever, or printed as a text that could not be read.
READ = {
    "relay": {
        "a long division": relay("%0", f"floordiv({listed('a', 200, '*')}, a + b + c + d + e + f)"),
        "an integer beyond any float": relay(f"clip(%0, a_min=0, a_max={10**400})"),
        "a chain of ifs": relay(lines("%{1} = if (%c) {{ %{0} }} else {{ %0 }};", 300) + "%300"),
        "a chain of else if": relay("if (%c) { %0 } else " * 300 + "{ %0 }"),
    },
    "loops": {
        "a doubled assert": loops("c = n > 1\n" + "c = c and c\n" * 60 + "assert c"),
        "a doubled condition": loops(
            "for i in range(4):\n c = i > 1\n" + " c = c and c\n" * 60 + " if c: B[i] = 1"
        ),
        "a distant limit": loops(f"for i in range(n):\n with T.block():\n  T.where(i < {2**60})\n  B[0] = 1"),
        "a doubled index": loops("t = B[0]\n" + "t = B[t + t]\n" * 60 + "B[0] = t"),
        "a long division": loops(
            lines("n{0} = T.int64()\n", 9) + f"B[0] = {listed('n0', 32, '*')} // ({listed('n{0}', 9, '+')})"
        ),
    },
}

LONG = {
    "relay": {
        "bindings": lambda n: relay(lines("%{1} = exp(%{0});\n", n) + f"%{n}"),
        "lets": lambda n: relay(lines("let %{1} = exp(%{0});\n", n) + f"%{n}"),
        "operators": lambda n: relay("%0 + " * n + "%0"),
        "brackets": lambda n: relay(nested("exp(", "%0", ")", n)),
        "parameters": lambda n: relay(f"({listed('%x{0}', n)})", more=lines(", %x{0}: bool", n)),
        "functions": lambda n: lines("def @f{0}() {{ @f{1}() }}\n", n // 4) + f"def @f{n // 4}() {{ 1 }}",
        "nested functions": lambda n: relay(nested("fn () {", "1", "}()", n // 4)),
        "declared sizes": lambda n: relay(
            lines("let %{1}: Tensor[(m{0}), float32] = %{0};\n", n // 4) + "%0"
        ),
    },
    "loops": {
        "stores": lambda n: loops("A[0] = A[1] + 1\n" * (n // 4)),
        "one expression": lambda n: loops("t = A[0]\n" + "t = t + 1\n" * (n // 2) + "A[0] = t"),
        "one expression beside a variable": lambda n: loops(
            "s = 0\nfor i in range(2): s += 1\nt = A[0]\n" + "t = t + 1\n" * (n // 2) + "A[0] = t"
        ),
        "names that are used late": lambda n: loops(
            lines("t{0} = B[0]\n", n // 4) + lines("A[0] = t{0}\n", n // 4)
        ),
        "loops": lambda n: loops(
            lines("C{0} = T.alloc_buffer((4,))\nfor i in range(4): C{0}[i] = 1\n", n // 8)
        ),
        "functions": lambda n: (
            "@I.ir_module\nclass M:\n" + lines(" @T.prim_func\n def f{0}(): pass\n", n // 4)
        ),
    },
    "relax": {
        "bindings": lambda n: relax("x = R.exp(x)\n" * n),
        "functions": lambda n: (
            "@I.ir_module\nclass M:\n"
            + lines(" @T.prim_func\n def g{0}(A: T.Buffer((), 'int8')): A[()] = 1\n", n // 16)
            + lines(
                " @R.function\n def f{0}(): return R.call_tir(M.g{0}, (), R.Tensor((), 'int8'))\n", n // 16
            )
        ),
    },
    "trace": {"queries": lambda n: trace('b3 = sch.get_block("C")\n' * n)},
}


def format_called(name):
    if name == "trace":
        return random_text.Trace(product(te.var("n"), relu=True))
    return random_text.FORMATS[name]()


def each_of(table):
    return [(name, case) for name, cases in table.items() for case in cases]


@pytest.mark.parametrize(
    ("name", "words", "text"),
    [pytest.param(name, words, text, id=f"{name}: {words}") for name, (words, text) in each_of(REFUSED)],
)
def test_a_refusal_names_the_limit(name, words, text):
    kind = format_called(name)
    with random_text.watchdog(), pytest.raises(TVMError) as caught:
        kind.read(text)
    kind.check_error(caught.value)
    assert words in str(caught.value)


@pytest.mark.parametrize(("name", "case"), each_of(READ))
def test_it_is_read_printed_and_read_back(name, case):
    assert format_called(name).outcome(READ[name][case]) == "read"


@pytest.mark.thorough
@pytest.mark.parametrize(("name", "case"), each_of(LONG))
def test_work_is_in_proportion_to_length(name, case):
    def calls(length):
        with cProfile.Profile() as profile:
            format_called(name).read(LONG[name][case](length))
        return sum(entry.callcount for entry in profile.getstats())

    calls(16)  # For the imports.
    assert calls(1280) < 4.3 * calls(320)


@pytest.mark.parametrize("formula", ["(24*x)^0.6666666666666667", "tanh(sqrt(1+" * 30 + "x" + "))" * 30])
def test_sympy_is_stopped(formula, monkeypatch):
    monkeypatch.setattr(_parse, "_CPU_SECONDS", 0.1)
    with random_text.watchdog(), pytest.raises(ParseError, match="as the fraction 2/3"):
        fit(formula, (1, 2))
    assert signal.getsignal(signal.SIGVTALRM) == signal.SIG_DFL
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_a_formula_is_read_in_any_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(_parse.parse, "x + x").result() == 2 * _parse.X


def test_a_schedule_in_python_cannot_overflow_a_buffer_either():
    with pytest.raises(ScheduleError, match=r"2\^48 places"):
        tir.Schedule(product(relu=True)).transform_layout(
            "C", ("write", 0), lambda i, j: (i * 2**40, j * 2**40)
        )
