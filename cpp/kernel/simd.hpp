// The vector type of the instruction set being compiled, and the operations that the compilers' vector
// extensions lack. Nothing is fused unless it says so: the build turns contraction off.
#pragma once

#include "kernel/kernel.hpp"

#if defined(__x86_64__)
// GCC 12 warns of the deliberately undefined operands in its own AVX-512 header.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define FASTWLS_LANES 8
#define FASTWLS_X86(name) _mm512_##name
#elif defined(__AVX2__)
#define FASTWLS_LANES 4
#define FASTWLS_X86(name) _mm256_##name
#else
#define FASTWLS_LANES 2
#ifdef __x86_64__
#define FASTWLS_X86(name) _mm_##name
#endif
#endif

#define FASTWLS_UNROLL _Pragma("GCC unroll 32")

namespace fastwls {
namespace {

constexpr Index lanes = FASTWLS_LANES;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int registers = 32;
#else
constexpr int registers = 16;
#endif

template <class T, int Count>
struct VectorOf {
  typedef T type __attribute__((vector_size(Count * sizeof(T))));
};
using Vec = VectorOf<double, lanes>::type;
using Mask = decltype(Vec{} < Vec{});

template <class T>
FASTWLS_INLINE T load(const void* source) {
  T value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}
FASTWLS_INLINE void store(double* target, Vec value) { __builtin_memcpy(target, &value, sizeof value); }

FASTWLS_INLINE Vec broadcast(double value) { return value - Vec{}; }
FASTWLS_INLINE Vec broadcast(Vec value) { return value; }
FASTWLS_INLINE Vec* vectors(double* aligned) { return reinterpret_cast<Vec*>(aligned); }
FASTWLS_INLINE Index lesser(Index a, Index b) { return a < b ? a : b; }
FASTWLS_INLINE Index greater(Index a, Index b) { return a > b ? a : b; }

// Stops the compiler from loading the value again for each of its uses.
FASTWLS_INLINE void keep_in_register([[maybe_unused]] Vec& value) {
#ifdef FASTWLS_X86
  asm("" : "+v"(value));
#endif
}

FASTWLS_INLINE Vec lane_numbers() {
  constexpr double numbers[] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load<Vec>(numbers);
}

FASTWLS_INLINE Vec magnitude(Vec x) { return Vec(Mask(x) & 0x7fff'ffff'ffff'ffff); }

// larger and smaller return b if either is NaN.
#ifdef FASTWLS_X86
FASTWLS_INLINE Vec larger(Vec a, Vec b) { return FASTWLS_X86(max_pd)(a, b); }
FASTWLS_INLINE Vec smaller(Vec a, Vec b) { return FASTWLS_X86(min_pd)(a, b); }
FASTWLS_INLINE Vec root(Vec x) { return FASTWLS_X86(sqrt_pd)(x); }
#else
FASTWLS_INLINE Vec larger(Vec a, Vec b) { return a > b ? a : b; }
FASTWLS_INLINE Vec smaller(Vec a, Vec b) { return a < b ? a : b; }
FASTWLS_INLINE Vec root(Vec x) { return Vec{__builtin_sqrt(x[0]), __builtin_sqrt(x[1])}; }
#endif

FASTWLS_INLINE bool any(Mask mask) {
#if FASTWLS_LANES == 8
  return _mm512_movepi64_mask(__m512i(mask));
#elif defined(FASTWLS_X86)
  return FASTWLS_X86(movemask_pd)(Vec(mask));
#else
  return mask[0] | mask[1];
#endif
}

// multiply_add is a * b + c, fused where that is free. exact_multiply_add may round the sum but never
// the product, provided that c cancels the product's leading bits.
#if defined(__FMA__) || defined(__aarch64__)
constexpr bool fused = true;
FASTWLS_INLINE Vec multiply_add(Vec a, Vec b, Vec c) {
#ifdef FASTWLS_X86
  return FASTWLS_X86(fmadd_pd)(a, b, c);
#else
  return vfmaq_f64(c, a, b);
#endif
}
FASTWLS_INLINE Vec exact_multiply_add(Vec a, Vec b, Vec c) { return multiply_add(a, b, c); }
#else
constexpr bool fused = false;
FASTWLS_INLINE Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
FASTWLS_INLINE Vec exact_multiply_add(Vec a, Vec b, Vec c) {
  // Dekker's product, from halves of 26 bits.
  const Vec a_big = a * (0x1p27 + 1), b_big = b * (0x1p27 + 1), product = a * b;
  const Vec a1 = a_big - (a_big - a), b1 = b_big - (b_big - b), a2 = a - a1, b2 = b - b1;
  return (product + c) + ((((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2);
}
#endif

// unzip<Block, 0> holds the even blocks of a and b, alternately; unzip<Block, 1> the odd ones.
template <int Block, int Odd>
FASTWLS_INLINE Vec unzip(Vec a, Vec b) {
#define FASTWLS_PICK(i) ((i) / Block % 2 * (FASTWLS_LANES - Block) + (i) + Odd * Block)
  return __builtin_shufflevector(a, b, FASTWLS_PICK(0), FASTWLS_PICK(1)
#if FASTWLS_LANES > 2
                                                            ,
                                 FASTWLS_PICK(2), FASTWLS_PICK(3)
#endif
#if FASTWLS_LANES > 4
                                                      ,
                                 FASTWLS_PICK(4), FASTWLS_PICK(5), FASTWLS_PICK(6), FASTWLS_PICK(7)
#endif
  );
#undef FASTWLS_PICK
}

// Lane c of the result combines all the lanes of values[c], for c < Count <= lanes. Doing several at once
// takes a third of the shuffles.
template <int Count, int Block = 1, class Combine>
FASTWLS_INLINE Vec across_lanes(const Vec* values, Combine combine) {
  if constexpr (Block == lanes) {
    return values[0];
  } else {
    Vec pairs[(Count + 1) / 2];
    FASTWLS_UNROLL
    for (int c = 0; c < Count; c += 2) {
      const Vec a = values[c], b = values[c + 1 < Count ? c + 1 : c];
      pairs[c / 2] = combine(unzip<Block, 0>(a, b), unzip<Block, 1>(a, b));
    }
    return across_lanes<(Count + 1) / 2, 2 * Block>(pairs, combine);
  }
}

template <int Count>
FASTWLS_INLINE Vec totals(const Vec* values) {
  return across_lanes<Count>(values, [](Vec a, Vec b) { return a + b; });
}
FASTWLS_INLINE double total(Vec x) { return totals<1>(&x)[0]; }
FASTWLS_INLINE double largest(Vec x) {
  return across_lanes<1>(&x, [](Vec a, Vec b) { return larger(a, b); })[0];
}

// Calls body.operator()<Width>() with Width = width, which is in [1, Most].
template <int Most, class Body>
FASTWLS_INLINE void with_width(Index width, const Body& body) {
  if constexpr (Most > 1) {
    if (width < Most) return with_width<Most - 1>(width, body);
  }
  body.template operator()<Most>();
}

// Covers [first, last) with calls body.operator()<Width>(start), all of width Most but the last.
template <int Most, class Body>
FASTWLS_INLINE void in_strips(Index first, Index last, const Body& body) {
  for (Index start = first; start < last; start += Most) {
    with_width<Most>(last - start, [&]<int Width>() { body.template operator()<Width>(start); });
  }
}

}  // namespace
}  // namespace fastwls
