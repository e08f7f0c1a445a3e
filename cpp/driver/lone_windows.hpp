// The windows that the lanes leave, one at a time.
#pragma once

#include <span>

#include "driver/options.hpp"
#include "support/windows.hpp"

namespace fastwls {

struct RollingProblem {
  const Rows& rows;
  const Windows& windows;
  const SolveOptions& options;
  const Results& results;
  const WindowFilling* filling;
  // Under decay, the present rows before each position, unless no window is longer than the rank reaches.
  const Index* present_before;
};

// Solves the windows that end at these ascending positions of the unit whose first is `unit`. The time is at
// worst in proportion to their number and to the rows that they cover, however long each is.
void solve_lone_windows(const RollingProblem& problem, Index unit, std::span<const Index> ends);

}  // namespace fastwls
