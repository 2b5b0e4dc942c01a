"""The API reference, as a page of Markdown for each public module.

It reads the imported objects and not their source, since most ops are made from tables at import time.
"""

import functools
import importlib
import inspect
import re
import runpy
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

# The test that holds the public names still is also what says which they are.
_public = runpy.run_path(str(Path(__file__).parents[2] / "tests/core/test_public_names.py"))
MODULES = [module for module in map(importlib.import_module, _public["MODULES"]) if module.__all__]
_NAMES = [(module, name, getattr(module, name)) for module in MODULES for name in module.__all__]


def _spelling(module: ModuleType) -> str:
    """The shortest way to write it, such as `relay.nn` for `tvmlite.relay.op.nn`."""
    paths = [module.__name__, *(f"{owner.__name__}.{name}" for owner, name, x in _NAMES if x is module)]
    return min(paths, key=lambda path: path.count(".")).removeprefix("tvmlite.")


def _homes() -> dict[int, tuple[ModuleType, str]]:
    """Where an object of several names is described: in its own package, and there in the largest module."""

    def preference(entry: tuple[ModuleType, str, Any]) -> tuple[bool, bool, int]:
        module, name, value = entry
        is_its_package = getattr(value, "__module__", "").split(".")[:2] == module.__name__.split(".")[:2]
        return is_its_package, name == getattr(value, "__name__", name), len(module.__all__)

    return {id(value): (module, name) for module, name, value in sorted(_NAMES, key=preference)}


_SPELLINGS = {module: _spelling(module) for module in MODULES}
_HOMES = _homes()


def _link(value: Any) -> str:
    if inspect.ismodule(value):
        return f"[`{_SPELLINGS[value]}`]({value.__name__}.md)"
    module, name = _HOMES[id(value)]
    return f"[`{_SPELLINGS[module]}.{name}`]({module.__name__}.md#{name})"


def _docstring(value: Any) -> str:
    if not inspect.isclass(value):
        return inspect.getdoc(value) or ""
    text = inspect.cleandoc(value.__doc__ or "")  # A base's docstring does not describe its subclass.
    return "" if text.startswith(f"{value.__name__}(") else text  # That is the one a dataclass makes up.


def _markdown(docstring: str) -> str:
    """Docstrings are plain text with `code`, doctests, indented examples and the paths of pages."""
    paragraphs = []
    for text in docstring.split("\n\n"):
        if text.startswith(">>>"):
            text = f"```pycon\n{text}\n```"
        elif not text.startswith("    "):
            text = re.sub(r"`[^`]*`|[*<]", lambda x: {"*": r"\*", "<": "&lt;"}.get(x[0], x[0]), text)
            text = re.sub(r"\bdocs/[\w-]+\.md", r"[\g<0>](../\g<0>)", text)
        paragraphs.append(text)
    return "\n\n".join(paragraphs)


class _Annotation(str):
    __repr__ = str.__str__  # A signature shows it without quotes.


def _short(annotation: Any) -> Any:
    if annotation in (inspect.Signature.empty, Any, "Any"):
        return inspect.Signature.empty
    return _Annotation(re.sub(r"\b(\w+\.)+(?=\w)|^'|'$", "", inspect.formatannotation(annotation)))


def _signature(value: Any) -> str:
    signature = inspect.signature(value)
    parameters = [x.replace(annotation=_short(x.annotation)) for x in signature.parameters.values()]
    result = signature.empty if inspect.isclass(value) else _short(signature.return_annotation)
    text = str(inspect.Signature([x for x in parameters if x.name != "self"], return_annotation=result))
    return re.sub(r"<(\w+\.\w+): [^>]*>|<\w[^>]*>", lambda x: x[1] or "...", text)


def _entry(level: int, path: str, anchor: str, value: Any, has_signature: bool) -> Iterator[str]:
    label = anchor.rpartition(".")[2]
    yield f'{"#" * level} `{path}` {{ id="{anchor}" data-toc-label="{label}" }}'
    if has_signature:
        yield f"```{{ .python .signature }}\n{label}{_signature(value)}\n```"
    yield _markdown(_docstring(value))


def _is_method_or_property(value: Any) -> bool:
    return callable(value) or hasattr(value, "__get__")


@functools.cache
def _members(cls: type) -> dict[str, Any]:
    """Its own, and those of its private bases, which have no entry to link to."""
    owners = [cls, *(x for x in cls.__mro__[1:] if _public["is_ours"](x) and id(x) not in _HOMES)]
    inherited = {name for x in cls.__mro__[1:] if id(x) in _HOMES for name in dir(x)} - set(vars(cls))
    names = {name for owner in owners for name in _public["members"](owner)} - inherited
    return {name: getattr(cls, name, None) for name in sorted(names)}


def _class_entry(path: str, name: str, cls: type) -> Iterator[str]:
    members = dict(_members(cls))
    yield from _entry(2, path, name, cls, members.pop("__init__", None) is not None)
    if bases := [_link(base) for base in cls.__mro__[1:] if id(base) in _HOMES]:
        yield f"It also has the members of {', '.join(bases)}."
    if plain := [f"`{key}`" for key, value in members.items() if not _is_method_or_property(value)]:
        yield f"Attributes: {', '.join(plain)}."
    for key, value in members.items():
        if _is_method_or_property(value):
            yield from _entry(3, f"{name}.{key}", f"{name}.{key}", value, callable(value))


def _page(module: ModuleType) -> Iterator[str]:
    yield f"# {_SPELLINGS[module]}\n\n{_markdown(_docstring(module))}"
    values = {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}
    if inner := [f"[`{name}`]({x.__name__}.md)" for name, x in values.items() if inspect.ismodule(x)]:
        yield f"Modules: {', '.join(inner)}."
    aliases = []
    for name, value in values.items():
        path = f"{_SPELLINGS[module]}.{name}"
        if inspect.ismodule(value):
            continue
        if _HOMES[id(value)] != (module, name):
            aliases.append(f"| `{name}` | {_link(value)} |")
        elif inspect.isclass(value):
            yield from _class_entry(path, name, value)
        elif isinstance(value, str):
            yield f"`{name}` is `{value!r}`."
        else:
            yield from _entry(2, path, name, value, callable(value))
    if aliases:
        yield "\n".join(["## Other names\n", "| Name | The same as |", "|---|---|", *aliases])


def reference_pages() -> dict[str, str]:
    """The text of each page, by its path in the site."""
    modules = sorted(MODULES, key=lambda module: (module.__name__ != "tvmlite", _SPELLINGS[module]))
    summaries = [" ".join(_docstring(module).partition("\n\n")[0].split()) for module in modules]
    index = [
        "# API reference\n",
        "These pages are made from the docstrings. They have every public name, by its path in `tvmlite`.\n",
        "| Module | What it is for |\n|---|---|",
        *(f"| {_link(module)} | {_markdown(summary)} |" for module, summary in zip(modules, summaries)),
    ]
    pages = {f"api/{module.__name__}.md": "\n\n".join(_page(module)) for module in modules}
    return {"api/index.md": "\n".join(index), **pages}


def undocumented() -> list[str]:
    """The public modules, functions, classes, methods and properties that have no docstring."""
    found = {module.__name__: module for module in MODULES}
    for module, name in _HOMES.values():
        found[f"{module.__name__}.{name}"] = value = getattr(module, name)
        for key, member in _members(value).items() if inspect.isclass(value) else ():
            if key != "__init__" and _is_method_or_property(member):
                found[f"{module.__name__}.{name}.{key}"] = member
    return sorted(path for path, value in found.items() if not _docstring(value))
