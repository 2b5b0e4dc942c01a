"""Random schedules of random functions. A step must refuse and change nothing, or keep every bit.

python tests/random_schedules.py --seed 0 --count 2000
python tests/random_schedules.py --seed 0 --count 2000 --compiled
"""

import argparse
import random
import sys
import traceback
from collections import Counter

import numpy as np
from random_loops import SYMBOLS, random_function

import tvmlite as tvm
from tvmlite import tir
from tvmlite.arith import _dims
from tvmlite.arith._intervals import interval
from tvmlite.arith._walk import post_order
from tvmlite.tir import _interpreter
from tvmlite.tir._blocks import loops_feeding, with_explicit_reductions
from tvmlite.tir._nodes import walk
from tvmlite.tir._rewrite import rewrite, substitute
from tvmlite.tir._scheduling._state import BlockRV, LoopRV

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
GUARD = 64  # Elements on each side of an array, which compiled code must leave alone.


def blocks_of(sch):
    return [node for node in walk([sch._function]) if isinstance(node, tir.Block)]


def loops_around(sch, block):
    return [node.loop_var for node in sch._state.block_path(BlockRV._of(block)) if isinstance(node, tir.For)]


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
        self.sch = tir.Schedule(self.original)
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

    def step(self, counts):
        """Try a step. Returns whether it was taken."""
        sch, before, steps = self.sch.copy(), self.sch._function, len(self.sch.trace.insts)
        (name, arguments), order = random_step(self.rng, sch), order_of_terms(sch)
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

    def schedule(self, counts, interprets=True):
        for _ in range(self.rng.randint(4, 24)):
            if blocks_of(self.sch) and self.step(counts) and interprets:
                self.compare(self.interpreted(backwards(self.sch._function)))
        return self

    def run_compiled(self, function):
        padded = [np.full(x.size + 2 * GUARD, 77, x.dtype) for x in self.inputs]
        arrays = [whole[GUARD:-GUARD].reshape(x.shape) for whole, x in zip(padded, self.inputs)]
        for array, values in zip(arrays, self.inputs):
            array[...] = values
        function(*arrays)
        assert all((x[:GUARD] == 77).all() and (x[-GUARD:] == 77).all() for x in padded), "wrote outside"
        self.compare(arrays)

    def __str__(self):
        return (
            f"seed {self.seed}, sizes {self.sizes}, last tried {getattr(self, 'last', None)}\n"
            f"{self.original}\n{self.sch.trace}\n{self.sch._function}"
        )


def failures(seeds, counts, is_compiled=False):
    """Each case that goes wrong, and how."""
    cases = []
    for seed in seeds:
        case = Case(seed)
        try:
            cases.append(case.schedule(counts, interprets=not is_compiled))
        except Exception:
            yield case, traceback.format_exc(limit=-6)
    if is_compiled:
        yield from _compiled_failures(cases)


def _compiled_failures(cases):
    try:
        functions = {f"f{x.seed}": x.sch._function.with_attr("global_symbol", f"f{x.seed}") for x in cases}
        module = tvm.build(tvm.IRModule(functions))
    except Exception:
        if len(cases) == 1:
            yield cases[0], traceback.format_exc(limit=-6)
        else:
            yield from _compiled_failures(cases[: len(cases) // 2])
            yield from _compiled_failures(cases[len(cases) // 2 :])
        return
    for case in cases:
        try:
            case.run_compiled(module[f"f{case.seed}"])
        except Exception:
            yield case, traceback.format_exc(limit=-6)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0, help="of the first function")
    parser.add_argument("--count", type=int, default=1000, help="of functions, each with its own schedule")
    parser.add_argument(
        "--compiled", action="store_true", help="compile each schedule, not interpret each step"
    )
    options, counts, wrong = parser.parse_args(), Counter(), 0
    seeds = range(options.seed, options.seed + options.count)
    for start in range(0, len(seeds), 50):
        for case, error in failures(seeds[start : start + 50], counts, options.compiled):
            print(f"WRONG: {case}\n{error}", flush=True)
            wrong += 1
    for name in WEIGHTS:
        print(f"{name:24}{counts[name, 'taken']:8} taken{counts[name, 'refused']:8} refused")
    taken = sum(count for (_, outcome), count in counts.items() if outcome == "taken")
    print(f"{len(seeds)} functions, {taken} steps taken, {wrong} wrong")
    return bool(wrong)


if __name__ == "__main__":
    sys.exit(main())
