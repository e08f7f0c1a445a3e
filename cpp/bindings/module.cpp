// fastwls._core. python/fastwls/_core.pyi documents it.
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "kernel/error_bound.hpp"
#include "lapack/library.hpp"
#include "support/errors.hpp"

PYBIND11_MODULE(_core, module, pybind11::mod_gil_not_used()) {
  using namespace fastwls;
  using namespace bindings;

  const py::module_ linalg = py::module_::import("numpy.linalg._umath_linalg");
  lapack::load(py::module_::import("os").attr("fsencode")(linalg.attr("__file__")).cast<std::string>(),
               py::getattr(linalg, "_ilp64", py::none()).cast<std::optional<bool>>());
  set_thread_limit(lapack::thread_count);
  note_main_thread();

  py::register_local_exception<InvalidValue>(module, "InvalidValue", PyExc_ValueError);
  py::register_local_exception_translator([](std::exception_ptr error) {
    try {
      if (error) std::rethrow_exception(error);
    } catch (const std::bad_alloc&) {
      py::set_error(
          PyExc_MemoryError,
          "there is not enough memory for this problem: p columns may need several p x p matrices of 8-byte "
          "numbers, and each member of a batch needs its own results");
    }
  });
  for (const auto bind :
       {bind_outputs, bind_factors, bind_passes, bind_inference, bind_sandwich, bind_absorbing, bind_plain,
        bind_solving, bind_windows, bind_kept, bind_streaming, bind_c_api, bind_numba})
    bind(module);
  module.def("check_sparse", [](py::handle design) { Design{design}; });
  module.def("rank_tolerance", rank_tolerance_for);
  module.def("thread_count", lapack::thread_count);
  module.attr("instruction_set") = kernel().name;
  module.attr("lapack_file") = py::bytes(lapack::library().file);
  module.attr("lapack_integer_bits") = lapack::library().integer_bits;
}
