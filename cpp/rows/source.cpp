#include "rows/source.hpp"

#include <cmath>

#include "accuracy/multiprecision.hpp"
#include "accuracy/refine.hpp"
#include "factor/cholesky.hpp"
#include "kernel/error_bound.hpp"

namespace fastwls {

Summary scan(const Rows& rows, const Request& request) {
  switch (request.pass) {
    case Pass::gradient:
      return scan_gradient(rows, request);
    case Pass::wide_gram:
      return scan_wide_gram(rows, request);
    default:
      return tsqr(rows, {.unweighted = true}).summary();
  }
}

void merge_summaries(const Request& request, Summary& into, const Summary& other) {
  if (into.size() != other.size()) throw std::invalid_argument("the summaries come from different passes");
  switch (request.pass) {
    case Pass::gradient:
      return merge_gradients(into, other);
    case Pass::wide_gram:
      return merge_wide_grams(into, other);
    default:
      Factor both(request.columns, request.responses, std::move(into));
      both.merge(Factor(request.columns, request.responses, other));
      into = both.summary();
  }
}

// Column j gets a row with 2^e in that column and the weight ridge[j] / 4^e. Taking 2^e just below the
// column's size rounds nothing, leaves the size as it was, and makes any positive ridge give full rank.
bool RowSource::prepare_penalty(const Factor& data) {
  count_ = static_cast<Index>(data.count());
  if (!ridge_ || count_ == 0) return false;
  const Index p = data.columns();
  penalty_ = std::make_unique<Penalty>(Penalty{Matrix(p, data.width()), Vector(p), {}});
  for (Index j = 0; j < p; ++j) {
    if (ridge_[j] == 0) continue;
    const double size = data.tally()[tally::sizes + j];
    const int root = std::ilogb(ridge_[j]) / 2;
    const int wanted = size > 0 ? std::ilogb(size) : root - std::ilogb(data.tally()[tally::weight_max]) / 2;
    const int exponent =
        std::clamp(std::clamp(wanted, root - 500, root + 500), -1022, 1022);  // keeps the weight normal
    penalty_->values[j][j] = std::ldexp(1.0, exponent);
    penalty_->weights[j] = std::ldexp(ridge_[j], -2 * exponent);
  }
  penalty_->rows = rows_of(penalty_->values.data(), p, p, data.responses());
  penalty_->rows.weights = view_of(penalty_->weights.data(), 1, 0);
  return true;
}

Factor RowSource::factor() {
  Factor data = rows_ ? tsqr(*rows_, {.lapack = lapack_, .allow_short = allows_short()}) : folded_->factor;
  if (prepare_penalty(data)) {
    // With the penalty on top, a heavy one does not drown the small coefficients that it leaves.
    Factor both = tsqr(penalty_->rows, {.lapack = lapack_});
    both.merge(data, lapack_);
    data = std::move(both);
  }
  return data;
}

Factor RowSource::gram() {
  Factor data = form_gram(*rows_);
  if (std::all_of(data.tally() + tally::sizes, data.row(0),
                  [](double size) { return std::isfinite(size); }) &&
      prepare_penalty(data)) {
    merge_grams(data, form_gram(penalty_->rows));
  }
  return data;
}

double RowSource::tolerance(Index column) const {
  const Index stored = column - (rows_ && rows_->intercept);
  if (stored < 0 || (ridge_ && ridge_[column] > 0)) return rank_tolerance;
  return rank_tolerance_for(precision_.columns ? precision_.columns[stored] : precision_.design);
}

Factor RowSource::unweighted_factor(const Factor& weighted) const {
  const QrOptions options{.lapack = lapack_, .unweighted = true, .allow_short = allows_short()};
  Factor data = [&]() -> Factor {
    if (remote_)
      return {weighted.columns(), weighted.responses(),
              (*remote_)(request_for(Pass::unweighted_factor, weighted, {}))};
    if (!rows_) return *folded_->unweighted;
    Rows given = *rows_;
    if (is_whitened()) given.x = given.unwhitened;
    return tsqr(given, options);
  }();
  if (penalty_) data.merge(tsqr(penalty_->rows, options), lapack_);
  return data;
}

Summary RowSource::run(const Request& request) const {
  Summary summary = rows_ ? scan(*rows_, request) : (*remote_)(request);
  if (penalty_) merge_summaries(request, summary, scan(penalty_->rows, request));
  return summary;
}

}  // namespace fastwls
