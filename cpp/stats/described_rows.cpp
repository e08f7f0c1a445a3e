#include "stats/described_rows.hpp"

#include "accuracy/gradient.hpp"
#include "accuracy/multiprecision.hpp"
#include "accuracy/thin_q.hpp"

namespace fastwls {

RowDescriber::RowDescriber(const Rows& all, const ReducedRows& reduced, const Solution& solved,
                           bool for_scores)
    : rows(all),
      factor(reduced),
      solution(solved),
      tile_height(cached_tile_rows(2 * rows.columns)),
      is_stiff(for_scores && factor.statistics.weight_ratio() > tuning::stiff_weights),
      low_(solution.low.rows() ? Vector(solution.low[0], rows.columns) : Vector(rows.columns)),
      sensitivity_(rows.columns),
      reach_(reach_of(factor.statistics, rows.columns, 0, solution.coef[0])) {
  for (Index j = 0; solution.multiprecision && j < rows.columns; ++j)
    sensitivity_[j] = length_of(solution.cov_factor[j], solution.rank);
}

RowDescriber RowDescriber::reading(const Rows& listed) const {
  RowDescriber other(listed, factor, solution, is_stiff);
  other.interpolated_below = interpolated_below, other.lost_below = lost_below;
  other.most_cancellation = most_cancellation;
  return other;
}

double RowDescriber::work() const {
  return work_of(rows, static_cast<double>(rows.columns * (rows.columns + 16)) *
                           (solution.multiprecision ? tuning::multiprecision_row_cost : 1));
}

Index RowDescriber::chunks() const {
  return chunk_count(
      rows.count,
      std::max(tuning::tiles_per_chunk * tile_height, tuning::split_rows_per_column * rows.columns), work());
}

bool RowDescriber::describe_next(DescribedTile& tile, Index& cursor, Index end) const {
  Index start = cursor;
  if (!tile.rows.next(rows, cursor, end)) return false;
  describe_in_doubles(tile);
  if (!solution.multiprecision) return true;
  tile.rows.next(rows, start, end);  // the same rows again, unscaled
  for (Index i = 0; i < tile.height(); ++i) {
    if (tile.weight()[i] > 0 && !doubles_serve(tile, i)) describe_in_multiprecision(tile, i);
  }
  check_interrupt();
  return true;
}

void RowDescriber::describe_in_doubles(DescribedTile& tile) const {
  const RowStatistics& statistics = factor.statistics;
  const Index p = rows.columns, height = tile.q.height = tile.height();
  std::copy_n(weights_of(tile.rows), height, tile.weight());
  std::copy_n(column_of(tile.rows, p), height, tile.response());
  const bool scaled = statistics.needs_scaling();
  if (scaled) statistics.scale(tile.rows);
  kernel().residual(tile.rows, p, 0, solution.coef[0], low_.data(), reach_);
  std::copy_n(column_of(tile.rows, p + 2), height, tile.residual());
  for (Index i = 0; scaled && i < height; ++i)
    tile.residual()[i] = rescaled(tile.residual()[i], statistics.column_exponent(p));

  write_thin_q(solution, tile.rows, tile.q);
  kernel().one_minus_squares(tile.q, tile.one_minus_leverage());
}

// They fail a row where its products with F cancel, where its leverage is near 1, or where its weight
// magnifies the rounding of its residual.
bool RowDescriber::doubles_serve(const DescribedTile& tile, Index i) const {
  const RowStatistics& statistics = factor.statistics;
  const double root = rescaled(std::sqrt(tile.weight()[i]), -statistics.root_exponent());
  double terms = 0;
  for (Index j = 0; j < rows.columns; ++j)
    terms += rescaled(std::abs(column_of(tile.rows, j)[i]), -statistics.column_exponent(j)) * sensitivity_[j];
  return root * terms < most_cancellation && tile.one_minus_leverage()[i] > tuning::leverage_gap &&
         root * reach_ <= tuning::most_reach * solution.norm[0];
}

void RowDescriber::describe_in_multiprecision(const DescribedTile& tile, Index i) const {
  Vector values(solution.rank, uninitialized);
  tile.residual()[i] =
      solution.multiprecision->describe_row(tile.rows, i, values.data(), tile.one_minus_leverage()[i]);
  for (Index j = 0; j < solution.rank; ++j) column_of(tile.q, j)[i] = values[j];
}

void RowDescriber::round_leverages(const DescribedTile& tile, HighLeverages& high) const {
  double* gaps = tile.one_minus_leverage();
  double least = high.least_gap;
  for (Index i = 0, height = tile.height(); i < height; ++i) {
    if (gaps[i] >= std::max(least, lost_below) || tile.weight()[i] == 0) continue;
    if (gaps[i] < interpolated_below) {
      high.rows.push_back(tile.rows.source(i));
      gaps[i] = tile.residual()[i] = 0;
    } else {
      least = std::min(least, gaps[i]);
      if (gaps[i] < lost_below) gaps[i] = 0;
    }
  }
  high.least_gap = least;
}

}  // namespace fastwls
