// The light rows are factored in doubles, and only their R joins the heavy rows in multiprecision. So the
// only error is the QR's disturbance of the light rows. Adding rows can only shrink inverse(X'WX), so
// error_bound.hpp's bound holds with the light rows' own sensitivities, and their residual at the final b.
#include "accuracy/pinned.hpp"

#include "accuracy/multiprecision.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

constexpr Index rows_per_heavy_row = 32;

// Calls visit(tile, i) for every present row.
template <class Visit>
void each_row(const Rows& rows, const Visit& visit) {
  OwnedTile tile(width_of(rows), std::min(rows.count, cached_tile_rows(width_of(rows))));
  for (Index cursor = 0, tiles = 0; tile.next(rows, cursor, rows.count); ++tiles) {
    for (Index i = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] > 0) visit(tile, i);
    }
    if (tiles % 256 == 255) check_interrupt();
  }
}

// Returns the rows above `ceiling`, which it sets well clear of all but the heaviest few.
std::vector<Index> find_heavy_rows(Rows rows, Index present, double& ceiling) {
  rows.columns = rows.responses = 0, rows.intercept = false;
  constexpr int bin_bits = 55;  // eight binary exponents to a bin
  Index counts[256] = {};
  Rows sample = rows;
  const Index step = rows.order ? 1 : std::max<Index>(1, present / 2048) | 1;
  sample.count /= step, sample.weights.row_stride *= step;
  each_row(sample, [&](const Tile& tile, Index i) {
    ++counts[std::bit_cast<std::uint64_t>(weights_of(tile)[i]) >> bin_bits];
  });
  std::uint64_t bin = 255;
  for (Index above = 0; bin > 0 && (above += counts[bin]) * step * rows_per_heavy_row <= present;) --bin;
  ceiling = std::bit_cast<double>(std::min<std::uint64_t>(bin + 2, 255) << bin_bits);

  std::vector<Index> heavy;
  each_row(rows, [&](const OwnedTile& tile, Index i) {
    if (weights_of(tile)[i] > ceiling) heavy.push_back(tile.source(i));
  });
  return heavy;
}

}  // namespace

std::optional<Solution> solve_pinned(const Rows& rows, const ReducedRows& whole, Detail detail) {
  const Index p = rows.columns, present = static_cast<Index>(whole.count());
  bool plain = present >= rows_per_heavy_row * (p + 1);
  for (Index j = 0; plain && j <= p; ++j) plain = whole.statistics.column_exponent(j) == 0;
  if (!plain) return {};
  Rows light_rows = rows, heavy_rows = rows;
  const std::vector<Index> heavy = find_heavy_rows(rows, present, light_rows.weight_ceiling);
  if (heavy.empty() || 4 * std::ssize(heavy) > present) return {};
  heavy_rows.order = heavy.data(), heavy_rows.count = std::ssize(heavy);

  const QrFactor light = tsqr(light_rows, {});
  if (light.statistics.needs_scaling()) return {};
  const Analysis analysis(light);
  const double* size = whole.statistics.sizes.data();
  Conditioning<double> conditioning{0, analysis.condition};
  for (Index j = 0; j < p; ++j)
    conditioning.amplification =
        std::max(conditioning.amplification, std::sqrt(analysis.sensitivity2[j]) * size[j]);
  const double light_weight = light.statistics.weight_sum;
  if (!(conditioning.condition < 1e6 && conditioning.amplification * std::sqrt(light_weight) < 1e6))
    return {};

  // R's rows, scaled to the size of the data by a weight of 4^shift, then the residual's, then the heavy
  // rows.
  const int shift = std::ilogb(light_weight) / 2;
  Matrix values(p + 1 + heavy_rows.count, p + 1);
  Vector weights(values.rows());
  std::fill_n(weights.data(), p + 1, std::ldexp(1.0, 2 * shift));
  for (Index i = 0; i < p * (p + 1); ++i) values.data()[i] = std::ldexp(light.row(0)[i], -shift);
  values[p][p] = std::ldexp(std::sqrt(light.squares()[0]), -shift);
  Index filled = p + 1;
  each_row(heavy_rows, [&](const Tile& tile, Index i) {
    for (Index j = 0; j <= p; ++j) values[filled][j] = column_of(tile, j)[i];
    weights[filled++] = weights_of(tile)[i];
  });
  Rows few = rows_of(values.data(), filled, p, 1);
  few.weights = view_of(weights.data(), 1, 0);
  RowSource source(few, false, nullptr, false);
  const QrFactor factor = add_penalty(source, tsqr(few, {}));
  if (factor.statistics.column_exponent(p) != 0) return {};
  Solution solution(p, 1, Path::pinned);
  MultiprecisionSystem(source, Subproblem(factor), Indices(1)).write(solution, false);

  const double* coef = solution.coef[0];
  double squares = light.squares()[0];
  for (Index i = 0; i < p; ++i) squares += std::pow(light.row(i)[p] - dot(light.row(i), coef, p), 2);
  const auto lengths = fit_lengths(p, coef, light.explained(0), squares, analysis.length2.data());
  const double scale = promised_scale(p, coef, size, std::sqrt(whole.explained(0) + whole.squares()[0]),
                                      whole.statistics.weight_sum);
  auto bound = qr_error_bound(lengths, scale, conditioning, tuning::kernel_backward_error);
  const double norm = bound.norm = rescaled(solution.norm[0], factor.statistics.root_exponent());
  if (!escapes_underflow(lengths.y, light.statistics.sizes[p]) || !certifies(bound, detail)) return {};
  solution.error_bound[0] = relative_error(bound), solution.path[0] = Path::pinned;
  solution.norm[0] = rescaled(norm, -whole.statistics.root_exponent());
  return solution;
}

}  // namespace fastwls
