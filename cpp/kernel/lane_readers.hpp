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

// Rows are counted from the end of the lane's first window; those outside the data are absent.
class WindowReader : public LaneReader {
 public:
  WindowReader(const Rows& rows, const WindowLanes& windows) : LaneReader(rows), windows_(windows) {}

 private:
  void gather_rows(Index start, const Tile& tile) const override {
    const Index origin = windows_.first + start, span = windows_.span;
    if (origin >= 0 && origin + (lanes - 1) * span + tile.height / lanes <= rows_.count) {
      fill_tile(tile, [&](const View& view, const Target& target) {
        Regular addresses{{}, view.row_stride};
        for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = (origin + l * span) * view.row_stride;
        gather_regular(view, addresses, target);
      });
    } else {
      fill_listed(tile, [&](Index lane, Index i) {
        const Index row = origin + lane * span + i;
        return row < rows_.count ? row : -1;
      });
    }
  }

  const WindowLanes& windows_;
};

}  // namespace
}  // namespace fastwls
