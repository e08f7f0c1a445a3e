#include "factor/qr_factor.hpp"

#include "kernel/error_bound.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// A summary is the weight sums, the sizes, the rows and the responses' squares.
constexpr Index sums_size = sizeof(WeightSums<double>) / sizeof(double);

Index summary_size(Index columns, Index responses) {
  return sums_size + area(columns + 1, columns + responses) + responses;
}

void merge_with_lapack(QrFactor& into, const QrFactor& other) {
  const Index p = into.columns(), width = into.width();
  Matrix top(width, p), bottom(width, p);
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < width; ++j) top[j][i] = into.row(i)[j], bottom[j][i] = other.row(i)[j];
  }
  lapack::merge({top.data(), p, width, p}, {bottom.data(), p, width, p});
  for (Index i = 0; i < p; ++i) {
    for (Index j = i; j < width; ++j) into.row(i)[j] = top[j][i];
  }
  for (Index j = p; j < width; ++j) into.squares()[j - p] += squared_length(p, bottom[j]);
}

void merge_with_kernel(QrFactor& into, const QrFactor& other) {
  const Rows rows = rows_of(other.row(0), other.height(), other.columns(), other.responses());
  OwnedTile tile(into.width(), std::min(rows.count, qr_tile_rows(into.width())),
                 2 * (into.width() + max_lanes));
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    // Padding repeats the last row, and no weighing clears it here.
    for (Index j = 0; j < tile.columns; ++j)
      std::fill(column_of(tile, j) + (cursor - tile.first), column_of(tile, j) + tile.height, 0.0);
    kernel().update_qr(tile, tile.first, into.columns(), into.row(0), tile.spare(), {});
  }
}

}  // namespace

QrFactor::QrFactor(Index columns, Index responses, const Summary& summary) : QrFactor(columns, responses) {
  if (summary.size() != summary_size(columns, responses))
    throw std::invalid_argument("the summary does not hold a factor of this shape");
  std::memcpy(static_cast<WeightSums<double>*>(&statistics), summary.data(), sizeof(WeightSums<double>));
  std::copy_n(summary.data() + sums_size, width(), statistics.sizes.data());
  std::copy(summary.begin() + sums_size + width(), summary.end(), row(0));
  validate();
}

Summary QrFactor::summary() const {
  Summary flat(summary_size(columns(), responses()), uninitialized);
  std::memcpy(flat.data(), static_cast<const WeightSums<double>*>(&statistics), sizeof(WeightSums<double>));
  std::copy(row(0), squares() + responses(),
            std::ranges::copy(statistics.sizes, flat.data() + sums_size).out);
  return flat;
}

void QrFactor::validate() const {
  if (!is_finite() || !(count() >= 0 && count() < 0x1p62) || !std::isfinite(statistics.weight_max))
    throw std::invalid_argument("the factor holds a value that no rows could give");
}

void QrFactor::write_unscaled(double* r) const {
  for (Index j = 0; j < columns(); ++j) {
    const int exponent = statistics.column_exponent(j) + statistics.root_exponent();
    for (Index i = 0; i < columns(); ++i) r[i * columns() + j] = rescaled(row(i)[j], exponent);
  }
}

QrFactor QrFactor::with_mean_weight_one() const {
  QrFactor even = *this;
  if (count() == 0) return even;
  const double ratio = count() / statistics.weight_sum, root = std::sqrt(ratio);
  for (double* value = even.row(0); value < even.squares(); ++value) *value *= root;
  for (Index c = 0; c < responses(); ++c) even.squares()[c] *= ratio;
  static_cast<WeightSums<double>&>(even.statistics) = {
      .count = count(), .weight_sum = count(), .weight_max = 1, .weight_min = 1, .log_weight_sum = 0};
  return even;
}

void QrFactor::merge(const QrFactor& other, bool lapack) {
  if (other.count() == 0) return;
  if (count() == 0) return void(*this = other);
  std::optional<QrFactor> copy;
  if (statistics.needs_scaling() || other.statistics.needs_scaling()) [[unlikely]] {
    RowStatistics both = statistics;
    both.merge(other.statistics);
    rescale(both);
    copy.emplace(other).rescale(both);
  }
  const QrFactor& part = copy ? *copy : other;
  statistics.merge(part.statistics);
  for (Index c = 0; c < responses(); ++c) squares()[c] += part.squares()[c];
  if (factors_with_lapack(columns(), lapack)) {
    merge_with_lapack(*this, part);
  } else {
    merge_with_kernel(*this, part);
  }
}

}  // namespace fastwls
