"""When a loop does without other threads. The stalls here are made up, so no test waits for one."""

import pytest

from tvmlite.runtime._native import compile_source

SOURCE = """
cdef extern from "team.h":
    ctypedef struct Team "tvmlite_team":
        long long started, worked
    int form_team "tvmlite_form_team"(Team* team, long long work, int threads)
    int next_piece "tvmlite_next_piece"(Team* team, int part)
    void review_team "tvmlite_review_team"(Team* team)
    long long tvmlite_alone_until, tvmlite_rest, tvmlite_now()

def size(work, threads):
    cdef Team team
    return form_team(&team, work, threads)

def pieces(work, threads, parts):
    cdef Team team
    form_team(&team, work, threads)
    return [next_piece(&team, part) for part in parts]

def rest_after(long long took, long long worked, long long since_last_rest):
    global tvmlite_alone_until
    cdef Team team
    team.started, team.worked = tvmlite_now() - took, worked
    tvmlite_alone_until = team.started - since_last_rest
    review_team(&team)
    return tvmlite_rest if tvmlite_alone_until > team.started else 0
"""
SECOND = 10**9


@pytest.fixture
def team():
    module = compile_source(SOURCE).module
    assert module.rest_after(SECOND, 2 * SECOND, 0) == 0  # It was faster than alone.
    return module


def test_small_loops_get_fewer_threads(team):
    assert [team.size(work, 4) for work in (0, 199_999, 300_000, 10**12)] == [1, 1, 3, 4]


def test_a_thread_does_its_own_pieces_and_then_those_that_are_left(team):
    assert team.pieces(2_400_000, 2, [0, 1, 1, 1, 1, 0, 0, 1]) == [0, 3, 4, 5, 1, 2, -1, -1]


def test_a_long_loop_with_one_busy_thread_is_no_stall(team):
    assert team.rest_after(SECOND, SECOND + SECOND // 10, 0) == 0


def test_stalls_in_a_row_lengthen_the_rest_up_to_a_second(team):
    stall = SECOND // 10
    rests = [team.rest_after(stall, 0, gap) for gap in (10 * SECOND, 0, 0)]
    assert stall <= rests[0] < rests[1] <= rests[2] == SECOND
    assert team.size(10**12, 4) == 1
    assert team.rest_after(stall, 0, 10 * SECOND) < SECOND
