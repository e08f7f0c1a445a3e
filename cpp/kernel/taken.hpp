// Rows that are taken by the caller's indices: where they are stored, and fetching them.
#pragma once

#include "kernel/gather.hpp"

namespace fastwls {
namespace {

// Indices are gathered as any other numbers are. 64-bit ones pass as the bits of doubles, which no copy
// alters.
FASTWLS_INLINE View view_of(const Selection& taken) {
  return {taken.data, taken.stride, 0, taken.is_long ? Element::float64 : Element::int32};
}

// Turns gathered indices into stored rows, as taken_row does. Returns whether all were in range.
FASTWLS_INLINE bool locate(const Selection taken, const Vec* gathered, Index count, Index* stored) {
  using Narrow = VectorOf<std::int32_t, lanes>::type;
  Mask all = ~Mask{};
  for (Index i = 0; i < count; ++i) {
    Mask row = taken.is_long ? Mask(gathered[i])
                             : __builtin_convertvector(__builtin_convertvector(gathered[i], Narrow), Mask);
    row += (row < 0) & taken.limit;
    const Mask exists = (row >= 0) & (row < taken.limit);
    row &= exists, all &= exists;
    __builtin_memcpy(stored + i * lanes, &row, sizeof row);
  }
  return !any(~all);
}

// Whether `count` vectors of stored rows seem to come from all over a large table.
FASTWLS_INLINE bool are_scattered(const Index* stored, Index count, Index columns) {
  const Index distance = stored[count * lanes - 1] - stored[0];
  return greater(distance, -distance) > tuning::scattered_bytes / (Index{sizeof(double)} * (columns + 1));
}

// Reads a byte from each cache line of the rows. So tight a loop keeps more misses in flight than a gather
// does. Prefetch instructions did worse, both here and spread over the sums of the tile before.
FASTWLS_INLINE void touch_rows(const View& view, Index columns, const Index* stored, Index count) {
  const Index gap = greater(view.column_stride, -view.column_stride), last = (columns - 1) * gap;
  const Index stride = view.row_stride, step = greater(gap, 64);
  const volatile char* const data = view.data - (view.column_stride < 0 ? last : 0);
  for (Index i = 0; columns > 0 && i < count; ++i) {
    const volatile char* row[lanes];
    FASTWLS_UNROLL
    for (int l = 0; l < lanes; ++l) row[l] = data + stored[i * lanes + l] * stride;
    for (Index at = 0; at < last; at += step) {
      FASTWLS_UNROLL
      for (int l = 0; l < lanes; ++l) static_cast<void>(char{row[l][at]});
    }
    FASTWLS_UNROLL
    for (int l = 0; l < lanes; ++l) static_cast<void>(char{row[l][last]});
  }
}

// Gathers `count` rows of a view that takes them: those listed in `places`, which is padded to whole vectors.
void gather_taken(const View& view, const Index* places, Index count, bool are_consecutive,
                  const Target& target) {
  constexpr Index most = tuning::lane_tile_rows;
  const Selection taken = *view.taken;

  Vec gathered[most];
  Index stored[most * lanes];
  for (Index first = 0; target.columns > 0 && first < target.count; first += most) {
    const Index vectors = lesser(most, target.count - first), *some = places + first * lanes;
    if (are_consecutive) {
      gather_run(view_of(taken), *some, lesser(vectors * lanes, count - first * lanes), {gathered, 0, 1, 0});
    } else {
      gather(view_of(taken), Listed{some, taken.stride}, {gathered, vectors, 1, 0});
    }
    locate(taken, gathered, vectors, stored);
    if (target.columns > 1 && are_scattered(stored, vectors, target.columns))
      touch_rows(view, target.columns, stored, vectors);
    gather(view, Listed{stored, view.row_stride},
           {target.data + first, vectors, target.columns, target.stride});
  }
}

}  // namespace
}  // namespace fastwls
