#include "driver/batch.hpp"

#include <numeric>

#include "driver/responses.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

constexpr Index lane_columns = 32, window_lane_columns = 64;

// Lanes pay for every row, while a member solved alone skips its absent ones. So longer members go to
// lanes only if the first suggests that most rows are present.
bool is_small(const Rows& rows) {
  if (rows.columns > lane_columns || rows.count < rows.columns || rows.count > 1024) return false;
  if (rows.count <= 128) return true;
  OwnedTile tile(width_of(rows), rows.count);
  Index cursor = 0;
  return tile.next(rows, cursor, rows.count) && 2 * tile.height > rows.count;
}

bool suits_lanes(const Rows& rows, const SolveOptions& options, const Results& results) {
  return rows.columns > 0 && !options.ridge && !options.needs_blas(rows.columns) && !results.residual &&
         !rows.unwhitened.data;
}

// Runs body(begin, end) over blocks of `count` members, each costing about `work`. Blocks are whole vectors.
template <class Body>
void in_blocks(Index count, double work, bool needs_blas, Index unit, const Body& body) {
  const Index block = round_up(static_cast<Index>(std::clamp(4 * work_per_thread / work, 1.0, 4096.0)), unit);
  parallel_for(ceil_div(count, block), needs_blas ? 0 : work * static_cast<double>(count),
               [&](Index task) { body(task * block, std::min(count, (task + 1) * block)); });
}

double member_work(const Rows& rows) {
  return 1000 + work_of(rows, static_cast<double>(rows.columns) *
                                  static_cast<double>(rows.columns + 2 * rows.responses));
}

// Walks the members in C order, leaving out one axis if asked.
class Odometer {
 public:
  Odometer(std::span<const Axis> axes, const Axis* skipped, Index position)
      : axes_(axes), skipped_(skipped), digits_(std::ssize(axes)) {
    for (Index a = std::ssize(axes) - 1, step = 1; a >= 0; step *= axes[a--].size) {
      if (&axes[a] == skipped) continue;
      move(a, position % axes[a].size, step);
      position /= axes[a].size;
    }
  }

  void advance() {
    for (Index a = std::ssize(axes_) - 1, step = 1; a >= 0; step *= axes_[a--].size) {
      if (&axes_[a] == skipped_) continue;
      if (digits_[a] + 1 < axes_[a].size) return move(a, 1, step);
      move(a, -digits_[a], step);
    }
  }

  Index x = 0, y = 0, weights = 0, unwhitened = 0, member = 0;

 private:
  void move(Index a, Index count, Index step) {
    digits_[a] += count;
    x += count * axes_[a].x;
    y += count * axes_[a].y;
    weights += count * axes_[a].weights;
    unwhitened += count * axes_[a].unwhitened;
    member += count * step;
  }

  std::span<const Axis> axes_;
  const Axis* skipped_;
  Indices digits_;
};

Rows moved(Rows rows, Index x, Index y, Index weights, Index unwhitened = 0) {
  rows.unwhitened.data += unwhitened;
  rows.x.data += x;
  rows.y.data += y;
  rows.weights.data += weights;
  return rows;
}

void solve_in_lanes(const Rows& rows, std::span<const Axis> axes, Index members, const SolveOptions& options,
                    const Results& results) {
  const Index lanes = kernel->lanes;
  in_blocks(members, member_work(rows), false, lanes, [&](Index begin, Index end) {
    Workspace work(kernel->lane_workspace(rows.columns, rows.count));
    Odometer at(axes, nullptr, begin);
    for (Index first = begin; first < end; first += lanes) {
      LaneGroup group;
      for (Index l = 0; l < lanes; ++l) {
        group.x_offset[l] = at.x, group.y_offset[l] = at.y, group.weight_offset[l] = at.weights;
        group.member[l] = first + l < end ? first + l : -1;
        if (first + l < end) results.rank[first + l] = unsolved;
        if (first + l + 1 < end) at.advance();
      }
      const auto next = [&](const View& view, Index offset, Index step) -> Upcoming {
        const bool contiguous = step > 0 && step <= 16 * rows.count * width_of(rows) && first + lanes < end;
        return {view.data + offset, 1, 0, contiguous ? lanes * step : 0};
      };
      group.next[0] = next(rows.x, at.x, axes.back().x);
      group.next[1] = next(rows.y, at.y, axes.back().y);
      group.next[2] = next(rows.weights, at.weights, axes.back().weights);
      kernel->solve_lanes(rows, group, results, work.data());
      for (Index l = 0; l < std::min(lanes, end - first); ++l) {
        if (results.rank[first + l] != unsolved && results.nobs[first + l] >= options.min_rows) continue;
        solve(moved(rows, group.x_offset[l], group.y_offset[l], group.weight_offset[l]), options,
              {results, first + l, 1});
      }
    }
  });
}

}  // namespace

