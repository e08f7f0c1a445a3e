// How coefficients that a penalty or constraints have moved fit the data alone.
#pragma once

#include "support/results.hpp"

namespace fastwls {

// Writes each response's residual norm and roundoff, at the coefficients that `slot` holds.
void write_data_fit(const Rows& rows, const Slot& slot);

// `solve` takes a slot. The norms that it finds have the penalty in them, and are not worth certifying.
template <class Solve>
void with_data_fit(const Rows& rows, const Slot& slot, const Solve& solve) {
  Results results = slot.results;
  if (results.detail == Detail::norms) results.detail = Detail::coefficients;
  solve(Slot{results, slot.first, slot.step, slot.places});
  if (slot.results.detail >= Detail::norms) write_data_fit(rows, slot);
}

}  // namespace fastwls
