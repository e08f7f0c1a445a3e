// The Gram matrix of a moving window in multiprecision. As in the lanes, no row is ever subtracted.
#pragma once

#include <vector>

#include "accuracy/big_float.hpp"
#include "rows/tiles.hpp"
#include "support/windows.hpp"

namespace fastwls {

using BigVector = std::vector<BigFloat>;

// Of [X y], over the present rows.
class BigGram {
 public:
  explicit BigGram(Index width) : sizes(width), entries_(width * (width + 1) / 2) {}

  Index width() const { return sizes.size(); }
  BigFloat& operator()(Index i, Index j) { return entries_[place(i, j)]; }
  const BigFloat& operator()(Index i, Index j) const { return entries_[place(i, j)]; }
  // Its leading corner times a vector.
  BigVector operator*(const BigVector& vector) const;

  // Adds weight times the row's outer product, and nothing to the statistics.
  void add_product(const BigVector& row, const BigFloat& weight);
  void add(const BigGram& other);
  void scale(const BigFloat& factor);

  Index count = 0;
  BigFloat weight_sum;
  Vector sizes;

 private:
  static Index place(Index i, Index j) { return std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j); }

  BigVector entries_;
};

// Over the length of `a`.
BigFloat dot(const BigVector& a, const BigVector& b);

// One row at a time. Throws InvalidValue.
class RowReader {
 public:
  explicit RowReader(const Rows& rows) : rows_(rows), tile_(width_of(rows), 1) {}

  // Returns the row's weight, which is zero if it is absent.
  double read(Index row);
  double value(Index j) const { return *column_of(tile_, j); }
  BigVector values(Index limbs) const;

 private:
  Rows rows_;
  OwnedTile tile_;
};

class MovingGram {
 public:
  // A row has its weight times this power of its decay, or 1 if the power is zero.
  MovingGram(RowReader& reader, Index width, const Windows& windows, int power, Index limbs)
      : reader_(reader), windows_(windows), width_(width), power_(power), limbs_(limbs), later_(width) {}

  // Of positions `start` to `last`, neither of which may be less than in the call before.
  BigGram of(Index start, Index last);

 private:
  void restart(Index start, Index pivot);
  const BigGram& earlier(Index start);
  void add_row(BigGram& sums, Index position);
  BigFloat growth(double halflives) const;

  RowReader& reader_;
  const Windows& windows_;
  const Index width_;
  const int power_;
  const Index limbs_;
  // Weights are relative to one at the pivot. `later_` has the rows from there up to `next_`. Checkpoint k
  // has those from first_ + k * step_ up to the pivot, and `block_` the same for each start before one
  // checkpoint.
  Index first_ = 0, pivot_ = -1, next_ = 0, step_ = 1, filled_ = -1;
  BigGram later_;
  std::vector<BigGram> checkpoints_, block_;
};

}  // namespace fastwls
