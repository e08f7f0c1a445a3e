// Cholesky QR, for the coefficients of wide, well-conditioned problems: half the flops of Householder.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// Returns nothing, at the cost of the attempt, unless refinement certifies every response. No scaling is
// involved in a solution that it does return.
std::optional<Solution> solve_by_cholesky(RowSource& source, bool has_ridge);

}  // namespace fastwls
