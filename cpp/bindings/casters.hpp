// Buffers and matrices cross as copies in NumPy arrays.
#pragma once

#include <pybind11/numpy.h>

#include "support/buffer.hpp"

namespace pybind11::detail {

template <class T, fastwls::Index Local>
struct type_caster<fastwls::Buffer<T, Local>> {
  using Values = fastwls::Buffer<T, Local>;
  PYBIND11_TYPE_CASTER(Values, const_name("numpy.ndarray"));

  bool load(handle source, bool) {
    const auto values = array_t<T, array::c_style | array::forcecast>::ensure(source);
    if (!values || values.ndim() != 1) return false;
    value = Values(values.data(), values.size());
    return true;
  }
  static handle cast(const Values& values, return_value_policy, handle) {
    return array_t<T>(values.size(), values.data()).release();
  }
};

template <>
struct type_caster<fastwls::Matrix> {
  PYBIND11_TYPE_CASTER(fastwls::Matrix, const_name("numpy.ndarray"));

  bool load(handle source, bool) {
    const auto values = array_t<double, array::c_style | array::forcecast>::ensure(source);
    if (!values || values.ndim() != 2) return false;
    value = fastwls::Matrix(values.shape(0), values.shape(1), fastwls::uninitialized);
    std::copy_n(values.data(), values.size(), value.data());
    return true;
  }
  static handle cast(const fastwls::Matrix& matrix, return_value_policy, handle) {
    return array_t<double>({matrix.rows(), matrix.columns()}, matrix.data()).release();
  }
};

}  // namespace pybind11::detail
