#include "factor/gram.hpp"

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

constexpr Index gram_tile_rows = 256;
constexpr Index panel_columns = 96;  // of a tile: a fifth of a typical second-level cache

// Beyond this width the threads share one matrix, a panel each, instead of keeping one apiece.
constexpr Index shared_gram_columns = 400;

Index longest_chunk(const Rows& rows) {
  return rows.columns > shared_gram_columns ? std::max<Index>(rows.count, 1)
                                            : gram_tile_rows * tuning::tiles_per_chunk;
}

double work_of_gram(Index count, const Rows& rows) {
  return static_cast<double>(count) * static_cast<double>(width_of(rows)) *
         static_cast<double>(rows.columns / 2 + 24);
}

// Packs `slab` tiles at a time, and adds them to the matrix in order.
GramMatrix gram_of_chunk(const Rows& rows, Index begin, Index end, Index slab) {
  const Index width = width_of(rows);
  GramMatrix gram(rows.columns, rows.responses);
  std::vector<std::optional<OwnedTile>> tiles(slab);
  std::vector<RowStatistics> statistics(slab, RowStatistics(width));
  for (Index start = begin; start < end; start += slab * gram_tile_rows) {
    const Index stop = std::min(end, start + slab * gram_tile_rows),
                count = ceil_div(stop - start, gram_tile_rows);
    parallel_for(count, 24.0 * static_cast<double>((stop - start) * width), [&](Index t) {
      if (!tiles[t]) tiles[t].emplace(width, gram_tile_rows);
      Index cursor = start + t * gram_tile_rows;
      if (tiles[t]->next(rows, cursor, std::min(stop, cursor + gram_tile_rows)))
        statistics[t].weigh(*tiles[t]);
    });
    parallel_for(ceil_div(rows.columns, panel_columns), work_of_gram(stop - start, rows), [&](Index panel) {
      const Index top = panel * panel_columns;
      for (Index t = 0; t < count; ++t) {
        if (tiles[t]->height > 0)
          kernel().cross(*tiles[t], top, std::min(rows.columns, top + panel_columns), gram.sums.data(),
                         width);
      }
    });
  }
  for (const RowStatistics& part : statistics) gram.statistics.merge(part);
  return gram;
}

}  // namespace

GramMatrix form_gram(const Rows& rows) {
  const bool shared = rows.columns > shared_gram_columns;
  const double work = shared ? 0 : work_of_gram(rows.count, rows);
  return reduce_chunks(
      rows.count, chunk_count(rows.count, longest_chunk(rows), rows.count > 2 * gram_tile_rows ? work : 0),
      work, [&](Index begin, Index end) { return gram_of_chunk(rows, begin, end, shared ? 4 : 1); },
      [](GramMatrix& into, const GramMatrix& other) { into.merge(other); });
}

Index gram_additions(const Rows& rows) {
  // Within a tile, over a chunk's tiles, and up the tree of merges.
  return gram_tile_rows / kernel().lanes + longest_chunk(rows) / gram_tile_rows +
         std::numeric_limits<std::uint64_t>::digits;
}

void GramMatrix::merge(const GramMatrix& other) {
  statistics.merge(other.statistics);
  for (Index i = 0; i < sums.rows(); ++i) {
    for (Index j = i; j < sums.columns(); ++j) sums[i][j] += other.sums[i][j];
  }
}

std::optional<QrFactor> cholesky_factor(const GramMatrix& gram) {
  const Index p = gram.sums.rows(), width = gram.sums.columns();
  QrFactor factor(p, width - p);
  factor.statistics = gram.statistics;
  for (Index i = 0; i < p; ++i) {
    if (!std::isfinite(gram.sums[i][i])) return {};
    std::copy(gram.sums[i] + i, gram.sums[i] + width, factor.row(i) + i);
  }
  if (!factor_definite(factor.row(0), p, width)) return {};
  return factor;
}

}  // namespace fastwls
