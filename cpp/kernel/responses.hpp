// Many responses to one design, one response to a lane: P'y, the length of y and the error bound, all in
// a single pass over Y.
//
// The projector P comes from R^-1, so it is orthogonal only to about backward error * condition. Solving
// (P'X) b = P'y, with P'X = R + defect as computed, needs no orthogonality: the error in P then acts on the
// residual alone, as the tilt in error_bound.hpp's bound does.
#pragma once

#include "kernel/gram_bound.hpp"
#include "kernel/products.hpp"
#include "kernel/small_results.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

Index response_workspace(Index p, Index responses) {
  return tile_stride(round_up(responses, max_lanes)) * (tuning::response_block_rows + 2 * (p + 2) + 1);
}

// Returns, for each vector of responses, p entries of P'y, then y'Wy, then the largest |y|; the first
// two after the shift. As many vectors again follow, free for other use, and then the shifts.
Vec* sum_responses(const SharedDesign& design, const View& y, Index responses, double* work) {
  const Index p = design.columns, height = round_up(responses, lanes), count = height / lanes;
  // This tile is Y transposed: each of its columns is a row of Y.
  const Tile tile{
      work, tile_stride(round_up(height, max_lanes)), tuning::response_block_rows, height, height, nullptr, 0,
      false};
  Vec *high = vector_column(tile, tuning::response_block_rows), *low = high + count * (p + 2);
  for (Index i = 0; i < 2 * count * (p + 2); ++i) high[i] = Vec{};
  const auto add = [=](Index j, Index i, Vec term) {
    Vec error;
    two_sum(high[i * (p + 2) + j], term, high[i * (p + 2) + j], error);
    low[i * (p + 2) + j] += error;
  };

  const auto gather_stored = [&](Index row, const Target& target) {
    gather_run({y.data + row * y.row_stride, y.column_stride, y.row_stride, y.element}, 0, responses, target);
  };
  const auto gather_rows = [&](Index start, Index terms) {
    if (!y.taken) return gather_stored(start, target_in(tile, 0, terms));
    for (Index k = 0; k < terms; ++k) gather_stored(taken_row(*y.taken, start + k), target_in(tile, k, 1));
  };
  Vec* multiples = low + count * (p + 2);
  if (design.constant >= 0) gather_rows(design.anchor, 1);
  for (Index i = 0; i < count; ++i)
    multiples[i] =
        design.constant < 0 ? Vec{} : vector_column(tile, 0)[i] / design.constant_values[design.anchor];

  for (Index start = 0; start < design.rows; start += tuning::response_block_rows) {
    const Index terms = lesser(tuning::response_block_rows, design.rows - start);
    const double* weights = design.weights + start;
    gather_rows(start, terms);
    for (Index k = 0; k < terms; ++k) {
      for (Index i = 0; weights[k] == 0 && i < count; ++i) vector_column(tile, k)[i] = Vec{};
    }
    in_strips<4>(0, count, [&]<int Width>(Index top) {
      Vec squares[Width] = {}, most[Width] = {};
      for (Index k = 0; k < terms; ++k) {
        FASTWLS_UNROLL
        for (int i = 0; i < Width; ++i) {
          Vec value = vector_column(tile, k)[top + i];
          most[i] = larger(magnitude(value), most[i]);
          if (design.constant >= 0) {
            value =
                exact_multiply_add(multiples[top + i], broadcast(-design.constant_values[start + k]), value);
            vector_column(tile, k)[top + i] = value;
          }
          squares[i] = multiply_add(value * weights[k], value, squares[i]);
        }
      }
      FASTWLS_UNROLL
      for (int i = 0; i < Width; ++i) {
        add(p, top + i, squares[i]);
        raise_to(high[(top + i) * (p + 2) + p + 1], most[i]);
      }
    });
    // Rows of a wide Y are far apart, which defeats the processor's prefetcher; each sum asks for a few.
    const Index ahead =
        y.column_stride == 8 ? lesser(tuning::response_block_rows, design.rows - start - terms) : 0;
    multiply({design.projector + start * p, 1, p, p, terms, tile.data, tile.stride}, count,
             [&](Index j, Index i, Vec sum) {
               for (Index k = j; k < ahead; k += p)
                 __builtin_prefetch(y.data + (start + terms + k) * y.row_stride + i * lanes * 8, 0, 2);
               add(j, i, sum);
             });
  }
  for (Index i = 0; i < count * (p + 2); ++i) high[i] += low[i];
  return high;
}

