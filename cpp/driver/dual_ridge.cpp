// Iterative refinement on the system that accuracy/dual_system.hpp defines.
#include "driver/dual_ridge.hpp"

#include <utility>

#include "accuracy/dual_system.hpp"
#include "driver/write.hpp"
#include "factor/tsqr.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

// The rounding of one of kernel/residual.hpp's sums, relative to its reach.
double sum_error(Index terms) {
  return 4 * std::pow(static_cast<double>(terms + max_lanes) * unit_roundoff, 2);
}

// One response on its way to the answer.
struct Iterate {
  Index response;
  DoubleDoubles alpha, primal;
  // The two residuals, y - W^-1 alpha - X b and ridge_U a - U'alpha, and the first's terms for each part.
  Vector misfit, imbalance;
  std::vector<DoubleDoubles> fitted;
};

class DualRefinement {
 public:
  DualRefinement(const DualSystem& system, const Preconditioner& dual)
      : system_(system),
        dual_(dual),
        n_(system.n),
        q_(std::ssize(system.primal)),
        whitened_(whitened_primal()),
        schur_(by_householder(whitened_, dual.product_error())) {}

  std::optional<Solution> run() const;

 private:
  // [R^-T U; sqrt(ridge_U)], whose Gram matrix is the Schur complement.
  Matrix whitened_primal() const {
    Matrix columns(q_, n_, uninitialized), root(n_ + q_, q_);
    for (Index s = 0; s < q_; ++s) system_.difference(system_.data.column(system_.primal[s]), 1, columns[s]);
    columns = product(columns, dual_.analysis.inverse, false);
    for (Index s = 0; s < q_; ++s) {
      for (Index i = 0; i < n_; ++i) root[i][s] = columns[s][i];
      root[n_ + s][s] = std::sqrt(system_.penalty[s]);
    }
    return root;
  }

  double step(Iterate& iterate) const;
  void sweep(const Tile& tile, Index first, Index count, Index part, Iterate& iterate, double* coef) const;
  void find_misfit(Iterate& iterate) const;
  ErrorBound<double> bound(const Iterate& iterate, const double* coef, double residual) const;

  const DualSystem& system_;
  const Preconditioner& dual_;
  const Index n_, q_;
  const Matrix whitened_;
  const Preconditioner schur_;
};

Matrix as_row(const Vector& values) {
  Matrix row(1, values.size(), uninitialized);
  std::ranges::copy(values, row[0]);
  return row;
}

// Corrects the iterate, and returns the size that its residuals had: |R^-T misfit| + |S^-T imbalance|.
double DualRefinement::step(Iterate& iterate) const {
  const Matrix &inverse = dual_.analysis.inverse, &schur_inverse = schur_.analysis.inverse;
  const MatrixView whitened{whitened_.data(), n_, q_, q_};
  Matrix h = product(as_row(iterate.misfit), inverse, false);
  const Matrix g = product(as_row(iterate.imbalance), schur_inverse, false);
  const double residual = length_of(h[0], n_) + length_of(g[0], q_);

  Matrix rotated = product(product(h, whitened, false), schur_inverse, false);
  add_multiple(rotated[0], -1, g[0], q_);
  const Matrix primal_step = product_with_transpose(rotated, schur_inverse, false);
  add_multiple(h[0], -1, product_with_transpose(primal_step, whitened, false)[0], n_);
  const Matrix dual_step = product_with_transpose(h, inverse, false);

  for (Index s = 0; s < q_; ++s) iterate.primal[s] = iterate.primal[s] + DoubleDouble{primal_step[0][s]};
  DoubleDouble& at_pivot = iterate.alpha[system_.pivot];
  for (Index i = 0; i < n_; ++i) {
    iterate.alpha[i] = iterate.alpha[i] + DoubleDouble{dual_step[0][i]};
    if (i != system_.pivot) at_pivot = at_pivot + DoubleDouble{-dual_step[0][i]};
  }
  return residual;
}

