# The double operations that approximations are written in. arith/_intrinsics.py has their NumPy twins.

cdef extern from "primitives.h" nogil:
    double fma "__builtin_fma"(double a, double b, double c)
    double fabs "__builtin_fabs"(double x)
    double sqrt "__builtin_sqrt"(double x)
    double floor "__builtin_floor"(double x)
    double copysign "__builtin_copysign"(double size, double sign)
    double divide "fp64_divide"(double a, double b)
    double at_most "fp64_at_most"(double x, double limit)
    double at_least "fp64_at_least"(double x, double limit)
    double if_equal "fp64_if_equal"(double y, double a, double b)
    unsigned long long to_bits "fp64_to_bits"(double x)
    double from_bits "fp64_from_bits"(unsigned long long bits)

cdef extern from "rows.h" nogil:
    void fetch_ahead "tvmlite_fetch_ahead"(const void* row, Py_ssize_t size)
    Py_ssize_t rows_in_flight "fp64_rows_in_flight"(Py_ssize_t rows, Py_ssize_t n)
    void row_maxima "fp64_row_maxima"(const double* x, double* tops, Py_ssize_t count, Py_ssize_t n)
    void normalise "fp64_normalise"(double* e, Py_ssize_t count, Py_ssize_t n)
