// A second bound on Cholesky QR, for weights that span hundreds of orders of magnitude.
//
// A dummy that lives only in a kernel's tail has a tiny length and so a huge sensitivity, and the usual bound
// charges it with the rounding of the heavy rows. But that never reaches it: equation i is disturbed only
// through the rows in which column i is not zero, by at most backward_error * sum(w |x'_i|) * max(|x'| |b'| +
// |y'|).
#pragma once

#include "factor/qr_factor.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

class GradedBound {
 public:
  // Reads the rows once more. `factor` and its `inverse` are of the shifted columns, and `cov_factor` is T
  // times that. All must outlive this.
  GradedBound(const Rows& rows, const ChangeOfBasis& shift, const QrFactor& factor, const Matrix& inverse,
              const Matrix& cov_factor);

  // As Conditioning::amplification is, but for errors measured by their largest row: any v has
  // |v[j]| size[j] <= amplification * max |X v|, so this proves full rank in the same way.
  double amplification() const { return gain(column_sums_); }

  // The largest error[j] * size[j], over the backward error. `coef` is b'.
  double error(Index response, const double* coef) const;

 private:
  // The largest size[j] * (|T G'^-1| disturbance)[j], or more.
  double gain(const Vector& disturbance) const;

  const ChangeOfBasis& shift_;
  const QrFactor& factor_;
  const Matrix &inverse_, &cov_factor_;
  Vector column_sums_;  // sum(w |x'|)
};

}  // namespace fastwls
