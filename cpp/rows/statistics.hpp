// What a pass learns of the present rows besides their products, and the scaling that follows from it.
#pragma once

#include <cmath>

#include "kernel/kernel.hpp"
#include "support/buffer.hpp"

namespace fastwls {

// value * 2^exponent
inline double rescaled(double value, int exponent) { return exponent ? std::ldexp(value, exponent) : value; }

// Powers of two keep squares from overflowing or underflowing: column j is divided by 2^column_exponent(j),
// and the weights by 4^root_exponent(). All are zero for ordinary data. Of the fields here, only weight_sum
// is scaled.
struct RowStatistics : WeightSums<double> {
  explicit RowStatistics(Index width) : WeightSums{0, 0, 0, HUGE_VAL, 0}, sizes(width) {}

  Vector sizes;  // the largest magnitude in each column of [X Y]

  Index nobs() const { return static_cast<Index>(count); }
  double weight_ratio() const { return weight_max / weight_min; }

  int column_exponent(Index j) const {
    return is_safe(sizes[j], tuning::safe_size) ? 0 : std::clamp(std::ilogb(sizes[j]), -1022, 1022);
  }
  int root_exponent() const {
    return is_safe(weight_max, tuning::safe_weight) ? 0 : std::ilogb(weight_max) / 2;
  }
  bool needs_scaling() const {
    bool safe = is_safe(weight_max, tuning::safe_weight);
    for (const double size : sizes) safe &= is_safe(size, tuning::safe_size);
    return !safe;
  }
  double scaled_size(Index j) const { return rescaled(sizes[j], -column_exponent(j)); }
  double scaled_weight(double weight) const { return rescaled(weight, -2 * root_exponent()); }

  // Scales the tile's columns and weights.
  void scale(const Tile& tile) const {
    for (Index j = 0; j <= tile.columns; ++j) {
      const bool weights = j == tile.columns;
      const int exponent = weights ? root_exponent() : column_exponent(j);
      if (exponent == 0) continue;
      const double factor = std::ldexp(1.0, -exponent), again = weights ? factor : 1;
      double* column = column_of(tile, j);
      for (Index i = 0; i < tile.height; ++i) column[i] = column[i] * factor * again;
    }
  }

  // Counts the tile's rows, and leaves them as sqrt(w) times the shifted rows; see Kernel::weigh.
  void weigh(const Tile& tile, const Shift<double>& shift = {}, const double* dither = nullptr) {
    kernel().weigh(tile, *this, sizes.data(), shift, dither);
  }

  // Of the `columns` of the design, and of some of the responses.
  RowStatistics of_responses(Index columns, Index first, Index responses) const {
    RowStatistics some(columns + responses);
    static_cast<WeightSums&>(some) = *this;
    std::copy_n(sizes.data() + columns + first, responses,
                std::copy_n(sizes.data(), columns, some.sizes.data()));
    return some;
  }

  // Both weight sums must be under the same scaling.
  void merge(const RowStatistics& other) {
    count += other.count, weight_sum += other.weight_sum, log_weight_sum += other.log_weight_sum;
    weight_min = std::min(weight_min, other.weight_min), weight_max = std::max(weight_max, other.weight_max);
    for (Index j = 0; j < sizes.size(); ++j) sizes[j] = std::max(sizes[j], other.sizes[j]);
  }

  static bool is_safe(double value, double limit) {
    return value <= limit && (value >= 1 / limit || value == 0);
  }
};

}  // namespace fastwls
