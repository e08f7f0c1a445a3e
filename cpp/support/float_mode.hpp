#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace fastwls {

template <bool Flushes>
class UnderflowMode {
 public:
#ifdef __x86_64__
  UnderflowMode() : saved_(_mm_getcsr()) {
    _MM_SET_FLUSH_ZERO_MODE(Flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
  }
  ~UnderflowMode() { _mm_setcsr(saved_); }

 private:
  unsigned saved_;
#else
  UnderflowMode() {}
#endif
};

// While one lives, results that would be denormal are zero: many x86 processors take a hundred cycles
// over each. Denormal inputs keep their value, so a denormal weight still makes a row present.
using FlushUnderflow = UnderflowMode<true>;
// Suspends that, for sums that are themselves the input.
using KeepUnderflow = UnderflowMode<false>;

}  // namespace fastwls
