// From the caller's rows to a weighted tile: which rows are present, their values and their statistics.
#pragma once

#include "kernel/error_bound.hpp"
#include "kernel/taken.hpp"

namespace fastwls {
namespace {

constexpr double infinity = __builtin_inf(), largest_double = __DBL_MAX__;

FASTWLS_INLINE Vec* vector_column(const Tile& tile, Index j) { return vectors(column_of(tile, j)); }

FASTWLS_INLINE Target target_in(const Tile& tile, Index first_column, Index columns) {
  return {vector_column(tile, first_column), tile.height / lanes, columns, tile.stride / lanes};
}

FASTWLS_INLINE void prefetch(const Upcoming& upcoming, Index piece) {
  if (piece >= upcoming.pieces) return;
  for (Index at = 0; at < upcoming.bytes; at += 64)
    __builtin_prefetch(upcoming.data + piece * upcoming.stride + at);
}

FASTWLS_INLINE Upcoming after(const Upcoming& upcoming, Index pieces) {
  if (pieces >= upcoming.pieces) return {};
  return {upcoming.data + pieces * upcoming.stride, upcoming.pieces - pieces, upcoming.stride,
          upcoming.bytes};
}

// Turns what the caller gave into weights. Anything invalid stays, or becomes, negative or not finite.
FASTWLS_INLINE void decode_weights(const Rows& rows, Vec* weights, Index count) {
  for (Index i = 0; rows.drop_missing && i < count; ++i) {
    weights[i] = weights[i] == weights[i] ? weights[i] : broadcast(rows.sigma ? infinity : 0);
  }
  for (Index i = 0; rows.sigma && i < count; ++i) {
    const Vec sigma = weights[i];
    const Mask usable = ((sigma > 0x1p-510) & (sigma < 0x1p510)) | (sigma == infinity);
    weights[i] = usable ? 1 / (sigma * sigma) : broadcast(-1);
  }
}

FASTWLS_INLINE Mask is_valid_weight(Vec weight) { return (weight >= 0) & (weight <= largest_double); }

// Whether all are positive and finite.
FASTWLS_INLINE bool are_ordinary(const Vec* weights, Index count) {
  Mask ordinary = ~Mask{};
  for (Index i = 0; i < count; ++i) ordinary &= (weights[i] > 0) & (weights[i] <= largest_double);
  return !any(~ordinary);
}

// fill(view, target) copies one argument's rows.
template <class Fill>
FASTWLS_INLINE void fill_values(const Rows& rows, const Tile& tile, const Fill& fill) {
  if (rows.intercept) {
    Vec* constant = vector_column(tile, 0);
    for (Index i = 0, count = tile.height / lanes; i < count; ++i) constant[i] = broadcast(1);
  }
  fill(rows.x, target_in(tile, rows.intercept, rows.columns - rows.intercept));
  fill(rows.y, target_in(tile, rows.columns, rows.responses));
}

// Zeroes the rows of weight zero, which may hold anything, and those that a NaN makes absent.
void clear_absent_rows(const Rows& rows, const Tile& tile) {
  const Index checked = rows.drop_missing ? rows.columns + (rows.responses == 1) : 0;
  const Index columns = tile.columns, stride = tile.stride / lanes;
  for (Index i = 0, count = tile.height / lanes; i < count; ++i) {
    Vec* row = vectors(tile.data) + i;
    Mask absent = row[columns * stride] == 0;
    for (Index c = 0; c < checked; ++c) absent |= row[c * stride] != row[c * stride];
    if (!any(absent)) continue;
    for (Index c = 0; c <= columns; ++c) row[c * stride] = absent ? Vec{} : row[c * stride];
  }
}

// Loads and decodes the weights of rows [first, first + count). Padding repeats the last.
FASTWLS_INLINE void load_weights(const Rows& rows, Index first, Index count, Index* scratch, Vec* weights) {
  const Target target{weights, ceil_div(count, lanes), 1, 0};
  if (rows.order) {
    for (Index i = 0; i < target.count * lanes; ++i) scratch[i] = rows.order[first + lesser(i, count - 1)];
    gather(rows.weights, Listed{scratch, rows.weights.row_stride}, target);
  } else {
    gather_run(rows.weights, first, count, target);
  }
  decode_weights(rows, weights, target.count);
}

// Lists present rows until the tile is half full, skipping runs of zero weights a vector at a time. The
// tile's weights hold the first `count` candidates. Returns how many were listed, or -1 at a bad weight.
Index list_present_rows(const Rows& rows, Index& cursor, Index end, Index count, const Tile& tile) {
  double* weights = weights_of(tile);
  Index* const sources = tile.sources;
  const Index* const order = rows.order;
  Vec* const staging = vector_column(tile, tile.columns + 1);
  Index filled = 0;
  for (const Vec* candidates = vectors(weights);; candidates = staging) {
    const Index first = cursor;
    for (Index start = 0; start < count; start += lanes) {
      const Vec weight = candidates[start / lanes];
      if (!any(weight != 0)) continue;
      if (any(~is_valid_weight(weight))) return -1;
      for (Index l = 0, used = lesser(lanes, count - start); l < used; ++l) {
        weights[filled] = weight[l];
        sources[filled] = order ? order[first + start + l] : first + start + l;
        filled += weight[l] > 0;
      }
    }
    cursor += count;
    count = lesser(end - cursor, (tile.capacity - filled) / lanes * lanes);
    if (count == 0 || 2 * filled > tile.capacity) return filled;
    load_weights(rows, cursor, count, sources + filled, staging);
  }
}

bool read(const Rows& rows, Index& cursor, Index end, Tile& tile) {
  double* weights = weights_of(tile);
  Index count = lesser(tile.capacity, end - cursor);
  load_weights(rows, cursor, count, tile.sources, vectors(weights));
  const bool all_present = are_ordinary(vectors(weights), ceil_div(count, lanes));
  tile.first = cursor;
  tile.listed = is_listed(rows) || !all_present;
  if (!all_present) {
    count = list_present_rows(rows, cursor, end, count, tile);
    if (count < 0) return false;
  } else {
    for (Index i = 0; tile.listed && !rows.order && i < count; ++i) tile.sources[i] = cursor + i;
    cursor += count;
  }

  tile.height = round_up(count, lanes);
  if (count % lanes) {
    Vec& last = vectors(weights)[count / lanes];
    last = lane_numbers() < static_cast<double>(count % lanes) ? last : Vec{};
  }
  if (tile.listed) {
    for (Index i = count; i < tile.height; ++i) tile.sources[i] = tile.sources[count - 1];
    fill_values(rows, tile, [&](const View& view, const Target& target) {
      if (view.taken) return gather_taken(view, tile.sources, count, all_present && !rows.order, target);
      gather(view, Listed{tile.sources, view.row_stride}, target);
    });
  } else {
    fill_values(rows, tile,
                [&](const View& view, const Target& target) { gather_run(view, tile.first, count, target); });
  }
  if (rows.drop_missing) clear_absent_rows(rows, tile);
  return true;
}

FASTWLS_INLINE void raise_to(Vec& most, Vec x) { most = larger(x, most); }
FASTWLS_INLINE void lower_to(Vec& least, Vec x) { least = smaller(x, least); }

FASTWLS_INLINE void count_weight(WeightSums<Vec>& sums, Vec weight) {
  const Mask is_present = weight > 0;
  sums.count += is_present ? broadcast(1) : Vec{};
  sums.weight_sum += weight;
  raise_to(sums.weight_max, weight);
  lower_to(sums.weight_min, is_present ? weight : broadcast(infinity));
}

// `constant` is a copy of the column to shift by. If TakesRoots, `roots` still holds the weights: the square
// roots are then taken here, where the other work hides them.
template <bool Shifts, bool TakesRoots, int Width>
FASTWLS_INLINE void weigh_columns(const Tile& tile, Index first, Vec* roots, const Vec* constant,
                                  const double* multiples, const double* dither, double* sizes) {
  const Index count = tile.height / lanes, stride = tile.stride / lanes;
  Vec* column = vector_column(tile, first);
  Vec size[Width], multiple[Width] = {};
  double scale[Width];
  FASTWLS_UNROLL
  for (int c = 0; c < Width; ++c) {
    scale[c] = dither ? dither[(first + c) % dither_period] : 1;
    size[c] = broadcast(sizes[first + c]);
    if (Shifts) multiple[c] = broadcast(-multiples[first + c]);
  }
  for (Index i = 0; i < count; ++i) {
    const Vec factor = TakesRoots ? roots[i] = root(roots[i]) : roots[i], base = Shifts ? constant[i] : Vec{};
    FASTWLS_UNROLL
    for (int c = 0; c < Width; ++c) {
      const Vec value = column[c * stride + i];
      raise_to(size[c], magnitude(value));
      column[c * stride + i] =
          (Shifts ? exact_multiply_add(multiple[c], base, value) : value) * (factor * scale[c]);
    }
  }
  FASTWLS_UNROLL
  for (int c = 0; c < Width; ++c) sizes[first + c] = largest(size[c]);
}

FASTWLS_INLINE void weigh(const Tile& tile, WeightSums<double>& sums, double* sizes,
                          const Shift<double>& shift, const double* dither) {
  const Index count = tile.height / lanes;
  const Vec* weights = vector_column(tile, tile.columns);
  Vec *roots = vector_column(tile, tile.columns + 1), *constant = vector_column(tile, tile.columns + 2);
  const Vec* source = shift.constant < 0 ? weights : vector_column(tile, shift.constant);
  WeightSums<Vec> part{Vec{}, Vec{}, broadcast(sums.weight_max), broadcast(sums.weight_min), Vec{}};
  for (Index i = 0; i < count; ++i) {
    roots[i] = weights[i], constant[i] = source[i];
    count_weight(part, weights[i]);
  }
  sums.count += total(part.count), sums.weight_sum += total(part.weight_sum);
  sums.weight_max = largest(part.weight_max), sums.weight_min = -largest(-part.weight_min);

  const auto strips = [&]<bool TakesRoots>(Index begin, Index end) {
    in_strips<4>(begin, end, [&]<int Width>(Index first) {
      if (shift.constant < 0)
        return weigh_columns<false, TakesRoots, Width>(tile, first, roots, nullptr, nullptr, dither, sizes);
      weigh_columns<true, TakesRoots, Width>(tile, first, roots, constant, shift.multiples, dither, sizes);
    });
  };
  const bool are_ones = sums.weight_max == 1 && sums.weight_min == 1;
  for (Index i = 0; tile.columns == 0 && i < count; ++i) roots[i] = root(roots[i]);
  const Index leading = are_ones ? 0 : lesser(4, tile.columns);
  strips.template operator()<true>(0, leading);
  strips.template operator()<false>(leading, tile.columns);
}

void sum_magnitudes(const Tile& tile, Index p, Index response, const Shift<double>& shift, const double* coef,
                    double* sums) {
  const Index count = tile.height / lanes;
  const Vec *weights = vector_column(tile, tile.columns),
            *source = vector_column(tile, greater(shift.constant, 0));
  Vec *reach = vector_column(tile, tile.columns + 1), *constant = vector_column(tile, tile.columns + 2);
  for (Index i = 0; i < count; ++i) constant[i] = source[i], reach[i] = Vec{};
  for (Index j = 0; j <= p; ++j) {
    const Index place = j < p ? j : p + response;
    const Vec multiple = broadcast(shift.constant < 0 ? 0 : -shift.multiples[place]),
              factor = broadcast(j < p ? magnitude(coef[j]) : 1);
    Vec* column = vector_column(tile, place);
    for (Index i = 0; i < count; ++i) {
      const Vec size = magnitude(exact_multiply_add(multiple, constant[i], column[i]));
      reach[i] = multiply_add(size, factor, reach[i]), column[i] = size * weights[i];
    }
  }
  in_strips<4>(0, p, [&]<int Width>(Index first) {
    Vec plain[Width] = {}, reached[Width] = {};
    for (Index i = 0; i < count; ++i) {
      FASTWLS_UNROLL
      for (int c = 0; c < Width; ++c) {
        const Vec size = vector_column(tile, first + c)[i];
        plain[c] += size, reached[c] = multiply_add(size, reach[i], reached[c]);
      }
    }
    for (int c = 0; c < Width; ++c)
      sums[first + c] += total(plain[c]), sums[p + first + c] += total(reached[c]);
  });
}

// Sums the exponents and multiplies the fractions, so that one logarithm serves many rows. Reads the
// roots that weigh() has left, which are never denormal.
double sum_log_weights(const Tile& tile) {
  const Vec* roots = vector_column(tile, tile.columns + 1);
  double sum = 0;
  for (Index start = 0, count = tile.height / lanes; start < count; start += 64) {
    Vec fractions = broadcast(1);
    Mask exponents{};
    for (Index i = start; i < lesser(count, start + 64); ++i) {
      const Mask bits = Mask(roots[i] > 0 ? roots[i] : broadcast(1));
      exponents += (bits >> 52) - 1023;
      fractions *= Vec((bits & 0xf'ffff'ffff'ffff) | Mask(broadcast(1)));
    }
    const double product = across_lanes<1>(&fractions, [](Vec a, Vec b) { return a * b; })[0];
    sum += __builtin_log2(product) + total(__builtin_convertvector(exponents, Vec));
  }
  return 2 * 0.6931471805599453 * sum;
}

}  // namespace
}  // namespace fastwls
