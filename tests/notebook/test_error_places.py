"""A type error shows the user's line, and a wrong name's error shows where the name is."""

import copy
import functools
import math
import pickle
import re
import traceback
from pathlib import Path

import pytest

import tvmlite as tvm
from tvmlite import relax, relay, te, tir
from tvmlite.errors import TVMError, TypeCheckError
from tvmlite.relay.dataflow_pattern import DFPatternCallback, is_op, rewrite, wildcard

TWO, THREE = relay.var("two", shape=(2,)), relay.var("three", shape=(3,))


def marked_part(program):
    """The part of this file that the error points at."""
    with pytest.raises(TypeCheckError) as caught:
        relay.transform.InferType()(tvm.IRModule.from_expr(program))
    place = re.search(r"made at (.*):(\d+):\n    (.*)\n    (.*)", str(caught.value))
    assert place[1] == __file__
    assert Path(__file__).read_text(encoding="utf-8").split("\n")[int(place[2]) - 1].strip() == place[3]
    return "".join(letter for letter, mark in zip(place[3], place[4]) if mark == "^")


@pytest.mark.parametrize(
    ("make", "part"),
    [
        (lambda: relay.exp(TWO * TWO + THREE) - 1.0, "TWO * TWO + THREE"),
        (lambda: ("größer", -relay.nn.dense(TWO, THREE))[1], "relay.nn.dense(TWO, THREE)"),
        (lambda: relay.take(TWO, TWO), "relay.take(TWO, TWO)"),
        (lambda: relay.split(THREE, 2)[0], "relay.split(THREE, 2)"),
        (lambda: relax.op.add(TWO, THREE), "relax.op.add(TWO, THREE)"),
        (lambda: relay.If(TWO, TWO, TWO), "relay.If(TWO, TWO, TWO)"),
        (lambda: relay.Function([TWO], THREE).with_attr("a", 1), "relay.Function([TWO], THREE)"),
    ],
)
def test_a_type_error_marks_the_python_that_made_the_node(make, part):
    assert marked_part(make()) == part


def with_a_longer_input(function):
    """An ill-typed graph, all of whose nodes are rebuilt."""
    return relay.bind(function.body, {function.params[0]: THREE})


@pytest.mark.parametrize(
    ("name", "op"), [("CanonicalizeOps", "add("), ("SimplifyExpr", "reshape(%two"), ("Inline", "bias_add(")]
)
def test_the_place_survives_passes(name, op):
    view = relay.reshape(relay.reshape(TWO, (2, 1)), (1, 2))
    graph = relay.nn.bias_add(view, relay.const([1.0, 2.0]))
    mod = tvm.transform.get_pass(name)(tvm.IRModule.from_expr(graph))
    assert op in str(mod)
    if name == "SimplifyExpr":
        assert marked_part(with_a_longer_input(mod["main"])).endswith("(1, 2))")
    else:
        call = mod["main"].body
        assert marked_part(call.with_children([relay.var("y", shape=(1, 5)), call.args[1]])).startswith(
            "relay.nn.bias_add("
        )


def test_a_node_from_a_users_rule_points_at_the_rule():
    class Careless(DFPatternCallback):
        pattern = is_op("exp")(wildcard())

        def callback(self, pre, post, node_map):
            return post.args[0] * THREE

    assert marked_part(rewrite(Careless(), relay.exp(TWO))) == "post.args[0] * THREE"


def test_a_mistake_in_a_formula_points_into_the_formula():
    @relay.op.define("places.python_exp")
    def python_exp(data):
        return te.compute(data.shape, lambda i: 2.0 * math.exp(data[i]))

    with pytest.raises(TypeCheckError, match=r"failed at .*\n.*math\.exp.*\n +\^{17}\nIt was made"):
        _ = python_exp(TWO).checked_type
    with pytest.raises(TypeCheckError) as caught:
        _ = (TWO + THREE).checked_type
    assert "definition" not in str(caught.value)


