"""An op, a dtype's facts and the list of fast functions each stand in one place, and the rest follows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tvmlite
from tvmlite import fastmath, relax, relay, te, tir, topi
from tvmlite.arith._dtypes import TABLE
from tvmlite.arith._evaluate import evaluate
from tvmlite.mathlib._scalar_kernel import FUNCTIONS, default_kernels
from tvmlite.passes._fast_math import FAST_OPS

NEW_INTRINSIC = '_define("cbrt", np.cbrt, "Cube root.", f="math.cbrt{f}({0})")\n'
NEW_FORMULA = '''
@_function()
def lesser_size(a, b):
    """The lesser of two absolute values."""
    return apply("minimum", abs(a), abs(b))
'''
USES = """
import test_every_op
import tvmlite as tvm
from tvmlite import cli, relax, relay, te, tir, topi
from tvmlite.script import from_source, relax as R, tir as T

x, A = relay.var("x", shape=(2,)), te.placeholder((2,))
for name, arity in {"cbrt": 1, "lesser_size": 2}.items():
    for module in (te, tir, T, topi, relay, relay.op, relax.op):
        assert name in module.__all__
    for module in (relay, relax.op, R):
        assert getattr(module, name)(*[x] * arity).op is tvm.ir.Op.get(name)
    assert getattr(tir, name)(*[A[0]] * arity).dtype == getattr(topi, name)(*[A] * arity).dtype == "float32"

B = te.compute((2,), lambda i: te.lesser_size(te.cbrt(A[i]), A[i]))
functions = {"T.cbrt": te.create_prim_func([A, B]), "R.cbrt": relax.Function([x], R.cbrt(x))}
for name, function in functions.items():
    assert name in function.script()
    assert tvm.ir.structural_equal(from_source(function.script()), function)

test_every_op.CASES[:] = [case for case in test_every_op.CASES if case.name in ("cbrt", "lesser_size")]
assert [len(test_every_op.cases_in(dtype)) for dtype in ("float16", "int8", "bool")] == [2, 1, 0]
for dtype in ("float16", "float64", "int8"):
    test_every_op.test_interpreted(dtype)
test_every_op.test_compiled("float32")
cli.main(["ops", "--markdown"])
"""
DEFINES = """
import numpy as np
import pytest
import tvmlite as tvm
from tvmlite import relax, relay, te, tir, topi
import tvmlite.approx
from tvmlite.script import from_source, relax as R, tir as T

def define(name):
    def form(steps, x):
        return steps.exp(x)

    form.__name__ = name
    tvm.approx.define("exp(x/2)^2*cot(pi/4)", (0, np.inf))(form)

for name in ("exp", "compute", "len", "Buffer", "two words", "fast_own", "lambda", "_own"):
    with pytest.raises(tvm.errors.InputError, match="is taken|cannot name"):
        define(name)
define("own")
assert all("own" in each.__all__ for each in (te, tir, T, topi, relay, relay.op, relax.op, tvm.fastmath))
x, values = relay.var("x", shape=(2,), dtype="float64"), np.array([0.5, -3])
assert [each.own(x).op_name for each in (relay, relax.op, R)] == ["own"] * 3
loops = from_source(relax.transform.LegalizeOps()(tvm.IRModule.from_expr(relay.own(x))).script())
assert "T.own(" in loops.script()
result = relay.create_executor("debug", loops).evaluate()(values).numpy()
np.testing.assert_allclose(result, np.exp(values), rtol=1e-14)
assert relay.build(tvm.IRModule.from_expr(relay.fast_own(x))).run(values)[0].tolist() == result.tolist()

# The manual of the first release gave this name to a fit.
doubled = relay.op.define("fast_log", lambda data: data * 2)
fast = relay.parse(relay.transform.FastMath()(tvm.IRModule.from_expr(doubled(relay.log(x)))).astext())
assert "tvmlite.fast_log(%x)" in str(fast)
result = relay.create_executor("debug", fast).evaluate()(abs(values)).numpy()
np.testing.assert_allclose(result, 2 * np.log(abs(values)), rtol=1e-14)
for name in ("tvmlite.fast_log", "add"):
    with pytest.raises(tvm.errors.InputError, match="already registered"):
        relay.op.define(name, lambda data: data)

tripled = relay.op.define("gelu", lambda data: data * 3)
y = relay.var("y", shape=(1,))
fast = relay.transform.FastMath()(tvm.IRModule.from_expr(tripled(relay.gelu(y))))
assert "gelu(%0)" in str(fast) and str(fast).count("fast_gelu") == 1
assert relay.build(fast).run(np.float32([10]))[0].tolist() == [30]
"""


def test_a_definition_at_run_time_gets_every_name_and_a_fast_op_gives_up_its_own():
    run = subprocess.run([sys.executable, "-c", DEFINES], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


def test_a_new_op_is_one_entry_in_one_file(tmp_path):
    copy = shutil.copytree(Path(tvmlite.__file__).parent, tmp_path / "tvmlite")
    for name, text in {"_intrinsics.py": NEW_INTRINSIC, "_functions.py": NEW_FORMULA}.items():
        with open(copy / "arith" / name, "a", encoding="utf-8") as file:
            file.write(text)
    tests = Path(__file__).parents[1]
    path = os.pathsep.join(map(str, [tmp_path, tests, tests / "backend"]))
    run = subprocess.run(
        [sys.executable, "-c", USES],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    assert "| `cbrt(data)` | elemwise | 1 | Cube root. |" in run.stdout
    assert "| `lesser_size(lhs, rhs)` | broadcast | 1 | The lesser of two absolute values. |" in run.stdout


def test_every_fast_function_has_its_kernels_and_its_op():
    assert {function for function, _ in default_kernels()} == set(FUNCTIONS) == set(fastmath.__all__)
    assert [op.name.rpartition("fast_")[2] for op in FAST_OPS.values()] == [*FUNCTIONS]


@pytest.mark.parametrize("name", TABLE)
def test_the_table_of_dtypes_agrees_with_numpy(name):
    row, dtype = TABLE[name], np.dtype(name)
    assert (row.kind, row.bits) == ("f" if "float" in name else dtype.kind, 8 * dtype.itemsize)
    assert TABLE[row.stored_as].c_type == row.c_type and TABLE[row.stored_as].bits == row.bits
    assert np.can_cast(name, row.computed_in)


def test_the_scalar_functions_have_tvms_meanings():
    def value(expr):
        return evaluate(expr, {}, {}).item()

    seven, two = tir.const(-7), tir.const(2)
    quotients = {"div": -3, "truncdiv": -3, "truncmod": -1, "floordiv": -4, "floormod": 1}
    others = {"shift_left": -28, "shift_right": -2, "pow": 49, "max": 2, "min": -7, "bitwise_and": 0}
    for name, expected in (quotients | others).items():
        assert value(getattr(tir, name)(seven, two)) == expected
        assert getattr(te, name) is getattr(tir, name)
    assert [value(f(tir.const(2.5))) for f in (tir.nearbyint, tir.round, tir.floor)] == [2, 3, 2]
    assert value(tir.floor(tir.const(2**62 + 1, "int64"))) == 2**62 + 1
    assert value(tir.Select(tir.all(seven < two, tir.isfinite(tir.const(1.0))), seven, two)) == -7
    assert value(tir.max_value("float16")) == 65504 == -value(tir.min_value("float16"))
    assert (value(tir.min_value("int8")), value(tir.max_value("uint64"))) == (-128, 2**64 - 1)


def test_a_misspelt_op_is_still_an_error():
    for module in (te, tir, topi, relay, relay.op, relax.op):
        assert not hasattr(module, "atanhh")
