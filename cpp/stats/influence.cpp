#include "stats/influence.hpp"

#include "accuracy/gradient.hpp"
#include "accuracy/multiprecision.hpp"
#include "accuracy/thin_q.hpp"
#include "rank/basis.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

class RowDescriber {
 public:
  RowDescriber(const Rows& rows, const ReducedRows& factor, const Solution& solution, const Results& results,
               Index member)
      : rows_(rows),
        solution_(solution),
        statistics_(factor.statistics),
        n_(rows.count),
        p_(rows.columns),
        low_(solution.low.rows() ? Vector(solution.low[0], p_) : Vector(p_)),
        sensitivity_(p_),
        reach_(reach_of(statistics_, p_, 0, solution.coef[0])),
        residual(results.residual + member * n_),
        one_minus_leverage(results.one_minus_leverage + member * n_),
        basis(results.detail >= Detail::basis ? results.basis + member * p_ * n_ : nullptr),
        is_stiff(basis && statistics_.weight_ratio() > tuning::stiff_weights) {
    for (Index j = 0; solution.multiprecision && j < p_; ++j)
      sensitivity_[j] = length_of(solution.cov_factor[j], solution.rank);
  }

  void run() const {
    const Index height = std::min(n_, cached_tile_rows(2 * p_)), chunk = tuning::tiles_per_chunk * height;
    const double work = work_of(rows_, static_cast<double>(p_ * (p_ + 16)) *
                                           (solution_.multiprecision ? tuning::multiprecision_row_cost : 1));
    parallel_for(ceil_div(n_, chunk), work, [&](Index task) {
      const Index end = std::min(n_, (task + 1) * chunk);
      OwnedTile tile(p_ + 1, height), projected(solution_.rank, height);
      for (Index cursor = task * chunk, start = cursor; tile.next(rows_, cursor, end); start = cursor) {
        describe_in_doubles(tile, cursor, projected);
        if (!solution_.multiprecision) continue;
        tile.next(rows_, start, end);  // the same rows again, unscaled
        for (Index i = 0; i < tile.height; ++i) {
          if (weights_of(tile)[i] > 0 && !doubles_serve(tile, i)) describe_in_multiprecision(tile, i);
        }
        check_interrupt();
      }
    });
  }

 private:
  // The tile holds the present rows before `end`.
  void describe_in_doubles(const OwnedTile& tile, Index end, const OwnedTile& projected) const {
    const Buffer<double, tuning::rows_per_lane * max_lanes> present(weights_of(tile), tile.height);
    // Copies one value for each present row to its place.
    const auto scatter = [&](const double* values, double* out) {
      if (!tile.listed && !rows_.drop_missing)
        return void(std::copy_n(values, end - tile.first, out + tile.first));
      for (Index i = 0; i < tile.height; ++i) {
        if (present[i] > 0) out[tile.source(i)] = values[i];
      }
    };
    const bool scaled = statistics_.needs_scaling();
    if (scaled) statistics_.scale(tile);
    kernel().residual(tile, p_, 0, solution_.coef[0], low_.data(), reach_);
    double* errors = column_of(tile, p_ + 2);
    for (Index i = 0; scaled && i < tile.height; ++i)
      errors[i] = rescaled(errors[i], statistics_.column_exponent(p_));
    scatter(errors, residual);

    write_thin_q(solution_, tile, projected);
    double* __restrict rest = weights_of(projected);
    std::fill_n(rest, tile.height, 1.0);
    for (Index j = 0; j < solution_.rank; ++j) {
      const double* __restrict column = column_of(projected, j);
      for (Index i = 0, count = tile.height; i < count; ++i) rest[i] -= column[i] * column[i];
      if (basis) scatter(column, basis + j * n_);
    }
    scatter(rest, one_minus_leverage);
  }

  // They fail a row where its products with F cancel, where its leverage is near 1, or where its weight
  // magnifies the rounding of its residual.
  bool doubles_serve(const OwnedTile& tile, Index i) const {
    const double root = rescaled(std::sqrt(weights_of(tile)[i]), -statistics_.root_exponent());
    double terms = 0;
    for (Index j = 0; j < p_; ++j)
      terms += rescaled(std::abs(column_of(tile, j)[i]), -statistics_.column_exponent(j)) * sensitivity_[j];
    return root * terms < (is_stiff ? tuning::most_stiff_cancellation : tuning::most_cancellation) &&
           one_minus_leverage[tile.source(i)] > tuning::leverage_gap &&
           root * reach_ <= tuning::most_reach * solution_.norm[0];
  }

  void describe_in_multiprecision(const OwnedTile& tile, Index i) const {
    const Index row = tile.source(i);
    Vector values(solution_.rank, uninitialized);
    residual[row] = solution_.multiprecision->describe_row(tile, i, values.data(), one_minus_leverage[row]);
    for (Index j = 0; basis && j < solution_.rank; ++j) basis[j * n_ + row] = values[j];
  }

