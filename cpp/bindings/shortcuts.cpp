// Entry points for hot loops: one problem in plain arrays, with no options. Each declines anything else, and
// the Python layer then coerces or explains.
#include <pybind11/stl.h>

#include "bindings/outputs.hpp"
#include "driver/responses.hpp"
#include "support/errors.hpp"

namespace fastwls::bindings {
namespace {

struct Plain {
  Rows rows;
  bool is_float32;
};

std::optional<Plain> plain_problem(py::handle x_object, py::handle y_object, py::handle weights_object,
                                   bool intercept = false, Index y_dimensions = 1) {
  const auto x = try_argument(x_object), weights = try_weights(weights_object);
  auto y = try_argument(y_object);
  if (!x || !y || !weights || x->ndim != 2 || y->ndim > y_dimensions || weights->ndim > 1) return {};
  const Index responses = y->ndim == 2 ? y->size(1) : 1, step = y->stride(1);
  if (y->ndim == 2) y->ndim = 1;  // its first column
  auto rows = try_rows(*x, *y, *weights, intercept);
  if (!rows) return {};
  rows->responses = responses, rows->y.column_stride = step;
  return Plain{*rows, x->is_float32() && y->is_float32()};
}

// Returns false at an invalid value.
bool try_solve(const Rows& rows, const SolveOptions& options, const Results& results) {
  try {
    const WithoutGil unlocked(rows);
    solve_responses(rows, options, {results, 0, 1});
    return true;
  } catch (const InvalidValue&) {
    return false;
  }
}

// An array in C order whose element i is value(i).
template <class Value>
py::object filled(std::span<const py::ssize_t> shape, bool is_float32, const Value& value) {
  const auto fill = [&](auto* data) {
    py::object array = new_array(shape, data);
    for (Index i = 0, size = shape[0] * (shape.size() == 2 ? shape[1] : 1); i < size; ++i) data[i] = value(i);
    return array;
  };
  return is_float32 ? fill(static_cast<float*>(nullptr)) : fill(static_cast<double*>(nullptr));
}

// Set once by wrap_solve, and never released.
py::handle general_solve, report_rank;

py::object solve_plain(py::handle x, py::handle y, py::handle weights, bool sigma) {
  auto problem = plain_problem(x, y, weights);
  if (!problem) return {};
  problem->rows.sigma = sigma;
  Index rank, count;
  Results results{};
  results.rank = &rank, results.nobs = &count;
  Vector coef(problem->rows.columns, uninitialized);
  results.coef = coef.data();
  if (!try_solve(problem->rows, {}, results)) return {};
  if (rank < problem->rows.columns || count == 0) report_rank(rank, count, problem->rows.columns);
  const py::ssize_t size = coef.size();
  return filled({&size, 1}, problem->is_float32, [&](Index j) { return coef[j]; });
}

// A Python frame and pybind11's dispatch would together take longer than a tiny solve does.
PyObject* call_solve(PyObject*, PyObject* const* arguments, Py_ssize_t count, PyObject* keywords) {
  const auto is_named = [&](const char* name) {
    return count == 2 && PyTuple_GET_SIZE(keywords) == 1 &&
           PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), name) == 0;
  };
  const bool sigma = keywords && is_named("sigma");
  if (keywords ? sigma || is_named("weights") : count == 2 || count == 3) {
    try {
      py::object coef =
          solve_plain(arguments[0], arguments[1], keywords || count == 3 ? arguments[2] : Py_None, sigma);
      if (coef) return coef.release().ptr();
    } catch (py::error_already_set& error) {
      error.restore();
      return nullptr;
    } catch (const std::exception&) {
      // The general path meets the same error, and pybind11 translates it.
    }
  }
  return PyObject_Vectorcall(general_solve.ptr(), arguments, count, keywords);
}

py::object wrap_solve(const py::function& general, const py::function& report, const std::string& doc) {
  general_solve = general.inc_ref();
  report_rank = report.inc_ref();
  const auto function = reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_solve));
  auto* definition =
      new PyMethodDef{"solve", function, METH_FASTCALL | METH_KEYWORDS, (new std::string(doc))->c_str()};
  return py::reinterpret_steal<py::object>(PyCFunction_NewEx(definition, nullptr, py::str("fastwls").ptr()));
}

py::object lstsq_plain(py::handle a, py::handle b, py::handle weights, std::optional<double> rcond) {
  const auto problem = plain_problem(a, b, weights, false, 2);
  if (!problem || problem->rows.responses == 0) return py::none();
  const auto& [rows, is_float32] = *problem;
  const Index p = rows.columns, k = rows.responses, side = std::min(rows.count, p);
  Indices integers(area(3, k), uninitialized);
  Vector norms(area(2, k), uninitialized), coef(area(k, p), uninitialized), singular(side);
  Results results{};
  results.coef = coef.data(), results.residual_norm = norms.data(),
  results.roundoff = results.residual_norm + k;
  results.rank = integers.data(), results.nobs = results.rank + k, results.exponent = results.nobs + k;
  const Cutoff cutoff{.rcond = rcond, .singular = singular.data(), .evidence = {.responses = k}};
  if (!try_solve(rows, {.cutoff = &cutoff}, results) || results.nobs[0] == 0) return py::none();

  const Index rank = results.rank[0];
  const py::ssize_t shape[] = {p, k}, sums = rank == p && results.nobs[0] > rank ? k : 0, values = side;
  const auto squares = [&](Index c) {
    return std::pow(rescaled(norms[c], static_cast<int>(results.exponent[c])), 2);
  };
  return py::make_tuple(filled({shape, static_cast<std::size_t>(argument(b).ndim)}, is_float32,
                               [&](Index i) { return coef[i % k * p + i / k]; }),
                        filled({&sums, 1}, is_float32, squares), rank,
                        filled({&values, 1}, is_float32, [&](Index i) { return singular[i]; }),
                        cutoff.evidence.cut_tiny_column);
}

py::object fit_plain(py::handle x, py::handle y, py::handle weights, bool intercept) {
  const auto problem = plain_problem(x, y, weights, intercept);
  if (!problem || problem->is_float32) return py::none();
  Outputs outputs({}, 0, problem->rows.columns, covariance);
  if (!try_solve(problem->rows, {}, outputs.results)) return py::none();
  return outputs.finish();
}

}  // namespace

void bind_shortcuts(py::module_& module) {
  module.def("wrap_solve", wrap_solve);
  module.def("lstsq_plain", lstsq_plain);
  module.def("fit_plain", fit_plain);
}

}  // namespace fastwls::bindings
