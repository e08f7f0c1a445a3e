#include "driver/problem.hpp"

#include "driver/cholesky.hpp"
#include "driver/constrained.hpp"
#include "driver/data_fit.hpp"
#include "driver/dual_ridge.hpp"
#include "driver/from_factor.hpp"
#include "driver/write.hpp"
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

void solve_unconstrained(const Rows& rows, const SolveOptions& options, const Slot& slot,
                         const WeightedEqualities* equalities = nullptr) {
  const Plan plan = equalities ? Plan() : Plan({rows, options, slot.results.detail});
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

// `solve` takes a slot. The norms that it finds have the penalty in them, and are not worth certifying.
template <class Solve>
void with_data_fit(const Rows& rows, const Slot& slot, const Solve& solve) {
  Results results = slot.results;
  if (results.detail == Detail::norms) results.detail = Detail::coefficients;
  solve(Slot{results, slot.first, slot.step, slot.places});
  if (slot.results.detail >= Detail::norms) write_data_fit(rows, slot);
}

}  // namespace

void solve_problem(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const auto solve = [&](const Slot& into) {
    is_given(options.constraints) ? solve_constrained(rows, options, into)
                                  : solve_unconstrained(rows, options, into);
  };
  is_given(options.penalty) ? with_data_fit(rows, slot, solve) : solve(slot);
}

void solve_weighted(const Rows& rows, const SolveOptions& options, const WeightedEqualities& equalities,
                    const Slot& slot) {
  with_data_fit(rows, slot, [&](const Slot& into) { solve_unconstrained(rows, options, into, &equalities); });
}

}  // namespace fastwls
