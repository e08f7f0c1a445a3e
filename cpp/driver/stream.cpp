#include "driver/stream.hpp"

#include <limits>
#include <numeric>

#include "driver/from_factor.hpp"
#include "driver/write.hpp"
#include "factor/tsqr.hpp"
#include "rank/basis.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

Shift<double> shift_to(const Vector& origin) { return {origin.size() > 0 ? 0 : -1, origin.data()}; }

constexpr Index sampled_rows = 32;

// A guess at each column's mean from a few rows, or zero where the column is nearly centred as it is. Sums
// start from the heaviest row, so a constant column gets its own value exactly.
Vector sampled_origin(Rows rows) {
  rows = every_nth_row(rows, std::max<Index>(1, rows.count / sampled_rows));
  Vector origin(width_of(rows));
  OwnedTile tile(origin.size(), rows.count);
  if (Index cursor = 0; !tile.next(rows, cursor, rows.count)) return origin;
  const double* weights = weights_of(tile);
  const Index heaviest = std::max_element(weights, weights + tile.height) - weights;
  const double total = std::accumulate(weights, weights + tile.height, 0.0);
  for (Index j = 1; j < origin.size(); ++j) {
    const double* column = column_of(tile, j);
    double offset = 0, deviation = 0;
    for (Index i = 0; i < tile.height; ++i) {
      const double term = weights[i] * (column[i] - column[heaviest]);
      offset += term, deviation += std::abs(term);
    }
    const double mean = column[heaviest] + offset / total;
    if (std::abs(mean) > 2 * deviation / total && std::abs(mean) <= tuning::safe_size) origin[j] = mean;
  }
  return origin;
}

// Each column's weighted mean, less the origin.
double mean_of(const QrFactor& factor, Index j) { return factor.row(0)[j] / factor.row(0)[0]; }

// Householder QR disturbs a column in proportion to its length. So the origin should leave it no longer than
// it was, and at most four times as long as centring would.
bool is_near_mean(const QrFactor& factor, const Vector& origin) {
  for (Index j = 1; j < origin.size(); ++j) {
    const double along = std::abs(factor.row(0)[j]), length = factor.length(j);
    if (along > std::abs(factor.row(0)[j] + origin[j] * factor.row(0)[0]) ||
        16 * along * along > 15 * length * length)
      return false;
  }
  return true;
}

std::vector<Index> range(Index first, Index end) {
  std::vector<Index> values(end - first);
  std::iota(values.begin(), values.end(), first);
  return values;
}

// From the regression of y - origin[p + c] on the constant and x - origin, to that of y on the constant and
// x.
void restore_intercept(const Vector& origin, Solution& solution) {
  const Index p = solution.coef.columns();
  for (Matrix* coef : {&solution.coef, &solution.minimum_norm}) {
    for (Index c = 0; c < coef->rows(); ++c)
      (*coef)[c][0] += origin[p + c] - dot(origin.data(), (*coef)[c], p);
  }
  Matrix& inverse = solution.cov_factor;
  for (Index s = 0; s < inverse.columns(); ++s) {
    double sum = inverse[0][s], terms = std::abs(sum);
    for (Index j = 1; j < p; ++j)
      sum -= origin[j] * inverse[j][s], terms += std::abs(origin[j] * inverse[j][s]);
    inverse[0][s] = s < solution.rank ? sum : unless_cancelled(sum, terms);
  }
}

double worst_error(const Solution& solution) {
  return std::accumulate(solution.error_bound.begin(), solution.error_bound.end(), 0.0,
                         [](double a, double b) { return std::max(a, b); });
}

// These columns of `factor`, times the first `rank` of the solution's cov_factor.
Matrix times_cov_factor(const QrFactor& factor, std::span<const Index> columns, const Solution& solution) {
  Matrix q(factor.height(), solution.rank);
  for (Index i = 0; i < q.rows(); ++i) {
    for (Index j = 0; j < std::ssize(columns); ++j) {
      if (columns[j] >= i)
        add_multiple(q[i], factor.row(i)[columns[j]], solution.cov_factor[j], solution.rank);
    }
  }
  return q;
}

}  // namespace

