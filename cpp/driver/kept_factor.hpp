// What can be kept of a design, so that a response costs a pass or two and no factorisation.
#pragma once

#include <memory>

#include "support/results.hpp"
#include "support/side_conditions.hpp"

namespace fastwls {

class KeptFactor {
 public:
  KeptFactor() = default;
  KeptFactor(const KeptFactor&) = delete;
  virtual ~KeptFactor() = default;

  // `rows` are the design's, with responses. Their ranks must be `unsolved`, and stay so for those that this
  // cannot certify. Only coefficients are found. Any number of threads may call it at once.
  virtual void solve(const Rows& rows, const Results& results) const = 0;
};

// The rows from which to form a Gram matrix. Those of a sparse design keep a response of zeros: its tile may
// have no other column, and Kernel::weigh takes the weights' roots as it weighs the first.
inline Rows for_factoring(Rows rows) {
  rows.y = all_zeros(), rows.responses = is_sparse(rows);
  return rows;
}

// Both take valid rows with no response, and return null if a factor in doubles would be of no use. The
// result borrows what the arguments point to. A sparse design must be CSR of doubles.
std::unique_ptr<KeptFactor> keep_full_rank(const Rows& rows, const Penalty& penalty);
std::unique_ptr<KeptFactor> keep_deficient(const Rows& rows, const Penalty& penalty, Index rank);

}  // namespace fastwls
