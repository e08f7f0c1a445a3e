// How far a step's end is from the constrained minimiser, by the optimality conditions. docs/numerics.md
// derives it. All the distances here are lengths of a change in the weighted fitted values.
#pragma once

#include "constrain/exchange.hpp"

namespace fastwls {

struct Distance {
  double noise;    // of an entry of the gradient, over its column's length
  double on_face;  // from the minimiser on the face
  double whole;    // from the minimiser in the region
  double amplification;
  // Whether the coefficients that are free, or nearly so, cannot be shown to be independent. `whole` then
  // allows only for the bounds of the free.
  bool is_tied;
  Buffer<bool> is_held;  // for each coefficient, whether it is surely at its bound
};

class Certificate {
 public:
  Certificate(const Curvature& curvature, MatrixView equalities, const Precision& precision, Index responses)
      : curvature_(curvature), equalities_(equalities), wider_(curvature, equalities, precision, responses) {}

  // The step's face must be sound.
  Distance measure(const Correction& problem, const Step& step, const Places& places);

 private:
  const Curvature& curvature_;
  const MatrixView equalities_;
  Faces wider_;
};

}  // namespace fastwls
