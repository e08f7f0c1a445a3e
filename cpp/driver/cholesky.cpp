// Summing G = X'WX and factoring it gives R'R = G + E with |E[i, j]| <= gamma * length[i] * length[j], where
// gamma is the roundoff times the number of additions behind an entry (Cauchy-Schwarz on the standard
// bounds for sums and for Cholesky). With F = R^-1,
//
//   |I - F' G F| = |F' E F| <= gamma * (sum of length[j] * sensitivity[j])^2.
//
// That is the contraction of a refinement step, so refine.cpp's bound applies as it stands.
#include "driver/cholesky.hpp"

#include "accuracy/refine.hpp"
#include "factor/gram.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

// A failed attempt costs half a Householder factorisation, so a tall problem first tries a sample of its
// rows.
bool looks_hopeless(const Rows& rows) {
  const Index p = rows.columns, step = rows.count / (2 * p + 64);
  if (step < 12 || rows.order) return false;
  GramMatrix gram = form_gram(every_nth_row(rows, step));
  if (gram.statistics.nobs() < p + 32) return false;
  for (Index j = 0; j < p; ++j) gram.sums[j][j] += gram.sums[j][j] == 0;  // a rare dummy may be missed
  const auto factor = cholesky_factor(gram);
  for (Index j = 0; factor && j < p; ++j) {
    if (factor->row(j)[j] * factor->row(j)[j] < 1e-10 * gram.sums[j][j]) return true;
  }
  return !factor;
}

}  // namespace

std::optional<Solution> solve_by_cholesky(RowSource& source, bool has_ridge) {
  const Rows& rows = *source.rows();
  const Index p = rows.columns, k = rows.responses;
  if (!has_ridge && looks_hopeless(rows)) return {};
  GramMatrix gram = form_gram(rows);
  if (!std::ranges::all_of(gram.statistics.sizes, [](double size) { return std::isfinite(size); })) return {};
  source.learn(gram.statistics, p);
  if (source.penalty()) gram.merge(form_gram(*source.penalty()));
  // A y that is not zero only in rows lighter than this could be lost to underflow.
  const bool unequal = gram.statistics.weight_ratio() > 0x1p400;
  if (source.count() == 0 || gram.statistics.needs_scaling() || unequal) return {};
  const auto factor = cholesky_factor(gram);
  if (!factor) return {};

  const Analysis analysis(*factor, source.precision());
  double condition = 0;
  for (Index j = 0; j < p; ++j) condition += std::sqrt(analysis.length2[j] * analysis.sensitivity2[j]);
  // Cholesky and the inverse each add p terms.
  const double contraction =
      unit_roundoff * static_cast<double>(gram_additions(rows) + 2 * p) * condition * condition;
  if (!analysis.full_rank || !(contraction < tuning::worst_contraction)) return {};

  Solution solution = solve_triangle(*factor);
  for (Index c = 0; c < k; ++c) {
    if (!std::isfinite(solution.coef[c][0])) return {};
  }
  const Refinement refinement(source, Subproblem(*factor), *factor, analysis,
                              contraction / (1 - contraction));
  if (refinement.improve(solution, sequence(0, k), Detail::coefficients).size() > 0) return {};
  std::ranges::fill(solution.path, Path::cholesky);
  return solution;
}

}  // namespace fastwls
