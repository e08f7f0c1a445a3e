// With A' = QR, the minimum-norm solution of A b = y is A' R^-1 R^-T y. That is as accurate as going through
// Q, and a second round on the residual makes the residual small too.
#include "rank/transposed.hpp"

#include <vector>

#include "factor/tsqr.hpp"
#include "rank/bidiagonal.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

// The equations for the coefficients that count in the norm. The row where an intercept is largest eliminates
// it from the others, and is then left to determine it.
class Equations {
 public:
  Equations(const ReducedRows& factor, bool intercept)
      : rows(factor.row(0), factor.height(), factor.columns(), factor.width()), factor_(factor) {
    if (!intercept) return;
    const Index n = factor.height(), width = factor.width() - 1;
    pivot = 0;
    for (Index i = 0; i < n; ++i) {
      if (std::abs(factor.row(i)[0]) > std::abs(factor.row(pivot)[0])) pivot = i;
    }
    eliminated_ = Matrix(n - 1, width, uninitialized);
    for (Index e = 0; e < n - 1; ++e) {
      std::copy_n(factor.row(source(e)) + 1, width, eliminated_[e]);
      add_multiple(eliminated_[e], -multiplier(source(e)), factor.row(pivot) + 1, width);
    }
    rows = {eliminated_.data(), n - 1, factor.columns() - 1, width};
  }
  Equations(const Equations&) = delete;

  bool has_intercept() const { return pivot >= 0; }
  // The factor's row behind an equation, and the multiple of the pivot row that it lost.
  Index source(Index equation) const { return equation + (has_intercept() && equation >= pivot); }
  double multiplier(Index row) const { return factor_.row(row)[0] / factor_.row(pivot)[0]; }

  // A column far larger than the typical one, such as a time stamp, makes the rows nearly parallel. This
  // leaves each such column in as few equations as elimination can, and returns whether there was one.
  bool isolate_large_columns() {
    const double* sizes = factor_.statistics.sizes.data() + has_intercept();
    std::vector<Index> order(rows.columns);
    std::iota(order.begin(), order.end(), 0);
    const auto is_larger = [=](Index a, Index b) { return std::pair(sizes[a], b) > std::pair(sizes[b], a); };
    std::ranges::partial_sort(order, order.begin() + rows.rows, is_larger);
    const double limit = tuning::dominant_column * sizes[order[rows.rows - 1]];
    if (!(sizes[order[0]] > limit)) return false;

    const Index width = rows.stride;
    if (!has_intercept()) {
      eliminated_ = Matrix(rows.rows, width, uninitialized);
      std::copy_n(rows.data, rows.rows * width, eliminated_.data());
      rows.data = eliminated_.data();
    }
    for (Index top = 0; sizes[order[top]] > limit; ++top) {
      const Index j = order[top];
      for (Index e = top + 1; e < rows.rows; ++e) {
        if (std::abs(rows[e][j]) > std::abs(rows[top][j]))
          std::swap_ranges(eliminated_[e], eliminated_[e] + width, eliminated_[top]);
      }
      for (Index e = top + 1; e < rows.rows && rows[top][j] != 0; ++e) {
        add_multiple(eliminated_[e], -rows[e][j] / rows[top][j], rows[top], width);
        eliminated_[e][j] = 0;
      }
    }
    return true;
  }

  MatrixView rows;  // each is followed by its responses
  Index pivot = -1;

 private:
  const ReducedRows& factor_;
  Matrix eliminated_;
};

// What the equations' factor says of them.
struct RowBasis {
  Indices order;     // the independent ones first
  Matrix inverse;    // R^-1 of the independent ones, with rows of zeros for the others
  Matrix relations;  // for each dependent one, a combination of all that vanishes, in which it counts -1
};

// `longest` is the greatest length of a row before any elimination. The second test keeps rows that the rank
// rule could find negligible away from here.
bool is_clearly_independent(const Analysis& analysis, double longest, const RowSource& source,
                            const ReducedRows& factor) {
  const double unscaled_condition2 = longest * longest * std::ranges::max(analysis.sensitivity2);
  const double limit = std::min(tuning::transposed_unscaled_condition,
                                1 / (tuning::units_margin * rank_tolerance_for(source.precision().design)));
  return analysis.condition < tuning::transposed_condition &&
         unscaled_condition2 * factor.statistics.weight_ratio() < limit * limit;
}

