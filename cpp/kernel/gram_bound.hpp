// The error bound of Cholesky QR on shifted columns, for doubles and for vectors with one problem to a lane.
// docs/numerics.md derives it.
//
// Primes mark the shifted problem. The computed R'R is its Gram matrix G' but for errors of about
// backward_error * length[i] * length[j]. With T the map back to the caller's columns, coefficient j is off
// by
//
//   backward_error * |row j of T G'^-1, times length| * (|y'| + |length * b'|)
//
// The bars are 2-norms if the entries' errors are independent, and otherwise 1-norms.
#pragma once

#include "kernel/error_bound.hpp"

namespace fastwls {
namespace {

// `additions` is the most that lie one after another behind an entry. When rows repeat, the k-th of m is off
// by up to roundoff * k / m of the total, so by m / 2 together. Cholesky's p roundings do not line up.
[[maybe_unused]] inline double gram_backward_error(Index additions, Index p) {
  return unit_roundoff * (static_cast<double>(additions) / 2 + tuning::gram_row_roundings +
                          tuning::cholesky_deviations * root(static_cast<double>(p)));
}

// Down a lane, over a chunk's tiles, and in the tree that joins the lanes of all the chunks.
[[maybe_unused]] inline Index gram_additions(Index rows_in_a_lane, Index tiles, Index all_lanes) {
  return rows_in_a_lane + tiles + 64 - __builtin_clzll(static_cast<unsigned long long>(all_lanes));
}

// A row so light that it is lost beside an earlier one is lost from every sum, and each addition then errs by
// a whole roundoff of the total.
[[maybe_unused]] inline GramError with_weights(double backward_error, double weight_ratio) {
  const bool are_independent = weight_ratio < tuning::absorbed_weights;
  return {(are_independent ? 1 : 2) * backward_error, are_independent};
}

// Sums terms that are each a multiple of a different rounding error.
struct ErrorNorm {
  bool are_independent;

