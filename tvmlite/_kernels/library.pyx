# cython: language_level=3, cdivision=True
"""Written by `tvmlite coeffs regenerate` from mathlib/_definitions.py. Do not edit."""

from libc cimport math

cimport tvmlite._kernels.fp32 as fp32
cimport tvmlite._kernels.fp64 as fp64


# exp: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_exp_f32(float);"


cdef inline float exact_exp_f32 "exact_exp_f32"(float x) noexcept nogil:
    cdef double part0 = fp64.at_least(<double>x, -105.35837144511169)
    cdef double a = fp64.at_most(part0, 89.41598629223294)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double p = fp64.fma(r, 2.749151925293336e-07, 2.7639172156443424e-06)
    p = fp64.fma(p, r, 2.4801901696762e-05)
    p = fp64.fma(p, r, 0.00019841173134640944)
    p = fp64.fma(p, r, 0.0013888888527573522)
    p = fp64.fma(p, r, 0.008333333382891751)
    p = fp64.fma(p, r, 0.04166666666820907)
    p = fp64.fma(p, r, 0.16666666666564847)
    p = fp64.fma(p, r, 0.49999999999997974)
    p = fp64.fma(p, r, 1.0000000000000056)
    return <float>fp64.fma(p, r * power, power)


cdef void exact_exp_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_exp_f32(x[i])


# exp: relative error at most 8.39e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_exp_f32(float);"


cdef inline float fast_exp_f32 "fast_exp_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.at_least(x, -105.35837), 89.415985)
    cdef float shifted = fp32.fma(a, 1.442695, 1.2583166e+07)
    cdef float n = shifted - <float>1.2583166e+07
    cdef float r = fp32.fma(n, -0.6931472, a)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef unsigned int half = fp32.to_bits(shifted) << 22
    cdef float down = fp32.from_bits(half & 0x7f800000U)
    cdef float up = fp32.from_bits((half + 0x400000U) & 0x7f800000U)
    cdef float p = fp32.fma(r, 0.0013752545, 0.008369298)
    p = fp32.fma(p, r, 0.041669585)
    p = fp32.fma(p, r, 0.16666515)
    p = fp32.fma(p, r, 0.49999988)
    p = fp32.fma(p, r, 1.0)
    return fp32.fma(p, r * down, down) * up


cdef void fast_exp_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_exp_f32(x[i])


# exp: relative error at most 1.68e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_exp_f64(double);"


cdef inline double fast_exp_f64 "fast_exp_f64"(double x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.at_least(x, -746.5195134630611), 710.475860073944)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441057790.0)
    cdef double n = shifted - 6755399441057790.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef unsigned long long half = fp64.to_bits(shifted) << 51
    cdef double down = fp64.from_bits(half & 0x7ff0000000000000ULL)
    cdef double up = fp64.from_bits((half + 0x8000000000000ULL) & 0x7ff0000000000000ULL)
    cdef double p = fp64.fma(r, 2.5023609519058876e-08, 2.7630915164457387e-07)
    p = fp64.fma(p, r, 2.7557509904137276e-06)
    p = fp64.fma(p, r, 2.4801491011214393e-05)
    p = fp64.fma(p, r, 0.00019841269595024226)
    p = fp64.fma(p, r, 0.0013888888945937329)
    p = fp64.fma(p, r, 0.00833333333345194)
    p = fp64.fma(p, r, 0.041666666666519706)
    p = fp64.fma(p, r, 0.16666666666666483)
    p = fp64.fma(p, r, 0.5000000000000012)
    p = fp64.fma(p, r, 1.0)
    return fp64.fma(p, r * down, down) * up


cdef void fast_exp_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_exp_f64(x[i])


# expm1: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_expm1_f32(float);"


cdef inline float exact_expm1_f32 "exact_expm1_f32"(float x) noexcept nogil:
    cdef double part0 = fp64.at_least(<double>x, -18.021826694558577)
    cdef double a = fp64.at_most(part0, 89.41598629223294)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double p = fp64.fma(r, 2.505637863042633e-08, 2.762626888093504e-07)
    p = fp64.fma(p, r, 2.7557399733082893e-06)
    p = fp64.fma(p, r, 2.4801504581610068e-05)
    p = fp64.fma(p, r, 0.00019841269727105098)
    p = fp64.fma(p, r, 0.0013888888932280308)
    p = fp64.fma(p, r, 0.008333333333386225)
    p = fp64.fma(p, r, 0.041666666666573836)
    p = fp64.fma(p, r, 0.16666666666666594)
    p = fp64.fma(p, r, 0.5000000000000006)
    p = fp64.fma(p, r, 1.0)
    cdef double m = fp64.fma(p, power * r, power - 1.0)
    return <float>fp64.copysign(m, <double>x)


cdef void exact_expm1_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_expm1_f32(x[i])


# expm1: relative error at most 1.89e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_expm1_f32_usual(float);"


cdef inline float fast_expm1_f32_usual "fast_expm1_f32_usual"(float x) noexcept nogil:
    cdef float a = fp32.at_least(x, -18.021826)
    cdef float shifted = fp32.fma(a, 1.442695, 1.2583039e+07)
    cdef float n = shifted - <float>1.2583039e+07
    cdef float r = fp32.fma(n, -0.6931472, a)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef float power = fp32.from_bits(fp32.to_bits(shifted) << 23)
    cdef float p = fp32.fma(r, 0.00138658, 0.008366532)
    p = fp32.fma(p, r, 0.04166749)
    p = fp32.fma(p, r, 0.16666543)
    p = fp32.fma(p, r, 0.49999997)
    p = fp32.fma(p, r, 1.0)
    cdef float m = fp32.fma(p, power * r, power - <float>1.0)
    return fp32.copysign(m, x)


cdef void fast_expm1_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_expm1_f32_usual(x[i])


# log: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_log_f32(float);"


