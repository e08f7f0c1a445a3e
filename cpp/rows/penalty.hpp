// Penalties and equalities as rows of data, so that every pass treats them exactly.
#pragma once

#include "rows/statistics.hpp"
#include "support/side_conditions.hpp"

namespace fastwls {

// Rows [C d], with a column for each response, that are to weigh 2^bits times as much as the heaviest data.
struct WeightedEqualities {
  Matrix rows;
  int bits = 0;
};

// Each row is multiplied by a power of two that makes it about as large as the data, and its weight makes up
// for that. So nothing is rounded, the columns keep their sizes, and the rank rule, which ignores weights,
// sees both the data and a penalty of any strength.
class PenaltyRows {
 public:
  // `penalty` is one member's.
  PenaltyRows(const RowStatistics& data, Index columns, const Penalty& penalty,
              const WeightedEqualities& equalities);
  PenaltyRows(const PenaltyRows&) = delete;

  const Rows& rows() const { return rows_; }

 private:
  void add_ridge(const double* ridge);
  // `matrix` has `width` columns, of which the first are the design's. Returns each row's exponent.
  Indices add_scaled(const double* matrix, Index count, Index width);

  const RowStatistics& data_;  // only while constructing
  const Index p_;
  Matrix values_;
  Vector weights_;
  Index filled_ = 0;
  Rows rows_;
};

}  // namespace fastwls
