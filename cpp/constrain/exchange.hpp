// Block principal pivoting (Judice and Pires): solve on a face, free or fix every coefficient that is on the
// wrong side, and repeat. It takes a few steps where changing one at a time takes hundreds. Nothing is proved
// here; constrain/certificate.hpp judges the answer.
#pragma once

#include "constrain/face.hpp"
#include "constrain/region.hpp"

namespace fastwls {

// The problem for a step from the coefficients in hand, in the shifted columns.
struct Correction {
  Correction(Index p, Index m)
      : gradient(p, uninitialized),
        low(p, uninitialized),
        high(p, uninitialized),
        slack(m, uninitialized),
        slack_terms(m, uninitialized) {}

  Vector gradient;  // X'W r - C' multipliers
  Vector low, high;
  Vector slack, slack_terms;  // d - C b, and |d| + |C| |b|
  double squares;             // r'W r

  // The rounding of all that: y's length if it comes from the Gram matrix, and otherwise 0; the length of the
  // residual's error; and the error of an entry of the gradient, over its column's size.
  double summed_length, residual_error, gradient_error;
  // A multiplier up to this times its column's length may be due to the rounding of the data themselves.
  double blur;
};

struct Step {
  Step(Index p, Index m)
      : coef(p, uninitialized), gradient(p, uninitialized), multipliers(m, uninitialized) {}

  Face* face = nullptr;
  Vector coef, gradient, multipliers;  // the second is what is left after the step
  double curvature;                    // coef' G coef
  double terms;                        // the length of lengths * coef
  double decrease;                     // of the sum of squares, if the multipliers were zero before
};

// How fast the objective falls as the coefficient leaves its place, where that is allowed.
inline double inward(Place place, double gradient) {
  return place == Place::low ? gradient : place == Place::high ? -gradient : std::abs(gradient);
}

// Starts from `places`, and leaves them as `step` found them. Multipliers within `leniency` times
// their columns' lengths count as zero. Returns false at a singular face, or if it does not settle.
bool exchange(const Curvature& curvature, MatrixView equalities, const Correction& problem, double leniency,
              Faces& faces, Places& places, Step& step);

}  // namespace fastwls
