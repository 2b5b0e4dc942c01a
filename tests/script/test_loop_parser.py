import linecache
import re
import textwrap
from typing import TypeVar

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import te, tir
from tvmlite.arith._functions import SCALAR_NAMES
from tvmlite.errors import ParseError, UnsupportedError
from tvmlite.ir import assert_structural_equal
from tvmlite.script import from_source
from tvmlite.script import ir as I
from tvmlite.script import tir as T

HEADER = '@T.prim_func\ndef f(A: T.Buffer((4, 4), "float32"), B: T.Buffer((4,), "int32")):\n'


def with_body(body):
    return from_source(HEADER + textwrap.indent(textwrap.dedent(body).strip("\n"), "    "))


def inputs():
    return np.arange(16, dtype="float32").reshape(4, 4) - 5.5, np.array([3, -7, 2, 0], "int32")


def test_a_module_as_the_course_writes_it():
    @tvm.script.ir_module
    class Module:
        @T.prim_func
        def mm_relu(A: T.Buffer[(4, 4), "float32"], b: T.handle, c: T.handle) -> None:  # noqa: F821
            """A docstring."""
            T.func_attr({"global_symbol": "mm_relu", "tir.noalias": True})
            n = T.int32()
            B = T.match_buffer(b, [4, n], dtype="float32")
            C = T.match_buffer(c, (T.int64(4), n), "float32")
            with T.block("root"):
                T.reads()
                T.writes()
                Y = T.alloc_buffer((4, n), dtype="float32")
                for i, j, k in T.grid(4, n, T.int64(4)):
                    with T.block("Y"):
                        vi = T.axis.spatial(4, i)
                        vj = T.axis.S(n, j)
                        vk = T.axis.reduce(4, k)
                        T.reads([A[vi, 0:4], B[vk, vj]])
                        T.writes(Y[vi, vj])
                        with T.init():
                            Y[vi, vj] = T.float32(0)
                        Y[vi, vj] += A[vi, vk] * B[vk, vj]
                for i in T.serial(0, 4):
                    for j in range(n):
                        with T.sblock("C"):
                            vi, vj = T.axis.remap("SS", [i, j])
                            C[vi, vj] = T.max(Y[vi, vj], 0)

    A, B = te.placeholder((4, 4)), te.placeholder((4, m := te.var("m")))
    k = te.reduce_axis((0, 4))
    Y = te.compute((4, m), lambda i, j: te.sum(A[i, k] * B[k, j], axis=k))
    formulas = te.create_prim_func([A, B, te.compute((4, m), lambda i, j: te.max(Y[i, j], 0))])
    assert_structural_equal(Module["mm_relu"], formulas)
    a, c = inputs()[0], tvm.nd.empty((4, 3), "float32")
    tvm.build(Module, target="llvm")["mm_relu"](tvm.nd.array(a), tvm.nd.array(a[:, :3]), c)
    np.testing.assert_array_equal(c.numpy(), np.maximum(a @ a[:, :3], 0))


# Each means in TVMScript what it means in Python.
@pytest.mark.parametrize(
    "body",
    [
        "for i in range(1, 4):\n    B[i] += B[i - 1] // 2 + B[i] % 3",
        "for i in range(3, -1, -2):\n    B[i] = B[0] << 2 | i ^ ~B[i] & 5",
        "for i in range(4):\n  for j in range(i):\n    t = A[i, j]\n    A[i, j] = A[j, i]\n    A[j, i] = t",
        "B[0], B[1] = B[1], B[0]",
        "t = B[3]\nB[3], B[t] = 1, 9",
        "t = A[0, 0]\nu = t * 2\nfor i in range(4):\n    A[0, i] = u + t",
        "t = B[0]\nif t > 0:\n    B[0] = 0\n    B[1] = t",
        "for i in range(4):\n    s = 0.0\n    for j in range(4):\n        s += A[i, j]\n    A[i, 0] = s",
        "a, b = 0, 1\nfor i in range(4):\n    c = a\n    a, b = b, a + b\n    B[i] = c",
        "s = 1\nfor i in range(4):\n    if B[i] > 0:\n        s = s * B[i]\nB[0] = s",
        "for i in range(4):\n  if 0 < i <= 2 and not B[i] > 0: B[i] = 1\n  elif i or B[i] < 0: B[i] = 2",
        "for i in range(4):\n    A[i, 0] = A[i - 1, 1] if i > 0 else -A[0, 0] / 2",
        "for i in range(A.shape[0]):\n  A[i, i] = max(B[i] * 0.5, i) + abs(min(A[i, 0], 2**2)) * B[i]",
        "for i in range(4):\n    B[i] = A[i, 0]",
        "if len(A.shape) == 3:\n    A[0, 0, 0] = 1\nelse:\n    A[B[0], B[2]] = float('inf')",
    ],
)
def test_statements_mean_what_they_do_in_python(body):
    ours, theirs = inputs(), inputs()
    function = with_body(body)
    tir.interpret(function, *ours)
    exec(body, dict(zip("AB", theirs)))
    np.testing.assert_equal(ours, theirs)
    assert_structural_equal(from_source(function.script()), function)


