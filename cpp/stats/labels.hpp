// Group and cluster labels: numbering them by first appearance, without sorting.
#pragma once

#include <vector>

#include "support/view.hpp"

namespace fastwls {

// Labels are `count` keys of `words` 64-bit words each, equal when their bits are. Writes each one's number
// to `codes`, and returns the position at which each number first appears.
std::vector<Index> number_labels(const std::uint64_t* keys, Index count, Index words, Index* codes);

// Whether all the present rows that share a code, which is below `count`, share a cluster too.
bool is_nested(const Index* codes, Index count, const Index* clusters, const bool* is_present, Index rows);

// Labels as numbers below `count`, which is at most the number of rows. A group or a window has few of
// everyone's labels, so its own are numbered afresh.
class CompactLabels {
 public:
  // Borrows `labels` if they serve as they are.
  CompactLabels(const Index* labels, Index rows);
  CompactLabels(const CompactLabels&) = delete;

  const Index* codes;
  Index count;

 private:
  std::vector<Index> renumbered_;
};

}  // namespace fastwls
