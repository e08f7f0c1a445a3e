#include "stats/sparse_filling.hpp"

#include "factor/gram.hpp"
#include "kernel/gram_bound.hpp"
#include "stats/score_products.hpp"

namespace fastwls {

SparseFilling::SparseFilling(const RowDescriber& describer) : describer_(describer) {
  const Rows& rows = describer.rows;
  const Index rank = describer.solution.rank;
  if (!is_sparse(rows) || rows.order || describer.is_stiff || describer.solution.multiprecision ||
      describer.factor.statistics.needs_scaling())
    return;
  for (Index j = 0; j < rows.columns; ++j) {
    const double* row = factor()[j];
    const Index first = std::find_if(row, row + rank, [](double entry) { return entry != 0; }) - row;
    if (first == rank) continue;
    if (first != std::ssize(columns_)) return;
    columns_.push_back(j);
  }
  if (std::ssize(columns_) == rank) weights_ = Vector(rows.count);
}

const Matrix& SparseFilling::factor() const {
  const Solution& solution = describer_.solution;
  return solution.basis ? solution.basis->inverse : solution.cov_factor;
}

void SparseFilling::add(const DescribedTile& tile) {
  for (Index i = 0; i < tile.height(); ++i) {
    // Lost to underflow, a row would pass for absent. This small, it puts the Gram matrix out of range.
    if (const double residual = tile.residual()[i]; tile.weight()[i] > 0 && residual != 0)
      weights_[tile.rows.source(i)] =
          std::clamp(tile.weight()[i] * residual * residual, tuning::tiny_squares, 1 / tuning::tiny_squares);
  }
}

bool SparseFilling::write_root(double* root, Index stride) const {
  const Index rank = std::ssize(columns_);
  const auto& basis = describer_.solution.basis;
  Rows rows = describer_.rows;
  rows.weights = view_of(weights_.data(), 1, 0), rows.sigma = false;
  GramMatrix gram = form_gram(rows, basis ? basis->change : ChangeOfBasis{});
  if (!gram.is_in_range() || !(gram.statistics.weight_min > tuning::tiny_length)) return false;

  Matrix r(rank, rank);
  Vector length2(rank, uninitialized);
  for (Index i = 0; i < rank; ++i) {
    for (Index j = i; j < rank; ++j) r[i][j] = gram.sums[columns_[i]][columns_[j]];
    length2[i] = r[i][i];
    if (length2[i] == 0) r[i][i] = 1;  // as for the dummy of a single row, which has no residual
  }
  gram.sums = {};
  if (!factor_definite(r.data(), rank, rank)) return false;

  // The test that a plain covariance must pass.
  Matrix triangle = inverse_of({r.data(), rank, rank});
  double condition2 = 0;
  for (Index j = 0; j < rank; ++j) condition2 += dot(triangle[j] + j, triangle[j] + j, rank - j) * length2[j];
  if (!(gram_error(rows, gram.statistics).backward_error * condition2 < tuning::covariance_tolerance))
    return false;

  for (Index i = 0; i < rank; ++i) {
    if (length2[i] == 0) r[i][i] = 0;
    std::fill_n(r[i], i, 0.0);
    std::copy_n(factor()[columns_[i]], rank, triangle[i]);
  }
  write_transposed(product(r, triangle, rank > tuning::narrow_columns), root, stride);
  return true;
}

}  // namespace fastwls
