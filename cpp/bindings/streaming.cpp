// Problems whose rows come in parts.
#include <pybind11/stl.h>

#include "bindings/outputs.hpp"
#include "driver/stream.hpp"

namespace fastwls::bindings {
namespace {

Summary summary_of(const Doubles& values) { return {values.data(), values.size()}; }

template <class Values>
Doubles array_of(const Values& values) {
  return Doubles(values.size(), values.data());
}

// x is (n, p) and y is (k, n).
Rows part_of(py::handle x_object, py::handle y_object, py::handle weights_object, bool intercept,
             bool drop_missing) {
  const Argument x = argument(x_object), y = argument(y_object), weights = argument(weights_object);
  auto rows = try_rows(x, y, weights, intercept);
  if (!rows || x.ndim != 2 || y.ndim != 2 || weights.ndim > 1)
    throw py::value_error("expected X (n, p), y (k, n) and weights (n)");
  rows->responses = y.size(2);
  rows->y.column_stride = y.stride(2);
  rows->drop_missing = drop_missing;
  return *rows;
}

Stream fold(py::handle x, py::handle y, py::handle weights, bool drop_missing) {
  const Rows rows = part_of(x, y, weights, true, drop_missing);
  const WithoutGil unlocked(rows);
  return Stream(rows);
}

Stream restore_stream(Factor factor, const std::optional<Doubles>& origin, std::optional<Factor> unweighted) {
  return {std::move(factor), origin ? Vector(origin->data(), origin->size()) : Vector(),
          std::move(unweighted)};
}

std::optional<Doubles> origin_of(const Stream& stream) {
  return stream.origin().size() > 0 ? std::optional(array_of(stream.origin())) : std::nullopt;
}

Stream merged(Stream both, const Stream& other) {
  const Factor& factor = both.factor();
  const WithoutGil unlocked(rows_of(factor.row(0), factor.columns(), factor.columns(), 0));
  both.merge(other);
  return both;
}

py::tuple solve_stream(const Stream& stream, bool intercept, bool with_x, bool of_ones, int detail,
                       py::handle ridge, py::handle epsilon, double response_epsilon, py::handle run_pass) {
  if (detail >= influence) throw py::value_error("a factor has no rows");
  const Index stored = stream.factor().columns() - 1, columns = intercept + (with_x ? stored : 0);
  std::optional<Doubles> kept_ridge, kept_epsilon;
  const double* penalties = ridge_of(ridge, columns, kept_ridge);
  Precision precision{.response = response_epsilon};
  read_epsilon(epsilon, stored, kept_epsilon, precision);
  const RowSource::Remote remote = [&](const Request& request) {
    py::gil_scoped_acquire gil;
    return summary_of(run_pass(Request(request)).cast<Doubles>());
  };
  const py::ssize_t responses = stream.factor().responses();
  Outputs outputs(std::span(&responses, 1), 0, columns, detail);
  double uncertainty;
  {
    const WithoutGil unlocked;
    uncertainty = stream.solve({intercept, with_x, of_ones}, penalties, precision,
                               run_pass.is_none() ? nullptr : &remote, outputs.results);
  }
  return py::make_tuple(outputs.finish(), uncertainty);
}

Doubles scan_part(const Request& request, py::handle x, py::handle y, py::handle weights, bool intercept,
                  bool drop_missing) {
  const Rows rows = part_of(x, y, weights, intercept, drop_missing);
  if (rows.columns != request.columns || rows.responses != request.responses)
    throw py::value_error("the rows do not match the request");
  return array_of([&] {
    const WithoutGil unlocked;
    return scan(rows, request);
  }());
}

Doubles merge_parts(const Request& request, const Doubles& first, const Doubles& second) {
  Summary both = summary_of(first);
  merge_summaries(request, both, summary_of(second));
  return array_of(both);
}

py::tuple save(const Request& request) {
  const Matrix& arguments = request.arguments;
  return py::make_tuple(static_cast<int>(request.pass), request.columns, request.responses,
                        array_of(request.tally),
                        Doubles({arguments.rows(), arguments.columns()}, arguments.data()));
}

Request restore(const std::tuple<int, Index, Index, Doubles, Doubles>& state) {
  const auto& [pass, columns, responses, sums, values] = state;
  Matrix arguments(values.shape(0), values.shape(1), uninitialized);
  std::copy_n(values.data(), arguments.rows() * arguments.columns(), arguments.data());
  return {static_cast<Pass>(pass), columns, responses, Vector(sums.data(), sums.size()),
          std::move(arguments)};
}

}  // namespace

void bind_streaming(py::module_& module) {
  py::class_<Request>(module, "Request")
      .def("scan", scan_part)
      .def("merge", merge_parts)
      .def(py::pickle(&save, [](const py::tuple& state) {
        return restore(state.cast<std::tuple<int, Index, Index, Doubles, Doubles>>());
      }));
  py::class_<Stream>(module, "Stream")
      .def(py::init(&restore_stream))
      .def_static("fold", fold)
      .def_property_readonly("responses", [](const Stream& stream) { return stream.factor().responses(); })
      .def_property_readonly(
          "log_weight_sum",
          [](const Stream& stream) { return stream.factor().tally()[tally::log_weight_sum]; })
      .def("merged", merged)
      .def("with_response", &Stream::with_response)
      .def("without_weights", &Stream::without_weights)
      .def("solve", solve_stream)
      .def_property_readonly("factor", &Stream::factor)
      .def_property_readonly("origin", origin_of)
      .def_property_readonly("unweighted", &Stream::unweighted)
      .def("__reduce__", [](const Stream& stream) {
        return py::make_tuple(py::type::of<Stream>(),
                              py::make_tuple(stream.factor(), origin_of(stream), stream.unweighted()));
      });
}

}  // namespace fastwls::bindings
