// The second stage: iterative refinement with residuals in double-double.
#pragma once

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

class Refinement {
 public:
  // `factor` is the subproblem's own. `contraction` bounds |I - R^-T X'WX R^-1|, the factor by which a step
  // shrinks the error.
  Refinement(const RowSource& source, const Subproblem& problem, const ReducedRows& factor,
             const Analysis& analysis, double contraction)
      : source_(source), problem_(problem), factor_(factor), analysis_(analysis), contraction_(contraction) {}

  // Improves the `pending` responses of `solution`, and returns those that it could not certify. A
  // covariance is neither improved nor judged.
  Indices improve(Solution& solution, Indices pending, Detail detail) const;

 private:
  // What one step found of one response, before it moved the coefficients.
  struct Step {
    double squares;  // r'W r
    double h2;       // |h|^2
    double reach;
  };
  Indices step(Solution& solution, const Indices& pending, Detail detail) const;
  bool settle(const Step& step, Index response, Solution& solution, Detail detail) const;

  const RowSource& source_;
  const Subproblem problem_;
  const ReducedRows& factor_;
  const Analysis& analysis_;
  const double contraction_;
};

}  // namespace fastwls
