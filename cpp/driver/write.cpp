#include "driver/write.hpp"

#include "stats/influence.hpp"

namespace fastwls {
namespace {

void write_covariance(const Solution& solution, const RowStatistics& scaling, int y_exponent,
                      double* cov_factor, double* unit_stderr) {
  const Index p = solution.coef.columns(), rank = solution.rank;
  for (Index j = 0; j < p; ++j) {
    const double* row = solution.cov_factor[j];
    const int exponent = y_exponent - scaling.column_exponent(j);
    for (Index s = 0; s < p; ++s) cov_factor[j * p + s] = rescaled(row[s], exponent);
    const bool estimable = std::all_of(row + rank, row + p, [](double entry) { return entry == 0; });
    unit_stderr[j] = estimable ? rescaled(length_of(row, rank), exponent) : NAN;
  }
}

}  // namespace

void write(const Solution& solution, const ReducedRows& factor, Index count, const Precision& precision,
           const Slot& slot) {
  const Results& results = slot.results;
  const RowStatistics& scaling = factor.statistics;
  const Matrix& coef = solution.minimum_norm.rows() > 0 ? solution.minimum_norm : solution.coef;
  const Vector lengths = results.detail >= Detail::norms ? factor.column_lengths() : Vector();
  const Index p = coef.columns();
  for (Index c = 0; c < coef.rows(); ++c) {
    const Index member = member_of(slot, c);
    const int y_exponent = scaling.column_exponent(p + c);
    for (Index j = 0; j < p; ++j)
      results.coef[member * p + j] = rescaled(coef[c][j], y_exponent - scaling.column_exponent(j));
    results.rank[member] = solution.rank;
    results.nobs[member] = count;
    if (results.path) {
      results.path[member] = solution.path[c];
      results.error_bound[member] = solution.rank < p ? HUGE_VAL : solution.error_bound[c];
    }
    if (results.detail < Detail::norms) continue;
    results.residual_norm[member] = solution.norm[c];
    results.exponent[member] = y_exponent + scaling.root_exponent();
    results.roundoff[member] =
        std::max(solution.norm_error[c],
                 roundoff_of(factor.length(p + c), terms_of(lengths, solution.coef[c]), precision));
    if (results.detail < Detail::covariance || !results.cov_factor) continue;
    write_covariance(solution, scaling, y_exponent, results.cov_factor + member * p * p,
                     results.unit_stderr + member * p);
  }
}

void write_no_answer(const Rows& rows, const Results& results, Index member, Index count) {
  write_empty(results, member, rows.columns, count);
  if (results.detail >= Detail::influence) clear_rows(rows, results, member);
}

void write_empty(const Results& results, Index member, Index columns, Index count) {
  std::fill_n(results.coef + member * columns, columns, NAN);
  results.rank[member] = 0;
  results.nobs[member] = count;
  if (results.path) results.path[member] = Path::empty, results.error_bound[member] = NAN;
  if (results.detail < Detail::norms) return;
  results.residual_norm[member] = results.roundoff[member] = NAN, results.exponent[member] = 0;
  if (results.detail < Detail::covariance || !results.cov_factor) return;
  std::fill_n(results.cov_factor + member * columns * columns, columns * columns, NAN);
  std::fill_n(results.unit_stderr + member * columns, columns, NAN);
}

}  // namespace fastwls
