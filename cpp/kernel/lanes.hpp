// Small problems, one to a lane. Each is tried in doubles, and if need be again in double-double, which also
// resolves an exact dependence.
#pragma once

#include "kernel/lane_sums.hpp"
#include "kernel/small_cholesky.hpp"

namespace fastwls {
namespace {

// Where each lane's rows come from.
class LaneReader {
 public:
  explicit LaneReader(const Rows& rows) : rows_(rows) {}

  // Fills the tile with `count` rows from `start` on. Absent rows are zero, and
  // an invalid weight is NaN.
  void read(Index start, Index count, Tile& tile) const {
    tile.height = lanes * count;
    gather_rows(start, tile);
    Vec* weights = vector_column(tile, tile.columns);
    if (rows_.drop_missing || !are_ordinary(weights, count)) {
      for (Index i = 0; i < count; ++i)
        weights[i] = is_valid_weight(weights[i]) ? weights[i] : broadcast(__builtin_nan(""));
      clear_absent_rows(rows_, tile);
    }
  }

  // Memory to prefetch while rows are summed: where it starts, and the bytes for each row.
  Upcoming upcoming{};

 protected:
  virtual void gather_rows(Index start, const Tile& tile) const = 0;

  // fill(view, target) copies one argument's rows.
  template <class Fill>
  FASTWLS_INLINE void fill_tile(const Tile& tile, const Fill& fill) const {
    fill_values(rows_, tile, fill);
    fill(rows_.weights, target_in(tile, tile.columns, 1));
    decode_weights(rows_, vector_column(tile, tile.columns), tile.height / lanes);
  }

  // locate(lane, i) is where the lane's row i is stored, or negative if it has none.
  template <class Locate>
  FASTWLS_INLINE void fill_listed(const Tile& tile, const Locate& locate) const {
    Index sources[lanes * tuning::lane_tile_rows];
    for (Index i = 0; i < tile.height; ++i) sources[i] = greater(0, locate(i % lanes, i / lanes));
    fill_tile(tile, [&](const View& view, const Target& target) {
      gather(view, Listed{sources, view.row_stride}, target);
    });
    for (Index i = 0; i < tile.height; ++i) {
      if (locate(i % lanes, i / lanes) < 0) weights_of(tile)[i] = 0;
    }
  }

  const Rows& rows_;
};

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
        tile{work, lanes * column_size, task.rows.columns + 1, lanes * tuning::lane_tile_rows, 0, nullptr, 0,
             false},
        multiples_(vector_column(tile, tile.columns + 1)),
        values_(reinterpret_cast<Number*>(multiples_ + tile.columns)),
        scratch_(multiples_ + tile.columns * (1 + 2 * tuning::lane_step_rows)),
        part{scratch_ + SmallCholesky<Number, P>::workspace(task.rows.columns), task.rows.columns},
        total{(part + 1).data, task.rows.columns},
        shift_{task.constant, multiples_} {}

  Vec* end() const { return (total + 1).data; }

  FASTWLS_INLINE void read(Index start, Index count) { reader_.read(start, count, tile); }

  // Measures each lane's columns from its heaviest row in the tile.
  void choose_shift() const {
    if (shift_.constant < 0) return;
    const Vec* weights = vector_column(tile, tile.columns);
    Vec heaviest{}, place{};
    for (Index i = 0; i < tile.height / lanes; ++i) {
      place = weights[i] > heaviest ? broadcast(static_cast<double>(i)) : place;
      heaviest = larger(weights[i], heaviest);
    }
    for (Index lane = 0; lane < lanes; ++lane) {
      const double* row = tile.data + static_cast<Index>(place[lane]) * lanes + lane;
      for (Index j = 0; j < part.width(); ++j) multiples_[j][lane] = row[j * tile.stride];
    }
    const Vec constant = multiples_[shift_.constant], reciprocal = reciprocal_unless(constant == 0, constant);
    for (Index j = 0; j < part.width(); ++j)
      multiples_[j] = j == shift_.constant ? Vec{} : multiples_[j] * reciprocal;
  }

  FASTWLS_INLINE void add_row(const Sums& sums, const Sums& before, Index row) const {
    sums.template set_to_more<1>(before, tile, row, shift_, values_);
  }

  // Adds the whole tile, whose rows begin at `start`, to `part`. The copies are for the compiler, which
  // cannot tell that stores to the sums leave the originals alone.
  void add_tile(Index start) const {
    constexpr int step = tuning::lane_step_rows;
    const Tile rows = tile;
    const Sums sums = part;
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
      total.set_to_sum(total, part);
      total.settle();
    }
  }

  // Makes `part` the sums of at most lane_chunk_rows rows.
  FASTWLS_INLINE void sum_chunk(Index begin, Index end, bool are_first) {
    part.clear();
    for (Index start = begin; start < end; start += tuning::lane_tile_rows) {
      read(start, lesser(tuning::lane_tile_rows, end - start));
      if (are_first && start == begin) choose_shift();
      add_tile(start);
    }
  }