void project(const SharedDesign& design, const View& y, Index responses, double* out, Index stride,
             double* work) {
  const Vec* sums = sum_responses(design, y, responses, work);
  const Index size = design.columns + 2;
  const Vec* multiples = sums + 2 * size * ceil_div(responses, lanes);
  for (Index c = 0; c < responses; ++c) {
    for (Index j = 0; j < size; ++j) out[j * stride + c] = sums[c / lanes * size + j][c % lanes];
    out[size * stride + c] = multiples[c / lanes][c % lanes];
  }
}

// rest - row . values, over [first, last).
FASTWLS_INLINE Vec less_products(Vec rest, const double* row, const Vec* values, Index first, Index last) {
  for (Index k = last - 1; k >= first; --k) rest = multiply_add(broadcast(-row[k]), values[k], rest);
  return rest;
}

// The first few values are read singly, since a vector load would stall if they had just been stored.
FASTWLS_INLINE double less_products(double rest, const double* row, const double* values, Index first,
                                    Index last) {
  constexpr Index singly = 4;
  if (last - first >= singly + 2 * lanes) {
    Vec even{}, odd{};
    for (; last - first >= singly + 2 * lanes; last -= 2 * lanes) {
      even = multiply_add(load<Vec>(row + last - lanes), load<Vec>(values + last - lanes), even);
      odd = multiply_add(load<Vec>(row + last - 2 * lanes), load<Vec>(values + last - 2 * lanes), odd);
    }
    rest -= total(even + odd);
  }
  for (Index k = last - 1; k >= first; --k) rest = multiply_add(-row[k], values[k], rest);
  return rest;
}

// One response, or a vector of them, from the sums to the caller's arrays.
template <class Value>
class ProjectedResponses {
 public:
  // `sums` is as sum_responses leaves it, and `spare` has room for p values.
  ProjectedResponses(const SharedDesign& design, Value* sums, Value multiple, Value* spare)
      : design_(design),
        p_(design.columns),
        coef_(sums),
        spare_(spare),
        multiple_(multiple),
        y_size_(sums[p_ + 1]),
        y_length2_(sums[p_] + design.penalty_squares * multiple * multiple) {}

  void solve() {
    for (Index j = 0; j < p_; ++j) spare_[j] = coef_[j] += design_.penalty_projection[j] * multiple_;

    for (Index j = 0; j < p_; ++j) coef_[j] += less_products(Value{}, design_.defect + j * p_, spare_, 0, p_);
    squares_ = larger(Value{}, y_length2_ - squared_length(p_, coef_));
    for (Index j = p_ - 1; j >= 0; --j) {
      const double* row = design_.r + j * p_;
      coef_[j] = less_products(coef_[j], row, coef_, j + 1, p_) * (1 / row[j]);
    }
    for (Index j = 0; j < p_; ++j) terms_ += magnitude(coef_[j]) * root(design_.length2[j]);
    if (design_.change) undo_change();
  }

