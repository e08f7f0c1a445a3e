// A copy of a few long rows, cut into panels of columns that threads can share.
#pragma once

#include <vector>

#include "rows/statistics.hpp"
#include "support/threads.hpp"

namespace fastwls {

// The present rows, unweighted, and scaled as `statistics` says. Of that, only the sizes are filled in.
class Panels {
 public:
  // Throws InvalidValue, though a NaN in X may pass.
  explicit Panels(const Rows& rows);

  Vector weights;
  Matrix y;  // a row for each response
  RowStatistics statistics;

  Index rows() const { return weights.size(); }
  Index columns() const { return columns_; }
  const double* column(Index j) const {
    return column_of(tiles_[j / tuning::dual_panel_columns], j % tuning::dual_panel_columns);
  }

  // The panels fall into parts, whose number the shape alone fixes. An n x n matrix for each is no larger
  // than the copy, unless there are only two.
  Index parts() const {
    return std::min(std::ssize(tiles_), std::clamp<Index>(columns_ / rows(), 2, tuning::most_short_chunks));
  }
  // Calls use(part, tile, first, count) on each panel, in order within a part. The tile holds `count` columns
  // from `first` on, a response of zeros, and unit weights.
  template <class Use>
  void each(double work_per_value, const Use& use) const {
    const Index panels = std::ssize(tiles_), count = parts();
    parallel_for(count, work_per_value * static_cast<double>(rows() * columns_), [&](Index part) {
      for (Index t = part * panels / count; t < (part + 1) * panels / count; ++t, check_interrupt())
        use(part, tiles_[t], t * tuning::dual_panel_columns, tiles_[t].columns - 1);
    });
  }

 private:
  // Fills in the weights and the responses, and returns where those rows are stored.
  Indices read_present_rows(const Rows& rows);

  Index columns_;
  Workspace values_{0};
  std::vector<Tile> tiles_;
};

}  // namespace fastwls
