"""A quick run of tests/random_graphs.py, and planted faults that it must find."""

import random
from argparse import Namespace

import campaign
import numpy as np
import pytest
from graph_generator import Graph
from graph_makers import MAKERS
from graph_values import Program, Value
from random_graphs import DETOURS, Campaign, built, check_library, interpreted, ops_in, through_shards

from tvmlite import relay
from tvmlite.codegen import _cython
from tvmlite.driver import _sources
from tvmlite.ir import Op
from tvmlite.passes import _simplify_expr
from tvmlite.relay.dataflow_pattern import wildcard

pytestmark = pytest.mark.filterwarnings("ignore:.* in TVM")


def fuzzer(folder, steps, compile=False, level=3, op=None):
    return Campaign(Namespace(steps=(steps, steps), compile=compile, level=level, op=op, out=folder))


def test_every_built_in_op_has_a_maker():
    built_in = {Op.get(name)._built_in_as for name in Op.list_op_names()} - {""}
    built_in.discard("call_dps_packed")  # It calls Python, and is there only once Relax has been imported.
    made_by_passes = {"dequantize_panels", "unpack_panels", "fast_expression"}
    assert built_in - {name for _, names in MAKERS for name in names} == made_by_passes


def test_passes(tmp_path):
    run = fuzzer(tmp_path, steps=8)
    for seed in range(60):
        run.check(seed)


@pytest.mark.parametrize("detour", DETOURS)
def test_detours(detour):
    for seed in range(3):
        detour(Graph(seed, size=8, small=True), random.Random(seed))


def test_some_outputs_are_sharded():
    assert sum(through_shards(Graph(seed, size=4, small=True)) for seed in range(30)) >= 5


@pytest.mark.parametrize("level", [3, *(pytest.param(n, marks=pytest.mark.thorough) for n in (0, 1, 2, 4))])
def test_compiled(level, tmp_path):
    run = fuzzer(tmp_path, steps=5, compile=True, level=level)
    for seed in run.in_batches(iter(range(6))):
        run.check(seed)
    assert run.counts["graphs with parallel loops"] >= 4


def test_an_error_of_one_part_in_a_thousand_is_outside_most_bounds():
    values = [x for seed in range(20) for x in Graph(seed, size=8, small=True).steps]
    bounded = [x for x in values if not x.is_exact and x.dtype == "float32" and x.arrays[0].any()]
    caught = 0
    for value in bounded:
        try:
            with np.errstate(over="ignore"):
                value.compare(value.arrays[0] * np.float32(1.001), 0, "on purpose")
        except AssertionError:
            caught += 1
    assert caught >= 0.8 * len(bounded) > 20


def test_a_planted_rewrite_is_found_and_shrunk(monkeypatch, tmp_path, capsys):
    """Multiplying by a reciprocal rounds twice, so it is sometimes wrong in the last bit."""

    def by_reciprocal(call):
        x, y = call.args
        return x * relay.power(y, relay.const(-1, "float32")) if y.checked_type.dtype == "float32" else None

    rule = _simplify_expr._Rule(wildcard() / wildcard(), by_reciprocal)
    monkeypatch.setattr(_simplify_expr, "_RULES", [*_simplify_expr._RULES, rule])
    run = fuzzer(tmp_path, steps=20, op="divide")
    assert any(campaign.run([seed], run.check, run.shrunk) for seed in range(50))
    (text,) = tmp_path.glob("*/graph.relay")
    small = relay.parse(text.read_text(encoding="utf-8"))
    assert ops_in(small) == ["divide"]
    assert "divide(" in capsys.readouterr().out

    with np.load(text.with_name("inputs0.npz")) as inputs:
        (right,), (wrong,) = (interpreted(each)(**inputs) for each in (small, relay.optimize(small)[0]))
    assert right.numpy().tobytes() != wrong.numpy().tobytes()


def test_a_planted_fault_in_sharing_a_small_loop_is_found(monkeypatch):
    """The first piece of a loop is left out, but only when there are several threads."""
    write, digest = _cython._Function.line, _sources._compiler_digest()
    monkeypatch.setattr(
        _cython._Function,
        "line",
        lambda function, text: write(function, text.replace("piece >= 0", "piece > 0")),
    )
    monkeypatch.setattr(_sources, "_compiler_digest", lambda: "planted" + digest)
    graph = Program([{}])
    graph.call(relay.negative, Value(relay.var("x", shape=(64, 64)), [np.ones((64, 64), "float32")]))
    with pytest.raises(AssertionError, match="2 threads differ from one"):
        check_library(graph, built(graph))
