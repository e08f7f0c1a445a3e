#include "driver/cholesky.hpp"

#include "accuracy/graded_bound.hpp"
#include "accuracy/orthogonalise.hpp"
#include "accuracy/refine.hpp"
#include "driver/from_factor.hpp"
#include "driver/stages.hpp"
#include "driver/write.hpp"
#include "factor/gram.hpp"
#include "kernel/gram_bound.hpp"
#include "rank/minimum_norm.hpp"
#include "rank/plain_relations.hpp"
#include "rank/whole_relations.hpp"
#include "rows/views.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

// Whether a sample of the rows has columns that are nearly dependent, but not plainly so. That would waste
// the first pass.
bool looks_hopeless(const Rows& rows) {
  const Index p = rows.columns, step = rows.count / (2 * p + tuning::probe_spare_rows) | 1;
  if (step < tuning::least_probe_step || p < tuning::least_probe_columns || is_listed(rows) ||
      is_sparse(rows))
    return false;
  ChangeOfBasis shift;
  GramMatrix gram = form_shifted_gram(every_nth_row(rows, step), shift);
  const RowStatistics& sample = gram.statistics;
  if (sample.nobs() < p + tuning::probe_spare_rows / 2 || sample.weight_ratio() > tuning::graded_weights)
    return false;
  for (Index j = 0; j < p; ++j) {
    if (gram.squared_length(j) == 0) return false;  // a sample that misses one dummy may well confuse others
  }
  if (auto skipping = cholesky_factor(gram, true); skipping && guess_relations(*skipping, shift, rows))
    return false;
  const auto factor = cholesky_factor(gram);
  const double least = gram_backward_error(rows) / tuning::first_order_limit;
  for (Index j = 0; factor && j < p; ++j) {
    if (factor->row(j)[j] * factor->row(j)[j] < least * gram.sums[j][j]) return true;
  }
  return !factor;
}

// R^-1, with zeros for the dependent columns.
Matrix independent_inverse(const QrFactor& factor, const PlainRelations& relations) {
  Matrix inverse = inverse_of(factor.triangle());
  for (const Index column : relations.dependent) {
    for (Index j = 0; j <= column; ++j) inverse[j][column] = 0;
  }
  return inverse;
}

// The one row in which T R^-1 differs from R^-1.
Vector constant_row_of(const Matrix& inverse, const ChangeOfBasis& shift) {
  if (shift.constant < 0) return {};
  const Index p = inverse.rows();
  Vector row(inverse[shift.constant], p);
  for (Index j = 0; j < p; ++j) add_multiple(row.data() + j, -shift.multiples[j], inverse[j] + j, p - j);
  return row;
}

// The steps after factoring, for any number of responses. kernel/small_cholesky.hpp has the first two for
// small problems with one. Fresh memory costs a wide problem as much as its factor does, so no matrix is
// copied lightly.
class CholeskyStages {
 public:
  // `length2` is the diagonal of the Gram matrix. This uses `factor` up.
  CholeskyStages(const Task& task, const ChangeOfBasis& shift, Vector length2, QrFactor& factor,
                 const GramError& error, const PlainRelations& relations)
      : task_(task),
        relations_(relations),
        shift_(shift),
        whole_(factor),
        p_(factor.columns()),
        backward_error_(error.backward_error),
        norm_{error.are_independent},
        inverse_(independent_inverse(factor, relations)),
        constant_row_(constant_row_of(inverse_, shift)),
        length2_(std::move(length2)),
        lengths_(p_, uninitialized),
        solution_(solve_triangle(factor, Path::cholesky)),
        shifted_coef_(solution_.coef) {
    if (factor.statistics.weight_ratio() > tuning::graded_weights && !task.source.penalty())
      graded_factor_ = factor;
    for (const Index column : relations.dependent) factor.row(column)[column] = 0;
    factor.unshift(shift.shift());
    impose(relations, factor);
    for (Index j = 0; j < p_; ++j) lengths_[j] = std::sqrt(length2_[j]);
    conditioning_ = gram_conditioning(shifted_inverse(), Vector(p_, uninitialized).data());
  }

