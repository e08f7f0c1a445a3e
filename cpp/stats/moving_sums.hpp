// Moving sums of scores, whose products carry Newey and West's weights: two scores l rows apart share
// lags + 1 - l of the sums of lags + 1 neighbours.
#pragma once

#include <utility>

#include "factor/dense.hpp"
#include "stats/score_products.hpp"

namespace fastwls {

// Adds rows to `Products` whose products are the Newey-West sum of a series. It holds about two windows of
// the series, and never expands a score's copies: while the same score enters the window and the same one
// leaves, the sum changes by a fixed step d, and a run of m such sums adds
// m mean mean' + m (m^2 - 1) / 12 d d'.
template <class Products>
class MovingSums {
 public:
  MovingSums(Products& products, Index columns, double lags, Index tile_height)
      : p_(columns),
        length_(lags + 1),
        unit_(1 / std::sqrt(length_)),
        room_(capacity()),
        sum_(columns),
        zero_(columns),
        out_(products, columns, tile_height) {}

  // While this is set the window moves, but its sums are another chunk's to add.
  bool is_leading_in = false;

  // Appends a score, whose entries are `stride` apart, to the series.
  void push(const double* entries, Index stride, Index copies) {
    if (2 * oldest_ >= std::ssize(copies_) && oldest_ >= tuning::least_resummed_rows) forget_and_resum();
    copies_.push_back(copies);
    if (std::ssize(scores_) < std::ssize(copies_) * p_) scores_.resize(2 * copies_.size() * p_);
    double* entering = score(std::ssize(copies_) - 1);
    for (Index j = 0; j < p_; ++j) entering[j] = entries[j * stride];
    if (const Index filling = std::min(copies, room_)) {
      move(entering, zero_.data(), filling);
      room_ -= filling, copies -= filling, held_ += filling;
    }
    while (copies > 0) copies -= displace(entering, copies);
  }

  // Appends periods that have no score.
  void skip(Index periods) {
    if (static_cast<double>(periods + 1) >= length_) return run_out();  // no window spans them
    push(zero_.data(), 1, periods);
  }

  // Slides the window off the end of the series. The next score starts another.
  void run_out() {
    if (held_ == 0) return;
    if (room_ > 0) {  // lags beyond the series add sums that each contain all of it
      const double factor = unit_ * std::sqrt(std::max(0.0, length_ - static_cast<double>(held_)));
      emit([&](Index j) { return factor * sum_[j]; });
    }
    while (held_ > 0) held_ -= displace(zero_.data(), held_);
    room_ = capacity(), oldest_ = 0;
    copies_.clear();
    std::ranges::fill(sum_, 0);
  }

  // Call last.
  void flush() { out_.flush(); }

 private:
  Index capacity() const { return static_cast<Index>(std::min(length_, 0x1p62)); }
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
    if (!is_leading_in) out_.push(entry);
  }

  // Summing afresh keeps the rounding of one subtraction from lasting through the series.
  void forget_and_resum() {
    std::copy(score(oldest_), score(std::ssize(copies_)), score(0));
    copies_.erase(copies_.begin(), copies_.begin() + std::exchange(oldest_, 0));
    std::ranges::fill(sum_, 0);
    for (Index k = 0; k < std::ssize(copies_); ++k)
      add_multiple(sum_.data(), static_cast<double>(copies_[k]), score(k), p_);
  }

  const Index p_;
  const double length_, unit_;
  Index room_, held_ = 0;  // copies that the window can still take, and that it has
  std::vector<double> scores_;
  std::vector<Index> copies_;  // of each score, that have yet to leave
  Index oldest_ = 0;
  Vector sum_;
  const Vector zero_;
  ScoreQueue<Products> out_;
};

}  // namespace fastwls
