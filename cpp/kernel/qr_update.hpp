// Householder QR of [R; tile].
//
// Reflector j is [head; tail], where tail is the tile's column j, alpha = R[j, j] >= 0,
// norm = |[alpha; tail]| and head = alpha + norm. With dot = tail . column c, and the sign of row j
// flipped to keep the diagonal positive:
//
//   new R[j, c] = (alpha R[j, c] + dot) / norm
//   column c   -= tail * step,  where step = (old R[j, c] + new R[j, c]) / head
#pragma once

#include "kernel/error_bound.hpp"
#include "kernel/pack.hpp"

namespace fastwls {
namespace {

constexpr int sweep_width = registers == 32 ? 8 : 6;

struct Reflector {
  double norm, keep, gain, inverse_head;  // new R = keep * R + gain * dot
};

FASTWLS_INLINE Reflector reflector_for(double alpha, double squares) {
  const double norm = root(alpha * alpha + squares), gain = 1 / norm;
  // Dependent columns decay towards underflow, where the reciprocals would overflow.
  if (!(norm > 0x1p-500)) return {norm, 1, 0, 0};
  return {norm, alpha * gain, gain, 1 / (alpha + norm)};
}

// Updates columns [first, last) of R's row, and writes their steps.
FASTWLS_INLINE void reflect_row(const Reflector& h, Index first, Index last, double* row, const double* dots,
                                double* steps) {
  for (Index c = first; c < last; c += lanes) {
    const Vec old = load<Vec>(row + c),
              updated = multiply_add(broadcast(h.keep), old, h.gain * load<Vec>(dots + c));
    store(row + c, lane_numbers() < static_cast<double>(last - c) ? updated : old);
    store(steps + c, (old + updated) * -h.inverse_head);
  }
}

// May overwrite up to a vector's worth beyond Width.
template <int Width>
FASTWLS_INLINE void store_dots(const Vec* sums, double* dots) {
  store(dots, totals<(Width < lanes ? Width : lanes)>(sums));
  if constexpr (Width > lanes) store_dots<Width - lanes>(sums + lanes, dots + lanes);
}

// Reflects Width columns and, in the same pass, takes their dot products with the next reflector's tail:
// one load and one store for two multiply-adds. In the leading sweep that tail is the first column.
template <int Width, bool Reflect, bool Leading>
FASTWLS_INLINE void sweep(Vec* column, Index count, Index stride, const Vec* tail, const Vec* next_tail,
                          const double* steps, double* dots) {
  Vec step[Width] = {}, sum[Width] = {};
  FASTWLS_UNROLL
  for (int c = 0; Reflect && c < Width; ++c) step[c] = broadcast(steps[c]);
  for (Index i = 0; i < count; ++i) {
    const Vec along = Reflect ? tail[i] : Vec{};
    Vec next = Leading ? Vec{} : next_tail[i];
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c) {
      Vec value = column[c * stride + i];
      if (Reflect) column[c * stride + i] = value = multiply_add(along, step[c], value);
      if (Leading && c == 0) next = value;
      sum[c] = multiply_add(next, value, sum[c]);
    }
  }
  store_dots<Width>(sum, dots);
}

FASTWLS_INLINE Vec sum_of_squares(const Vec* column, Index count) {
  Vec sum{};
  for (Index i = 0; i < count; ++i) sum = multiply_add(column[i], column[i], sum);
  return sum;
}

// Adds the responses' residual sums of squares to `squares`, and writes the reflectors to `kept` if given.
void update_qr(const Tile& tile, Index pivots, double* r, Index r_stride, double* squares, double* work,
               const Upcoming& upcoming, Reflector* kept = nullptr) {
  const Index columns = tile.columns, count = tile.height / lanes, stride = tile.stride / lanes;
  Vec* const data = vectors(tile.data);
  double *dots = work, *steps = work + columns + max_lanes;
  Reflector h{};

  // Applies reflector j - 1, if Reflect, and prepares reflector j. The square root and divisions come
  // right after the leading sweep, so that the other sweeps hide their latency.
  const auto advance = [&]<bool Reflect>(Index j) {
    Vec* const pivot = data + j * stride;
    const Vec* tail = Reflect ? pivot - stride : nullptr;
    const Index leading = (columns - j - 1) % sweep_width + 1;
    with_width<sweep_width>(leading, [&]<int Width>() {
      sweep<Width, Reflect, true>(pivot, count, stride, tail, pivot, steps + j, dots + j);
    });
    if (j < pivots) h = reflector_for(r[j * r_stride + j], dots[j]);
    for (Index c = j + leading; c < columns; c += sweep_width) {
      sweep<sweep_width, Reflect, false>(data + c * stride, count, stride, tail, pivot, steps + c, dots + c);
    }
  };

  if (columns == 0) return;
  advance.template operator()<false>(0);
  for (Index j = 0; j < pivots; ++j) {
    prefetch(upcoming, j);
    double* row = r + j * r_stride;
    row[j] = h.norm;
    if (kept) kept[j] = h;
    if (j + 1 == columns) return;
    reflect_row(h, j + 1, columns, row, dots, steps);
    advance.template operator()<true>(j + 1);
  }
  squares[0] += dots[pivots];
  for (Index c = pivots + 1; c < columns; ++c)
    squares[c - pivots] += total(sum_of_squares(data + c * stride, count));
}

}  // namespace
}  // namespace fastwls
