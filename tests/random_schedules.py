"""Random schedules of random functions. A step must refuse and change nothing, or keep every bit.

python tests/random_schedules.py --seed 0 --count 2000
python tests/random_schedules.py --seed 0 --count 2000 --compile

Each step is interpreted. With --compile, only the last is run, as native code; `make sanitize` does that too.
"""

import contextlib
import itertools
import random
import sys
from collections import Counter
from dataclasses import dataclass

import campaign
import numpy as np
import sanitizing
from random_loops import SYMBOLS, random_function

import tvmlite as tvm
from tvmlite import tir
from tvmlite.arith import _dims
from tvmlite.arith._intervals import interval
from tvmlite.arith._walk import post_order
from tvmlite.tir import _interpreter
from tvmlite.tir._blocks import loops_feeding, with_explicit_reductions
from tvmlite.tir._nodes import name_of, walk
from tvmlite.tir._rewrite import rewrite, substitute
from tvmlite.tir._scheduling._state import BlockRV, LoopRV
from tvmlite.tir._scheduling._steps import map_values

INDEX_MAPS = [
    lambda *i: i[::-1],
    lambda *i: (*i[1:], i[0]),
    lambda *i: (i[-1] // 2, *i[:-1], i[-1] % 2),
    lambda *i: (i[0] // 4, i[0] % 4, *i[1:]),
    lambda *i: (i[0] % 3, *i[1:], i[0] // 3),
    lambda *i: (i[0] * 8 + i[-1], *i[1:-1]),
    lambda *i: (i[0] + 1, *i[1:]),
    lambda *i: (i[0] + i[-1], *i[1:]),
    lambda *i: (i[0] // 2, *i[1:]),
]
WEIGHTS = {
    **{"split": 8, "reorder": 6, "fuse": 4, "merge": 2, "add_unit_loop": 0.5, "blockize": 1, "annotate": 0.3},
    **{"parallel": 2, "vectorize": 2, "unroll": 1, "compute_at": 8, "reverse_compute_at": 8},
    **{"compute_inline": 1.5, "reverse_compute_inline": 2, "auto_inline": 0.3},
    **{"cache_read": 2, "cache_write": 3, "cache_operand": 1},
    **{"decompose_reduction": 3, "rfactor": 3, "accumulate_in": 0.5},
    **{"transform_layout": 2, "transform_block_layout": 1.5},
}
MOST_WORK = 40  # Splits and recomputation multiply the iterations, and the interpreter is slow.
STRAY = _dims.loop_index("stray", 1)  # For a block that has no loop.
# Elements on each side of an array, which compiled code must leave alone. A sanitizer sees more without them.
GUARD = 0 if sanitizing.IS_ON else 64
BATCH = 50


def blocks_of(sch):
    return [node for node in walk([sch._function]) if isinstance(node, tir.Block)]


def loops_around(sch, block):
    return [node.loop_var for node in sch._state.block_path(BlockRV._of(block)) if isinstance(node, tir.For)]


@dataclass(frozen=True)
class Place:
    """A block or a loop. Unlike a handle, it still means something when earlier steps are left out."""

    kind: str
    name: str
    namesakes_before: int


def handles_by_place(sch):
    found, seen = {}, Counter()
    for node in walk([sch._function]):
        if isinstance(node, tir.Block | tir.For):
            is_loop = isinstance(node, tir.For)
            key = ("loop", name_of(node.loop_var)) if is_loop else ("block", node.name_hint)
            found[Place(*key, seen[key])] = LoopRV(node.loop_var) if is_loop else BlockRV._of(node)
            seen[key] += 1
    return found


def ask_for(sch, handle):
    """Find a handle as a user would, so that the trace says where it came from and can be replayed."""
    if any(handle in step._results for step in sch.trace.insts):
        return
    for block in blocks_of(sch):
        with contextlib.suppress(tir.ScheduleError):  # Two blocks have this name.
            if handle == BlockRV._of(block):
                sch.get_block(block.name_hint)
            elif isinstance(handle, LoopRV) and handle in sch.copy().get_loops(block.name_hint):
                sch.get_loops(block.name_hint)
                return


def random_step(rng, sch):
    """The name of a primitive and its arguments, which are often legal."""
    name, blocks = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))[0], blocks_of(sch)
    reductions = [each for each in blocks if each.init] if name in ("decompose_reduction", "rfactor") else []
    node = rng.choice(reductions or blocks)
    block, loops = BlockRV._of(node), [LoopRV(each) for each in loops_around(sch, node)]

    def loop_of(candidates):
        return LoopRV(
            rng.choice([x for each in candidates or blocks for x in loops_around(sch, each)] or [STRAY])
        )

    loop, scope = loop_of([node]), rng.choice(["global", "local"])
    match name:
        case "split":
            factors = [rng.choice([1, 2, 2, 2, 3, 3, 4]) for _ in range(rng.choice([1, 1, 1, 2]))]
            factors.insert(rng.choice([0, 0, 0, 1]), rng.choice([None] * 5 + [3]))
            return name, (loop, factors, rng.random() < 0.8)
        case "reorder":
            return name, rng.sample(loops, min(len(loops), rng.randint(2, 5)))
        case "fuse":
            start = rng.randrange(max(len(loops) - 1, 1))
            return name, loops[start : start + rng.choice([2, 2, 3])]
        case "merge":
            depth, following = rng.randrange(2), blocks[blocks.index(node) :][:2]
            return name, [LoopRV(x) for each in following for x in loops_around(sch, each)[depth : depth + 1]]
        case "vectorize":
            return name, (rng.choice([loop, *loops[-1:]]),)
        case "parallel" | "unroll" | "add_unit_loop" | "blockize":
            return name, (loop,)
        case "annotate":
            return name, (rng.choice([block, loop]), "note", 1)
        case "compute_at":
            pairs = [
                (x, y) for x in blocks for y in blocks if x is not y and x._written.keys() & y._read.keys()
            ]
            mover, host = rng.choice(pairs or [(node, node)])
            return name, (BlockRV._of(mover), loop_of([host]), rng.random() < 0.3)
        case "reverse_compute_at":
            pairs = [
                (y, x) for x in blocks for y in blocks if x is not y and x._written.keys() & y._read.keys()
            ]
            mover, host = rng.choice(pairs or [(node, node)])
            return name, (BlockRV._of(mover), loop_of([host]), rng.random() < 0.3)
        case "cache_read":
            return name, (block, rng.choice([0, 0, 1]), scope, rng.choice([None, [block]]))
        case "cache_write":
            return name, (block, 0, scope)
        case "cache_operand":
            return name, (block, rng.randrange(2), rng.random() < 0.5)
        case "decompose_reduction":
            return name, (block, loop)
        case "rfactor":
            return name, (
                LoopRV(rng.choice(loops_feeding(node._reducing) or [loop._key])),
                rng.choice([0, -1, 1]),
            )
        case "accumulate_in":
            return name, (block, "float64")
        case "transform_layout":  # A parameter's would change what callers pass.
            own = [x for x in (*node._read, *node._written) if x not in sch._function.params and x.shape]
            buffer = rng.choice(own).name if own else "none"
            return name, (block, buffer, rng.choice(INDEX_MAPS), rng.choice([None, 0, 1]))
        case "transform_block_layout" if node.iter_vars:
            return name, (block, rng.choice(INDEX_MAPS))
        case "auto_inline":
            return name, ()
    return name if name.endswith("inline") else "compute_inline", (block,)


def order_of_terms(sch):
    return [
        [x for x in loops_around(sch, each) if x in loops_feeding(each._reducing)] for each in blocks_of(sch)
    ]


def work(body, sizes):
    """Roughly how many statements the interpreter runs one after another."""

    def of(node):
        if not isinstance(node, tir.For):
            return work(node._children, sizes) or 0.002
        ends = interval(_dims.substitute(node.extent, sizes))
        inside = work(node.body, sizes) + (len(node.body) if len(node.body) > 1 else 0)
        return max(_dims.substitute(ends[1], sizes), 0) * inside

    return sum(map(of, body))


def backwards(function):
    """With each loop that is marked as free of dependences run from its end, which shows if it has one."""

    def rule(node):
        if isinstance(node, tir.For) and node.kind in (tir.ForKind.PARALLEL, tir.ForKind.VECTORIZED):
            return node._but(body=substitute(node.body, {node.loop_var: node.extent - 1 - node.loop_var}))
        return None

    return function._but(body=rewrite(with_explicit_reductions(function.body), rule))


class Case:
    """A function, inputs and its results. Once a step may change a rounding, the inputs are integers."""

    def __init__(self, seed):
        self.seed, self.rng = seed, random.Random(seed)
        self.original = random_function(self.rng)
        self.sizes = {size: self.rng.choice([0, 1, 2, 3, 3, 3, 4, 4, 5]) for size in SYMBOLS}
        self.sch, self.steps = tir.Schedule(self.original), []
        self.draw(is_exact=False)

    def draw(self, is_exact):
        generator, self.is_exact, self.inputs = np.random.default_rng(self.seed), is_exact, []
        for param in self.original.params:
            shape = [_dims.substitute(size, self.sizes) for size in param.shape]
            is_real = "float" in param.dtype and not is_exact
            values = generator.normal(size=shape) if is_real else generator.integers(-2, 4, shape)
            self.inputs.append(np.asarray(values).astype(param.dtype))
        self.expected = self.interpreted(self.original)

    def interpreted(self, function):
        arrays = [array.copy() for array in self.inputs]
        _interpreter.interpret(function, arrays, self.sizes)
        return arrays

    def compare(self, arrays):
        # The terms of a softmax are no integers, and the nests' sums can outgrow a float.
        nodes = (x for each in walk([self.original]) for root in each._inputs for x in post_order(root))
        is_rough = self.is_exact and (
            any(getattr(x, "name", "") == "exp" for x in nodes)
            or any(x.dtype.kind == "f" and float(np.abs(x).max(initial=0)) > 2.0**40 for x in self.expected)
        )
        for param, got, expected in zip(self.original.params, arrays, self.expected):
            if is_rough and got.dtype.kind == "f":
                np.testing.assert_allclose(got, expected, 1e-3, 1e-3, err_msg=param.name)
            elif got.tobytes() != expected.tobytes():
                np.testing.assert_array_equal(got, expected, param.name)
                assert self.is_exact or np.isnan(got).any(), f"the sign of a zero differs in {param.name}"

    def take(self, name, places, counts):
        """Try a step. Returns whether it was taken."""
        sch, before, order = self.sch.copy(), self.sch._function, order_of_terms(self.sch)
        handles = handles_by_place(sch)

        def found(argument):
            if isinstance(argument, Place):
                ask_for(sch, argument := handles.get(argument, LoopRV(STRAY)))
            return argument

        arguments, steps = map_values(places, found), len(sch.trace.insts)
        self.last = name, arguments
        try:
            getattr(sch, name)(*arguments)
        except tir.ScheduleError:
            assert sch._function is before and len(sch.trace.insts) == steps
            counts[name, "refused"] += 1
            return False
        if work(sch._function.body, self.sizes) > max(MOST_WORK, work(before.body, self.sizes)):
            return False
        self.sch = sch
        counts[name, "taken"] += 1
        rounds = name in ("rfactor", "transform_block_layout", "accumulate_in")
        if not self.is_exact and (rounds or (name == "reorder" and order != order_of_terms(sch))):
            self.draw(is_exact=True)
        return True

    def random_steps(self):
        for _ in range(self.rng.randint(4, 24)):
            if blocks_of(self.sch):
                name, arguments = random_step(self.rng, self.sch)
                places = {handle: place for place, handle in handles_by_place(self.sch).items()}
                yield name, map_values(arguments, lambda x, places=places: places.get(x, x))

    def schedule(self, counts, interprets=True, steps=None):
        for step in self.random_steps() if steps is None else steps:
            self.steps.append(step)
            if self.take(*step, counts) and interprets:
                self.compare(self.interpreted(backwards(self.sch._function)))
        return self

    def run_compiled(self, function):
        padded = [np.full(x.size + 2 * GUARD, 77, x.dtype) for x in self.inputs]
        arrays = [whole[GUARD : GUARD + x.size].reshape(x.shape) for whole, x in zip(padded, self.inputs)]
        for array, values in zip(arrays, self.inputs):
            array[...] = values
        function(*arrays)
        for whole, array in zip(padded, arrays):
            assert (whole[:GUARD] == 77).all() and (whole[GUARD + array.size :] == 77).all(), "wrote outside"
        self.compare(arrays)

    def __str__(self):
        return (
            f"{self.original}\n# With {self.sizes}:\n{self.sch.trace}\n"
            f"# Last tried: {getattr(self, 'last', None)}"
        )


class Fuzzer:
    def __init__(self, compiles=False):
        self.compiles, self.counts, self.ready = compiles, Counter(), {}

    def built_in_batches(self, seeds):
        """Most of a small build is the cost of a module, so many functions share one."""
        while batch := list(itertools.islice(seeds, BATCH)):
            # What fails here fails again in `check`, alone.
            with contextlib.suppress(Exception), tvm.runtime.build_batch():
                for seed in batch:
                    with contextlib.suppress(Exception):
                        case = Case(seed).schedule(self.counts, interprets=False)
                        self.ready[seed] = case, tvm.build(case.sch.mod)
            yield from batch

    def check_case(self, case, counts, steps=None):
        case.schedule(counts, interprets=not self.compiles, steps=steps)
        if self.compiles:
            case.run_compiled(tvm.build(case.sch.mod))

    def check(self, seed):
        if seed in self.ready:
            Case.run_compiled(*self.ready.pop(seed))
        else:
            self.check_case(Case(seed), self.counts)

    def shrunk(self, seed):
        """The function, with few steps that fail in the same way."""

        def attempt(steps):
            case = Case(seed)
            try:
                self.check_case(case, Counter(), steps)
            except Exception as error:
                return case, type(error)
            return case, None

        case, fault = attempt(None)
        return attempt(campaign.smallest(case.steps, lambda steps: attempt(steps)[1] is fault))[0]

    def run(self, seeds):
        """True if any case failed."""
        return campaign.run(self.built_in_batches(seeds) if self.compiles else seeds, self.check, self.shrunk)

    @property
    def steps_taken(self):
        return sum(self.counts[name, "taken"] for name in WEIGHTS)


def main():
    parser = campaign.options(__doc__)
    parser.add_argument(
        "--compile", action="store_true", help="compile each schedule, not interpret each step"
    )
    args = parser.parse_args()
    if sanitizing.IS_ON:
        sanitizing.allocate_buffers_apart()
    fuzzer = Fuzzer(args.compile)
    has_failed = fuzzer.run(campaign.seeds(args))
    for name in WEIGHTS:
        print(f"{name:24}{fuzzer.counts[name, 'taken']:8} taken{fuzzer.counts[name, 'refused']:8} refused")
    print(f"{fuzzer.steps_taken} steps taken")
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
