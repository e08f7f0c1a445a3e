// Many responses by one product with the design's thin Q.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

// Writes the responses that it can certify, and leaves the others' ranks untouched.
void solve_by_projection(const Rows& rows, const SolveOptions& options, const Slot& slot);

}  // namespace fastwls
