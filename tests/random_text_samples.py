"""Valid texts in each format, for random_text.py to damage."""

import functools
import json
import random
import re
from collections import Counter
from pathlib import Path

import random_loops
import random_programs
import random_schedules
from backend.test_every_op import CASES, each_array
from tuning.loop_programs import product

from tvmlite import IRModule, relay, te, tir
from tvmlite.errors import TVMError
from tvmlite.ir import Op
from tvmlite.mathlib._definitions import DEFINITIONS

RELAY = """
size $0 = max(floordiv(n + 1, 2), 2*m - 3);
def @main(%x: Tensor[(n, m), float32], %pair: (Tensor[($0, ?), int64], bool), Primitive=1, note=["a", None]) {
  let %f = fn (%y: Tensor[(k, m), float32]) -> Tensor[(k, m), float32] { -%y * 0.5f + 1.0 }; // A remark.
  %0 = %f(%x) /* another */;
  %1 = if (%pair.1) { %0 } else if (sum(%x) >= 0f == True) { @twice(%0) } else { %x };
  (reshape(%1, newshape=[size(n*m)]), split(%pair.0, indices_or_sections=[1], axis=1).0, (255u8,), ())
}
def @twice(%"a b": Tensor[(p, q), float32]) { %"a b" + %"a b" }
"""

LOOPS = """
from tvmlite.script import tir as T
rows = 2 ** 2
@T.prim_func
def f(a: T.handle, B: T.Buffer((rows, "m + 1"), "int32")):
    T.func_attr({"x": [1, 0.5, "y"]})
    n = T.int64()
    A = T.match_buffer(a, (n, 4), "float32")
    assert 4 <= n and m < 9, "short"
    Y = T.alloc_buffer((4,), scope="local")
    for i, k in T.grid(4, n):
        with T.block("Y"):
            vi, vk = T.axis.remap("SR", [i, k])
            T.where(k < 9)
            T.reads(A[vk, 0:4])
            R = T.match_buffer(A[vk, 0:4], (4,))
            with T.init():
                Y[vi] = T.float32(0)
            Y[vi] += T.exp(R[vi]) * T.Cast("float32", B[vi, 0])
    total: T.float32 = 0.0
    for i in T.unroll(1, 4, annotations={"note": 1}):
        t = T.call_pure_extern("float32", "fast_exp_f32", Y[i])
        total += t if t > 1 else -t
        if t > 1 and i % 2 == 0:
            B[i, 0] = T.if_then_else(total < 2, T.max(i, 2), -1)
        else:
            B[i, 0], B[0, m] = B[0, m] >> 1, B[i, 0] // 3
"""

RELAX = """
@I.ir_module
class Module:
    I.module_attrs({"origin": "test"})

    @T.prim_func
    def double(A: T.Buffer(("k",), "float32"), B: T.Buffer(("k",), "float32")):
        for i in range(k):
            B[i] = A[i] * 2

    @R.function
    def main(x: R.Tensor(("n",), "float32"), flag: R.Tensor((), "bool")) -> R.Tuple(R.Tensor, R.Tensor):
        n = T.int64()
        cls = Module
        with R.dataflow():
            y = R.call_tir(cls.double, (x,), out_sinfo=R.Tensor((n,), "float32"))
            twice: R.Tensor((2 * n,), "float32") = R.concat((x, R.erf(y)))
            rows = R.reshape(cls.squash(twice), R.shape([2, n]))
            top, bottom = R.split(rows, 2)
            R.output(top, bottom)
        if flag:
            chosen = top * 2.0
        else:
            chosen = R.nn.relu(bottom) + R.const([1], "float32")
        return chosen, R.call_dps_packed("f", (x,), R.Tensor((n // 2, 3), "int8"))

    @R.function(private=True)
    def squash(y: R.Tensor(("2 * n",), "float32")):
        R.func_attr({"note": [1, "two"]})
        return R.tanh(y)
"""

