// The arrays behind a Results, which Python sees as the class of that name.
#pragma once

#include "bindings/arrays.hpp"

namespace fastwls::bindings {

using Shape = std::span<const py::ssize_t>;

// One number for each member: an array, or with no batch axes a Python number. None if it was not asked for.
template <class T>
class PerMember {
 public:
  T* allocate(Shape batch) {
    is_scalar_ = batch.empty();
    T* data = &scalar_;
    if (!is_scalar_) array_ = new_array(batch, data);
    return data;
  }
  py::object value() const { return is_scalar_ ? py::cast(scalar_) : array_ ? array_ : py::none(); }

 private:
  py::object array_;
  T scalar_;
  bool is_scalar_ = false;
};

// Not movable, since `results` points into it.
struct Outputs {
  // `report` asks for each member's path and error bound.
  Outputs(Shape batch, Index rows, Index columns, Detail detail, bool report = false);
  Outputs(const Outputs&) = delete;

  py::object to_python() const;

  Results results{};
  PerMember<Index> rank, nobs, exponent;
  PerMember<double> error_bound, residual_norm, roundoff;
  PerMember<std::uint8_t> path;
  py::object coef, cov_factor, unit_stderr, residual, one_minus_leverage;
};

using OwnedOutputs = std::unique_ptr<Outputs>;

}  // namespace fastwls::bindings

template <>
class pybind11::detail::type_caster<fastwls::bindings::OwnedOutputs> {
 public:
  static constexpr auto name = const_name("Results");
  static handle cast(const fastwls::bindings::OwnedOutputs& outputs, return_value_policy, handle) {
    return (outputs ? outputs->to_python() : none()).release();
  }
};
