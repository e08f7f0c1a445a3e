// What the stages hand to each other. Everything is in the factor's scaled units.
#pragma once

#include <memory>
#include <span>

#include "accuracy/analysis.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

class MultiprecisionSystem;

// The thin Q is sqrt(W) (X T) inverse, which cancels far less than the same product in the caller's columns.
struct ConditionedBasis {
  ChangeOfBasis change;
  Matrix inverse;  // a row for each column of X, and a column for each of Q
};

struct Solution {
  Solution(Index columns, Index responses, Path how)
      : coef(responses, columns),
        norm(responses),
        norm_error(responses),
        error_bound(responses, uninitialized),
        path(responses, uninitialized),
        rank(columns) {
    std::ranges::fill(error_bound, HUGE_VAL);
    std::ranges::fill(path, how);
  }

  // These have a row, or an entry, for each response.
  Matrix coef;
  Matrix low;           // what coef lost to rounding; empty where that is unknown
  Matrix minimum_norm;  // if not empty, the coefficients to report: as good as coef, and of least norm
  Vector norm;          // of the weighted residual
  Vector norm_error;    // a bound, where the rows cannot be reread; otherwise zero
  Vector error_bound;   // on coef, in the promise's measure
  Buffer<Path> path;

  Matrix cov_factor;  // as in Results; empty unless asked for
  Index rank;
  double condition = 1;                     // the error of a leverage, over the kernel's backward error
  std::shared_ptr<ConditionedBasis> basis;  // if the columns were changed, and per-row results are wanted
  std::shared_ptr<const MultiprecisionSystem> multiprecision;  // if that stage ran
};

// By back substitution, and not yet certified.
inline Solution solve_triangle(const QrFactor& factor, Path path = Path::householder) {
  const Index p = factor.columns();
  Solution solution(p, factor.responses(), path);
  for (Index c = 0; c < factor.responses(); ++c) {
    for (Index j = 0; j < p; ++j) solution.coef[c][j] = factor.row(j)[p + c];
    solution.norm[c] = std::sqrt(factor.squares()[c]);
  }
  solve_rows(factor.triangle(), solution.coef);
  return solution;
}

// The length of the vector of length[j] * coef[j], to which the rounding error of X b is proportional.
inline double terms_of(const Vector& lengths, const double* coef) {
  Vector terms = lengths;
  for (Index j = 0; j < terms.size(); ++j) terms[j] *= coef[j];
  return length_of(terms.data(), terms.size());
}

// A full-rank problem made of some of the source's columns, or of all.
struct Subproblem {
  explicit Subproblem(const ReducedRows& rows) : whole(rows), size(rows.columns()) {}
  Subproblem(const ReducedRows& rows, std::span<const Index> chosen)
      : whole(rows), size(std::ssize(chosen)), columns(chosen.data()) {}

  const ReducedRows& whole;
  Index size;
  const Index* columns = nullptr;

  Index column(Index j) const { return columns ? columns[j] : j; }
};

// A fit whose residual is shorter than this is exact.
inline double negligible_norm(const ReducedRows& whole, Index response) {
  const RowStatistics& rows = whole.statistics;
  return tuning::negligible_residual * rows.scaled_size(whole.columns() + response) *
         rescaled(std::sqrt(rows.weight_min), -rows.root_exponent());
}

}  // namespace fastwls