// Whether the relations hold in each column, to well within the rank tolerance of that column's own length.
// R alone cannot tell, since a column in small units leaves no mark on it.
bool relations_hold(const Matrix& relations, const Equations& equations, const ReducedRows& factor) {
  constexpr Index block = 256;
  const double limit2 = std::pow(tuning::row_relation_tolerance, 2) / factor.statistics.weight_ratio();
  const MatrixView rows = equations.rows;
  Matrix remainder(relations.rows(), block, uninitialized);
  for (Index first = 0; first < rows.columns; first += block) {
    const Index count = std::min(block, rows.columns - first);
    std::fill_n(remainder.data(), remainder.rows() * block, 0.0);
    kernel().add_product(
        {relations.data(), rows.rows, 1, relations.rows(), rows.rows, rows.data + first, rows.stride}, 1,
        count, remainder.data(), block);
    double slack[block] = {};
    const auto add_squares = [&](double times, const double* values) {
      for (Index j = 0; j < count; ++j) slack[j] += times * values[j] * values[j];
    };
    for (Index i = 0; i < factor.height(); ++i)
      add_squares(limit2, factor.row(i) + equations.has_intercept() + first);
    for (Index d = 0; d < remainder.rows(); ++d) add_squares(-1, remainder[d]);
    if (std::any_of(slack, slack + count, [](double value) { return value < 0; })) return false;
  }
  return true;
}

// By pivoted QR of the equations' factor.
std::optional<RowBasis> find_row_basis(const QrFactor& r, double longest, const RowSource& source,
                                       const ReducedRows& factor) {
  const Index count = r.columns();
  Matrix columns(count, count, uninitialized);
  for (Index j = 0; j < count; ++j) {
    for (Index i = 0; i < count; ++i) columns[j][i] = r.row(i)[j];
  }
  Indices order = factor_pivoted(columns);
  Index rank = 0;
  while (rank < count && std::abs(columns[rank][rank]) * tuning::transposed_unscaled_condition > longest)
    ++rank;
  if (rank == 0 || rank == count) return {};
  QrFactor leading(rank, 0);
  for (Index j = 0; j < rank; ++j) {
    for (Index i = 0; i <= j; ++i) leading.row(i)[j] = columns[j][i];
  }
  const Analysis analysis(leading);
  if (!is_clearly_independent(analysis, longest, source, factor)) return {};

  Matrix shares(count - rank, rank, uninitialized);
  for (Index d = 0; d < shares.rows(); ++d) std::copy_n(columns[rank + d], rank, shares[d]);
  solve_rows(leading.triangle(), shares);
  RowBasis basis{order, Matrix(count, rank), Matrix(count - rank, count)};
  for (Index i = 0; i < rank; ++i) std::copy_n(analysis.inverse[i], rank, basis.inverse[order[i]]);
  for (Index d = 0; d < shares.rows(); ++d) {
    for (Index i = 0; i < rank; ++i) basis.relations[d][order[i]] = shares[d][i];
    basis.relations[d][order[rank + d]] = -1;
  }
  return basis;
}

// What the independent equations, and the intercept's row, must come to: a row for each response.
struct Targets {
  Matrix values;
  Vector at_pivot, residual_norm;
};

Targets own_responses(const Equations& equations, const ReducedRows& factor) {
  const Index k = factor.responses();
  Targets targets{Matrix(k, equations.rows.rows), Vector(k), Vector(k)};
  for (Index c = 0; c < k; ++c) {
    for (Index e = 0; e < equations.rows.rows; ++e)
      targets.values[c][e] = equations.rows[e][equations.rows.columns + c];
    if (equations.has_intercept()) targets.at_pivot[c] = factor.row(equations.pivot)[factor.columns() + c];
  }
  return targets;
}

// Dependent rows cannot all be met, so the targets are themselves fitted by least squares.
std::optional<Targets> fitted_responses(const RowBasis& basis, const Equations& equations,
                                        const ReducedRows& factor) {
  const Index n = factor.height(), k = factor.responses(), rank = basis.inverse.columns(),
              unknowns = rank + equations.has_intercept();
  Matrix system(n, unknowns + k);
  for (Index e = 0; e < basis.order.size(); ++e) {
    double* row = system[equations.source(basis.order[e])];
    for (Index i = 0; i < rank; ++i) row[i] = e < rank ? e == i : basis.relations[e - rank][basis.order[i]];
  }
  for (Index i = 0; i < n; ++i) {
    if (equations.has_intercept()) system[i][rank] = equations.multiplier(i);
    std::copy_n(factor.row(i) + factor.columns(), k, system[i] + unknowns);
  }
  const QrFactor reduced = tsqr(rows_of(system.data(), n, unknowns, k), {});
  if (reduced.statistics.needs_scaling()) return {};
  const Solution fit = solve_triangle(reduced);
  Targets targets{Matrix(k, equations.rows.rows), Vector(k), fit.norm};
  for (Index c = 0; c < k; ++c) {
    for (Index i = 0; i < rank; ++i) targets.values[c][basis.order[i]] = fit.coef[c][i];
    if (equations.has_intercept()) targets.at_pivot[c] = fit.coef[c][rank];
  }
  return targets;
}