struct Stream::Solved {
  Solution solution;
  QrFactor factor;  // of the columns and responses as given, which fixes the solution's units
  Matrix decayed_q;
};

QrFactor Stream::factor_near_mean(const Rows& rows, Vector& origin) {
  origin = sampled_origin(rows);
  const auto factor_rows = [&] { return tsqr(rows, {.log_weights = true, .shift = shift_to(origin)}); };
  QrFactor factor = factor_rows();
  if (factor.statistics.needs_scaling()) {
    origin = {};
    return factor_rows();
  }
  if (factor.count() == 0 || is_near_mean(factor, origin)) return factor;
  for (Index j = 1; j < origin.size(); ++j) origin[j] += mean_of(factor, j);
  return factor_rows();
}

Stream::Stream(const Rows& rows) : factor_(0, 0) {
  factor_ = factor_near_mean(rows, origin_);
  if (factor_.statistics.weight_ratio() > tuning::mild_weight_ratio)
    unweighted_ = tsqr(rows, {.unweighted = true, .shift = shift_to(origin_)});
}

Stream::Stream(QrFactor factor, Vector origin, std::optional<QrFactor> unweighted, std::optional<Decay> decay)
    : factor_(std::move(factor)),
      origin_(std::move(origin)),
      unweighted_(std::move(unweighted)),
      decay_(std::move(decay)) {
  const bool has_origin = origin_.size() == factor_.width() && origin_[0] == 0 &&
                          std::ranges::all_of(origin_, [](double value) { return std::isfinite(value); });
  const auto matches = [&](const QrFactor& other) {
    return other.columns() == factor_.columns() && other.width() == factor_.width();
  };
  if (factor_.columns() < 1 || ((origin_.size() > 0 || decay_) && !has_origin) ||
      (unweighted_ && !matches(*unweighted_)) ||
      (decay_ && !(matches(decay_->squared) && decay_->silence.size() == factor_.width() && !unweighted_ &&
                   decay_->forget > 0 && decay_->forget < 1 && decay_->span >= 0 && decay_->idle >= 0)))
    throw std::invalid_argument("the parts of the stream do not match");
}

// Column 0 has only one entry in R, so a new origin changes only R's first row.
void Stream::move_to(const Vector& origin) {
  for (Index j = 1; j < origin_.size(); ++j) {
    const int exponent = -factor_.statistics.column_exponent(j);
    const double change =
        rescaled(origin_[j], exponent) - (origin.size() > 0 ? rescaled(origin[j], exponent) : 0);
    const auto move = [&](QrFactor& factor) { factor.row(0)[j] += change * factor.row(0)[0]; };
    move(factor_);
    if (unweighted_) move(*unweighted_);
    if (decay_) move(decay_->squared);
  }
  origin_ = origin;
}

Stream Stream::about(const Vector& origin) const {
  Stream moved = *this;
  moved.move_to(origin);
  return moved;
}

// Of the rows of both, which are under one scaling. Empty unless both have an origin.
Vector Stream::mean_with(const Stream& other) const {
  Vector mean = other.origin_.size() > 0 ? origin_ : Vector();
  const double ours = factor_.statistics.weight_sum, theirs = other.factor_.statistics.weight_sum;
  const double share = std::min(ours, theirs) / (ours + theirs);
  const Stream &heavy = ours >= theirs ? *this : other, &light = ours >= theirs ? other : *this;
  for (Index j = 1; j < mean.size(); ++j) {
    const int exponent = factor_.statistics.column_exponent(j);
    const auto own = [&](const Stream& part) {
      return rescaled(part.origin_[j], -exponent) + mean_of(part.factor_, j);
    };
    const double start = own(heavy), largest = std::numeric_limits<double>::max();
    mean[j] = std::clamp(rescaled(share > 0 ? start + (own(light) - start) * share : start, exponent),
                         -largest, largest);
  }
  return mean;
}

std::optional<QrFactor> Stream::evenly_weighted() const {
  if (unweighted_ || factor_.statistics.weight_ratio() > tuning::mild_weight_ratio) return unweighted_;
  return factor_.with_mean_weight_one();
}

Stream Stream::without_weights() const { return {evenly_weighted().value_or(factor_), origin_, {}}; }

