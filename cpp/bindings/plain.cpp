// Entry points for hot loops, which take the caller's arguments as they are. Each returns None unless they
// are plain and valid, and the Python layer then coerces or explains.
#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"
#include "bindings/numbers.hpp"
#include "bindings/side_conditions.hpp"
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

// A list of numbers, or of equally long lists of them, as an array. Anything else stays as it is.
py::object unlisted(py::handle object) {
  const auto same = py::reinterpret_borrow<py::object>(object);
  const auto outer = items_of(object);
  if (outer.empty()) return same;
  const py::ssize_t shape[] = {std::ssize(outer), std::ssize(items_of(outer[0]))};
  const bool is_nested = shape[1] > 0;
  double* data;
  py::object array = new_array(Shape(shape, 1 + is_nested), data);
  for (py::ssize_t i = 0; i < (is_nested ? shape[0] : 1); ++i) {
    const auto row = is_nested ? items_of(outer[i]) : outer;
    if (std::ssize(row) != shape[is_nested]) return same;
    for (PyObject* item : row) {
      const auto value = element_value(item);
      if (!value) return same;
      *data++ = *value;
    }
  }
  return array;
}

// The same, and a number becomes an array with no axes.
py::object unlisted_weights(py::handle object) {
  const auto value = object.is_none() || try_argument(object) ? std::nullopt : scalar_value(object);
  if (!value) return unlisted(object);
  double* data;
  py::object array = new_array({}, data);
  *data = *value;
  return array;
}

// The rows that `solve` is asked to take.
struct Taken {
  Argument indices;
  Selection selection;  // which the problem borrows
};

