// A short window is reread. A long or faded one is reduced, from its Gram matrix in multiprecision, to a few
// rows that stand in for it, and the ordinary stages solve those. That gives it the rank rule, minimum norms
// and side conditions of any other problem.
//
// The stand-ins are the rows of U, with weights D, from a pivoted factorisation U' D U. Rounding them to
// doubles costs no digits: pivoting leaves U well conditioned, and a square system has no residual to tilt
// towards. Side conditions do leave one, so their error is bounded afterwards.
#include "driver/lone_windows.hpp"

#include <deque>
#include <limits>

#include "accuracy/moving_gram.hpp"
#include "driver/problem.hpp"
#include "driver/window_basis.hpp"
#include "driver/window_layout.hpp"
#include "driver/write.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

// Results whose first member is this one.
Results from_member(Results results, Index member, Index p) {
  const auto move = [&](auto*& field, Index size) { field += field ? member * size : 0; };
  move(results.coef, p), move(results.rank, 1), move(results.nobs, 1), move(results.error_bound, 1);
  move(results.path, 1), move(results.residual_norm, 1), move(results.exponent, 1), move(results.roundoff, 1);
  move(results.cov_factor, p * p), move(results.unit_stderr, p);
  move(results.residual, 1), move(results.one_minus_leverage, 1);
  return results;
}

// `copy` has the columns of [X y] and then the weights, as RowReader reads them from `given`.
Rows rows_in_copy(const Matrix& copy, const Rows& given) {
  Rows rows = rows_of(copy.data(), copy.rows(), given.columns, 2);
  rows.x = view_of(copy.data() + given.intercept, copy.columns(), 1);
  rows.weights = view_of(copy.data() + given.columns + 1, copy.columns(), 0);
  rows.responses = 1, rows.intercept = given.intercept, rows.precision = given.precision;
  return rows;
}

void reread(const RollingProblem& problem, Index start, Index last) {
  const Index count = last + 1 - start;
  Rows rows = problem.windows.order ? problem.rows : some_rows(problem.rows, start, count);
  if (problem.windows.order) rows.order = problem.windows.order + start, rows.count = count;
  const Results member = from_member(problem.results, row_at(problem.windows, last), rows.columns);
  if (member.detail < Detail::influence) return solve_problem(rows, problem.options, {member, 0, 1});

  // Per-row results go where the rows are stored, so listed rows are copied together first.
  Matrix copy(rows.order ? count : 0, width_of(rows) + 1);
  if (rows.order) {
    RowReader reader(problem.rows);
    for (Index i = 0; i < count; ++i) {
      const double weight = copy[i][width_of(rows)] = reader.read(rows.order[i]);
      for (Index j = 0; weight > 0 && j < width_of(rows); ++j) copy[i][j] = reader.value(j);
    }
    rows = rows_in_copy(copy, problem.rows);
  }
  Vector residual(count, uninitialized), one_minus_leverage(count, uninitialized);
  Results own = member;
  own.residual = residual.data(), own.one_minus_leverage = one_minus_leverage.data();
  solve_problem(rows, problem.options, {own, 0, 1});
  *member.residual = residual[count - 1], *member.one_minus_leverage = one_minus_leverage[count - 1];
}

// Rows of [X y], each with the size of its pivot's column there, and their weights.
struct StandIns {
  StandIns(BigGram gram, Index bits);

  Matrix rows;
  BigVector weights;  // one for each pivot
  // The pivots among X's columns, and whether y has one.
  std::pair<Index, bool> pivots{};
};

