// A start for refinement that needs no well-conditioned Gram matrix.
#pragma once

#include "constrain/active_set.hpp"

namespace fastwls {

// Sets the iterate's coefficients and places by a descent in doubles. `rows` has one response, and its last
// rows are the region's equalities.
void guess(const ReducedRows& rows, const RowSource& source, Iterate& iterate);

}  // namespace fastwls
