"""A name is public if a module with no leading underscore in its path lists it in `__all__`.

stored/public_names.txt lists them all, with their parameters, so that a new one is added on purpose. Run this
file to print it. stored/released_names.txt is that list at the last release, on which users' programs rely.
"""

import enum
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import tvmlite

PACKAGE = Path(tvmlite.__file__).parent
STORED = Path(__file__).parent / "stored"
ALL_MODULES = sorted(
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in PACKAGE.rglob("*.py")
)
MODULES = [name for name in ALL_MODULES if "._" not in name]
MADE_BY_FUNCTIONS = {
    "BackendRep", "BlockRV", "CompiledModule", "Dim", "Executable", "GraphExecutor", "Instruction", "LoopRV",
    "Module", "NDArray", "Report", "ShardedModule", "Stage", "Tensor",
}  # fmt: skip


def is_ours(value):
    """A function or class that tvmlite defines. The plugin's fixtures are pytest's objects."""
    return str(getattr(value, "__module__", "")).startswith("tvmlite") and "plugin" not in value.__module__


def parameters(function):
    if not (inspect.isroutine(function) and is_ours(function)):
        return ""
    plain = [
        each.replace(annotation=each.empty, default=each.empty if each.default is each.empty else ...)
        for each in inspect.signature(function).parameters.values()
    ]
    return str(inspect.Signature(plain)).replace("Ellipsis", "")


def members(cls):
    if issubclass(cls, enum.Enum):
        return list(cls.__members__)
    names = {*vars(cls), *inspect.get_annotations(cls)}
    has_constructor = (
        "__init__" in names and cls.__name__ not in MADE_BY_FUNCTIONS and cls is not tvmlite.te.Schedule
    )
    return ["__init__"] * has_constructor + sorted(name for name in names if not name.startswith("_"))


def public_names():
    """A line for each function and member where it is first met, and one for a module's other names."""
    seen = []
    for module in map(importlib.import_module, MODULES):
        others = []
        for name in sorted(module.__all__):
            value = getattr(module, name)
            if any(value is each for each in seen) or not (callable(value) and is_ours(value)):
                others.append(name)
                continue
            seen.append(value)
            yield f"{module.__name__}.{name}{parameters(value)}"
            for member in members(value) if inspect.isclass(value) else ():
                yield f"{module.__name__}.{name}.{member}{parameters(getattr(value, member, None))}"
        if others:
            yield f"{module.__name__}: {' '.join(others)}"


@pytest.mark.parametrize("name", MODULES)
def test_a_public_module_lists_what_it_defines_and_nothing_private(name):
    module = importlib.import_module(name)
    listed = vars(module)["__all__"]
    assert len(set(listed)) == len(listed)
    assert [each for each in listed if each.startswith("_") and each != "__version__"] == []
    defined = [each for each, value in vars(module).items() if getattr(value, "__module__", None) == name]
    assert [each for each in defined if each not in listed and not each.startswith(("_", "pytest_"))] == []


def test_the_public_names_are_the_stored_ones():
    assert list(public_names()) == (STORED / "public_names.txt").read_text().splitlines()


def still_takes(function, listed):
    """Whether the calls that a listed signature allowed still bind, each argument to the same name."""
    old = inspect.signature(eval(f"lambda {listed.replace('=', '=0')}: None")).parameters.values()
    new = inspect.signature(function)
    named = [each for each in old if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    for given in (named, [each for each in named if each.default is each.empty]):
        for by_position in ({0}, {0, 1}):  # The values of `Parameter.kind`.
            positional = [each for each in given if each.kind in by_position]
            keywords = {each.name: each for each in given if each not in positional}
            bound = new.bind(*positional, **keywords).arguments
            if any(bound.get(each.name, each) is not each for each in given):
                return False
    return True


def test_every_released_name_and_parameter_remains():
    for line in (STORED / "released_names.txt").read_text().splitlines():
        module, _, names = line.partition(": ")
        if names:
            assert set(names.split()) <= set(importlib.import_module(module).__all__), module
            continue
        path, _, listed = line.removesuffix(")").partition("(")
        owner, name = pkgutil.resolve_name(path.rpartition(".")[0]), path.rpartition(".")[2]
        assert hasattr(owner, name) or name in inspect.get_annotations(owner), line
        # A function that took anything did nothing but refuse.
        if "(" in line and listed != "*_, **__":
            assert still_takes(getattr(owner, name), listed), line


if __name__ == "__main__":
    print(*public_names(), sep="\n")
