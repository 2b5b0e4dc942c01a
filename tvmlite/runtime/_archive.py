"""The export format: one zip file of JSON, source, binaries and raw weights (docs/formats.md)."""

import io
import json
import math
import os
import re
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np

from tvmlite._version import __version__
from tvmlite.arith._size_json import shared_parts
from tvmlite.errors import CompileError, FormatError
from tvmlite.runtime import _extension, _native
from tvmlite.runtime._aligned import empty_together
from tvmlite.runtime._code import Code, KernelSource
from tvmlite.runtime._files import atomic_write
from tvmlite.runtime._plan import Plan, Port, Signature

FORMAT = "tvmlite.module"
VERSION = 2
_CHUNK = 1 << 20


@dataclass(frozen=True)
class Contents:
    code: Code
    binaries: Callable[[], _native.Binaries]
    plan: Plan | None = None
    params: Mapping[str, np.ndarray] = field(default_factory=dict)
    name: str = "default"


def save(path: str | os.PathLike[str], contents: Contents) -> None:
    with atomic_write(path) as file:
        _write(file, contents)


def to_bytes(contents: Contents) -> bytes:
    _write(file := io.BytesIO(), contents)
    return file.getvalue()


def load(path: str | os.PathLike[str]) -> Contents:
    with open(path, "rb") as file:
        return _read(file, repr(os.fspath(path)))


def from_bytes(data: bytes) -> Contents:
    return _read(io.BytesIO(data), "the pickled module")


def _write(file: BinaryIO, contents: Contents) -> None:
    code, binaries = contents.code, contents.binaries()
    extensions = [binaries.support, *(extension for extension, _ in binaries.entries.values())]
    with shared_parts() as parts:
        signatures = {name: signature.to_json() for name, signature in code.signatures.items()}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": __version__,
        "name": contents.name,
        "platform": binaries.platform,
        "support": binaries.support and binaries.support.key,
        "entries": {entry: [home.key, symbol] for entry, (home, symbol) in binaries.entries.items()},
        "kernels": signatures,
        "parts": parts,
        "argument_order": list(code.argument_order),
        "headers": list(code.headers),
        "has_graph": contents.plan is not None,
    }
    entries = {"manifest.json": json.dumps(manifest), "kernels.pyx": code.source}
    entries["kernels.json"] = json.dumps({entry: vars(kernel) for entry, kernel in code.kernels.items()})
    entries |= {f"headers/{name}": text for name, text in code.headers.items()}
    entries |= {"graph.json": contents.plan.to_json()} if contents.plan else {}
    with zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date, so a module always gives the same file.
        for name, text in entries.items():
            archive.writestr(zipfile.ZipInfo(name), text)
        for key, binary in {extension.key: extension.binary for extension in extensions if extension}.items():
            archive.writestr(zipfile.ZipInfo(f"binaries/{key}.so"), binary)
        for number, port in enumerate(contents.plan.params if contents.plan else ()):
            array = contents.params[port.name]
            with archive.open(zipfile.ZipInfo(f"params/{number}"), "w", force_zip64=True) as entry:
                entry.write(
                    array.astype(array.dtype.newbyteorder("<"), copy=False).reshape(-1).view("u1").data
                )


