#include "stats/score_products.hpp"

#include "factor/tsqr.hpp"

namespace fastwls {
void write_transposed(const Matrix& r, double* out, Index stride) {
  for (Index i = 0; i < r.rows(); ++i) {
    for (Index j = i; j < r.rows(); ++j) out[j * stride + i] = r[i][j];
  }
}

void GramOfScores::add(const Tile& scores) {
  kernel().cross(scores, 0, scores.columns, sums_.data(), scores.columns, {});
  ++additions_;
}

void GramOfScores::merge(GramOfScores& other) {
  add_multiple(sums_.data(), 1, other.sums_.data(), sums_.rows() * sums_.rows());
  additions_ = std::max(additions_, other.additions_) + 1;
}

// R'R = G + E with |E_ij| <= gamma d_i d_j, so |v'Ev| <= gamma (sum of s_j d_j)^2 |R v|^2. docs/numerics.md
// has the terms.
bool GramOfScores::write_root(double* root, Index stride) const {
  const Index p = sums_.rows();
  Matrix r(p, p);
  for (Index i = 0; i < p; ++i) {
    if (!(std::sqrt(sums_[i][i]) > tuning::tiny_length && std::isfinite(sums_[i][i]))) return false;
    std::copy(sums_[i] + i, sums_[i] + p, r[i] + i);
  }
  if (!factor_definite(r.data(), p, p)) return false;
  const Matrix inverse = inverse_of({r.data(), p, p});
  double amplification = 0;
  for (Index j = 0; j < p; ++j) amplification += length_of(inverse[j] + j, p - j) * std::sqrt(sums_[j][j]);
  const double gamma =
      unit_roundoff * static_cast<double>(tuning::rows_per_lane + max_lanes + additions_ + p);
  if (!(gamma * amplification * amplification <= tuning::covariance_tolerance)) return false;
  write_transposed(r, root, stride);
  return true;
}

void GramOfScores::write_sum(double* sum, Index stride) const {
  for (Index i = 0; i < sums_.rows(); ++i) {
    for (Index j = i; j < sums_.rows(); ++j) sum[i * stride + j] = sum[j * stride + i] = sums_[i][j];
  }
}

void QrOfScores::add(const Tile& scores) {
  const Index p = scores.columns, held = std::ssize(waiting_);
  waiting_.resize(held + scores.height * p);
  for (Index i = 0; i < scores.height; ++i) {
    for (Index j = 0; j < p; ++j) waiting_[held + i * p + j] = column_of(scores, j)[i];
  }
  if (std::ssize(waiting_) >=
      std::max(tuning::second_level_doubles / 4, tuning::split_rows_per_column * p * p))
    factor_waiting();
}

void QrOfScores::add(const Rows& scores) {
  if (scores.count > 0 && scores.columns > 0) factor_.merge(tsqr(scores, {}));
}

void QrOfScores::factor_waiting() {
  if (waiting_.empty()) return;
  add(rows_of(waiting_.data(), std::ssize(waiting_) / factor_.columns(), factor_.columns(), 0));
  waiting_.clear();
}

void QrOfScores::merge(QrOfScores& other) {
  factor_waiting(), other.factor_waiting();
  waiting_.shrink_to_fit();
  factor_.merge(other.factor_);
}

bool QrOfScores::write_root(double* root, Index stride) {
  factor_waiting();
  Matrix r(factor_.columns(), factor_.columns(), uninitialized);
  factor_.write_unscaled(r.data());
  write_transposed(r, root, stride);
  return true;
}

}  // namespace fastwls
