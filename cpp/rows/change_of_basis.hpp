// Better conditioned columns X T with the same span, made as the rows are read.
#pragma once

#include "rows/statistics.hpp"

namespace fastwls {

// Each new value is the exact one, rounded once. So its error is small beside the new column, however much
// cancelled to make it. For unscaled rows only.
struct ChangeOfBasis {
  ChangeOfBasis() {}  // as an aggregate, {} would clear its buffers

  // The Shift, of each column of [X Y] that is not replaced.
  Index constant = -1;
  Vector multiples;

  // Column replaced[i] gives way to its residual from X coef[i], in which no later one of them takes part.
  // reach[i] is as for Kernel::residual.
  Indices replaced;
  Matrix coef;
  Vector reach;

  Shift<double> shift() const { return {constant, multiples.data()}; }

  // As RowStatistics::weigh does. The sizes of replaced columns are those of their residuals.
  void weigh(const Tile& tile, RowStatistics& statistics, const double* dither = nullptr) const;

  // `rows` has a row for each column of X. Multiplies it by T, which takes it back to the caller's columns.
  void undo(Matrix& rows) const;
};

// A shift that about centres the columns, if one of them looks constant. It depends on the values of present
// rows alone. Throws InvalidValue.
ChangeOfBasis choose_shift(const Rows& rows);
// The same from a sample of them that has been read already.
ChangeOfBasis choose_shift(const Rows& rows, const Tile& sample, Index sampled_rows);

}  // namespace fastwls
