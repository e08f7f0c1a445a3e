#include "driver/constrained_task.hpp"

#include "constrain/redundancy.hpp"
#include "driver/write.hpp"
#include "stats/influence.hpp"

namespace fastwls {

ConstrainedTask::ConstrainedTask(const Rows& data, const SolveOptions& given, const Slot& into)
    : rows(data), options(given), slot(into), p_(data.columns) {
  if (options.constraints.low.data && slot.results.detail > Detail::norms)
    throw std::invalid_argument("coefficients under bounds have no covariance");
  if (options.cutoff) throw std::invalid_argument("a cut-off cannot be combined with constraints");
  if (options.constraints.low.data) return;
  std::ranges::fill(no_low_ = Vector(p_, uninitialized), -HUGE_VAL);
  std::ranges::fill(no_high_ = Vector(p_, uninitialized), HUGE_VAL);
}

void ConstrainedTask::learn(const RowStatistics& statistics) {
  count_ = statistics.nobs(), sizes_ = statistics.sizes;
  const MatrixView given = given_region(0).matrix;
  const Indices kept =
      independent_rows(given, sizes_.data(), rank_tolerance_for(options.constraints.epsilon));
  if ((has_redundant_ = kept.size() < given.rows))
    matrix_ = Matrix(kept.size(), p_, uninitialized),
    targets_ = Matrix(rows.responses, kept.size(), uninitialized);
  for (Index i = 0; i < matrix_.rows(); ++i) {
    std::copy_n(given[kept[i]], p_, matrix_[i]);
    for (Index c = 0; c < rows.responses; ++c) targets_[c][i] = given_region(c).target[kept[i]];
  }
  for (Index c = 0; c < rows.responses; ++c) {
    slot.results.rank[member_of(slot, c)] = unsolved;
    if (count_ < options.min_rows) {
      write_no_answer(rows, slot.results, member_of(slot, c), count_);
    } else if (region(c).has_empty_bounds()) {
      write_contradiction(c);
    }
  }
}

Region ConstrainedTask::given_region(Index response) const {
  const auto& [low, high, matrix, target, count, epsilon] = options.constraints;
  const Index member = member_of(slot, response);
  return {low.data ? of_member(low, member) : no_low_.data(),
          high.data ? of_member(high, member) : no_high_.data(),
          {of_member(matrix, member), count, p_, p_},
          of_member(target, member)};
}

Region ConstrainedTask::region(Index response) const {
  Region region = given_region(response);
  if (has_redundant_) region.matrix = matrix_, region.target = targets_[response];
  return region;
}

bool ConstrainedTask::is_bounded(Index j) const {
  for (Index c = 0; c < rows.responses; ++c) {
    if (const Region region = given_region(c); region.low[j] > -HUGE_VAL || region.high[j] < HUGE_VAL)
      return true;
  }
  return false;
}

double ConstrainedTask::contradiction_tolerance() const {
  return tuning::contradiction_margin * rank_tolerance_for(options.constraints.epsilon);
}

RowSource ConstrainedTask::source_of(const Rows& some) const {
  return {some, options.has_intercept(rows), of_member(options.penalty, member_of(slot, 0)), options.lapack};
}

void ConstrainedTask::write(Index response, const Iterate& iterate, const Curvature& curvature, Path path,
                            Index rank) const {
  const Results& results = slot.results;
  const RowStatistics& scaling = curvature.statistics;
  const Index member = member_of(slot, response), y = p_ + iterate.response;
  const Region given = given_region(response);
  const int y_exponent = scaling.column_exponent(y);
  for (Index j = 0; j < p_; ++j)
    results.coef[member * p_ + j] =
        given.clamped(j, rescaled(iterate.coef[j], y_exponent - scaling.column_exponent(j)));
  results.rank[member] = rank, results.nobs[member] = count_;
  if (results.path)
    results.path[member] = path,
    results.error_bound[member] = rank < p_ ? HUGE_VAL : relative_error(iterate.bound);
  if (results.detail >= Detail::norms) {
    const double terms = terms_of(Vector(curvature.given_lengths.data(), p_), iterate.coef.data());
    results.residual_norm[member] = iterate.bound.norm;
    results.exponent[member] = y_exponent + scaling.root_exponent();
    results.roundoff[member] = roundoff_of(curvature.given_lengths[y], terms, rows.precision);
  }
  if (has_redundant_ || results.cov_factor) check_equalities(response);
}

bool ConstrainedTask::write_with_covariance(Index response, const Iterate& iterate,
                                            const Curvature& curvature, Face& face, const RowSource& source,
                                            Path path) const {
  const FaceConditioning& conditioning = face.conditioning();
  const double condition = conditioning.condition, equality_condition = conditioning.equality_condition;
  // A factor's error acts on a covariance once, where a Gram matrix's acts twice.
  const double of_factor = condition * tuning::factor_covariance_share;
  const double error = curvature.backward_error * ((curvature.is_gram() ? condition * condition : of_factor) +
                                                   equality_condition * (equality_condition + of_factor));
  if (!(error < tuning::covariance_tolerance)) return false;

  Solution solution(p_, 1, path);
  solution.low = Matrix(1, p_), solution.norm[0] = iterate.bound.norm;
  std::ranges::copy(iterate.coef, solution.coef[0]), std::ranges::copy(iterate.low, solution.low[0]);
  solution.condition = error / tuning::kernel_backward_error;
  const Shift<double>& shift = curvature.shift;
  ChangeOfBasis change;
  if (change.constant = shift.constant; shift.constant >= 0)
    change.multiples = Vector(shift.multiples, p_ + 1);
  solution.basis =
      std::make_shared<ConditionedBasis>(ConditionedBasis{change, solution.cov_factor = face.cov_factor()});
  change.undo(solution.cov_factor);
  // The projection cancels whatever the equalities take from a variance.
  const Buffer<bool> is_determined = determined_coefficients(region(response).matrix, sizes_.data());
  for (Index j = 0; j < p_; ++j) {
    if (!is_determined[j] &&
        !(conditioning.sensitivity[j] < tuning::most_cancellation * length_of(solution.cov_factor[j], p_)))
      return false;
  }

  ReducedRows described(p_, 1, 0);
  described.statistics = curvature.statistics.of_responses(p_, iterate.response, 1);
  if (slot.results.detail >= Detail::influence &&
      describe_rows(source, described, solution, slot.results, member_of(slot, response), false))
    return false;
  fastwls::write(solution, described, source, slot_of(response));
  write(response, iterate, curvature, path, p_);
  return true;
}

void ConstrainedTask::write_contradiction(Index response) const {
  write_no_answer(rows, slot.results, member_of(slot, response), count_);
  slot.results.rank[member_of(slot, response)] = contradictory;
}

void ConstrainedTask::check_equalities(Index response) const {
  const Results& results = slot.results;
  const Index member = member_of(slot, response);
  const double* coef = results.coef + member * p_;
  // A coefficient that the equalities make zero may be left the rounding of the others that they bind.
  const Region given = given_region(response);
  const double scale = promised_scale(p_, coef, sizes_.data(), sizes_[p_ + response], 1.0);
  double largest = 0;
  for (Index j = 0; j < p_; ++j)
    largest = given.is_in_an_equality(j) ? std::max(largest, std::abs(coef[j])) : largest;
  Vector rounding(p_, uninitialized);
  for (Index j = 0; j < p_; ++j)
    rounding[j] = 4 * options.constraints.epsilon * std::fmin(largest, scale / sizes_[j]);
  const bool may_contradict = has_redundant_ || options.constraints.low.data;
  if (may_contradict && !given.equalities_hold(coef, contradiction_tolerance(), rounding.data()))
    return write_contradiction(response);
  if (!results.cov_factor) return;
  const Buffer<bool> is_determined = determined_coefficients(region(response).matrix, sizes_.data());
  for (Index j = 0; j < p_; ++j) {
    if (!is_determined[j]) continue;
    std::fill_n(results.cov_factor + (member * p_ + j) * p_, p_, 0.0);
    results.unit_stderr[member * p_ + j] = 0;
  }
}

}  // namespace fastwls
