#include "driver/batch.hpp"

#include "driver/blocks.hpp"
#include "driver/plan.hpp"
#include "driver/problem.hpp"
#include "driver/write.hpp"

namespace fastwls {

void solve_rolling(const Rows& rows, Index window, const SolveOptions& options, const Results& results) {
  window = std::min(window, std::max<Index>(rows.count, 1));
  const auto solve_alone = [&](Index last) {
    const Index first = std::max<Index>(0, last - window + 1);
    solve_problem(some_rows(rows, first, last + 1 - first), options, {results, last, 1});
  };
  const bool in_lanes = Plan({rows, options, results.detail, Arrangement::windows}).allows(Path::windows);
  const Index span = in_lanes ? std::clamp<Index>(ceil_div(rows.count, 4 * max_lanes), 1, window) : 1,
              pass = span * kernel().lanes;
  Rows typical = rows;
  typical.count = in_lanes ? 32 : window;
  in_blocks(rows.count, member_work(typical), options.needs_blas(rows.columns), pass,
            [&](Index begin, Index end) {
              std::fill(results.rank + begin, results.rank + end, unsolved);
              if (in_lanes) {
                Workspace work(kernel().lane_workspace(rows.columns, window));
                for (Index first = begin; first < end; first += pass)
                  kernel().solve_windows(rows, window, first, span, results, work.data());
              }
              for (Index i = begin; i < end; ++i) {
                if (results.rank[i] == unsolved) {
                  solve_alone(i);
                  if (window > 1024) check_interrupt();
                } else if (results.nobs[i] < options.min_rows) {
                  write_empty(results, i, rows.columns, results.nobs[i]);
                }
              }
            });
}

}  // namespace fastwls