void solve_batch(const Rows& rows, std::span<const Axis> axes, const SolveOptions& options,
                 const Results& results) {
  // The longest axis along which only y changes becomes the responses of one problem.
  const Axis* shared = nullptr;
  Index members = 1, step = 1;
  for (Index a = std::ssize(axes) - 1; a >= 0; members *= axes[a--].size) {
    if (axes[a].only_y && !results.residual && axes[a].size > (shared ? shared->size : 1))
      shared = &axes[a], step = members;
  }
  if (members == 0) return;
  Rows problem = rows;
  if (shared) problem.responses = shared->size, problem.y.column_stride = shared->y;
  const Index problems = members / problem.responses;

  if (problems >= 4 && problem.responses < 8 && suits_lanes(rows, options, results) && is_small(rows)) {
    return solve_in_lanes(rows, axes, members, options, results);
  }
  in_blocks(problems, member_work(problem), options.needs_blas(rows.columns), 1, [&](Index begin, Index end) {
    Odometer at(axes, shared, begin);
    for (Index i = begin; i < end; ++i, at.advance())
      solve_responses(moved(problem, at.x, at.y, at.weights, at.unwhitened), options,
                      {results, at.member, step});
  });
}

void solve_groups(const Rows& rows, const Index* group, Index groups, const SolveOptions& options,
                  const Results& results) {
  // A counting sort, which keeps each group's rows in input order.
  const std::vector<Index> labels(group, group + rows.count);
  Indices end(groups + 1), order(rows.count, uninitialized);
  for (const Index g : labels) {
    if (g >= groups) throw std::invalid_argument("a group number is out of range");
    if (g >= 0) ++end[g + 1];
  }
  std::partial_sum(end.begin(), end.end(), end.begin());
  for (Index i = 0; i < rows.count; ++i) {
    if (labels[i] >= 0) order[end[labels[i]]++] = i;
  }

  Rows typical = rows;
  typical.count = rows.count / std::max<Index>(groups, 1);
  in_blocks(groups, 4 * member_work(typical), options.needs_blas(rows.columns), 1,
            [&](Index first, Index last) {
              for (Index g = first; g < last; ++g) {
                Rows member = rows;
                member.order = order.data() + (g ? end[g - 1] : 0);
                member.count = order.data() + end[g] - member.order;
                solve(member, options, {results, g, 1});
              }
            });
}

void solve_rolling(const Rows& rows, Index window, const SolveOptions& options, const Results& results) {
  window = std::min(window, std::max<Index>(rows.count, 1));
  const auto solve_alone = [&](Index last) {
    const Index first = std::max<Index>(0, last - window + 1);
    Rows member =
        moved(rows, first * rows.x.row_stride, first * rows.y.row_stride, first * rows.weights.row_stride);
    member.count = last + 1 - first;
    solve(member, options, {results, last, 1});
  };
  const bool in_lanes = suits_lanes(rows, options, results) && rows.columns <= window_lane_columns;
  const Index span = in_lanes ? std::clamp<Index>(ceil_div(rows.count, 4 * max_lanes), 1, window) : 1,
              pass = span * kernel->lanes;
  Rows typical = rows;
  typical.count = in_lanes ? 32 : window;
  in_blocks(rows.count, member_work(typical), options.needs_blas(rows.columns), pass,
            [&](Index begin, Index end) {
              std::fill(results.rank + begin, results.rank + end, unsolved);
              if (in_lanes) {
                Workspace work(kernel->lane_workspace(rows.columns, window));
                for (Index first = begin; first < end; first += pass)
                  kernel->solve_windows(rows, window, first, span, results, work.data());
              }
              for (Index i = begin; i < end; ++i) {
                if (results.rank[i] == unsolved) {
                  solve_alone(i);
                  if (window > 1024) check_interrupt();
                } else if (results.nobs[i] < options.min_rows) {
                  write_empty(results, i, rows.columns, results.nobs[i]);
                }
              }
            });
}

}  // namespace fastwls
