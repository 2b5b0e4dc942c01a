# %% [markdown]
# # 6. Write a pass
#
# In tutorial 2 you ran passes that came with the compiler. Now you write one. Most passes do the same two
# things: they look for a certain shape in the graph, and they put something better in its place.
#
# Our example is the *sigmoid*, the function `1 / (1 + exp(-x))`, which squeezes any number into the range
# from 0 to 1. Older models spell it out in four ops. There is also one op for it, `relay.sigmoid`, and that
# is more accurate. At x = -95, `exp(-x)` is too large for a float32 and becomes infinity, so the formula
# gives 0. The op gives the tiny number that is the right answer.
#
# Here is a program with the four ops in it. Find them in the output: `negative`, `exp`, `add` and `divide`.

# %%
import warnings

import numpy as np

import tvmlite as tvm
from tvmlite import relay
from tvmlite.relay.dataflow_pattern import DFPatternCallback, is_constant, is_op, rewrite, wildcard

x = relay.var("x", shape=(4,))
mod = tvm.IRModule.from_expr(x * (1.0 / (1.0 + relay.exp(-x))))
print(mod)

# %% [markdown]
# ## By hand
#
# Each of those lines is a `Call` node, which has an op and a list of arguments, `args`. The arguments are
# nodes too. So to recognise a sigmoid we start at its last op, the division, and work back towards `x`.
#
# A node never changes once it is made, because other programs may share it. A pass builds new nodes instead.
# An `ExprMutator` does the dull part of that. It walks over a graph and calls `visit_call` for each call.
# Whatever we return takes that call's place, and the nodes that used the call are rebuilt to use ours.
#
# Python's `match` statement does the recognising. Each `case` describes a node, and gives names to its parts.


# %%
def is_one(node):
    return isinstance(node, relay.Constant) and node.data.shape == () and node.data.numpy() == 1


class SigmoidMutator(relay.ExprMutator):
    def visit_call(self, call):
        call = super().visit_call(call)  # The arguments first: they may hold sigmoids too.
        match call:
            case relay.Call(op_name="divide", args=[top, relay.Call(op_name="add", args=[one, power])]):
                match power:
                    case relay.Call(op_name="exp", args=[relay.Call(op_name="negative", args=[value])]):
                        if is_one(top) and is_one(one):
                            return relay.sigmoid(value)
        return call


print(SigmoidMutator().visit(mod["main"]))

# %% [markdown]
# ## With a pattern
#
# That works, but it is hard to read, and it misses `1 / (exp(-x) + 1)`, where the sum is the other way round.
# A *dataflow pattern* is a sketch of the graph to look for, written much like the graph itself. `wildcard()`
# stands for anything, and `is_constant()` for any constant. A pattern knows that a sum can be in either
# order.
#
# A *rule* is a class with a pattern and a `callback`, which is called at each match. `post` is the node that
# matched, and `node_map[part][0]` is the node that a part of the pattern stood for. The callback returns the
# replacement, or `post` to change nothing. `rewrite` applies a rule all over a graph.


# %%
class SigmoidRule(DFPatternCallback):
    def __init__(self):
        super().__init__()
        self.value, self.top, self.one = wildcard(), is_constant(), is_constant()
        self.pattern = self.top / (self.one + is_op("exp")(is_op("negative")(self.value)))

    def callback(self, pre, post, node_map):
        if is_one(node_map[self.top][0]) and is_one(node_map[self.one][0]):
            return relay.sigmoid(node_map[self.value][0])
        return post


print(rewrite(SigmoidRule(), 1.0 / (relay.exp(-x) + 1.0)))

# %% [markdown]
# ## Make it a pass
#
# So far we can rewrite one graph. A pass works on a whole module, and has a name and a level, by which a
# context can switch it on and off. `function_pass` makes one from a Python function, which it calls for each
# function of the module. Afterwards it checks the types of what we returned.
#
# We choose level 4, like FastMath. Our pass changes how results are rounded, so users should have to ask for
# it.


