// From a small Gram matrix with one response to a certified answer, in any kind of number. The steps are the
// methods of SmallCholesky, which finish_gram calls in order.
//
// The matrix of [X' y'] is factored as U' D U, with U of unit diagonal. Column l of V = U^-1 then holds the
// combination that is left of column l once the earlier ones are regressed out. For y that is minus the
// coefficients; where nothing is left it is a null vector; and otherwise R^-1 = V D^-1/2.
#pragma once

#include "kernel/gram_bound.hpp"
#include "kernel/small_results.hpp"

namespace fastwls {
namespace {

template <class Number, class Real = RealOf<Number>>
struct SmallGram {
  const WeightSums<Real>& weights;
  const Real* sizes;    // of the caller's [X y]
  Packed<Number> sums;  // of the shifted columns; destroyed
  Shift<Real> shift;
  GramError error;
  // If not null, the errors are those of columns whose squared lengths are longer by this; see history.hpp.
  const Real* excess = nullptr;
};

// The row whose residual and leverage are wanted.
template <class Number>
struct DescribedRow {
  const Number* values;  // shifted
  RealOf<Number> weight;
};

// P is the number of columns, or 0 if that is not known at compile time.
template <class Number, int P>
class SmallCholesky {
  using Real = RealOf<Number>;
  using Flags = FlagsOf<Number>;

 public:
  // In Reals.
  static constexpr Index workspace(Index p) { return 3 * p * p + 12 * (p + 1); }

  FASTWLS_INLINE SmallCholesky(const SmallGram<Number>& gram, const SmallTask& task, Real* work)
      : task_(task),
        gram_(gram),
        columns_(task.rows.columns),
        work_(work),
        backward_error_(gram.error.backward_error) {}

  void add_penalty(const Index* member) {
    const Penalty& penalty = task_.penalty;
    for (Index j = 0; penalty.ridge.data && j < p(); ++j) {
      const Real ridge =
          in_lanes<Real>([&](Index lane) { return of_member(penalty.ridge, greater(member[lane], 0))[j]; });
      if (j != gram_.shift.constant) {
        sums()[j][j] = sums()[j][j] + convert<Number>(ridge);
      } else {
        add_row(ridge, [&](Index l) { return l == j ? 1.0 : 0.0; });
      }
    }
    for (Index i = 0; i < penalty.rows; ++i)
      add_row(Real{} + 1, [&](Index l) { return penalty.matrix[i * p() + l]; });
    const auto additions = static_cast<double>(penalty.rows);
    backward_error_ += unit_roundoff * additions *
                       (is_pair<Number> ? unit_roundoff * (additions + tuning::lane_additions) : 0.5);
  }

  FASTWLS_INLINE void measure() {
    const Index constant = gram_.shift.constant;
    for (Index j = 0; j <= p(); ++j) given_length2()[j] = length2()[j] = rounded(sums()[j][j]);
    for (Index j = 0; constant >= 0 && j <= p(); ++j) {
      const Real along = rounded(j < constant ? sums()[j][constant] : sums()[constant][j]),
                 multiple = gram_.shift.multiples[j];
      given_length2()[j] =
          larger(Real{}, length2()[j] + multiple * (2 * along + multiple * length2()[constant]));
    }
  }

  // Leaves U above the diagonal. A dependent column gets no pivot, and so a coefficient of zero.
  FASTWLS_INLINE void factor() {
    for (Index j = 0; j < p(); ++j) {
      Number* row = sums()[j];
      for (Index l = j; l <= p(); ++l) row[l] = settled(row[l]);
      // Only double-double can tell a dependence from rounding, and is not asked to under a penalty.
      const Flags skip = is_pair<Number> && !is_given(task_.penalty)
                             ? magnitude(rounded(row[j])) <= negligible_pivot(j)
                             : length2()[j] == 0;
      dependent()[j] = skip ? Real{} + 1 : Real{};
      deficiency_ += dependent()[j];
      const Number reciprocal = reciprocal_unless(skip, row[j]);
      pivot_roots()[j] = root(rounded(reciprocal));
      for (Index i = j + 1; i <= p(); ++i) {
        const Number multiplier = row[i] * reciprocal;
        for (Index l = i; l <= p(); ++l) sums()[i][l] = multiply_add(-multiplier, row[l], sums()[i][l]);
        row[i] = multiplier;
      }
    }
  }

