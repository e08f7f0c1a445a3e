#include "factor/tsqr.hpp"

#include "factor/dense.hpp"
#include "kernel/error_bound.hpp"
#include "lapack/routines.hpp"
#include "rows/statistics.hpp"
#include "rows/tiles.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

// R is rounded once a tile, so longer chunks would exceed kernel_backward_error.
constexpr Index tiles_per_chunk = 16;

Index summary_size(Index columns, Index responses, Index height) {
  return tally::sizes + area(height + 1, columns + responses) + responses + max_lanes;
}

bool all_finite(const Summary& values) {
  // Adding one to an exponent of all ones carries into the sign bit.
  std::uint64_t carries = 0;
  for (Index i = tally::sizes; i < values.size(); ++i) {
    carries |= (std::bit_cast<std::uint64_t>(values[i]) & 0x7ff0'0000'0000'0000) + 0x0010'0000'0000'0000;
  }
  return carries >> 63 == 0;
}

void factor_with_lapack(const Tile& tile, Factor& factor) {
  const Index p = factor.columns(), top = std::min(p, tile.height);
  lapack::factor({tile.data, tile.height, tile.columns, tile.stride}, p);
  Factor part(p, factor.responses());
  for (Index j = 0; j < tile.columns; ++j) {
    for (Index i = 0; i < std::min(top, j + 1); ++i) part.row(i)[j] = column_of(tile, j)[i];
    if (j >= p) part.squares()[j - p] = squared_length(tile.height - top, column_of(tile, j) + top);
  }
  std::copy_n(factor.tally(), tally::sizes + tile.columns, part.tally());
  factor = std::move(part);
}

void keep_rows(const Tile& tile, Factor& factor) {
  Factor kept(factor.columns(), factor.responses(), static_cast<Index>(factor.count()));
  std::copy_n(factor.tally(), tally::sizes + tile.columns, kept.tally());
  for (Index first = 0; first < tile.columns; first += 64) {  // blocks keep both sides in cache
    for (Index i = 0, out = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] == 0) continue;
      for (Index j = first; j < std::min(tile.columns, first + 64); ++j)
        kept.row(out)[j] = column_of(tile, j)[i];
      ++out;
    }
  }
  factor = std::move(kept);
}

enum class Engine { simd, lapack, keep };

// Folds rows [begin, end), scaled for the tally `scaling` if that is not null. Only the SIMD engine takes
// more than one tile.
Factor factor_scaled(const Rows& rows, Index begin, Index end, const QrOptions& options, Engine engine,
                     const double* scaling) {
  const Index width = width_of(rows), count = end - begin;
  Factor factor(rows.columns, rows.responses, engine == Engine::keep ? 0 : rows.columns);
  Index height = count;
  if (engine == Engine::simd && count > 64) height = ceil_div(count, ceil_div(count, qr_tile_rows(width)));
  OwnedTile tile(width, height, 2 * (width + max_lanes));
  for (Index cursor = begin; tile.next(rows, cursor, end);) {
    for (Index i = 0; options.unweighted && i < tile.height; ++i)
      weights_of(tile)[i] = weights_of(tile)[i] > 0;
    if (scaling) scale_tile(tile, scaling);
    kernel->weigh(tile, factor.tally(), scaling ? nullptr : options.origin);
    if (options.log_weights) factor.tally()[tally::log_weight_sum] += kernel->sum_log_weights(tile);
    switch (engine) {
      case Engine::simd:
        kernel->update_qr(tile, 0, rows.columns, factor.row(0), tile.spare(),
                          upcoming_rows(rows, tile, cursor));
        break;
      case Engine::lapack:
        factor_with_lapack(tile, factor);
        break;
      case Engine::keep:
        keep_rows(tile, factor);
        break;
    }
  }
  return factor;
}

