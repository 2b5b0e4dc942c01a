"""Runs each benchmark in a process of its own, pinned to as many cores as it may have threads."""

import argparse
import importlib.metadata
import os
import subprocess
import sys

from tvmlite.runtime._machine import this_machine

# The thread counts at which each benchmark runs.
BENCHMARKS = {
    "kernels": (1, 2),
    "library": (1,),
    "matmul": (1,),
    "weights": (1, 2),
    "decoding": (1, 2),
    "tradeoff": (1,),
    "expressions": (1,),
    "overheads": (1,),
    "models": (1, 2),
    "shapes": (1,),
    "against": (1,),
    "builds": (2,),
    "scaling": (1,),
    "pages": (1,),
    "sharding": (2,),
    "tuning": (2,),
}
RELEASED = "819f328"
THREAD_VARIABLES = ("TVMLITE", "TVM", "OMP", "MKL", "OPENBLAS", "NUMEXPR")
PACKAGES = (
    "tvmlite",
    "openvino",
    "apache-tvm",
    "onnxruntime",
    "jax",
    "torch",
    "numpy",
    "scipy",
    "numexpr",
    "cython",
)


def run(name, threads, commit):
    cores = sorted(os.sched_getaffinity(0))[-threads:]
    if len(cores) < threads:
        print(f"Skipped: it needs {threads} cores.")
        return
    environment = os.environ | {f"{prefix}_NUM_THREADS": str(threads) for prefix in THREAD_VARIABLES}
    environment["BENCHMARK_COMMIT"] = commit
    # JAX has no thread setting: it takes the cores that the process may use.
    script = f"import os; os.sched_setaffinity(0, {cores}); from benchmarks.{name} import main; main()"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; default all"
    )
    parser.add_argument("--commit", default=RELEASED, help="what `against` and `builds` compare with")
    arguments = parser.parse_args()
    names = arguments.names or list(BENCHMARKS)
    if unknown := set(names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {unknown.pop()!r}; choose from {', '.join(BENCHMARKS)}")
    try:
        print(", ".join(f"{name} {importlib.metadata.version(name)}" for name in PACKAGES))
    except importlib.metadata.PackageNotFoundError as error:
        parser.error(f'{error.name} is missing; install the peers with `pip install ".[bench]"`')
    print(f"Vectors: {this_machine()}")
    for name in names:
        for threads in BENCHMARKS[name]:
            print(f"\n## {name}, {threads} thread(s)\n", flush=True)
            run(name, threads, arguments.commit)


if __name__ == "__main__":
    main()
