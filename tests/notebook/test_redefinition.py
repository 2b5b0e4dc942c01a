"""A cell that registers something can be run again, and then its new definition is the one in force.

tests/approx/test_define.py has the same for functions of the math library.
"""

import pickle

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay, te, topi
from tvmlite.driver._pipeline import lower
from tvmlite.errors import InputError, TypeCheckError
from tvmlite.ir import Op
from tvmlite.relay.dataflow_pattern import is_op, wildcard

VALUES = np.float32([1, 2])
X = relay.var("x", shape=(2,))


def interpreted(mod):
    return relay.create_executor("debug", mod).evaluate()(VALUES).numpy().tolist()


def test_a_graph_and_a_pattern_from_before_take_the_new_op():
    scale = relay.op.define("again.scale", lambda data: data * 2.0, reference=lambda data: data * 2)
    mod, pattern = tvm.IRModule.from_expr(scale(X) + X), is_op("again.scale")(wildcard())
    built = relay.build(mod)
    assert interpreted(mod) == [3, 6]
    scale = relay.op.define("again.scale", lambda data: data * 3.0, pattern="elemwise")
    rebuilt = relay.build(mod)
    assert interpreted(mod) == rebuilt.run(VALUES)[0].tolist() == [4, 8]
    assert (len(built.lib.function_names()), len(rebuilt.lib.function_names())) == (2, 1)
    assert built.run(VALUES)[0].tolist() == [3, 6]
    assert pattern.match(scale(X))
    assert interpreted(relay.parse(mod.astext())) == interpreted(pickle.loads(pickle.dumps(mod))) == [4, 8]


def test_the_cached_source_does_not_outlive_an_ops_schedule():
    def source(schedule):
        op = relay.op.define("again.scheduled", lambda data: data * 2.0, schedule=schedule)
        return lower(relay.optimize(op(relay.var("x", shape=(64,))))[0]["main"]).code.kernels

    def unroll(sch):
        sch.unroll(sch.get_loops(sch.get_output_blocks(sch.get_block("root"))[0])[0])

    assert source(None) != source(unroll) != source(lambda sch: None)
    assert source(unroll) == source(unroll)


def test_types_from_the_old_op_are_inferred_again():
    graph = -relay.op.define("again.shape", lambda data: data)(X)
    typed = relay.transform.InferType()(mod := tvm.IRModule.from_expr(graph))
    assert graph.checked_type.shape == graph.body.checked_type.shape == (2,)
    relay.op.define("again.shape", lambda data: topi.concatenate([data, data]))
    assert graph.checked_type.shape == graph.body.checked_type.shape == (4,)
    assert graph.body is graph.blocks[0].bindings[-1].var
    assert interpreted(mod) == [-1, -2, -1, -2]
    with pytest.raises(TypeCheckError, match="until an op was defined again"):
        interpreted(typed)  # Its return type is written out.


def test_an_old_call_gains_new_attributes_and_is_refused_for_lost_ones():
    mod = tvm.IRModule.from_expr(relay.op.define("again.attrs", lambda data, a=2.0: data * a)(X))
    interpreted(mod)
    relay.op.define("again.attrs", lambda data, a=2.0, b=1.0: data * a + b)
    assert relay.transform.InferType()(mod)["main"].body.attrs.b == 1
    assert interpreted(mod) == [3, 5]
    relay.op.define("again.attrs", lambda data: data)
    with pytest.raises(TypeCheckError, match="has no attribute 'a'"):
        interpreted(mod)


def test_a_refused_definition_leaves_the_old_one():
    mod = tvm.IRModule.from_expr(relay.op.define("again.kept", lambda data: data * 2.0)(X))
    with pytest.raises(InputError, match="no op pattern"):
        relay.op.define("again.kept", lambda data: data, pattern="elementwise")
    assert interpreted(mod) == [2, 4]


def test_relays_way_can_be_run_again_whole_or_a_rule_at_a_time():
    def legalize_to(factor):
        relay.op.register_legalize("again.relay", lambda attrs, inputs, types: inputs[0] * factor)

    for factor in (2.0, 3.0):
        relay.op.register("again.relay")
        op = Op.get("again.relay")
        assert not op.has_attr("FTVMLegalize")
        op.add_type_rel("Identity")
        op.add_type_rel("Identity")
        legalize_to(factor)
    mod = tvm.IRModule.from_expr(relay.Call(op, [X]))
    assert interpreted(relay.transform.Legalize()(mod)) == [3, 6]
    legalize_to(5.0)
    assert interpreted(relay.transform.Legalize()(mod)) == [5, 10]


def test_a_fast_form_goes_with_the_formula_that_it_fits():
    def with_fit():
        op = relay.op.define("again.fitted", lambda data: topi.exp(data))
        relay.op.register_fast_form("again.fitted", record)
        relay.op.register_fast_form("again.fitted", record)
        return tvm.IRModule.from_expr(op(X))

    record = tvm.approx.fit("exp(x)", (0, 3), rtol=1e-2)
    fast = relay.transform.FastMath()(mod := with_fit())
    assert "approximation_" in str(fast)
    relay.op.define("again.fitted", lambda data: data * 2.0)
    with pytest.raises(InputError, match="run FastMath again"):
        interpreted(fast)
    assert interpreted(relay.transform.FastMath()(mod)) == [2, 4]
    with_fit()
    relay.op.register_compute("again.fitted", lambda attrs, inputs, _: [inputs[0] * 3.0])
    assert interpreted(relay.transform.FastMath()(mod)) == [3, 6]


def test_an_op_whose_compute_is_topis_own_is_still_the_users():
    for compute, expected in ((topi.negative, [-1, -2]), (topi.square, [1, 4]), (topi.negative, [-1, -2])):
        assert interpreted(tvm.IRModule.from_expr(relay.op.define("again.topi", compute)(X))) == expected


@pytest.mark.parametrize(
    "name", ["add", "nn.relu", "call_tir", "call_dps_packed", "tvmlite.silu", "relax.add"]
)
def test_built_in_ops_are_protected(name):
    assert tvm.relax.op.add  # Its aliases come with it.
    with pytest.raises(InputError, match=r"built-in op.*'my\."):
        relay.op.define(name, lambda data: te.compute(data.shape, lambda *i: data[i]))
    with pytest.raises(InputError, match="give a higher level"):
        Op.get(name).set_attr("FTypeRule", print, 0)


def test_passes_config_keys_and_functions_are_replaced():
    log = []
    for version, kind in (("1", str), (2, int)):

        @tvm.transform.register_pass
        @tvm.transform.module_pass(opt_level=0)
        def Again(mod, ctx, version=version):
            log.append((version, ctx.setting("again.key"), tvm.get_global_func("again.func")()))
            return mod

        tvm.transform.register_config("again.key", kind, version)
        tvm.register_func("again.func", lambda version=version: version)
        needy = tvm.transform.module_pass(lambda mod, _: mod, 0, required=["Again"])
        tvm.transform.Sequential([needy])(tvm.IRModule())
    assert log == [("1", "1", "1"), (2, 2, 2)]
