"""Random ONNX graphs: imported, optimised at level 3, interpreted or compiled, and compared with onnxruntime.

    python tests/random_onnx.py --count 1000
    python tests/random_onnx.py --count 100 --compile

Where the two differ and onnx.reference agrees with tvmlite, the graph is counted apart. So is one that
tvmlite refuses for a reason that docs/onnx.md gives. Anything else is a failure, and shrinks to a few nodes.
"""

import contextlib
import itertools
import re
import sys
import warnings
from collections import Counter

import campaign
import numpy as np
import onnx
import onnx.reference
import random_onnx_patterns  # noqa: F401  (For STEPS.)
from onnx_models import onnxruntime_session
from random_onnx_graph import REJECTIONS, RUNS, Graph, Unfit
from random_onnx_steps import STEPS

import tvmlite
from tvmlite import relay
from tvmlite.driver._interpreter import runner
from tvmlite.errors import TVMError
from tvmlite.frontend._graph import OPERATORS

COMPARED = "compared"
_BATCH = 20
_TIMES_THE_NOISE = 4
_DOCUMENTED_REFUSALS = {
    "AveragePool with dilations, ceil_mode and count_include_pad": "with dilations, ceil_mode and count_incl",
}


def grown(seed, steps=5):
    g = Graph(seed)
    with np.errstate(all="ignore"):
        while steps:
            function, name = g.rng.choice(STEPS)
            try:
                function(g, name)
                steps -= 1
            except Unfit as reason:
                g.unfit[str(reason)] += 1
    return g


def _difference(a, b, spread):
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return f"is {a.dtype}{a.shape}, not {b.dtype}{b.shape}"
    with np.errstate(all="ignore"):
        is_same = a == b
        if a.dtype.kind == "f":
            is_same |= np.abs(a.astype("float64") - b) <= _TIMES_THE_NOISE * spread
            is_same |= np.isnan(a) & np.isnan(b)
    return None if is_same.all() else f"has {a[~is_same][:4]} for {b[~is_same][:4]}"


class Case:
    """The model of a seed, or of some of its nodes."""

    def __init__(self, seed, graph=None, nodes=None):
        self.seed, self.graph = seed, graph or grown(seed)
        self.nodes = self.graph.nodes if nodes is None else nodes
        # Most results stay inside, where passes may rewrite them.
        shown = [name for node in self.nodes for name in node.output if (int(name[1:]) + seed) % 11 == 0]
        names = list(dict.fromkeys([*self.graph.unread(self.nodes), *shown]))
        self.model = self.graph.model(self.nodes, names)
        self.outputs = [self.graph.values[name] for name in names]
        inputs = [self.graph.values[each.name] for each in self.model.graph.input]
        self.feeds = [{x.name: x.arrays[run] for x in inputs} for run in RUNS]
        self.library = None

    def _imported(self):
        return relay.frontend.from_onnx(self.model, freeze_params=self.seed % 4 > 0)

    def build(self):
        module, params = self._imported()
        with relay.build_config(opt_level=3):
            return relay.build(module, params=params)

    def _results(self, compile):
        if compile:
            library = self.library or self.build()
            return [library.run(**feed) for feed in self.feeds]
        module, params = self._imported()
        with relay.build_config(opt_level=3):
            run = runner(relay.optimize(module, params=params)[0])
        return [run(list(feed.values())) for feed in self.feeds]

    def _differences(self, results, expected):
        """By the name of each output that differs by more than rounding explains: how it does."""
        found = {}
        for run in RUNS:
            for value, a, b in zip(self.outputs, results[run], expected[run], strict=True):
                if difference := _difference(np.asarray(a), np.asarray(b), value.spread(run)):
                    found[value.name] = f"{value.name} in run {run} {difference}"
        return found

    def _reference_agrees(self, results, name):
        """It gets only the nodes that make this output, since it lacks many cases."""
        model = self.graph.model(self.graph.sources_of(name, self.nodes), [name])
        position = [value.name for value in self.outputs].index(name)
        try:
            with warnings.catch_warnings(action="ignore"):
                evaluator = onnx.reference.ReferenceEvaluator(model)
                expected = [evaluator.run(None, feed)[0] for feed in self.feeds]
        except Exception:  # It says so in many ways.
            return False
        spread = self.outputs[position].spread
        return not any(_difference(np.asarray(results[n][position]), expected[n], spread(n)) for n in RUNS)

    def outcome(self, compile=False):
        """What became of the model. Raises if tvmlite is at fault."""
        try:
            session = onnxruntime_session(self.model, optimise=False)
            expected = [session.run(None, feed) for feed in self.feeds]
        except REJECTIONS:
            return "rejected by onnxruntime"
        if self._differences(expected, [[x.arrays[run] for x in self.outputs] for run in RUNS]):
            return "onnxruntime differs from its own results node by node"
        try:
            results = self._results(compile)
        except TVMError as error:
            for reason, pattern in _DOCUMENTED_REFUSALS.items():
                if re.search(pattern, str(error)):
                    return f"refused: {reason}"
            raise
        if not (differences := self._differences(results, expected)):
            return COMPARED
        for name, difference in differences.items():
            assert self._reference_agrees(results, name), difference
        return "onnx.reference agrees with tvmlite, against onnxruntime"

    def _verdict(self, compile):
        try:
            return self.outcome(compile)
        except Exception as error:
            return type(error)

    def shrunk(self, compile=False):
        """The fewest nodes that end in the same way. The results of the others become inputs."""
        verdict = self._verdict(compile)

        def ends_alike(nodes):
            return bool(nodes) and Case(self.seed, self.graph, nodes)._verdict(compile) == verdict

        return Case(self.seed, self.graph, campaign.smallest(self.nodes, ends_alike))

    def __str__(self):
        return onnx.printer.to_text(self.model)


