// Python's and NumPy's plain numbers, and lists of them, as the entry points for hot loops read them.
#pragma once

#include "bindings/arrays.hpp"

namespace fastwls::bindings {

template <class T>
bool is_numpy_scalar(py::handle object) {
  static const py::handle type = py::dtype::of<T>().attr("type");
  return py::type::handle_of(object).is(type);
}

// Of a number that NumPy would store as float64 or int64. Subclasses may carry units, and are declined.
inline std::optional<double> element_value(py::handle object) {
  if (PyFloat_CheckExact(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyLong_CheckExact(object.ptr())) {
    int overflow;
    const long long value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    return overflow ? std::nullopt : std::optional(static_cast<double>(value));
  }
  if (is_numpy_scalar<double>(object) || is_numpy_scalar<std::int64_t>(object))
    return PyFloat_AsDouble(object.ptr());
  return {};
}

// Of an option, whose type has no bearing on that of the results.
inline std::optional<double> scalar_value(py::handle object) {
  if (const auto value = element_value(object)) return value;
  if (is_numpy_scalar<float>(object) || is_numpy_scalar<std::int32_t>(object))
    return PyFloat_AsDouble(object.ptr());
  return {};
}

// Empty unless it is exactly a list or a tuple.
inline std::span<PyObject*> items_of(py::handle object) {
  if (!PyList_CheckExact(object.ptr()) && !PyTuple_CheckExact(object.ptr())) return {};
  return {PySequence_Fast_ITEMS(object.ptr()),
          static_cast<std::size_t>(PySequence_Fast_GET_SIZE(object.ptr()))};
}

inline PyMethodDef fast_function(const char* name,
                                 PyObject* (*call)(PyObject*, PyObject* const*, Py_ssize_t)) {
  return {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call)), METH_FASTCALL, nullptr};
}

}  // namespace fastwls::bindings
