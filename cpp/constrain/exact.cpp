#include "constrain/exact.hpp"

#include "accuracy/exact_gram.hpp"
#include "constrain/column_qr.hpp"
#include "constrain/descent.hpp"
#include "rank/basis.hpp"

namespace fastwls {
namespace {

using BigFloats = std::vector<BigFloat>;

// G = L D L' for a set of columns that gains and loses one at a time.
class Ldl {
 public:
  // `column` holds its products with the others, and then with itself. Returns false unless its pivot is
  // positive.
  bool add(BigFloats column) {
    const Index size = std::ssize(pivots_);
    BigFloat pivot = column.back();
    column.pop_back();
    forward_substitute(column);
    for (Index a = 0; a < size; ++a) {
      const BigFloat multiplier = column[a] * reciprocals_[a];
      pivot = pivot - multiplier * column[a], column[a] = multiplier;
    }
    if (!pivot.is_positive()) return false;
    lower_.push_back(std::move(column)), pivots_.push_back(pivot), reciprocals_.push_back(pivot.reciprocal());
    return true;
  }

  // The later columns get back what this one explained of them, which is an update of rank one.
  void remove(Index position) {
    const Index size = std::ssize(pivots_);
    BigFloat weight = pivots_[position];
    for (Index a = position + 1; a < size; ++a) {
      const BigFloat entry = lower_[a][position], pivot = pivots_[a] + weight * entry * entry;
      reciprocals_[a] = pivot.reciprocal();
      const BigFloat gain = weight * entry * reciprocals_[a];
      weight = weight * pivots_[a] * reciprocals_[a], pivots_[a] = pivot;
      for (Index b = a + 1; b < size; ++b) {
        lower_[b][position] = lower_[b][position] - entry * lower_[b][a];
        lower_[b][a] = lower_[b][a] + gain * lower_[b][position];
      }
      lower_[a].erase(lower_[a].begin() + position);
    }
    lower_.erase(lower_.begin() + position);
    pivots_.erase(pivots_.begin() + position), reciprocals_.erase(reciprocals_.begin() + position);
  }

  BigFloats solve(BigFloats values) const {
    forward_substitute(values);
    for (Index a = 0; a < std::ssize(values); ++a) values[a] = values[a] * reciprocals_[a];
    for (Index a = std::ssize(values) - 1; a > 0; --a) {
      for (Index b = 0; b < a; ++b) values[b] = values[b] - lower_[a][b] * values[a];
    }
    return values;
  }

 private:
  void forward_substitute(BigFloats& values) const {
    for (Index a = 0; a < std::ssize(values); ++a) {
      for (Index b = 0; b < a; ++b) values[a] = values[a] - lower_[a][b] * values[b];
    }
  }

  std::vector<BigFloats> lower_;
  BigFloats pivots_, reciprocals_;
};

// The bits that the equalities span beyond those of the data: twice those between a row's entries, and those
// by which its target or a bound falls short of the data's scale.
Index span_of_equalities(const Region& region, const RowStatistics& rows) {
  const Index p = region.columns();
  const auto size = [&](Index j) -> Index { return rows.sizes[j] > 0 ? std::ilogb(rows.sizes[j]) : 0; };
  Index between = 0, short_of_scale = 0;
  const auto consider = [&](double value, Index exponent) {
    if (value != 0 && std::isfinite(value))
      short_of_scale = std::max(short_of_scale, size(p) - std::ilogb(value) - exponent);
  };
  for (Index i = 0; i < region.equalities(); ++i) {
    std::vector<Index> entries;
    for (Index j = 0; j < p; ++j) {
      if (region.matrix[i][j] == 0) continue;
      entries.push_back(std::ilogb(region.matrix[i][j]) - size(j));
      consider(region.low[j], size(j)), consider(region.high[j], size(j));
    }
    const auto [least, most] = std::ranges::minmax(entries);
    between = std::max(between, most - least), consider(region.target[i], -most);
  }
  return 2 * between + short_of_scale;
}

// In the units of the pass, which bring each column's size to just below 1.
class ExactSystem {
 public:
  ExactSystem(const RowSource& source, const RowStatistics& rows, const Region& region, const double* start)
      : source_(source),
        p_(region.columns()),
        span_(span_of_equalities(region, rows)),
        pass_(rows, p_, sequence(0, p_ + 1), p_,
              region.equalities() > 0 ? tuning::exact_equality_bits + span_ : 0),
        unit_columns_([&] {
          Vector lengths;
          return unit_columns(reduce_unweighted(source, p_, 1), lengths);
        }()),
        unweighted_(unit_columns_.columns(), p_) {
    const Summary sums = source.scan(pass_);
    for (Index index = 0; index < pass_.entries(); ++index) gram_.push_back(pass_.entry(sums, index));
    y_exponent_ = gram_.back().is_zero() ? -pass_.range() : gram_.back().log2() / 2;
    if (region.equalities() > 0) add_equalities(region);
    for (Index j = 0; j < p_; ++j) {
      const auto scaled = [&](double value) {
        return std::isinf(value) ? std::nullopt : std::optional(BigFloat(value, exponent(j), pass_.limbs()));
      };
      coef.push_back(*scaled(start[j])), low.push_back(scaled(region.low[j])),
          high.push_back(scaled(region.high[j]));
    }
  }

  bool add(Index j) {
    if (follows_rank_rule && !unweighted_.add(unit_columns_[j], source_.tolerance(j))) return false;
    BigFloats column;
    for (const Index l : free_) column.push_back(gram(j, l));
    column.push_back(gram(j, j));
    const bool is_added = ldl_.add(std::move(column));
    if (is_added) free_.push_back(j);
    if (!is_added && follows_rank_rule) unweighted_.remove(unweighted_.size() - 1);
    return is_added;
  }

