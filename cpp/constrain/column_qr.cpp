#include "constrain/column_qr.hpp"

#include <cmath>

#include "kernel/error_bound.hpp"
#include "support/threads.hpp"

namespace fastwls {

ColumnQr::ColumnQr(Index height, Index most)
    : q_(std::min(height, most), height, uninitialized), r_(q_.rows(), q_.rows(), uninitialized) {}

Vector ColumnQr::project(double* vector) const {
  const Index height = q_.columns();
  if (height > tuning::narrow_columns) check_interrupt();
  Vector coordinates(size_), part(size_, uninitialized);
  for (int round = 0; round < 2 && size_ > 0; ++round) {
    for (Index i = 0; i < size_; ++i) coordinates[i] += part[i] = dot(q_[i], vector, height);
    kernel().add_product({part.data(), 0, 1, 1, size_, q_.data(), height}, -1, height, vector, height);
  }
  return coordinates;
}

bool ColumnQr::add(const double* column, double tolerance) {
  if (size_ == q_.rows()) return false;
  const Index height = q_.columns();
  double* rest = q_[size_];
  std::copy_n(column, height, rest);
  const Vector coordinates = project(rest);
  const double distance = length_of(rest, height);
  if (!(distance > tolerance * length_of(column, height))) return false;
  for (Index i = 0; i < height; ++i) rest[i] /= distance;
  for (Index i = 0; i < size_; ++i) r_[i][size_] = coordinates[i];
  r_[size_][size_] = distance;
  ++size_;
  return true;
}

// The later columns move up, and Givens rotations clear the entry that each then has below the diagonal.
void ColumnQr::remove(Index position) {
  for (Index i = 0; i < size_; ++i) {
    const Index first = std::max(i, position + 1);
    std::copy(r_[i] + first, r_[i] + size_, r_[i] + first - 1);
  }
  --size_;
  for (Index i = position; i < size_; ++i) {
    const double length = std::hypot(r_[i][i], r_[i + 1][i]), cosine = r_[i][i] / length,
                 sine = r_[i + 1][i] / length;
    const auto rotate = [=](double* __restrict upper, double* __restrict lower, Index count) {
      for (Index j = 0; j < count; ++j) {
        const double a = upper[j], b = lower[j];
        upper[j] = cosine * a + sine * b, lower[j] = cosine * b - sine * a;
      }
    };
    rotate(r_[i] + i, r_[i + 1] + i, size_ - i);
    rotate(q_[i], q_[i + 1], q_.columns());
  }
}

Vector ColumnQr::regress(double* vector) const {
  Vector coef = project(vector);
  back_substitute(size_, r_.data(), r_.columns(), coef.data());
  return coef;
}

bool ColumnQr::spans(const double* vector, double tolerance) const {
  Vector rest(vector, q_.columns());
  project(rest.data());
  return length_of(rest.data(), rest.size()) <= tolerance * length_of(vector, rest.size());
}

}  // namespace fastwls
