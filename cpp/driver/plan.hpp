// The one place that decides which paths may try a problem. It goes by shapes and options alone, never by
// values, strides or the thread count. A path that it allows may still decline a member that it cannot
// certify, which then goes to the next; docs/architecture.md draws the order.
#pragma once

#include "driver/options.hpp"

namespace fastwls {

enum class Arrangement { single, stack, groups, windows };

struct Workload {
  const Rows& rows;  // of one member, with all the responses that share its design
  const SolveOptions& options;
  Detail detail;
  Arrangement arrangement = Arrangement::single;
  Index members = 1;
};

class Plan {
 public:
  // With no shortcut, as for a factor whose rows are not in memory.
  Plan() = default;
  explicit Plan(const Workload& work);

  bool allows(Path path) const { return paths_ >> static_cast<int>(path) & 1; }

 private:
  unsigned paths_ = 0;
};

}  // namespace fastwls
