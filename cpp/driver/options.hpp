#pragma once

#include "rank/cutoff.hpp"
#include "support/side_conditions.hpp"

namespace fastwls {

// Each field that a path must honour has a Feature in plan.cpp.
struct SolveOptions {
  Penalty penalty{};
  Constraints constraints{};
  const Cutoff* cutoff = nullptr;  // replaces the rank rule
  bool lapack = false;             // factor with LAPACK at any width
  bool stored_intercept = false;   // column 0 is an intercept, though not a constant that Rows supplies
  bool full_rank = false;          // already settled
  Index min_rows = 1;              // with fewer present, the answer is NaN and the rank 0

  bool has_intercept(const Rows& rows) const {
    return rows.intercept || (stored_intercept && rows.columns > 0);
  }
  // Whether solving may call BLAS, which a worker thread must not.
  bool needs_blas(Index columns) const { return lapack || cutoff || columns > tuning::narrow_columns; }
};

}  // namespace fastwls
