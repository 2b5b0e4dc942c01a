"""A whole expression's fit, or the reason that it has none, from the cache if it is there."""

import contextlib
import hashlib
import json
from dataclasses import asdict
from typing import Any

from tvmlite.mathlib._definitions import cached_by_name
from tvmlite.mathlib._scalar_kernel import _generator_digest, added_functions_digest
from tvmlite.mathlib._whole._fit import WholeFit
from tvmlite.runtime import _cache


@cached_by_name
def fit_or_reason(formula: str, rtol: float, atol: float, cost_op_by_op: int) -> WholeFit | str:
    key = [formula, rtol, atol, cost_op_by_op, _generator_digest(), added_functions_digest()]
    name = f"fits/expression-{_digest(key)}.json"
    with contextlib.suppress(ValueError, TypeError):  # Absent or damaged.
        entry, digest = json.loads(_cache.read(name) or b"")
        if digest == _digest(entry):
            return entry if isinstance(entry, str) else _from_json(entry)
    from tvmlite.mathlib._whole._search import NoFit, search  # Loads sympy.

    answer: WholeFit | str
    try:
        entry = asdict(answer := search(formula, rtol, atol, cost_op_by_op))
    except NoFit as reason:
        entry = answer = str(reason)
    with contextlib.suppress(OSError):  # Without a cache the fit is only slower.
        _cache.write(name, json.dumps([entry, _digest(entry)]).encode())
    return answer


def _from_json(entry: dict[str, Any]) -> WholeFit:
    fields: dict[str, Any] = {key: tuple(x) if isinstance(x, list) else x for key, x in entry.items()}
    return WholeFit(**fields)


def _digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:24]
