#include "driver/batch.hpp"
#include "driver/blocks.hpp"
#include "driver/lanes.hpp"
#include "driver/plan.hpp"
#include "driver/problem.hpp"

namespace fastwls {
namespace {

void solve_alone(const Rows& rows, Index window, Index last, const SolveOptions& options,
                 const Results& results) {
  const Index first = std::max<Index>(0, last - window + 1), count = last + 1 - first, p = rows.columns;
  // Results whose first member is this window, with room for all its rows.
  const Index described = results.detail >= Detail::influence ? count : 0;
  Vector residual(described, uninitialized), one_minus_leverage(described, uninitialized);
  Results own = results;
  const auto move = [&](auto*& field, Index size) { field += field ? last * size : 0; };
  move(own.coef, p), move(own.rank, 1), move(own.nobs, 1), move(own.error_bound, 1), move(own.path, 1);
  move(own.residual_norm, 1), move(own.exponent, 1), move(own.roundoff, 1), move(own.cov_factor, p * p),
      move(own.unit_stderr, p);
  own.residual = residual.data(), own.one_minus_leverage = one_minus_leverage.data();

  solve_problem(some_rows(rows, first, count), options, {own, 0, 1});
  if (described)
    results.residual[last] = residual[count - 1],
    results.one_minus_leverage[last] = one_minus_leverage[count - 1];
}

// As long as leaves the windows some rows in common, but short enough to give two threads a vector each.
Index span_for(Index rows, Index window) {
  const Index common = std::min(tuning::window_anchor_rows, ceil_div(window, 4));
  return std::min(window + 1 - common, ceil_div(rows, 2 * kernel().lanes));
}

}  // namespace

void solve_rolling(const Rows& rows, Index window, const SolveOptions& options, const Results& results) {
  if (rows.count == 0) return;
  window = std::min(window, rows.count);
  std::optional<SmallTask> task;
  if (Plan({rows, options, results.detail, Arrangement::windows}).allows(Path::windows))
    task.emplace(lane_task(rows, rows, options, results));
  const Index span = span_for(rows.count, window), pass = task ? span * kernel().lanes : 1;
  Rows typical = rows;
  typical.count = task ? 3 : window;  // in lanes, each row is added three times
  in_blocks(rows.count, member_work(typical), options.needs_blas(rows.columns), pass,
            [&](Index begin, Index end) {
              std::fill(results.rank + begin, results.rank + end, unsolved);
              if (results.detail >= Detail::influence) {
                std::fill(results.residual + begin, results.residual + end, NAN);
                std::fill(results.one_minus_leverage + begin, results.one_minus_leverage + end, NAN);
              }
              if (task) {
                Workspace work(kernel().lane_workspace(rows.columns, span));
                for (Index first = begin; first < end; first += pass)
                  kernel().solve_windows(*task, {window, first, span}, work.data());
              }
              for (Index i = begin; i < end; ++i) {
                if (is_finished(results, i, rows.columns)) continue;
                solve_alone(rows, window, i, options, results);
                check_interrupt();
              }
            });
}

}  // namespace fastwls
