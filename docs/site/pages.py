"""The hook that gives MkDocs its pages. They keep their places in the repository, so the same links work."""

import re
from collections.abc import Iterator
from pathlib import Path

import jupytext
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbformat import NotebookNode
from reference import reference_pages

ROOT = Path(__file__).parents[2]


def _read(pattern: str) -> dict[str, str]:
    paths = sorted(ROOT.glob(pattern))
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _cells(path: str, script: str) -> list[NotebookNode]:
    """With their outputs, if `make notebooks` has run this very script."""
    cells = jupytext.reads(script, "py:percent").cells
    notebook = ROOT / "notebooks" / f"{Path(path).stem}.ipynb"
    executed = jupytext.read(notebook).cells if notebook.exists() else []
    return executed if [x.source for x in executed] == [x.source for x in cells] else cells


def _markdown(cell: NotebookNode) -> Iterator[str]:
    yield f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source
    for output in cell.get("outputs", []):
        data = output.get("data", {})
        if "image/png" in data:
            yield f"![A figure](data:image/png;base64,{data['image/png'].strip()})"
        elif text := output.text if output.get("name") == "stdout" else data.get("text/plain"):
            yield f"```text\n{text.rstrip()}\n```"


def _tutorial_page(path: str, script: str) -> str:
    title, _, rest = "\n\n".join(x for cell in _cells(path, script) for x in _markdown(cell)).partition("\n")
    link = f'<a href="{Path(path).name}" download>Download this tutorial</a>'
    return f"{title}\n\n{link} and [run it](README.md#running-them) as you read.\n{rest}"


def _for_the_site(text: str) -> str:
    """Tutorials are pages here, and a bar in a table's code needs no backslash."""
    text = re.sub(r"(\]\([./\w]*\b\d\d_\w+)\.py\)", r"\1.md)", text)
    return re.sub(r"(?m)^\|.*", lambda row: re.sub("`.*?`", lambda x: x[0].replace(r"\|", "|"), row[0]), text)


def _in_order_of_mention(pages: dict[str, str], text: str) -> list[str]:
    """By the last link to each, which for the README is in its table of pages."""
    places = {path: place for place, path in enumerate(re.findall(r"\]\((.*?)\)", text))}
    return sorted(pages, key=lambda path: places.get(path, len(text)))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    home, manual, reference = _read("README.md"), _read("docs/*.md"), reference_pages()
    tutorials = _read("tutorials/README.md") | {
        path.removesuffix(".py") + ".md": _tutorial_page(path, script)
        for path, script in _read("tutorials/[0-9]*.py").items()
    }
    for path, text in (home | tutorials | manual | reference).items():
        files.append(File.generated(config, path, content=_for_the_site(text)))
    for path in (ROOT / "LICENSE", *ROOT.glob("docs/images/*"), *ROOT.glob("tutorials/*.py")):
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))

    config.nav = [
        {"Home": "README.md"},
        {"Tutorials": list(tutorials)},
        {"Manual": _in_order_of_mention(manual, home["README.md"])},
        {"API reference": list(reference)},
    ]
    return files
