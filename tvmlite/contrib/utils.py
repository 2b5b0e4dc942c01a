"""Temporary folders."""

import os
import shutil
import tempfile
import weakref
from pathlib import Path

__all__ = ["TempDirectory", "tempdir"]


class TempDirectory:
    """A folder that is removed by `remove`, at the end of a `with` block, or with this object."""

    def __init__(self, custom_path: str | os.PathLike[str] | None = None) -> None:
        if custom_path is not None:
            os.mkdir(custom_path)  # It must be new, since it will be removed.
        self.temp_dir = os.path.abspath(custom_path or tempfile.mkdtemp(prefix="tvmlite-"))
        self.remove = weakref.finalize(self, shutil.rmtree, self.temp_dir, ignore_errors=True)

    def __repr__(self) -> str:
        return f"<temporary directory {self.temp_dir!r}>"

    @property
    def path(self) -> Path:
        """The directory itself."""
        return Path(self.temp_dir)

    def __truediv__(self, other: str | os.PathLike[str]) -> Path:
        return self.path / other

    def relpath(self, name: str) -> str:
        """The full path of the file `name` in the directory."""
        return os.path.join(self.temp_dir, name)

    def listdir(self) -> list[str]:
        """The names of the files in the directory."""
        return os.listdir(self.temp_dir)

    def __enter__(self) -> "TempDirectory":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


_kept_until_exit: list[TempDirectory] = []


def tempdir(custom_path: str | os.PathLike[str] | None = None) -> TempDirectory:
    """A folder that lasts until it is removed or Python exits, so `tempdir().relpath(...)` stays valid."""
    _kept_until_exit.append(TempDirectory(custom_path))
    return _kept_until_exit[-1]
