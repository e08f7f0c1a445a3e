#include "driver/unconstrained.hpp"

#include "driver/cholesky.hpp"
#include "driver/dual_ridge.hpp"
#include "driver/from_factor.hpp"
#include "driver/write.hpp"
#include "factor/dither.hpp"
#include "factor/tsqr.hpp"

namespace fastwls {
namespace {

// Writes NaN and returns true if too few rows are present.
bool write_if_empty(const RowSource& source, const SolveOptions& options, const Slot& slot) {
  if (source.count() >= options.min_rows) return false;
  const Rows& rows = *source.rows();
  for (Index c = 0; c < rows.responses; ++c)
    write_no_answer(rows, slot.results, member_of(slot, c), source.count());
  return true;
}

bool solve_if_short(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const Kernel& simd = kernel();
  const Results& results = slot.results;
  if (rows.columns > tuning::unrolled_columns || rows.count == 0 ||
      rows.count > tuning::gram_rows_per_lane * simd.lanes || rows.responses != 1 ||
      results.detail > Detail::covariance || is_sparse(rows))
    return false;
  const Index member = member_of(slot, 0);
  results.rank[member] = unsolved;
  simd.solve_short({rows, results, options.penalty, options.has_intercept(rows), options.min_rows, -1},
                   dither.factors, dither.reciprocals, member);
  return results.rank[member] != unsolved;
}

}  // namespace

void solve_unconstrained(const Rows& rows, const SolveOptions& options, const Slot& slot,
                         const WeightedEqualities* equalities) {
  const Plan plan = equalities ? Plan() : Plan({rows, options, slot.results.detail});
  if (plan.allows(Path::cholesky) && solve_if_short(rows, options, slot)) return;
  const Penalty penalty = of_member(options.penalty, member_of(slot, 0));
  RowSource source(rows, options.has_intercept(rows), penalty, options.lapack);
  if (equalities) source.hold(*equalities);
  const Task task{source, options, plan, slot};

  if (plan.allows(Path::dual_ridge) && solve_dual_ridge(rows, penalty.ridge.data, slot)) return;
  if (plan.allows(Path::cholesky) && solve_by_cholesky(source, task)) return;
  if (plan.allows(Path::underdetermined)) {
    const ReducedRows kept = copy_weighted_rows(rows, {});
    source.learn(kept.statistics, rows.columns);
    if (!write_if_empty(source, options, slot)) write(solve_underdetermined(task, kept), kept, source, slot);
    return;
  }
  const QrFactor factor = add_penalty(source, tsqr(rows, {.lapack = options.lapack}));
  if (write_if_empty(source, options, slot)) return;
  write(solve_from_factor(task, factor), factor, source, slot);
}

}  // namespace fastwls
