#include "factor/gram_matrix.hpp"

#include "factor/dense.hpp"
#include "kernel/gram_bound.hpp"

namespace fastwls {

bool GramMatrix::is_in_range() const {
  bool sound = statistics.count > 0 && !statistics.needs_scaling();
  for (Index j = 0; j < sums.columns(); ++j) {
    sound &= squared_length(j) < 1 / tuning::tiny_squares &&
             is_above_underflow(squared_length(j), statistics.sizes[j], statistics.weight_min);
  }
  return sound;
}

void GramMatrix::merge(const GramMatrix& other) {
  statistics.merge(other.statistics);
  for (Index i = 0; i < sums.rows(); ++i) add_multiple(sums[i] + i, 1, other.sums[i] + i, sums.columns() - i);
}

void add_panel(const Tile& tile, Index top, GramMatrix& gram, const Upcoming& upcoming) {
  const Index p = gram.columns(), bottom = top + tuning::gram_panel_columns;
  const bool is_last = bottom >= p, has_one_response = tile.columns == p + 1;
  kernel().cross(tile, top, is_last ? p + has_one_response : bottom, gram.sums.data(), tile.columns,
                 upcoming);
  for (Index j = p; is_last && !has_one_response && j < tile.columns; ++j) {
    Tile response = tile;
    response.data = column_of(tile, j), response.columns = 1;
    kernel().cross(response, 0, 1, gram.sums[p] + j, 0, {});
  }
}

void add_products(const Tile& tile, GramMatrix& gram, const Upcoming& upcoming) {
  add_panel(tile, 0, gram, upcoming);
  for (Index top = tuning::gram_panel_columns; top < gram.columns(); top += tuning::gram_panel_columns)
    add_panel(tile, top, gram, {});
}

}  // namespace fastwls
