#include "driver/stages.hpp"

#include "accuracy/multiprecision.hpp"
#include "accuracy/orthogonalise.hpp"
#include "accuracy/refine.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The bits by which a response's largest magnitude exceeds its median, among values that are not zero.
Index response_range(const Rows& rows) {
  constexpr Index exponents = 1 << 11;
  Indices counts(exponents);
  Index total = 0, top = 0;
  OwnedTile tile(width_of(rows), std::min(rows.count, cached_tile_rows(width_of(rows))));
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      const double value = column_of(tile, rows.columns)[i];
      if (value == 0 || weights_of(tile)[i] == 0) continue;
      const auto exponent = static_cast<Index>(std::bit_cast<std::uint64_t>(value) >> 52 & (exponents - 1));
      ++counts[exponent], ++total, top = std::max(top, exponent);
    }
  }
  Index median = top;
  for (Index above = counts[top]; 2 * above <= total && median > 0;) above += counts[--median];
  return total > 0 ? top - median : 0;
}

class Stages {
 public:
  Stages(const Task& task, const Subproblem& problem, const QrFactor& factor, const Analysis& analysis)
      : task_(task),
        source_(task.source),
        problem_(problem),
        factor_(factor),
        analysis_(analysis),
        backward_error_(qr_backward_error(problem.whole.columns(), source_.prefers_lapack())),
        interpolates_(source_.count() == problem.size),
        detail_(interpolates_ ? Detail::coefficients : std::min(task.detail(), Detail::norms)),
        solution_(
            solve_triangle(factor, factors_with_lapack(problem.whole.columns(), source_.prefers_lapack())
                                       ? Path::lapack
                                       : Path::householder)) {
    solution_.condition = analysis.condition;
    if (task.wants_covariance()) solution_.cov_factor = analysis.inverse;
  }

  Solution run() && {
    certify_back_substitution();
    if (!source_.can_reread()) return std::move(solution_);
    refine();
    if (pending_.size() > 0) solve_exactly(pending_, 0);
    recheck_exact_fits();
    if (interpolates_) std::ranges::fill(solution_.norm, 0);
    return std::move(solution_);
  }

 private:
  void certify_back_substitution() {
    const Index p = problem_.size, k = factor_.responses();
    const Conditioning<double> conditioning{analysis_.amplification, analysis_.condition};
    is_refinable_ = is_first_order(conditioning, backward_error_);
    pending_ = Indices(k, uninitialized);
    Index count = 0;
    bool has_covariance = true;
    for (Index c = 0; c < k; ++c) {
      const double* coef = solution_.coef[c];
      const auto lengths =
          fit_lengths(p, coef, factor_.explained(c), factor_.squares()[c], analysis_.length2.data());
      const double scale =
          promised_scale(p, coef, analysis_.size.data(), lengths.y, factor_.statistics.weight_sum);
      const auto bound = qr_error_bound(lengths, scale, conditioning, backward_error_);
      // A response that is measured from its mean may well vanish.
      const bool is_shifted = source_.origin() && source_.origin()[problem_.whole.columns() + c] != 0;
      is_refinable_ &= is_shifted || escapes_underflow(lengths.y, analysis_.size[p + c]);
      if (source_.can_reread()) {
        has_covariance &= certifies_covariance(bound, task_.detail());
      } else {
        solution_.norm_error[c] = bound.norm_error;
      }
      solution_.error_bound[c] = std::fmin(relative_error(bound), HUGE_VAL);
      if (!certifies(bound, detail_)) pending_[count++] = c;
    }
    pending_.shrink(count);
    is_refinable_ = is_refinable_ && (has_covariance || improve_covariance());  // refinement would not
    if (is_refinable_) return;
    pending_ = sequence(0, k);
    std::ranges::fill(solution_.error_bound, HUGE_VAL);
  }

  void refine() {
    if (!is_refinable_ || pending_.size() == 0) return;
    // R is exact for X + E, so R^-T X'WX R^-1 differs from I by E R^-1 and its transpose.
    const double contraction = 2 * backward_error_ * analysis_.condition;
    pending_ =
        Refinement(source_, problem_, factor_, analysis_, contraction).improve(solution_, pending_, detail_);
  }

  bool improve_covariance() {
    const RowStatistics& rows = problem_.whole.statistics;
    if (!source_.rows() || rows.needs_scaling() || rows.weight_ratio() > tuning::stiff_weights) return false;
    auto better = orthogonalise(source_, problem_, {{}, analysis_.inverse, analysis_.length2}, problem_.size);
    if (!better) return false;
    solution_.cov_factor = std::move(better->cov_factor);
    adopt(std::move(*better), solution_);
    return true;
  }

  void solve_exactly(const Indices& responses, Index extra_bits) {
    solution_.multiprecision =
        std::make_shared<MultiprecisionSystem>(source_, problem_, responses, extra_bits);
    solution_.multiprecision->write(solution_, task_.wants_covariance());
    solution_.basis = nullptr, solution_.condition = analysis_.condition;
  }

  void recheck_exact_fits() {
    if (detail_ < Detail::norms) return;
    for (Index c = 0; c < factor_.responses(); ++c) {
      if (const Index bits = sentinel_bits(source_, solution_, c))
        solve_exactly(sequence(c, 1), 2 * bits);  // a sum of squares doubles the range
    }
  }

  const Task& task_;
  const RowSource& source_;
  const Subproblem& problem_;
  const QrFactor& factor_;
  const Analysis& analysis_;
  const double backward_error_;
  const bool interpolates_;  // so the residual is zero
  const Detail detail_;      // what each response must be certified to, the covariance aside
  Solution solution_;
  Indices pending_;  // the responses that are not
  bool is_refinable_ = false;
};

}  // namespace

Index sentinel_bits(const RowSource& source, const Solution& solution, Index response) {
  if (solution.norm[response] != 0 || !source.rows()) return 0;
  const Index bits = response_range(some_responses(*source.rows(), response, 1));
  return bits > tuning::sentinel_bits ? bits : 0;
}

Solution solve_in_stages(const Task& task, const Subproblem& problem, const QrFactor& factor,
                         const Analysis& analysis) {
  return Stages(task, problem, factor, analysis).run();
}

}  // namespace fastwls
