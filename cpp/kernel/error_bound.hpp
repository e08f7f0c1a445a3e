// The error bound that R gives for its own solution. The solver uses these templates on doubles, and the
// kernel on vectors with one problem to a lane. Every test is written so that NaN fails it.
//
// Householder QR is exact for data whose every column is off by at most `backward_error` times its length.
// With sensitivity[j] the length of row j of R^-1, coefficient j is then off by at most
//
//   backward_error * sensitivity[j] * (|y| + |length * b| + condition * |residual|)
//
// to first order: rounding disturbs y, disturbs X b, and tilts the columns towards the residual.
#pragma once

#include "kernel/kernel.hpp"

namespace fastwls {

// A coarser type moves the tolerance up to two of its own last places.
static constexpr double rank_tolerance_for(double epsilon) {
  return 2 * epsilon > tuning::rank_tolerance ? 2 * epsilon : tuning::rank_tolerance;
}

// What a path can prove of its answer. Each error is a bound, and is infinite or NaN where there is none.
template <class Value>
struct ErrorBound {
  Value coef_error, scale;  // the largest error[j] * size[j], and what the promise measures it against
  Value norm_error, norm;   // of the weighted residual
  Value covariance_error;   // relative
};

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
  const auto trusted = all2 < 1 / (tuning::tiny_length * tuning::tiny_length);
  const Real infinite = Real{} + __builtin_inf();
  return {trusted ? root(amplification2) : infinite, trusted ? root(condition2) : infinite};
}

// A column's unweighted length is at most size * sqrt(count), and weights shrink its distance from the
// others by no less than sqrt(weight_max). So R can prove full rank, though never deficiency.
template <class Real>
auto proves_full_rank(Real amplification, Real count, Real weight_max, const Precision& precision) {
  return amplification * root(count * weight_max) < 0.5 / rank_tolerance_for(precision.design);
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
auto certifies_covariance(const ErrorBound<Value>& bound, Detail detail) {
  return (detail >= Detail::covariance ? bound.covariance_error : Value{}) < tuning::covariance_tolerance;
}

// The one test of whether an answer may be returned.
template <class Value>
auto certifies(const ErrorBound<Value>& bound, Detail detail) {
  auto certified = bound.coef_error <= tuning::coef_tolerance * bound.scale;
  if (detail >= Detail::norms) certified &= bound.norm_error <= tuning::norm_tolerance * bound.norm;
  return certified & certifies_covariance(bound, detail);
}

// In the promise's measure, with the last rounding of the coefficients.
template <class Value>
Value relative_error(const ErrorBound<Value>& bound) {
  return unit_roundoff + (bound.coef_error == 0 ? Value{} : bound.coef_error / bound.scale);
}

// The lengths that a response's rounding errors are proportional to.
template <class Value>
struct FitLengths {
  Value y, terms, residual;  // `terms` is the length of the vector of length[j] * b[j]
};

// `explained` and `squares` are the sums of squares of Q'y and of the residual.
template <class Real, class Value>
FitLengths<Value> fit_lengths(Index p, const Value* coef, Value explained, Value squares,
                              const Real* length2) {
  Value terms2{};
  for (Index j = 0; j < p; ++j) terms2 += coef[j] * coef[j] * length2[j];
  return {root(explained + squares), root(terms2), root(squares)};
}

// The bound at the top of this file.
template <class Real, class Value>
ErrorBound<Value> qr_error_bound(const FitLengths<Value>& lengths, Value scale,
                                 const Conditioning<Real>& conditioning, double backward_error) {
  const Value disturbance = backward_error * (lengths.y + lengths.terms);
  const Value tilt = backward_error * conditioning.condition * lengths.residual;
  return {conditioning.amplification * (disturbance + tilt), scale, disturbance, lengths.residual,
          Value{} + unit_roundoff * conditioning.condition};
}

// Whether that bound, which is first-order in backward_error * condition, applies.
template <class Real>
auto is_first_order(const Conditioning<Real>& conditioning, double backward_error) {
  return backward_error * conditioning.condition < tuning::first_order_limit;
}

template <class Value>
auto escapes_underflow(Value y_length, Value y_size) {
  return (y_length > tuning::tiny_length) | (y_size == 0);
}

}  // namespace
}  // namespace fastwls