Solution meet(const Targets& targets, const Matrix& inverse, const Equations& equations,
              const ReducedRows& factor) {
  const Index p = factor.columns(), k = factor.responses(), skip = equations.has_intercept();
  const bool blas = p > tuning::narrow_columns;
  const auto solve = [&](const Matrix& values) {
    return product(product_with_transpose(product(values, inverse, blas), inverse, blas), equations.rows,
                   blas);
  };
  Matrix coef = solve(targets.values), excess = product_with_transpose(coef, equations.rows, blas);
  add_multiple(excess.data(), -1, targets.values.data(), k * excess.columns());
  add_multiple(coef.data(), -1, solve(excess).data(), k * coef.columns());

  Solution solution(skip ? p : 0, k, Path::transposed);
  solution.rank = inverse.columns() + skip, solution.norm = targets.residual_norm;
  for (Index c = 0; skip && c < k; ++c) {
    const double* row = factor.row(equations.pivot);
    solution.coef[c][0] = (targets.at_pivot[c] - dot(row + 1, coef[c], p - 1)) / row[0];
    std::copy_n(coef[c], p - 1, solution.coef[c] + 1);
  }
  if (!skip) solution.coef = std::move(coef);
  return solution;
}

std::optional<Solution> solve_dependent(const RowBasis& basis, const Equations& equations,
                                        const ReducedRows& factor, Detail detail) {
  if (!relations_hold(basis.relations, equations, factor)) return {};
  const auto targets = fitted_responses(basis, equations, factor);
  if (!targets) return {};
  Solution solution = meet(*targets, basis.inverse, equations, factor);
  if (detail < Detail::norms) return solution;
  const Vector lengths = factor.column_lengths();
  for (Index c = 0; c < factor.responses(); ++c) {
    // The answer is exact for columns that are each off by what the relations leave.
    const double terms = factor.length(factor.columns() + c) + terms_of(lengths, solution.coef[c]);
    if (!(tuning::row_relation_tolerance * terms <= tuning::norm_tolerance * solution.norm[c])) return {};
  }
  return solution;
}

std::optional<Solution> solve_by_rows(const RowSource& source, const ReducedRows& factor, Detail detail,
                                      double* singular) {
  const bool intercept = source.has_intercept();
  if (factor.statistics.needs_scaling() || (intercept && (factor.height() < 2 || factor.length(0) == 0)))
    return {};
  Equations equations(factor, intercept);
  const MatrixView& rows = equations.rows;
  const auto factor_equations = [&] {
    return tsqr(columns_of(rows.data, rows.rows, rows.columns, rows.stride),
                {.lapack = source.prefers_lapack()});
  };
  const QrFactor r = factor_equations();
  if (r.statistics.needs_scaling()) return {};
  const Analysis analysis(r);
  const double longest = std::sqrt(std::ranges::max(analysis.length2)) +
                         (intercept ? length_of(factor.row(equations.pivot) + 1, rows.columns) : 0);
  if (is_clearly_independent(analysis, longest, source, factor)) {
    if (singular) {
      Matrix copy(rows.rows, rows.rows, uninitialized);
      std::copy_n(r.row(0), rows.rows * rows.rows, copy.data());
      std::ranges::copy(singular_values_of(std::move(copy)), singular);
    }
    return meet(own_responses(equations, factor), analysis.inverse, equations, factor);
  }
  if (singular) return {};

  if (const auto basis = find_row_basis(r, longest, source, factor)) {
    if (auto solution = solve_dependent(*basis, equations, factor, detail)) return solution;
  }

  if (!equations.isolate_large_columns()) return {};
  const QrFactor again = factor_equations();
  const Analysis isolated(again);
  if (again.statistics.needs_scaling() || !is_clearly_independent(isolated, longest, source, factor))
    return {};
  return meet(own_responses(equations, factor), isolated.inverse, equations, factor);
}

}  // namespace

std::optional<Solution> solve_transposed(const RowSource& source, const ReducedRows& factor, Detail detail) {
  return solve_by_rows(source, factor, detail, nullptr);
}

std::optional<Solution> solve_independent_rows(const RowSource& source, const ReducedRows& factor,
                                               double* singular) {
  return solve_by_rows(source, factor, Detail::norms, singular);
}

}  // namespace fastwls
