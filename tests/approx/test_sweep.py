"""The sweep must find each kind of fault, however few inputs show it."""

import dataclasses
import itertools
import json
import math

import mpmath
import numpy as np
import pytest
from scipy import special

from tvmlite.errors import FormatError, TVMError
from tvmlite.mathlib import _subjects, _sweep
from tvmlite.mathlib._hard_cases import HARD_CASES, hard_cases
from tvmlite.mathlib._ledger import Ledger
from tvmlite.mathlib._measure import Subject
from tvmlite.mathlib._promise import Promise
from tvmlite.mathlib._reference import reference_of
from tvmlite.mathlib._scalar_kernel import default_kernel
from tvmlite.mathlib._subjects import is_recorded, library_subject, record
from tvmlite.mathlib._sweep import Sweep, run_sweeps
from tvmlite.mathlib._truth import true_values
from tvmlite.runtime._threads import thread_limit


def swept(subject, stride=100_003, also=()):
    with thread_limit(1):
        (sweep,) = run_sweeps([Sweep([subject], stride, also)])
    return sweep.progress[0].found


def spoiled(function, dtype, tier, spoil):
    subject = library_subject(function, dtype, tier)
    return dataclasses.replace(subject, run=lambda x: spoil(x, subject.run(x)).astype(x.dtype))


def above(y):
    return np.nextafter(y, np.inf, dtype=y.dtype)


@pytest.mark.parametrize(
    ("kernel", "spoil", "complaint"),
    [
        ("erf float32 fast", lambda x, y: np.where(abs(x - 2) < 0.1, y * (1 - 1e-6), y), "6 ULP"),
        ("erf float32 fast", lambda x, y: np.where(abs(x + 2) < 0.1, y * (1 - 1e-6), y), "x = -"),
        ("erf float32 fast", lambda x, y: np.where(abs(x - 9) < 1, above(y), y), "leave [-1, 1]"),
        ("erf float32 fast", lambda x, y: np.nan_to_num(y), "x = nan"),
        ("erf float32 fast", lambda x, y: np.where(abs(x - 2) < 0.1, np.nan, y), "gives nan"),
        ("erf float32 fast", lambda x, y: y + 0, "x = -0 gives 0"),
        ("exp float32 fast", lambda x, y: np.where(y < 1e-38, 0, y), "1 ULP"),
        ("exp float32 fast", lambda x, y: np.where(x > 86, np.inf, y), "gives inf"),
        ("log float32 fast", lambda x, y: np.where((x < -5) & (x > -6), 0, y), "x = -5"),
        ("log float32 fast", lambda x, y: np.where(x == 0, -104, y), "x = 0 gives -104"),
        ("sin float32 fast", lambda x, y: np.where(abs(x - 1e30) < 1e29, -y, y), "4 ULP"),
        ("silu float32 fast", lambda x, y: np.where((x < -200) & (x > -300), 0, y), "a zero"),
        ("tanh float32 exact", lambda x, y: np.where(abs(x - 2e-20) < 1e-20, above(y), y), "correctly"),
        ("cos float32 exact", lambda x, y: np.where(abs(x - 2e-20) < 1e-20, y - 2**-24, y), "correctly"),
        ("erfc float16 exact", lambda x, y: np.where(x == 1, y * 1.001, y), "x = 1 gives"),
        ("log float64 fast", lambda x, y: np.where(abs(x - 1) < 1e-3, y * (1 + 2e-15), y), "4 ULP"),
    ],
)
def test_a_faulty_kernel_is_caught(kernel, spoil, complaint):
    assert complaint in " ".join(swept(spoiled(*kernel.split(), spoil)).failures)


def test_a_fall_fails_only_a_kernel_that_promises_to_be_monotonic():
    dips = spoiled("erfc", "float32", "exact", lambda x, y: np.where(abs(x - 2e-10) < 1e-10, y - 2**-24, y))
    for is_monotonic in (False, True):
        promise = dataclasses.replace(dips.promise, is_monotonic=is_monotonic)
        found = swept(dataclasses.replace(dips, promise=promise))
        assert found.backward_steps == 1 and ("not monotonic" in " ".join(found.failures)) == is_monotonic


def test_a_tie_that_float64_cannot_see_is_settled():
    # sigmoid(x) is 1/2 + x/4 - x^3/48: here, 2^-71 short of halfway between two floats.
    x = np.float32(3 * 2.0**-23)
    assert np.float32(special.expit(float(x))) == 0.5 + 2.0**-23
    subject = library_subject("sigmoid", "float32", "exact")
    assert subject.run(x) == 0.5 + 2.0**-24 and not swept(subject, also=[x]).failures
    wrong = spoiled("sigmoid", "float32", "exact", lambda t, y: np.where(t == x, above(y), y))
    assert f"not correctly rounded: x = {x:.9g}" in swept(wrong, also=[x]).failures[0]


def test_the_figures_are_those_of_a_plain_calculation():
    subject, stride = library_subject("tanh", "float32", "fast"), 2003
    found = swept(subject, stride)
    x = np.arange(0, 0x7F800000, stride, dtype="uint32").view("float32")
    y, truth = subject.run(x), np.tanh(x.astype(float))
    ulps = abs(y - truth) / np.spacing(np.minimum(truth, 0.75).astype("float32"))
    assert found.worst_ulp == pytest.approx(ulps.max()) and abs(found.worst_at) == x[ulps.argmax()]
    assert found.backward_steps == 2 * (np.diff(y) < 0).sum() > 0
    assert (found.inputs, found.least, found.greatest) == (2 * len(range(0, 2**31, stride)), -1, 1)
    assert not found.exhaustive and not found.failures


