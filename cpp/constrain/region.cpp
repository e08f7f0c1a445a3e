#include "constrain/region.hpp"

namespace fastwls {

bool Region::has_empty_bounds() const {
  bool is_empty = false;
  for (Index j = 0; j < columns(); ++j) is_empty |= !(high[j] - low[j] >= 0);
  return is_empty;
}

bool Region::bounds_exclude_an_equality(double tolerance) const {
  for (Index i = 0; i < equalities(); ++i) {
    for (const double sign : {1.0, -1.0}) {
      double shortfall = sign * target[i], terms = std::abs(target[i]);
      for (Index j = 0; j < columns(); ++j) {
        const double entry = sign * matrix[i][j],
                     most = entry == 0 ? 0 : entry * (entry > 0 ? high[j] : low[j]);
        shortfall -= most, terms += std::abs(most);
      }
      if (shortfall > tolerance * terms) return true;
    }
  }
  return false;
}

bool Region::equalities_hold(const double* coef, double tolerance, const double* rounding) const {
  for (Index i = 0; i < equalities(); ++i) {
    double rest = target[i], allowed = tolerance * std::abs(target[i]);
    for (Index j = 0; j < columns(); ++j) {
      rest -= matrix[i][j] * coef[j];
      allowed += std::abs(matrix[i][j]) * (tolerance * std::abs(coef[j]) + (rounding ? rounding[j] : 0));
    }
    if (!(std::abs(rest) <= allowed)) return false;
  }
  return true;
}

bool Region::is_in_an_equality(Index j) const {
  Index i = 0;
  while (i < equalities() && matrix[i][j] == 0) ++i;
  return i < equalities();
}

double Region::snapped(Index j, double value, double radius) const {
  const double above = value - low[j], below = high[j] - value;
  if (std::min(above, below) <= radius) return above < below ? low[j] : high[j];
  return std::abs(value) <= radius && is_in_an_equality(j) ? 0 : value;
}

void Region::pin(double* coef) const {
  for (Index i = 0; i < equalities(); ++i) {
    const double* row = matrix[i];
    if (std::count(row, row + columns(), 0.0) != columns() - 1) continue;
    const Index j = std::find_if(row, row + columns(), [](double entry) { return entry != 0; }) - row;
    coef[j] = clamped(j, target[i] / row[j]);
  }
}

Places places_of(const Region& region, const double* coef) {
  Places places(region.columns(), uninitialized);
  for (Index j = 0; j < places.size(); ++j)
    places[j] = coef[j] == region.low[j] ? Place::low : coef[j] == region.high[j] ? Place::high : Place::free;
  return places;
}

ScaledRegion::ScaledRegion(const Region& given, const RowStatistics& scaling)
    : low_(given.columns(), uninitialized),
      high_(given.columns(), uninitialized),
      target_(given.target, given.equalities()),
      matrix_(given.equalities(), given.columns(), uninitialized) {
  for (Index j = 0; j < given.columns(); ++j) {
    const int exponent = coefficient_exponent(scaling, j);
    low_[j] = rescaled(given.low[j], exponent), high_[j] = rescaled(given.high[j], exponent);
    for (Index i = 0; i < given.equalities(); ++i) matrix_[i][j] = rescaled(given.matrix[i][j], -exponent);
  }
}

WeightedEqualities as_rows(const Region& region, int bits) {
  WeightedEqualities held{Matrix(region.equalities(), region.columns() + 1, uninitialized), bits};
  for (Index i = 0; i < region.equalities(); ++i)
    *std::copy_n(region.matrix[i], region.columns(), held.rows[i]) = region.target[i];
  return held;
}

}  // namespace fastwls
