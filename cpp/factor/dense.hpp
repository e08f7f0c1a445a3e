// Linear algebra on triangles and other small matrices. Each routine turns to LAPACK at the earliest beyond
// narrow_columns, so narrow problems can be solved on worker threads.
#pragma once

#include "lapack/routines.hpp"
#include "support/buffer.hpp"

namespace fastwls {

// A row-major upper triangle.
struct Triangle {
  const double* data;
  Index side, stride;
};

struct MatrixView {
  MatrixView(const double* first, Index row_count, Index column_count, Index row_stride)
      : data(first), rows(row_count), columns(column_count), stride(row_stride) {}
  MatrixView(const Matrix& a) : MatrixView(a.data(), a.rows(), a.columns(), a.columns()) {}
  const double* operator[](Index row) const { return data + row * stride; }

  const double* data;
  Index rows, columns, stride;
};

// The same memory read as column-major, which is the transpose.
inline lapack::Block transposed(MatrixView a) {
  return {const_cast<double*>(a.data), a.columns, a.rows, a.stride};
}

inline void add_multiple(double* __restrict target, double factor, const double* __restrict source,
                         Index count) {
  for (Index i = 0; i < count; ++i) target[i] += factor * source[i];
}

double dot(const double* a, const double* b, Index count);
// Safe from overflow and underflow.
double length_of(const double* values, Index count);

// Turns x into the u of a reflector I - tau u u', and returns the one entry that it leaves of x.
double make_reflector(double* x, Index count, double& tau);

Matrix inverse_of(Triangle r);
// Overwrites each row z with R^-1 z.
void solve_rows(Triangle r, Matrix& rows);

// Overwrites the row-major upper trapezoid [G B], of `side` rows, with [R R^-T B], where R'R = G. Returns
// false if G is not positive definite. If `floors` is given, a row whose pivot is at most its floor becomes
// zero instead.
bool factor_definite(double* rows, Index side, Index width, const double* floors = nullptr);

// a b and a b'. `may_use_blas` is for callers that are never workers.
Matrix product(const Matrix& a, MatrixView b, bool may_use_blas);
Matrix product_with_transpose(const Matrix& a, MatrixView b, bool may_use_blas);

// Overwrites each row t with the z that has z' a = t'. Destroys a, which must be a positive definite
// matrix with scaled rows.
void solve_definite(Matrix& a, Matrix& rows, bool may_use_blas);

// Column-pivoted QR of the matrix whose columns are the rows of `columns`: row j then starts with column j
// of R. Returns the original position of each.
Indices factor_pivoted(Matrix& columns);

}  // namespace fastwls
