// Relations among sparse columns of whole numbers, such as dummies, proved from the Gram matrix alone.
#pragma once

#include "factor/gram_matrix.hpp"
#include "rank/plain_relations.hpp"

namespace fastwls {

// Returns true only if every relation holds exactly, which spares check_relations its pass. `gram` is that of
// the sparse `rows` under `shift`, with no penalty, and is in range.
bool gram_proves_relations(const Rows& rows, const GramMatrix& gram, const ChangeOfBasis& shift,
                           const PlainRelations& relations);

}  // namespace fastwls
