// What takes another pass over the rows of one response: residuals and leverage, or a sandwich.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// How to solve again in multiprecision, where doubles cannot describe the rows.
struct Escalation {
  // For each column, the bits by which a few outlying rows exceed the rest; empty if there are no such rows.
  // Eliminating those columns first keeps the outliers from cancelling in a sandwich.
  Indices excess_bits;
};

// Writes the per-row arrays of `results`, or its sandwich, for this member. Returns what more they need, if
// anything, as when rounding hides whether a leverage is 1. A solution that `is_final` always serves.
std::optional<Escalation> describe_rows(const RowSource& source, const ReducedRows& factor,
                                        const Solution& solution, const Results& results, Index member,
                                        bool is_final);

// Marks all of the member's rows as absent.
void clear_rows(const Rows& rows, const Results& results, Index member);

}  // namespace fastwls
