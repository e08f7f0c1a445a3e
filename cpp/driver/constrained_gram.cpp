#include "driver/constrained_gram.hpp"

#include "kernel/gram_bound.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// A bound on the constant would not be a bound once the columns are shifted.
GramMatrix form_first_gram(const ConstrainedTask& task, const Rows& rows, ChangeOfBasis& shift) {
  if (!task.options.constraints.low.data) return form_shifted_gram(rows, shift);
  Index unbounded = 0;
  while (unbounded < rows.columns && task.is_bounded(unbounded)) ++unbounded;
  if (unbounded < rows.columns) shift = choose_shift(rows);
  if (shift.constant >= 0 && task.is_bounded(shift.constant)) shift = {};
  return form_gram(rows, shift);
}

// Skips the responses that `is_skipped`, which may be empty, marks.
void run_rounds(ConstrainedTask& task, GramMatrix& gram, const ChangeOfBasis& shift, GramError error,
                const Buffer<bool>& is_skipped) {
  if (!gram.is_in_range()) return;
  task.learn(gram.statistics);
  RowSource source = task.source_of(task.rows);
  // Whether a row has leverage one is a matter of rank, in which the equalities count.
  const Detail detail = task.slot.results.detail;
  RowSource with_equalities = task.source_of(task.rows);
  WeightedEqualities equalities;
  if (detail >= Detail::influence) {
    with_equalities.hold(equalities = as_rows(task.region(0), 0));
    with_equalities.learn(gram.statistics, task.rows.columns);
  }
  if (!add_penalty(source, gram, shift, error)) return;
  const GramCurvature curvature(gram, shift.shift(), error);
  ActiveSet solver(source, curvature, task.region(0).matrix, detail);
  const auto finish = [&](const Iterate& iterate, Path path) {
    if (iterate.outcome != Outcome::certified) return;
    if (detail < Detail::covariance)
      return task.write(iterate.response, iterate, curvature, path, task.rows.columns);
    task.write_with_covariance(iterate.response, iterate, curvature, solver.face(),
                               detail >= Detail::influence ? with_equalities : source, path);
  };
  std::vector<Iterate> unsure;
  const Index together = std::max(tuning::refined_together, task.rows.columns);
  for (Index first = 0; first < task.rows.responses; first += together, unsure.clear()) {
    const Index last = std::min(first + together, task.rows.responses);
    for (Index c = first; c < last; ++c) {
      if (!task.is_pending(c) || (is_skipped.size() > 0 && is_skipped[c])) continue;
      Iterate iterate(c, task.region(c));
      solver.start(gram, iterate);
      finish(iterate, Path::active_set);
      if (iterate.outcome == Outcome::unsure)
        unsure.reserve(last - first), unsure.push_back(std::move(iterate));
    }
    solver.refine(unsure);
    for (const Iterate& iterate : unsure) finish(iterate, Path::active_set_refined);
  }
}