  // Replaces U by V, from which come the coefficients and R^-1, both before and after the shift is undone.
  FASTWLS_INLINE void solve() {
    for (Index i = p() - 1; i >= 0; --i) {
      for (Index l = p(); l > i; --l) {
        Number sum = sums()[i][l];
        for (Index t = l - 1; t > i; --t) sum = multiply_add(sums()[i][t], sums()[t][l], sum);
        sums()[i][l] = settled(-sum);
      }
      inverse()[i * p() + i] = pivot_roots()[i];
      for (Index l = i + 1; l < p(); ++l) inverse()[i * p() + l] = rounded(sums()[i][l]) * pivot_roots()[l];
      coef()[i] = shifted_coef()[i] = 0 - rounded(sums()[i][p()]);
    }
    const Index constant = gram_.shift.constant;
    if (constant < 0) return;
    const auto entry = [&](Index j) { return j == constant ? Real{} + 1 : -gram_.shift.multiples[j]; };
    for (Index l = 0; l <= p(); ++l) {
      constant_v()[l] = rounded(times_v(l, convert<Number>(entry(l)), entry));
      if (l < p()) constant_row()[l] = constant_v()[l] * pivot_roots()[l];
    }
    coef()[constant] = 0 - constant_v()[p()];
  }

  // Sets `certified`, and `is_hopeless` where more precision would not help.
  FASTWLS_INLINE void certify() {
    for (Index j = 0; j < p(); ++j) lengths()[j] = root(error_length2(j));
    const ShiftedInverse<Real> f{p(),
                                 gram_.shift,
                                 inverse(),
                                 constant_row(),
                                 lengths(),
                                 task_.penalty.rows > 0 ? fill_sizes() : gram_.sizes,
                                 {gram_.error.are_independent}};
    auto conditioning = gram_conditioning(f, sensitivity2());
    const WeightSums<Real>& weights = gram_.weights;
    const Real scale = promised_scale(p(), coef(), f.size, root(given_length2()[p()]), weights.weight_sum);
    const Real y_multiple = gram_.shift.constant < 0 ? Real{} : gram_.shift.multiples[p()];
    auto fit =
        shifted_fit(f, shifted_coef(), y_multiple, error_length2(p()), rounded(sums()[p()][p()]), scale);
    const Flags interpolates = weights.count == rank();
    const auto is_certified = [&] {
      bound_ = gram_error_bound(fit, conditioning, backward_error_);
      bound_.norm = interpolates ? Real{} : bound_.norm;
      bound_.norm_error = interpolates ? Real{} : bound_.norm_error;
      return certifies(bound_, task_.results.detail);
    };
    certified = is_certified();
    if (any(certified == 0)) conditioning.gain = exact_gain(f, spare()), certified = is_certified();

    Flags in_range = is_safe(weights.weight_max, tuning::safe_weight) & (weights.count > 0);
    for (Index j = 0; j <= p(); ++j) {
      in_range &= is_safe(gram_.sizes[j], tuning::safe_size) & (length2()[j] < 1 / tuning::tiny_squares) &
                  is_above_underflow(length2()[j], gram_.sizes[j], weights.weight_min);
    }
    const Flags first_order = is_first_order(conditioning, backward_error_);
    const Flags independent =
        proves_full_rank(conditioning.amplification, weights.count, weights.weight_max, task_.rows.precision);
    certified &= in_range & first_order & independent;
    is_hopeless = (in_range == 0) | (first_order & (independent == 0));
  }

  FASTWLS_INLINE Real rank() const { return static_cast<double>(p()) - deficiency_; }
  FASTWLS_INLINE bool is_deficient() const { return any(certified & (deficiency_ > 0)); }

  // Whether a column is told from the others only by rows so light that a relation could leave it out unseen.
  Flags has_faint_column() const {
    Real most{};
    for (Index j = 0; j < p(); ++j) most = larger(sensitivity2()[j] * gram_.sizes[j] * gram_.sizes[j], most);
    return most * gram_.weights.weight_sum > tuning::plain_relation * tuning::plain_relation;
  }

