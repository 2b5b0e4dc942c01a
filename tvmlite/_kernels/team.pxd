# cython: cdivision=True
"""Sharing a loop among threads. team.h explains why it is timed."""

from libc.stdint cimport int64_t

cdef extern from "team.h" nogil:
    ctypedef struct Team "tvmlite_team":
        int64_t started
        int64_t worked
    int form_team "tvmlite_form_team"(Team* team, int64_t work, int threads)
    void clock_in "tvmlite_clock_in"(Team* team)
    void clock_out "tvmlite_clock_out"(Team* team)
    void review_team "tvmlite_review_team"(const Team* team)


cdef inline Py_ssize_t share(Py_ssize_t count, int part, int parts) noexcept nogil:
    """Where the share of thread `part` starts, in a loop of `count` iterations."""
    return count * part // parts
