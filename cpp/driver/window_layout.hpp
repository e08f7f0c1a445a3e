// Arranges rows into units, and finds where each one's window starts. support/windows.hpp defines the terms.
#pragma once

#include <optional>
#include <vector>

#include "support/buffer.hpp"
#include "support/windows.hpp"

namespace fastwls {

// A time for each row, and how far back a window reaches: it holds the rows less than `duration` before its
// last.
template <class Time>
struct RowTimes {
  const Time* values;
  std::optional<Time> duration;
};

class WindowLayout {
 public:
  // `units` is null for one series. Otherwise it numbers each row's unit below `rows`, or is negative for a
  // row that is in none. A window holds at most `length` rows. Throws std::invalid_argument.
  WindowLayout(Index rows, const Index* units, Index length, double halflife);

  // Makes these the clock. Returns the first row whose time is before that of its unit's previous row, if
  // any.
  template <class Time>
  std::optional<Index> set_times(const RowTimes<Time>& times);

  // Stops the clock at each row that is not present, so that no run of those can make the weights underflow.
  // Writes to `idle` the decay that this leaves out.
  void hold_clock(const bool* is_present, double* idle);

  Windows windows() const;
  Index rows() const { return rows_; }
  Index units() const { return bounds_.size() - 1; }
  // The first position of a unit. Rows that are in none come after the last.
  Index first_of(Index unit) const { return bounds_[unit]; }
  // The most rows that a window holds.
  Index longest() const { return longest_; }

  // For each row's window, the sum of the values times this power of their decay.
  void sum(const double* values, double power, double* sums) const;

 private:
  void sort_by_unit(const Index* units);
  template <class Time>
  void find_starts(const Time* clock, Time duration);

  Index rows_, length_, longest_ = 0;
  double halflife_;
  Indices bounds_, order_, starts_, ticks_;  // the last three, and the next, may be empty
  Vector times_;
};

// The first position from `start` on that is less than this many half-lives before `last`.
Index first_within(const Windows& windows, Index start, Index last, double halflives);

}  // namespace fastwls
