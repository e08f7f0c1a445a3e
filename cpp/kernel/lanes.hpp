// Small problems, one to a lane.
#pragma once

#include "kernel/qr_update.hpp"
#include "kernel/small_solve.hpp"

namespace fastwls {
namespace {

// Factors and solves with one response. A factor is its WeightSums, the columns' sizes, R and the residual
// sum of squares; factors live on a stack. The first row that is added must belong to every problem that is
// solved.
class LaneSolver {
 public:
  static Index workspace(Index columns, Index rows) {
    // Each halving of the windows, and of the rows of a long problem, takes one more factor.
    const Index depth = 64 - __builtin_clzll(rows | 1) + 2;
    return lanes * (fixed_size(columns + 1) + 2 * depth * factor_size(columns + 1));
  }

  LaneSolver(const Rows& rows, const Results& results, double* work)
      : rows_(rows),
        results_(results),
        p_(rows.columns),
        q_(p_ + 1),
        size_(factor_size(q_)),
        tile_{work, lanes * column_size, q_, lanes * tuning::lane_tile_rows, 0, nullptr, 0, false},
        anchor_(vector_column(tile_, q_ + extra_tile_columns)),
        scratch_(anchor_ + q_) {}

  // Returns the bottom of the stack, with no rows in it.
  Vec* start() const { return clear(vectors(tile_.data) + fixed_size(q_)); }

  // Returns a copy of `factor`, above it on the stack.
  Vec* push_copy(Vec* factor) const {
    for (Index i = 0; i < size_; ++i) factor[size_ + i] = factor[i];
    return factor + size_;
  }

  // Adds rows [first, first + count) to the factor at the top of the stack. load(start, tile) fills
  // the tile with rows from `start` on, and decoded weights, and returns what to prefetch.
  template <class Load>
  void add(Vec* factor, Index first, Index count, const Load& load) {
    if (count > tuning::lane_chunk_rows) {
      add(factor, first, count / 2, load);
      add(clear(factor + size_), first + count / 2, count - count / 2, load);
      return merge(factor, factor + size_);
    }
    for (Index start = 0; start < count; start += tuning::lane_tile_rows) {
      tile_.height = lanes * lesser(tuning::lane_tile_rows, count - start);
      const Upcoming upcoming = load(first + start, tile_);
      Vec* weights = vector_column(tile_, q_);
      Mask valid = ~Mask{}, absent{};
      for (Index i = 0; i < tile_.height / lanes; ++i) {
        valid &= is_valid_weight(weights[i]);
        absent |= weights[i] == 0;
      }
      if (rows_.drop_missing || any(absent)) clear_absent_rows(rows_, tile_);
      centre_and_weigh(factor);
      sums_of(factor).weight_max = valid ? sums_of(factor).weight_max : broadcast(infinity);
      update(factor, upcoming);
    }
  }

  // A negative member is skipped.
  void solve(Vec* factor, Path path, const Index* member) const {
    finish_small<Vec>({p_, sums_of(factor), sizes_of(factor), r_of(factor)}, is_centred_ ? anchor_ : nullptr,
                      rows_.precision, path, results_, member, scratch_);
  }

 private:
  static constexpr Index column_size = tuning::lane_tile_rows + 1;
  static constexpr Index sums_size = sizeof(WeightSums<Vec>) / sizeof(Vec);
  static Index factor_size(Index q) { return sums_size + q + (q - 1) * q + 1; }
  static Index fixed_size(Index q) {
    return (q + extra_tile_columns) * column_size + q * q + 4 * q + 2 * max_lanes;
  }

  static WeightSums<Vec>& sums_of(Vec* factor) { return *reinterpret_cast<WeightSums<Vec>*>(factor); }
  static Vec* sizes_of(Vec* factor) { return factor + sums_size; }
  Vec* r_of(Vec* factor) const { return sizes_of(factor) + q_; }

  Vec* clear(Vec* factor) const {
    for (Index i = 0; i < size_; ++i) factor[i] = Vec{};
    sums_of(factor).weight_min = broadcast(infinity);
    return factor;
  }

