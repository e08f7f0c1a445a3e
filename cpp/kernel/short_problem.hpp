// Cholesky QR of a problem that fits one tile. These are the ordinary steps, compiled together for each
// number of columns: at this size the calls and the loops between them would take most of the time.
#pragma once

#include "kernel/products.hpp"
#include "kernel/sample.hpp"
#include "kernel/small_cholesky.hpp"

namespace fastwls {
namespace {

// The lanes run down the rows, and the last row pads the last vector.
struct Padded {
  Index last, stride;

  FASTWLS_INLINE Index offset(Index i, Index lane) const { return lesser(i * lanes + lane, last) * stride; }
};

// Fills the tile as read() would, or returns false unless these are rows of doubles that are all present.
template <int P>
FASTWLS_INLINE bool read_plain_rows(const Rows& rows, Tile& tile) {
  const auto is_double = [](const View& view) { return view.element == Element::float64; };
  if (P < 2 || is_listed(rows) || rows.intercept || rows.sigma || rows.drop_missing || !is_double(rows.x) ||
      !is_double(rows.y) || !is_double(rows.weights) || rows.x.column_stride != sizeof(double))
    return false;
  tile.height = round_up(rows.count, lanes);
  const Index count = tile.height / lanes, whole = rows.count / lanes;
  const auto read_column = [&](const View& view, Vec* column) {
    Index i = 0;
    for (; view.row_stride == sizeof(double) && i < whole; ++i)
      column[i] = load<Vec>(view.data + i * sizeof(Vec));
    const Padded padded{rows.count - 1, view.row_stride};
    for (; i < count; ++i)
      column[i] = in_lanes<Vec>([&](Index lane) { return load<double>(view.data + padded.offset(i, lane)); });
  };
  Vec* weights = vector_column(tile, P + 1);
  read_column(rows.weights, weights);
  if (!are_ordinary(weights, count)) return false;
  const auto used = static_cast<double>(rows.count - (count - 1) * lanes);
  weights[count - 1] = lane_numbers() < used ? weights[count - 1] : Vec{};
  read_column(rows.y, vector_column(tile, P));
  gather_pairs<double, (P + 1) / 2>(rows.x.data, Padded{rows.count - 1, rows.x.row_stride},
                                    target_in(tile, 0, P));
  return true;
}

template <int P>
FASTWLS_INLINE void solve_tile(const SmallTask& task, const double* units, const double* reciprocals,
                               Index member) {
  constexpr Index q = P + 1, capacity = tuning::gram_rows_per_lane * lanes, stride = tile_stride(capacity);
  alignas(64) double values[stride * (q + extra_tile_columns)];
  Index sources[capacity + max_lanes];
  const Rows& rows = task.rows;
  Tile filled{values, stride, q, capacity, 0, sources, 0, false};
  if (Index cursor = 0; !read_plain_rows<P>(rows, filled) && !read(rows, cursor, rows.count, filled)) return;
  // The compiler can see the shape of this one.
  const Tile tile{values, stride, q, capacity, filled.height, nullptr, 0, false};

  double multiples[q];
  Shift<double> shift{-1, multiples};
  if (!differs_everywhere(tile, P)) {
    const Sample sample(tile, tuning::shift_sample_rows / 2);
    if (shift.constant = sample.constant_column(P); shift.constant >= 0) {
      if (sample.is_graded()) return;
      sample.find_multiples(shift.constant, multiples);
    }
  }

  WeightSums<double> weights{0, 0, 0, infinity, 0};
  double sizes[q] = {}, sums[q * q] = {};
  weigh(tile, weights, sizes, shift, units);
  if (weights.count < static_cast<double>(greater(task.min_rows, 1))) return;
  if constexpr (q <= tuning::widest_triangle) {
    cross_triangle<q>(vectors(values), tile.height / lanes, stride / lanes, sums, q, NoPrefetch{});
  } else {
    cross(tile, 0, q, sums, q, {});
  }

  double triangle[Packed<double>::size(q)], work[SmallCholesky<double, P>::workspace(P)];
  const Packed<double> packed{triangle, q};
  for (Index i = 0; i < q; ++i) {
    for (Index j = i; j < q; ++j) packed[i][j] = sums[i * q + j] * (reciprocals[i] * reciprocals[j]);
  }
  const GramError error =
      with_weights(gram_backward_error(gram_additions(ceil_div(rows.count, lanes), 1, lanes), P),
                   weights.weight_max / weights.weight_min);
  finish_gram<P, double>({weights, sizes, packed, shift, error}, task, {}, Path::cholesky, &member, work);
}

void solve_short(const SmallTask& task, const double* units, const double* reciprocals, Index member) {
  with_width<tuning::unrolled_columns>(task.rows.columns,
                                       [&]<int P>() { solve_tile<P>(task, units, reciprocals, member); });
}

}  // namespace
}  // namespace fastwls
