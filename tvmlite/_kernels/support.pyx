# cython: language_level=3, cdivision=True

from tvmlite._kernels.narrow cimport Narrow, multiply_narrow, step_bytes
from tvmlite._kernels.tile cimport PANEL, Product, multiply

cdef extern from "team.h" nogil:
    int tvmlite_form_team(void* team, int64_t work, int threads)
    int tvmlite_next_piece(void* team, int part)
    void tvmlite_clock_in(void* team)
    void tvmlite_clock_out(void* team)
    void tvmlite_review_team(const void* team)


cdef int form_team(Team* team, int64_t work, int threads) noexcept nogil:
    """How many threads a loop gets. team.h explains why it is timed."""
    return tvmlite_form_team(<void*>team, work, threads)


cdef int next_piece(Team* team, int part) noexcept nogil:
    return tvmlite_next_piece(<void*>team, part)


cdef void clock_in(Team* team) noexcept nogil:
    tvmlite_clock_in(<void*>team)


cdef void clock_out(Team* team) noexcept nogil:
    tvmlite_clock_out(<void*>team)


cdef void review_team(const Team* team) noexcept nogil:
    tvmlite_review_team(<const void*>team)


cdef Py_ssize_t next_start(
    Py_ssize_t start, Py_ssize_t panel_stride, Py_ssize_t columns, Py_ssize_t depth
) noexcept nogil:
    """The next call probably takes more terms of the same panels, or else the panels after them."""
    cdef Py_ssize_t within = start % panel_stride if panel_stride > 0 else 0
    if within + PANEL * depth < panel_stride:
        return start + PANEL * depth
    return start - within + (columns + PANEL - 1) // PANEL * panel_stride


cdef void multiply_panels(
    const float* a, const int64_t* row_offsets, const int64_t* run_offsets, Py_ssize_t run,
    Py_ssize_t skipped, Py_ssize_t stride, const float* b, Py_ssize_t start, Py_ssize_t panel_stride,
    float* out, Py_ssize_t out_stride, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t depth,
) noexcept nogil:
    """Fill `out` with a matrix product. codegen/_tile_call.py explains the operands."""
    cdef Product product = Product(
        a, row_offsets, run_offsets, run, skipped, stride, b + start, panel_stride, max(0, depth),
        <const char*>(b + next_start(start, panel_stride, columns, depth)), 4 * panel_stride, 4 * PANEL,
    )
    multiply(&product, out, out_stride, rows, columns)


cdef void multiply_narrow_panels(
    const float* a, const int64_t* row_offsets, const int64_t* run_offsets, Py_ssize_t run,
    Py_ssize_t skipped, Py_ssize_t stride, const void* b, Py_ssize_t start, Py_ssize_t panel_stride,
    float* out, Py_ssize_t out_stride, Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t depth, int form,
    float* cache, const float* scales, const int8_t* zeros, Py_ssize_t scale_stride, Py_ssize_t group,
    Py_ssize_t first,
) noexcept nogil:
    """The same for narrow panels. `start` and `panel_stride` count weights, whatever their size."""
    cdef Py_ssize_t size = step_bytes(form), panel_bytes = panel_stride // PANEL * size
    cdef Py_ssize_t following = next_start(start, panel_stride, columns, depth) // PANEL * size
    cdef Product product = Product(
        a, row_offsets, run_offsets, run, skipped, stride, NULL, 0, max(0, depth),
        <const char*>b + following, panel_bytes, size,
    )
    cdef Narrow narrow = Narrow(
        form, <const char*>b + start // PANEL * size, panel_bytes, scales, zeros, scale_stride, max(1, group),
        first,
    )
    if columns > 0:
        multiply_narrow(&product, &narrow, cache, out, out_stride, rows, columns)
