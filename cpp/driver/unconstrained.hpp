// One problem with no bounds, through the stages that the plan allows.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

// Ignores options.constraints: equalities count only as these heavy rows. Any norm includes the penalty.
void solve_unconstrained(const Rows& rows, const SolveOptions& options, const Slot& slot,
                         const WeightedEqualities* equalities = nullptr);

}  // namespace fastwls
