// Matrix products on a packed tile. BLAS would need a scaled copy of the data, and cannot run on workers.
#pragma once

#include "kernel/qr_update.hpp"

namespace fastwls {
namespace {

// The block of sums, and a row of operands, fill the registers.
constexpr int block_long = registers == 32 ? 6 : 4, block_short = registers == 32 ? 4 : 3;

template <int Tall, int Wide>
FASTWLS_INLINE void dot_block(const Vec* left, const Vec* right, Index count, Index stride,
                              Vec (&sum)[Tall][Wide]) {
  for (Index k = 0; k < count; ++k) {
    Vec operand[Tall];
    FASTWLS_UNROLL
    for (int i = 0; i < Tall; ++i) operand[i] = left[i * stride + k];
    FASTWLS_UNROLL
    for (int j = 0; j < Wide; ++j) {
      Vec value = right[j * stride + k];
      keep_in_register(value);
      FASTWLS_UNROLL
      for (int i = 0; i < Tall; ++i) sum[i][j] = multiply_add(operand[i], value, sum[i][j]);
    }
  }
}

template <int Tall, int Wide>
FASTWLS_INLINE void cross_block(const Vec* left, const Vec* right, Index count, Index stride, double* gram,
                                Index gram_stride) {
  Vec sum[Tall][Wide] = {};
  dot_block(left, right, count, stride, sum);
  FASTWLS_UNROLL
  for (int i = 0; i < Tall; ++i) {
    double dots[Wide + lanes];
    store_dots<Wide>(sum[i], dots);
    FASTWLS_UNROLL
    for (int j = 0; j < Wide; ++j) gram[i * gram_stride + j] += dots[j];
  }
}

// Columns [top, bottom) stay in the second-level cache while each strip of the others, in the first
// level, meets them all.
void cross(const Tile& tile, Index top, Index bottom, double* gram, Index gram_stride) {
  const Index count = tile.height / lanes, stride = tile.stride / lanes;
  in_strips<block_long>(top, tile.columns, [&]<int Wide>(Index j) {
    in_strips<block_short>(top, lesser(bottom, j + Wide), [&]<int Tall>(Index i) {
      cross_block<Tall, Wide>(vector_column(tile, i), vector_column(tile, j), count, stride,
                              gram + i * gram_stride + j, gram_stride);
    });
  });
}

// Hands emit(i, v, sum) the sum over k of a[i, k] times vector v of b's row k.
template <class Emit>
FASTWLS_INLINE void multiply(const Product& product, Index count, const Emit& emit) {
  in_strips<block_short>(0, count, [&]<int Tall>(Index top) {
    in_strips<block_long>(0, product.rows, [&]<int Wide>(Index first) {
      const double *source = product.b + top * lanes, *factors = product.a + first * product.a_row_stride;
      const Index down = product.a_row_stride, across = product.a_column_stride, stride = product.b_stride;
      Vec sum[Wide][Tall] = {};
      for (Index k = 0, terms = product.depth; k < terms; ++k) {
        Vec operand[Tall];
        FASTWLS_UNROLL
        for (int v = 0; v < Tall; ++v) operand[v] = load<Vec>(source + k * stride + v * lanes);
        FASTWLS_UNROLL
        for (int i = 0; i < Wide; ++i) {
          const Vec factor = broadcast(factors[k * across + i * down]);
          FASTWLS_UNROLL
          for (int v = 0; v < Tall; ++v) sum[i][v] = multiply_add(operand[v], factor, sum[i][v]);
        }
      }
      FASTWLS_UNROLL
      for (int i = 0; i < Wide; ++i) {
        FASTWLS_UNROLL
        for (int v = 0; v < Tall; ++v) emit(first + i, top + v, sum[i][v]);
      }
    });
  });
}

void add_product(const Product& product, double sign, Index columns, double* c, Index stride) {
  multiply(product, columns / lanes, [=](Index i, Index v, Vec sum) {
    double* target = c + i * stride + v * lanes;
    store(target, multiply_add(broadcast(sign), sum, load<Vec>(target)));
  });
  const Index rest = columns % lanes;
  if (rest == 0) return;
  if (columns > lanes) {  // one more vector, which overlaps the last
    Product last = product;
    last.b += columns - lanes;
    return multiply(last, 1, [=](Index i, Index, Vec sum) {
      double* target = c + i * stride + columns - lanes;
      store(target,
            load<Vec>(target) + (lane_numbers() < static_cast<double>(lanes - rest) ? Vec{} : sign * sum));
    });
  }
  for (Index i = 0; i < product.rows; ++i) {
    for (Index j = 0; j < columns; ++j) {
      double sum = 0;
      for (Index k = 0; k < product.depth; ++k)
        sum += product.a[i * product.a_row_stride + k * product.a_column_stride] *
               product.b[k * product.b_stride + j];
      c[i * stride + j] += sign * sum;
    }
  }
}

}  // namespace
}  // namespace fastwls
