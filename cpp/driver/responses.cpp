#include "driver/responses.hpp"

#include "driver/plan.hpp"
#include "driver/problem.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

constexpr Index responses_per_pass = 96;

// P = W X R^-1 and the weights, both zero in absent rows.
void form_projector(const Rows& design, const Matrix& inverse, Matrix& projector, Vector& weights) {
  const Index p = design.columns, height = std::min(design.count, cached_tile_rows(2 * p)),
              chunk = tuning::tiles_per_chunk * height;
  parallel_for(ceil_div(design.count, chunk), work_of(design, static_cast<double>(p * (p + 30))),
               [&](Index task) {
                 OwnedTile tile(p, height), projected(p, height);
                 for (Index cursor = task * chunk;
                      tile.next(design, cursor, std::min(design.count, (task + 1) * chunk));) {
                   transform_tile(tile, inverse, projected);
                   for (Index i = 0; i < tile.height; ++i) {
                     const double weight = weights_of(tile)[i];
                     if (weight == 0) continue;
                     weights[tile.source(i)] = weight;
                     for (Index j = 0; j < p; ++j)
                       projector[tile.source(i)][j] = weight * column_of(projected, j)[i];
                   }
                 }
               });
}

// Factors the design alone, and solves every response that one product with its thin Q can certify.
void solve_by_projection(const Rows& rows, const Slot& slot) {
  const Rows bare = some_responses(rows, 0, 0);
  const Index n = rows.count, p = rows.columns;
  const QrFactor factor = tsqr(bare, {});
  const Analysis analysis(factor, rows.precision);
  const double weight_sum = factor.statistics.weight_sum;
  const bool hopeless = tuning::kernel_backward_error * analysis.amplification * std::sqrt(weight_sum) >
                            tuning::coef_tolerance ||
                        !(analysis.condition < tuning::projection_condition);
  if (factor.statistics.needs_scaling() || !analysis.full_rank || hopeless) return;

  Matrix projector(n, p), defect(p, p);
  Vector weights(n);
  form_projector(bare, analysis.inverse, projector, weights);
  const SharedDesign design{n,
                            p,
                            static_cast<Index>(factor.count()),
                            projector.data(),
                            weights.data(),
                            defect.data(),
                            factor.row(0),
                            analysis.inverse.data(),
                            analysis.length2.data(),
                            analysis.sensitivity2.data(),
                            analysis.size.data(),
                            analysis.amplification,
                            analysis.condition,
                            weight_sum,
                            rows.precision};
  Workspace scratch(kernel().response_workspace(p, p));
  if (rows.intercept) kernel().project(design, all_ones(), 1, defect.data(), p, scratch.data());
  kernel().project(design, rows.x, p - rows.intercept, defect.data() + rows.intercept, p, scratch.data());
  for (Index i = 0; i < p * p; ++i) defect.data()[i] -= factor.row(0)[i];

  const Index block = std::min(responses_per_pass, round_up(ceil_div(rows.responses, 2), max_lanes));
  parallel_for(ceil_div(rows.responses, block), work_of(rows, static_cast<double>(p * rows.responses)),
               [&](Index task) {
                 const Rows part =
                     some_responses(rows, task * block, std::min(block, rows.responses - task * block));
                 Workspace work(kernel().response_workspace(p, block));
                 kernel().solve_responses(design, part.y, part.responses, slot.results,
                                          slot.first + task * block * slot.step, slot.step, work.data());
               });
}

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
  if (projects(options)) solve_by_projection(rows, slot);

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
