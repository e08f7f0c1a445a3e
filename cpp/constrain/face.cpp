#include "constrain/face.hpp"

#include <utility>

#include "kernel/error_bound.hpp"
#include "support/threads.hpp"

namespace fastwls {

Face::Face(const Curvature& curvature, MatrixView equalities, const Precision& precision)
    : curvature_(curvature),
      equalities_(equalities),
      precision_(precision),
      p_(equalities.columns),
      m_(equalities.rows),
      free_(p_, uninitialized),
      r_(area(p_, p_), uninitialized),
      reciprocals_(p_, uninitialized),
      scales_(m_, uninitialized),
      rows_(m_, p_, uninitialized),
      v_(m_, p_, uninitialized),
      s_(m_, m_, uninitialized),
      is_stuck_(m_) {
  conditioning_.sensitivity = Vector(p_, uninitialized);
}

bool Face::select(std::span<const Index> columns) {
  if (std::ssize(columns) == size_ && std::ranges::equal(columns, free())) return is_definite_;
  size_ = std::ssize(columns), is_analysed_ = false;
  std::ranges::copy(columns, free_.begin());
  scale_equalities();
  is_definite_ = size_ == 0 || curvature_.factor(columns, {rows_.data(), m_, size_, p_}, r_.data());
  if (!is_definite_) return false;
  for (Index a = 0; a < size_; ++a) reciprocals_[a] = 1 / r_[a * size_ + a];
  factor_equalities();
  return true;
}

void Face::divide_by_transpose(double* __restrict values) const {
  if (p_ > tuning::narrow_columns) check_interrupt();
  for (Index a = 0; a < size_; ++a) {
    const double* __restrict row = r_.data() + a * size_;
    if (size_ > tuning::small_columns) {
      add_multiple(values + a + 1, -(values[a] *= reciprocals_[a]), row + a + 1, size_ - a - 1);
      continue;
    }
    double rest = values[a];  // short loops are faster with the sum in a register
    for (Index b = 0; b < a; ++b) rest -= r_[b * size_ + a] * values[b];
    values[a] = rest * reciprocals_[a];
  }
}

void Face::scale_equalities() {
  const Vector& lengths = curvature_.lengths;
  for (Index i = 0; i < m_; ++i) {
    const auto ratio = [&](Index j) { return lengths[j] > 0 ? equalities_[i][j] / lengths[j] : 0; };
    double* row = rows_[i];
    for (Index a = 0; a < size_; ++a) row[a] = ratio(free_[a]);
    double length = length_of(row, size_);
    for (Index j = 0, count = length > 0 ? 0 : p_; j < count; ++j) length = std::hypot(length, ratio(j));
    scales_[i] = 1 / (length > 0 ? length : length_of(equalities_[i], p_));
    for (Index a = 0; a < size_; ++a) row[a] = equalities_[i][free_[a]] * scales_[i];
  }
}

// A stuck equality keeps its column of S, and has the identity's row.
void Face::factor_equalities() {
  for (Index i = 0; i < m_; ++i) {
    std::copy_n(rows_[i], size_, v_[i]);
    divide_by_transpose(v_[i]);
  }
  for (Index i = 0; i < m_; ++i) {
    if (p_ > tuning::narrow_columns) check_interrupt();
    double* row = s_[i];
    for (Index l = 0; l < m_; ++l) row[l] = l < i ? 0 : dot(v_[i], v_[l], size_);
    const double floor = tuning::suspect_pivot * row[i];
    for (Index l = 0; l < i; ++l) add_multiple(row + i, -s_[l][i], s_[l] + i, m_ - i);
    is_stuck_[i] = !(row[i] > floor);
    const double reciprocal = is_stuck_[i] ? 0 : 1 / std::sqrt(row[i]);
    for (Index l = i; l < m_; ++l) row[l] *= reciprocal;
    if (is_stuck_[i]) row[i] = 1;
  }
}

Vector Face::solve_equalities(Vector& k) const {
  if (p_ > tuning::narrow_columns) check_interrupt();
  Vector kept(m_);
  for (Index i = 0; i < m_; ++i) {
    for (Index l = 0; l < i; ++l) k[i] -= s_[l][i] * k[l];
    k[i] /= s_[i][i];
    if (is_stuck_[i]) std::swap(kept[i], k[i]);
  }
  back_substitute(m_, s_.data(), m_, k.data());
  return kept;
}

void Face::solve(const double* gradient, const double* slack, const double* tolerance, double* step,
                 double* multipliers) const {
  Vector h(size_, uninitialized), k(m_, uninitialized);
  for (Index a = 0; a < size_; ++a) h[a] = gradient[free_[a]];
  divide_by_transpose(h.data());
  const auto move = [&](Vector& values) {
    for (Index i = 0; i < m_; ++i) add_multiple(values.data(), -k[i], v_[i], size_);
    back_substitute(size_, r_.data(), size_, values.data());
  };
  for (Index i = 0; i < m_; ++i) k[i] = dot(v_[i], h.data(), size_) - slack[i] * scales_[i];
  if (m_ > 0) solve_equalities(k);
  move(h);

  if (m_ > 0) {
    // That meets the equalities only to the rounding of the largest term of the fit. Once more meets them to
    // that of their own terms.
    for (Index i = 0; i < m_; ++i) {
      multipliers[i] = k[i] + slack[i] * scales_[i];
      k[i] = dot(rows_[i], h.data(), size_) - slack[i] * scales_[i];
    }
    Vector unmet = solve_equalities(k), more(size_);
    move(more);
    add_multiple(h.data(), 1, more.data(), size_);
    for (Index i = 0; i < m_; ++i)
      unmet[i] = std::abs(unmet[i]) > tolerance[i] * scales_[i] ? unmet[i] / double_epsilon : 0;
    back_substitute(m_, s_.data(), m_, unmet.data());
    for (Index i = 0; i < m_; ++i) multipliers[i] = (multipliers[i] + k[i] + unmet[i]) * scales_[i];
  }
  for (Index a = 0; a < size_; ++a) step[free_[a]] = h[a];
}

bool Face::has_stuck_among_free() const {
  for (Index i = 0; i < m_; ++i) {
    if (is_stuck_[i] && length_of(rows_[i], size_) > 0) return true;
  }
  return false;
}

// A small pivot of S only suggests that: it may come of the columns' units. So the combination of rows that
// S gives must cancel in each column, against that column's own terms.
bool Face::are_stuck_redundant() const {
  if (m_ - std::ranges::count(is_stuck_, true) == size_) return true;
  for (Index i = 0; i < m_; ++i) {
    if (!is_stuck_[i]) continue;
    if (p_ > tuning::narrow_columns) check_interrupt();
    Vector multiples(m_);
    multiples[i] = 1;
    back_substitute(m_, s_.data(), m_, multiples.data());
    for (Index a = 0; a < size_; ++a) {
      double sum = 0, terms = 0;
      for (Index l = 0; l < m_; ++l) {
        const double term = std::abs(multiples[l]) > tuning::rank_tolerance ? multiples[l] * rows_[l][a] : 0;
        sum += term, terms += std::abs(term);
      }
      if (!(std::abs(sum) <= tuning::rank_tolerance * terms)) return false;
    }
  }
  return true;
}

const FaceConditioning& Face::conditioning() {
  if (std::exchange(is_analysed_, true)) return conditioning_;
  auto& [is_sound, condition, equality_condition, amplification, gradient_gain, sensitivity] = conditioning_;
  const Shift<double>& shift = curvature_.shift;
  inverse_ = inverse_of({r_.data(), size_, size_});
  std::ranges::fill(sensitivity, 0);
  double condition2 = 0, all2 = 0;
  Vector constant_row(shift.constant < 0 ? 0 : size_);
  for (Index a = 0; a < size_; ++a) {
    const Index j = free_[a];
    double length2 = curvature_.lengths[j] * curvature_.lengths[j];
    for (Index i = 0; i < m_; ++i) length2 += rows_[i][a] * rows_[i][a];
    const double sensitivity2 = squared_length(size_ - a, inverse_[a] + a);
    condition2 += sensitivity2 * length2, all2 += sensitivity2, sensitivity[j] = std::sqrt(sensitivity2);
    if (shift.constant >= 0)
      add_multiple(constant_row.data() + a, j == shift.constant ? 1 : -shift.multiples[j], inverse_[a] + a,
                   size_ - a);
  }
  if (shift.constant >= 0) sensitivity[shift.constant] = length_of(constant_row.data(), size_);
  amplification = gradient_gain = 0;
  for (const Index j : free()) {
    // A column with no data is measured by what the equalities put there.
    const double gain = curvature_.sizes[j] > 0 ? sensitivity[j] * curvature_.sizes[j]
                                                : std::sqrt(condition2 / curvature_.statistics.weight_sum);
    amplification = std::max(amplification, gain), gradient_gain += gain;
  }

  double equality_condition2 = 0;
  for (Index i = 0; i < m_; ++i) {
    Vector unit(m_);
    unit[i] = 1;
    solve_equalities(unit);
    equality_condition2 += unit[i];
  }
  condition = std::sqrt(condition2), equality_condition = std::sqrt(equality_condition2);
  const double growth =
      (curvature_.is_gram() ? condition2 : condition) + equality_condition * (condition + equality_condition);
  const RowStatistics& rows = curvature_.statistics;
  is_sound = curvature_.backward_error * growth < tuning::first_order_limit &&
             all2 < 1 / (tuning::tiny_length * tuning::tiny_length) &&
             proves_full_rank(amplification, rows.count, rows.scaled_weight(rows.weight_max), precision_) &&
             are_stuck_redundant();
  return conditioning_;
}

// R^-1 (I - V (S'S)^-1 V')
Matrix Face::cov_factor() const {
  Matrix factor = inverse_;
  Vector k(m_, uninitialized);
  for (Index j = 0; j < size_; ++j) {
    for (int round = 0; round < 2; ++round) {
      for (Index i = 0; i < m_; ++i) k[i] = dot(v_[i], factor[j], size_);
      solve_equalities(k);
      for (Index i = 0; i < m_; ++i) add_multiple(factor[j], -k[i], v_[i], size_);
    }
  }
  return factor;
}

Faces::Faces(const Curvature& curvature, MatrixView equalities, const Precision& precision, Index responses)
    : curvature_(curvature),
      equalities_(equalities),
      precision_(precision),
      kept_(responses >= tuning::least_projected_responses && equalities.columns <= tuning::small_columns
                ? tuning::kept_faces
                : 0) {}

Face* Faces::with_free(std::span<const Index> columns) {
  Face* face;
  if (kept_.empty()) {
    face = only_ ? &*only_ : &only_.emplace(curvature_, equalities_, precision_);
  } else {
    Index bits = 0;
    for (const Index j : columns) bits |= Index{1} << j;
    auto& slot = kept_[(bits ^ bits / tuning::kept_faces) % tuning::kept_faces];
    if (!slot) slot = std::make_unique<Face>(curvature_, equalities_, precision_);
    face = slot.get();
  }
  return face->select(columns) ? face : nullptr;
}

}  // namespace fastwls