  // Removes from the coefficients their part along each null vector. Only plain relations are trusted here:
  // the others are left to rank/minimum_norm.cpp.
  void minimise_norm() {
    const auto inner = [&](const Real* a, const Real* b) {
      Real sum{};
      for (Index j = task_.has_intercept; j < p(); ++j) sum += a[j] * b[j];
      return sum;
    };
    const auto remove = [&](Index l, Real* from) {
      const Real* along = orthogonal() + l * p();
      const Real multiple = inner(along, from) * spare()[l];
      for (Index j = 0; j < p(); ++j) from[j] -= multiple * along[j];
    };
    for (Index l = 0; l < p(); ++l) {
      if (!any(dependent()[l] > 0)) continue;
      Real* vector = orthogonal() + l * p();
      find_null_vector(l);
      for (Index j = 0; j < p(); ++j) vector[j] = null_vectors()[l * p() + j];
      for (Index earlier = 0; earlier < l; ++earlier) {
        if (any(dependent()[earlier] > 0)) remove(earlier, vector);
      }
      const Real squares = inner(vector, vector);
      spare()[l] = reciprocal_unless(squares == 0, squares);
      remove(l, coef());
    }
  }

  // A leverage near 1 has lost its digits, and is left to stats/influence.cpp.
  FASTWLS_INLINE void describe(const DescribedRow<Number>& row) {
    const auto entry = [&](Index j) { return row.values[j]; };
    for (Index l = 0; l < p(); ++l) spare()[l] = rounded(times_v(l, entry(l), entry)) * pivot_roots()[l];
    const Real absent = row.weight > 0 ? Real{} : Real{} + __builtin_nan("");
    one_minus_leverage_ = 1 - row.weight * squared_length(p(), spare()) + absent;
    residual_ = rounded(times_v(p(), entry(p()), entry)) + absent;
    const Flags is_high = certified & (one_minus_leverage_ < tuning::leverage_gap);
    certified &= is_high == 0, is_hopeless |= is_high;
  }

  // Writes the certified lanes. A negative member is skipped.
  FASTWLS_INLINE void write(Path path, const Index* member) const {
    const Results& results = task_.results;
    Real roundoff{};
    if (results.detail >= Detail::norms) {
      const auto fit = fit_lengths(p(), coef(), given_length2()[p()], Real{}, given_length2());
      roundoff = roundoff_of(fit.y, fit.terms, task_.rows.precision);
    }
    for (Index lane = 0; lane < lanes_in<Real>; ++lane) {
      const Index m = member[lane];
      if (!lane_of(certified, lane) || m < 0) continue;
      write_coefficients(results, m, lane, p(), coef(),
                         static_cast<Index>(lane_of(gram_.weights.count, lane)), bound_, path);
      if (results.detail >= Detail::norms) write_norm(results, m, lane, bound_.norm, roundoff);
      if (results.cov_factor) write_covariance(m, lane);
      if (results.detail >= Detail::influence)
        results.residual[m] = lane_of(residual_, lane),
        results.one_minus_leverage[m] = lane_of(one_minus_leverage_, lane);
      if (lane_of(deficiency_, lane) > 0) write_deficiency(m, lane);
    }
  }

  Flags certified, is_hopeless;

 private:
  template <class, int>
  friend class WindowFiller;
  FASTWLS_INLINE Index p() const { return P ? P : columns_; }
  FASTWLS_INLINE Packed<Number> sums() const { return {gram_.sums.data, p() + 1}; }
  FASTWLS_INLINE Real* vector(Index which) const { return work_ + which * (p() + 1); }
  FASTWLS_INLINE Real* length2() const { return vector(0); }
  FASTWLS_INLINE Real* given_length2() const { return vector(1); }  // before the shift
  FASTWLS_INLINE Real* pivot_roots() const { return vector(2); }    // D^-1/2
  FASTWLS_INLINE Real* dependent() const { return vector(3); }      // 1 or 0
  FASTWLS_INLINE Real* coef() const { return vector(4); }
  FASTWLS_INLINE Real* shifted_coef() const { return vector(5); }
  FASTWLS_INLINE Real* constant_v() const { return vector(6); }  // the constant's row of T V
  FASTWLS_INLINE Real* constant_row() const { return vector(7); }
  FASTWLS_INLINE Real* sensitivity2() const { return vector(8); }
  FASTWLS_INLINE Real* spare() const { return vector(9); }
  FASTWLS_INLINE Real* lengths() const { return vector(10); }
  FASTWLS_INLINE Real* filled_sizes() const { return vector(11); }
  FASTWLS_INLINE Real* inverse() const { return vector(12); }
  FASTWLS_INLINE Real* null_vectors() const { return inverse() + p() * p(); }
  FASTWLS_INLINE Real* orthogonal() const { return null_vectors() + p() * p(); }

