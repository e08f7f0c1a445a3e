// No emulator that we can install runs AVX-512. Included before the AVX2 kernel, this makes it compile the
// AVX-512 branches instead, with their few intrinsics written in vector extensions. That tests the logic of
// eight lanes, though not the compiler's code for them.
#if defined(__AVX2__) && !defined(__AVX512F__)
#include <immintrin.h>

#include "kernel/kernel.hpp"

#define __AVX512F__ 1
#define asm(...)  // no register holds such a vector

#define EIGHT_LANES(value)                                      \
  [](__m512d a, __m512d b = __m512d{}, __m512d c = __m512d{}) { \
    __m512d result;                                             \
    for (int l = 0; l < 8; ++l) result[l] = (value);            \
    return result;                                              \
  }
#define _mm512_max_pd EIGHT_LANES(a[l] > b[l] ? a[l] : b[l])
#define _mm512_min_pd EIGHT_LANES(a[l] < b[l] ? a[l] : b[l])
#define _mm512_sqrt_pd EIGHT_LANES(__builtin_sqrt(a[l]))
#define _mm512_fmadd_pd EIGHT_LANES(__builtin_fma(a[l], b[l], c[l]))

#define _mm512_movepi64_mask                                \
  [](__m512i mask) {                                        \
    int bits = 0;                                           \
    for (int l = 0; l < 8; ++l) bits |= (mask[l] < 0) << l; \
    return bits;                                            \
  }
#define _mm512_castpd128_pd512 [](__m128d pair) { return __m512d{pair[0], pair[1]}; }
#undef _mm512_insertf64x2
#define _mm512_insertf64x2                            \
  [](__m512d all, __m128d pair, int at) {             \
    all[2 * at] = pair[0], all[2 * at + 1] = pair[1]; \
    return all;                                       \
  }
#endif
