// A ridge with fewer rows than columns, solved through its n x n dual and refined until certified.
#pragma once

#include "support/results.hpp"

namespace fastwls {

// Writes the coefficients of every response, or nothing and returns false. `ridge` holds a penalty for each
// column. Throws InvalidValue.
bool solve_dual_ridge(const Rows& rows, const double* ridge, const Slot& slot);

}  // namespace fastwls
