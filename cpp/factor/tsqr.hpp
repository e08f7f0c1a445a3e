// The triangular factor of sqrt(W) [X Y], and the ways to make one.
#pragma once

#include <span>

#include "kernel/kernel.hpp"
#include "support/buffer.hpp"

namespace fastwls {

// Up to this many columns the SIMD kernel folds faster than LAPACK.
inline constexpr Index kernel_columns = 600;
// Up to this many nothing calls BLAS, so a problem may be solved on a worker.
inline constexpr Index narrow_columns = 128;

// What a pass leaves of some rows. Flat, so that it can travel between processes.
using Summary = Buffer<double, 160>;

// A tally, then the rows of [R Q'Y], then each response's residual sum of squares; scaled as statistics.hpp
// says. With fewer rows than columns, the weighted rows themselves stand in for R.
class Factor {
 public:
  Factor(Index columns, Index responses) : Factor(columns, responses, columns) {}
  Factor(Index columns, Index responses, Index height);
  // Throws std::invalid_argument unless `summary` could have come from a triangular factor of this shape.
  Factor(Index columns, Index responses, Summary summary);

  Index columns() const { return columns_; }
  Index responses() const { return responses_; }
  Index width() const { return columns_ + responses_; }
  Index height() const { return height_; }
  bool is_triangular() const { return height_ == columns_; }

  double* tally() { return values_.data(); }
  const double* tally() const { return values_.data(); }
  double count() const { return values_[tally::count]; }
  double* row(Index i) { return tally() + tally::sizes + (i + 1) * width(); }
  const double* row(Index i) const { return tally() + tally::sizes + (i + 1) * width(); }
  double* squares() { return row(height_); }
  const double* squares() const { return row(height_); }
  // The sum of squares of a response's Q'y.
  double explained(Index response) const {
    double sum = 0;
    for (Index i = 0; i < height_; ++i) sum += row(i)[columns_ + response] * row(i)[columns_ + response];
    return sum;
  }
  // Of a column of [X Y].
  double length(Index j) const;
  // The length of a response's weighted residual at these coefficients.
  double residual_norm(Index response, const double* coef) const;
  const Summary& summary() const { return values_; }

  // Writes R, columns x columns, in the caller's units.
  void write_unscaled(double* r) const;

  // The factor under weights rescaled to a mean of 1, with a tally that calls them equal.
  Factor with_mean_weight_one() const;

  // Makes this the factor of both sets of rows. Both must be triangular.
  void merge(const Factor& other, bool lapack = false);

  // The triangular factor of a problem made of these columns of [X Y]. A response cannot become a column
  // of the design.
  Factor select(std::span<const Index> columns, std::span<const Index> responses) const;

 private:
  void rescale(const double* new_tally);

  Index columns_, responses_, height_;
  Summary values_;
};

struct QrOptions {
  bool lapack = false;
  bool unweighted = false;         // give every present row the weight 1
  bool log_weights = false;        // fill in the tally's log_weight_sum
  bool allow_short = false;        // the result need not be triangular
  const double* origin = nullptr;  // subtracted from each row of [X Y], unless the data needs scaling
};

// Throws InvalidValue.
Factor tsqr(const Rows& rows, const QrOptions& options);

// For tallies under the same scaling.
void merge_tally(double* into, const double* other, Index width);

// The rows of a row-major matrix, with unit weights.
Rows rows_of(const double* matrix, Index count, Index columns, Index responses);
// The transpose of a row-major matrix, with unit weights and no response.
Rows columns_of(const double* matrix, Index rows, Index columns, Index stride);

}  // namespace fastwls
