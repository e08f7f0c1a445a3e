#include "bindings/call.hpp"

#include <pybind11/stl.h>

#include "bindings/side_conditions.hpp"
#include "driver/problem.hpp"
#include "rows/selection.hpp"

// An attribute of `settings`. Making its name anew would cost a small call more than reading it.
#define FASTWLS_SETTING(name)                                        \
  settings.attr([] {                                                 \
    static const py::handle key = PyUnicode_InternFromString(#name); \
    return key;                                                      \
  }())

namespace fastwls::bindings {

static bool is_one_matrix(const Argument& x) {
  return std::all_of(x.shape, x.shape + x.ndim - 2, [](Index size) { return size == 1; });
}

Index Batch::members() const { return std::accumulate(sizes.begin(), sizes.end(), Index{1}, area); }

std::optional<Batch> try_batch(const Argument& x, const Argument& y, const Argument& weights,
                               const Argument& unwhitened, const Argument* taken) {
  const Argument indices = taken ? *taken : Argument{};
  const Index count = std::max({x.ndim - 2, y.ndim - 1, weights.ndim - 1, indices.ndim - 1});
  Batch batch{{count, uninitialized}, {count, uninitialized}};
  for (Index a = 0, back = count; a < count; ++a, --back) {
    Index size = 1;
    for (const Index length :
         {x.size(back + 2), y.size(back + 1), weights.size(back + 1), indices.size(back + 1)}) {
      if (length != 1 && size != 1 && length != size) return {};
      if (length != 1) size = length;
    }
    batch.sizes[a] = size;
    batch.axes[a] = {
        .size = size,
        .x = x.stride(back + 2),
        .y = y.stride(back + 1),
        .weights = weights.stride(back + 1),
        .unwhitened = unwhitened.stride(back + 2),
        .only_y = x.size(back + 2) == 1 && weights.size(back + 1) == 1 && indices.size(back + 1) == 1,
        .taken = indices.stride(back + 1)};
  }
  return batch;
}

bool try_take(Rows& rows, const Argument& indices, const Argument& weights, Selection& selection) {
  const bool is_long = indices.element == Element::int64;
  if (indices.ndim == 0 || !(is_long || indices.element == Element::int32) ||
      (weights.ndim > 0 && weights.size(1) != indices.size(1)))
    return false;
  selection = {indices.data, indices.stride(1), rows.count, is_long};
  rows.x.taken = rows.y.taken = &selection;
  rows.weights = {weights.data, weights.stride(1), 0, weights.element};
  rows.count = indices.size(1);
  return true;
}

void solve_members(const Rows& rows, const Batch& batch, const SolveOptions& options,
                   const Results& results) {
  const WithoutGil unlocked(rows, batch.members());
  if (batch.axes.size() > 0)
    return solve_batch(rows, {batch.axes.begin(), batch.axes.end()}, options, results);
  require_taken_rows(rows);
  solve_problem(rows, options, {results, 0, 1});
}

const double* checked_ridge(const std::optional<Vector>& ridge, Index columns) {
  if (!ridge) return nullptr;
  if (ridge->size() != columns || !are_penalties(*ridge))
    throw py::value_error("ridge must hold one finite, non-negative value for each column");
  return ridge->data();
}

void set_epsilon(Precision& precision, const std::optional<Vector>& epsilon, Index columns) {
  if (!epsilon || columns == 0) return;
  if (epsilon->size() != columns ||
      !std::ranges::all_of(*epsilon, [](double value) { return value > 0 && value < 0.5; }))
    throw py::value_error("epsilon must hold one small, positive value for each column");
  precision.columns = epsilon->data();
  precision.design = std::ranges::max(*epsilon);
}

Call::Call(py::handle x_object, py::handle y_object, py::handle weights_object, py::handle settings,
           py::handle taken)
    : cutoff{.rcond = FASTWLS_SETTING(rcond).cast<std::optional<double>>()},
      options{.cutoff = cutoff.rcond ? &cutoff : nullptr,
              .lapack = FASTWLS_SETTING(lapack).cast<bool>(),
              .stored_intercept = FASTWLS_SETTING(stored_intercept).cast<bool>(),
              .min_rows = std::max<Index>(1, FASTWLS_SETTING(min_rows).cast<Index>())},
      design_(x_object),
      epsilon_(FASTWLS_SETTING(epsilon).cast<std::optional<Vector>>()),
      unwhitened_(FASTWLS_SETTING(unwhitened)) {
  const Argument x = design_.x, y = argument(y_object), weights = argument(weights_object),
                 given = argument(unwhitened_), indices = argument(taken);
  const auto found = design_.try_rows(y, taken.is_none() ? weights : argument(Py_None),
                                      FASTWLS_SETTING(intercept).cast<bool>());
  if (!found) throw py::value_error("expected X (..., n, p), y (..., n) and weights (..., n)");
  rows = *found;
  if (!taken.is_none() &&
      (!is_one_matrix(x) || !unwhitened_.is_none() || !try_take(rows, indices, weights, selection_)))
    throw py::value_error("expected one X, int64 or int32 rows (..., m) and weights (..., m)");
  rows.sigma = FASTWLS_SETTING(sigma).cast<bool>();
  rows.drop_missing = FASTWLS_SETTING(drop_missing).cast<bool>();
  set_epsilon(rows.precision, epsilon_, x.size(1));
  if (!unwhitened_.is_none()) {
    if (!std::equal(x.shape, x.shape + x.ndim, given.shape, given.shape + given.ndim))
      throw py::value_error("the unwhitened design must have X's shape");
    rows.unwhitened = {given.data, given.stride(2), given.stride(1), given.element};
  }
  auto axes = try_batch(x, y, weights, given, &indices);
  if (!axes) throw py::value_error("the leading axes do not broadcast");
  batch = std::move(*axes);
  read_side_conditions(FASTWLS_SETTING(side), rows.columns, batch.axes, batch.members(), options);
}

}  // namespace fastwls::bindings