StandIns::StandIns(BigGram gram, Index bits) : rows(gram.width() + 1, gram.width() + 1) {
  const Index width = gram.width(), limbs = limbs_for(bits);
  Indices floor(width);
  Buffer<bool> is_left(width);
  for (Index j = 0; j < width; ++j) {
    is_left[j] = gram(j, j).is_positive();
    if (is_left[j]) floor[j] = gram(j, j).log2() - bits + tuning::window_guard_bits;
  }
  for (;;) {
    Index pivot = -1, most = 0;
    for (Index j = 0; j < width; ++j) {
      if (!is_left[j] || !gram(j, j).is_positive() || gram(j, j).log2() < floor[j]) continue;
      const Index height = gram(j, j).log2() - 2 * std::ilogb(gram.sizes[j]);
      if (pivot < 0 || (j < width - 1 && height > most)) pivot = j, most = height;
    }
    if (pivot < 0) return;
    is_left[pivot] = false;
    const int exponent = std::ilogb(gram.sizes[pivot]);
    const BigFloat reciprocal = gram(pivot, pivot).reciprocal();
    double* row = rows[std::ssize(weights)];
    row[pivot] = std::ldexp(1.0, exponent);
    weights.push_back(gram(pivot, pivot) * BigFloat(1, -2 * exponent, limbs));
    for (Index i = 0; pivot < width - 1 && i < width; ++i) {
      if (!is_left[i]) continue;
      const BigFloat multiplier = gram(pivot, i) * reciprocal;
      row[i] = multiplier.to_double(exponent);
      for (Index j = i; j < width; ++j) {
        if (is_left[j]) gram(i, j) = gram(i, j) - multiplier * gram(pivot, j);
      }
    }
    pivots.second = pivot == width - 1;
    if (pivots.second) return;
    ++pivots.first;
  }
}

class ExactWindows {
 public:
  ExactWindows(const RollingProblem& problem, Index unit)
      : problem_(problem),
        windows_(problem.windows),
        unit_(unit),
        p_(problem.rows.columns),
        is_weighted_(windows_.halflife > 0 || problem.rows.weights.data != all_ones().data),
        reader_(problem.rows),
        unweighted_(reader_, p_ + 1, windows_, 0, limbs_for(tuning::least_window_bits)),
        all_unweighted_(unweighted_) {}

  void solve(Index last) {
    const Index whole = start_of(windows_, unit_, last), member = row_at(windows_, last);
    const Index ranked = first_within(windows_, whole, last, tuning::ranked_halflives);
    const BigGram even = unweighted_.of(ranked, last);
    const Index count =
        ranked > whole ? problem_.present_before[last + 1] - problem_.present_before[whole] : even.count;
    if (count < problem_.options.min_rows || even.count == 0)
      return write_empty(problem_.results, member, p_, count);

    const StandIns for_rank(even, tuning::least_window_bits);
    // Neighbours mostly need the same precision, but now and then less is tried.
    if (++solved_ % tuning::window_block == 0) level_ = 0;
    const Index start = first_within(windows_, whole, last, tuning::summed_halflives);
    pivots_ = start == ranked ? for_rank.pivots
                              : StandIns(all_unweighted_.of(start, last), tuning::least_window_bits).pivots;
    while (!try_level(start, ranked, last, even, for_rank)) ++level_;
    problem_.results.nobs[member] = count;
  }

 private:
  struct Level {
    MovingGram plain, squared;
  };

  Index bits() const { return tuning::least_window_bits << level_; }

  Level& level() {
    while (std::ssize(levels_) <= level_) {
      const Index limbs = limbs_for(tuning::least_window_bits << levels_.size());
      levels_.push_back({{reader_, p_ + 1, windows_, 1, limbs}, {reader_, p_ + 1, windows_, 2, limbs}});
    }
    return levels_[level_];
  }

