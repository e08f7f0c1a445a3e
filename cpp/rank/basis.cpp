#include "rank/basis.hpp"

#include <numeric>
#include <optional>

#include "accuracy/solution.hpp"
#include "rows/views.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

// Shrinking a column by this sends it to the back of the pivot order.
constexpr double demotion = 0x1p-100;
// Stretching the intercept by this makes it the first pivot.
constexpr double tie_break = 1 + 0x1p-20;

Vector sensitivities_of(Triangle r) {
  const Matrix inverse = inverse_of(r);
  Vector lengths(r.side, uninitialized);
  for (Index i = 0; i < r.side; ++i) lengths[i] = std::fmin(length_of(inverse[i] + i, r.side - i), HUGE_VAL);
  return lengths;
}

// `relation` solves r * relation = target, and a change of `rounding` in the target means nothing. Entries
// that such a change explains become zero, unless they exceed `ceiling`. Where r is ill conditioned their
// errors cancel each other, so the entries that remain are then fitted afresh. Returns false, with `relation`
// as it was, if those cannot make the target.
bool clear_entries(const Matrix& r, const Vector& sensitivity, const double* target, double rounding,
                   double ceiling, double* relation, double* relation_error) {
  const Index rank = r.rows();
  Indices kept(rank, uninitialized);
  Index count = 0;
  double removed = 0;
  for (Index i = 0; i < rank; ++i) {
    const double entry = std::abs(relation[i]), error = rounding * sensitivity[i];
    relation_error[i] = std::min(error, entry / 2);
    if (entry > std::min(error, ceiling)) {
      kept[count++] = i;
    } else {
      removed = std::max(removed, entry);
    }
  }
  Vector values(count, uninitialized), errors(count, uninitialized);
  for (Index j = 0; j < count; ++j) values[j] = relation[kept[j]], errors[j] = relation_error[kept[j]];

  if (removed > tuning::harmless_entry * rounding) {
    Matrix system(rank, count + 1, uninitialized);
    for (Index i = 0; i < rank; ++i) {
      for (Index j = 0; j < count; ++j) system[i][j] = r[i][kept[j]];
      system[i][count] = target[i];
    }
    const QrFactor refit = tsqr(rows_of(system.data(), rank, count, 1), {});
    if (refit.statistics.needs_scaling() || !(refit.squares()[0] <= rounding * rounding)) return false;
    values = Vector(solve_triangle(refit).coef[0], count);
    errors = sensitivities_of(refit.triangle());
    for (Index j = 0; j < count; ++j) errors[j] = std::min(rounding * errors[j], std::abs(values[j]) / 2);
  }
  std::fill_n(relation, rank, 0.0);
  std::fill_n(relation_error, rank, 0.0);
  for (Index j = 0; j < count; ++j) relation[kept[j]] = values[j], relation_error[kept[j]] = errors[j];
  return true;
}

// Round-off in a relation would make unrelated coefficients inestimable, and leak the huge coefficient of a
// tiny column into the others. `remainder` is the distance that the relation leaves, which is the data's own
// rounding.
void clear_roundoff(const Matrix& r, const Vector& sensitivity, const double* target, double remainder,
                    double* relation, double* relation_error) {
  const double size = length_of(relation, r.rows()),
               rounding = std::max(tuning::lapack_backward_error * size, 2 * remainder);
  // First all but the main entries, of which a vector of this length has at least one. Among nearly dependent
  // columns that takes too many, so then only the slight, and last those too slight to need a refit.
  const double main_entry = size / std::sqrt(2.0 * static_cast<double>(r.rows()));
  for (const double ceiling :
       {main_entry, tuning::slight_entry * rounding, tuning::harmless_entry * rounding}) {
    if (clear_entries(r, sensitivity, target, rounding, ceiling, relation, relation_error)) return;
  }
}

// Pivoted QR of the unit columns, each shrunk by its `gain`.
struct Pivoted {
  Pivoted(const Matrix& unit, const Vector& gain) : columns(unit) {
    const Index height = columns.columns(), side = std::min(columns.rows(), height);
    for (Index j = 0; j < columns.rows(); ++j) {
      for (Index i = 0; i < height; ++i) columns[j][i] *= gain[j];
    }
    order = factor_pivoted(columns);
    while (rank < side && std::abs(columns[rank][rank]) > tuning::rank_tolerance) ++rank;
    if (rank < side) furthest = std::abs(columns[rank][rank]) + 2 * unit_roundoff;
    for (Index j = 0; j < columns.rows(); ++j) {
      for (Index i = 0; i < height; ++i) columns[j][i] = i <= j ? columns[j][i] / gain[order[j]] : 0;
    }
    leading = Matrix(rank, rank);
    for (Index j = 0; j < rank; ++j) {
      for (Index i = 0; i <= j; ++i) leading[i][j] = columns[j][i];
    }
    sensitivity = sensitivities_of(triangle());
    for (Index j = 0; j < rank; ++j) {
      if (const double distance = gain[order[j]] / sensitivity[j]; distance < nearest)
        nearest = distance, weakest = order[j];
    }
  }
  Triangle triangle() const { return {leading.data(), rank, rank}; }

  Matrix columns, leading;  // R's columns as rows, and its independent corner; both without the gains
  Indices order;
  Vector sensitivity;
  Index rank = 0, weakest = 0;
  // With the gains: the least distance of an independent column from the others, which is the weakest's, and
  // the greatest of a dependent one.
  double nearest = 1, furthest = 0;
};