// Writes a panel's coefficients and imbalances, and adds its columns to the part's fitted values.
void DualRefinement::sweep(const Tile& tile, Index first, Index count, Index part, Iterate& iterate,
                           double* coef) const {
  double *work = column_of(tile, tile.columns + 1), *work_low = column_of(tile, tile.columns + 2);
  for (Index i = 0; i < tile.height; ++i) {
    const DoubleDouble alpha = i < n_ ? iterate.alpha[i] : DoubleDouble{};
    work[i] = alpha.high, work_low[i] = alpha.low;
  }
  double high[tuning::dual_panel_columns] = {}, low[tuning::dual_panel_columns] = {}, reach = 0;
  kernel().gradient(tile, count, system_.size.data() + first, high, low, {});
  Index s = std::ranges::lower_bound(system_.primal, first) - system_.primal.begin();
  for (Index j = 0; j < count; ++j) {
    const DoubleDouble slope{high[j], low[j]};
    DoubleDouble value = system_.prior[first + j] * slope;
    if (s < q_ && system_.primal[s] == first + j) {
      value = iterate.primal[s];
      iterate.imbalance[s] = (DoubleDouble{system_.penalty[s]} * value + -slope).high;
      ++s;
    }
    high[j] = value.high, low[j] = value.low, coef[first + j] = value.high + value.low;
    reach += std::abs(value.high) * system_.size[first + j];
  }
  kernel().residual(tile, count, 0, high, low, reach);
  DoubleDoubles& fitted = iterate.fitted[part];
  for (Index i = 0; i < n_; ++i) fitted[i] = fitted[i] + -DoubleDouble{work[i], work_low[i]};
}

// With the pivot row subtracted, as in K. Clears the fitted values for the next sweep.
void DualRefinement::find_misfit(Iterate& iterate) const {
  const auto in_row = [&](Index i) {
    DoubleDouble misfit =
        DoubleDouble{system_.data.y[iterate.response][i]} + -(system_.noise[i] * iterate.alpha[i]);
    for (DoubleDoubles& part : iterate.fitted) misfit = misfit + -std::exchange(part[i], {});
    return misfit;
  };
  const DoubleDouble origin = in_row(system_.pivot);
  for (Index i = 0; i < n_; ++i) iterate.misfit[i] = (i == system_.pivot ? origin : in_row(i) + -origin).high;
}

ErrorBound<double> DualRefinement::bound(const Iterate& iterate, const double* coef, double residual) const {
  const Panels& data = system_.data;
  double terms = 0, mass = 0, noise_most = 0, squares = 0, weight_sum = 0;
  for (Index j = 0; j < system_.p; ++j) terms += std::abs(coef[j]) * system_.size[j];
  for (Index i = 0; i < n_; ++i) {
    const double weight = data.weights[i] / data.weights[system_.pivot], y = data.y[iterate.response][i];
    mass += std::abs(iterate.alpha[i].high);
    noise_most = std::max(noise_most, std::abs(y) + system_.noise[i].high * std::abs(iterate.alpha[i].high));
    squares += weight * y * y, weight_sum += weight;
  }
  double amplification = std::sqrt(system_.prior_most), slope_gain = std::sqrt(system_.prior_sum);
  for (Index s = 0; s < q_; ++s) {
    const double gain = schur_.sensitivity[s] * system_.size[system_.primal[s]];
    amplification = std::max(amplification, gain), slope_gain += gain;
  }
  const double misfit_gain = std::accumulate(dual_.sensitivity.begin(), dual_.sensitivity.end(), 0.0);
  const Index panel = tuning::dual_panel_columns;
  const double floor = sum_error(n_ / kernel().lanes) * mass * slope_gain +
                       sum_error(panel + system_.p / panel) * (terms + noise_most) * misfit_gain;
  // One factor of two covers the preconditioners' defects. The floor counts twice: a row's error and the
  // pivot's, or a slope's through K and directly.
  return {.coef_error = 2 * amplification * (residual + 2 * floor),
          .scale = promised_scale(system_.p, coef, system_.size.data(), std::sqrt(squares), weight_sum),
          .norm_error = 0,
          .norm = 0,
          .covariance_error = 0};
}

