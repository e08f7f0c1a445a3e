// The pass of the multiprecision stage: the Gram matrix in fixed point, as long as the weights need.
//
// With columns and weights normalised to below 1, full rank bounds the condition of X'WX by about
// 2^range / rank_tolerance^2, where 2^range is the ratio of the weights. So the precision is known
// beforehand, and neither row order nor pivoting matters. A second `range` of bits serves a y that is
// large only in light rows, and the leverage of heavy ones.
#pragma once

#include "accuracy/big_float.hpp"
#include "rows/pass.hpp"
#include "rows/statistics.hpp"

namespace fastwls {

class ExactGramPass : public Pass {
 public:
  // Of the `chosen` columns of [X Y], among which the first `pivots` are X's. `extra_bits` is for rows whose
  // sizes differ as weights would.
  ExactGramPass(RowStatistics all_rows, Index column_count, Indices chosen_columns, Index pivot_count,
                Index more_bits)
      : Pass(column_count, all_rows.sizes.size() - column_count),
        statistics(std::move(all_rows)),
        chosen(std::move(chosen_columns)),
        pivots(pivot_count),
        extra_bits(more_bits) {}

  RowStatistics statistics;
  Indices chosen;
  Index pivots, extra_bits;

  // Chosen column j is divided by 2^exponent(j), and the weights by 4^root().
  Index exponent(Index j) const {
    const double size = statistics.sizes[chosen[j]];
    return size > 0 ? std::ilogb(size) + 1 : 0;
  }
  Index root() const { return (std::ilogb(statistics.weight_max) + 2) >> 1; }
  Index range() const { return 2 * root() - std::ilogb(statistics.weight_min) + extra_bits; }
  // The 64-bit limbs that arithmetic on the sums should keep.
  Index limbs() const { return places() - 1; }

  Summary scan(const Rows& rows) const override;
  void merge(Summary& into, const Summary& other) const override;

  // The entries are the upper trapezoid row by row, then the responses' squares.
  Index entries() const {
    return pivots * chosen.size() - pivots * (pivots - 1) / 2 + chosen.size() - pivots;
  }
  Index summary_size() const { return area(entries(), digits()); }
  BigFloat entry(const Summary& sums, Index index) const;

  // Each is fixed-point, with `places` limbs below the binary point and one above. It travels as 32-bit
  // digits, which doubles can add exactly.
  Index places() const { return ceil_div(base_bits + 2 * range(), 64) + tail_limbs; }
  Index digits() const { return 2 * (places() + 1); }

 private:
  // Under equal weights: 84 for the condition at the rank tolerance, 106 for a double-double answer, and the
  // rest for the growth of sums over the rows and columns.
  static constexpr Index base_bits = 256;
  // A term has 159 bits, and is dropped whole if its last falls below the lowest limb.
  static constexpr Index tail_limbs = 3;
};

}  // namespace fastwls
