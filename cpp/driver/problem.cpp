#include "driver/problem.hpp"

#include <numeric>

#include "accuracy/multiprecision.hpp"
#include "accuracy/pinned.hpp"
#include "accuracy/refine.hpp"
#include "factor/cholesky.hpp"
#include "rank/minimum_norm.hpp"
#include "rows/tiles.hpp"
#include "stats/influence.hpp"

namespace fastwls {
namespace {

Indices sequence(Index first, Index count) {
  Indices values(count, uninitialized);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// Spreads the solution of a subproblem over all the columns, with zeros for those left out.
Solution embed(const Subproblem& problem, bool with_cov_factor, Solution solution) {
  const Index p = problem.whole.columns(), rank = problem.factor.columns();
  for (Matrix* part : {&solution.coef, &solution.low}) {
    Matrix whole(part->rows(), p);
    for (Index c = 0; c < part->rows(); ++c) {
      for (Index i = 0; i < rank; ++i) whole[c][problem.column(i)] = (*part)[c][i];
    }
    *part = std::move(whole);
  }
  if (!with_cov_factor) return solution;
  Matrix inverse(p, p);
  for (Index i = 0; i < rank; ++i) std::copy_n(solution.cov_factor[i], rank, inverse[problem.column(i)]);
  solution.cov_factor = std::move(inverse);
  return solution;
}

constexpr Index sentinel_bits = 53;

// The bits by which a response's largest magnitude exceeds its median, among values that are not zero.
Index response_range(Rows rows, Index response) {
  rows.y.data += response * rows.y.column_stride, rows.responses = 1;
  Indices counts(2048);
  Index total = 0, top = 0;
  OwnedTile tile(width_of(rows), std::min(rows.count, cached_tile_rows(width_of(rows))));
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      const double value = column_of(tile, rows.columns)[i];
      if (value == 0 || weights_of(tile)[i] == 0) continue;
      const auto exponent = static_cast<Index>(std::bit_cast<std::uint64_t>(value) >> 52 & 0x7ff);
      ++counts[exponent], ++total, top = std::max(top, exponent);
    }
  }
  Index median = top;
  for (Index above = counts[top]; 2 * above <= total && median > 0;) above += counts[--median];
  return total > 0 ? top - median : 0;
}

// The independent columns again, with those that hold the largest outliers first.
Indices outliers_first(Indices columns, const Indices& excess_bits) {
  std::ranges::stable_sort(columns, std::greater(), [&](Index j) { return excess_bits[j]; });
  return columns;
}

class Ladder {
 public:
  // Per-row results go straight to `slot`, if it asks for them.
  Ladder(const RowSource& source, const Factor& factor, const SolveOptions& options, const Slot& slot)
      : source_(source), options_(options), slot_(slot), factor_(factor) {}

  Solution run() const {
    if (!factor_.is_triangular()) return solve_short();
    const Analysis analysis(factor_, source_.precision());
    if (options_.cutoff) return solve_with_cutoff(analysis);
    if ((analysis.full_rank && !source_.is_whitened()) || options_.full_rank) return solve_whole(analysis);
    const Basis basis = find_basis(source_, factor_);
    return basis.rank == factor_.columns() ? solve_whole(analysis) : solve_deficient(basis);
  }

 private:
  bool wants_cov_factor() const { return slot_.results.cov_factor; }

  std::optional<Escalation> describe(const Solution& solution, bool is_final) const {
    if (!slot_.results.residual) return {};
    return describe_rows(*source_.rows(), factor_, solution, slot_.results, slot_.first, is_final);
  }

  std::optional<Solution> try_cutoff(const Analysis* analysis, bool is_singular) const {
    Verdict verdict =
        apply_cutoff(source_, factor_, analysis, *options_.cutoff, wants_cov_factor(), is_singular);
    if (verdict.basis) return solve_deficient(*verdict.basis);
    if (verdict.truncated) describe(*verdict.truncated, true);
    return std::move(verdict.truncated);
  }

  Solution solve_short() const {
    std::optional<Solution> solution;
    if (options_.cutoff) {
      solution = try_cutoff(nullptr, false);
    } else if (!wants_cov_factor() && !source_.has_intercept() && !source_.is_whitened()) {
      solution = solve_transposed(source_, factor_, nullptr);
    }
    return solution ? std::move(*solution) : solve_deficient(find_basis(source_, factor_));
  }

  Solution solve_with_cutoff(const Analysis& analysis) const {
    if (auto solution = try_cutoff(&analysis, false)) return std::move(*solution);
    if (factor_.count() < static_cast<double>(factor_.columns()))
      return solve_deficient(find_basis(source_, factor_));
    try {
      return solve_whole(analysis);
    } catch (const Singular&) {
      return *try_cutoff(&analysis, true);
    }
  }

