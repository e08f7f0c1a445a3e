// The plain walk along one line of a sparse matrix of doubles.
#pragma once

#include "rows/sparse_matrix.hpp"

namespace fastwls {

// Calls visit(index, value) on each entry, as it is stored.
template <class Visit>
void each_in_line(const SparseMatrix& matrix, Index line, const Visit& visit) {
  const auto walk = [&](const auto* indices) {
    for (Index k = matrix.start(line), end = matrix.start(line + 1); k < end; ++k)
      visit(indices[k], static_cast<const double*>(matrix.values)[k]);
  };
  matrix.has_long_indices ? walk(static_cast<const std::int64_t*>(matrix.indices))
                          : walk(static_cast<const std::int32_t*>(matrix.indices));
}

}  // namespace fastwls
