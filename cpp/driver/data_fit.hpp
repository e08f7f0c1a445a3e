// How coefficients that a penalty or constraints have moved fit the data alone.
#pragma once

#include "support/results.hpp"

namespace fastwls {

// Writes each response's residual norm and roundoff, at the coefficients that `slot` holds.
void write_data_fit(const Rows& rows, const Slot& slot);

}  // namespace fastwls
