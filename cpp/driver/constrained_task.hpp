// What the stages of a constrained problem share: each response's region, and the writing of its answer.
#pragma once

#include "constrain/active_set.hpp"
#include "driver/options.hpp"

namespace fastwls {

class ConstrainedTask {
 public:
  ConstrainedTask(const Rows& data, const SolveOptions& given, const Slot& into);
  ConstrainedTask(const ConstrainedTask&) = delete;

  // Takes what the first pass found. Leaves out redundant equalities, and answers each response that has too
  // few rows or empty bounds. The others are then pending.
  void learn(const RowStatistics& statistics);
  bool has_learnt() const { return count_ >= 0; }
  bool is_pending(Index response) const { return slot.results.rank[member_of(slot, response)] == unsolved; }

  // In the caller's units, with the independent equalities.
  Region region(Index response) const;
  bool is_bounded(Index column) const;
  // The part of its terms by which an equality may be off before it is contradicted.
  double contradiction_tolerance() const;
  RowSource source_of(const Rows& some) const;
  Slot slot_of(Index response) const { return {slot.results, member_of(slot, response), 1}; }

  // Each of these answers a response. The iterate and the curvature may be of that response alone.
  void write(Index response, const Iterate& iterate, const Curvature& curvature, Path path, Index rank) const;
  // Returns false, and leaves it pending, unless the covariance and any per-row results are certified too.
  bool write_with_covariance(Index response, const Iterate& iterate, const Curvature& curvature, Face& face,
                             const RowSource& source, Path path) const;
  void write_contradiction(Index response) const;

  // For an answer that has been written: replaces it if it breaks an equality, redundant or not, and gives
  // the coefficients that they determine no variance.
  void check_equalities(Index response) const;

  const Rows& rows;
  const SolveOptions& options;
  const Slot& slot;

 private:
  Region given_region(Index response) const;

  const Index p_;
  Index count_ = -1;
  Vector sizes_, no_low_, no_high_;
  Matrix matrix_, targets_;  // of the independent equalities, if some are not
  bool has_redundant_ = false;
};

}  // namespace fastwls