  // Solves the problems in `part`, of at most `rows` rows, and negates each member that needs no second
  // attempt. `weight` is that of the row last added, which is the one to describe. Returns whether any member
  // does.
  bool finish(Index rows, Vec weight, Path path, Index* member) const {
    const Vec count = part.weights().count;
    if (any(count < static_cast<double>(task_.min_rows))) mark_too_few(member);
    const double backward_error =
        is_pair<Number> ? tuning::pair_backward_error +
                              unit_roundoff * unit_roundoff * static_cast<double>(rows / tuning::window_block)
                        : gram_backward_error(tuning::lane_additions, part.width() - 1);
    Vec own_scratch[SmallCholesky<Number, P>::workspace(P)];
    const Mask may_help =
        finish_gram<P, Number>({part.weights(), part.sizes(), part.gram(), shift_, backward_error}, task_,
                               {values_, weight}, path, member, P ? own_scratch : scratch_);
    bool any_left = false;
    for (Index lane = 0; lane < lanes; ++lane)
      any_left |= (member[lane] = may_help[lane] ? member[lane] : -1) >= 0;
    return any_left;
  }

 private:
  static constexpr Index column_size = tuning::lane_tile_rows + 1;

  // Those whose values are not all finite stay unsolved, so that the fault is reported.
  void mark_too_few(Index* member) const {
    Vec trace = part.weights().weight_sum;
    for (Index j = 0; j < part.width(); ++j) trace += rounded(part.gram()[j][j]);
    for (Index lane = 0; lane < lanes; ++lane) {
      const auto count = static_cast<Index>(part.weights().count[lane]);
      if (member[lane] < 0 || count >= task_.min_rows) continue;
      if (trace[lane] < infinity)
        task_.results.rank[member[lane]] = too_few_rows, task_.results.nobs[member[lane]] = count;
      member[lane] = -1;
    }
  }

  const SmallTask& task_;
  const LaneReader& reader_;

 public:
  Tile tile;

 private:
  Vec* const multiples_;
  Number* const values_;
  Vec* const scratch_;

 public:
  const Sums part;
  const Total total;

 private:
  const Shift<Vec> shift_;
};

template <class Number, int P>
bool attempt_members(const SmallTask& task, const LaneReader& reader, Index rows, Index* member,
                     double* work) {
  LaneSolver<Number, P> solver(task, reader, work);
  if (rows <= tuning::lane_chunk_rows) {
    solver.sum_chunk(0, rows, true);
  } else {
    solver.total.clear();
    solver.add_range(0, rows, true);
    solver.part.set_to_sum(solver.total);
  }
  return solver.finish(rows, Vec{}, is_pair<Number> ? Path::lanes_double_double : Path::lanes, member);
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

class StackReader : public LaneReader {
 public:
  StackReader(const Rows& rows, const StackLanes& stack) : LaneReader(rows), stack_(stack) {
    upcoming.data = stack.next_x.data, upcoming.bytes = stack.next_x.bytes;
  }

 private:
  void gather_rows(Index start, const Tile& tile) const override {
    fill_tile(tile, [&](const View& view, const Target& target) {
      const Index* offset = &view == &rows_.x   ? stack_.x_offset
                            : &view == &rows_.y ? stack_.y_offset
                                                : stack_.weight_offset;
      Regular addresses{{}, view.row_stride};
      for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = offset[l] + start * view.row_stride;
      gather_regular(view, addresses, target);
    });
    // The processor's own prefetcher cannot follow several members at once. Each tile asks for its share of
    // the next group: y and the weights now, and X while it is summed.
    const auto share = [&](const Upcoming& row) -> Upcoming {
      return {row.data + row.bytes * start, 1, 0, row.bytes * (tile.height / lanes)};
    };
    prefetch(share(stack_.next_y), 0);
    prefetch(share(stack_.next_weights), 0);
  }

  const StackLanes& stack_;
};

class GroupReader : public LaneReader {
 public:
  GroupReader(const Rows& rows, const GroupLanes& groups) : LaneReader(rows), groups_(groups) {}

 private:
  void gather_rows(Index start, const Tile& tile) const override {
    fill_listed(tile, [&](Index lane, Index i) {
      return start + i < groups_.count[lane] ? groups_.order[lane][start + i] : -1;
    });
  }

  const GroupLanes& groups_;
};

void solve_stack(const SmallTask& task, const StackLanes& stack, double* work) {
  solve_members(task, StackReader(task.rows, stack), task.rows.count, stack.member, work);
}

void solve_groups(const SmallTask& task, const GroupLanes& groups, double* work) {
  Index longest = 0;
  for (Index lane = 0; lane < lanes; ++lane) longest = greater(longest, groups.count[lane]);
  if (longest > 0) solve_members(task, GroupReader(task.rows, groups), longest, groups.member, work);
}

}  // namespace
}  // namespace fastwls
