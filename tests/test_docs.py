"""Every Python example in the docs, and every tutorial, runs; and the API reference is complete."""

import multiprocessing
import re
import runpy
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from example_process import failure_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(scope="module")
def run():
    """Examples register ops and passes, which other tests must not see, so they run in another process.

    They all share it, since starting Python and Cython takes longer than most of them do.
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:

        def run(script, folder):
            if failure := process.submit(failure_of, script, folder).result():
                pytest.fail(failure, pytrace=False)

        yield run


def test_an_example_fails_if_it_needs_the_names_of_another(run, tmp_path):
    (first := tmp_path / "first.py").write_text("answer = 42")
    (second := tmp_path / "second.py").write_text("print(answer)")
    run(first, tmp_path)
    with pytest.raises(pytest.fail.Exception, match="NameError"):
        run(second, tmp_path)


# tests/torch_import runs that page, in a process that has loaded torch already.
@pytest.mark.parametrize(
    "page", [x for x in PAGES if examples(x) and x.stem != "pytorch"], ids=lambda page: page.name
)
def test_examples(page, run, tmp_path):
    (script := tmp_path / "examples.py").write_text("\n".join(examples(page)), encoding="utf-8")
    run(script, tmp_path)


# tests/onnx_import/test_decoding.py runs that one, on a tiny model.
@pytest.mark.parametrize(
    "tutorial",
    [x for x in sorted(ROOT.glob("tutorials/[0-9]*.py")) if x.stem != "13_language_model"],
    ids=lambda path: path.stem,
)
def test_tutorial(tutorial, run, tmp_path):
    run(tutorial, tmp_path)


def test_links():
    for page in (*PAGES, *ROOT.glob("tutorials/*.md")):
        prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
        for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)\s]*\)", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "docs/site/reference.py"))


def test_the_reference_has_every_stored_name(reference):
    pages = reference["reference_pages"]()
    words = {
        path: set(re.findall(r"\w+", " ".join(re.findall("`.*?`", text)))) for path, text in pages.items()
    }
    everywhere = set().union(*words.values())
    for line in (ROOT / "tests/core/stored/public_names.txt").read_text().splitlines():
        module, colon, others = line.partition(": ")
        owner, _, name = (line if not colon else f"{module}.").partition("(")[0].rpartition(".")
        # A class's members are on the page of whichever of its names describes it.
        assert {name, *others.split()} - {"", "__init__"} <= words.get(f"api/{owner}.md", everywhere), line


def test_every_public_name_has_a_docstring(reference):
    assert reference["undocumented"]() == []
