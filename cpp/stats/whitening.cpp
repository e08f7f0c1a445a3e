#include "stats/whitening.hpp"

#include "factor/dense.hpp"

namespace fastwls {

std::optional<Vector> whiten(Matrix covariance, Matrix& columns) {
  const Index n = covariance.rows();
  if (!lapack::cholesky(transposed(covariance))) return {};
  Vector sigma(n, uninitialized);
  for (Index j = 0; j < n; ++j) {
    sigma[j] = covariance[j][j];
    for (Index i = j; i < n; ++i) covariance[j][i] /= sigma[j];
  }
  lapack::solve_lower(transposed(covariance), false, transposed(columns));
  return sigma;
}

}  // namespace fastwls
