// Rolling windows: their layout, and their solutions.
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"

namespace fastwls::bindings {
namespace {

template <class T>
using Column = py::array_t<T, py::array::c_style>;

template <class T>
const T* for_each_row(const Column<T>& values, Index rows) {
  if (values.ndim() != 1 || values.size() != rows) throw py::value_error("expected one value for each row");
  return values.data();
}

WindowLayout make_layout(Index rows, const std::optional<Column<Index>>& units, Index length,
                         double halflife) {
  return {rows, units ? for_each_row(*units, rows) : nullptr, length, halflife};
}

template <class Time>
std::optional<Index> set_times(WindowLayout& layout, const Column<Time>& times,
                               std::optional<Time> duration) {
  return layout.set_times<Time>({for_each_row(times, layout.rows()), duration});
}

py::tuple held(WindowLayout layout, const Column<bool>& is_present) {
  Column<double> idle(layout.rows());
  layout.hold_clock(for_each_row(is_present, layout.rows()), idle.mutable_data());
  return py::make_tuple(std::move(layout), idle);
}

Column<double> sum(const WindowLayout& layout, const Column<double>& values, double power) {
  Column<double> sums(layout.rows());
  layout.sum(for_each_row(values, layout.rows()), power, sums.mutable_data());
  return sums;
}

// For each row, the positions at which its window's rank starts and ends, the first being after the second if
// the row is in no unit; and the row at each position.
py::tuple extents(const WindowLayout& layout) {
  const Windows windows = layout.windows();
  Column<Index> starts(layout.rows()), ends(layout.rows()), rows(layout.rows());
  for (Index i = 0, unit = 0; i < layout.rows(); ++i) {
    while (unit < layout.units() && i == layout.first_of(unit + 1)) ++unit;
    const Index row = rows.mutable_data()[i] = row_at(windows, i);
    ends.mutable_data()[row] = i;
    starts.mutable_data()[row] =
        unit == layout.units()
            ? i + 1
            : first_within(windows, start_of(windows, layout.first_of(unit), i), i, tuning::ranked_halflives);
  }
  return py::make_tuple(starts, ends, rows);
}

double decay(const WindowLayout* layout, Index from, Index to) {
  if (std::min(from, to) < 0 || std::max(from, to) >= layout->rows())
    throw py::index_error("no such position");
  return std::exp2(-halflives_between(layout->windows(), from, to));
}

OwnedOutputs outputs_for(const Call& call, const WindowLayout& layout, Detail detail, bool report) {
  if (call.batch.axes.size() > 0 || call.rows.unwhitened.data || is_sparse(call.rows) ||
      call.rows.count != layout.rows())
    throw py::value_error("expected one dense problem, with the layout's rows");
  const py::ssize_t members = layout.rows();

  return std::make_unique<Outputs>(Shape(&members, 1), 1, call.rows.columns, detail, report);
}

OwnedOutputs solve_windows(py::handle x, py::handle y, py::handle weights, py::handle settings, Detail detail,
                           const WindowLayout& layout, bool report) {
  const Call call(x, y, weights, settings);
  auto outputs = outputs_for(call, layout, detail, report);
  const WithoutGil unlocked;
  solve_rolling(call.rows, layout, call.options, outputs->results, nullptr);
  return outputs;
}

py::tuple fill_windows(py::handle x, py::handle y, py::handle weights, py::handle settings,
                       const WindowLayout& layout, bool with_root) {
  const Call call(x, y, weights, settings);
  auto outputs = outputs_for(call, layout, with_root ? Detail::covariance : Detail::norms, false);
  outputs->results.detail = Detail::covariance;  // F is of no use without the root
  const Index n = layout.rows(), p = call.rows.columns;
  Column<double> spread({n, p}), root({with_root ? n : 0, p, p}), trace(n), leverage_sum(n);
  const WindowFilling filling{spread.mutable_data(), with_root ? root.mutable_data() : nullptr,
                              trace.mutable_data(), leverage_sum.mutable_data()};
  {
    const WithoutGil unlocked;
    solve_rolling(call.rows, layout, call.options, outputs->results, &filling);
  }
  return py::make_tuple(outputs->to_python(), spread, with_root ? py::object(root) : py::none(), trace,
                        leverage_sum);
}

}  // namespace

void bind_windows(py::module_& module) {
  using namespace py::literals;
  py::class_<WindowLayout>(module, "WindowLayout")
      .def(py::init(&make_layout), "rows"_a, "units"_a, "length"_a, "halflife"_a = 0.0)
      .def("set_times", set_times<Index>, "times"_a.noconvert(), "duration"_a)
      .def("set_times", set_times<double>, "times"_a.noconvert(), "duration"_a)
      .def("held", held, "is_present"_a)
      .def("sum", sum, "values"_a, "power"_a)
      .def("extents", extents)
      .def("decay", py::vectorize(decay), "start"_a, "end"_a)
      .def_property_readonly("longest", &WindowLayout::longest);
  module.def("solve_rolling", solve_windows, "X"_a, "y"_a, "weights"_a, "options"_a, "detail"_a, "layout"_a,
             "report"_a = false);
  module.def("fill_windows", fill_windows, "X"_a, "y"_a, "weights"_a, "options"_a, "layout"_a, "with_root"_a);
}

}  // namespace fastwls::bindings
