"""The hook that gives MkDocs its pages. They keep their places in the repository, so the same links work."""

import re
from pathlib import Path

import jupytext
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from reference import reference_pages

ROOT = Path(__file__).parents[2]


def _read(pattern: str) -> dict[str, str]:
    paths = sorted(ROOT.glob(pattern))
    return {path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8") for path in paths}


def _tutorial_page(path: str, script: str) -> str:
    cells = jupytext.reads(script, "py:percent").cells
    parts = [f"```python\n{cell.source}\n```" if cell.cell_type == "code" else cell.source for cell in cells]
    link = f'<a href="{Path(path).name}" download>Download this tutorial</a>'
    note = f"{link} and [run it](README.md#running-them) to see the output that the text speaks of."
    title, _, rest = "\n\n".join(parts).partition("\n")
    return f"{title}\n\n{note}\n{rest}"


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
