// Minimum-norm solutions, in the caller's units.
#pragma once

#include "accuracy/solution.hpp"
#include "rank/basis.hpp"

namespace fastwls {

// `solution` uses only the basis's columns. Finds the coefficients of least norm with the same fitted values,
// leaving an intercept out of the norm. A relation holds only to the rank rule's tolerance, so one that would
// spoil the fit is not used, and its column keeps a zero. If the fit moves by more than rounding, the
// residual follows it.
void minimise_norm(const RowSource& source, const ReducedRows& factor, const Basis& basis,
                   Solution& solution);

// The same for responses that come one at a time, as a matrix. For rows that need no scaling.
class MinimumNormMap {
 public:
  MinimumNormMap(const RowSource& source, const RowStatistics& statistics, Basis basis);

  // The columns that the basic coefficients belong to, in rising order.
  const Indices& independent() const { return independent_; }
  // Writes a coefficient for every column. Returns false if they would spoil the fit.
  bool apply(const double* basic, double* coef) const;

 private:
  Basis basis_;
  Indices independent_;
  Matrix images_;  // of each independent column's unit vector
  Precision precision_;
};

}  // namespace fastwls
