#include "factor/dense.hpp"

#include <cmath>
#include <numeric>

#include "kernel/error_bound.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

// Shapes that fill the registers of Kernel::add_product.
constexpr Index strip_columns = 48, block_rows = 24, substitution_rows = 12;
// Finished rows that are subtracted at a time. Each lies on a page of its own, and few pages stay at hand.
constexpr Index slab_rows = 48;
using tuning::tiny_squares;

// Columns [left, right) of R^-1, by back substitution. They are built side by side in one run of memory,
// since each row of the whole matrix lies on a page of its own.
void invert_strip(Triangle r, Index left, Index right, Matrix& inverse) {
  const Index width = right - left;
  Workspace work(right * strip_columns);
  const auto row = [&](Index i) { return work.data() + i * strip_columns; };
  const auto subtract = [&](Index top, Index rows, Index first, Index last) {
    kernel().add_product(
        {r.data + top * r.stride + first, r.stride, 1, rows, last - first, row(first), strip_columns}, -1,
        width, row(top), strip_columns);
  };
  std::fill(row(0), row(right), 0.0);
  for (Index j = left; j < right; ++j) row(j)[j - left] = 1;
  for (Index bottom = right, top; bottom > 0; bottom = top) {
    top = std::max<Index>(0, bottom - substitution_rows);
    if (bottom < right) subtract(top, bottom - top, bottom, right);
    for (Index i = bottom - 1; i >= top; --i) {
      if (i + 1 < bottom) subtract(i, 1, i + 1, bottom);
      const double reciprocal = 1 / r.data[i * r.stride + i];
      for (Index j = std::max<Index>(i - left, 0); j < width; ++j)
        inverse[i][left + j] = row(i)[j] *= reciprocal;
    }
  }
}

// Each block of rows is built from all those finished before it.
bool factor_by_blocks(double* rows, Index side, Index width, Index stride, const double* floors) {
  const auto subtract = [&](Index top, Index count, Index first, Index left, Index right) {
    const double* done = rows + first * stride;
    kernel().add_product({done + top, 1, stride, count, top - first, done + left, stride}, -1, right - left,
                         rows + top * stride + left, stride);
  };
  Matrix above(side > block_rows ? side : 0, block_rows, uninitialized);  // the block's columns of those rows
  for (Index top = 0; top < side; top += block_rows) {
    const Index bottom = std::min(side, top + block_rows), count = bottom - top;
    for (Index k = 0; k < top; ++k) std::copy_n(rows + k * stride + top, count, above[k]);
    parallel_for(ceil_div(width - top, strip_columns), static_cast<double>(top * block_rows * (width - top)),
                 [&](Index strip) {
                   const Index left = top + strip * strip_columns;
                   for (Index k = 0; k < top; k += slab_rows) {
                     kernel().add_product({above[k], 1, block_rows, count, std::min(slab_rows, top - k),
                                           rows + k * stride + left, stride},
                                          -1, std::min(strip_columns, width - left),
                                          rows + top * stride + left, stride);
                   }
                 });
    for (Index i = top; i < bottom; ++i) {
      double* row = rows + i * stride;
      subtract(i, 1, top, i, width);
      const bool is_skipped = floors && row[i] <= floors[i];
      if (!is_skipped && !(row[i] > 0)) return false;
      const double reciprocal = is_skipped ? 0 : 1 / std::sqrt(row[i]);
      std::fill(row + top, row + i, 0.0);
      for (Index j = i; j < width; ++j) row[j] *= reciprocal;
    }
  }
  return true;
}

// LAPACK's Cholesky stops at the first pivot that vanishes, and never for Ctrl-C. This lets dgemm subtract
// the finished rows from each panel, and then factors the panel as above.
bool factor_by_panels(double* rows, Index side, Index width, const double* floors) {
  Matrix finished(tuning::cholesky_panel_rows, width, uninitialized);
  for (Index top = 0; top < side; top += finished.rows(), check_interrupt()) {
    const Index count = std::min(finished.rows(), side - top), rest = width - top;
    double* panel = rows + top * width + top;
    if (top > 0) {
      lapack::multiply({rows + top, rest, top, width}, false, {rows + top, count, top, width}, true,
                       {finished.data(), rest, count, width});
      for (Index i = 0; i < count; ++i) add_multiple(panel + i * width + i, -1, finished[i] + i, rest - i);
    }
    if (!factor_by_blocks(panel, count, rest, width, floors ? floors + top : nullptr)) return false;
  }
  return true;
}

bool suits_blas(const Matrix& a, bool may_use_blas) {
  return may_use_blas && a.rows() >= tuning::least_blas_vectors;
}

}  // namespace

double dot(const double* a, const double* b, Index count) {
  double sum[4] = {};
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int l = 0; l < 4; ++l) sum[l] += a[i + l] * b[i + l];
  }
  for (; i < count; ++i) sum[0] += a[i] * b[i];
  return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

