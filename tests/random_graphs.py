"""Random graphs, on which the passes and the compiled code must agree with the interpreter.

    python tests/random_graphs.py --count 1000                # through the passes
    python tests/random_graphs.py --compile --minutes 10      # through the C compiler too
    python tests/random_graphs.py --op nn.conv2d --count 100  # each graph starts with this op

A failure is shrunk and printed. docs/testing.md explains the method.
"""

import contextlib
import gc
import itertools
import os
import random
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from unittest import mock

import campaign
import numpy as np
import sanitizing
from graph_generator import Graph, M, N

import tvmlite
from tvmlite import distributed, relax, relay
from tvmlite.arith._walk import post_order
from tvmlite.codegen import _cython, _work
from tvmlite.driver import _sources
from tvmlite.errors import InputError
from tvmlite.relay import transform
from tvmlite.runtime import _native, _session

LEVELS = (0, 1, 2, 3, 3, 3, 3, 4, 4)
THREADS = (1, 2, 3, 7)
BATCH = 50
LAYOUTS = [("NHWC", "HWIO"), ("NCHW", "OIHW"), ("NHWC", "default")]
ANY_PASS = [
    "AlterOpLayout", "CanonicalizeOps", "CombineParallelDense", "DeadCodeElimination", "DefuseOps",
    "EliminateCommonSubexpr", "FastMath", "FoldConstant", "FoldScaleAxis", "FuseOps", "Inline",
    "IntegerProductsInFloats", "Legalize", "PackWeights", "RemoveUnusedFunctions", "SimplifyExpr",
    "SimplifyInference", "ToANormalForm", "ToGraphNormalForm",
]  # fmt: skip


def interpreted(module):
    return relay.create_executor("debug", module).evaluate()


def ops_in(module):
    return [node.op_name for node in post_order(module["main"]) if isinstance(node, relay.Call)]


def check_pipeline(graph, level):
    with relay.build_config(opt_level=level):
        optimized, _ = relay.optimize(graph.module)
    graph.compare(interpreted(optimized), f"after level {level}")
    return optimized


# Other ways that a graph may take. Each gets a source of random choices.


def through_shuffled_passes(graph, choices):
    """A user may call passes in any order."""
    names, module = choices.choices(ANY_PASS, k=5), graph.module
    with relay.build_config(opt_level=3):
        for name in names:
            module = getattr(transform, name)()(module)
    graph.compare(interpreted(module), f"after {', '.join(names)}")


def through_another_layout(graph, choices):
    layout = choices.choice(LAYOUTS)
    converted = transform.ConvertLayout({"nn.conv2d": layout, "nn.max_pool2d": layout[:1]})(graph.module)
    graph.compare(interpreted(converted), f"in layout {layout}")


def through_text(graph, choices):
    if "call_tir" in ops_in(graph.module):  # Only a script can hold a loop function.
        return
    parsed = relay.parse(graph.module.astext())
    tvmlite.ir.assert_structural_equal(parsed, transform.InferType()(graph.module))
    graph.compare(interpreted(parsed), "from text")


def through_script(graph, choices):
    module = transform.Inline()(transform.InferType()(graph.module))
    tvmlite.ir.assert_structural_equal(tvmlite.script.from_source(module.script(show_meta=True)), module)


def through_loops(graph, choices):
    graph.compare(interpreted(relax.transform.LegalizeOps()(graph.module)), "legalised")


def through_shards(graph, choices=None):
    """Each output that PropagateSharding accepts along n must be its shards, joined. Returns how many."""
    accepted = 0
    for position, value in enumerate(graph.outputs):
        used = relay.analysis.free_vars(value.expr)
        inputs = [x for x in graph.inputs if x.expr in used]
        split = {x.expr.name_hint: x.shape.index(N) for x in inputs if N in x.shape}
        # Sizes that only an attribute names cannot be read from these inputs.
        if not split or not any(M in x.shape for x in inputs):
            continue
        module = tvmlite.IRModule.from_expr(relay.Function([x.expr for x in inputs], value.expr))
        try:
            shard = distributed.PropagateSharding(split)(module)
        except distributed.ShardingError:
            continue
        attrs, pieces = shard["main"].attrs, []
        for rows in np.split(np.arange(graph.sizes[0][N]), [1, 3]):
            arrays = zip((x.arrays[0] for x in inputs), attrs.input_axes)
            try:
                pieces.append(interpreted(shard)(*(a if n is None else a.take(rows, n) for a, n in arrays)))
            except InputError:  # The program assumes what holds only of the whole size, and says so.
                break
        else:
            (axis,), accepted = attrs.output_axes, accepted + 1
            for joined in pieces if axis is None else [np.concatenate(pieces, axis)]:
                value.compare(joined, 0, f"sharded, output {position}")
    return accepted


# The share of graphs that take each, which is smaller for the dearer ones.
DETOURS = {
    through_shuffled_passes: 0.15,
    through_another_layout: 0.03,
    through_text: 0.02,
    through_script: 0.01,
    through_loops: 0.01,
    through_shards: 0.02,
}


def check_passes(graph, seed):
    """The pipeline at one level, and some detours."""
    choices = random.Random(f"checks {seed}")
    check_pipeline(graph, choices.choice(LEVELS))
    for detour, share in DETOURS.items():
        if choices.random() < share:
            detour(graph, choices)


