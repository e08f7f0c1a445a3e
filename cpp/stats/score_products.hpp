// The sum of the products s s' of many short vectors, kept so that a triangular root of it can be had.
#pragma once

#include <utility>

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

// Gathers vectors that come one at a time into tiles for either kind.
template <class Products>
class ScoreQueue {
 public:
  ScoreQueue(Products& products, Index columns, Index tile_height)
      : products_(products), tile_(columns, tile_height) {}

  // Adds the vector whose entries are entry(j).
  template <class Entry>
  void push(const Entry& entry) {
    double* __restrict row = tile_.data + tile_.height;
    for (Index j = 0, p = tile_.columns, stride = tile_.stride; j < p; ++j) row[j * stride] = entry(j);
    if (++tile_.height == tile_.capacity) flush();
  }

  // Call last.
  void flush() {
    const Index count = std::exchange(tile_.height, round_up(tile_.height, max_lanes));
    for (Index j = 0; j < tile_.columns; ++j)
      std::fill_n(column_of(tile_, j) + count, tile_.height - count, 0.0);
    products_.add(tile_);
    tile_.height = 0;
  }

 private:
  Products& products_;
  OwnedTile tile_;
};

}  // namespace fastwls