def test_every_float16_is_tried():
    found = swept(spoiled("erf", "float16", "exact", lambda x, y: special.erf(x.astype(float)).astype("f2")))
    assert found.inputs == 65_536 and found.exhaustive and not found.failures
    assert math.isclose(found.worst_ulp, 0.5, rel_tol=1e-3) and found.backward_steps == 0


@pytest.mark.parametrize(
    ("expression", "exact", "start"),
    [
        ("sin(x)", mpmath.sin, 1e30),
        ("cos(x)", mpmath.cos, 1.57),
        ("exp(x)", mpmath.exp, 1e-9),
        ("x - sin(x)", lambda x: x - mpmath.sin(x), 1e-6),
        ("log(cosh(x))", lambda x: mpmath.log(mpmath.cosh(x)), 1e-6),
        ("log1p(exp(x))", lambda x: mpmath.log1p(mpmath.exp(x)), 800),
        ("gelu(x)", lambda x: x * mpmath.ncdf(x), -12),
    ],
)
def test_the_references_shortcuts_keep_its_accuracy(expression, exact, start):
    x = (np.float32(start).view("uint32") + np.arange(1 << 14, dtype="uint32")).view("float32")
    truth = np.broadcast_to(true_values(reference_of(expression), x), x.shape)
    with mpmath.workprec(200):
        expected = [float(exact(mpmath.mpf(each))) for each in x[::331].tolist()]
    np.testing.assert_allclose(truth[::331], expected, rtol=2.0**-43)


def test_a_bound_with_an_absolute_part():
    def run(x):
        return np.where(abs(x) <= 4, np.sin(x) + np.float32(1e-4), np.nan)

    def failures(atol):
        promise = Promise("sin(x)", (-4, 4), (math.nan, math.nan), rtol=1e-6, atol=atol)
        return swept(Subject("sin(x)", "float32", "record", run, promise)).failures

    assert not failures(1.01e-4) and "exceeds 9.9e-05 + 1e-06 |f(x)|" in failures(0.99e-4)[0]


@pytest.fixture
def small_world(tmp_path, monkeypatch):
    """Shrinks a full sweep to the 2^18 sizes around log's first hard case above 1; the ledgers are new."""
    _sweep.loops()
    monkeypatch.setenv("TVMLITE_CACHE_DIR", str(tmp_path))
    hard = hard_cases("log")
    first = int(hard[hard > 1].view("uint32")[0]) - 1000
    tasks = [
        lambda gauges, start=start: _sweep._walk(range(start, start + 2**14), gauges)
        for start in range(first, first + 2**18, 2**14)
    ]
    monkeypatch.setattr(Sweep, "_tasks", lambda self, dtype: tasks)
    subjects = [library_subject("log", "float32", tier) for tier in ("exact", "fast")]
    monkeypatch.setattr(_subjects, "SWEPT", Ledger(tmp_path / "swept.json", "swept"))
    monkeypatch.setitem(vars(HARD_CASES), "path", tmp_path / "hard.json")
    return subjects, hard[(first <= hard.view("uint32")) & (hard.view("uint32") < first + 2**18)]


def test_an_interrupted_sweep_goes_on_where_it_stopped(small_world, tmp_path):
    subjects, _ = small_world
    calls = itertools.count()

    def interrupt():
        if next(calls) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(run_sweeps([Sweep(subjects, resume=True)], interrupt))
    resumed, afresh = Sweep(subjects, resume=True), Sweep(subjects)
    assert 0 < len(resumed.left()) < len(afresh.left())
    list(run_sweeps([resumed]))
    with thread_limit(1):
        list(run_sweeps([afresh]))
    assert resumed.progress == afresh.progress and resumed.progress[0].found.exhaustive

    assert not Sweep(subjects, resume=True).left()
    assert Sweep([dataclasses.replace(subjects[0], digest="another")], resume=True).left() == range(16)
    for entry in tmp_path.glob("sweeps/*"):
        entry.write_bytes(entry.read_bytes().replace(b'"worst_ulp": 0', b'"worst_ulp": 1'))
    assert Sweep(subjects, resume=True).left() == range(16)


def test_only_a_kernel_that_passed_is_recorded(small_world):
    (exact, fast), hard = small_world
    assert not is_recorded(exact) and not len(hard_cases("log"))
    record(*run_sweeps([Sweep([exact, fast])]))
    assert is_recorded(exact) and is_recorded(fast) and hard_cases("log").tolist() == hard.tolist()
    assert not is_recorded(dataclasses.replace(fast, digest="another"))
    assert not is_recorded(dataclasses.replace(fast, promise=dataclasses.replace(fast.promise, ulps=1)))
    record(*run_sweeps([Sweep([dataclasses.replace(fast, run=np.log2)])]))
    assert is_recorded(exact) and not is_recorded(fast)


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"format": "swept", "version": 2, "entries": {}})])
def test_a_damaged_ledger_is_not_overwritten(text, tmp_path):
    (path := tmp_path / "swept.json").write_text(text)
    with pytest.raises(FormatError, match="restore it"):
        Ledger(path, "swept").update({"a": 1})
    assert path.read_text() == text


def test_a_binary_older_than_the_tables_is_refused(monkeypatch):
    kernel = default_kernel("exp", "float32")
    *others, last = kernel.record.numerator
    changed = dataclasses.replace(kernel.record, numerator=(*others, last / 2))
    monkeypatch.setattr(_subjects, "choose_kernel", lambda *_: dataclasses.replace(kernel, record=changed))
    with pytest.raises(TVMError, match="install tvmlite again"):
        library_subject("exp", "float32", "fast")
