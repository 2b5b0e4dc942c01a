import concurrent.futures
import gc
import json
import pickle
import random
import sys
import tracemalloc
import zipfile

import numpy as np
import pytest
import sanitizing

import tvmlite as tvm
from tvmlite import relay
from tvmlite.contrib import graph_executor
from tvmlite.errors import CompileError, FormatError, IndexOutOfRange, InputError, UnsupportedError
from tvmlite.runtime import _aligned, _installed, _native
from tvmlite.runtime._memory import Arena

rng = np.random.default_rng(0)
TABLE = rng.normal(size=(6, 8)).astype("float32")
WEIGHT = rng.normal(size=(8, 8)).astype("float32")


def program():
    x, ids = relay.var("x", shape=("n", 8)), relay.var("input:0", shape=("n",), dtype="int64")
    weight, table = relay.var("weight", shape=(8, 8)), relay.const(TABLE)
    y = x + relay.take(table, ids, axis=0, mode="raise")
    for _ in range(4):
        y = relay.tanh(relay.nn.dense(y, weight))
    positions = relay.strided_slice(relay.zeros((5000,)), [0], x.checked_type.shape[:1]) + ids.astype(
        "float32"
    )
    return relay.Function([x, ids, weight], relay.Tuple([y, relay.reshape(y, -1), x, table, positions]))


def expected(x, ids):
    y = x.astype("float64") + TABLE[ids]
    for _ in range(4):
        y = np.tanh(y @ WEIGHT.T)
    return y


def inputs(n):
    return rng.normal(size=(n, 8)).astype("float32"), rng.integers(0, 6, n)


def check(module, n=5):
    x, ids = inputs(n)
    np.testing.assert_allclose(module.run(x, ids)[0], expected(x, ids), atol=1e-4)


@pytest.fixture(scope="module")
def lib():
    return relay.build(program(), "llvm", params={"weight": WEIGHT})


@pytest.fixture
def exported(lib, tmp_path):
    lib.export_library(path := tmp_path / "a model.tvml")
    return path


def test_one_build_serves_every_size(lib):
    executor = graph_executor.GraphModule(lib["default"](tvm.cpu()))
    for n in (3, 0, 700, 1, 3):
        x, ids = inputs(n)
        executor.run(x=x, **{"input:0": ids})
        np.testing.assert_allclose(executor.get_output(0).numpy(), expected(x, ids), atol=1e-4)
        assert executor.get_output(1).shape == (8 * n,)
        check(lib, n)


def test_run_returns_arrays_that_nothing_else_holds(lib):
    x, ids = inputs(4)
    outputs = [*lib.run(x, ids), *lib.run(x, ids), x]
    assert all(array.flags.writeable for array in outputs)
    assert sum(np.shares_memory(a, b) for a in outputs for b in outputs) == len(outputs)
    np.testing.assert_array_equal(outputs[2], x)
    np.testing.assert_array_equal(outputs[3], TABLE)


def test_any_layout_of_input(lib):
    x, ids = inputs(5)
    misaligned = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1)
    misaligned[...] = x
    read_only = np.frombuffer(x.tobytes(), x.dtype).reshape(x.shape)
    layouts = [misaligned, read_only, x.astype(">f4"), np.asfortranarray(x), np.repeat(x, 2, 1)[:, ::2]]
    executor, want = lib["default"](), lib.run(x, ids)[0]
    for array in (*layouts, x.tolist(), tvm.nd.array(x)):
        np.testing.assert_array_equal(lib.run(array, ids.astype(">i8"))[0], want)
        executor.run(**{"x": array, "input:0": ids})
        np.testing.assert_array_equal(executor.get_output(0).numpy(), want)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda lib, x, ids: lib.run(x.astype("float64"), ids), InputError, r"astype\('float32'\)"),
        (lambda lib, x, ids: lib.run(x[:, :7], ids), InputError, r"\(n, 8\), not \(3, 7\)"),
        (lambda lib, x, ids: lib.run(x, ids[:2]), InputError, "axis 0 of 'x'"),
        (lambda lib, x, ids: lib.run(x, [0.5, 1, 2]), InputError, "int64"),
        (lambda lib, x, ids: lib.run(x), InputError, "input:0"),
        (lambda lib, x, ids: lib.run(x, input_0=ids), InputError, "Did you mean 'input:0'"),
        (lambda lib, x, ids: lib.run(x, [0, 6, 1]), IndexOutOfRange, "index 6 .* size 6"),
        (lambda lib, x, ids: lib.run(*inputs(5001)), InputError, "n = 5001.*5000"),
        (lambda lib, x, ids: lib["default"]().set_input(weight=WEIGHT), InputError, "part of the module"),
        (lambda lib, x, ids: lib["default"]().run(x=x), InputError, "set_input"),
        (lambda lib, x, ids: lib["default"]().get_output(0), InputError, "run"),
        (lambda lib, x, ids: lib["default"]().get_output(9), InputError, "below 5"),
        (lambda lib, x, ids: lib["other"], InputError, "'default'"),
        (lambda lib, x, ids: lib.get_function("fused_nothing"), InputError, "function_names"),
        (lambda lib, x, ids: graph_executor.create("{}", lib), FormatError, "relay.build"),
        (lambda lib, x, ids: relay.build(program(), "cuda"), UnsupportedError, "CPU only"),
        (lambda lib, x, ids: relay.build(program(), "lvm"), InputError, "Did you mean 'llvm'"),
        (
            lambda lib, x, ids: relay.build(program(), "llvm -mtriple=riscv64-linux"),
            UnsupportedError,
            "export",
        ),
        (lambda lib, x, ids: relay.build(program(), params={"wieght": WEIGHT}), InputError, "'weight'"),
        (lambda lib, x, ids: relay.build(program(), params={"weight": x}), InputError, r"\(8, 8\)"),
        (lambda lib, x, ids: relay.create_executor("gragh"), InputError, "'graph'"),
    ],
)
def test_bad_input(lib, call, error, words):
    with pytest.raises(error, match=words):
        call(lib, *inputs(3))
    check(lib)