  // `are_proved` if the relations are known to hold exactly.
  bool run(bool are_proved) {
    if (!is_first_order(conditioning_, backward_error_)) return false;
    const Holding holding = are_proved ? Holding::exactly : check_relations(task_.source, whole_, relations_);
    if (holding == Holding::not_at_all) return false;
    undo_shift();
    if (!certify()) return false;
    solution_.condition = conditioning_.condition2 * backward_error_ / tuning::kernel_backward_error;
    if (task_.detail() >= Detail::influence)
      solution_.basis = std::make_shared<ConditionedBasis>(ConditionedBasis{shift_, inverse_});

    double contraction = tuning::contraction_margin * backward_error_ * conditioning_.condition2;
    const bool is_slow = pending_.size() > 0 && contraction > tuning::slow_contraction;
    if (has_covariance_ && !is_slow) {
      cov_factor_ = undone(std::move(inverse_));
    } else if (!condition_better(contraction)) {
      return false;
    }
    if (pending_.size() > 0 && !refine(contraction)) return false;

    for (Index c = 0; c < whole_.responses(); ++c) {
      if (interpolates()) solution_.norm[c] = 0;
      if (task_.detail() >= Detail::norms && !interpolates() && sentinel_bits(task_.source, solution_, c) > 0)
        return false;
    }
    if (task_.wants_covariance()) solution_.cov_factor = std::move(cov_factor_);
    if (rank() == p_) {
      solution_ = with_row_results(task_, whole_, std::move(solution_));
    } else if (!lower_rank(holding) || !try_row_results(task_, whole_, solution_)) {
      return false;
    }
    write(solution_, whole_, task_.source, task_.slot);
    return true;
  }

 private:
  Index rank() const { return p_ - std::ssize(relations_.dependent); }
  bool interpolates() const { return task_.source.count() == rank(); }
  Detail response_detail() const {
    return interpolates() ? Detail::coefficients : std::min(task_.detail(), Detail::norms);
  }

  Matrix undone(Matrix inverse) const {
    if (shift_.constant >= 0) std::ranges::copy(constant_row_, inverse[shift_.constant]);
    return inverse;
  }

  ShiftedInverse<double> shifted_inverse() const {
    return {p_,
            shift_.shift(),
            inverse_.data(),
            constant_row_.data(),
            lengths_.data(),
            whole_.statistics.sizes.data(),
            norm_};
  }

  // The dependent columns' own columns of an inverse factor are zero. This closes the gaps.
  void remove_dependent_columns(Matrix& inverse) const {
    for (Index j = 0; j < inverse.rows(); ++j) {
      double *row = inverse[j], *end = row + relations_.dependent[0];
      for (Index d = 0, count = p_ - rank(); d < count; ++d) {
        end = std::copy(row + relations_.dependent[d] + 1,
                        row + (d + 1 < count ? relations_.dependent[d + 1] : p_), end);
      }
    }
  }

  // Returns false if it cannot find the minimum norm.
  bool lower_rank(Holding holding) {
    solution_.rank = rank();
    std::ranges::fill(solution_.path, Path::minimum_norm);
    remove_dependent_columns(solution_.cov_factor);
    for (Index j = 0; j < solution_.cov_factor.rows(); ++j) {
      for (Index d = 0; d < p_ - rank(); ++d)
        solution_.cov_factor[j][rank() + d] = relations_.null_vectors[d][j];
    }
    if (solution_.basis) remove_dependent_columns(solution_.basis->inverse);
    if (relations_.empty == p_ - rank()) return true;
    if (holding == Holding::exactly && project_out(task_.source, whole_, relations_, solution_)) return true;
    // What follows needs zeros for the dependent columns, and undoing the shift has given the constant more.
    if (relations_.includes(shift_.constant)) return false;
    minimise_norm(task_.source, whole_, basis_from(task_.source, whole_, relations_), solution_);
    return true;
  }

