// The normal equations of the independent levels, once the units are eliminated. Each unit adds
// sum(w_i e_i e_i') - c c' / W to this Schur complement S, with c = sum(w_i e_i) and W = sum(w_i). As the
// anchor is the heaviest row, that cancels by at most the number of the unit's rows, whatever the weights.
#pragma once

#include <memory>

#include "stats/absorb_panel.hpp"

namespace fastwls {

class Complement {
 public:
  enum class Purpose { solving, leverage };

  // Factors S in doubles, or in double-double if those cannot serve. Throws std::invalid_argument if neither
  // can. Borrows the arguments.
  static std::unique_ptr<Complement> factor(const Panel& panel, const Indices& independent, Purpose purpose);
  virtual ~Complement() = default;

  // Returns S^-1 (high + low). All have a row for each level; `low` may be empty.
  virtual Matrix solve(const Matrix& high, const Matrix& low) const = 0;
  // Writes the leverage of each present row in the regression on the dummies alone, and returns a bound on
  // their errors. Destroys the factor.
  virtual double write_leverage(double* leverage) = 0;
};

}  // namespace fastwls
