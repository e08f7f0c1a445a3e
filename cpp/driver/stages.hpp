// A full-rank problem, from its Householder factor to a certified answer. Each response stops at the first
// stage whose bound certifies it: back substitution, refinement, multiprecision.
#pragma once

#include "driver/task.hpp"

namespace fastwls {

// `factor` and `analysis` are the subproblem's own. Where the rows cannot be reread, the first stage's answer
// is returned with its bound. Throws Singular.
Solution solve_in_stages(const Task& task, const Subproblem& problem, const QrFactor& factor,
                         const Analysis& analysis);

// A fit is called exact by y's largest value, which a sentinel that the fit meets makes meaningless. Returns
// the bits by which such a value exceeds the others, if the response was called exact and has one; and
// otherwise 0.
Index sentinel_bits(const RowSource& source, const Solution& solution, Index response);

}  // namespace fastwls
