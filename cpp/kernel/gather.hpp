// Copies strided memory of any element type into columns of vectors.
#pragma once

#include <type_traits>

#include "kernel/simd.hpp"

namespace fastwls {
namespace {

// Lane l of vector i comes from lane_offset[l] + i * step.
struct Regular {
  Index lane_offset[lanes], step;

  FASTWLS_INLINE Index offset(Index i, Index lane) const { return lane_offset[lane] + i * step; }
  FASTWLS_INLINE bool lanes_apart(Index bytes) const {
    bool equal = true;
    for (Index l = 1; l < lanes; ++l) equal &= lane_offset[l] == lane_offset[0] + l * bytes;
    return equal;
  }
};

// The lanes run down successive rows.
struct Consecutive {
  Index first, stride;

  FASTWLS_INLINE Index offset(Index i, Index lane) const { return (first + i * lanes + lane) * stride; }
  FASTWLS_INLINE bool lanes_apart(Index bytes) const { return stride == bytes; }
};

struct Listed {
  const Index* rows;
  Index stride;

  FASTWLS_INLINE Index offset(Index i, Index lane) const { return rows[i * lanes + lane] * stride; }
  FASTWLS_INLINE bool lanes_apart(Index) const { return false; }
};

// `count` vectors in each of `columns` columns, `stride` vectors apart.
struct Target {
  Vec* data;
  Index count, columns, stride;
};

template <class T, bool Swapped>
FASTWLS_INLINE double element_at(const char* source) {
  if constexpr (!Swapped) {
    return static_cast<double>(load<T>(source));
  } else if constexpr (sizeof(T) == 8) {
    return __builtin_bit_cast(double, __builtin_bswap64(load<std::uint64_t>(source)));
  } else {
    return __builtin_bit_cast(float, __builtin_bswap32(load<std::uint32_t>(source)));
  }
}

// Two neighbouring elements from every second row, side by side.
template <class T>
FASTWLS_INLINE Vec pairs_from(const char* const* row, Index at) {
  typename VectorOf<T, lanes>::type joined;
  if constexpr (sizeof(T) == 4) {
    typename VectorOf<std::int64_t, lanes / 2>::type pairs;
    FASTWLS_UNROLL
    for (int l = 0; l < lanes; l += 2) pairs[l / 2] = load<std::int64_t>(row[l] + at);
    joined = __builtin_bit_cast(decltype(joined), pairs);
  } else {
    const auto pair = [&](int l) { return load<VectorOf<double, 2>::type>(row[l] + at); };
#if FASTWLS_LANES == 8
    Vec bits = _mm512_castpd128_pd512(pair(0));
    bits =
        _mm512_insertf64x2(_mm512_insertf64x2(_mm512_insertf64x2(bits, pair(2), 1), pair(4), 2), pair(6), 3);
#elif FASTWLS_LANES == 4
    const Vec bits = _mm256_set_m128d(pair(2), pair(0));
#else
    const Vec bits = pair(0);
#endif
    joined = __builtin_bit_cast(decltype(joined), bits);
  }
  return __builtin_convertvector(joined, Vec);
}

// For rows of at least two neighbouring elements, which are transposed a pair of columns at a time. The last
// pair may overlap the one before. Pairs is their number, or 0 if that is not known at compile time.
template <class T, int Pairs, class Addresses>
FASTWLS_INLINE void gather_pairs(const char* data, const Addresses& addresses, const Target& target) {
  const Index count = target.count, stride = target.stride, last = target.columns - 2;
  const Index pairs = Pairs ? Pairs : ceil_div(target.columns, 2);
  Vec* const out = target.data;
  for (Index i = 0; i < count; ++i) {
    const char* row[lanes];
    FASTWLS_UNROLL
    for (int l = 0; l < lanes; ++l) row[l] = data + addresses.offset(i, l);
    const auto transpose = [&](Index c) {
      const Vec even = pairs_from<T>(row, c * sizeof(T)), odd = pairs_from<T>(row + 1, c * sizeof(T));
      out[c * stride + i] = unzip<1, 0>(even, odd);
      out[(c + 1) * stride + i] = unzip<1, 1>(even, odd);
    };
    for (Index pair = 0; pair + 1 < pairs; ++pair) transpose(2 * pair);
    transpose(last);
  }
}

template <class T, bool Swapped, class Addresses>
void gather_elements(const char* data, Index column_stride, const Addresses& where, const Target& target) {
  constexpr Index size = sizeof(T);
  const Addresses addresses = where;
  Vec* const out = target.data;
  const Index count = target.count, columns = target.columns, stride = target.stride;
  if (addresses.lanes_apart(0)) {
    for (Index c = 0; c < columns; ++c) {
      for (Index i = 0; i < count; ++i) {
        out[c * stride + i] =
            broadcast(element_at<T, Swapped>(data + c * column_stride + addresses.offset(i, 0)));
      }
    }
    return;
  }
  if (!Swapped && addresses.lanes_apart(size)) {
    for (Index c = 0; c < columns; ++c) {
      for (Index i = 0; i < count; ++i) {
        const char* source = data + c * column_stride + addresses.offset(i, 0);
        out[c * stride + i] = __builtin_convertvector(load<typename VectorOf<T, lanes>::type>(source), Vec);
      }
    }
    return;
  }
  if constexpr (!Swapped && size >= 4) {
    constexpr int unrolled_pairs = 6;
    if (column_stride == size && columns > 1) {
      if constexpr (std::is_same_v<T, double>) {  // only doubles are worth the code
        if (columns <= 2 * unrolled_pairs) {
          return with_width<unrolled_pairs>(
              ceil_div(columns, 2), [&]<int Pairs>() { gather_pairs<T, Pairs>(data, addresses, target); });
        }
      }
      return gather_pairs<T, 0>(data, addresses, target);
    }
  }
  for (Index i = 0; i < count; ++i) {
    const char* row[lanes];
    FASTWLS_UNROLL
    for (int l = 0; l < lanes; ++l) row[l] = data + addresses.offset(i, l);
    for (Index c = 0; c < columns; ++c) {
      const auto at = [&](int l) { return element_at<T, Swapped>(row[l] + c * column_stride); };
#if FASTWLS_LANES == 8
      out[c * stride + i] = Vec{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
#elif FASTWLS_LANES == 4
      out[c * stride + i] = Vec{at(0), at(1), at(2), at(3)};
#else
      out[c * stride + i] = Vec{at(0), at(1)};
#endif
    }
  }
}

template <class Addresses>
void gather(const View& view, const Addresses& addresses, const Target& target) {
  const auto as = [&]<class T, bool Swapped = false>() {
    gather_elements<T, Swapped>(view.data, view.column_stride, addresses, target);
  };
  switch (view.element) {
    case Element::float64:
      return as.template operator()<double>();
    case Element::float32:
      return as.template operator()<float>();
    case Element::int64:
      return as.template operator()<std::int64_t>();
    case Element::int32:
      return as.template operator()<std::int32_t>();
    case Element::uint8:
      return as.template operator()<std::uint8_t>();
    case Element::swapped64:
      return as.template operator()<double, true>();
    case Element::swapped32:
      return as.template operator()<float, true>();
  }
}

// A single column is read as a row, which needs half the loads.
FASTWLS_INLINE void gather_regular(View view, const Regular& addresses, Target target) {
  if (target.columns == 1) {
    view.column_stride = addresses.step;
    target = {target.data, 1, target.count, 1};
  }
  gather(view, addresses, target);
}

// Gathers rows [first, first + rows) into target.columns columns. The last row pads the last vector.
FASTWLS_INLINE void gather_run(const View& view, Index first, Index rows, Target target) {
  target.count = rows / lanes;
  if (target.count > 0) gather(view, Consecutive{first, view.row_stride}, target);
  if (rows % lanes == 0) return;
  Index tail[lanes];
  for (Index l = 0; l < lanes; ++l) tail[l] = first + lesser(target.count * lanes + l, rows - 1);
  gather(view, Listed{tail, view.row_stride}, {target.data + target.count, 1, target.columns, target.stride});
}

}  // namespace
}  // namespace fastwls