def test_regions_ranges_and_conditions_of_blocks():
    function = with_body("""
        for i, j in T.grid(4, 2):
            with T.block("outer"):
                vi, vj = T.axis.remap("SS", [i, j])
                T.where(i != 1)
                row = T.match_buffer(A[vi, vj * 2 : vj * 2 + 2], (2,), offset_factor=1)
                last = T.match_buffer(row[1], ())
                last[()] = row[0]
        for i in range(1, 4):
            with T.block("shifted"):
                vi = T.axis.remap("S", [i])
                vk = T.axis.spatial((2, 5), i + 1)
                x: T.int32 = vi * vk
                B[vi] = x
    """)
    (a, b), (expected, _) = inputs(), inputs()
    tir.interpret(function, a, b)
    expected[[0, 2, 3], 1::2] = expected[[0, 2, 3], ::2]
    np.testing.assert_equal((a, b), (expected, [3, 2, 6, 12]))


def test_every_scalar_function_of_tir_is_in_t():
    assert set(SCALAR_NAMES) <= set(T.__all__)
    a, b = inputs()
    body = (
        "A[0, 0] = T.sigmoid(A[1, 1], dtype='float32')\nB[0] = T.truncdiv(B[1], 2)\nB[2] = T.ceildiv(B[2], 3)"
    )
    tir.interpret(with_body(body), a, b)
    assert (a[0, 0], b[0], b[2]) == (pytest.approx(1 / (1 + np.exp(0.5))), -3, 1)


def test_a_decorator_reads_the_scopes_around_it():
    def doubled(x):
        return x * 2

    def make(shape, dtype, rows):
        step = np.float32(0.5)

        @I.ir_module
        class Module:
            I.module_attrs({"made": 1})

            @T.prim_func
            def f(A: T.Buffer((rows, shape[1]), dtype), B: T.Buffer(shape, dtype)):
                for i, j in T.grid(rows, shape[1]):
                    A[i, j] = doubled(B[0, j]) + step + np.pi

        return Module

    for rows in (3, te.var("n"), T.int64(), TypeVar("n")):
        module, a = make((1, 2), "float64", rows), np.zeros((3, 2))
        tir.interpret(module["f"], a, np.ones((1, 2)))
        assert (a == 2.5 + np.pi).all() and module.attrs["made"] == 1


def test_a_function_in_an_ordinary_class():
    class Examples:
        @T.prim_func
        def f(A: T.Buffer((4, 4), np.float32), B: T.Buffer((4,), T.int32)):
            A[0, 0] = T.cast(1, "float32")

    assert_structural_equal(Examples.f, with_body("A[0, 0] = 1.0"))


def test_a_cell_of_a_notebook(monkeypatch):
    cell = f"i = 2\n@I.ir_module\nclass M:\n{textwrap.indent(HEADER, '  ')}"
    cell += "    B[i] = 1\n# a comment\n    B[0] = 2\n"
    names = {"T": T, "I": I, "__name__": "__main__"}
    with pytest.raises(ParseError, match=r"has not kept the text of f.*from_source"):
        exec(compile(cell, "<cell-1>", "exec"), names)
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(cell), None, cell.splitlines(True), "<cell-1>"))
    exec(compile(cell, "<cell-1>", "exec"), names)
    assert_structural_equal(names["M"]["f"], with_body("B[2] = 1\nB[0] = 2"))