void Stream::merge(Stream other) {
  if (other.factor_.columns() != factor_.columns() || other.factor_.width() != factor_.width())
    throw std::invalid_argument("the streams differ in shape");
  if ((decay_ ? decay_->forget : 1) != (other.decay_ ? other.decay_->forget : 1))
    throw std::invalid_argument("the streams forget at different rates");
  if (decay_) return append(std::move(other));
  if (other.factor_.count() == 0) return;
  if (factor_.count() == 0) return void(*this = std::move(other));

  const Vector mean = mean_with(other);
  move_to(mean), other.move_to(mean);

  const RowStatistics &first = factor_.statistics, &second = other.factor_.statistics;
  if (std::max(first.weight_max, second.weight_max) / std::min(first.weight_min, second.weight_min) >
      tuning::mild_weight_ratio) {
    const auto even = other.evenly_weighted();
    unweighted_ = even ? evenly_weighted() : std::nullopt;
    if (unweighted_) unweighted_->merge(*even);
  }
  factor_.merge(other.factor_);
}

Stream Stream::select(std::span<const Index> columns, std::span<const Index> responses) const {
  const auto of_factor = [&](const QrFactor& factor) { return select_columns(factor, columns, responses); };
  const auto of_vector = [&](const Vector& all) {
    const Index p = std::ssize(columns);
    Vector chosen(all.size() > 0 ? p + std::ssize(responses) : 0, uninitialized);
    for (Index j = 0; j < chosen.size(); ++j) chosen[j] = all[j < p ? columns[j] : responses[j - p]];
    return chosen;
  };
  std::optional<Decay> decay = decay_;
  if (decay) decay->squared = of_factor(decay->squared), decay->silence = of_vector(decay->silence);
  return {of_factor(factor_), of_vector(origin_),
          unweighted_ ? std::optional(of_factor(*unweighted_)) : std::nullopt, std::move(decay)};
}

Stream Stream::with_response(Index response) const {
  if (response < 0 || response >= factor_.responses()) throw std::invalid_argument("no such response");
  const Index p = factor_.columns();
  return select(range(0, p), range(p + response, p + response + 1));
}

Stream Stream::with_columns(std::span<const Index> columns) const {
  return select(columns, range(factor_.columns(), factor_.width()));
}

QrFactor Stream::design_factor(bool intercept) const {
  return select_columns(about({}).factor_, range(!intercept, factor_.columns()), {});
}

Matrix Stream::null_space(bool intercept, const Precision& precision) const {
  Results wanted{};
  wanted.detail = Detail::covariance;
  const Solution solution =
      solve_model({intercept, true, false}, nullptr, precision, nullptr, wanted).solution;
  const Index p = solution.coef.columns();
  Matrix vectors(p - solution.rank, p, uninitialized);
  for (Index d = 0; d < vectors.rows(); ++d) {
    for (Index j = 0; j < p; ++j) vectors[d][j] = solution.cov_factor[j][solution.rank + d];
  }
  return vectors;
}

