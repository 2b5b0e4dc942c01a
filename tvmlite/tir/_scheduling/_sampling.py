"""Steps that leave a choice open, and so describe many schedules at once.

Each takes a `decision`, or else draws one, and returns that with what it stands for. Every draw is a call of
`draw(weights)`, which returns a position in `weights`: at random, unless a tuner is steering.
"""

import contextlib
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any

from tvmlite.arith import _dims
from tvmlite.errors import ScheduleError
from tvmlite.tir._nodes import MAX_NESTING, Count
from tvmlite.tir._scheduling import _inlining, _placement, _queries
from tvmlite.tir._scheduling._state import BlockRV, LoopRV, State

Draw = Callable[[Sequence[float]], int]

_LONGEST_LOOP = 2**36  # Its divisors are found by trial.
_INLINED, _AT_ROOT = -2, -1
_PLACES = {_INLINED: _dims.loop_index("inlined", 1), _AT_ROOT: _dims.loop_index("root", 1)}


def _is_count(value: Any) -> bool:
    return type(value) in (int, Count) and value >= 1


def _one_of(options: Sequence[int], draw: Draw) -> int:
    return options[draw([1] * len(options))]


def _divisors(number: int) -> list[int]:
    if number > _LONGEST_LOOP:
        raise ScheduleError("factors are drawn for at most 2^36 iterations; give a decision")
    small = [each for each in range(1, math.isqrt(number) + 1) if number % each == 0]
    return sorted({*small, *(number // each for each in small)})


def sample_perfect_tile(
    state: State, draw: Draw, loop: LoopRV, n: int, max_innermost_factor: int, decision: Any
) -> tuple[list[int], list[Any]]:
    extent = state.loop_path(loop)[-1].extent
    if not _is_count(n) or n > MAX_NESTING:
        raise ScheduleError(f"n is the number of factors, from 1 to {MAX_NESTING}, not {n!r}")
    if not (_is_count(max_innermost_factor) or max_innermost_factor == -1):
        raise ScheduleError(
            f"max_innermost_factor is at least 1, or -1 for any, not {max_innermost_factor!r}"
        )
    if decision is not None and not (
        isinstance(decision, list | tuple)
        and len(decision) == n
        and all(map(_is_count, decision[decision[0] == -1 :]))
    ):
        raise ScheduleError(f"the decision is a list of {n} whole numbers from 1, not {decision!r}")
    if not _is_count(extent):  # Only 1 is known to divide it.
        inner = [1] * (n - 1) if decision is None else list(decision[1:])
        return [-1, *inner], [None, *inner]
    inner, rest = [], extent
    for position in range(n - 1, 0, -1):
        if decision is not None:  # An earlier decision may have changed the extent since this one was made.
            factor = decision[position] if rest % decision[position] == 0 else rest
        else:
            limit = rest if inner or max_innermost_factor == -1 else max_innermost_factor
            factor = _one_of([each for each in _divisors(rest) if each <= limit], draw)
        inner, rest = [factor, *inner], rest // factor
    return [rest, *inner], [rest, *inner]


def sample_categorical(
    state: State, draw: Draw, candidates: Sequence[int], probs: Sequence[float], decision: Any
) -> tuple[int, int]:
    if not (isinstance(candidates, list | tuple) and candidates and all(type(x) is int for x in candidates)):
        raise ScheduleError(f"candidates is a list of whole numbers, not {candidates!r}")
    if not (
        isinstance(probs, list | tuple)
        and len(probs) == len(candidates)
        and all(isinstance(each, numbers.Real) and not each < 0 for each in probs)
        and 0 < sum(probs) < math.inf
    ):
        raise ScheduleError(f"probs is a probability for each of {len(candidates)} candidates, not {probs!r}")
    decision = draw(probs) if decision is None else decision
    if type(decision) is not int or decision not in range(len(candidates)):
        raise ScheduleError(
            f"the decision is a position among the candidates, 0 to {len(candidates) - 1}, not {decision!r}"
        )
    return decision, candidates[decision]


def sample_compute_location(
    state: State, draw: Draw, block: BlockRV | str, decision: Any
) -> tuple[int, LoopRV]:
    consumers = _queries.get_consumers(state, block)
    loops = _queries.get_loops(state, consumers[0]) if consumers else []
    places: dict[int, LoopRV] = {}
    for number, place in [*((number, LoopRV(key)) for number, key in _PLACES.items()), *enumerate(loops)]:
        with contextlib.suppress(ScheduleError):
            compute_at(state.copy(), block, place)
            places[number] = place
    if decision is None:
        decision = _one_of(list(places), draw)
    if type(decision) is not int or decision < _INLINED:
        raise ScheduleError(
            f"the decision is -2 to inline, -1 to stay, or the number of a consumer's loop, not {decision!r}"
        )
    # A place that is not legal gives way to the nearest one outside it.
    decision = max((number for number in places if number <= decision), default=_AT_ROOT)
    return decision, places[decision]


def compute_at(state: State, block: BlockRV | str, loop: LoopRV, preserve_unit_loops: bool = False) -> None:
    """Move a producer into a loop of its consumers. Each iteration computes just what it is about to read.

    `loop` may come from `sample_compute_location`, and then may mean to inline the block or to leave it.
    """
    if loop == LoopRV(_PLACES[_INLINED]):
        _inlining.compute_inline(state, block)
    elif loop == LoopRV(_PLACES[_AT_ROOT]):
        state.block_path(block)
    else:
        _placement.compute_at(state, block, loop, preserve_unit_loops)
