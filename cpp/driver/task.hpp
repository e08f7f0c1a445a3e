#pragma once

#include "driver/plan.hpp"

namespace fastwls {

// One problem on its way through the driver. Per-row results go straight to `slot`, if it asks for them.
struct Task {
  const RowSource& source;
  const SolveOptions& options;
  Plan plan;
  const Slot& slot;

  Detail detail() const { return slot.results.detail; }
  bool wants_covariance() const { return detail() >= Detail::covariance; }
  // Per-row results alone need only the first `rank` columns of the covariance factor.
  bool wants_null_space() const {
    return wants_covariance() && (detail() != Detail::influence || slot.results.cov_factor);
  }
};

}  // namespace fastwls
