// The pass of iterative refinement: g = X'W r and r'W r for r = y - X b, in double-double.
#pragma once

#include "rows/pass.hpp"
#include "rows/statistics.hpp"

namespace fastwls {

// A bound on |y| + |X| |coef| in any scaled row, as Kernel::residual needs.
double reach_of(const RowStatistics& rows, Index columns, Index response, const double* coef);

// Bounds on that pass's own rounding.
struct GradientRounding {
  GradientRounding(double weight_sum, Index columns, double reach, double residual_norm);

  double residual;  // of the weighted residuals' length
  double gradient;  // of g[j], over the size of column j
};

class GradientPass : public Pass {
 public:
  // Trial i is the response chosen[i] at b = coef[i] + low[i]. `all_rows` fixes the scaling.
  GradientPass(RowStatistics all_rows, Indices chosen_responses, Matrix high_parts, Matrix low_parts);

  RowStatistics statistics;
  Indices chosen;
  Matrix coef, low;
  bool needs_gradient = true;  // otherwise g may be left at zero

  Summary scan(const Rows& rows) const override;
  void merge(Summary& into, const Summary& other) const override;

  // A summary holds, for each trial, the high parts of g and of r'W r; and then all their low parts.
  Index summary_size() const { return 2 * area(chosen.size(), columns + 1); }
  const double* gradient(const Summary& sums, Index trial) const {
    return sums.data() + trial * (columns + 1);
  }
  double squares(const Summary& sums, Index trial) const { return gradient(sums, trial)[columns]; }
  double reach(Index trial) const { return reach_of(statistics, columns, chosen[trial], coef[trial]); }

 private:
  Summary scan_sparse(const Rows& rows) const;
};

}  // namespace fastwls
