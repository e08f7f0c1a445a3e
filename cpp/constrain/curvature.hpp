// G = X'WX as the one pass over the rows left it, which is all that the search needs of them.
#pragma once

#include <span>

#include "factor/gram.hpp"

namespace fastwls {

// Of the shifted columns, if there is a shift. Its constant must have no bounds.
class Curvature {
 public:
  Curvature(const RowStatistics& rows, const Shift<double>& column_shift, double error, Index columns)
      : statistics(rows),
        shift(column_shift),
        backward_error(error),
        lengths(columns, uninitialized),
        given_lengths(rows.sizes.size(), uninitialized),
        sizes(rows.sizes.size(), uninitialized) {
    for (Index j = 0; j < sizes.size(); ++j) sizes[j] = rows.scaled_size(j);
  }
  virtual ~Curvature() = default;

  // Writes the square R with R'R = G + extra' extra, for these columns of G. Returns false if that is
  // singular.
  virtual bool factor(std::span<const Index> columns, MatrixView extra, double* r) const = 0;
  // Subtracts G step from `gradient`, and returns step' G step.
  virtual double subtract(const double* step, double* gradient) const = 0;
  // Whether G itself was summed, which squares the condition, or only a factor of it.
  virtual bool is_gram() const = 0;

  Index columns() const { return lengths.size(); }

  const RowStatistics& statistics;
  const Shift<double> shift;
  const double backward_error;
  Vector lengths;
  Vector given_lengths, sizes;  // of each column of [X Y], before the shift
};

class GramCurvature final : public Curvature {
 public:
  // Fills in the lower triangle of `gram`, which must outlive this.
  GramCurvature(GramMatrix& gram, const Shift<double>& shift, const GramError& error);

  bool factor(std::span<const Index> columns, MatrixView extra, double* r) const override;
  double subtract(const double* step, double* gradient) const override;
  bool is_gram() const override { return true; }

 private:
  const Matrix& sums_;
};

class HouseholderCurvature final : public Curvature {
 public:
  HouseholderCurvature(const ReducedRows& rows, bool lapack);

  bool factor(std::span<const Index> columns, MatrixView extra, double* r) const override;
  double subtract(const double* step, double* gradient) const override;
  bool is_gram() const override { return false; }

 private:
  const ReducedRows& rows_;
};

}  // namespace fastwls