  Solution solve_whole(const Analysis& analysis) const {
    Solution solution = climb({factor_, factor_, nullptr}, analysis);
    if (const auto escalation = describe(solution, false)) {
      solution = solve_in_multiprecision(sequence(0, factor_.columns()), *escalation);
      describe(solution, true);
    }
    return solution;
  }

  Solution solve_deficient(const Basis& basis) const {
    const auto complete = [&](Solution solution) {
      if (wants_cov_factor()) write_null_space(basis, solution.cov_factor);
      minimise_norm(source_, factor_, basis, solution);
      if (!basis.certain) solution.uncertainty = HUGE_VAL;
      return solution;
    };
    const Factor reduced = reduce(factor_, basis);
    const Subproblem problem{factor_, reduced, basis.order.data()};
    Solution solution = complete(embed(problem, wants_cov_factor(), climb(problem, Analysis(reduced))));
    if (const auto escalation = describe(solution, false)) {
      solution = complete(solve_in_multiprecision(Indices(basis.order.data(), basis.rank), *escalation));
      describe(solution, true);
    }
    return solution;
  }

  // For one response, with the inverse.
  Solution solve_in_multiprecision(Indices columns, const Escalation& escalation) const {
    Index extra_bits = 0;
    if (escalation.excess_bits.size() > 0) {
      columns = outliers_first(std::move(columns), escalation.excess_bits);
      extra_bits = 2 * std::ranges::max(escalation.excess_bits);  // a leverage holds the square
    }
    const Factor shape(columns.size(), 1, 0);
    const Subproblem problem{factor_, shape, columns.data()};
    Solution solution(columns.size(), 1);
    solution.multiprecision =
        std::make_shared<MultiprecisionSystem>(source_, problem, Indices(1), extra_bits);
    solution.multiprecision->write(solution, true);
    if (source_.count() == columns.size()) solution.norm[0] = 0;
    return embed(problem, true, std::move(solution));
  }

  Solution climb(const Subproblem& problem, const Analysis& analysis) const {
    const Factor& factor = problem.factor;
    const Index p = factor.columns(), k = factor.responses();
    const double noise =
        options_.lapack || factor_.columns() > kernel_columns ? lapack_backward_error : kernel_backward_error;
    const Conditioning<double> conditioning{analysis.amplification, analysis.condition};
    const bool interpolates = source_.count() == p;  // so the residual is zero
    const bool needs_norm = slot_.results.residual_norm && !interpolates;
    Solution solution = solve_triangle(factor);
    solution.condition = analysis.condition;
    if (wants_cov_factor()) solution.cov_factor = analysis.inverse;

    const bool poor_inverse =
        wants_cov_factor() && analysis.condition >= covariance_condition && source_.can_reread();
    bool refinable = is_first_order(conditioning, noise) && !poor_inverse;
    Indices pending(k, uninitialized);
    Index count = 0;
    for (Index c = 0; c < k; ++c) {
      const auto bounds =
          bounds_of(p, solution.coef[c], factor.explained(c), factor.squares()[c], analysis.length2.data(),
                    analysis.size.data(), conditioning, factor.tally()[tally::weight_sum], noise);
      // A response that is measured from its mean may well vanish.
      const bool is_shifted = source_.origin() && source_.origin()[factor_.columns() + c] != 0;
      refinable &= is_shifted || escapes_underflow(bounds, analysis.size[p + c]);
      if (!source_.can_reread()) solution.norm_error[c] = bounds.norm_error;
      if (certifies_coef(bounds) && (!needs_norm || certifies_norm(bounds, solution.norm[c]))) continue;
      pending[count++] = c;
      if (source_.can_reread()) continue;
      solution.uncertainty =
          std::max(solution.uncertainty, std::fmin(bounds.coef_error / bounds.scale, HUGE_VAL));
    }
    pending.shrink(count);
    if (!source_.can_reread()) {
      if (!refinable) solution.uncertainty = HUGE_VAL;
      return solution;
    }

    if (!refinable) {
      pending = sequence(0, k);
    } else if (count > 0) {
      refine(source_, problem, analysis, 2 * noise * analysis.condition, needs_norm, solution, pending);
    }
    if (pending.size() > 0 && source_.rows() && !options_.ridge && !problem.columns && !wants_cov_factor()) {
      if (auto pinned = solve_pinned(*source_.rows(), factor_, needs_norm)) return std::move(*pinned);
    }
    if (pending.size() > 0) {
      solution.multiprecision = std::make_shared<MultiprecisionSystem>(source_, problem, pending);
      solution.multiprecision->write(solution, wants_cov_factor());
    }
    for (Index c = 0; needs_norm && source_.rows() && c < k; ++c) {
      // A fit is called exact by y's largest value, which a sentinel that the fit meets makes meaningless.
      if (const Index bits = solution.norm[c] == 0 ? response_range(*source_.rows(), c) : 0;
          bits > sentinel_bits) {
        solution.multiprecision =
            std::make_shared<MultiprecisionSystem>(source_, problem, sequence(c, 1), 2 * bits);
        solution.multiprecision->write(solution, wants_cov_factor());
      }
    }
    if (interpolates) std::ranges::fill(solution.norm, 0);
    return solution;
  }

