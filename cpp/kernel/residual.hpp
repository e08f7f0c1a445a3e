// Residuals and the gradient X'W(y - Xb) in double-double.
//
// A sum that starts from an offset four times the magnitude of all its terms never leaves that offset's
// neighbourhood, so each step's increment is recovered exactly by one subtraction, and its rounding error
// by one more multiply-add. That is half the work of the usual two-sum and two-product. The price is an
// error of order 2^-106 times the offset, not the terms; refine.cpp counts it.
#pragma once

#include "kernel/pack.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

// (high, low) += a * (b + b_low), where `high` carries an offset.
FASTWLS_INLINE void accumulate(Vec& high, Vec& low, Vec a, Vec b, Vec b_low) {
  const Vec sum = multiply_add(a, b, high);
  low += multiply_add(a, b_low, exact_multiply_add(a, b, high - sum));
  high = sum;
}

void residual(const Tile& tile, Index p, Index response, const double* coef, const double* coef_low,
              double reach) {
  const Index stride = tile.stride / lanes;
  const Vec *x = vectors(tile.data), *y = vector_column(tile, p + response), offset = broadcast(4 * reach);
  Vec *out = vector_column(tile, tile.columns + 1), *out_low = vector_column(tile, tile.columns + 2);
  in_strips<4>(0, tile.height / lanes, [&]<int Width>(Index first) {
    Vec high[Width], low[Width];  // of X b - y
    FASTWLS_UNROLL
    for (int i = 0; i < Width; ++i) {
      high[i] = offset - y[first + i];
      low[i] = (offset - high[i]) - y[first + i];
    }
    for (Index j = 0; j < p; ++j) {
      if (coef[j] == 0 && coef_low[j] == 0) continue;  // as most are in a relation, or under bounds
      const Vec b = broadcast(coef[j]), b_low = broadcast(coef_low[j]);
      FASTWLS_UNROLL
      for (int i = 0; i < Width; ++i) accumulate(high[i], low[i], x[j * stride + first + i], b, b_low);
    }
    FASTWLS_UNROLL
    for (int i = 0; i < Width; ++i) two_sum(offset - high[i], -low[i], out[first + i], out_low[first + i]);
  });
}

double gradient(const Tile& tile, Index p, const double* size, double* sum, double* sum_low,
                const Upcoming& upcoming) {
  const Index count = tile.height / lanes, stride = tile.stride / lanes;
  const Vec* weights = vector_column(tile, tile.columns);
  Vec *force = vector_column(tile, tile.columns + 1), *force_low = vector_column(tile, tile.columns + 2);
  Vec squares{}, mass{};
  for (Index i = 0; i < count; ++i) {
    const Vec r = force[i], product = weights[i] * r;
    force_low[i] = multiply_add(weights[i], force_low[i], exact_multiply_add(weights[i], r, -product));
    force[i] = product;
    squares = multiply_add(product, r, squares);
    mass += magnitude(product);
  }
  // All lanes share one offset, so their high parts lie on one grid and add up exactly.
  const double reach = 4 * total(mass);
  in_strips<4>(0, p, [&]<int Width>(Index first) {
    const Vec* column = vector_column(tile, first);
    for (int c = 0; c < Width; ++c) prefetch(upcoming, first + c);
    Vec high[Width], low[Width] = {};
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c) high[c] = broadcast(reach * size[first + c]);
    for (Index i = 0; i < count; ++i) {
      FASTWLS_UNROLL
      for (int c = 0; c < Width; ++c)
        accumulate(high[c], low[c], column[c * stride + i], force[i], force_low[i]);
    }
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c) {
      const Vec parts[] = {high[c] - reach * size[first + c], low[c]}, both = totals<2>(parts);
      add_double_double(sum[first + c], sum_low[first + c], both[0], both[1]);
    }
  });
  return total(squares);
}

}  // namespace
}  // namespace fastwls
