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

// The answer to one response. `cov_factor` and `sensitivity2` may be shared by the lanes.
template <class Value, class Real>
struct SmallSolution {
  Value* coef;
  Real *cov_factor, *sensitivity2;
  FitLengths<Value> lengths;
  ErrorBound<Value> bound;
};

// Writes the lanes that are `certified`, skipping negative members.
template <class Flags, class Value, class Real>
FASTWLS_INLINE void write_certified(const SmallSolution<Value, Real>& solution, Index p, const Value& count,
                                    const Precision& precision, Path path, const Flags& certified,
                                    const Results& results, const Index* member) {
  const Value roundoff = roundoff_of(solution.lengths.y, solution.lengths.terms, precision);
  for (Index l = 0; l < Index{sizeof(Value) / sizeof(double)}; ++l) {
    if (!lane_of(certified, l) || member[l] < 0) continue;
    const Index m = member[l];
    for (Index j = 0; j < p; ++j) results.coef[m * p + j] = lane_of(solution.coef[j], l);
    results.rank[m] = p;
    results.nobs[m] = static_cast<Index>(lane_of(count, l));
    if (results.path)
      results.path[m] = path, results.error_bound[m] = lane_of(relative_error(solution.bound), l);
    if (results.detail < Detail::norms) continue;
    results.residual_norm[m] = lane_of(solution.bound.norm, l);
    results.exponent[m] = 0;
    results.roundoff[m] = lane_of(roundoff, l);
    if (results.detail < Detail::covariance) continue;
    for (Index j = 0; j < p * p; ++j) results.cov_factor[m * p * p + j] = lane_of(solution.cov_factor[j], l);
    for (Index j = 0; j < p; ++j) results.unit_stderr[m * p + j] = root(lane_of(solution.sensitivity2[j], l));
  }
}

// The statistics of some unscaled rows, and their [R Q'y] followed by the residual sum of squares.
template <class Real>
struct SmallFactor {
  Index p;
  const WeightSums<Real>& sums;
  const Real *sizes, *r;
};

// `work` holds p * (p + 3), and the solution points into it.
template <class Real>
FASTWLS_INLINE SmallSolution<Real, Real> solve_small(const SmallFactor<Real>& factor, Real* work,
                                                     Conditioning<Real>& conditioning) {
  const auto& [p, sums, sizes, r] = factor;
  const Index q = p + 1;
  Real *coef = work, *length2 = coef + p, *sensitivity2 = length2 + p, *inverse = sensitivity2 + p;
  invert(p, r, q, inverse);
  conditioning = conditioning_of(p, r, q, inverse, sizes, length2, sensitivity2);
  for (Index j = 0; j < p; ++j) coef[j] = r[j * q + p];
  const Real explained = squared_length(p, coef);
  back_substitute(p, r, q, coef);
  const auto lengths = fit_lengths(p, coef, explained, r[p * q], length2);
  const Real scale = promised_scale(p, coef, sizes, lengths.y, sums.weight_sum);
  return {coef, inverse, sensitivity2, lengths,
          qr_error_bound(lengths, scale, conditioning, tuning::kernel_backward_error)};
}

// Moves a solution from columns less anchor[j] times column 0 back to the columns themselves. Only
// coefficient 0 and its row of R^-1 change. The disturbance stays that of the centred columns, which is the
// gain, and the sensitivities become those of the original ones.
template <class Real>
FASTWLS_INLINE void uncentre(const SmallFactor<Real>& factor, const Real* anchor,
                             SmallSolution<Real, Real>& solution, Conditioning<Real>& conditioning) {
  const auto& [p, sums, sizes, r] = factor;
  auto& [coef, inverse, sensitivity2, lengths, bound] = solution;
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
  bound.coef_error = bound.coef_error * (conditioning.amplification / before) +
                     static_cast<double>(p + 1) * unit_roundoff * terms * sizes[0];
  // The part of y along column 0 is a lower bound on its length.
  bound.scale = promised_scale(p, coef, sizes, larger(magnitude(mean), lengths.residual), sums.weight_sum);
  bound.covariance_error *= conditioning.condition;  // uncentring R^-1 can lose as many digits again
  lengths.terms += terms * r[0];
  lengths.y += magnitude(anchor[p]) * r[0];
}

// Whether the error bound applies, and the columns are independent by the rank rule.
template <class Real>
FASTWLS_INLINE auto is_bounded(const SmallFactor<Real>& factor, const Conditioning<Real>& conditioning,
                               Real y_length, const Precision& precision) {
  const auto& [p, sums, sizes, r] = factor;
  auto safe =
      within(sums.weight_max, tuning::safe_weight) & (within(sizes[p], tuning::safe_size) | (sizes[p] == 0));
  for (Index j = 0; j < p; ++j) safe &= within(sizes[j], tuning::safe_size);
  return safe & proves_full_rank(conditioning, sums.count, sums.weight_max, precision) &
         is_first_order(conditioning, tuning::kernel_backward_error) & escapes_underflow(y_length, sizes[p]);
}

// Solves, certifies and writes. If `anchor` is not null, R is that of the columns centred on it.
template <class Real>
FASTWLS_INLINE auto finish_small(const SmallFactor<Real>& factor, const Real* anchor,
                                 const Precision& precision, Path path, const Results& results,
                                 const Index* member, Real* work) {
  Conditioning<Real> conditioning;
  auto solution = solve_small(factor, work, conditioning);
  const Real y_length = solution.lengths.y;
  if (anchor) uncentre(factor, anchor, solution, conditioning);
  const auto certified =
      is_bounded(factor, conditioning, y_length, precision) & certifies(solution.bound, results.detail);
  write_certified(solution, factor.p, factor.sums.count, precision, path, certified, results, member);
  return certified;
}

// With p known at compile time the loops vanish, and with them most of the time.
[[gnu::flatten]] bool solve_unrolled(Index p, const WeightSums<double>& sums, const double* sizes,
                                     const double* r, const Precision& precision, const Results& results,
                                     Index member) {
  bool certified = false;
  with_width<tuning::unrolled_columns>(p, [&]<int P>() {
    double work[P * (P + 3)];
    certified =
        finish_small<double>({P, sums, sizes, r}, nullptr, precision, Path::unrolled, results, &member, work);
  });
  return certified;
}

}  // namespace
}  // namespace fastwls