class Campaign:
    def __init__(self, compile=False):
        self.compile, self.cases = compile, {}
        self.outcomes, self.operators, self.unfit = {}, Counter(), Counter()

    def prepared(self, seeds):
        """The seeds, with the case of each made, and compiled with its batch."""
        seeds = iter(seeds)
        while batch := list(itertools.islice(seeds, _BATCH if self.compile else 1)):
            self.cases = {seed: Case(seed) for seed in batch}
            if self.compile:
                self._build()
            yield from batch

    def _build(self):
        with tvmlite.runtime.build_batch():
            for case in self.cases.values():
                with contextlib.suppress(Exception):  # `check` builds it again, and reports that.
                    case.library = case.build()

    def check(self, seed):
        case = self.cases[seed]
        self.unfit += case.graph.unfit
        self.outcomes.setdefault(outcome := case.outcome(self.compile), []).append(seed)
        if outcome == COMPARED:
            self.operators.update(node.op_type for node in case.nodes)

    def run(self, seeds):
        """True if any failed."""
        return campaign.run(self.prepared(seeds), self.check, lambda n: self.cases[n].shrunk(self.compile))

    def __str__(self):
        lines = [
            f"{len(seeds):6} {outcome}" + ("" if outcome == COMPARED else f": seeds {seeds[:20]}")
            for outcome, seeds in sorted(self.outcomes.items())
        ]
        missing = ", ".join(sorted(OPERATORS - self.operators.keys()))
        lines.append(f"Compared {self.operators.total()} nodes, of {len(self.operators)} operators")
        lines.append(f"Not reached, of {len(OPERATORS)}: {missing}")
        lines.append(f"Steps left out while growing: {dict(self.unfit)}")
        return "\n".join(lines)


def main():
    parser = campaign.options(__doc__)
    parser.add_argument("--compile", action="store_true", help="in place of interpreting")
    parser.add_argument(
        "--show", action="store_true", help="print each model; shrunk, unless it was compared"
    )
    args = parser.parse_args()
    if args.show:
        for case in map(Case, campaign.seeds(args)):
            print(case if case._verdict(args.compile) == COMPARED else case.shrunk(args.compile))
        return False
    has_failed = (tally := Campaign(args.compile)).run(campaign.seeds(args))
    print(tally)
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
