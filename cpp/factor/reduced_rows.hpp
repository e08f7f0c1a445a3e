// A few rows that stand for many: least squares on them has the same solutions.
#pragma once

#include "rows/statistics.hpp"

namespace fastwls {

// Q' sqrt(W) [X Y] for some orthogonal Q, less the rows in which X has become zero, of which only each
// response's sum of squares remains. Row-major, and scaled as `statistics` says.
class ReducedRows {
 public:
  ReducedRows(Index columns, Index responses, Index height)
      : statistics(columns + responses),
        columns_(columns),
        responses_(responses),
        height_(height),
        values_(area(height, columns + responses) + responses + max_lanes) {}  // as Kernel::update_qr needs

  RowStatistics statistics;

  Index columns() const { return columns_; }
  Index responses() const { return responses_; }
  Index width() const { return columns_ + responses_; }
  Index height() const { return height_; }
  double count() const { return statistics.count; }

  double* row(Index i) { return values_.data() + i * width(); }
  const double* row(Index i) const { return values_.data() + i * width(); }
  double* squares() { return row(height_); }
  const double* squares() const { return row(height_); }

  // The sum of squares of a response's Q'y.
  double explained(Index response) const;
  // Of a column of [X Y], and of each column of X.
  double length(Index j) const;
  Vector column_lengths() const;
  // The length of a response's weighted residual at these coefficients.
  double residual_norm(Index response, const double* coef) const;
  bool is_finite() const;
  // For a triangle of shifted columns: makes it that of the columns as the caller gave them.
  void unshift(const Shift<double>& shift);

  // Changes the values and weight_sum to the scaling that `target` implies.
  void rescale(const RowStatistics& target);

 private:
  Index columns_, responses_, height_;
  Buffer<double, 160> values_;
};

}  // namespace fastwls
