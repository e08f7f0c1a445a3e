#include "constrain/curvature.hpp"

#include "factor/tsqr.hpp"
#include "rows/views.hpp"
#include "support/threads.hpp"

namespace fastwls {

// Errors that may all line up add as 1-norms, which exceed the two 2-norms of the bound by up to sqrt(p)
// each.
GramCurvature::GramCurvature(GramMatrix& gram, const Shift<double>& column_shift, const GramError& error)
    : Curvature(gram.statistics, column_shift,
                error.backward_error * (error.are_independent ? 1 : static_cast<double>(gram.columns())),
                gram.columns()),
      sums_(gram.sums) {
  for (Index i = 0; i < columns(); ++i) {
    lengths[i] = std::sqrt(sums_[i][i]);
    for (Index j = 0; j < i; ++j) gram.sums[i][j] = sums_[j][i];
  }
  for (Index j = 0; j < sizes.size(); ++j) {
    double squares = gram.squared_length(j);
    if (const Index c = shift.constant; c >= 0)
      squares += shift.multiples[j] * (2 * sums_[c][j] + shift.multiples[j] * sums_[c][c]);
    given_lengths[j] = std::sqrt(std::max(squares, 0.0));
  }
}

bool GramCurvature::factor(std::span<const Index> chosen, MatrixView extra, double* r) const {
  const Index side = std::ssize(chosen);
  for (Index a = 0; a < side; ++a) {
    if (side > tuning::narrow_columns && extra.rows > 0) check_interrupt();
    const double* sums = sums_[chosen[a]];
    double* row = r + a * side;
    for (Index b = 0; b < side; ++b) row[b] = sums[chosen[b]];
    for (Index i = 0; i < extra.rows; ++i) add_multiple(row + a, extra[i][a], extra[i] + a, side - a);
  }
  return factor_definite(r, side, side);
}

double GramCurvature::subtract(const double* step, double* gradient) const {
  const Index p = columns();
  double curvature = 0;
  for (Index j = 0; j < p; ++j) {
    const double* row = sums_[j];
    double product = 0;
    for (Index l = 0; p <= tuning::small_columns && l < p; ++l) product += row[l] * step[l];  // saves a call
    if (p > tuning::small_columns) product = dot(row, step, p);
    gradient[j] -= product, curvature += step[j] * product;
  }
  return curvature;
}

// A face is factored from the reduced rows, so the errors of two factorisations add.
HouseholderCurvature::HouseholderCurvature(const ReducedRows& rows, bool lapack)
    : Curvature(rows.statistics, {}, 2 * qr_backward_error(rows.columns(), lapack), rows.columns()),
      rows_(rows) {
  lengths = rows.column_lengths();
  for (Index j = 0; j < sizes.size(); ++j) given_lengths[j] = j < columns() ? lengths[j] : rows.length(j);
}

bool HouseholderCurvature::factor(std::span<const Index> chosen, MatrixView extra, double* r) const {
  const Index side = std::ssize(chosen), height = rows_.height();
  if (side > height) return false;
  Matrix stacked(height + extra.rows, side, uninitialized);
  for (Index i = 0; i < height; ++i) {
    for (Index a = 0; a < side; ++a) stacked[i][a] = rows_.row(i)[chosen[a]];
  }
  for (Index i = 0; i < extra.rows; ++i) {
    if (!std::isfinite(length_of(extra[i], side))) return false;
    std::copy_n(extra[i], side, stacked[height + i]);
  }
  QrFactor factor = tsqr(rows_of(stacked.data(), stacked.rows(), side, 0), {});
  factor.write_unscaled(r);
  for (Index a = 0; a < side; ++a) {
    if (r[a * side + a] == 0) return false;
  }
  return true;
}

double HouseholderCurvature::subtract(const double* step, double* gradient) const {
  const Index p = columns(), height = rows_.height();
  Vector fitted(height, uninitialized);
  for (Index i = 0; i < height; ++i) fitted[i] = dot(rows_.row(i), step, p);
  kernel().add_product({fitted.data(), 0, 1, 1, height, rows_.row(0), rows_.width()}, -1, p, gradient, p);
  return dot(fitted.data(), fitted.data(), height);
}

}  // namespace fastwls
