// fastwls._core. python/fastwls/_core.pyi documents its functions.
#include <pybind11/stl.h>

#include <cstdlib>

#include "bindings/outputs.hpp"
#include "kernel/error_bound.hpp"
#include "lapack/library.hpp"
#include "support/errors.hpp"

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace fastwls;
  namespace py = pybind11;

  const py::module_ linalg = py::module_::import("numpy.linalg._umath_linalg");
  lapack::load(py::module_::import("os").attr("fsencode")(linalg.attr("__file__")).cast<std::string>(),
               py::getattr(linalg, "_ilp64", py::none()).cast<std::optional<bool>>());
  select_kernel(std::getenv("FASTWLS_ISA"));
  set_thread_limit(lapack::thread_count);
  bindings::initialize_arrays();

  py::register_local_exception<InvalidValue>(module, "InvalidValue", PyExc_ValueError);
  bindings::bind_factors(module);
  bindings::bind_inference(module);
  bindings::bind_shortcuts(module);
  bindings::bind_solving(module);
  bindings::bind_streaming(module);
  module.def("rank_tolerance", rank_tolerance_for);
  module.def("config", [] {
    return py::make_tuple(py::bytes(lapack::library().file), lapack::library().integer_bits, kernel->name,
                          lapack::thread_count());
  });
}
