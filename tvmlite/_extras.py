"""Optional dependencies."""

import importlib

from tvmlite.errors import MissingExtra

_EXTRA_WITH = {"onnx": "onnx", "matplotlib": "plot", "dask": "dask", "torch": "torch", "pytest": "test"}


def require_extra(module: str, purpose: str) -> None:
    """Import `module`, or say which extra of tvmlite installs it."""
    try:
        importlib.import_module(module)
    except ImportError as error:
        extra = _EXTRA_WITH[module.partition(".")[0]]
        raise MissingExtra(
            f'{purpose} needs the {extra} extra ({error}): run pip install ".[{extra}]" in a clone'
        ) from None