TRACE = """\
b0 = sch.get_block("C", func_name="main")
v1 = sch.sample_categorical(candidates=[2, 4], probs=[0.5, 0.5], decision=1)
sch.transform_layout(b0, ("write", 0), lambda i0, i1: ((i1 // v1), i0, i1 % v1))
l2, l3, l4 = sch.get_loops(b0)
v5, v6 = sch.sample_perfect_tile(l3, n=2, max_innermost_factor=16, decision=[4, 3])
l7, l8 = sch.split(l3, factors=[v5, v6])
l9, l10 = sch.split(l2, [None, te.min(te.var("n") + 1, 4)])
sch.annotate(l7, "note", [2*v6, -1.5, float("inf"), "it's"])
sch.unannotate(l7, "note")
b11, = sch.get_consumers(b0)
l12 = sch.sample_compute_location(b0, decision=-1)
sch.compute_at(b0, l12)"""

FORMULAS = [
    *(definition.expression for definition in DEFINITIONS.values()),
    "0.5*x*(1 + tanh(sqrt(2/pi)*(x + 0.044715*x^3)))",
    "max(min(x, 6), 0) * abs(sin(x)/x)  # A remark.\n + 2**-x",
    "(24*x)^0.25 - log10(e^x + 1e-3) / cot(gelu(silu(x)))",
    "12^(x + 1/3) * 12^-x + exp(0.5*log(18))",
]

EQUATIONS = ["ij,jk->ki", "...a, ...a", "aa,b...->...", "iJ , Jk -> ", "...,...->..."]


@functools.cache
def one_call_of_each_op():
    """Modules whose first size is symbolic, if the op allows."""

    def module(case, first):
        def var(x):
            return relay.var("x", shape=[first or x.shape[0], *x.shape[1:]] if x.ndim else (), dtype=x.dtype)

        args = each_array(var, case.operands("float32" if "float32" in case.dtypes else case.dtypes[0]))
        args = [relay.Tuple(x) if isinstance(x, list) else x for x in args]
        return IRModule.from_expr(relay.Call(Op.get(case.name), args, case.attrs))

    cases = {case.name: case for case in CASES}.values()
    with_attrs = [case for case in cases if Op.get(case.name).attr_defaults]
    return [module(case, first) for case in [*with_attrs, *[*cases][::8]] for first in (None, "n")]


def _with_every_attribute(module):
    """The printer leaves out those that have their defaults, where they could not be damaged."""
    call = module["main"].body
    head, _, line = module.astext().rpartition(f"{call.op_name}(")
    operands = [word.strip() for word in line.split(")")[0].split(",") if "%" in word]
    attrs = [f"{name}={json.dumps(value)}" for name, value in call.attrs.items()]
    listed = ", ".join(operands + attrs).replace("null", "None").replace("Infinity", "inff")
    return f"{head}{call.op_name}({listed})\n}}\n"


@functools.cache
def _relay_program(number):
    stored = Path(__file__).with_name("text") / "sample_0_0_5.relay"
    return (
        [RELAY, stored.read_text()][number] if number < 2 else random_programs.random_module(number).astext()
    )


def relay_text(rng):
    if rng.random() < 0.7:
        return _with_every_attribute(rng.choice(one_call_of_each_op()))
    return _relay_program(rng.choice([0, 0, 1, rng.randrange(100)]))


@functools.cache
def _scheduled(number):
    """A function, and a schedule of it."""
    if number == 0:
        return (function := product(te.var("n"), relu=True)), tir.Schedule(function)
    case = random_schedules.Case(number).schedule(Counter(), interprets=False)
    return case.original, case.sch


@functools.cache
def _loop_function(number):
    if number % 4:
        return random_loops.random_function(random.Random(number)).script()
    return _scheduled(number)[1].mod["main"].script()


def loop_script(rng):
    return LOOPS if rng.random() < 0.5 else _loop_function(rng.randrange(100))


@functools.cache
def _graph_script(number):
    try:
        script = one_call_of_each_op()[number].script()
    except TVMError:  # The op needs a number for that size.
        return RELAX
    return re.sub(
        r"(?<=gv): .*?(?= = )| -> .*(?=:)", "", script
    )  # Declared results would refuse most changes.


def relax_script(rng):
    return RELAX if rng.random() < 0.25 else _graph_script(rng.randrange(len(one_call_of_each_op())))


def trace(rng):
    """Its text, and the function that it is for."""
    function, sch = _scheduled(number := rng.choice([0, rng.randrange(100), rng.randrange(100)]))
    return str(sch.trace) if number else TRACE, function


def formula(rng):
    return rng.choice(rng.choice([FORMULAS, FORMULAS[-4:]]))