void write_relations(const RowSource& source, const Pivoted& qr, Basis& basis) {
  const Index rank = qr.rank, dependent = qr.columns.rows() - rank;
  basis.relation = Matrix(dependent, rank, uninitialized);
  basis.relation_error = Matrix(dependent, rank);
  for (Index d = 0; d < dependent; ++d) std::copy_n(qr.columns[rank + d], rank, basis.relation[d]);
  solve_rows(qr.triangle(), basis.relation);
  for (Index d = 0; d < dependent; ++d) {
    const double* column = qr.columns[rank + d];
    const double remainder = std::max(length_of(column + rank, qr.columns.columns() - rank),
                                      tuning::least_rounding_share * source.tolerance(qr.order[rank + d]));
    clear_roundoff(qr.leading, qr.sensitivity, column, remainder, basis.relation[d], basis.relation_error[d]);
  }
}

// `margin` is how far the rows' weights may have moved any distance, as a factor.
Basis basis_of(const RowSource& source, const ReducedRows& factor, const ColumnSet& ignored, double margin) {
  Basis basis = measure_columns(source, factor, ignored);
  // The gains bring every column's tolerance to rank_tolerance, and so put coarse columns last.
  Vector gain(factor.columns(), uninitialized);
  for (Index j = 0; j < gain.size(); ++j)
    gain[j] = tuning::rank_tolerance / (source.tolerance(j) * basis.magnitude[j]);
  if (source.has_intercept()) gain[0] *= tie_break;
  for (bool demoted = false;; demoted = true, check_interrupt()) {
    const Pivoted qr(basis.unit, gain);
    if (qr.nearest <= tuning::rank_tolerance) {  // rare: pivoting missed a dependency
      gain[qr.weakest] *= demotion;
      continue;
    }
    basis.rank = qr.rank, basis.order = qr.order;
    basis.certain = margin == 1 || (!demoted && qr.nearest > tuning::rank_tolerance * margin &&
                                    qr.furthest * margin < tuning::rank_tolerance);
    write_relations(source, qr, basis);
    return basis;
  }
}

}  // namespace

Basis measure_columns(const RowSource& source, const ReducedRows& factor, const ColumnSet& ignored) {
  Basis basis{};
  basis.unit = unit_columns(factor, basis.length);
  basis.magnitude = Vector(factor.columns(), uninitialized);
  for (Index j = 0; j < factor.columns(); ++j) {
    const double offset = source.origin() ? source.origin()[j] * factor.row(0)[0] : 0;
    basis.magnitude[j] = factor.length(j) > 0 ? std::hypot(1, offset / basis.length[j]) : 1;
    if (ignored.size() > 0 && ignored[j]) std::fill_n(basis.unit[j], factor.height(), 0.0);
  }
  return basis;
}

QrFactor reduce(const ReducedRows& factor, const Basis& basis) {
  std::vector<Index> responses(factor.responses());
  std::iota(responses.begin(), responses.end(), factor.columns());
  return select_columns(factor, basis.independent(), responses);
}

Matrix unit_columns(const ReducedRows& factor, Vector& length) {
  const Index p = factor.columns(), height = factor.height();
  Matrix columns(p, height, uninitialized);
  length = Vector(p, uninitialized);
  for (Index j = 0; j < p; ++j) {
    for (Index i = 0; i < height; ++i) columns[j][i] = factor.row(i)[j];
    length[j] = length_of(columns[j], height);
    if (length[j] == 0) length[j] = 1;
    for (Index i = 0; i < height; ++i) columns[j][i] /= length[j];
  }
  return columns;
}

Basis find_basis(const RowSource& source, const ReducedRows& factor, const ColumnSet& ignored) {
  // Mild weights seldom change the verdict, and then a second pass is not needed.
  const double margin = std::sqrt(factor.statistics.weight_ratio());
  std::optional<Basis> weighted;
  if ((margin < tuning::mild_root_ratio && !source.is_whitened()) || !source.can_reread()) {
    weighted = basis_of(source, factor, ignored, margin);
    if (weighted->certain || (!source.can_reread() && !source.kept_unweighted())) return std::move(*weighted);
  }
  const ReducedRows unweighted = reduce_unweighted(source, factor.columns(), factor.responses());
  Basis basis = basis_of(source, unweighted, ignored, 1);
  // Columns that only the light rows tell apart cannot be solved for without those rows.
  if (!source.can_reread() && basis.rank > weighted->rank) return std::move(*weighted);
  for (Index j = 0; j < factor.columns(); ++j)
    basis.length[j] = rescaled(
        basis.length[j], unweighted.statistics.column_exponent(j) - factor.statistics.column_exponent(j));
  return basis;
}

void write_null_space(const Basis& basis, Matrix& inverse) {
  for (Index d = 0; d < basis.relation.rows(); ++d) {
    const Index dependent = basis.order[basis.rank + d];
    inverse[dependent][basis.rank + d] = 1 / basis.length[dependent];
    for (Index i = 0; i < basis.rank; ++i)
      inverse[basis.order[i]][basis.rank + d] = -basis.relation[d][i] / basis.length[basis.order[i]];
  }
}

}  // namespace fastwls
