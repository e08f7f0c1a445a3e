// Group and cluster labels: numbering them by first appearance and summing over them, without sorting.
#pragma once

#include <vector>

#include "support/view.hpp"

namespace fastwls {

// Labels are `count` keys of `words` 64-bit words each, equal when their bits are. Writes each one's number
// to `codes`, and returns the position at which each number first appears.
std::vector<Index> number_labels(const std::uint64_t* keys, Index count, Index words, Index* codes);

// For each member m and column j: sums[m, j, codes[m, i]] += values[m, j, i] * factors[m, i], skipping
// negative codes.
struct LabelledSum {
  Index members, columns, rows, labels;
  const double *values, *factors;
  const Index* codes;
};
void sum_by_label(const LabelledSum& terms, double* sums);

}  // namespace fastwls
