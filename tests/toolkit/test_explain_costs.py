"""What explain says of memory, work and time, for graphs and for loops."""

import itertools

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te, tir
from tvmlite.errors import InputError
from tvmlite.explain._roofline import Roofline
from tvmlite.runtime import GraphExecutor


def only_kernel(program, *arguments, **options):
    (kernel,) = relay.explain(program, *arguments, compile=False, **options).kernels
    return kernel


def network(rows="n"):
    x, w = relay.var("x", shape=(rows, 24)), relay.var("w", shape=(24, 24))
    hidden = relay.nn.dense(relay.abs(x), w)
    return relay.Function([x, w], relay.nn.dense(relay.nn.dense(hidden, w), w) + relay.sum(hidden, axis=0))


def test_the_memory_plan_is_the_executors():
    inputs = {"x": np.ones((100, 24), "float32"), "w": np.ones((24, 24), "float32")}
    memory = relay.explain(network(), compile=False, inputs=inputs).memory
    executor = relay.build(network())["default"]()
    executor.run(**inputs)
    arena = executor._session.arena
    places = [(x.ctypes.data - arena.memory.ctypes.data, x.nbytes) for x in map(np.asarray, arena._windows)]
    assert [(x.offset, x.bytes) for x in memory.buffers] == places and memory.bytes == arena.size
    assert [(x.first, x.last) for x in memory.buffers if not x.is_scratch] == [(1, 2), (2, 4), (3, 5), (4, 5)]
    for a, b in itertools.combinations(memory.buffers, 2):
        assert a.last < b.first or a.offset + a.bytes <= b.offset or b.offset + b.bytes <= a.offset
    in_use = [sum(x.bytes for x in memory.buffers if x.first <= n <= x.last) for n in range(1, 6)]
    assert max(in_use) == memory.live_bytes <= memory.bytes < memory.unshared_bytes


a, b = relay.var("a", shape=(10, 30)), relay.var("b", shape=(21, 30))
image, filters = relay.var("image", shape=(1, 3, 9, 9)), relay.var("filters", shape=(5, 3, 3, 3))


@pytest.mark.parametrize(
    "program, operations, elements",
    [
        (a * a + a, 2 * 300, 300 + 300),
        (-relay.nn.dense(a, b), 2 * 210 * 30 + 210, 300 + 630 + 210),
        (relay.nn.conv2d(image, filters), 2 * 5 * 49 * 27, 243 + 135 + 5 * 49),
        (relay.sum(a, axis=1), 300, 300 + 10),
        (relay.concatenate([a, b], 0), 0, 2 * 930),
        # Only what is read counts.
        (relay.take(b, relay.var("row", shape=(2,), dtype="int32"), axis=0), None, 60 + 2 + 60),
        (relay.strided_slice(a * a, [0], [2]), 60, 60 + 60),
    ],
)
def test_work_is_what_the_formula_takes(program, operations, elements):
    kernel = only_kernel(program)
    assert kernel.bytes == 4 * elements and operations in (None, kernel.operations)


def test_a_function_counts_as_the_steps_inside_it():
    exact, fast = (only_kernel(exp(a)).operations / 300 for exp in (relay.exp, relay.fast_exp))
    assert 10 < fast < exact < 60 and only_kernel(relay.exp(a.astype("float64"))).operations == 300


def test_calls_at_different_sizes_are_added_up():
    y = relay.var("x", shape=(1, 1, "h", "w"))
    for _ in range(3):
        y = relay.nn.max_pool2d(y, (2, 2), (2, 2))
    report = relay.explain(y, compile=False, inputs={"x": np.zeros((1, 1, 32, 16), "float32")})
    assert report.sizes == {"h": 32, "w": 16} and max(kernel.calls for kernel in report.kernels) > 1
    assert sum(kernel.operations for kernel in report.kernels) == 512 + 128 + 32


def test_sizes_that_no_input_gives_are_assumed_and_stated():
    x, y = relay.var("x", shape=("n", "m")), relay.var("y", shape=("n",))
    report = relay.explain(relay.sum(x, 1) + y, compile=False, inputs={"y": [1, 2, 3]})
    assert report.sizes == {"n": 3, "m": 64} and "assumed that m = 64" in report.text()
    assert relay.explain(relay.reshape(y, (2, 4)) * 2.0, compile=False).sizes == {"n": 8}
    report = relay.explain(relay.reshape(y, (7,)) * 2.0, compile=False)
    assert report.memory is None and "give inputs" in report.text() and "give inputs" in report.html()


@pytest.mark.parametrize(
    "inputs, message",
    [
        ({"xx": 1}, "no input 'xx'"),
        ({"x": np.ones((2, 3), "float32")}, "must have shape"),
        ([1], "dict of arrays"),
    ],
)
def test_bad_inputs(inputs, message):
    with pytest.raises(InputError, match=message):
        relay.explain(network(), compile=False, inputs=inputs)


