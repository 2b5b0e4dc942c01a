"""Every Python example in the docs, and every tutorial, runs."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def run(script, folder):
    environment = {**os.environ, "MPLBACKEND": "Agg"}
    result = subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-4000:]


# tests/torch_import runs that page, in a process that has loaded torch already.
@pytest.mark.parametrize(
    "page", [x for x in PAGES if examples(x) and x.stem != "pytorch"], ids=lambda page: page.name
)
def test_examples(page, tmp_path):
    (script := tmp_path / "examples.py").write_text("\n".join(examples(page)), encoding="utf-8")
    run(script, tmp_path)


# tests/onnx_import/test_decoding.py runs that one, on a tiny model.
@pytest.mark.parametrize(
    "tutorial",
    [x for x in sorted(ROOT.glob("tutorials/[0-9]*.py")) if x.stem != "13_language_model"],
    ids=lambda path: path.stem,
)
def test_tutorial(tutorial, tmp_path):
    run(tutorial, tmp_path)


def test_links():
    for page in (*PAGES, *ROOT.glob("tutorials/*.md")):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)\s]*\)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