  // In double-double, since residuals in the caller's columns cancel the constant's coefficient again.
  void undo_shift() {
    solution_.low = Matrix(whole_.responses(), p_);
    for (Index c = 0; shift_.constant >= 0 && c < whole_.responses(); ++c) {
      double &high = solution_.coef[c][shift_.constant], &low = solution_.low[c][shift_.constant];
      add_double_double(high, low, shift_.multiples[p_ + c], 0.0);
      for (Index j = 0; j < p_; ++j) add_exact_product(high, low, -shift_.multiples[j], shifted_coef_[c][j]);
    }
  }

  // Sets `pending_` by the best bound that is worth its cost. Returns whether the columns are independent.
  bool certify() {
    const RowStatistics& rows = whole_.statistics;
    const auto is_independent = [&](double amplification) {
      return task_.options.full_rank ||
             proves_full_rank(amplification, rows.count, rows.weight_max, task_.source.precision());
    };
    is_refinable_ = is_independent(conditioning_.amplification);
    list_pending(nullptr);
    if (is_refinable_ && pending_.size() > 0 && !is_sparse(*task_.source.rows()) &&
        p_ * p_ <= tuning::exact_gain_ratio * task_.source.count() * pending_.size()) {
      conditioning_.gain = exact_gain(shifted_inverse(), Vector(p_, uninitialized).data());
      list_pending(nullptr);
    }
    // Refinement serves wherever it can, since it needs no more passes than this does.
    const double reach = conditioning_.amplification * std::sqrt(rows.weight_sum);
    if ((is_refinable_ && reach < tuning::refinable_amplification) || !graded_factor_) return is_refinable_;
    const Matrix cov_factor = undone(inverse_);
    std::vector<GradedBound> graded;
    for (Index c = 0; c < whole_.responses(); ++c)
      graded.push_back(graded_bound(*task_.source.rows(),
                                    {shift_, *graded_factor_, inverse_, cov_factor, backward_error_}, c,
                                    shifted_coef_[c]));
    list_pending(graded.data());
    return is_refinable_ || is_independent(graded[0].amplification);
  }

  // `graded` is null, or has a bound for each response.
  void list_pending(const GradedBound* graded) {
    const RowStatistics& rows = whole_.statistics;
    pending_ = Indices(whole_.responses(), uninitialized);
    Index count = 0;
    for (Index c = 0; c < whole_.responses(); ++c) {
      const double scale =
          promised_scale(p_, solution_.coef[c], rows.sizes.data(), whole_.length(p_ + c), rows.weight_sum);
      const auto fit =
          shifted_fit(shifted_inverse(), shifted_coef_[c], shift_.constant < 0 ? 0 : shift_.multiples[p_ + c],
                      length2_[p_ + c], whole_.squares()[c], scale);
      auto conditioning = conditioning_;
      if (graded && fit.reach > 0)
        conditioning.gain = std::min(conditioning.gain, graded[c].coef_error / (backward_error_ * fit.reach));
      const auto bound = gram_error_bound(fit, conditioning, backward_error_);
      solution_.error_bound[c] = relative_error(bound);
      has_covariance_ = certifies_covariance(bound, task_.detail());
      if (!certifies(bound, response_detail())) pending_[count++] = c;
    }
    pending_.shrink(count);
  }

  bool condition_better(double& contraction) {
    const Index most = std::max(tuning::few_orthogonalised,
                                static_cast<Index>(tuning::orthogonalised_share * static_cast<double>(p_)));
    auto better = orthogonalise(task_.source, Subproblem(whole_), {shift_, inverse_, length2_}, most);
    if (!better) return false;
    // Its own solution is a far better start for refinement.
    const Matrix coef = solve_triangle(better->factor).coef;
    for (const Index c : pending_) {
      Matrix column(p_, 1, uninitialized);
      std::copy_n(coef[c], p_, column.data());
      better->basis.change.undo(column);
      if (shift_.constant >= 0) column[shift_.constant][0] += shift_.multiples[p_ + c];
      std::copy_n(column.data(), p_, solution_.coef[c]);
      std::fill_n(solution_.low[c], p_, 0.0);
    }
    cov_factor_ = std::move(better->cov_factor), contraction = better->contraction;
    adopt(std::move(*better), solution_);
    return true;
  }

