#include "rows/panels.hpp"

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// Columns [first, first + count) of the design, with no response.
Rows some_columns(Rows rows, Index first, Index count) {
  const Index skipped = first > 0 ? first - rows.intercept : 0;
  rows.x.data += skipped * rows.x.column_stride, rows.sparse.first_column += skipped;
  rows.intercept &= first == 0 && count > 0;
  rows.columns = count;
  return rows;
}

}  // namespace

Indices Panels::read_present_rows(const Rows& rows) {
  // Only a missing value lets X say which rows are present.
  const Rows deciding = rows.drop_missing ? rows : some_columns(rows, 0, 0);
  OwnedTile tile(width_of(deciding), max_lanes);
  Indices present(rows.count, uninitialized);
  weights = Vector(rows.count, uninitialized);
  y = Matrix(rows.responses, rows.count);
  Index count = 0;
  for (Index cursor = 0; tile.next(deciding, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] == 0) continue;
      for (Index c = 0; c < rows.responses; ++c) {
        y[c][count] = column_of(tile, deciding.columns + c)[i];
        if (!std::isfinite(y[c][count])) throw InvalidValue();
        statistics.sizes[columns_ + c] = std::max(statistics.sizes[columns_ + c], std::abs(y[c][count]));
      }
      weights[count] = weights_of(tile)[i], present[count++] = tile.source(i);
    }
  }
  for (Index c = 0; c < rows.responses; ++c) {
    for (Index i = 0; i < count; ++i) y[c][i] = rescaled(y[c][i], -statistics.column_exponent(columns_ + c));
  }
  weights.shrink(count), present.shrink(count);
  return present;
}

Panels::Panels(const Rows& rows) : statistics(width_of(rows)), columns_(rows.columns) {
  const Indices present = read_present_rows(rows);
  if (present.size() == 0) return;
  Rows design = some_responses(rows, 0, 0);
  design.weights = all_ones(), design.sigma = design.drop_missing = false;
  if (present.size() < rows.count || rows.order) design.order = present.data(), design.count = present.size();

  constexpr Index most = tuning::dual_panel_columns, beside = 1 + extra_tile_columns;
  const Index capacity = round_up(design.count, max_lanes), stride = tile_stride(capacity);
  values_ = Workspace(area(stride, columns_ + ceil_div(columns_, most) * beside));
  for (Index first = 0; first < columns_; first += most) {
    tiles_.push_back({values_.data() + first / most * (most + beside) * stride, stride,
                      std::min(most, columns_ - first) + 1, capacity, round_up(design.count, kernel().lanes),
                      nullptr, 0, false});
  }
  each(tuning::work_per_value, [&](Index, Tile tile, Index first, Index count) {
    Indices sources(capacity + max_lanes, uninitialized);
    tile.sources = sources.data();
    Index cursor = 0;
    read_tile(some_columns(design, first, count), cursor, design.count, tile);
    std::fill_n(column_of(tile, count), tile.height, 0.0);
    RowStatistics own(tile.columns);
    own.weigh(tile);
    if (!std::ranges::all_of(own.sizes, [](double size) { return std::isfinite(size); }))
      throw InvalidValue();
    if (own.needs_scaling()) own.scale(tile);
    std::copy_n(own.sizes.data(), count, statistics.sizes.data() + first);
  });
}

}  // namespace fastwls