# %%
@relay.transform.function_pass(opt_level=4)
def RecogniseSigmoid(func, mod, ctx):
    return rewrite(SigmoidRule(), func)


print(RecogniseSigmoid(mod))

# %% [markdown]
# ## Test it three ways
#
# A wrong pass is worse than none: the program still runs, and gives wrong answers. So we ask three things.
#
# First, does it give the program that we expect? Two programs are *structurally equal* if they have the same
# ops, joined in the same way.

# %%
expected = tvm.IRModule.from_expr(x * relay.sigmoid(x))
tvm.ir.assert_structural_equal(RecogniseSigmoid(mod), expected)

# %% [markdown]
# Second, do the values stay the same? We run both programs in the interpreter, which applies no passes of its
# own. They agree to within rounding. The first value shows what the formula lost.

# %%
values = np.float32([-95, -1, 0, 20])
before, after = (relay.create_executor("debug", m).evaluate()(values) for m in (mod, RecogniseSigmoid(mod)))
print(before.numpy(), after.numpy(), sep="\n")
np.testing.assert_allclose(after.numpy(), before.numpy(), rtol=1e-6, atol=1e-38)

# %% [markdown]
# Third, does it leave a *near miss* alone? That is a program that looks like our shape, but is not. It is
# easy to match too much: without `is_one`, our pass would get through the first two tests and fail this one.

# %%
near_miss = tvm.IRModule.from_expr(1.0 / (2.0 + relay.exp(-x)))
tvm.ir.assert_structural_equal(RecogniseSigmoid(near_miss), near_miss)

# %% [markdown]
# ## Put it in the build
#
# `relay.build` has a pipeline of its own, and our pass is not in it. It is tempting to name the pass in
# `required_pass`. But that only lets a pass run where a pipeline already has it, so all we get is a warning.

# %%
with warnings.catch_warnings(record=True) as caught, relay.build_config(required_pass=["RecogniseSigmoid"]):
    relay.optimize(mod)
print(caught[0].message)

# %% [markdown]
# The config key `relay.add_pass` gives the pass a place, before or after one of the built-in passes. The
# place matters, because each pass sees only what the one before it left. FastMath turns `exp` into
# `fast_exp`, which our pattern does not know. So we try both sides of it, and count the ops that come out.

# %%
for place in ("before FastMath", "after FastMath"):
    config = {"relay.add_pass": [(place, RecogniseSigmoid)]}
    with relay.build_config(required_pass=["RecogniseSigmoid", "FastMath"], config=config):
        print(place, relay.analysis.list_op_freqs(relay.optimize(mod)[0]))

# %% [markdown]
# Before FastMath, our pass finds the sigmoid, and FastMath then makes that fast. After it, there is nothing
# left to find. We still need `required_pass`, since our level of 4 is above the default of 2.
#
# ## Let other passes ask for it
#
# A pass can name *prerequisites*: passes that a pipeline must run just before it. For our pass to be found by
# its name, it has to be registered. Here a second pass, which only reports, asks for the first.

# %%
tvm.transform.register_pass(RecogniseSigmoid)


@tvm.transform.module_pass(opt_level=0, required=["RecogniseSigmoid"])
def CountSigmoids(mod, ctx):
    print("sigmoids:", relay.analysis.list_op_freqs(mod).get("sigmoid", 0))
    return mod


counted = tvm.transform.Sequential([CountSigmoids])(mod)

# %% [markdown]
# [The pass manager](../docs/pass-manager.md) and [dataflow patterns](../docs/patterns.md) have all the rules.
#
# ## Exercise
#
# Write a pass that turns `log(1 + x)` into `relay.log1p(x)`, and test it in the three ways, with x = 1e-10
# among the values. In a notebook you can edit a cell and [run it again](../docs/notebooks.md) as often as you
# like. Then consider a pass that turns `x * 0` into zeros. For which dtypes is that right? Try it on
# `np.inf`.
