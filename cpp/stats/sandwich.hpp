// The filling of a sandwich covariance. A row's score is its row of Q times its weighted residual, and the
// filling sums the products of the scores, of their sums by cluster, or of their moving sums.
#pragma once

#include "stats/described_rows.hpp"
#include "stats/sandwich_arrays.hpp"

namespace fastwls {

// `is_bounded` says whether a bound on the whole holds.
HighLeverages write_sandwich(const RowDescriber& describer, const Sandwiches& sandwiches, Index member,
                             bool is_bounded);

// For a member that has no solution.
void clear_sandwich(const Sandwiches& sandwiches, Index member, Index columns);

}  // namespace fastwls
