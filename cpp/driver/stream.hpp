// Rows that arrive in parts, each factored once and then merged with the others.
#pragma once

#include <optional>

#include "accuracy/solution.hpp"
#include "rows/source.hpp"

namespace fastwls {

// A regression among the columns of a Stream.
struct StreamModel {
  bool intercept;
  bool with_x;   // otherwise the constant, if any, is the only column
  bool of_ones;  // each response is replaced by the constant
};

class Stream {
 public:
  // `rows` has an intercept. Throws InvalidValue.
  explicit Stream(const Rows& rows);
  // Throws std::invalid_argument if the parts do not belong together.
  Stream(QrFactor factor, Vector origin, std::optional<QrFactor> unweighted);

  // Of sqrt(W) ([1 X Y] - origin). Measuring from near the mean keeps the digits of time stamps and the like.
  const QrFactor& factor() const { return factor_; }
  // Empty if the data or the weights need scaling.
  const Vector& origin() const { return origin_; }
  // The same under equal weights. It is held only where the weights are too unequal for `factor` to stand in.
  const std::optional<QrFactor>& unweighted() const { return unweighted_; }

  void merge(Stream other);
  Stream with_response(Index response) const;
  // The same rows under equal weights, as nearly as that is known.
  Stream without_weights() const;

  // `precision` and `ridge` have an entry for each of X's columns and of the model's, in that order. Returns
  // a bound on the error in the promise's measure, which with `remote` meets the promise.
  double solve(const StreamModel& model, const double* ridge, const Precision& precision,
               const RowSource::Remote* remote, const Results& results) const;

 private:
  struct Solved;
  Solved solve_columns(std::span<const Index> columns, const StreamModel& model, const double* ridge,
                       const Precision& precision, const RowSource::Remote* remote,
                       const Results& wanted) const;
  std::optional<Solved> solve_by_own_constant(const Precision& precision, Results wanted) const;
  std::optional<QrFactor> evenly_weighted() const;
  Stream about(Vector origin) const;

  QrFactor factor_;
  Vector origin_;
  std::optional<QrFactor> unweighted_;
};

}  // namespace fastwls
