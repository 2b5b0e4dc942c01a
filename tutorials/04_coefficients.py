# %% [markdown]
# # 4. Where coefficients come from
#
# Inside a fast `exp` or `tanh` is a polynomial, with coefficients that look like magic numbers. In this
# tutorial you find such numbers yourself, and prove how large their error can be. You need Taylor series and
# a little linear algebra.
#
# No polynomial can follow `exp` over the whole number line, so the first step is to make the problem small.
# Write x = n ln 2 + r, where n is the whole number nearest to x / ln 2. Then exp(x) = 2^n exp(r). For
# example, 10 = 14 ln 2 + 0.296, so exp(10) = 16384 exp(0.296). A float is stored as a fraction times a power
# of two, so multiplying by 2^n only changes its exponent. This step is called *range reduction*. It leaves us
# to find exp(r) for r within ln(2)/2 of zero, and there a polynomial does well.
#
# ## Taylor
#
# The obvious polynomial is the start of the Taylor series, 1 + r + r²/2 + r³/6 + r⁴/24. We judge it by its
# worst *relative error*, which is the error as a fraction of the true value. It is perfect at 0, and gets
# worse towards the ends of the interval.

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
# Only the worst error matters to us, so Taylor's perfection at 0 is wasted. We would do better to accept some
# error in the middle in return for less at the ends. The polynomial of a given degree whose largest error is
# as small as possible is called the *minimax* polynomial.
#
# Chebyshev showed how to recognise it. Its error swings up and down, and reaches the same height, with
# alternating signs, at `degree + 2` points. Then no peak can be lowered without raising another. *Remez's
# algorithm* uses that to find it:
#
# 1. Guess where the `degree + 2` peaks are.
# 2. Ask for the error to be +E, -E, +E, ... at those points. That is a system of linear equations, whose
#    unknowns are the coefficients and E. Solve it.
# 3. See where the error of that polynomial really peaks, move the points there, and go back to step 2.
#
# A few rounds are enough.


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
# The worst error is about twenty times smaller. The plot shows the waves of equal height that you saw in
# tutorial 3.
#
# ## The proof
#
# We have looked at 20,001 points, but the error might be larger between them. To promise a bound, we need an
# argument that covers every point of the interval. It has three parts.
#
# 1. Every float is a fraction, so sympy, a library for algebra, can compute with our float32 coefficients
#    exactly.
# 2. `exp` is not a polynomial, but a long Taylor series can stand in for it. Taylor's theorem limits the
#    *remainder*, which is what the series leaves out, and we allow for that much.
# 3. The room that is left between the error and the bound is now a polynomial: one for the bound above, and
#    one for the bound below. If both are positive at 0 and have no root in the interval, they are positive
#    all through it. *Sturm's theorem* counts a polynomial's roots in an interval exactly, and sympy's
#    `count_roots` applies it.
#
# We try one bound just above the error that we measured, and one just below it.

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
# The first bound is proven, and the second is rightly refused.
#
# tvmlite's own coefficients are made in the same way. `tvmlite coeffs regenerate` runs Remez's algorithm in
# high precision, for ratios of polynomials too. `tvmlite coeffs check` proves their bounds. Unlike ours,
# those bounds include the rounding of each multiplication and addition. `tvmlite coeffs sweep` then measures
# the real error for every float32.
#
# ## Why float64 differs
#
# Could we use the same polynomial for float64? It would run, but its error of 2.6e-6 would still be there,
# however precisely we evaluated it. A float64 holds nine more decimal digits than a float32, and the next
# cell shows that each extra degree gains fewer than two.

# %%
for degree in range(3, 9):
    print(f"degree {degree}: {np.abs(relative_error(remez(degree))).max():.1e}")
print(f"half a ULP: float32 {2.0**-24:.1e}, float64 {2.0**-53:.1e}")

# %% [markdown]
# So float64 needs longer polynomials of its own. It needs other *clamps* too. A clamp limits the input to the
# range in which the result still changes: tanh rounds to 1 from about 9 in float32, but only from about 19 in
# float64.
#
# ## Your own function
#
# `approx.fit` does all of this for any formula. You give it an interval and a tolerance. It searches for the
# lowest degree that will do, and proves the bound with rounding included.

# %%
for dtype, rtol in (("float32", 1e-5), ("float64", 1e-15)):
    record = approx.fit("exp(x)", (-HALF_WIDTH, HALF_WIDTH), rtol=rtol, dtype=dtype)
    print(f"{dtype}: degree {len(record.numerator) - 1}, proven within {record.rtol}")

# %% [markdown]
# Some functions defeat every polynomial. `sqrt(abs(sin(x)))` repeats itself over sixty times between -100 and
# 100, and at each zero it has a *cusp*, a sharp point with vertical sides. The cure is the one that we began
# with for `exp`: change the variable until what is left is smooth and short. `fit` finds such changes by
# itself, and can print its result as C, where `fmaf(a, b, c)` is `a * b + c`.
#
# Look for three things in that code. It takes a multiple of π away from `x`, which deals with the repetition.
# It cuts what is left at 0, with a polynomial for each side. And those are polynomials in a square root,
# which has the same kind of cusp.

# %%
print(approx.fit("sqrt(abs(sin(x)))", (-100, 100), atol=1e-3).to_c("root_of_sine"))

# %% [markdown]
# ## Exercise
#
# Continue the table of errors by eye: which degree does float64 need? Try `remez` at that degree. What goes
# wrong, and why does the real generator not do its own arithmetic in float64?
