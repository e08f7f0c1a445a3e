#include "factor/gram.hpp"

#include "kernel/gram_bound.hpp"
#include "rows/tiles.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

// Columns that agree in a much repeated row would make whole blocks of sums round alike, and those errors
// would add up instead of averaging out. So each column is summed in units of its own, near 1.
struct Dither {
  constexpr Dither() {
    std::uint64_t state = 1;
    for (Index j = 0; j < dither_period; ++j) {
      state = state * 6364136223846793005 + 1442695040888963407;  // Knuth's linear congruential generator
      factors[j] = 0.75 + static_cast<double>(state >> 11) * 0x1p-54, reciprocals[j] = 1 / factors[j];
    }
  }

  void remove(GramMatrix& gram) const {
    const auto reciprocal = [&](Index j) { return reciprocals[j % dither_period]; };
    for (Index i = 0; i < gram.sums.rows(); ++i) {
      for (Index j = i; j < gram.sums.columns(); ++j)
        gram.sums[i][j] *= reciprocal(i < gram.columns() ? i : j) * reciprocal(j);
    }
  }

  double factors[dither_period], reciprocals[dither_period];
};
constexpr Dither dither;

// How the rows are divided, which fixes the order of every sum.
struct Layout {
  explicit Layout(const Rows& rows)
      : tile_rows(rows.columns > tuning::narrow_gram_columns
                      ? std::min(tuning::wide_gram_rows, 2 * tuning::gram_rows_per_lane * kernel().lanes)
                      : tuning::gram_rows_per_lane * kernel().lanes),
        is_shared(rows.columns > tuning::shared_gram_columns),
        work(tuning::gram_work_factor *
             work_of(rows, static_cast<double>(width_of(rows)) * static_cast<double>(rows.columns) / 2)),
        chunks(is_shared || rows.count <= tile_rows
                   ? 1
                   : chunk_count(rows.count, tile_rows * tuning::tiles_per_chunk, work)) {}

  Index tile_rows;
  bool is_shared;
  double work;
  Index chunks;
};

// Adds the products of the weighted tile's columns from `top` on, for one panel, with those that follow them.
void add_panel(const Tile& tile, Index top, GramMatrix& gram, const Upcoming& upcoming) {
  const Index p = gram.columns(), bottom = top + tuning::gram_panel_columns;
  const bool is_last = bottom >= p, has_one_response = tile.columns == p + 1;
  kernel().cross(tile, top, is_last ? p + has_one_response : bottom, gram.sums.data(), tile.columns,
                 upcoming);
  for (Index j = p; is_last && !has_one_response && j < tile.columns; ++j) {
    Tile response = tile;
    response.data = column_of(tile, j), response.columns = 1;
    kernel().cross(response, 0, 1, gram.sums[p] + j, 0, {});
  }
}

void add_tile(const Tile& tile, const ChangeOfBasis& change, GramMatrix& gram, const Upcoming& upcoming) {
  change.weigh(tile, gram.statistics, dither.factors);
  for (Index top = 0; top < gram.columns(); top += tuning::gram_panel_columns)
    add_panel(tile, top, gram, top == 0 ? upcoming : Upcoming{});
}

GramMatrix gram_of_chunk(const Rows& rows, Index begin, Index end, Index tile_rows,
                         const ChangeOfBasis& change) {
  std::optional<FlushUnderflow> flush;
  if (end - begin > tuning::unflushed_rows) flush.emplace();
  GramMatrix gram(rows.columns, rows.responses);
  OwnedTile tile(width_of(rows), std::min(tile_rows, end - begin));
  for (Index cursor = begin; tile.next(rows, cursor, end);)
    add_tile(tile, change, gram, upcoming_rows(rows, tile, cursor));
  return gram;
}

// The threads pack a few tiles, and then each adds them all, in order, to its own panels.
GramMatrix shared_gram(const Rows& rows, const Layout& layout, const ChangeOfBasis& change) {
  const Index width = width_of(rows), slab_rows = tuning::shared_gram_tiles * layout.tile_rows;
  GramMatrix gram(rows.columns, rows.responses);
  std::vector<std::optional<OwnedTile>> tiles(tuning::shared_gram_tiles);
  std::vector<RowStatistics> statistics(tiles.size(), RowStatistics(width));
  for (Index start = 0; start < rows.count; start += slab_rows) {
    Rows slab = rows;
    slab.count = std::min(slab_rows, rows.count - start);
    const Index count = ceil_div(slab.count, layout.tile_rows);
    parallel_for(count, work_of(slab, 0), [&](Index t) {
      if (!tiles[t]) tiles[t].emplace(width, std::min(layout.tile_rows, rows.count));
      Index cursor = start + t * layout.tile_rows;
      if (tiles[t]->next(rows, cursor, std::min(rows.count, cursor + layout.tile_rows)))
        change.weigh(*tiles[t], statistics[t], dither.factors);
    });
    parallel_for(ceil_div(rows.columns, tuning::gram_panel_columns), layout.work, [&](Index panel) {
      for (Index t = 0; t < count; ++t) {
        if (tiles[t]->height > 0) add_panel(*tiles[t], panel * tuning::gram_panel_columns, gram, {});
      }
    });
  }
  for (const RowStatistics& part : statistics) gram.statistics.merge(part);
  return gram;
}

}  // namespace

