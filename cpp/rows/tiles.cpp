#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// A row of the product is a sum of a few rows of `factors`. Returns false if the tile has too few zeros.
bool transform_sparse_tile(const Tile& tile, const Matrix& factors, const Tile& out) {
  const Index p = factors.rows();
  Index nonzeros = 0;
  for (Index j = 0; j < p; ++j)
    nonzeros += tile.height - std::count(column_of(tile, j), column_of(tile, j) + tile.height, 0.0);
  if (static_cast<double>(nonzeros) > tuning::sparse_tile_share * static_cast<double>(p * tile.height))
    return false;

  const Index lanes = kernel().lanes;
  Matrix product(lanes, out.columns, uninitialized);
  for (Index top = 0; top < tile.height; top += lanes) {
    std::fill_n(product.data(), lanes * out.columns, 0.0);
    for (Index j = 0; j < p; ++j) {
      for (Index i = 0; i < lanes; ++i) {
        const double* value = column_of(tile, j) + top + i;
        if (*value != 0)
          kernel().add_product({value, 0, 0, 1, 1, factors[j], 0}, 1, out.columns, product[i], 0);
      }
    }
    for (Index j = 0; j < out.columns; ++j) {
      for (Index i = 0; i < lanes; ++i) column_of(out, j)[top + i] = product[i][j];
    }
  }
  return true;
}

}  // namespace

void transform_tile(const Tile& tile, const Matrix& factors, const Tile& out) {
  if (tile.is_sparse && transform_sparse_tile(tile, factors, out)) return;
  std::fill_n(out.data, out.columns * out.stride, 0.0);
  kernel().add_product(
      {factors.data(), 1, factors.columns(), out.columns, factors.rows(), tile.data, tile.stride}, 1,
      tile.height, out.data, out.stride);
}

}  // namespace fastwls
