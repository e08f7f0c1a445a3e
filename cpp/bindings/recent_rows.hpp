// The rows that an Accumulator has had one at a time, and has yet to factor.
#pragma once

#include <pybind11/pybind11.h>

namespace fastwls::bindings {

void bind_recent_rows(pybind11::module_& module);

}  // namespace fastwls::bindings