  auto certify(Detail detail) {
    // The residual's sum of squares comes by subtraction, so it is uncertain by `doubt`.
    const double long_sum_error = gram_backward_error(tuning::response_block_rows, 0);
    const Value reach = root(y_length2_) + terms_;
    const Value disturbance =
        long_sum_error * (design_.is_defect_exact ? root(y_length2_) : reach) + short_sum_error() * terms_;
    const Value doubt = 2 * (long_sum_error * reach + short_sum_error() * terms_) * reach;
    const bool interpolates = design_.present == p_;
    const Value norm = interpolates ? Value{} : root(squares_);
    const Value tilt = short_sum_error() * design_.inverse_norm * root(squares_ + doubt);
    const Value y_length = larger(norm, magnitude(root(y_length2_) - shift_length()));  // at least
    bound_ = {.coef_error = design_.amplification * (disturbance + tilt) + short_sum_error() * undoing_,
              .scale = promised_scale(p_, coef_, design_.size, y_length, design_.weight_sum),
              .norm_error = (interpolates ? Value{} : doubt) == 0 ? Value{} : doubt / norm + tilt,
              .norm = norm,
              .covariance_error = Value{} + design_.covariance_error};
    return is_safe(y_size_, tuning::safe_size) &
           escapes_underflow(root(y_length2_) + shift_length(), y_size_) & certifies(bound_, detail);
  }

  template <class Flags>
  void write(Flags certified, Index count, const Results& results, Index first, Index step) const {
    const Value terms = fit_lengths(p_, coef_, Value{}, Value{}, design_.given_length2).terms;
    const Value roundoff = roundoff_of(root(y_length2_) + shift_length(), terms, design_.precision);
    for (Index lane = 0; lane < count; ++lane) {
      const Index member = first + lane * step;
      if (!lane_of(certified, lane)) {  // it is still a start for refinement
        for (Index j = 0; results.rank[member] == unsolved && j < p_; ++j)
          results.coef[member * p_ + j] = lane_of(coef_[j], lane);
        continue;
      }
      write_coefficients(results, member, lane, p_, coef_, design_.present, bound_, Path::projection);
      if (results.detail >= Detail::norms) write_norm(results, member, lane, bound_.norm, roundoff);
      if (results.detail < Detail::covariance) continue;
      for (Index j = 0; j < p_ * p_; ++j) results.cov_factor[member * p_ * p_ + j] = design_.cov_factor[j];
      for (Index j = 0; j < p_; ++j) results.unit_stderr[member * p_ + j] = root(design_.sensitivity2[j]);
    }
  }

 private:
  // Of a sum over the columns, such as an entry of P.
  double short_sum_error() const { return gram_backward_error(0, p_); }
  Value shift_length() const {
    return design_.constant < 0 ? Value{}
                                : magnitude(multiple_) * root(design_.given_length2[design_.constant]);
  }

  void undo_change() {
    for (Index j = 0; j < p_; ++j) spare_[j] = coef_[j];
    for (Index j = 0; j < p_; ++j) {
      Value sum = j == design_.constant ? multiple_ : Value{}, terms2 = sum * sum;
      const bool is_changed = design_.is_changed[j];
      for (Index k = is_changed ? 0 : j; k < (is_changed ? p_ : j + 1); ++k) {
        const Value term = design_.change[j * p_ + k] * spare_[k];
        sum += term, terms2 += term * term;
      }
      coef_[j] = sum, undoing_ = larger(root(terms2) * design_.size[j], undoing_);
    }
  }

  const SharedDesign& design_;
  const Index p_;
  Value *const coef_, *const spare_;
  const Value multiple_, y_size_, y_length2_;
  Value squares_,
      terms_{};      // the second is the 1-norm of length * b', since the defect's entries may round alike
  Value undoing_{};  // the largest size[j] times the length of the terms of row j of T b'
  ErrorBound<Value> bound_;
};

void solve_responses(const SharedDesign& design, const View& y, Index responses, const Results& results,
                     Index first, Index step, double* work) {
  const Index size = design.columns + 2, count = ceil_div(responses, lanes);
  Vec *sums = sum_responses(design, y, responses, work), *spare = sums + count * size;
  const Vec* multiples = spare + count * size;
  for (Index i = 0; i < count; ++i) {
    ProjectedResponses<Vec> some(design, sums + i * size, multiples[i], spare);
    some.solve();
    some.write(some.certify(results.detail), lesser(lanes, responses - i * lanes), results,
               first + i * lanes * step, step);
  }
}

}  // namespace
}  // namespace fastwls