  // Returns false if the window needs more bits.
  bool try_level(Index start, Index ranked, Index last, const BigGram& even, const StandIns& for_rank) {
    const bool is_final = bits() >= tuning::most_window_bits, is_even = !is_weighted_ && level_ == 0;
    const BigGram gram = is_even ? even : level().plain.of(start, last);
    StandIns stand_ins = is_even ? for_rank : StandIns(gram, bits());
    // Weights change no exact rank, so a pivot that is missing has drowned.
    if (stand_ins.pivots < pivots_ && !is_final) return false;

    const Index member = row_at(windows_, last);
    const Results wanted = from_member(problem_.results, member, p_);
    const bool is_constrained = is_given(problem_.options.constraints);
    const bool is_penalised = is_given(problem_.options.penalty);
    const bool needs_basis = problem_.filling || wanted.detail >= Detail::influence;
    Results results = wanted;
    Vector spare(p_ * (p_ + 1) + 2, uninitialized);
    if (needs_basis || is_constrained || is_penalised) {
      results.detail = Detail::covariance;
      if (!wanted.cov_factor) results.cov_factor = spare.data(), results.unit_stderr = spare.data() + p_ * p_;
      if (!wanted.exponent)
        results.residual_norm = spare.end() - 2, results.roundoff = spare.end() - 1,
        results.exponent = &exponent_;
    }
    // So few rows are their own best stand-ins.
    const bool is_short = last - start < 2 * stand_ins.rows.rows();
    is_short ? solve_faded_copy(start, ranked, last, results)
             : solve_stand_ins(stand_ins, for_rank, gram, results);
    const bool is_doubtful = !is_short && (is_constrained || is_penalised) && *results.rank > 0 &&
                             !is_rounding_negligible(stand_ins, gram, results);
    const bool is_refined = is_doubtful && !is_constrained && *results.rank == p_;
    if (is_doubtful && !is_refined) solve_faded_copy(start, ranked, last, results);
    if (*results.rank == gram.count && results.detail >= Detail::norms && !is_constrained && !is_penalised)
      *results.residual_norm = 0;
    if (!(needs_basis || is_refined) || *results.rank < 0) return true;

    WindowBasis basis(gram, problem_.options, results, bits());
    const bool has_squared = problem_.filling && windows_.halflife > 0;
    if ((has_squared ? 4 : 2) * basis.lost_bits() + 2 * tuning::window_guard_bits > bits() && !is_final)
      return false;
    if (is_refined) basis.write_refined();
    if (problem_.filling) {
      basis.write_factor();
      basis.write_filling(has_squared ? level().squared.of(start, last) : gram, *problem_.filling, member);
    }
    if (wanted.detail >= Detail::influence) {
      if (const double weight = reader_.read(member); weight > 0)
        basis.describe(reader_.values(limbs_for(bits())), weight);
    }
    return true;
  }

  void solve_stand_ins(StandIns& stand_ins, const StandIns& for_rank, const BigGram& gram,
                       const Results& results) {
    // Without a penalty only the weights' ratios matter. Rows of zeros make up their sum.
    root_exponent_ = is_given(problem_.options.penalty) ? 0 : gram.weight_sum.log2() / 2;
    Matrix& values = stand_ins.rows;
    for (Index i = 0; i < values.rows(); ++i) {
      const BigFloat& weight = i < std::ssize(stand_ins.weights) ? stand_ins.weights[i] : gram.weight_sum;
      values[i][p_ + 1] = std::clamp(weight.to_double(-2 * root_exponent_),
                                     std::numeric_limits<double>::min(), std::numeric_limits<double>::max());
    }
    Matrix design(values.rows(), p_);
    for (Index i = 0; i < std::ssize(for_rank.weights); ++i) {
      const double root = root_of(for_rank.weights[i], -for_rank.weights[0].log2() / 2 - 1);
      for (Index j = 0; j < p_; ++j) design[i][j] = for_rank.rows[i][j] * root;
    }
    Vector epsilon(p_, uninitialized);
    const Precision& given = problem_.rows.precision;
    for (Index j = 0, first = problem_.rows.intercept; j < p_; ++j)
      epsilon[j] = j < first ? double_epsilon : given.columns ? given.columns[j - first] : given.design;

    Rows stored = problem_.rows;
    stored.intercept = false, stored.precision.columns = epsilon.data();
    Rows rows = rows_in_copy(values, stored);
    rows.unwhitened = view_of(design.data(), p_, 1);
    SolveOptions options = problem_.options;
    options.stored_intercept = options.has_intercept(problem_.rows), options.min_rows = 1;
    solve_problem(rows, options, {results, 0, 1});
    if (results.detail >= Detail::norms) *results.exponent += root_exponent_;
  }

