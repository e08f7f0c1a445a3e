#include "driver/window_basis.hpp"

#include <cmath>

namespace fastwls {
namespace {

// A column of F has unit length in the rows and the penalty, or else in the equalities.
constexpr Index equality_column_bits = -20;
// A value this many bits above the rounding of its terms is more than rounding.
constexpr Index clear_bits = 32;

void add_multiple(BigVector& into, const BigFloat& multiple, const BigVector& other) {
  for (Index j = 0; !multiple.is_zero() && j < std::ssize(into); ++j) {
    if (!other[j].is_zero()) into[j] = into[j] + multiple * other[j];
  }
}

}  // namespace

double root_of(const BigFloat& square, Index shift) {
  if (!square.is_positive()) return 0;
  const Index half = square.log2() / 2;
  return std::ldexp(std::sqrt(square.to_double(-2 * half)), static_cast<int>(half + shift));
}

WindowBasis::WindowBasis(const BigGram& gram, const SolveOptions& options, const Results& results, Index bits)
    : gram_(gram), options_(options), results_(results), p_(gram.width() - 1), bits_(bits) {
  const BigGram whole = with_penalty();
  std::vector<BigVector> images;
  for (Index l = 0; l < *results.rank; ++l) {
    BigVector column(p_);
    for (Index j = 0; j < p_; ++j) {
      if (const double entry = results.cov_factor[j * p_ + l]; std::isfinite(entry))
        column[j] = big(entry, -*results.exponent);
    }
    lost_bits_ = std::max(lost_bits_, log_terms(whole, column));
    for (Index k = 0; k < l; ++k)
      add_multiple(column, -dot(column, images[k]) * reciprocals_[k], columns_[k]);
    images.push_back(whole * column);
    const BigFloat length2 = dot(column, images.back());
    const bool is_free = length2.is_positive() && length2.log2() > equality_column_bits;
    reciprocals_.push_back(is_free ? length2.reciprocal() : BigFloat());
    columns_.push_back(is_free ? std::move(column) : BigVector(p_));
  }
}

BigGram WindowBasis::with_penalty() const {
  const Penalty& penalty = options_.penalty;
  BigGram whole = gram_;
  for (Index j = 0; penalty.ridge.data && j < p_; ++j) whole(j, j) = whole(j, j) + big(penalty.ridge.data[j]);
  for (Index i = 0; i < penalty.rows; ++i) {
    BigVector row;
    for (Index j = 0; j < p_; ++j) row.push_back(big(penalty.matrix[i * p_ + j]));
    whole.add_product(row, big(1));
  }
  return whole;
}

Index WindowBasis::log_terms(const BigGram& gram, const BigVector& column) const {
  Index most = -tuning::most_window_bits;
  for (Index j = 0; j < p_; ++j) {
    if (!column[j].is_zero() && gram(j, j).is_positive())
      most = std::max(most, column[j].log2() + gram(j, j).log2() / 2 + 2);
  }
  return most;
}

void WindowBasis::write_factor() const {
  for (Index l = 0; l < std::ssize(columns_); ++l) {
    const double scale = root_of(reciprocals_[l]);
    for (Index j = 0; j < p_; ++j)
      results_.cov_factor[j * p_ + l] = columns_[l][j].to_double(*results_.exponent) * scale;
  }
}

// M = L D L', so the root is L D^1/2.
void WindowBasis::write_filling(const BigGram& squared, const WindowFilling& filling, Index member) const {
  const Index rank = std::ssize(columns_);
  const bool is_penalised = is_given(options_.penalty);
  BigGram m(rank);
  BigFloat trace, leverage_sum;
  for (Index l = 0; l < rank; ++l) {
    const BigVector image = squared * columns_[l];
    for (Index k = 0; k <= l; ++k) m(k, l) = dot(columns_[k], image);
    trace = trace + m(l, l) * reciprocals_[l];
    if (!reciprocals_[l].is_zero())
      leverage_sum =
          leverage_sum + (is_penalised ? dot(columns_[l], gram_ * columns_[l]) * reciprocals_[l] : big(1));
  }
  filling.trace[member] = trace.to_double(), filling.leverage_sum[member] = leverage_sum.to_double();

  double* root = filling.root ? filling.root + member * p_ * p_ : nullptr;
  if (root) std::fill_n(root, p_ * p_, 0.0);
  BigVector variances(p_);
  for (Index k = 0; k < rank; ++k) {
    const BigFloat pivot = m(k, k);
    if (!pivot.is_positive() || pivot.log2() < 2 * log_terms(squared, columns_[k]) - bits_ + clear_bits)
      continue;
    const BigFloat reciprocal = pivot.reciprocal();
    BigVector loadings(p_);
    for (Index l = k; l < rank; ++l) {
      const BigFloat multiplier = m(k, l) * reciprocal;
      for (Index i = l; l > k && i < rank; ++i) m(l, i) = m(l, i) - multiplier * m(k, i);
      add_multiple(loadings, multiplier * reciprocals_[l], columns_[l]);
      if (root)
        root[l * p_ + k] =
            (multiplier.is_positive() ? 1 : -1) * root_of(multiplier * m(k, l) * reciprocals_[l]);
    }
    for (Index j = 0; j < p_; ++j) variances[j] = variances[j] + loadings[j] * loadings[j] * pivot;
  }
  for (Index j = 0; j < p_; ++j)
    filling.spread[member * p_ + j] =
        std::isnan(results_.unit_stderr[j]) ? NAN : root_of(variances[j], *results_.exponent);
}

BigVector WindowBasis::residual_map() const {
  BigVector map;
  for (Index j = 0; j < p_; ++j) {
    if (!std::isfinite(results_.coef[j])) return {};
    map.push_back(big(-results_.coef[j]));
  }
  map.push_back(big(1));
  if (is_given(options_.constraints)) return map;
  // One exact step removes the coefficients' error.
  const BigVector gradient = with_penalty() * map;
  map.pop_back();
  for (Index l = 0; l < std::ssize(columns_); ++l)
    add_multiple(map, -dot(columns_[l], gradient) * reciprocals_[l], columns_[l]);
  map.push_back(big(1));
  return map;
}

void WindowBasis::write_refined() const {
  const BigVector map = residual_map();
  if (map.empty()) return;
  for (Index j = 0; j < p_; ++j) results_.coef[j] = 0 - map[j].to_double();
  *results_.residual_norm = root_of(dot(map, gram_ * map), -*results_.exponent);
}

void WindowBasis::describe(const BigVector& row, double weight) const {
  const BigVector map = residual_map();
  if (map.empty()) return;
  BigFloat gap = big(1);
  for (Index l = 0; l < std::ssize(columns_); ++l) {
    const BigFloat along = dot(columns_[l], row);
    gap = gap - big(weight) * along * along * reciprocals_[l];
  }
  const bool interpolates = !gap.is_positive() || gap.log2() < 2 * lost_bits_ - bits_ + clear_bits;
  *results_.residual = interpolates ? 0 : dot(map, row).to_double();
  *results_.one_minus_leverage = interpolates ? 0 : gap.to_double();
}

}  // namespace fastwls
