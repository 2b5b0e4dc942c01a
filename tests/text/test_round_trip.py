"""What is printed parses back, exactly."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from random_programs import NAMES, random_module

from tvmlite import IRModule, relay
from tvmlite.arith._dims import larger, smaller, symbol
from tvmlite.arith._dtypes import DTYPES
from tvmlite.ir import assert_structural_equal
from tvmlite.parser import parse, parse_expr

SAMPLE = Path(__file__).with_name("sample_0_0_5.relay").read_text()


def check_expr(expr):
    assert_structural_equal(parse_expr(expr.astext()), expr, map_free_vars=True)


def test_random_programs():
    for seed in range(60):
        mod = random_module(seed)
        typed = relay.transform.InferType()(mod)
        check_expr(mod["main"])
        assert_structural_equal(parse(mod.astext()), mod)
        assert_structural_equal(parse(typed.astext()), typed)


@pytest.mark.parametrize("dtype", DTYPES)
def test_constants_keep_their_bits(dtype):
    rng = np.random.default_rng(0)
    if dtype == "bool":
        values = np.array([True, False])
    else:
        limits = ml_dtypes.finfo(dtype) if "float" in dtype else np.iinfo(dtype)
        edges = (
            [np.inf, -np.inf, np.nan, -np.nan, -0.0, limits.smallest_subnormal] if "float" in dtype else []
        )
        values = np.concatenate(
            [np.frombuffer(rng.bytes(800), dtype), np.array([limits.min, limits.max, 0, *edges], dtype)]
        )
    arrays = [*values, values, values[:1], values[:0].reshape(2, 0)]
    check_expr(relay.Tuple([relay.Constant(array) for array in arrays]))


def test_a_float_whose_short_form_rounds_twice():
    check_expr(relay.Constant(np.uint32(0x15AE43FD).view(np.float32)))


def test_names_survive():
    names = list(dict.fromkeys(NAMES))
    params = [relay.var(name, shape=[name]) for name in names]
    parsed = parse(IRModule.from_expr(relay.Function(params, relay.Tuple(params))).astext())
    assert [param.name_hint for param in parsed["main"].params] == names
    assert_structural_equal(parsed["main"], relay.Function(params, relay.Tuple(params)))


def test_a_dotted_name_is_not_a_projection():
    pair, odd = relay.Var("t", relay.TupleType([relay.TensorType([])])), relay.var("t.0", shape=())
    check_expr(relay.Function([pair, odd], relay.TupleGetItem(pair, 0) - odd))


def test_sizes():
    n, m, a, b = symbol("n"), symbol("min"), relay.Any(), relay.Any()
    for size in [
        b - a,
        2 * n * m + 1,
        (n + 1) // 2,
        n // m,
        7 - n,
        smaller(n, m),
        larger(n - 3, 0),
        a * b + b,
    ]:
        x = relay.var("x", shape=[size, relay.Any()])
        check_expr(x)
        check_expr(relay.Function([x], relay.reshape(x, [-1, size])))


def test_attributes_and_types():
    values = {
        "a": 1,
        "b": 1.0,
        "c": True,
        "d": -0.0,
        "e": [[], [None, '"\n']],
        "f": -np.inf,
        "g": 2**70,
        "h": 1e22,
    }
    scalar = relay.TensorType([], "uint8")
    type_ = relay.TupleType(
        [relay.TupleType([]), relay.TupleType([scalar]), relay.FuncType([scalar], scalar)]
    )
    check_expr(relay.Function([relay.Var("x", type_)], relay.Tuple([]), attrs=values))


def test_fused_functions():
    x = relay.var("x", shape=("n", 4))
    mod = relay.transform.FuseOps(2)(IRModule.from_expr(relay.exp(relay.nn.dense(x + 1.0, x))))
    assert_structural_equal(parse(mod.astext()), mod)


@pytest.mark.parametrize("line", ["%{1} = exp(%{0});", "let %{1} = exp(%{0});"])
def test_long_chains_need_no_recursion(line):
    lines = "\n".join(line.format(n, n + 1) for n in range(3000))
    mod = parse(f"def @main(%0: float32) {{ {lines} %3000 }}")
    assert relay.analysis.list_op_freqs(mod) == {"exp": 3000}
    assert_structural_equal(parse(mod.astext()), mod)


@pytest.mark.parametrize(
    "text",
    [
        SAMPLE,
        "\ufeff" + SAMPLE,
        SAMPLE.replace("\n", "\r\n"),
        SAMPLE.replace("\n", "\r"),
        SAMPLE.replace(" ", "\t"),
        SAMPLE.partition("\n")[2],
        "// A remark.\n\n" + SAMPLE.rstrip(),
    ],
    ids=["plain", "bom", "crlf", "cr", "tabs", "no header", "comment first"],
)
def test_version_0_0_5_is_read_for_ever(text):
    """Never regenerate the sample: it stands for the files that users have saved."""
    run = relay.create_executor("debug", parse(text)).evaluate()
    values, ids = run(np.float32([[1, 1], [0, 4]]), True, np.int64([7]))
    assert values.numpy().tolist() == [-2.5, -3.5, -4, -8]
    assert ids.numpy().tolist() == [8]
