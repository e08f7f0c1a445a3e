// The check that a Selection's indices name rows that exist.
#pragma once

#include <algorithm>
#include <cstring>

#include "support/errors.hpp"
#include "support/threads.hpp"
#include "support/view.hpp"
#include "tuning.hpp"

namespace fastwls {

// Whether `count` indices, `stride` bytes apart, are all in [-limit, limit). Sign bits stand in for
// comparisons, which baseline vectors lack.
template <class Integer>
[[gnu::always_inline]] inline bool are_in_range(const char* data, Index stride, Index count,
                                                std::uint64_t limit) {
  std::uint64_t signs = 0;
  for (Index i = 0; i < count; ++i) {
    Integer given;
    std::memcpy(&given, data + i * stride, sizeof given);
    const auto index = static_cast<std::uint64_t>(Index{given});
    signs |= (index + limit) | (limit - 1 - index);
  }
  return signs >> 63 == 0;
}

// Throws InvalidValue unless each row that is taken exists, whatever its weight.
inline void require_taken_rows(const Rows& rows) {
  if (!rows.x.taken) return;
  const Selection taken = *rows.x.taken;
  for (Index first = 0; first < rows.count; first += tuning::checked_indices) {
    if (first > 0) check_interrupt();
    const auto check = [&]<class Integer>(Integer) {
      const char* data = taken.data + first * taken.stride;
      const Index count = std::min(rows.count - first, tuning::checked_indices), size = sizeof(Integer);
      return taken.stride == size ? are_in_range<Integer>(data, size, count, taken.limit)
                                  : are_in_range<Integer>(data, taken.stride, count, taken.limit);
    };
    if (!(taken.is_long ? check(std::int64_t{}) : check(std::int32_t{}))) throw InvalidValue();
  }
}

}  // namespace fastwls
