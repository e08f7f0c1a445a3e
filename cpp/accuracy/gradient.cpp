#include "accuracy/gradient.hpp"

#include "rows/sparse_block.hpp"
#include "support/double_double.hpp"
#include "support/float_mode.hpp"

namespace fastwls {

namespace {

// Their error grows with the square of this, and stays within half of what refine.cpp allows for.
constexpr Index unnormalised_terms = 32;

// Adds the entries' part of X'W r, given the W r that Kernel::gradient has left in the tile. A few neighbours
// in one column are first summed without normalising, which would make each wait for the one before.
void add_sparse_gradient(const SparseBlock& block, double* __restrict sum, double* __restrict sum_low) {
  const Tile& tile = block.tile;
  const double *force = column_of(tile, tile.columns + 1), *force_low = column_of(tile, tile.columns + 2);
  const auto term = [&](const SparseBlock::Entry& entry) {
    const double value = entry.value, product = value * force[entry.row];
    return std::pair(product, product_error(value, force[entry.row], product) + value * force_low[entry.row]);
  };
  for (const SparseBlock::Entry *entry = block.entries.data(), *end = entry + block.entries.size();
       entry < end;) {
    const Index j = entry->column;
    auto [high, low] = term(*entry++);
    for (Index count = 1; entry < end && entry->column == j && count < unnormalised_terms; ++count) {
      const auto [product, product_low] = term(*entry++);
      double error;
      two_sum(high, product, high, error);
      low += error + product_low;
    }
    add_double_double(sum[j], sum_low[j], high, low);
  }
}

}  // namespace

double reach_of(const RowStatistics& rows, Index columns, Index response, const double* coef) {
  double sum = rows.scaled_size(columns + response);
  for (Index j = 0; j < columns; ++j) sum += rows.scaled_size(j) * std::abs(coef[j]);
  return sum;
}

// A sum in kernel/residual.hpp is off by a small multiple of roundoff^2 times its offset, for each term.
// A residual has p + 2 terms and an offset in proportion to the reach. A lane's part of g[j] has up to
// `terms`, and over all tiles its offsets come to size[j] * sum(w |r|) <= size[j] * sqrt(weight_sum) |r|.
GradientRounding::GradientRounding(double weight_sum, Index columns, double reach, double residual_norm) {
  constexpr double terms = 64;
  static_assert(tuning::rows_per_lane + max_lanes <= terms);
  const double per_term = tuning::kernel_backward_error * unit_roundoff * std::sqrt(weight_sum);
  residual = per_term * static_cast<double>(columns + 2) * reach, gradient = per_term * terms * residual_norm;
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
  if (is_sparse(rows) && !scaled) return scan_sparse(rows);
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
        const double squares =
            kernel().gradient(tile, needs_gradient ? p : 0, size.data(), sum, sum_low, upcoming);
        add_double_double(sum[p], sum_low[p], squares, 0.0);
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

// Each block's sums start from zero, so that none has more terms than refine.cpp allows for.
Summary GradientPass::scan_sparse(const Rows& rows) const {
  const Index p = columns, trials = chosen.size();
  const ColumnSplit split(rows, {}, chosen);
  const Index dense = needs_gradient ? split.dense_count : 0;
  const Vector size = split.of_design(statistics.sizes.data());
  std::vector<SplitCoefficients> split_coef;
  for (Index i = 0; i < trials; ++i) split_coef.emplace_back(rows, split, coef[i], low[i], reach(i));

  const auto add_block = [&](SparseBlock& block, Index trial, double* sum, double* sum_low) {
    block.residual(p + chosen[trial], split_coef[trial]);
    Vector own(dense), own_low(dense);
    block.each_part([&](const Tile& part) {
      add_double_double(sum[p], sum_low[p],
                        kernel().gradient(part, dense, size.data(), own.data(), own_low.data(), {}), 0.0);
    });
    if (!needs_gradient) return;
    Vector part(p), part_low(p);
    for (Index s = 0; s < dense; ++s) part[split.held[s]] = own[s], part_low[split.held[s]] = own_low[s];
    add_sparse_gradient(block, part.data(), part_low.data());
    for (Index j = 0; j < p; ++j) add_double_double(sum[j], sum_low[j], part[j], part_low[j]);
  };
  const auto leaf = [&](Index begin, Index end) {
    const FlushUnderflow flush;
    Summary sums(summary_size());
    SparseBlock block(rows, split);
    for (Index cursor = begin; block.next(cursor, end);) {
      for (Index i = 0; i < trials; ++i)
        add_block(block, i, sums.data() + i * (p + 1), sums.data() + (trials + i) * (p + 1));
    }
    return sums;
  };
  const double work = sparse_work(rows) * static_cast<double>(trials);
  return reduce_chunks(
      rows.count, chunk_count(rows.count, tuning::gradient_tiles_per_chunk * sparse_block_rows(rows), work),
      work, leaf, [&](Summary& into, const Summary& other) { merge(into, other); });
}

void GradientPass::merge(Summary& into, const Summary& other) const {
  for (Index i = 0, half = into.size() / 2; i < half; ++i)
    add_double_double(into[i], into[half + i], other[i], other[half + i]);
}

}  // namespace fastwls
