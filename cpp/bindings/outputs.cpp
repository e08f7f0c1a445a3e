#include "bindings/outputs.hpp"

#include <pybind11/native_enum.h>

#include "bindings/bindings.hpp"

#define FASTWLS_OUTPUTS(X) \
  X(coef)                  \
  X(rank)                  \
  X(nobs)                  \
  X(error_bound)           \
  X(path)                  \
  X(residual_norm) X(exponent) X(roundoff) X(cov_factor) X(unit_stderr) X(residual) X(one_minus_leverage)

namespace fastwls::bindings {
namespace {

PyTypeObject* results_type;

py::object value_of(const py::object& array) { return array ? array : py::none(); }
template <class T>
py::object value_of(const PerMember<T>& numbers) {
  return numbers.value();
}

}  // namespace

// A struct sequence is made and read several times faster than a bound class, which tiny fits notice.
py::object Outputs::to_python() const {
  const auto record = py::reinterpret_steal<py::object>(PyStructSequence_New(results_type));
  if (!record) throw py::error_already_set();
  py::ssize_t position = 0;
#define FASTWLS_SET(name) PyStructSequence_SetItem(record.ptr(), position++, value_of(name).release().ptr());
  FASTWLS_OUTPUTS(FASTWLS_SET)
#undef FASTWLS_SET
  return record;
}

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
  if (detail != Detail::influence || rows >= columns) {
    cov_factor = make({columns, columns}, results.cov_factor);
    unit_stderr = make({columns}, results.unit_stderr);
  }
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

  static PyStructSequence_Field fields[] = {
#define FASTWLS_FIELD(name) {#name, nullptr},
      FASTWLS_OUTPUTS(FASTWLS_FIELD)
#undef FASTWLS_FIELD
          {}};
  static PyStructSequence_Desc description{"fastwls._core.Results", nullptr, fields, std::ssize(fields) - 1};
  results_type = PyStructSequence_NewType(&description);
  if (!results_type) throw py::error_already_set();
  module.attr("Results") = py::handle(reinterpret_cast<PyObject*>(results_type));
}

}  // namespace fastwls::bindings
