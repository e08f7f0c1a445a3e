// The second rung: iterative refinement with residuals in double-double.
#pragma once

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// Improves the `pending` responses of `solution`, and removes those that it certifies from the list.
// `contraction` bounds |I - R^-T X'WX R^-1|, the factor by which a step shrinks the error.
void refine(const RowSource& source, const Subproblem& problem, const Analysis& analysis, double contraction,
            bool needs_norm, Solution& solution, Indices& pending);

Summary scan_gradient(const Rows& rows, const Request& request);
void merge_gradients(Summary& into, const Summary& other);

// A bound on |y| + |X| |coef| in any row, as Kernel::residual needs.
double reach_of(const Factor& factor, Index response, const double* coef);

}  // namespace fastwls
