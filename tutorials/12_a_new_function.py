# %% [markdown]
# # 12. A new function, from its definition to a swept kernel
#
# The math library holds no hand-written kernel. Each function is a formula, its special values, and a few
# steps that bring the argument into a small range. Degrees, coefficients and bounds are derived from those.
# Here we add one that the library lacks: the hyperbolic secant, 1 / cosh(x).
#
# ## A first try
#
# By the textbook, sech(x) = 2 / (e^x + e^-x). `steps.exp` is the library's own reduction by ln 2.
# `limits` are the values at minus and plus infinity.

# %%
import numpy as np

import tvmlite
from tvmlite import approx, cli, relay

try:

    @approx.define("1/cosh(x)", limits=(0, 0))
    def sech(steps, x):
        return 2 / (steps.exp(x) - steps.exp(-x))

except tvmlite.errors.InputError as error:
    print(error)

# %% [markdown]
# We mistyped a sign, and nothing was added. The steps are held to the formula before anything else.
#
# ## Steps that are right everywhere
#
# With the sign put right, we would still pay for two exponentials, and e^x overflows at 89, where sech(x) is
# not yet zero. But sech is even. With e = exp(-|x|), which cannot overflow, it is 2e / (1 + e^2).


# %%
@approx.define("1/cosh(x)", limits=(0, 0))
def sech(steps, x):
    """Hyperbolic secant."""
    e = steps.exp(-abs(x))
    return (e + e) / steps.fma(e, e, 1.0)


print(tvmlite.fastmath.sech.__doc__)

# %% [markdown]
# Those two lines were run twice. In float64 they gave a kernel that rounds once at the end, and is within
# 1 ULP. In float32, with a polynomial of its own, they gave the kernel for FastMath. The bound above is the
# analyser's: it follows the worst case of every rounding through the steps, for every input.
#
# ## It is an op
#
# It fuses, FastMath rewrites it, and a tolerance buys a shorter polynomial.

# %%
x = relay.var("x", shape=(5,))
mod = tvmlite.IRModule.from_expr(relay.Function([x], relay.sech(x) * 2.0))
print(relay.transform.FastMath()(mod))

data = np.float32([0, 1, -20, 95, np.inf])
for config in ({}, {"relay.FastMath.rtol": 1e-3}):
    with relay.build_config(opt_level=3, required_pass=["FastMath"], config=config):
        executor = relay.build(mod, "llvm")["default"]()
    executor.run(x=data)
    print(executor.get_output(0).numpy())
print(2 / np.cosh(data.astype("float64")))

# %% [markdown]
# ## The sweep
#
# A proof supposes that every rounding goes the worst way at once, and says nothing of subnormal results. A
# sweep runs the compiled kernels and finds out. This one tries every 101st float32. Leave out `--stride` to
# try all 4,294,967,296, which takes a minute or less.

# %%
status = cli.main(["coeffs", "sweep", "sech", "--dtype", "float32", "--stride", "101"])
assert status == 0

# %% [markdown]
# "Falls" counts the steps between neighbouring inputs at which the result moves against the function.
#
# ## Into the library
#
# The built-in functions are written in the same way, in `tvmlite/mathlib/_definitions.py`. For one that you
# add there, `tvmlite coeffs sweep NAME --record` lists the inputs whose results are nearly halfway between
# two floats, and `tvmlite coeffs regenerate` patches the few that its kernel gets wrong. That makes it
# correctly rounded. docs/accuracy.md has the details.