  FASTWLS_INLINE Real error_length2(Index j) const {
    return gram_.excess ? length2()[j] + gram_.excess[j] : length2()[j];
  }

  // A row of the penalty has y = 0, and is shifted like the others.
  template <class Entry>
  FASTWLS_INLINE void add_row(Real weight, const Entry& entry) {
    const double base = gram_.shift.constant < 0 ? 0 : entry(gram_.shift.constant);
    Number* values = reinterpret_cast<Number*>(work_);
    Index first = 0, last = p();
    while (base == 0 && first <= last && (last == p() || entry(last) == 0)) --last;
    while (base == 0 && first <= last && entry(first) == 0) ++first;
    for (Index j = first; j <= last; ++j) {
      const Real value = Real{} + (j < p() ? entry(j) : 0);
      values[j] = base == 0 ? convert<Number>(value)
                            : less_multiple<Number>(value, gram_.shift.multiples[j], Real{} + base);
    }
    for (Index a = first; a <= last; ++a) {
      const Number weighted = values[a] * weight;
      for (Index b = a; b <= last; ++b) sums()[a][b] = multiply_add(weighted, values[b], sums()[a][b]);
    }
  }

  // A column with no data takes its coefficient from the penalty, and its size too.
  const Real* fill_sizes() const {
    Real most{};
    for (Index j = 0; j < p(); ++j) most = larger(gram_.sizes[j], most);
    for (Index j = 0; j < p(); ++j) {
      const Real own = root(length2()[j] / gram_.weights.weight_sum);
      filled_sizes()[j] = gram_.sizes[j] > 0 ? gram_.sizes[j] : own < most ? own : most;
    }
    return filled_sizes();
  }

  // Entry l of a row vector times V. `last` is the row's own entry l.
  template <class Entry>
  FASTWLS_INLINE Number times_v(Index l, Number last, const Entry& entry) const {
    for (Index j = 0; j < l; ++j) last = multiply_add(sums()[j][l], entry(j), last);
    return last;
  }

  // A pivot is the squared distance of a weighted column from those before it. One below this shows that the
  // unweighted column is within half the rank tolerance of them, even allowing as much again for rounding.
  FASTWLS_INLINE Real negligible_pivot(Index j) const {
    constexpr double distance = tuning::rank_tolerance / 2;
    const Real least = gram_.weights.weight_min;
    const Real ratio = least == tuning::least_faded_weight ? Real{} : least / gram_.weights.weight_max;
    return distance * distance * given_length2()[j] * ratio;
  }

  // Zero in the lanes where column l is independent.
  void find_null_vector(Index l) {
    const Flags is_null = dependent()[l] > 0;
    Real terms2{};
    Flags is_plain = is_null;
    for (Index j = 0; j < p(); ++j) {
      const Real shifted = j < l ? rounded(sums()[j][l]) : Real{} + (j == l ? 1.0 : 0.0);
      const Real entry = j == gram_.shift.constant ? constant_v()[l] : shifted;
      terms2 += shifted * shifted * error_length2(j);
      const Real share = magnitude(entry) * gram_.sizes[j];
      const Flags is_zero = (entry == 0) | (share < tuning::vanishing_share * gram_.sizes[l]);
      const Real units = j == 0 && task_.has_intercept ? Real{} + 1 : magnitude(entry);
      is_plain &= is_zero | ((share >= gram_.sizes[l] / tuning::plain_relation) &
                             is_safe(units, tuning::plain_relation));
      null_vectors()[l * p() + j] = is_null & (is_zero == 0) ? entry : Real{};
    }
    is_plain &= backward_error_ * terms2 <= negligible_pivot(l);
    const Flags is_doubtful = certified & is_null & (is_plain == 0);
    certified &= is_doubtful == 0, is_hopeless |= is_doubtful;
  }

