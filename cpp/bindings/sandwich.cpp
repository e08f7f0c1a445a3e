// Solves each member, and streams its rows into the filling of a sandwich covariance.
#include "stats/sandwich.hpp"

#include <pybind11/native_enum.h>
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"

namespace fastwls::bindings {
namespace {

struct Filling {
  py::object results, root, blind, rounding = py::none(), score_error, counts, repeated_row, has_fitted_row;
};

template <class T>
using Runs = std::optional<py::array_t<T, py::array::c_style>>;

template <class T>
RowValues<T> row_values(const Call& call, const Runs<T>& runs) {
  if (!runs) return {};
  const Index members = call.batch.members();
  if (runs->ndim() != 2 || runs->shape(1) != call.rows.count || runs->shape(0) == 0 ||
      members % runs->shape(0) != 0)
    throw py::value_error("expected values (m, n), where m divides the number of members");
  return {runs->data(), members / runs->shape(0)};
}

// The batch's axes, and then these.
std::vector<py::ssize_t> shape_of(const Call& call, std::initializer_list<py::ssize_t> tail) {
  const Shape batch = call.batch.shape();
  std::vector<py::ssize_t> shape(batch.begin(), batch.end());
  shape.insert(shape.end(), tail);
  return shape;
}

// Returns the results at Detail::covariance.
py::object solve_with(const Call& call, const Sandwiches& sandwiches, double* residual = nullptr,
                      double* one_minus_leverage = nullptr) {
  auto outputs = std::make_unique<Outputs>(call.batch.shape(), 0, call.rows.columns, Detail::covariance);
  Results results = outputs->results;
  results.detail = Detail::influence, results.sandwiches = &sandwiches;
  results.residual = residual, results.one_minus_leverage = one_minus_leverage;
  solve_members(call.rows, call.batch, call.options, results);
  return py::cast(std::move(outputs));
}

Filling sum_scores(py::handle x, py::handle y, py::handle weights, py::handle settings,
                   LeverageCorrection correction, bool frequency, double lags, const Runs<Index>& clusters,
                   const Runs<Index>& second_clusters, const Runs<Index>& units, const Runs<Index>& times,
                   const Runs<double>& absorbed_leverage) {
  const Call call(x, y, weights, settings);
  const Index p = call.rows.columns;
  if (!(lags >= 0 && std::isfinite(lags) && lags == std::floor(lags)))
    throw py::value_error("expected a whole number of lags");
  if (clusters ? lags > 0 || units || times : second_clusters.has_value())
    throw py::value_error("expected clusters, or else lags, units and times");
  Sandwiches sandwiches{};
  sandwiches.correction = correction, sandwiches.frequency = frequency, sandwiches.lags = lags;
  sandwiches.clusters = row_values(call, clusters),
  sandwiches.second_clusters = row_values(call, second_clusters);
  sandwiches.units = row_values(call, units), sandwiches.times = row_values(call, times);
  sandwiches.absorbed_leverage = row_values(call, absorbed_leverage);

  const Shape batch = call.batch.shape();
  const auto squares = shape_of(call, {p, p});
  Filling filling;
  filling.root = new_array(shape_of(call, {sandwiches.fillings(), p, p}), sandwiches.root);
  filling.blind = new_array(squares, sandwiches.blind);
  if (call.rows.precision.response > double_epsilon)
    filling.rounding = new_array(squares, sandwiches.rounding);
  filling.score_error = new_array(batch, sandwiches.score_error);
  filling.counts = new_array(shape_of(call, {most_fillings}), sandwiches.counts);
  filling.repeated_row = new_array(batch, sandwiches.repeated_row);
  filling.has_fitted_row = new_array(batch, sandwiches.has_fitted_row);

  filling.results = solve_with(call, sandwiches);
  return filling;
}

struct Smoothing {
  py::object results, root, residual, leverage, one_minus_leverage, trace, residual_trace;
};

Smoothing describe_smoother(py::handle x, py::handle y, py::handle weights, py::handle settings) {
  const Call call(x, y, weights, settings);
  const auto rows = shape_of(call, {call.rows.count});
  Sandwiches sandwiches{};
  double *residual, *one_minus_leverage;
  Smoothing smoothing;
  smoothing.root = new_array(shape_of(call, {call.rows.columns, call.rows.columns}), sandwiches.root);
  smoothing.residual = new_array(rows, residual);
  smoothing.leverage = new_array(rows, sandwiches.leverage);
  smoothing.one_minus_leverage = new_array(rows, one_minus_leverage);
  smoothing.trace = new_array(call.batch.shape(), sandwiches.trace);
  smoothing.residual_trace = new_array(call.batch.shape(), sandwiches.residual_trace);
  smoothing.results = solve_with(call, sandwiches, residual, one_minus_leverage);
  return smoothing;
}

}  // namespace

void bind_sandwich(py::module_& module) {
  using namespace py::literals;
  py::native_enum<LeverageCorrection>(module, "LeverageCorrection", "enum.Enum")
      .value("NONE", LeverageCorrection::none)
      .value("ROOT", LeverageCorrection::root)
      .value("FULL", LeverageCorrection::full)
      .finalize();
  py::class_<Filling>(module, "Filling")
      .def_readonly("results", &Filling::results)
      .def_readonly("root", &Filling::root)
      .def_readonly("blind", &Filling::blind)
      .def_readonly("rounding", &Filling::rounding)
      .def_readonly("score_error", &Filling::score_error)
      .def_readonly("counts", &Filling::counts)
      .def_readonly("repeated_row", &Filling::repeated_row)
      .def_readonly("has_fitted_row", &Filling::has_fitted_row);
  py::class_<Smoothing>(module, "Smoothing")
      .def_readonly("results", &Smoothing::results)
      .def_readonly("root", &Smoothing::root)
      .def_readonly("residual", &Smoothing::residual)
      .def_readonly("leverage", &Smoothing::leverage)
      .def_readonly("trace", &Smoothing::trace)
      .def_readonly("residual_trace", &Smoothing::residual_trace)
      .def_readonly("one_minus_leverage", &Smoothing::one_minus_leverage);
  module.def("describe_smoother", describe_smoother, "X"_a, "y"_a, "weights"_a, "options"_a);
  module.def("sum_scores", sum_scores, "X"_a, "y"_a, "weights"_a, "options"_a, "correction"_a, "frequency"_a,
             "lags"_a, "clusters"_a, "second_clusters"_a = py::none(), "units"_a = py::none(),
             "times"_a = py::none(), "absorbed_leverage"_a = py::none());
}

}  // namespace fastwls::bindings