  template <class Real>
  FASTWLS_INLINE Real part(Real term) const {
    return are_independent ? term * term : magnitude(term);
  }
  template <class Real>
  FASTWLS_INLINE Real of(Real parts) const {
    return are_independent ? root(parts) : parts;
  }
};

// R^-1 of the shifted columns, and T R^-1, which differs from it only in the constant's row.
template <class Real>
struct ShiftedInverse {
  Index p;
  Shift<Real> shift;
  const Real* inverse;  // p x p, of which only the upper triangle is read
  const Real* constant_row;
  const Real *length, *size;  // the first of the shifted columns, the second of the caller's
  ErrorNorm norm;
};

template <class Real>
struct GramConditioning {
  Real condition2;       // the sum of sensitivity'[j]^2 * length[j]^2
  Real amplification;    // the largest sensitivity[j] * size[j]
  Real gain;             // at least the largest size[j] * |row j of T G'^-1, times length|
  Real covariance_gain;  // the relative error of a variance, over the backward error
  Real constant_size;    // zero without a shift
};

// Also writes the squared sensitivities of the caller's coefficients.
template <class Real>
FASTWLS_INLINE GramConditioning<Real> gram_conditioning(const ShiftedInverse<Real>& f, Real* sensitivity2) {
  const Index p = f.p, constant = f.shift.constant;
  Real condition2{}, amplification2{}, cancellation{}, constant_size{};
  for (Index j = 0; j < p; ++j) {
    sensitivity2[j] = squared_length(p - j, f.inverse + j * p + j);
    condition2 += sensitivity2[j] * f.length[j] * f.length[j];
  }
  if (constant >= 0) {
    Real terms2{};
    for (Index j = 0; j < p; ++j) terms2 += f.shift.multiples[j] * f.shift.multiples[j] * sensitivity2[j];
    sensitivity2[constant] = squared_length(p, f.constant_row);
    cancellation = terms2 > 0 ? root(terms2 / sensitivity2[constant]) : terms2;
    constant_size = f.size[constant];
  }
  for (Index j = 0; j < p; ++j)
    amplification2 = larger(sensitivity2[j] * f.size[j] * f.size[j], amplification2);
  const double terms = f.norm.are_independent ? 1 : static_cast<double>(p);
  return {condition2, root(amplification2), root(amplification2 * condition2 * terms),
          condition2 + cancellation, constant_size};
}

// The gain itself, which is sqrt(p) to p times smaller than the estimate above, for p^3 / 6 products. `sums`
// is room for p values.
template <class Real>
FASTWLS_INLINE Real exact_gain(const ShiftedInverse<Real>& f, Real* sums) {
  const Index p = f.p;
  const auto dot_from = [&](Index i, const Real* row) {
    Real sum{};
    for (Index s = i; s < p; ++s) sum += row[s] * f.inverse[i * p + s];
    return sum;
  };
  for (Index i = 0; i < p; ++i) {
    sums[i] = Real{};
    for (Index j = 0; j <= i; ++j) {
      const Real entry = dot_from(i, f.inverse + j * p);
      sums[j] += f.norm.part(entry * f.length[i]);
      if (j < i) sums[i] += f.norm.part(entry * f.length[j]);
    }
  }
  if (f.shift.constant >= 0) {
    Real sum{};
    for (Index i = 0; i < p; ++i) sum += f.norm.part(dot_from(i, f.constant_row) * f.length[i]);
    sums[f.shift.constant] = sum;
  }
  Real gain{};
  for (Index j = 0; j < p; ++j) gain = larger(sums[j] * f.norm.part(f.size[j]), gain);
  return f.norm.of(gain);
}

// Whether R is near enough to the true factor for any of this to hold.
template <class Real>
auto is_first_order(const GramConditioning<Real>& conditioning, double backward_error) {
  return backward_error * conditioning.condition2 < tuning::first_order_limit;
}

// The lengths that one response's errors are proportional to.
template <class Real>
struct ShiftedFit {
  Real reach;    // |y'| + |length * b'|
  Real undoing;  // the length of the terms that are added to undo the shift
  Real norm, scale;
};

// `coef` is b', and `y_multiple` the response's shift.
template <class Real>
FASTWLS_INLINE ShiftedFit<Real> shifted_fit(const ShiftedInverse<Real>& f, const Real* coef, Real y_multiple,
                                            Real y_length2, Real squares, Real scale) {
  Real terms{}, undoing2 = y_multiple * y_multiple;
  for (Index j = 0; j < f.p; ++j) terms += f.norm.part(coef[j] * f.length[j]);
  for (Index j = 0; f.shift.constant >= 0 && j < f.p; ++j)
    undoing2 += (coef[j] * f.shift.multiples[j]) * (coef[j] * f.shift.multiples[j]);
  return {root(y_length2) + f.norm.of(terms), root(undoing2), root(larger(Real{}, squares)), scale};
}

template <class Real>
FASTWLS_INLINE ErrorBound<Real> gram_error_bound(const ShiftedFit<Real>& fit,
                                                 const GramConditioning<Real>& conditioning,
                                                 double backward_error) {
  const Real disturbance = backward_error * fit.reach;
  // The sum of squares comes by subtraction, and the fitted values move by the disturbance times the
  // condition.
  const Real norm_gain = larger(fit.reach / (2 * fit.norm), root(conditioning.condition2));
  return {.coef_error =
              conditioning.gain * disturbance + backward_error * fit.undoing * conditioning.constant_size,
          .scale = fit.scale,
          .norm_error = disturbance * norm_gain,
          .norm = fit.norm,
          .covariance_error = backward_error * conditioning.covariance_gain};
}

// Whether a sum of squares has lost nothing that matters to underflow. Where no weight is tiny, a sum of zero
// means that the values are zero, or negligible beside a size that needs no scaling.
template <class Real>
auto is_above_underflow(Real length2, Real size, Real weight_min) {
  return (length2 > tuning::tiny_squares) | (size == 0) |
         ((length2 == 0) & (weight_min > tuning::tiny_length));
}

}  // namespace
}  // namespace fastwls
