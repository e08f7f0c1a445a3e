// The Gram matrix of the weighted rows, and the triangular factor that Cholesky makes of it.
#pragma once

#include <optional>

#include "factor/qr_factor.hpp"

namespace fastwls {

// Unscaled, so it may be infinite or NaN.
struct GramMatrix {
  GramMatrix(Index columns, Index responses)
      : statistics(columns + responses), sums(columns, columns + responses) {}

  RowStatistics statistics;
  Matrix sums;  // the upper trapezoid of X'W[X Y]

  void merge(const GramMatrix& other);
};

GramMatrix form_gram(const Rows& rows);
// The most additions behind any entry of that matrix.
Index gram_additions(const Rows& rows);

// Nothing unless the matrix is positive definite. The responses' squares are left at zero.
std::optional<QrFactor> cholesky_factor(const GramMatrix& gram);

}  // namespace fastwls
