// Rows made from other rows or from a matrix, without copying.
#pragma once

#include <initializer_list>

#include "support/view.hpp"

namespace fastwls {

inline Index width_of(const Rows& rows) { return rows.columns + rows.responses; }

// The rows of a row-major matrix, with unit weights.
inline Rows rows_of(const double* matrix, Index count, Index columns, Index responses) {
  const Index width = columns + responses;
  Rows rows{};
  rows.x = view_of(matrix, width, 1), rows.y = view_of(matrix + columns, width, 1), rows.weights = all_ones();
  rows.count = count, rows.columns = columns, rows.responses = responses;
  return rows;
}

// The transpose of a row-major matrix, with unit weights and no response.
inline Rows columns_of(const double* matrix, Index rows, Index columns, Index stride) {
  Rows transposed = rows_of(matrix, columns, 0, 0);
  transposed.x = view_of(matrix, 1, stride);
  transposed.columns = rows;
  return transposed;
}

inline Rows some_responses(Rows rows, Index first, Index count) {
  rows.y.data += first * rows.y.column_stride;
  rows.responses = count;
  return rows;
}

// These two are for rows without an `order`.
inline Rows some_rows(Rows rows, Index first, Index count) {
  for (View* view : {&rows.x, &rows.y, &rows.weights}) view->data += first * view->row_stride;
  rows.sparse.first_row += first * rows.sparse.row_step;
  rows.count = count;
  return rows;
}

inline Rows every_nth_row(Rows rows, Index step) {
  for (View* view : {&rows.x, &rows.y, &rows.weights}) view->row_stride *= step;
  rows.sparse.row_step *= step;
  rows.count /= step;
  return rows;
}

}  // namespace fastwls
