"""The cache on disk: where it is, and keeping it under its size limit.

Processes share it without locks. A file appears whole or not at all, reading one marks it as used, and any
of them may vanish at any time.
"""

import contextlib
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tvmlite.errors import InputError
from tvmlite.runtime._files import atomic_write

_DEFAULT_LIMIT_MB = 1000
_BLOCK = 4096  # A file takes whole blocks of the disk.
# The cache may be in a folder that holds other things too. Only files with these names are ours to delete.
_OUR_FOLDERS = re.compile(r"tvmlite_[0-9a-f]+|kernels|sources|fits|sweeps")
_OUR_FILES = re.compile(r"[0-9a-f]{32}(\.so)?|\w+-float\d\d-.+-[0-9a-f]{12}\.json|\.[0-9a-f]{16}\.partial")
# A file with one byte for each block in use, so that a build need not add up the whole cache.
_TALLY = "tvmlite.tally"
_LONGEST_WRITE_SECONDS = 600


class Entry(NamedTuple):
    last_used: float
    size: int
    path: Path


def cache_dir() -> Path:
    if chosen := os.environ.get("TVMLITE_CACHE_DIR"):
        return Path(os.path.expanduser(chosen)).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tvmlite"


def size_limit() -> int:
    text = os.environ.get("TVMLITE_CACHE_MB", "").strip() or str(_DEFAULT_LIMIT_MB)
    if not re.fullmatch(r"\d{1,12}(\.\d+)?", text):
        raise InputError(f"TVMLITE_CACHE_MB must be a number of megabytes, such as 500, not {text!r}")
    return int(float(text) * 10**6)


def read(name: str) -> bytes | None:
    path = cache_dir() / name
    with contextlib.suppress(OSError):  # A read-only cache still serves.
        os.utime(path)
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return None


def write(name: str, data: bytes) -> None:
    path = cache_dir() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(data)
    with contextlib.suppress(FileNotFoundError, PermissionError):  # `trim` starts the tally.
        tally = os.open(cache_dir() / _TALLY, os.O_WRONLY | os.O_APPEND)
        with open(tally, "wb") as file:
            file.write(bytes(_space(path, len(data)) // _BLOCK))


def _space(path: Path, size: int) -> int:
    """A binary has a folder of its own."""
    return (-(-size // _BLOCK) + (path.suffix == ".so")) * _BLOCK


def entries() -> Iterator[Entry]:
    for path in cache_dir().glob("*/*"):
        if _OUR_FOLDERS.fullmatch(path.parent.name) and _OUR_FILES.fullmatch(path.name):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                # One that is still being written is not an entry yet. An old one was left by a crash.
                if path.suffix != ".partial" or status.st_mtime < time.time() - _LONGEST_WRITE_SECONDS:
                    yield Entry(status.st_mtime, _space(path, status.st_size), path)


def trim() -> None:
    """If the cache is over its limit, remove what was used longest ago."""
    limit, tally = size_limit(), cache_dir() / _TALLY
    with contextlib.suppress(OSError):  # A cache that cannot be trimmed is no reason to fail a build.
        if not tally.exists() or tally.stat().st_size * _BLOCK > limit:
            # With room to spare, so that the next builds need not look again.
            shrink_to(limit * 4 // 5 if tally.exists() else limit)


def shrink_to(most: int) -> None:
    found = sorted(entries())
    total = sum(entry.size for entry in found)
    for entry in found:
        if total > most or not most:
            entry.path.unlink(missing_ok=True)
            total -= entry.size
            with contextlib.suppress(OSError):
                entry.path.parent.rmdir()
    with contextlib.suppress(FileNotFoundError):
        (cache_dir() / _TALLY).write_bytes(bytes(total // _BLOCK))
