// The parts of the module, one to a file.
#pragma once

#include <pybind11/pybind11.h>

namespace fastwls::bindings {

void bind_outputs(pybind11::module_& module);
void bind_factors(pybind11::module_& module);
void bind_passes(pybind11::module_& module);
void bind_inference(pybind11::module_& module);
void bind_sandwich(pybind11::module_& module);
void bind_absorbing(pybind11::module_& module);
void bind_c_api(pybind11::module_& module);
void bind_numba(pybind11::module_& module);
void bind_plain(pybind11::module_& module);
void bind_solving(pybind11::module_& module);
void bind_windows(pybind11::module_& module);
void bind_kept(pybind11::module_& module);
void bind_streaming(pybind11::module_& module);

}  // namespace fastwls::bindings
