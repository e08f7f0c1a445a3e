// One problem whose rows are in memory, start to finish.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

// All its responses ride along with one factorisation. Per-row results need a single response. Throws
// InvalidValue.
void solve_problem(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
