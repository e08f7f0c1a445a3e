// Any number of responses that share a design and its weights.
#pragma once

#include "driver/problem.hpp"

namespace fastwls {

// Marks, in Results::rank, a member that no fast path has certified.
inline constexpr Index unsolved = -1;

// Never builds a triangle over the responses. Not for per-row results.
void solve_responses(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
