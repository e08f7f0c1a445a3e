// Small problems, one to a lane. Each is tried in doubles, and if need be again in double-double, which also
// resolves an exact dependence.
#pragma once

#include "kernel/lane_readers.hpp"
#include "kernel/lane_sums.hpp"
#include "kernel/small_cholesky.hpp"

namespace fastwls {
namespace {

// What stacks, groups and windows share: a tile, a shift, sums over ranges of rows, and the finish.
template <class Number, int P>
class LaneSolver {
 public:
  using Sums = LaneSums<Number, P>;
  using Total = LaneSums<Pair, P>;

  // In vectors. More may follow, from end() on.
  static constexpr Index workspace(Index p) {
    return (p + 2) * column_size + (p + 1) * (1 + 2 * tuning::lane_step_rows) +
           SmallCholesky<Number, P>::workspace(p) + Sums::size(p) + Total::size(p);
  }

  FASTWLS_INLINE LaneSolver(const SmallTask& task, const LaneReader& reader, double* work)
      : task_(task),
        reader_(reader),
        tile_{work, lanes * column_size, task.rows.columns + 1, lanes * tuning::lane_tile_rows, 0, nullptr, 0,
              false},
        multiples_(vector_column(tile_, tile_.columns + 1)),
        values_(reinterpret_cast<Number*>(multiples_ + tile_.columns)),
        scratch_(multiples_ + tile_.columns * (1 + 2 * tuning::lane_step_rows)),
        part_{scratch_ + SmallCholesky<Number, P>::workspace(task.rows.columns), task.rows.columns},
        total_{(part_ + 1).data, task.rows.columns},
        shift_{task.constant, multiples_} {}

  // The same solver, with its loops unrolled.
  template <int Other>
  FASTWLS_INLINE explicit LaneSolver(const LaneSolver<Number, Other>& other)
      : LaneSolver(other.task_, other.reader_, other.tile_.data) {
    tile_.height = other.tile_.height;
  }

  const Tile& tile() const { return tile_; }
  const Sums& part() const { return part_; }
  const Total& total() const { return total_; }
  Vec* end() const { return (total_ + 1).data; }

  const Vec* multiples() const { return multiples_; }
  void set_multiples(const Vec* values) const {
    for (Index j = 0; j < part_.width(); ++j) multiples_[j] = values[j];
  }

  FASTWLS_INLINE void read(Index start, Index count) const { reader_.read(start, count, tile_); }

  // Measures each lane's columns from its heaviest row in the tile.
  void choose_shift() const {
    if (shift_.constant < 0) return;
    const Vec* weights = vector_column(tile_, tile_.columns);
    Vec heaviest{}, place{};
    for (Index i = 0; i < tile_.height / lanes; ++i) {
      place = weights[i] > heaviest ? broadcast(static_cast<double>(i)) : place;
      heaviest = larger(weights[i], heaviest);
    }
    for (Index lane = 0; lane < lanes; ++lane) {
      const double* row = tile_.data + static_cast<Index>(place[lane]) * lanes + lane;
      for (Index j = 0; j < part_.width(); ++j) multiples_[j][lane] = row[j * tile_.stride];
    }
    const Vec constant = multiples_[shift_.constant], reciprocal = reciprocal_unless(constant == 0, constant);
    for (Index j = 0; j < part_.width(); ++j)
      multiples_[j] = j == shift_.constant ? Vec{} : multiples_[j] * reciprocal;
  }

  FASTWLS_INLINE void add_row(const Sums& sums, const Sums& before, Index row) const {
    sums.template set_to_more<1>(before, tile_, row, shift_, values_);
  }

  // Adds the whole tile, whose rows begin at `start`, to `into`. The copies are for the compiler, which
  // cannot tell that stores to the sums leave the originals alone.
  void add_tile(const Sums& into, Index start) const {
    constexpr int step = tuning::lane_step_rows;
    const Tile rows = tile_;
    const Sums sums = into;
    const Shift<Vec> shift = shift_;
    const Index count = rows.height / lanes;
    Number own_values[step * (P + 1)], *values = P ? own_values : values_;
    const Index row_bytes = reader_.upcoming.bytes;
    const char* ahead = reader_.upcoming.data + start * row_bytes;
    Index i = 0;
    for (; i + step <= count; i += step) {
      prefetch({ahead + i * row_bytes, 1, 0, step * row_bytes}, 0);
      sums.template set_to_more<step>(sums, rows, i, shift, values);
    }
    prefetch({ahead + i * row_bytes, 1, 0, (count - i) * row_bytes}, 0);
    for (; i < count; ++i) sums.template set_to_more<1>(sums, rows, i, shift, values);
  }

  // Adds rows [begin, end) to `total`, by way of `part`. If they are the first, they also choose the shift.
  void add_range(Index begin, Index end, bool are_first = false) {
    for (Index start = begin; start < end; start += tuning::lane_chunk_rows) {
      sum_chunk(start, lesser(end, start + tuning::lane_chunk_rows), are_first && start == begin);
      total_.set_to_sum(total_, part_);
      total_.settle();
    }
  }

