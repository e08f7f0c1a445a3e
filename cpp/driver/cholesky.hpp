// Cholesky QR of the shifted columns: the first stage, which certifies most problems in one pass.
#pragma once

#include "driver/task.hpp"

namespace fastwls {

// Writes every response and returns true, or returns false at the cost of the attempt. `source` is the
// task's.
bool solve_by_cholesky(RowSource& source, const Task& task);

}  // namespace fastwls
