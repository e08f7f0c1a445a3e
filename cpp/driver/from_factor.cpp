#include "driver/from_factor.hpp"

#include "accuracy/multiprecision.hpp"
#include "driver/stages.hpp"
#include "rank/minimum_norm.hpp"
#include "rank/transposed.hpp"
#include "stats/influence.hpp"

namespace fastwls {
namespace {

// Spreads the solution of a subproblem over all the columns, with zeros for those left out.
Solution embed(const Task& task, const Subproblem& problem, Solution solution) {
  const Index p = problem.whole.columns(), rank = problem.size;
  for (Matrix* part : {&solution.coef, &solution.low}) {
    Matrix whole(part->rows(), p);
    for (Index c = 0; c < part->rows(); ++c) {
      for (Index i = 0; i < rank; ++i) whole[c][problem.column(i)] = (*part)[c][i];
    }
    *part = std::move(whole);
  }
  if (!task.wants_covariance()) return solution;
  Matrix inverse(p, task.wants_null_space() ? p : rank);
  for (Index i = 0; i < rank; ++i) std::copy_n(solution.cov_factor[i], rank, inverse[problem.column(i)]);
  solution.cov_factor = std::move(inverse);
  return solution;
}

// Writes the per-row results, if they are wanted, and returns what more they need.
std::optional<Escalation> describe(const Task& task, const ReducedRows& whole, const Solution& solution,
                                   bool is_final) {
  if (task.detail() < Detail::influence) return {};
  return describe_rows(task.source, whole, solution, task.slot.results, member_of(task.slot, 0), is_final);
}

// For one response, with the covariance factor.
Solution escalate(const Task& task, const ReducedRows& whole, Indices columns, const Escalation& escalation) {
  Index extra_bits = 0;
  if (escalation.excess_bits.size() > 0) {
    std::ranges::stable_sort(columns, std::greater(), [&](Index j) { return escalation.excess_bits[j]; });
    extra_bits = 2 * std::ranges::max(escalation.excess_bits);  // a leverage holds the square
  }
  const Subproblem problem(whole, {columns.begin(), columns.end()});
  Solution solution(problem.size, 1, Path::multiprecision);
  solution.multiprecision =
      std::make_shared<MultiprecisionSystem>(task.source, problem, sequence(0, 1), extra_bits);
  solution.multiprecision->write(solution, true);
  if (task.source.count() == problem.size) solution.norm[0] = 0;
  return embed(task, problem, std::move(solution));
}

Solution solve_full_rank(const Task& task, const QrFactor& factor, const Analysis& analysis) {
  return with_row_results(task, factor, solve_in_stages(task, Subproblem(factor), factor, analysis));
}

Solution solve_deficient(const Task& task, const ReducedRows& whole, const Basis& basis) {
  const auto complete = [&](Solution solution) {
    if (task.wants_null_space()) write_null_space(basis, solution.cov_factor);
    minimise_norm(task.source, whole, basis, solution);
    if (!basis.certain) std::ranges::fill(solution.error_bound, HUGE_VAL);
    std::ranges::fill(solution.path,
                      whole.height() < whole.columns() ? Path::underdetermined : Path::minimum_norm);
    return solution;
  };
  const QrFactor factor = reduce(whole, basis);
  const Subproblem problem(whole, basis.independent());
  Solution solution =
      complete(embed(task, problem, solve_in_stages(task, problem, factor, Analysis(factor))));
  if (const auto escalation = describe(task, whole, solution, false)) {
    solution = complete(escalate(task, whole, Indices(basis.order.data(), basis.rank), *escalation));
    describe(task, whole, solution, true);
  }
  return solution;
}

// Nothing if the cut-off cuts nothing.
std::optional<Solution> try_cutoff(const Task& task, const ReducedRows& whole, const Analysis* analysis,
                                   bool is_singular) {
  Verdict verdict =
      apply_cutoff(task.source, whole, analysis, *task.options.cutoff, task.wants_covariance(), is_singular);
  if (verdict.basis) return solve_deficient(task, whole, *verdict.basis);
  if (verdict.truncated) describe(task, whole, *verdict.truncated, true);
  return std::move(verdict.truncated);
}

Solution solve_with_cutoff(const Task& task, const QrFactor& factor, const Analysis& analysis) {
  if (auto solution = try_cutoff(task, factor, &analysis, false)) return std::move(*solution);
  if (factor.statistics.nobs() < factor.columns())
    return solve_deficient(task, factor, find_basis(task.source, factor));
  try {
    return solve_full_rank(task, factor, analysis);
  } catch (const Singular&) {
    return *try_cutoff(task, factor, &analysis, true);
  }
}

}  // namespace

bool try_row_results(const Task& task, const ReducedRows& whole, const Solution& solution) {
  return !describe(task, whole, solution, false);
}

Solution with_row_results(const Task& task, const ReducedRows& whole, Solution solution) {
  if (const auto escalation = describe(task, whole, solution, false)) {
    solution = escalate(task, whole, sequence(0, whole.columns()), *escalation);
    describe(task, whole, solution, true);
  }
  return solution;
}

Solution solve_from_factor(const Task& task, const QrFactor& factor) {
  const Analysis analysis(factor, task.source.precision());
  if (task.options.cutoff) return solve_with_cutoff(task, factor, analysis);
  if ((analysis.full_rank && !task.source.is_whitened()) || task.options.full_rank)
    return solve_full_rank(task, factor, analysis);
  const Basis basis = find_basis(task.source, factor);
  return basis.rank == factor.columns() ? solve_full_rank(task, factor, analysis)
                                        : solve_deficient(task, factor, basis);
}

Solution solve_underdetermined(const Task& task, const ReducedRows& rows) {
  std::optional<Solution> solution;
  if (task.options.cutoff) solution = try_cutoff(task, rows, nullptr, false);
  if (task.plan.allows(Path::transposed)) solution = solve_transposed(task.source, rows, task.detail());
  return solution ? std::move(*solution) : solve_deficient(task, rows, find_basis(task.source, rows));
}

}  // namespace fastwls
