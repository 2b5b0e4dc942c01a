"""The one description of the machine: its vectors, registers, caches and cores.

It decides the width of every kernel, the shape of the matrix tile and the size of blocks, and so only speed:
results have the same bits on all. setup.py uses it too, so this file needs the standard library only.
"""

import contextlib
import ctypes
import functools
import math
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tvmlite.errors import InputError

PANEL = 16  # Columns of a product's weights that are stored together, on every machine.

# The bytes in a vector, the number of vector registers, and the features that only wider units use.
_VECTOR_UNITS = {
    "sse": (16, 16, ("avx", "fma", "f16c", "amx")),
    "avx2": (32, 16, ("avx512", "avx10", "amx")),
    "avx512": (64, 32, ()),
    "neon": (16, 32, ("avx512", "avx10", "amx")),
}
_NEEDS = {"avx512": {"avx512f", "avx512vl"}, "avx2": {"avx2", "fma"}, "neon": {"aarch64"}}
# The instructions that a compiler may use unasked. Linux lists them among power features and mitigations.
_INSTRUCTIONS = re.compile(
    r"(sse|ssse|avx|amx|apx|bmi|fma|asimd|sve|sme)\w*|pni|f16c|abm|popcnt|movbe|adx|cx16|lahf_lm|gfni|xop|tbm"
    r"|3dnowprefetch|fp|fphp|atomics|crc32|sha3|i8mm|bf16|i?lrcpc\d?|flagm2?|frint|fcma|jscvt|mops|cssc"
    r"|x86_64|aarch64|.*@.*"
)


@dataclass(frozen=True)
class Machine:
    vectors: str
    vector_bytes: int
    registers: int
    l1: int  # Bytes of a core's data caches.
    l2: int
    features: tuple[str, ...]  # What compiled code may rely on. It runs wherever all of these are present.
    unused: tuple[str, ...]  # What the CPU has besides, if TVMLITE_VECTORS chose a narrower unit.

    @property
    def tile_panels(self) -> int:
        """The tile's width. With 32 registers it is 4 vectors, and with 16 it is 2; but at least a panel."""
        return max(1, self.registers // 8 * self.vector_bytes // (4 * PANEL))

    @property
    def tile_rows(self) -> int:
        """The tile's height: its totals take the registers that one element of a and a row of b leave."""
        vectors = self.tile_panels * 4 * PANEL // self.vector_bytes
        return (self.registers - vectors - 1) // vectors

    def __str__(self) -> str:
        return f"{self.vectors} ({self.registers} registers of {8 * self.vector_bytes} bits)"


@functools.cache
def this_machine() -> Machine:
    """The CPU at hand. TVMLITE_VECTORS chooses another's vectors; wider ones are made from its own."""
    features = cpu_features()
    native = next((unit for unit, needs in _NEEDS.items() if needs.issubset(features)), "sse")
    vectors = os.environ.get("TVMLITE_VECTORS") or native
    if vectors not in _VECTOR_UNITS:
        raise InputError(f"TVMLITE_VECTORS must be one of {', '.join(_VECTOR_UNITS)}, not {vectors!r}")
    vector_bytes, registers, wider = _VECTOR_UNITS[vectors]
    unused = tuple(feature for feature in features if vectors != native and feature.startswith(wider))
    used = tuple(feature for feature in features if feature not in unused)
    caches = {1: 32 << 10, 2: 512 << 10} | dict(_data_caches())
    return Machine(vectors, vector_bytes, registers, caches[1], caches[2], used, unused)


def instructions_among(features: Iterable[str]) -> set[str]:
    return set(filter(_INSTRUCTIONS.fullmatch, features))


@functools.cache
def cpu_features() -> tuple[str, ...]:
    architecture = {"arm64": "aarch64"}.get(platform.machine(), platform.machine())
    if listed := re.search(r"(?m)^(?:flags|Features)\s*:(.*)", _text_of("/proc/cpuinfo")):
        features = listed[1].split()
    elif platform.system() == "Darwin":
        names = [f"machdep.cpu.{name}" for name in ("brand_string", "features", "leaf7_features")]
        model, *lists = subprocess.check_output(["sysctl", "-in", *names], text=True).splitlines()
        features = [f"{model}@Darwin", *" ".join(lists).lower().split()]
    else:  # Nothing is known of it, so only the same computer counts as compatible.
        features = [f"{platform.processor()}@{platform.node()}"]
    return tuple(sorted({architecture, *instructions_among(features)}))


def _text_of(path: str | Path) -> str:
    with contextlib.suppress(OSError), open(path, encoding="ascii", errors="replace") as file:
        return file.read()
    return ""


def _data_caches() -> Iterator[tuple[int, int]]:
    for folder in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*"):
        level, kind, size = (_text_of(folder / name).strip() for name in ("level", "type", "size"))
        if kind != "Instruction" and re.fullmatch(r"\d [1-9]\d*K", f"{level} {size}"):
            yield int(level), int(size[:-1]) << 10


def largest_cache() -> int:
    """Bytes of the last cache before memory, which cores share. No kernel depends on it."""
    return max((size for _, size in _data_caches()), default=32 << 20)


def loaded_openmp() -> ctypes.CDLL | None:
    """GNU OpenMP, if something in this process has loaded it."""
    with contextlib.suppress(OSError):
        return ctypes.CDLL("libgomp.so.1", os.RTLD_NOLOAD)
    return None


def allowed_cpus() -> set[int]:
    if not hasattr(os, "sched_getaffinity"):
        return set(range(os.cpu_count() or 1))
    cpus = os.sched_getaffinity(0)
    # Under OMP_PROC_BIND or OMP_PLACES, loading OpenMP confines this thread to the first of its places.
    if openmp := loaded_openmp():
        for place in range(openmp.omp_get_num_places()):
            openmp.omp_get_place_proc_ids(
                place, ids := (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
            )
            cpus.update(ids)
    return cpus


def usable_cores() -> int:
    """The cores that this process may run on, or fewer if a container's quota of CPU time is smaller."""
    return min([len(allowed_cpus()), *(max(1, math.floor(quota)) for quota in _cpu_quotas())])


def _cpu_quotas() -> Iterator[float]:
    """In cores, for each control group that holds this process, in either version of Linux's interface."""
    groups = [Path(line.split(":", 2)[-1]) for line in _text_of("/proc/self/cgroup").splitlines()]
    for group in {Path("/"), *groups, *(parent for own in groups for parent in own.parents)}:
        old = (_text_of(f"/sys/fs/cgroup/cpu{group}/cpu.cfs_{name}_us") for name in ("quota", "period"))
        for text in (_text_of(f"/sys/fs/cgroup{group}/cpu.max"), " ".join(old)):
            if limit := re.fullmatch(r"(\d+)\s+([1-9]\d*)\s*", text):
                yield int(limit[1]) / int(limit[2])


def is_forked() -> bool:
    """Whether this process is a fork that has not called exec, by Linux's PF_FORKNOEXEC flag."""
    fields = _text_of("/proc/self/stat").rpartition(")")[2].split()
    return bool(fields and int(fields[6]) & 0x40)
