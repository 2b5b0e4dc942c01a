# %% [markdown]
# # 12. A new function, from its definition to a swept kernel
#
# `approx.fit`, in tutorial 4, approximates a function on an interval. A function of the math library has a
# harder job: it must be accurate for every float, from the tiniest to infinity. In this tutorial you add one
# that the library lacks, the hyperbolic secant, sech(x) = 1 / cosh(x).
#
# You will not choose a single coefficient, and nobody did for the built-in functions. A definition has three
# parts:
#
# - The *formula* says what the function is, in mathematics.
# - The *limits* are its values at minus and plus infinity.
# - The *steps* say how to compute it, from arithmetic and a few building blocks. One of those is `steps.exp`,
#   which is the range reduction and polynomial of tutorial 4.
#
# The polynomials' degrees, their coefficients and the error bounds are all derived from these.
#
# ## A first try
#
# By the textbook, sech(x) = 2 / (e^x + e^-x). We write that as the steps, but with a slip, to see what
# happens.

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
# We typed a minus for the plus, and the function was not added. Before anything else, tvmlite checks that the
# steps would give the formula if there were no rounding.
#
# ## Steps that are right everywhere
#
# With the sign put right, the steps would still be poor. They pay for two exponentials. Worse, e^x
# *overflows* at about 89: it passes the largest float32 and becomes infinity. The result would then be 0,
# although the true sech(89) is a small number that a float32 can hold.
#
# A little algebra cures both. sech is even, so we may use |x| for x. Let e = exp(-|x|), which is at most 1
# and so cannot overflow. Then sech(x) = 2e / (1 + e²). `steps.fma(a, b, c)` is `a * b + c`, with one rounding
# in place of two.


# %%
@approx.define("1/cosh(x)", limits=(0, 0))
def sech(steps, x):
    """Hyperbolic secant."""
    e = steps.exp(-abs(x))
    return (e + e) / steps.fma(e, e, 1.0)


print(tvmlite.fastmath.sech.__doc__)

# %% [markdown]
# tvmlite ran those two lines twice, and made two kernels. The *exact* one, which is the default, takes the
# steps in float64 and rounds to float32 once, at the end. It is within 1 ULP, the gap between neighbouring
# floats. The *fast* one, for FastMath, takes them in float32 with a shorter polynomial.
#
# The bound that was printed is the fast kernel's, and it is proven. An analyser followed the largest error
# that each rounding could make through all the steps, for every input.
#
# ## It is an op
#
# `relay.sech` now exists, and is treated like any built-in function. It fuses with its neighbours, FastMath
# replaces it by `fast_sech`, and a looser tolerance gives it a shorter polynomial. We run it with FastMath,
# then with `rtol=1e-3`, and print NumPy's float64 result last. The input 95 is past the point where our first
# try would have overflowed.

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
# The proof leaves two things open. It supposes that every rounding goes the worst way at once, so the real
# error is usually smaller. And it says nothing of *subnormal* results, those below about 1.2e-38, where a
# float32 has fewer significant bits.
#
# A *sweep* settles both, by running the compiled kernels and comparing each result with a more precise one.
# This sweep tries every 101st float32. Leave out `--stride` to try all 4,294,967,296, which takes a minute or
# less.

# %%
status = cli.main(["coeffs", "sweep", "sech", "--dtype", "float32", "--stride", "101"])
assert status == 0

# %% [markdown]
# "Worst ULP" is the largest error that was found, and "At" is the input that gave it. "Falls" counts the
# places where the result goes the wrong way from one input to the next: down where the true function rises,
# or up where it sinks.
#
# ## Into the library
#
# Our exact kernel's worst error is a little over 0.5 ULP, so now and then it returns the second nearest
# float. A *correctly rounded* function always returns the nearest. The inputs that are hard to get right are
# those whose true result lies almost halfway between two floats, where the least error tips it to the wrong
# side.
#
# The built-in functions are written just as ours was, in `tvmlite/mathlib/_definitions.py`. For one that you
# add there, `tvmlite coeffs sweep NAME --record` lists those hard inputs, and `tvmlite coeffs regenerate`
# patches the few that its kernel gets wrong. That makes it correctly rounded.
# [Accuracy](../docs/accuracy.md#method) has the details.