  FASTWLS_INLINE void write_covariance(Index member, Index lane) const {
    double* out = task_.results.cov_factor + member * p() * p();
    for (Index j = 0; j < p(); ++j) {
      for (Index l = 0; l < p(); ++l) out[j * p() + l] = l < j ? 0 : lane_of(inverse()[j * p() + l], lane);
      task_.results.unit_stderr[member * p() + j] = root(lane_of(sensitivity2()[j], lane));
    }
    for (Index l = 0; gram_.shift.constant >= 0 && l < p(); ++l)
      out[gram_.shift.constant * p() + l] = lane_of(constant_row()[l], lane);
  }

  // Lowers the rank, and moves the null vectors in behind the other columns of the covariance factor.
  void write_deficiency(Index member, Index lane) const {
    const Results& results = task_.results;
    const Index rank = results.rank[member] = p() - static_cast<Index>(lane_of(deficiency_, lane));
    if (results.path)
      results.path[member] = Path::minimum_norm, results.error_bound[member] = __builtin_inf();
    for (Index j = 0; results.cov_factor && j < p(); ++j) {
      double* row = results.cov_factor + (member * p() + j) * p();
      for (Index l = 0, kept = 0; l < p(); ++l) {
        if (lane_of(dependent()[l], lane) == 0) row[kept++] = row[l];
      }
      for (Index l = 0, next = rank; l < p(); ++l) {
        if (lane_of(dependent()[l], lane) == 0) continue;
        row[next] = lane_of(null_vectors()[l * p() + j], lane);
        if (row[next++] != 0) results.unit_stderr[member * p() + j] = __builtin_nan("");
      }
    }
  }

  const SmallTask& task_;
  const SmallGram<Number>& gram_;
  const Index columns_;
  Real* const work_;
  double backward_error_;
  Real deficiency_{}, residual_{}, one_minus_leverage_{};
  ErrorBound<Real> bound_;
};

struct NoAmendment {
  template <class Steps>
  void operator()(Steps&) const {}
};

// Writes what it can certify, and returns the lanes for which more precision might. `row` is needed from
// Detail::influence on. `amend` sees the steps before anything is written.
template <int P, class Number, class Amend = NoAmendment>
FASTWLS_INLINE auto finish_gram(const SmallGram<Number>& gram, const SmallTask& task,
                                const DescribedRow<Number>& row, Path path, const Index* member,
                                RealOf<Number>* work, const Amend& amend = {}) {
  SmallCholesky<Number, P> steps(gram, task, work);
  if (is_given(task.penalty)) steps.add_penalty(member);
  steps.measure();
  steps.factor();
  steps.solve();
  steps.certify();
  if (steps.is_deficient()) steps.minimise_norm();
  if (row.values && task.results.detail >= Detail::influence) steps.describe(row);
  amend(steps);
  steps.write(path, member);
  return (steps.certified | steps.is_hopeless) == 0;
}

void solve_small(const SmallTask& task, const WeightSums<double>& weights, const double* sizes,
                 const double* sums, const Shift<double>& shift, const GramError& error, Index member) {
  with_columns(task.rows.columns, [&]<int P>() {
    constexpr Index most = P ? P : tuning::small_columns;
    const Index q = (P ? P : task.rows.columns) + 1;
    double triangle[Packed<double>::size(most + 1)], work[SmallCholesky<double, P>::workspace(most)];
    const Packed<double> packed{triangle, q};
    for (Index i = 0; i < q; ++i) {
      for (Index j = i; j < q; ++j) packed[i][j] = sums[i * q + j];
    }
    finish_gram<P, double>({weights, sizes, packed, shift, error}, task, {}, Path::cholesky, &member, work);
  });
}

}  // namespace
}  // namespace fastwls
