"""A quick run of tests/random_graphs.py."""

import numpy as np
import pytest
from random_graphs import Graph, check, interpreted


@pytest.mark.parametrize("seed", range(1, 7))
def test_passes_and_lowering(seed):
    check(Graph(seed, size=20), compile=False)


@pytest.mark.parametrize("level", range(5))
def test_compiled(level, two_threads):
    check(Graph(3 * level + level % 2, size=12 + 4 * level), [level])


def test_some_outputs_are_sharded():
    assert sum(Graph(seed, size=8).compare_shards() for seed in range(12)) >= 5


def test_the_comparison_is_sharp():
    graphs = [Graph(seed) for seed in (1, 2, 4, 5, 7, 8)]
    assert np.mean([graph.sharpness() for graph in graphs]) > 0.7
    for graph in graphs:
        run = interpreted(graph.module)

        def slightly_wrong(*inputs, graph=graph, run=run):
            """Only in the outputs that are compared within a bound."""
            return [x.numpy() * 1.001 if value.errors else x for x, value in zip(run(*inputs), graph.outputs)]

        with np.errstate(over="ignore"), pytest.raises(AssertionError, match="in all"):
            graph.compare(slightly_wrong, "on purpose")
