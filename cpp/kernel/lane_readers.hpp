// Reads the rows of a different problem into each lane of a tile.
#pragma once

#include "kernel/pack.hpp"

namespace fastwls {
namespace {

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

// The members' rows from `start` on, for a view whose rows lie a stride apart.
FASTWLS_INLINE void gather_members(const View& view, const Index* offset, Index start, const Target& target) {
  Regular addresses{{}, view.row_stride};
  for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = offset[l] + start * view.row_stride;
  gather_regular(view, addresses, target);
}

// The processor's own prefetcher cannot follow several members at once, so each tile asks for its share of
// the next group.
FASTWLS_INLINE void prefetch_share(const Upcoming& row, Index start, const Tile& tile) {
  prefetch({row.data + row.bytes * start, 1, 0, row.bytes * (tile.height / lanes)}, 0);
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
      gather_members(view, offset, start, target);
    });
    // X is prefetched while the tile is summed.
    prefetch_share(stack_.next_y, start, tile);
    prefetch_share(stack_.next_weights, start, tile);
  }

  const StackLanes& stack_;
};

// Members that each take some rows of one X and y, and have weights by position.
class TakenReader : public LaneReader {
 public:
  TakenReader(const Rows& rows, const StackLanes& stack) : LaneReader(rows), stack_(stack) {
    upcoming.data = stack.next_x.data, upcoming.bytes = stack.next_x.bytes;
    for (Index l = 0; l < lanes; ++l) shares_y_ &= stack.y_offset[l] == 0;
  }

 private:
  void gather_rows(Index start, const Tile& tile) const override {
    const Index count = tile.height / lanes;
    Vec indices[tuning::lane_tile_rows];
    Index stored[lanes * tuning::lane_tile_rows];
    gather_members(view_of(*rows_.x.taken), stack_.taken_offset, start, {indices, count, 1, 0});
    if (!locate(*rows_.x.taken, indices, count, stored)) return spoil(tile);
    if (are_scattered(stored, count, rows_.columns)) {
      touch_rows(rows_.x, rows_.columns - rows_.intercept, stored, count);
      touch_rows(rows_.y, 1, stored, count);
    }
    fill_tile(tile, [&](const View& view, const Target& target) {
      if (!view.taken) return gather_members(view, stack_.weight_offset, start, target);
      if (&view == &rows_.x || shares_y_) return gather(view, Listed{stored, view.row_stride}, target);
      Index offsets[lanes * tuning::lane_tile_rows];
      for (Index i = 0; i < tile.height; ++i)
        offsets[i] = stored[i] * view.row_stride + stack_.y_offset[i % lanes];
      gather(view, Listed{offsets, 1}, target);
    });
    prefetch_share(stack_.next_weights, start, tile);
  }

  // Invalid weights leave the members to be solved alone, which reports the index.
  static void spoil(const Tile& tile) {
    for (Index j = 0; j <= tile.columns; ++j) {
      for (Index i = 0; i < tile.height; ++i) column_of(tile, j)[i] = -1;
    }
  }

  const StackLanes& stack_;

  bool shares_y_ = true;  // no lane has a response other than the first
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

}  // namespace
}  // namespace fastwls
