// The filling of a sparse design's sandwich, at a cost that follows its entries. With Q = sqrt(W) X' F and
// weighted residuals e, it is F' G F, where G is the Gram matrix of X' under the weights w e^2.
#pragma once

#include <vector>

#include "stats/described_rows.hpp"

namespace fastwls {

class SparseFilling {
 public:
  // The describer must outlive this.
  explicit SparseFilling(const RowDescriber& describer);

  // Whether the rows are sparse and F is a triangle in doubles that serves them all.
  bool applies() const { return weights_.size() > 0; }
  // The tile's residuals are those that multiply its rows of Q. Threads may add different tiles at once.
  void add(const DescribedTile& tile);
  // As GramOfScores::write_root.
  bool write_root(double* root, Index stride) const;

 private:
  const Matrix& factor() const;

  const RowDescriber& describer_;
  std::vector<Index> columns_;  // of X' that take part in Q
  Vector weights_;
};

}  // namespace fastwls
