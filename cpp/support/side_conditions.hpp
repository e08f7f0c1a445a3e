// What a problem has besides its rows: penalties, bounds and equalities. Plain aggregates, as in view.hpp.
#pragma once

#include "support/view.hpp"

namespace fastwls {

// Numbers that the members of a batch may or may not share. Null if there are none.
struct MemberValues {
  const double* data = nullptr;
  Index step = 0;    // from one set to the next; zero if there is only one
  Index repeat = 1;  // successive members that share a set
};

static constexpr const double* of_member(const MemberValues& values, Index member) {
  return values.step ? values.data + member / values.repeat * values.step : values.data;
}

// Adds sum(ridge * b^2) + |matrix b|^2 to the objective.
struct Penalty {
  MemberValues ridge;              // p each
  const double* matrix = nullptr;  // rows x p, row-major
  Index rows = 0;
};

static constexpr bool is_given(const Penalty& penalty) { return penalty.ridge.data || penalty.rows > 0; }

static constexpr Penalty of_member(const Penalty& penalty, Index member) {
  return {{of_member(penalty.ridge, member)}, penalty.matrix, penalty.rows};
}

// low <= b <= high, and matrix b == target. Responses that share a design must share the matrix.
struct Constraints {
  MemberValues low, high;       // p each, and both or neither
  MemberValues matrix, target;  // rows x p and rows each
  Index rows = 0;
  double epsilon = double_epsilon;  // of the coarser type that stored those two
};

static constexpr bool is_given(const Constraints& constraints) {
  return constraints.low.data || constraints.rows > 0;
}

}  // namespace fastwls
