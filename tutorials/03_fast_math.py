# %% [markdown]
# # 3. FastMath: what it gains and what it costs
#
# When FastMath was added to TVM, its authors timed `tanh` on 1024 x 128 values and reported it 28 times
# faster. We repeat that measurement, on one thread.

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
# Their baseline called the C library once for each element, and that function branches on its argument.
# Our default has no branches, so the CPU works on several elements at a time, but it computes in float64
# to round every result correctly. The fast op is a ratio of two short polynomials in float32.
#
# ## The cost
#
# Float errors are measured in ULP, units in the last place: the gap between neighbouring floats at the true
# result. Rounding the true result to float32 already costs up to 0.5. If you can spare accuracy, say how
# much: with `rtol`, the compiler fits the cheapest kernel that is within it.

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
# The default stays within 0.5, which no float32 can beat. FastMath's panel is noise: it is the rounding of
# each step, since the polynomials themselves are closer than one ULP. On the right the approximation's own
# error shows, as waves of equal height in relative terms. Tutorial 4 explains that shape.
#
# Speed is no excuse for wrong edge cases. NaN stays NaN, zero keeps its sign, and the result saturates to
# exactly 1.

# %%
print(tvm.fastmath.tanh(np.float32([np.nan, -0.0, 1e-40, 20, -np.inf])))

# %% [markdown]
# Our samples could have missed the worst input. `tvmlite coeffs sweep tanh` tries all 2^32 of them.
#
# ## Exercise
#
# Measure `relay.erf`, against `scipy.special.erf`. Then give it 2^24 values, which do not fit in the cache.
# Why does `rtol=1e-3` gain so much less there? Time `np.copyto` on the same array for a hint.
