#include "rank/cutoff.hpp"

#include <limits>

#include "rank/basis.hpp"
#include "rank/bidiagonal.hpp"
#include "rank/transposed.hpp"

namespace fastwls {
namespace {

// The factor in the units that the cut-off applies to, up to a power of two: column j of `columns`, held
// as a row, is the factor's column j times gain[j].
struct Measured {
  Measured(const ReducedRows& factor, bool unit)
      : gain(factor.columns(), uninitialized), length(factor.columns(), uninitialized) {
    const Index p = factor.columns();
    if (unit) {
      columns = unit_columns(factor, gain);
      for (Index j = 0; j < p; ++j) gain[j] = 1 / gain[j], length[j] = 1;
      return;
    }
    const double* sizes = factor.statistics.sizes.data();
    const int top = p ? factor.statistics.column_exponent(std::max_element(sizes, sizes + p) - sizes) : 0;
    exponent = top + factor.statistics.root_exponent();
    columns = Matrix(p, factor.height(), uninitialized);
    for (Index j = 0; j < p; ++j) {
      gain[j] = sizes[j] > 0 ? rescaled(1, factor.statistics.column_exponent(j) - top) : 0;
      for (Index i = 0; i < factor.height(); ++i) columns[j][i] = factor.row(i)[j] * gain[j];
      length[j] = length_of(columns[j], factor.height());
    }
  }

