// Entry points for hot loops, which take the caller's arguments as they are. Each returns None unless they
// are plain and valid, and the Python layer then coerces or explains.
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"
#include "driver/responses.hpp"
#include "support/errors.hpp"

namespace fastwls::bindings {
namespace {

struct Plain {
  Rows rows;
  Batch batch;         // of a stack, or else of the responses
  bool has_responses;  // X and y are both 2-D
  bool is_float32;
};

// One problem, with a 1-D or 2-D y, or a stack with one leading axis and one response.
std::optional<Plain> plain_problem(py::handle x_object, py::handle y_object, py::handle weights_object,
                                   bool intercept = false) {
  const auto x = try_argument(x_object), weights = try_weights(weights_object);
  auto y = try_argument(y_object);
  if (!x || !y || !weights || x->ndim < 2 || x->ndim > 3 || y->ndim > 2 || weights->ndim >= x->ndim)
    return {};
  const bool has_responses = y->ndim == x->ndim;
  py::ssize_t shape[2], strides[2];
  if (has_responses) {  // which become a leading axis
    std::reverse_copy(y->shape, y->shape + 2, shape), std::reverse_copy(y->strides, y->strides + 2, strides);
    y->shape = shape, y->strides = strides;
  }
  const auto rows = try_rows(*x, *y, *weights, intercept);
  auto batch = rows ? try_batch(*x, *y, *weights, *try_weights(Py_None)) : std::nullopt;
  if (!batch || batch->members() == 0) return {};
  return Plain{*rows, std::move(*batch), has_responses, x->is_float32() && y->is_float32()};
}

// Returns false at an invalid value.
bool try_solve(const Plain& problem, const SolveOptions& options, const Results& results) {
  try {
    solve_members(problem.rows, problem.batch, options, results);
    return true;
  } catch (const InvalidValue&) {
    return false;
  }
}

// An array in C order, of one or two axes, whose element i is value(i).
template <class Value>
py::object filled(Shape shape, bool is_float32, const Value& value) {
  const auto fill = [&](auto* data) {
    py::object array = new_array(shape, data);
    for (Index i = 0, size = shape[0] * (shape.size() == 2 ? shape[1] : 1); i < size; ++i) data[i] = value(i);
    return array;
  };
  return is_float32 ? fill(static_cast<float*>(nullptr)) : fill(static_cast<double*>(nullptr));
}

// A Python number, or a 1-D array. Leaves `penalties` empty for zero, and returns false unless it is valid.
bool read_ridge(py::handle ridge, Index columns, Vector& penalties) {
  if (PyFloat_CheckExact(ridge.ptr()) || PyLong_CheckExact(ridge.ptr())) {
    const double value = PyFloat_AsDouble(ridge.ptr());
    if (value == 0) return true;
    PyErr_Clear();  // an integer beyond the doubles gives -1
    std::ranges::fill(penalties = Vector(columns, uninitialized), value);
    return value > 0 && std::isfinite(value);
  }
  const auto array = try_argument(ridge);
  if (!array || array->ndim != 1 || array->size(1) != columns || array->element != Element::float64)
    return false;
  penalties = Vector(columns, uninitialized);
  for (Index j = 0; j < columns; ++j)
    std::memcpy(&penalties[j], array->data + j * array->stride(1), sizeof(double));
  if (std::ranges::count(penalties, 0.0) == columns) penalties.shrink(0);
  return std::ranges::all_of(penalties, [](double value) { return value >= 0 && std::isfinite(value); });
}

// Whether `text` is the second of two words; nothing if it is neither.
std::optional<bool> second_of(py::handle text, const char* first, const char* second) {
  if (!PyUnicode_CheckExact(text.ptr())) return {};
  if (PyUnicode_CompareWithASCIIString(text.ptr(), first) == 0) return false;
  if (PyUnicode_CompareWithASCIIString(text.ptr(), second) == 0) return true;
  return {};
}

struct SolveArguments {
  py::handle x, y, weights, sigma, ridge, missing, method, report_rank;
};

py::object solve_plain(const SolveArguments& given) {
  const bool sigma = !given.sigma.is_none();
  const auto drop_missing = second_of(given.missing, "raise", "drop"),
             lapack = second_of(given.method, "auto", "lapack");
  if (!drop_missing || !lapack || (sigma && !given.weights.is_none())) return py::none();
  auto problem = plain_problem(given.x, given.y, sigma ? given.sigma : given.weights);
  Vector ridge;
  if (!problem || !read_ridge(given.ridge, problem->rows.columns, ridge)) return py::none();
  problem->rows.sigma = sigma, problem->rows.drop_missing = *drop_missing;

  // Members are rows of the coefficients, but responses are columns.
  const bool is_batch = problem->batch.sizes.size() > 0, is_stack = is_batch && !problem->has_responses;
  const py::ssize_t p = problem->rows.columns, members = problem->batch.members();
  const py::ssize_t shape[] = {is_stack ? members : p, is_stack ? p : members}, transposed[] = {8, 8 * p};
  Indices rank(members, uninitialized), nobs(members, uninitialized);
  Results results{};
  results.rank = rank.data(), results.nobs = nobs.data();
  py::object coef =
      new_array(Shape(shape, 1 + is_batch), results.coef, problem->has_responses ? transposed : nullptr);
  if (!try_solve(*problem, {.ridge = ridge.size() ? ridge.data() : nullptr, .lapack = *lapack}, results))
    return py::none();

  if (p == 0 || std::ranges::min(rank) < p) given.report_rank(rank, nobs, p, is_stack);
  return problem->is_float32 ? coef.attr("astype")(py::dtype::of<float>()) : coef;
}

// pybind11's own dispatch would take a third as long as a tiny solve does.
PyObject* call_solve_plain(PyObject*, PyObject* const* given, Py_ssize_t count) {
  try {
    if (count != sizeof(SolveArguments) / sizeof(py::handle))
      throw py::type_error("expected eight arguments");
    return solve_plain({given[0], given[1], given[2], given[3], given[4], given[5], given[6], given[7]})
        .release()
        .ptr();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

PyMethodDef fast_functions[] = {
    {"solve_plain", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_solve_plain)),
     METH_FASTCALL, nullptr},
    {}};

py::object lstsq_plain(py::handle a, py::handle b, py::handle weights, std::optional<double> rcond,
                       py::handle warn_of_cut) {
  const auto problem = plain_problem(a, b, weights);
  if (!problem || (problem->batch.sizes.size() > 0 && !problem->has_responses)) return py::none();
  const py::ssize_t p = problem->rows.columns, k = problem->batch.members(),
                    side = std::min(problem->rows.count, p);
  Indices ranks(k, uninitialized), nobs(k, uninitialized), exponent(k, uninitialized);
  Vector norm(k, uninitialized), roundoff(k, uninitialized), coef(area(k, p), uninitialized), singular(side);
  Results results{};
  results.detail = Detail::norms, results.coef = coef.data(), results.rank = ranks.data(),
  results.nobs = nobs.data();
  results.residual_norm = norm.data(), results.exponent = exponent.data(), results.roundoff = roundoff.data();
  const Cutoff cutoff{.rcond = rcond, .singular = singular.data(), .evidence = {.responses = k}};
  if (!try_solve(*problem, {.cutoff = &cutoff}, results) || nobs[0] == 0) return py::none();
  if (cutoff.evidence.cut_tiny_column) warn_of_cut();

  const Index rank = ranks[0];
  const bool narrow = problem->is_float32;
  const py::ssize_t shape[] = {p, k}, sums = rank == p && nobs[0] > rank ? k : 0;
  const auto squares = [&](Index c) { return std::pow(rescaled(norm[c], static_cast<int>(exponent[c])), 2); };
  return py::make_tuple(filled(Shape(shape, 1 + problem->has_responses), narrow,
                               [&](Index i) { return coef[i % k * p + i / k]; }),
                        filled({&sums, 1}, narrow, squares), py::make_scalar(static_cast<std::int32_t>(rank)),
                        filled({&side, 1}, narrow, [&](Index i) { return singular[i]; }));
}

OwnedOutputs fit_plain(py::handle x, py::handle y, py::handle weights, bool intercept) {
  const auto problem = plain_problem(x, y, weights, intercept);
  if (!problem || problem->is_float32 || problem->batch.sizes.size() > 0) return {};
  auto outputs = std::make_unique<Outputs>(Shape(), 0, problem->rows.columns, Detail::covariance);
  return try_solve(*problem, {}, outputs->results) ? std::move(outputs) : nullptr;
}

}  // namespace

void bind_plain(py::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), fast_functions) != 0) throw py::error_already_set();
  module.def("lstsq_plain", lstsq_plain);
  module.def("fit_plain", fit_plain);
}

}  // namespace fastwls::bindings