// With an origin, the first of `columns` must be the constant.
Stream::Solved Stream::solve_columns(std::span<const Index> columns, const StreamModel& model,
                                     const double* ridge, const Precision& precision,
                                     const RowSource::Remote* remote, const Results& wanted) const {
  const Index p = std::ssize(columns);
  std::vector<Index> responses = range(factor_.columns(), factor_.width());
  if (model.of_ones) std::ranges::fill(responses, 0);
  const auto select = [&](const QrFactor& factor) {
    return p == factor.columns() && !model.of_ones ? factor : select_columns(factor, columns, responses);
  };

  Vector epsilon(p, uninitialized), origin(origin_.size() > 0 ? p + factor_.responses() : 0);
  for (Index j = 0; j < p; ++j)
    epsilon[j] = columns[j] == 0     ? double_epsilon
                 : precision.columns ? precision.columns[columns[j] - 1]
                                     : precision.design;
  for (Index j = 0; j < origin.size(); ++j) origin[j] = origin_[j < p ? columns[j] : responses[j - p]];

  const std::optional<QrFactor> even = remote ? std::nullopt : evenly_weighted();
  const Summary unweighted = even ? select(*even).summary() : Summary();
  RowSource source({.precision = {precision.design, epsilon.data(), precision.response},
                    .remote = remote,
                    .unweighted = even ? &unweighted : nullptr,
                    .origin = origin.size() > 0 ? origin.data() : nullptr},
                   p > 0 && columns[0] == 0, ridge);
  QrFactor whole = add_penalty(source, select(factor_));
  // The promise measures against the RMS of y in the data, which the heavy ridge row of a tiny column would
  // hide.
  if (!remote)
    whole.statistics.weight_sum =
        rescaled(factor_.statistics.weight_sum,
                 2 * (factor_.statistics.root_exponent() - whole.statistics.root_exponent()));
  for (Index j = 0; j < origin.size(); ++j)
    origin[j] = rescaled(origin[j], -whole.statistics.column_exponent(j));
  Solution solution = solve_from_factor({source, {}, {}, {wanted, 0, 1}}, whole);
  Matrix decayed_q;
  if (decay_ && wanted.detail >= Detail::covariance)
    decayed_q = times_cov_factor(decay_->squared, columns, solution);
  if (origin.size() > 0) restore_intercept(origin, solution);
  for (Index j = 1; j < origin.size(); ++j) whole.row(0)[j] += origin[j] * whole.row(0)[0];
  return {std::move(solution), std::move(whole), std::move(decayed_q)};
}

// Columns that make the constant, such as a full set of dummies, serve as an intercept would. [1 X] then has
// one null vector, along which the intercept's share moves to them. With more, a minimum norm would have to
// count that share.
std::optional<Stream::Solved> Stream::solve_by_own_constant(const Precision& precision,
                                                            Results wanted) const {
  const Index p = factor_.columns() - 1;
  const QrFactor given = about({}).factor_;
  const auto is_dependent = [&](Index j) {
    return std::abs(factor_.row(j)[j]) <= tuning::rank_tolerance * given.length(j);
  };
  if (std::ranges::none_of(range(1, p + 1), is_dependent)) return {};
  // A long-silent column's share would be lost in rounding, unless a single column is the constant.
  const auto is_silent = [&](Index j) { return decay_->silence[j] < tuning::least_sharing_column; };
  const auto is_constant = [&](Index j) { return factor_.length(j) == 0; };
  if (decay_ && std::ranges::any_of(range(1, p + 1), is_silent) &&
      std::ranges::none_of(range(1, p + 1), is_constant))
    return {};
  wanted.detail = Detail::covariance;
  Solved solved = solve_columns(range(0, p + 1), {true, true, false}, nullptr, precision, nullptr, wanted);
  Solution& solution = solved.solution;
  if (solution.rank != p || !std::isfinite(std::ranges::max(solution.error_bound))) return {};

  // The columns must give the constant as nearly as QR would know it, and without cancelling.
  Vector null(p + 1, uninitialized), remainder(p + 1, uninitialized);
  for (Index j = 0; j <= p; ++j) null[j] = solution.cov_factor[j][p];
  for (Index i = 0; i <= p; ++i) remainder[i] = dot(given.row(i), null.data(), p + 1);
  if (!(length_of(remainder.data(), p + 1) + unit_roundoff * terms_of(given.column_lengths(), null.data()) <
        tuning::kernel_backward_error * std::abs(null[0]) * given.length(0)))
    return {};

  Matrix coef(solution.coef.rows(), p), cov_factor(p, p);
  for (Index j = 0; j < p; ++j) {
    const double share = -null[j + 1] / null[0];
    for (Index c = 0; c < coef.rows(); ++c)
      coef[c][j] = solution.coef[c][j + 1] + share * solution.coef[c][0];
    for (Index s = 0; s < p; ++s)
      cov_factor[j][s] = solution.cov_factor[j + 1][s] + share * solution.cov_factor[0][s];
  }
  solution.coef = std::move(coef), solution.cov_factor = std::move(cov_factor), solution.minimum_norm = {};
  solved.factor = select_columns(given, range(1, p + 1), range(p + 1, factor_.width()));
  return solved;
}

