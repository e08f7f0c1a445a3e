#include "driver/data_fit.hpp"

#include "accuracy/gradient.hpp"
#include "accuracy/solution.hpp"
#include "factor/gram.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The statistics, and the squared length of each column of [X Y].
struct Measures {
  RowStatistics statistics;
  Vector length2;
};

Measures measure(const Rows& rows, const RowStatistics* scaling) {
  const Index width = width_of(rows), height = cached_tile_rows(width);
  if (is_sparse(rows) && !scaling) {  // its whole Gram matrix costs less than expanding it
    const GramMatrix gram = form_gram(rows);
    Vector length2(width, uninitialized);
    for (Index j = 0; j < width; ++j) length2[j] = gram.squared_length(j);
    return {gram.statistics, std::move(length2)};
  }
  const auto leaf = [&](Index begin, Index end) {
    Measures part{RowStatistics(width), Vector(width)};
    OwnedTile tile(width, std::min(end - begin, height));
    for (Index cursor = begin; tile.next(rows, cursor, end);) {
      if (scaling) scaling->scale(tile);
      part.statistics.weigh(tile);
      for (Index j = 0; j < width; ++j)
        part.length2[j] += dot(column_of(tile, j), column_of(tile, j), tile.height);
    }
    return part;
  };
  const double work = work_of(rows, 0);
  return reduce_chunks(rows.count, chunk_count(rows.count, tuning::gradient_tiles_per_chunk * height, work),
                       work, leaf, [](Measures& into, const Measures& other) {
                         into.statistics.merge(other.statistics);
                         add_multiple(into.length2.data(), 1, other.length2.data(), into.length2.size());
                       });
}

}  // namespace

void write_data_fit(const Rows& rows, const Slot& slot) {
  const Results& results = slot.results;
  const Index p = rows.columns, k = rows.responses;
  auto [statistics, lengths] = measure(rows, nullptr);
  // Constraints can force a fit far larger than y.
  for (Index c = 0; c < k; ++c) {
    for (Index j = 0; j < p; ++j) {
      const double term = std::abs(results.coef[member_of(slot, c) * p + j]) * statistics.sizes[j];
      if (term > tuning::safe_size * statistics.sizes[p + c] && term < HUGE_VAL)
        statistics.sizes[p + c] = term;
    }
  }
  if (statistics.needs_scaling()) lengths = measure(rows, &statistics).length2;
  for (double& length : lengths) length = std::sqrt(length);

  GradientPass pass(statistics, sequence(0, k), Matrix(k, p), Matrix(k, p));
  for (Index c = 0; c < k; ++c) {
    for (Index j = 0; j < p; ++j)
      pass.coef[c][j] = rescaled(results.coef[member_of(slot, c) * p + j],
                                 statistics.column_exponent(j) - statistics.column_exponent(p + c));
  }
  const Summary sums = pass.scan(rows);
  for (Index c = 0; c < k; ++c) {
    const Index member = member_of(slot, c);
    if (std::ranges::any_of(results.coef + member * p, results.coef + (member + 1) * p,
                            [](double b) { return std::isnan(b); })) {
      results.residual_norm[member] = results.roundoff[member] = NAN, results.exponent[member] = 0;
      continue;
    }

    // The covariance is already in the units of an exponent, which heavy added rows may have raised.
    const int exponent = statistics.column_exponent(p + c) + statistics.root_exponent();
    if (results.detail < Detail::covariance) results.exponent[member] = exponent;
    const int excess = exponent - static_cast<int>(results.exponent[member]);
    results.residual_norm[member] = rescaled(std::sqrt(pass.squares(sums, c)), excess);
    results.roundoff[member] = rescaled(
        roundoff_of(lengths[p + c], terms_of(Vector(lengths.data(), p), pass.coef[c]), rows.precision),
        excess);
  }
}

}  // namespace fastwls
