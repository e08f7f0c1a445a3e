// The choice among minimisers, where the coefficients that no bound holds are dependent.
#pragma once

#include "constrain/region.hpp"
#include "factor/reduced_rows.hpp"
#include "rows/source.hpp"

namespace fastwls {

// Returns in how many directions those can move and keep the fit and the equalities. Makes `coef` the
// shortest of all such points, if that one is within the bounds. `rows` has one response, and like `source`
// includes the equalities. The region and `coef` are in its scaled units.
// The shortest inherits the rounding of `coef`. If that spoils an equality, it goes to `near_miss` instead.
Index break_ties(const RowSource& source, const ReducedRows& rows, const Region& region,
                 const Buffer<bool>& is_held, double* coef, Vector* near_miss = nullptr);

}  // namespace fastwls
