// Cuts the windows into segments for the lanes, tries them in doubles and then in double-double, and solves
// alone those that are left.
#include <atomic>
#include <limits>

#include "driver/batch.hpp"
#include "driver/blocks.hpp"
#include "driver/lanes.hpp"
#include "driver/lone_windows.hpp"
#include "driver/plan.hpp"

namespace fastwls {
namespace {

using Segments = std::vector<Segment>;
using Chosen = std::vector<Segment*>;

Index span_of(const Segment* segment) { return segment->end - segment->begin; }

// As long as leaves the windows some rows in common, but short enough to give two threads a vector each.
void cut_sliding(const Windows& windows, Index unit, Index end, Segments& segments) {
  const Index most = std::max(tuning::window_block, ceil_div(windows.count, 2 * kernel().lanes));
  for (Index begin = unit, next; begin < end; begin = next) {
    const Index length = windows.starts ? begin + 1 - windows.starts[begin] : windows.length;
    const Index common = std::min(tuning::window_anchor_rows, ceil_div(length, 4));
    const Index limit = std::min(end, begin + most);
    next = windows.starts
               ? std::upper_bound(
                     windows.starts + begin + 1,
                     windows.starts + std::min(limit, begin + 1 + 2 * length + tuning::lane_chunk_rows),
                     begin + 1 - common) -
                     windows.starts
               : std::min(limit, begin + length + 1 - common);
    segments.push_back({unit, begin, next});
  }
}

void cut_growing(const Windows& windows, Index unit, Index end, Segments& segments) {
  const auto rows = static_cast<double>(windows.count);
  const Index most = std::max(static_cast<Index>(tuning::segment_rows_per_root * std::sqrt(rows)),
                              windows.count / tuning::most_unit_segments);
  const Index count = end - unit <= most ? 1 : round_up(ceil_div(end - unit, most), kernel().lanes);
  const Index span = round_up(ceil_div(end - unit, count), tuning::window_block);
  for (Index begin = unit, earlier = 0; begin < end; begin += span)
    segments.push_back({unit, begin, std::min(end, begin + span), earlier++});
}

// Calls `function` with every segment, a vector of them at a time.
void in_lanes(const WindowTask& task, Chosen& segments, decltype(Kernel::solve_windows) function) {
  const Index lanes = kernel().lanes, count = std::ssize(segments);
  Index total = 0;
  for (const Segment* segment : segments) total += span_of(segment);
  Rows typical = task.small.rows;
  typical.count = 3;  // each row is added up to three times
  const double work = member_work(typical);

  // A task has many segments if there are enough, since only those of like length fill a vector.
  const Index least =
      std::clamp(count / tuning::most_tasks / lanes * lanes, lanes, tuning::least_task_segments);
  const auto enough = static_cast<Index>(
      std::min(4 * tuning::work_per_thread / work, static_cast<double>(tuning::most_block_members)));
  std::vector<Index> bounds{0};
  for (Index i = 0, windows = 0; i < count; ++i) {
    windows += span_of(segments[i]);
    const Index taken = i + 1 - bounds.back();
    if (i + 1 == count || (windows >= enough && taken >= least && taken % lanes == 0))
      bounds.push_back(i + 1), windows = 0;
  }
  parallel_for(std::ssize(bounds) - 1, work * static_cast<double>(total), [&](Index number) {
    const std::span own(segments.data() + bounds[number], segments.data() + bounds[number + 1]);
    const auto key = [&](const Segment* segment) {
      return std::pair(-span_of(segment), row_at(task.windows, segment->begin));
    };
    if (!std::ranges::is_sorted(own, {}, key)) std::ranges::sort(own, {}, key);
    Workspace workspace(kernel().window_workspace(task, span_of(own[0])));
    for (Index first = 0, unchecked = 0; first < std::ssize(own); first += lanes) {
      SegmentLanes vector{{}, std::min(lanes, std::ssize(own) - first)};
      for (Index l = 0; l < lanes; ++l) vector.of[l] = own[first + std::min(l, vector.count - 1)];
      function(task, vector, workspace.data());
      if ((unchecked += span_of(own[first])) >= enough) check_interrupt(), unchecked = 0;
    }
  });
}

// Solves the chosen segments. If windows only grow, the segments before them are summed first.
void attempt(const WindowTask& task, Segments& all, Chosen chosen) {
  if (chosen.empty()) return;
  Chosen summed;
  const Segment* reached = all.data();
  for (Segment* segment : chosen) {
    for (Segment* earlier = segment - segment->earlier_segments; earlier < segment; ++earlier) {
      if (earlier >= reached) summed.push_back(earlier);
    }
    reached = segment;
  }
  const Index size = kernel().segment_sums_size(task);
  Vector sums(area(std::ssize(summed), size), uninitialized);
  for (Index i = 0; i < std::ssize(summed); ++i) summed[i]->sums = sums.data() + i * size;
  if (!summed.empty()) in_lanes(task, summed, kernel().sum_segments);
  // A second attempt stops at the last window that needs it.
  for (Segment* segment : chosen) {
    if (task.in_pairs && !segment->sums) segment->end = segment->last_left + 1;
  }
  in_lanes(task, chosen, kernel().solve_windows);
  for (Segment* segment : summed) segment->sums = nullptr;
}

// With `unfaded_rank`, makes only the second attempt, on every window that is unsolved.
void solve_in_lanes(const RollingProblem& problem, const WindowLayout& layout,
                    const Index* unfaded_rank = nullptr) {
  const Windows& windows = problem.windows;
  const SmallTask small = lane_task(problem.rows, problem.rows, problem.options, problem.results);
  Segments growing, sliding;
  for (Index unit = 0; unit < layout.units(); ++unit) {
    const Index first = layout.first_of(unit), end = layout.first_of(unit + 1);
    if (first == end) continue;
    start_of(windows, first, end - 1) == first ? cut_growing(windows, first, end, growing)
                                               : cut_sliding(windows, first, end, sliding);
  }
  for (Segments* segments : {&growing, &sliding}) {
    WindowTask task{small, windows,     problem.filling, layout.longest(), segments == &growing,
                    false, unfaded_rank};
    Chosen chosen(segments->size());
    std::iota(chosen.begin(), chosen.end(), segments->data());
    if (!unfaded_rank) attempt(task, *segments, chosen);
    for (Segment& segment : *segments) {
      for (Index i = segment.begin; unfaded_rank && i < segment.end; ++i) {
        if (problem.results.rank[row_at(windows, i)] == unsolved) ++segment.left, segment.last_left = i;
      }
    }
    // The second attempt sums every row again, which a few short windows do not repay.
    std::erase_if(chosen, [&](const Segment* segment) {
      if (segment->left == 0 || windows.halflife > 0 || problem.filling) return segment->left == 0;
      const Index length = segment->last_left + 1 - start_of(windows, segment->unit, segment->last_left);
      return segment->left * (tuning::rows_per_lone_solve + length) <=
             length + segment->last_left - segment->begin;
    });
    task.in_pairs = true;
    attempt(task, *segments, chosen);
  }
}

// For faded windows whose columns are dependent throughout, as a constant and a full set of dummies are.
void solve_with_unfaded_rank(const RollingProblem& problem, const WindowLayout& layout) {
  const Rows& rows = problem.rows;
  const Index left = std::count(problem.results.rank, problem.results.rank + rows.count, unsolved);
  if (static_cast<double>(left) * tuning::lane_windows_per_exact_window < static_cast<double>(rows.count))
    return;
  Windows unfaded = problem.windows;
  unfaded.halflife = 0;
  Vector coef(area(rows.count, rows.columns), uninitialized);
  Indices rank(rows.count, uninitialized), nobs(rows.count, uninitialized);
  std::ranges::fill(rank, unsolved);
  Results results{};
  results.coef = coef.data(), results.rank = rank.data(), results.nobs = nobs.data();
  solve_in_lanes({rows, unfaded, problem.options, results, nullptr, nullptr}, layout);
  if (std::ranges::any_of(rank, [&](Index own) { return own > 0 && own < rows.columns; }))
    solve_in_lanes(problem, layout, rank.data());
}

Indices count_present(const Rows& rows, const Windows& windows) {
  Buffer<bool> is_present(rows.count);
  OwnedTile tile(width_of(rows), cached_tile_rows(width_of(rows)));
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] > 0) is_present[tile.source(i)] = true;
    }
  }
  Indices before(rows.count + 1);
  for (Index i = 0; i < rows.count; ++i) before[i + 1] = before[i] + is_present[row_at(windows, i)];
  return before;
}

