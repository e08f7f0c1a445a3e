// What fits need besides solving: labels, and whitening by a covariance.
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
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

// For a large array, whose copy would otherwise take longer than its fit does on every core.
void copy_bytes(const py::array& source, py::array& target) {
  const bool are_alike = (source.flags() & target.flags() & (py::array::c_style | py::array::f_style)) != 0;
  if (!are_alike || source.nbytes() != target.nbytes())
    throw py::value_error("expected contiguous arrays of one size and order");
  const char* from = static_cast<const char*>(source.data());
  char* to = static_cast<char*>(target.mutable_data());
  const Index bytes = source.nbytes(), piece = tuning::second_level_doubles * sizeof(double);
  const WithoutGil unlocked;
  parallel_for(ceil_div(bytes, piece), static_cast<double>(bytes), [&](Index i) {
    std::memcpy(to + i * piece, from + i * piece, std::min(piece, bytes - i * piece));
  });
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

}  // namespace

void bind_inference(py::module_& module) {
  py::class_<Numbering>(module, "Numbering")
      .def_readonly("codes", &Numbering::codes)
      .def_readonly("first", &Numbering::first);
  py::class_<Whitened>(module, "Whitened")
      .def_readonly("columns", &Whitened::columns)
      .def_readonly("sigma", &Whitened::sigma);
  module.def("copy_bytes", copy_bytes);
  module.def("number_labels", number_keys);
  module.def("whiten", whiten_columns);
}

}  // namespace fastwls::bindings
