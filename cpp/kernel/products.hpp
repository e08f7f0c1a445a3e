// Matrix products on a packed tile. BLAS would need a scaled copy of the data, and cannot run on workers.
#pragma once

#include "kernel/qr_update.hpp"

namespace fastwls {
namespace {

// The block of sums, and a row of operands, fill the registers.
constexpr int block_long = registers == 32 ? 6 : 4, block_short = registers == 32 ? 4 : 3;

// Spreads the prefetching of one run of memory over the steps of a loop. A burst would stall, since a core
// has room for only a few misses at a time.
class Prefetcher {
 public:
  // `idle` is any address that is already cached.
  FASTWLS_INLINE Prefetcher(const Upcoming& upcoming, Index steps, const void* idle)
      : next_(static_cast<const char*>(idle)) {
    if (upcoming.pieces == 0 || upcoming.stride != upcoming.bytes) return;
    next_ = upcoming.data, bytes_ = ceil_div(upcoming.pieces * upcoming.bytes, steps);
  }
  FASTWLS_INLINE void step() { __builtin_prefetch(next_), next_ += bytes_; }

 private:
  const char* next_;
  Index bytes_ = 0;
};

struct NoPrefetch {
  FASTWLS_INLINE void step() {}
};

template <int Tall, int Wide, class Ahead>
FASTWLS_INLINE void dot_block(const Vec* left, const Vec* right, Index count, Index stride,
                              Vec (&sum)[Tall][Wide], Ahead&& ahead) {
  auto own = ahead;  // which can stay in registers
  for (Index k = 0; k < count; ++k) {
    own.step();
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
  ahead = own;
}

// out[j] += the total of sums[j]
template <int Count>
FASTWLS_INLINE void add_totals(const Vec* sums, double* out) {
  if constexpr (Count >= lanes) {
    store(out, load<Vec>(out) + totals<lanes>(sums));
    add_totals<Count - lanes>(sums + lanes, out + lanes);
  } else if constexpr (Count > 0) {
    const Vec all = totals<Count>(sums);
    FASTWLS_UNROLL
    for (int j = 0; j < Count; ++j) out[j] += all[j];
  }
}

template <int Tall, int Wide, class Ahead>
FASTWLS_INLINE void cross_block(const Vec* left, const Vec* right, Index count, Index stride, double* gram,
                                Index gram_stride, Ahead&& ahead) {
  Vec sum[Tall][Wide] = {};
  dot_block(left, right, count, stride, sum, ahead);
  FASTWLS_UNROLL
  for (int i = 0; i < Tall; ++i) add_totals<Wide>(sum[i], gram + i * gram_stride);
}

template <int Side, int Row = 0>
FASTWLS_INLINE void add_triangle(const Vec (&sum)[Side][Side], double* gram, Index gram_stride) {
  add_totals<Side - Row>(sum[Row] + Row, gram + Row * gram_stride + Row);
  if constexpr (Row + 1 < Side) add_triangle<Side, Row + 1>(sum, gram, gram_stride);
}

// The block on the diagonal, of which only half is needed.
template <int Side, class Ahead>
FASTWLS_INLINE void cross_triangle(const Vec* columns, Index count, Index stride, double* gram,
                                   Index gram_stride, Ahead&& ahead) {
  Vec sum[Side][Side] = {};
  for (Index k = 0; k < count; ++k) {
    ahead.step();
    Vec operand[Side];
    FASTWLS_UNROLL
    for (int j = 0; j < Side; ++j) {
      operand[j] = columns[j * stride + k];
      keep_in_register(operand[j]);
      FASTWLS_UNROLL
      for (int i = 0; i <= j; ++i) sum[i][j] = multiply_add(operand[i], operand[j], sum[i][j]);
    }
  }
  add_triangle(sum, gram, gram_stride);
}

// Columns [top, bottom) stay in the second-level cache while each strip of the others, in the first level,
// meets them all. The narrow strip comes first, where it has the least to do.
void cross(const Tile& tile, Index top, Index bottom, double* gram, Index gram_stride, Upcoming upcoming) {
  const Index count = tile.height / lanes, stride = tile.stride / lanes;
  const Index narrow = (bottom - top - 1) % block_long + 1;
  Index blocks = 1;
  for (Index j = top + narrow; upcoming.pieces && j < bottom; j += block_long)
    blocks += 1 + ceil_div(j - top, block_short);
  Prefetcher ahead(upcoming, blocks * count, tile.data);

  const auto above = [&]<int Wide>(Index j) {
    for (Index i = top, end = lesser(j, bottom), tall; i < end; i += tall) {
      tall = ceil_div(end - i, ceil_div(end - i, block_short));  // even shares, since a thin block is slow
      with_width<block_short>(tall, [&]<int Tall>() {
        cross_block<Tall, Wide>(vector_column(tile, i), vector_column(tile, j), count, stride,
                                gram + i * gram_stride + j, gram_stride, ahead);
      });
    }
  };
  const auto triangle = [&]<int Side>(Index j) {
    cross_triangle<Side>(vector_column(tile, j), count, stride, gram + j * gram_stride + j, gram_stride,
                         ahead);
  };
  in_strips<block_long>(top, top + narrow, triangle);
  for (Index j = top + narrow; j < bottom; j += block_long) {
    above.template operator()<block_long>(j);
    triangle.template operator()<block_long>(j);
  }
  in_strips<block_long>(bottom, tile.columns, above);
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
