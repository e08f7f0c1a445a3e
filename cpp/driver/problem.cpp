#include "driver/problem.hpp"

#include "driver/constrained.hpp"
#include "driver/data_fit.hpp"
#include "driver/unconstrained.hpp"

namespace fastwls {

void solve_problem(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const auto solve = [&](const Slot& into) {
    is_given(options.constraints) ? solve_constrained(rows, options, into)
                                  : solve_unconstrained(rows, options, into);
  };
  is_given(options.penalty) ? with_data_fit(rows, slot, solve) : solve(slot);
}

}  // namespace fastwls
