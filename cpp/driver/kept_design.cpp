#include "driver/kept_design.hpp"

#include "driver/dual_ridge.hpp"
#include "driver/problem.hpp"
#include "driver/responses.hpp"
#include "support/buffer.hpp"

namespace fastwls {

// An ordinary solve checks the values and settles the rank, so both are exactly what `solve` would find.
KeptDesign::KeptDesign(const Rows& rows, const Penalty& penalty) : rows_(rows), options_{.penalty = penalty} {
  rows_.y = all_zeros(), rows_.responses = 1;
  Vector coef(rows.columns);
  double error_bound;
  Path path;
  Results results{};
  results.coef = coef.data(), results.rank = &rank_, results.nobs = &nobs_;
  results.error_bound = &error_bound, results.path = &path;
  solve_problem(rows_, options_, {results, 0, 1});

  rows_.responses = 0;
  if (rank_ == 0) return;
  if (path == Path::dual_ridge) {
    factor_ = keep_dual_ridge(rows_, penalty.ridge.data);
  } else {
    factor_ = rank_ == rows.columns ? keep_full_rank(rows_, penalty) : keep_deficient(rows_, penalty, rank_);
  }
}

Index KeptDesign::solve(const View& y, Index responses, double* coef) const {
  if (responses == 0) return 0;
  Rows rows = rows_;
  rows.y = y, rows.responses = responses;
  Indices rank(responses, uninitialized), nobs(responses, uninitialized);
  std::ranges::fill(rank, unsolved);
  Results results{};
  results.coef = coef, results.rank = rank.data(), results.nobs = nobs.data();
  if (factor_) factor_->solve(rows, results);
  const Index left = std::ranges::count(rank, unsolved);
  if (left > 0) solve_remaining_responses(rows, options_, {results, 0, 1});
  return left;
}

}  // namespace fastwls
