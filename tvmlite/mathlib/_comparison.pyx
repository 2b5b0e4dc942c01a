# cython: boundscheck=False, wraparound=False, cdivision=True
"""The sweep's inner loops, compiled on first use. Maxima are taken over bits, so that they vectorise."""

from libc.math cimport fabs
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy

cdef int64_t INDEX = 0xFFFF


cdef inline int64_t bits_of(double value) noexcept nogil:
    cdef int64_t bits
    memcpy(&bits, &value, 8)
    return bits


cdef inline double value_of(int64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, 8)
    return value


cdef inline double clipped(double value, double ceiling) noexcept nogil:
    value = ceiling if value > ceiling else value
    return -ceiling if value < -ceiling else value


cdef inline double per_binade(double size, double tiny) noexcept nogil:
    """1 over the power of two below `size`. A truth that float64 rounds up to 1 may really lie under it."""
    cdef int64_t below = max(bits_of(size) - 1, bits_of(tiny))
    return value_of((<int64_t>2046 << 52) - (below & (<int64_t>2047 << 52)))


def differ_by(const float[::1] a, const float[::1] b, uint32_t flipped):
    """Whether each of `a` is that of `b` with just these bits flipped."""
    cdef const uint32_t* first = <const uint32_t*>&a[0]
    cdef const uint32_t* second = <const uint32_t*>&b[0]
    cdef uint32_t others = 0
    cdef Py_ssize_t i
    for i in range(a.shape[0]):
        others |= first[i] ^ second[i] ^ flipped
    return others == 0


def errors(
    const float[::1] results, const double[::1] truths, float[::1] excesses,
    double eps, double tiny, double ceiling, double ulps, double rtol, double atol, double doubt,
):
    """Of up to 2^16 results: the worst error in ULP and its index, the worst relative and absolute errors,
    whether a zero has the wrong sign, and whether any of `excesses` is positive or NaN.

    Each of those says by how much an error might be over its bound, given the `doubt` in the truth.
    """
    cdef const float* y = &results[0]
    cdef const double* t = &truths[0]
    cdef float* excess = &excesses[0]
    cdef int64_t i, worst = 0, relative = 0, absolute = 0, signs = 0, over = 0
    cdef double result, truth, size, per_unit, error, beyond
    cdef double per_eps = 1 / eps, subnormal_atol = atol + (tiny if rtol else 0)
    for i in range(results.shape[0]):
        result, truth = clipped(y[i], ceiling), clipped(t[i], ceiling)
        size, error = fabs(truth), fabs(result - truth)
        per_unit = per_binade(size, tiny) * per_eps
        beyond = (error - (rtol - doubt) * size - (subnormal_atol if size < tiny else atol)) * per_unit - ulps
        beyond = beyond if error != 0 else -1
        excess[i] = <float>beyond
        over |= not beyond <= 0
        signs |= (bits_of(result) ^ bits_of(truth)) if result == 0 else 0
        worst = max(worst, bits_of(fabs(error * per_unit)) & ~INDEX | i)
        absolute = max(absolute, bits_of(error))
        relative = max(relative, bits_of(fabs(error / size)) if (size >= tiny) & (size < ceiling) else 0)
    worst_ulps, index = value_of(worst & ~INDEX), worst & INDEX
    return worst_ulps, index, value_of(relative), value_of(absolute), signs < 0, over != 0


def falls(const float[::1] results, const double[::1] truths, double eps, double tiny):
    """How many steps from one result to the next go against the truth's; the largest, in ULP; and whether
    any does not plainly go with it.
    """
    cdef const float* y = &results[0]
    cdef const double* t = &truths[0]
    cdef int64_t i, backward, count = 0, largest = 0, doubtful = 0
    cdef double step
    for i in range(1, results.shape[0]):
        step = <double>y[i] - <double>y[i - 1]
        backward = step * (t[i] - t[i - 1]) < 0
        count += backward
        doubtful |= (fabs(step) > 0) & (step * (t[i] - t[i - 1]) <= 0)
        largest = max(largest, bits_of(fabs(step) * per_binade(fabs(t[i]), tiny)) & -backward)
    return count, value_of(largest) / eps, doubtful != 0
