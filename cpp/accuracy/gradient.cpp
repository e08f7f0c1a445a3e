#include "accuracy/gradient.hpp"

#include "rows/tiles.hpp"
#include "support/double_double.hpp"
#include "support/float_mode.hpp"

namespace fastwls {

double reach_of(const RowStatistics& rows, Index columns, Index response, const double* coef) {
  double sum = rows.scaled_size(columns + response);
  for (Index j = 0; j < columns; ++j) sum += rows.scaled_size(j) * std::abs(coef[j]);
  return sum;
}

GradientPass::GradientPass(RowStatistics all_rows, Indices chosen_responses, Matrix high_parts,
                           Matrix low_parts)
    : Pass(high_parts.columns(), all_rows.sizes.size() - high_parts.columns()),
      statistics(std::move(all_rows)),
      chosen(std::move(chosen_responses)),
      coef(std::move(high_parts)),
      low(std::move(low_parts)) {}

Summary GradientPass::scan(const Rows& rows) const {
  const Index p = columns, width = width_of(rows), trials = chosen.size();
  const bool scaled = statistics.needs_scaling();
  Vector size(p, uninitialized), reaches(trials, uninitialized);
  for (Index j = 0; j < p; ++j) size[j] = statistics.scaled_size(j);
  for (Index i = 0; i < trials; ++i) reaches[i] = reach(i);

  const auto leaf = [&](Index begin, Index end) {
    std::optional<FlushUnderflow> flush;
    if (end - begin > tuning::unflushed_rows) flush.emplace();
    Summary sums(summary_size());
    OwnedTile tile(width, std::min(end - begin, cached_tile_rows(width)));
    for (Index cursor = begin; tile.next(rows, cursor, end);) {
      if (scaled) statistics.scale(tile);
      for (Index i = 0; i < trials; ++i) {
        double *sum = sums.data() + i * (p + 1), *sum_low = sum + sums.size() / 2;
        kernel().residual(tile, p, chosen[i], coef[i], low[i], reaches[i]);
        const Upcoming upcoming = i == 0 ? upcoming_rows(rows, tile, cursor) : Upcoming{};
        add_double_double(sum[p], sum_low[p], kernel().gradient(tile, p, size.data(), sum, sum_low, upcoming),
                          0.0);
      }
    }
    return sums;
  };
  constexpr double work_per_term = 8;  // two products, each of four instructions
  const double work =
      tuning::gram_work_factor * work_of(rows, work_per_term * static_cast<double>((p + 2) * trials));
  return reduce_chunks(
      rows.count, chunk_count(rows.count, tuning::gradient_tiles_per_chunk * cached_tile_rows(width), work),
      work, leaf, [&](Summary& into, const Summary& other) { merge(into, other); });
}

void GradientPass::merge(Summary& into, const Summary& other) const {
  for (Index i = 0, half = into.size() / 2; i < half; ++i)
    add_double_double(into[i], into[half + i], other[i], other[half + i]);
}

}  // namespace fastwls
