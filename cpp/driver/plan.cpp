#include "driver/plan.hpp"

namespace fastwls {
namespace {

// What a workload can ask of a path. A path gets only those that it lists, so a new one is safe by default.
enum Feature : unsigned {
  ridge = 1 << 0,
  cutoff = 1 << 1,
  centred_cutoff = 1 << 2,  // with an intercept, whose row of R centres the columns
  lapack = 1 << 3,
  intercept = 1 << 4,
  settled_rank = 1 << 5,
  min_rows = 1 << 6,
  whitening = 1 << 7,
  responses = 1 << 8,  // more than one
  norms = 1 << 9,
  covariance = 1 << 10,
  row_results = 1 << 11,
  penalty_matrix = 1 << 12,
  penalised_norms = 1 << 13,  // which solve_problem adds afterwards
  constraints = 1 << 14,
  sparse = 1 << 15,
  constrained_covariance = 1 << 16,
};

unsigned features_of(const Workload& work) {
  // This names every option, so that one more does not compile until it has a feature.
  const auto& [penalty, conditions, rule, wants_lapack, stored_intercept, full_rank, least_rows] =
      work.options;
  const bool has_intercept = work.options.has_intercept(work.rows);
  const auto when = [](bool condition, Feature feature) { return condition ? feature : 0u; };
  return when(penalty.ridge.data, ridge) | when(penalty.rows > 0, penalty_matrix) |
         when(is_given(penalty) && work.detail >= Detail::norms, penalised_norms) |
         when(is_given(conditions), constraints) | when(is_sparse(work.rows), sparse) |
         when(is_given(conditions) && work.detail >= Detail::covariance, constrained_covariance) |
         when(rule, cutoff) | when(rule && has_intercept, centred_cutoff) | when(wants_lapack, lapack) |
         when(has_intercept, intercept) | when(full_rank, settled_rank) | when(least_rows > 1, min_rows) |
         when(work.rows.unwhitened.data, whitening) | when(work.rows.responses != 1, responses) |
         when(work.detail >= Detail::norms, norms) | when(work.detail >= Detail::covariance, covariance) |
         when(work.detail >= Detail::influence, row_results);
}

struct Shape {
  Index n, p, k, members;
  Index added_rows;  // by a penalty and by equalities
};

struct Capability {
  Path path;
  Arrangement arrangement;
  unsigned supports;
  bool (*pays)(const Shape&);
};

constexpr unsigned basic = intercept | settled_rank, inference = norms | covariance,
                   penalties = ridge | penalty_matrix;
using enum Arrangement;

// Householder QR is not listed: it supports everything, and takes whatever these leave.
constexpr Capability capabilities[] = {
    {Path::lanes, stack, basic | penalties | inference | min_rows | responses,
     [](const Shape& s) {
       return s.members >= tuning::least_lane_members && s.k <= tuning::most_lane_responses && s.p > 0 &&
              s.p <= tuning::most_lane_columns && s.n > 0 && s.p <= s.n + s.added_rows &&
              s.n <= tuning::most_lane_rows && s.n * (s.p + 1) <= tuning::most_lane_values;
     }},
    {Path::lanes, groups, basic | penalties | inference | min_rows,
     [](const Shape& s) {
       return s.members >= tuning::least_lane_members && s.p > 0 && s.p <= tuning::most_lane_columns;
     }},
    {Path::windows, windows, basic | penalties | penalised_norms | inference | min_rows | row_results,
     [](const Shape& s) {
       return s.p > 0 && (s.p <= tuning::most_window_columns || s.n > tuning::wide_window_rows * s.p);
     }},
    {Path::projection, single, basic | penalties | constraints | inference | responses,
     [](const Shape& s) {
       return s.k >=
                  std::max(tuning::least_projected_responses, tuning::projected_responses_per_column * s.p) &&
              s.p > 0 && s.n >= s.p;
     }},
    {Path::dual_ridge, single, sparse | basic | ridge | responses,
     [](const Shape& s) { return s.added_rows > 0 && s.n < s.p && s.p >= tuning::least_dual_columns; }},
    // A nearly square design is seldom conditioned well enough, unless it is small.
    {Path::cholesky, single,
     sparse | basic | penalties | penalised_norms | inference | min_rows | responses | row_results,
     [](const Shape& s) {
       return s.p > 0 &&
              (s.added_rows > 0 || 4 * s.n >= 5 * s.p || (s.n >= s.p && s.p <= tuning::small_columns));
     }},
    {Path::active_set, single,
     sparse | basic | penalties | penalised_norms | constraints | constrained_covariance | inference |
         min_rows | responses | row_results,
     [](const Shape& s) { return s.p > 0 && s.n + s.added_rows >= s.p; }},
    {Path::underdetermined, single,
     sparse | basic | inference | cutoff | lapack | min_rows | whitening | responses | row_results,
     [](const Shape& s) { return s.n < s.p; }},
    {Path::transposed, single, sparse | basic | norms | lapack | min_rows | responses,
     [](const Shape& s) { return s.n < s.p; }},
};

}  // namespace

Plan::Plan(const Workload& work) {
  const unsigned needs = features_of(work);
  const Shape shape{
      work.rows.count, work.rows.columns, work.rows.responses, work.members,
      (needs & ridge ? work.rows.columns : 0) + work.options.penalty.rows + work.options.constraints.rows};
  for (const auto& [path, arrangement, supports, pays] : capabilities) {
    if (arrangement == work.arrangement && (needs & ~supports) == 0 && pays(shape))
      paths_ |= 1u << static_cast<int>(path);
  }
}

}  // namespace fastwls
