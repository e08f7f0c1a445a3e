// Iterative refinement of a constrained problem. Each round solves the problem for a correction, bounds and
// all, so its errors are in proportion to that correction. The first round can take its gradient from the
// Gram matrix; the others take it from the rows, in double-double.
#pragma once

#include "accuracy/gradient.hpp"
#include "constrain/certificate.hpp"
#include "kernel/error_bound.hpp"

namespace fastwls {

enum class Outcome {
  certified,
  unsure,  // another round may do
  tied,    // optimal to within the data's rounding, but perhaps not the only such point
  failed,  // this curvature will not do
};

// One response's coefficients, in scaled units.
struct Iterate {
  Iterate(Index response_number, const Region& allowed)
      : response(response_number),
        region(allowed),
        coef(allowed.columns()),
        low(allowed.columns()),
        multipliers(2 * allowed.equalities()),
        places(allowed.columns()) {}

  Index response;
  Region region;
  Vector coef, low;    // a double-double. Once it is certified or tied, coef is in the region
  Vector multipliers;  // high parts, then low parts
  Places places;

  Outcome outcome = Outcome::unsure;
  ErrorBound<double> bound{};
  Buffer<bool> is_held;    // if tied
  int rounds = 0;          // from the rows
  bool is_strict = false;  // whether even multipliers within the blur are followed
};

class ActiveSet {
 public:
  // `equalities` is the matrix of every iterate's region. All the arguments must outlive this.
  ActiveSet(const RowSource& source, const Curvature& curvature, MatrixView equalities, Detail detail);

  // The first round, for a new iterate. `gram` is the curvature's.
  void start(const GramMatrix& gram, Iterate& iterate);
  // Runs rounds until none of them is unsure. They are in the order of their responses.
  void refine(std::span<Iterate> iterates);

  // That of the latest round.
  Face& face() { return *step_.face; }

 private:
  Summary scan(const GradientPass& pass, Index first) const;
  void localise(const Iterate& iterate);
  void read_gradient(const GradientPass& pass, const Summary& sums, Index trial, const Iterate& iterate);
  void advance(Iterate& iterate);
  void take_step(Iterate& iterate) const;
  bool meets_stuck_equalities(const Iterate& iterate);
  bool settle(const Distance& distance, Iterate& iterate);
  void bound_norm(const Distance& distance, double decrease, Iterate& iterate) const;

  const RowSource& source_;
  const Curvature& curvature_;
  const Index p_, m_;
  const Detail detail_;
  const Matrix shifted_equalities_;
  Faces faces_;
  Certificate certificate_;
  Correction problem_;
  Step step_;
  bool is_exact_fit_ = false;
};

}  // namespace fastwls
