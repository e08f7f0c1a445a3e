#include "stats/scores.hpp"

namespace fastwls {

Scores::Scores(const RowDescriber& describer, const Sandwiches& asked, Index member, Index stored_rows)
    : describer_(describer),
      asked_(asked),
      absorbed_leverage_(asked.absorbed_leverage.of(member, stored_rows)),
      rank_(describer.solution.rank),
      y_unit_(rescaled(1, -describer.factor.statistics.column_exponent(describer.rows.columns))),
      root_unit_(rescaled(1, -describer.factor.statistics.root_exponent())),
      typical_residual_(describer.solution.norm[0] / std::sqrt(asked.frequency
                                                                   ? describer.factor.statistics.weight_sum
                                                                   : describer.factor.statistics.count)) {}

void Scores::add_absorbed_leverage(const DescribedTile& tile) const {
  const double error =
      tuning::absorbed_leverage_error +
      tuning::kernel_backward_error * std::min(describer_.solution.condition, tuning::most_cancellation);
  double* gap = tile.one_minus_leverage();
  for (Index i = 0; i < tile.height(); ++i) {
    if (tile.weight()[i] == 0) continue;
    gap[i] -= absorbed_leverage_[tile.rows.source(i)];
    if (gap[i] < error) gap[i] = 0;
  }
}

// What weighs each row's scaled residual. Each copy of a row has a score of its own, unless a cluster or a
// period sums them, and the copies share the row's leverage equally.
Scores::PerRow Scores::residual_factors(const DescribedTile& tile) const {
  const Index height = tile.height();
  const double* weight = tile.weight();
  const bool sums_copies = asked_.clusters || asked_.times, is_series = asked_.lags > 0 || asked_.units;
  PerRow factors(height, uninitialized);
  double* __restrict factor = factors.data();
  for (Index i = 0; i < height; ++i) factor[i] = std::sqrt(weight[i]) * root_unit_;
  for (Index i = 0; asked_.frequency && i < height; ++i) {
    if (weight[i] == 0) continue;
    double& gap = tile.one_minus_leverage()[i];
    gap = (gap + (weight[i] - 1)) / weight[i];
    if (!sums_copies) factor[i] /= is_series ? weight[i] : std::sqrt(weight[i]);
  }
  return factors;
}

// The last place of y, as far as it reaches the row's own residual. Where that is most of the noise, it
// is no sign that the scores vanish.
void Scores::add_rounding(const DescribedTile& tile, PerRow factors, OwnedTile& scratch,
                          GramOfScores& sum) const {
  const double most = tuning::slight_rounding * typical_residual_,
               epsilon = describer_.rows.precision.response * y_unit_;
  for (Index i = 0; i < tile.height(); ++i)
    factors[i] =
        std::min(most, std::abs(epsilon * tile.response()[i] * tile.one_minus_leverage()[i] * factors[i]));
  scratch.height = tile.height();
  kernel().scale_rows(tile.q, factors.data(), scratch);
  sum.add(scratch);
}

void Scores::form_scores(const DescribedTile& tile, const PerRow& factors, Findings& found) const {
  const Index height = tile.height();
  const double *gap = tile.one_minus_leverage(), *factor = factors.data(), unit = y_unit_;
  double* __restrict residual = tile.residual();
  if (asked_.correction == LeverageCorrection::full) {
    for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit / gap[i] * factor[i];
  } else if (asked_.correction == LeverageCorrection::root) {
    for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit / std::sqrt(gap[i]) * factor[i];
  } else {
    for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit * factor[i];
  }
  double largest = found.largest;
  const double fitted = tuning::fitted_residual * typical_residual_,
               per_leverage = tuning::fitted_residual_per_leverage * typical_residual_;
  for (Index i = 0; i < height; ++i) {
    const double size = std::abs(residual[i]);
    const bool is_fitted = size <= fitted + per_leverage * (1 - gap[i]);
    if (gap[i] > 0 && size < largest && !is_fitted) [[likely]]
      continue;
    const bool is_present = tile.weight()[i] > 0, is_blind = is_present && gap[i] <= 0;
    found.has_fitted_row |= is_present && is_fitted && 1 - gap[i] > tuning::least_blinding_leverage;
    for (Index j = 0; is_blind && j < rank_; ++j) found.blind.push_back(column_of(tile.q, j)[i]);
    if (!is_present || (is_blind && asked_.correction != LeverageCorrection::none)) residual[i] = 0;
    if (!std::isfinite(residual[i])) residual[i] = 0, largest = HUGE_VAL;
    largest = std::max(largest, std::abs(residual[i]));
  }
  found.largest = largest;
  kernel().scale_rows(tile.q, residual, tile.q);
}

}  // namespace fastwls
