// The error bound that R gives for its own solution. The solver uses these templates on doubles, and the
// kernel on vectors with one problem to a lane. Every test is written so that NaN fails it.
//
// Householder QR is exact for data whose every column is off by at most `noise` times its length. With
// sensitivity[j] the length of row j of R^-1, coefficient j is then off by at most
//
//   noise * sensitivity[j] * (|y| + |length * b| + condition * |residual|)
//
// to first order: rounding disturbs y, disturbs X b, and tilts the columns towards the residual.
#pragma once

#include "kernel/kernel.hpp"

namespace fastwls {

inline constexpr double unit_roundoff = 0x1p-53;
inline constexpr double kernel_backward_error = 32 * unit_roundoff,
                        lapack_backward_error = 128 * unit_roundoff;
inline constexpr double coef_tolerance = 1e-12;    // the twelve-digit promise
inline constexpr double norm_tolerance = 1e-10;    // relative, for the residual's length
inline constexpr double rank_tolerance = 0x1p-42;  // a unit column this near the others' span is dependent
inline constexpr double tiny_length = 0x1p-350;    // below this, squares lost to underflow could matter
// Beyond this condition, R leaves a covariance fewer than about nine digits.
inline constexpr double covariance_condition = 1e7;

// A coarser type moves the tolerance up to two of its own last places.
static constexpr double rank_tolerance_for(double epsilon) {
  return 2 * epsilon > rank_tolerance ? 2 * epsilon : rank_tolerance;
}

namespace {

[[maybe_unused]] inline double root(double x) { return __builtin_sqrt(x); }
[[maybe_unused]] inline double magnitude(double x) { return __builtin_fabs(x); }
[[maybe_unused]] inline double larger(double a, double b) { return a > b ? a : b; }

template <class Value>
Value squared_length(Index count, const Value* values) {
  Value sum{};
  for (Index j = 0; j < count; ++j) sum += values[j] * values[j];
  return sum;
}

template <class Real>
struct Conditioning {
  Real amplification;  // the largest sensitivity[j] * size[j]
  Real condition;      // the length of sensitivity * length2[j]; infinite where R cannot be trusted
};

template <class Real>
void invert(Index p, const Real* r, Index stride, Real* __restrict inverse) {
  for (Index i = p - 1; i >= 0; --i) {
    Real* __restrict row = inverse + i * p;
    const Real reciprocal = 1 / r[i * stride + i];
    for (Index j = 0; j < p; ++j) row[j] = Real{};
    for (Index k = i + 1; k < p; ++k) {
      const Real factor = r[i * stride + k] * reciprocal;
      const Real* __restrict lower = inverse + k * p;
      for (Index j = k; j < p; ++j) row[j] -= factor * lower[j];
    }
    row[i] = reciprocal;
  }
}

// Also writes the squares of the columns' lengths and sensitivities.
template <class Real>
Conditioning<Real> conditioning_of(Index p, const Real* r, Index stride, const Real* inverse,
                                   const Real* size, Real* length2, Real* sensitivity2) {
  Real amplification2{}, condition2{}, all2{};
  for (Index j = p - 1; j >= 0; --j) {
    length2[j] = r[j * stride + j] * r[j * stride + j];
    for (Index k = j + 1; k < p; ++k) length2[k] += r[j * stride + k] * r[j * stride + k];
  }
  for (Index j = 0; j < p; ++j) {
    const Real sensitivity = squared_length(p - j, inverse + j * p + j);
    sensitivity2[j] = sensitivity;
    amplification2 = larger(sensitivity * size[j] * size[j], amplification2);
    condition2 += sensitivity * length2[j];
    all2 += sensitivity;
  }
  const auto trusted = all2 < 1 / (tiny_length * tiny_length);
  const Real infinite = Real{} + __builtin_inf();
  return {trusted ? root(amplification2) : infinite, trusted ? root(condition2) : infinite};
}

// A column's unweighted length is at most size * sqrt(count), and weights shrink its distance from the
// others by no less than sqrt(weight_max). So R can prove full rank, though never deficiency.
template <class Real>
auto proves_full_rank(const Conditioning<Real>& conditioning, Real count, Real weight_max,
                      const Precision& precision) {
  return conditioning.amplification * root(count * weight_max) < 0.5 / rank_tolerance_for(precision.design);
}

// coef := R^-1 coef
template <class Real, class Value>
void back_substitute(Index p, const Real* r, Index stride, Value* coef) {
  for (Index j = p - 1; j >= 0; --j) {
    Value rest = coef[j];
    for (Index k = p - 1; k > j; --k) rest -= r[j * stride + k] * coef[k];
    coef[j] = rest * (1 / r[j * stride + j]);
  }
}

// What the promise measures errors against: the largest term of the fit, or the weighted RMS of y.
template <class Real, class Value>
Value promised_scale(Index p, const Value* coef, const Real* size, Value y_length, Real weight_sum) {
  Value scale = y_length * (1 / root(weight_sum));
  for (Index j = 0; j < p; ++j) scale = larger(magnitude(coef[j]) * size[j], scale);
  return scale;
}

// The residual that storing an exact y = X b would leave: a last place of y, and of each term of the sum.
// `terms` is the length of the vector of length[j] * b[j].
template <class Value>
Value roundoff_of(Value y_length, Value terms, const Precision& precision) {
  return precision.response * y_length + double_epsilon * terms;
}

template <class Value>
struct Bounds {
  Value y_length, terms;
  Value coef_error;  // the largest error[j] * size[j]
  Value scale;
  Value norm_error;
};

// `explained` and `squares` are the sums of squares of Q'y and of the residual.
template <class Real, class Value>
Bounds<Value> bounds_of(Index p, const Value* coef, Value explained, Value squares, const Real* length2,
                        const Real* size, const Conditioning<Real>& conditioning, Real weight_sum,
                        double noise) {
  Value terms2{};
  for (Index j = 0; j < p; ++j) terms2 += coef[j] * coef[j] * length2[j];
  const Value y_length = root(explained + squares), terms = root(terms2);
  const Value disturbance = noise * (y_length + terms);
  const Value tilt = noise * conditioning.condition * root(squares);
  return {y_length, terms, conditioning.amplification * (disturbance + tilt),
          promised_scale(p, coef, size, y_length, weight_sum), disturbance};
}

// The bounds are first-order in noise * condition.
template <class Real>
auto is_first_order(const Conditioning<Real>& conditioning, double noise) {
  return noise * conditioning.condition < 0.1;
}

template <class Value>
auto escapes_underflow(const Bounds<Value>& bounds, Value y_size) {
  return (bounds.y_length > tiny_length) | (y_size == 0);
}

template <class Value>
auto certifies_coef(const Bounds<Value>& bounds) {
  return bounds.coef_error <= coef_tolerance * bounds.scale;
}

template <class Value>
auto certifies_norm(const Bounds<Value>& bounds, Value norm) {
  return bounds.norm_error <= norm_tolerance * norm;
}

}  // namespace
}  // namespace fastwls
