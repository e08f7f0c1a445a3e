// What fits need besides solving: labels, sums of scores, and whitening by a covariance.
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "factor/tsqr.hpp"
#include "rows/views.hpp"
#include "stats/labels.hpp"
#include "stats/whitening.hpp"

namespace fastwls::bindings {
namespace {

struct Numbering {
  py::object codes, first;
};

Numbering number_keys(const py::array_t<std::uint64_t, py::array::c_style>& keys) {
  if (keys.ndim() != 2) throw py::value_error("expected one row of words for each label");
  Index* numbers;
  py::object codes = new_vector(keys.shape(0), numbers);
  std::vector<Index> first;
  {
    const WithoutGil unlocked;
    first = number_labels(keys.data(), keys.shape(0), keys.shape(1), numbers);
  }
  return {codes, py::array_t<Index>(std::ssize(first), first.data())};
}

struct Whitened {
  Matrix columns;
  Vector sigma;
};

std::optional<Whitened> whiten_columns(Matrix covariance, Matrix columns) {
  if (covariance.rows() != covariance.columns() || columns.columns() != covariance.rows())
    throw py::value_error("expected an (n, n) covariance and (m, n) columns");
  const WithoutGil unlocked;
  auto sigma = whiten(std::move(covariance), columns);
  if (!sigma) return {};
  return Whitened{std::move(columns), std::move(*sigma)};
}

py::object sum_labelled(const Doubles& values, const Doubles& factors,
                        const py::array_t<Index, py::array::c_style>& codes, py::ssize_t labels) {
  const auto fits = [&](const py::array& other) {
    return other.ndim() == 2 && other.shape(0) == values.shape(0) && other.shape(1) == values.shape(2);
  };
  if (values.ndim() != 3 || !fits(factors) || !fits(codes))
    throw py::value_error("expected values (m, p, n), and factors and codes (m, n)");
  const py::ssize_t shape[] = {values.shape(0), values.shape(1), labels};
  double* data;
  py::object sums = new_array(shape, data);
  {
    const WithoutGil unlocked;
    sum_by_label({shape[0], shape[1], values.shape(2), labels, values.data(), factors.data(), codes.data()},
                 data);
  }
  return sums;
}

py::object triangles(const Doubles& values, py::handle weights_object) {
  const Argument weights = argument(weights_object);
  if (values.ndim() != 3 || (weights.ndim > 0 && (weights.ndim != 2 || weights.size(2) != values.shape(0) ||
                                                  weights.size(1) != values.shape(2)))) {
    throw py::value_error("expected values (m, p, n), and weights (m, n) or None");
  }
  const py::ssize_t members = values.shape(0), p = values.shape(1), n = values.shape(2),
                    shape[] = {members, p, p};
  const double* first = values.data();
  double* r;
  py::object all = new_array(shape, r);
  {
    const WithoutGil unlocked;
    parallel_for(members, factors_with_lapack(p, false) ? 0 : static_cast<double>(values.size() * (p + 12)),
                 [&](Index m) {
                   Rows rows = columns_of(first + m * p * n, p, n, n);
                   rows.weights = {weights.data + m * weights.stride(2), weights.stride(1), 0,
                                   weights.element};
                   tsqr(rows, {}).write_unscaled(r + m * p * p);
                 });
  }
  return all;
}

}  // namespace

void bind_inference(py::module_& module) {
  py::class_<Numbering>(module, "Numbering")
      .def_readonly("codes", &Numbering::codes)
      .def_readonly("first", &Numbering::first);
  py::class_<Whitened>(module, "Whitened")
      .def_readonly("columns", &Whitened::columns)
      .def_readonly("sigma", &Whitened::sigma);
  module.def("number_labels", number_keys);
  module.def("sum_by_label", sum_labelled);
  module.def("triangles", triangles);
  module.def("whiten", whiten_columns);
}

}  // namespace fastwls::bindings
