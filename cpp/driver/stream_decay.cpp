// The parts of Stream that make rows fade.
//
// A column that has been zero for a long time lives only in rows that are lighter than the others by some
// e^2. Its coefficient keeps its digits if its entries in R's heavy rows are right to a part of e^2, and not
// merely of its length e. So Householder QR sees only blocks within which the decay is mild, the blocks are
// merged by rotations, and the origin follows the mean.
#include <limits>
#include <utility>

#include "driver/stream.hpp"
#include "factor/givens.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

// Multiplies the weights by root^2, and changes to the scaling and the statistics of `target`.
void reweigh(QrFactor& factor, double root, const RowStatistics& target) {
  const RowStatistics& own = factor.statistics;
  const Index p = factor.columns();
  const auto multiplier = [&](Index j) {
    return rescaled(root, own.root_exponent() - target.root_exponent() + own.column_exponent(j) -
                              target.column_exponent(j));
  };
  for (Index j = 0; j < factor.width(); ++j) {
    if (own.sizes[j] == 0) continue;
    const double by = multiplier(j);
    for (Index i = 0; i < std::min(j + 1, p); ++i) factor.row(i)[j] *= by;
    if (j >= p) factor.squares()[j - p] = factor.squares()[j - p] * by * by;
  }
  const double weight_sum = own.weight_sum * multiplier(0) * multiplier(0);
  factor.statistics = target;
  factor.statistics.weight_sum = weight_sum;
}

// Makes this the factor of the same rows with zeros in column j.
void clear_column(QrFactor& factor, Index j) {
  const Index p = factor.columns();
  for (Index i = 0; i < p; ++i) factor.row(i)[j] = 0;
  factor.statistics.sizes[j] = 0;
  if (j >= p) return void(factor.squares()[j - p] = 0);
  Vector rest(factor.row(j), factor.width());
  std::fill_n(factor.row(j), factor.width(), 0.0);
  rotate_in(factor, rest.data(), j + 1);
}

RowStatistics extremes_of(const Tile& tile) {
  RowStatistics found(tile.columns);
  const double* weights = weights_of(tile);
  found.weight_min = found.weight_max = *std::max_element(weights, weights + tile.height);
  for (Index j = 0; j < tile.columns; ++j) {
    double size = 0;
    for (Index i = 0; i < tile.height; ++i)
      size = std::max(size, weights[i] > 0 ? std::abs(column_of(tile, j)[i]) : 0);
    found.sizes[j] = size;
  }
  return found;
}

// Of a tile whose first column is the constant.
Rows rows_in(const Tile& tile, Index columns) {
  Rows rows{};
  rows.x = view_of(column_of(tile, 1), 1, tile.stride);
  rows.y = view_of(column_of(tile, columns), 1, tile.stride);
  rows.weights = view_of(weights_of(tile), 1, 0);
  rows.count = tile.height, rows.columns = columns, rows.responses = tile.columns - columns;
  rows.intercept = true;
  return rows;
}

}  // namespace

// `powers[a]` is forget^a.
Stream Stream::of_block(const Rows& rows, Index begin, Index end, double forget, const Vector& powers) {
  const Index width = width_of(rows);
  const QrFactor none(rows.columns, rows.responses);
  Decay decay{forget, 0, static_cast<double>(end - begin), 0, 0, Vector(width, uninitialized), none};
  std::ranges::fill(decay.silence, 1.0);
  OwnedTile tile(width, end - begin);
  Index cursor = begin;
  RowStatistics given = tile.next(rows, cursor, end) ? extremes_of(tile) : none.statistics;
  if (given.weight_max == 0) return {none, Vector(width), {}, std::move(decay)};

  // Scaling here, and not within the factorisation, lets data of any size be measured from its mean.
  RowStatistics of_columns = given;
  of_columns.weight_max = 1;
  if (of_columns.needs_scaling()) of_columns.scale(tile);
  const int root = std::clamp(std::ilogb(given.weight_max), -1022, 1022) / 2;
  double* weights = weights_of(tile);
  const auto fade = [&](double unit) {
    decay.sum = decay.square_sum = 0;
    for (Index i = 0; i < tile.height; ++i) {
      if (weights[i] == 0) continue;
      const double power = powers[end - 1 - tile.source(i)];
      weights[i] = std::max(weights[i] * unit * power, std::numeric_limits<double>::min());
      decay.sum += power, decay.square_sum += power * power;
    }
  };
  fade(std::ldexp(1.0, -2 * root));
  Vector origin;
  QrFactor factor = factor_near_mean(rows_in(tile, rows.columns), origin);
  fade(1);
  decay.squared = tsqr(rows_in(tile, rows.columns), {.shift = {0, origin.data()}});

  given.count = factor.count();
  for (QrFactor* each : {&factor, &decay.squared}) {
    each->statistics.sizes = given.sizes;
    reweigh(*each, std::ldexp(1.0, root), given);
  }
  for (Index j = 0; j < width; ++j) origin[j] = rescaled(origin[j], given.column_exponent(j));
  std::swap(decay.span, decay.idle);
  return {std::move(factor), std::move(origin), {}, std::move(decay)};
}

