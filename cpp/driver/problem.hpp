// One problem, start to finish: settle the rank, then climb from the fold to refinement to wide numbers
// until the answer is certified.
#pragma once

#include "rank/cutoff.hpp"
#include "rows/source.hpp"

namespace fastwls {

struct SolveOptions {
  const double* ridge = nullptr;   // one for each column
  const Cutoff* cutoff = nullptr;  // replaces the rank rule
  bool lapack = false;             // fold with LAPACK at any width
  bool stored_intercept = false;   // column 0 is an intercept, though not a constant that Rows supplies
  bool full_rank = false;          // already settled
  Index min_rows = 1;              // with fewer present, the answer is NaN and the rank 0

  // Whether solving may call BLAS, which a worker thread must not.
  bool needs_blas(Index columns) const { return lapack || cutoff || columns > narrow_columns; }
};

// Response c is member first + c * step of `results`.
struct Slot {
  const Results& results;
  Index first, step;
};

// Per-row results need a single response. Throws InvalidValue.
void solve(const Rows& rows, const SolveOptions& options, const Slot& slot);

// Solves rows that were folded earlier, and at least one of them. The solution is in the units of `whole`,
// which this sets to their factor with the ridge.
Solution solve_folded(RowSource& source, const Results& wanted, Factor& whole);

// Copies a solution to `slot`, in the caller's units. `factor` fixes the scaling; if it is null there is
// none, and only the coefficients are written.
void write(const Solution& solution, const Factor* factor, Index count, const Precision& precision,
           const Slot& slot);

void write_empty(const Results& results, Index member, Index columns, Index count);

}  // namespace fastwls
