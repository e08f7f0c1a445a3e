// The sum of the products s s' of many short vectors, kept so that a triangular root of it can be had.
#pragma once

#include "factor/qr_factor.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

// Both kinds take the vectors as the rows of tiles, whose padding must be zero. Their roots are lower
// triangles S, with S S' the sum, which go into the corner of a row-major matrix.

// Writes such a root, given its transpose.
void write_transposed(const Matrix& r, double* out, Index stride);

// By adding the products, which is fast and may lose the directions in which the vectors are short.
class GramOfScores {
 public:
  explicit GramOfScores(Index columns) : sums_(columns, columns) {}

  void add(const Tile& scores);
  void merge(GramOfScores& other);
  // Returns false, and writes nothing, unless v' S S' v is good to covariance_tolerance for every v.
  bool write_root(double* root, Index stride) const;
  void write_sum(double* sum, Index stride) const;

 private:
  Matrix sums_;          // the upper triangle
  Index additions_ = 0;  // of whole tiles and merges, behind any entry
};

// By Householder QR, which loses none, at any magnitude.
class QrOfScores {
 public:
  explicit QrOfScores(Index columns) : factor_(columns, 0) {}

  void add(const Tile& scores);
  void add(const Rows& scores);
  void merge(QrOfScores& other);
  // Always returns true.
  bool write_root(double* root, Index stride);

 private:
  void factor_waiting();

  QrFactor factor_;
  std::vector<double> waiting_;  // row-major: enough rows to repay a merge
};

}  // namespace fastwls