def test_an_error_shows_the_users_file_and_line():
    with pytest.raises(tvm.error.DiagnosticError) as caught:

        @T.prim_func
        def f(A: T.Buffer((4,), "float32")):
            for i in range(4):
                A[i] = T.expp(A[i])

    place, line, marks = str(caught.value).split("\n")
    number = int(re.match(rf"{re.escape(__file__)}:(\d+): T has no 'expp'. Did you mean 'exp'", place)[1])
    assert linecache.getline(__file__, number).strip() == line.strip() == "A[i] = T.expp(A[i])"
    assert marks == "           ^^^^^^"


IN_BLOCK = 'for i in range(4):\n    with T.block("b"):\n        '


# The fault is on the last line, unless a comment marks it.
@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("A[0] = 1", "A has 2 axes, but was given 1"),
        ("A[0, 0] = A", "index it"),
        ("A[0, 0.5] = 1", "an index is an integer"),
        ("A[0, 0:2] = 1", "only one element"),
        ("B[0] = B[1] / 2", "ambiguous on integers"),
        ("B[0] = 2**40", "not a value of dtype int32"),
        ("B[0] = 1 // 0", "by zero"),
        ("B[0] = T.cast('int32', B[0])", "a dtype is a string"),
        ("B[0] = [1, 2][B[0]]", "indexed by a constant"),
        ("B[0] = T.exp(B[0])", "takes floats"),
        ("A[0, 0] = T.pow(A[0, 0])", "takes 2 operands"),
        ("A[0, 0] = T.reinterpret('int8', A[0, 0])", "differ in width"),
        ("for i in range(4):\n    pass\nB[i] = 1", "i is not defined here"),
        ("for i, j in T.grid(4):  # here\n    pass", "1 loops here, and 2 names"),
        ("for i in [1, 2]:  # here\n    pass", "a loop runs over range"),
        ("for i in range(B[0]):  # here\n    pass", "If it depends on data"),
        ("for i in T.thread_binding(4):  # here\n    pass", "Only the CPU"),
        ("while B[0]:  # here\n    pass", "write a for"),
        ("return A", "stores its results"),
        ("s = 0\nfor i in range(4):\n    s += A[i, 0]", "began as int32, and cannot become float32"),
        ("for i in range(4):\n    if B[i]:\n        i = 2", "cannot change here"),
        ("X = T.alloc_buffer((4,), scope='shared')", "no storage scope 'shared'"),
        ("X = T.alloc_buffer((4,), 'float')\nY = T.alloc_buffer((-1,))", "negative size"),
        ("for i in range(4):\n    X = T.alloc_buffer((i,))", "cannot depend on a loop"),
        ("X = T.match_buffer(A[0, 0:3], (4,))", "cannot be matched"),
        ("v = T.axis.spatial(4, 0)", "directly in the body of a T.block"),
        ("T.block('b')", "does nothing where it stands"),
        ("assert B[0] > 0", "compares sizes"),
        ("T.call_extern('int32', 'system', 0)", "calls no C functions"),
        (IN_BLOCK + "v = T.axis.remap('SS', [i])", "names 2 axes"),
        (IN_BLOCK + "v = T.axis.remap('S', [i * 2])", "takes loop variables"),
        (IN_BLOCK + "T.reads(i)", "part of a buffer"),
        ("B[0] = (", "never closed"),
        # The verifier finds these.
        (
            'for i in range(4):\n    with T.block("b"):  # here\n        v = T.axis.S(3, i)',
            "3 values",
        ),
        ("for i in T.parallel(4):\n    A[i, 0] = 1\n    B[0] += 1  # here\nB[1] = 1", "parallel"),
    ],
)
def test_a_mistake_is_explained_at_its_line(body, message):
    lines = body.split("\n")
    number = next((n for n, line in enumerate(lines) if "# here" in line), len(lines) - 1)
    with pytest.raises(ParseError, match=f"<script>:{number + 3}: .*{re.escape(message)}") as caught:
        with_body(body)
    assert str(caught.value).split("\n")[-2].strip() == lines[number].strip()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "defines nothing"),
        ("def f(): pass", "needs a decorator"),
        ("@T.prim_func\ndef f(a): pass", "annotate a with"),
        ("@T.prim_func\ndef f(a: T.handle): pass", "a has no type"),
        ("@T.prim_func\ndef f(n: T.int32): pass", "n is a scalar"),
        (
            "@I.ir_module\nclass M:\n @T.prim_func\n def f(): pass\n @T.prim_func\n def f(): pass",
            "defined twice",
        ),
    ],
)
def test_a_wrong_definition_is_explained(text, message):
    with pytest.raises(ParseError, match=message):
        from_source(text)


