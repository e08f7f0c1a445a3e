// The Gram matrix and statistics of some rows, for one problem in each lane.
#pragma once

#include "kernel/numbers.hpp"
#include "kernel/pack.hpp"

namespace fastwls {
namespace {

// Column j of a row of the tile, less its multiple of the constant.
template <class Number>
FASTWLS_INLINE Number shifted_value(const Vec* row, Index stride, Index j, const Shift<Vec>& shift) {
  const Vec value = row[j * stride];
  if (shift.constant < 0) return convert<Number>(value);
  if constexpr (is_pair<Number>) {
    // A constant of 1 rounds no product, which saves two thirds of the work.
    if (const Vec constant = row[shift.constant * stride]; !any((constant != 1) & (constant != 0))) {
      Pair difference;
      two_sum(value, -shift.multiples[j] * constant, difference.high, difference.low);
      return difference;
    }
  }
  return less_multiple<Number>(value, shift.multiples[j], row[shift.constant * stride]);
}

// A view of size(p) vectors. P is the number of columns, or 0 if that is not known at compile time.
template <class Number, int P>
struct LaneSums {
  static constexpr Index weights_size = sizeof(WeightSums<Vec>) / sizeof(Vec);
  static constexpr Index size(Index p) {
    return weights_size + (p + 1) + Packed<Number>::size(p + 1) * (is_pair<Number> ? 2 : 1);
  }

  Vec* data;
  Index columns;

  FASTWLS_INLINE Index width() const { return (P ? P : columns) + 1; }
  FASTWLS_INLINE WeightSums<Vec>& weights() const { return *reinterpret_cast<WeightSums<Vec>*>(data); }
  FASTWLS_INLINE Vec* sizes() const { return data + weights_size; }
  FASTWLS_INLINE Packed<Number> gram() const {
    return {reinterpret_cast<Number*>(sizes() + width()), width()};
  }
  // The one that lies `count` further on.
  FASTWLS_INLINE LaneSums operator+(Index count) const { return {data + count * size(width() - 1), columns}; }

  FASTWLS_INLINE void clear() const {
    for (Index i = 0, count = size(width() - 1); i < count; ++i) data[i] = Vec{};
    weights().weight_min = broadcast(infinity);
  }

  // Becomes the sum of the parts, of which this may be one. The products are added in this kind of number.
  template <class... Parts>
  FASTWLS_INLINE void set_to_sum(const Parts&... parts) const {
    WeightSums<Vec> all{(... + parts.weights().count), (... + parts.weights().weight_sum), Vec{},
                        broadcast(infinity), Vec{}};
    (raise_to(all.weight_max, parts.weights().weight_max), ...);
    (lower_to(all.weight_min, parts.weights().weight_min), ...);
    weights() = all;
    for (Index j = 0; j < width(); ++j) {
      Vec most{};
      (raise_to(most, parts.sizes()[j]), ...);
      sizes()[j] = most;
    }
    for (Index i = 0, count = Packed<Number>::size(width()); i < count; ++i)
      gram().data[i] = (... + convert<Number>(parts.gram().data[i]));
  }

  // Multiplies the weights.
  FASTWLS_INLINE void scale(Vec factor) const {
    WeightSums<Vec>& all = weights();
    all.weight_sum *= factor, all.weight_max *= factor, all.weight_min *= factor;
    for (Index i = 0, count = Packed<Number>::size(width()); i < count; ++i)
      gram().data[i] = gram().data[i] * factor;
  }

  // Keeps a long total's low parts small, so that their own rounding does not build up.
  FASTWLS_INLINE void settle() const {
    for (Index i = 0, count = Packed<Number>::size(width()); i < count; ++i)
      gram().data[i] = settled(gram().data[i]);
  }

  // Becomes `before`, which may be this, with Count rows of the tile added. Leaves the shifted rows in
  // `values`.
  template <int Count>
  FASTWLS_INLINE void set_to_more(const LaneSums& before, const Tile& tile, Index first,
                                  const Shift<Vec>& shift, Number* __restrict values) const {
    const Index q = width(), stride = tile.stride / lanes;
    const Vec* row = vectors(tile.data) + first;
    Vec weight[Count];
    WeightSums<Vec> sums = before.weights();
    FASTWLS_UNROLL
    for (int r = 0; r < Count; ++r) count_weight(sums, weight[r] = row[q * stride + r]);
    weights() = sums;
    for (Index j = 0; j < q; ++j) {
      Vec most = before.sizes()[j];
      FASTWLS_UNROLL
      for (int r = 0; r < Count; ++r) {
        raise_to(most, magnitude(row[j * stride + r]));
        values[j * Count + r] = shifted_value<Number>(row + r, stride, j, shift);
      }
      sizes()[j] = most;
    }
    for (Index i = 0; i < q; ++i) {
      Number weighted[Count];
      FASTWLS_UNROLL
      for (int r = 0; r < Count; ++r) weighted[r] = values[i * Count + r] * weight[r];
      const Number* old = before.gram()[i];
      Number* sum = gram()[i];
      for (Index j = i; j < q; ++j) {
        // Several rows are summed apart first, which shortens the chain of additions behind the total.
        Number part =
            Count == 1 ? multiply_add(weighted[0], values[j], old[j]) : weighted[0] * values[j * Count];
        FASTWLS_UNROLL
        for (int r = 1; r < Count; ++r) part = multiply_add(weighted[r], values[j * Count + r], part);
        sum[j] = Count == 1 ? part : old[j] + part;
      }
    }
  }
};

}  // namespace
}  // namespace fastwls
