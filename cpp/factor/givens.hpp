// Givens rotations, which add one row to a triangular factor in O(p^2). Unlike a Householder update they keep
// the digits of a row that is far lighter than the others, whichever of them comes first.
#pragma once

#include "factor/qr_factor.hpp"

namespace fastwls {

// Adds a weighted row of [X Y], in the factor's units, and destroys it. Columns before `first` take no part.
// The statistics are left to the caller.
inline void rotate_in(QrFactor& factor, double* __restrict row, Index first = 0) {
  const Index p = factor.columns(), width = factor.width();
  for (Index j = first; j < p; ++j) {
    if (row[j] == 0) continue;
    double* __restrict pivot = factor.row(j);
    const double squares = pivot[j] * pivot[j] + row[j] * row[j];
    const double norm = squares > tuning::tiny_squares ? std::sqrt(squares) : std::hypot(pivot[j], row[j]);
    const double cosine = pivot[j] / norm, sine = row[j] / norm;
    pivot[j] = norm;
    for (Index c = j + 1; c < width; ++c) {
      const double upper = pivot[c], lower = row[c];
      pivot[c] = cosine * upper + sine * lower, row[c] = cosine * lower - sine * upper;
    }
  }
  for (Index c = p; c < width; ++c) factor.squares()[c - p] += row[c] * row[c];
}

// Adds all the rows of a factor in the same units, and destroys it.
inline void rotate_in(QrFactor& factor, QrFactor& other) {
  for (Index i = 0; i < other.columns(); ++i) rotate_in(factor, other.row(i), i);
  for (Index c = 0; c < other.responses(); ++c) factor.squares()[c] += other.squares()[c];
}

}  // namespace fastwls
