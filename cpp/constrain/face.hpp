// The problem on one face of the region: some coefficients are free, and the equalities hold.
//
// With C the equalities on the free columns, each row scaled to the columns' lengths, R'R = G + C'C. That is
// definite wherever the minimiser is unique, and has the same minimiser. With V = R^-T C' and S'S = V'V, the
// step for a gradient g and a slack s = d - C b is
//
//   R^-1 (h - V k),    where h = R^-T g and k = (S'S)^-1 (V'h - s),
//
// and the multipliers change by k + s.
#pragma once

#include <memory>
#include <vector>

#include "constrain/curvature.hpp"

namespace fastwls {

// How errors reach the coefficients of a face.
struct FaceConditioning {
  bool is_sound;              // the rest is first-order, and the columns are independent
  double condition;           // of R, as in kernel/error_bound.hpp
  double equality_condition;  // the Frobenius norm of S^-1
  double amplification;       // the largest sensitivity[j] * size[j]
  double gradient_gain;       // their sum
  Vector sensitivity;         // of each of the caller's coefficients; zero unless it is free
};

class Face {
 public:
  // `equalities` are for the shifted columns. Both must outlive this.
  Face(const Curvature& curvature, MatrixView equalities, const Precision& precision);

  // Frees these columns, which are in order. Returns false if they are singular.
  bool select(std::span<const Index> columns);
  Index size() const { return size_; }

  // Writes the free entries of `step`, and the multipliers' change. An equality that the free columns cannot
  // move, and whose slack exceeds its `tolerance`, gets a huge multiplier, which shows whom to free.
  void solve(const double* gradient, const double* slack, const double* tolerance, double* step,
             double* multipliers) const;

  const FaceConditioning& conditioning();
  // Whether an equality that has free coefficients depends, among those, on the others.
  bool has_stuck_among_free() const;
  // What equality i was multiplied by.
  double scale(Index i) const { return scales_[i]; }
  // For a face on which all are free, after conditioning(): F with F F' the covariance of the shifted
  // coefficients.
  Matrix cov_factor() const;

 private:
  // values := R^-T values
  void divide_by_transpose(double* values) const;

  void scale_equalities();
  void factor_equalities();
  // k := (S'S)^-1 k over the equalities that the face can move. Returns the parts of k that the others keep.
  Vector solve_equalities(Vector& k) const;
  bool are_stuck_redundant() const;
  std::span<const Index> free() const { return {free_.data(), static_cast<std::size_t>(size_)}; }

  const Curvature& curvature_;
  const MatrixView equalities_;
  const Precision& precision_;
  const Index p_, m_;

  Indices free_;
  Index size_ = -1;
  bool is_definite_ = false, is_analysed_ = false;
  Buffer<double, 256> r_;
  Vector reciprocals_, scales_;  // the first of R's diagonal
  Matrix rows_, v_, s_;          // C and V', each with a row for each equality, and S
  Buffer<bool> is_stuck_;
  Matrix inverse_;
  FaceConditioning conditioning_;
};

// Keeps the faces that have been factored, since many responses to a narrow design meet the same few.
class Faces {
 public:
  Faces(const Curvature& curvature, MatrixView equalities, const Precision& precision, Index responses);

  // Null if the columns are singular. It lasts until the next call.
  Face* with_free(std::span<const Index> columns);

 private:
  const Curvature& curvature_;
  const MatrixView equalities_;
  const Precision& precision_;
  std::optional<Face> only_;
  std::vector<std::unique_ptr<Face>> kept_;  // by a hash of the columns
};

}  // namespace fastwls
