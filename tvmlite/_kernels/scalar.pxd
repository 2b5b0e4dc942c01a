# cython: cdivision=True
"""Scalar helpers of generated code. None can trap, whatever its operands."""

from libc cimport math
from libc.stdint cimport int64_t, uint16_t, uint32_t, uint64_t

cdef extern from "scalar.h" nogil:
    uint32_t bits_of_float "tvmlite_bits_of_float"(float value)
    float float_of_bits "tvmlite_float_of_bits"(uint32_t bits)
    uint64_t bits_of_double "tvmlite_bits_of_double"(double value)
    double double_of_bits "tvmlite_double_of_bits"(uint64_t bits)
    double opaque "tvmlite_opaque"(double value)
    float opaquef "tvmlite_opaquef"(float value)


cdef inline int64_t checked_index(int64_t index, int64_t size, int64_t* bad_index) noexcept nogil:
    """An index into an axis, counted from the end if negative. One out of range is reported instead."""
    if -size <= index < size:
        return index + size if index < 0 else index
    bad_index[0], bad_index[1] = index, size
    return 0


cdef inline bint in_range(int64_t index, int64_t size, int64_t* bad_index) noexcept nogil:
    if 0 <= index < size:
        return True
    bad_index[0], bad_index[1] = index, size
    return False


cdef inline int64_t trunc_divide(int64_t a, int64_t b) noexcept nogil:
    return 0 if b == 0 else -a if b == -1 else a // b


cdef inline int64_t trunc_mod(int64_t a, int64_t b) noexcept nogil:
    return 0 if b == 0 or b == -1 else a % b


cdef inline int64_t floor_divide(int64_t a, int64_t b) noexcept nogil:
    return trunc_divide(a, b) - ((trunc_mod(a, b) != 0) & ((a < 0) != (b < 0)))


cdef inline int64_t floor_mod(int64_t a, int64_t b) noexcept nogil:
    cdef int64_t rest = trunc_mod(a, b)
    return rest + b if rest != 0 and (rest < 0) != (b < 0) else rest


cdef inline double floor_fmod(double a, double b) noexcept nogil:
    cdef double rest = math.fmod(a, b)
    if rest == 0:
        return math.copysign(0, b)
    return rest + b if (rest < 0) != (b < 0) else rest


# The quotient that goes with floor_fmod, in NumPy's steps. floor(a / b) is 1 too high where a / b rounds up.

cdef inline double floor_quotient(double a, double b) noexcept nogil:
    cdef double rest = math.fmod(a, b)
    cdef double near = (a - rest) / b - <double>((rest != 0) & ((rest < 0) != (b < 0)))
    cdef double whole = math.floor(near)
    if b == 0:
        return a / b
    return math.copysign(0, a / b) if near == 0 else whole + <double>(near - whole > 0.5)


cdef inline float floor_quotientf(float a, float b) noexcept nogil:
    cdef float rest = math.fmodf(a, b)
    cdef float near = (a - rest) / b - <float>((rest != 0) & ((rest < 0) != (b < 0)))
    cdef float whole = math.floorf(near)
    if b == 0:
        return a / b
    return math.copysignf(0, a / b) if near == 0 else whole + <float>(near - whole > 0.5)


# Some exponents need only one rounding. They are found by value, so a constant gives the same bits as an
# input; but with a constant the tests vanish, and the loop vectorises.

cdef inline double real_pow(double base, double exponent) noexcept nogil:
    if exponent == 2:
        return base * base
    if exponent == -1:
        return <double>1 / base
    if exponent == 0.5:
        return math.fabs(base if base == -math.INFINITY else math.sqrt(base))
    return base if exponent == 1 else math.pow(opaque(base), opaque(exponent))


cdef inline float real_powf(float base, float exponent) noexcept nogil:
    if exponent == 2:
        return base * base
    if exponent == -1:
        return <float>1 / base
    if exponent == 0.5:
        return math.fabsf(base if base == -math.INFINITY else math.sqrtf(base))
    return base if exponent == 1 else math.powf(opaquef(base), opaquef(exponent))


