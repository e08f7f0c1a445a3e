// Recursive least squares on dependent columns: a level that has yet to occur, or a full set of dummies.
// While the new rows obey the relations among the earlier ones, only the independent columns need updating,
// and a fixed map takes their coefficients to the minimum norm.
#pragma once

#include "driver/recursive.hpp"
#include "rank/minimum_norm.hpp"

namespace fastwls {

class DeficientRecursiveSolver {
 public:
  // Nothing if the rank is full, or if the relations hold only roughly.
  static std::optional<DeficientRecursiveSolver> follow(const Stream& earlier, bool intercept,
                                                        const Precision& precision);

  Index rank() const { return map_.independent().size(); }
  // As RecursiveSolver's, with no ridge. Once a row has broken a relation, `solve` returns false.
  void add(const double* x, const double* y, double weight);
  bool solve(double tolerance, double* coef);

 private:
  DeficientRecursiveSolver(RecursiveSolver basic, MinimumNormMap map, Matrix null_vectors, bool intercept);

  RecursiveSolver basic_;  // of the independent columns
  MinimumNormMap map_;
  Matrix null_vectors_;  // as rows, over the model's columns
  bool intercept_, relations_hold_ = true;
};

}  // namespace fastwls
