"""Builds the kernels in tvmlite/_kernels for the CPU of this machine."""

import importlib
import json
import sys
from pathlib import Path
from types import ModuleType

import Cython
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Empty stand-ins for the packages, whose own imports would need NumPy.
for package in ("tvmlite", "tvmlite.runtime"):
    sys.modules[package] = ModuleType(package)
    sys.modules[package].__path__ = [str(Path(*package.split(".")).absolute())]
flags, installed, machine = (
    importlib.import_module(f"tvmlite.runtime.{name}") for name in ("_flags", "_installed", "_machine")
)
KERNELS = Path("tvmlite/_kernels")
HEADERS = [str(KERNELS / name) for name in installed.kernel_headers()]
MACHINE = machine.this_machine()


class BuildKernels(build_ext):
    def build_extensions(self):
        for command in ("compiler_so", "linker_so"):
            setattr(self.compiler, command, flags.without_fast_math(getattr(self.compiler, command)))
        optional = flags.optional_flags(tuple(self.compiler.linker_so))
        for extension in self.extensions:
            if extension.name.rpartition(".")[2] in installed.PORTABLE:
                extension.extra_compile_args = ["-O2", "-g0"]
            else:
                extension.extra_compile_args = [*flags.flags_for(MACHINE), *optional]
                extension.extra_link_args = list(optional)
        self.force = True  # A build folder may have come from another CPU.
        super().build_extensions()

    def run(self):
        super().run()
        record = {"cpu": MACHINE.features, "vectors": MACHINE.vectors, "cython": Cython.__version__}
        record["headers"] = installed.headers_digest(installed.kernel_headers())
        folder = Path(self.get_ext_fullpath(installed.SHARED_UTILITY)).parent
        for target in {folder, KERNELS} if self.editable_mode else {folder}:
            (target / "built.json").write_text(json.dumps(record))


def extension(name, suffix=".pyx"):
    source = str(KERNELS / f"{name}{suffix}")
    return Extension(f"tvmlite._kernels.{name}", [source], include_dirs=[str(KERNELS)], depends=HEADERS)


sharing = [extension("library"), extension("arrays"), extension("steps"), extension("_shared", ".c")]
setup(
    ext_modules=[
        *cythonize(sharing, shared_utility_qualified_name=installed.SHARED_UTILITY, force=True),
        # Exports carry this one, so it may lean on nothing else that is installed.
        *cythonize([extension(installed.SUPPORT)], force=True),
    ],
    cmdclass={"build_ext": BuildKernels},
    options={"build_ext": {"parallel": 2}},
)
