// Problems whose rows are all in memory.
#include <pybind11/stl.h>

#include "bindings/outputs.hpp"
#include "driver/batch.hpp"

namespace fastwls::bindings {
namespace {

// The Python layer's Method.
struct Method {
  bool sigma, intercept, drop_missing, lapack;
  std::optional<double> rcond;
  Index min_rows;
  bool stored_intercept;
  py::object epsilon = py::none(), unwhitened = py::none();
};

// One call's arguments, checked.
struct Call {
  Call(py::handle x_object, py::handle y_object, py::handle weights_object, const Method& method)
      : x(argument(x_object)),
        y(argument(y_object)),
        weights(argument(weights_object)),
        cutoff{.rcond = method.rcond} {
    const auto found = try_rows(x, y, weights, method.intercept);
    if (!found) throw py::value_error("expected X (..., n, p), y (..., n) and weights (..., n)");
    rows = *found;
    rows.sigma = method.sigma;
    rows.drop_missing = method.drop_missing;
    read_epsilon(method.epsilon, x.size(1), epsilon, rows.precision);
    Argument given = argument(method.unwhitened);
    if (!method.unwhitened.is_none()) {
      if (!std::equal(x.shape, x.shape + x.ndim, given.shape, given.shape + given.ndim))
        throw py::value_error("the unwhitened design must have X's shape");
      rows.unwhitened = {given.data, given.stride(2), given.stride(1), given.element};
    }
    options = {.cutoff = method.rcond ? &cutoff : nullptr,
               .lapack = method.lapack,
               .stored_intercept = method.stored_intercept,
               .min_rows = std::max<Index>(1, method.min_rows)};

    for (Index back = std::max({x.ndim - 2, y.ndim - 1, weights.ndim - 1}); back > 0; --back) {
      Index size = 1;
      for (const Index length : {x.size(back + 2), y.size(back + 1), weights.size(back + 1)}) {
        if (length != 1 && size != 1 && length != size)
          throw py::value_error("the leading axes do not broadcast");
        if (length != 1) size = length;
      }
      axes.push_back({size, x.stride(back + 2), y.stride(back + 1), weights.stride(back + 1),
                      given.stride(back + 2), x.size(back + 2) == 1 && weights.size(back + 1) == 1});
      batch.push_back(size);
    }
  }
  Call(const Call&) = delete;

  void require_one_problem(int detail) const {
    if (!axes.empty() || detail >= influence || rows.unwhitened.data)
      throw py::value_error("expected one problem, and no per-row detail");
  }

  py::tuple solve_all(int detail) const {
    Outputs outputs(batch, rows.count, rows.columns, detail);
    if (axes.empty()) {
      const WithoutGil unlocked(rows);
      solve(rows, options, {outputs.results, 0, 1});
    } else {
      const WithoutGil unlocked;
      solve_batch(rows, axes, options, outputs.results);
    }
    return outputs.finish();
  }

  Argument x, y, weights;
  std::optional<Doubles> epsilon;
  Cutoff cutoff;
  Rows rows;
  SolveOptions options;
  std::vector<Axis> axes;
  std::vector<py::ssize_t> batch;
};

Method method_of(const py::tuple& fields) {
  return {fields[0].cast<bool>(),
          fields[1].cast<bool>(),
          fields[2].cast<bool>(),
          fields[3].cast<bool>(),
          fields[4].cast<std::optional<double>>(),
          fields[5].cast<Index>(),
          fields[6].cast<bool>(),
          fields[7],
          fields[8]};
}

py::tuple solve_stack(py::handle x, py::handle y, py::handle weights, const py::tuple& method, int detail,
                      py::handle ridge) {
  Call call(x, y, weights, method_of(method));
  std::optional<Doubles> penalties;
  call.options.ridge = ridge_of(ridge, call.rows.columns, penalties);
  if (call.options.ridge && detail > coefficients) throw py::value_error("a ridge gives coefficients only");
  return call.solve_all(detail);
}

py::tuple solve_like_numpy(py::handle x, py::handle y, py::handle weights, std::optional<double> rcond,
                           bool unit_columns, bool embedded, int detail) {
  Call call(x, y, weights, {false, false, false, false, rcond, 1, false});

  call.cutoff.unit_columns = unit_columns;
  call.cutoff.evidence = {.responses = std::max<Index>(1, call.y.size(2)), .embedded = embedded};
  call.options.cutoff = &call.cutoff;
  const Index side = std::min(call.rows.count, call.rows.columns);
  py::object singular = new_vector(side, call.cutoff.singular);
  std::fill_n(call.cutoff.singular, side, 0.0);
  const py::tuple results = call.solve_all(detail);
  return py::make_tuple(results, singular, call.cutoff.evidence.cut_tiny_column);
}

py::tuple solve_by_group(py::handle x, py::handle y, py::handle weights, const py::tuple& method, int detail,
                         const py::array_t<Index, py::array::c_style>& group, py::ssize_t groups) {
  const Call call(x, y, weights, method_of(method));
  call.require_one_problem(detail);
  if (group.size() != call.rows.count) throw py::value_error("expected one group number for each row");
  Outputs outputs(std::span(&groups, 1), 0, call.rows.columns, detail);
  {
    const WithoutGil unlocked;
    solve_groups(call.rows, group.data(), groups, call.options, outputs.results);
  }
  return outputs.finish();
}

py::tuple solve_by_window(py::handle x, py::handle y, py::handle weights, const py::tuple& method, int detail,
                          Index window) {
  const Call call(x, y, weights, method_of(method));
  call.require_one_problem(detail);
  if (window < 1) throw py::value_error("window must be at least 1");
  const py::ssize_t count = call.rows.count;
  Outputs outputs(std::span(&count, 1), 0, call.rows.columns, detail);
  {
    const WithoutGil unlocked;
    solve_rolling(call.rows, window, call.options, outputs.results);
  }
  return outputs.finish();
}

}  // namespace

void bind_solving(py::module_& module) {
  module.def("solve", solve_stack);
  module.def("solve_like_numpy", solve_like_numpy);
  module.def("solve_groups", solve_by_group);
  module.def("solve_rolling", solve_by_window);
}

}  // namespace fastwls::bindings
