// The sum of the scores that share each label.
#pragma once

#include "factor/dense.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

class LabelSums {
 public:
  // `with_magnitudes` sums the scores' absolute values too.
  LabelSums(Index labels, Index columns, bool with_magnitudes)
      : p_(columns), with_magnitudes_(with_magnitudes), table_(labels, 1 + (with_magnitudes ? 2 : 1) * p_) {}

  // Adds row i of the tile.
  void add(const Tile& scores, Index i, Index label) {
    const double* score = scores.data + i;
    const Index p = p_, stride = scores.stride;
    double* __restrict entry = table_[label];
    *entry++ = 1;
    for (Index j = 0; j < p; ++j) entry[j] += score[j * stride];
    for (Index j = 0; with_magnitudes_ && j < p; ++j) entry[p + j] += std::abs(score[j * stride]);
  }

  void merge(const LabelSums& other) {
    add_multiple(table_.data(), 1, other.table_.data(), table_.rows() * table_.columns());
  }

  // Call once all is merged. Zeroes each sum that is rounding beside its terms, if their magnitudes were
  // kept, and returns how many labels have a row.
  Index finish() {
    Index used = 0;
    for (Index label = 0; label < table_.rows(); ++label) {
      double *entry = table_[label], *sum = entry + 1;
      used += static_cast<Index>(*entry = *entry > 0);
      for (Index j = 0; with_magnitudes_ && j < p_; ++j) {
        if (std::abs(sum[j]) <= tuning::score_tolerance * sum[p_ + j]) sum[j] = 0;
      }
    }
    return used;
  }

  // Calls use(sum) for each label that has a row, in order.
  template <class Use>
  void each_sum(const Use& use) const {
    for (Index label = 0; label < table_.rows(); ++label) {
      if (table_[label][0] > 0) use(table_[label] + 1);
    }
  }

  // One for each label, and absent if the label has no row.
  Rows sums() const {
    Rows rows = rows_of(table_.data(), table_.rows(), p_, 0);
    rows.weights = view_of(table_.data(), table_.columns(), 0);
    rows.x = view_of(table_.data() + 1, table_.columns(), 1);
    return rows;
  }

 private:
  Index p_;
  bool with_magnitudes_;
  Matrix table_;  // for each label: whether it has a row, the sums, and their terms' magnitudes
};

}  // namespace fastwls
