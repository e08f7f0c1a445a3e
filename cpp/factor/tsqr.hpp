// Householder QR of tall rows: each chunk is factored a tile at a time, and the chunks' factors are merged.
#pragma once

#include <span>

#include "factor/qr_factor.hpp"
#include "rows/source.hpp"

namespace fastwls {

struct QrOptions {
  bool lapack = false;
  bool unweighted = false;   // give every present row the weight 1
  bool log_weights = false;  // fill in log_weight_sum
  Shift<double> shift{};     // ignored if the data needs scaling
};

// These two throw InvalidValue. The second is for fewer rows than columns, which are their own reduction.
QrFactor tsqr(const Rows& rows, const QrOptions& options);
ReducedRows copy_weighted_rows(const Rows& rows, const QrOptions& options);

// Tells `source` of `data`, the factor of its rows after `shift`, and returns their factor with the ridge.
QrFactor add_penalty(RowSource& source, QrFactor data, const Shift<double>& shift = {});

// Of the design as the caller gave it, before any whitening, with the ridge's rows.
ReducedRows reduce_unweighted(const RowSource& source, Index columns, Index responses);

// The factor of a problem made of these columns of [X Y]. A response cannot become a column of the design.
QrFactor select_columns(const ReducedRows& whole, std::span<const Index> columns,
                        std::span<const Index> responses);

class UnweightedQrPass : public Pass {
 public:
  using Pass::Pass;
  Summary scan(const Rows& rows) const override;
  void merge(Summary& into, const Summary& other) const override;
};

}  // namespace fastwls