class Forgetful(relay.ExprMutator):
    def visit_call(self, call):
        super().visit_call(call)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: relay.Function([relay.var("two", shape=(2,))], -TWO).checked_type, "make the graph again"),
        (lambda: relay.build(relay.var("two", shape=(2,)) + TWO), "make the graph again"),
        (lambda: relay.Function(TWO, -TWO), "in a list"),
        (lambda: Forgetful().visit(relay.exp(-TWO)), "lacks its `return`"),
        (lambda: relay.exp(te.placeholder((2,))), "use topi's"),
        (lambda: relay.op.define(lambda data: data), "goes by its name"),
        (lambda: relay.op.register_gradient(lambda orig, grad: [grad]), "goes by its name"),
        (lambda: is_op(relay.add), "goes by its name"),
        (lambda: tir.Schedule(te.create_schedule(te.compute((2,), lambda i: i).op)), "not a te Schedule"),
    ],
)
def test_a_common_slip_gets_its_own_advice(slip, advice):
    with pytest.raises(TVMError, match=advice):
        slip()


def test_code_without_text_gives_its_line_alone():
    graph = eval(compile("\nTWO + THREE", "<typed in>", "eval"))
    with pytest.raises(TypeCheckError, match=r"made at <typed in>:2\.\n"):
        _ = graph.checked_type


def test_the_place_is_no_part_of_a_program():
    first = relay.Function([TWO], relay.exp(TWO))
    second = relay.Function([TWO], relay.exp(TWO))
    assert tvm.ir.structural_equal(first, second) and tvm.ir.structural_equal(copy.deepcopy(first), second)
    for form in (tvm.ir.structural_hash, pickle.dumps, relay.Expr.astext):
        assert form(first) == form(second)


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("relay.relu", "relay.nn.relu"),
        ("relay.concat", "relay.concatenate"),
        ("relay.pow", "relay.power"),
        ("relay.nn.Linear", "relay.nn.dense"),
        ("relay.softmx", "relay.nn.softmax"),
        ("relay.nn.sigmoid", "relay.sigmoid"),
        ("relay.FoldConstant", "relay.transform.FoldConstant"),
        ("transform.FoldConstant", "relay.transform.FoldConstant"),
        ("relay.transform.register_pass", "tvm.transform.register_pass"),
        ("relay.placeholder", "te.placeholder"),
        ("relay.IRModule", "tvm.IRModule"),
        ("Function", "relay.Function"),
        ("relay.bild", "'build'"),
        ("relay.dataflow_pattern.wildcrd", "'wildcard'"),
        ("relax.relu", "relax.op.nn.relu"),
        ("relax.op.relu", "relax.op.nn.relu"),
        ("topi.relu", "topi.nn.relu"),
        ("te.relu", "topi.nn.relu"),
        ("tir.compute", "te.compute"),
        ("script.relax.nn.exp", "R.exp"),
    ],
)
def test_a_suggestion_looks_in_other_modules(wrong, right):
    with pytest.raises(AttributeError) as caught:
        functools.reduce(getattr, wrong.split("."), tvm)
    printed = "".join(traceback.format_exception_only(caught.value))
    assert re.findall(r"Did you mean:? (\S+)\?", printed) == [right]


@pytest.mark.parametrize(
    ("slip", "right"),
    [
        (lambda: relay.parse_expr("relu(1f)"), "nn.relu"),
        (lambda: relay.parse_expr("nn.tanh(1f)"), "tanh"),
        (lambda: is_op("dnese"), "nn.dense"),
        (lambda: relay.op.get("relax.relu"), "relax.nn.relu"),
        (lambda: relay.build_config(config={"max_depth": 1}), "relay.FuseOps.max_depth"),
    ],
)
def test_a_suggestion_for_text_looks_under_other_prefixes(slip, right):
    with pytest.raises(TVMError, match=f"Did you mean '{right}'"):
        slip()