  const RowSource& source_;
  const SolveOptions& options_;
  const Slot& slot_;
  const Factor& factor_;
};

}  // namespace

void solve(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const bool intercept = rows.intercept || (options.stored_intercept && rows.columns > 0);
  // A cut-off centres the columns by way of the intercept's row of R.
  RowSource source(rows, intercept, options.ridge, options.lapack, options.cutoff && intercept);
  if (!slot.results.residual_norm && !options.lapack && !options.cutoff && options.min_rows == 1 &&
      !source.is_whitened() && suits_cholesky(rows, options.ridge)) {
    if (const auto solution = solve_by_cholesky(source))
      return write(*solution, nullptr, source.count(), rows.precision, slot);
  }
  const Factor factor = source.factor();
  if (source.count() < options.min_rows) {
    for (Index c = 0; c < rows.responses; ++c)
      write_empty(slot.results, slot.first + c * slot.step, rows.columns, source.count());
    if (slot.results.residual) clear_rows(rows, slot.results, slot.first);
    return;
  }
  const bool tiny =
      rows.columns > 0 && rows.columns <= tiny_columns && rows.responses == 1 && factor.is_triangular();
  if (tiny && !options.cutoff && !options.lapack && !options.ridge && !source.is_whitened() &&
      !slot.results.residual) {
    if (kernel->solve_tiny(rows.columns, factor.tally(), rows.precision, slot.results, slot.first)) return;
  }
  write(Ladder(source, factor, options, slot).run(), &factor, source.count(), rows.precision, slot);
}

Solution solve_folded(RowSource& source, const Results& wanted, Factor& whole) {
  whole = source.factor();
  return Ladder(source, whole, {}, {wanted, 0, 1}).run();
}

void write(const Solution& solution, const Factor* factor, Index count, const Precision& precision,
           const Slot& slot) {
  const double* sums = factor ? factor->tally() : nullptr;
  const Matrix& coef = solution.minimum_norm.rows() > 0 ? solution.minimum_norm : solution.coef;
  const Vector lengths = slot.results.residual_norm ? column_lengths(*factor) : Vector();
  const Results& results = slot.results;
  const Index p = solution.coef.columns(), rank = solution.rank;
  const auto shift = [&](Index j) { return sums ? column_exponent(sums, j) : 0; };
  for (Index c = 0; c < solution.coef.rows(); ++c) {
    const Index member = slot.first + c * slot.step;
    const int y_exponent = shift(p + c);
    for (Index j = 0; j < p; ++j) results.coef[member * p + j] = rescaled(coef[c][j], y_exponent - shift(j));
    results.rank[member] = rank;
    results.nobs[member] = count;
    if (!results.residual_norm) continue;
    results.residual_norm[member] = solution.norm[c];
    results.exponent[member] = y_exponent + root_exponent(sums);
    results.roundoff[member] =
        std::max(solution.norm_error[c],
                 roundoff_of(factor->length(p + c), terms_of(lengths, solution.coef[c]), precision));
    for (Index j = 0; results.cov_factor && j < p; ++j) {
      const double* row = solution.cov_factor[j];
      const int exponent = y_exponent - shift(j);
      for (Index s = 0; s < p; ++s) results.cov_factor[(member * p + j) * p + s] = rescaled(row[s], exponent);
      const bool estimable = std::all_of(row + rank, row + p, [](double entry) { return entry == 0; });
      results.unit_stderr[member * p + j] = estimable ? rescaled(length_of(row, rank), exponent) : NAN;
    }
  }
}

void write_empty(const Results& results, Index member, Index columns, Index count) {
  std::fill_n(results.coef + member * columns, columns, NAN);
  results.rank[member] = 0;
  results.nobs[member] = count;
  if (results.residual_norm)
    results.residual_norm[member] = results.roundoff[member] = NAN, results.exponent[member] = 0;
  if (!results.cov_factor) return;
  std::fill_n(results.cov_factor + member * columns * columns, columns * columns, NAN);
  std::fill_n(results.unit_stderr + member * columns, columns, NAN);
}

}  // namespace fastwls
