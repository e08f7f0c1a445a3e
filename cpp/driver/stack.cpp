#include "driver/batch.hpp"

#include "driver/blocks.hpp"
#include "driver/lanes.hpp"
#include "driver/plan.hpp"
#include "driver/problem.hpp"
#include "driver/responses.hpp"
#include "rows/selection.hpp"

namespace fastwls {
namespace {

// Whether the first member suggests that so many rows are absent that lanes would not pay.
bool looks_sparse(const Rows& rows) {
  if (rows.count <= tuning::sparse_lane_rows) return false;
  OwnedTile tile(width_of(rows), rows.count);
  Index cursor = 0;
  return !tile.next(rows, cursor, rows.count) || 2 * tile.height <= rows.count;
}

// In bytes, from the first member.
struct Offsets {
  Index x = 0, y = 0, weights = 0, unwhitened = 0, taken = 0;
};

// Walks the members in C order, leaving out one axis if asked.
class Odometer : public Offsets {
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

  Index member = 0;

 private:
  void move(Index a, Index count, Index step) {
    digits_[a] += count;
    x += count * axes_[a].x;
    y += count * axes_[a].y;
    weights += count * axes_[a].weights;
    unwhitened += count * axes_[a].unwhitened;
    taken += count * axes_[a].taken;
    member += count * step;
  }

  std::span<const Axis> axes_;
  const Axis* skipped_;
  Indices digits_;
};

// The rows of a later member. Throws InvalidValue if it takes one that does not exist.
class Member {
 public:
  Member(const Rows& first, const Offsets& at) : rows(first) {
    rows.x.data += at.x, rows.y.data += at.y, rows.weights.data += at.weights;
    rows.unwhitened.data += at.unwhitened;
    if (!first.x.taken) return;
    taken_ = *first.x.taken, taken_.data += at.taken;
    rows.x.taken = rows.y.taken = &taken_;
    require_taken_rows(rows);
  }
  Member(const Member&) = delete;

  Rows rows;

 private:
  Selection taken_;
};

void solve_in_lanes(const Rows& rows, std::span<const Axis> axes, Index members, const SolveOptions& options,
                    const Results& results) {
  const Index lanes = kernel().lanes;
  const SmallTask task = lane_task(rows, rows, options, results);
  // What to prefetch for each row of a vector of members, if they follow each other closely.
  const auto row_bytes = [&](Index step) {
    const bool is_close = step > 0 && step <= 2 * Index{sizeof(double)} * rows.count * width_of(rows);
    return is_close ? ceil_div(lanes * step, rows.count) : 0;
  };
  const Selection* taken = rows.x.taken;

  const Index x_bytes = row_bytes(taken ? axes.back().taken : axes.back().x),
              y_bytes = row_bytes(axes.back().y), weight_bytes = row_bytes(axes.back().weights);
  in_blocks(members, member_work(rows), false, lanes, [&](Index begin, Index end) {
    Workspace work(kernel().lane_workspace(rows.columns));
    Odometer at(axes, nullptr, begin);
    for (Index first = begin; first < end; first += lanes) {
      StackLanes group;

      for (Index l = 0; l < lanes; ++l) {
        group.x_offset[l] = at.x, group.y_offset[l] = at.y, group.weight_offset[l] = at.weights;
        group.taken_offset[l] = at.taken;
        group.member[l] = first + l < end ? first + l : -1;
        if (first + l < end) results.rank[first + l] = unsolved;
        if (first + l + 1 < end) at.advance();
      }
      group.next_x = {taken ? taken->data + at.taken : rows.x.data + at.x, 1, 0, x_bytes};
      group.next_y = {rows.y.data + at.y, 1, 0, y_bytes};
      group.next_weights = {rows.weights.data + at.weights, 1, 0, weight_bytes};
      kernel().solve_stack(task, group, work.data());
      for (Index l = 0; l < std::min(lanes, end - first); ++l) {
        if (is_finished(results, first + l, rows.columns)) continue;
        const Member member(
            rows, {group.x_offset[l], group.y_offset[l], group.weight_offset[l], 0, group.taken_offset[l]});
        solve_problem(member.rows, options, {results, first + l, 1});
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
    if (axes[a].only_y && results.detail < Detail::influence && axes[a].size > (shared ? shared->size : 1))
      shared = &axes[a], step = members;
  }
  if (members == 0) return;
  require_taken_rows(rows);  // the first member is sampled, and X may have no rows at all
  Rows problem = rows;
  if (shared) problem.responses = shared->size, problem.y.column_stride = shared->y;
  const Index problems = members / problem.responses;

  const Plan plan({problem, options, results.detail, Arrangement::stack, problems});
  if (plan.allows(Path::lanes) && !looks_sparse(rows)) {
    return solve_in_lanes(rows, axes, members, options, results);
  }
  in_blocks(problems, member_work(problem), options.needs_blas(rows.columns), 1, [&](Index begin, Index end) {
    Odometer at(axes, shared, begin);
    for (Index i = begin; i < end; ++i, at.advance())
      solve_responses(Member(problem, at).rows, options, {results, at.member, step});
  });
}

}  // namespace fastwls
