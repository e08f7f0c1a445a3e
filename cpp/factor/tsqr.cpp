#include "factor/tsqr.hpp"

#include "kernel/error_bound.hpp"
#include "rows/tiles.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

struct Chunk {
  const Rows& rows;
  Index begin, end;
  const QrOptions& options;
  const RowStatistics* scaling;  // null for none

  // Calls use(tile, cursor) on each weighted tile of up to `height` rows, once `statistics` has counted it.
  template <class Use>
  void each_tile(Index height, RowStatistics& statistics, const Use& use) const {
    OwnedTile tile(width_of(rows), height, 2 * (width_of(rows) + max_lanes));
    for (Index cursor = begin; tile.next(rows, cursor, end);) {
      for (Index i = 0; options.unweighted && i < tile.height; ++i)
        weights_of(tile)[i] = weights_of(tile)[i] > 0;
      if (scaling) scaling->scale(tile);
      statistics.weigh(tile, scaling ? Shift<double>{} : options.shift);
      if (options.log_weights) statistics.log_weight_sum += kernel().sum_log_weights(tile);
      use(tile, cursor);
    }
  }
};

QrFactor factor_with_kernel(const Chunk& chunk) {
  const Rows& rows = chunk.rows;
  const Index count = chunk.end - chunk.begin;
  std::optional<FlushUnderflow> flush;
  if (count > tuning::unflushed_rows) flush.emplace();
  QrFactor factor(rows.columns, rows.responses);
  const Index height = count > tuning::least_tile_rows
                           ? ceil_div(count, ceil_div(count, qr_tile_rows(factor.width())))
                           : count;
  chunk.each_tile(height, factor.statistics, [&](const OwnedTile& tile, Index cursor) {
    kernel().update_qr(tile, 0, rows.columns, factor.row(0), tile.spare(), upcoming_rows(rows, tile, cursor));
  });
  return factor;
}

// This and the next take the whole chunk as one tile.
QrFactor factor_with_lapack(const Chunk& chunk) {
  const Index p = chunk.rows.columns;
  QrFactor factor(p, chunk.rows.responses);
  chunk.each_tile(chunk.end - chunk.begin, factor.statistics, [&](const Tile& tile, Index) {
    const Index top = std::min(p, tile.height);
    lapack::factor({tile.data, tile.height, tile.columns, tile.stride}, p);
    for (Index j = 0; j < tile.columns; ++j) {
      for (Index i = 0; i < std::min(top, j + 1); ++i) factor.row(i)[j] = column_of(tile, j)[i];
      if (j >= p) factor.squares()[j - p] = squared_length(tile.height - top, column_of(tile, j) + top);
    }
  });
  return factor;
}

ReducedRows copy_chunk(const Chunk& chunk) {
  constexpr Index block = 64;  // of columns, which keeps both sides of the transposition in cache
  RowStatistics statistics(width_of(chunk.rows));
  ReducedRows kept(chunk.rows.columns, chunk.rows.responses, 0);
  chunk.each_tile(chunk.end - chunk.begin, statistics, [&](const Tile& tile, Index) {
    kept = ReducedRows(kept.columns(), kept.responses(), statistics.nobs());
    for (Index first = 0; first < tile.columns; first += block) {
      for (Index i = 0, out = 0; i < tile.height; ++i) {
        if (weights_of(tile)[i] == 0) continue;
        for (Index j = first; j < std::min(tile.columns, first + block); ++j)
          kept.row(out)[j] = column_of(tile, j)[i];
        ++out;
      }
    }
  });
  kept.statistics = std::move(statistics);
  return kept;
}

// Reducing first and asking afterwards whether it needed scaling costs ordinary data nothing.
template <class Reduce>
auto reduce_with_scaling(Chunk chunk, const Reduce& reduce) {
  auto reduced = reduce(chunk);
  if (reduced.statistics.needs_scaling()) [[unlikely]] {
    RowStatistics unscaled = reduced.statistics;
    if (std::ranges::any_of(unscaled.sizes, [](double size) { return std::isinf(size); }))
      throw InvalidValue();
    chunk.scaling = &unscaled;
    reduced = reduce(chunk);
    unscaled.weight_sum = reduced.statistics.weight_sum;
    reduced.statistics = std::move(unscaled);
  }
  return reduced;
}

}  // namespace

