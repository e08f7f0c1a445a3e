#include "accuracy/multiprecision.hpp"

#include "accuracy/exact_gram.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

double root_of(const BigFloat& value, Index shift) {
  if (!value.is_positive()) return 0;
  const Index half = value.log2() >> 1;
  return std::ldexp(std::sqrt(value.to_double(-2 * half)), static_cast<int>(half + shift));
}

}  // namespace

MultiprecisionSystem::MultiprecisionSystem(const RowSource& source, const Subproblem& problem,
                                           const Indices& responses, Index extra_bits)
    : p_(problem.size),
      width_(p_ + responses.size()),
      responses_(responses),
      columns_(width_),
      exponent_(width_),
      offset_(width_),
      negligible_(responses.size()),
      system_(area(p_ + 1, width_)) {
  const ReducedRows& whole = problem.whole;
  for (Index j = 0; j < width_; ++j)
    columns_[j] = j < p_ ? problem.column(j) : whole.columns() + responses[j - p_];
  const ExactGramPass pass(whole.statistics, whole.columns(), columns_, p_, extra_bits);
  range_ = pass.range(), limbs_ = pass.limbs(), root_ = pass.root();
  root_offset_ = root_ - whole.statistics.root_exponent();
  for (Index j = 0; j < width_; ++j) {
    exponent_[j] = pass.exponent(j);
    offset_[j] = exponent_[j] - whole.statistics.column_exponent(columns_[j]);
  }
  for (Index c = 0; c < responses.size(); ++c)
    negligible_[c] = rescaled(negligible_norm(whole, responses[c]), static_cast<int>(-extra_bits / 2));

  const Summary sums = source.scan(pass);
  for (Index i = 0, index = 0; i <= p_; ++i) {
    for (Index j = i; j < width_; ++j) at(i, j) = pass.entry(sums, index++);
  }
  eliminate();
}

void MultiprecisionSystem::eliminate() {
  const double cost = tuning::work_per_limb_product * static_cast<double>(limbs_ * limbs_);
  for (Index j = 0; j < p_; ++j) {
    if (!at(j, j).is_positive() || at(j, j).log2() < -range_ - tuning::zero_pivot_bits) throw Singular{};
    const BigFloat reciprocal = at(j, j).reciprocal();
    parallel_for(p_ - j, cost * static_cast<double>((p_ - j) * (width_ - j)), [&](Index task) {
      if (const Index i = j + 1 + task; i == p_) {
        for (Index k = p_; k < width_; ++k) at(i, k) = at(i, k) - at(j, k) * at(j, k) * reciprocal;
      } else if (!at(j, i).is_zero()) {
        const BigFloat multiplier = at(j, i) * reciprocal;
        for (Index k = i; k < width_; ++k) at(i, k) = at(i, k) - multiplier * at(j, k);
      }
    });
    at(j, j) = reciprocal;
    for (Index k = j + 1; k < width_; ++k) at(j, k) = at(j, k) * reciprocal;
  }
  parallel_for(width_ - p_, cost * static_cast<double>(p_ * p_ * (width_ - p_)), [&](Index c) {
    for (Index j = p_ - 1; j >= 0; --j) {
      for (Index k = j + 1; k < p_; ++k) at(j, p_ + c) = at(j, p_ + c) - at(j, k) * at(k, p_ + c);
    }
  });
}

double MultiprecisionSystem::over_root(const BigFloat& value, Index j, Index shift) const {
  const Index half = at(j, j).log2() >> 1;
  return value.to_double(shift + half) * root_of(at(j, j), -half);
}

void MultiprecisionSystem::write(Solution& solution, bool with_cov_factor) const {
  if (solution.low.rows() == 0) solution.low = Matrix(solution.coef.rows(), p_);
  for (Index k = p_; k < width_; ++k) {
    const Index c = responses_[k - p_];
    for (Index j = 0; j < p_; ++j) {
      const Index shift = offset_[k] - offset_[j];
      const double high = solution.coef[c][j] = at(j, k).to_double(shift);
      solution.low[c][j] =
          std::isfinite(high) ? (at(j, k) - BigFloat(high, -shift, limbs_)).to_double(shift) : 0;
    }
    const double norm = root_of(at(p_, k), offset_[k] + root_offset_);
    solution.norm[c] = norm < negligible_[k - p_] ? 0 : norm;
    solution.error_bound[c] = double_epsilon;  // only the rounding to doubles is left
    solution.path[c] = Path::multiprecision;
  }
  if (!with_cov_factor) return;

  // F = U^-1 D^-1/2. Rounding U first could lose every digit of it.
  solution.cov_factor = Matrix(p_, p_);
  parallel_for(p_, tuning::work_per_limb_product * static_cast<double>(limbs_ * limbs_ * p_ * p_ * p_) / 3,
               [&](Index j) {
                 std::vector<BigFloat> column(j + 1);
                 column[j] = BigFloat(1, 0, limbs_);
                 for (Index i = j; i >= 0; --i) {
                   for (Index k = i + 1; k <= j; ++k) column[i] = column[i] - at(i, k) * column[k];
                   solution.cov_factor[i][j] = over_root(column[i], j, -offset_[i] - root_offset_);
                 }
               });
}

double MultiprecisionSystem::describe_row(const Tile& tile, Index i, double* basis,
                                          double& one_minus_leverage) const {
  const auto value = [&](Index j) {
    return BigFloat(column_of(tile, columns_[j])[i], -exponent_[j], limbs_);
  };
  const double weight = weights_of(tile)[i];
  const BigFloat weight_root(std::sqrt(weight), -root_, limbs_);
  std::vector<BigFloat> solved(p_);  // U^-T x
  BigFloat residual = value(p_), variance;
  for (Index j = 0; j < p_; ++j) {
    solved[j] = value(j);
    residual = residual - solved[j] * at(j, p_);
    for (Index k = 0; k < j; ++k) solved[j] = solved[j] - at(k, j) * solved[k];
    variance = variance + solved[j] * solved[j] * at(j, j);
    basis[j] = over_root(solved[j] * weight_root, j, 0);
  }
  const BigFloat rest = BigFloat(1, 0, limbs_) - variance * BigFloat(weight, -2 * root_, limbs_);
  const bool interpolated = !rest.is_positive() || rest.log2() < -range_ - tuning::zero_leverage_gap_bits;
  one_minus_leverage = interpolated ? 0 : rest.to_double();
  return interpolated ? 0 : residual.to_double(exponent_[p_]);
}

}  // namespace fastwls
