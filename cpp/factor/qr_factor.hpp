// The triangular factor of sqrt(W) [X Y].
#pragma once

#include "factor/dense.hpp"
#include "factor/reduced_rows.hpp"
#include "rows/pass.hpp"

namespace fastwls {

// Reduced rows [R Q'Y], with R square and upper triangular.
class QrFactor : public ReducedRows {
 public:
  QrFactor(Index columns, Index responses) : ReducedRows(columns, responses, columns) {}
  // From summary(). Throws as validate() does.
  QrFactor(Index columns, Index responses, const Summary& summary);

  Summary summary() const;
  // For a factor that came from outside. Throws std::invalid_argument unless some rows could have made it.
  void validate() const;

  Triangle triangle() const { return {row(0), columns(), width()}; }
  // Writes R in the caller's units.
  void write_unscaled(double* r) const;
  // The factor under weights rescaled to a mean of 1, with statistics that call them equal.
  QrFactor with_mean_weight_one() const;

  // Makes this the factor of both sets of rows.
  void merge(const QrFactor& other, bool lapack = false);
};

// Whether Householder QR of this width goes to LAPACK, and the backward error that follows.
inline bool factors_with_lapack(Index columns, bool requested) {
  return requested || columns > tuning::kernel_columns;
}
inline Index lapack_chunk_rows(Index columns) {
  return std::max(tuning::lapack_chunk_rows, tuning::lapack_rows_per_column * columns);
}
inline double qr_backward_error(Index columns, bool lapack) {
  const double growth = std::sqrt(std::max(1.0, static_cast<double>(columns) / tuning::flat_error_columns));
  // Many a BLAS adds a column's m terms one after another, which on repeated rows errs by up to m / 2
  // roundoffs.
  const Index roundings =
      factors_with_lapack(columns, lapack) ? (lapack_chunk_rows(columns) + tuning::lapack_chunk_rows) / 2 : 0;
  return std::max(growth * tuning::kernel_backward_error, static_cast<double>(roundings) * unit_roundoff);
}

}  // namespace fastwls
