# %% [markdown]
# # 3. FastMath: what it gains and what it costs
#
# A CPU has instructions to add, multiply and divide, but it has to build a function such as `tanh` out of
# those. Every `tanh` is therefore an approximation, and a closer one takes more steps. A neural network calls
# such functions millions of times, and seldom needs the last digit. The FastMath pass gives up a little
# accuracy for speed. In this tutorial you measure both sides of that trade.
#
# ## The gain
#
# When FastMath was added to TVM, its authors timed `tanh` on 1024 x 128 values and reported it 28 times
# faster. We repeat that measurement, on one thread, for three ways to compute it:
#
# - `libm` is the C library's own `tanh`, which was their baseline.
# - `default` is what tvmlite gives if you ask for nothing.
# - `FastMath` is the approximation.

# %%
import matplotlib.pyplot as plt
import numpy as np

import tvmlite as tvm
from tvmlite import relay

tvm.runtime.set_num_threads(1)
values = np.random.default_rng(0).uniform(-10, 10, (1024, 128)).astype("float32")
x = relay.var("x", shape=values.shape)


def measure(**settings):
    """Seconds for one run, and the result."""
    with relay.build_config(opt_level=3, **settings):
        executor = relay.build(relay.Function([x], relay.tanh(x)), "llvm")["default"](tvm.cpu())
    executor.set_input("x", values)
    seconds = executor.time_evaluator("run", tvm.cpu(), number=20, repeat=5)().min
    return seconds, executor.get_output(0).numpy()


runs = {
    "libm": measure(config={"tvmlite.math": "libm"}),
    "default": measure(),
    "FastMath": measure(required_pass=["FastMath"]),
}
print(f"FastMath is {runs['libm'][0] / runs['FastMath'][0]:.0f} times faster than libm")

# %% [markdown]
# Most of the gain comes from *vector instructions*, which do the same arithmetic on 8 or 16 numbers at once.
# They only help if every number goes through the same steps. The C library is called once for each element,
# and it *branches*: it looks at its argument, and chooses a method with an `if`.
#
# Our default has no branches, so it can use vectors. But it computes in float64, so that it can give the
# nearest float32 to the true result every time. The fast op stays in float32, where a vector holds twice as
# many numbers, and is only one short polynomial divided by another.
#
# ## The cost
#
# A float32 has 24 significant bits, so there are gaps between the numbers that it can hold, and the gaps grow
# with the numbers. The gap at the true result is one *ULP*, or unit in the last place. NumPy calls it
# `spacing`:

# %%
print(np.spacing(np.float32([0.001, 1, 1000])))

# %% [markdown]
# An error in ULP thus says how many floats away from the truth a result is, whether it is large or small.
# Just rounding the true result to float32 costs up to 0.5 ULP, so nothing can do better than that.
#
# If you can spare more accuracy than FastMath does, say how much. `rtol` is a relative tolerance: `1e-3`
# allows an error of a thousandth of the true value. The compiler then makes the cheapest kernel that is
# within it. We add that as a fourth run, and plot the error of each against NumPy's float64 result.

# %%
runs["rtol=1e-3"] = measure(required_pass=["FastMath"], config={"relay.FastMath.rtol": 1e-3})
truth = np.tanh(values.astype("float64"))
one_ulp = np.spacing(np.abs(truth).astype("float32"))

figure, panels = plt.subplots(1, 4, figsize=(14, 3.2), layout="constrained")
for axes, (name, (seconds, result)) in zip(panels, runs.items()):
    error = (result - truth) / one_ulp
    print(f"{name:10} {seconds * 1e6:7.0f} us   worst error {np.abs(error).max():8.1f} ULP")
    axes.plot(values.ravel(), error.ravel(), ",")
    axes.set(title=name, xlabel="x", ylabel="error, ULP")
plt.show()

# %% [markdown]
# Mind the scale of each panel. The default stays within 0.5 ULP. FastMath is off by a few, and its panel
# looks like noise. That noise is the rounding of each multiplication and addition, since the polynomials
# themselves are closer than one ULP. On the right the polynomials are so short that their own error shows. It
# comes in waves, which have equal heights when they are measured relative to the true value. Tutorial 4
# explains that shape.
#
# ## Special values
#
# A fast function must still be right for unusual inputs. NaN ("not a number") should stay NaN, so that an
# earlier mistake is not hidden. Zero should keep its sign, a tiny input should not be lost, and a large one
# should give exactly 1 or -1. `tvm.fastmath` has the fast functions ready to call on arrays, so we can check.

# %%
print(tvm.fastmath.tanh(np.float32([np.nan, -0.0, 1e-40, 20, -np.inf])))

# %% [markdown]
# Our random samples could have missed the worst input. But there are only 2^32 float32 values, which is few
# enough to try them all. That is called a *sweep*, and the command `tvmlite coeffs sweep tanh` runs one.
# [Accuracy](../docs/accuracy.md) has the results for every function.
#
# ## Exercise
#
# Measure `relay.erf`, against `scipy.special.erf`. Then give it 2^24 values, which do not fit in the CPU's
# cache, the small, fast memory that holds recently used data. Why does `rtol=1e-3` gain so much less there?
# Time `np.copyto` on the same array for a hint.