  // Where column 0 looks like an intercept, the others are measured from the first row. That rounds only
  // the differences, and spares uncentred data a refinement, which would reread all of a window's rows.
  void centre_and_weigh(Vec* factor) {
    const Vec* constant = vector_column(tile_, 0);
    if (!has_anchor_) {
      has_anchor_ = true;
      is_centred_ = any(constant[0] == 1);
      for (Index j = 1; is_centred_ && j < q_; ++j)
        anchor_[j] = constant[0] == 1 ? vector_column(tile_, j)[0] : Vec{};
    }
    if (!is_centred_) return weigh(tile_, sums_of(factor), sizes_of(factor));
    Vec* sizes = scratch_;  // the promise is in terms of the original columns
    for (Index j = 1; j < q_; ++j) {
      Vec *column = vector_column(tile_, j), size = sizes_of(factor)[j];
      const Vec shift = -anchor_[j];
      for (Index i = 0, count = tile_.height / lanes; i < count; ++i) {
        raise_to(size, magnitude(column[i]));
        column[i] = exact_multiply_add(shift, constant[i], column[i]);
      }
      sizes[j] = size;
    }
    weigh(tile_, sums_of(factor), sizes_of(factor));
    for (Index j = 1; j < q_; ++j) sizes_of(factor)[j] = sizes[j];
  }

  void update(Vec* factor, const Upcoming& upcoming) const {
    update_qr(tile_, p_, r_of(factor), q_, r_of(factor) + p_ * q_, scratch_, upcoming);
  }

  void merge(Vec* factor, Vec* other) {
    sums_of(factor).count += sums_of(other).count;
    sums_of(factor).weight_sum += sums_of(other).weight_sum;
    raise_to(sums_of(factor).weight_max, sums_of(other).weight_max);
    for (Index j = 0; j < q_; ++j) raise_to(sizes_of(factor)[j], sizes_of(other)[j]);
    r_of(factor)[p_ * q_] += r_of(other)[p_ * q_];
    for (Index start = 0; start < p_; start += tuning::lane_tile_rows) {
      const Index count = lesser(tuning::lane_tile_rows, p_ - start);
      tile_.height = lanes * count;
      for (Index j = 0; j < q_; ++j) {
        for (Index i = 0; i < count; ++i) vector_column(tile_, j)[i] = r_of(other)[(start + i) * q_ + j];
      }
      update(factor, {});
    }
  }

  const Rows& rows_;
  const Results& results_;
  const Index p_, q_, size_;
  Tile tile_;
  Vec *const anchor_, *const scratch_;
  bool has_anchor_ = false, is_centred_ = false;
};

void solve_lanes(const Rows& rows, const LaneGroup& group, const Results& results, double* work) {
  LaneSolver solver(rows, results, work);
  Vec* factor = solver.start();
  solver.add(factor, 0, rows.count, [&](Index start, const Tile& tile) {
    const auto fill = [&](const View& view, const Target& target) {
      const Index* offset = &view == &rows.x   ? group.x_offset
                            : &view == &rows.y ? group.y_offset
                                               : group.weight_offset;
      Regular addresses{{}, view.row_stride};
      for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = offset[l] + start * view.row_stride;
      gather_regular(view, addresses, target);
    };
    fill_values(rows, tile, fill);
    fill(rows.weights, target_in(tile, tile.columns, 1));
    decode_weights(rows, vector_column(tile, tile.columns), tile.height / lanes);

    // The processor's own prefetcher cannot follow several members at once. Each tile asks for its share of
    // the next group: y and the weights now, and X during the QR update.
    const auto share = [&](const Upcoming& all, Index pieces) -> Upcoming {
      const Index per_row = all.bytes / rows.count, bytes = ceil_div(per_row * (tile.height / lanes), pieces);
      return {all.data + per_row * start, pieces, bytes, bytes};
    };
    for (int i = 1; i < 3; ++i) prefetch(share(group.next[i], 1), 0);
    return share(group.next[0], rows.columns);
  });
  solver.solve(factor, Path::lanes, group.member);
}

}  // namespace
}  // namespace fastwls