def test_a_graph_runs_only_with_its_own_library(lib):
    graph = json.loads(lib.get_graph_json()) | {"library": "another"}
    with pytest.raises(InputError, match="different builds"):
        graph_executor.create(json.dumps(graph), lib.lib)


def test_setting_a_parameter_changes_one_executor_only(lib):
    x, ids = inputs(2)
    executor = lib["default"]()
    executor.run(**{"x": x, "input:0": ids})
    executor.set_input(**{name: np.zeros(value.shape, value.dtype) for name, value in lib.params.items()})
    executor.run()
    assert not executor.get_output(0).numpy().any()
    check(lib)


def test_equal_kernels_are_shared_and_dead_buffers_reused(lib):
    assert sum("dense" in name for name in lib.lib.function_names()) == 1
    executor = lib["default"]()
    with tvm.runtime.thread_limit(1):
        executor.run(**dict(zip(("x", "input:0"), inputs(5000))))
    assert executor._session.arena.size < 2.5 * 5000 * 8 * 4  # Of four intermediates, two live at a time.


@pytest.mark.skipif(sanitizing.IS_ON, reason="buffers are allocated apart")
def test_the_arena_never_overlaps_live_regions():
    chooser, arena, live, moments = random.Random(0), Arena(), [], []
    for _ in range(2000):
        if live and chooser.random() < 0.5:
            arena.release(live.pop(chooser.randrange(len(live))))
        else:
            live.append(arena.take(relay.TensorType([chooser.randrange(200)], "float32")))
        moments.append(list(live))
    arena.lay_out(int, 1)
    arrays = {window: np.asarray(window) for windows in moments for window in windows}
    spans = {window: (x.ctypes.data, x.ctypes.data + x.nbytes) for window, x in arrays.items() if x.size}
    start, most = arena.memory.ctypes.data, 0
    for windows in moments:
        held = sorted(spans[window] for window in windows if window in spans)
        edges = [start, *(edge for span in held for edge in span), start + arena.size]
        assert edges == sorted(edges) and all(first % 64 == 0 for first, _ in held)
        most = max(most, sum(stop - first for first, stop in held))
    assert arena.size < 1.5 * most


def test_several_threads_share_a_module(lib):
    cases = [inputs(n) for n in range(500, 540)]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda case: lib.run(*case)[0], cases))
    with tvm.runtime.thread_limit(1):
        for case, result in zip(cases, results):
            np.testing.assert_array_equal(result, lib.run(*case)[0])


def test_changing_shapes_leak_nothing(lib):
    x, ids = inputs(300)

    def run_many(count):
        for step in range(count):
            lib.run(x[: step % 300], ids[: step % 300])

    def traced():
        sys._clear_type_cache()  # It holds the names that NumPy looks up.
        gc.collect()  # It also empties Python's free lists.
        return tracemalloc.get_traced_memory()[0]

    run_many(300)
    tracemalloc.start()
    run_many(300)
    settled = traced()
    run_many(1500)
    grown = traced() - settled
    tracemalloc.stop()
    assert grown < 3000


def test_the_executor_describes_its_inputs(lib):
    executor, (x, _) = lib["default"](tvm.cpu()), inputs(3)
    shapes, dtypes = executor.get_input_info()
    assert (shapes["x"][1], dtypes) == (8, {"x": "float32", "input:0": "int64"})
    assert executor.get_num_inputs() == 2 + len(lib.get_params())
    assert [executor.get_input_index(name) for name in ("input:0", "weight")] == [1, -1]
    with pytest.raises(InputError, match="no value yet"):
        executor.get_input("x")
    executor.set_input(0, x)
    np.testing.assert_array_equal(executor.get_input("x").numpy(), x)


def test_a_local_session_runs_an_uploaded_export(exported):
    session = tvm.rpc.LocalSession()
    session.upload(exported)
    check(session.load_module(exported.name))
    with pytest.raises(UnsupportedError, match="LocalSession"):
        tvm.rpc.connect("board", 9090)


def test_time_evaluator_and_profile(lib):
    executor = lib["default"]()
    executor.set_input(**dict(zip(("x", "input:0"), inputs(2))))
    assert len(executor.module.time_evaluator("run", tvm.cpu(), number=2, repeat=3)().results) == 3
    assert sum("dense" in name for name, _ in executor.profile()) == 4


