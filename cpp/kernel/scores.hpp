// The row-wise steps between a tile of the thin Q and its leverages and scores.
#pragma once

#include "kernel/pack.hpp"

namespace fastwls {
namespace {

void one_minus_squares(const Tile& tile, double* out) {
  const Index stride = tile.stride / lanes;
  in_strips<4>(0, tile.height / lanes, [&]<int Width>(Index first) {
    const Vec* row = vectors(tile.data) + first;
    Vec sum[Width] = {};
    for (Index j = 0; j < tile.columns; ++j, row += stride) {
      FASTWLS_UNROLL
      for (int i = 0; i < Width; ++i) sum[i] = multiply_add(row[i], row[i], sum[i]);
    }
    FASTWLS_UNROLL
    for (int i = 0; i < Width; ++i) vectors(out)[first + i] = 1 - sum[i];
  });
}

void scale_rows(const Tile& tile, const double* factors, const Tile& out) {
  const Index columns = tile.columns, stride = tile.stride / lanes, out_stride = out.stride / lanes;
  in_strips<4>(0, tile.height / lanes, [&]<int Width>(Index first) {
    const Vec* row = vectors(tile.data) + first;
    Vec *target = vectors(out.data) + first, factor[Width];
    FASTWLS_UNROLL
    for (int i = 0; i < Width; ++i) factor[i] = load<Vec>(factors + (first + i) * lanes);
    for (Index j = 0; j < columns; ++j, row += stride, target += out_stride) {
      FASTWLS_UNROLL
      for (int i = 0; i < Width; ++i) target[i] = row[i] * factor[i];
    }
  });
}

}  // namespace
}  // namespace fastwls