// Folding first and asking afterwards costs ordinary data nothing.
Factor factor_chunk(const Rows& rows, Index begin, Index end, const QrOptions& options, Engine engine) {
  std::optional<FlushUnderflow> flush;
  if (engine == Engine::simd && end - begin > 256) flush.emplace();
  Factor factor = factor_scaled(rows, begin, end, options, engine, nullptr);
  if (needs_scaling(factor.tally(), factor.width())) [[unlikely]] {
    Vector unscaled(factor.tally(), tally::sizes + factor.width());
    if (std::any_of(unscaled.begin() + tally::sizes, unscaled.end(),
                    [](double size) { return std::isinf(size); }))
      throw InvalidValue();
    factor = factor_scaled(rows, begin, end, options, engine, unscaled.data());
    unscaled[tally::weight_sum] = factor.tally()[tally::weight_sum];
    std::ranges::copy(unscaled, factor.tally());
  }
  return factor;
}

void merge_with_lapack(Factor& into, const Factor& other) {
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

void merge_with_kernel(Factor& into, const Factor& other) {
  const Rows rows = rows_of(other.row(0), other.height(), other.columns(), other.responses());
  OwnedTile tile(into.width(), std::min(rows.count, qr_tile_rows(into.width())),
                 2 * (into.width() + max_lanes));
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    // Padding repeats the last row, and no weighing clears it here.
    for (Index j = 0; j < tile.columns; ++j)
      std::fill(column_of(tile, j) + (cursor - tile.first), column_of(tile, j) + tile.height, 0.0);
    kernel->update_qr(tile, tile.first, into.columns(), into.row(0), tile.spare(), {});
  }
}

}  // namespace

Factor::Factor(Index columns, Index responses, Index height)
    : columns_(columns),
      responses_(responses),
      height_(height),
      values_(summary_size(columns, responses, height)) {
  values_[tally::weight_min] = HUGE_VAL;
}

Factor::Factor(Index columns, Index responses, Summary summary)
    : columns_(columns), responses_(responses), height_(columns), values_(std::move(summary)) {
  const bool fits = columns >= 0 && responses >= 0 && columns <= values_.size() &&
                    responses <= values_.size() &&
                    values_.size() == summary_size(columns, responses, columns);
  if (!fits || !all_finite(values_) || !(count() >= 0 && count() < 0x1p62) ||
      !std::isfinite(values_[tally::weight_max])) {
    throw std::invalid_argument("the summary does not hold a factor of this shape");
  }
}

void Factor::rescale(const double* new_tally) {
  const int root = root_exponent(tally()) - root_exponent(new_tally);
  for (Index j = 0; j < width(); ++j) {
    const int shift = root + column_exponent(tally(), j) - column_exponent(new_tally, j);
    if (shift == 0) continue;
    for (Index i = 0; i < height_; ++i) row(i)[j] = std::ldexp(row(i)[j], shift);
    if (j >= columns_) squares()[j - columns_] = std::ldexp(squares()[j - columns_], 2 * shift);
  }
  tally()[tally::weight_sum] = rescaled(tally()[tally::weight_sum], 2 * root);
}

double Factor::length(Index j) const {
  double sum = j < columns_ ? 0 : squares()[j - columns_];
  for (Index i = 0; i < height_; ++i) sum += row(i)[j] * row(i)[j];
  return std::sqrt(sum);
}

double Factor::residual_norm(Index response, const double* coef) const {
  double sum = squares()[response];
  for (Index i = 0; i < height_; ++i)
    sum += std::pow(row(i)[columns_ + response] - dot(row(i), coef, columns_), 2);
  return std::sqrt(sum);
}

void Factor::write_unscaled(double* r) const {
  for (Index j = 0; j < columns_; ++j) {
    const int shift = column_exponent(tally(), j) + root_exponent(tally());
    for (Index i = 0; i < columns_; ++i) r[i * columns_ + j] = rescaled(row(i)[j], shift);
  }
}

Factor Factor::with_mean_weight_one() const {
  Factor even = *this;
  if (count() == 0) return even;
  const double ratio = count() / tally()[tally::weight_sum], root = std::sqrt(ratio);
  for (double* value = even.row(0); value < even.squares(); ++value) *value *= root;
  for (Index c = 0; c < responses_; ++c) even.squares()[c] *= ratio;
  double* sums = even.tally();
  sums[tally::weight_sum] = count(), sums[tally::weight_max] = sums[tally::weight_min] = 1,
  sums[tally::log_weight_sum] = 0;
  return even;
}

