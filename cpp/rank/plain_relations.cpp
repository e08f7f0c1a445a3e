#include "rank/plain_relations.hpp"

#include "accuracy/gradient.hpp"
#include "kernel/error_bound.hpp"

namespace fastwls {

std::optional<PlainRelations> guess_relations(QrFactor& factor, const ChangeOfBasis& shift) {
  const Index p = factor.columns();
  PlainRelations found;
  for (Index j = 0; j < p; ++j) {
    if (factor.row(j)[j] == 0) found.dependent.push_back(j), found.empty += factor.statistics.sizes[j] == 0;
  }
  const Index count = std::ssize(found.dependent);
  if (count == 0) return found;
  if (count - found.empty > tuning::few_relations + p / tuning::columns_per_relation) return {};

  const Vector lengths = factor.column_lengths();
  found.null_vectors = Matrix(count, p);
  for (Index d = 0; d < count; ++d) {
    const Index column = found.dependent[d];
    double* vector = found.null_vectors[d];
    vector[column] = factor.row(column)[column] = 1;
    if (lengths[column] > 0) back_substitute(column + 1, factor.row(0), factor.width(), vector);
    const double slack = tuning::whole_number_slack * lengths[column];
    for (Index j = 0; j < column; ++j) {
      const double whole = std::abs(vector[j]) * lengths[j] <= slack ? 0 : std::round(vector[j]);
      if (!(std::abs(vector[j] - whole) * lengths[j] <= slack)) return {};
      vector[j] = whole;
    }
    if (column == shift.constant) return {};
    if (shift.constant >= 0) vector[shift.constant] -= dot(shift.multiples.data(), vector, p);
  }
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

bool relations_hold(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations) {
  const Index p = whole.columns(), count = std::ssize(relations.dependent) - relations.empty;
  if (count == 0) return true;
  const RowStatistics& rows = whole.statistics;
  if (source.penalty() || rows.weight_ratio() > tuning::graded_weights) return false;

  // Each dependent column takes the place of a response.
  GradientPass pass(rows, Indices(count), Matrix(count, p), Matrix(count, p));
  for (Index d = 0, trial = 0; trial < count; ++d) {
    const Index column = relations.dependent[d];
    if (rows.sizes[column] == 0) continue;
    for (Index j = 0; j < p; ++j) pass.coef[trial][j] = j == column ? 0 : -relations.null_vectors[d][j];
    pass.chosen[trial++] = column - p;
  }
  const Summary sums = source.scan(pass);
  for (Index trial = 0; trial < count; ++trial) {
    const double distance =
        std::sqrt(pass.squares(sums, trial) * rows.weight_ratio());  // at most, unweighted
    if (!(distance <= tuning::rank_tolerance / 2 * whole.length(p + pass.chosen[trial]))) return false;
  }
  return true;
}

Basis basis_from(const RowSource& source, const ReducedRows& whole, const PlainRelations& relations) {
  const Index p = whole.columns(), count = std::ssize(relations.dependent);
  Basis basis = measure_columns(source, whole, {});
  basis.rank = p - count, basis.certain = true, basis.order = sequence(0, p);
  std::ranges::stable_partition(basis.order,
                                [&](Index j) { return !std::ranges::binary_search(relations.dependent, j); });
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
