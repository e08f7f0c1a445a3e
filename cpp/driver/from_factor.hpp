// From reduced rows to an answer: settle the rank, solve for the independent columns, and describe the rows.
#pragma once

#include "driver/task.hpp"

namespace fastwls {

// The solution is in the factor's scaled units. At least one row must be present.
Solution solve_from_factor(const Task& task, const QrFactor& factor);
// The same for fewer rows than columns.
Solution solve_underdetermined(const Task& task, const ReducedRows& rows);

// Writes the per-row results of a full-rank solution, if they are wanted. They may need it solved more
// exactly.
Solution with_row_results(const Task& task, const ReducedRows& whole, Solution solution);

// Writes the per-row results, if they are wanted. Returns false if they need more than this solution.
bool try_row_results(const Task& task, const ReducedRows& whole, const Solution& solution);

}  // namespace fastwls
