// Many responses to one design, one response to a lane: P'y, the length of y and the error bound, all in
// a single pass over Y.
//
// The projector P comes from R^-1, so it is orthogonal only to about backward error * condition. Solving
// (P'X) b = P'y, with P'X = R + defect as computed, needs no orthogonality: the error in P then acts on the
// residual alone, as the tilt in error_bound.hpp's bound does.
#pragma once

#include "kernel/products.hpp"
#include "kernel/small_solve.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

Index response_workspace(Index p, Index responses) {
  return tile_stride(round_up(responses, max_lanes)) * (tuning::response_block_rows + 2 * (p + 2));
}

// Returns, for each vector of responses, p entries of P'y, then y'Wy, then the largest |y|. As many
// vectors again follow, free for other use.
Vec* sum_responses(const SharedDesign& design, const View& y, Index responses, double* work) {
  const Index p = design.columns, height = round_up(responses, lanes), count = height / lanes;
  // This tile is Y transposed: each of its columns is a row of Y.
  const Tile tile{
      work, tile_stride(round_up(height, max_lanes)), tuning::response_block_rows, height, height, nullptr, 0,
      false};
  Vec *high = vector_column(tile, tuning::response_block_rows), *low = high + count * (p + 2);
  for (Index i = 0; i < 2 * count * (p + 2); ++i) high[i] = Vec{};
  const auto add = [=](Index j, Index i, Vec term) {
    Vec error;
    two_sum(high[i * (p + 2) + j], term, high[i * (p + 2) + j], error);
    low[i * (p + 2) + j] += error;
  };

  for (Index start = 0; start < design.rows; start += tuning::response_block_rows) {
    const Index terms = lesser(tuning::response_block_rows, design.rows - start);
    const double* weights = design.weights + start;
    gather_run({y.data + start * y.row_stride, y.column_stride, y.row_stride, y.element}, 0, responses,
               target_in(tile, 0, terms));
    for (Index k = 0; k < terms; ++k) {
      for (Index i = 0; weights[k] == 0 && i < count; ++i) vector_column(tile, k)[i] = Vec{};
    }
    in_strips<4>(0, count, [&]<int Width>(Index top) {
      Vec squares[Width] = {}, most[Width] = {};
      for (Index k = 0; k < terms; ++k) {
        FASTWLS_UNROLL
        for (int i = 0; i < Width; ++i) {
          const Vec value = vector_column(tile, k)[top + i];
          squares[i] = multiply_add(value * weights[k], value, squares[i]);
          most[i] = larger(magnitude(value), most[i]);
        }
      }
      FASTWLS_UNROLL
      for (int i = 0; i < Width; ++i) {
        add(p, top + i, squares[i]);
        raise_to(high[(top + i) * (p + 2) + p + 1], most[i]);
      }
    });
    // Rows of a wide Y are far apart, which defeats the processor's prefetcher; each sum asks for a few.
    const Index ahead =
        y.column_stride == 8 ? lesser(tuning::response_block_rows, design.rows - start - terms) : 0;
    multiply({design.projector + start * p, 1, p, p, terms, tile.data, tile.stride}, count,
             [&](Index j, Index i, Vec sum) {
               for (Index k = j; k < ahead; k += p)
                 __builtin_prefetch(y.data + (start + terms + k) * y.row_stride + i * lanes * 8, 0, 2);
               add(j, i, sum);
             });
  }
  for (Index i = 0; i < count * (p + 2); ++i) high[i] += low[i];
  return high;
}

void project(const SharedDesign& design, const View& y, Index responses, double* out, Index stride,
             double* work) {
  const Vec* sums = sum_responses(design, y, responses, work);
  for (Index j = 0; j < design.columns; ++j) {
    for (Index c = 0; c < responses; ++c)
      out[j * stride + c] = sums[c / lanes * (design.columns + 2) + j][c % lanes];
  }
}

void solve_responses(const SharedDesign& design, const View& y, Index responses, const Results& results,
                     Index first, Index step, double* work) {
  const Index p = design.columns, count = ceil_div(responses, lanes);
  const bool interpolates = design.present == p;
  Vec *sums = sum_responses(design, y, responses, work), *rough = sums + count * (p + 2);
  for (Index i = 0; i < count; ++i) {
    Vec* coef = sums + i * (p + 2);
    const Vec whole = coef[p], size = coef[p + 1];
    for (Index j = 0; j < p; ++j) rough[j] = coef[j];
    back_substitute(p, design.r, p, rough);
    for (Index j = 0; j < p; ++j) {
      Vec correction{};
      for (Index k = 0; k < p; ++k)
        correction = multiply_add(broadcast(design.defect[j * p + k]), rough[k], correction);
      coef[j] -= correction;
    }
    // The residual's sum of squares comes by subtraction, so it is uncertain by `doubt`.
    const Vec explained = squared_length(p, coef), squares = interpolates ? Vec{} : whole - explained;
    const Vec doubt = 2 * tuning::kernel_backward_error * design.condition * whole;
    back_substitute(p, design.r, p, coef);
    const auto lengths = fit_lengths(p, coef, explained, squares + doubt, design.length2);
    auto bound = qr_error_bound(lengths, promised_scale(p, coef, design.size, lengths.y, design.weight_sum),
                                Conditioning<double>{design.amplification, design.condition},
                                tuning::kernel_backward_error);
    bound.norm = root(squares);
    bound.norm_error = (interpolates ? Vec{} : doubt) == 0 ? Vec{} : doubt / bound.norm;
    const Mask certified = (within(size, tuning::safe_size) | (size == 0)) &
                           escapes_underflow(lengths.y, size) & certifies(bound, results.detail);
    Index member[lanes];
    for (Index l = 0; l < lanes; ++l)
      member[l] = i * lanes + l < responses ? first + (i * lanes + l) * step : -1;
    write_certified(
        SmallSolution<Vec, const double>{coef, design.inverse, design.sensitivity2, lengths, bound}, p,
        broadcast(static_cast<double>(design.present)), design.precision, Path::projection, certified,
        results, member);
  }
}

}  // namespace
}  // namespace fastwls
