// What a caller asks of a solve, and where the answers go. Plain aggregates, as in view.hpp.
#pragma once

#include "support/view.hpp"

namespace fastwls {

// How much of Results to compute. Each level includes those before it.
enum class Detail { coefficients, norms, covariance, influence };

// The ways to an answer. driver/plan.cpp chooses which may start; the data decides where they end.
#define FASTWLS_PATHS(X)    \
  X(lanes)                  \
  X(lanes_double_double)    \
  X(windows)                \
  X(windows_double_double)  \
  X(projection)             \
  X(dual_ridge)             \
  X(cholesky)               \
  X(cholesky_refined)       \
  X(active_set)             \
  X(active_set_refined)     \
  X(active_set_householder) \
  X(transposed)             \
  X(underdetermined)        \
  X(householder) X(lapack) X(refined) X(multiprecision) X(minimum_norm) X(truncated_svd) X(empty)

#define FASTWLS_ENUMERATOR(name) name,
enum class Path : std::uint8_t { FASTWLS_PATHS(FASTWLS_ENUMERATOR) };
#undef FASTWLS_ENUMERATOR

struct Sandwiches;

// Arrays over the members. Those beyond `detail` are not touched.
struct Results {
  Detail detail;

  double* coef;  // p each
  Index* rank;   // or `unsolved`
  Index* nobs;   // present rows
  // Both null, or neither. The bound is in the promise's measure, and infinite for a deficient member.
  double* error_bound;
  Path* path;

  // From Detail::norms. The root of the weighted residual sum of squares is residual_norm * 2^exponent.
  // It leaves out any penalty.
  double* residual_norm;
  Index* exponent;
  double* roundoff;  // in the units of residual_norm: a residual this short may be nothing but rounding

  // From Detail::covariance. Both may be null for windows, and at Detail::influence with fewer rows than
  // columns. p x p each, row-major. Its first `rank` columns F give F F' = 4^exponent inverse(X'WX), or a
  // generalised inverse; the others span the null space of X. A penalty counts as rows of X here, and
  // equalities as rows of infinite weight.
  double* cov_factor;
  double* unit_stderr;  // p each: the row lengths of F, NaN where a coefficient is not estimable

  // From Detail::influence. n each, NaN in absent rows.
  double* residual;
  double* one_minus_leverage;
  // If not null, the rows go into these, and the two arrays above are not touched.
  const Sandwiches* sandwiches;
};

// Marks, in Results::rank, a member that no path has certified yet.
inline constexpr Index unsolved = -1;
// Marks one that only needs its NaN written.
inline constexpr Index too_few_rows = -2;
// The final rank of a member whose bounds and equalities cannot all hold. Its other results are NaN.
inline constexpr Index contradictory = -3;

// Where a problem's responses go in `results`.
struct Slot {
  const Results& results;
  Index first, step;
  const Index* places = nullptr;  // if not null, response c counts as the places[c]-th
};

static constexpr Index member_of(const Slot& slot, Index response) {
  return slot.first + (slot.places ? slot.places[response] : response) * slot.step;
}

}  // namespace fastwls
