// A triangular factor as named fields, for storage and for travel between processes.
#include <pybind11/stl.h>

#include "bindings/outputs.hpp"
#include "factor/tsqr.hpp"
#include "rows/statistics.hpp"

namespace fastwls::bindings {
namespace {

// `exponents` says by what power of two each column of r was divided, and `root_exponent` the weights' roots.
Factor restore(Index count, double weight_sum, double weight_max, double weight_min, double log_weight_sum,
               const Doubles& sizes, const Doubles& r, const Doubles& squares,
               const std::vector<int>& exponents, int stored_root) {
  const Index width = sizes.size(), responses = squares.size(), columns = width - responses;
  if (r.ndim() != 2 || r.shape(0) != columns || r.shape(1) != width || std::ssize(exponents) != width)
    throw py::value_error("the parts of the factor differ in shape");
  Factor factor(columns, responses);
  double* sums = factor.tally();
  sums[tally::count] = static_cast<double>(count), sums[tally::log_weight_sum] = log_weight_sum;
  sums[tally::weight_max] = weight_max, sums[tally::weight_min] = weight_min;
  std::copy_n(sizes.data(), width, sums + tally::sizes);
  const auto change = [](int stored, int ours) { return std::clamp(stored, -4096, 4096) - ours; };
  const int root = change(stored_root, root_exponent(sums));
  sums[tally::weight_sum] = rescaled(weight_sum, 2 * root);
  for (Index j = 0; j < width; ++j) {
    const int shift = root + change(exponents[j], column_exponent(sums, j));
    for (Index i = 0; i < columns; ++i) factor.row(i)[j] = rescaled(r.at(i, j), shift);
    if (j >= columns) factor.squares()[j - columns] = rescaled(squares.data()[j - columns], 2 * shift);
  }
  return {columns, responses, factor.summary()};
}

py::dict fields_of(const Factor& factor) {
  using namespace py::literals;
  const double* sums = factor.tally();
  std::vector<int> exponents(factor.width());
  for (Index j = 0; j < factor.width(); ++j) exponents[j] = column_exponent(sums, j);
  return py::dict("count"_a = static_cast<Index>(factor.count()), "weight_sum"_a = sums[tally::weight_sum],
                  "weight_max"_a = sums[tally::weight_max], "weight_min"_a = sums[tally::weight_min],
                  "log_weight_sum"_a = sums[tally::log_weight_sum],
                  "sizes"_a = Doubles(factor.width(), sums + tally::sizes),
                  "r"_a = Doubles({factor.columns(), factor.width()}, factor.row(0)),
                  "squares"_a = Doubles(factor.responses(), factor.squares()), "exponents"_a = exponents,
                  "root_exponent"_a = root_exponent(sums));
}

}  // namespace

void bind_factors(py::module_& module) {
  using namespace py::literals;
  py::class_<Factor>(module, "Factor")
      .def(py::init(&restore), py::kw_only(), "count"_a, "weight_sum"_a, "weight_max"_a, "weight_min"_a,
           "log_weight_sum"_a, "sizes"_a, "r"_a, "squares"_a, "exponents"_a, "root_exponent"_a)
      .def("fields", fields_of)
      .def(py::pickle(&fields_of, [](const py::dict& fields) {
        return py::type::of<Factor>()(**fields).cast<Factor>();
      }));
}

}  // namespace fastwls::bindings
