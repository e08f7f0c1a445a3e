#include "driver/window_layout.hpp"

#include <cmath>

#include <stdexcept>

#include "support/threads.hpp"

namespace fastwls {
namespace {

template <class T>
const T* unless_empty(const Buffer<T>& values) {
  return values.size() > 0 ? values.data() : nullptr;
}

bool is_within(Index earlier, Index later, Index duration) {
  return static_cast<std::uint64_t>(later) - static_cast<std::uint64_t>(earlier) <
         static_cast<std::uint64_t>(duration);
}
// A duration may be lost in the rounding of a large time.
bool is_within(double earlier, double later, double duration) {
  return (earlier > later - duration) | !(earlier < later);
}

// The decay from one position to the next, which regular times need only once.
class StepDecay {
 public:
  StepDecay(const Windows& windows, double power)
      : windows_(windows), power_(windows.halflife > 0 ? power : 0) {}

  double into(Index position) {
    if (power_ == 0) return 1;
    if (const double step = time_between(windows_, position - 1, position); step != step_)
      step_ = step, factor_ = std::exp2(-power_ * (step / windows_.halflife));
    return factor_;
  }

 private:
  const Windows& windows_;
  const double power_;
  double step_ = 0, factor_ = 1;
};

// Subnormal numbers are slow, and a slow decay would never take them to zero.
double flushed(double value) { return std::abs(value) < __DBL_MIN__ ? 0 : value; }

}  // namespace

WindowLayout::WindowLayout(Index rows, const Index* units, Index length, double halflife)
    : rows_(rows), length_(length), halflife_(halflife), bounds_(2) {
  if (rows < 0 || length < 1 || !(halflife >= 0 && halflife < HUGE_VAL))
    throw std::invalid_argument("a window's length and half-life must be positive");
  bounds_[1] = rows;
  if (units) sort_by_unit(units);
  for (Index unit = 0; unit < this->units(); ++unit)
    longest_ = std::max(longest_, std::min(length, bounds_[unit + 1] - bounds_[unit]));
}

// A counting sort, which keeps each unit's rows in input order.
void WindowLayout::sort_by_unit(const Index* units) {
  Index count = 0;
  bool is_sorted = true;
  for (Index i = 0; i < rows_; ++i)
    is_sorted &= units[i] >= std::max<Index>(0, count - 1),
        count = std::max(count, std::min(units[i], rows_) + 1);
  if (count > rows_) throw std::invalid_argument("a unit's number is out of range");
  const auto unit_of = [&](Index i) {
    return static_cast<Index>(
        std::min(static_cast<std::uint64_t>(units[i]), static_cast<std::uint64_t>(count)));
  };
  Indices next(count + 2);
  for (Index i = 0; i < rows_; ++i) ++next[unit_of(i) + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  bounds_ = Indices(next.data(), count + 1);
  if (is_sorted) return;
  order_ = Indices(rows_, uninitialized);
  for (Index i = 0; i < rows_; ++i) order_[next[unit_of(i)]++] = i;
}

template <class Time>
void WindowLayout::find_starts(const Time* clock, Time duration) {
  starts_ = Indices(rows_, uninitialized);
  const Index count = bounds_[units()],
              tasks = std::min(tuning::most_short_chunks, 1 + count / tuning::most_block_members);
  Indices longest(tasks);
  parallel_for(tasks, 2 * tuning::work_per_value * static_cast<double>(count), [&](Index task) {
    Index i = count * task / tasks, most = 0, *const starts = starts_.data();
    const Index last = count * (task + 1) / tasks;
    for (const Index* bound = std::ranges::upper_bound(bounds_, i); i < last; ++bound) {
      const auto has_left = [&](const Time& earlier) { return !is_within(earlier, clock[i], duration); };
      Index start = std::partition_point(clock + bound[-1], clock + i, has_left) - clock;
      for (const Index end = std::min(last, *bound); i < end; ++i) {
        // Several rows at a time and without a branch, which irregular times would mispredict.
        constexpr Index step = 6;
        for (Index left = step; left == step; start += left) {
          left = 0;
          for (Index k = 0; k < step; ++k) left += has_left(clock[std::min(i, start + k)]);
        }
        starts[i] = start, most = std::max(most, i + 1 - start);
      }
    }
    longest[task] = most;
  });
  longest_ = std::ranges::max(longest);
}

template <class Time>
std::optional<Index> WindowLayout::set_times(const RowTimes<Time>& times) {
  if (times.duration && !(*times.duration > 0)) throw std::invalid_argument("a duration must be positive");
  const Windows before = windows();
  const bool is_copied = before.order || halflife_ > 0;
  Buffer<Time> copy(is_copied ? rows_ : 0, uninitialized);
  for (Index i = 0; i < copy.size(); ++i) copy[i] = times.values[row_at(before, i)];
  const Time* const clock = is_copied ? copy.data() : times.values;
  Index backwards = rows_;
  for (Index unit = 0; unit < units(); ++unit) {
    for (Index i = bounds_[unit] + 1, end = bounds_[unit + 1]; i < end; ++i) {
      if (!(clock[i] >= clock[i - 1])) backwards = std::min(backwards, row_at(before, i));
    }
  }
  if (backwards < rows_) return backwards;
  if (times.duration) find_starts(clock, *times.duration);
  if (halflife_ == 0) return {};
  if constexpr (std::is_same_v<Time, double>) {
    times_ = std::move(copy);
  } else {
    ticks_ = std::move(copy);
  }
  return {};
}

template std::optional<Index> WindowLayout::set_times(const RowTimes<Index>&);
template std::optional<Index> WindowLayout::set_times(const RowTimes<double>&);

void WindowLayout::hold_clock(const bool* is_present, double* idle) {
  if (times_.size() == 0 && ticks_.size() == 0) ticks_ = sequence(0, rows_);
  const Windows all = windows();
  std::fill_n(idle, rows_, 1.0);
  for (Index unit = 0; unit < units(); ++unit) {
    for (Index i = bounds_[unit] + 1; i < bounds_[unit + 1]; ++i) {
      if (is_present[row_at(all, i)]) continue;
      idle[row_at(all, i)] = std::exp2(-halflives_between(all, i - 1, i));
      all.times ? void(times_[i] = times_[i - 1]) : void(ticks_[i] = ticks_[i - 1]);
    }
  }
}

Windows WindowLayout::windows() const {
  return {rows_,    unless_empty(order_), unless_empty(starts_),
          length_,  unless_empty(ticks_), unless_empty(times_),
          halflife_};
}

// A window is the rows up to a pivot, summed backwards, and those after it, so nothing is subtracted.
void WindowLayout::sum(const double* values, double power, double* sums) const {
  const Windows all = windows();
  StepDecay decay(all, power);
  Vector earlier(longest_, uninitialized);  // by distance from the pivot
  for (Index unit = 0; unit < units(); ++unit) {
    Index pivot = -1;
    double later = 0, faded = 1;
    for (Index i = bounds_[unit]; i < bounds_[unit + 1]; ++i) {
      const Index start = start_of(all, bounds_[unit], i);
      if (start > pivot) {
        pivot = i, later = 0, faded = 1;
        earlier[0] = values[row_at(all, i)];
        double factor = 1;
        for (Index j = i - 1; j >= start; --j) {
          factor = flushed(factor * decay.into(j + 1));
          earlier[i - j] = earlier[i - j - 1] + factor * values[row_at(all, j)];
        }
      } else {
        const double factor = decay.into(i);
        later = flushed(later * factor) + values[row_at(all, i)], faded = flushed(faded * factor);
      }
      sums[row_at(all, i)] = later + faded * earlier[pivot - start];
    }
  }
  for (Index i = bounds_[units()]; i < rows_; ++i) sums[row_at(all, i)] = 0;
}

Index first_within(const Windows& windows, Index start, Index last, double halflives) {
  if (windows.halflife == 0) return start;
  for (Index high = last; start < high;) {
    const Index middle = std::midpoint(start, high);
    halflives_between(windows, middle, last) < halflives ? high = middle : start = middle + 1;
  }
  return start;
}

}  // namespace fastwls
