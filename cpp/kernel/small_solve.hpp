// From a factor with one response to a certified answer: for one problem, or for one in each lane.
#pragma once

#include "kernel/error_bound.hpp"
#include "kernel/simd.hpp"

namespace fastwls {
namespace {

FASTWLS_INLINE double lane_of(double value, Index) { return value; }
FASTWLS_INLINE double lane_of(const Vec& value, Index lane) { return value[lane]; }
FASTWLS_INLINE bool lane_of(int flag, Index) { return flag; }
FASTWLS_INLINE bool lane_of(const Mask& flags, Index lane) { return flags[lane]; }

template <class Real>
FASTWLS_INLINE auto within(Real value, double limit) {
  return (value <= limit) & (value >= 1 / limit);
}

// Writes the lanes that are `certified`, skipping negative members. `inverse` and `sensitivity2` may be
// shared by the lanes.
template <class Flags, class Value, class Real>
FASTWLS_INLINE void write_certified(const Results& results, Index p, const Index* member,
                                    const Flags& certified, const Value& count, const Value& norm,
                                    const Value& roundoff, const Value* coef, const Real* inverse,
                                    const Real* sensitivity2) {
  for (Index l = 0; l < Index{sizeof(Value) / sizeof(double)}; ++l) {
    if (!lane_of(certified, l) || member[l] < 0) continue;
    const Index m = member[l];
    for (Index j = 0; j < p; ++j) results.coef[m * p + j] = lane_of(coef[j], l);
    results.rank[m] = p;
    results.nobs[m] = static_cast<Index>(lane_of(count, l));
    if (!results.residual_norm) continue;
    results.residual_norm[m] = lane_of(norm, l);
    results.exponent[m] = 0;
    results.roundoff[m] = lane_of(roundoff, l);
    if (!results.cov_factor) continue;
    for (Index j = 0; j < p * p; ++j) results.cov_factor[m * p * p + j] = lane_of(inverse[j], l);
    for (Index j = 0; j < p; ++j) results.unit_stderr[m * p + j] = root(lane_of(sensitivity2[j], l));
  }
}

// Moves a solution from columns less anchor[j] times column 0 back to the columns themselves. Only
// coefficient 0 and its row of R^-1 change. The disturbance stays that of the centred columns, which is the
// gain, and the sensitivities become those of the original ones.
template <class Real>
FASTWLS_INLINE void uncentre(Index p, const Real* factor, const Real* anchor, Real* coef, Real* inverse,
                             Real* sensitivity2, Conditioning<Real>& conditioning, Bounds<Real>& bounds) {
  const Real *sizes = factor + tally::sizes, *r = sizes + p + 1;
  Real terms = magnitude(coef[0]) + magnitude(anchor[p]);
  coef[0] += anchor[p];
  for (Index j = 1; j < p; ++j) {
    coef[0] -= anchor[j] * coef[j];
    terms += magnitude(anchor[j] * coef[j]);
    for (Index k = j; k < p; ++k) inverse[k] -= anchor[j] * inverse[j * p + k];
  }
  sensitivity2[0] = squared_length(p, inverse);
  const Real before = conditioning.amplification, mean = r[p] + anchor[p] * r[0];
  conditioning.amplification = larger(before, root(sensitivity2[0]) * sizes[0]);
  bounds.coef_error = bounds.coef_error * (conditioning.amplification / before) +
                      static_cast<double>(p + 1) * unit_roundoff * terms * sizes[0];
  bounds.terms += terms * r[0];
  // The part of y along column 0 is a lower bound on its length.
  bounds.scale = promised_scale(p, coef, sizes, larger(magnitude(mean), root(r[p * (p + 1)])),
                                factor[tally::weight_sum]);
}

// `factor` is an unscaled tally, [R Q'y] and the residual sum of squares. `work` holds p * (p + 3). If
// `anchor` is not null, R is that of the columns centred on it.
template <class Real>
FASTWLS_INLINE auto solve_factor(Index p, const Real* factor, const Precision& precision,
                                 const Results& results, const Index* member, Real* work,
                                 const Real* anchor = nullptr) {
  const Index q = p + 1;
  const Real *sizes = factor + tally::sizes, *r = sizes + q, squares = r[p * q], norm = root(squares);
  Real *coef = work, *length2 = coef + p, *sensitivity2 = length2 + p, *inverse = sensitivity2 + p;
  invert(p, r, q, inverse);
  auto conditioning = conditioning_of(p, r, q, inverse, sizes, length2, sensitivity2);
  for (Index j = 0; j < p; ++j) coef[j] = r[j * q + p];
  const Real explained = squared_length(p, coef);
  back_substitute(p, r, q, coef);
  auto bounds = bounds_of(p, coef, explained, squares, length2, sizes, conditioning,
                          factor[tally::weight_sum], kernel_backward_error);
  if (anchor) uncentre(p, factor, anchor, coef, inverse, sensitivity2, conditioning, bounds);

  auto certified =
      within(factor[tally::weight_max], safe_weight) & (within(sizes[p], safe_size) | (sizes[p] == 0));
  for (Index j = 0; j < p; ++j) certified &= within(sizes[j], safe_size);
  certified &= proves_full_rank(conditioning, factor[tally::count], factor[tally::weight_max], precision) &
               is_first_order(conditioning, kernel_backward_error) & escapes_underflow(bounds, sizes[p]) &
               certifies_coef(bounds);
  if (results.residual_norm) certified &= certifies_norm(bounds, norm);
  if (results.cov_factor) {
    // Uncentring R^-1 can lose as many digits again.
    certified &= conditioning.condition < (anchor ? root(covariance_condition) : covariance_condition);
  }
  const Real y_length = anchor ? bounds.y_length + magnitude(anchor[p]) * r[0] : bounds.y_length;
  write_certified(results, p, member, certified, factor[tally::count], norm,
                  roundoff_of(y_length, bounds.terms, precision), coef, inverse, sensitivity2);
  return certified;
}

// With p known at compile time the loops vanish, and with them most of the time.
[[gnu::flatten]] bool solve_tiny(Index p, const double* factor, const Precision& precision,
                                 const Results& results, Index member) {
  bool certified = false;
  with_width<tiny_columns>(p, [&]<int P>() {
    double work[P * (P + 3)];
    certified = solve_factor(P, factor, precision, results, &member, work);
  });
  return certified;
}

}  // namespace
}  // namespace fastwls
