// Rolling windows at a fixed cost for each, without ever subtracting a row.
//
// Each lane takes `span` successive windows, fewer than a window is long, so that they have some rows in
// common and one shift suits them all. A window is those rows, some before them and some after. Sums of the
// earlier rows are built backwards and those of the later ones forwards, as in van Herk's running maximum.
// The backward sums are kept only at every window_block-th row, and filled in a block at a time.
#pragma once

#include "kernel/lanes.hpp"

namespace fastwls {
namespace {

template <class Number, int P>
class WindowSolver {
  using Sums = LaneSums<Number, P>;
  static constexpr Index block = tuning::window_block;

 public:
  static constexpr Index workspace(Index p, Index span) {
    return LaneSolver<Number, P>::workspace(p) + (2 + block + ceil_div(span, block)) * Sums::size(p);
  }

  WindowSolver(const SmallTask& task, const WindowLanes& windows, double* work)
      : task_(task),
        windows_(windows),
        reader_(task.rows, windows),
        solver_(task, reader_, work),
        base_{solver_.end(), task.rows.columns},
        later_(base_ + 1),
        earlier_(base_ + 2),
        checkpoints_(earlier_ + block) {}

  // Solves the unsolved windows. Returns the rows that solving alone would read, for those that a second
  // attempt might certify.
  Index run() {
    const Index window = windows_.window, span = windows_.span;
    const Index common = lesser(window - span + 1, tuning::window_anchor_rows);
    solver_.read(1 - common, common);
    solver_.choose_shift();

    solver_.total().clear();
    add_range(span - window, 0);
    for (Index start = (span - 1) / block * block; start >= 0; start -= block) {
      (checkpoints_ + start / block).set_to_sum(solver_.total());
      if (start > 0) add_range(start - window, lesser(span, start + block) - window);
    }

    solver_.total().clear();
    for (Index start = 0; start < span; start += block) {
      const Index count = lesser(block, span - start);
      if (!any_unsolved(start, count)) {
        solver_.add_range(start, start + count);
        continue;
      }
      base_.set_to_sum(checkpoints_ + start / block, solver_.total());
      solve_block(start, count);
      solver_.total().set_to_sum(solver_.total(), later_);
      solver_.total().settle();
    }
    return rows_left_;
  }

 private:
  // Skips the rows that lie before the data in every lane.
  void add_range(Index begin, Index end) { solver_.add_range(greater(begin, first_stored()), end); }
  Index first_stored() const { return -(windows_.first + (lanes - 1) * windows_.span); }

  // The member whose window ends at this row of the lane, or -1 if it needs no solving.
  Index member_at(Index lane, Index row) const {
    const Index member = windows_.first + lane * windows_.span + row;
    return member < task_.rows.count && task_.results.rank[member] == unsolved ? member : -1;
  }

  bool any_unsolved(Index start, Index count) const {
    for (Index i = 0; i < lanes * count; ++i) {
      if (member_at(i % lanes, start + i / lanes) >= 0) return true;
    }
    return false;
  }

  void solve_block(Index start, Index count) {
    const Index first_earlier = start + 1 - windows_.window;
    const bool has_earlier = count > 1 && first_earlier + count - 1 > first_stored();
    (earlier_ + (count - 1)).clear();
    if (has_earlier) solver_.read(first_earlier, count - 1);
    for (Index i = count - 2; has_earlier && i >= 0; --i)
      solver_.add_row(earlier_ + i, earlier_ + (i + 1), i);

    solver_.read(start, count);
    later_.clear();
    for (Index i = 0; i < count; ++i) {
      solver_.add_row(later_, later_, i);
      Index member[lanes];
      bool is_wanted = false;
      for (Index lane = 0; lane < lanes; ++lane)
        is_wanted |= (member[lane] = member_at(lane, start + i)) >= 0;
      if (!is_wanted) continue;
      solver_.part().set_to_sum(earlier_ + (has_earlier ? i : count - 1), later_, base_);
      const Vec weight = vector_column(solver_.tile(), solver_.tile().columns)[i];
      if (!solver_.finish(windows_.window, weight,
                          is_pair<Number> ? Path::windows_double_double : Path::windows, member))
        continue;
      for (Index lane = 0; lane < lanes; ++lane) {
        if (member[lane] >= 0)
          rows_left_ += tuning::rows_per_lone_solve + lesser(windows_.window, member[lane]);
      }
    }
  }

  const SmallTask& task_;
  const WindowLanes& windows_;
  const WindowReader reader_;
  LaneSolver<Number, P> solver_;
  // Of the rows that all the block's windows hold; of the block's own rows so far; of the earlier rows that
  // each of its windows adds; and, for each block, of the common and earlier rows that all its windows hold.
  const Sums base_, later_, earlier_, checkpoints_;
  Index rows_left_ = 0;
};

Index lane_workspace(Index p, Index span) { return lanes * WindowSolver<Pair, 0>::workspace(p, span); }

void solve_windows(const SmallTask& task, const WindowLanes& windows, double* work) {
  Index rows_left;
  with_columns(task.rows.columns,
               [&]<int P>() { rows_left = WindowSolver<Vec, P>(task, windows, work).run(); });
  // The second attempt sums every row again, which a few short windows do not repay.
  const Index rows_read =
      lanes * (lesser(windows.window, windows.first + lanes * windows.span) + windows.span);
  if (rows_left > rows_read) WindowSolver<Pair, 0>(task, windows, work).run();
}

}  // namespace
}  // namespace fastwls
