#include "constrain/certificate.hpp"

namespace fastwls {
namespace {

// Fills in the first two distances.
void measure_on_face(const Curvature& curvature, MatrixView equalities, const Correction& problem,
                     const Step& step, Distance& distance) {
  Face& face = *step.face;
  const FaceConditioning& conditioning = face.conditioning();
  double multipliers2 = 0, slack_terms = 0;
  for (Index i = 0; i < equalities.rows; ++i) {
    multipliers2 += std::pow(step.multipliers[i] / face.scale(i), 2);
    double terms = std::abs(problem.slack[i]) + unit_roundoff * problem.slack_terms[i];
    for (Index j = 0; j < equalities.columns; ++j) terms += std::abs(equalities[i][j] * step.coef[j]);
    slack_terms = std::max(slack_terms, terms * face.scale(i));
  }
  const double forces = std::sqrt(multipliers2) + slack_terms,
               terms = problem.summed_length + step.terms + forces;
  // A Gram matrix errs by the terms in every entry of the gradient. A factor errs by them in the fitted
  // values, and in the gradient only by what the step really moves.
  const double tilted = curvature.is_gram() ? terms : std::sqrt(step.curvature) + forces;
  distance.noise = curvature.backward_error * terms + problem.residual_error;
  distance.on_face =
      curvature.backward_error * (conditioning.condition * tilted +
                                  (conditioning.equality_condition + !curvature.is_gram()) * terms) +
      problem.residual_error + conditioning.gradient_gain * problem.gradient_error;
}

}  // namespace

Distance Certificate::measure(const Correction& problem, const Step& step, const Places& places) {
  Face& face = *step.face;
  const Index p = equalities_.columns;
  const FaceConditioning& conditioning = face.conditioning();
  Distance distance{0, 0, 0, conditioning.amplification, false, {p, uninitialized}};
  measure_on_face(curvature_, equalities_, problem, step, distance);

  // How far the fit moves with a coefficient, once the free ones have restored the equalities.
  Vector reach = curvature_.lengths;
  for (Index i = 0; i < equalities_.rows; ++i) {
    const double gain = std::max(conditioning.equality_condition, 1.0) * face.scale(i);
    for (Index j = 0; j < p; ++j) reach[j] += gain * std::abs(equalities_[i][j]);
  }
  // The most that the objective may fall by freeing j, if the fit is off by `error`.
  const auto pull = [&](Index j, double error) {
    return inward(places[j], step.gradient[j]) + reach[j] * (error + distance.noise) +
           curvature_.sizes[j] * problem.gradient_error;
  };

  double primal = distance.on_face;
  for (Index j = 0; j < p; ++j) {
    distance.is_held[j] = places[j] != Place::free;
    const double excess = std::max(problem.low[j] - step.coef[j], step.coef[j] - problem.high[j]);
    if (!distance.is_held[j])
      primal += reach[j] * std::max(0.0, excess + conditioning.sensitivity[j] * distance.on_face);
  }

  Indices loose(p, uninitialized);
  distance.whole = primal;
  for (Index known = face.size();;) {
    Index count = 0;
    for (Index j = 0; j < p; ++j) {
      distance.is_held[j] &= problem.low[j] == problem.high[j] || pull(j, distance.whole + problem.blur) < 0;
      loose[count] = j, count += !distance.is_held[j];
    }
    if (count == known) return distance;
    known = count;
    Face* wider = wider_.with_free({loose.data(), static_cast<std::size_t>(count)});
    distance.is_tied = !wider || !wider->conditioning().is_sound;
    distance.whole = primal;
    if (distance.is_tied) return distance;
    distance.amplification = wider->conditioning().amplification;
    for (Index j = 0; j < p; ++j) {
      if (places[j] != Place::free && !distance.is_held[j])
        distance.whole += wider->conditioning().sensitivity[j] * std::max(0.0, pull(j, distance.on_face));
    }
  }
}

}  // namespace fastwls
