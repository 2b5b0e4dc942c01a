"""A checked-in JSON file of what sweeps have found, with an entry to a line."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tvmlite.errors import FormatError
from tvmlite.runtime._files import atomic_write

_VERSION = 1


@dataclass(frozen=True)
class Ledger:
    path: Path
    format: str

    def read(self) -> dict[str, Any]:
        try:
            data = json.loads(self.path.read_bytes())
            if (data["format"], data["version"]) == (self.format, _VERSION):
                return dict(data["entries"])
        except FileNotFoundError:
            return {}
        except (ValueError, KeyError, TypeError):
            pass
        raise FormatError(
            f"{self.path} is not version {_VERSION} of {self.format}; restore it, or delete it and run "
            "`tvmlite coeffs sweep --record`"
        )

    def update(self, entries: Mapping[str, Any]) -> None:
        """None removes an entry. The others stay."""
        merged = sorted({**self.read(), **entries}.items())
        lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in merged if entry)
        with atomic_write(self.path) as file:
            file.write(
                f'{{"format": "{self.format}", "version": {_VERSION}, "entries": {{\n{lines}\n}}}}\n'.encode()
            )
