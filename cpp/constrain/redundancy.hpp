// Which equalities say something new. A row depends on others only if it does so both in the caller's units
// and with the columns at the data's sizes: either alone can hide an entry that matters.
#pragma once

#include "factor/dense.hpp"

namespace fastwls {

// `sizes` are the design's, and `tolerance` is a distance between rows of unit length.
Indices independent_rows(MatrixView equalities, const double* sizes, double tolerance);

// For each coefficient, whether the equalities leave it no freedom.
Buffer<bool> determined_coefficients(MatrixView equalities, const double* sizes);

}  // namespace fastwls
