// Moving sums of scores, whose products carry Newey and West's weights: two scores l rows apart share
// lags + 1 - l of the sums of lags + 1 neighbours.
#pragma once

#include <utility>

#include "factor/dense.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

// Adds rows to `Products` whose products are the Newey-West sum of a series. It holds about two windows of
// the series, and never expands a score's copies: while the same score enters the window and the same one
// leaves, the sum changes by a fixed step d, and a run of m such sums adds
// m mean mean' + m (m^2 - 1) / 12 d d'.
template <class Products>
class MovingSums {
 public:
  MovingSums(Products& products, Index columns, double lags, Index tile_height)
      : products_(products),
        p_(columns),
        length_(lags + 1),
        unit_(1 / std::sqrt(length_)),
        room_(static_cast<Index>(std::min(length_, 0x1p62))),
        sum_(columns),
        zero_(columns),
        out_(columns, tile_height) {}

  // While this is set the window moves, but its sums are another chunk's to add.
  bool is_leading_in = false;

  // Appends row i of the tile to the series.
  void push(const Tile& scores, Index i, Index copies) {
    if (2 * oldest_ >= std::ssize(copies_) && oldest_ >= tuning::least_resummed_rows) forget_and_resum();
    copies_.push_back(copies);
    if (std::ssize(scores_) < std::ssize(copies_) * p_) scores_.resize(2 * copies_.size() * p_);
    double* entering = score(std::ssize(copies_) - 1);
    for (Index j = 0; j < p_; ++j) entering[j] = column_of(scores, j)[i];
    if (const Index filling = std::min(copies, room_)) {
      move(entering, zero_.data(), filling);
      room_ -= filling, copies -= filling, held_ += filling;
    }
    while (copies > 0) copies -= displace(entering, copies);
  }

  // Slides the window off the end of the series.
  void run_out() {
    if (room_ > 0) {  // lags beyond the series add sums that each contain all of it
      const double factor = unit_ * std::sqrt(std::max(0.0, length_ - static_cast<double>(held_)));
      emit([&](Index j) { return factor * sum_[j]; });
    }
    while (held_ > 0) held_ -= displace(zero_.data(), held_);
  }

  // Call last.
  void flush() {
    const Index count = std::exchange(out_.height, round_up(out_.height, max_lanes));
    for (Index j = 0; j < p_; ++j) std::fill_n(column_of(out_, j) + count, out_.height - count, 0.0);
    products_.add(out_);
    out_.height = 0;
  }

 private:
  double* score(Index k) { return scores_.data() + k * p_; }

  // Moves on until the oldest score has left, or by `most`, and returns how far.
  Index displace(const double* entering, Index most) {
    const Index steps = std::min(most, copies_[oldest_]);
    move(entering, score(oldest_), steps);
    if ((copies_[oldest_] -= steps) == 0) ++oldest_;
    return steps;
  }

  void move(const double* entering, const double* leaving, Index steps) {
    double* sum = sum_.data();
    if (steps == 1) {
      for (Index j = 0; j < p_; ++j) sum[j] += entering[j] - leaving[j];
      return emit([sum, unit = unit_](Index j) { return unit * sum[j]; });
    }
    const double m = static_cast<double>(steps), of_mean = unit_ * std::sqrt(m),
                 of_step = of_mean * std::sqrt((m * m - 1) / 12);
    emit([&](Index j) { return of_mean * (sum[j] + (entering[j] - leaving[j]) * ((m + 1) / 2)); });
    emit([&](Index j) { return of_step * (entering[j] - leaving[j]); });
    for (Index j = 0; j < p_; ++j) sum[j] += (entering[j] - leaving[j]) * m;
  }

  template <class Entry>
  void emit(const Entry& entry) {
    if (is_leading_in) return;
    for (Index j = 0; j < p_; ++j) column_of(out_, j)[out_.height] = entry(j);
    if (++out_.height == out_.capacity) flush();
  }

  // Summing afresh keeps the rounding of one subtraction from lasting through the series.
  void forget_and_resum() {
    std::copy(score(oldest_), score(std::ssize(copies_)), score(0));
    copies_.erase(copies_.begin(), copies_.begin() + std::exchange(oldest_, 0));
    std::ranges::fill(sum_, 0);
    for (Index k = 0; k < std::ssize(copies_); ++k)
      add_multiple(sum_.data(), static_cast<double>(copies_[k]), score(k), p_);
  }

  Products& products_;
  const Index p_;
  const double length_, unit_;
  Index room_, held_ = 0;  // copies that the window can still take, and that it has
  std::vector<double> scores_;
  std::vector<Index> copies_;  // of each score, that have yet to leave
  Index oldest_ = 0;
  Vector sum_;
  const Vector zero_;
  OwnedTile out_;
};

}  // namespace fastwls
