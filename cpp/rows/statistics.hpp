// Powers of two that keep squares from overflowing or underflowing. They follow from a tally, and are all
// zero for ordinary data. Column j is divided by 2^column_exponent, and the weights by 4^root_exponent.
//
// In a tally, weight_sum is scaled and everything else is not.
#pragma once

#include <cmath>

#include "kernel/kernel.hpp"
#include "support/buffer.hpp"

namespace fastwls {

inline bool is_safe(double value, double limit) {
  return value <= limit && (value >= 1 / limit || value == 0);
}

inline int column_exponent(const double* tally, Index j) {
  const double size = tally[tally::sizes + j];
  return is_safe(size, safe_size) ? 0 : std::clamp(std::ilogb(size), -1022, 1022);
}

inline int root_exponent(const double* tally) {
  const double weight = tally[tally::weight_max];
  return is_safe(weight, safe_weight) ? 0 : std::ilogb(weight) / 2;
}

inline bool needs_scaling(const double* tally, Index columns) {
  bool safe = is_safe(tally[tally::weight_max], safe_weight);
  for (Index j = 0; j < columns; ++j) safe &= is_safe(tally[tally::sizes + j], safe_size);
  return !safe;
}

inline double rescaled(double value, int exponent) { return exponent ? std::ldexp(value, exponent) : value; }
inline double scaled_size(const double* tally, Index j) {
  return rescaled(tally[tally::sizes + j], -column_exponent(tally, j));
}
inline double scaled_weight(const double* tally, double weight) {
  return rescaled(weight, -2 * root_exponent(tally));
}
inline double weight_ratio(const double* tally) {
  return tally[tally::weight_max] / tally[tally::weight_min];
}

inline void scale_tile(const Tile& tile, const double* tally) {
  for (Index j = 0; j <= tile.columns; ++j) {
    const bool weights = j == tile.columns;
    const int shift = weights ? root_exponent(tally) : column_exponent(tally, j);
    if (shift == 0) continue;
    const double factor = std::ldexp(1.0, -shift), again = weights ? factor : 1;
    double* column = column_of(tile, j);
    for (Index i = 0; i < tile.height; ++i) column[i] = column[i] * factor * again;
  }
}

}  // namespace fastwls
