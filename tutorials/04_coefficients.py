# %% [markdown]
# # 4. Where coefficients come from
#
# A fast `exp` writes x = n ln 2 + r, so that exp(x) = 2^n exp(r). The power of two is a matter of setting
# exponent bits. That leaves exp(r) for r within ln(2)/2 of zero, and for that we need a polynomial.
#
# ## Taylor
#
# The obvious one is perfect at 0, and poor at the ends.

# %%
import math

import matplotlib.pyplot as plt
import numpy as np
import sympy
from numpy.polynomial import polynomial

from tvmlite import approx

HALF_WIDTH, DEGREE = math.log(2) / 2, 4
r = np.linspace(-HALF_WIDTH, HALF_WIDTH, 20_001)


def relative_error(coefficients):
    return polynomial.polyval(r, coefficients) / np.exp(r) - 1


taylor = [1 / math.factorial(power) for power in range(DEGREE + 1)]
print(f"Taylor:  {np.abs(relative_error(taylor)).max():.2e}")

# %% [markdown]
# ## Minimax
#
# We care about the worst error, so we should spend accuracy at 0 to buy some at the ends. Chebyshev showed
# when no more can be gained: when the error reaches the same height, with alternating signs, at
# `degree + 2` points. Remez's algorithm finds those points. Solve for a polynomial whose error alternates
# at the current ones, move them to where the error peaks, and repeat.


# %%
def remez(degree):
    points = -HALF_WIDTH * np.cos(np.linspace(0, np.pi, degree + 2))
    for _ in range(6):
        alternating = np.exp(points) * (-1.0) ** np.arange(degree + 2)
        system = np.column_stack([polynomial.polyvander(points, degree), alternating])
        coefficients = np.linalg.solve(system, np.exp(points))[:-1]
        error = relative_error(coefficients)
        humps = np.split(np.arange(r.size), np.flatnonzero(np.diff(error > 0)) + 1)
        points = r[[hump[np.abs(error[hump]).argmax()] for hump in humps]]
    return coefficients


minimax = remez(DEGREE)
print(f"minimax: {np.abs(relative_error(minimax)).max():.2e}, for the same number of operations")

plt.plot(r, relative_error(taylor), label="Taylor")
plt.plot(r, relative_error(minimax), label="minimax")
plt.gca().set(xlabel="r", ylabel="relative error", ylim=(-1.5e-5, 1.5e-5))
plt.legend()
plt.show()

# %% [markdown]
# ## The proof
#
# We have looked at 20,001 points, and a bound is a claim about all of them. Floats are rational numbers, so
# sympy can work on our float32 coefficients exactly. Stand in for exp with a long Taylor series, whose
# remainder is known to be tiny. Then "the error never reaches the bound" says that two polynomials have no
# root in the interval, and Sturm's theorem counts roots exactly.

# %%
t = sympy.Symbol("t")
end = sympy.Rational(3466, 10_000)  # Just above ln(2) / 2.
ours = sum(sympy.Rational(float(c)) * t**power for power, c in enumerate(minimax.astype("float32")))
series = sum(t**power / sympy.factorial(power) for power in range(13))
remainder = 2 * end**13 / sympy.factorial(13)  # Lagrange's form, with exp(t) < 2.


def is_proven(bound):
    # What is left of the bound, above and below. It has to be positive at 0, and never cross zero.
    rooms = [bound * (series - remainder) - remainder + sign * (ours - series) for sign in (1, -1)]
    return all(room.subs(t, 0) > 0 and sympy.Poly(room, t).count_roots(-end, end) == 0 for room in rooms)


for bound in (sympy.Rational(27, 10**7), sympy.Rational(25, 10**7)):
    print(f"error below {float(bound):.1e}: {is_proven(bound)}")

# %% [markdown]
# `tvmlite coeffs regenerate` derives the shipped coefficients with the same algorithm, in high precision and
# for ratios of polynomials too. `tvmlite coeffs check` proves their bounds. Those include the rounding of
# each step, and `tvmlite coeffs sweep` measures the total for every float32.
#
# ## Why float64 differs
#
# A fit is only as good as its own error, whatever type it is evaluated in. Float64 resolves nine more digits
# than float32, and each degree buys less than two.

# %%
for degree in range(3, 9):
    print(f"degree {degree}: {np.abs(relative_error(remez(degree))).max():.1e}")
print(f"half a ULP: float32 {2.0**-24:.1e}, float64 {2.0**-53:.1e}")

# %% [markdown]
# So float64 has fits of its own, and different clamps too: tanh rounds to 1 from about 9 in float32, but only
# from about 19 in float64.
#
# ## Your own function
#
# `approx.fit` does all of this for a formula: it searches the degrees, and proves the bound with rounding.

# %%
for dtype, rtol in (("float32", 1e-5), ("float64", 1e-15)):
    record = approx.fit("exp(x)", (-HALF_WIDTH, HALF_WIDTH), rtol=rtol, dtype=dtype)
    print(f"{dtype}: degree {len(record.numerator) - 1}, proven within {record.rtol}")

# %% [markdown]
# No polynomial follows a cusp, or a function over many periods. The cure is the one that exp began with:
# change the variable until what is left is smooth and short. Find the cut, the roots and the period here.

# %%
print(approx.fit("sqrt(abs(sin(x)))", (-100, 100), atol=1e-3).to_c("root_of_sine"))

# %% [markdown]
# ## Exercise
#
# Extrapolate: which degree does float64 need? Try `remez` at that degree. What goes wrong, and why does the
# real generator not work in float64?