def test_parameter_files(lib):
    graph, library, params = lib
    saved = tvm.runtime.save_param_dict(params)
    executor = graph_executor.create(graph, library)
    executor.load_params(saved)
    x, ids = inputs(2)
    executor.run(**{"x": x, "input:0": ids})
    np.testing.assert_array_equal(executor.get_output(0).numpy(), lib.run(x, ids)[0])
    odd = tvm.runtime.load_param_dict(
        tvm.runtime.save_param_dict({"../header": np.float16(3), "file": [True]})
    )
    assert {name: value.numpy().tolist() for name, value in odd.items()} == {"../header": 3, "file": [True]}
    with pytest.raises(FormatError, match="damaged"):
        executor.load_params(saved[:-30])


def test_only_a_view_of_an_input_needs_no_kernel():
    x = relay.var("x", shape=(1,))
    with relay.build_config(opt_level=0, disabled_pass=["SimplifyExpr"]):
        lib = relay.build(relay.Tuple([relay.reshape_like(relay.const(7.0), x), relay.squeeze(x)]))
    assert [result.tolist() for result in lib.run([1])] == [[7], 1]
    assert len(lib.lib.function_names()) == 1


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(entries["manifest.json"])
    change(manifest, entries)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (entries | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, data)
    return path


def from_another_cpu(manifest, entries):
    manifest["platform"]["cpu"].append("avx9000")
    manifest["support"] = "tvmlite_0"
    manifest["entries"] = {entry: ["tvmlite_0", "nothing"] for entry in manifest["entries"]}
    entries["binaries/tvmlite_0.so"] = b"this must never be loaded"


def test_export_and_pickle(lib, exported):
    check(tvm.runtime.load_module(exported))
    check(pickle.loads(pickle.dumps(lib)))
    assert [path.name for path in exported.parent.iterdir()] == [exported.name]


def test_an_export_from_another_cpu_or_python_is_recompiled(exported):
    check(tvm.runtime.load_module(rewritten(exported, from_another_cpu)))
    check(tvm.runtime.load_module(rewritten(exported, lambda m, _: m["platform"].update(cpu=[], python="x"))))


def test_an_export_says_why_it_cannot_be_recompiled(exported, monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    check(tvm.runtime.load_module(exported))
    with pytest.raises(CompileError, match=r"avx9000.*no C compiler"):
        tvm.runtime.load_module(rewritten(exported, from_another_cpu))


def test_damaged_and_foreign_files(exported):
    whole = exported.read_bytes()
    weight_at = whole.index(TABLE.tobytes())
    flipped = whole[:weight_at] + b"\xff" + whole[weight_at + 1 :]
    for data in (b"", b"\x7fELF", whole[: len(whole) // 2], whole[:-5], flipped):
        exported.write_bytes(data)
        with pytest.raises(FormatError, match="truncated or damaged"):
            tvm.runtime.load_module(exported)
    exported.write_bytes(whole)
    with pytest.raises(FormatError, match="upgrade"):
        tvm.runtime.load_module(rewritten(exported, lambda manifest, _: manifest.update(version=3)))


def test_a_failed_export_leaves_the_old_file(lib, exported, monkeypatch):
    before = exported.read_bytes()
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        lib.export_library(exported)
    assert (exported.read_bytes(), list(exported.parent.iterdir())) == (before, [exported])


def test_without_a_compiler_build_names_the_interpreter_which_works(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("CC", raising=False)
    with pytest.raises(CompileError, match=r"no C compiler.*interpreter"):
        relay.build(program())
    x, ids = inputs(3)
    result = relay.create_executor("debug").evaluate(program())(x, ids, WEIGHT)[0]
    np.testing.assert_allclose(result.numpy(), expected(x, ids), atol=1e-4)


def test_kernels_installed_for_another_cpu_are_never_imported(monkeypatch):
    monkeypatch.setattr(_installed, "record", lambda old=_installed.record: old() | {"cpu": ["avx9000"]})
    monkeypatch.setenv("CC", "no-such-compiler")
    with pytest.raises(CompileError, match="not built for this CPU"):
        _native._prebuilt.__wrapped__("arrays")


def test_many_small_weights_share_one_allocation_and_keep_their_values(tmp_path):
    rng = np.random.default_rng(0)
    weights = [rng.integers(0, 99, 300_001).astype(dtype) for dtype in ("int8", "float64", "int32", "int64")]
    built = relay.build(relay.Function([], relay.Tuple([relay.const(x, x.dtype.name) for x in weights])))
    built.export_library(tmp_path / "weights.tvml")
    for module in (built, tvm.runtime.load_module(tmp_path / "weights.tvml")):
        stored = [np.asarray(each) for each in module.get_params().values()]
        assert len({id(each.base) for each in stored}) == 1
        assert all(each.ctypes.data % _aligned.ALIGNMENT == 0 for each in stored)
        for got, expected in zip(module.run(), weights, strict=True):
            np.testing.assert_array_equal(got, expected, strict=True)
