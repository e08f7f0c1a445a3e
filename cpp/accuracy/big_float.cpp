#include "accuracy/big_float.hpp"

#include <bit>
#include <cmath>

namespace fastwls {

BigFloat::BigFloat(double value, Index shift, Index limbs) {
  int exponent;
  const auto mantissa = static_cast<std::uint64_t>(std::frexp(std::abs(value), &exponent) * 0x1p53);
  const Index place = exponent - 53 + shift;
  const DoubleLimb both = DoubleLimb{mantissa} << (place & 63);
  const std::uint64_t digits[] = {static_cast<std::uint64_t>(both), static_cast<std::uint64_t>(both >> 64)};
  *this = BigFloat(value < 0, Digits(digits, 2), place >> 6, limbs);
}

BigFloat::BigFloat(bool negative, const Digits& digits, Index exponent, Index limbs)
    : limbs_(limbs), negative_(negative) {
  Index end = digits.size();
  while (end > 0 && digits[end - 1] == 0) --end;
  Index begin = std::max<Index>(0, end - limbs);
  while (begin < end && digits[begin] == 0) ++begin;
  digits_ = Digits(digits.data() + begin, end - begin);
  exponent_ = exponent + begin;
}

Index BigFloat::log2() const { return 64 * top() - 1 - std::countl_zero(digit(top() - 1)); }

double BigFloat::to_double(Index shift) const {
  if (is_zero()) return 0;
  // Clang on Windows has no conversion from 128 bits. The last of the leading 64 stands for all that follow.
  const int spare = std::countl_zero(digit(top() - 1));
  const DoubleLimb both = (DoubleLimb{digit(top() - 1)} << 64 | digit(top() - 2)) << spare;
  const auto leading =
      static_cast<double>(static_cast<std::uint64_t>(both >> 64) | (static_cast<std::uint64_t>(both) != 0));
  return std::ldexp(negative_ ? -leading : leading,
                    static_cast<int>(std::clamp<Index>(64 * (top() - 1) - spare + shift, -5000, 5000)));
}

BigFloat BigFloat::operator-() const {
  BigFloat negated = *this;
  negated.negative_ = !negative_;
  return negated;
}

BigFloat BigFloat::add(const BigFloat& other, bool other_negative) const {
  if (other.is_zero()) return *this;
  if (is_zero()) return other_negative == other.negative_ ? other : -other;
  const Index limbs = std::max(limbs_, other.limbs_), end = std::max(top(), other.top()) + 1;
  const Index begin = std::max(std::min(exponent_, other.exponent_), end - limbs - 2);
  Digits sum(end - begin, uninitialized);
  // Subtraction adds the two's complement. If no carry comes out, the difference was negative.
  const bool subtract = negative_ != other_negative;
  DoubleLimb carry = subtract;
  for (Index place = begin; place < end; ++place, carry >>= 64) {
    carry += DoubleLimb{digit(place)} + (subtract ? ~other.digit(place) : other.digit(place));
    sum[place - begin] = static_cast<std::uint64_t>(carry);
  }
  const bool flipped = subtract && carry == 0;
  carry = 1;
  for (Index i = 0; flipped && i < sum.size(); ++i, carry >>= 64)
    sum[i] = static_cast<std::uint64_t>(carry += ~sum[i]);
  return {negative_ != flipped, sum, begin, limbs};
}

BigFloat BigFloat::operator*(const BigFloat& other) const {
  const Index limbs = std::max(limbs_, other.limbs_), size = digits_.size(),
              other_size = other.digits_.size();
  // Partial products below `skipped` would be truncated away.
  const Index skipped = std::max<Index>(0, size + other_size - limbs - 3);
  Digits product(size + other_size - skipped);
  for (Index i = 0; i < size; ++i) {
    DoubleLimb carry = 0;
    for (Index j = std::max<Index>(0, skipped - i); j < other_size; ++j, carry >>= 64) {
      carry += DoubleLimb{digits_[i]} * other.digits_[j] + product[i + j - skipped];
      product[i + j - skipped] = static_cast<std::uint64_t>(carry);
    }
    if (i + other_size >= skipped) product[i + other_size - skipped] = static_cast<std::uint64_t>(carry);
  }
  return {negative_ != other.negative_, product, exponent_ + other.exponent_ + skipped, limbs};
}

// Newton's iteration doubles the correct bits at each step.
BigFloat BigFloat::reciprocal() const {
  const BigFloat unity(1, 0, limbs_);
  BigFloat estimate(1 / to_double(-log2()), -log2(), limbs_);
  for (Index bits = 50; bits < 64 * limbs_; bits *= 2)
    estimate = estimate + estimate * (unity - *this * estimate);
  return estimate;
}

}  // namespace fastwls
