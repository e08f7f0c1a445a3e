#include "constrain/ties.hpp"

#include "rank/minimum_norm.hpp"

namespace fastwls {
namespace {

// The same fitted values from the basis's columns alone.
Solution on_basis(const Basis& basis, const double* coef) {
  Solution basic(basis.length.size(), 1, Path::minimum_norm);
  for (Index i = 0; i < basis.rank; ++i) {
    double term = 0;
    for (Index d = 0; d < basis.relation.rows(); ++d)
      term += basis.relation[d][i] * coef[basis.order[basis.rank + d]] *
              basis.length[basis.order[basis.rank + d]];
    const Index j = basis.order[i];
    basic.coef[0][j] = coef[j] + term / basis.length[j];
  }
  return basic;
}

}  // namespace

Index break_ties(const RowSource& source, const ReducedRows& rows, const Region& region,
                 const Buffer<bool>& is_held, double* coef, Vector* near_miss) {
  const Index p = rows.columns();
  const Basis basis = find_basis(source, rows, is_held);
  const Index directions = std::ranges::count(is_held, false) - basis.rank;
  if (directions == 0) return 0;

  Solution solution = on_basis(basis, coef);
  solution.norm[0] = rows.residual_norm(0, coef);
  minimise_norm(source, rows, basis, solution);
  double* shortest = solution.minimum_norm[0];
  Vector sizes(p, uninitialized);
  for (Index j = 0; j < p; ++j) sizes[j] = rows.statistics.scaled_size(j);
  const double scale = promised_scale(p, coef, sizes.data(), 0.0, 1.0);
  for (Index j = 0; j < p; ++j) {
    // One that takes no part in a relation has only been rounded, and may have left its bound by that.
    const double rounding = sizes[j] > 0 ? tuning::kernel_backward_error * scale / sizes[j] : 0;
    if (is_held[j] || std::abs(shortest[j] - coef[j]) <= rounding) shortest[j] = coef[j];
    if (!(std::abs(shortest[j] - region.clamped(j, shortest[j])) <= rounding)) return directions;
    shortest[j] = region.clamped(j, shortest[j]);
  }
  if (region.equalities_hold(shortest, tuning::rank_tolerance)) {
    std::copy_n(shortest, p, coef);
  } else if (near_miss) {
    *near_miss = Vector(shortest, p);
  }
  return directions;
}

}  // namespace fastwls
