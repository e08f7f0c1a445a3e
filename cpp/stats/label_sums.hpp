// The sum of the scores that share each label.
#pragma once

#include <utility>

#include "factor/dense.hpp"
#include "stats/described_rows.hpp"

namespace fastwls {

class LabelSums {
 public:
  // `with_magnitudes` sums the scores' absolute values too.
  LabelSums(Index labels, Index columns, bool with_magnitudes)
      : p_(columns), with_magnitudes_(with_magnitudes), table_(labels, 1 + (with_magnitudes ? 2 : 1) * p_) {}

  // Adds the tile's present rows. `labels` has one for each stored row, and a negative one leaves its row
  // out.
  void add(const DescribedTile& tile, const Index* labels) {
    const auto unrolled = [&]<Index... P>(std::integer_sequence<Index, P...>) {
      return ((p_ == P && (add_rows(tile, labels, std::integral_constant<Index, P>()), true)) || ...);
    };
    if (!unrolled(std::make_integer_sequence<Index, tuning::most_unrolled_sums + 1>()))
      add_rows(tile, labels, p_);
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
  template <class Width>
  void add_rows(const DescribedTile& tile, const Index* labels, Width p) {
    const Index height = tile.height(), stride = tile.q.stride, width = table_.columns();
    const double *weight = tile.weight(), *scores = tile.q.data;
    // Finding every entry first lets the cache fetch many at once.
    Buffer<double*, tuning::rows_per_lane * max_lanes> entries(height, uninitialized);
    for (Index i = 0; i < height; ++i) {
      const Index label = weight[i] > 0 ? labels[tile.rows.source(i)] : -1;
      entries[i] = label < 0 ? nullptr : table_.data() + label * width;
      if (label >= 0) __builtin_prefetch(entries[i]), __builtin_prefetch(entries[i] + p);
    }
    for (Index i = 0; i < height; ++i) {
      double* __restrict entry = entries[i];
      if (!entry) continue;
      *entry++ = 1;
      for (Index j = 0; j < p; ++j) entry[j] += scores[j * stride + i];
    }
    for (Index i = 0; with_magnitudes_ && i < height; ++i) {
      for (Index j = 0; entries[i] && j < p; ++j) entries[i][1 + p + j] += std::abs(scores[j * stride + i]);
    }
  }

  Index p_;
  bool with_magnitudes_;
  Matrix table_;  // for each label: whether it has a row, the sums, and their terms' magnitudes
};

}  // namespace fastwls
