// The last stage under bounds: the descent in multiprecision, on the exact Gram matrix. Equalities are rows
// so heavy that they hold to far more digits than a double has, or as nearly as the bounds allow.
#pragma once

#include "constrain/region.hpp"
#include "rows/source.hpp"

namespace fastwls {

// `source` has one response, and holds the equalities as ordinary rows. `rows` describes it with all those.
// `coef`, in the caller's units, is where to start and then the answer. Returns which coefficients a bound
// holds, with a multiplier that is not zero.
Buffer<bool> minimise_exactly(const RowSource& source, const RowStatistics& rows, const Region& region,
                              double* coef);

}  // namespace fastwls
