"""The `tvmlite` command."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence

from tvmlite._version import __version__
from tvmlite.cli import _cache, _coeffs, _demo, _exec, _explain, _models, _opt, _registries, _tune
from tvmlite.errors import TVMError

__all__ = ["main"]


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.strerror}: {str(error.filename)!r}"
    return str(error) or type(error).__name__


def _show_warning(message: Warning | str, *where: object, **more: object) -> None:
    print(f"tvmlite: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the `tvmlite` command on `argv`, or on the process's arguments, and return its exit status."""
    parser = argparse.ArgumentParser(prog="tvmlite", description="A small tensor compiler.")
    parser.add_argument("--version", action="version", version=f"tvmlite {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (_demo, _exec, _models, _tune, _explain, _opt, _registries, _coeffs, _cache):
        module.add_commands(commands)
    arguments = parser.parse_args(argv)
    try:
        if getattr(arguments, "runs_user_code", False):  # Its warnings are its own.
            return arguments.handler(arguments)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return arguments.handler(arguments) or 0
    except BrokenPipeError:
        # The reader (head, less) has left; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (TVMError, OSError, MemoryError) as error:
        print(f"tvmlite: error: {_describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
