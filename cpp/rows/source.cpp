#include "rows/source.hpp"

#include "kernel/error_bound.hpp"
#include "rows/views.hpp"

namespace fastwls {

// Column j gets a row with 2^e in that column and the weight ridge[j] / 4^e. Taking 2^e just below the
// column's size rounds nothing, leaves the size as it was, and makes any positive ridge give full rank.
void RowSource::learn(const RowStatistics& data, Index p) {
  count_ = data.nobs();
  if (!ridge_ || count_ == 0) return;
  constexpr int most_exponent = 1022, most_root_exponent = 500;  // which keep the value and its weight normal
  penalty_ = std::make_unique<Penalty>(Penalty{Matrix(p, data.sizes.size()), Vector(p), {}});
  for (Index j = 0; j < p; ++j) {
    if (ridge_[j] == 0) continue;
    const int root = std::ilogb(ridge_[j]) / 2;
    const int wanted = data.sizes[j] > 0 ? std::ilogb(data.sizes[j]) : root - std::ilogb(data.weight_max) / 2;
    const int exponent = std::clamp(std::clamp(wanted, root - most_root_exponent, root + most_root_exponent),
                                    -most_exponent, most_exponent);
    penalty_->values[j][j] = std::ldexp(1.0, exponent);
    penalty_->weights[j] = std::ldexp(ridge_[j], -2 * exponent);
  }
  penalty_->rows = rows_of(penalty_->values.data(), p, p, data.sizes.size() - p);
  penalty_->rows.weights = view_of(penalty_->weights.data(), 1, 0);
}

double RowSource::tolerance(Index column) const {
  const Index stored = column - (rows_ && rows_->intercept);
  if (stored < 0 || (ridge_ && ridge_[column] > 0)) return tuning::rank_tolerance;
  return rank_tolerance_for(precision().columns ? precision().columns[stored] : precision().design);
}

}  // namespace fastwls
