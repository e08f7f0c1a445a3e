// NumPy's default cut-off grows with the rows and depends on the columns' units and the weights, so it can
// cut what is real. This decides when the rank rule stands in for it.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rank/basis.hpp"

namespace fastwls {

// What the responses have shown of one design. They are solved in blocks, but share one rank.
struct Evidence {
  Index responses = 1;       // in all the blocks
  bool embedded = false;     // a complex problem in real form, with each side doubled
  ColumnSet real_columns{};  // tiny, but explaining some response
  bool cut_matters = false;  // NumPy's answer fits some response clearly worse
  Index findings = 0;        // how often those two have changed
  bool cut_tiny_column = false;
};

// NumPy's answer, and how it came about.
struct Truncation {
  const Solution& solution;
  const Vector& singular;
  const Vector& length;  // of the columns, in the units of `singular`
  double cutoff;
  bool unit_columns;
};

// Returns the columns to solve for, or nothing if NumPy's answer is as good.
std::optional<Basis> overrule(const RowSource& source, const ReducedRows& factor, const Truncation& numpy,
                              Evidence& evidence);

inline Index count_above(const Vector& singular, double cutoff) {
  return std::ranges::count_if(singular, [&](double value) { return value > cutoff * singular[0]; });
}

}  // namespace fastwls
