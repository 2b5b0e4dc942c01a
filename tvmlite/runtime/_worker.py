"""A process that turns Cython into shared objects, one job after another. _toolchain.py starts it.

Cython takes ten times as long to start as to translate a kernel, so the process stays for the next job. It
runs as a script and imports nothing of tvmlite. When its input closes, as it does however its parent ends,
it stops the C compiler, removes its files and exits.
"""

import contextlib
import gc
import io
import os
import pickle
import queue
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any

_IDLE_SECONDS = 120
# What Cython writes from the first `def` on only unpacks arguments, yet would take most of the build.
_FIRST_DEF = "/* Python wrapper */"
# It copies memoryviews in wide registers. Without "expensive-optimizations" gcc leaves out the vzeroupper
# after that, and on some Intel CPUs the C library's functions are then ten times as slow.
_STOP_OPTIMISING = """
#ifdef __clang__
#pragma clang optimize off
#else
#pragma GCC push_options
#pragma GCC optimize("O0", "expensive-optimizations")
#endif
"""
_RESUME_OPTIMISING = "\n#ifndef __clang__\n#pragma GCC pop_options\n#endif\n"


def _translate(source: Path, folder: Path, job: dict[str, Any]) -> str:
    """Write the C file beside `source`, and return Cython's errors."""
    from Cython.Compiler import Errors, Main, Options

    options = Options.CompilationOptions(
        Options.default_options,
        include_path=[str(folder)],
        language_level=3,
        shared_utility_qualified_name=job["shared_utility"],
    )
    with contextlib.redirect_stderr(io.StringIO()) as messages:
        try:
            failed = Main.compile_single(str(source), options, job["name"]).num_errors
        except (Errors.PyrexError, RecursionError) as error:
            return repr(error)
    return messages.getvalue() if failed else ""


def _build(job: dict[str, Any], folder: Path) -> dict[str, Any]:
    include = folder / "tvmlite" / "_kernels"
    include.mkdir(parents=True)
    for package in (include, include.parent):
        (package / "__init__.pxd").touch()
    for filename, text in job["headers"].items():
        (include / Path(filename).name).write_text(text, encoding="utf-8")
    source = folder / f"{job['name'].replace('.', '/')}.pyx"
    source.write_text(job["source"], encoding="utf-8")
    if errors := _translate(source, folder, job):
        return {"tool": "Cython", "status": 1, "messages": errors}

    c_file, binary = source.with_suffix(".c"), source.with_suffix(".so")
    c_text = c_file.read_text(encoding="utf-8")
    if job["defs_are_cold"] and _FIRST_DEF in c_text:
        c_text = c_text.replace(_FIRST_DEF, _STOP_OPTIMISING, 1) + _RESUME_OPTIMISING
        c_file.write_text(c_text, encoding="utf-8")
    # In the caller's folder, where relative paths in CC and CFLAGS mean what they were meant to.
    done = subprocess.run(
        [*job["command"], "-I", include, c_file, "-o", binary, "-lm"],
        cwd=job["cwd"],
        env=job["environment"] | {"TMPDIR": str(folder)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    messages = (done.stderr + done.stdout).replace(f"{folder}/", "")
    reply: dict[str, Any] = {"tool": "the C compiler", "status": done.returncode, "messages": messages}
    if binary.exists():
        reply |= {"binary": binary.read_bytes(), "c_text": c_text if job["wants_c"] else ""}
    return reply


def _read_jobs(jobs: queue.SimpleQueue[dict[str, Any]]) -> None:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(0, signal.SIGTERM)  # This process leads its own group, which holds the C compiler.
    raise SystemExit


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Nothing that Cython prints may get among the replies.
    jobs: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_read_jobs, args=[jobs], daemon=True).start()
    while True:
        job = jobs.get(timeout=_IDLE_SECONDS)
        if hasattr(os, "sched_setaffinity"):  # OpenMP may have bound the thread that started this process.
            with contextlib.suppress(OSError):
                os.sched_setaffinity(0, job["cpus"])
        try:
            with tempfile.TemporaryDirectory(prefix="tvmlite-", dir=job["temporary"]) as folder:
                reply = _build(job, Path(folder))
        except OSError as error:
            reply = {"tool": "the system", "status": 1, "messages": str(error)}
        pickle.dump(reply, replies)
        replies.flush()
        gc.collect()


if __name__ == "__main__":
    gc.disable()  # Collecting between jobs is enough, and much quicker.
    sys.setrecursionlimit(5000)
    signal.signal(signal.SIGTERM, _stop)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
    with contextlib.suppress(SystemExit, queue.Empty, BrokenPipeError):
        _serve()
    os._exit(0)
