// Iterative refinement on the system that accuracy/dual_system.hpp defines.
#include "driver/dual_ridge.hpp"

#include <atomic>
#include <utility>

#include "accuracy/dual_system.hpp"
#include "driver/write.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The rounding of one of kernel/residual.hpp's sums, relative to its reach.
double sum_error(Index terms) {
  return 4 * std::pow(static_cast<double>(terms + max_lanes) * unit_roundoff, 2);
}

// One response on its way to the answer.
struct Iterate {
  Index response;
  const double* y;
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

  bool converges() const {
    return dual_.defect + dual_.product_error() + schur_.defect < tuning::worst_contraction;
  }
  // `y` is as in Panels. A sweep writes to the panels' working columns, unless it is told to copy them.
  std::optional<Solution> run(const Matrix& y, bool copies_panels = false) const;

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
    DoubleDouble misfit = DoubleDouble{iterate.y[i]} + -(system_.noise[i] * iterate.alpha[i]);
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
    const double weight = data.weights[i] / data.weights[system_.pivot], y = iterate.y[i];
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

std::optional<Solution> DualRefinement::run(const Matrix& y, bool copies_panels) const {
  if (!converges()) return {};
  const Panels& data = system_.data;
  Solution solution(system_.p, y.rows(), Path::dual_ridge);
  std::vector<Iterate> pending;
  for (Index c = 0; c < y.rows(); ++c) {
    if (c > 0) check_interrupt();
    pending.push_back({c, y[c], DoubleDoubles(n_), DoubleDoubles(q_), Vector(n_), Vector(q_),
                       std::vector(data.parts(), DoubleDoubles(n_))});
    system_.difference(y[c], 1, pending.back().misfit.data());
    step(pending.back());
  }
  for (int steps = 0; steps <= tuning::dual_refinement_steps && !pending.empty(); ++steps) {
    data.each(8 * static_cast<double>(pending.size()), [&](Index part, Tile tile, Index first, Index count) {
      Workspace copy(copies_panels ? (tile.columns + extra_tile_columns) * tile.stride : 0);
      if (copies_panels) {
        std::copy_n(tile.data, (tile.columns + 1) * tile.stride, copy.data());
        tile.data = copy.data();
      }
      for (Iterate& iterate : pending) {
        if (pending.size() > 1) check_interrupt();
        sweep(tile, first, count, part, iterate, solution.coef[iterate.response]);
      }
    });
    std::vector<Iterate> remaining;
    for (Iterate& iterate : pending) {
      if (pending.size() > 1) check_interrupt();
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

// Offers `use` one preconditioner after another, until it returns true.
template <class Use>
bool try_preconditioners(const DualSystem& system, const Use& use) {
  const auto is_moderate = [](DoubleDouble variance) { return variance.high < tuning::most_dual_variance; };
  if (!std::ranges::all_of(system.noise, is_moderate)) return false;
  const auto offer = [&](Preconditioner dual) {
    return dual.defect < tuning::worst_contraction && std::isfinite(dual.analysis.condition) &&
           use(std::move(dual));
  };
  if (auto dual = by_cholesky(system); dual && offer(std::move(*dual))) return true;
  // Dependent rows under a slight ridge. This is also where a NaN in X is found.
  return offer(by_householder(system));
}

// `responses` holds the y of `solution`, and may be `design` itself.
void write_dual(const Solution& solution, const Panels& design, const Panels& responses,
                const Precision& precision, const Slot& slot) {
  const Index p = design.columns(), k = responses.y.rows();
  ReducedRows scaling(p, k, 0);
  std::copy_n(responses.statistics.sizes.end() - k, k,
              std::copy_n(design.statistics.sizes.data(), p, scaling.statistics.sizes.data()));
  write(solution, scaling, design.rows(), precision, slot);
}

class KeptDual : public KeptFactor {
 public:
  KeptDual(const Rows& rows, const double* ridge) : data_(rows), system_(data_, ridge) {}

  bool factor() {
    return try_preconditioners(system_, [&](Preconditioner dual) {
      return refinement_.emplace(system_, dual_.emplace(std::move(dual))).converges();
    });
  }

  void solve(const Rows& rows, const Results& results) const override {
    Rows only_y = rows;
    only_y.columns = 0;
    const Panels responses(only_y);
    // Only a lone caller may use the panels' own working columns.
    struct Visit {
      std::atomic<int>& callers;
      const bool is_alone = callers++ == 0;
      ~Visit() { --callers; }
    } const visit{callers_};
    if (const auto solution = refinement_->run(responses.y, !visit.is_alone))
      write_dual(*solution, data_, responses, rows.precision, {results, 0, 1});
  }

 private:
  const Panels data_;
  const DualSystem system_;
  std::optional<Preconditioner> dual_;
  std::optional<DualRefinement> refinement_;
  mutable std::atomic<int> callers_{0};
};

}  // namespace

bool solve_dual_ridge(const Rows& rows, const double* ridge, const Slot& slot) {
  const Panels data(rows);
  if (data.rows() == 0) {
    for (Index c = 0; c < rows.responses; ++c) write_empty(slot.results, member_of(slot, c), rows.columns, 0);
    return true;
  }
  if (!has_full_rank(data, ridge, rows.precision)) return false;
  const DualSystem system(data, ridge);
  return try_preconditioners(system, [&](const Preconditioner& dual) {
    const auto solution = DualRefinement(system, dual).run(data.y);
    if (solution) write_dual(*solution, data, data, rows.precision, slot);
    return solution.has_value();
  });
}

std::unique_ptr<KeptFactor> keep_dual_ridge(const Rows& rows, const double* ridge) {
  auto kept = std::make_unique<KeptDual>(rows, ridge);
  return kept->factor() ? std::move(kept) : nullptr;
}

}  // namespace fastwls
