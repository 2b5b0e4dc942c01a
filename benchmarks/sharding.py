"""Sharded MiniLM on a local Dask cluster: two workers against one, and memory on ten times the input."""

import argparse
import contextlib
import statistics
import threading
import time

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

from benchmarks.measure import print_table
from tests.onnx_models import minilm_path
from tvmlite import distributed, relay

SENTENCES_PER_CHUNK = 4


@contextlib.contextmanager
def cluster(workers: int):
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            host="127.0.0.1", n_workers=workers, threads_per_worker=1, scheduler_kwargs=options
        ) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client


def sentences(count: int, tokens: int) -> dict[str, da.Array]:
    """Random sentences, which the workers make a chunk at a time."""
    shape, chunks = (count, tokens), (SENTENCES_PER_CHUNK, tokens)
    return {
        "input_ids": da.random.default_rng(0).integers(1000, 20000, shape, chunks=chunks),
        "attention_mask": da.ones(shape, dtype="int64", chunks=chunks),
        "token_type_ids": da.zeros(shape, dtype="int64", chunks=chunks),
    }


def embed(
    client: Client, sharded: distributed.ShardedModule, inputs: dict[str, da.Array], workers: int
) -> np.ndarray:
    chosen = list(client.nthreads())[:workers]
    return client.compute(sharded.run(**inputs)[0].mean(axis=1), workers=chosen).result()


def check(embeddings: np.ndarray, sharded: distributed.ShardedModule, inputs: dict[str, da.Array]) -> None:
    """Compare a sample of the rows, from first to last, with an unsharded run."""
    rows = np.linspace(0, len(embeddings) - 1, 8).astype(int)
    arrays = {name: array.compute(scheduler="synchronous")[rows] for name, array in inputs.items()}
    np.testing.assert_allclose(embeddings[rows], sharded.module.run(**arrays)[0].mean(axis=1), 1e-4, 1e-5)


@contextlib.contextmanager
def resident_sizes(client: Client):
    """Samples of the workers' resident bytes. The system's own peak would be that of loading the module."""
    workers = [psutil.Process(nanny.pid) for nanny in client.cluster.workers.values()]
    samples, finished = [], threading.Event()

    def sample() -> None:
        while not finished.wait(0.01):
            samples.extend(worker.memory_info().rss for worker in workers)

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        finished.set()
        sampler.join()


def main(count: int = 96, tokens: int = 128, rounds: int = 9) -> None:
    mod, params = relay.frontend.from_onnx(minilm_path())
    inputs = sentences(count, tokens)
    with relay.build_config(opt_level=3, required_pass=["FastMath"]):
        sharded = distributed.build(mod, dict.fromkeys(inputs, 0), params=params)

    # One cluster serves both: a second would take CPU time, though idle, from two workers but not from one.
    with cluster(2) as client:
        kept, seconds = sharded.persist(client), {1: [], 2: []}
        for _ in range(1 + rounds):  # In the first, the workers load the module.
            results = []
            for workers, times in seconds.items():
                start = time.perf_counter()
                results.append(embed(client, kept, inputs, workers))
                times.append(time.perf_counter() - start)
            np.testing.assert_array_equal(*results)
        check(results[0], sharded, inputs)

        peaks = []
        for scaled in (inputs, sentences(10 * count, tokens)):
            with resident_sizes(client) as samples:
                embeddings = embed(client, kept, scaled, 2)
            check(embeddings, sharded, scaled)
            peaks.append(max(samples) / 1e6)

    slow, fast = (statistics.median(times[1:]) for times in seconds.values())
    output = count * tokens * embeddings[0].nbytes / 1e6
    outputs = f"{output:,.0f} to {10 * output:,.0f} MB of output"
    print(f"MiniLM, {count} sentences of {tokens} tokens in chunks of {SENTENCES_PER_CHUNK}.\n")
    print_table(
        ["Measure", "From", "To", "Ratio"],
        [
            [f"Seconds (median of {rounds}), 1 to 2 workers", slow, fast, f"{slow / fast:.2f}x faster"],
            [f"Peak MB of a worker, 1x to 10x the input ({outputs})", *peaks, f"{peaks[1] / peaks[0]:.2f}x"],
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--count", "--tokens", "--rounds"):
        parser.add_argument(option, type=int, default=argparse.SUPPRESS)
    main(**vars(parser.parse_args()))