  void remove(Index position) {
    ldl_.remove(position), free_.erase(free_.begin() + position);
    if (follows_rank_rule) unweighted_.remove(position);
  }

  BigFloats minimise(const std::vector<Index>& free) const {
    BigFloats fixed = coef, targets;
    for (const Index j : free) fixed[j] = {};
    for (const Index j : free) targets.push_back(gradient(j, fixed));
    return ldl_.solve(std::move(targets));
  }

  // Each is given as its bits above rounding, since doubles could not hold their range.
  Vector slopes(const Places& places) const {
    Index largest = y_exponent_;
    for (const BigFloat& value : coef) largest = value.is_zero() ? largest : std::max(largest, value.log2());
    const Index rounding = largest - pass_.range() - tuning::zero_multiplier_bits;
    Vector slopes(p_);
    parallel_for(p_,
                 tuning::work_per_limb_product *
                     static_cast<double>(pass_.limbs() * pass_.limbs() * p_ * std::ssize(free_)),
                 [&](Index j) {
                   const BigFloat slope = places[j] == Place::free ? BigFloat() : gradient(j, coef);
                   if (slope.is_zero() || slope.log2() < rounding) return;
                   const double bits = static_cast<double>(slope.log2() - rounding) +
                                       std::abs(slope.to_double(-slope.log2()));
                   slopes[j] = slope.is_positive() ? bits : -bits;
                 });
    return slopes;
  }

  bool depends_on_free(Index j) const { return unweighted_.spans(unit_columns_[j], source_.tolerance(j)); }
  double unscaled(Index j) const { return coef[j].to_double(-exponent(j)); }
  // What the equalities' finite weight may leave, in the caller's units.
  double leeway(Index j) const {
    return BigFloat(1, -exponent(j) - span_ - tuning::exact_equality_bits / 2, 1).to_double();
  }

  bool follows_rank_rule = true;

  BigFloats coef;
  std::vector<std::optional<BigFloat>> low, high;

 private:
  Index exponent(Index j) const { return pass_.exponent(j) - pass_.exponent(p_); }

  // Each row is normalised too, and the data make way.
  void add_equalities(const Region& region) {
    const BigFloat lightness(1, -pass_.extra_bits, pass_.limbs());
    for (BigFloat& entry : gram_) entry = entry * lightness;
    for (Index i = 0; i < region.equalities(); ++i) {
      BigFloats row;
      Index most = std::numeric_limits<Index>::min();
      for (Index j = 0; j <= p_; ++j) {
        row.emplace_back(j < p_ ? region.matrix[i][j] : region.target[i], -pass_.exponent(j), pass_.limbs());
        if (j < p_ && !row[j].is_zero()) most = std::max(most, row[j].log2());
      }
      for (BigFloat& entry : row) entry = entry * BigFloat(1, -most, pass_.limbs());
      for (Index j = 0; j < p_; ++j) {
        for (Index l = j; !row[j].is_zero() && l <= p_; ++l)
          gram_[place(j, l)] = gram(j, l) + row[j] * row[l];
      }
    }
  }

  Index place(Index row, Index column) const { return row * (2 * p_ + 1 - row) / 2 + column; }
  const BigFloat& gram(Index i, Index j) const { return gram_[place(std::min(i, j), std::max(i, j))]; }

  BigFloat gradient(Index j, const BigFloats& at) const {
    BigFloat sum = gram(j, p_);
    for (Index l = 0; l < p_; ++l) {
      if (!at[l].is_zero()) sum = sum - gram(j, l) * at[l];
    }
    return sum;
  }

  const RowSource& source_;
  const Index p_, span_;
  const ExactGramPass pass_;
  const Matrix unit_columns_;
  ColumnQr unweighted_;  // of the free columns, for the rank rule
  BigFloats gram_;
  Index y_exponent_;
  Ldl ldl_;
  std::vector<Index> free_;
};

Buffer<bool> descend(ExactSystem& system, const Region& region, double* coef) {
  const Index p = region.columns();
  Places places = places_of(region, coef);
  if (!Descent(system, places).run(tuning::exact_steps_per_column * p + 1))
    throw std::runtime_error("the search for the bounds that hold did not end");
  const Vector slopes = system.slopes(places);
  Buffer<bool> is_held(p, uninitialized);
  for (Index j = 0; j < p; ++j) {
    coef[j] = places[j] == Place::low ? region.low[j]
              : places[j] == Place::high
                  ? region.high[j]
                  : region.snapped(j, system.unscaled(j), region.is_in_an_equality(j) ? system.leeway(j) : 0);
    is_held[j] =
        region.low[j] == region.high[j] || (inward(places[j], slopes[j]) < 0 && !system.depends_on_free(j));
  }
  region.pin(coef);
  return is_held;
}

}  // namespace

Buffer<bool> minimise_exactly(const RowSource& source, const RowStatistics& rows, const Region& region,
                              double* coef) {
  ExactSystem system(source, rows, region, coef);
  const Buffer<bool> is_held = descend(system, region, coef);
  if (region.equalities_hold(coef, tuning::rank_tolerance)) return is_held;
  // Among columns in very different units, one that the rank rule calls dependent may be needed to meet an
  // equality.
  ExactSystem literal(source, rows, region, coef);
  literal.follows_rank_rule = false;
  return descend(literal, region, coef);
}

}  // namespace fastwls
