// One problem under bounds, equalities or both.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

// As solve_problem. Bounds allow at most Detail::norms, and a cut-off is not allowed.
void solve_constrained(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
