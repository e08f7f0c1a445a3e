// How the members of a batch are shared among threads.
#pragma once

#include "rows/tiles.hpp"

namespace fastwls {

// Runs body(begin, end) over blocks of `count` members, each costing about `work`. A block is a multiple of
// `unit`, and holds the work of a few threads' start.
template <class Body>
void in_blocks(Index count, double work, bool needs_blas, Index unit, const Body& body) {
  const double members =
      std::clamp(4 * tuning::work_per_thread / work, 1.0, static_cast<double>(tuning::most_block_members));
  const Index block = round_up(static_cast<Index>(members), unit);
  parallel_for(ceil_div(count, block), needs_blas ? 0 : work * static_cast<double>(count),
               [&](Index task) { body(task * block, std::min(count, (task + 1) * block)); });
}

inline double member_work(const Rows& rows) {
  return tuning::work_per_member + work_of(rows, static_cast<double>(rows.columns) *
                                                     static_cast<double>(rows.columns + 2 * rows.responses));
}

}  // namespace fastwls
