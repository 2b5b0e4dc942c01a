# cython: cdivision=True
"""What generated code calls. It never changes, so it is compiled once, when tvmlite is installed."""

from libc.stdint cimport int8_t, int64_t

cdef extern from "team.h":
    ctypedef struct Team "tvmlite_team":
        int pieces

cdef int form_team(Team* team, int64_t work, int threads) noexcept nogil
cdef int next_piece(Team* team, int part) noexcept nogil
cdef void clock_in(Team* team) noexcept nogil
cdef void clock_out(Team* team) noexcept nogil
cdef void review_team(const Team* team) noexcept nogil

cdef void multiply_panels(
    const float* a, const int64_t* row_offsets, const int64_t* run_offsets, Py_ssize_t run,
    Py_ssize_t skipped, Py_ssize_t stride, const float* b, Py_ssize_t start, Py_ssize_t panel_stride,
    float* out, Py_ssize_t out_stride, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t depth,
) noexcept nogil

cdef void multiply_narrow_panels(
    const float* a, const int64_t* row_offsets, const int64_t* run_offsets, Py_ssize_t run,
    Py_ssize_t skipped, Py_ssize_t stride, const void* b, Py_ssize_t start, Py_ssize_t panel_stride,
    float* out, Py_ssize_t out_stride, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t depth, int form,
    float* cache, const float* scales, const int8_t* zeros, Py_ssize_t scale_stride, Py_ssize_t group,
    Py_ssize_t first,
) noexcept nogil


cdef inline Py_ssize_t share(Py_ssize_t count, int part, int parts) noexcept nogil:
    """Where piece `part` of `parts` starts, in a loop of `count` iterations."""
    return count * part // parts
