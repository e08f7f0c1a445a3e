#include "factor/gram.hpp"

#include "factor/dither.hpp"
#include "factor/sparse_gram.hpp"
#include "kernel/gram_bound.hpp"
#include "rows/sparse_matrix.hpp"
#include "rows/tiles.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

void remove_dither(GramMatrix& gram) {
  for (Index i = 0; i < gram.sums.rows(); ++i) {
    for (Index j = i; j < gram.sums.columns(); ++j)
      gram.sums[i][j] *= dither.reciprocal(i < gram.columns() ? i : j) * dither.reciprocal(j);
  }
}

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

void add_tile(const Tile& tile, const ChangeOfBasis& change, GramMatrix& gram, const Upcoming& upcoming) {
  change.weigh(tile, gram.statistics, dither.factors);
  add_products(tile, gram, upcoming);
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
  if (is_sparse(rows)) return form_sparse_gram(rows, change);
  const Layout layout(rows);
  GramMatrix gram = layout.is_shared
                        ? shared_gram(rows, layout, change)
                        : reduce_chunks(
                              rows.count, layout.chunks, layout.work,
                              [&](Index begin, Index end) {
                                return gram_of_chunk(rows, begin, end, layout.tile_rows, change);
                              },
                              [](GramMatrix& into, const GramMatrix& other) { into.merge(other); });
  remove_dither(gram);
  return gram;
}

GramMatrix form_shifted_gram(const Rows& rows, ChangeOfBasis& shift) {
  const Layout layout(rows);
  if (layout.is_shared || rows.count > layout.tile_rows || is_sparse(rows))
    return form_gram(rows, shift = choose_shift(rows));
  // The only tile is its own sample.
  GramMatrix gram(rows.columns, rows.responses);
  OwnedTile tile(width_of(rows), rows.count);
  if (Index cursor = 0; tile.next(rows, cursor, rows.count))
    add_tile(tile, shift = choose_shift(rows, tile, tuning::shift_sample_rows / 2), gram, {});
  remove_dither(gram);
  return gram;
}

double gram_backward_error(const Rows& rows) {
  if (is_sparse(rows)) return gram_backward_error(sparse_gram_additions(rows), rows.columns);
  const Layout layout(rows);
  const Index lanes = kernel().lanes;
  return gram_backward_error(
      gram_additions(ceil_div(std::min(rows.count, layout.tile_rows), lanes),
                     ceil_div(rows.count, layout.chunks * layout.tile_rows), lanes * layout.chunks),
      rows.columns);
}

GramError gram_error(const Rows& rows, const RowStatistics& statistics) {
  return with_weights(gram_backward_error(rows), statistics.weight_ratio());
}

GramMatrix form_penalty_gram(const RowSource& source, const ChangeOfBasis& change, double& backward_error) {
  // As dense rows, a ridge would cost more than a sparse design and its factor together.
  std::optional<CompressedRows> compressed;
  const Rows& rows =
      is_sparse(*source.rows()) ? compressed.emplace(*source.penalty()).rows : *source.penalty();
  backward_error = std::max(backward_error, gram_backward_error(rows));
  return form_gram(rows, change);
}

bool add_penalty(RowSource& source, GramMatrix& gram, const ChangeOfBasis& shift, GramError& error) {
  if (!gram.is_in_range()) return false;
  source.learn(gram.statistics, gram.columns());
  if (!source.penalty()) return true;
  gram.merge(form_penalty_gram(source, shift, error.backward_error));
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