// W X' in the shifted columns, which Kernel::project multiplies the responses by.
class WeightedDesign {
 public:
  WeightedDesign(const Rows& rows, const ChangeOfBasis& shift, const GramMatrix& gram)
      : shift_(shift),
        gram_(gram),
        values_(rows.count, rows.columns),
        weights_(rows.count),
        constant_values_(rows.count) {
    OwnedTile tile(rows.columns, std::min(rows.count, cached_tile_rows(rows.columns)));
    for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
      for (Index i = 0; i < tile.height; ++i) {
        if (weights_of(tile)[i] == 0) continue;
        const Index row = tile.source(i);
        const double weight = weights_[row] = weights_of(tile)[i];
        const double base = constant_values_[row] =
            shift.constant < 0 ? 0 : column_of(tile, shift.constant)[i];
        for (Index j = 0; j < rows.columns; ++j)
          values_[row][j] = weight * (base == 0 ? column_of(tile, j)[i]
                                                : std::fma(-shift.multiples[j], base, column_of(tile, j)[i]));
      }
    }
    design_.rows = rows.count, design_.columns = rows.columns;
    design_.projector = values_.data(), design_.weights = weights_.data(),
    design_.constant_values = constant_values_.data();
    design_.anchor = std::ranges::max_element(weights_) - weights_.begin();
    design_.constant = constant_values_[design_.anchor] == 0 ? -1 : shift.constant;
  }

  // The Gram matrix with these responses. One that is out of range is made zero, and marked.
  GramMatrix with_responses(const Rows& rows, ChangeOfBasis& shift, Buffer<bool>& is_skipped) const {
    const Index p = rows.columns, k = rows.responses, most = tuning::responses_per_pass;
    GramMatrix gram(p, k);
    static_cast<WeightSums<double>&>(gram.statistics) = gram_.statistics;
    std::ranges::copy(gram_.statistics.sizes, gram.statistics.sizes.begin());
    for (Index i = 0; i < p; ++i) std::copy_n(gram_.sums[i], p, gram.sums[i]);
    shift.constant = shift_.constant, shift.multiples = Vector(p + k);
    std::ranges::copy(shift_.multiples, shift.multiples.begin());

    Workspace work(kernel().response_workspace(p, most));
    Matrix sums(p + projection_extras, most, uninitialized);
    for (Index first = 0; first < k; first += most) {
      const Rows some = some_responses(rows, first, std::min(most, k - first));
      kernel().project(design_, some.y, some.responses, sums.data(), most, work.data());
      for (Index c = 0; c < some.responses; ++c) {
        const double squares = sums[p][c], size = sums[p + 1][c];
        if ((is_skipped[first + c] =
                 !(RowStatistics::is_safe(size, tuning::safe_size) && squares < 1 / tuning::tiny_squares &&
                   is_above_underflow(squares, size, gram.statistics.weight_min))))
          continue;
        for (Index j = 0; j <= p; ++j) gram.sums[j][p + first + c] = sums[j][c];
        gram.statistics.sizes[p + first + c] = size, shift.multiples[p + first + c] = sums[p + 2][c];
      }
    }
    return gram;
  }

 private:
  const ChangeOfBasis& shift_;
  const GramMatrix& gram_;
  Matrix values_;
  Vector weights_, constant_values_;
  SharedDesign design_{};
};

}  // namespace

void solve_on_gram(ConstrainedTask& task) {
  ChangeOfBasis shift;
  GramMatrix gram = form_first_gram(task, task.rows, shift);
  run_rounds(task, gram, shift, gram_error(task.rows, gram.statistics), {});
}

void solve_on_shared_gram(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const Rows bare = some_responses(rows, 0, 0);
  const Index p = rows.columns, k = rows.responses;
  ChangeOfBasis design_shift;
  const GramMatrix design_gram = form_first_gram(ConstrainedTask(rows, options, slot), bare, design_shift);
  if (!design_gram.is_in_range()) return;
  const WeightedDesign design(bare, design_shift, design_gram);
  // The responses' sums have no units of their own, so their errors may line up across the columns. They make
  // up about half of what the backward error multiplies.
  GramError error = gram_error(bare, design_gram.statistics);
  error.backward_error = std::max(error.backward_error, gram_backward_error(tuning::response_block_rows, 0) *
                                                            std::sqrt(static_cast<double>(p)) / 2);

  const Index block = std::min(tuning::constrained_responses_per_task, round_up(ceil_div(k, 2), max_lanes));
  const double work =
      work_of(rows, static_cast<double>(p * k)) + tuning::work_per_member * static_cast<double>(p * k);
  parallel_for(ceil_div(k, block), options.needs_blas(p) ? 0 : work, [&](Index part) {
    const Rows some = some_responses(rows, part * block, std::min(block, k - part * block));
    const Slot places{slot.results, member_of(slot, part * block), slot.step};
    ConstrainedTask task(some, options, places);
    ChangeOfBasis shift;
    Buffer<bool> is_skipped(some.responses, uninitialized);
    GramMatrix gram = design.with_responses(some, shift, is_skipped);
    run_rounds(task, gram, shift, error, is_skipped);
    // One with a missing value has rows of its own.
    for (Index c = 0; c < some.responses; ++c) {
      if (is_skipped[c]) slot.results.rank[member_of(places, c)] = unsolved;
    }
  });
}

}  // namespace fastwls
