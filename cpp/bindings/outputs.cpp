#include "bindings/outputs.hpp"

#include <pybind11/native_enum.h>

#include "bindings/bindings.hpp"

namespace fastwls::bindings {

Outputs::Outputs(Shape batch, Index rows, Index columns, Detail detail, bool report) {
  const auto make = [&](std::initializer_list<Index> tail, double*& data) {
    Buffer<py::ssize_t> shape(static_cast<Index>(batch.size() + tail.size()), uninitialized);
    std::ranges::copy(tail, std::ranges::copy(batch, shape.begin()).out);
    return new_array<double>({shape.begin(), shape.end()}, data);
  };
  results.detail = detail;
  coef = make({columns}, results.coef);
  results.rank = rank.allocate(batch);
  results.nobs = nobs.allocate(batch);
  if (report) {
    results.error_bound = error_bound.allocate(batch);
    results.path = reinterpret_cast<Path*>(path.allocate(batch));
  }
  if (detail < Detail::norms) return;
  results.residual_norm = residual_norm.allocate(batch);
  results.exponent = exponent.allocate(batch);
  results.roundoff = roundoff.allocate(batch);
  if (detail < Detail::covariance) return;
  cov_factor = make({columns, columns}, results.cov_factor);
  unit_stderr = make({columns}, results.unit_stderr);
  if (detail < Detail::influence) return;
  residual = make({rows}, results.residual);
  one_minus_leverage = make({rows}, results.one_minus_leverage);
}

void bind_outputs(py::module_& module) {
  py::native_enum<Detail>(module, "Detail", "enum.IntEnum")
      .value("COEFFICIENTS", Detail::coefficients)
      .value("NORMS", Detail::norms)
      .value("COVARIANCE", Detail::covariance)
      .value("INFLUENCE", Detail::influence)
      .finalize();
  py::native_enum<Path> paths(module, "Path", "enum.IntEnum");
#define FASTWLS_VALUE(name) paths.value(#name, Path::name);
  FASTWLS_PATHS(FASTWLS_VALUE)
#undef FASTWLS_VALUE
  paths.finalize();

  py::class_<Outputs> type(module, "Results");
  const auto number = [&](const char* name, auto field) {
    type.def_property_readonly(name, [field](const Outputs& outputs) { return (outputs.*field).value(); });
  };
  const auto array = [&](const char* name, py::object Outputs::* field) {
    type.def_property_readonly(
        name, [field](const Outputs& outputs) { return outputs.*field ? outputs.*field : py::none(); });
  };
  array("coef", &Outputs::coef);
  number("rank", &Outputs::rank);
  number("nobs", &Outputs::nobs);
  number("error_bound", &Outputs::error_bound);
  number("path", &Outputs::path);
  number("residual_norm", &Outputs::residual_norm);
  number("exponent", &Outputs::exponent);
  number("roundoff", &Outputs::roundoff);
  array("cov_factor", &Outputs::cov_factor);
  array("unit_stderr", &Outputs::unit_stderr);
  array("residual", &Outputs::residual);
  array("one_minus_leverage", &Outputs::one_minus_leverage);
}

}  // namespace fastwls::bindings