void Factor::merge(const Factor& other, bool lapack) {
  if (other.count() == 0) return;
  if (count() == 0) return void(*this = other);
  std::optional<Factor> copy;
  if (needs_scaling(tally(), width()) || needs_scaling(other.tally(), width())) [[unlikely]] {
    Vector both(tally(), tally::sizes + width());
    merge_tally(both.data(), other.tally(), width());
    rescale(both.data());
    copy.emplace(other).rescale(both.data());
  }
  const Factor& part = copy ? *copy : other;
  merge_tally(tally(), part.tally(), width());
  for (Index c = 0; c < responses_; ++c) squares()[c] += part.squares()[c];
  if (lapack || columns_ > kernel_columns) {
    merge_with_lapack(*this, part);
  } else {
    merge_with_kernel(*this, part);
  }
}

Factor Factor::select(std::span<const Index> columns, std::span<const Index> responses) const {
  const Index p = std::ssize(columns), k = std::ssize(responses);
  const auto source = [&](Index j) { return j < p ? columns[j] : responses[j - p]; };
  Matrix chosen(height_, p + k, uninitialized);
  for (Index i = 0; i < height_; ++i) {
    for (Index j = 0; j < p + k; ++j) chosen[i][j] = row(i)[source(j)];
  }
  Factor result = tsqr(rows_of(chosen.data(), height_, p, k), {});

  // That fold chose a scaling of its own for the already scaled values. Undo it, and keep ours.
  result.rescale(Vector(tally::sizes + p + k).data());
  std::copy_n(tally(), tally::sizes, result.tally());
  for (Index j = 0; j < p + k; ++j) {
    result.tally()[tally::sizes + j] = tally()[tally::sizes + source(j)];
    if (source(j) >= columns_) result.squares()[j - p] += squares()[source(j) - columns_];
  }
  return result;
}

Factor tsqr(const Rows& rows, const QrOptions& options) {
  const Index p = rows.columns, width = width_of(rows);
  Engine engine = options.lapack || p > kernel_columns ? Engine::lapack : Engine::simd;
  if (options.allow_short && rows.count < p) engine = Engine::keep;
  const double work =
      engine == Engine::simd
          ? work_of(rows, static_cast<double>(p) * static_cast<double>(width + rows.responses))
          : 0;
  const Index longest =
      engine == Engine::simd ? tiles_per_chunk * qr_tile_rows(width) : std::max<Index>(2048, 3 * p);
  Factor factor = reduce_chunks(
      rows.count, chunk_count(rows.count, longest, engine == Engine::simd && rows.count > 8 * p ? work : 0),
      work, [&](Index begin, Index end) { return factor_chunk(rows, begin, end, options, engine); },
      [&](Factor& into, const Factor& other) { into.merge(other, options.lapack); });
  if (!all_finite(factor.summary())) throw InvalidValue();
  return factor;
}

void merge_tally(double* into, const double* other, Index width) {
  for (const Index i : {tally::count, tally::weight_sum, tally::log_weight_sum}) into[i] += other[i];
  into[tally::weight_min] = std::min(into[tally::weight_min], other[tally::weight_min]);
  into[tally::weight_max] = std::max(into[tally::weight_max], other[tally::weight_max]);
  for (Index j = tally::sizes; j < tally::sizes + width; ++j) into[j] = std::max(into[j], other[j]);
}

Rows rows_of(const double* matrix, Index count, Index columns, Index responses) {
  const Index width = columns + responses;
  Rows rows{};
  rows.x = view_of(matrix, width, 1), rows.y = view_of(matrix + columns, width, 1), rows.weights = all_ones();
  rows.count = count, rows.columns = columns, rows.responses = responses;
  return rows;
}

Rows columns_of(const double* matrix, Index rows, Index columns, Index stride) {
  Rows transposed = rows_of(matrix, columns, 0, 0);
  transposed.x = view_of(matrix, 1, stride);
  transposed.columns = rows;
  return transposed;
}

}  // namespace fastwls
