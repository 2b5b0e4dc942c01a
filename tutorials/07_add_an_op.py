# %% [markdown]
# # 7. Add an op, with its own fast version
#
# We add log(cosh(x)), a smooth loss. All that an op needs is a formula for one element of its result. Its
# type rule comes from running the formula on placeholders, and the interpreter can evaluate it too. The
# pattern tells fusion that each element depends only on the same element of the input.

# %%
import matplotlib.pyplot as plt
import numpy as np

import tvmlite as tvm
from tvmlite import relay, te


@relay.op.define("my.log_cosh", pattern=relay.op.OpPattern.ELEMWISE)
def log_cosh(data):
    """log(cosh(x)), written so that small results keep their digits."""
    half = te.compute(data.shape, lambda *i: te.sinh(data[i] / 2))
    return te.compute(data.shape, lambda *i: te.log1p(2 * half[i] * half[i]))


x = relay.var("x", shape=("n",))
mod = tvm.IRModule.from_expr(log_cosh(x) * 2.0)
builds = {"exact": relay.build(mod)}
print(builds["exact"].lib.function_names())

values = np.linspace(-4, 4, 100_000, dtype="float32")
truth = 2 * np.log(np.cosh(values.astype("float64")))
np.testing.assert_allclose(builds["exact"].run(values)[0], truth, rtol=1e-6)

# %% [markdown]
# It fused like a built-in op. FastMath reaches inside it too, and notes on the call what it replaced.

# %%
print(relay.transform.FastMath()(mod))
with relay.build_config(required_pass=["FastMath"]):
    builds["fast sinh and log1p"] = relay.build(mod)

# %% [markdown]
# ## Fit a fast version
#
# One approximation of the whole function is cheaper than one for each part. `fit` searches for the cheapest
# whose error it can prove to be within the tolerance, rounding included. The command `tvmlite coeffs fit`
# does the same. Once it is registered, FastMath uses it wherever the tolerance that you ask for allows.

# %%
record = tvm.approx.fit("log(cosh(x))", interval=(-4, 4), rtol=1e-4)
print(f"degrees {len(record.numerator) - 1}/{len(record.denominator) - 1}, proven within {record.rtol:.2g}")
relay.op.register_fast_form("my.log_cosh", record)
with relay.build_config(required_pass=["FastMath"], config={"relay.FastMath.rtol": 1e-4}):
    fast = builds["one fit"] = relay.build(mod)

for name, lib in builds.items():
    executor = lib["default"]()
    executor.set_input("x", values)
    print(f"{name}: {executor.benchmark().min * 1e6:.0f} us")

error = fast.run(values)[0] / truth - 1
assert np.abs(error).max() <= record.rtol
plt.plot(values, error)
plt.hlines([-record.rtol, record.rtol], -4, 4, colors="gray", linestyles="dashed", label="proven bound")
plt.gca().set(xlabel="x", ylabel="relative error", ylim=(-1.4 * record.rtol, 1.4 * record.rtol))
plt.legend()
plt.show()

# %% [markdown]
# The fit holds only on its interval. An input outside it takes the op's own formula, which is slower.

# %%
outside = np.float32([-30, 4.5, np.inf])
assert fast.run(outside)[0].tolist() == builds["exact"].run(outside)[0].tolist()

# %% [markdown]
# ## Exercise
#
# Give `log_cosh` a parameter `beta=1.0`, for log(cosh(beta x)) / beta, and see it appear as an attribute
# when you print `log_cosh(x, beta=2.0)`. Does FastMath use the fit for that call? Then fit with `atol=1e-4`
# in place of `rtol`. Why is that fit cheaper? A name can be registered only once, so in a notebook, restart
# the kernel or rename the op.
