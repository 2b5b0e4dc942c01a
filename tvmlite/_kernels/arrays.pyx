# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False
"""Runs the loops of `library.pyx` over arrays, on several threads. mathlib/_prebuilt.py calls it."""

from cython cimport floating
from cython.parallel cimport prange
from libc.string cimport memcpy

cimport tvmlite._kernels.fp32 as fp32
cimport tvmlite._kernels.fp64 as fp64
from tvmlite._kernels.support cimport Team, clock_in, clock_out, form_team, next_piece, review_team, share

cdef enum:
    WORK_PER_VALUE = 6
    STRETCH = 1024

ctypedef void (*Loop)(const void* x, void* out, Py_ssize_t rows, Py_ssize_t n) noexcept nogil

ctypedef struct Kernel:
    Loop usual
    Loop rare  # For the values outside [low, high], unless it is NULL.
    double low
    double high


cdef void with_rare_lanes(Kernel* kernel, const floating* x, floating* out, Py_ssize_t n) noexcept nogil:
    cdef floating[STRETCH] kept, rare
    cdef floating low = kernel.low, high = kernel.high
    cdef int i, inside = 0
    if x == out:
        x = <const floating*>memcpy(kept, x, n * sizeof(floating))
    kernel.usual(x, out, n, 1)  # First, since its arithmetic hides the wait for memory.
    for i in range(n):
        inside += (low <= x[i]) & (x[i] <= high)
    if inside < n:
        kernel.rare(x, rare, n, 1)
        for i in range(n):
            out[i] = out[i] if (low <= x[i]) & (x[i] <= high) else rare[i]


cdef void serial(
    Kernel* kernel, const floating* x, floating* out, Py_ssize_t rows, Py_ssize_t n
) noexcept nogil:
    # NumPy aligns to 16 bytes only. Doing a few values first keeps the rest's stores inside cache lines.
    cdef Py_ssize_t start = 0, count = <Py_ssize_t>(-<size_t>out % 64 // sizeof(floating)) if n == 1 else 0
    while start < rows:
        count = min(count, rows - start)
        if kernel.rare:
            with_rare_lanes(kernel, x + start, out + start, count)
        else:
            kernel.usual(x + start, out + start, count, n)
        start += count
        count = STRETCH if kernel.rare else rows


cdef void shared(
    Kernel* kernel, const floating* x, floating* out, Py_ssize_t rows, Py_ssize_t n, int threads
) noexcept nogil:
    cdef Team team
    cdef int piece, part, parts = form_team(&team, rows * n * WORK_PER_VALUE, min(threads, rows))
    cdef Py_ssize_t start, stop
    if parts == 1:
        serial(kernel, x, out, rows, n)
        return
    for part in prange(parts, num_threads=parts, schedule="static"):
        clock_in(&team)
        piece = next_piece(&team, part)
        while piece >= 0:
            start, stop = share(rows, piece, team.pieces), share(rows, piece + 1, team.pieces)
            serial(kernel, x + start * n, out + start * n, stop - start, n)
            piece = next_piece(&team, part)
        clock_out(&team)
    review_team(&team)


cdef Kernel kernel_of(size_t usual, size_t rare, double low, double high) noexcept:
    return Kernel(<Loop>usual, <Loop>rare, low, high)


def apply_f32(loops, const float[::1] x, float[::1] out, Py_ssize_t n, int threads):
    """Fill `out`. Softmax works on rows of `n` values; for the others `n` is 1."""
    cdef Kernel kernel = kernel_of(loops[0], loops[1], loops[2], loops[3])
    with nogil:
        shared(&kernel, &x[0], &out[0], x.shape[0] // n, n, threads)


def apply_f64(loops, const double[::1] x, double[::1] out, Py_ssize_t n, int threads):
    cdef Kernel kernel = kernel_of(loops[0], loops[1], loops[2], loops[3])
    with nogil:
        shared(&kernel, &x[0], &out[0], x.shape[0] // n, n, threads)


def normalise_rows(floating[:, ::1] terms, bint in_double):
    """The step of a fitted softmax that NumPy cannot reproduce."""
    cdef Py_ssize_t row
    for row in range(terms.shape[0]):
        if floating is double:
            fp64.normalise(&terms[row, 0], 1, terms.shape[1])
        elif in_double:
            fp32.normalise_in_double(&terms[row, 0], 1, terms.shape[1])
        else:
            fp32.normalise(&terms[row, 0], 1, terms.shape[1])
