// Columns that agree in a much repeated row would make whole blocks of a Gram matrix round alike, and those
// errors would add up instead of averaging out. So each column is summed in units of its own, near 1.
#pragma once

#include "kernel/kernel.hpp"

namespace fastwls {

struct Dither {
  constexpr Dither() {
    std::uint64_t state = 1;
    for (Index j = 0; j < dither_period; ++j) {
      state = state * 6364136223846793005 + 1442695040888963407;  // Knuth's linear congruential generator
      factors[j] = 0.75 + static_cast<double>(state >> 11) * 0x1p-54, reciprocals[j] = 1 / factors[j];
    }
  }

  double factor(Index j) const { return factors[static_cast<std::uint64_t>(j) % dither_period]; }
  double reciprocal(Index j) const { return reciprocals[static_cast<std::uint64_t>(j) % dither_period]; }

  double factors[dither_period], reciprocals[dither_period];
};
inline constexpr Dither dither;

}  // namespace fastwls