def test_checks_can_be_left_for_later_and_what_tvm_has_is_called_unsupported():
    text = "@I.ir_module{}\nclass M:\n" + textwrap.indent(
        HEADER + "    for i in T.parallel(4): B[0] += i", " "
    )
    assert "T.parallel(4)" in from_source(text.format("(check_well_formed=False)"))["f"].script()
    with pytest.raises(ParseError, match="<script>:5: "):
        from_source(text.format(""))
    with pytest.raises(UnsupportedError):
        with_body("T.launch_thread('blockIdx.x', 4)")


def test_text_has_imports_constants_and_extra_vars():
    text = """
        import tvm
        from typing import TypeVar
        from tvm.script import tirx as S
        rows, n = 2 * two, TypeVar("n")
        @tvm.script.ir_module
        class M:
            @S.prim_func(s_tir=True)
            def f(A: S.Buffer((rows, n, "m")), B: S.Buffer((m + 1, "n * 2"), "int8")):
                pass
    """
    n, m = te.var("n"), te.var("m")
    assert [x.shape for x in from_source(text, {"two": 2})["f"].params] == [(4, n, m), (m + 1, n * 2)]


@pytest.mark.parametrize(
    "line",
    [
        "import pathlib",
        "from tvmlite.script import _text",
        "from tvmlite import runtime",
        "x = open(path, 'w')",
        "x = __import__('pathlib')",
        "x = path.touch()",
        "x = T.functools",
        "x = T.exp.__globals__",
        "x = T.axis.__class__",
        "x = ().__class__",
        "x = '{0.name}'.format(path)",
        "x = f'{path}'",
        "x = (lambda: 0)()",
        "x = [0 for i in (1,)]",
        "class M(path): pass",
    ],
)
def test_from_source_runs_no_python(line, tmp_path):
    with pytest.raises(ParseError, match="<script>:1: "):
        from_source(f"{line}\n{HEADER}    pass", {"path": tmp_path / "made"})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("#" * 2_000_000, "the limit is 2,000,000"),
        ("B[0] = " + "1 + " * 250 + "1", "200 deep"),
        ("B[0] = " + "-" * 50_000 + "1", "200 deep"),
        ("B[0] = 9 ** 9 ** 9", "128 bits"),
        ("x = 3\n" + "x = x * x\n" * 99, "128 bits"),
        ("x = 'a' * 10 ** 12", "expected a scalar"),
        ("x = [1]\n" + "x = [*x, *x]\n" * 99, "10,000 items"),
        ("x = [1]\n" + "x = [x, x]\n" * 99 + "T.func_attr({'a': x})", "10,000 items"),
        ("n = T.int64()\nx = n\n" + "x = x * x\n" * 99, "256 terms"),
        ("for i in range(T.var()):\n" + " i = i // 2 + i // 3\n" * 99, "100,000 parts"),
        (f"for {'i, ' * 70} in T.grid({'1, ' * 70}):\n    pass", "64 deep"),
        ("B[0] = 0\0", "null"),
    ],
    ids=lambda value: value[:12],
)
def test_limits(body, message):
    with pytest.raises(ParseError, match=message):
        with_body(body)
