"""What a student sees when an object is the value of a cell."""

import functools
import importlib
import inspect
from pathlib import Path

import pytest

import tvmlite as tvm
from tvmlite import relax, relay, te, tir
from tvmlite.relay import dataflow_pattern as patterns
from tvmlite.tir._kinds import KINDS

X = relay.var("x", shape=(2,))
A = te.placeholder((8, 8), name="A")
K = te.reduce_axis((0, 8), "k")
B = te.compute((8,), lambda i: te.sum((A[i, K] + 1.0) * te.exp(A[i, 7 - K]), axis=K), name="B")


def public_classes():
    package = Path(tvm.__file__).parent
    for path in sorted(package.rglob("*.py")):
        name = ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
        if "._" not in name:
            module = importlib.import_module(name)
            yield from filter(inspect.isclass, (getattr(module, each) for each in module.__all__))


def test_no_public_class_keeps_the_default_repr():
    # The kinds of tir only answer isinstance, and the ONNX backend has only class methods.
    classes = [each for each in public_classes() if each not in KINDS.values() and each.__name__ != "Backend"]
    for cls in classes:  # It grows, since functions return private subclasses too.
        classes += [each for each in type.__subclasses__(cls) if cls.__module__.startswith("tvmlite")]
    assert len(classes) > 100
    assert {each for each in classes if each.__repr__ is object.__repr__} == set()


def te_schedule():
    schedule = te.create_schedule(B.op)
    schedule[B].parallel(schedule[B].split(B.op.axis[0], 4)[0])
    return schedule


def tir_schedule():
    sch = tir.Schedule(te.create_prim_func([A, B]))
    sch.split(sch.get_loops(sch.get_block("B"))[0], [2, 4])
    sch.transform_layout("B", ("read", 0), lambda i, j: (j, i))
    return sch


@functools.cache
def built():
    return relay.build(relay.exp(X))


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: relay.split(X, 2), "split(%x"),
        (lambda: relay.nn.relu, "<function relu"),
        (lambda: relay.Sequential([relay.transform.FuseOps()]), "level 0: FuseOps>"),
        (lambda: relay.create_executor("debug", X + X), "<debug executor of @main>"),
        (lambda: relay.create_executor("debug", X + X).evaluate(), "<function main "),
        (lambda: relax.VirtualMachine(built())["default"], "<function default "),
        (relay.ExprMutator, "ExprMutator, which has visited 0 nodes"),
        (relay.ScopeBuilder, "no lets"),
        (relax.BlockBuilder, "no functions"),
        (lambda: relay.exp(X).blocks[0], "= exp(%x)"),
        (lambda: relax.VirtualMachine(built()), "machine for default"),
        (built, "(x: Tensor[(2), float32]) -> (output"),
        (lambda: built()["default"](), "<graph executor (x: "),
        (lambda: built().lib, "1 kernel: tvmgen_default_fused_exp"),
        (lambda: built().lib["fused_exp"], "fused_exp(Tensor[(2), float32], out Tensor[(2), float32])"),
        (lambda: A.op, "<placeholder A: Tensor[(8, 8), float32]>"),
        (lambda: B.op, "B[i] = sum((A[i, k] + 1.0) * exp(A[i, "),
        (te_schedule, "<stage B: parallel i.outer, i.inner, k>"),
        (tir_schedule, "sch.split("),
        (lambda: tir_schedule().trace.insts, "<step split(<loop i>"),
        (tir.Trace, "No steps"),
        (lambda: tir.TensorIntrin(*[te.create_prim_func([A, B])] * 2), "intrinsic on (A: "),
        (lambda: tvm.approx.fit("exp(x)", (0, 3), rtol=1e-2), "of exp(x), fitted on [0, 3]: degrees"),
        (tvm.instrument.PassTimingInstrument, "PassTimingInstrument"),
        (tvm.rpc.LocalSession, "local session in"),
    ],
)
def test_a_repr_says_what_it_is(make, expected):
    text = repr(make())
    assert expected in text and "object at 0x" not in text


def test_a_pattern_prints_as_python_that_makes_it():
    text = "(is_op('add')(wildcard().has_dtype('int8'), is_constant()) | is_tuple([is_var('x')]))"
    assert repr(eval(text, vars(patterns))) == text


def test_a_repr_is_short_but_printing_is_whole(capsys):
    def doubled(value, times):
        return functools.reduce(lambda x, _: x + x, range(times), value)

    inputs = [relay.var(f"input{number}", shape=(2,)) for number in range(1000)]
    graph = doubled(relay.concatenate(inputs, 0), 1000)
    mod, stages = tvm.IRModule.from_expr(graph), doubled(A, 210)
    programs = (graph, mod, mod["main"], te.create_prim_func([A, stages]))
    others = (doubled(A[0, 0], 5000), doubled(patterns.wildcard(), 5000), te.create_schedule(stages.op))
    for each in (*programs, *others):
        lines = repr(each).split("\n")
        assert len(lines) <= 201 and max(map(len, lines)) <= 400
    assert all(len(str(each).split("\n")) > 1000 and "more lines" in repr(each) for each in programs)
    graph.show()
    assert capsys.readouterr().out == f"{graph}\n"


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (lambda: relay.exp(X), "exp(%x)"),
        (lambda: relay.split(X, 2), "split(%x"),
        (lambda: relay.Function([X], relay.exp(X)), "R.exp(x)"),
        (lambda: tvm.IRModule.from_expr(X + relay.var("y", shape=(3,))), "add(%x, %y)"),
        (lambda: te.create_prim_func([A, B]), "T.exp("),
        (te_schedule, "T.parallel(2)"),
        (tir_schedule, "sch.split("),
        (lambda: tir_schedule().trace, "sch.split("),
    ],
)
def test_a_program_can_be_shown(make, expected, capsys):
    make().show()
    assert expected in capsys.readouterr().out


def test_a_constant_shows_its_values():
    assert repr(relay.const([1.5, 2.0])) == "constant Tensor[(2), float32]\n[1.5 2. ]"
