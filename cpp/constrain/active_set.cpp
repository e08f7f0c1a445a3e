#include "constrain/active_set.hpp"

#include "accuracy/solution.hpp"
#include "rows/views.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

Matrix shifted(MatrixView rows, const Shift<double>& shift) {
  Matrix result(rows.rows, rows.columns, uninitialized);
  for (Index i = 0; i < rows.rows; ++i) {
    const double base = shift.constant < 0 ? 0 : rows[i][shift.constant];
    for (Index j = 0; j < rows.columns; ++j)
      result[i][j] = base == 0 ? rows[i][j] : std::fma(-shift.multiples[j], base, rows[i][j]);
  }
  return result;
}

// Where a coefficient starts. One that the gradient pushes against a bound will probably stay there.
Place first_place(double low, double high, double gradient) {
  if (low == high || (low >= 0 && gradient <= 0)) return Place::low;
  return high <= 0 && gradient >= 0 ? Place::high : Place::free;
}

}  // namespace

ActiveSet::ActiveSet(const RowSource& source, const Curvature& curvature, MatrixView equalities,
                     Detail detail)
    : source_(source),
      curvature_(curvature),
      p_(equalities.columns),
      m_(equalities.rows),
      detail_(std::min(detail, Detail::norms)),
      shifted_equalities_(shifted(equalities, curvature.shift)),
      faces_(curvature, shifted_equalities_, source.precision(), source.rows()->responses),
      certificate_(curvature, shifted_equalities_, source.precision(), source.rows()->responses),
      problem_(p_, m_),
      step_(p_, m_) {}

void ActiveSet::start(const GramMatrix& gram, Iterate& iterate) {
  const Index y = p_ + iterate.response;
  if (const Index constant = curvature_.shift.constant; constant >= 0)
    iterate.coef[constant] = curvature_.shift.multiples[y];
  localise(iterate);
  for (Index j = 0; j < p_; ++j) {
    problem_.gradient[j] = gram.sums[j][y];
    iterate.places[j] = first_place(problem_.low[j], problem_.high[j], m_ > 0 ? NAN : problem_.gradient[j]);
  }
  problem_.squares = gram.squared_length(y), problem_.summed_length = std::sqrt(problem_.squares);
  problem_.residual_error = problem_.gradient_error = problem_.blur = 0, is_exact_fit_ = false;
  advance(iterate);
}

void ActiveSet::refine(std::span<Iterate> iterates) {
  for (int round = 0;; ++round) {
    Buffer<Iterate*> unsure(std::ssize(iterates), uninitialized);
    Index count = 0;
    for (Iterate& iterate : iterates) {
      if (iterate.outcome != Outcome::unsure) continue;
      const double reach = reach_of(curvature_.statistics, p_, iterate.response, iterate.coef.data());
      if (round < tuning::constrained_rounds && reach < 1 / tuning::tiny_length) {
        unsure[count++] = &iterate;
      } else {
        iterate.outcome = Outcome::failed;
      }
    }
    if (count == 0) return;
    const Index first = unsure[0]->response;
    GradientPass pass(curvature_.statistics.of_responses(p_, first, unsure[count - 1]->response + 1 - first),
                      Indices(count), Matrix(count, p_, uninitialized), Matrix(count, p_, uninitialized));
    for (Index i = 0; i < count; ++i) {
      pass.chosen[i] = unsure[i]->response - first;
      std::ranges::copy(unsure[i]->coef, pass.coef[i]), std::ranges::copy(unsure[i]->low, pass.low[i]);
    }
    const Summary sums = scan(pass, first);
    for (Index i = 0; i < count; ++i) {
      ++unsure[i]->rounds;
      localise(*unsure[i]);
      read_gradient(pass, sums, i, *unsure[i]);
      advance(*unsure[i]);
    }
  }
}

// Only the responses that the pass is for are read.
Summary ActiveSet::scan(const GradientPass& pass, Index first) const {
  Summary sums = pass.scan(some_responses(*source_.rows(), first, pass.responses));
  if (source_.penalty())
    pass.merge(sums, pass.scan(some_responses(*source_.penalty(), first, pass.responses)));
  return sums;
}

