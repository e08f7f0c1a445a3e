// The scores of one member's rows, a tile at a time.
#pragma once

#include <optional>
#include <vector>

#include "stats/described_rows.hpp"
#include "stats/sandwich_arrays.hpp"
#include "stats/score_products.hpp"

namespace fastwls {

// What a pass learns of the rows besides the sums of their scores.
struct Findings {
  Findings(Index rank, bool with_rounding) : rounding(with_rounding ? rank : 0) {}

  HighLeverages high;
  std::vector<double> blind;  // row-major: the rows of Q whose leverage is one
  GramOfScores rounding;
  double largest = 0;  // weighted residual, as corrected; infinite if one is not finite
  bool has_fitted_row = false;

  void merge(Findings& later) {
    high.merge(later.high);
    blind.insert(blind.end(), later.blind.begin(), later.blind.end());
    rounding.merge(later.rounding);
    largest = std::max(largest, later.largest);
    has_fitted_row |= later.has_fitted_row;
  }
};

class Scores {
 public:
  // The arguments must outlive this.
  Scores(const RowDescriber& describer, const Sandwiches& asked, Index member, Index stored_rows);

  // Calls use(tile) with the scores in place of Q.
  template <class Use>
  Findings each_tile(Index begin, Index end, const Use& use) const {
    Findings found(rank_, asked_.rounding);
    std::optional<OwnedTile> scratch;
    if (asked_.rounding) scratch.emplace(rank_, std::min(describer_.tile_height, end - begin));
    found.high = describer_.each_tile(begin, end, [&](const DescribedTile& tile) {
      if (absorbed_leverage_) add_absorbed_leverage(tile);
      const PerRow factors = residual_factors(tile);
      if (scratch) add_rounding(tile, factors, *scratch, found.rounding);
      form_scores(tile, factors, found);
      use(tile);
      check_interrupt();  // many labels, or one long unit, leave few chunks
    });
    return found;
  }

 private:
  using PerRow = Buffer<double, tuning::rows_per_lane * max_lanes>;

  void add_absorbed_leverage(const DescribedTile& tile) const;
  PerRow residual_factors(const DescribedTile& tile) const;
  void add_rounding(const DescribedTile& tile, PerRow factors, OwnedTile& scratch, GramOfScores& sum) const;
  void form_scores(const DescribedTile& tile, const PerRow& factors, Findings& found) const;

  const RowDescriber& describer_;
  const Sandwiches& asked_;
  const double* const absorbed_leverage_;
  const Index rank_;
  const double y_unit_, root_unit_;  // from the caller's units to the factor's
  const double typical_residual_;
};

}  // namespace fastwls