void solve_the_rest(RollingProblem problem, const WindowLayout& layout) {
  const Windows& windows = problem.windows;
  struct Run {
    Index unit, begin, end;  // the last two are places in `ends`
  };
  std::vector<Index> ends;
  std::vector<Run> runs;
  bool is_cut = false;
  for (Index unit = 0; unit < layout.units(); ++unit) {
    const Index first = layout.first_of(unit), begin = std::ssize(ends);
    for (Index i = first; i < layout.first_of(unit + 1); ++i) {
      if (problem.results.rank[row_at(windows, i)] != unsolved) continue;
      ends.push_back(i);
      is_cut |= windows.halflife > 0 &&
                !(halflives_between(windows, start_of(windows, first, i), i) < tuning::ranked_halflives);
    }
    // Each run may have to sum the rows before it, so a unit has only a few.
    const Index end = std::ssize(ends),
                step = std::max(tuning::least_tile_rows, ceil_div(end - begin, tuning::most_short_chunks));
    for (Index from = begin; from < end; from += step)
      runs.push_back({first, from, std::min(end, from + step)});
  }
  const Indices present_before = is_cut ? count_present(problem.rows, windows) : Indices();
  problem.present_before = present_before.data();
  Rows typical = problem.rows;
  typical.count = tuning::rows_per_lone_solve + std::min(layout.longest(), tuning::most_lane_rows);
  in_blocks(std::ssize(runs),
            member_work(typical) * static_cast<double>(ends.size()) / static_cast<double>(runs.size()),
            problem.options.needs_blas(typical.columns), 1, [&](Index begin, Index end) {
              for (Index r = begin; r < end; ++r)
                solve_lone_windows(problem, runs[r].unit, {&ends[runs[r].begin], ends.data() + runs[r].end});
            });
}

