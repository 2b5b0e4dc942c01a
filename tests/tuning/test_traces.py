import json

import pytest
from tuning.loop_programs import assert_same_bits, product

from tvmlite import ir, te, tir
from tvmlite.errors import FormatError, ParseError, ScheduleError

FUNCTION = product(rows=te.var("n rows"), relu=True)
STEPS = """\
b0 = sch.get_block("C", func_name="main")
v1 = sch.sample_categorical(candidates=[2, 4], probs=[0.5, 0.5], decision=1)
sch.transform_layout(b0, ("write", 0), lambda i0, i1: ((i1 // v1), i0, i1 % v1))
l2, l3, l4 = sch.get_loops(b0)
v5, v6 = sch.sample_perfect_tile(l3, n=2, max_innermost_factor=16, decision=[4, 3])
l7, l8 = sch.split(l3, factors=[v5, v6])
l9, l10 = sch.split(l2, [None, te.min(te.var("n rows") + 1, 4)])
sch.reorder(l7, l4, l8)
sch.annotate(l7, "note", [2*v6, -1.5, float("inf"), "it's", "a\\nb"])
b11, = sch.get_consumers(b0)"""


def scheduled():
    sch = tir.Schedule(FUNCTION)
    exec(STEPS, {"sch": sch, "te": te})
    return sch


def test_a_trace_prints_as_the_python_that_made_it():
    assert str(scheduled().trace) == STEPS
    assert_same_bits(scheduled(), FUNCTION, **{'"n rows"': 5})


def test_a_trace_replays_directly_and_through_json():
    trace = (sch := scheduled()).trace
    direct, stored, text = (tir.Schedule(FUNCTION) for _ in range(3))
    trace.apply_to_schedule(direct, remove_postproc=False)
    tir.Trace.apply_json_to_schedule(trace.as_json(), stored)
    tir.Trace.apply_json_to_schedule(json.dumps(trace.as_json()), text)
    for each in (direct, stored, text):
        assert str(each.trace) == STEPS
        ir.assert_structural_equal(each.mod, sch.mod)


def test_another_decision_reaches_the_steps_after_it():
    sch = tir.Schedule(function := product())
    j = sch.get_loops("C")[1]
    _, inner = sch.split(j, sch.sample_perfect_tile(j, 2, decision=[2, 6]))
    sch.split(inner, sch.sample_perfect_tile(inner, 2, decision=[2, 3]))
    first, second = sch.trace.decisions
    assert sch.trace.get_decision(second) == [2, 3]
    sch.trace.with_decision(first, [3, 4], remove_postproc=True).apply_to_schedule(
        other := tir.Schedule(function)
    )
    assert list(other.trace.decisions.values()) == [[3, 4], [1, 4]]
    assert [other.get(loop).extent for loop in other.get_loops("C")] == [8, 3, 1, 4, 6]
    with pytest.raises(ScheduleError, match="only a sampling step"):
        sch.trace.with_decision(sch.trace.insts[0], 1)

    drawn = set()
    for seed in range(8):
        tir.Trace(sch.trace.insts, {}).apply_to_schedule(other := tir.Schedule(function, seed=seed))
        drawn.add(str(other.trace))
    assert len(drawn) > 2


def test_a_sampled_loop_is_not_confused_with_the_loop_that_it_happened_to_be():
    sch = tir.Schedule(function := product(relu=True))
    i, _ = sch.get_loops("D")
    sch.compute_at("C", sch.sample_compute_location("C", decision=0))
    sch.unroll(i)
    (step,) = sch.trace.decisions
    sch.trace.with_decision(step, 1).apply_to_schedule(other := tir.Schedule(function))
    assert [other.get(loop).kind for loop in other.get_loops("D")] == ["unrolled", "serial"]


def test_a_replay_that_fails_names_its_step_and_takes_none():
    sch = tir.Schedule(product(relu=True))
    sch.fuse(*sch.get_loops("C")[:2])
    sch.get_loops("D")
    other = tir.Schedule(product())
    with pytest.raises(ScheduleError, match=r'step 3 of the trace, `l4, l5 = sch.get_loops\("D"\)`'):
        sch.trace.apply_to_schedule(other)
    assert other.trace.insts == [] and len(other.get_loops("C")) == 3


@pytest.mark.parametrize(
    "line, error, message",
    [
        ("import os", ParseError, "one call"),
        ("sch.get_block(print('run'))", ParseError, "not a constant"),
        ("sch.get_block('C').x()", ParseError, "one call"),
        ("sch.unroll(l9)", ParseError, "no earlier step defines l9"),
        ("sch.split(l0, [2**99])", ParseError, "not a constant"),
        ("sch.split(l0, ['a' * 9])", ParseError, "not a whole number"),
        ("sch.split(l0, [99999999999 * 99999999999])", ParseError, "numbers up to"),
        (
            f"sch.split(l0, [{'*'.join(f'(te.var({str(n)!r}) + 1)' for n in range(40))}])",
            ParseError,
            "factors",
        ),
        ("sch.split(l0, " + "[" * 500 + "]" * 500 + ")", ParseError, "nested"),
        ("sch.split(l0, [" + "-" * 9000 + "1])", ParseError, "nested"),
        (" " * 20_000, ParseError, "at most 10,000 characters"),
        ("x = sch.get_block('C')", ParseError, "starts with b"),
        ("sch.__init__(1)", ScheduleError, "no such step"),
        ("sch.splt(l0, [2, 4])", ScheduleError, "Did you mean 'split'"),
        ("sch.split(l0)", ScheduleError, "cannot take these arguments"),
        ("l3, l4, l5 = sch.split(l0, [2, 4])", ScheduleError, "here it returns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_steps(line, error, message):
    data = {"version": 1, "steps": ["l0, l1, l2 = sch.get_loops('C')", line]}
    with pytest.raises(error, match=f"step 2 of the trace.*{message}"):
        tir.Trace.apply_json_to_schedule(data, tir.Schedule(product()))


@pytest.mark.parametrize(
    "data, message",
    [
        ("{", "JSON"),
        ([[], []], "TVM's own"),
        ({"version": 1, "steps": [1]}, "as_json"),
        ({"version": 2}, "upgrade"),
    ],
)
def test_bad_json(data, message):
    with pytest.raises(FormatError, match=message):
        tir.Trace.apply_json_to_schedule(data, tir.Schedule(product()))
