"""A random well-typed graph from a seed: its sizes, its data, and which maker adds each call."""

import random
import warnings

import ml_dtypes
import numpy as np
from graph_makers import MAKERS
from graph_values import Program, Unsuitable, Value

from tvmlite import relay
from tvmlite.arith._dims import symbol
from tvmlite.arith._dtypes import DTYPES, FLOATS
from tvmlite.ir._types import with_sizes

N, M = symbol("n"), symbol("m")


class Graph(Program):
    """At least `size` steps, of which the first makes `op` if that is given.

    Passes care little for sizes, so a `small` graph has small tensors and one choice of sizes. Kernels do.
    """

    def __init__(self, seed, size=30, small=False, op=None):
        self.random, self.rng, self.names = random.Random(seed), np.random.default_rng(seed), 0
        self.is_large, self.has_channels_last = not small and self.chance(0.25), self.chance(0.3)
        usual = {N: self.pick(150, 277) if self.is_large else self.pick(4, 9, 33), M: self.pick(3, 8, 70)}
        edge = {N: self.pick(0, 1, 2, 5), M: self.pick(1, 2, 17, 32)}
        self.is_dynamic = self.chance(0.6)
        sizes = [self.pick(usual, edge)] if small else [usual, edge]
        super().__init__(sizes if self.is_dynamic else [{}], 20_000 if small else 200_000)
        self.n, self.m = (N, M) if self.is_dynamic else usual.values()
        self.first = self.fresh((self.n, self.m), "float32", constant=False)
        self.anchors = [self.first] * self.is_dynamic
        # A few makers are favoured, so that their ops often meet, as they do in a model.
        favoured = self.random.sample(MAKERS, 3)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* in TVM")
            while op and not self.steps:
                self.grow(self.pick(*(maker for maker, names in MAKERS if op in names)), op)
            while len(self.steps) < size:
                maker, names = self.random.choice(favoured if self.chance(0.3) else MAKERS)
                self.grow(maker, self.pick(*names or [None]))
        self.shown.update(step for step in self.steps if self.chance(0.1))

    def grow(self, maker, name):
        count, shown = len(self.steps), set(self.shown)
        try:
            maker(self, self.operand(), name)
        except Unsuitable:
            self.steps, self.shown = self.steps[:count], shown

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability):
        return self.random.random() < probability

    def axis(self, x):
        if not x.shape:
            raise Unsuitable
        return -1 if self.chance(0.4) else self.random.randrange(len(x.shape))

    def size(self):
        if self.chance(0.02):
            return 0
        return self.pick(
            1, 1, 2, 3, 4, 6, 7, 16, 20, 33, self.n, self.n, self.m, *[64, 130, 300] * self.is_large
        )

    def array(self, shape, dtype, specials):
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype in FLOATS:
            array = self.rng.normal(0, 2, shape)
            array = np.round(array * 2) / 2 if self.chance(0.3) else array
        else:
            array = self.rng.integers(0 if dtype[0] == "u" else -9, 10, shape)
        array = np.asarray(array).astype(dtype)
        if not specials:
            return array
        if dtype in FLOATS:
            limits = ml_dtypes.finfo(dtype)
            odd = [np.nan, np.inf, -np.inf, 0.0, -0.0, limits.max, limits.smallest_subnormal]
        else:
            odd = [np.iinfo(dtype).min, np.iinfo(dtype).max]
        return np.where(
            self.rng.random(shape) < specials, self.rng.choice(np.array(odd, dtype), shape), array
        )

    def leaf(self, shape, draw, constant=None):
        """An input or a constant. `draw` gives its array for a shape, and a choice of sizes."""
        shapes, constant = self.shapes(shape), self.chance(0.4) if constant is None else constant
        if constant and all(isinstance(size, int) for size in shape):
            return self.constant(draw(shapes[0], self.sizes[-1]))
        arrays, self.names = list(map(draw, shapes, self.sizes)), self.names + 1
        return Value(relay.var(f"input:{self.names}", shape=shape, dtype=arrays[0].dtype.name), arrays)

    def fresh(self, shape, dtype, constant=None):
        specials = self.pick(0, 0, 0, 0.002, 0.1)
        return self.leaf(shape, lambda concrete, _: self.array(concrete, dtype, specials), constant)

    def indices(self, shape, extents):
        """Positions, from either end, that lie on an axis of each of these sizes."""
        dtype = self.pick("int32", "int64")

        def draw(concrete, sizes):
            extent = max(min(with_sizes(tuple(extents), sizes)), 1)
            return np.asarray(self.rng.integers(-extent, extent, concrete), dtype)

        return self.leaf(shape, draw)

    def operand(self):
        if self.chance(0.1 if self.steps else 0.6):
            shape = [self.size() for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4))]
            return self.fresh(shape, self.pick(*DTYPES, *["float32"] * 12), constant=self.chance(0.1))
        values = [self.first, *self.steps]
        return values[-1] if self.chance(0.7) else self.pick(*values[-8:])

    def alike(self, x):
        return self.pick(x, *(y for y in self.steps[-10:] if (y.shape, y.dtype) == (x.shape, x.dtype)))

    def partner(self, x, dtype=None):
        """A value that broadcasts against `x`."""
        dtype = dtype or x.dtype

        def fits(y):
            return y.dtype == dtype and all(
                a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1])
            )

        if (known := list(filter(fits, [self.first, *self.steps][-10:]))) and self.chance(0.6):
            return self.pick(*known)
        shape = x.shape[self.random.randint(0, len(x.shape)) :]
        return self.fresh([1 if self.chance(0.25) else size for size in shape], dtype)
