#include "driver/recursive.hpp"

#include <utility>

#include "factor/givens.hpp"

namespace fastwls {

RecursiveSolver::RecursiveSolver(const Stream& earlier, bool intercept, const Precision& precision)
    : plain_(earlier.factor()),
      model_(intercept ? 0 : plain_.columns(), plain_.responses()),
      origin_(earlier.origin()),
      size_(plain_.width(), uninitialized),
      unit_(plain_.width(), uninitialized),
      root_unit_(std::ldexp(1.0, -plain_.statistics.root_exponent())),
      forget_(earlier.decay() ? earlier.decay()->forget : 1),
      growth_(1 / earlier.idle_decay()),
      weight_max_(plain_.statistics.scaled_weight(plain_.statistics.weight_max)),
      intercept_(intercept),
      is_in_range_(plain_.count() > 0),
      is_exposed_(!intercept && earlier.exposure_error() > 0),
      precision_(precision) {
  for (Index j = 0; j < plain_.width(); ++j) {
    unit_[j] = std::ldexp(1.0, -plain_.statistics.column_exponent(j));
    size_[j] = plain_.statistics.scaled_size(j);
    if (origin_.size() > 0) origin_[j] *= unit_[j];
  }
}

void RecursiveSolver::add(const double* x, const double* y, double weight) {
  growth_ /= forget_;
  if (forget_ < 1) penalised_.reset();
  if (weight == 0 || !is_in_range_) return;
  weight = weight * root_unit_ * root_unit_ * growth_;
  const Index p = plain_.columns(), width = plain_.width();
  Vector row(width, uninitialized);
  row[0] = 1;
  is_in_range_ = weight > 0 && weight <= tuning::safe_weight * tuning::safe_weight;
  for (Index j = 1; j < width; ++j) {
    row[j] = (j < p ? x[j - 1] : y[j - p]) * unit_[j];
    size_[j] = std::max(size_[j], std::abs(row[j]));
    is_in_range_ &= RowStatistics::is_safe(size_[j], tuning::safe_size);
  }
  if (!is_in_range_) return;
  RowStatistics& rows = plain_.statistics;
  rows.count += 1, rows.weight_sum += weight, weight_max_ = std::max(weight_max_, weight), ++updates_;

  // The origin moves to the new mean first, so that the row is rounded only relative to its distance from it.
  double* top = plain_.row(0);
  const double share = 1 / rows.weight_sum, root = std::sqrt(weight);
  for (Index j = 1; j < origin_.size(); ++j) {
    const double mean = origin_[j] + (top[0] * top[j] + weight * (row[j] - origin_[j])) * share;
    const double change = origin_[j] - mean;
    top[j] += change * top[0];
    if (penalised_) penalised_->row(0)[j] += change * penalised_->row(0)[0];
    origin_[j] = mean, row[j] -= mean;
  }
  for (double& value : row) value *= root;
  if (penalised_) rotate_in(*penalised_, Vector(row).data());
  rotate_in(plain_, row.data());
}

const QrFactor& RecursiveSolver::with_ridge(const double* ridge) {
  const Index count = ridge ? plain_.columns() - 1 : 0;
  if (!std::equal(ridge, ridge + count, ridge_.begin(), ridge_.end()))
    ridge_ = Vector(ridge, count), penalised_.reset(), sensitivity_.shrink(0);
  if (!ridge) return plain_;
  if (penalised_) return *penalised_;
  penalised_.emplace(plain_);
  const double root = std::sqrt(std::min(growth_, 1 / tuning::least_idle_decay)) * root_unit_;
  Vector row(plain_.width(), uninitialized);
  for (Index j = count; j > 0; --j) {
    std::fill(row.begin() + j, row.end(), 0.0);
    row[j] = std::sqrt(ridge[j - 1]) * root * unit_[j];
    rotate_in(*penalised_, row.data(), j);
  }
  return *penalised_;
}

// One of X's own that has had a single value, not zero, in every row; or negative.
Index RecursiveSolver::constant_column() const {
  for (Index j = 1; j < plain_.columns() && origin_.size() > 0; ++j) {
    bool is_constant = origin_[j] != 0 && plain_.row(j)[j] == 0;
    for (Index i = 0; is_constant && i < plain_.width(); ++i)
      is_constant = (i < j ? plain_.row(i)[j] : plain_.row(j)[i]) == 0;
    if (is_constant) return j;
  }
  return -1;
}

bool RecursiveSolver::solve(const double* ridge, double tolerance, double* coef) {
  if (!is_in_range_ || (is_exposed_ && !ridge)) return false;
  const QrFactor& factor = with_ridge(ridge);
  if (intercept_) return solve_triangle(factor, 0, tolerance, coef);

  for (Index i = 0; i < model_.columns(); ++i)
    std::copy(factor.row(i) + i, factor.row(i + 1), model_.row(i) + i);
  std::copy_n(factor.squares(), responses(), model_.squares());
  const Index constant = ridge ? -1 : constant_column();
  if (constant > 0) {  // Column 0 does its work, and this pivot holds its own coefficient at zero meanwhile.
    model_.row(constant)[constant] = model_.row(0)[0] * size_[constant];
    return solve_triangle(model_, constant, tolerance, coef);
  }
  // Without column 0, R is the triangle of the centred columns and one more row, which holds their means.
  double* means = model_.row(0);
  for (Index j = 1; j < origin_.size(); ++j) {
    means[j] += origin_[j] * means[0];
    // Stream does better where several columns make the constant.
    if (j < model_.columns() && std::abs(model_.row(j)[j]) <= tuning::rank_tolerance * size_[j] * means[0])
      tolerance = std::min(tolerance, tuning::recursive_constant_tolerance);
  }
  rotate_in(model_, means, 1);
  std::fill_n(means, model_.width(), 0.0);
  return solve_triangle(model_, -1, tolerance, coef);
}

void RecursiveSolver::measure_sensitivity(const QrFactor& factor) {
  const Index p = factor.columns() - 1;
  const Matrix inverse = inverse_of({factor.row(1) + 1, p, factor.width()});
  sensitivity_ = Vector(p + 1);
  for (Index j = 0; j < p; ++j) sensitivity_[j + 1] = root(squared_length(p - j, inverse[j] + j));
}

// At least what conditioning_of would find, in O(p). NaN or infinite where R cannot be trusted.
Conditioning<double> RecursiveSolver::conditioning(const QrFactor& factor, Index first,
                                                   const Vector& length2) const {
  double amplification = 0, condition2 = 0, total = 0, of_constant = 1;
  for (Index j = factor.columns() - 1; j >= first; --j) {
    const double sensitivity = j > 0 ? sensitivity_[j] : of_constant / std::abs(factor.row(0)[0]);
    of_constant += std::abs(factor.row(0)[j]) * sensitivity;
    amplification = larger(amplification, sensitivity * size_[j]);
    condition2 += sensitivity * sensitivity * length2[j], total += sensitivity;
  }
  return {amplification, total < 1 / tuning::tiny_length ? root(condition2) : HUGE_VAL};
}

// `constant` is the column that gets the coefficient of column 0. If it is negative, column 0 takes no part
// and the others are as given.
bool RecursiveSolver::solve_triangle(const QrFactor& factor, Index constant, double tolerance, double* coef) {
  const Index p = factor.columns(), first = constant < 0, count = p - first, skipped = !intercept_;
  if (count == 0) return false;
  Vector length2(p), b(p, uninitialized);
  for (Index i = first; i < p; ++i) {
    for (Index j = i; j < p; ++j) length2[j] += factor.row(i)[j] * factor.row(i)[j];
  }
  bool is_fresh = sensitivity_.size() == 0 || measured_constant_ != constant;
  if (is_fresh) measure_sensitivity(factor), measured_constant_ = constant;
  const RowStatistics& rows = plain_.statistics;
  const double backward_error = qr_backward_error(p, false) + static_cast<double>(updates_) * unit_roundoff;

  for (Index c = 0; c < responses(); ++c, coef += p - skipped) {
    // back_substitute sums one term after another, which in a wide triangle would take most of the time.
    for (Index j = p - 1; j >= first; --j) {
      const double* row = factor.row(j);
      b[j] = (row[p + c] - dot(row + j + 1, b.data() + j + 1, p - j - 1)) * (1 / row[j]);
    }
    const auto lengths =
        fit_lengths(count, &b[first], factor.explained(c), factor.squares()[c], &length2[first]);
    const double scale = promised_scale(count, &b[first], &size_[first], lengths.y, rows.weight_sum);
    const bool is_shifted = constant >= 0 && origin_.size() > 0;
    const auto is_certain = [&] {
      const auto found = conditioning(factor, first, length2);
      if (forget_ < 1 && is_wound_up(found.condition, lengths.residual, lengths.y)) return false;
      // Under decay the rank is that of the weighted rows.
      return (forget_ < 1 ? proves_full_rank(found.amplification, 1.0, rows.weight_sum, precision_)
                          : proves_full_rank(found.amplification, rows.count, weight_max_, precision_)) &&
             is_first_order(found, backward_error) &&
             relative_error(qr_error_bound(lengths, scale, found, backward_error)) <= tolerance;
    };
    if (!(is_shifted && origin_[p + c] != 0) && !escapes_underflow(lengths.y, size_[p + c])) return false;
    while (!is_certain()) {
      if (std::exchange(is_fresh, true)) return false;
      measure_sensitivity(factor);
    }
    if (is_shifted) b[0] += origin_[p + c] - dot(origin_.data(), b.data(), p);
    if (constant > 0) b[constant] = b[0] / origin_[constant];
    const int y_exponent = rows.column_exponent(p + c);
    for (Index j = skipped; j < p; ++j)
      coef[j - skipped] = rescaled(b[j], y_exponent - rows.column_exponent(j));
  }
  return true;
}

}  // namespace fastwls
