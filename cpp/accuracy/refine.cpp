// A step takes g = X'W(y - Xb) from the original rows and sets b += R^-1 h, with h = R^-T g. Since h is R
// times the error before the step, coefficient j is off afterwards by at most
//
//   sensitivity[j] * (contraction * |h| + floor)
//
// where `floor` is the kernel's own rounding. A small step alone would prove nothing: steps also vanish at
// wrong answers. b is held in double-double, or the steps would stall at (roundoff * condition)^2.
#include "accuracy/refine.hpp"

#include "accuracy/gradient.hpp"
#include "support/double_double.hpp"

namespace fastwls {

Indices Refinement::improve(Solution& solution, Indices pending, Detail detail) const {
  if (solution.low.rows() == 0) solution.low = Matrix(solution.coef.rows(), problem_.size);
  for (int steps = 0; steps < tuning::refinement_steps && pending.size() > 0; ++steps)
    pending = step(solution, pending, detail);
  return pending;
}

Indices Refinement::step(Solution& solution, const Indices& pending, Detail detail) const {
  const Index p = problem_.size, all = problem_.whole.columns(), trials = pending.size();
  GradientPass pass(problem_.whole.statistics, pending, Matrix(trials, all), Matrix(trials, all));
  for (Index i = 0; i < trials; ++i) {
    for (Index j = 0; j < p; ++j) {
      pass.coef[i][problem_.column(j)] = solution.coef[pending[i]][j];
      pass.low[i][problem_.column(j)] = solution.low[pending[i]][j];
    }
  }
  const Summary sums = source_.scan(pass);

  Matrix gradient(trials, p, uninitialized);
  for (Index i = 0; i < trials; ++i) {
    for (Index j = 0; j < p; ++j) gradient[i][j] = pass.gradient(sums, i)[problem_.column(j)];
  }
  const Matrix h = product(gradient, analysis_.inverse, p > tuning::narrow_columns);
  const Matrix change = product_with_transpose(h, analysis_.inverse, p > tuning::narrow_columns);

  Indices remaining(trials, uninitialized);
  Index count = 0;
  for (Index i = 0; i < trials; ++i) {
    const Index c = pending[i];
    for (Index j = 0; j < p; ++j)
      add_double_double(solution.coef[c][j], solution.low[c][j], change[i][j], 0.0);
    if (!settle({pass.squares(sums, i), dot(h[i], h[i], p), pass.reach(i)}, c, solution, detail))
      remaining[count++] = c;
  }
  remaining.shrink(count);
  return remaining;
}

// Records the response's norm and bound after `step`, and returns whether they are certified.
bool Refinement::settle(const Step& step, Index c, Solution& solution, Detail detail) const {
  const Index p = problem_.size;
  const double weight_sum = factor_.statistics.weight_sum, h = std::sqrt(step.h2),
               before = std::sqrt(step.squares);

  const auto [residual_error, gradient_error] = GradientRounding(weight_sum, p, step.reach, before);
  double gradient_gain = 0;  // from an error of size[j] in each g[j] to that of h
  for (Index j = 0; j < p; ++j) gradient_gain += std::sqrt(analysis_.sensitivity2[j]) * analysis_.size[j];
  const double floor = residual_error + gradient_gain * gradient_error;
  const double error = contraction_ * h + floor;

  // The step removes |h|^2 from the sum of squares. The three errors are those of the sum, of h and of r.
  const double squares = std::max(0.0, step.squares - step.h2), norm = std::sqrt(squares);
  const double squares_error = tuning::kernel_backward_error * step.squares + 2 * error * h +
                               residual_error * (residual_error + 2 * before);
  const bool exact = std::sqrt(squares + squares_error) < negligible_norm(problem_.whole, c);

  const double y_length = std::sqrt(squares + factor_.explained(c));
  const ErrorBound<double> bound{
      .coef_error = analysis_.amplification * error,
      .scale = promised_scale(p, solution.coef[c], analysis_.size.data(), y_length, weight_sum),
      .norm_error = exact                        ? 0
                    : norm > tuning::tiny_length ? squares_error / (2 * norm)
                                                 : HUGE_VAL,
      .norm = exact ? 0 : norm,
      .covariance_error = 0};
  solution.norm[c] = bound.norm;
  solution.error_bound[c] = relative_error(bound);
  solution.path[c] = Path::refined;
  return certifies(bound, detail);
}

}  // namespace fastwls
