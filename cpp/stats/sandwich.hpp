// The filling of a sandwich covariance. A row's score is its row of Q times its weighted residual, and the
// filling sums the products of the scores, of their sums by cluster, or of their moving sums.
#pragma once

#include "stats/described_rows.hpp"

namespace fastwls {

// What to divide each residual by: 1, the root of 1 - leverage (HC2), or 1 - leverage (HC3).
enum class LeverageCorrection { none, root, full };

// What is asked, and arrays over the members for the answers. Those are in the coordinates of the Q that
// Results::cov_factor makes, and in the units of Results::residual_norm.
struct Sandwiches {
  LeverageCorrection correction;
  bool frequency;  // the weights count copies of the rows
  double lags;     // of Newey and West's weights; zero for none
  // Null, or a label for each row. Each run of `members_per_labelling` members has its own labels.
  const Index* labels;
  Index members_per_labelling;

  // p x p each, row-major.
  double* root;   // S, where S S' is the filling; NaN if there is none
  double* blind;  // spans the rows of leverage one, whose variance no residual can tell
  // Null, or the filling that the rounding of y in storage could make by itself.
  double* rounding;

  // A bound on the error that arithmetic leaves in the length of v' S, for any unit v. Zero where the rows
  // differ so much in size that a bound on the whole says nothing.
  double* score_error;
  Index* clusters;  // that have a present row

  // If not null, n for each member. Every weighted residual then counts as one, so that the filling is Q'Q,
  // which a penalty makes less than the identity. Only `root` is written of the above, and the rows of
  // Results are written too.
  double* leverage;
  double *trace, *residual_trace;  // with it: the sums of leverage and of 1 - leverage
};

// `is_bounded` says whether a bound on the whole holds.
HighLeverages write_sandwich(const RowDescriber& describer, const Sandwiches& sandwiches, Index member,
                             bool is_bounded);

// For a member that has no solution.
void clear_sandwich(const Sandwiches& sandwiches, Index member, Index columns);

}  // namespace fastwls
