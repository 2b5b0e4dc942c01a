# %% [markdown]
# # 7. Add an op, with its own fast version
#
# Sooner or later a model needs an op that the compiler lacks. The compiler has to know several things about
# an op: the type of its result, how to interpret it, and which loops compute it. All of these follow from one
# thing, a formula for a single element of the result. In this tutorial you add an op by writing that formula,
# and then make it fast.
#
# Our op is `log(cosh(x))`. It is used as a *loss*, a measure of how wrong a prediction is. It is close to
# `x * x / 2` for a small error and to `abs(x)` for a large one, so a few wild errors do not swamp the rest.
#
# ## The formula
#
# Formulas are written with `te`, short for tensor expressions. `te.compute(shape, f)` is the tensor whose
# element at each position is `f` of that position. We write `*i` for the position, so that the op works with
# any number of axes.
#
# For a small x, `cosh(x)` is so near 1 that rounding loses most of the difference. So we use the identity
# `cosh(x) = 1 + 2 * sinh(x / 2) ** 2`, and `log1p(y)`, which is `log(1 + y)` without ever forming the sum.

# %%
import matplotlib.pyplot as plt
import numpy as np

import tvmlite as tvm
from tvmlite import relay, te


@relay.op.define("my.log_cosh", pattern="elemwise")
def log_cosh(data):
    """log(cosh(x)), written so that small results keep their digits."""
    half = te.compute(data.shape, lambda *i: te.sinh(data[i] / 2))
    return te.compute(data.shape, lambda *i: te.log1p(2 * half[i] * half[i]))


x = relay.var("x", shape=("n",))
mod = tvm.IRModule.from_expr(log_cosh(x) * 2.0)
print(relay.transform.InferType()(mod))

# %% [markdown]
# `define` has turned `log_cosh` into a function that makes a call to the new op, just as `relay.exp` makes a
# call to `exp`. The body that we wrote never sees any numbers. The compiler runs it on a *placeholder*, which
# has only a shape and a dtype, and looks at what comes back. That is how it found the type of the result.
#
# Now we compile the program, and check it against NumPy in float64.

# %%
builds = {"exact": relay.build(mod)}
print(builds["exact"].lib.function_names())

values = np.linspace(-4, 4, 100_000, dtype="float32")
truth = 2 * np.log(np.cosh(values.astype("float64")))
np.testing.assert_allclose(builds["exact"].run(values)[0], truth, rtol=1e-6)

# %% [markdown]
# There is one kernel, named after both our op and the multiplication: they were fused, as in tutorial 5. We
# allowed that with `pattern="elemwise"`, the op's *fusion kind*. It says that each element of the result
# depends only on the same element of the input. Without it an op is `"opaque"`, and gets a kernel to itself.
#
# Try that: take the pattern out, and run both cells again. Defining an op again replaces it, so there is no
# need to restart a notebook. Put the pattern back before you go on.
#
# ## More inputs, and attributes
#
# A loss really compares two tensors, a prediction and a target. `num_inputs=2` says that the first two
# parameters are tensors. Any others are *attributes*: plain values, such as an axis or a factor, that are
# fixed when the program is written.


# %%
@relay.op.define("my.miss", pattern="elemwise", num_inputs=2)
def miss(prediction, target, unit=1.0):
    """How far the prediction is from the target, in units."""
    return te.compute(prediction.shape, lambda *i: (prediction[i] - target[i]) / unit)


target = relay.var("target", shape=("n",))
loss = tvm.IRModule.from_expr(log_cosh(miss(x, target, unit=0.5)))
print(loss)

# %% [markdown]
# ## Replace an op by other ops
#
# `miss` is only a subtraction and a division. While it is one op, though, the passes cannot see that.
# SimplifyExpr knows that dividing by 0.5 is multiplying by 2, which is quicker, but it looks for a `divide`.
#
# To *legalise* an op is to replace it by others that the compiler knows better. `register_legalize` gives our
# op a rule for that, and the first pass of every build's pipeline applies it. The rule gets the call's
# attributes, inputs and types. Look for the multiplication in the output.


# %%
@relay.op.register_legalize("my.miss")
def expand_miss(attrs, inputs, types):
    return (inputs[0] - inputs[1]) / attrs.unit


print(relay.optimize(loss)[0])

# %% [markdown]
# ## Make it fast
#
# Back to `log_cosh`, whose time goes into `sinh` and `log1p`. FastMath, from tutorial 3, reaches inside our
# formula and puts quicker approximations in their place. It notes on the call what it has replaced.

# %%
print(relay.transform.FastMath()(mod))
with relay.build_config(required_pass=["FastMath"]):
    builds["fast sinh and log1p"] = relay.build(mod)

# %% [markdown]
# That is still two approximations, one after the other. If we know which inputs to expect, and need only four
# digits, one ratio of short polynomials can stand for the whole function. `fit` searches for the cheapest one
# whose error it can prove to be within the tolerance, rounding included. (Tutorial 4 shows how.) `rtol` is
# the *relative* tolerance: the error as a fraction of the true value.

# %%
record = tvm.approx.fit("log(cosh(x))", interval=(-4, 4), rtol=1e-4)
print(record)

# %% [markdown]
# `register_fast_form` offers the fit to FastMath, which takes it whenever the tolerance that you ask for
# allows. Let us time all three builds.

# %%
relay.op.register_fast_form("my.log_cosh", record)
with relay.build_config(required_pass=["FastMath"], config={"relay.FastMath.rtol": 1e-4}):
    fast = builds["one fit"] = relay.build(mod)

for name, lib in builds.items():
    executor = lib["default"]()
    executor.set_input("x", values)
    print(f"{name}: {executor.benchmark().min * 1e6:.0f} us")

# %% [markdown]
# The price is a small error. It swings up and down across the interval, and stays between the dashed lines of
# the proven bound.

# %%
error = fast.run(values)[0] / truth - 1
assert np.abs(error).max() <= record.rtol
plt.plot(values, error)
plt.hlines([-record.rtol, record.rtol], -4, 4, colors="gray", linestyles="dashed", label="proven bound")
plt.gca().set(xlabel="x", ylabel="relative error", ylim=(-1.4 * record.rtol, 1.4 * record.rtol))
plt.legend()
plt.show()

# %% [markdown]
# The fit holds only on its interval. An input outside it takes the op's own formula, which is slower but
# gives just what the exact build gives.

# %%
outside = np.float32([-30, 4.5, np.inf])
assert fast.run(outside)[0].tolist() == builds["exact"].run(outside)[0].tolist()

# %% [markdown]
# [Ops](../docs/ops.md) has all the rules, and [working in a notebook](../docs/notebooks.md) says what running
# a cell again replaces.
#
# ## Exercise
#
# Give `log_cosh` a parameter `beta=1.0`, for log(cosh(beta x)) / beta, and see it appear as an attribute
# when you print `log_cosh(x, beta=2.0)`. The new op has no fast form, so register the fit again. Does
# FastMath use it for that call? Then fit with `atol=1e-4`, an *absolute* tolerance, in place of `rtol`. Why
# is that fit cheaper?
