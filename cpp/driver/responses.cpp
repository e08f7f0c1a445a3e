#include "driver/responses.hpp"

#include "driver/plan.hpp"
#include "driver/problem.hpp"
#include "driver/projection.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The responses ride along with the factorisation. One with a missing value has rows of its own, so it goes
// alone.
void solve_together(const Rows& rows, const SolveOptions& options, const Slot& slot, Index first,
                    Index count) {
  try {
    solve_problem(some_responses(rows, first, count), options,
                  {slot.results, slot.first + first * slot.step, slot.step});
  } catch (const InvalidValue&) {
    if (!rows.drop_missing || count == 1) throw;
    for (Index c = first; c < first + count; ++c) solve_together(rows, options, slot, c, 1);
  }
}

void solve_in_blocks(const Rows& rows, const SolveOptions& given, const Slot& slot) {
  const Index p = rows.columns, k = rows.responses, block = std::max(tuning::responses_per_factor, 2 * p);
  const auto projects = [&](const SolveOptions& options) {
    return Plan({rows, options, slot.results.detail}).allows(Path::projection);
  };
  SolveOptions settled = given;
  settled.cutoff = nullptr, settled.full_rank = true;
  if (k <= block && (k < tuning::least_projected_responses || !projects(settled)))
    return solve_together(rows, given, slot, 0, k);

  const auto rank = [&](Index c) -> Index& { return slot.results.rank[slot.first + c * slot.step]; };
  for (Index c = 0; c < k; ++c) rank(c) = unsolved;
  SolveOptions options = given;
  if (options.cutoff && !rows.drop_missing) {
    // Full rank for one response is full rank for all.
    solve_together(rows, options, slot, 0, 1);
    if (rank(0) == p) options = settled;
  }
  if (projects(options)) solve_by_projection(rows, options, slot);

  // Runs of unsolved responses, bridging the gaps that are cheaper to redo than to factor the design again
  // for.
  std::vector<std::pair<Index, Index>> runs;
  for (Index c = 0; c < k; ++c) {
    if (rank(c) != unsolved) continue;
    if (runs.empty() || c - runs.back().first >= block || c - runs.back().second > p / 8)
      runs.emplace_back(c, c);
    runs.back().second = c + 1;
  }
  const double work =
      options.needs_blas(p) ? 0 : work_of(rows, static_cast<double>(p * p * std::ssize(runs)));
  parallel_for(std::ssize(runs), work, [&](Index run) {
    solve_together(rows, options, slot, runs[run].first, runs[run].second - runs[run].first);
  });
}

}  // namespace

void solve_responses(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  // What one response proves of the design holds for the others, which may have been solved before it.
  const auto findings = [&] { return options.cutoff ? options.cutoff->evidence.findings : 0; };
  for (Index known = -1; known != findings() && (known < 0 || rows.responses > 1);) {
    known = findings();
    solve_in_blocks(rows, options, slot);
  }
}

}  // namespace fastwls
