// From solutions in lanes to the caller's arrays.
#pragma once

#include "kernel/numbers.hpp"

namespace fastwls {
namespace {

// For a member of full rank, or one whose deficiency is written after this.
template <class Real>
FASTWLS_INLINE void write_coefficients(const Results& results, Index member, Index lane, Index p,
                                       const Real* coef, Index count, const ErrorBound<Real>& bound,
                                       Path path) {
  for (Index j = 0; j < p; ++j) results.coef[member * p + j] = lane_of(coef[j], lane);
  results.rank[member] = p;
  results.nobs[member] = count;
  if (results.path)
    results.path[member] = path, results.error_bound[member] = lane_of(relative_error(bound), lane);
}

template <class Real>
FASTWLS_INLINE void write_norm(const Results& results, Index member, Index lane, const Real& norm,
                               const Real& roundoff) {
  results.residual_norm[member] = lane_of(norm, lane);
  results.exponent[member] = 0;
  results.roundoff[member] = lane_of(roundoff, lane);
}

}  // namespace
}  // namespace fastwls
