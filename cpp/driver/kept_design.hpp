// A design with its weights and penalty, ready for responses that come one at a time.
#pragma once

#include "driver/kept_factor.hpp"
#include "driver/options.hpp"

namespace fastwls {

class KeptDesign {
 public:
  // What the arguments point to must outlive this, unchanged. The rows have no intercept and drop nothing,
  // and their responses are ignored. A sparse design must be CSR of doubles. Throws InvalidValue.
  KeptDesign(const Rows& rows, const Penalty& penalty);

  const Rows& rows() const { return rows_; }
  Index rank() const { return rank_; }
  Index nobs() const { return nobs_; }

  // Writes p coefficients for each column of y, and returns how many responses had to be solved afresh. Any
  // number of threads may call it at once. Throws InvalidValue.
  Index solve(const View& y, Index responses, double* coef) const;

 private:
  Rows rows_;
  SolveOptions options_;
  Index rank_ = 0, nobs_ = 0;
  std::unique_ptr<KeptFactor> factor_;  // may be null
};

}  // namespace fastwls