GramMatrix form_gram(const Rows& rows, const ChangeOfBasis& change) {
  const Layout layout(rows);
  GramMatrix gram = layout.is_shared
                        ? shared_gram(rows, layout, change)
                        : reduce_chunks(
                              rows.count, layout.chunks, layout.work,
                              [&](Index begin, Index end) {
                                return gram_of_chunk(rows, begin, end, layout.tile_rows, change);
                              },
                              [](GramMatrix& into, const GramMatrix& other) { into.merge(other); });
  dither.remove(gram);
  return gram;
}

GramMatrix form_shifted_gram(const Rows& rows, ChangeOfBasis& shift) {
  const Layout layout(rows);
  if (layout.is_shared || rows.count > layout.tile_rows) return form_gram(rows, shift = choose_shift(rows));
  // The only tile is its own sample.
  GramMatrix gram(rows.columns, rows.responses);
  OwnedTile tile(width_of(rows), rows.count);
  if (Index cursor = 0; tile.next(rows, cursor, rows.count))
    add_tile(tile, shift = choose_shift(rows, tile, tuning::shift_sample_rows / 2), gram, {});
  dither.remove(gram);
  return gram;
}

double gram_backward_error(const Rows& rows) {
  const Layout layout(rows);
  // Down a lane, over a chunk's tiles, and in the trees over lanes and over chunks.
  const Index lanes = kernel().lanes;
  return gram_backward_error(ceil_div(std::min(rows.count, layout.tile_rows), lanes) +
                                 ceil_div(rows.count, layout.chunks * layout.tile_rows) +
                                 std::bit_width(static_cast<std::uint64_t>(lanes * layout.chunks)),
                             rows.columns);
}

// A row so light that it is lost beside an earlier one is lost from every sum, and each addition then errs by
// a whole roundoff of the total.
GramError gram_error(const Rows& rows, const RowStatistics& statistics) {
  const bool are_independent = statistics.weight_ratio() < tuning::absorbed_weights;
  return {(are_independent ? 1 : 2) * gram_backward_error(rows), are_independent};
}

bool GramMatrix::is_in_range() const {
  bool sound = statistics.count > 0 && !statistics.needs_scaling();
  for (Index j = 0; j < sums.columns(); ++j) {
    sound &= squared_length(j) < 1 / tuning::tiny_squares &&
             is_above_underflow(squared_length(j), statistics.sizes[j], statistics.weight_min);
  }
  return sound;
}

void GramMatrix::merge(const GramMatrix& other) {
  statistics.merge(other.statistics);
  for (Index i = 0; i < sums.rows(); ++i) add_multiple(sums[i] + i, 1, other.sums[i] + i, sums.columns() - i);
}

bool add_penalty(RowSource& source, GramMatrix& gram, const ChangeOfBasis& shift, GramError& error) {
  if (!gram.is_in_range()) return false;
  source.learn(gram.statistics, gram.columns());
  if (!source.penalty()) return true;
  gram.merge(form_gram(*source.penalty(), shift));
  error.backward_error = std::max(error.backward_error, gram_backward_error(*source.penalty()));
  return gram.is_in_range();
}

std::optional<QrFactor> cholesky_factor(const GramMatrix& gram, bool skips) {
  const Index p = gram.columns(), width = gram.sums.columns();
  QrFactor factor(p, width - p);
  factor.statistics = gram.statistics;
  for (Index i = 0; i < p; ++i) {
    if (!std::isfinite(gram.sums[i][i])) return {};
    std::copy(gram.sums[i] + i, gram.sums[i] + width, factor.row(i) + i);
  }
  Vector floors(skips ? p : 0, uninitialized);
  for (Index j = 0; j < floors.size(); ++j) floors[j] = tuning::suspect_pivot * gram.squared_length(j);
  if (!factor_definite(factor.row(0), p, width, skips ? floors.data() : nullptr)) return {};
  for (Index c = 0; c < width - p; ++c)
    factor.squares()[c] = std::max(0.0, gram.squared_length(p + c) - factor.explained(c));
  return factor;
}

}  // namespace fastwls
