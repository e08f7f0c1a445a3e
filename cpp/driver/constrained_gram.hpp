// The first stage under constraints: active-set rounds on the Gram matrix. What it cannot certify stays
// pending.
#pragma once

#include "driver/constrained_task.hpp"

namespace fastwls {

void solve_on_gram(ConstrainedTask& task);

// For many responses: sums the design's part once, and theirs a vector at a time. Leaves the rank of the
// others unsolved.
void solve_on_shared_gram(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
