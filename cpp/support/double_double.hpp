// Sums held as an unevaluated pair high + low. Internal linkage: each instruction set needs its own copy.
#pragma once

namespace fastwls {
namespace {

// sum + error == a + b, exactly.
template <class Real>
void two_sum(Real a, Real b, Real& sum, Real& error) {
  sum = a + b;
  const Real part = sum - a;
  error = (a - (sum - part)) + (b - part);
}

template <class Real>
void add_double_double(Real& high, Real& low, Real other, Real other_low) {
  Real sum, error;
  two_sum(high, other, sum, error);
  two_sum(sum, error + (low + other_low), high, low);
}

// (high, low) += a * (b + b_low)
[[maybe_unused]] inline void add_exact_product(double& high, double& low, double a, double b,
                                               double b_low = 0) {
  const double product = a * b;
  add_double_double(high, low, product, __builtin_fma(a, b, -product) + a * b_low);
}

}  // namespace
}  // namespace fastwls
