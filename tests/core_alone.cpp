// Solves a problem with the core library alone: no Python, no LAPACK and no call to set anything up.
#include <cmath>
#include <cstdio>

#include "driver/problem.hpp"
#include "rows/views.hpp"

int main() {
  using namespace fastwls;
  const double table[] = {1, 0, 1, 1, 1, 3, 1, 2, 4, 1, 3, 8};  // rows of [1 x y]
  double coef[2];
  Index rank, nobs;
  Results results{};
  results.coef = coef, results.rank = &rank, results.nobs = &nobs;
  solve_problem(rows_of(table, 4, 2, 1), {}, {results, 0, 1});
  std::printf("y = %g + %g x, by the %s kernel\n", coef[0], coef[1], kernel().name);
  return rank == 2 && std::abs(coef[0] - 0.7) < 1e-12 && std::abs(coef[1] - 2.2) < 1e-12 ? 0 : 1;
}
