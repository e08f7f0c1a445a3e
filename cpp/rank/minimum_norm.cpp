#include "rank/minimum_norm.hpp"

#include "support/threads.hpp"

namespace fastwls {
namespace {

// sum += factors' rows
void add_rows(const double* factors, const Matrix& rows, double* sum) {
  // A few at a time, so that the matrix is read nearly in order.
  for (Index top = 0; top < rows.rows(); top += max_lanes) {
    kernel().add_product(
        {factors + top, 0, 1, 1, std::min(max_lanes, rows.rows() - top), rows[top], rows.columns()}, 1,
        rows.columns(), sum, 0);
  }
}

// The constraints M beta = target on the coefficients of unit columns. The caller's coefficient j is
// beta[j] / unit[j], and unit[j] = length[j] * 2^exponent[j] may be beyond the range of a double.
struct Constraints {
  Matrix m, error, target;
  Vector log_unit;
};

// Eliminates on the entries that are largest in the caller's units, which leaves a well-conditioned
// system. Entries within their error become zero, or the huge coefficient of a tiny column would leak into
// the others. Returns the pivots' columns.
Indices eliminate(Constraints& system, const Indices& own) {
  auto& [m, error, target, log_unit] = system;
  const Index rank = m.rows(), p = m.columns();
  Indices pivots(rank, uninitialized);
  for (Index k = 0; k < rank; ++k) {
    double *row = m[k], most = 0, best = -HUGE_VAL;
    for (Index j = 0; j < p; ++j) most = std::max(most, std::abs(row[j]));
    Index pivot = own[k];
    for (Index j = 0; j < p; ++j) {
      if (std::abs(row[j]) <= std::min(error[k][j], most / 2)) row[j] = 0;
      if (row[j] == 0) continue;
      // A slight preference for the row's own column avoids fill.
      if (const double score = std::log2(std::abs(row[j])) + log_unit[j] + (j == own[k]); score > best)
        best = score, pivot = j;
    }
    pivots[k] = pivot;
    const double divisor = row[pivot];
    for (Index j = 0; j < p; ++j) row[j] /= divisor, error[k][j] /= std::abs(divisor);
    for (Index c = 0; c < target.rows(); ++c) target[c][k] /= divisor;
    for (Index i = k + 1; i < rank; ++i) {
      const double factor = m[i][pivot], doubt = error[i][pivot];
      if (std::abs(factor) > doubt) {
        for (Index j = 0; j < p; ++j) {
          error[i][j] = std::max({error[i][j], std::abs(factor) * error[k][j], doubt * std::abs(row[j])});
          m[i][j] -= factor * row[j];
        }
        for (Index c = 0; c < target.rows(); ++c) target[c][i] -= factor * target[c][k];
      }
      m[i][pivot] = 0;
    }
    if (p > tuning::narrow_columns) check_interrupt();
  }
  return pivots;
}

// The minimum-norm equivalent of each row of `coef`, by the relations that are not `unused`.
Matrix minimum_norm_by(const Basis& basis, const ColumnSet& unused, const RowStatistics& scaling,
                       bool intercept, Matrix coef) {
  const Index rank = basis.rank, p = coef.columns();
  // An intercept counts as a column so large that its coefficient costs nothing: any ratio to it underflows.
  constexpr int beyond_doubles = 8192;
  const auto exponent = [&](Index j) {
    return intercept && j == 0 ? beyond_doubles : scaling.column_exponent(j);
  };
  Constraints system{Matrix(rank, p), Matrix(rank, p), Matrix(coef.rows(), rank), Vector(p)};
  for (Index j = 0; j < p; ++j) system.log_unit[j] = std::log2(basis.length[j]) + exponent(j);
  for (Index i = 0; i < rank; ++i) {
    system.m[i][basis.order[i]] = 1;
    for (Index c = 0; c < coef.rows(); ++c)
      system.target[c][i] = coef[c][basis.order[i]] * basis.length[basis.order[i]];
  }
  for (Index d = 0; d < p - rank; ++d) {
    for (Index i = 0; i < rank && !unused[d]; ++i) {
      system.m[i][basis.order[rank + d]] = basis.relation[d][i];
      system.error[i][basis.order[rank + d]] = basis.relation_error[d][i];
    }
  }
  const Indices pivots = eliminate(system, basis.order);

  // beta = U^2 M' z with (M U^2 M') z = target, each row of M U^2 divided by its pivot's unit squared.
  Matrix& weighted = system.error;
  for (Index k = 0; k < rank; ++k) {
    for (Index j = 0; j < p; ++j) {
      const double entry = system.m[k][j];
      const double ratio =
          entry == 0 ? 0
                     : rescaled(basis.length[j] / basis.length[pivots[k]], exponent(j) - exponent(pivots[k]));
      weighted[k][j] = entry * ratio * ratio;
    }
  }
  const bool blas = p > tuning::narrow_columns;
  Matrix normal = product_with_transpose(weighted, system.m, blas);
  solve_definite(normal, system.target, blas);
  coef = product(system.target, weighted, blas);
  for (Index c = 0; c < coef.rows(); ++c) {
    for (Index j = 0; j < p; ++j) coef[c][j] /= basis.length[j];
  }
  return coef;
}

// Judges other coefficients for one response by how far they move the fit, in the basis's own coordinates.
class FitGuard {
 public:
  // `unexplained` is the residual's length over that of the fitted values.
  FitGuard(const Basis& basis, const double* basic, double unexplained, const Precision& precision)
      : basis_(basis), basic_(basic), terms_(terms(basic)) {
    const double fitted = distance(basic, Vector(basis.length.size()).data());
    // The fit may move as far as the data's precision leaves it in doubt. Where the terms cancel, it may move
    // by a few of their last places, or by as many as QR disturbs if that is slight beside the residual.
    // With nothing fitted `unexplained` is infinite or NaN, which the first constant keeps out of the
    // product.
    constexpr double any_residual = 0x1p40, few_last_places = 8 * unit_roundoff;
    const double slight = fitted * std::max(tuning::slight_of_fit, tuning::slight_of_residual *
                                                                       std::fmin(unexplained, any_residual));
    const double disturbance = std::max(2 * tuning::kernel_backward_error, precision.design);
    allowed_ = tuning::fit_drift * rank_tolerance_for(precision.design) * fitted +
               std::clamp(slight, few_last_places * terms_, disturbance * terms_);
    most_for_own_terms_ =
        fitted * std::max(tuning::slight_of_exact_fit,
                          tuning::slight_of_residual * std::fmin(unexplained, any_residual));
  }

