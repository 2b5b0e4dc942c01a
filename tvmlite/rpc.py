"""`LocalSession`, so that scripts written for a remote device run here. There is no remote execution."""

import os
import shutil
from typing import Any, NoReturn

from tvmlite.contrib.utils import TempDirectory
from tvmlite.errors import UnsupportedError
from tvmlite.runtime import cpu, device, load_module

__all__ = ["LocalSession", "connect", "connect_tracker"]


class LocalSession:
    """Stands in for a remote machine, so that a script written for TVM's RPC runs on this one."""

    cpu = staticmethod(cpu)
    device = context = staticmethod(device)

    def __init__(self) -> None:
        self._folder = TempDirectory()

    def __repr__(self) -> str:
        return f"<local session in {self._folder.temp_dir!r}>"

    def upload(self, data: str | os.PathLike[str], target: str | None = None) -> None:
        """Copy the file `data` into the session's temporary folder, under the name `target` if given."""
        shutil.copyfile(data, self._folder.relpath(os.path.basename(target or data)))

    def load_module(self, path: str) -> Any:
        """Load an export that was uploaded under this name."""
        return load_module(self._folder.relpath(path))


def connect(*_: Any, **__: Any) -> NoReturn:
    """Always raises UnsupportedError, since there is no remote execution. See `LocalSession`."""
    raise UnsupportedError(
        "tvmlite has no remote execution. Use rpc.LocalSession(), or copy an export to the other machine."
    )


connect_tracker = connect