void ActiveSet::localise(const Iterate& iterate) {
  const Region& region = iterate.region;
  for (Index j = 0; j < p_; ++j) {
    problem_.low[j] = (region.low[j] - iterate.coef[j]) - iterate.low[j];
    problem_.high[j] = (region.high[j] - iterate.coef[j]) - iterate.low[j];
  }
  for (Index i = 0; i < m_; ++i) {
    double high = region.target[i], low = 0, terms = std::abs(high);
    for (Index j = 0; j < p_; ++j) {
      if (iterate.coef[j] == 0) continue;
      add_exact_product(high, low, -region.matrix[i][j], iterate.coef[j], iterate.low[j]);
      terms += std::abs(region.matrix[i][j] * iterate.coef[j]);
    }
    problem_.slack[i] = high, problem_.slack_terms[i] = terms;
  }
}

void ActiveSet::read_gradient(const GradientPass& pass, const Summary& sums, Index trial,
                              const Iterate& iterate) {
  Vector& high = problem_.gradient;
  Vector low(pass.gradient(sums, trial) + sums.size() / 2, p_);
  std::copy_n(pass.gradient(sums, trial), p_, high.data());
  for (Index i = 0; i < m_; ++i) {
    for (Index j = 0; j < p_; ++j)
      add_exact_product(high[j], low[j], -iterate.region.matrix[i][j], iterate.multipliers[i],
                        iterate.multipliers[m_ + i]);
  }
  const Shift<double>& shift = curvature_.shift;
  for (Index j = 0; shift.constant >= 0 && j < p_; ++j)
    add_exact_product(high[j], low[j], -shift.multiples[j], high[shift.constant], low[shift.constant]);

  problem_.squares = pass.squares(sums, trial), problem_.summed_length = 0;
  const double norm = std::sqrt(problem_.squares);
  const GradientRounding rounding(curvature_.statistics.weight_sum, p_, pass.reach(trial), norm);
  problem_.residual_error = rounding.residual, problem_.gradient_error = rounding.gradient;
  const double roundoff =
      roundoff_of(curvature_.given_lengths[p_ + iterate.response],
                  terms_of(Vector(curvature_.given_lengths.data(), p_), iterate.coef.data()), {});
  is_exact_fit_ = norm <= tuning::exact_fit_margin * roundoff;
  problem_.blur = is_exact_fit_ ? norm : rank_tolerance_for(source_.precision().design) * norm;
}

void ActiveSet::advance(Iterate& iterate) {
  iterate.outcome = Outcome::failed;
  if (!exchange(curvature_, shifted_equalities_, problem_, iterate.is_strict ? 0 : problem_.blur, faces_,
                iterate.places, step_) ||
      !face().conditioning().is_sound)
    return;
  const Distance distance = certificate_.measure(problem_, step_, iterate.places);
  const double decrease = step_.decrease + 2 * dot(problem_.slack.data(), iterate.multipliers.data(), m_);
  take_step(iterate);

  const Shift<double>& shift = curvature_.shift;
  const double y_length = curvature_.given_lengths[p_ + iterate.response];
  ErrorBound<double>& bound = iterate.bound;
  bound.scale = promised_scale(p_, iterate.coef.data(), curvature_.sizes.data(), y_length,
                               curvature_.statistics.weight_sum);
  bound.coef_error = distance.amplification * distance.whole;
  for (Index j = 0; shift.constant >= 0 && j < p_; ++j)
    bound.coef_error +=
        2 * unit_roundoff * std::abs(shift.multiples[j] * step_.coef[j]) * curvature_.sizes[shift.constant];
  bound_norm(distance, decrease, iterate);

  // Ties are believed only once the errors are below the data's own.
  const bool is_sharp = iterate.rounds > 0 && distance.on_face + distance.noise <=
                                                  std::max(problem_.blur, unit_roundoff * y_length);
  if ((is_sharp || !distance.is_tied) && certifies(bound, detail_) && meets_stuck_equalities(iterate) &&
      settle(distance, iterate)) {
    iterate.outcome = !distance.is_tied   ? Outcome::certified
                      : iterate.is_strict ? Outcome::failed
                                          : Outcome::tied;
    if (distance.is_tied) iterate.is_held = distance.is_held;
  } else {
    iterate.outcome = Outcome::unsure;
    iterate.is_strict |= is_sharp && !distance.is_tied;
  }
}

