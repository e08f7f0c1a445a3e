#include "accuracy/graded_bound.hpp"

#include "kernel/error_bound.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// |a| v, or |a|' v, for the leading square of a.
Vector times_magnitudes(MatrixView a, const Vector& v, bool transpose) {
  Vector product(v.size());
  for (Index i = 0; i < v.size(); ++i) {
    for (Index j = 0; j < v.size(); ++j)
      product[transpose ? j : i] += std::abs(a[i][j]) * v[transpose ? i : j];
  }
  return product;
}

Vector sum_magnitudes(const Rows& rows, const ChangeOfBasis& shift) {
  const Index width = width_of(rows), height = cached_tile_rows(width);
  const auto leaf = [&](Index begin, Index end) {
    Vector sums(rows.columns);
    OwnedTile tile(width, std::min(height, end - begin));
    for (Index cursor = begin; tile.next(rows, cursor, end);)
      kernel().sum_magnitudes(tile, rows.columns, shift.shift(), sums.data());
    return sums;
  };
  const double work = work_of(rows, 0);
  return reduce_chunks(
      rows.count, chunk_count(rows.count, tuning::gradient_tiles_per_chunk * height, work), work, leaf,
      [](Vector& into, const Vector& other) { add_multiple(into.data(), 1, other.data(), into.size()); });
}

}  // namespace

GradedBound::GradedBound(const Rows& rows, const ChangeOfBasis& shift, const QrFactor& factor,
                         const Matrix& inverse, const Matrix& cov_factor)
    : shift_(shift),
      factor_(factor),
      inverse_(inverse),
      cov_factor_(cov_factor),
      column_sums_(sum_magnitudes(rows, shift)) {}

double GradedBound::gain(const Vector& disturbance) const {
  const Vector errors = times_magnitudes(cov_factor_, times_magnitudes(inverse_, disturbance, true), false);
  double most = 0, all = 0;
  for (Index j = 0; j < errors.size(); ++j)
    most = std::max(most, errors[j] * factor_.statistics.sizes[j]), all += errors[j];
  return std::isnan(all) ? HUGE_VAL : most;
}

double GradedBound::error(Index response, const double* coef) const {
  const Index p = factor_.columns();
  const Vector& sizes = factor_.statistics.sizes;
  const auto shifted_size = [&](Index j) {
    return sizes[j] + (shift_.constant < 0 ? 0 : std::abs(shift_.multiples[j]) * sizes[shift_.constant]);
  };
  Vector magnitudes(p, uninitialized);
  double reach = shifted_size(p + response);
  for (Index j = 0; j < p; ++j) reach += shifted_size(j) * (magnitudes[j] = std::abs(coef[j]));

  // Cholesky and the substitutions add |R|' (|R| |b'| + |Q'y|), of which the second part is at most the
  // first. Their few roundings are counted as half the backward error.
  const MatrixView r{factor_.row(0), p, p, factor_.width()};
  Vector disturbance = times_magnitudes(r, times_magnitudes(r, magnitudes, false), true);
  add_multiple(disturbance.data(), reach, column_sums_.data(), p);
  return gain(disturbance);
}

}  // namespace fastwls
