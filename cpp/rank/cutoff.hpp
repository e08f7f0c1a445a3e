// Rank as NumPy decides it: by a cut-off on the singular values of sqrt(W) X.
#pragma once

#include <optional>

#include "rank/overrule.hpp"

namespace fastwls {

struct Cutoff {
  // Relative to the largest singular value. If absent it is NumPy's default, which may be overruled.
  std::optional<double> rcond;
  bool unit_columns = false;   // decide, and measure the norm, with the columns scaled to unit length
  double* singular = nullptr;  // if not null, receives the leading singular values; the caller zeroes it
  mutable Evidence evidence{};
};

// With neither of these, the problem is to be solved whole.
struct Verdict {
  std::optional<Solution> truncated{};
  std::optional<Basis> basis{};
};

// `analysis` is null for fewer rows than columns. `is_singular` insists on truncation.
Verdict apply_cutoff(const RowSource& source, const ReducedRows& factor, const Analysis* analysis,
                     const Cutoff& cutoff, bool with_cov_factor, bool is_singular);

}  // namespace fastwls
