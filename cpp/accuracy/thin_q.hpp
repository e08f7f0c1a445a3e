// The rows of Q = sqrt(W) X F, whose squared lengths are the leverages.
#pragma once

#include "accuracy/solution.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

// `tile` holds scaled, unweighted rows, which this overwrites; its weights stay. `out` has solution.rank
// columns.
inline void write_thin_q(const Solution& solution, const Tile& tile, const Tile& out) {
  RowStatistics ignored(tile.columns);
  solution.basis ? solution.basis->change.weigh(tile, ignored) : ignored.weigh(tile);
  transform_tile(tile, solution.basis ? solution.basis->inverse : solution.cov_factor, out);
}

}  // namespace fastwls
