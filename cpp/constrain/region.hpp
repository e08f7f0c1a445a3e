// The coefficients that bounds and equalities allow.
#pragma once

#include "factor/dense.hpp"
#include "rows/penalty.hpp"

namespace fastwls {

// Where a coefficient stands. A parked one is inside its bounds but held still, since it depends on the free.
enum class Place : std::uint8_t { free, low, high, parked };
using Places = Buffer<Place>;

// For one response: low <= b <= high, and matrix b == target.
struct Region {
  const double *low, *high;
  MatrixView matrix;
  const double* target;

  Index columns() const { return matrix.columns; }
  Index equalities() const { return matrix.rows; }
  double clamped(Index j, double value) const { return std::min(std::max(value, low[j]), high[j]); }

  bool has_empty_bounds() const;
  // Whether the bounds keep some equality, taken alone, off by more than `tolerance` of its terms.
  bool bounds_exclude_an_equality(double tolerance) const;
  // Whether each equality holds to `tolerance` of its terms, give or take the `rounding` of each coefficient.
  bool equalities_hold(const double* coef, double tolerance, const double* rounding = nullptr) const;
  bool is_in_an_equality(Index j) const;
  // The bound within `radius` of the value; or else zero, if that is as near and an equality may mean it.
  double snapped(Index j, double value, double radius) const;
  // Gives each coefficient that an equality has to itself its exact value.
  void pin(double* coef) const;
};

// Free unless they are at a bound.
Places places_of(const Region& region, const double* coef);

// A region with its own numbers, in the units that `scaling` gives the coefficients of its only response.
class ScaledRegion {
 public:
  ScaledRegion(const Region& given, const RowStatistics& scaling);
  operator Region() const { return {low_.data(), high_.data(), matrix_, target_.data()}; }

 private:
  Vector low_, high_, target_;
  Matrix matrix_;
};

// The exponent by which coefficient j of the only response is scaled.
inline int coefficient_exponent(const RowStatistics& scaling, Index j) {
  return scaling.column_exponent(j) - scaling.column_exponent(scaling.sizes.size() - 1);
}

// [matrix target], to be held as rows that are 2^bits times heavier than the data.
WeightedEqualities as_rows(const Region& region, int bits);

}  // namespace fastwls
