// A second bound on Cholesky QR, for weights that span hundreds of orders of magnitude.
//
// A dummy that lives only in a kernel's tail has a tiny length and so a huge sensitivity, and the usual bound
// charges it with the rounding of the heavy rows. But that never reaches it: equation i is disturbed only
// through the rows in which column i is not zero, by at most backward_error * sum(w |x'_i| (|x'| |b'| +
// |y'|)).
#pragma once

#include "factor/qr_factor.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

struct GradedBound {
  // As Conditioning::amplification is, but for errors measured by their largest row: any v has
  // |v[j]| size[j] <= amplification * max |X v|, so this proves full rank in the same way.
  double amplification;
  double coef_error;  // the largest error[j] * size[j]
};

// `factor` and its `inverse` are of the shifted columns, and `cov_factor` is T times that.
struct GradedFactor {
  const ChangeOfBasis& shift;
  const QrFactor& factor;
  const Matrix &inverse, &cov_factor;
  double backward_error;
};

// Reads the rows once more. `coef` is the response's b'.
GradedBound graded_bound(const Rows& rows, const GradedFactor& graded, Index response, const double* coef);

}  // namespace fastwls
