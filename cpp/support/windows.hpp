// Which rows each rolling window holds, and how they fade. Plain aggregates, as in view.hpp.
//
// A position counts the rows unit by unit, and within a unit in the caller's order. The window that ends at a
// position holds the positions from its start to that one.
#pragma once

#include "support/view.hpp"

namespace fastwls {

struct Windows {
  Index count;
  const Index* order;   // the row at each position, or null if the two are the same
  const Index* starts;  // of each position's window, or null if it holds `length` rows at most
  Index length;
  // The clock by which rows fade: one of these at each position, or else the position itself.
  const Index* ticks;
  const double* times;
  double halflife;  // on that clock, or zero if nothing fades
};

static inline Index row_at(const Windows& windows, Index position) {
  return windows.order ? windows.order[position] : position;
}

// `unit` is the first position of the unit.
static inline Index start_of(const Windows& windows, Index unit, Index position) {
  if (windows.starts) return windows.starts[position];
  return position - unit < windows.length ? unit : position + 1 - windows.length;
}

// Within a unit, and negative if `to` comes first. Ticks are subtracted exactly, and without overflow.
static inline double time_between(const Windows& windows, Index from, Index to) {
  if (windows.times) return windows.times[to] - windows.times[from];
  if (!windows.ticks) return static_cast<double>(to - from);
  Index difference;
  if (!__builtin_sub_overflow(windows.ticks[to], windows.ticks[from], &difference))
    return static_cast<double>(difference);
  return static_cast<double>(windows.ticks[to]) - static_cast<double>(windows.ticks[from]);
}

static inline double halflives_between(const Windows& windows, Index from, Index to) {
  return time_between(windows, from, to) / windows.halflife;
}

// Under decay D or a penalty, a window's covariance is scale * F M F', with F from Results::cov_factor and
// M = F' X'D^2WX F. Arrays over the members, NaN where there is no answer.
struct WindowFilling {
  double* spread;        // p each: the row lengths of F root, or NaN if the coefficient is not estimable
  double* root;          // p x p each, with root root' = M; may be null
  double* trace;         // of M
  double* leverage_sum;  // the trace of F' X'DWX F
};

}  // namespace fastwls
