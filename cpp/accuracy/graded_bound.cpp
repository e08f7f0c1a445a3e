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

Vector sum_magnitudes(const Rows& rows, const ChangeOfBasis& shift, Index response, const double* coef) {
  const Index width = width_of(rows), height = cached_tile_rows(width);
  const auto leaf = [&](Index begin, Index end) {
    Vector sums(2 * rows.columns);
    OwnedTile tile(width, std::min(height, end - begin));
    for (Index cursor = begin; tile.next(rows, cursor, end);)
      kernel().sum_magnitudes(tile, rows.columns, response, shift.shift(), coef, sums.data());
    return sums;
  };
  const double work = work_of(rows, 0);
  return reduce_chunks(
      rows.count, chunk_count(rows.count, tuning::gradient_tiles_per_chunk * height, work), work, leaf,
      [](Vector& into, const Vector& other) { add_multiple(into.data(), 1, other.data(), into.size()); });
}

// The largest size[j] * (|T G'^-1| disturbance)[j], or more.
double gain(const GradedFactor& graded, const Vector& disturbance) {
  const Vector errors =
      times_magnitudes(graded.cov_factor, times_magnitudes(graded.inverse, disturbance, true), false);
  double most = 0, all = 0;
  for (Index j = 0; j < errors.size(); ++j)
    most = std::max(most, errors[j] * graded.factor.statistics.sizes[j]), all += errors[j];
  return std::isnan(all) ? HUGE_VAL : most;
}

}  // namespace

GradedBound graded_bound(const Rows& rows, const GradedFactor& graded, Index response, const double* coef) {
  const Index p = rows.columns;
  const Vector sums = sum_magnitudes(rows, graded.shift, response, coef);
  Vector magnitudes(p, uninitialized), disturbance(p);
  for (Index j = 0; j < p; ++j) magnitudes[j] = std::abs(coef[j]);
  // Cholesky and the two substitutions each round p times, in proportion to |R|' |R| |b'|.
  const MatrixView r{graded.factor.row(0), p, p, graded.factor.width()};
  const double solving_error =
      std::min(graded.backward_error, static_cast<double>(3 * p + 1) * unit_roundoff);
  add_multiple(disturbance.data(), solving_error,
               times_magnitudes(r, times_magnitudes(r, magnitudes, false), true).data(), p);
  add_multiple(disturbance.data(), graded.backward_error, sums.data() + p, p);
  return {gain(graded, Vector(sums.data(), p)), gain(graded, disturbance)};
}

}  // namespace fastwls