  const Rows& rows_;
  const Solution& solution_;
  const RowStatistics& statistics_;
  const Index n_, p_;
  const Vector low_;
  Vector sensitivity_;
  const double reach_;

 public:
  double *const residual, *const one_minus_leverage, *const basis;
  const bool is_stiff;
};

// Rows whose 1 - leverage is below `limit` have leverage 1 exactly if the rank falls by one for each when
// they are left out, as for a group of one row; this then says so. Otherwise they are outliers, and this
// returns how far.
std::optional<Escalation> settle_high_leverage(const Rows& rows, const ReducedRows& factor, Index rank,
                                               double limit, const RowDescriber& described) {
  const auto is_high = [=](double gap) { return gap < limit; };
  const Index high =
      std::count_if(described.one_minus_leverage, described.one_minus_leverage + rows.count, is_high);
  if (high == 0) return {};
  std::vector<Index> others;
  for (Index i = 0; i < rows.count; ++i) {
    if (described.one_minus_leverage[i] >= limit) others.push_back(i);
  }
  Escalation escalation{Indices(rows.columns)};
  if (!others.empty()) {
    Rows rest = rows;
    rest.order = others.data(), rest.count = std::ssize(others), rest.unwhitened = {};
    const RowSource source(rest, rest.intercept, nullptr, false);
    const ReducedRows unweighted = reduce_unweighted(source, rows.columns, 1);
    for (Index j = 0; j < rows.columns; ++j) {
      const double size = unweighted.statistics.sizes[j];
      if (size > 0) escalation.excess_bits[j] = std::ilogb(factor.statistics.sizes[j]) - std::ilogb(size);
    }
    if (find_basis(source, unweighted).rank > rank - high) return escalation;
  }
  for (Index i = 0; i < rows.count; ++i) {
    if (is_high(described.one_minus_leverage[i])) described.one_minus_leverage[i] = described.residual[i] = 0;
  }
  return {};
}

// Looks at the leverages that rounding may have brought too near 1.
std::optional<Escalation> review_leverages(const Rows& rows, const ReducedRows& factor,
                                           const Solution& solution, const RowDescriber& described,
                                           bool is_final) {
  const std::span gaps(described.one_minus_leverage, rows.count);
  const double error = tuning::kernel_backward_error * solution.condition,
               doubtful = tuning::leverage_margin * error;
  auto outliers =
      settle_high_leverage(rows, factor, solution.rank, std::min(doubtful, tuning::leverage_gap), described);
  if (is_final) {
    std::ranges::replace_if(gaps, [&](double gap) { return gap < error; }, 0);
    return {};
  }
  const bool in_doubles = !solution.multiprecision;
  if (outliers) return in_doubles || std::ranges::max(outliers->excess_bits) > 0 ? outliers : std::nullopt;
  const bool by_weight = in_doubles && factor.statistics.weight_ratio() > tuning::unequal_weights &&
                         std::ranges::any_of(gaps, [&](double gap) { return gap > 0 && gap < doubtful; });
  return by_weight ? std::optional(Escalation{}) : std::nullopt;
}

// The residual is off by QR's disturbance of y and X b, or by what certifying its norm allows. A row of
// Q is off by the disturbance times the condition, or by what multiprecision leave of that.
double score_error(const ReducedRows& factor, const Solution& solution) {
  const double terms = factor.length(factor.columns()) + terms_of(factor.column_lengths(), solution.coef[0]);
  return std::min(tuning::kernel_backward_error * terms, tuning::norm_tolerance * solution.norm[0]) +
         tuning::kernel_backward_error * std::min(solution.condition, tuning::most_cancellation) *
             solution.norm[0];
}

}  // namespace

void clear_rows(const Rows& rows, const Results& results, Index member) {
  const Index n = rows.count;
  std::fill_n(results.residual + member * n, n, NAN);
  std::fill_n(results.one_minus_leverage + member * n, n, NAN);
  if (results.detail < Detail::basis) return;
  std::fill_n(results.basis + member * rows.columns * n, rows.columns * n, 0.0);
  results.score_error[member] = NAN;
}

std::optional<Escalation> describe_rows(const Rows& rows, const ReducedRows& factor, const Solution& solution,
                                        const Results& results, Index member, bool is_final) {
  const RowDescriber described(rows, factor, solution, results, member);
  const bool in_doubles = !solution.multiprecision, is_settled = is_final && !in_doubles;
  if (described.is_stiff && solution.condition > tuning::stiff_condition && in_doubles && !is_final)
    return Escalation{};

  if (factor.statistics.nobs() < rows.count || solution.rank < rows.columns)
    clear_rows(rows, results, member);
  described.run();
  if (described.basis)
    results.score_error[member] = described.is_stiff || is_settled ? 0 : score_error(factor, solution);
  if (is_settled) return {};
  return review_leverages(rows, factor, solution, described, is_final);
}

}  // namespace fastwls
