// A triangular factor as named fields, for storage and for travel between processes.
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "factor/qr_factor.hpp"

namespace fastwls::bindings {
namespace {

// `exponents` says by what power of two each column of r was divided, and `root_exponent` the weights' roots.
QrFactor restore(Index count, double weight_sum, double weight_max, double weight_min, double log_weight_sum,
                 const Vector& sizes, const Matrix& r, const Vector& squares,
                 const std::vector<int>& exponents, int root_exponent) {
  const Index width = sizes.size(), responses = squares.size(), columns = width - responses;
  if (r.rows() != columns || r.columns() != width || std::ssize(exponents) != width)
    throw py::value_error("the parts of the factor differ in shape");
  QrFactor factor(columns, responses);
  RowStatistics& rows = factor.statistics;
  rows.count = static_cast<double>(count), rows.log_weight_sum = log_weight_sum;
  rows.weight_max = weight_max, rows.weight_min = weight_min, rows.sizes = sizes;
  constexpr int beyond_doubles = 4096;  // the clamp keeps the sums of exponents from overflowing
  const auto change = [&](int stored, int ours) {
    return std::clamp(stored, -beyond_doubles, +beyond_doubles) - ours;
  };
  const int root = change(root_exponent, rows.root_exponent());
  rows.weight_sum = rescaled(weight_sum, 2 * root);
  for (Index j = 0; j < width; ++j) {
    const int exponent = root + change(exponents[j], rows.column_exponent(j));
    for (Index i = 0; i < columns; ++i) factor.row(i)[j] = rescaled(r[i][j], exponent);
    if (j >= columns) factor.squares()[j - columns] = rescaled(squares[j - columns], 2 * exponent);
  }
  factor.validate();
  return factor;
}

py::dict fields_of(const QrFactor& factor) {
  using namespace py::literals;
  const RowStatistics& rows = factor.statistics;
  std::vector<int> exponents(factor.width());
  for (Index j = 0; j < factor.width(); ++j) exponents[j] = rows.column_exponent(j);
  return py::dict("count"_a = rows.nobs(), "weight_sum"_a = rows.weight_sum, "weight_max"_a = rows.weight_max,
                  "weight_min"_a = rows.weight_min, "log_weight_sum"_a = rows.log_weight_sum,
                  "sizes"_a = rows.sizes, "r"_a = Doubles({factor.columns(), factor.width()}, factor.row(0)),
                  "squares"_a = Doubles(factor.responses(), factor.squares()), "exponents"_a = exponents,
                  "root_exponent"_a = rows.root_exponent());
}

}  // namespace

void bind_factors(py::module_& module) {
  using namespace py::literals;
  py::class_<QrFactor>(module, "Factor")
      .def(py::init(&restore), py::kw_only(), "count"_a, "weight_sum"_a, "weight_max"_a, "weight_min"_a,
           "log_weight_sum"_a, "sizes"_a, "r"_a, "squares"_a, "exponents"_a, "root_exponent"_a)
      .def("fields", fields_of)
      .def(py::pickle(&fields_of, [](const py::dict& fields) {
        return py::type::of<QrFactor>()(**fields).cast<QrFactor>();
      }));
}

}  // namespace fastwls::bindings
