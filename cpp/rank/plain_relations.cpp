#include "rank/plain_relations.hpp"

#include "accuracy/gradient.hpp"
#include "kernel/error_bound.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

// A dependent column takes part in its own relation alone. So if the constant is one, the columns that make
// it stand in for it, which they can only if the shift has left their sum alone.
bool undo_shift(PlainRelations& relations, const ChangeOfBasis& shift) {
  const Index p = relations.null_vectors.columns();
  const auto own = std::ranges::find(relations.dependent, shift.constant);
  const double* stand_in =
      own == relations.dependent.end() ? nullptr : relations.null_vectors[own - relations.dependent.begin()];
  if (stand_in && dot(shift.multiples.data(), stand_in, p) != 0) return false;
  for (Index d = 0; d < relations.null_vectors.rows(); ++d) {
    double* vector = relations.null_vectors[d];
    const double offset = dot(shift.multiples.data(), vector, p);
    vector[shift.constant] -= offset;
    if (stand_in && offset != 0) add_multiple(vector, offset, stand_in, p);
  }
  return true;
}

}  // namespace

std::optional<PlainRelations> guess_relations(QrFactor& factor, const ChangeOfBasis& shift,
                                              const Rows& rows) {
  const Index p = factor.columns();
  PlainRelations found;
  for (Index j = 0; j < p; ++j) {
    if (factor.row(j)[j] == 0) found.dependent.push_back(j), found.empty += factor.statistics.sizes[j] == 0;
  }
  const Index count = std::ssize(found.dependent);
  if (count == 0) return found;

  const Vector lengths = factor.column_lengths();
  found.null_vectors = Matrix(count, p);
  Index terms = 0;
  for (Index d = 0; d < count; ++d) {
    const Index column = found.dependent[d];
    double* vector = found.null_vectors[d];
    vector[column] = factor.row(column)[column] = 1;
    for (Index j = column - 1; lengths[column] > 0 && j >= 0; --j)
      vector[j] = -dot(factor.row(j) + j + 1, vector + j + 1, column - j) / factor.row(j)[j];
    const double slack = tuning::whole_number_slack * lengths[column];
    for (Index j = 0; j < column; ++j) {
      const double whole = std::abs(vector[j]) * lengths[j] <= slack ? 0 : std::round(vector[j]);
      if (!(std::abs(vector[j] - whole) * lengths[j] <= slack)) return {};
      vector[j] = whole, terms += whole != 0;
    }
    // Columns other than dummies often only come near a relation, and the check is then wasted. So they count
    // for more, which allows three of them, or one for every sixteen columns.
    const Index risk =
        factor.statistics.sizes[column] == 1 ? 0 : std::min(2 * p, 16 * tuning::relation_terms_per_column);
    terms += lengths[column] > 0 ? tuning::relation_overhead + risk : 0;
    if (!is_sparse(rows) && terms > tuning::relation_terms_per_column * p) return {};
  }
  if (shift.constant >= 0 && !undo_shift(found, shift)) return {};
  return found;
}

void impose(const PlainRelations& relations, ReducedRows& whole) {
  for (Index d = 0; d < std::ssize(relations.dependent); ++d) {
    const Index column = relations.dependent[d];
    const bool is_empty = whole.statistics.sizes[column] == 0;
    for (Index i = 0; i < whole.height(); ++i) {
      whole.row(i)[column] = 0;
      if (!is_empty) whole.row(i)[column] = -dot(whole.row(i), relations.null_vectors[d], whole.columns());
    }
  }
}

Holding check_relations(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations) {
  const Index p = whole.columns(), count = std::ssize(relations.dependent) - relations.empty;
  if (count == 0) return Holding::exactly;
  const RowStatistics& rows = whole.statistics;
  // A penalty or graded weights seldom leave a suspect dependent, so only a sparse pass is worth the risk.
  const bool is_unlikely = source.penalty() || rows.weight_ratio() > tuning::graded_weights;
  if (is_unlikely && !(is_sparse(*source.rows()) && rows.weight_min > tuning::tiny_length))
    return Holding::not_at_all;

  // Each dependent column takes the place of a response.
  GradientPass pass(rows, Indices(count), Matrix(count, p), Matrix(count, p));
  for (Index d = 0, trial = 0; trial < count; ++d) {
    const Index column = relations.dependent[d];
    if (rows.sizes[column] == 0) continue;
    for (Index j = 0; j < p; ++j) pass.coef[trial][j] = j == column ? 0 : -relations.null_vectors[d][j];
    pass.chosen[trial++] = column - p;
  }
  pass.needs_gradient = false;
  const Summary sums = source.scan(pass);
  Holding holding = Holding::exactly;
  for (Index trial = 0; trial < count; ++trial) {
    const double distance =
        std::sqrt(pass.squares(sums, trial) * rows.weight_ratio());  // at most, unweighted
    if (distance == 0) continue;
    if (!(distance <= tuning::rank_tolerance / 2 * whole.length(p + pass.chosen[trial])))
      return Holding::not_at_all;
    holding = Holding::within_tolerance;
  }
  return holding;
}

bool project_out(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations,
                 Solution& solution) {
  const Index p = whole.columns(), count = std::ssize(relations.dependent) - relations.empty;
  const Index k = whole.responses(), first = source.has_intercept();
  const Vector& sizes = whole.statistics.sizes;
  Matrix system(p, count + k, uninitialized);  // the null vectors as columns, and then the coefficients
  for (Index d = 0, used = 0; used < count; ++d) {
    const double unit = sizes[relations.dependent[d]];
    if (unit == 0) continue;
    for (Index j = 0; j < p; ++j) {
      const double entry = std::abs(system[j][used] = relations.null_vectors[d][j]);
      if (entry != 0 && std::max({entry, sizes[j] / unit, unit / sizes[j]}) > tuning::plain_relation)
        return false;
    }
    ++used;
  }
  for (Index j = 0; j < p; ++j) {
    for (Index c = 0; c < k; ++c) system[j][count + c] = solution.coef[c][j];
  }

  // The second round removes what the rounding of the first has left.
  for (int round = 0; round < 2; ++round) {
    const QrFactor factor = tsqr(rows_of(system[first], p - first, count, k), {});
    if (factor.statistics.needs_scaling()) return false;
    const Matrix shares = solve_triangle(factor).coef;
    for (Index j = 0; j < p; ++j) {
      for (Index c = 0; c < k; ++c) system[j][count + c] -= dot(system[j], shares[c], count);
    }
  }
  solution.minimum_norm = Matrix(k, p, uninitialized);
  for (Index j = 0; j < p; ++j) {
    for (Index c = 0; c < k; ++c) solution.minimum_norm[c][j] = system[j][count + c];
  }
  return true;
}

Basis basis_from(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations) {
  const Index p = whole.columns(), count = std::ssize(relations.dependent);
  Basis basis = measure_columns(source, whole, {});
  basis.rank = p - count, basis.certain = true, basis.order = sequence(0, p);
  std::stable_partition(basis.order.begin(), basis.order.end(),
                        [&](Index j) { return !relations.includes(j); });
  basis.relation = Matrix(count, basis.rank), basis.relation_error = Matrix(count, basis.rank);
  for (Index d = 0; d < count; ++d) {
    for (Index i = 0; i < basis.rank; ++i) {
      const Index j = basis.order[i];
      const double entry = basis.relation[d][i] =
          -relations.null_vectors[d][j] * basis.length[j] / basis.length[relations.dependent[d]];
      basis.relation_error[d][i] = tuning::kernel_backward_error * std::abs(entry);
    }
  }
  return basis;
}

}  // namespace fastwls