cdef inline float exact_log_f32 "exact_log_f32"(float x) noexcept nogil:
    cdef unsigned long long biased = (fp64.to_bits(<double>x) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(<double>x, scale, -1.0)
    cdef double p = fp64.fma(f, -2.899005890194798e-05, -0.025056553824109592)
    p = fp64.fma(p, f, -0.26327812339864604)
    p = fp64.fma(p, f, -0.8680779068238028)
    p = fp64.fma(p, f, -1.1250009088760302)
    p = fp64.fma(p, f, -0.5000000000000002)
    cdef double q = fp64.fma(f, 0.026297482600256786, 0.35222842278563127)
    q = fp64.fma(q, f, 1.5886229845219855)
    q = fp64.fma(q, f, 3.1806014699271765)
    q = fp64.fma(q, f, 2.916668484418874)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    cdef float result = <float>fp64.fma(e, 0.6931471805599453, y)
    result = fp32.from_bits(fp32.pick(x < <float>0.0, 0x7fc00000U, fp32.to_bits(result)))
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0, 0xff800000U, bits)
    bits = fp32.pick(key == 0x3c413d3aU, 0xc08e158fU, bits)
    bits = fp32.pick(key == 0x41178febU, 0x400fe5e7U, bits)
    bits = fp32.pick(key == 0x4c5d65a5U, 0x418f034bU, bits)
    bits = fp32.pick(key == 0x65d890d3U, 0x4254d1f9U, bits)
    bits = fp32.pick(key == 0x6f31a8ecU, 0x42845a89U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0x80000000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_log_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_log_f32(x[i])


# log: relative error at most 9.73e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_log_f32_usual(float);"


cdef inline float fast_log_f32_usual "fast_log_f32_usual"(float x) noexcept nogil:
    cdef int n = <int>(fp32.to_bits(x) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(x, scale, -1.0)
    cdef float p = fp32.fma(f, 0.08735801, -0.14310245)
    p = fp32.fma(p, f, 0.1491832)
    p = fp32.fma(p, f, -0.16570014)
    p = fp32.fma(p, f, 0.19962026)
    p = fp32.fma(p, f, -0.25001785)
    p = fp32.fma(p, f, 0.3333395)
    p = fp32.fma(p, f, -0.4999999)
    cdef float y = fp32.fma(p, f * f, f)
    return fp32.fma(e, 0.6931472, y)


cdef void fast_log_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_log_f32_usual(x[i])


# log: relative error at most 2.62e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_log_f64_usual(double);"


cdef inline double fast_log_f64_usual "fast_log_f64_usual"(double x) noexcept nogil:
    cdef unsigned long long biased = (fp64.to_bits(x) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(x, scale, -1.0)
    cdef double p = fp64.fma(f, -0.003938750008465368, -0.08089136260921805)
    p = fp64.fma(p, f, -0.4841247078714349)
    p = fp64.fma(p, f, -1.1915214624231334)
    p = fp64.fma(p, f, -1.2820328849369982)
    p = fp64.fma(p, f, -0.4999999999999998)
    cdef double q = fp64.fma(f, 0.004019639191744365, 0.09718206393512355)
    q = fp64.fma(q, f, 0.731727578756241)
    q = fp64.fma(q, f, 2.4441262302767934)
    q = fp64.fma(q, f, 4.036864549206606)
    q = fp64.fma(q, f, 3.230732436540664)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    return fp64.fma(e, 0.6931471805599453, y)


cdef void fast_log_f64_usual_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_log_f64_usual(x[i])


# log1p: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_log1p_f32(float);"


cdef inline float exact_log1p_f32 "exact_log1p_f32"(float x) noexcept nogil:
    cdef double u = <double>x + 1.0
    cdef unsigned long long biased = (fp64.to_bits(u) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(<double>x, scale, scale - 1.0)
    cdef double p = fp64.fma(f, -2.899005890194798e-05, -0.025056553824109592)
    p = fp64.fma(p, f, -0.26327812339864604)
    p = fp64.fma(p, f, -0.8680779068238028)
    p = fp64.fma(p, f, -1.1250009088760302)
    p = fp64.fma(p, f, -0.5000000000000002)
    cdef double q = fp64.fma(f, 0.026297482600256786, 0.35222842278563127)
    q = fp64.fma(q, f, 1.5886229845219855)
    q = fp64.fma(q, f, 3.1806014699271765)
    q = fp64.fma(q, f, 2.916668484418874)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    cdef float result = <float>fp64.copysign(fp64.fma(e, 0.6931471805599453, y), <double>x)
    cdef unsigned int part17 = fp32.pick(x < <float>-1.0, 0x7fc00000U, fp32.to_bits(result))
    result = fp32.from_bits(part17)
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0x35400003U, 0x353fffffU, bits)
    bits = fp32.pick(key == 0x3710001bU, 0x370ffff3U, bits)
    bits = fp32.pick(key == 0x3efd81adU, 0x3ecdeee1U, bits)
    bits = fp32.pick(key == 0x41078febU, 0x400fe5e7U, bits)
    bits = fp32.pick(key == 0x65d890d3U, 0x4254d1f9U, bits)
    bits = fp32.pick(key == 0x6f31a8ecU, 0x42845a89U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0xb53ffffdU, 0xb5400001U, bits)
    bits = fp32.pick(key == 0xb70fffe5U, 0xb710000dU, bits)
    bits = fp32.pick(key == 0xbb0ec8c4U, 0xbb0ef0a5U, bits)
    bits = fp32.pick(key == 0xbf800000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_log1p_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_log1p_f32(x[i])


# log1p: relative error at most 1.56e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_log1p_f32_usual(float);"


cdef inline float fast_log1p_f32_usual "fast_log1p_f32_usual"(float x) noexcept nogil:
    cdef float u = x + <float>1.0
    cdef int n = <int>(fp32.to_bits(u) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(x, scale, scale - <float>1.0)
    cdef float p = fp32.fma(f, 0.08735801, -0.14310245)
    p = fp32.fma(p, f, 0.1491832)
    p = fp32.fma(p, f, -0.16570014)
    p = fp32.fma(p, f, 0.19962026)
    p = fp32.fma(p, f, -0.25001785)
    p = fp32.fma(p, f, 0.3333395)
    p = fp32.fma(p, f, -0.4999999)
    cdef float y = fp32.fma(p, f * f, f)
    return fp32.copysign(fp32.fma(e, 0.6931472, y), x)


cdef void fast_log1p_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_log1p_f32_usual(x[i])


# log2: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_log2_f32(float);"


cdef inline float exact_log2_f32 "exact_log2_f32"(float x) noexcept nogil:
    cdef unsigned long long biased = (fp64.to_bits(<double>x) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(<double>x, scale, -1.0)
    cdef double p = fp64.fma(f, 0.0075281449685599576, 0.18889383376720678)
    p = fp64.fma(p, f, 1.242857208770135)
    p = fp64.fma(p, f, 3.233056538035909)
    p = fp64.fma(p, f, 3.6067317033164703)
    p = fp64.fma(p, f, 1.4426950408889632)
    cdef double q = fp64.fma(f, 0.0010619090491085135, 0.04504569911736842)
    q = fp64.fma(q, f, 0.4527016521072824)
    q = fp64.fma(q, f, 1.8153086561301985)
    q = fp64.fma(q, f, 3.4076486461920616)
    q = fp64.fma(q, f, 2.999995911189981)
    q = fp64.fma(q, f, 1.0)
    cdef float result = <float>fp64.fma(fp64.divide(p, q), f, e)
    result = fp32.from_bits(fp32.pick(x < <float>0.0, 0x7fc00000U, fp32.to_bits(result)))
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0, 0xff800000U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0x80000000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_log2_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_log2_f32(x[i])


# log2: relative error at most 1.49e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_log2_f32_usual(float);"


cdef inline float fast_log2_f32_usual "fast_log2_f32_usual"(float x) noexcept nogil:
    cdef int n = <int>(fp32.to_bits(x) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(x, scale, -1.0)
    cdef float p = fp32.fma(f, 0.12612386, -0.20708197)
    p = fp32.fma(p, f, 0.21548672)
    p = fp32.fma(p, f, -0.2389625)
    p = fp32.fma(p, f, 0.28794894)
    p = fp32.fma(p, f, -0.36070368)
    p = fp32.fma(p, f, 0.48090914)
    p = fp32.fma(p, f, -0.72134733)
    p = fp32.fma(p, f, 1.442695)
    return fp32.fma(p, f, e)


cdef void fast_log2_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_log2_f32_usual(x[i])


# log10: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_log10_f32(float);"


cdef inline float exact_log10_f32 "exact_log10_f32"(float x) noexcept nogil:
    cdef unsigned long long biased = (fp64.to_bits(<double>x) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(<double>x, scale, -1.0)
    cdef double p = fp64.fma(f, 0.0022661246084303525, 0.05686106935605192)
    p = fp64.fma(p, f, 0.37412903612004395)
    p = fp64.fma(p, f, 0.9732329066221426)
    p = fp64.fma(p, f, 1.0857268337774941)
    p = fp64.fma(p, f, 0.43429448190325176)
    cdef double q = fp64.fma(f, 0.0010618753064166198, 0.04504433809991679)
    q = fp64.fma(q, f, 0.45269033487453936)
    q = fp64.fma(q, f, 1.815274864282487)
    q = fp64.fma(q, f, 3.407607460725838)
    q = fp64.fma(q, f, 2.9999784225196824)
    q = fp64.fma(q, f, 1.0)
    cdef float result = <float>fp64.fma(e, 0.3010299956639812, fp64.divide(p, q) * f)
    result = fp32.from_bits(fp32.pick(x < <float>0.0, 0x7fc00000U, fp32.to_bits(result)))
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0, 0xff800000U, bits)
    bits = fp32.pick(key == 0xefeee7aU, 0xc1e99d23U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0x80000000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_log10_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_log10_f32(x[i])


# log10: relative error at most 2.39e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_log10_f32_usual(float);"


cdef inline float fast_log10_f32_usual "fast_log10_f32_usual"(float x) noexcept nogil:
    cdef int n = <int>(fp32.to_bits(x) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(x, scale, -1.0)
    cdef float p = fp32.fma(f, 0.03779313, -0.06253344)
    p = fp32.fma(p, f, 0.065043755)
    p = fp32.fma(p, f, -0.07191213)
    p = fp32.fma(p, f, 0.086655624)
    p = fp32.fma(p, f, -0.10858316)
    p = fp32.fma(p, f, 0.14476925)
    p = fp32.fma(p, f, -0.21714719)
    p = fp32.fma(p, f, 0.43429446)
    return fp32.fma(e, 0.30103, p * f)


cdef void fast_log10_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_log10_f32_usual(x[i])


# sin: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_sin_f32(float);"


cdef inline float exact_sin_f32 "exact_sin_f32"(float x) noexcept nogil:
    cdef double size = fp64.fabs(<double>x)
    cdef bint beyond = size >= 35184372088832.0
    cdef double c0 = 2.0449648759307553e-07 if beyond else 0.6366197723675813
    cdef double c1 = 6.074026489649846e-24 if beyond else 7.166494911215067e-17
    cdef double c2 = 3.1436547554916045e-40 if beyond else 1.0181664387499708e-32
    beyond = size >= 7.378697629483821e+19
    c0 = 2.418782397124712e-13 if beyond else c0
    c1 = 2.471138875912043e-29 if beyond else c1
    c2 = 9.806594596464336e-46 if beyond else c2
    beyond = size >= 1.5474250491067253e+26
    c0 = 1.0760572810738748e-19 if beyond else c0
    c1 = 1.034686870461947e-35 if beyond else c1
    c2 = 7.053959263504973e-52 if beyond else c2
    beyond = size >= 3.2451855365842673e+32
    c0 = 7.696704864039572e-26 if beyond else c0
    c1 = 4.420676015940119e-42 if beyond else c1
    c2 = 3.175716256999157e-58 if beyond else c2
    cdef double shifted = fp64.fma(<double>x, c0, 6755399441055744.0)
    cdef double n = shifted - 6755399441055744.0
    cdef double z = fp64.fma(<double>x, c0, -n)
    z = fp64.fma(<double>x, c1, z)
    z = fp64.fma(<double>x, c2, z)
    cdef double r = z * 1.5707963267948966
    cdef double t = r * r
    cdef double p = fp64.fma(t, 1.5891498604833205e-10, -2.505066751761592e-08)
    p = fp64.fma(p, t, 2.755731311914609e-06)
    p = fp64.fma(p, t, -0.0001984126982817668)
    p = fp64.fma(p, t, 0.008333333333320406)
    p = fp64.fma(p, t, -0.16666666666666624)
    p = fp64.fma(p, t, 1.0)
    cdef double s = r * p
    p = fp64.fma(t, 2.0623345353822582e-09, -2.755511719121002e-07)
    p = fp64.fma(p, t, 2.4801577853603602e-05)
    p = fp64.fma(p, t, -0.001388888886831035)
    p = fp64.fma(p, t, 0.04166666666645951)
    p = fp64.fma(p, t, -0.499999999999993)
    cdef double c = fp64.fma(p, t, 1.0)
    cdef double y = s if ((fp64.to_bits(shifted) & 1) == 0) else c
    cdef unsigned int key = fp32.to_bits(x)
    cdef float part39 = <float>fp64.from_bits(fp64.to_bits(y) ^ ((fp64.to_bits(shifted) & 2) << 62))
    cdef unsigned int bits = fp32.to_bits(part39)
    bits = fp32.pick(key == 0x46199998U, 0xbeb1fa5dU, bits)
    bits = fp32.pick(key == 0xc6199998U, 0x3eb1fa5dU, bits)
    return fp32.from_bits(bits)


cdef void exact_sin_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_sin_f32(x[i])


# sin: relative error at most 2.49e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_sin_f32_usual(float);"


cdef inline float fast_sin_f32_usual "fast_sin_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(x, 0.63661975, 1.2582912e+07)
    cdef float n = shifted - <float>1.2582912e+07
    cdef float r = fp32.fma(n, -1.5707963, x)
    r = fp32.fma(n, -7.5497894e-08, r)
    r = fp32.fma(n, -5.3903025e-15, r)
    cdef float t = r * r
    cdef float p = fp32.fma(t, -0.00019510607, 0.008332119)
    p = fp32.fma(p, t, -0.16666654)
    p = fp32.fma(p, t, 1.0)
    cdef float s = r * p
    p = fp32.fma(t, 2.4431416e-05, -0.0013887305)
    p = fp32.fma(p, t, 0.041666646)
    p = fp32.fma(p, t, -0.5)
    cdef float c = fp32.fma(p, t, 1.0)
    cdef float y = s if ((fp32.to_bits(shifted) & 1) == 0) else c
    return fp32.from_bits(fp32.to_bits(y) ^ ((fp32.to_bits(shifted) & 2) << 30))


cdef void fast_sin_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_sin_f32_usual(x[i])


# sin: relative error at most 4.59e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_sin_f64_usual(double);"


cdef inline double fast_sin_f64_usual "fast_sin_f64_usual"(double x) noexcept nogil:
    cdef double shifted = fp64.fma(x, 0.6366197723675814, 6755399441055744.0)
    cdef double n = shifted - 6755399441055744.0
    cdef double r = fp64.fma(n, -1.5707963267948966, x)
    r = fp64.fma(n, -6.123233995736765e-17, r)
    r = fp64.fma(n, -1.0828566739219139e-32, r)
    cdef double t = r * r
    cdef double p = fp64.fma(t, 1.5895491571654694e-10, -2.5050735292285605e-08)
    p = fp64.fma(p, t, 2.755731354347249e-06)
    p = fp64.fma(p, t, -0.00019841269829369776)
    p = fp64.fma(p, t, 0.00833333333332185)
    p = fp64.fma(p, t, -0.1666666666666663)
    p = fp64.fma(p, t, 1.0)
    cdef double s = r * p
    p = fp64.fma(t, -1.1357659152632959e-11, 2.0875683650491996e-09)
    p = fp64.fma(p, t, -2.7557314049972676e-07)
    p = fp64.fma(p, t, 2.4801587288388563e-05)
    p = fp64.fma(p, t, -0.0013888888888872275)
    p = fp64.fma(p, t, 0.04166666666666659)
    p = fp64.fma(p, t, -0.5)
    cdef double c = fp64.fma(p, t, 1.0)
    cdef double y = s if ((fp64.to_bits(shifted) & 1) == 0) else c
    return fp64.from_bits(fp64.to_bits(y) ^ ((fp64.to_bits(shifted) & 2) << 62))


cdef void fast_sin_f64_usual_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_sin_f64_usual(x[i])


# cos: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_cos_f32(float);"


cdef inline float exact_cos_f32 "exact_cos_f32"(float x) noexcept nogil:
    cdef double size = fp64.fabs(<double>x)
    cdef bint beyond = size >= 35184372088832.0
    cdef double c0 = 2.0449648759307553e-07 if beyond else 0.6366197723675813
    cdef double c1 = 6.074026489649846e-24 if beyond else 7.166494911215067e-17
    cdef double c2 = 3.1436547554916045e-40 if beyond else 1.0181664387499708e-32
    beyond = size >= 7.378697629483821e+19
    c0 = 2.418782397124712e-13 if beyond else c0
    c1 = 2.471138875912043e-29 if beyond else c1
    c2 = 9.806594596464336e-46 if beyond else c2
    beyond = size >= 1.5474250491067253e+26
    c0 = 1.0760572810738748e-19 if beyond else c0
    c1 = 1.034686870461947e-35 if beyond else c1
    c2 = 7.053959263504973e-52 if beyond else c2
    beyond = size >= 3.2451855365842673e+32
    c0 = 7.696704864039572e-26 if beyond else c0
    c1 = 4.420676015940119e-42 if beyond else c1
    c2 = 3.175716256999157e-58 if beyond else c2
    cdef double shifted = fp64.fma(<double>x, c0, 6755399441055745.0)
    cdef double n = shifted - 6755399441055745.0
    cdef double z = fp64.fma(<double>x, c0, -n)
    z = fp64.fma(<double>x, c1, z)
    z = fp64.fma(<double>x, c2, z)
    cdef double r = z * 1.5707963267948966
    cdef double t = r * r
    cdef double p = fp64.fma(t, 1.5891498604833205e-10, -2.505066751761592e-08)
    p = fp64.fma(p, t, 2.755731311914609e-06)
    p = fp64.fma(p, t, -0.0001984126982817668)
    p = fp64.fma(p, t, 0.008333333333320406)
    p = fp64.fma(p, t, -0.16666666666666624)
    p = fp64.fma(p, t, 1.0)
    cdef double s = r * p
    p = fp64.fma(t, 2.0623345353822582e-09, -2.755511719121002e-07)
    p = fp64.fma(p, t, 2.4801577853603602e-05)
    p = fp64.fma(p, t, -0.001388888886831035)
    p = fp64.fma(p, t, 0.04166666666645951)
    p = fp64.fma(p, t, -0.499999999999993)
    cdef double c = fp64.fma(p, t, 1.0)
    cdef double y = s if ((fp64.to_bits(shifted) & 1) == 0) else c
    cdef unsigned int key = fp32.to_bits(x)
    cdef float part39 = <float>fp64.from_bits(fp64.to_bits(y) ^ ((fp64.to_bits(shifted) & 2) << 62))
    cdef unsigned int bits = fp32.to_bits(part39)
    bits = fp32.pick(key == 0x5f18b878U, 0x3f7f14bbU, bits)
    bits = fp32.pick(key == 0x6115cb11U, 0x3f78142fU, bits)
    bits = fp32.pick(key == 0x7908cd73U, 0x3f798bb5U, bits)
    bits = fp32.pick(key == 0xdf18b878U, 0x3f7f14bbU, bits)
    bits = fp32.pick(key == 0xe115cb11U, 0x3f78142fU, bits)
    bits = fp32.pick(key == 0xf908cd73U, 0x3f798bb5U, bits)
    return fp32.from_bits(bits)


cdef void exact_cos_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_cos_f32(x[i])


# cos: relative error at most 2.52e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_cos_f32_usual(float);"


cdef inline float fast_cos_f32_usual "fast_cos_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(x, 0.63661975, 1.2582913e+07)
    cdef float n = shifted - <float>1.2582913e+07
    cdef float r = fp32.fma(n, -1.5707963, x)
    r = fp32.fma(n, -7.5497894e-08, r)
    r = fp32.fma(n, -5.3903025e-15, r)
    cdef float t = r * r
    cdef float p = fp32.fma(t, -0.00019510607, 0.008332119)
    p = fp32.fma(p, t, -0.16666654)
    p = fp32.fma(p, t, 1.0)
    cdef float s = r * p
    p = fp32.fma(t, 2.4431416e-05, -0.0013887305)
    p = fp32.fma(p, t, 0.041666646)
    p = fp32.fma(p, t, -0.5)
    cdef float c = fp32.fma(p, t, 1.0)
    cdef float y = s if ((fp32.to_bits(shifted) & 1) == 0) else c
    return fp32.from_bits(fp32.to_bits(y) ^ ((fp32.to_bits(shifted) & 2) << 30))


cdef void fast_cos_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_cos_f32_usual(x[i])


# cos: relative error at most 4.66e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_cos_f64_usual(double);"


cdef inline double fast_cos_f64_usual "fast_cos_f64_usual"(double x) noexcept nogil:
    cdef double shifted = fp64.fma(x, 0.6366197723675814, 6755399441055745.0)
    cdef double n = shifted - 6755399441055745.0
    cdef double r = fp64.fma(n, -1.5707963267948966, x)
    r = fp64.fma(n, -6.123233995736765e-17, r)
    r = fp64.fma(n, -1.0828566739219139e-32, r)
    cdef double t = r * r
    cdef double p = fp64.fma(t, 1.5895491571654694e-10, -2.5050735292285605e-08)
    p = fp64.fma(p, t, 2.755731354347249e-06)
    p = fp64.fma(p, t, -0.00019841269829369776)
    p = fp64.fma(p, t, 0.00833333333332185)
    p = fp64.fma(p, t, -0.1666666666666663)
    p = fp64.fma(p, t, 1.0)
    cdef double s = r * p
    p = fp64.fma(t, -1.1357659152632959e-11, 2.0875683650491996e-09)
    p = fp64.fma(p, t, -2.7557314049972676e-07)
    p = fp64.fma(p, t, 2.4801587288388563e-05)
    p = fp64.fma(p, t, -0.0013888888888872275)
    p = fp64.fma(p, t, 0.04166666666666659)
    p = fp64.fma(p, t, -0.5)
    cdef double c = fp64.fma(p, t, 1.0)
    cdef double y = s if ((fp64.to_bits(shifted) & 1) == 0) else c
    return fp64.from_bits(fp64.to_bits(y) ^ ((fp64.to_bits(shifted) & 2) << 62))


cdef void fast_cos_f64_usual_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_cos_f64_usual(x[i])


# tan: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_tan_f32(float);"


cdef inline float exact_tan_f32 "exact_tan_f32"(float x) noexcept nogil:
    cdef double size = fp64.fabs(<double>x)
    cdef bint beyond = size >= 35184372088832.0
    cdef double c0 = 2.0449648759307553e-07 if beyond else 0.6366197723675813
    cdef double c1 = 6.074026489649846e-24 if beyond else 7.166494911215067e-17
    cdef double c2 = 3.1436547554916045e-40 if beyond else 1.0181664387499708e-32
    beyond = size >= 7.378697629483821e+19
    c0 = 2.418782397124712e-13 if beyond else c0
    c1 = 2.471138875912043e-29 if beyond else c1
    c2 = 9.806594596464336e-46 if beyond else c2
    beyond = size >= 1.5474250491067253e+26
    c0 = 1.0760572810738748e-19 if beyond else c0
    c1 = 1.034686870461947e-35 if beyond else c1
    c2 = 7.053959263504973e-52 if beyond else c2
    beyond = size >= 3.2451855365842673e+32
    c0 = 7.696704864039572e-26 if beyond else c0
    c1 = 4.420676015940119e-42 if beyond else c1
    c2 = 3.175716256999157e-58 if beyond else c2
    cdef double shifted = fp64.fma(<double>x, c0, 6755399441055744.0)
    cdef double n = shifted - 6755399441055744.0
    cdef double z = fp64.fma(<double>x, c0, -n)
    z = fp64.fma(<double>x, c1, z)
    z = fp64.fma(<double>x, c2, z)
    cdef double r = z * 1.5707963267948966
    cdef double t = r * r
    cdef double p = fp64.fma(t, -7.4850417784059635e-06, 0.0028060640575699202)
    p = fp64.fma(p, t, -0.12828477995514437)
    p = fp64.fma(p, t, 1.0)
    cdef double q = fp64.fma(t, -0.00020846895547161612, 0.023345435153660353)
    q = fp64.fma(q, t, -0.46161811328847535)
    q = fp64.fma(q, t, 1.0)
    cdef bint is_even = (fp64.to_bits(shifted) & 1) == 0
    p = r * p
    return <float>fp64.divide(p if is_even else (-q), q if is_even else p)


cdef void exact_tan_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_tan_f32(x[i])


# tan: relative error at most 4.28e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_tan_f32_usual(float);"


cdef inline float fast_tan_f32_usual "fast_tan_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(x, 0.63661975, 1.2582912e+07)
    cdef float n = shifted - <float>1.2582912e+07
    cdef float r = fp32.fma(n, -1.5707963, x)
    r = fp32.fma(n, -7.5497894e-08, r)
    r = fp32.fma(n, -5.3903025e-15, r)
    cdef float t = r * r
    cdef float p = fp32.fma(t, -0.0957825, 1.0)
    cdef float q = fp32.fma(t, 0.009709909, -0.42911634)
    q = fp32.fma(q, t, 1.0)
    cdef bint is_even = (fp32.to_bits(shifted) & 1) == 0
    p = r * p
    return fp32.divide(p if is_even else (-q), q if is_even else p)


cdef void fast_tan_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_tan_f32_usual(x[i])


# asin: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_asin_f32(float);"


cdef inline float exact_asin_f32 "exact_asin_f32"(float x) noexcept nogil:
    cdef double a = fp64.fabs(<double>x)
    cdef bint is_large = a > 0.5
    cdef double half = fp64.fma(a, -0.5, 0.5)
    cdef double z = fp64.sqrt(half) if is_large else a
    cdef double t = half if is_large else (a * a)
    cdef double p = fp64.fma(t, 0.0323617567854133, -0.016871368151061012)
    p = fp64.fma(p, t, 0.01993482206945683)
    p = fp64.fma(p, t, 0.006381679567787004)
    p = fp64.fma(p, t, 0.01220247787372619)
    p = fp64.fma(p, t, 0.013880260850575997)
    p = fp64.fma(p, t, 0.01736019825685276)
    p = fp64.fma(p, t, 0.02237172606608062)
    p = fp64.fma(p, t, 0.03038196043655913)
    p = fp64.fma(p, t, 0.044642856797748785)
    p = fp64.fma(p, t, 0.07500000000372771)
    p = fp64.fma(p, t, 0.16666666666665264)
    cdef double y = fp64.fma(p, z * t, z)
    cdef double part17 = fp64.fma(y, -2.0, 1.5707963267948966) if is_large else y
    cdef double part18 = fp64.copysign(part17, <double>x)
    cdef float result = <float>part18
    cdef bint part20 = (x < <float>-1.0) | (x > <float>1.0)
    cdef unsigned int part21 = fp32.pick(part20, 0x7fc00000U, fp32.to_bits(result))
    cdef float result2 = fp32.from_bits(part21)
    return result2


cdef void exact_asin_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_asin_f32(x[i])


# asin: relative error at most 2.7e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_asin_f32(float);"


cdef inline float fast_asin_f32 "fast_asin_f32"(float x) noexcept nogil:
    cdef float a = fp32.fabs(x)
    cdef bint is_large = a > <float>0.5
    cdef float half = fp32.fma(a, -0.5, 0.5)
    cdef float z = fp32.sqrt(half) if is_large else a
    cdef float t = half if is_large else (a * a)
    cdef float p = fp32.fma(t, 0.04240326, 0.02404832)
    p = fp32.fma(p, t, 0.04549515)
    p = fp32.fma(p, t, 0.07495116)
    p = fp32.fma(p, t, 0.16666757)
    cdef float y = fp32.fma(p, z * t, z)
    return fp32.copysign(fp32.fma(y, -2.0, 1.5707964) if is_large else y, x)


cdef void fast_asin_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_asin_f32(x[i])


# acos: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_acos_f32(float);"


cdef inline float exact_acos_f32 "exact_acos_f32"(float x) noexcept nogil:
    cdef double a = fp64.fabs(<double>x)
    cdef bint is_large = a > 0.5
    cdef double half = fp64.fma(a, -0.5, 0.5)
    cdef double z = fp64.sqrt(half) if is_large else a
    cdef double t = half if is_large else (a * a)
    cdef double p = fp64.fma(t, 0.0323617567854133, -0.016871368151061012)
    p = fp64.fma(p, t, 0.01993482206945683)
    p = fp64.fma(p, t, 0.006381679567787004)
    p = fp64.fma(p, t, 0.01220247787372619)
    p = fp64.fma(p, t, 0.013880260850575997)
    p = fp64.fma(p, t, 0.01736019825685276)
    p = fp64.fma(p, t, 0.02237172606608062)
    p = fp64.fma(p, t, 0.03038196043655913)
    p = fp64.fma(p, t, 0.044642856797748785)
    p = fp64.fma(p, t, 0.07500000000372771)
    p = fp64.fma(p, t, 0.16666666666665264)
    cdef double y = fp64.fma(p, z * t, z)
    cdef double end = fp64.fma(y, -2.0, 3.141592653589793) if (<double>x < 0.0) else (y + y)
    cdef double part18 = end if is_large else (1.5707963267948966 - fp64.copysign(y, <double>x))
    cdef float result = <float>part18
    cdef bint part20 = (x < <float>-1.0) | (x > <float>1.0)
    cdef unsigned int part21 = fp32.pick(part20, 0x7fc00000U, fp32.to_bits(result))
    result = fp32.from_bits(part21)
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0x328885a3U, 0x3fc90fdbU, bits)
    bits = fp32.pick(key == 0x39826222U, 0x3fc907b5U, bits)
    return fp32.from_bits(bits)


cdef void exact_acos_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_acos_f32(x[i])


# acos: relative error at most 1.46e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_acos_f32(float);"


cdef inline float fast_acos_f32 "fast_acos_f32"(float x) noexcept nogil:
    cdef float a = fp32.fabs(x)
    cdef bint is_large = a > <float>0.5
    cdef float half = fp32.fma(a, -0.5, 0.5)
    cdef float z = fp32.sqrt(half) if is_large else a
    cdef float t = half if is_large else (a * a)
    cdef float p = fp32.fma(t, 0.04240326, 0.02404832)
    p = fp32.fma(p, t, 0.04549515)
    p = fp32.fma(p, t, 0.07495116)
    p = fp32.fma(p, t, 0.16666757)
    cdef float y = fp32.fma(p, z * t, z)
    cdef float end = fp32.fma(y, -2.0, 3.1415927) if (x < <float>0.0) else (y + y)
    return end if is_large else (<float>1.5707964 - fp32.copysign(y, x))


cdef void fast_acos_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_acos_f32(x[i])


# atan: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_atan_f32(float);"


cdef inline float exact_atan_f32 "exact_atan_f32"(float x) noexcept nogil:
    cdef double a = fp64.fabs(<double>x)
    cdef bint is_large = a > 1.0
    cdef double z = fp64.divide(1.0, a) if is_large else a
    cdef double t = z * z
    cdef double p = fp64.fma(t, 3.048172566884429e-05, -0.0003215617126469003)
    p = fp64.fma(p, t, 0.0016055806521856574)
    p = fp64.fma(p, t, -0.005082956210935286)
    p = fp64.fma(p, t, 0.011576411215464119)
    p = fp64.fma(p, t, -0.02051726095477128)
    p = fp64.fma(p, t, 0.030100012422196214)
    p = fp64.fma(p, t, -0.03865138663091121)
    p = fp64.fma(p, t, 0.045736587474973896)
    p = fp64.fma(p, t, -0.05205378254602847)
    p = fp64.fma(p, t, 0.05868646304037209)
    p = fp64.fma(p, t, -0.06664209706918121)
    p = fp64.fma(p, t, 0.07691984677922364)
    p = fp64.fma(p, t, -0.0909087920489053)
    p = fp64.fma(p, t, 0.11111109278595113)
    p = fp64.fma(p, t, -0.14285714217912168)
    p = fp64.fma(p, t, 0.19999999998716145)
    p = fp64.fma(p, t, -0.3333333333332475)
    cdef double y = fp64.fma(p, z * t, z)
    return <float>fp64.copysign((1.5707963267948966 - y) if is_large else y, <double>x)


cdef void exact_atan_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_atan_f32(x[i])


# atan: relative error at most 2.49e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_atan_f32(float);"


cdef inline float fast_atan_f32 "fast_atan_f32"(float x) noexcept nogil:
    cdef float a = fp32.fabs(x)
    cdef bint is_large = a > <float>1.0
    cdef float z = fp32.divide(1.0, a) if is_large else a
    cdef float t = z * z
    cdef float p = fp32.fma(t, 0.0028955592, -0.016275242)
    p = fp32.fma(p, t, 0.04307433)
    p = fp32.fma(p, t, -0.075417235)
    p = fp32.fma(p, t, 0.10661653)
    p = fp32.fma(p, t, -0.14210103)
    p = fp32.fma(p, t, 0.19993676)
    p = fp32.fma(p, t, -0.3333315)
    cdef float y = fp32.fma(p, z * t, z)
    return fp32.copysign((<float>1.5707964 - y) if is_large else y, x)


cdef void fast_atan_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_atan_f32(x[i])


# sinh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_sinh_f32(float);"


cdef inline float exact_sinh_f32 "exact_sinh_f32"(float x) noexcept nogil:
    cdef double part0 = fp64.at_least(<double>x, -90.10913347279289)
    cdef double a = fp64.at_most(part0, 90.10913347279289)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056766.0)
    cdef double n = shifted - 6755399441056766.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef unsigned long long bits = fp64.to_bits(shifted) << 52
    cdef double up = fp64.from_bits(bits)
    cdef double down = fp64.from_bits(0x7fc0000000000000ULL - bits)
    cdef double t = r * r
    cdef double p = fp64.fma(t, 2.763096642260968e-07, 2.480149087944575e-05)
    p = fp64.fma(p, t, 0.0013888888946044528)
    p = fp64.fma(p, t, 0.041666666666519435)
    p = fp64.fma(p, t, 0.5000000000000012)
    cdef double c = t * p
    p = fp64.fma(t, 2.5109131499471095e-08, 2.7557243898216016e-06)
    p = fp64.fma(p, t, 0.00019841269886486333)
    p = fp64.fma(p, t, 0.00833333333332146)
    p = fp64.fma(p, t, 0.16666666666666677)
    cdef double s = fp64.fma(p, r * t, r)
    cdef double sum = up + down
    cdef double difference = up - down
    cdef unsigned int key = fp32.to_bits(x)
    cdef double part23 = fp64.fma(sum, s, fp64.fma(difference, c, difference))
    cdef double part24 = fp64.copysign(part23, <double>x)
    cdef float part25 = <float>part24
    cdef unsigned int bits2 = fp32.to_bits(part25)
    bits2 = fp32.pick(key == 0x3a1285ffU, 0x3a1285ffU, bits2)
    bits2 = fp32.pick(key == 0xba1285ffU, 0xba1285ffU, bits2)
    return fp32.from_bits(bits2)


cdef void exact_sinh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_sinh_f32(x[i])


# sinh: relative error at most 3.16e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_sinh_f32_usual(float);"


cdef inline float fast_sinh_f32_usual "fast_sinh_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(x, 1.442695, 1.2583038e+07)
    cdef float n = shifted - <float>1.2583038e+07
    cdef float r = fp32.fma(n, -0.6931472, x)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef unsigned int bits = fp32.to_bits(shifted) << 23
    cdef float up = fp32.from_bits(bits)
    cdef float down = fp32.from_bits(0x7e000000U - bits)
    cdef float t = r * r
    cdef float p = fp32.fma(t, 0.0013935851, 0.041666456)
    p = fp32.fma(p, t, 0.5)
    cdef float c = t * p
    p = fp32.fma(t, 0.008366534, 0.16666543)
    cdef float s = fp32.fma(p, r * t, r)
    cdef float sum = up + down
    cdef float difference = up - down
    return fp32.copysign(fp32.fma(sum, s, fp32.fma(difference, c, difference)), x)


cdef void fast_sinh_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_sinh_f32_usual(x[i])


# cosh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_cosh_f32(float);"


cdef inline float exact_cosh_f32 "exact_cosh_f32"(float x) noexcept nogil:
    cdef double part0 = fp64.at_least(<double>x, -90.10913347279289)
    cdef double a = fp64.at_most(part0, 90.10913347279289)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056766.0)
    cdef double n = shifted - 6755399441056766.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef unsigned long long bits = fp64.to_bits(shifted) << 52
    cdef double up = fp64.from_bits(bits)
    cdef double down = fp64.from_bits(0x7fc0000000000000ULL - bits)
    cdef double t = r * r
    cdef double p = fp64.fma(t, 2.763096642260968e-07, 2.480149087944575e-05)
    p = fp64.fma(p, t, 0.0013888888946044528)
    p = fp64.fma(p, t, 0.041666666666519435)
    p = fp64.fma(p, t, 0.5000000000000012)
    cdef double c = t * p
    p = fp64.fma(t, 2.5109131499471095e-08, 2.7557243898216016e-06)
    p = fp64.fma(p, t, 0.00019841269886486333)
    p = fp64.fma(p, t, 0.00833333333332146)
    p = fp64.fma(p, t, 0.16666666666666677)
    cdef double s = fp64.fma(p, r * t, r)
    cdef double sum = up + down
    cdef double difference = up - down
    return <float>(fp64.fma(sum, c, difference * s) + sum)


cdef void exact_cosh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_cosh_f32(x[i])


# cosh: relative error at most 2.52e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_cosh_f32_usual(float);"


cdef inline float fast_cosh_f32_usual "fast_cosh_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(x, 1.442695, 1.2583038e+07)
    cdef float n = shifted - <float>1.2583038e+07
    cdef float r = fp32.fma(n, -0.6931472, x)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef unsigned int bits = fp32.to_bits(shifted) << 23
    cdef float up = fp32.from_bits(bits)
    cdef float down = fp32.from_bits(0x7e000000U - bits)
    cdef float t = r * r
    cdef float p = fp32.fma(t, 0.0013935851, 0.041666456)
    p = fp32.fma(p, t, 0.5)
    cdef float c = t * p
    p = fp32.fma(t, 0.008366534, 0.16666543)
    cdef float s = fp32.fma(p, r * t, r)
    cdef float sum = up + down
    cdef float difference = up - down
    return fp32.fma(sum, c, difference * s) + sum


cdef void fast_cosh_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_cosh_f32_usual(x[i])


# tanh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_tanh_f32(float);"


cdef inline float exact_tanh_f32 "exact_tanh_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.at_least(<double>x, -9.7109375), 9.7109375)
    cdef double s = a * a
    cdef double p = s + 9163.620647259739
    p = fp64.fma(p, s, 11926421.305636154)
    p = fp64.fma(p, s, 5061016977.50007)
    p = fp64.fma(p, s, 872351507833.8374)
    p = fp64.fma(p, s, 63094843188263.734)
    p = fp64.fma(p, s, 1705285614124524.5)
    p = fp64.fma(p, s, 1.1476239200399138e+16)
    cdef double q = fp64.fma(s, 137.84570745154832, 390314.324295592)
    q = fp64.fma(q, s, 277131079.7869957)
    q = fp64.fma(q, s, 73973616123.01765)
    q = fp64.fma(q, s, 8297066966527.412)
    q = fp64.fma(q, s, 376495843443149.3)
    q = fp64.fma(q, s, 5530698680924228.0)
    q = fp64.fma(q, s, 1.1476239200399138e+16)
    return <float>fp64.divide(a * p, q)


cdef void exact_tanh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_tanh_f32(x[i])


# tanh: relative error at most 5.61e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_tanh_f32(float);"


cdef inline float fast_tanh_f32 "fast_tanh_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.at_least(x, -8.007), 8.007)
    cdef float s = a * a
    cdef float p = s + <float>1449.6677
    p = fp32.fma(p, s, 237527.6)
    p = fp32.fma(p, s, 8.957771e+06)
    p = fp32.fma(p, s, 6.6662336e+07)
    cdef float q = fp32.fma(s, 56.22357, 22645.912)
    q = fp32.fma(q, s, 1.7420709e+06)
    q = fp32.fma(q, s, 3.1178546e+07)
    q = fp32.fma(q, s, 6.6662336e+07)
    return fp32.divide(a * p, q)


cdef void fast_tanh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_tanh_f32(x[i])


# tanh: relative error at most 4.56e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_tanh_f64(double);"


cdef inline double fast_tanh_f64 "fast_tanh_f64"(double x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.fabs(x), 19.7578125)
    cdef double g = a + a
    cdef double shifted = fp64.fma(g, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, g)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double p = fp64.fma(r, 2.505637863042633e-08, 2.762626888093504e-07)
    p = fp64.fma(p, r, 2.7557399733082893e-06)
    p = fp64.fma(p, r, 2.4801504581610068e-05)
    p = fp64.fma(p, r, 0.00019841269727105098)
    p = fp64.fma(p, r, 0.0013888888932280308)
    p = fp64.fma(p, r, 0.008333333333386225)
    p = fp64.fma(p, r, 0.041666666666573836)
    p = fp64.fma(p, r, 0.16666666666666594)
    p = fp64.fma(p, r, 0.5000000000000006)
    p = fp64.fma(p, r, 1.0)
    cdef double m = fp64.fma(p, power * r, power - 1.0)
    return fp64.copysign(fp64.divide(m, m + 2.0), x)


cdef void fast_tanh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_tanh_f64(x[i])


# asinh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_asinh_f32(float);"


cdef inline float exact_asinh_f32 "exact_asinh_f32"(float x) noexcept nogil:
    cdef double a = fp64.fabs(<double>x)
    cdef double t = a * a
    cdef double u = a + fp64.sqrt(fp64.fma(a, a, 1.0))
    cdef unsigned long long biased = (fp64.to_bits(u) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(u, scale, -1.0)
    cdef double p = fp64.fma(f, -2.899005890194798e-05, -0.025056553824109592)
    p = fp64.fma(p, f, -0.26327812339864604)
    p = fp64.fma(p, f, -0.8680779068238028)
    p = fp64.fma(p, f, -1.1250009088760302)
    p = fp64.fma(p, f, -0.5000000000000002)
    cdef double q = fp64.fma(f, 0.026297482600256786, 0.35222842278563127)
    q = fp64.fma(q, f, 1.5886229845219855)
    q = fp64.fma(q, f, 3.1806014699271765)
    q = fp64.fma(q, f, 2.916668484418874)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    cdef double large = fp64.fma(e, 0.6931471805599453, y)
    p = fp64.fma(t, 0.0008808891222382048, -0.0032514173806544302)
    p = fp64.fma(p, t, 0.006279495674373898)
    p = fp64.fma(p, t, -0.008986789565976802)
    p = fp64.fma(p, t, 0.011350877344119983)
    p = fp64.fma(p, t, -0.0139281957182407)
    p = fp64.fma(p, t, 0.01734813005594457)
    p = fp64.fma(p, t, -0.022371764282598815)
    p = fp64.fma(p, t, 0.030381922884521566)
    p = fp64.fma(p, t, -0.04464285644969881)
    p = fp64.fma(p, t, 0.07499999998878829)
    p = fp64.fma(p, t, -0.1666666666666033)
    cdef unsigned int key = fp32.to_bits(x)
    cdef double part31 = fp64.copysign(fp64.fma(p, a * t, a) if (a < 0.625) else large, <double>x)
    cdef float part32 = <float>part31
    cdef unsigned int bits = fp32.to_bits(part32)
    bits = fp32.pick(key == 0x4bdd65a5U, 0x418f034bU, bits)
    bits = fp32.pick(key == 0x655890d3U, 0x4254d1f9U, bits)
    bits = fp32.pick(key == 0x6eb1a8ecU, 0x42845a89U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0xcbdd65a5U, 0xc18f034bU, bits)
    bits = fp32.pick(key == 0xe55890d3U, 0xc254d1f9U, bits)
    bits = fp32.pick(key == 0xeeb1a8ecU, 0xc2845a89U, bits)
    bits = fp32.pick(key == 0xff800000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_asinh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_asinh_f32(x[i])


# asinh: relative error at most 2.29e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_asinh_f32_usual(float);"


cdef inline float fast_asinh_f32_usual "fast_asinh_f32_usual"(float x) noexcept nogil:
    cdef float a = fp32.fabs(x)
    cdef float t = a * a
    cdef float u = a + fp32.sqrt(fp32.fma(a, a, 1.0))
    cdef int n = <int>(fp32.to_bits(u) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(u, scale, -1.0)
    cdef float p = fp32.fma(f, -0.07619351, 0.12907337)
    p = fp32.fma(p, f, -0.13245273)
    p = fp32.fma(p, f, 0.14181393)
    p = fp32.fma(p, f, -0.16608739)
    p = fp32.fma(p, f, 0.20001994)
    p = fp32.fma(p, f, -0.250016)
    p = fp32.fma(p, f, 0.33333325)
    p = fp32.fma(p, f, -0.49999988)
    cdef float y = fp32.fma(p, f * f, f)
    cdef float large = fp32.fma(e, 0.6931472, y)
    p = fp32.fma(t, -0.010150627, 0.026026962)
    p = fp32.fma(p, t, -0.04387032)
    p = fp32.fma(p, t, 0.07493792)
    p = fp32.fma(p, t, -0.16666502)
    return fp32.copysign(fp32.fma(p, a * t, a) if (a < <float>0.625) else large, x)


cdef void fast_asinh_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_asinh_f32_usual(x[i])


# acosh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_acosh_f32(float);"


cdef inline float exact_acosh_f32 "exact_acosh_f32"(float x) noexcept nogil:
    cdef double g = (<double>x - 1.0) + fp64.sqrt(fp64.fma(<double>x, <double>x, -1.0))
    cdef double u = g + 1.0
    cdef unsigned long long biased = (fp64.to_bits(u) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(g, scale, scale - 1.0)
    cdef double p = fp64.fma(f, -2.899005890194798e-05, -0.025056553824109592)
    p = fp64.fma(p, f, -0.26327812339864604)
    p = fp64.fma(p, f, -0.8680779068238028)
    p = fp64.fma(p, f, -1.1250009088760302)
    p = fp64.fma(p, f, -0.5000000000000002)
    cdef double q = fp64.fma(f, 0.026297482600256786, 0.35222842278563127)
    q = fp64.fma(q, f, 1.5886229845219855)
    q = fp64.fma(q, f, 3.1806014699271765)
    q = fp64.fma(q, f, 2.916668484418874)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    cdef float result = <float>fp64.fma(e, 0.6931471805599453, y)
    result = fp32.from_bits(fp32.pick(x < <float>1.0, 0x7fc00000U, fp32.to_bits(result)))
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0x655890d3U, 0x4254d1f9U, bits)
    bits = fp32.pick(key == 0x6eb1a8ecU, 0x42845a89U, bits)
    bits = fp32.pick(key == 0x7f800000U, 0x7f800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_acosh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_acosh_f32(x[i])


# acosh: relative error at most 2.18e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_acosh_f32_usual(float);"


cdef inline float fast_acosh_f32_usual "fast_acosh_f32_usual"(float x) noexcept nogil:
    cdef float g = (x - <float>1.0) + fp32.sqrt(fp32.fma(x, x, -1.0))
    cdef float u = g + <float>1.0
    cdef int n = <int>(fp32.to_bits(u) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(g, scale, scale - <float>1.0)
    cdef float p = fp32.fma(f, 0.08735801, -0.14310245)
    p = fp32.fma(p, f, 0.1491832)
    p = fp32.fma(p, f, -0.16570014)
    p = fp32.fma(p, f, 0.19962026)
    p = fp32.fma(p, f, -0.25001785)
    p = fp32.fma(p, f, 0.3333395)
    p = fp32.fma(p, f, -0.4999999)
    cdef float y = fp32.fma(p, f * f, f)
    return fp32.fma(e, 0.6931472, y)


cdef void fast_acosh_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_acosh_f32_usual(x[i])


# atanh: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_atanh_f32(float);"


cdef inline float exact_atanh_f32 "exact_atanh_f32"(float x) noexcept nogil:
    cdef double a = fp64.fabs(<double>x)
    cdef double g = fp64.divide(a + a, 1.0 - a)
    cdef double u = g + 1.0
    cdef unsigned long long biased = (fp64.to_bits(u) + 0x95f61a0000000ULL) >> 52
    cdef double e = fp64.from_bits(biased | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double scale = fp64.from_bits((0x7feULL - biased) << 52)
    cdef double f = fp64.fma(g, scale, scale - 1.0)
    cdef double p = fp64.fma(f, -2.899005890194798e-05, -0.025056553824109592)
    p = fp64.fma(p, f, -0.26327812339864604)
    p = fp64.fma(p, f, -0.8680779068238028)
    p = fp64.fma(p, f, -1.1250009088760302)
    p = fp64.fma(p, f, -0.5000000000000002)
    cdef double q = fp64.fma(f, 0.026297482600256786, 0.35222842278563127)
    q = fp64.fma(q, f, 1.5886229845219855)
    q = fp64.fma(q, f, 3.1806014699271765)
    q = fp64.fma(q, f, 2.916668484418874)
    q = fp64.fma(q, f, 1.0)
    cdef double y = fp64.fma(fp64.divide(p, q), f * f, f)
    cdef float result = <float>fp64.copysign(fp64.fma(e, 0.6931471805599453, y) * 0.5, <double>x)
    cdef bint part19 = (x < <float>-1.0) | (x > <float>1.0)
    cdef unsigned int part20 = fp32.pick(part19, 0x7fc00000U, fp32.to_bits(result))
    result = fp32.from_bits(part20)
    cdef unsigned int key = fp32.to_bits(x)
    cdef unsigned int bits = fp32.to_bits(result)
    bits = fp32.pick(key == 0x3f800000U, 0x7f800000U, bits)
    bits = fp32.pick(key == 0xbf800000U, 0xff800000U, bits)
    return fp32.from_bits(bits)


cdef void exact_atanh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_atanh_f32(x[i])


# atanh: relative error at most 2.19e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_atanh_f32_usual(float);"


cdef inline float fast_atanh_f32_usual "fast_atanh_f32_usual"(float x) noexcept nogil:
    cdef float a = fp32.fabs(x)
    cdef float g = fp32.divide(a + a, <float>1.0 - a)
    cdef float u = g + <float>1.0
    cdef int n = <int>(fp32.to_bits(u) - 0x3f3504f3U) >> 23
    cdef float e = <float>n
    cdef float scale = fp32.from_bits(0x3f800000U - (<unsigned int>n << 23))
    cdef float f = fp32.fma(g, scale, scale - <float>1.0)
    cdef float p = fp32.fma(f, 0.08735801, -0.14310245)
    p = fp32.fma(p, f, 0.1491832)
    p = fp32.fma(p, f, -0.16570014)
    p = fp32.fma(p, f, 0.19962026)
    p = fp32.fma(p, f, -0.25001785)
    p = fp32.fma(p, f, 0.3333395)
    p = fp32.fma(p, f, -0.4999999)
    cdef float y = fp32.fma(p, f * f, f)
    return fp32.copysign(fp32.fma(e, 0.6931472, y) * <float>0.5, x)


cdef void fast_atanh_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_atanh_f32_usual(x[i])


# erf: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_erf_f32(float);"


cdef inline float exact_erf_f32 "exact_erf_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.at_least(<double>x, -4.09375), 4.09375)
    cdef double s = a * a
    cdef double p = s + -742.6165160894831
    p = fp64.fma(p, s, -151495.15016202262)
    p = fp64.fma(p, s, -5378704.092886835)
    p = fp64.fma(p, s, -185197098.33815533)
    p = fp64.fma(p, s, -3003040249.833089)
    p = fp64.fma(p, s, -56593508982.10037)
    p = fp64.fma(p, s, -463671139289.37946)
    p = fp64.fma(p, s, -5196301671932.351)
    p = fp64.fma(p, s, -16991409383849.129)
    p = fp64.fma(p, s, -96528454420072.72)
    cdef double q = fp64.fma(s, -15324.202310558556, -961311.0597558293)
    q = fp64.fma(q, s, -33243016.266578082)
    q = fp64.fma(q, s, -784139907.2183385)
    q = fp64.fma(q, s, -13498385555.191404)
    q = fp64.fma(q, s, -172531408598.95856)
    q = fp64.fma(q, s, -1615378383443.2178)
    q = fp64.fma(q, s, -10575029679993.932)
    q = fp64.fma(q, s, -43573616290493.96)
    q = fp64.fma(q, s, -85546115379407.73)
    return <float>fp64.divide(a * p, q)


cdef void exact_erf_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_erf_f32(x[i])


# erf: relative error at most 6.92e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_erf_f32(float);"


cdef inline float fast_erf_f32 "fast_erf_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.at_least(x, -3.6415), 3.6415)
    cdef float s = a * a
    cdef float p = s + <float>127.11569
    p = fp32.fma(p, s, 1520.1012)
    p = fp32.fma(p, s, 22786.549)
    p = fp32.fma(p, s, 79874.914)
    p = fp32.fma(p, s, 495578.84)
    cdef float q = fp32.fma(s, 17.851562, 487.0442)
    q = fp32.fma(q, s, 6308.2275)
    q = fp32.fma(q, s, 48670.05)
    q = fp32.fma(q, s, 217185.7)
    q = fp32.fma(q, s, 439195.3)
    return fp32.divide(a * p, q)


cdef void fast_erf_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_erf_f32(x[i])


# erf: relative error at most 5.49e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_erf_f64(double);"


cdef inline double fast_erf_f64 "fast_erf_f64"(double x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.fabs(x), 6.0390625)
    cdef double p = fp64.fma(a, -0.00011797599628197645, -0.0032230622934385)
    p = fp64.fma(p, a, -0.0310676026386612)
    p = fp64.fma(p, a, -0.16057096004683583)
    p = fp64.fma(p, a, -0.5061614967580047)
    p = fp64.fma(p, a, -0.9987526813042307)
    p = fp64.fma(p, a, -1.1658932466875755)
    p = fp64.fma(p, a, -0.6366197723675818)
    cdef double q = fp64.fma(a, 0.00011799704957585192, 0.0033537694175478036)
    q = fp64.fma(q, a, 0.034294595784224086)
    q = fp64.fma(q, a, 0.1881865552055801)
    q = fp64.fma(q, a, 0.6309871627717457)
    q = fp64.fma(q, a, 1.3292964923319668)
    q = fp64.fma(q, a, 1.6699460015700378)
    q = fp64.fma(q, a, 1.0)
    cdef double g = fp64.fma(a, -1.1283791670955126, fp64.divide((a * a) * p, q))
    cdef double shifted = fp64.fma(g, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, g)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    p = fp64.fma(r, 2.505637863042633e-08, 2.762626888093504e-07)
    p = fp64.fma(p, r, 2.7557399733082893e-06)
    p = fp64.fma(p, r, 2.4801504581610068e-05)
    p = fp64.fma(p, r, 0.00019841269727105098)
    p = fp64.fma(p, r, 0.0013888888932280308)
    p = fp64.fma(p, r, 0.008333333333386225)
    p = fp64.fma(p, r, 0.041666666666573836)
    p = fp64.fma(p, r, 0.16666666666666594)
    p = fp64.fma(p, r, 0.5000000000000006)
    p = fp64.fma(p, r, 1.0)
    cdef double m = fp64.fma(p, power * r, power - 1.0)
    return fp64.copysign(m, x)


cdef void fast_erf_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_erf_f64(x[i])


# sigmoid: relative error at most 5.97e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_sigmoid_f32(float);"


cdef inline float exact_sigmoid_f32 "exact_sigmoid_f32"(float x) noexcept nogil:
    cdef double part0 = fp64.at_least(<double>x, -105.35837144511169)
    cdef double a = fp64.at_most(part0, 18.021826694558577)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056821.0)
    cdef double n = shifted - 6755399441056821.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double p = r + 10.0535871298727
    p = fp64.fma(p, r, 90.2152895501837)
    p = fp64.fma(p, r, 721.709676026614)
    p = fp64.fma(p, r, 5051.992264581316)
    p = fp64.fma(p, r, 30311.954554630636)
    p = fp64.fma(p, r, 151559.7718744998)
    p = fp64.fma(p, r, 606239.087471884)
    p = fp64.fma(p, r, 1818717.26242676)
    p = fp64.fma(p, r, 3637434.5248536877)
    p = fp64.fma(p, r, 3637434.5248536672)
    cdef double e = p * fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef unsigned int key = fp32.to_bits(x)
    cdef double part18 = fp64.fma(<double>x, 0.2499999962747097, 0.5)
    cdef double part19 = fp64.divide(e, e + 6.552619508286221e+22)
    cdef double part20 = part18 if (fp64.fabs(<double>x) < 0.00048828125) else part19
    cdef float part21 = <float>part20
    cdef unsigned int bits = fp32.to_bits(part21)
    bits = fp32.pick(key == 0xba928601U, 0x3effdb5fU, bits)
    return fp32.from_bits(bits)


cdef void exact_sigmoid_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_sigmoid_f32(x[i])


# sigmoid: relative error at most 2.69e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_sigmoid_f32(float);"


cdef inline float fast_sigmoid_f32 "fast_sigmoid_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.at_least(x, -105.35837), 18.021826)
    cdef float shifted = fp32.fma(a, 1.442695, 1.2583064e+07)
    cdef float n = shifted - <float>1.2583064e+07
    cdef float r = fp32.fma(n, -0.6931472, a)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef float p = r + <float>5.053885
    p = fp32.fma(p, r, 20.10499)
    p = fp32.fma(p, r, 60.31035)
    p = fp32.fma(p, r, 120.62272)
    p = fp32.fma(p, r, 120.62276)
    cdef float e = p * fp32.from_bits(fp32.to_bits(shifted) << 23)
    return fp32.divide(e, e + <float>4.047428e+09)


cdef void fast_sigmoid_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_sigmoid_f32(x[i])


# sigmoid: relative error at most 3.37e-16.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_sigmoid_f64(double);"


cdef inline double fast_sigmoid_f64 "fast_sigmoid_f64"(double x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.at_least(x, -746.5195134630611), 38.123094930796995)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056821.0)
    cdef double n = shifted - 6755399441056821.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double p = r + 11.056080663264327
    p = fp64.fma(p, r, 110.26806500953465)
    p = fp64.fma(p, r, 992.3982380998096)
    p = fp64.fma(p, r, 7939.216456017485)
    p = fp64.fma(p, r, 55574.51642278648)
    p = fp64.fma(p, r, 333447.097182894)
    p = fp64.fma(p, r, 1667235.4858747472)
    p = fp64.fma(p, r, 6668941.9435222)
    p = fp64.fma(p, r, 20006825.83056696)
    p = fp64.fma(p, r, 40013651.661133826)
    p = fp64.fma(p, r, 40013651.661133826)
    cdef double e = p * fp64.from_bits(fp64.to_bits(shifted) << 52)
    return fp64.divide(e, e + 7.208218668432605e+23)


cdef void fast_sigmoid_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_sigmoid_f64(x[i])


# erfc: relative error at most 6.19e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_erfc_f32(float);"


cdef inline float exact_erfc_f32 "exact_erfc_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.fabs(<double>x), 10.09375)
    cdef double p = fp64.fma(a, -0.0062399490274706974, -0.05286772352796229)
    p = fp64.fma(p, a, -0.2048984274305886)
    p = fp64.fma(p, a, -0.427419150086447)
    p = fp64.fma(p, a, -0.4505256500418395)
    p = fp64.fma(p, a, -0.06080603535121686)
    cdef double q = fp64.fma(a, 1.4531115346078764e-07, 0.009984187649592307)
    q = fp64.fma(q, a, 0.09260166259731044)
    q = fp64.fma(q, a, 0.4016707617458384)
    q = fp64.fma(q, a, 0.9994254034744614)
    q = fp64.fma(q, a, 1.433251803436162)
    q = fp64.fma(q, a, 1.0)
    cdef double part12 = fp64.fma(a, a, 0.572357177734375)
    cdef double shifted = fp64.fma(part12, -1.4426950408889634, 6755399441056799.0)
    cdef double n = shifted - 6755399441056799.0
    cdef double part15 = fp64.fma(a, a, fp64.fma(n, 0.693145751953125, 0.572357177734375))
    cdef double r = fp64.fma(n, 1.4286068203094173e-06, part15)
    cdef double p2 = fp64.fma(r, 0.00138436475487033, -0.008374178748833325)
    p2 = fp64.fma(p2, r, 0.041668003227969326)
    p2 = fp64.fma(p2, r, -0.16666430993896475)
    p2 = fp64.fma(p2, r, 0.499999942003353)
    cdef double e = fp64.fma(p2, r, -1.000000032219324)
    cdef double top = fp64.fma(q * r, e, q)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double y = fp64.divide(top, fp64.fma(a, q, fp64.fma(q, 0.625, p))) * power
    y = y * 2.3283064365386963e-10
    return <float>((2.0 - y) if (<double>x < 0.0) else y)


cdef void exact_erfc_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_erfc_f32(x[i])


# erfc: relative error at most 8.34e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_erfc_f32(float);"


cdef inline float fast_erfc_f32 "fast_erfc_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.fabs(x), 10.09375)
    cdef float p = fp32.fma(a, -0.02149338, -0.13101096)
    p = fp32.fma(p, a, -0.34678918)
    p = fp32.fma(p, a, -0.43959498)
    p = fp32.fma(p, a, -0.06080604)
    cdef float q = fp32.fma(a, 0.03441015, 0.23684055)
    q = fp32.fma(q, a, 0.74751127)
    q = fp32.fma(q, a, 1.2534963)
    q = fp32.fma(q, a, 1.0)
    cdef float shifted = fp32.fma(fp32.fma(a, a, 0.5723572), -1.442695, 1.2583071e+07)
    cdef float n = shifted - <float>1.2583071e+07
    cdef float part11 = fp32.fma(a, a, fp32.fma(n, 0.69314575, 0.5723572))
    cdef float r = fp32.fma(n, 1.4286068e-06, part11)
    cdef float p2 = fp32.fma(r, 0.0013752591, -0.008369302)
    p2 = fp32.fma(p2, r, 0.041669585)
    p2 = fp32.fma(p2, r, -0.16666515)
    p2 = fp32.fma(p2, r, 0.49999988)
    cdef float e = fp32.fma(p2, r, -1.0)
    cdef float top = fp32.fma(q * r, e, q)
    cdef float power = fp32.from_bits(fp32.to_bits(shifted) << 23)
    cdef float y = fp32.divide(top, fp32.fma(a, q, fp32.fma(q, 0.625, p))) * power
    y = y * <float>2.3283064e-10
    return (<float>2.0 - y) if (x < <float>0.0) else y


cdef void fast_erfc_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_erfc_f32(x[i])


# softplus: relative error at most 6.21e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_softplus_f32(float);"


cdef inline float exact_softplus_f32 "exact_softplus_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_least(-fp64.fabs(<double>x), -105.35837144511169)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double p = fp64.fma(r, 0.0013843671815504037, 0.008374157817982035)
    p = fp64.fma(p, r, 0.04166800183227786)
    p = fp64.fma(p, r, 0.1666643123389509)
    p = fp64.fma(p, r, 0.4999999420936112)
    p = fp64.fma(p, r, 1.0000000321707476)
    cdef double e = fp64.fma(p, r * power, power)
    p = fp64.fma(e, 0.0017282336333699585, -0.011953016502792868)
    p = fp64.fma(p, e, 0.03852114249946782)
    p = fp64.fma(p, e, -0.07914327778612612)
    p = fp64.fma(p, e, 0.12198898985651806)
    p = fp64.fma(p, e, -0.16016977005433394)
    p = fp64.fma(p, e, 0.19869617971944667)
    p = fp64.fma(p, e, -0.24984561016881027)
    p = fp64.fma(p, e, 0.33332411691174796)
    p = fp64.fma(p, e, -0.4999998070378511)
    cdef double y = fp64.fma(p, e * e, e)
    return <float>(fp64.at_least(<double>x, 0.0) + y)


cdef void exact_softplus_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_softplus_f32(x[i])


# softplus: relative error at most 2.75e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_softplus_f32(float);"


cdef inline float fast_softplus_f32 "fast_softplus_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_least(-fp32.fabs(x), -105.35837)
    cdef float shifted = fp32.fma(a, 1.442695, 1.2583166e+07)
    cdef float n = shifted - <float>1.2583166e+07
    cdef float r = fp32.fma(n, -0.6931472, a)
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef unsigned int half = fp32.to_bits(shifted) << 22
    cdef float down = fp32.from_bits(half & 0x7f800000U)
    cdef float up = fp32.from_bits((half + 0x400000U) & 0x7f800000U)
    cdef float p = fp32.fma(r, 0.0013752545, 0.008369298)
    p = fp32.fma(p, r, 0.041669585)
    p = fp32.fma(p, r, 0.16666515)
    p = fp32.fma(p, r, 0.49999988)
    p = fp32.fma(p, r, 1.0)
    cdef float e = fp32.fma(p, r * down, down) * up
    p = fp32.fma(e, -0.0028159178, 0.01801697)
    p = fp32.fma(p, e, -0.053716242)
    p = fp32.fma(p, e, 0.10298703)
    p = fp32.fma(p, e, -0.1514196)
    p = fp32.fma(p, e, 0.19626167)
    p = fp32.fma(p, e, -0.2494622)
    p = fp32.fma(p, e, 0.33329448)
    p = fp32.fma(p, e, -0.49999902)
    cdef float y = fp32.fma(p, e * e, e)
    return fp32.at_least(x, 0.0) + y


cdef void fast_softplus_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_softplus_f32(x[i])


# silu: relative error at most 7.46e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_silu_f32(float);"


cdef inline float exact_silu_f32 "exact_silu_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_least(<double>x, -119.91446223687053)
    cdef double part1 = -fp64.at_most(a, 18.021826694558577)
    cdef double shifted = fp64.fma(part1, 1.4426950408889634, 6755399441056767.0)
    cdef double n = shifted - 6755399441056767.0
    cdef double r = fp64.fma(n, -0.6931471805599453, part1)
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double p = fp64.fma(r, 0.0013843671815504037, 0.008374157817982035)
    p = fp64.fma(p, r, 0.04166800183227786)
    p = fp64.fma(p, r, 0.1666643123389509)
    p = fp64.fma(p, r, 0.4999999420936112)
    p = fp64.fma(p, r, 1.0000000321707476)
    return <float>fp64.divide(a, fp64.fma(p, r * power, power) + 1.0)


cdef void exact_silu_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_silu_f32(x[i])


# silu: relative error at most 2.76e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_silu_f32_usual(float);"


cdef inline float fast_silu_f32_usual "fast_silu_f32_usual"(float x) noexcept nogil:
    cdef float shifted = fp32.fma(-fp32.at_most(x, 18.021826), 1.442695, 1.2583039e+07)
    cdef float n = shifted - <float>1.2583039e+07
    cdef float r = fp32.fma(n, -0.6931472, -fp32.at_most(x, 18.021826))
    r = fp32.fma(n, 1.9046542e-09, r)
    cdef float power = fp32.from_bits(fp32.to_bits(shifted) << 23)
    cdef float p = fp32.fma(r, 0.008289319, 0.041897833)
    p = fp32.fma(p, r, 0.16667652)
    p = fp32.fma(p, r, 0.4999915)
    p = fp32.fma(p, r, 0.9999997)
    return fp32.divide(x, fp32.fma(p, r * power, power) + <float>1.0)


cdef void fast_silu_f32_usual_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_silu_f32_usual(x[i])


# gelu: relative error at most 6.26e-08.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float exact_gelu_f32(float);"


cdef inline float exact_gelu_f32 "exact_gelu_f32"(float x) noexcept nogil:
    cdef double a = fp64.at_most(fp64.fabs(<double>x), 14.40625)
    cdef double p = fp64.fma(a, -0.0005937964095431426, -0.008793510289971619)
    p = fp64.fma(p, a, -0.052913285171048506)
    p = fp64.fma(p, a, -0.15580078532096503)
    p = fp64.fma(p, a, -0.20252059301790531)
    p = fp64.fma(p, a, 0.17287915118712677)
    cdef double q = fp64.fma(a, 0.0009492702649317707, 0.015604495847534563)
    q = fp64.fma(q, a, 0.10934768591164996)
    q = fp64.fma(q, a, 0.42412663004755324)
    q = fp64.fma(q, a, 0.9304991806861955)
    q = fp64.fma(q, a, 1.0)
    cdef double part11 = fp64.fma(a, a, 1.837890625)
    cdef double shifted = fp64.fma(part11, -0.7213475204444817, 6755399441056799.0)
    cdef double n = shifted - 6755399441056799.0
    cdef double part14 = fp64.fma(a, a, fp64.fma(n, 1.38629150390625, 1.837890625))
    cdef double r = fp64.fma(n, 2.8572136406188345e-06, part14)
    cdef double p2 = fp64.fma(r, 2.1630699294848906e-05, -0.0002616930859010414)
    p2 = fp64.fma(p2, r, 0.002604250201748083)
    p2 = fp64.fma(p2, r, -0.020833038742370594)
    p2 = fp64.fma(p2, r, 0.12499998550083825)
    cdef double e = fp64.fma(p2, r, -0.500000016109662)
    cdef double top = fp64.fma(a, q, (a * q) * (r * e))
    cdef double power = fp64.from_bits(fp64.to_bits(shifted) << 52)
    cdef double y = fp64.divide(top, fp64.fma(a, q, fp64.fma(q, 0.625, p))) * power
    return <float>fp64.fma(y, -2.3283064365386963e-10, fp64.at_least(<double>x, -0.0))


cdef void exact_gelu_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = exact_gelu_f32(x[i])


# gelu: relative error at most 8.25e-07.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_gelu_f32(float);"


cdef inline float fast_gelu_f32 "fast_gelu_f32"(float x) noexcept nogil:
    cdef float a = fp32.at_most(fp32.fabs(x), 14.40625)
    cdef float p = fp32.fma(a, -0.00685498, -0.051045362)
    p = fp32.fma(p, a, -0.16244851)
    p = fp32.fma(p, a, -0.19978018)
    p = fp32.fma(p, a, 0.17287913)
    cdef float q = fp32.fma(a, 0.010963145, 0.09923616)
    q = fp32.fma(q, a, 0.41904965)
    q = fp32.fma(q, a, 0.9463431)
    q = fp32.fma(q, a, 1.0)
    cdef float shifted = fp32.fma(fp32.fma(a, a, 1.8378906), -0.7213475, 1.2583071e+07)
    cdef float n = shifted - <float>1.2583071e+07
    cdef float part11 = fp32.fma(a, a, fp32.fma(n, 1.3862915, 1.8378906))
    cdef float r = fp32.fma(n, 2.8572135e-06, part11)
    cdef float p2 = fp32.fma(r, 2.1488424e-05, -0.0002615407)
    p2 = fp32.fma(p2, r, 0.002604349)
    p2 = fp32.fma(p2, r, -0.020833144)
    p2 = fp32.fma(p2, r, 0.12499997)
    cdef float e = fp32.fma(p2, r, -0.5)
    cdef float top = fp32.fma(a, q, (a * q) * (r * e))
    cdef float power = fp32.from_bits(fp32.to_bits(shifted) << 23)
    cdef float y = fp32.divide(top, fp32.fma(a, q, fp32.fma(q, 0.625, p))) * power
    return fp32.fma(y, -2.3283064e-10, fp32.at_least(x, -0.0))


cdef void fast_gelu_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = fast_gelu_f32(x[i])


# softmax: relative error at most 7.4e-06.
cdef extern from "primitives.h":
    "TVMLITE_INLINE float fast_softmax_f32_term(float, float);"


cdef inline float fast_softmax_f32_term "fast_softmax_f32_term"(float x, float top) noexcept nogil:
    cdef float a = fp32.at_least(x - top, -105.35837)
    cdef float shifted = fp32.fma(a, 1.442695, 1.2583064e+07)
    cdef float n = shifted - <float>1.2583064e+07
    cdef float r = fp32.fma(n, -0.6931472, a)
    cdef float p = r + <float>5.053885
    p = fp32.fma(p, r, 20.10499)
    p = fp32.fma(p, r, 60.31035)
    p = fp32.fma(p, r, 120.62272)
    p = fp32.fma(p, r, 120.62276)
    return p * fp32.from_bits(fp32.to_bits(shifted) << 23)


cdef inline void fast_softmax_f32(
    const float* x, float* out, Py_ssize_t rows, Py_ssize_t n
) noexcept nogil:
    # Each pass takes a few rows, so that one row's reduction overlaps the next row's loads.
    cdef float tops[16]
    cdef float top
    cdef Py_ssize_t count, row, i
    while rows > 0 and n > 0:
        count = fp32.rows_in_flight(rows, n)
        fp32.row_maxima(x, tops, count, n)
        for row in range(count):
            top = tops[row]
            fp32.fetch_ahead(x + row * n, n * sizeof(float))
            fp32.fetch_ahead(out + row * n, n * sizeof(float))
            for i in range(row * n, row * n + n):
                out[i] = fast_softmax_f32_term(x[i], top)
        fp32.normalise(out, count, n)
        x += count * n
        out += count * n
        rows -= count


# softmax: relative error at most 1.47e-11.
cdef extern from "primitives.h":
    "TVMLITE_INLINE double fast_softmax_f64_term(double, double);"


cdef inline double fast_softmax_f64_term "fast_softmax_f64_term"(double x, double top) noexcept nogil:
    cdef double a = fp64.at_least(x - top, -746.5195134630611)
    cdef double shifted = fp64.fma(a, 1.4426950408889634, 6755399441056821.0)
    cdef double n = shifted - 6755399441056821.0
    cdef double r = fp64.fma(n, -0.6931471805599453, a)
    r = fp64.fma(n, -2.3190468138462996e-17, r)
    cdef double p = r + 11.056080663264327
    p = fp64.fma(p, r, 110.26806500953465)
    p = fp64.fma(p, r, 992.3982380998096)
    p = fp64.fma(p, r, 7939.216456017485)
    p = fp64.fma(p, r, 55574.51642278648)
    p = fp64.fma(p, r, 333447.097182894)
    p = fp64.fma(p, r, 1667235.4858747472)
    p = fp64.fma(p, r, 6668941.9435222)
    p = fp64.fma(p, r, 20006825.83056696)
    p = fp64.fma(p, r, 40013651.661133826)
    p = fp64.fma(p, r, 40013651.661133826)
    return p * fp64.from_bits(fp64.to_bits(shifted) << 52)


cdef inline void fast_softmax_f64(
    const double* x, double* out, Py_ssize_t rows, Py_ssize_t n
) noexcept nogil:
    # Each pass takes a few rows, so that one row's reduction overlaps the next row's loads.
    cdef double tops[16]
    cdef double top
    cdef Py_ssize_t count, row, i
    while rows > 0 and n > 0:
        count = fp64.rows_in_flight(rows, n)
        fp64.row_maxima(x, tops, count, n)
        for row in range(count):
            top = tops[row]
            fp64.fetch_ahead(x + row * n, n * sizeof(double))
            fp64.fetch_ahead(out + row * n, n * sizeof(double))
            for i in range(row * n, row * n + n):
                out[i] = fast_softmax_f64_term(x[i], top)
        fp64.normalise(out, count, n)
        x += count * n
        out += count * n
        rows -= count


cdef void libm_exp_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.expf(x[i])


cdef void libm_exp_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.exp(x[i])


cdef void libm_expm1_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.expm1f(x[i])


cdef void libm_expm1_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.expm1(x[i])


cdef void libm_log_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.logf(x[i])


cdef void libm_log_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log(x[i])


cdef void libm_log1p_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log1pf(x[i])


cdef void libm_log1p_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log1p(x[i])


cdef void libm_log2_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log2f(x[i])


cdef void libm_log2_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log2(x[i])


cdef void libm_log10_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log10f(x[i])


cdef void libm_log10_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.log10(x[i])


cdef void libm_sin_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.sinf(x[i])


cdef void libm_sin_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.sin(x[i])


cdef void libm_cos_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.cosf(x[i])


cdef void libm_cos_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.cos(x[i])


cdef void libm_tan_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.tanf(x[i])


cdef void libm_tan_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.tan(x[i])


cdef void libm_asin_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.asinf(x[i])


cdef void libm_asin_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.asin(x[i])


cdef void libm_acos_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.acosf(x[i])


cdef void libm_acos_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.acos(x[i])


cdef void libm_atan_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.atanf(x[i])


cdef void libm_atan_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.atan(x[i])


cdef void libm_sinh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.sinhf(x[i])


cdef void libm_sinh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.sinh(x[i])


cdef void libm_cosh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.coshf(x[i])


cdef void libm_cosh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.cosh(x[i])


cdef void libm_tanh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.tanhf(x[i])


cdef void libm_tanh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.tanh(x[i])


cdef void libm_asinh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.asinhf(x[i])


cdef void libm_asinh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.asinh(x[i])


cdef void libm_acosh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.acoshf(x[i])


cdef void libm_acosh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.acosh(x[i])


cdef void libm_atanh_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.atanhf(x[i])


cdef void libm_atanh_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.atanh(x[i])


cdef void libm_erf_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.erff(x[i])


cdef void libm_erf_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.erf(x[i])


cdef void libm_erfc_f32_loop(const float* x, float* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.erfcf(x[i])


cdef void libm_erfc_f64_loop(const double* x, double* out, Py_ssize_t n, Py_ssize_t _) noexcept nogil:
    for i in range(n):
        out[i] = math.erfc(x[i])


LOOPS = {
    "exact_exp_f32": <size_t>&exact_exp_f32_loop,
    "fast_exp_f32": <size_t>&fast_exp_f32_loop,
    "fast_exp_f64": <size_t>&fast_exp_f64_loop,
    "exact_expm1_f32": <size_t>&exact_expm1_f32_loop,
    "fast_expm1_f32_usual": <size_t>&fast_expm1_f32_usual_loop,
    "exact_log_f32": <size_t>&exact_log_f32_loop,
    "fast_log_f32_usual": <size_t>&fast_log_f32_usual_loop,
    "fast_log_f64_usual": <size_t>&fast_log_f64_usual_loop,
    "exact_log1p_f32": <size_t>&exact_log1p_f32_loop,
    "fast_log1p_f32_usual": <size_t>&fast_log1p_f32_usual_loop,
    "exact_log2_f32": <size_t>&exact_log2_f32_loop,
    "fast_log2_f32_usual": <size_t>&fast_log2_f32_usual_loop,
    "exact_log10_f32": <size_t>&exact_log10_f32_loop,
    "fast_log10_f32_usual": <size_t>&fast_log10_f32_usual_loop,
    "exact_sin_f32": <size_t>&exact_sin_f32_loop,
    "fast_sin_f32_usual": <size_t>&fast_sin_f32_usual_loop,
    "fast_sin_f64_usual": <size_t>&fast_sin_f64_usual_loop,
    "exact_cos_f32": <size_t>&exact_cos_f32_loop,
    "fast_cos_f32_usual": <size_t>&fast_cos_f32_usual_loop,
    "fast_cos_f64_usual": <size_t>&fast_cos_f64_usual_loop,
    "exact_tan_f32": <size_t>&exact_tan_f32_loop,
    "fast_tan_f32_usual": <size_t>&fast_tan_f32_usual_loop,
    "exact_asin_f32": <size_t>&exact_asin_f32_loop,
    "fast_asin_f32": <size_t>&fast_asin_f32_loop,
    "exact_acos_f32": <size_t>&exact_acos_f32_loop,
    "fast_acos_f32": <size_t>&fast_acos_f32_loop,
    "exact_atan_f32": <size_t>&exact_atan_f32_loop,
    "fast_atan_f32": <size_t>&fast_atan_f32_loop,
    "exact_sinh_f32": <size_t>&exact_sinh_f32_loop,
    "fast_sinh_f32_usual": <size_t>&fast_sinh_f32_usual_loop,
    "exact_cosh_f32": <size_t>&exact_cosh_f32_loop,
    "fast_cosh_f32_usual": <size_t>&fast_cosh_f32_usual_loop,
    "exact_tanh_f32": <size_t>&exact_tanh_f32_loop,
    "fast_tanh_f32": <size_t>&fast_tanh_f32_loop,
    "fast_tanh_f64": <size_t>&fast_tanh_f64_loop,
    "exact_asinh_f32": <size_t>&exact_asinh_f32_loop,
    "fast_asinh_f32_usual": <size_t>&fast_asinh_f32_usual_loop,
    "exact_acosh_f32": <size_t>&exact_acosh_f32_loop,
    "fast_acosh_f32_usual": <size_t>&fast_acosh_f32_usual_loop,
    "exact_atanh_f32": <size_t>&exact_atanh_f32_loop,
    "fast_atanh_f32_usual": <size_t>&fast_atanh_f32_usual_loop,
    "exact_erf_f32": <size_t>&exact_erf_f32_loop,
    "fast_erf_f32": <size_t>&fast_erf_f32_loop,
    "fast_erf_f64": <size_t>&fast_erf_f64_loop,
    "exact_sigmoid_f32": <size_t>&exact_sigmoid_f32_loop,
    "fast_sigmoid_f32": <size_t>&fast_sigmoid_f32_loop,
    "fast_sigmoid_f64": <size_t>&fast_sigmoid_f64_loop,
    "exact_erfc_f32": <size_t>&exact_erfc_f32_loop,
    "fast_erfc_f32": <size_t>&fast_erfc_f32_loop,
    "exact_softplus_f32": <size_t>&exact_softplus_f32_loop,
    "fast_softplus_f32": <size_t>&fast_softplus_f32_loop,
    "exact_silu_f32": <size_t>&exact_silu_f32_loop,
    "fast_silu_f32_usual": <size_t>&fast_silu_f32_usual_loop,
    "exact_gelu_f32": <size_t>&exact_gelu_f32_loop,
    "fast_gelu_f32": <size_t>&fast_gelu_f32_loop,
    "fast_softmax_f32": <size_t>&fast_softmax_f32,
    "fast_softmax_f64": <size_t>&fast_softmax_f64,
    "libm_exp_f32": <size_t>&libm_exp_f32_loop,
    "libm_exp_f64": <size_t>&libm_exp_f64_loop,
    "libm_expm1_f32": <size_t>&libm_expm1_f32_loop,
    "libm_expm1_f64": <size_t>&libm_expm1_f64_loop,
    "libm_log_f32": <size_t>&libm_log_f32_loop,
    "libm_log_f64": <size_t>&libm_log_f64_loop,
    "libm_log1p_f32": <size_t>&libm_log1p_f32_loop,
    "libm_log1p_f64": <size_t>&libm_log1p_f64_loop,
    "libm_log2_f32": <size_t>&libm_log2_f32_loop,
    "libm_log2_f64": <size_t>&libm_log2_f64_loop,
    "libm_log10_f32": <size_t>&libm_log10_f32_loop,
    "libm_log10_f64": <size_t>&libm_log10_f64_loop,
    "libm_sin_f32": <size_t>&libm_sin_f32_loop,
    "libm_sin_f64": <size_t>&libm_sin_f64_loop,
    "libm_cos_f32": <size_t>&libm_cos_f32_loop,
    "libm_cos_f64": <size_t>&libm_cos_f64_loop,
    "libm_tan_f32": <size_t>&libm_tan_f32_loop,
    "libm_tan_f64": <size_t>&libm_tan_f64_loop,
    "libm_asin_f32": <size_t>&libm_asin_f32_loop,
    "libm_asin_f64": <size_t>&libm_asin_f64_loop,
    "libm_acos_f32": <size_t>&libm_acos_f32_loop,
    "libm_acos_f64": <size_t>&libm_acos_f64_loop,
    "libm_atan_f32": <size_t>&libm_atan_f32_loop,
    "libm_atan_f64": <size_t>&libm_atan_f64_loop,
    "libm_sinh_f32": <size_t>&libm_sinh_f32_loop,
    "libm_sinh_f64": <size_t>&libm_sinh_f64_loop,
    "libm_cosh_f32": <size_t>&libm_cosh_f32_loop,
    "libm_cosh_f64": <size_t>&libm_cosh_f64_loop,
    "libm_tanh_f32": <size_t>&libm_tanh_f32_loop,
    "libm_tanh_f64": <size_t>&libm_tanh_f64_loop,
    "libm_asinh_f32": <size_t>&libm_asinh_f32_loop,
    "libm_asinh_f64": <size_t>&libm_asinh_f64_loop,
    "libm_acosh_f32": <size_t>&libm_acosh_f32_loop,
    "libm_acosh_f64": <size_t>&libm_acosh_f64_loop,
    "libm_atanh_f32": <size_t>&libm_atanh_f32_loop,
    "libm_atanh_f64": <size_t>&libm_atanh_f64_loop,
    "libm_erf_f32": <size_t>&libm_erf_f32_loop,
    "libm_erf_f64": <size_t>&libm_erf_f64_loop,
    "libm_erfc_f32": <size_t>&libm_erfc_f32_loop,
    "libm_erfc_f64": <size_t>&libm_erfc_f64_loop,
}
