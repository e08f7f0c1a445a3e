// What a penalty or decay adds to the finish of a window: the residual's length without the penalty, and the
// filling of the covariance. support/windows.hpp defines F and M, and small_cholesky.hpp V.
#pragma once

#include "kernel/small_cholesky.hpp"

namespace fastwls {
namespace {

template <class Number>
struct DataSums {
  Packed<Number> plain, squared;  // under D W and under D^2 W, without any penalty
  double backward_error;          // of either
  const Vec* excess;              // null, or as in SmallGram, for `squared`
  const WindowFilling* filling;   // null if it is not wanted
  Vec* work;
};

template <class Number, int P>
class WindowFiller {
 public:
  // In vectors.
  static constexpr Index workspace(Index p) { return p * p + 5 * (p + 1); }

  // Withdraws the certificate of lanes in which the additions are not exact enough, and writes the others.
  [[gnu::noinline]] static void complete(SmallCholesky<Number, P>& steps, const DataSums<Number>& data,
                                         const Index* member) {
    if (!any(steps.certified)) return;
    Vec own_work[workspace(P)];
    WindowFiller filler(steps, data, P ? own_work : data.work);
    if (is_given(steps.task_.penalty)) filler.leave_out_penalty();
    if (data.filling) filler.fill(member);
  }

 private:
  FASTWLS_INLINE WindowFiller(SmallCholesky<Number, P>& steps, const DataSums<Number>& data, Vec* work)
      : steps_(steps), data_(data), work_(work) {}

  FASTWLS_INLINE Index p() const { return steps_.p(); }
  FASTWLS_INLINE Number* product() const { return reinterpret_cast<Number*>(work_); }
  FASTWLS_INLINE Vec* lengths() const { return work_ + 2 * (p() + 1); }
  // Entry (k, l) of M is off by at most error[k] * error[l].
  FASTWLS_INLINE Vec* error() const { return work_ + 3 * (p() + 1); }
  FASTWLS_INLINE Vec* spread() const { return work_ + 4 * (p() + 1); }
  FASTWLS_INLINE Vec& m(Index k, Index l) const { return work_[5 * (p() + 1) + k * p() + l]; }

  // product := rows 0 to l of `gram` times column l of V.
  FASTWLS_INLINE void multiply(Number* gram, Index l) const {
    const Packed<Number> sums{gram, p() + 1};
    for (Index i = 0; i <= l; ++i) {
      Number sum = sums[i][l];
      for (Index j = 0; j < l; ++j)
        sum = multiply_add(steps_.sums()[j][l], settled(j < i ? sums[j][i] : sums[i][j]), sum);
      product()[i] = settled(sum);
    }
  }
  // Column k of V times that.
  FASTWLS_INLINE Vec form(Index k) const {
    return rounded(steps_.times_v(k, product()[k], [&](Index j) { return product()[j]; }));
  }
  FASTWLS_INLINE Vec terms(Index l, const Vec* length, Vec own_length) const {
    for (Index j = 0; j < l; ++j) own_length += magnitude(rounded(steps_.sums()[j][l])) * length[j];
    return own_length;
  }

  // The data's sum of squares is not at its minimum, so it feels the coefficients' error at first order.
  FASTWLS_INLINE void leave_out_penalty() {
    ErrorBound<Vec>& bound = steps_.bound_;
    multiply(data_.plain.data, p());
    const Vec reach = terms(p(), steps_.lengths(), root(steps_.error_length2(p())));
    const Vec with_penalty = root(larger(Vec{}, rounded(steps_.sums()[p()][p()])));
    const Vec squares_error =
        reach * (data_.backward_error * reach / 2 + bound.covariance_error * with_penalty);
    const Vec squares = larger(Vec{}, form(p()));
    bound.norm = root(squares);
    steps_.certified &= squares_error <= tuning::norm_tolerance * squares;
  }

