"""Opening the program that a command is given: an ONNX file, Relay text or TVMScript."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tvmlite import relay, script
from tvmlite._extras import require_extra
from tvmlite.arith._dims import Shape
from tvmlite.errors import FormatError, InputError
from tvmlite.ir._declared import with_known_sizes
from tvmlite.ir._infer import infer_module
from tvmlite.ir._module import IRModule, as_module
from tvmlite.ir._types import TensorType, as_shape, match_types
from tvmlite.relay.frontend import from_onnx
from tvmlite.runtime._inputs import unknown_input
from tvmlite.runtime._npz import read_arrays
from tvmlite.tir._nodes import PrimFunc

_SCRIPT = re.compile(r"^[ \t]*@[\w.]*\b(prim_func|ir_module|R\.function)\b", re.MULTILINE)


def parse_shapes(arguments: Sequence[str] | None) -> dict[str, Shape]:
    """The shapes in `--shape` arguments. With commas, a size may be a name, and stays symbolic.

    >>> parse_shapes(["ids=1x128", "a=b=batch,4", "scale="])
    {'ids': (1, 128), 'a=b': (batch, 4), 'scale': ()}
    """
    shapes: dict[str, Shape] = {}
    for argument in arguments or ():
        name, _, text = argument.rpartition("=")
        sizes = [size.strip() for size in text.split("," if "," in text else "x")] if text else []
        named = "," in text
        if not name or not all(
            (s.isdecimal() and len(s) < 20) or (named and s.isidentifier()) for s in sizes
        ):
            raise InputError(f"cannot read --shape {argument!r}; write NAME=1x128, or NAME=batch,128")
        if name in shapes:
            raise InputError(f"--shape is given twice for {name!r}")
        shapes[name] = as_shape([int(size) if size.isdecimal() else size for size in sizes])
    return shapes


def file_kind(path: str | Path) -> str:
    """Whether a file is "onnx", an "export" or "text", by its name and its first bytes."""
    if Path(path).is_fifo():  # Looking would use up its first bytes.
        return "text"
    with open(path, "rb") as file:
        start, suffix = file.read(4), Path(path).suffix.lower()
    if suffix == ".tvml" or (start == b"PK\x03\x04" and suffix != ".onnx"):
        return "export"
    return "onnx" if suffix == ".onnx" or start.startswith(b"\x08") else "text"


def check_output(output: Path, model: Path, *inputs: Path | None) -> None:
    """Fail before the slow part, and never replace a file that the command reads."""
    if output.is_dir() or not output.parent.is_dir():
        raise InputError(f"cannot write {str(output)!r}: give the name of a file in a folder that exists")
    if not output.exists():
        return
    sources = [model, *filter(None, inputs)]
    if file_kind(model) == "onnx":
        require_extra("onnx", "reading a model")
        from tvmlite.frontend._protobuf import data_files

        sources += data_files(model)
    if any(os.path.exists(source) and output.samefile(source) for source in sources):
        raise InputError(f"{str(output)!r} is an input of this command; give -o another name")


def read_inputs(path: Path | None) -> dict[str, np.ndarray]:
    if path is None:
        return {}
    try:
        with open(path, "rb") as file:
            return read_arrays(file)
    except FormatError as error:
        raise FormatError(
            f"cannot read {str(path)!r} as arrays of numbers ({error}); write it with np.savez"
        ) from None


def load_program(
    path: str | Path, shape_arguments: Sequence[str] | None = None, or_script: bool = False
) -> IRModule:
    """The typed module in an ONNX file or a file of Relay text, with its weights as constants."""
    shapes, kind = parse_shapes(shape_arguments), file_kind(path)
    if kind == "onnx":
        return from_onnx(path, shapes)[0]
    if kind == "export":
        raise FormatError(
            f"{str(path)!r} is an export or another archive; this command takes an ONNX file or Relay text"
        )
    text = _read_text(path)
    if not _SCRIPT.search(text):
        module = relay.parse(text, str(path))
    elif not or_script:
        raise FormatError(f"{str(path)!r} is TVMScript; this command takes an ONNX file or Relay text")
    else:
        module = _from_script(text)
        if shapes and all(isinstance(function, PrimFunc) for _, function in module.items()):
            raise InputError("--shape is for graphs; give loops their sizes with --inputs")
    return _with_shapes(module, shapes) if shapes else module


def _from_script(text: str) -> IRModule:
    program = script.from_source(text)
    return (
        IRModule({program.name: program})
        if isinstance(program, PrimFunc)
        else infer_module(as_module(program))
    )


def _read_text(path: str | Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(4096)
            if "\0" in text:
                raise UnicodeError
            return text + file.read()
    except UnicodeError:
        raise FormatError(f"{str(path)!r} is neither an ONNX file nor Relay text in UTF-8") from None


def _with_shapes(module: IRModule, shapes: Mapping[str, Shape]) -> IRModule:
    main = module["main"]
    types = {p.name_hint: p.checked_type for p in main.params if isinstance(p.checked_type, TensorType)}
    for name in shapes.keys() - types.keys():
        raise unknown_input(name, list(types))
    given = [TensorType(shape, types[name].dtype) for name, shape in shapes.items()]
    sizes = match_types([types[name] for name in shapes], given)
    module["main"] = with_known_sizes(main, sizes)
    return infer_module(module)
