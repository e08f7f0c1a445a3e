#include "accuracy/moving_gram.hpp"

#include <cmath>

#include "support/threads.hpp"

namespace fastwls {

BigVector BigGram::operator*(const BigVector& vector) const {
  BigVector product(vector.size());
  for (Index j = 0; j < std::ssize(vector); ++j) {
    for (Index i = 0; !vector[j].is_zero() && i < std::ssize(vector); ++i)
      product[i] = product[i] + (*this)(i, j) * vector[j];
  }
  return product;
}

void BigGram::add_product(const BigVector& row, const BigFloat& weight) {
  for (Index i = 0; i < std::ssize(row); ++i) {
    if (row[i].is_zero()) continue;
    const BigFloat weighted = row[i] * weight;
    for (Index j = 0; j <= i; ++j) (*this)(i, j) = (*this)(i, j) + weighted * row[j];
  }
}

void BigGram::add(const BigGram& other) {
  count += other.count, weight_sum = weight_sum + other.weight_sum;
  for (Index j = 0; j < width(); ++j) sizes[j] = std::max(sizes[j], other.sizes[j]);
  for (Index i = 0; i < std::ssize(entries_); ++i) entries_[i] = entries_[i] + other.entries_[i];
}

void BigGram::scale(const BigFloat& factor) {
  weight_sum = weight_sum * factor;
  for (BigFloat& entry : entries_) entry = entry * factor;
}

BigFloat dot(const BigVector& a, const BigVector& b) {
  BigFloat sum;
  for (Index j = 0; j < std::ssize(a); ++j) {
    if (!a[j].is_zero()) sum = sum + a[j] * b[j];
  }
  return sum;
}

double RowReader::read(Index row) {
  rows_.order = &row, rows_.count = 1;
  Index cursor = 0;
  const double weight = tile_.next(rows_, cursor, 1) ? *weights_of(tile_) : 0;
  for (Index j = 0; weight > 0 && j < tile_.columns; ++j) {
    if (!std::isfinite(value(j))) throw InvalidValue();
  }
  return weight;
}

BigVector RowReader::values(Index limbs) const {
  BigVector all;
  all.reserve(tile_.columns);
  for (Index j = 0; j < tile_.columns; ++j) all.emplace_back(value(j), 0, limbs);
  return all;
}

BigGram MovingGram::of(Index start, Index last) {
  if (start > pivot_) restart(start, last);
  for (; next_ <= last; ++next_) add_row(later_, next_);
  BigGram sums = later_;
  if (start < pivot_) sums.add(earlier(start));
  if (power_ > 0 && windows_.halflife > 0) sums.scale(growth(halflives_between(windows_, last, pivot_)));
  return sums;
}

// Checkpoints and one block take memory in proportion to the root of the window's length.
void MovingGram::restart(Index start, Index pivot) {
  first_ = start, pivot_ = next_ = pivot, filled_ = -1;
  step_ = 1 + static_cast<Index>(std::sqrt(static_cast<double>(pivot - start)));
  later_ = BigGram(width_);
  checkpoints_.assign(ceil_div(pivot - start, step_) + 1, later_);
  BigGram sums(width_);
  for (Index position = pivot - 1; position >= start; --position) {
    add_row(sums, position);
    if ((position - start) % step_ == 0) checkpoints_[(position - start) / step_] = sums;
  }
}

const BigGram& MovingGram::earlier(Index start) {
  const Index number = (start - first_) / step_, begin = first_ + number * step_;
  if (start == begin) return checkpoints_[number];
  if (filled_ != number) {
    filled_ = number;
    BigGram sums = checkpoints_[number + 1];
    block_.resize(step_, sums);
    for (Index position = std::min(pivot_, begin + step_) - 1; position >= start; --position)
      add_row(sums, position), block_[position - begin] = sums;
  }
  return block_[start - begin];
}

void MovingGram::add_row(BigGram& sums, Index position) {
  check_interrupt();
  const double given = reader_.read(row_at(windows_, position));
  if (given == 0) return;
  BigFloat weight(power_ > 0 ? given : 1, 0, limbs_);
  if (power_ > 0 && windows_.halflife > 0)
    weight = weight * growth(halflives_between(windows_, pivot_, position));
  ++sums.count, sums.weight_sum = sums.weight_sum + weight;
  for (Index j = 0; j < width_; ++j) sums.sizes[j] = std::max(sums.sizes[j], std::abs(reader_.value(j)));
  sums.add_product(reader_.values(limbs_), weight);
}

BigFloat MovingGram::growth(double halflives) const {
  const double whole = std::floor(halflives);
  const BigFloat once(std::exp2(halflives - whole), static_cast<Index>(whole), limbs_);
  return power_ == 2 ? once * once : once;
}

}  // namespace fastwls