double length_of(const double* values, Index count) {
  const double squares = dot(values, values, count);
  if (squares > tiny_squares && squares < 1 / tiny_squares) return std::sqrt(squares);
  return std::accumulate(values, values + count, 0.0,
                         [](double a, double b) { return b == 0 ? a : std::hypot(a, b); });
}

double make_reflector(double* x, Index count, double& tau) {
  const double squares = dot(x, x, count);
  tau = 0;
  if (count == 1 || squares < tiny_squares) return x[0];
  const double head = -std::copysign(std::sqrt(squares), x[0]);
  x[0] -= head;
  tau = -1 / (head * x[0]);
  return head;
}

Matrix inverse_of(Triangle r) {
  Matrix inverse(r.side, r.side);
  if (r.side < tuning::blocked_triangle_side) {
    invert(r.side, r.data, r.stride, inverse.data());
    return inverse;
  }
  if (r.side <= tuning::own_triangle_side) {
    parallel_for(ceil_div(r.side, strip_columns), static_cast<double>(r.side * r.side * r.side / 6),
                 [&](Index strip) {
                   const Index right = r.side - strip * strip_columns;
                   invert_strip(r, std::max<Index>(0, right - strip_columns), right, inverse);
                 });
    return inverse;
  }
  for (Index i = 0; i < r.side; ++i) {
    std::copy(r.data + i * r.stride + i, r.data + i * r.stride + r.side, inverse[i] + i);
    if (inverse[i][i] == 0) inverse[i][i] = 0x1p-1000;  // dtrtri would stop and leave R as it was
  }
  lapack::invert_lower(transposed(inverse));
  return inverse;
}

void solve_rows(Triangle r, Matrix& rows) {
  if (r.side > tuning::narrow_columns && rows.rows() >= tuning::least_blas_vectors) {
    return lapack::solve_lower({const_cast<double*>(r.data), r.side, r.side, r.stride}, true,
                               transposed(rows));
  }
  for (Index c = 0; c < rows.rows(); ++c) back_substitute(r.side, r.data, r.stride, rows[c]);
}

bool factor_definite(double* rows, Index side, Index width, const double* floors) {
  return side <= tuning::own_triangle_side ? factor_by_blocks(rows, side, width, width, floors)
                                           : factor_by_panels(rows, side, width, floors);
}

Matrix product(const Matrix& a, MatrixView b, bool may_use_blas) {
  Matrix result(a.rows(), b.columns);
  if (suits_blas(a, may_use_blas)) {
    lapack::multiply(transposed(b), false, transposed(a), false, transposed(result));
    return result;
  }
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.columns(); ++k) add_multiple(result[i], a[i][k], b[k], b.columns);
  }
  return result;
}

Matrix product_with_transpose(const Matrix& a, MatrixView b, bool may_use_blas) {
  Matrix result(a.rows(), b.rows, uninitialized);
  if (suits_blas(a, may_use_blas)) {
    lapack::multiply(transposed(b), true, transposed(a), false, transposed(result));
    return result;
  }
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < b.rows; ++j) result[i][j] = dot(a[i], b[j], a.columns());
  }
  return result;
}

void solve_definite(Matrix& a, Matrix& rows, bool may_use_blas) {
  const Index side = a.rows();
  if (may_use_blas && side >= tuning::least_blas_side)
    return lapack::solve_square(transposed(a), transposed(rows));
  // a = L U needs no pivoting. Then z' L U = t'.
  for (Index j = 0; j < side; ++j) {
    for (Index i = j + 1; i < side; ++i) {
      a[i][j] /= a[j][j];
      add_multiple(a[i] + j + 1, -a[i][j], a[j] + j + 1, side - j - 1);
    }
  }
  for (Index c = 0; c < rows.rows(); ++c) {
    double* z = rows[c];
    for (Index j = 0; j < side; ++j) add_multiple(z + j + 1, -(z[j] /= a[j][j]), a[j] + j + 1, side - j - 1);
    for (Index j = side - 1; j > 0; --j) add_multiple(z, -z[j], a[j], j);
  }
}

Indices factor_pivoted(Matrix& columns) {
  const Index p = columns.rows(), height = columns.columns();
  Indices order(p, uninitialized);
  if (p > tuning::narrow_columns) {
    lapack::factor_pivoted(transposed(columns), order.data());
    return order;
  }
  std::iota(order.begin(), order.end(), 0);
  for (Index j = 0; j < std::min(p, height); ++j) {
    const Index count = height - j;
    Index best = j;
    double most = 0;
    for (Index c = j; c < p; ++c) {
      if (const double squares = dot(columns[c] + j, columns[c] + j, count); squares > most)
        best = c, most = squares;
    }
    if (most < tiny_squares) break;
    if (best != j) std::swap_ranges(columns[j], columns[j] + height, columns[best]);
    std::swap(order[j], order[best]);
    double* reflector = columns[j] + j;
    double tau;
    const double diagonal = make_reflector(reflector, count, tau);
    for (Index c = j + 1; c < p; ++c)
      add_multiple(columns[c] + j, -tau * dot(reflector, columns[c] + j, count), reflector, count);
    reflector[0] = diagonal;
  }
  return order;
}

}  // namespace fastwls