QrFactor tsqr(const Rows& rows, const QrOptions& options) {
  const Index p = rows.columns, width = width_of(rows);
  const bool lapack = factors_with_lapack(p, options.lapack);
  const double work =
      lapack ? 0 : work_of(rows, static_cast<double>(p) * static_cast<double>(width + rows.responses));
  const Index longest = lapack ? lapack_chunk_rows(p) : tuning::tiles_per_chunk * qr_tile_rows(width);
  QrFactor factor = reduce_chunks(
      rows.count, chunk_count(rows.count, longest, rows.count > tuning::split_rows_per_column * p ? work : 0),
      work,
      [&](Index begin, Index end) {
        return reduce_with_scaling({rows, begin, end, options, nullptr},
                                   lapack ? factor_with_lapack : factor_with_kernel);
      },
      [&](QrFactor& into, const QrFactor& other) { into.merge(other, options.lapack); });
  if (!factor.is_finite()) throw InvalidValue();
  return factor;
}

ReducedRows copy_weighted_rows(const Rows& rows, const QrOptions& options) {
  ReducedRows kept = reduce_with_scaling({rows, 0, rows.count, options, nullptr}, copy_chunk);
  if (!kept.is_finite()) throw InvalidValue();
  return kept;
}

QrFactor add_penalty(RowSource& source, QrFactor data, const Shift<double>& shift) {
  source.learn(data.statistics, data.columns());
  if (!source.penalty()) return data;
  // With the penalty on top, a heavy one does not drown the small coefficients that it leaves.
  QrFactor both = tsqr(*source.penalty(), {.lapack = source.prefers_lapack(), .shift = shift});
  both.merge(data, source.prefers_lapack());
  return both;
}

ReducedRows reduce_unweighted(const RowSource& source, Index columns, Index responses) {
  const QrOptions options{.lapack = source.prefers_lapack(), .unweighted = true};
  const auto with_penalty = [&](QrFactor data) {
    if (source.penalty()) data.merge(tsqr(*source.penalty(), options), options.lapack);
    return data;
  };
  if (!source.can_reread()) return with_penalty({columns, responses, *source.kept_unweighted()});
  if (!source.rows())
    return with_penalty({columns, responses, source.scan_data(UnweightedQrPass(columns, responses))});
  Rows given = *source.rows();
  if (source.is_whitened()) given.x = given.unwhitened;
  if (given.count < columns && !source.penalty()) return copy_weighted_rows(given, options);
  return with_penalty(tsqr(given, options));
}

QrFactor select_columns(const ReducedRows& whole, std::span<const Index> columns,
                        std::span<const Index> responses) {
  const Index p = std::ssize(columns), k = std::ssize(responses);
  const auto source = [&](Index j) { return j < p ? columns[j] : responses[j - p]; };
  Matrix chosen(whole.height(), p + k, uninitialized);
  for (Index i = 0; i < whole.height(); ++i) {
    for (Index j = 0; j < p + k; ++j) chosen[i][j] = whole.row(i)[source(j)];
  }
  QrFactor result = tsqr(rows_of(chosen.data(), whole.height(), p, k), {});

  // That chose a scaling of its own for the already scaled values. Undo it, and keep ours.
  result.rescale(RowStatistics(p + k));
  static_cast<WeightSums<double>&>(result.statistics) = whole.statistics;
  for (Index j = 0; j < p + k; ++j) {
    result.statistics.sizes[j] = whole.statistics.sizes[source(j)];
    if (source(j) >= whole.columns()) result.squares()[j - p] += whole.squares()[source(j) - whole.columns()];
  }
  return result;
}

Summary UnweightedQrPass::scan(const Rows& rows) const { return tsqr(rows, {.unweighted = true}).summary(); }

void UnweightedQrPass::merge(Summary& into, const Summary& other) const {
  QrFactor both(columns, responses, into);
  both.merge(QrFactor(columns, responses, other));
  into = both.summary();
}

}  // namespace fastwls
