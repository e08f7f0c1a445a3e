#include "driver/recursive_deficient.hpp"

#include "rank/plain_relations.hpp"

namespace fastwls {
namespace {

// Most relations have entries of a few bits. Those that QR found are a little off, which no row would obey.
double without_rounding(double entry) {
  const double brief = static_cast<float>(entry);
  return std::abs(entry - brief) <= tuning::rank_tolerance * std::abs(entry) ? brief : entry;
}

// Gives each row of `null_space` a dependent column: the largest term that no other relation has. Nothing
// unless they all hold in `whole` as nearly as rounding allows.
std::optional<PlainRelations> relations_from(const Matrix& null_space, const ReducedRows& whole,
                                             bool intercept) {
  const Index count = null_space.rows(), p = whole.columns();
  const Vector lengths = whole.column_lengths();
  Indices uses(p);
  for (Index d = 0; d < count; ++d) {
    for (Index j = 0; j < p; ++j) uses[j] += null_space[d][j] != 0;
  }
  std::vector<std::pair<Index, const double*>> owners;
  for (Index d = 0; d < count; ++d) {
    Index own = -1;
    const auto term = [&](Index j) { return std::abs(null_space[d][j]) * lengths[j]; };
    for (Index j = intercept; j < p; ++j) {
      if (null_space[d][j] != 0 && uses[j] == 1 && (own < 0 || term(j) > term(own))) own = j;
    }
    if (own < 0) return {};
    owners.emplace_back(own, null_space[d]);
  }
  std::ranges::sort(owners);

  PlainRelations relations{{}, Matrix(count, p, uninitialized)};
  for (const auto& [own, given] : owners) {
    double* vector = relations.null_vectors[std::ssize(relations.dependent)];
    for (Index j = 0; j < p; ++j) vector[j] = without_rounding(given[j] / given[own]);
    Vector remainder(p, uninitialized);
    for (Index i = 0; i < p; ++i) remainder[i] = dot(whole.row(i), vector, p);
    if (!(length_of(remainder.data(), p) <= tuning::kernel_backward_error * terms_of(lengths, vector)))
      return {};
    relations.dependent.push_back(own);
  }
  return relations;
}

}  // namespace

DeficientRecursiveSolver::DeficientRecursiveSolver(RecursiveSolver basic, MinimumNormMap map,
                                                   Matrix null_vectors, bool intercept)
    : basic_(std::move(basic)),
      map_(std::move(map)),
      null_vectors_(std::move(null_vectors)),
      intercept_(intercept) {}

std::optional<DeficientRecursiveSolver> DeficientRecursiveSolver::follow(const Stream& earlier,
                                                                         bool intercept,
                                                                         const Precision& precision) {
  if (earlier.factor().count() == 0 || earlier.factor().statistics.needs_scaling()) return {};
  const QrFactor whole = earlier.design_factor(intercept);
  const Matrix null_space = earlier.null_space(intercept, precision);
  if (null_space.rows() == 0 || null_space.rows() == whole.columns()) return {};
  auto relations = relations_from(null_space, whole, intercept);
  if (!relations) return {};

  const RowSource source({precision, nullptr, nullptr, nullptr}, intercept, nullptr);
  MinimumNormMap map(source, whole.statistics, basis_from(source, whole, *relations));
  std::vector<Index> columns{0};  // a Stream always has the constant
  for (const Index j : map.independent()) {
    if (j >= intercept) columns.push_back(j + !intercept);
  }
  return DeficientRecursiveSolver({earlier.with_columns(columns), intercept, precision}, std::move(map),
                                  std::move(relations->null_vectors), intercept);
}

void DeficientRecursiveSolver::add(const double* x, const double* y, double weight) {
  const Index p = null_vectors_.columns();
  Vector row(p, uninitialized);
  row[0] = 1;
  std::copy_n(x, p - intercept_, row.data() + intercept_);
  for (Index d = 0; weight != 0 && d < null_vectors_.rows(); ++d) {
    double sum = 0, terms = 0;
    for (Index j = 0; j < p; ++j) {
      const double term = row[j] * null_vectors_[d][j];
      sum += term, terms += std::abs(term);
    }
    relations_hold_ &= std::abs(sum) <= 2 * unit_roundoff * terms && terms < HUGE_VAL;
  }
  if (!relations_hold_) return;
  for (Index i = 0; i < rank(); ++i) row[i] = row[map_.independent()[i]];
  basic_.add(row.data() + intercept_, y, weight);
}

bool DeficientRecursiveSolver::solve(double tolerance, double* coef) {
  Matrix basic(basic_.responses(), rank(), uninitialized);
  if (!relations_hold_ || !basic_.solve(nullptr, tolerance, basic.data())) return false;
  for (Index c = 0; c < basic.rows(); ++c) {
    if (!map_.apply(basic[c], coef + c * null_vectors_.columns())) return false;
  }
  return true;
}

}  // namespace fastwls
