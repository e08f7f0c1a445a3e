// Stacks of problems, groups of rows, and rolling windows. A member's answer never depends on the thread
// count, and one that a fast path cannot certify is solved alone.
#pragma once

#include <span>

#include "driver/options.hpp"
#include "driver/window_layout.hpp"

namespace fastwls {

// One leading axis: its length and each argument's stride in bytes, zero where it is broadcast.
struct Axis {
  Index size, x, y, weights, unwhitened;
  bool only_y;      // by shape, not by stride, so that memory layout never picks the method
  Index taken = 0;  // the stride of the indices, if the members take their rows from one X
};

// `rows` is the first member, with one response. Members are numbered in C order. If rows are taken,
// x and y have the same Selection, and an index out of range throws InvalidValue.
void solve_batch(const Rows& rows, std::span<const Axis> axes, const SolveOptions& options,
                 const Results& results);

// Member g holds the rows i with group[i] == g. A row with a negative group is in none.
void solve_groups(const Rows& rows, const Index* group, Index groups, const SolveOptions& options,
                  const Results& results);

// Member i is the window that ends at row i. Its per-row results are single values, those of row i. `filling`
// may be null, and otherwise needs Detail::covariance.
void solve_rolling(const Rows& rows, const WindowLayout& layout, const SolveOptions& options,
                   const Results& results, const WindowFilling* filling);

}  // namespace fastwls
