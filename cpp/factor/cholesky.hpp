// Cholesky QR, for the coefficients of wide, well-conditioned problems: half the flops of Householder.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

bool suits_cholesky(const Rows& rows, bool has_ridge);

// Returns nothing, at the cost of the attempt, unless refinement certifies every response. No scaling is
// involved in a solution that it does return.
std::optional<Solution> solve_by_cholesky(RowSource& source);

// X'W[X Y] in a Factor's layout, unscaled. May be infinite or NaN.
Factor form_gram(const Rows& rows);
void merge_grams(Factor& into, const Factor& other);

}  // namespace fastwls
