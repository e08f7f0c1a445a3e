// Singular values and truncated solutions. In both, `columns` holds the matrix's columns as its rows.
#pragma once

#include "support/buffer.hpp"

namespace fastwls {

// In descending order.
Vector singular_values_of(Matrix columns);

// Overwrites each row of `sides`, a right-hand side padded to the number of columns, with its minimum-norm
// solution once the singular values up to `cutoff` times the largest count as zero. Returns the rank.
Index solve_truncated(Matrix columns, Matrix& sides, double cutoff, Vector& singular);

}  // namespace fastwls