void ActiveSet::take_step(Iterate& iterate) const {
  const Shift<double>& shift = curvature_.shift;
  for (Index j = 0; j < p_; ++j) {
    const Place place = iterate.places[j];
    if (place == Place::low || place == Place::high) {
      iterate.coef[j] = place == Place::low ? iterate.region.low[j] : iterate.region.high[j],
      iterate.low[j] = 0;
    } else {
      add_double_double(iterate.coef[j], iterate.low[j], step_.coef[j], 0.0);
    }
    if (shift.constant >= 0 && step_.coef[j] != 0)
      add_exact_product(iterate.coef[shift.constant], iterate.low[shift.constant], -shift.multiples[j],
                        step_.coef[j]);
  }
  for (Index i = 0; i < m_; ++i)
    add_double_double(iterate.multipliers[i], iterate.multipliers[m_ + i], step_.multipliers[i], 0.0);
}

// Equalities that are redundant among the free coefficients hold or fail by the fixed ones alone. The free
// terms cancel from that, so however large they are they excuse nothing.
bool ActiveSet::meets_stuck_equalities(const Iterate& iterate) {
  if (!face().has_stuck_among_free()) return true;
  const Region& region = iterate.region;
  localise(iterate);
  Vector terms(m_, uninitialized);
  double least = HUGE_VAL;  // stands in for those of an equality that has none
  for (Index i = 0; i < m_; ++i) {
    terms[i] = std::abs(region.target[i]);
    for (Index j = 0; j < p_; ++j)
      terms[i] += iterate.places[j] == Place::free ? 0 : std::abs(region.matrix[i][j] * iterate.coef[j]);
    if (terms[i] > 0) least = std::min(least, terms[i] * face().scale(i));
  }
  for (Index i = 0; i < m_; ++i) {
    const double unmet =
        std::abs(problem_.slack[i]) + unit_roundoff * unit_roundoff * problem_.slack_terms[i];
    if (unmet > tuning::equality_rounding * std::max(terms[i], least / face().scale(i))) return false;
  }
  return true;
}

// Puts the coefficients that are within their error of a bound on it. Changes nothing, and returns false, if
// that spoils the bound or the equalities.
bool ActiveSet::settle(const Distance& distance, Iterate& iterate) {
  const Region& region = iterate.region;
  const Vector& sensitivity = face().conditioning().sensitivity;
  ErrorBound<double> bound = iterate.bound;
  const double rounding = is_exact_fit_ ? tuning::exact_fit_margin * unit_roundoff * bound.scale : 0;
  Vector coef = iterate.coef;
  double moved = 0;
  for (Index j = 0; j < p_; ++j) {
    const double size = curvature_.sizes[j];
    coef[j] = region.snapped(j, coef[j],
                             std::max(sensitivity[j] * distance.on_face, size > 0 ? rounding / size : 0));
    moved = std::max(moved, std::abs(coef[j] - iterate.coef[j]) * size);
  }
  region.pin(coef.data());
  bound.coef_error += moved;
  if (!certifies(bound, detail_) || !region.equalities_hold(coef.data(), tuning::equality_rounding))
    return false;
  for (Index j = 0; j < p_; ++j) {
    if (coef[j] != iterate.coef[j]) iterate.coef[j] = coef[j], iterate.low[j] = 0;
  }
  iterate.bound = bound;
  return true;
}

// The sum of squares comes by subtraction. A residual that is known to well within y's last place needs no
// more.
void ActiveSet::bound_norm(const Distance& distance, double decrease, Iterate& iterate) const {
  if (detail_ < Detail::norms) return;
  const double terms = distance.noise / curvature_.backward_error, before = std::sqrt(problem_.squares);
  const double error = 2 * distance.noise * terms + distance.on_face * distance.on_face +
                       tuning::kernel_backward_error * problem_.squares +
                       2 * problem_.residual_error * before;
  const double squares = std::max(0.0, problem_.squares - decrease);
  const bool is_rounding =
      std::sqrt(error) <=
      unit_roundoff * curvature_.given_lengths[p_ + iterate.response] * tuning::slight_of_residual;
  iterate.bound.norm = squares > error ? std::sqrt(squares) : 0;
  iterate.bound.norm_error = is_rounding ? 0 : error / (2 * iterate.bound.norm);
}

}  // namespace fastwls
