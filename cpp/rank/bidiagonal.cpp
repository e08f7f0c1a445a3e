// LAPACK spends most of an SVD reducing the matrix to bidiagonal form, reading it twice and updating it
// once for each pair of reflectors. lstsq needs a QR as well, so to keep up with NumPy on square matrices
// it makes one pass a step, and leaves LAPACK the bidiagonal problem.
//
// Step k reflects from the left, A -= u t' with t = tau A'u, and then from the right, A -= z v' with
// z proportional to A v. The pass first applies the previous step's two updates to a column, then finds
// its entry of t, and so of row k. Since v is that row but for its first entry, the same pass can
// accumulate w = A * row, from which z follows.
#include "rank/bidiagonal.hpp"

#include <cmath>

#include "factor/dense.hpp"
#include "kernel/kernel.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

// A pass is split by its width alone, so that the thread count cannot change the sums.
constexpr Index most_parts = 8;

bool suits_one_pass(const Matrix& columns) {
  const Index side = columns.rows();
  return side == columns.columns() &&
         (side <= tuning::kernel_columns ||
          (side >= tuning::least_long_bidiagonal && side <= tuning::own_bidiagonal_side));
}

struct Bidiagonal {
  // Applies the left reflectors to the rows of `sides`. Row k of `columns` is left holding right reflector
  // k, with its tau on the diagonal.
  Bidiagonal(Matrix& columns, Matrix& sides) : diagonal(columns.rows()), upper(columns.rows()) {
    const Index side = columns.rows(), stride = tile_stride(round_up(side, max_lanes));
    double most = 0;
    for (Index j = 0; j < side; ++j) most = std::max(most, length_of(columns[j], side));
    const double unit = std::ldexp(1.0, most > 0 ? std::max(std::ilogb(most), -1000) : 0), shrink = 1 / unit;
    Workspace storage(area(side + 5 + most_parts, stride));
    double *a = storage.data(), *spare = a + side * stride;
    std::fill_n(spare, 5 * stride, 0.0);
    for (Index j = 0; j < side; ++j) {
      std::fill(
          std::transform(columns[j], columns[j] + side, a + j * stride, [=](double x) { return x * shrink; }),
          a + (j + 1) * stride, 0.0);
    }

    TwoSidedStep step{a,
                      side,
                      stride,
                      0,
                      0,
                      spare,
                      spare + stride,
                      spare + 2 * stride,
                      spare + 3 * stride,
                      spare + 4 * stride};
    auto& [matrix, n, lead, k, tau, u, old_u, z, t, v] = step;
    double* const w = spare + 5 * stride;
    for (; k < side; ++k) {
      std::swap(u, old_u);
      std::fill(u + std::max<Index>(0, k - 2), u + k, 0.0);
      for (Index i = k; i < side; ++i) u[i] = a[k * stride + i] - t[k] * old_u[i] - v[k] * z[i];
      diagonal[k] = unit * make_reflector(u + k, side - k, tau);
      for (Index c = 0; c < sides.rows(); ++c)
        add_multiple(sides[c] + k, -tau * dot(u + k, sides[c] + k, side - k), u + k, side - k);
      const Index next = k + 1, rest = side - next;
      if (rest == 0) break;
      const Index parts = rest < tuning::split_sweep_columns     ? 1
                          : rest < tuning::least_long_bidiagonal ? most_parts / 2
                                                                 : most_parts,
                  share = round_up(ceil_div(rest, parts), 8);
      parallel_for(parts, 8.0 * static_cast<double>(rest * rest), [&](Index part) {
        kernel().two_sided_sweep(step, next + part * share, std::min(side, next + (part + 1) * share),
                                 w + part * stride);
      });
      for (Index part = 1; part < parts; ++part) add_multiple(w + next, 1, w + part * stride + next, rest);

      double right_tau;
      const double along_u = dot(v + next, t + next, rest), head = make_reflector(v + next, rest, right_tau);
      upper[k] = unit * head;
      z[k] = 0;
      for (Index i = next; i < side; ++i)
        z[i] = right_tau * (w[i] - along_u * u[i] - head * (a[next * stride + i] - t[next] * u[i]));
      columns[k][k] = right_tau;
      std::copy_n(v + next, rest, columns[k] + next);
    }
  }

  Vector diagonal, upper;
};

}  // namespace

Vector singular_values_of(Matrix columns) {
  if (!suits_one_pass(columns)) {
    Vector values(std::min(columns.rows(), columns.columns()), uninitialized);
    lapack::singular_values(transposed(columns), values.data());
    return values;
  }
  Matrix none;
  Bidiagonal reduced(columns, none);
  lapack::bidiagonal_values(columns.rows(), reduced.diagonal.data(), reduced.upper.data());
  return std::move(reduced.diagonal);
}

Index solve_truncated(Matrix columns, Matrix& sides, double cutoff, Vector& singular) {
  // Our reflectors meet the right-hand sides one at a time, which suits only a few.
  if (!suits_one_pass(columns) || sides.rows() > tuning::own_bidiagonal_sides)
    return lapack::solve_truncated(transposed(columns), transposed(sides), cutoff, singular.data());
  const Index side = columns.rows();
  Bidiagonal reduced(columns, sides);
  const Index rank =
      lapack::solve_bidiagonal(reduced.diagonal.data(), reduced.upper.data(), transposed(sides), cutoff);
  singular = std::move(reduced.diagonal);
  for (Index c = 0; c < sides.rows(); ++c) {
    for (Index k = side - 2; k >= 0; --k) {
      const double* v = columns[k] + k + 1;
      add_multiple(sides[c] + k + 1, -columns[k][k] * dot(v, sides[c] + k + 1, side - k - 1), v,
                   side - k - 1);
    }
  }
  return rank;
}

}  // namespace fastwls
