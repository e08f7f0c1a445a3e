#include "rows/penalty.hpp"

#include <limits>
#include <vector>

#include "rows/views.hpp"

namespace fastwls {
namespace {

constexpr Index none = std::numeric_limits<Index>::max();
constexpr Index most_exponent = 1022, most_root_exponent = 500;  // which keep a value and its weight normal

// For each column, the first of those that the matrix's rows link it to.
Indices linked_columns(const double* matrix, Index count, Index width, Index p) {
  Indices first = sequence(0, p);
  const auto find = [&](Index j) {
    while (first[j] != j) j = first[j] = first[first[j]];
    return j;
  };
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0, previous = -1; j < p; ++j) {
      if (matrix[i * width + j] == 0) continue;
      if (previous >= 0) first[std::max(find(j), find(previous))] = std::min(find(j), find(previous));
      previous = j;
    }
  }
  for (Index j = 0; j < p; ++j) first[j] = find(j);
  return first;
}

// The exponent that the matrix's entries may reach in each column, which is that of the column's size. A
// column with no data, as in a gap of a spline, is measured like those that it is linked to; and so are the
// columns at the gap's edge, which have next to none and would shrink the rows that bridge it.
Indices room_in_columns(const RowStatistics& data, const double* matrix, Index count, Index width, Index p) {
  Indices room(p);
  Vector largest(p);
  for (Index j = 0; j < p; ++j) room[j] = data.sizes[j] > 0 ? std::ilogb(data.sizes[j]) : 0;
  if (std::count(data.sizes.begin(), data.sizes.begin() + p, 0.0) == 0) return room;
  for (Index i = 0; i < count; ++i) {
    for (Index j = 0; j < p; ++j) largest[j] = std::max(largest[j], std::abs(matrix[i * width + j]));
  }
  const Indices set = linked_columns(matrix, count, width, p);
  std::vector<std::vector<Index>> ratios(p);
  Buffer<bool> has_gap(p);
  for (Index j = 0; j < p; ++j) {
    has_gap[set[j]] |= data.sizes[j] == 0;
    if (data.sizes[j] > 0 && largest[j] > 0) ratios[set[j]].push_back(room[j] - std::ilogb(largest[j]));
  }
  for (auto& some : ratios) std::ranges::sort(some);
  for (Index j = 0; j < p; ++j) {
    if (!has_gap[set[j]] || largest[j] == 0) continue;
    const auto& some = ratios[set[j]];
    const Index typical = std::ilogb(largest[j]) +
                          (some.empty() ? -std::ilogb(data.weight_max) / 2 : some[(some.size() - 1) / 2]);
    if (data.sizes[j] == 0 || room[j] < typical - tuning::negligible_column_bits) room[j] = typical;
  }
  return room;
}

}  // namespace

PenaltyRows::PenaltyRows(const RowStatistics& data, Index p, const Penalty& penalty,
                         const WeightedEqualities& equalities)
    : data_(data),
      p_(p),
      values_((penalty.ridge.data ? p : 0) + penalty.rows + equalities.rows.rows(), data.sizes.size()),
      weights_(values_.rows()) {
  if (penalty.ridge.data) add_ridge(penalty.ridge.data);
  // A weight beyond the range of doubles acts no differently from the largest within it.
  for (const Index exponent : add_scaled(penalty.matrix, penalty.rows, p))
    weights_[filled_++] = std::ldexp(1.0, static_cast<int>(-2 * std::max(exponent, -most_root_exponent)));
  add_scaled(equalities.rows.data(), equalities.rows.rows(), equalities.rows.columns());
  const double heaviest = std::accumulate(weights_.begin(), weights_.end(), data.weight_max,
                                          [](double a, double b) { return std::max(a, b); });
  std::fill(weights_.begin() + filled_, weights_.end(),
            std::min(std::ldexp(heaviest, equalities.bits), std::numeric_limits<double>::max()));
  rows_ = rows_of(values_.data(), values_.rows(), p, values_.columns() - p);
  rows_.weights = view_of(weights_.data(), 1, 0);
}

void PenaltyRows::add_ridge(const double* ridge) {
  for (Index j = 0; j < p_; ++j, ++filled_) {
    if (ridge[j] == 0) continue;
    const Index root = std::ilogb(ridge[j]) / 2;
    const Index wanted =
        data_.sizes[j] > 0 ? std::ilogb(data_.sizes[j]) : root - std::ilogb(data_.weight_max) / 2;
    const auto exponent =
        static_cast<int>(std::clamp(std::clamp(wanted, root - most_root_exponent, root + most_root_exponent),
                                    -most_exponent, most_exponent));
    values_[j][j] = std::ldexp(1.0, exponent);
    weights_[j] = std::ldexp(ridge[j], -2 * exponent);
  }
}

Indices PenaltyRows::add_scaled(const double* matrix, Index count, Index width) {
  Indices exponents(count);
  if (count == 0) return exponents;
  const Indices room = room_in_columns(data_, matrix, count, width, p_);
  for (Index i = 0; i < count; ++i) {
    const double* row = matrix + i * width;
    Index exponent = none;
    for (Index j = 0; j < p_; ++j) {
      if (row[j] != 0) exponent = std::min(exponent, room[j] - std::ilogb(row[j]) - 1);
    }
    exponents[i] = exponent == none ? 0 : std::clamp(exponent, -most_exponent, most_root_exponent);
    const double factor = std::ldexp(1.0, static_cast<int>(exponents[i]));
    for (Index j = 0; j < width; ++j) values_[filled_ + i][j] = row[j] * factor;
  }
  return exponents;
}

}  // namespace fastwls
