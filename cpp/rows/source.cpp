#include "rows/source.hpp"

#include "kernel/error_bound.hpp"

namespace fastwls {

void RowSource::learn(const RowStatistics& data, Index p) {
  count_ = data.nobs();
  if (count_ > 0 && (is_given(penalty_) || equalities_))
    penalty_rows_ =
        std::make_unique<PenaltyRows>(data, p, penalty_, equalities_ ? *equalities_ : WeightedEqualities{});
}

double RowSource::tolerance(Index column) const {
  const Index stored = column - (rows_ && rows_->intercept);
  if (stored < 0 || (penalty_.ridge.data && penalty_.ridge.data[column] > 0)) return tuning::rank_tolerance;
  return rank_tolerance_for(precision().columns ? precision().columns[stored] : precision().design);
}

}  // namespace fastwls
