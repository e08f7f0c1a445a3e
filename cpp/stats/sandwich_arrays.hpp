// What a pass over the scores is asked for, and where its answers go.
#pragma once

#include "support/view.hpp"

namespace fastwls {

// What to divide each residual by: 1, the root of 1 - leverage (HC2), or 1 - leverage (HC3).
enum class LeverageCorrection { none, root, full };

// Null, or a value for each row. Each run of members has its own values.
template <class T>
struct RowValues {
  const T* data;
  Index members_per_run;

  explicit operator bool() const { return data; }
  const T* of(Index member, Index rows) const {
    return data ? data + member / members_per_run * rows : nullptr;
  }
};

// Two-way clusters have three fillings: by each set of labels, and by the cells of their intersection.
inline constexpr Index most_fillings = 3;

// What is asked, and arrays over the members for the answers. Those are in the coordinates of the Q that
// Results::cov_factor makes, and in the units of Results::residual_norm.
struct Sandwiches {
  LeverageCorrection correction;
  bool frequency;  // the weights count copies of the rows
  double lags;     // of Newey and West's weights; zero for none
  // With `second_clusters`, the clustering is two-way. Neither goes with lags, units or times.
  RowValues<Index> clusters, second_clusters;
  // Each unit is a series of its own, in the order of the times or else of the rows. Times without units sum
  // each period's scores into one series (Driscoll and Kraay). The periods are the distinct times of a
  // member's present rows.
  RowValues<Index> units, times;
  RowValues<double> absorbed_leverage;  // which adds to that of the rows of Q

  Index fillings() const { return second_clusters ? most_fillings : 1; }

  // p x p each, row-major.
  double* root;   // for each filling S, where S S' is that filling; NaN if there is none
  double* blind;  // spans the rows of leverage one, whose variance no residual can tell
  // Null, or the filling that the rounding of y in storage could make by itself.
  double* rounding;

  // A bound on the error that arithmetic leaves in the length of v' S, for any unit v. Zero where the rows
  // differ so much in size that a bound on the whole says nothing.
  double* score_error;
  // `most_fillings` for each member: the clusters of each filling, or else the units and the periods. Only
  // those with a present row count.
  Index* counts;
  Index* repeated_row;  // whose unit has its time twice, which leaves no filling; or -1
  // Whether some row has so little residual that absorbed effects might bring its leverage to one.
  bool* has_fitted_row;

  // If not null, n for each member. Every weighted residual then counts as one, so that the filling is Q'Q,
  // which a penalty makes less than the identity. Only `root` is written of the above, and the rows of
  // Results are written too.
  double* leverage;
  double *trace, *residual_trace;  // with it: the sums of leverage and of 1 - leverage
};

}  // namespace fastwls
