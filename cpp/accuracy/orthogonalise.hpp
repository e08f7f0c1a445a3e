// A second round of Cholesky QR, for the few columns that need it.
//
// A factor of ill-conditioned columns gives a poor covariance, but it does tell how to make well-conditioned
// ones: take from each offender its regression on the others. One more Gram matrix, of those, then has every
// digit. It is certified on its own, so nothing is assumed of the first factor.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// What a first factor of a subproblem showed. It is of the columns after `shift`, which needs all the
// columns.
struct FirstFactor {
  const ChangeOfBasis& shift;
  const Matrix& inverse;  // R^-1, with zeros for any dependent columns, which then stay out
  const Vector& length2;
};

struct Orthogonalised {
  ConditionedBasis basis;
  QrFactor factor;     // of the new columns
  Matrix cov_factor;   // of the subproblem's columns, as the caller gave them
  double condition2;   // of the new columns, as in GramConditioning
  double contraction;  // of a refinement step in them
};

// For unscaled rows in memory. A column needs it if the earlier ones explain all but 1 / `limit` of its
// squared length. Returns nothing if more than `most` columns need it,
// or if the covariance is still not certified.
std::optional<Orthogonalised> orthogonalise(const RowSource& source, const Subproblem& problem,
                                            const FirstFactor& first, Index most,
                                            double limit = tuning::nearly_dependent);

// Gives `solution` the better basis for its per-row results.
inline void adopt(Orthogonalised&& better, Solution& solution) {
  solution.condition = better.condition2;
  solution.basis = std::make_shared<ConditionedBasis>(std::move(better.basis));
}

}  // namespace fastwls
