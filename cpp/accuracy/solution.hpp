// What the rungs of the ladder hand to each other. Everything is in the factor's scaled units.
#pragma once

#include <memory>

#include "factor/dense.hpp"
#include "factor/tsqr.hpp"
#include "kernel/error_bound.hpp"
#include "rows/statistics.hpp"

namespace fastwls {

inline Triangle triangle_of(const Factor& factor) {
  return {factor.row(0), factor.columns(), factor.width()};
}

// What R^-1 says of a triangular factor.
struct Analysis {
  explicit Analysis(const Factor& factor, const Precision& precision = {})
      : inverse(inverse_of(triangle_of(factor))),
        size(factor.width(), uninitialized),
        length2(factor.columns(), uninitialized),
        sensitivity2(factor.columns(), uninitialized) {
    for (Index j = 0; j < factor.width(); ++j) size[j] = scaled_size(factor.tally(), j);
    const auto found = conditioning_of(factor.columns(), factor.row(0), factor.width(), inverse.data(),
                                       size.data(), length2.data(), sensitivity2.data());
    amplification = found.amplification;
    condition = found.condition;
    full_rank = proves_full_rank(found, factor.count(),
                                 scaled_weight(factor.tally(), factor.tally()[tally::weight_max]), precision);
  }

  Matrix inverse;
  Vector size, length2, sensitivity2;
  double amplification, condition;
  bool full_rank;  // proven; false says nothing
};

class MultiprecisionSystem;

struct Solution {
  Solution(Index columns, Index responses)
      : coef(responses, columns), norm(responses), norm_error(responses), rank(columns) {}

  Matrix coef;          // a row for each response
  Matrix low;           // what coef lost to rounding; empty where that is unknown
  Matrix minimum_norm;  // if not empty, the coefficients to report: as good as coef, and of least norm
  Vector norm;          // of the weighted residual
  Vector norm_error;    // a bound, where the rows cannot be reread; otherwise zero
  Matrix cov_factor;    // as in Results; empty unless asked for
  Index rank;
  double condition = 1;
  double uncertainty = 0;  // the error bound in the promise's measure, where the rows cannot be reread
  std::shared_ptr<const MultiprecisionSystem> multiprecision;
};

// The first rung's answer, not yet certified.
inline Solution solve_triangle(const Factor& factor) {
  const Index p = factor.columns();
  Solution solution(p, factor.responses());
  for (Index c = 0; c < factor.responses(); ++c) {
    for (Index j = 0; j < p; ++j) solution.coef[c][j] = factor.row(j)[p + c];
    solution.norm[c] = std::sqrt(factor.squares()[c]);
  }
  solve_rows(triangle_of(factor), solution.coef);
  return solution;
}

// The length of the vector of length[j] * coef[j], to which the rounding error of X b is proportional.
inline double terms_of(const Vector& lengths, const double* coef) {
  Vector terms = lengths;
  for (Index j = 0; j < terms.size(); ++j) terms[j] *= coef[j];
  return length_of(terms.data(), terms.size());
}

inline Vector column_lengths(const Factor& factor) {
  Vector lengths(factor.columns());
  for (Index i = 0; i < factor.height(); ++i) {
    for (Index j = 0; j < factor.columns(); ++j) lengths[j] += factor.row(i)[j] * factor.row(i)[j];
  }
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

// A full-rank problem made of some columns of the source's.
struct Subproblem {
  const Factor& whole;
  const Factor& factor;
  const Index* columns;  // null for all of them

  Index column(Index j) const { return columns ? columns[j] : j; }
};

// A residual this short is far below the last bit of y in even the lightest row, so the fit is exact.
inline double negligible_norm(const Factor& factor, Index response) {
  const double* sums = factor.tally();
  return 0x1p-70 * scaled_size(sums, factor.columns() + response) *
         rescaled(std::sqrt(sums[tally::weight_min]), -root_exponent(sums));
}

}  // namespace fastwls
