// With alpha = W (y - X b), the minimiser has ridge[j] b[j] = x_j'alpha. Eliminating the "dual" columns P by
// that, and keeping the "primal" ones U, which have little or no penalty, leaves
//
//   K alpha + U a = y,   U'alpha = ridge_U a,   with K = W^-1 + P ridge_P^-1 P'.
//
// This is kriging, so the reciprocals of weights and penalties are called variances. K is factored in
// doubles, and the two residuals come from the original rows in double-double. docs/numerics.md derives the
// bound.
#pragma once

#include <optional>
#include <vector>

#include "accuracy/analysis.hpp"
#include "rows/panels.hpp"
#include "support/double_double.hpp"

namespace fastwls {

struct DoubleDouble {
  double high = 0, low = 0;

  DoubleDouble operator-() const { return {-high, -low}; }
  DoubleDouble operator*(DoubleDouble other) const {
    const double product = high * other.high;
    return {product, std::fma(high, other.high, -product) + (high * other.low + low * other.high)};
  }
};

static inline DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
  add_double_double(b.high, b.low, a.high, a.low);
  return b;
}

using DoubleDoubles = std::vector<DoubleDouble>;

// The system above, with the objective scaled so that the variances which matter are near 1.
struct DualSystem {
  DualSystem(const Panels& panels, const double* ridge);

  // Writes `factor` times the column, with the pivot row subtracted from the others. That change of variables
  // takes any common offset of the rows out of K's condition number.
  void difference(const double* __restrict column, double factor, double* __restrict out) const {
    const double origin = column[pivot];
    for (Index i = 0; i < n; ++i) out[i] = (column[i] - origin) * factor;
    out[pivot] = origin * factor;
  }
  // Rows [first, first + count) of the Z with Z'Z = K after that change: p for the columns, then n for W^-1.
  void write_root(Index first, Index count, double* out, Index stride) const;

  const Panels& data;
  Index n, p, pivot;
  Vector size;
  DoubleDoubles noise, prior;  // the variances of the rows, and of the columns; zero for a primal one
  std::vector<Index> primal;   // in order
  std::vector<double> penalty;
  double prior_sum = 0, prior_most = 0;  // of prior * size^2
};

// A triangle R whose R'R is a matrix of the system to within `defect`: |I - R^-T (that matrix) R^-1|.
struct Preconditioner {
  explicit Preconditioner(const QrFactor& factor) : analysis(factor), sensitivity(analysis.sensitivity2) {
    for (Index j = 0; j < sensitivity.size(); ++j) {
      sensitivity[j] = std::sqrt(sensitivity[j]);
      condition += sensitivity[j] * std::sqrt(analysis.length2[j]);
    }
  }
  // The relative error of a product with R^-1.
  double product_error() const {
    return static_cast<double>(sensitivity.size() + 2) * unit_roundoff * condition;
  }

  Analysis analysis;
  Vector sensitivity;
  double condition = 0;  // the sum of sensitivity * length
  double defect = 0;
};

// Of root'root. `error` is what the columns of `root` are already off by, relative to their lengths.
Preconditioner by_householder(const Matrix& root, double error);
// Of K.
Preconditioner by_householder(const DualSystem& system);
std::optional<Preconditioner> by_cholesky(const DualSystem& system);

}  // namespace fastwls