def test_times_are_placed_under_the_roofs(monkeypatch):
    roofs = Roofline(
        peak=1e9, bandwidth=1e9, footprint=1, memory_bandwidth=1e8, cache_bandwidth=1e10, threads=1
    )
    monkeypatch.setattr("tvmlite.explain._costs.roofline_for", lambda footprint: roofs)
    monkeypatch.setattr("tvmlite.explain._report._add_remarks", lambda *_: None)
    monkeypatch.setattr(GraphExecutor, "profile", lambda *_: [("", n * 1e-3) for n in range(1, 6)])
    report = relay.explain(network(), inputs={"x": np.ones((100, 24), "float32")})
    absolute, product = report.kernels[:2]
    assert [group.seconds for group in report.groups] == pytest.approx([0.001, 0.002, 0.003, 0.004, 0.005])
    assert (absolute.bound, absolute.share_of_roof) == ("bandwidth", pytest.approx(2 * 9600 / 1e9 / 0.001))
    assert (product.calls, product.seconds) == (2, pytest.approx(0.005))
    assert (product.bound, product.share_of_roof) == (
        "arithmetic",
        pytest.approx(4 * 2400 * 24 / 1e9 / 0.005),
    )
    assert "A run takes 15 ms" in report.summary


@pytest.mark.thorough
def test_made_up_indices_stay_in_range_and_given_ones_are_checked():
    table, row = relay.var("table", shape=(1, 4)), relay.var("row", shape=(2,), dtype="int32")
    program = relay.take(table, row, axis=0, mode="fast")
    assert relay.explain(program).kernels[0].seconds > 0
    report = relay.explain(program, inputs={"row": [0, 7]})
    assert report.roofline is None and "index 7 is out of range" in report.text()


def test_a_huge_program_is_explained_but_not_run(monkeypatch):
    monkeypatch.setattr("tvmlite.explain._report._add_remarks", lambda *_: None)
    report = relay.explain(relay.abs(relay.var("x", shape=(10**6, 10**6))))
    assert report.kernels[0].bytes == 8 * 10**12 and report.kernels[0].seconds is None
    assert "Give inputs to run it" in report.cost_note


@pytest.mark.parametrize(
    ("combine", "dtype"),
    [(relay.power, "float32"), (relay.divide, "int64"), (lambda a, b: relay.tan(a * b), "float64")],
)
def test_a_program_of_minutes_in_slow_operations_is_not_run(combine, dtype, monkeypatch):
    monkeypatch.setattr("tvmlite.explain._report._add_remarks", lambda *_: None)
    a, b = relay.var("a", shape=(50_000, 1), dtype=dtype), relay.var("b", shape=(50_000,), dtype=dtype)
    report = relay.explain(relay.sum(combine(a, b), axis=1))
    assert report.roofline is None and "Give inputs to run it" in report.cost_note


def matmul():
    left, right = te.placeholder((20, 30), name="A"), te.placeholder((30, 40), name="B")
    k = te.reduce_axis((0, 30), "k")
    return [
        left,
        right,
        te.compute((20, 40), lambda i, j: te.sum(left[i, k] * right[k, j], axis=k), name="C"),
    ]


def test_every_form_of_loops_has_the_same_work():
    tensors = matmul()
    by_te = te.create_schedule(tensors[2].op)
    by_te[tensors[2]].split(tensors[2].op.axis[1], factor=16)
    by_tir = tir.Schedule(function := te.create_prim_func(tensors))
    by_tir.split(by_tir.get_loops(by_tir.get_block("C"))[1], [None, 16])
    forms = [(function,), (tvm.lower(function),), (by_te, tensors), (by_tir,), (by_tir.mod,)]
    kernels = [only_kernel(*form) for form in forms]
    assert {(x.operations, x.bytes) for x in kernels} == {(2 * 20 * 30 * 40, 4 * (600 + 1200 + 800))}
    assert ["sch.split(" in x.trace for x in kernels] == [False, False, True, True, False]
    assert kernels[3].source in tvm.build(by_tir.mod).get_source()


def test_the_passes_over_loops_are_reported():
    report = relay.explain(te.create_prim_func(matmul()), compile=False)
    assert [(x.ran, x.rule) for x in report.passes if x.name == "FastMath"] == [(False, "level")]
    assert any("T.block" in line for x in report.passes if x.name == "RemoveBlocks" for line in x.diff)
    with relay.build_config(required_pass=["FastMath"]):
        names = [x.name for x in relay.explain(te.create_prim_func(matmul()), compile=False).passes]
    assert names.count("FastMath") == 1 and "RemoveBlocks" in names


@pytest.mark.thorough
def test_timing_leaves_the_callers_arrays_alone():
    result = np.zeros((20, 40), "float32")
    report = relay.explain(te.create_prim_func(matmul()), inputs={"C": result})
    assert report.kernels[0].seconds > 0 and report.roofline.peak > 0 and not result.any()


def test_mistakes_with_loops():
    tensors = matmul()
    with pytest.raises(InputError, match="list of tensors"):
        relay.explain(te.create_schedule(tensors[2].op))
    with pytest.raises(InputError, match="inputs="):
        relay.explain(te.create_prim_func(tensors), {"A": np.ones((20, 30))})
    with pytest.raises(InputError, match="tuned is for graphs"):
        relay.explain(te.create_prim_func(tensors), tuned="tuned.json")
