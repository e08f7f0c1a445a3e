// The last stage: the normal equations, in as many bits as the weights need.
#pragma once

#include <stdexcept>
#include <vector>

#include "accuracy/big_float.hpp"
#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// The columns that a cut-off accepted are exactly dependent.
struct Singular : std::runtime_error {
  Singular() : std::runtime_error("the columns are exactly dependent") {}
};

// X'WX = U' D U with U unit upper triangular, for columns normalised by powers of two.
class MultiprecisionSystem {
 public:
  // Solves for the listed responses. `extra_bits` is for rows whose sizes differ as weights would. Throws
  // Singular.
  MultiprecisionSystem(const RowSource& source, const Subproblem& problem, const Indices& responses,
                       Index extra_bits = 0);

  // Overwrites those responses' part of `solution`, and its covariance factor if asked.
  void write(Solution& solution, bool with_cov_factor) const;

  // For the unscaled row i of `tile` and the first response: writes its row of sqrt(W) X F and
  // 1 - leverage, and returns the residual in the caller's units.
  double describe_row(const Tile& tile, Index i, double* basis, double& one_minus_leverage) const;

 private:
  BigFloat& at(Index i, Index j) { return system_[i * width_ + j]; }
  const BigFloat& at(Index i, Index j) const { return system_[i * width_ + j]; }
  void eliminate();
  // value / sqrt(D[j]) * 2^shift
  double over_root(const BigFloat& value, Index j, Index shift) const;

  Index p_, width_, range_, limbs_, root_;
  Indices responses_, columns_;  // the latter index the source's [X Y]
  Indices exponent_, offset_;    // of each column: its normalisation, and that less the factor's scaling
  Index root_offset_;
  Vector negligible_;
  // p rows of [U | coefficients] with 1 / D on the diagonal, then each response's residual sum of squares.
  std::vector<BigFloat> system_;
};

}  // namespace fastwls
