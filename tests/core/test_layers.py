import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tvmlite

LAYERS = [
    {"errors", "_version", "_kernels", "_names", "_extras", "_messages"},
    {"arith"},
    {"ir"},
    {"runtime"},
    {"mathlib", "fastmath"},
    {"tir"},
    {"te", "topi"},
    {"schedules"},
    {"codegen"},
    {"ops"},
    {"passes", "driver"},
    {"frontend", "tune", "explain", "distributed"},
    {
        "approx",
        "relay",
        "relax",
        "script",
        "meta_schedule",
        "cli",
        "compat",
        "contrib",
        "testing",
        "rpc",
        "parser",
        "target",
        "onnx_backend",
        "__init__",
        "__main__",
    },
]


def layer(name):
    return next(number for number, members in enumerate(LAYERS) if name in members)


def test_imports_point_down():
    package, upward = Path(tvmlite.__file__).parent, []
    for path in package.rglob("*.py"):
        own = layer(path.relative_to(package).parts[0].removesuffix(".py"))
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    parts = [*filter(None, [getattr(node, "module", None)]), alias.name]
                    top, *rest = ".".join(parts).split(".")
                    if top == "tvmlite" and own < len(LAYERS) - 1 and layer(rest[0]) > own:
                        upward.append(f"{path.name} imports {'.'.join(parts)}")
    # `mod.script()` is a method, and imports its printer when it is called.
    assert upward == ["_graph_script.py imports tvmlite.script._relax_printer.script_of"]


def test_import_is_light():
    script = "import sys, tvmlite; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "numpy" in loaded
    assert loaded.isdisjoint({"sympy", "mpmath", "scipy", "Cython", "onnx", "matplotlib", "dask"})


def test_the_docs_count_the_lines_of_the_core():
    package = Path(tvmlite.__file__).parent
    architecture = (package.parent / "docs/architecture.md").read_text(encoding="utf-8")
    section = architecture.partition("## The core, in a weekend")[2].partition("\n## ")[0]
    cells = re.findall(r"^\| \d+ \|(.*?)\|", section, re.MULTILINE)
    core = [package / name for name in re.findall("`(.*?)`", "".join(cells))]
    counted = [sum(x.read_bytes().count(b"\n") for x in files) for files in (core, package.rglob("*.py"))]
    for text in (section, (package.parent / "README.md").read_text(encoding="utf-8")):
        stated = [int(number.replace(",", "")) for number in re.findall(r"([\d,]+)\s+lines", text)]
        assert stated == pytest.approx(counted, rel=0.05)
