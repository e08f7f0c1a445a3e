// What R^-1 says of a triangular factor: how errors in the data reach the coefficients.
#pragma once

#include "factor/qr_factor.hpp"
#include "kernel/error_bound.hpp"

namespace fastwls {

struct Analysis {
  explicit Analysis(const QrFactor& factor, const Precision& precision = {})
      : inverse(inverse_of(factor.triangle())),
        size(factor.width(), uninitialized),
        length2(factor.columns(), uninitialized),
        sensitivity2(factor.columns(), uninitialized) {
    const RowStatistics& rows = factor.statistics;
    for (Index j = 0; j < factor.width(); ++j) size[j] = rows.scaled_size(j);
    const auto found = conditioning_of(factor.columns(), factor.row(0), factor.width(), inverse.data(),
                                       size.data(), length2.data(), sensitivity2.data());
    amplification = found.amplification;
    condition = found.condition;
    full_rank = proves_full_rank(amplification, rows.count, rows.scaled_weight(rows.weight_max), precision);
  }

  // For any F with F F' = inverse(X'WX), of rows that need no scaling.
  Analysis(Matrix cov_factor, const ReducedRows& whole, const Precision& precision)
      : inverse(std::move(cov_factor)),
        size(whole.statistics.sizes),
        length2(whole.column_lengths()),
        sensitivity2(whole.columns(), uninitialized),
        amplification(0),
        condition(0) {
    const RowStatistics& rows = whole.statistics;
    for (Index j = 0; j < whole.columns(); ++j) {
      length2[j] *= length2[j], sensitivity2[j] = dot(inverse[j], inverse[j], whole.columns());
      amplification = larger(amplification, std::sqrt(sensitivity2[j]) * size[j]);
      condition += sensitivity2[j] * length2[j];
    }
    condition = std::sqrt(condition);
    full_rank = proves_full_rank(amplification, rows.count, rows.weight_max, precision);
  }

  // kernel/error_bound.hpp defines the terms.
  Matrix inverse;
  Vector size, length2, sensitivity2;
  double amplification, condition;
  bool full_rank;  // proven; false says nothing
};

}  // namespace fastwls