std::optional<Solution> DualRefinement::run() const {
  if (!(dual_.defect + dual_.product_error() + schur_.defect < tuning::worst_contraction)) return {};
  const Panels& data = system_.data;
  Solution solution(system_.p, data.y.rows(), Path::dual_ridge);
  std::vector<Iterate> pending;
  for (Index c = 0; c < data.y.rows(); ++c) {
    pending.push_back({c, DoubleDoubles(n_), DoubleDoubles(q_), Vector(n_), Vector(q_),
                       std::vector(data.parts(), DoubleDoubles(n_))});
    system_.difference(data.y[c], 1, pending.back().misfit.data());
    step(pending.back());
  }
  for (int steps = 0; steps <= tuning::dual_refinement_steps && !pending.empty(); ++steps) {
    data.each(8 * static_cast<double>(pending.size()),
              [&](Index part, const Tile& tile, Index first, Index count) {
                for (Iterate& iterate : pending)
                  sweep(tile, first, count, part, iterate, solution.coef[iterate.response]);
              });
    std::vector<Iterate> remaining;
    for (Iterate& iterate : pending) {
      find_misfit(iterate);
      Iterate next = iterate;
      const auto found = bound(iterate, solution.coef[iterate.response], step(next));
      solution.error_bound[iterate.response] = relative_error(found);
      if (!certifies(found, Detail::coefficients) || !std::isfinite(found.scale))
        remaining.push_back(std::move(next));
    }
    pending = std::move(remaining);
  }
  return pending.empty() ? std::optional(std::move(solution)) : std::nullopt;
}

// By the rank rule. A column with a penalty is never dependent.
bool has_full_rank(const Panels& data, const double* ridge, const Precision& precision) {
  const Index n = data.rows(), count = std::count(ridge, ridge + data.columns(), 0.0);
  if (count == 0 || count > n) return count == 0;
  Matrix free(count, n, uninitialized);
  for (Index j = 0, s = 0; s < count; ++j) {
    if (ridge[j] == 0) std::copy_n(data.column(j), n, free[s++]);
  }
  return Analysis(tsqr(columns_of(free.data(), count, n, n), {}), precision).full_rank;
}

std::optional<Solution> solve_dual(const DualSystem& system) {
  const auto is_moderate = [](DoubleDouble variance) { return variance.high < tuning::most_dual_variance; };
  if (!std::ranges::all_of(system.noise, is_moderate)) return {};
  const auto refine = [&](const Preconditioner& dual) {
    return dual.defect < tuning::worst_contraction && std::isfinite(dual.analysis.condition)
               ? DualRefinement(system, dual).run()
               : std::nullopt;
  };
  if (const auto dual = by_cholesky(system)) {
    if (auto solution = refine(*dual)) return solution;
  }
  // Dependent rows under a slight ridge. This is also where a NaN in X is found.
  return refine(by_householder(system));
}

}  // namespace

bool solve_dual_ridge(const Rows& rows, const double* ridge, const Slot& slot) {
  const Panels data(rows);
  if (data.rows() == 0) {
    for (Index c = 0; c < rows.responses; ++c) write_empty(slot.results, member_of(slot, c), rows.columns, 0);
    return true;
  }
  if (!has_full_rank(data, ridge, rows.precision)) return false;
  const auto solution = solve_dual(DualSystem(data, ridge));
  if (!solution) return false;
  ReducedRows scaling(rows.columns, rows.responses, 0);
  scaling.statistics = data.statistics;
  write(*solution, scaling, data.rows(), rows.precision, slot);
  return true;
}

}  // namespace fastwls