Stream::Solved Stream::solve_model(const StreamModel& model, const double* ridge, const Precision& precision,
                                   const RowSource::Remote* remote, const Results& results) const {
  const std::vector<Index> columns = range(!model.intercept, model.with_x ? factor_.columns() : 1);
  // Rereading gives the rows as they are, so it needs their own factor.
  const bool may_shift = origin_.size() > 0 && !remote && !model.of_ones;
  std::optional<Solved> solved;
  if (may_shift && model.intercept) solved = solve_columns(columns, model, ridge, precision, remote, results);
  if (may_shift && !model.intercept && model.with_x && !ridge)
    solved = solve_by_own_constant(precision, results);
  const bool is_shifted = solved.has_value();
  if (!solved) solved = about({}).solve_columns(columns, model, ridge, precision, remote, results);

  Solution& solution = solved->solution;
  for (Index c = 0; c < factor_.responses(); ++c) {
    // No model fits better than the stream's own, whose residual was found near the mean and so more exactly.
    const double least = std::sqrt(factor_.squares()[c]);
    if (may_shift && !is_shifted &&
        least > 16 * tuning::kernel_backward_error * factor_.length(factor_.columns() + c))
      solution.norm_error[c] = std::min(solution.norm_error[c], least / 8);
    if (solution.norm[c] <= solution.norm_error[c]) solution.norm[c] = 0;
  }
  return std::move(*solved);
}

// For each of X's columns, an epsilon under which the rank rule applies tuning::wound_up_distance to the
// column as it is measured from its mean.
Vector Stream::wound_up_epsilon(const Precision& precision, bool intercept) const {
  Vector epsilon(factor_.columns() - 1, uninitialized);
  bool has_constant = intercept;
  double finest = tuning::wound_up_distance;
  for (Index j = 1; j < factor_.columns(); ++j) {
    const double length = factor_.length(j);
    const double offset = rescaled(origin_[j], -factor_.statistics.column_exponent(j)) * factor_.row(0)[0];
    epsilon[j - 1] = length > 0 ? tuning::wound_up_distance / 2 * length / std::hypot(length, offset) : 0;
    has_constant |= length == 0 && offset != 0;
    if (length > 0) finest = std::min(finest, epsilon[j - 1]);
  }
  // With no constant, a column that is far from zero would pass for one, and dummies would seem to depend on
  // it.
  for (Index j = 0; j < epsilon.size(); ++j)
    epsilon[j] = std::max(precision.columns ? precision.columns[j] : precision.design,
                          has_constant ? epsilon[j] : finest);
  return epsilon;
}

StreamReport Stream::solve(const StreamModel& model, const double* ridge, const Precision& precision,
                           const RowSource::Remote* remote, const Results& results) const {
  const Index p = model.intercept + (model.with_x ? factor_.columns() - 1 : 0);
  const Index count = static_cast<Index>(factor_.count());
  if (count == 0) {
    for (Index c = 0; c < factor_.responses(); ++c) write_empty(results, c, p, 0);
    return {0, Matrix(factor_.columns(), 0)};
  }
  Vector heavier(ridge, ridge ? p : 0);
  for (double& value : heavier)
    value = std::min(value / std::max(idle_decay(), tuning::least_idle_decay),
                     std::numeric_limits<double>::max());
  if (ridge) ridge = heavier.data();
  Solved solved = solve_model(model, ridge, precision, remote, results);

  // A combination of columns that only long-faded rows determine is lost in the rounding of the later ones.
  const auto is_swamped = [&](Index c) {
    return solved.solution.error_bound[c] > tuning::wound_up_error ||
           is_wound_up(solved.solution.condition, std::sqrt(factor_.squares()[c]),
                       factor_.length(factor_.columns() + c));
  };
  if (decay_ && model.with_x && factor_.columns() > 1 &&
      std::ranges::any_of(range(0, factor_.responses()), is_swamped)) {
    const Vector epsilon = wound_up_epsilon(precision, model.intercept);
    Solved without = solve_model(
        model, ridge, {std::ranges::max(epsilon), epsilon.data(), precision.response}, remote, results);
    if (without.solution.rank < solved.solution.rank) solved = std::move(without);
  }
  write(solved.solution, solved.factor, count, precision, {results, 0, 1});
  return {std::max(worst_error(solved.solution), model.intercept || ridge ? 0 : exposure_error()),
          std::move(solved.decayed_q)};
}

}  // namespace fastwls
