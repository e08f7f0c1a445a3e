// A window's covariance factor, made orthonormal again in multiprecision.
//
// Rounded to doubles, F no longer cancels in the heavy rows, and under decay that can cost the filling and
// the per-row results all their digits. But its columns still span the right space, so they serve as a basis.
#pragma once

#include "accuracy/moving_gram.hpp"
#include "driver/options.hpp"

namespace fastwls {

// The first limb may hold a single bit.
inline Index limbs_for(Index bits) { return bits / 64 + 1; }

// The square root, times 2^shift.
double root_of(const BigFloat& square, Index shift = 0);

class WindowBasis {
 public:
  // The first member of `results` has the window's solution, with its covariance factor.
  WindowBasis(const BigGram& gram, const SolveOptions& options, const Results& results, Index bits);

  // The most by which the terms of a column cancel.
  Index lost_bits() const { return lost_bits_; }

  // Rewrites the coefficients and the residual's length. Not for a window with equalities, or a deficient
  // one.
  void write_refined() const;
  void write_factor() const;
  // `squared` is under the weights D^2 W.
  void write_filling(const BigGram& squared, const WindowFilling& filling, Index member) const;
  // Writes the residual and leverage of this row of [X y].
  void describe(const BigVector& row, double weight) const;

 private:
  BigFloat big(double value, Index shift = 0) const { return {value, shift, limbs_for(bits_)}; }
  BigGram with_penalty() const;
  // Minus the coefficients, and then 1: what turns a row into its residual. Empty if they are not finite.
  BigVector residual_map() const;
  // The base-two logarithm of the largest term of column l's length under `gram`.
  Index log_terms(const BigGram& gram, const BigVector& column) const;

  const BigGram& gram_;
  const SolveOptions& options_;
  const Results& results_;
  const Index p_, bits_;
  // Each has about unit length, or is zero where equalities have taken its place. `reciprocals_` are those of
  // the squared lengths.
  std::vector<BigVector> columns_;
  BigVector reciprocals_;
  Index lost_bits_ = 0;
};

}  // namespace fastwls
