// Problems whose rows come in parts.
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"
#include "bindings/recent_rows.hpp"
#include "driver/stream.hpp"
#include "rows/views.hpp"

namespace fastwls::bindings {
namespace {

Stream from_rows(py::handle x, py::handle y, py::handle weights, bool drop_missing, double forget) {
  const Design design(x);
  const Rows rows = rows_with_responses(design, y, weights, true, drop_missing);
  const WithoutGil unlocked(rows);
  return forget == 1 ? Stream(rows) : Stream::with_decay(rows, forget);
}

Stream restore_stream(QrFactor factor, const std::optional<Vector>& origin,
                      std::optional<QrFactor> unweighted, std::optional<Decay> decay) {
  return {std::move(factor), origin.value_or(Vector()), std::move(unweighted), std::move(decay)};
}

void bind_decay(py::module_& module) {
  using namespace py::literals;
  py::class_<Decay>(module, "Decay")
      .def(py::init<double, double, double, double, double, Vector, QrFactor>(), py::kw_only(), "forget"_a,
           "span"_a, "idle"_a, "sum"_a, "square_sum"_a, "silence"_a, "squared"_a)
      .def_readonly("forget", &Decay::forget)
      .def_readonly("span", &Decay::span)
      .def_readonly("idle", &Decay::idle)
      .def_readonly("sum", &Decay::sum)
      .def_readonly("square_sum", &Decay::square_sum)
      .def_readonly("silence", &Decay::silence)
      .def_readonly("squared", &Decay::squared);
}

std::optional<Vector> origin_of(const Stream& stream) {
  return stream.origin().size() > 0 ? std::optional(stream.origin()) : std::nullopt;
}

Stream merged(Stream both, const Stream& other) {
  const QrFactor& factor = both.factor();
  const WithoutGil unlocked(rows_of(factor.row(0), factor.columns(), factor.columns(), 0));
  both.merge(other);
  return both;
}

struct StreamResults {
  py::object results;
  double error_bound;
  Matrix decayed_q;
};

StreamResults solve_stream(const Stream& stream, Detail detail, bool intercept, bool with_x, bool of_ones,
                           const std::optional<Vector>& ridge, const std::optional<Vector>& column_epsilon,
                           double response_epsilon, py::handle run_pass) {
  if (detail >= Detail::influence) throw py::value_error("a factor has no rows");
  const Index stored = stream.factor().columns() - 1, columns = intercept + (with_x ? stored : 0);
  const double* penalties = checked_ridge(ridge, columns);
  Precision precision{.response = response_epsilon};
  set_epsilon(precision, column_epsilon, stored);
  const RowSource::Remote remote = [&](std::shared_ptr<Pass> pass) {
    py::gil_scoped_acquire gil;
    return run_pass(pass).cast<Summary>();
  };
  const py::ssize_t responses = stream.factor().responses();
  auto outputs = std::make_unique<Outputs>(Shape(&responses, 1), 0, columns, detail);
  StreamReport report = [&] {
    const WithoutGil unlocked;
    return stream.solve({intercept, with_x, of_ones}, penalties, precision,
                        run_pass.is_none() ? nullptr : &remote, outputs->results);
  }();
  return {py::cast(std::move(outputs)), report.error_bound, std::move(report.decayed_q)};
}

}  // namespace

void bind_streaming(py::module_& module) {
  using namespace py::literals;
  bind_decay(module);
  py::class_<Stream>(module, "Stream")
      .def(py::init(&restore_stream))
      .def_static("from_rows", from_rows)
      .def_property_readonly("responses", [](const Stream& stream) { return stream.factor().responses(); })
      .def_property_readonly("log_weight_sum",
                             [](const Stream& stream) { return stream.factor().statistics.log_weight_sum; })
      .def("merged", merged)
      .def("with_response", &Stream::with_response)
      .def("without_weights", &Stream::without_weights)
      .def_property_readonly("factor", &Stream::factor)
      .def_property_readonly("origin", origin_of)
      .def_property_readonly("unweighted", &Stream::unweighted)
      .def_property_readonly("decay", &Stream::decay)
      .def("__reduce__", [](const Stream& stream) {
        return py::make_tuple(py::type::of<Stream>(), py::make_tuple(stream.factor(), origin_of(stream),
                                                                     stream.unweighted(), stream.decay()));
      });
  py::class_<StreamResults>(module, "StreamResults")
      .def_readonly("results", &StreamResults::results)
      .def_readonly("error_bound", &StreamResults::error_bound)
      .def_readonly("decayed_q", &StreamResults::decayed_q);
  module.def("solve_stream", solve_stream, "stream"_a, "detail"_a, py::kw_only(), "intercept"_a, "with_x"_a,
             "of_ones"_a, "ridge"_a, "column_epsilon"_a, "response_epsilon"_a, "run_pass"_a);
  bind_recent_rows(module);
}

}  // namespace fastwls::bindings
