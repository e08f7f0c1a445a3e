// The dependences of ordinary data, found from the Gram matrix in hand: a level that does not occur, a column
// that is constant, a full set of dummies. Their relations have whole entries once the columns are shifted. A
// Gram matrix is too coarse to prove one, but it can guess it, and a pass over the rows then checks it
// exactly.
#pragma once

#include <optional>
#include <vector>

#include "accuracy/solution.hpp"
#include "rank/basis.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

struct PlainRelations {
  std::vector<Index> dependent;  // in order
  Matrix null_vectors;           // a row for each, in the caller's columns, with 1 in its own
  Index empty = 0;               // how many are just columns of zeros

  bool includes(Index column) const { return std::ranges::binary_search(dependent, column); }
};

// `factor` is of the shifted columns, with a row of zeros for each suspect. This puts 1 on their diagonals,
// so that their coefficients come out as zero. Returns nothing unless every relation looks plain, or if
// there are too many to check on these `rows`.
std::optional<PlainRelations> guess_relations(QrFactor& factor, const ChangeOfBasis& shift, const Rows& rows);

// Remakes the dependent columns of `whole` from the others, without the rounding of the Gram matrix.
void impose(const PlainRelations& relations, ReducedRows& whole);

// Whether they hold, by the rank rule. `whole` is of the caller's columns.
enum class Holding { not_at_all, within_tolerance, exactly };
Holding check_relations(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations);

// Sets the minimum norm by projecting the null vectors out, at a cost of p for each pair of them. That is for
// relations that hold exactly, among columns in similar units. Returns false if the units are too unlike.
bool project_out(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations,
                 Solution& solution);

Basis basis_from(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations);

}  // namespace fastwls
