// Problems whose rows are all in memory.
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"

namespace fastwls::bindings {
namespace {

OwnedOutputs solve_call(const Call& call, Detail detail, bool report) {
  auto outputs =
      std::make_unique<Outputs>(call.batch.shape(), call.rows.count, call.rows.columns, detail, report);
  solve_members(call.rows, call.batch, call.options, outputs->results);
  return outputs;
}

OwnedOutputs solve(py::handle x, py::handle y, py::handle weights, py::handle settings, Detail detail,
                   bool report, py::handle rows) {
  return solve_call(Call(x, y, weights, settings, rows), detail, report);
}

struct NumPyResults {
  py::object results, singular;
  bool cut_tiny_column;
};

NumPyResults solve_like_numpy(py::handle x, py::handle y, py::handle weights, py::handle settings,
                              Detail detail, bool unit_columns, bool embedded) {
  Call call(x, y, weights, settings);
  call.cutoff.unit_columns = unit_columns;
  call.cutoff.evidence = {.responses = std::max<Index>(1, argument(y).size(2)), .embedded = embedded};
  call.options.cutoff = &call.cutoff;
  const Index side = std::min(call.rows.count, call.rows.columns);
  py::object singular = new_vector(side, call.cutoff.singular);
  std::fill_n(call.cutoff.singular, side, 0.0);
  py::object results = py::cast(solve_call(call, detail, false));
  return {results, singular, call.cutoff.evidence.cut_tiny_column};
}

OwnedOutputs solve_by_group(py::handle x, py::handle y, py::handle weights, py::handle settings,
                            Detail detail, const py::array_t<Index, py::array::c_style>& codes,
                            py::ssize_t groups, bool report) {
  const Call call(x, y, weights, settings);
  if (codes.size() != call.rows.count) throw py::value_error("expected one group number for each row");
  if (call.batch.axes.size() > 0 || detail > Detail::covariance || call.rows.unwhitened.data)
    throw py::value_error("expected one problem, and less detail");
  auto outputs = std::make_unique<Outputs>(Shape(&groups, 1), 1, call.rows.columns, detail, report);
  const WithoutGil unlocked;
  solve_groups(call.rows, codes.data(), groups, call.options, outputs->results);
  return outputs;
}

}  // namespace

void bind_solving(py::module_& module) {
  using namespace py::literals;
  py::class_<NumPyResults>(module, "NumPyResults")
      .def_readonly("results", &NumPyResults::results)
      .def_readonly("singular", &NumPyResults::singular)
      .def_readonly("cut_tiny_column", &NumPyResults::cut_tiny_column);
  const auto define = [&](const char* name, auto function, auto... more) {
    module.def(name, function, "X"_a, "y"_a, "weights"_a, "options"_a, "detail"_a, more...);
  };
  define("solve", solve, "report"_a = false, "rows"_a = py::none());
  define("solve_like_numpy", solve_like_numpy, "unit_columns"_a, "embedded"_a);
  define("solve_groups", solve_by_group, "codes"_a, "groups"_a, "report"_a = false);
}

}  // namespace fastwls::bindings