  bool admits(const double* coef) const {
    const double own = terms(coef);
    return distance(coef, basic_) + unit_roundoff * own <=
           std::max(allowed_, std::min(2 * tuning::kernel_backward_error * own, most_for_own_terms_));
  }
  bool is_moved(const double* coef) const {
    return distance(coef, basic_) > tuning::lapack_backward_error * std::max(terms_, terms(coef));
  }

  // Adds the relations that do the most harm in `coef` to `unused`, and at least one. Returns false if none
  // is left.
  bool give_up_worst(const double* coef, ColumnSet& unused) const {
    Vector harm(unused.size());
    for (Index d = 0; d < harm.size(); ++d) {
      const Index column = basis_.order[basis_.rank + d];
      if (!unused[d])
        harm[d] = std::fmin(defect(d) * std::abs(coef[column] * basis_.length[column]), HUGE_VAL);
    }
    const double limit = std::ranges::max(harm) / tuning::comparable_harm;
    for (Index d = 0; d < harm.size(); ++d) unused[d] |= harm[d] >= limit;
    return std::ranges::count(unused, false) > 0;
  }

 private:
  double terms(const double* coef) const {
    Vector lengths = basis_.length;
    for (Index j = 0; j < lengths.size(); ++j) lengths[j] *= basis_.magnitude[j];
    return terms_of(lengths, coef);
  }

  double distance(const double* coef, const double* other) const {
    Vector change(basis_.unit.columns());
    Vector steps = basis_.length;
    for (Index j = 0; j < steps.size(); ++j) steps[j] *= coef[j] - other[j];
    add_rows(steps.data(), basis_.unit, change.data());
    return length_of(change.data(), change.size());
  }

  // How far a unit step along relation d moves the fit, with the rounding of that step.
  double defect(Index d) const {
    Vector rest(basis_.unit[basis_.order[basis_.rank + d]], basis_.unit.columns());
    for (Index i = 0; i < basis_.rank; ++i)
      add_multiple(rest.data(), -basis_.relation[d][i], basis_.unit[basis_.order[i]], rest.size());
    return length_of(rest.data(), rest.size()) +
           unit_roundoff * (1 + length_of(basis_.relation[d], basis_.rank));
  }

  const Basis& basis_;
  const double* basic_;
  double terms_, allowed_, most_for_own_terms_;
};

}  // namespace

MinimumNormMap::MinimumNormMap(const RowSource& source, const RowStatistics& statistics, Basis basis)
    : basis_(std::move(basis)),
      independent_(basis_.order.data(), basis_.rank),
      precision_(source.precision()) {
  std::ranges::sort(independent_);
  const Index p = basis_.length.size();
  Matrix units(basis_.rank, p);
  for (Index i = 0; i < basis_.rank; ++i) units[i][independent_[i]] = 1;
  images_ = minimum_norm_by(basis_, ColumnSet(p - basis_.rank), statistics, source.has_intercept(),
                            std::move(units));
}

bool MinimumNormMap::apply(const double* basic, double* coef) const {
  const Index p = images_.columns();
  Vector spread(p);
  for (Index i = 0; i < basis_.rank; ++i) spread[independent_[i]] = basic[i];
  std::fill_n(coef, p, 0.0);
  add_rows(basic, images_, coef);
  return FitGuard(basis_, spread.data(), 0, precision_).admits(coef);  // no residual is the strictest case
}

void minimise_norm(const RowSource& source, const ReducedRows& factor, const Basis& basis,
                   Solution& solution) {
  const Index p = factor.columns(), relations = p - basis.rank;
  const auto least_norm = [&](const ColumnSet& unused, Matrix coef) {
    return minimum_norm_by(basis, unused, factor.statistics, source.has_intercept(), std::move(coef));
  };
  solution.minimum_norm = least_norm(ColumnSet(relations), solution.coef);
  for (Index c = 0; c < factor.responses(); ++c) {
    double* coef = solution.minimum_norm[c];
    Matrix basic(1, p, uninitialized);
    std::copy_n(solution.coef[c], p, basic[0]);
    const FitGuard guard(basis, basic[0], solution.norm[c] / std::sqrt(factor.explained(c)),
                         source.precision());
    for (ColumnSet unused(relations); !guard.admits(coef); check_interrupt()) {
      const bool any_left = guard.give_up_worst(coef, unused);
      std::copy_n(any_left ? least_norm(unused, basic)[0] : basic[0], p, coef);
      if (!any_left) break;
    }
    if (!guard.is_moved(coef)) continue;
    std::copy_n(coef, p, solution.coef[c]);
    if (solution.low.rows() > 0) std::fill_n(solution.low[c], p, 0.0);
    solution.norm[c] = factor.residual_norm(c, coef);
  }
}

}  // namespace fastwls
