// What stacks, groups and windows have in common when they solve one member to a lane.
#pragma once

#include "driver/options.hpp"
#include "driver/write.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

// `sample` is some of the members' rows, from which the constant column is guessed.
inline SmallTask lane_task(const Rows& rows, const Rows& sample, const SolveOptions& options,
                           const Results& results) {
  const bool has_intercept = options.has_intercept(rows);
  return {rows,          results,          options.penalty,
          has_intercept, options.min_rows, has_intercept ? 0 : choose_shift(sample).constant};
}

// For a member that the lanes have seen: completes its results, or returns false if it must be solved alone.
inline bool is_finished(const Results& results, Index member, Index columns) {
  if (results.rank[member] == too_few_rows) write_empty(results, member, columns, results.nobs[member]);
  return results.rank[member] != unsolved;
}

}  // namespace fastwls