// Calls body(begin, end) over all the members, for a light task.
template <class Body>
void over_members(Index count, const Body& body) {
  const Index tasks = std::min(tuning::most_short_chunks, ceil_div(count, tuning::most_block_members));
  parallel_for(tasks, tuning::work_per_value * static_cast<double>(count),
               [&](Index task) { body(count * task / tasks, count * (task + 1) / tasks); });
}

void write_no_filling(const WindowFilling& filling, Index member, Index p) {
  std::fill_n(filling.spread + member * p, p, NAN);
  if (filling.root) std::fill_n(filling.root + member * p * p, p * p, NAN);
  filling.trace[member] = filling.leverage_sum[member] = NAN;
}

}  // namespace

void solve_rolling(const Rows& rows, const WindowLayout& layout, const SolveOptions& options,
                   const Results& results, const WindowFilling* filling) {
  if (rows.count == 0) return;
  const Windows windows = layout.windows();
  const RollingProblem problem{rows, windows, options, results, filling, nullptr};
  over_members(rows.count, [&](Index begin, Index end) {
    std::fill(results.rank + begin, results.rank + end, unsolved);
    if (results.detail < Detail::influence) return;
    std::fill(results.residual + begin, results.residual + end, NAN);
    std::fill(results.one_minus_leverage + begin, results.one_minus_leverage + end, NAN);
  });
  for (Index i = layout.first_of(layout.units()); i < rows.count; ++i)
    results.rank[row_at(windows, i)] = too_few_rows, results.nobs[row_at(windows, i)] = 0;

  Rows longest = rows;
  // Under decay, or for a filling, the alternative to the lanes is multiprecision at any width.
  longest.count = windows.halflife > 0 || filling ? std::numeric_limits<Index>::max() : layout.longest();
  if (Plan({longest, options, results.detail, Arrangement::windows}).allows(Path::windows)) {
    solve_in_lanes(problem, layout);
    if (windows.halflife > 0 && !is_given(options.penalty)) solve_with_unfaded_rank(problem, layout);
  }
  std::atomic<bool> is_any_left = false;
  over_members(rows.count, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      if (results.rank[i] >= 0) continue;
      if (filling) write_no_filling(*filling, i, rows.columns);
      if (!is_finished(results, i, rows.columns)) is_any_left.store(true, std::memory_order_relaxed);
    }
  });
  if (is_any_left) solve_the_rest(problem, layout);
}

}  // namespace fastwls