  Matrix columns;
  Vector gain, length;
  int exponent = 0;
};

// Coefficients alone, in the measured units. This never forms the singular vectors.
Solution truncate_quickly(const ReducedRows& factor, Matrix columns, double cutoff, Vector& singular) {
  const Index p = factor.columns();
  Solution solution(p, factor.responses(), Path::truncated_svd);
  for (Index c = 0; c < factor.responses(); ++c) {
    for (Index i = 0; i < factor.height(); ++i) solution.coef[c][i] = factor.row(i)[p + c];
  }
  solution.rank = solve_truncated(std::move(columns), solution.coef, cutoff, singular);
  return solution;
}

// An intercept is never truncated: R less its first row and column is the factor of the centred columns, and
// the cut falls there. What centring leaves of a constant column is rounding, and counts as zero.
Matrix centred_columns(const Matrix& columns, bool intercept) {
  const Index skip = intercept, tall = columns.columns() - skip;
  Matrix block(columns.rows() - skip, tall);
  for (Index j = 0; j < block.rows(); ++j) {
    const double* column = columns[skip + j];
    if (length_of(column + skip, tall) > tuning::rank_tolerance * std::abs(column[0]))
      std::copy_n(column + skip, tall, block[j]);
  }
  return block;
}

// With the inverse too.
Solution truncate_fully(const ReducedRows& factor, const Matrix& columns, Index rank, bool intercept) {
  const Index p = factor.columns(), skip = intercept, breadth = p - skip, tall = factor.height() - skip,
              kept = rank - skip;
  Matrix block = centred_columns(columns, intercept), left(tall, tall), right(breadth, breadth);
  Vector singular(tall);
  for (Index j = 0; j < breadth; ++j) right[j][j] = 1;
  if (tall > 0)
    lapack::singular_vectors(transposed(block), singular.data(), transposed(left), transposed(right));

  Solution solution(p, factor.responses(), Path::truncated_svd);
  solution.rank = rank;
  Matrix& inverse = solution.cov_factor = Matrix(p, p);
  for (Index j = 0; j < breadth; ++j) {
    for (Index s = 0; s < breadth; ++s) {
      // Null vectors get exact zeros for the coefficients that are estimable.
      inverse[skip + j][skip + s] = s < kept ? right[j][s] / singular[s] : unless_cancelled(right[j][s], 1);
    }
  }
  for (Index s = 0; intercept && s < p; ++s) {
    double sum = s == 0, terms = 0;
    for (Index j = 1; j < p; ++j)
      sum -= columns[j][0] * inverse[j][s], terms += std::abs(columns[j][0] * inverse[j][s]);
    inverse[0][s] = (s < rank ? sum : unless_cancelled(sum, terms)) / columns[0][0];
  }
  Vector rotated(rank);
  for (Index c = 0; c < factor.responses(); ++c) {
    if (intercept) rotated[0] = factor.row(0)[p + c];
    for (Index s = 0; s < kept; ++s) {
      rotated[skip + s] = 0;
      for (Index i = 0; i < tall; ++i) rotated[skip + s] += left[s][i] * factor.row(skip + i)[p + c];
    }
    for (Index j = 0; j < p; ++j) solution.coef[c][j] = dot(inverse[j], rotated.data(), rank);
  }
  return solution;
}

// Moves a solution from the measured units to the factor's, and finds its residual.
void finish(const ReducedRows& factor, const Measured& measured, Solution& solution) {
  const Index p = factor.columns();
  for (Index j = 0; j < p; ++j) {
    for (Index c = 0; c < factor.responses(); ++c) solution.coef[c][j] *= measured.gain[j];
    for (Index s = 0; s < solution.cov_factor.columns(); ++s)
      solution.cov_factor[j][s] *= measured.gain[j] > 0 || s < solution.rank ? measured.gain[j] : 1;
  }
  const Matrix fitted =
      product_with_transpose(solution.coef, {factor.row(0), factor.height(), p, factor.width()}, true);
  for (Index c = 0; c < factor.responses(); ++c) {
    double squares = factor.squares()[c];
    for (Index i = 0; i < factor.height(); ++i) squares += std::pow(factor.row(i)[p + c] - fitted[c][i], 2);
    solution.norm[c] = std::sqrt(squares);
  }
}

// The rank of the matrix that is cut, and one for the intercept. `floor` is a singular value that means
// nothing.
Index rank_with_intercept(const Matrix& columns, double cutoff, double floor) {
  if (columns.rows() == 1) return 1;
  const Vector singular = singular_values_of(centred_columns(columns, true));
  return 1 + count_above(singular, singular[0] > 0 ? std::max(cutoff, floor / singular[0]) : 1);
}

}  // namespace

Verdict apply_cutoff(const RowSource& source, const ReducedRows& factor, const Analysis* analysis,
                     const Cutoff& rule, bool with_cov_factor, bool is_singular) {
  const Index p = factor.columns(), full = std::min(factor.statistics.nobs(), p);
  if (p == 0) return {};
  const double standard =
      std::numeric_limits<double>::epsilon() *
      static_cast<double>(std::max(factor.statistics.nobs(), p) / (rule.evidence.embedded ? 2 : 1));
  double cutoff = rule.rcond.value_or(standard);
  if (!(cutoff > 0 && cutoff < 1)) cutoff = unit_roundoff;
  if (is_singular) cutoff = std::max(cutoff, std::max(standard, tuning::lapack_backward_error));

  Vector singular(factor.height());
  const auto report = [&](int exponent) {
    for (Index i = 0; rule.singular && i < std::min(full, singular.size()); ++i)
      rule.singular[i] = rescaled(singular[i], exponent);
  };
  const bool plain = !with_cov_factor && !source.has_intercept();
  if (!analysis && plain && !rule.unit_columns) {
    std::optional<Solution> solution = solve_independent_rows(source, factor, singular.data());
    report(0);
    if (solution && count_above(singular, cutoff) == full) return {std::move(solution)};
  }

  Measured measured(factor, rule.unit_columns);
  if (analysis && !is_singular) {
    // The product of the Frobenius norms is at least the condition number.
    double inverse2 = 0;
    for (Index j = 0; j < p; ++j)
      inverse2 += analysis->sensitivity2[j] / (measured.gain[j] * measured.gain[j]);
    if (std::sqrt(inverse2) * length_of(measured.length.data(), p) * cutoff < 1) {
      if (rule.singular) singular = singular_values_of(std::move(measured.columns));
      report(measured.exponent);
      return {};
    }
  }

  std::optional<Solution> solution;
  if (plain) {
    solution = truncate_quickly(factor, measured.columns, cutoff, singular);
  } else {
    singular = singular_values_of(measured.columns);
  }
  report(measured.exponent);
  Index rank = count_above(singular, cutoff);
  if (source.has_intercept())
    rank = std::min(full, rank_with_intercept(measured.columns, cutoff,
                                              is_singular ? tuning::lapack_backward_error * singular[0] : 0));
  if (!is_singular && rank == p && factor.statistics.nobs() >= p) return {};
  if (!plain) solution = truncate_fully(factor, measured.columns, rank, source.has_intercept());
  finish(factor, measured, *solution);
  if (!is_singular && !rule.rcond && rank < full) {
    auto basis = overrule(source, factor, {*solution, singular, measured.length, cutoff, rule.unit_columns},
                          rule.evidence);
    if (basis) return basis->rank == p ? Verdict{} : Verdict{.basis = std::move(basis)};
  }
  return {std::move(solution)};
}

}  // namespace fastwls