cdef inline uint64_t unsigned_power(uint64_t base, uint64_t exponent) noexcept nogil:
    cdef uint64_t result = 1
    while exponent:
        if exponent & 1:
            result *= base
        base *= base
        exponent >>= 1
    return result


cdef inline int64_t signed_power(int64_t base, int64_t exponent) noexcept nogil:
    if exponent < 0 and base != 1 and base != -1:
        return 0
    return <int64_t>unsigned_power(<uint64_t>base, <uint64_t>exponent)


# C leaves a shift undefined if its count is negative or too large. Here such a count shifts every bit out.

cdef inline uint64_t shift_left(uint64_t value, uint64_t count) noexcept nogil:
    return value << count if count < 64 else 0


cdef inline uint64_t unsigned_shift_right(uint64_t value, uint64_t count) noexcept nogil:
    return value >> count if count < 64 else 0


cdef inline int64_t signed_shift_right(int64_t value, uint64_t count) noexcept nogil:
    return value >> (count if count < 64 else 63)


cdef inline int64_t saturate(double value, int64_t low, int64_t high) noexcept nogil:
    """Float to integer. C leaves it undefined out of range; here it saturates, and NaN gives 0."""
    if value != value:
        return 0
    return low if value <= <double>low else high if value >= <double>high else <int64_t>value


cdef inline uint64_t saturate_uint64(double value) noexcept nogil:
    return 0 if not value > 0 else <uint64_t>-1 if value >= 18446744073709551616.0 else <uint64_t>value


# A float16 is held as its 16 bits. These conversions have no branches, so that loops over them vectorise.

cdef inline float float_of_half(uint16_t half) noexcept nogil:
    cdef uint32_t magnitude = half & 0x7fff
    cdef uint32_t normal = (magnitude << 13) + ((127 - 15) << 23)
    cdef uint32_t subnormal = bits_of_float(<float><int>magnitude / <float>16777216)  # Units of 2^-24.
    cdef uint32_t finite = subnormal if magnitude < 0x400 else normal
    cdef uint32_t bits = normal | 0x7f800000 if magnitude >= 0x7c00 else finite
    return float_of_bits(bits | (<uint32_t>(half & 0x8000) << 16))


cdef inline uint16_t half_of_float(float value) noexcept nogil:
    cdef uint32_t magnitude = bits_of_float(value) & 0x7fffffff
    # Drop 13 bits, rounding ties to even. A carry runs on into the exponent, as it should.
    cdef uint32_t normal = (magnitude - ((127 - 15) << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13
    # Floats from 0.5 to 1 are spaced 2^-24 apart, as subnormal halves are: the addition does the rounding.
    cdef uint32_t subnormal = bits_of_float(float_of_bits(magnitude) + <float>0.5) - bits_of_float(0.5)
    cdef uint32_t bits = subnormal if magnitude < ((127 - 14) << 23) else min(normal, 0x7c00U)
    bits = 0x7e00 if magnitude > 0x7f800000 else bits
    return <uint16_t>(bits | ((bits_of_float(value) >> 16) & 0x8000))


# A bfloat16 is the upper half of a float.

cdef inline float float_of_bfloat(uint16_t upper) noexcept nogil:
    return float_of_bits(<uint32_t>upper << 16)


cdef inline uint16_t bfloat_of_float(float value) noexcept nogil:
    cdef uint32_t bits = bits_of_float(value)
    cdef uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1)
    return <uint16_t>(((bits & 0x80000000U) | 0x7fc00000 if value != value else rounded) >> 16)


cdef inline float float_to_round(double value) noexcept nogil:
    """A float that rounds to 16 bits as `value` does: all but 13 bits are folded into the last of those."""
    cdef uint64_t bits = bits_of_double(value)
    cdef uint64_t lost = bits & 0xffffffffffULL
    return <float>double_of_bits((bits - lost) | (<uint64_t>(lost != 0) << 40))
