#include "stats/influence.hpp"

#include "accuracy/multiprecision.hpp"
#include "accuracy/refine.hpp"
#include "rank/basis.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// 1 - leverage comes by subtraction, with an error of kernel_backward_error * condition, and should have this
// many digits.
constexpr double slack_digits = 1e8;
// A row with less slack than this has lost four digits to that subtraction, and so has its residual.
constexpr double small_slack = 1e-4;
// Weights this unequal can bring a leverage near 1 by themselves.
constexpr double unequal_weights = 1e4;
// In a sandwich, the residual of a row this much heavier than others magnifies any error in its row of Q.
// That error grows with the condition, and doubles serve up to the second limit.
constexpr double stiff_weights = 1e10, stiff_condition = 1e3;
// The most that a row's products with F may cancel in doubles: to ten digits, or to the last under stiff
// weights.
constexpr double most_cancellation = 1e6, most_stiff_cancellation = 10;
// A residual in double-double is off by 2^-106 of its terms, so terms this far above the norm leave it 14
// digits.
constexpr double most_reach = 1e18;

class RowDescriber {
 public:
  RowDescriber(const Rows& rows, const Factor& factor, const Solution& solution, const Results& results,
               Index member)
      : rows_(rows),
        solution_(solution),
        sums_(factor.tally()),
        n_(rows.count),
        p_(rows.columns),
        low_(solution.low.rows() ? Vector(solution.low[0], p_) : Vector(p_)),
        spread_(p_),
        reach_(reach_of(factor, 0, solution.coef[0])),
        residual(results.residual + member * n_),
        slack(results.one_minus_leverage + member * n_),
        basis(results.basis ? results.basis + member * p_ * n_ : nullptr),
        is_stiff(basis && weight_ratio(sums_) > stiff_weights) {
    for (Index j = 0; solution.multiprecision && j < p_; ++j)
      spread_[j] = length_of(solution.cov_factor[j], solution.rank);
  }

  void run() const {
    const Index height = std::min(n_, cached_tile_rows(2 * p_)), chunk = 16 * height;
    const double work =
        work_of(rows_, static_cast<double>(p_ * (p_ + 16)) * (solution_.multiprecision ? 50 : 1));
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
    const Buffer<double, 400> present(weights_of(tile), tile.height);
    // Copies one value for each present row to its place.
    const auto scatter = [&](const double* values, double* out) {
      if (!tile.listed && !rows_.drop_missing)
        return void(std::copy_n(values, end - tile.first, out + tile.first));
      for (Index i = 0; i < tile.height; ++i) {
        if (present[i] > 0) out[tile.source(i)] = values[i];
      }
    };
    const bool scaled = needs_scaling(sums_, p_ + 1);
    if (scaled) scale_tile(tile, sums_);
    kernel->residual(tile, p_, 0, solution_.coef[0], low_.data(), reach_);
    double* errors = column_of(tile, p_ + 2);
    for (Index i = 0; scaled && i < tile.height; ++i)
      errors[i] = rescaled(errors[i], column_exponent(sums_, p_));
    scatter(errors, residual);

    kernel->weigh(tile, Vector(tally::sizes + p_ + 1).data(), nullptr);
    transform_tile(tile, solution_.cov_factor, projected);
    double* __restrict rest = weights_of(projected);
    std::fill_n(rest, tile.height, 1.0);
    for (Index j = 0; j < solution_.rank; ++j) {
      const double* __restrict column = column_of(projected, j);
      for (Index i = 0, count = tile.height; i < count; ++i) rest[i] -= column[i] * column[i];
      if (basis) scatter(column, basis + j * n_);
    }
    scatter(rest, slack);
  }

  // They fail a row where its products with F cancel, where its leverage is near 1, or where its weight
  // magnifies the rounding of its residual.
  bool doubles_serve(const OwnedTile& tile, Index i) const {
    const double root = rescaled(std::sqrt(weights_of(tile)[i]), -root_exponent(sums_));
    double terms = 0;
    for (Index j = 0; j < p_; ++j)
      terms += rescaled(std::abs(column_of(tile, j)[i]), -column_exponent(sums_, j)) * spread_[j];
    return root * terms < (is_stiff ? most_stiff_cancellation : most_cancellation) &&
           slack[tile.source(i)] > small_slack && root * reach_ <= most_reach * solution_.norm[0];
  }

