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

// How the rows of a Stream fade. Each row, present or not, multiplies the weights of those before it by
// `forget`. The decay D is counted back from a row near the last present one, so that no run of absent rows
// can make it underflow.
struct Decay {
  double forget;
  double span, idle;       // the rows up to that one, and the absent rows since
  double sum, square_sum;  // of D over the present rows
  Vector silence;          // for each column, how far its size has faded since it was last anything but zero
  QrFactor squared;        // under the weights D^2 W, with the origin and the scaling of the Stream's factor
};

// Whether decay has left columns so nearly dependent that rounding, which tilts them towards the residual,
// swamps their coefficients. The promise's measure can miss that beside the huge terms of a time stamp.
inline bool is_wound_up(double condition, double residual, double y_length) {
  return tuning::kernel_backward_error * condition * condition * residual > tuning::wound_up_error * y_length;
}

struct StreamReport {
  double error_bound;  // in the promise's measure
  // Under decay, from Detail::covariance: sqrt(W) D X F, reduced to a few rows, where F is the first `rank`
  // columns of Results::cov_factor.
  Matrix decayed_q;
};

class Stream {
 public:
  // `rows` has an intercept. Throws InvalidValue.
  explicit Stream(const Rows& rows);
  // The same, with `forget` below 1. The rank is then that of the weighted rows.
  static Stream with_decay(const Rows& rows, double forget);
  // Throws std::invalid_argument if the parts do not belong together.
  Stream(QrFactor factor, Vector origin, std::optional<QrFactor> unweighted, std::optional<Decay> decay = {});

  // Of sqrt(W) ([1 X Y] - origin). Measuring from near the mean keeps the digits of time stamps and the like.
  const QrFactor& factor() const { return factor_; }
  // Empty if the data or the weights need scaling, and there is no decay.
  const Vector& origin() const { return origin_; }
  // The same under equal weights. It is held only where the weights are too unequal for `factor` to stand in.
  const std::optional<QrFactor>& unweighted() const { return unweighted_; }

  const std::optional<Decay>& decay() const { return decay_; }
  // What the latest absent rows have multiplied the weights by, which `factor` leaves out.
  double idle_decay() const;
  // The error of a silent column's coefficient that comes from a dependence in [1 X]. The bound of a model
  // with no intercept cannot see it. Zero if it is negligible.
  double exposure_error() const;

  // Under decay, the other's rows are the later ones.
  void merge(Stream other);
  Stream with_response(Index response) const;
  // `columns` are of [1 X], and start with 0.
  Stream with_columns(std::span<const Index> columns) const;
  // The same rows under equal weights, as nearly as that is known.
  Stream without_weights() const;

  // Of X as it was given, after the constant if there is an intercept, and with no response.
  QrFactor design_factor(bool intercept) const;
  // The relations that `solve` finds among those columns, as rows, in the factor's units.
  Matrix null_space(bool intercept, const Precision& precision) const;

  // `precision` and `ridge` have an entry for each of X's columns and of the model's, in that order. With
  // `remote` the error meets the promise.
  StreamReport solve(const StreamModel& model, const double* ridge, const Precision& precision,
                     const RowSource::Remote* remote, const Results& results) const;

 private:
  struct Solved;
  Stream select(std::span<const Index> columns, std::span<const Index> responses) const;
  static QrFactor factor_near_mean(const Rows& rows, Vector& origin);
  Solved solve_model(const StreamModel& model, const double* ridge, const Precision& precision,
                     const RowSource::Remote* remote, const Results& wanted) const;
  Vector wound_up_epsilon(const Precision& precision, bool intercept) const;
  Solved solve_columns(std::span<const Index> columns, const StreamModel& model, const double* ridge,
                       const Precision& precision, const RowSource::Remote* remote,
                       const Results& wanted) const;
  std::optional<Solved> solve_by_own_constant(const Precision& precision, Results wanted) const;
  std::optional<QrFactor> evenly_weighted() const;
  Stream about(const Vector& origin) const;
  void move_to(const Vector& origin);
  Vector mean_with(const Stream& other) const;

  static Stream of_block(const Rows& rows, Index begin, Index end, double forget, const Vector& powers);
  void append(Stream later);
  bool has_exposing_pivot() const;
  void forget_exposed_columns();
  void forget_column(Index j);
  void count_earlier(double present, double rows);

  QrFactor factor_;
  Vector origin_;
  std::optional<QrFactor> unweighted_;
  std::optional<Decay> decay_;
};

}  // namespace fastwls
