// A shortcut to the multiprecision stage for its commonest case: a few very heavy rows among ordinary ones.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"

namespace fastwls {

// `whole` is the full-rank factor of `rows`. Returns nothing unless the coefficients, and the norm if asked
// for, are certified.
std::optional<Solution> solve_pinned(const Rows& rows, const ReducedRows& whole, Detail detail);

}  // namespace fastwls