  // Makes `part` the sums of at most lane_chunk_rows rows.
  FASTWLS_INLINE void sum_chunk(Index begin, Index end, bool are_first) {
    part_.clear();
    for (Index start = begin; start < end; start += tuning::lane_tile_rows) {
      read(start, lesser(tuning::lane_tile_rows, end - start));
      if (are_first && start == begin) choose_shift();
      add_tile(part_, start);
    }
  }

  // Of sums of at most `rows` rows, with this many additions one after another outside the compensated total.
  FASTWLS_INLINE double backward_error(Index rows, Index additions = tuning::lane_additions) const {
    if (!is_pair<Number>) return gram_backward_error(additions, part_.width() - 1);
    const double excess = static_cast<double>(additions) / tuning::lane_additions;
    return excess * excess * tuning::pair_backward_error +
           unit_roundoff * unit_roundoff * static_cast<double>(rows / tuning::window_block);
  }

  // Solves the problems in `part`, and negates each member that needs no second attempt. `weight` is that of
  // the row last added, which is the one to describe. Returns whether any member does.
  template <class Amend = NoAmendment>
  FASTWLS_INLINE bool finish(double backward_error, Vec weight, Path path, Index* member,
                             const Amend& amend = {}, const Vec* excess = nullptr) const {
    const Vec count = part_.weights().count;
    if (any(count < static_cast<double>(task_.min_rows))) mark_too_few(member);
    Vec own_scratch[SmallCholesky<Number, P>::workspace(P)];
    const Mask may_help = finish_gram<P, Number>(
        {part_.weights(), part_.sizes(), part_.gram(), shift_, {backward_error, false}, excess}, task_,
        {values_, weight}, path, member, P ? own_scratch : scratch_, amend);
    bool any_left = false;
    for (Index lane = 0; lane < lanes; ++lane)
      any_left |= (member[lane] = may_help[lane] ? member[lane] : -1) >= 0;
    return any_left;
  }

 private:
  template <class, int>
  friend class LaneSolver;

  static constexpr Index column_size = tuning::lane_tile_rows + 1;

  // Those whose values are not all finite stay unsolved, so that the fault is reported.
  void mark_too_few(Index* member) const {
    Vec trace = part_.weights().weight_sum;
    for (Index j = 0; j < part_.width(); ++j) trace += rounded(part_.gram()[j][j]);
    for (Index lane = 0; lane < lanes; ++lane) {
      const auto count = static_cast<Index>(part_.weights().count[lane]);
      if (member[lane] < 0 || count >= task_.min_rows) continue;
      if (trace[lane] < infinity)
        task_.results.rank[member[lane]] = too_few_rows, task_.results.nobs[member[lane]] = count;
      member[lane] = -1;
    }
  }

  const SmallTask& task_;
  const LaneReader& reader_;
  // These lie one after another in the workspace.
  mutable Tile tile_;
  Vec* const multiples_;
  Number* const values_;
  Vec* const scratch_;
  const Sums part_;
  const Total total_;
  const Shift<Vec> shift_;
};

template <class Number, int P>
bool attempt_members(const SmallTask& task, const LaneReader& reader, Index rows, Index* member,
                     double* work) {
  LaneSolver<Number, P> solver(task, reader, work);
  if (rows <= tuning::lane_chunk_rows) {
    solver.sum_chunk(0, rows, true);
  } else {
    solver.total().clear();
    solver.add_range(0, rows, true);
    solver.part().set_to_sum(solver.total());
  }
  return solver.finish(solver.backward_error(rows), Vec{},
                       is_pair<Number> ? Path::lanes_double_double : Path::lanes, member);
}

// Each lane's member has `rows` rows, at least one.
void solve_members(const SmallTask& task, const LaneReader& reader, Index rows, const Index* members,
                   double* work) {
  Index member[lanes];
  for (Index lane = 0; lane < lanes; ++lane) member[lane] = members[lane];
  bool any_left;
  with_columns(task.rows.columns,
               [&]<int P>() { any_left = attempt_members<Vec, P>(task, reader, rows, member, work); });
  if (any_left) attempt_members<Pair, 0>(task, reader, rows, member, work);
}

void solve_stack(const SmallTask& task, const StackLanes& stack, double* work) {
  if (task.rows.x.taken)
    return solve_members(task, TakenReader(task.rows, stack), task.rows.count, stack.member, work);
  solve_members(task, StackReader(task.rows, stack), task.rows.count, stack.member, work);
}

void solve_groups(const SmallTask& task, const GroupLanes& groups, double* work) {
  Index longest = 0;
  for (Index lane = 0; lane < lanes; ++lane) longest = greater(longest, groups.count[lane]);
  if (longest > 0) solve_members(task, GroupReader(task.rows, groups), longest, groups.member, work);
}

}  // namespace
}  // namespace fastwls
