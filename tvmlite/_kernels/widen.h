/* Narrow weights to a vector of floats, exactly. `step` is the 16 columns of a panel at one depth, and `lane`
 * the first of those that the vector takes. */
#pragma once
#include <stdint.h>
#include "vector.h"

#define TVMLITE_VECTOR_OF(T) T __attribute__((vector_size(TVMLITE_LANES * sizeof(T))))
typedef TVMLITE_VECTOR_OF(int32_t) tvmlite_integers;
typedef TVMLITE_VECTOR_OF(uint32_t) tvmlite_words;

#define TVMLITE_READ(Type, address) ({ Type read; memcpy(&read, address, sizeof read); read; })
#define TVMLITE_FLOATS(integers) __builtin_convertvector((tvmlite_integers)(integers), tvmlite_vector)

/* gcc widens a vector of its own in halves, so x86's instructions are asked for by name. */
#if TVMLITE_VECTOR_BYTES == 64 && defined(__AVX512F__)
#define TVMLITE_FROM_INT8(address) _mm512_cvtepi8_epi32(TVMLITE_READ(__m128i, address))
#define TVMLITE_FROM_UINT16(address) _mm512_cvtepu16_epi32(TVMLITE_READ(__m256i, address))
#define TVMLITE_FROM_FLOAT16(address) _mm512_cvtph_ps(TVMLITE_READ(__m256i, address))
#define TVMLITE_LOW_NIBBLES(words) \
    _mm512_permutexvar_ps((__m512i)(words), (__m512){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
#elif TVMLITE_VECTOR_BYTES == 32 && defined(__AVX2__) && defined(__FMA__) && defined(__F16C__)
#define TVMLITE_FROM_INT8(address) _mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)(address)))
#define TVMLITE_FROM_UINT16(address) _mm256_cvtepu16_epi32(TVMLITE_READ(__m128i, address))
#define TVMLITE_FROM_FLOAT16(address) _mm256_cvtph_ps(TVMLITE_READ(__m128i, address))
#define TVMLITE_LOW_NIBBLES(words) TVMLITE_FLOATS((words) & 15)
#else
#define TVMLITE_FROM(T, address) \
    __builtin_convertvector(TVMLITE_READ(TVMLITE_VECTOR_OF(T), address), tvmlite_integers)
#define TVMLITE_FROM_INT8(address) TVMLITE_FROM(int8_t, address)
#define TVMLITE_FROM_UINT16(address) TVMLITE_FROM(uint16_t, address)
#define TVMLITE_FROM_FLOAT16(address) tvmlite_floats_of_halves((tvmlite_words)TVMLITE_FROM_UINT16(address))
#define TVMLITE_LOW_NIBBLES(words) TVMLITE_FLOATS((words) & 15)

/* As float_of_half in scalar.pxd. */
TVMLITE_INLINE tvmlite_vector tvmlite_floats_of_halves(tvmlite_words halves) {
    tvmlite_words magnitude = halves & 0x7fff, is_subnormal = (tvmlite_words)(magnitude < 0x400);
    tvmlite_words normal = (magnitude << 13) + ((127 - 15) << 23);
    tvmlite_words subnormal = (tvmlite_words)(TVMLITE_FLOATS(magnitude) * 0x1p-24f);
    normal |= (tvmlite_words)(magnitude >= 0x7c00) & 0x7f800000;
    return (tvmlite_vector)((is_subnormal & subnormal) | (~is_subnormal & normal) | (halves & 0x8000) << 16);
}
#endif

TVMLITE_INLINE tvmlite_vector tvmlite_widen_float16(const char *step, int lane) {
    return TVMLITE_FROM_FLOAT16(step + 2 * lane);
}

TVMLITE_INLINE tvmlite_vector tvmlite_widen_bfloat16(const char *step, int lane) {
    return (tvmlite_vector)((tvmlite_words)TVMLITE_FROM_UINT16(step + 2 * lane) << 16);
}

TVMLITE_INLINE tvmlite_vector tvmlite_widen_int8(const char *step, int lane) {
    return TVMLITE_FLOATS(TVMLITE_FROM_INT8(step + lane));
}

/* The even columns are in the low half of a 64-bit word. So one broadcast gives each lane the half it needs. */
TVMLITE_INLINE tvmlite_vector tvmlite_widen_uint4(const char *step, int lane) {
    typedef uint64_t pairs __attribute__((vector_size(TVMLITE_VECTOR_BYTES)));
    static const uint32_t shifts[] = {0, 0, 4, 4, 8, 8, 12, 12, 16, 16, 20, 20, 24, 24, 28, 28};
    tvmlite_words halves = (tvmlite_words)((pairs){0} + TVMLITE_READ(uint64_t, step));
    return TVMLITE_LOW_NIBBLES(halves >> TVMLITE_READ(tvmlite_words, shifts + lane));
}
