// The rank rule: columns are independent when each, unweighted and of unit length, lies further from the span
// of the others than the tolerance of the type that stored it.
#pragma once

#include <cmath>

#include "factor/tsqr.hpp"

namespace fastwls {

// A largest independent set of columns, and how it makes the rest. With every column scaled to unit
// length, column order[rank + d] is the sum over i of relation[d][i] times column order[i]. A column
// that takes no part in a relation has an exact zero there.
struct Basis {
  Index rank;
  Indices order;
  Matrix unit;       // the unit columns, as rows, in the coordinates of a factor
  Vector length;     // of each column before that scaling; 1 for a zero column
  Vector magnitude;  // of each unit column before the source's origin was subtracted; otherwise 1
  Matrix relation;
  Matrix relation_error;  // a bound on the rounding error of each entry
  bool certain;           // the unweighted rows were read, or could not have changed the verdict

  std::span<const Index> independent() const { return {order.data(), static_cast<std::size_t>(rank)}; }
};

using ColumnSet = Buffer<bool>;

// Columns in `ignored`, which may be empty, count as zero.
Basis find_basis(const RowSource& source, const ReducedRows& factor, const ColumnSet& ignored = {});

// The columns of `factor` at unit length, with no verdict yet.
Basis measure_columns(const RowSource& source, const ReducedRows& factor, const ColumnSet& ignored);

// The factor of the independent columns and all the responses.
QrFactor reduce(const ReducedRows& factor, const Basis& basis);

// The factor's columns as the rows of a matrix, each scaled to unit length. Writes the lengths.
Matrix unit_columns(const ReducedRows& factor, Vector& length);

// Writes a basis of the null space to columns rank to p - 1 of `inverse`, with exact zeros for the
// coefficients that are estimable.
void write_null_space(const Basis& basis, Matrix& inverse);

// A sum in a null vector, or zero if it is only what is left of `terms` that cancel.
inline double unless_cancelled(double sum, double terms) {
  return std::abs(sum) > tuning::cancelled_sum * terms ? sum : 0;
}

}  // namespace fastwls
