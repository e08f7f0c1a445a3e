// The Gram matrix of the weighted rows, and the triangular factor that Cholesky makes of it.
#pragma once

#include <optional>

#include "factor/gram_matrix.hpp"
#include "factor/qr_factor.hpp"
#include "rows/change_of_basis.hpp"
#include "rows/source.hpp"

namespace fastwls {

// These two throw InvalidValue at an invalid weight. The second chooses `shift` itself.
GramMatrix form_gram(const Rows& rows, const ChangeOfBasis& change = {});
GramMatrix form_shifted_gram(const Rows& rows, ChangeOfBasis& shift);

// Of the source's penalty, which it must have. Raises `backward_error` to this matrix's own.
GramMatrix form_penalty_gram(const RowSource& source, const ChangeOfBasis& change, double& backward_error);

// Of those matrices and their Cholesky factors, as kernel/gram_bound.hpp uses it.
double gram_backward_error(const Rows& rows);
// The same, once the weights are known.
GramError gram_error(const Rows& rows, const RowStatistics& statistics);

// Tells `source` of `gram`, that of its rows after `shift`, and adds the penalty to it and to its `error`.
// Returns whether it is in range.
bool add_penalty(RowSource& source, GramMatrix& gram, const ChangeOfBasis& shift, GramError& error);

// Nothing unless the matrix is positive definite. The responses' squares come by subtraction. With
// `skips`, a column that the earlier ones explain almost wholly gets a row of zeros instead.
std::optional<QrFactor> cholesky_factor(const GramMatrix& gram, bool skips = false);

}  // namespace fastwls