  // Rounding the stand-ins A disturbs the gradient by at most roundoff |A|' W |residual|, and each residual
  // by the
  // roundoff of its terms.
  bool is_rounding_negligible(const StandIns& stand_ins, const BigGram& gram, const Results& results) const {
    Vector gradient(p_), along(*results.rank);
    double scale = root_of(gram(p_, p_) / gram.weight_sum);
    const auto entry = [&](Index j, Index l) {
      return std::ldexp(results.cov_factor[j * p_ + l], static_cast<int>(root_exponent_ - *results.exponent));
    };
    for (Index i = 0; i < std::ssize(stand_ins.weights); ++i) {
      const double *row = stand_ins.rows[i], weight = row[p_ + 1];
      double residual = row[p_], terms = std::abs(row[p_]);
      for (Index j = 0; j < p_; ++j)
        residual -= row[j] * results.coef[j], terms += std::abs(row[j] * results.coef[j]);
      for (Index j = 0; j < p_; ++j) gradient[j] += unit_roundoff * std::abs(row[j] * weight * residual);
      for (Index l = 0; l < along.size(); ++l) {
        double image = 0;
        for (Index j = 0; j < p_; ++j) image += row[j] * entry(j, l);
        along[l] += unit_roundoff * std::abs(image) * weight * terms;
      }
    }
    for (Index j = 0; j < p_; ++j) {
      scale = std::max(scale, std::abs(results.coef[j]) * gram.sizes[j]);
      for (Index l = 0; l < along.size(); ++l) along[l] += std::abs(entry(j, l)) * gradient[j];
    }
    for (Index j = 0; j < p_; ++j) {
      double error = 0;
      for (Index l = 0; l < along.size(); ++l) error += std::abs(entry(j, l)) * along[l];
      if (!(error * gram.sizes[j] <= tuning::coef_tolerance / 2 * scale)) return false;
    }
    return true;
  }

  // The rows before `ranked` count in the sums alone, so for the rank each repeats a later one.
  void solve_faded_copy(Index start, Index ranked, Index last, const Results& results) {
    Matrix copy(last + 1 - start, p_ + 2), design(copy.rows(), p_);
    for (Index i = copy.rows() - 1, later = i; i >= 0; --i) {
      const double weight = reader_.read(row_at(windows_, start + i));
      if (weight == 0) continue;
      for (Index j = 0; j <= p_; ++j) copy[i][j] = reader_.value(j);
      if (start + i >= ranked) later = i;
      std::copy_n(copy[later], p_, design[i]);
      const double age = windows_.halflife > 0 ? halflives_between(windows_, start + i, last) : 0;
      copy[i][p_ + 1] = std::max(weight * std::exp2(-age), std::numeric_limits<double>::min());
    }
    Rows rows = rows_in_copy(copy, problem_.rows);
    if (ranked > start) rows.unwhitened = view_of(design.data() + rows.intercept, p_, 1);
    SolveOptions options = problem_.options;
    options.min_rows = 1;
    solve_problem(rows, options, {results, 0, 1});
  }

  const RollingProblem& problem_;
  const Windows& windows_;
  const Index unit_, p_;
  const bool is_weighted_;
  RowReader reader_;
  MovingGram unweighted_,
      all_unweighted_;  // of the rows that have a say in the rank, and of all that are summed
  std::deque<Level> levels_;

  std::pair<Index, bool> pivots_;  // that the window has under equal weights
  Index level_ = 0, solved_ = 0, root_exponent_ = 0, exponent_ = 0;
};

bool is_rereading_cheaper(const RollingProblem& problem, Index unit, std::span<const Index> ends) {
  double reread = 0, covered = 0;
  Index reached = 0;
  for (const Index last : ends) {
    const Index start = start_of(problem.windows, unit, last);
    reread += static_cast<double>(last + 1 - start),
        covered += static_cast<double>(last + 1 - std::max(start, reached));
    reached = last + 1;
  }
  return reread < tuning::rows_per_exact_row * covered +
                      tuning::rows_per_exact_column *
                          static_cast<double>(std::ssize(ends) * (problem.rows.columns + 1));
}

}  // namespace

void solve_lone_windows(const RollingProblem& problem, Index unit, std::span<const Index> ends) {
  std::optional<ExactWindows> exact;
  if (problem.windows.halflife > 0 || problem.filling || !is_rereading_cheaper(problem, unit, ends))
    exact.emplace(problem, unit);
  for (const Index last : ends) {
    exact ? exact->solve(last) : reread(problem, start_of(problem.windows, unit, last), last);
    check_interrupt();
  }
}

}  // namespace fastwls
