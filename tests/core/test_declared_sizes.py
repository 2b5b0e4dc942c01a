"""Sizes that a let, a function or an operator only assumes are checked on every way to a result."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te, topi
from tvmlite.errors import InputError
from tvmlite.relay import transform

PASSES = [
    transform.InferType(),
    transform.Inline(),
    transform.DeadCodeElimination(inline_once=True),
    transform.FoldConstant(),
    transform.ToANormalForm(),
]


def ramp(*shape):
    return np.arange(np.prod(shape), dtype="float32").reshape(shape)


@pytest.fixture(params=PASSES, ids=lambda each: each.info.name)
def program(request):
    def interpreted(body, params="%x: Tensor[(n), float32]"):
        mod = request.param(relay.parse(f"def @main({params}) {{ {body} }}"))
        return relay.create_executor("debug", mod).evaluate()

    return interpreted


@pytest.mark.parametrize(
    "body",
    [
        "let %y: Tensor[(4), float32] = %x; mean(%y)",
        "let %y: (int32, (Tensor[(4), float32],)) = (1, (%x,)); mean(%y.1.0)",
        "let %y: (Tensor[(k), float32], Tensor[(k), float32]) = (ones(shape=[4]), %x); mean(%y.1)",
        "fn (%y: (Tensor[(4), float32],)) { mean(%y.0) }((%x,))",
        "fn (%a: Tensor[(n), float32]) { let %y: Tensor[(4), float32] = %a; mean(%y) }(%x)",
    ],
)
def test_a_declared_size_is_checked(program, body):
    run = program(body)
    assert run(ramp(4)).numpy() == 1.5
    with pytest.raises(InputError, match="n = 6"):
        run(ramp(6))


@pytest.mark.parametrize(("value", "size"), [("%x", 6), ("ones(shape=[3])", 3), ("tile(%x, reps=[2])", 12)])
def test_a_new_name_stands_for_the_values_size(program, value, size):
    run = program(f"let %y: Tensor[(k), float32] = {value}; let %z = ones(shape=[size(k), 2]); %z")
    assert run(ramp(6)).shape == (size, 2)


@pytest.mark.parametrize("prepare", PASSES, ids=lambda each: each.info.name)
def test_an_unnamed_size_stands_for_a_static_one(prepare):
    x, y = relay.var("x", shape=[6]), relay.var("y", shape=[relay.Any()])
    mod = prepare(tvm.IRModule.from_expr(relay.Let(y, x, relay.mean(y))))
    assert relay.create_executor("debug", mod).evaluate()(ramp(6)).numpy() == 2.5


def test_a_name_in_use_is_not_bound_again(program):
    params = "%x: Tensor[(n), float32], %z: Tensor[(m), float32]"
    run = program("let %y: Tensor[(n), float32] = %z; (%x, %y)", params)
    assert [each.shape for each in run(ramp(3), ramp(3))] == [(3,), (3,)]
    with pytest.raises(InputError, match="do not fit"):
        run(ramp(3), ramp(5))


def test_a_declared_size_does_not_stretch_an_axis_of_one(program):
    run = program("let %y: Tensor[(n), float32] = ones(shape=[1]); %y")
    assert run(ramp(1)).shape == (1,)
    with pytest.raises(InputError, match="n = 2"):
        run(ramp(2))


def test_relays_unnamed_sizes_on_lets_compile():
    lets = "let %a: Tensor[(?), float32] = -%x; let %b: Tensor[(?), float32] = %a * %x; %b"
    lib = relay.build(relay.parse(f"def @main(%x: Tensor[(?), float32]) {{ {lets} }}"))
    assert lib.run(ramp(3))[0].tolist() == [0, -1, -4]


def test_binding_a_size_leaves_an_inner_functions_own_name_alone():
    mod = relay.parse("""def @main(%w: Tensor[(n), float32], %x: Tensor[(5), float32]) {
        sum(%w) + fn (%y: Tensor[(n), float32]) { sum(%y) }(%x)
    }""")
    assert relay.create_executor("debug", mod, params={"w": ramp(3)}).evaluate()(ramp(5)).numpy() == 13


def test_an_unnamed_size_from_another_process_is_a_different_size():
    start = "import pickle, sys; from tvmlite import relay; size = relay.Any(); "
    theirs = subprocess.check_output([sys.executable, "-c", start + "print(pickle.dumps(size).hex())"])
    script = start + "print(size == pickle.loads(bytes.fromhex(input())))"
    assert subprocess.check_output([sys.executable, "-c", script], input=theirs).strip() == b"False"
    assert pickle.loads(pickle.dumps(ours := relay.Any())) == ours


@pytest.mark.parametrize(
    ("operator", "reference"),
    [
        (lambda a, b: a + b, np.add),
        (lambda a, b: topi.concatenate([a, b]), lambda a, b: np.concatenate([a, b])),
        (lambda a, b: topi.nn.dense(b, a), lambda a, b: b @ a.T),
    ],
)
def test_a_scheduled_kernel_checks_what_topi_assumed(operator, reference, tmp_path):
    a, b = te.placeholder((2, te.var("n"))), te.placeholder((2, te.var("m")))
    result = operator(a, b)
    tvm.build(te.create_schedule(result), [a, b, result]).export_library(tmp_path / "kernel")
    kernel = tvm.runtime.load_module(tmp_path / "kernel")
    expected = reference(ramp(2, 3), ramp(2, 3))
    kernel(ramp(2, 3), ramp(2, 3), out := np.empty_like(expected))
    np.testing.assert_array_equal(out, expected)
    for other in (2, 4):
        with pytest.raises(InputError, match="do not fit"):
            kernel(ramp(2, 3), ramp(2, other), out)


def test_a_graphs_kernel_checks_its_sizes_when_called_alone():
    library = relay.build(relay.var("x", shape=("n",)) + relay.var("y", shape=("m",))).lib
    with pytest.raises(InputError, match="do not broadcast"):
        library(ramp(4), ramp(2), ramp(4))
