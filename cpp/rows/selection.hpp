// The check that a Selection's indices name rows that exist.
#pragma once

#include <algorithm>

#include "support/errors.hpp"
#include "support/threads.hpp"
#include "support/view.hpp"
#include "tuning.hpp"

namespace fastwls {

// Throws InvalidValue unless each row that is taken exists, whatever its weight.
inline void require_taken_rows(const Rows& rows) {
  if (!rows.x.taken) return;
  const Selection taken = *rows.x.taken;
  for (Index first = 0; first < rows.count; first += tuning::checked_indices) {
    if (first > 0) check_interrupt();
    bool exist = true;
    for (Index i = first, end = std::min(rows.count, first + tuning::checked_indices); i < end; ++i)
      exist &= is_in_range(taken, given_index(taken, i));
    if (!exist) throw InvalidValue();
  }
}

}  // namespace fastwls
