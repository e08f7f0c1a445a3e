// The pass over the matrix in a step of bidiagonalisation; see rank/bidiagonal.cpp.
#pragma once

#include "kernel/simd.hpp"

namespace fastwls {
namespace {

void two_sided_sweep(const TwoSidedStep& step, Index first_column, Index last_column, double* sums) {
  const Index begin = step.row / lanes, end = ceil_div(step.side, lanes), stride = step.stride / lanes;
  const Vec *old_u = vectors(step.old_u), *z = vectors(step.z), *u = vectors(step.u);
  Vec* w = vectors(sums);
  for (Index i = begin; i < end; ++i) w[i] = Vec{};
  in_strips<4>(first_column, last_column, [&]<int Width>(Index first) {
    Vec* column = vectors(step.matrix) + first * stride;
    Vec left[Width], right[Width], sum[Width] = {};
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c)
      left[c] = broadcast(-step.t[first + c]), right[c] = broadcast(-step.v[first + c]);
    for (Index i = begin; i < end; ++i) {
      const Vec a = old_u[i], b = z[i], along = u[i];
      FASTWLS_UNROLL
      for (int c = 0; c < Width; ++c) {
        const Vec value = multiply_add(a, left[c], multiply_add(b, right[c], column[c * stride + i]));
        column[c * stride + i] = value;
        sum[c] = multiply_add(along, value, sum[c]);
      }
    }
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c) {
      const double t = step.t[first + c] = step.tau * total(sum[c]);
      right[c] = broadcast(step.v[first + c] =
                               step.matrix[(first + c) * step.stride + step.row] - t * step.u[step.row]);
    }
    for (Index i = begin; i < end; ++i) {
      Vec value = w[i];
      FASTWLS_UNROLL
      for (int c = 0; c < Width; ++c) {
        __builtin_prefetch(column + (c + (first + 2 * Width <= step.side) * Width) * stride + i, 0, 2);
        value = multiply_add(column[c * stride + i], right[c], value);
      }
      w[i] = value;
    }
  });
}

}  // namespace
}  // namespace fastwls