def _read(file: BinaryIO, label: str) -> Contents:
    try:
        with zipfile.ZipFile(file) as archive:
            if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
                raise ValueError("it is compressed")
            manifest = json.loads(archive.read("manifest.json"))
            if manifest["format"] != FORMAT:
                raise ValueError(f"its format is {manifest['format']!r}")
            if manifest["version"] not in range(1, VERSION + 1):
                raise FormatError(
                    f"{label} has format version {manifest['version']}, and this release reads up to "
                    f"version {VERSION}; upgrade tvmlite"
                )
            read = archive.read if manifest["version"] == VERSION else _from_version_1(manifest, archive)
            kernels = json.loads(read("kernels.json"))
            with shared_parts(manifest["parts"]):
                signatures = {name: Signature.from_json(data) for name, data in manifest["kernels"].items()}
            code = Code(
                read("kernels.pyx").decode(),
                {name: read(f"headers/{name}").decode() for name in manifest["headers"]},
                signatures,
                manifest["argument_order"],
                {
                    name: KernelSource(tuple(x["needs"]), x["loops"], x["entry"])
                    for name, x in kernels.items()
                },
            )
            plan = Plan.from_json(read("graph.json").decode()) if manifest["has_graph"] else None
            params = _read_params(archive, plan.params if plan else ())
            keys = {*filter(None, [manifest["support"]]), *(key for key, _ in manifest["entries"].values())}
            if not all(re.fullmatch("tvmlite_[0-9a-f]+", key) for key in keys):
                raise ValueError("a binary has an invalid name")
            files, name = {key: read(f"binaries/{key}.so") for key in keys}, manifest["name"]
            reason = _extension.why_incompatible(manifest["platform"])
    except FormatError:
        raise
    except (zipfile.BadZipFile, ValueError, LookupError, TypeError, EOFError, OSError, RuntimeError) as error:
        raise FormatError(
            f"{label} is not a tvmlite export, or is truncated or damaged ({error}). Export it again with "
            "export_library or `tvmlite compile`; files from TVM itself cannot be loaded."
        ) from None
    binaries = _binaries(code, manifest, files, reason, label)
    return Contents(code, lambda: binaries, plan, params, name)


def _from_version_1(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Callable[[str], bytes]:
    """Update the manifest, and return a reader of the other files. All kernels were in one binary then."""
    key, entries = manifest["extension"].pop("name"), [each["entry"] for each in manifest["kernels"].values()]
    manifest.update(
        platform=manifest["extension"], parts=[], support=None, entries={x: [key, x] for x in entries}
    )

    def read(name: str) -> bytes:
        if name == "kernels.json":
            return b"{}"
        data = archive.read("kernels.so" if name.startswith("binaries/") else name)
        if name == "headers/matmul.h":  # clang has dropped this builtin.
            data = data.replace(b"__builtin_ia32_vfmaddps256", b"_mm256_fmadd_ps")
            return b"#ifdef __FMA__\n#include <immintrin.h>\n#endif\n" + data
        return data

    return read


def _read_params(archive: zipfile.ZipFile, ports: Sequence[Port]) -> dict[str, np.ndarray]:
    types = [(port.type.concrete_shape, np.dtype(port.type.dtype).newbyteorder("<")) for port in ports]
    for number, (shape, dtype) in enumerate(types):
        if archive.getinfo(f"params/{number}").file_size != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"params/{number} has the wrong size")
    arrays = empty_together(types)
    for number, array in enumerate(arrays):
        data = array.reshape(-1).view("u1")
        with archive.open(f"params/{number}") as entry:
            # In pieces, so that a weight is never in memory twice.
            for start in range(0, data.size, _CHUNK):
                data[start : start + _CHUNK] = np.frombuffer(entry.read(_CHUNK), "u1")
    return {port.name: array.astype(port.type.dtype, copy=False) for port, array in zip(ports, arrays)}


def _binaries(
    code: Code, manifest: Mapping[str, Any], files: Mapping[str, bytes], reason: str | None, label: str
) -> _native.Binaries:
    if reason is None:
        try:
            name = manifest["support"]
            support = name and _extension.load_binary(name, files[name], None, _extension.SUPPORT_MODULE)
            loaded = {key: _extension.load_binary(key, binary, support) for key, binary in files.items()}
            entries = {entry: (loaded[key], symbol) for entry, (key, symbol) in manifest["entries"].items()}
            return _native.Binaries(manifest["platform"], support, entries)
        except CompileError as error:
            if isinstance(error.__cause__, OSError):  # The cache is at fault, and a rebuild needs it too.
                raise
            reason = str(error)  # Such as a system library that this machine lacks.
    try:
        return _native.compile_code(code)
    except CompileError as error:
        raise CompileError(f"{label} must be recompiled here, as {reason}. That failed: {error}") from None
