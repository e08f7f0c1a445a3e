// From a solution in scaled units to the caller's arrays.
#pragma once

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// `factor` fixes the scaling.
void write(const Solution& solution, const ReducedRows& factor, Index count, const Precision& precision,
           const Slot& slot);

inline void write(const Solution& solution, const ReducedRows& factor, const RowSource& source,
                  const Slot& slot) {
  write(solution, factor, source.count(), source.precision(), slot);
}

// For a member with too few rows.
void write_empty(const Results& results, Index member, Index columns, Index count);
// The same, with any per-row results.
void write_no_answer(const Rows& rows, const Results& results, Index member, Index count);

}  // namespace fastwls