  bool refine(double contraction) {
    if (!is_refinable_) return false;
    Analysis analysis(std::move(cov_factor_), whole_, task_.source.precision());
    // A step multiplies by the covariance factor and its transpose, which are rounded in the caller's
    // columns.
    contraction += 2 * tuning::kernel_backward_error * analysis.condition;
    if (Refinement(task_.source, Subproblem(whole_), whole_, analysis, contraction)
            .improve(solution_, pending_, response_detail())
            .size() > 0)
      return false;
    for (const Index c : pending_) solution_.path[c] = Path::cholesky_refined;
    cov_factor_ = std::move(analysis.inverse);
    return true;
  }

  const Task& task_;
  const PlainRelations& relations_;
  const ChangeOfBasis& shift_;
  const ReducedRows& whole_;
  std::optional<QrFactor> graded_factor_;  // of the shifted columns, if the graded bound may need it
  const Index p_;
  const double backward_error_;
  const ErrorNorm norm_;
  Matrix inverse_, cov_factor_;  // the first turns into the second
  const Vector constant_row_, length2_;
  Vector lengths_;
  Solution solution_;
  const Matrix shifted_coef_;
  GramConditioning<double> conditioning_;
  Indices pending_;  // the responses that are not certified
  bool has_covariance_ = false, is_refinable_ = false;
};

bool finish_in_kernel(const Task& task, const ChangeOfBasis& shift, const GramMatrix& gram,
                      const GramError& error) {
  const Rows& rows = *task.source.rows();
  if (rows.columns > tuning::small_columns || rows.responses != 1 || task.detail() > Detail::covariance)
    return false;
  const Results& results = task.slot.results;
  results.rank[member_of(task.slot, 0)] = unsolved;
  kernel().solve_small({rows, results, task.options.penalty, task.source.has_intercept(), 0, shift.constant},
                       gram.statistics, gram.statistics.sizes.data(), gram.sums.data(), shift.shift(), error,
                       member_of(task.slot, 0));
  return results.rank[member_of(task.slot, 0)] != unsolved;
}

bool solve_from_gram(RowSource& source, const Task& task, GramMatrix gram, const ChangeOfBasis& shift) {
  const Rows& rows = *source.rows();
  GramError error = gram_error(rows, gram.statistics);
  if (gram.statistics.nobs() < task.options.min_rows) return false;
  if (finish_in_kernel(task, shift, gram, error)) return true;

  if (!add_penalty(source, gram, shift, error)) return false;
  // Per-row results of a deficient problem may need multiprecision, which starts from Householder's basis.
  // Only a sparse design saves enough to risk that.
  const bool may_be_deficient =
      (task.detail() < Detail::influence || is_sparse(rows)) && !task.options.full_rank;
  auto factor = cholesky_factor(gram, may_be_deficient);
  const bool is_constant_suspect =
      factor && shift.constant >= 0 && factor->row(shift.constant)[shift.constant] == 0;
  auto relations = factor ? guess_relations(*factor, shift, rows) : std::nullopt;
  // A common level can pass for the constant in a sample. Shifting by it hides the relations that it is in.
  if (is_constant_suspect && !relations) return solve_from_gram(source, task, form_gram(rows, {}), {});
  if (factor && !relations) factor = cholesky_factor(gram), relations.emplace();
  if (!factor) return false;
  Vector length2(factor->width(), uninitialized);
  for (Index j = 0; j < length2.size(); ++j) length2[j] = gram.squared_length(j);
  const bool are_proved =
      is_sparse(rows) && !source.penalty() && gram_proves_relations(rows, gram, shift, *relations);
  gram.sums = {};
  return CholeskyStages(task, shift, std::move(length2), *factor, error, *relations).run(are_proved);
}

}  // namespace

bool solve_by_cholesky(RowSource& source, const Task& task) {
  const Rows& rows = *source.rows();
  if (!is_given(task.options.penalty) && looks_hopeless(rows)) return false;
  ChangeOfBasis shift;
  GramMatrix gram = form_shifted_gram(rows, shift);
  return solve_from_gram(source, task, std::move(gram), shift);
}

}  // namespace fastwls
