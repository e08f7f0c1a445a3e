#include "constrain/exchange.hpp"

#include "support/threads.hpp"

namespace fastwls {
namespace {

bool solve_on_face(const Curvature& curvature, MatrixView equalities, const Correction& problem,
                   const Places& places, Faces& faces, Step& step) {
  const Index p = equalities.columns, m = equalities.rows;
  Indices free(p, uninitialized);
  Index count = 0;
  bool is_moved = false;
  for (Index j = 0; j < p; ++j) {
    free[count] = j, count += places[j] == Place::free;
    step.coef[j] = places[j] == Place::low ? problem.low[j] : places[j] == Place::high ? problem.high[j] : 0;
    step.gradient[j] = problem.gradient[j], is_moved |= step.coef[j] != 0;
  }
  if (!(step.face = faces.with_free({free.data(), static_cast<std::size_t>(count)}))) return false;

  Vector slack = problem.slack, tolerance = problem.slack_terms;
  for (Index i = 0; i < m; ++i) {
    for (Index j = 0; is_moved && j < p; ++j)
      slack[i] -= equalities[i][j] * step.coef[j], tolerance[i] += std::abs(equalities[i][j] * step.coef[j]);
    tolerance[i] *= tuning::equality_rounding / 2;
  }
  if (is_moved) curvature.subtract(step.coef.data(), step.gradient.data());
  step.face->solve(step.gradient.data(), slack.data(), tolerance.data(), step.coef.data(),
                   step.multipliers.data());

  if (is_moved) std::ranges::copy(problem.gradient, step.gradient.begin());
  step.curvature = curvature.subtract(step.coef.data(), step.gradient.data());
  for (Index i = 0; i < m; ++i) add_multiple(step.gradient.data(), -step.multipliers[i], equalities[i], p);
  double terms2 = 0, slope = 0;
  for (Index j = 0; j < p; ++j) {
    terms2 += (step.coef[j] * curvature.lengths[j]) * (step.coef[j] * curvature.lengths[j]);
    slope += step.coef[j] * problem.gradient[j];
  }
  step.terms = std::sqrt(terms2), step.decrease = 2 * slope - step.curvature;
  return std::isfinite(step.terms);
}

}  // namespace

bool exchange(const Curvature& curvature, MatrixView equalities, const Correction& problem, double leniency,
              Faces& faces, Places& places, Step& step) {
  const Index p = equalities.columns;
  Places wanted(p, uninitialized);
  Index fewest = p + 1;
  for (Index left = tuning::block_pivoting_steps + std::min(p, tuning::small_columns), chances = 0;; --left) {
    if (!solve_on_face(curvature, equalities, problem, places, faces, step)) return false;
    const double noise =
        curvature.backward_error * (problem.summed_length + step.terms) + problem.residual_error;
    Index wrong = 0, last = 0;
    double worst = 0;
    for (Index j = 0; j < p; ++j) {
      // An empty column's coefficient is known no better than its equalities say.
      const double length = curvature.lengths[j], below = problem.low[j] - step.coef[j],
                   above = step.coef[j] - problem.high[j];
      const bool is_free = places[j] == Place::free;
      const double excess = is_free ? std::max(below, above) : inward(places[j], step.gradient[j]);
      const bool is_wrong = is_free
                                ? excess > 0 && (length == 0 || excess * length > noise)
                                : excess > length * (noise + leniency) && problem.low[j] < problem.high[j];
      wanted[j] = !is_wrong ? places[j] : !is_free ? Place::free : below > 0 ? Place::low : Place::high;
      if (is_wrong) ++wrong, last = j, worst = std::max(worst, is_free ? excess * length : excess / length);
    }
    if (wrong == 0) return true;
    // Rounding can make it cycle among faces that are equally good.
    if (left == 0) return worst * tuning::suspect_pivot < noise;

    chances = wrong < fewest ? tuning::block_pivoting_chances : chances - 1, fewest = std::min(fewest, wrong);
    if (chances >= 0) {
      std::ranges::copy(wanted, places.begin());
    } else {
      places[last] = wanted[last];  // Murty's rule, which cannot cycle
    }
    if (p > tuning::narrow_columns) check_interrupt();
  }
}

}  // namespace fastwls
