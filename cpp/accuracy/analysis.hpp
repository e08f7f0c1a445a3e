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
    full_rank = proves_full_rank(found, rows.count, rows.scaled_weight(rows.weight_max), precision);
  }

  // kernel/error_bound.hpp defines the terms.
  Matrix inverse;
  Vector size, length2, sensitivity2;
  double amplification, condition;
  bool full_rank;  // proven; false says nothing
};

}  // namespace fastwls
