#include "accuracy/dual_system.hpp"

#include <climits>
#include <utility>

#include "factor/tsqr.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

constexpr double root_error =
    4 * unit_roundoff;  // of write_root: a difference, a root, a variance and a product

// 2^exponent / value
DoubleDouble reciprocal(double value, int exponent) {
  int shift;
  const double fraction = std::frexp(value, &shift), high = 1 / fraction;
  return {std::ldexp(high, exponent - shift),
          std::ldexp(std::fma(-high, fraction, 1) * high, exponent - shift)};
}

}  // namespace

DualSystem::DualSystem(const Panels& panels, const double* ridge)
    : data(panels),
      n(panels.rows()),
      p(panels.columns()),
      pivot(std::ranges::max_element(panels.weights) - panels.weights.begin()),
      size(p, uninitialized),
      noise(n),
      prior(p) {
  // The bits of size^2 / ridge. A column far above the nth would dominate K, so it stays primal.
  const auto stiffness = [&](Index j) {
    const double given = data.statistics.sizes[j];
    return given > 0 && ridge[j] > 0 ? 2 * std::ilogb(given) - std::ilogb(ridge[j]) : INT_MIN;
  };
  std::vector<int> bits(p);
  for (Index j = 0; j < p; ++j) bits[j] = stiffness(j);
  std::vector<int> ordered = bits;
  std::ranges::nth_element(ordered, ordered.begin() + n - 1, std::greater());
  const int unit = std::max(ordered[n - 1], -std::ilogb(data.weights[pivot]));

  for (Index i = 0; i < n; ++i) noise[i] = reciprocal(data.weights[i], -unit);
  std::pair<double, int> last{};
  DoubleDouble variance;
  for (Index j = 0; j < p; ++j) {
    size[j] = data.statistics.scaled_size(j);
    const int exponent = 2 * data.statistics.column_exponent(j) - unit;
    if (ridge[j] == 0 || bits[j] > unit + tuning::stiff_column_bits) {
      primal.push_back(j), penalty.push_back(std::ldexp(ridge[j], -exponent));
    } else if (size[j] > 0) {
      if (last != std::pair(ridge[j], exponent)) variance = reciprocal(ridge[j], exponent);
      last = {ridge[j], exponent}, prior[j] = variance;
      const double share = variance.high * size[j] * size[j];
      prior_sum += share, prior_most = std::max(prior_most, share);
    }
  }
}

void DualSystem::write_root(Index first, Index count, double* out, Index stride) const {
  for (Index j = first; j < first + count; ++j, out += stride) {
    if (j < p) {
      difference(data.column(j), std::sqrt(prior[j].high), out);
      continue;
    }
    const double root = std::sqrt(noise[j - p].high);
    std::fill_n(out, n, j - p == pivot ? -root : 0);
    out[j - p] = root;
  }
}

Preconditioner by_householder(const Matrix& root, double error) {
  QrFactor factor = tsqr(rows_of(root.data(), root.rows(), root.columns(), 0), {});
  factor.rescale(RowStatistics(root.columns()));
  Preconditioner result(factor);
  result.defect = 2 * (qr_backward_error(root.columns(), false) + error) * result.condition;
  return result;
}

Preconditioner by_householder(const DualSystem& system) {
  Matrix root(system.p + system.n, system.n, uninitialized);
  system.write_root(0, root.rows(), root.data(), system.n);
  return by_householder(root, root_error);
}

std::optional<Preconditioner> by_cholesky(const DualSystem& system) {
  const Index n = system.n, stride = round_up(n, max_lanes);
  const Index strip =
      tuning::dual_strip_rows * ceil_div(n, tuning::dual_strip_rows * tuning::most_dual_strips);
  const auto add_rows = [&](Index first, Index count, Matrix& gram) {
    Workspace root(count * stride);
    system.write_root(first, count, root.data(), stride);
    for (Index top = 0; top < n; top += strip) {
      // A product narrower than two vectors would be slow.
      const Index left = std::clamp<Index>(n - 2 * max_lanes, 0, top);
      kernel().add_product(
          {root.data() + top, 1, stride, std::min(strip, n - top), count, root.data() + left, stride}, 1,
          n - left, gram[top] + left, n);
    }
  };
  std::vector<Matrix> parts(system.data.parts());
  system.data.each(static_cast<double>(n / 2 + 8), [&](Index part, const Tile&, Index first, Index count) {
    if (parts[part].rows() == 0) parts[part] = Matrix(n, n);
    add_rows(first, count, parts[part]);
  });
  QrFactor factor(n, 0);
  const double shared = system.noise[system.pivot].high;  // which every difference inherits
  for (Index i = 0; i < n; ++i) {
    double* row = factor.row(i);
    for (Index j = i; j < n; ++j) row[j] = (i == system.pivot) == (j == system.pivot) ? shared : -shared;
    if (i != system.pivot) row[i] += system.noise[i].high;
    for (const Matrix& part : parts) add_multiple(row + i, 1, part[i] + i, n - i);
    if (!std::isfinite(row[i])) return {};
  }
  if (!factor_definite(factor.row(0), n, n)) return {};
  Preconditioner result(factor);
  // A worst case: the additions within a panel, over the panels, and in Cholesky and the inverse.
  const Index additions = tuning::dual_panel_columns + system.p / tuning::dual_panel_columns + 2 * n;
  result.defect =
      (unit_roundoff * static_cast<double>(additions) + 2 * root_error) * result.condition * result.condition;
  return result;
}

}  // namespace fastwls
