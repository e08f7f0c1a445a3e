// The Gram matrix of a sparse design, at a cost that follows its entries. gram.hpp is the way in.
#pragma once

#include "factor/gram_matrix.hpp"
#include "rows/change_of_basis.hpp"

namespace fastwls {

// Throws InvalidValue, also at a value that is not finite.
GramMatrix form_sparse_gram(const Rows& rows, const ChangeOfBasis& change);

// The longest chain of additions behind one of its entries.
Index sparse_gram_additions(const Rows& rows);

}  // namespace fastwls