Stream Stream::with_decay(const Rows& rows, double forget) {
  if (!(forget > 0 && forget < 1)) throw std::invalid_argument("forget must lie between 0 and 1");
  const double most = std::min({std::log(tuning::block_decay) / std::log(forget),
                                static_cast<double>(tuning::decay_block_values / width_of(rows)),
                                static_cast<double>(rows.count)});
  const Index block = std::max<Index>(1, static_cast<Index>(most));
  // Products of two powers, since repeated multiplication would drift and pow for each row is slow.
  constexpr Index run = 16;
  Vector powers(block, uninitialized);
  for (Index a = 0; a < block; ++a)
    powers[a] = a < run || a % run == 0 ? std::pow(forget, a) : powers[a - a % run] * powers[a % run];

  Index begin = std::max<Index>(0, rows.count - block);
  Stream later = of_block(rows, begin, rows.count, forget, powers);
  while (begin > 0 && std::pow(forget, later.decay_->span / 2) > 0) {
    check_interrupt();
    const Index end = std::exchange(begin, std::max<Index>(0, begin - block));
    Stream earlier = of_block(rows, begin, end, forget, powers);
    earlier.append(std::move(later));
    later = std::move(earlier);
  }
  // No weight could make up for the age of the rest, which are only checked and counted.
  if (begin > 0) later.count_earlier(tsqr(some_rows(rows, 0, begin), {}).count(), static_cast<double>(begin));
  return later;
}

void Stream::count_earlier(double present, double rows) {
  decay_->squared.statistics.count = factor_.statistics.count += present;
  decay_->span += rows;
}

void Stream::append(Stream later) {
  Decay &ours = *decay_, &theirs = *later.decay_;
  if (later.factor_.count() == 0) return void(ours.idle += theirs.idle);
  const RowStatistics& first = factor_.statistics;
  RowStatistics both = later.factor_.statistics;
  const double root = std::pow(ours.forget, (ours.idle + theirs.span) / 2);
  // The earlier rows' sizes fade as far as their weights fall behind, so that size * sqrt(weight_max) still
  // bounds every weighted value.
  const double shrink =
      std::clamp(std::sqrt(first.weight_max) * root / std::sqrt(both.weight_max), root, 1.0);
  later.count_earlier(first.count, ours.span + ours.idle);
  if (first.count == 0 || shrink < tuning::forgotten_rows) return void(*this = std::move(later));

  both.count += first.count;
  both.weight_min = both.weight_max = std::max(both.weight_max, first.weight_max * root * root);
  for (Index j = 1; j < factor_.width(); ++j) {
    if (both.sizes[j] == 0 && first.sizes[j] > 0) {
      theirs.silence[j] = ours.silence[j] * shrink;
      if (theirs.silence[j] < tuning::forgotten_column ||
          first.sizes[j] * shrink < std::numeric_limits<double>::min())
        forget_column(j);
    }
    both.sizes[j] = std::max(both.sizes[j], first.sizes[j] * shrink);
  }
  reweigh(factor_, root, both), reweigh(ours.squared, root * root, both);
  reweigh(later.factor_, 1, both), reweigh(theirs.squared, 1, both);

  const Vector mean = mean_with(later);
  move_to(mean), later.move_to(mean);
  for (const auto& [into, other] :
       {std::tie(later.factor_, factor_), std::tie(theirs.squared, ours.squared)}) {
    into.statistics.weight_sum += other.statistics.weight_sum;
    rotate_in(into, other);
  }
  later.forget_exposed_columns();
  theirs.sum += ours.sum * root * root, theirs.square_sum += ours.square_sum * std::pow(root, 4);
  *this = std::move(later);
}

// If a column depends on earlier ones, as the last of a full set of dummies does on the constant, its pivot
// is only rounding, and lets the heavy rows into the light ones.
bool Stream::has_exposing_pivot() const {
  for (Index j = 1; j < factor_.columns(); ++j) {
    if (std::abs(factor_.row(j)[j]) < tuning::exposing_pivot * factor_.length(j)) return true;
  }
  return false;
}

double Stream::exposure_error() const {
  double faintest = 1;
  for (Index j = 1; decay_ && j < factor_.columns(); ++j) {
    if (factor_.statistics.sizes[j] > 0) faintest = std::min(faintest, decay_->silence[j]);
  }
  const double error = std::pow(tuning::exposure_roundoff / faintest, 2);
  return error > tuning::coef_tolerance && has_exposing_pivot() ? error : 0;
}

void Stream::forget_exposed_columns() {
  if (exposure_error() == 0) return;
  for (Index j = 1; j < factor_.columns(); ++j) {
    if (decay_->silence[j] < tuning::forgotten_exposed_column) forget_column(j);
  }
}

void Stream::forget_column(Index j) {
  clear_column(factor_, j), clear_column(decay_->squared, j);
  origin_[j] = 0;
}

double Stream::idle_decay() const { return decay_ ? std::pow(decay_->forget, decay_->idle) : 1; }

}  // namespace fastwls
