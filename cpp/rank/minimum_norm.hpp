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

}  // namespace fastwls
