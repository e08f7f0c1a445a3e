// The minimum-norm solution for fewer rows than columns, by QR of the transpose.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// Returns nothing unless some rows are clearly independent, and the others clearly depend on them. An
// intercept is left out of the norm. `detail` is at most Detail::norms.
std::optional<Solution> solve_transposed(const RowSource& source, const ReducedRows& factor, Detail detail);

// For a cut-off: only if all the rows are independent, and with their singular values. No intercept.
std::optional<Solution> solve_independent_rows(const RowSource& source, const ReducedRows& factor,
                                               double* singular);

}  // namespace fastwls
