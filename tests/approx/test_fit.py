"""Fitting a user's function: what is parsed, what is refused, and the record."""

import json
import math

import numpy as np
import pytest

from tvmlite.approx import Approximation, fit
from tvmlite.errors import FormatError, InputError, ParseError
from tvmlite.mathlib._scalar_kernel import choose_kernel, kernel_of_record

FIRST = {"centre": ["0x0p0"], "power": ["0x1p0"], "roots": []}


@pytest.fixture(scope="module")
def record():
    return fit("2^x", (0, 1), rtol=1e-3)


@pytest.mark.parametrize(
    ("expression", "truth", "interval", "tolerance"),
    [
        ("1 - cos(x)", lambda x: 2 * np.sin(x / 2) ** 2, (-1, 1), {"rtol": 1e-5}),
        ("sin(pi*x)", lambda x: np.sin(np.pi * np.minimum(x, 1 - x)), (0, 1), {"rtol": 1e-4}),
        ("sin(x)/x", lambda x: np.sinc(x / np.pi), (-2, 3), {"rtol": 1e-4}),
        ("sqrt(x)", np.sqrt, (0, 1), {"atol": 1e-2}),
        ("1/x", lambda x: 1 / x, (1, 1000), {}),
        ("x^3 - x", lambda x: x**3 - x, (-2, 2), {"rtol": 1e-4, "atol": 1e-4}),
        ("max(max(x, -x/2), 0.25)", lambda x: np.maximum(np.maximum(x, -x / 2), 0.25), (-1, 1), {}),
        ("3", lambda x: 3 + 0 * x, (0, 1), {"outside": "clamp"}),
    ],
)
def test_awkward_functions(expression, truth, interval, tolerance):
    found = fit(expression, interval, **tolerance)
    x = np.linspace(*interval, 20_001).astype("float32")
    exact = truth(x.astype(float))
    assert (abs(found(x) - exact) <= found.atol + found.rtol * abs(exact)).all()
    assert found.rtol <= tolerance.get("rtol", 1e-5) and found.atol <= tolerance.get("atol", 0)
    assert np.isnan(found(math.nan))


@pytest.mark.parametrize(
    ("expression", "interval", "options", "message"),
    [
        ("1/x", (-1, 1), {}, "pole.*x = 0;"),
        ("tan(x)", (0, 2), {}, "pole.*1.570796"),
        ("1/(x - 0.3)^2", (0, 1), {"atol": 1}, "pole.*0.3"),
        ("log(x)", (-1, 1), {}, "not real"),
        ("exp(x)", (0, 100), {}, "overflows float32"),
        ("exp(exp(exp(x)))", (0, 100), {}, "overflows"),
        ("sin(x^2)", (1, 9), {}, "kinks, cusps or zeros.*16 pieces.*--atol"),
        ("exp(-x)", (0, 1e6), {}, "too small for any float"),
        ("exp(x)", (0, 1), {"rtol": 1e-9}, "cannot be met"),
        ("exp(x)", (0, 10), {"atol": 1e-6}, "cannot be met"),
        ("sin(x)", (0, 1e9), {"atol": 1e-3}, "periods.*narrow the interval"),
        ("sin(x^2)", (0, 100), {"atol": 1e-3}, "rises and falls.*narrow the interval"),
        ("x", (1, 2), {"dtype": "float16"}, "'float32' or 'float64'"),
        *(("x", bad, {}, "interval") for bad in [(1, 0), (1, 1), (0, math.inf), (0, 1e39), (1,), "01", None]),
        *(("x", (1, 2), {name: bad}, name) for name in ("rtol", "atol") for bad in (0, -1, math.nan, "1")),
        ("x", (1, 2), {"outside": "wrap"}, "'nan' or 'clamp'"),
    ],
)
def test_refusals(expression, interval, options, message):
    with pytest.raises(InputError, match=message):
        fit(expression, interval, **options)


@pytest.mark.parametrize(
    "text",
    [
        *("", "2x", "y", "x; x", "x % 2", "x < 1", "[x]", "'x'", "1j", "True", "lambda: x", "x.real", "x\0"),
        *("exp(x, 2)", "exp(x=1)", "expp(x)", "1/0", "sqrt(-1)", "1e999", "9^9^9", "exp(exp(exp(99)))"),
        *(
            "((2*x)^999)^999",
            "exp(1e30*log(2))",
            "(" * 240 + "x" + ")" * 240,
            "-" * 499 + "x",
            "x+" * 300 + "x",
        ),
        math.exp,
    ],
    ids=lambda text: ascii(text)[:20] if isinstance(text, str) else "callable",
)
def test_what_is_not_mathematics(text):
    with pytest.raises(ParseError):
        fit(text, (1, 2))


def test_running_out_of_time_is_a_refusal(monkeypatch):
    monkeypatch.setattr("tvmlite.mathlib._fit._CPU_SECONDS", -1)
    with pytest.raises(InputError, match=r"CPU time; the search was looking for poles.*narrow the interval"):
        fit("exp(x)", (0, 1))


def test_a_comment_ends_with_its_line():
    assert fit("sqrt(x)  # of x\n + 1", (0, 1), rtol=1e-3)(0.25) == pytest.approx(1.5, rel=1e-3)


def test_the_expression_is_never_run(tmp_path):
    for text in (
        f"open({str(tmp_path / 'ran')!r}, 'w')",
        f"__import__('os').mkdir({str(tmp_path / 'ran')!r})",
    ):
        with pytest.raises(ParseError):
            fit(text, (1, 2))
    assert not list(tmp_path.iterdir())


def test_a_record_reads_back_exactly(record, tmp_path):
    record.save(path := tmp_path / "fit.json")
    assert Approximation.load(path) == record
    assert (
        len({kernel_of_record(given) for given in (record, path, str(path), json.loads(path.read_text()))})
        == 1
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Upgrade tvmlite"),
        ({"format": "other"}, "not an approximation"),
        ({"numerator": ["0x1p0); evil("]}, "damaged"),
        ({"numerator": ["10"]}, "hex floats"),
        ({"numerator": ["0x1.0000000001p0"]}, "exact in float32"),
        ({"numerator": ["0x1p9999"]}, "damaged"),
        ({"numerator": []}, "coefficients"),
        ({"interval": ["0x1p0", "0x0p0"]}, "increasing"),
        ({"dtype": "float; evil"}, "float32 or float64"),
        ({"form": "evil"}, "unknown form"),
        ({"constants": {}}, "do not suit"),
        ({"constants": FIRST | {"cuts": ["0x1p-1"]}}, "do not suit.*numerator_1"),
        ({"constants": FIRST | {"period": ["0x1p0"]}}, "five numbers"),
        ({"constants": FIRST | {"square_roots": ["0x0p0", "0x1p0", "0x1p60"]}}, "one or two square roots"),
        ({"constants": FIRST | {"logarithm": ["0x0p0", "0x1p0"]}}, "do not suit"),
        ({"constants": None}, "damaged"),
        ({"rtol": -1}, "bounds"),
    ],
)
def test_a_damaged_record_is_refused(record, change, message):
    with pytest.raises(FormatError, match=message):
        kernel_of_record(record.to_dict() | change)


def test_other_things_are_not_records(record, tmp_path):
    (tmp_path / "noise").write_bytes(b"\xff\x00{")
    for given in (tmp_path / "noise", 3, choose_kernel("softmax", "float32").record):
        with pytest.raises(InputError):
            kernel_of_record(given)
    with pytest.raises(InputError, match="cannot name a function"):
        record.to_c("f(); evil")
