// The sums of products of the weighted rows, and how a tile adds to them.
#pragma once

#include "rows/statistics.hpp"

namespace fastwls {

// Unscaled, so it may be infinite or NaN.
struct GramMatrix {
  GramMatrix(Index column_count, Index responses)
      : statistics(column_count + responses), sums(column_count + 1, column_count + responses) {}

  RowStatistics statistics;
  // The upper trapezoid of X'W[X Y]. The last row goes on with each response's y'Wy.
  Matrix sums;

  Index columns() const { return sums.rows() - 1; }
  double squared_length(Index j) const { return sums[std::min(j, columns())][j]; }
  // Whether it is finite and needs no scaling.
  bool is_in_range() const;

  void merge(const GramMatrix& other);
};

// Adds the products of a weighted tile's columns to the sums.
void add_products(const Tile& tile, GramMatrix& gram, const Upcoming& upcoming = {});
// The same for one panel: the columns from `top` on, with those that follow them.
void add_panel(const Tile& tile, Index top, GramMatrix& gram, const Upcoming& upcoming);

}  // namespace fastwls
