"""Users' passes in the build, and the warning for a required pass that is in no pipeline."""

import warnings

import numpy as np
import pytest

import tvmlite as tvm
from tvmlite import relay
from tvmlite.errors import InputError
from tvmlite.ir.transform import PassContext, PassWarning, Sequential, module_pass

X = relay.var("x", shape=(2,))
MOD = tvm.IRModule.from_expr(relay.exp(X))


@relay.transform.function_pass(opt_level=3)
def DoubleByLet(func, mod, ctx):
    y, z = relay.var("y"), relay.var("z", shape=(2,))
    return relay.Function(func.params, relay.Let(y, func.body, relay.Function([z], z + z)(y)))


def test_added_passes_run_at_their_places_in_the_order_given():
    class Log:
        def on_decision(self, info, runs, rule):
            log.extend([info.name] * (rule != "prerequisite"))

    places = [
        "after FuseOps",
        "before Legalize",
        "after FoldConstant",
        "before FoldConstant",
        "before Legalize",
    ]
    log, added = [], [(place, module_pass(lambda mod, _: mod, 0, str(n))) for n, place in enumerate(places)]
    with PassContext(config={"relay.add_pass": added}, instruments=[Log()]):
        relay.optimize(MOD)
    log = [name for name in log if name.isdigit() or name in ("Legalize", "FoldConstant", "FuseOps")]
    assert [log[:5], log[-4:]] == [
        ["1", "4", "Legalize", "3", "FoldConstant"],
        ["FoldConstant", "2", "FuseOps", "0"],
    ]


@pytest.mark.parametrize(
    ("place", "required", "disabled"),
    [
        ("before FuseOps", [], []),
        ("before FuseOps", ["DoubleByLet"], []),
        ("before FuseOps", ["DoubleByLet"], ["FuseOps"]),
        ("after FuseOps", ["DoubleByLet"], []),
    ],
)
def test_an_added_pass_is_gated_and_what_it_makes_is_compiled(place, required, disabled):
    config = {"relay.add_pass": [(place, DoubleByLet)]}
    with warnings.catch_warnings(action="error"), PassContext(0, required, disabled, config=config):
        built = relay.build(MOD)
    assert built.run(np.float32([0, 0]))[0].tolist() == [2 if required else 1] * 2


@pytest.mark.parametrize("place", ["before Legalize", "before FuseOps", "after FuseOps"])
def test_an_added_pass_may_make_groups_and_global_functions(place):
    @module_pass(opt_level=0)
    def Wrap(mod, ctx):
        y, z = relay.var("y", shape=(2,)), relay.var("z", shape=(2,))
        mod["helper"] = relay.Function([z], relay.Function([y], -(y + y)).with_attr("Primitive", 1)(z))
        mod["main"] = mod["main"].with_body(mod.get_global_var("helper")(mod["main"].body))
        return mod

    with PassContext(config={"relay.add_pass": [(place, Wrap)]}):
        built = relay.build(MOD)
    assert len(built.lib.function_names()) == 2
    assert built.run(np.float32([0, 0]))[0].tolist() == [-2, -2]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (("before FuseOp", DoubleByLet), "Did you mean 'before FuseOps'"),
        (DoubleByLet, "pairs of a place and a pass"),
        (("before FuseOps", relay.transform.DefuseOps), "call it"),
    ],
)
def test_a_bad_entry_is_explained(entry, message):
    with pytest.raises(InputError, match=message), PassContext(config={"relay.add_pass": [entry]}):
        relay.optimize(MOD)


@pytest.mark.parametrize("name", ["DoubleByLet", "ToANormalForm"])
def test_a_required_pass_in_no_pipeline_warns_once_with_the_way_out(name):
    with pytest.warns(PassWarning, match=rf"'{name}' did not run.*relay\.add_pass") as caught:  # noqa: SIM117
        with PassContext(required_pass=[name]):
            relay.optimize(MOD)
            relay.optimize(MOD)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("pipeline", [DoubleByLet, Sequential([Sequential([DoubleByLet])])])
def test_a_required_pass_may_run_anywhere_in_the_block(pipeline):
    required = ["DoubleByLet", "FastMath", "TrimLoops"]
    with warnings.catch_warnings(action="error"), PassContext(required_pass=required) as context:
        with context:
            relay.optimize(MOD)
        pipeline(MOD)
