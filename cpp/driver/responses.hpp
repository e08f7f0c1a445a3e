// Any number of responses that share a design and its weights.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

// Never builds a triangle over the responses. Not for per-row results.
void solve_responses(const Rows& rows, const SolveOptions& options, const Slot& slot);

// Those whose rank is `unsolved`, with no attempt at projection.
void solve_remaining_responses(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
