// The arrays behind a Results.
#pragma once

#include "bindings/arrays.hpp"

namespace fastwls::bindings {

// Each level includes those before it. The Python layer's Detail mirrors this.
enum Detail : int { coefficients, norms, covariance, influence, basis };

class Outputs {
 public:
  // With no batch axes, the per-member numbers come back as Python numbers.
  Outputs(std::span<const py::ssize_t> batch, Index rows, Index columns, int detail)
      : is_scalar_(batch.empty()) {
    results.coef = make<double>(0, batch, {columns});
    results.rank = make<Index>(1, batch, {});
    results.nobs = make<Index>(2, batch, {});
    if (detail < norms) return;
    results.residual_norm = make<double>(3, batch, {});
    results.exponent = make<Index>(4, batch, {});
    results.roundoff = make<double>(5, batch, {});
    if (detail < covariance) return;
    results.cov_factor = make<double>(6, batch, {columns, columns});
    results.unit_stderr = make<double>(7, batch, {columns});
    if (detail < influence) return;
    results.residual = make<double>(8, batch, {rows});
    results.one_minus_leverage = make<double>(9, batch, {rows});
    if (detail < basis) return;
    results.basis = make<double>(10, batch, {columns, rows});
    results.score_error = make<double>(11, batch, {});
  }
  Outputs(const Outputs&) = delete;

  // In the order of Results, with None for what was not asked for.
  py::tuple finish() {
    if (is_scalar_) {
      arrays_[1] = py::int_(*results.rank), arrays_[2] = py::int_(*results.nobs);
      if (results.residual_norm)
        arrays_[3] = py::float_(*results.residual_norm), arrays_[4] = py::int_(*results.exponent);
      if (results.residual_norm) arrays_[5] = py::float_(*results.roundoff);
      if (results.basis) arrays_[11] = py::float_(*results.score_error);
    }
    py::tuple all(fields);
    for (std::size_t i = 0; i < fields; ++i) all[i] = arrays_[i] ? std::move(arrays_[i]) : py::none();
    return all;
  }

  Results results{};

 private:
  static constexpr std::size_t fields = 12;

  template <class T>
  T* make(int field, std::span<const py::ssize_t> batch, std::initializer_list<Index> tail) {
    if (batch.empty() && tail.size() == 0) return reinterpret_cast<T*>(&scalars_[field]);
    Buffer<py::ssize_t> shape(static_cast<Index>(batch.size() + tail.size()), uninitialized);
    std::ranges::copy(tail, std::ranges::copy(batch, shape.begin()).out);
    T* data;
    arrays_[field] = new_array<T>({shape.begin(), shape.end()}, data);
    return data;
  }

  const bool is_scalar_;
  union {
    Index integer;
    double real;
  } scalars_[fields];
  py::object arrays_[fields];
};

// Null for None.
inline const double* ridge_of(py::handle ridge, Index columns, std::optional<Doubles>& keep) {
  if (ridge.is_none()) return nullptr;
  const double* values = keep.emplace(py::reinterpret_borrow<py::object>(ridge)).data();
  if (keep->size() != columns || !std::all_of(values, values + columns, [](double value) {
        return value >= 0 && std::isfinite(value);
      })) {
    throw py::value_error("ridge must hold one finite, non-negative value for each column");
  }
  return values;
}

// Gives `precision` an epsilon for each of X's columns, unless `epsilon` is None.
inline void read_epsilon(py::handle epsilon, Index columns, std::optional<Doubles>& keep,
                         Precision& precision) {
  if (epsilon.is_none() || columns == 0) return;
  const double* values = precision.columns = keep.emplace(py::reinterpret_borrow<py::object>(epsilon)).data();
  if (keep->size() != columns ||
      !std::all_of(values, values + columns, [](double value) { return value > 0 && value < 0.5; }))
    throw py::value_error("epsilon must hold one small, positive value for each column");
  precision.design = *std::max_element(values, values + columns);
}

void bind_factors(py::module_& module);
void bind_inference(py::module_& module);
void bind_shortcuts(py::module_& module);
void bind_solving(py::module_& module);
void bind_streaming(py::module_& module);

}  // namespace fastwls::bindings
