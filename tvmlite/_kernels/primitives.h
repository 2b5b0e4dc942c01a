/* The operations that approximations are written in, for float (fp32) and double (fp64). */
#ifndef TVMLITE_PRIMITIVES_H
#define TVMLITE_PRIMITIVES_H

#define TVMLITE_INLINE static inline __attribute__((always_inline, unused))

/* gcc clamps against a constant with a compare and a blend, but against an unknown value with one min or
 * max. So limits are multiplied, outside the loop, by a 1 that it must assume someone may have changed. */
#define TVMLITE_PRIMITIVES(fp, T, Bits)                                  \
    static __attribute__((used)) T fp##_one = 1;                         \
    TVMLITE_INLINE T fp##_at_most(T x, T limit) {                        \
        limit *= fp##_one;                                               \
        return limit < x ? limit : x; /* False for NaN, which stays. */  \
    }                                                                    \
    TVMLITE_INLINE T fp##_at_least(T x, T limit) {                       \
        limit *= fp##_one;                                               \
        return limit > x ? limit : x;                                    \
    }                                                                    \
    TVMLITE_INLINE T fp##_if_equal(T y, T a, T b) {                      \
        return a == b ? y : (T)__builtin_nan("");                        \
    }                                                                    \
    TVMLITE_INLINE T fp##_divide(T a, T b) { return a / b; }             \
    TVMLITE_INLINE Bits fp##_to_bits(T x) {                              \
        return (union { T value; Bits bits; }){.value = x}.bits;         \
    }                                                                    \
    TVMLITE_INLINE T fp##_from_bits(Bits bits) {                         \
        return (union { T value; Bits bits; }){.bits = bits}.value;      \
    }

/* gcc turns a chain of ?: on one key into a switch, and a loop with a switch is not vectorised. */
TVMLITE_INLINE unsigned int fp32_pick(int condition, unsigned int yes, unsigned int no) {
    unsigned int mask = -(unsigned int)condition;
    return (yes & mask) | (no & ~mask);
}

TVMLITE_PRIMITIVES(fp32, float, unsigned int)
TVMLITE_PRIMITIVES(fp64, double, unsigned long long)

#endif
