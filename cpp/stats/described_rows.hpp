// Residuals, leverages and the rows of the thin Q, a tile at a time, for one response.
#pragma once

#include <vector>

#include "accuracy/solution.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

// Some rows, and what the fit says of them. Absent and padding rows have weight zero, and are zero in Q.
class DescribedTile {
 public:
  DescribedTile(Index columns, Index rank, Index capacity)
      : rows(columns + 1, capacity), q(rank, capacity, 4 * rows.capacity) {}

  Index height() const { return rows.height; }
  // These three are in the caller's units.
  double* weight() const { return q.spare(); }
  double* response() const { return q.spare() + rows.capacity; }
  double* residual() const { return q.spare() + 2 * rows.capacity; }
  double* one_minus_leverage() const { return q.spare() + 3 * rows.capacity; }

  OwnedTile rows;  // says where each row is stored; its values are spent
  OwnedTile q;     // sqrt(W) X F
};

// What a pass saw of 1 - leverage.
struct HighLeverages {
  std::vector<Index> rows;      // those taken to have leverage 1, in order
  double least_gap = HUGE_VAL;  // among the others

  void merge(const HighLeverages& later) {
    rows.insert(rows.end(), later.rows.begin(), later.rows.end());
    least_gap = std::min(least_gap, later.least_gap);
  }
};

class RowDescriber {
 public:
  // Scores need more accurate rows of Q than leverages do. The arguments must outlive this.
  RowDescriber(const Rows& rows, const ReducedRows& factor, const Solution& solution, bool for_scores);

  // The same for another list of the rows, which must outlive it.
  RowDescriber reading(const Rows& listed) const;

  // Calls use(tile) on the present rows of [begin, end), in order.
  template <class Use>
  HighLeverages each_tile(Index begin, Index end, const Use& use) const {
    HighLeverages high;
    DescribedTile tile(rows.columns, solution.rank, std::min(tile_height, end - begin));
    for (Index cursor = begin; describe_next(tile, cursor, end);) {
      round_leverages(tile, high);
      use(tile);
    }
    return high;
  }

  // Of a whole pass, in parallel_for's units.
  double work() const;
  // Each is long enough to repay merging a triangle.
  Index chunks() const;

  const Rows& rows;
  const ReducedRows& factor;
  const Solution& solution;
  const Index tile_height;
  const bool is_stiff;  // the weights are, and it matters

  // A row whose 1 - leverage is below the first is taken to be fitted exactly, and is listed. Below the
  // second, 1 - leverage is lost to rounding and given as zero.
  double interpolated_below = -HUGE_VAL, lost_below = -HUGE_VAL;
  // After a solve in multiprecision, a row of Q whose terms are larger than this is computed in it too.
  double most_cancellation = is_stiff ? tuning::most_stiff_cancellation : tuning::most_cancellation;

 private:
  bool describe_next(DescribedTile& tile, Index& cursor, Index end) const;
  void describe_in_doubles(DescribedTile& tile) const;
  bool doubles_serve(const DescribedTile& tile, Index i) const;
  void describe_in_multiprecision(const DescribedTile& tile, Index i) const;
  void round_leverages(const DescribedTile& tile, HighLeverages& high) const;

  const Vector low_;
  Vector sensitivity_;
  const double reach_;
};

}  // namespace fastwls
