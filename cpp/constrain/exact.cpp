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

// In the units of the pass, which bring each column's size to just below 1.
class ExactSystem {
 public:
  ExactSystem(const RowSource& source, const RowStatistics& rows, const Region& region, const double* start)
      : source_(source),
        p_(region.columns()),
        pass_(rows, p_, sequence(0, p_ + 1), p_, 0),
        unit_columns_([&] {
          Vector lengths;
          return unit_columns(reduce_unweighted(source, p_, 1), lengths);
        }()),
        unweighted_(unit_columns_.columns(), p_) {
    const Summary sums = source.scan(pass_);
    for (Index index = 0; index < pass_.entries(); ++index) gram_.push_back(pass_.entry(sums, index));
    for (Index j = 0; j < p_; ++j) {
      const auto scaled = [&](double value) {
        return std::isinf(value) ? std::nullopt : std::optional(BigFloat(value, exponent(j), pass_.limbs()));
      };
      coef.push_back(*scaled(start[j])), low.push_back(scaled(region.low[j])),
          high.push_back(scaled(region.high[j]));
    }
  }

  bool add(Index j) {
    if (!unweighted_.add(unit_columns_[j], source_.tolerance(j))) return false;
    free_.push_back(j);
    BigFloats column;
    for (const Index l : free_) column.push_back(gram(j, l));
    if (ldl_.add(std::move(column))) return true;
    free_.pop_back(), unweighted_.remove(unweighted_.size() - 1);
    return false;
  }

  void remove(Index position) {
    ldl_.remove(position), unweighted_.remove(position), free_.erase(free_.begin() + position);
  }

  BigFloats minimise(const std::vector<Index>& free) const {
    BigFloats fixed = coef, targets;
    for (const Index j : free) fixed[j] = {};
    for (const Index j : free) targets.push_back(gradient(j, fixed));
    return ldl_.solve(std::move(targets));
  }

  // Each is given as its bits above rounding, since doubles could not hold their range.
  Vector slopes(const Places& places) const {
    Index largest = gram(p_, p_).is_zero() ? -pass_.range() : gram(p_, p_).log2() / 2;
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

  BigFloats coef;
  std::vector<std::optional<BigFloat>> low, high;

 private:
  Index exponent(Index j) const { return pass_.exponent(j) - pass_.exponent(p_); }

  const BigFloat& gram(Index i, Index j) const {
    const Index row = std::min(i, j);
    return gram_[row * (2 * p_ + 1 - row) / 2 + std::max(i, j)];
  }

  BigFloat gradient(Index j, const BigFloats& at) const {
    BigFloat sum = gram(j, p_);
    for (Index l = 0; l < p_; ++l) {
      if (!at[l].is_zero()) sum = sum - gram(j, l) * at[l];
    }
    return sum;
  }

  const RowSource& source_;
  const Index p_;
  const ExactGramPass pass_;
  const Matrix unit_columns_;
  ColumnQr unweighted_;  // of the free columns, for the rank rule
  BigFloats gram_;
  Ldl ldl_;
  std::vector<Index> free_;
};

}  // namespace

Buffer<bool> minimise_exactly(const RowSource& source, const RowStatistics& rows, const Region& region,
                              double* coef) {
  const Index p = region.columns();
  ExactSystem system(source, rows, region, coef);
  Places places = places_of(region, coef);
  if (!Descent(system, places).run(tuning::exact_steps_per_column * p + 1))
    throw std::runtime_error("the search for the bounds that hold did not end");
  const Vector slopes = system.slopes(places);
  Buffer<bool> is_held(p, uninitialized);
  for (Index j = 0; j < p; ++j) {
    coef[j] = places[j] == Place::low    ? region.low[j]
              : places[j] == Place::high ? region.high[j]
                                         : region.clamped(j, system.unscaled(j));
    is_held[j] =
        region.low[j] == region.high[j] || (inward(places[j], slopes[j]) < 0 && !system.depends_on_free(j));
  }
  return is_held;
}

}  // namespace fastwls
