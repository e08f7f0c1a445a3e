// A few rows of a tile, from which the constant column and the others' centres are guessed.
#pragma once

#include "kernel/kernel.hpp"

namespace fastwls {
namespace {

// Whether the first two rows already show that no column is constant.
FASTWLS_INLINE bool differs_everywhere(const Tile& tile, Index columns) {
  bool differs = tile.height > 1 && weights_of(tile)[0] > 0 && weights_of(tile)[1] > 0;
  for (Index j = 0; differs && j < columns; ++j) differs = column_of(tile, j)[0] != column_of(tile, j)[1];
  return differs;
}

// Of the present rows.
class Sample {
 public:
  FASTWLS_INLINE Sample(const Tile& tile, Index most) : tile_(tile) {
    for (Index i = 0; i < most && i < tile.height; ++i) {
      rows_[count_] = spread_row(i, most, tile.height);
      count_ += weight(count_) > 0;
    }
  }

  FASTWLS_INLINE Index count() const { return count_; }

  // Negative if there is none. A constant usually stands first or last, and a dummy may look like one.
  FASTWLS_INLINE Index constant_column(Index p) const {
    if (count_ == 0 || p == 0) return -1;
    if (is_constant(0)) return 0;
    Index j = p - 1;
    while (j > 0 && !is_constant(j)) --j;
    return j > 0 ? j : -1;
  }

  FASTWLS_INLINE bool is_mostly_zero(Index j) const {
    Index zeros = 0;
    for (Index i = 0; i < count_; ++i) zeros += value(i, j) == 0;
    return 2 * zeros > count_;
  }

  FASTWLS_INLINE bool is_graded() const {
    double least = __builtin_inf(), most = 0;
    for (Index i = 0; i < count_; ++i)
      least = weight(i) < least ? weight(i) : least, most = weight(i) > most ? weight(i) : most;
    return most > tuning::graded_weights * least;
  }

  // Writes the multiple of the constant that takes each column's centre to zero. That is the value nearest to
  // its mean, since a value that a column takes shifts dummies and integers exactly.
  FASTWLS_INLINE void find_multiples(Index constant, double* multiples) const {
    // Two columns go at a time, in a vector, whose choices take no branch.
    typedef double Two __attribute__((vector_size(16)));
    double weight_sum = 0;
    for (Index i = 0; i < count_; ++i) weight_sum += weight(i);
    for (Index j = 0; j < tile_.columns; j += 2) {
      const Index next = j + 1 < tile_.columns ? j + 1 : j;
      Two sum{};
      for (Index i = 0; i < count_; ++i) sum += weight(i) * Two{value(i, j), value(i, next)};
      const Two mean = sum / weight_sum;
      Two nearest{value(0, j), value(0, next)}, least = Two{} + __builtin_inf();
      for (Index i = 0; i < count_; ++i) {
        const Two values{value(i, j), value(i, next)}, above = values - mean, below = mean - values;
        const Two distance = above > below ? above : below;
        nearest = distance < least ? values : nearest, least = distance < least ? distance : least;
      }
      nearest /= value(0, constant);
      multiples[j] = nearest[0], multiples[next] = nearest[1];
    }
    multiples[constant] = 0;
  }

  FASTWLS_INLINE bool is_constant(Index j) const {
    Index i = 1;
    while (i < count_ && value(i, j) == value(0, j)) ++i;
    return i == count_ && value(0, j) != 0;
  }

 private:
  FASTWLS_INLINE double value(Index i, Index j) const { return column_of(tile_, j)[rows_[i]]; }
  FASTWLS_INLINE double weight(Index i) const { return value(i, tile_.columns); }

  const Tile& tile_;
  Index rows_[tuning::shift_sample_rows], count_ = 0;
};

}  // namespace
}  // namespace fastwls