@contextlib.contextmanager
def every_loop_shared():
    """Kernels that are built in the block share even their smallest parallel loops among threads."""
    write, digest = _cython._Function.line, _sources._compiler_digest()

    def line(function, text):
        if "review_team" not in text:  # On a busy machine, that would take the threads away again.
            write(function, text)

    with (
        mock.patch.object(_work, "_LEAST_SHARED", 0),
        mock.patch.object(_cython, "work_of", lambda _: 2_400_000),  # 6 pieces for 2 or 3 threads, 7 for 7.
        mock.patch.object(_cython._Function, "line", line),
        mock.patch.object(_sources, "_compiler_digest", lambda: "every loop shared" + digest),
    ):
        yield


def built(graph, level=3):
    with every_loop_shared(), relay.build_config(opt_level=level):
        return relay.build(graph.module)


@contextlib.contextmanager
def dirty_memory():
    """Each run starts on NaNs. Else an element that it fails to write may be right from the run before."""
    prepare, empty = _session.Session.prepare, _session.aligned_empty

    def prepared(session, *args):
        outputs = prepare(session, *args)
        session.arena.memory.fill(255)
        return outputs

    def dirty(*args):
        (array := empty(*args)).reshape(-1).view("uint8").fill(255)
        return array

    with (
        mock.patch.object(_session.Session, "prepare", prepared),
        mock.patch.object(_session, "aligned_empty", dirty),
    ):
        yield


def check_library(graph, library, exports=False):
    """It must give the graph's values, and the same bits on any number of threads."""

    def run(*inputs):
        results, before = [], tvmlite.runtime.num_threads()
        try:
            for count in THREADS:
                tvmlite.runtime.set_num_threads(count)
                results.append([np.asarray(array) for array in library.run(*inputs)])
        finally:
            tvmlite.runtime.set_num_threads(before)
        for count, others in zip(THREADS, results):
            assert list(map(_bits, others)) == list(map(_bits, results[0])), (
                f"{count} threads differ from one"
            )
        return results[0]

    with dirty_memory():
        graph.compare(run, "compiled")
    if exports:
        with tempfile.TemporaryDirectory() as folder:
            library.export_library(path := Path(folder) / "graph.tar")
            graph.compare(tvmlite.runtime.load_module(path).run, "exported")


def _bits(array):
    """But for those of NaNs, which are not specified."""
    is_nan = array != array
    return is_nan.tobytes(), array[~is_nan].tobytes()


def shrunk(graph, check):
    """The graph with every step left out that `check` does not need to fail as it does."""

    def failure(program):
        try:
            check(program)
        except Exception as error:
            return type(error)

    def still_fails(parts):
        return bool((smaller := graph.only(parts)).steps) and failure(smaller) is kind

    kind = failure(graph)
    return graph.only(campaign.smallest(graph.parts(), still_fails)) if kind else graph


def saved(graph, folder):
    """Write the graph and its inputs. Returns its text, and the commands that run it."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.relay").write_text(graph.module.astext(), encoding="utf-8")
    lines = [graph.module.astext(show_meta_data=False).rstrip()]
    for n in range(len(graph.sizes)):
        np.savez(folder / f"inputs{n}.npz", **{x.expr.name_hint: x.arrays[n] for x in graph.inputs})
        lines.append(f"// tvmlite run {folder / 'graph.relay'} -i {folder / f'inputs{n}.npz'}")
    return "\n".join(lines)


class Campaign:
    def __init__(self, args):
        self.args, self.ready, self.counts = args, {}, Counter()

    def graph(self, seed):
        return Graph(
            seed, random.Random(f"size {seed}").randint(*self.args.steps), not self.args.compile, self.args.op
        )

    def in_batches(self, seeds):
        """Most of a small build is the cost of a module, so many graphs share one."""
        while batch := list(itertools.islice(seeds, BATCH)):
            # What fails here fails again in `check`, alone.
            with contextlib.suppress(Exception), tvmlite.runtime.build_batch():
                for seed in batch:
                    with contextlib.suppress(Exception):
                        self.ready[seed] = (graph := self.graph(seed)), built(graph, self.args.level)
            yield from batch

    def check_graph(self, graph, seed, library=None):
        if self.args.compile:
            check_library(graph, library or built(graph, self.args.level), exports=seed % BATCH == 0)
        else:
            check_passes(graph, seed)

    def check(self, seed):
        graph, library = self.ready.pop(seed, None) or (self.graph(seed), None)
        self.counts["calls"] += len(ops_in(graph.module))
        self.counts["graphs with symbolic sizes"] += graph.is_dynamic
        if library:
            self.counts["graphs with parallel loops"] += "in prange(" in library.get_source()
        self.check_graph(graph, seed, library)

    def shrunk(self, seed):
        try:
            graph = self.graph(seed)
        except Exception:
            return "nothing, since the fault came while the graph grew"
        return saved(
            shrunk(graph, lambda smaller: self.check_graph(smaller, seed)), self.args.out / str(seed)
        )


def main():
    parser = campaign.options(__doc__)
    parser.add_argument("--steps", type=int, nargs=2, default=(3, 8), metavar=("LEAST", "MOST"))
    parser.add_argument("--op", help="that the first step of each graph makes")
    parser.add_argument("--compile", action="store_true", help=f"and run on {THREADS} threads")
    parser.add_argument("--level", type=int, default=3, help="at which to compile")
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"), help="the folder for shrunk failures")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", ".* in TVM")
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # There may be more threads than cores.
    gc.set_threshold(100_000)
    _native._MOST_SOURCE *= 4  # Fewer modules: a campaign can spare the memory.
    if sanitizing.IS_ON:
        sanitizing.allocate_buffers_apart()
    run, seeds = Campaign(args), campaign.seeds(args)
    has_failed = campaign.run(run.in_batches(seeds) if args.compile else seeds, run.check, run.shrunk)
    print("; ".join(f"{count} {what}" for what, count in run.counts.items()))
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