  void describe_in_multiprecision(const OwnedTile& tile, Index i) const {
    const Index row = tile.source(i);
    Vector values(solution_.rank, uninitialized);
    residual[row] = solution_.multiprecision->describe_row(tile, i, values.data(), slack[row]);
    for (Index j = 0; basis && j < solution_.rank; ++j) basis[j * n_ + row] = values[j];
  }

  const Rows& rows_;
  const Solution& solution_;
  const double* const sums_;
  const Index n_, p_;
  const Vector low_;
  Vector spread_;
  const double reach_;

 public:
  double *const residual, *const slack, *const basis;
  const bool is_stiff;
};

// Rows whose slack is below `limit` have leverage 1 exactly if the rank falls by one for each when they are
// left out, as for a group of one row; this then says so. Otherwise they are outliers, and this returns how
// far.
std::optional<Escalation> settle_high_leverage(const Rows& rows, const Factor& factor, Index rank,
                                               double limit, const RowDescriber& described) {
  const auto is_high = [=](double slack) { return slack < limit; };
  const Index high = std::count_if(described.slack, described.slack + rows.count, is_high);
  if (high == 0) return {};
  std::vector<Index> others;
  for (Index i = 0; i < rows.count; ++i) {
    if (described.slack[i] >= limit) others.push_back(i);
  }
  Escalation escalation{Indices(rows.columns)};
  if (!others.empty()) {
    Rows rest = rows;
    rest.order = others.data(), rest.count = std::ssize(others), rest.unwhitened = {};
    RowSource source(rest, rest.intercept, nullptr, false, false);
    const Factor unweighted = source.unweighted_factor(factor);
    for (Index j = 0; j < rows.columns; ++j) {
      const double size = unweighted.tally()[tally::sizes + j];
      if (size > 0)
        escalation.excess_bits[j] = std::ilogb(factor.tally()[tally::sizes + j]) - std::ilogb(size);
    }
    if (find_basis(source, unweighted).rank > rank - high) return escalation;
  }
  for (Index i = 0; i < rows.count; ++i) {
    if (is_high(described.slack[i])) described.slack[i] = described.residual[i] = 0;
  }
  return {};
}

// The residual is off by the fold's disturbance of y and X b, or by what certifying its norm allows. A row of
// Q is off by the disturbance times the condition, or by what wide numbers leave of that.
double score_error(const Factor& factor, const Solution& solution) {
  const double terms = factor.length(factor.columns()) + terms_of(column_lengths(factor), solution.coef[0]);
  return std::min(kernel_backward_error * terms, norm_tolerance * solution.norm[0]) +
         kernel_backward_error * std::min(solution.condition, most_cancellation) * solution.norm[0];
}

}  // namespace

void clear_rows(const Rows& rows, const Results& results, Index member) {
  const Index n = rows.count;
  std::fill_n(results.residual + member * n, n, NAN);
  std::fill_n(results.one_minus_leverage + member * n, n, NAN);
  if (!results.basis) return;
  std::fill_n(results.basis + member * rows.columns * n, rows.columns * n, 0.0);
  results.score_error[member] = NAN;
}

std::optional<Escalation> describe_rows(const Rows& rows, const Factor& factor, const Solution& solution,
                                        const Results& results, Index member, bool is_final) {
  const RowDescriber described(rows, factor, solution, results, member);
  const bool in_doubles = !solution.multiprecision;
  if (described.is_stiff && solution.condition > stiff_condition && in_doubles && !is_final)
    return Escalation{};
  if (factor.count() < static_cast<double>(rows.count) || solution.rank < rows.columns)
    clear_rows(rows, results, member);
  described.run();
  const bool is_graded = described.is_stiff || (is_final && !in_doubles);
  if (results.basis) results.score_error[member] = is_graded ? 0 : score_error(factor, solution);
  if (is_final && !in_doubles) return {};

  const double doubtful = slack_digits * kernel_backward_error * solution.condition;
  auto escalation =
      settle_high_leverage(rows, factor, solution.rank, std::min(doubtful, small_slack), described);
  if (is_final) {
    std::replace_if(
        described.slack, described.slack + rows.count,
        [&](double slack) { return slack < doubtful / slack_digits; }, 0);
    return {};
  }
  if (escalation)
    return in_doubles || std::ranges::max(escalation->excess_bits) > 0 ? escalation : std::nullopt;
  const auto is_doubtful = [&](double slack) { return slack > 0 && slack < doubtful; };
  if (in_doubles && weight_ratio(factor.tally()) > unequal_weights &&
      std::any_of(described.slack, described.slack + rows.count, is_doubtful))
    return Escalation{};
  return {};
}

}  // namespace fastwls
