# %% [markdown]
# # 2. Passes, `build_config` and `required_pass`
#
# A program as you write it often does more work than it has to. A compiler improves it in small steps, called
# *passes*. Each pass takes a module, makes one kind of improvement, and returns a new module that computes
# the same thing. In this tutorial you run some passes, and learn how to choose which of them a build runs.
#
# ## One pass
#
# The program below is `exp(x) * sqrt(4) + exp(x)`. It is wasteful in three ways, and there is a pass for
# each.
#
# | The waste | The pass | What it does |
# |---|---|---|
# | `sqrt(4)` is the same at every run | `FoldConstant` | Computes it once, while compiling |
# | `exp(x)` is computed twice | `EliminateCommonSubexpr` | Keeps one, and uses it in both places |
# | An exact `exp` is slow | `FastMath` | Puts a quicker approximation in its place |
#
# To run a pass, make it and then call it on a module. Look for the `2f` that takes the place of the square
# root. The `/* ty=... */` comments are the types, which were inferred on the way.

# %%
import warnings

import tvmlite as tvm
from tvmlite import relay

x = relay.var("x", shape=(8,))
mod = tvm.IRModule.from_expr(relay.exp(x) * relay.sqrt(relay.const(4.0)) + relay.exp(x))
print(mod)
print(relay.transform.FoldConstant()(mod))

# %% [markdown]
# ## A pipeline, and its levels
#
# Passes are usually run one after another, as a *pipeline*. `Sequential` makes a pipeline from a list.
#
# You do not always want every pass, since some take time and some change how results are rounded. So each
# pass has a *level*, and you say how far to go with `opt_level`, much as you give `-O2` to a C compiler.
# `with relay.build_config(...)` sets a *context*: settings that hold for everything inside the block. A pass
# in a `Sequential` runs if the context's `opt_level` is at least the pass's level. A pass that you call
# yourself, as we did above, always runs.
#
# Here we count the ops that are left at each level. One more kind of waste goes each time.

# %%
passes = [
    relay.transform.FoldConstant(),
    relay.transform.EliminateCommonSubexpr(),
    relay.transform.FastMath(),
]
pipeline = tvm.transform.Sequential(passes)
print(passes)


def ops_after(**settings):
    with relay.build_config(**settings):
        return relay.analysis.list_op_freqs(pipeline(mod))


for level in (1, 2, 3, 4):
    print(level, ops_after(opt_level=level))

# %% [markdown]
# ## Choosing passes by name
#
# Most builds use level 3. FastMath changes results slightly, so it has level 4, and you only get it by
# asking. Raising the level would switch on every other pass of level 4 as well. `required_pass` switches on
# the passes that you name and no others, whatever the level. `disabled_pass` does the opposite, and wins if a
# name is in both.

# %%
print(ops_after(opt_level=1, required_pass=["FastMath"]))
print(ops_after(opt_level=4, disabled_pass=["EliminateCommonSubexpr"]))

# %% [markdown]
# `required_pass` only lets a pass run where a pipeline already has it. It does not add the pass to a pipeline
# that lacks it. A misspelt name would silently do nothing, so it gets a warning, which we catch here in order
# to print it.

# %%
with warnings.catch_warnings(record=True) as caught:
    ops_after(required_pass=["Fastmath"])
print(caught[0].message)

# %% [markdown]
# ## Asking why
#
# `relay.build` runs a longer `Sequential` of its own, under the same rules. `relay.optimize` runs that
# pipeline and stops, without compiling anything.
#
# To see what the pipeline decides, put an *instrument* in the context. That is an object whose methods are
# called as the passes go by. Ours prints whether each pass runs, and which rule decided. It leaves out the
# rule "prerequisite", which is for a pass that runs only because the next one needs it.


# %%
class Decisions(tvm.instrument.PassInstrument):
    def on_decision(self, info, runs, rule):
        if rule != "prerequisite":
            print(f"{info.name:24} level {info.opt_level}  {'runs' if runs else 'skipped':8} by rule: {rule}")


with relay.build_config(opt_level=2, required_pass=["FastMath"], instruments=[Decisions()]):
    optimized, _ = relay.optimize(mod)

# %% [markdown]
# FastMath ran because it was required, and the other passes above level 2 were skipped.
# `print(relay.explain(mod))` tells the same story, with the time that each pass took and the lines that it
# changed. [The pass manager](../docs/pass-manager.md) has all the rules, and in tutorial 6 you write a pass
# of your own.
#
# ## Exercise
#
# Put FastMath inside `Sequential([...], opt_level=3, name="inner")`, put that inside another `Sequential`,
# and run it at level 2 with `required_pass=["FastMath"]`. Why does FastMath not run? Find two ways to make it
# run without changing the context's level.
