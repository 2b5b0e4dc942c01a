# The float operations that approximations are written in. arith/_intrinsics.py has their NumPy twins.

cdef extern from "primitives.h" nogil:
    float fma "__builtin_fmaf"(float a, float b, float c)
    float fabs "__builtin_fabsf"(float x)
    float sqrt "__builtin_sqrtf"(float x)
    float floor "__builtin_floorf"(float x)
    float copysign "__builtin_copysignf"(float size, float sign)
    float divide "fp32_divide"(float a, float b)
    float at_most "fp32_at_most"(float x, float limit)
    float at_least "fp32_at_least"(float x, float limit)
    float if_equal "fp32_if_equal"(float y, float a, float b)
    unsigned int pick "fp32_pick"(bint condition, unsigned int yes, unsigned int no)
    unsigned int to_bits "fp32_to_bits"(float x)
    float from_bits "fp32_from_bits"(unsigned int bits)

cdef extern from "rows.h" nogil:
    void fetch_ahead "tvmlite_fetch_ahead"(const void* row, Py_ssize_t size)
    Py_ssize_t rows_in_flight "fp32_rows_in_flight"(Py_ssize_t rows, Py_ssize_t n)
    void row_maxima "fp32_row_maxima"(const float* x, float* tops, Py_ssize_t count, Py_ssize_t n)
    void normalise "fp32_normalise"(float* e, Py_ssize_t count, Py_ssize_t n)
    void normalise_in_double "fp32_normalise_in_double"(float* e, Py_ssize_t count, Py_ssize_t n)
