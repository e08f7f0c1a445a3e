// One response to a kept design. The lanes run along the projector's rows, which are read once and in order.
// No sum is longer than in responses.hpp, so its bound holds.
#pragma once

#include "kernel/responses.hpp"

namespace fastwls {
namespace {

// Vectors of sums that leave a few registers for the operands.
constexpr int most_projected_vectors = 13;

// Adds values . rows to (high, low), for Width vectors of columns. Lanes beyond a row's end take in the next
// row, and are never used. The memory from `ahead` on is prefetched at the same pace.
template <int Width, bool Prefetches>
FASTWLS_INLINE void add_projection(const double* rows, Index stride, const double* values, Index terms,
                                   const double* ahead, double* high, double* low) {
  constexpr int ways = Width < 3 ? 4 : Width < 7 ? 2 : 1;  // so that no sum waits for the one before
  Vec sum[ways][Width] = {};
  const auto add_row = [&](Index k, Vec* into) __attribute__((always_inline)) {
    const Vec value = broadcast(values[k]);
    FASTWLS_UNROLL
    for (int v = 0; v < Width; ++v) {
      if (Prefetches && v * lanes % max_lanes == 0) __builtin_prefetch(ahead + (k * Width + v) * lanes, 0, 2);
      into[v] = multiply_add(load<Vec>(rows + k * stride + v * lanes), value, into[v]);
    }
  };
  Index k = 0;
  for (; k + ways <= terms; k += ways) {
    FASTWLS_UNROLL
    for (int way = 0; way < ways; ++way) add_row(k + way, sum[way]);
  }
  for (; ways > 1 && k < terms; ++k) add_row(k, sum[0]);
  FASTWLS_UNROLL
  for (int v = 0; v < Width; ++v) {
    FASTWLS_UNROLL
    for (int way = 1; way < ways; ++way) sum[0][v] += sum[way][v];
    Vec joined, error;
    two_sum(load<Vec>(high + v * lanes), sum[0][v], joined, error);
    store(high + v * lanes, joined), store(low + v * lanes, load<Vec>(low + v * lanes) + error);
  }
}

// Adds P'y' for the `count` rows from `first` on, whose y' is `values`.
void project_rows(const SharedDesign& design, Index first, Index count, const double* values, double* high,
                  double* low) {
  constexpr Index block = tuning::response_block_rows;
  const Index p = design.columns, width = ceil_div(p, lanes);
  const double* rows = design.projector + first * p;
  if (width <= most_projected_vectors) {
    return with_width<most_projected_vectors>(width, [&]<int Width>() {
      for (Index top = 0; top < count; top += block)
        add_projection<Width, false>(rows + top * p, p, values + top, lesser(block, count - top), nullptr,
                                     high, low);
    });
  }
  // Strips of a block jump about in memory, which the processor's prefetcher cannot follow.
  const Index strip = ceil_div(width, ceil_div(width, most_projected_vectors));
  for (Index top = 0; top < count; top += block) {
    const Index terms = lesser(block, count - top),
                next = first + top + terms < design.rows ? top + terms : top;
    for (Index left = 0; left < p; left += strip * lanes) {
      with_width<most_projected_vectors>(lesser(strip, width - left / lanes), [&]<int Width>() {
        add_projection<Width, true>(rows + top * p + left, p, values + top, terms,
                                    rows + next * p + left * terms, high + left, low + left);
      });
    }
  }
}

void project_one(const SharedDesign& design, const View& y, Index begin, Index end, double* high) {
  constexpr Index height = tuning::response_block_rows * lanes;
  const Index p = design.columns;
  double* low = high + projection_size(p);
  Vec values[tuning::response_block_rows];
  const Tile tile{reinterpret_cast<double*>(values), height, 1, height, height, nullptr, 0, false};
  const bool is_shifted = design.constant >= 0;
  if (is_shifted) gather_run(y, design.anchor, 1, target_in(tile, 0, 1));
  const double multiple = is_shifted ? values[0][0] / design.constant_values[design.anchor] : 0;

  Pair squares{};
  Vec most{};
  for (Index first = begin; first < end; first += height) {
    const Index count = lesser(height, end - first);
    gather_run(y, first, count, target_in(tile, 0, 1));
    Vec own_squares{};
    const auto shift = [&](Index i, Vec weights) __attribute__((always_inline)) {
      Vec value = weights > 0 ? values[i] : Vec{};
      most = larger(magnitude(value), most);
      if (is_shifted)
        value = exact_multiply_add(broadcast(-multiple),
                                   load<Vec>(design.constant_values + first + i * lanes), value);
      values[i] = value, own_squares += value * weights * value;
    };
    const double* weights = design.weights + first;
    const Index whole = count / lanes;
    for (Index i = 0; i < whole; ++i) shift(i, load<Vec>(weights + i * lanes));
    if (count % lanes)
      shift(whole,
            lane_numbers() < static_cast<double>(count % lanes) ? load<Vec>(weights + whole * lanes) : Vec{});
    squares = squares + Pair{own_squares, Vec{}};
    project_rows(design, first, count, tile.data, high, low);
  }
  high[p] = total(rounded(squares)), low[p] = 0, high[p + 1] = largest(most), high[p + 2] = multiple;
}

void solve_projected(const SharedDesign& design, double* sums, const Results& results, Index member) {
  double* low = sums + projection_size(design.columns);
  for (Index j = 0; j <= design.columns; ++j) sums[j] += low[j];
  ProjectedResponses<double> one(design, sums, sums[design.columns + 2], low);
  one.solve();
  one.write(one.certify(results.detail), 1, results, member, 0);
}

}  // namespace
}  // namespace fastwls
