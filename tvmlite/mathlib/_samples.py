"""float64 inputs that are likely to show a kernel's faults, whatever its function."""

import math

import numpy as np

from tvmlite.mathlib._reference import mp

# The float64 that comes nearest to a multiple of pi / 2.
_NEAREST_TO_A_QUARTER_TURN = math.ldexp(6381956970095103, 797)


def float64_samples(interval: tuple[float, float], count: int, seed: int) -> np.ndarray:
    """Most lie in `interval`."""
    random, share, (low, high) = np.random.default_rng(seed), -(-count // 10), interval

    def spread(least: int, most: int) -> np.ndarray:
        """Evenly over the binades between these powers of two, with either sign."""
        sizes = np.ldexp(random.uniform(1, 2, share), random.integers(least, most, share))
        return sizes * random.choice([-1, 1], share)

    def around(points: np.ndarray) -> np.ndarray:
        """A few floats from each, or further off."""
        near = points + np.spacing(points) * random.integers(-3, 4, share)
        return np.where(random.random(share) < 0.5, near, points * (1 + spread(-52, -1)))

    turns = np.array(
        [float(mp.pi / 2 * int(n)) for n in spread(0, 20) * 2 ** random.choice([0, 0, 0, 33], share)]
    )
    turns[0] = _NEAREST_TO_A_QUARTER_TURN
    kinds = [
        *(random.uniform(-reach, reach, share) for reach in (0.5, 1.5, 6)),
        spread(-30, 10),
        spread(-1074, 1024),
        # Where reductions change their whole number, which takes in overflow and underflow.
        np.append(turns[:1], around(turns)[1:]),
        around(np.round(spread(0, 12)) * math.log(2) / random.choice([2, 4], share)),
        around(2 ** (np.round(spread(0, 11)) / 2)),
        around(random.choice([1.0, 1.0, -1.0, low, high], share)),
        random.uniform(max(low, -750), min(high, 750), share) if low < 750 and high > -750 else spread(0, 1),
    ]
    x = np.stack(kinds, axis=1).ravel()[:count]
    # Most of those outside are reflected, or else scattered over the interval.
    along = random.random(count)
    inside = np.where((low <= -x) & (-x <= high), -x, np.clip(low * (1 - along) + high * along, low, high))
    return np.where(((low <= x) & (x <= high)) | (random.random(count) < 0.05), x, inside)
