// A ridge with fewer rows than columns, solved through its n x n dual and refined until certified.
#pragma once

#include <memory>

#include "driver/kept_factor.hpp"

namespace fastwls {

// Writes the coefficients of every response, or nothing and returns false. `ridge` holds a penalty for each
// column. Throws InvalidValue.
bool solve_dual_ridge(const Rows& rows, const double* ridge, const Slot& slot);

// The factors of that system for rows with no response, or null if it is of no use. It borrows nothing.
std::unique_ptr<KeptFactor> keep_dual_ridge(const Rows& rows, const double* ridge);

}  // namespace fastwls
