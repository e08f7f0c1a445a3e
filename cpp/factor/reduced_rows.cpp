#include "factor/reduced_rows.hpp"

#include <bit>

#include "factor/dense.hpp"

namespace fastwls {
namespace {

bool all_finite(const double* first, const double* last) {
  // Adding one to an exponent of all ones carries into the sign bit.
  std::uint64_t carries = 0;
  for (; first < last; ++first)
    carries |= (std::bit_cast<std::uint64_t>(*first) & 0x7ff0'0000'0000'0000) + 0x0010'0000'0000'0000;
  return carries >> 63 == 0;
}

}  // namespace

double ReducedRows::explained(Index response) const {
  double sum = 0;
  for (Index i = 0; i < height_; ++i) sum += row(i)[columns_ + response] * row(i)[columns_ + response];
  return sum;
}

double ReducedRows::length(Index j) const {
  double sum = j < columns_ ? 0 : squares()[j - columns_];
  for (Index i = 0; i < height_; ++i) sum += row(i)[j] * row(i)[j];
  return std::sqrt(sum);
}

Vector ReducedRows::column_lengths() const {
  Vector lengths(columns_);
  for (Index i = 0; i < height_; ++i) {
    for (Index j = 0; j < columns_; ++j) lengths[j] += row(i)[j] * row(i)[j];
  }
  for (double& length : lengths) length = std::sqrt(length);
  return lengths;
}

double ReducedRows::residual_norm(Index response, const double* coef) const {
  double sum = squares()[response];
  for (Index i = 0; i < height_; ++i)
    sum += std::pow(row(i)[columns_ + response] - dot(row(i), coef, columns_), 2);
  return std::sqrt(sum);
}

void ReducedRows::unshift(const Shift<double>& shift) {
  for (Index i = 0; i <= shift.constant; ++i)
    add_multiple(row(i), row(i)[shift.constant], shift.multiples, width());
}

bool ReducedRows::is_finite() const {
  return all_finite(statistics.sizes.begin(), statistics.sizes.end()) &&
         all_finite(values_.begin(), values_.end());
}

void ReducedRows::rescale(const RowStatistics& target) {
  const int root = statistics.root_exponent() - target.root_exponent();
  for (Index j = 0; j < width(); ++j) {
    const int exponent = root + statistics.column_exponent(j) - target.column_exponent(j);
    if (exponent == 0) continue;
    for (Index i = 0; i < height_; ++i) row(i)[j] = std::ldexp(row(i)[j], exponent);
    if (j >= columns_) squares()[j - columns_] = std::ldexp(squares()[j - columns_], 2 * exponent);
  }
  statistics.weight_sum = rescaled(statistics.weight_sum, 2 * root);
}

}  // namespace fastwls
