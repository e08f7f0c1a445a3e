// Three kinds of number under one set of names, so that small solvers are written once: a double, a vector
// with one problem to a lane, and such a vector in double-double.
#pragma once

#include "kernel/error_bound.hpp"
#include "kernel/simd.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

// high + low. Sums leave the two overlapping, so pass a value through settled() before multiplying by it.
struct Pair {
  Vec high, low;
};

FASTWLS_INLINE Pair operator-(const Pair& a) { return {-a.high, -a.low}; }

FASTWLS_INLINE Pair operator+(const Pair& a, const Pair& b) {
  Pair sum;
  two_sum(a.high, b.high, sum.high, sum.low);
  return {sum.high, sum.low + (a.low + b.low)};
}

FASTWLS_INLINE Pair operator*(const Pair& a, Vec b) {
  const Vec product = a.high * b;
  return {product, multiply_add(a.low, b, exact_multiply_add(a.high, b, -product))};
}

FASTWLS_INLINE Pair operator*(const Pair& a, const Pair& b) {
  const Pair product = a * b.high;
  return {product.high, multiply_add(a.high, b.low, product.low)};
}

template <class Factor>
FASTWLS_INLINE Pair multiply_add(const Pair& a, const Factor& b, const Pair& c) {
  return a * b + c;
}
FASTWLS_INLINE double multiply_add(double a, double b, double c) {
  return fused ? __builtin_fma(a, b, c) : a * b + c;
}

template <class Real>
FASTWLS_INLINE Real settled(Real value) {
  return value;
}
FASTWLS_INLINE Pair settled(Pair value) {
  two_sum(value.high, value.low, value.high, value.low);
  return value;
}

template <class Real>
FASTWLS_INLINE Real rounded(Real value) {
  return value;
}
FASTWLS_INLINE Vec rounded(Pair value) { return value.high + value.low; }

template <class Number>
using RealOf = decltype(rounded(Number{}));
template <class Number>
using FlagsOf = decltype((RealOf<Number>{} < 0) & (RealOf<Number>{} < 0));
template <class Number>
constexpr bool is_pair = sizeof(Number) > sizeof(RealOf<Number>);

// To the other kind of vector, or to the same kind.
template <class Number, class Other>
FASTWLS_INLINE Number convert(const Other& value) {
  if constexpr (is_pair<Number> == is_pair<Other>) {
    return value;
  } else if constexpr (is_pair<Number>) {
    return {value, Vec{}};
  } else {
    return rounded(value);
  }
}

// value - multiple * base: exactly as a Pair, and otherwise rounded once.
template <class Number, class Real>
FASTWLS_INLINE Number less_multiple(Real value, Real multiple, Real base) {
  if constexpr (is_pair<Number>) {
    return settled(multiply_add(convert<Pair>(-multiple), base, convert<Pair>(value)));
  } else if constexpr (sizeof(Real) > sizeof(double)) {
    return exact_multiply_add(-multiple, base, value);
  } else {
    return __builtin_fma(-multiple, base, value);
  }
}

// 1 / value, or zero where `skip` is set.
template <class Real, class Flags>
FASTWLS_INLINE Real reciprocal_unless(Flags skip, Real value) {
  return skip ? Real{} : 1 / value;
}
FASTWLS_INLINE Pair reciprocal_unless(Mask skip, Pair value) {
  const Vec guess = reciprocal_unless(skip, value.high);
  return {guess,
          guess * multiply_add(-guess, value.low, exact_multiply_add(-guess, value.high, broadcast(1)))};
}

FASTWLS_INLINE bool any(int flag) { return flag; }
FASTWLS_INLINE double lane_of(double value, Index) { return value; }
FASTWLS_INLINE double lane_of(const Vec& value, Index lane) { return value[lane]; }
FASTWLS_INLINE bool lane_of(int flag, Index) { return flag; }
FASTWLS_INLINE bool lane_of(const Mask& flags, Index lane) { return flags[lane]; }
template <class Real>
constexpr Index lanes_in = sizeof(Real) / sizeof(double);

template <class Real, class Value>
FASTWLS_INLINE Real in_lanes(const Value& value_of_lane) {
  double values[lanes_in<Real>];
  for (Index lane = 0; lane < lanes_in<Real>; ++lane) values[lane] = value_of_lane(lane);
  return load<Real>(values);
}

// Whether a size or a weight needs no scaling.
template <class Real>
FASTWLS_INLINE auto is_safe(Real value, double limit) {
  return (value <= limit) & ((value >= 1 / limit) | (value == 0));
}

// The upper triangle of a square matrix, row after row.
template <class Number>
struct Packed {
  Number* data;
  Index side;

  static constexpr Index size(Index side) { return side * (side + 1) / 2; }
  // Entries from the diagonal on are valid.
  FASTWLS_INLINE Number* operator[](Index row) const { return data + row * (2 * side - row - 1) / 2; }
};

// Calls body.operator()<P>() with P = p if that is small enough to unroll, and otherwise with 0.
template <class Body>
FASTWLS_INLINE void with_columns(Index p, const Body& body) {
  if (p > tuning::unrolled_columns) return body.template operator()<0>();
  with_width<tuning::unrolled_columns>(p, body);
}

}  // namespace
}  // namespace fastwls
