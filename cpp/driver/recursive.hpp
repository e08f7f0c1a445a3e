// Recursive least squares: a Stream's solution, kept up to date as single rows follow it.
#pragma once

#include "driver/stream.hpp"

namespace fastwls {

// Its rounding error grows with each row, so its owner keeps the rows too, adds them to the Stream a block at
// a time, and starts again from that.
class RecursiveSolver {
 public:
  RecursiveSolver(const Stream& earlier, bool intercept, const Precision& precision);

  Index responses() const { return plain_.responses(); }
  // O(p^2). The weight is valid, and unless it is zero the values are finite.
  void add(const double* x, const double* y, double weight);
  // Writes a row of coefficients for each response. `ridge` is null, or has an entry for each of X's columns.
  // Returns false unless the rank is full and the error, in the promise's measure, is at most `tolerance`.
  // O(p^2), but O(p^3) with a new ridge, or any under decay.
  bool solve(const double* ridge, double tolerance, double* coef);

 private:
  const QrFactor& with_ridge(const double* ridge);
  Index constant_column() const;
  bool solve_triangle(const QrFactor& factor, Index constant, double tolerance, double* coef);
  void measure_sensitivity(const QrFactor& factor);
  Conditioning<double> conditioning(const QrFactor& factor, Index first, const Vector& length2) const;

  // Everything is in the Stream's scaled units. Later rows grow heavier, in place of earlier ones fading.
  QrFactor plain_;
  QrFactor model_;               // room for the factor of a model with no intercept
  Vector origin_, size_, unit_;  // a value times its column's unit is scaled
  double root_unit_, forget_, growth_, weight_max_;
  bool intercept_, is_in_range_, is_exposed_;
  Precision precision_;
  Index updates_ = 0;

  Vector ridge_;                       // of the last solve; empty for none
  std::optional<QrFactor> penalised_;  // plain_ with that ridge
  // The lengths of the rows of R^-1 at an earlier solve, which further rows can only shorten; or empty.
  Vector sensitivity_;
  Index measured_constant_ = -1;  // as solve_triangle had it then
};

}  // namespace fastwls