// One problem, with a 1-D or 2-D y, or a stack with one leading axis and one response.
std::optional<Plain> plain_problem(py::handle x_object, py::handle y_object, py::handle weights_object,
                                   bool intercept, bool takes_vector, Taken* taken = nullptr) {
  const auto weights = try_weights(weights_object);
  auto x = try_argument(x_object), y = try_argument(y_object);
  py::ssize_t column_shape[] = {0, 1}, column_strides[] = {0, 0};
  if (takes_vector && x && x->ndim == 1) {  // which is one column
    column_shape[0] = x->shape[0], column_strides[0] = x->strides[0];
    x->shape = column_shape, x->strides = column_strides, x->ndim = 2;
  }
  if (!x || !y || !weights || x->ndim < 2 || y->ndim > 2) return {};
  const Index ndim = taken ? taken->indices.ndim + 1 : x->ndim;  // of the members' designs
  if (ndim > 3 || weights->ndim >= ndim || (taken && (x->ndim > 2 || ndim + y->ndim > 4))) return {};
  const bool has_responses = y->ndim == x->ndim;
  py::ssize_t shape[2], strides[2];
  if (has_responses) {  // which become a leading axis
    std::reverse_copy(y->shape, y->shape + 2, shape), std::reverse_copy(y->strides, y->strides + 2, strides);
    y->shape = shape, y->strides = strides;
  }
  const Argument none = *try_weights(Py_None);
  auto rows = try_rows(*x, *y, taken ? none : *weights, intercept);
  if (!rows || (taken && !try_take(*rows, taken->indices, *weights, taken->selection))) return {};
  auto batch = try_batch(*x, *y, *weights, none, taken ? &taken->indices : nullptr);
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

// Copies rows of `columns` numbers from a float64 or int64 array, or a list, of `least` to `most` axes. A
// lone number fills one row. Returns false for anything else.
bool read_numbers(py::handle object, Index least, Index most, Index columns, Vector& values) {
  if (const auto value = least == 0 ? scalar_value(object) : std::nullopt) {
    std::ranges::fill(values = Vector(columns, uninitialized), *value);
    return true;
  }
  const py::object listed = unlisted(object);
  const auto array = try_argument(listed);
  if (!array || array->ndim < std::max<Index>(least, 1) || array->ndim > most || array->size(1) != columns ||
      (array->element != Element::float64 && array->element != Element::int64))
    return false;
  values = Vector(area(array->size(2), columns), uninitialized);
  for (Index i = 0; i < array->size(2); ++i) {
    for (Index j = 0; j < columns; ++j) {
      double& value = values[i * columns + j];
      std::memcpy(&value, array->data + i * array->stride(2) + j * array->stride(1), sizeof(double));
      if (array->element == Element::int64) value = static_cast<double>(std::bit_cast<std::int64_t>(value));
    }
  }
  return true;
}

// Side conditions that all the members share. Each method returns false unless its argument is plain and
// valid.
class PlainSide {
 public:
  PlainSide(Index columns, SolveOptions& options) : p_(columns), options_(options) {}

  bool read_ridge(py::handle ridge) {
    if (scalar_value(ridge) == 0) return true;
    if (!read_numbers(ridge, 0, 1, p_, ridge_)) return false;
    if (std::ranges::count(ridge_, 0.0) < p_) options_.penalty.ridge.data = ridge_.data();
    return are_penalties(ridge_);
  }

  bool read_penalty(py::handle penalty) {
    if (penalty.is_none()) return true;
    if (p_ == 0 || !read_numbers(penalty, 2, 2, p_, penalty_)) return false;
    if (std::ranges::count(penalty_, 0.0) < penalty_.size())
      options_.penalty.matrix = penalty_.data(), options_.penalty.rows = penalty_.size() / p_;
    return are_finite(penalty_);
  }

  bool read_bounds(py::handle bounds) {
    if (bounds.is_none()) return true;
    const auto pair = items_of(bounds);
    const auto read = [&](py::handle side, double none, Vector& values) {
      if (side.is_none()) std::ranges::fill(values = Vector(p_, uninitialized), none);
      return side.is_none() || read_numbers(side, 0, 1, p_, values);
    };
    if (pair.size() != 2 || !read(pair[0], -HUGE_VAL, low_) || !read(pair[1], HUGE_VAL, high_)) return false;
    bool is_valid = !options_.cutoff, is_bounded = false;
    for (Index j = 0; j < p_; ++j) {
      is_valid &= low_[j] <= high_[j] && low_[j] < HUGE_VAL && high_[j] > -HUGE_VAL;
      is_bounded |= std::isfinite(low_[j]) || std::isfinite(high_[j]);
    }
    if (is_bounded)
      options_.constraints.low.data = low_.data(), options_.constraints.high.data = high_.data();
    return is_valid;
  }

  bool read_constraints(py::handle constraints) {
    if (constraints.is_none()) return true;
    const auto pair = items_of(constraints);
    if (p_ == 0 || pair.size() != 2 || !read_numbers(pair[0], 1, 2, p_, matrix_) ||
        is_numpy_scalar<float>(pair[1]) || !read_numbers(pair[1], 0, 1, matrix_.size() / p_, target_))
      return false;
    options_.constraints.matrix.data = matrix_.data(), options_.constraints.target.data = target_.data();
    options_.constraints.rows = target_.size();
    return !options_.cutoff && are_finite(matrix_) && are_finite(target_);
  }

 private:
  const Index p_;
  SolveOptions& options_;
  Vector ridge_, penalty_, low_, high_, matrix_, target_;
};

// Whether `text` is the second of two words; nothing if it is neither.
std::optional<bool> second_of(py::handle text, const char* first, const char* second) {
  if (!PyUnicode_CheckExact(text.ptr())) return {};
  if (PyUnicode_CompareWithASCIIString(text.ptr(), first) == 0) return false;
  if (PyUnicode_CompareWithASCIIString(text.ptr(), second) == 0) return true;
  return {};
}

// The arguments that `solve` and `fit` share.
struct Given {
  py::handle x, y, weights, sigma, rcond, missing;
};

// Nothing unless they are plain. An explicit rcond goes to `cutoff`.
std::optional<Plain> plain_problem(const Given& given, bool intercept, bool takes_vector, Cutoff& cutoff,
                                   Taken* taken = nullptr) {
  const bool sigma = !given.sigma.is_none();
  const auto drop_missing = second_of(given.missing, "raise", "drop");
  if (!drop_missing || (sigma && !given.weights.is_none())) return {};
  if (!given.rcond.is_none()) {
    cutoff.rcond = scalar_value(given.rcond);
    if (!cutoff.rcond || std::isnan(*cutoff.rcond)) return {};
  }
  auto problem =
      plain_problem(given.x, given.y, sigma ? given.sigma : given.weights, intercept, takes_vector, taken);
  if (problem) problem->rows.sigma = sigma, problem->rows.drop_missing = *drop_missing;
  return problem;
}

py::object solve_plain(const Given& given, py::handle ridge, py::handle penalty, py::handle bounds,
                       py::handle constraints, py::handle method, py::handle report_rank, py::handle rows) {
  Taken taken;
  if (!rows.is_none()) {
    const auto indices = try_argument(rows);
    if (!indices) return py::none();
    taken.indices = *indices;
  }
  const auto lapack = second_of(method, "auto", "lapack");
  const py::object x = unlisted(given.x), y = unlisted(given.y), weights = unlisted_weights(given.weights),
                   sigma = unlisted_weights(given.sigma);
  Cutoff cutoff{};
  const auto problem = plain_problem({x, y, weights, sigma, given.rcond, given.missing}, false, true, cutoff,
                                     rows.is_none() ? nullptr : &taken);
  if (!lapack || !problem) return py::none();
  SolveOptions options{.cutoff = cutoff.rcond ? &cutoff : nullptr, .lapack = *lapack};
  PlainSide side(problem->rows.columns, options);
  if (!side.read_ridge(ridge) || !side.read_penalty(penalty) || !side.read_bounds(bounds) ||
      !side.read_constraints(constraints))
    return py::none();

  // Members are rows of the coefficients, but responses are columns.
  const bool is_batch = problem->batch.sizes.size() > 0, is_stack = is_batch && !problem->has_responses;
  const py::ssize_t p = problem->rows.columns, members = problem->batch.members();
  const py::ssize_t shape[] = {is_stack ? members : p, is_stack ? p : members}, transposed[] = {8, 8 * p};
  Indices rank(members, uninitialized), nobs(members, uninitialized);
  Results results{};
  results.rank = rank.data(), results.nobs = nobs.data();
  py::object coef =
      new_array(Shape(shape, 1 + is_batch), results.coef, problem->has_responses ? transposed : nullptr);

  if (!try_solve(*problem, options, results)) return py::none();

  const bool is_bounded = options.constraints.low.data;
  if (p == 0 || std::ranges::min(rank) < p)
    is_batch ? report_rank(rank, nobs, p, is_stack, 0, is_bounded)
             : report_rank(rank[0], nobs[0], p, false, 0, is_bounded);
  return problem->is_float32 ? coef.attr("astype")(py::dtype::of<float>()) : coef;
}

// Leaves fewer rows than columns, whose covariance is not worth having in advance, to the Python layer.
py::object fit_plain(const Given& given, py::handle intercept) {
  Cutoff cutoff{};
  const auto problem = plain_problem(given, intercept.is(py::handle(Py_True)), false, cutoff);
  if (!problem || problem->batch.sizes.size() > 0 || problem->rows.count < problem->rows.columns)
    return py::none();
  const Outputs outputs(Shape(), 0, problem->rows.columns, Detail::covariance);
  const SolveOptions options{.cutoff = cutoff.rcond ? &cutoff : nullptr};
  return try_solve(*problem, options, outputs.results) ? outputs.to_python() : py::none();
}

// Calls function(Given, more...). pybind11's own dispatch would take a third as long as a tiny solve does.
template <auto function, int... More>
PyObject* fast_call(PyObject*, PyObject* const* given, Py_ssize_t count) {
  constexpr Py_ssize_t shared = sizeof(Given) / sizeof(py::handle);
  try {
    if (count != shared + Py_ssize_t{sizeof...(More)}) throw py::type_error("wrong number of arguments");
    return function({given[0], given[1], given[2], given[3], given[4], given[5]}, given[shared + More]...)
        .release()
        .ptr();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

PyMethodDef fast_functions[] = {fast_function("solve_plain", fast_call<solve_plain, 0, 1, 2, 3, 4, 5, 6>),
                                fast_function("fit_plain", fast_call<fit_plain, 0>),
                                {}};

py::object lstsq_plain(py::handle a, py::handle b, py::handle weights, std::optional<double> rcond,
                       py::handle warn_of_cut) {
  const py::object x = unlisted(a), y = unlisted(b), scales = unlisted_weights(weights);
  const auto problem = plain_problem(x, y, scales, false, false);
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

  // NumPy's is C's int, which on Windows is another type than its int32.
  static const py::handle rank_type = py::dtype("i").attr("type");
  const Index rank = ranks[0];
  const bool narrow = problem->is_float32;
  const py::ssize_t shape[] = {p, k}, sums = rank == p && nobs[0] > rank ? k : 0;
  const auto squares = [&](Index c) { return std::pow(rescaled(norm[c], static_cast<int>(exponent[c])), 2); };
  return py::make_tuple(filled(Shape(shape, 1 + problem->has_responses), narrow,
                               [&](Index i) { return coef[i % k * p + i / k]; }),
                        filled({&sums, 1}, narrow, squares), rank_type(rank),
                        filled({&side, 1}, narrow, [&](Index i) { return singular[i]; }));
}

// The coefficients and the residual's length, which is 0 if it is only rounding.
py::object nnls_plain(py::handle a, py::handle b) {
  const py::object x = unlisted(a), y = unlisted(b);
  const auto problem = plain_problem(x, y, Py_None, false, false);
  if (!problem || problem->batch.sizes.size() > 0 || problem->rows.count == 0 || problem->rows.columns == 0)
    return py::none();
  const Vector low(problem->rows.columns);
  Vector high(low.size(), uninitialized);
  std::ranges::fill(high, HUGE_VAL);
  const Outputs outputs(Shape(), 0, low.size(), Detail::norms);
  const Results& results = outputs.results;
  if (!try_solve(*problem,
                 {.constraints = {.low = {low.data()}, .high = {high.data()}, .matrix = {}, .target = {}}},
                 results))
    return py::none();
  const double norm = *results.residual_norm > *results.roundoff ? *results.residual_norm : 0;
  return py::make_tuple(outputs.coef, rescaled(norm, static_cast<int>(*results.exponent)));
}

}  // namespace

void bind_plain(py::module_& module) {
  if (PyModule_AddFunctions(module.ptr(), fast_functions) != 0) throw py::error_already_set();
  module.def("lstsq_plain", lstsq_plain);
  module.def("nnls_plain", nnls_plain);
}

}  // namespace fastwls::bindings
