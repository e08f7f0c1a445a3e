// The shape of every pass over the rows: tiles within a chunk, chunks across threads, merges in pairs.
#pragma once

#include <atomic>
#include <bit>
#include <optional>
#include <vector>

#include "kernel/kernel.hpp"
#include "rows/views.hpp"
#include "support/buffer.hpp"
#include "support/errors.hpp"
#include "support/threads.hpp"

namespace fastwls {

// Rows in a tile of about `doubles` values.
inline Index tile_rows(Index doubles, Index columns) {
  return std::clamp<Index>(doubles / std::max<Index>(columns, 1) / max_lanes * max_lanes,
                           tuning::least_tile_rows, tuning::rows_per_lane * kernel().lanes);
}

// For a pass that sweeps the tile a few times, which wants the first-level cache.
inline Index cached_tile_rows(Index columns) { return tile_rows(tuning::cached_doubles, columns); }

// For a QR update, whose panels need only half a second-level cache.
inline Index qr_tile_rows(Index columns) { return tile_rows(tuning::second_level_doubles, columns); }

// out's columns := the tile's design columns times the leading columns of the square `factors`.
void transform_tile(const Tile& tile, const Matrix& factors, const Tile& out);

// Adds a sparse design's entries to a tile in which Kernel::read has left zeros for them.
void expand_sparse_rows(const Rows& rows, const Tile& tile);

// Kernel::read, for any design.
inline bool read_tile(const Rows& rows, Index& cursor, Index end, Tile& tile) {
  if (!kernel().read(rows, cursor, end, tile)) return false;
  tile.is_sparse = is_sparse(rows);
  if (tile.is_sparse) expand_sparse_rows(rows, tile);
  return true;
}

// The cost of a pass in parallel_for's units, given what it spends on each row beyond reading it.
inline double work_of(const Rows& rows, double per_row) {
  return static_cast<double>(rows.count) *
         (per_row + tuning::work_per_value * static_cast<double>(width_of(rows) + 2));
}

// A tile with its storage, and `spare` doubles after it.
class OwnedTile : public Tile {
 public:
  OwnedTile(Index width, Index rows, Index spare = 0)
      : OwnedTile(width, round_up(std::max<Index>(rows, 1), max_lanes), spare, 0) {}
  OwnedTile(const OwnedTile&) = delete;

  double* spare() const { return column_of(*this, columns + extra_tile_columns); }
  Index source(Index i) const { return listed ? sources[i] : first + i; }

  // Reads on from `cursor` until some row is present. Returns false at `end`.
  bool next(const Rows& rows, Index& cursor, Index end) {
    for (height = 0; height == 0 && cursor < end;) {
      if (!read_tile(rows, cursor, end, *this)) throw InvalidValue();
    }
    return height > 0;
  }

 private:
  OwnedTile(Index width, Index rows, Index spare, int)
      : values_(area(tile_stride(rows), width + extra_tile_columns) + spare),
        sources_(rows + max_lanes, uninitialized) {
    static_cast<Tile&>(*this) = {values_.data(), tile_stride(rows), width, rows, 0, sources_.data(), 0,
                                 false};
  }

  Workspace values_;
  Buffer<Index, (tuning::rows_per_lane + 1) * max_lanes> sources_;
};

// The next tile's part of X, as one piece for each column, to prefetch while this one is worked on.
inline Upcoming upcoming_rows(const Rows& rows, const Tile& tile, Index cursor) {
  const Index count = std::min(tile.capacity, rows.count - cursor), stored = rows.columns - rows.intercept;
  if (tile.listed || count == 0 || stored == 0) return {};
  const char* data = rows.x.data + cursor * rows.x.row_stride;
  const Index across = rows.x.column_stride, down = rows.x.row_stride;
  if (down > 0 && down <= 16) return {data, stored, across, stored == 1 || across >= down ? count * down : 0};
  if (down <= 0 || down > 16 * stored) return {};
  const Index piece = round_up(ceil_div(count * down, stored), 64);
  return {data, stored, piece, piece};
}

// Chunks are equal and a power of two in number, so the merges form a perfect tree that the shape alone
// fixes. A problem worth sharing between threads gets several, however short it is.
inline Index chunk_count(Index rows, Index longest, double work) {
  const double shared =
      std::min({work / tuning::work_per_thread, static_cast<double>(tuning::most_short_chunks),
                static_cast<double>(rows / tuning::least_tile_rows)});
  if (rows <= longest && shared < 2) return 1;
  return static_cast<Index>(std::max(std::bit_ceil<std::uint64_t>(ceil_div(rows, longest)),
                                     std::bit_floor(static_cast<std::uint64_t>(shared))));
}

// Returns the merge of leaf(begin, end) over `chunks` parts of [0, rows). merge(a, b) updates a, which holds
// the earlier rows. Zero `work` keeps everything on the calling thread.
template <class Leaf, class Merge>
auto reduce_chunks(Index rows, Index chunks, double work, const Leaf& leaf, const Merge& merge) {
  using Partial = decltype(leaf(0, 0));
  if (chunks == 1) return leaf(0, rows);
  const Index length = round_up(ceil_div(rows, chunks), max_lanes);
  const auto subtree = [&](const auto& self, Index first, Index count) -> Partial {
    if (count == 1) {
      check_interrupt();
      return leaf(std::min(rows, first * length), std::min(rows, (first + 1) * length));
    }
    Partial partial = self(self, first, count / 2);
    merge(partial, self(self, first + count / 2, count / 2));
    return partial;
  };

  const Index tasks = std::min<Index>(chunks, tuning::most_tasks);
  std::vector<std::optional<Partial>> partials(tasks);
  std::vector<std::atomic<int>> arrivals(tasks);  // at the merge whose right half starts at this task
  parallel_for(tasks, work, [&](Index task) {
    partials[task] = subtree(subtree, task * (chunks / tasks), chunks / tasks);
    // Whichever half finishes last merges the two, and climbs on.
    for (Index half = 1; half < tasks; half *= 2) {
      task -= task % (2 * half);
      if (arrivals[task + half]++ == 0) return;
      merge(*partials[task], *partials[task + half]);
      partials[task + half].reset();
    }
  });
  return Partial(std::move(*partials[0]));
}

}  // namespace fastwls
