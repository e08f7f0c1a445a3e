#include "driver/responses.hpp"

#include "driver/constrained_gram.hpp"
#include "driver/plan.hpp"
#include "driver/problem.hpp"
#include "driver/projection.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The responses ride along with the factorisation. One with a missing value has rows of its own, so it goes
// alone.
void solve_together(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  try {
    solve_problem(rows, options, slot);
  } catch (const InvalidValue&) {
    if (!rows.drop_missing || rows.responses == 1) throw;
    for (Index c = 0; c < rows.responses; ++c)
      solve_problem(some_responses(rows, c, 1), options, {slot.results, member_of(slot, c), 1});
  }
}

// The listed responses, which are in order. Scattered ones are copied side by side.
void solve_listed(const Rows& rows, const SolveOptions& options, const Slot& slot,
                  std::span<const Index> listed) {
  const Index count = std::ssize(listed);
  const Slot places{slot.results, slot.first, slot.step, listed.data()};
  Rows chosen = some_responses(rows, listed.front(), count);
  if (listed.back() - listed.front() < count) return solve_together(chosen, options, places);

  Matrix copy(count, rows.count, uninitialized);
  OwnedTile tile(1, cached_tile_rows(1));
  for (Index c = 0; c < count; ++c) {
    Rows column = rows_of(nullptr, rows.count, 0, 1);
    column.y = some_responses(rows, listed[c], 1).y;
    for (Index cursor = 0; tile.next(column, cursor, rows.count);)
      std::copy_n(tile.data, cursor - tile.first, copy[c] + tile.first);
  }
  chosen.y = view_of(copy.data(), 1, rows.count);
  solve_together(chosen, options, places);
}

Index block_of(const Rows& rows) { return std::max(tuning::responses_per_factor, 2 * rows.columns); }

void solve_in_blocks(const Rows& rows, const SolveOptions& given, const Slot& slot) {
  const Index p = rows.columns, k = rows.responses;
  const auto projects = [&](const SolveOptions& options) {
    return Plan({rows, options, slot.results.detail}).allows(Path::projection);
  };
  SolveOptions settled = given;
  settled.cutoff = nullptr, settled.full_rank = true;
  if (k <= block_of(rows) && (k < tuning::least_projected_responses || !projects(settled)))
    return solve_together(rows, given, slot);

  const auto rank = [&](Index c) -> Index& { return slot.results.rank[member_of(slot, c)]; };
  for (Index c = 0; c < k; ++c) rank(c) = unsolved;
  SolveOptions options = given;
  if (options.cutoff && !rows.drop_missing) {
    // Full rank for one response is full rank for all.
    solve_together(some_responses(rows, 0, 1), options, slot);
    if (rank(0) == p) options = settled;
  }
  if (projects(options))
    (is_given(options.constraints) ? solve_on_shared_gram : solve_by_projection)(rows, options, slot);

  solve_remaining_responses(rows, options, slot);
}

}  // namespace

void solve_remaining_responses(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const Index p = rows.columns, block = block_of(rows);
  std::vector<Index> left;
  for (Index c = 0; c < rows.responses; ++c) {
    if (slot.results.rank[member_of(slot, c)] == unsolved) left.push_back(c);
  }
  const Index count = std::ssize(left);
  if (count == 0) return;
  const bool are_scattered = left.back() - left.front() >= count;
  const Index most =
      are_scattered ? std::clamp<Index>(tuning::gathered_response_values / rows.count, 1, block) : block;
  const Index blocks = ceil_div(count, most), size = ceil_div(count, blocks);
  const double work =
      options.needs_blas(p) ? 0 : work_of(rows, static_cast<double>(p * (p * blocks + count)));
  parallel_for(ceil_div(count, size), work, [&](Index task) {
    solve_listed(rows, options, slot,
                 std::span(left).subspan(task * size, std::min(size, count - task * size)));
  });
}

void solve_responses(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  // What one response proves of the design holds for the others, which may have been solved before it.
  const auto findings = [&] { return options.cutoff ? options.cutoff->evidence.findings : 0; };
  for (Index known = -1; known != findings() && (known < 0 || rows.responses > 1);) {
    known = findings();
    solve_in_blocks(rows, options, slot);
  }
}

}  // namespace fastwls
