#include "accuracy/orthogonalise.hpp"

#include "accuracy/gradient.hpp"
#include "factor/gram.hpp"

namespace fastwls {
namespace {

// The columns whose regression on the earlier ones takes all but 1 / limit of their squared length. With
// `by_terms` that length includes the regression's terms: among thousands of dummies, a rare level's is made
// of columns that are far longer than its own.
Indices offenders(const FirstFactor& first, double limit, bool by_terms) {
  const Index p = first.inverse.rows();
  Vector inflation(p);
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < (by_terms ? p : i + 1); ++j)
      inflation[j] += first.inverse[i][j] * first.inverse[i][j] * first.length2[i];
  }
  Indices found(p, uninitialized);
  Index count = 0;
  for (Index j = 0; j < p; ++j) {
    if (inflation[j] > limit && j != first.shift.constant) found[count++] = j;
  }
  found.shrink(count);
  return found;
}

// Makes the column orthogonal to all the others and to the responses, so that its coefficient is zero.
void isolate(GramMatrix& gram, Index j) {
  for (Index i = 0; i < j; ++i) gram.sums[i][j] = 0;
  std::fill(gram.sums[j] + j, gram.sums[j] + gram.sums.columns(), 0.0);
  gram.sums[j][j] = 1;
}

ChangeOfBasis replace_columns(const Subproblem& problem, const FirstFactor& first, const Indices& columns) {
  const Index all = problem.whole.columns(), constant = first.shift.constant;
  ChangeOfBasis change = first.shift;
  change.replaced = Indices(columns.size()), change.coef = Matrix(columns.size(), all),
  change.reach = Vector(columns.size());
  for (Index i = 0; i < columns.size(); ++i) {
    const Index j = columns[i], column = change.replaced[i] = problem.column(j);
    double* coef = change.coef[i];
    for (Index l = 0; l < j; ++l) coef[problem.column(l)] = -first.inverse[l][j] / first.inverse[j][j];
    if (constant >= 0) {
      coef[constant] += first.shift.multiples[j] - dot(first.shift.multiples.data(), coef, all);
      change.multiples[j] = 0;
    }
    change.reach[i] = reach_of(problem.whole.statistics, all, column - all, coef);
  }
  return change;
}

GramMatrix gram_of_subproblem(const RowSource& source, const Subproblem& problem, const ChangeOfBasis& change,
                              double& backward_error) {
  GramMatrix whole = form_gram(*source.rows(), change), chosen(problem.size, problem.whole.responses());
  if (source.penalty()) whole.merge(form_penalty_gram(source, change, backward_error));
  static_cast<WeightSums<double>&>(chosen.statistics) = whole.statistics;
  const Index p = problem.size, all = problem.whole.columns();
  const auto place = [&](Index j) { return j < p ? problem.column(j) : all + j - p; };
  for (Index j = 0; j < chosen.sums.columns(); ++j) {
    chosen.statistics.sizes[j] = problem.whole.statistics.sizes[place(j)];
    for (Index i = 0; i <= std::min(j, p); ++i)
      chosen.sums[i][j] = whole.sums[std::min(place(i), place(j))][std::max(place(i), place(j))];
  }
  return chosen;
}

}  // namespace

std::optional<Orthogonalised> orthogonalise(const RowSource& source, const Subproblem& problem,
                                            const FirstFactor& first, Index most, double limit) {
  const Index p = problem.size;
  double backward_error = gram_backward_error(*source.rows());
  const Indices columns = offenders(first, limit, is_sparse(*source.rows()));
  if (columns.size() == 0 || columns.size() > most) return {};
  ChangeOfBasis change = replace_columns(problem, first, columns);
  GramMatrix gram = gram_of_subproblem(source, problem, change, backward_error);
  const auto is_dependent = [&](Index j) { return first.inverse[j][j] == 0; };
  for (Index j = 0; j < p; ++j) {
    if (is_dependent(j)) isolate(gram, j);
  }
  const auto factor = gram.is_in_range() ? cholesky_factor(gram) : std::nullopt;
  if (!factor) return {};
  gram.sums = {};
  Analysis analysis(*factor);
  for (Index j = 0; j < p; ++j) {
    if (is_dependent(j)) analysis.inverse[j][j] = 0;
  }
  const double condition2 = analysis.condition * analysis.condition;
  if (!(backward_error * condition2 < tuning::covariance_tolerance)) return {};

  Matrix inverse(problem.whole.columns(), p), cov_factor(p, p, uninitialized);
  for (Index j = 0; j < p; ++j) std::copy_n(analysis.inverse[j], p, inverse[problem.column(j)]);
  Matrix undone = inverse;
  change.undo(undone);
  for (Index j = 0; j < p; ++j) std::copy_n(undone[problem.column(j)], p, cov_factor[j]);
  return Orthogonalised{{std::move(change), std::move(inverse)},
                        *factor,
                        std::move(cov_factor),
                        condition2,
                        tuning::contraction_margin * backward_error * condition2};
}

}  // namespace fastwls