  FASTWLS_INLINE void fill(const Index* member) {
    const Vec* scales = steps_.pivot_roots();
    const Packed<Number> squared{data_.squared.data, p() + 1};
    const double root_error = root(data_.backward_error);
    Vec trace{}, leverage_sum = steps_.rank();
    for (Index l = 0; l < p(); ++l) {
      lengths()[l] = root(magnitude(rounded(squared[l][l])) + (data_.excess ? data_.excess[l] : Vec{}));
      multiply(squared.data, l);
      for (Index k = 0; k <= l; ++k) m(k, l) = form(k) * scales[k] * scales[l];
      trace += m(l, l);
      const Vec reach = terms(l, lengths(), lengths()[l]) * scales[l];
      error()[l] = is_pair<Number> ? root_error * reach + root(8 * unit_roundoff * magnitude(m(l, l)))
                                   : root_error * reach;
      steps_.certified &= (lengths()[l] > tuning::tiny_length) | (steps_.length2()[l] == 0) |
                          (is_given(steps_.task_.penalty) ? rounded(data_.plain[l][l]) == 0 : Mask{});
    }
    if (is_given(steps_.task_.penalty)) {
      leverage_sum = data_.plain.data == squared.data ? trace : Vec{};
      for (Index l = 0; data_.plain.data != squared.data && l < p(); ++l)
        multiply(data_.plain.data, l), leverage_sum += form(l) * scales[l] * scales[l];
    }
    for (Index j = 0; j < p(); ++j) {
      if (j != steps_.gram_.shift.constant) find_spread(j, steps_.inverse() + j * p(), j);
    }
    if (const Index j = steps_.gram_.shift.constant; j >= 0) find_spread(j, steps_.constant_row(), 0);
    for (Index l = 0; steps_.is_deficient() && l < p(); ++l) {
      for (Index j = 0; any(steps_.dependent()[l] > 0) && j < p(); ++j)
        spread()[j] = steps_.null_vectors()[l * p() + j] != 0 ? broadcast(__builtin_nan("")) : spread()[j];
    }
    if (data_.filling->root) factor();
    for (Index lane = 0; lane < lanes; ++lane) {
      const Index at = member[lane];
      if (at < 0 || !steps_.certified[lane]) continue;
      for (Index j = 0; j < p(); ++j) data_.filling->spread[at * p() + j] = spread()[j][lane];
      data_.filling->trace[at] = trace[lane], data_.filling->leverage_sum[at] = leverage_sum[lane];
      if (data_.filling->root) write_root(data_.filling->root + at * p() * p(), lane);
    }
  }

  // `row` is row j of F, which is zero before `first`. The error of F itself counts in full, though M may
  // shrink the rest, as it does for a column that has long been silent.
  FASTWLS_INLINE void find_spread(Index j, const Vec* row, Index first) {
    Vec variance{}, reach{};
    for (Index k = first; k < p(); ++k) {
      Vec later{};
      for (Index l = k + 1; l < p(); ++l) later = multiply_add(m(k, l), row[l], later);
      variance = multiply_add(row[k], multiply_add(m(k, k), row[k], later + later), variance);
      reach = multiply_add(magnitude(row[k]), error()[k], reach);
    }
    const Vec of_factor = steps_.bound_.covariance_error * (1 / tuning::covariance_tolerance);
    steps_.certified &= (reach == 0) | ((reach * reach < tuning::covariance_tolerance * variance) &
                                        (of_factor * of_factor * steps_.sensitivity2()[j] < variance));
    spread()[j] = root(larger(Vec{}, variance));
  }

  // Replaces M by the transpose of its root.
  FASTWLS_INLINE void factor() {
    for (Index k = 0; k < p(); ++k) {
      const Mask is_zero = error()[k] == 0;
      steps_.certified &= is_zero | (error()[k] * error()[k] < tuning::covariance_tolerance * m(k, k));
      const Vec reciprocal = reciprocal_unless(is_zero, root(m(k, k)));
      for (Index l = k; l < p(); ++l) m(k, l) *= reciprocal;
      for (Index i = k + 1; i < p(); ++i) {
        for (Index l = i; l < p(); ++l) m(i, l) = multiply_add(-m(k, i), m(k, l), m(i, l));
      }
    }
  }

  // Leaves out the rows of dependent columns, as the covariance factor does.
  FASTWLS_INLINE void write_root(double* out, Index lane) const {
    double* const end = out + p() * p();
    for (Index l = 0; l < p(); ++l) {
      if (steps_.dependent()[l][lane] > 0) continue;
      for (Index k = 0; k < p(); ++k) *out++ = k <= l ? m(k, l)[lane] : 0;
    }
    while (out < end) *out++ = 0;
  }

  SmallCholesky<Number, P>& steps_;
  const DataSums<Number>& data_;
  Vec* const work_;
};

}  // namespace
}  // namespace fastwls
