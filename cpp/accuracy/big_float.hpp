// Floating point of any precision, for the multiprecision stage. Every operation truncates to `limbs` 64-bit
// digits.
#pragma once

#include <cstdint>

#include "support/buffer.hpp"

namespace fastwls {

__extension__ typedef unsigned __int128 DoubleLimb;

class BigFloat {
 public:
  using Digits = Buffer<std::uint64_t, 16>;  // least significant first

  BigFloat() {}
  // value * 2^shift, exactly
  BigFloat(double value, Index shift, Index limbs);
  // digits * 2^(64 * exponent)
  BigFloat(bool negative, const Digits& digits, Index exponent, Index limbs);

  bool is_positive() const { return digits_.size() > 0 && !negative_; }
  bool is_zero() const { return digits_.size() == 0; }
  // The magnitude is in [2^log2(), 2^(log2() + 1)). Not for zero.
  Index log2() const;
  // This times 2^shift, to about the last bit.
  double to_double(Index shift = 0) const;

  BigFloat operator-() const;
  BigFloat operator+(const BigFloat& other) const { return add(other, other.negative_); }
  BigFloat operator-(const BigFloat& other) const { return add(other, !other.negative_); }
  BigFloat operator*(const BigFloat& other) const;
  BigFloat reciprocal() const;
  BigFloat operator/(const BigFloat& other) const { return *this * other.reciprocal(); }
  bool operator<(const BigFloat& other) const { return (other - *this).is_positive(); }

 private:
  BigFloat add(const BigFloat& other, bool other_negative) const;
  Index top() const { return exponent_ + digits_.size(); }
  std::uint64_t digit(Index place) const {
    return place >= exponent_ && place < top() ? digits_[place - exponent_] : 0;
  }

  Digits digits_;  // with no zero at either end
  Index exponent_ = 0, limbs_ = 0;
  bool negative_ = false;
};

}  // namespace fastwls
