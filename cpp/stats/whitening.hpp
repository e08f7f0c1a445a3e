// Generalised least squares as weighted least squares.
#pragma once

#include <optional>

#include "support/buffer.hpp"

namespace fastwls {

// With covariance = L D L' and L of unit diagonal, overwrites each row of `columns` with L^-1 times it, and
// returns sqrt(D). Returns nothing if the covariance is not positive definite.
std::optional<Vector> whiten(Matrix covariance, Matrix& columns);

}  // namespace fastwls
