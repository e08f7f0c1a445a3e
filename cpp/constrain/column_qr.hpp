// QR of a set of columns that gains and loses one at a time.
#pragma once

#include "factor/dense.hpp"

namespace fastwls {

class ColumnQr {
 public:
  // For columns of `height` values, at most `most` of them.
  ColumnQr(Index height, Index most);

  Index size() const { return size_; }
  // Appends the column, unless its distance from the others' span is at most `tolerance` of its length.
  bool add(const double* column, double tolerance);
  void remove(Index position);

  // Turns `vector` into its residual from the span, and returns its coefficients in the columns.
  Vector regress(double* vector) const;
  bool spans(const double* vector, double tolerance) const;

 private:
  // Gram-Schmidt, twice. Returns the coordinates in Q.
  Vector project(double* vector) const;

  Matrix q_, r_;  // a row for each of Q's columns
  Index size_ = 0;
};

}  // namespace fastwls
