#include "bindings/recent_rows.hpp"

#include <pybind11/stl.h>

#include <mutex>

#include "bindings/numbers.hpp"
#include "driver/recursive_deficient.hpp"

namespace fastwls::bindings {
namespace {

// What was read: nothing, or numbers of the one precision or the other.
enum class Read { declined, float32, float64 };

template <class T>
Read copy_values(const Argument& array, Index count, double* values) {
  for (Index j = 0; j < count; ++j) {
    T value;
    std::memcpy(&value, array.data + j * array.stride(1), sizeof(T));
    values[j] = static_cast<double>(value);
  }
  return std::is_same_v<T, float> ? Read::float32 : Read::float64;
}

Read read_scalar(py::handle object, double* value) {
  const auto found = scalar_value(object);
  if (!found) return Read::declined;
  *value = *found;
  return is_numpy_scalar<float>(object) ? Read::float32 : Read::float64;
}

// From a plain 1-D array or list of exactly `count` numbers.
Read read_vector(py::handle object, Index count, double* values) {
  if (const auto array = try_argument(object)) {
    if (array->ndim != 1 || array->size(1) != count) return Read::declined;
    switch (array->element) {
      case Element::float64:
        return copy_values<double>(*array, count, values);
      case Element::float32:
        return copy_values<float>(*array, count, values);
      case Element::int64:
        return copy_values<std::int64_t>(*array, count, values);
      case Element::int32:
        return copy_values<std::int32_t>(*array, count, values);
      case Element::uint8:
        return copy_values<std::uint8_t>(*array, count, values);
      default:
        return Read::declined;
    }
  }
  const auto items = items_of(object);
  if (count == 0 || std::ssize(items) != count) return Read::declined;
  for (PyObject* item : items) {
    const auto value = PyBool_Check(item) ? std::optional<double>(item == Py_True) : element_value(item);
    if (!value) return Read::declined;
    *values++ = *value;
  }
  return Read::float64;
}

// The Python layer's Layout. A row that would change it is declined.
struct RowLayout {
  Index columns;
  std::optional<Index> responses;  // nothing for a scalar y
  bool is_float32, is_weighted;
  double finest_epsilon;  // among X's columns
  Precision precision;

  Index width() const { return columns + responses.value_or(1) + 1; }  // of [x y weight]
};

class RecentRows {
 public:
  RecentRows(Index columns, std::optional<Index> responses, bool is_float32, bool is_weighted,
             double finest_epsilon, double coarsest_epsilon, double response_epsilon, bool intercept,
             double tolerance)
      : layout_{columns,     responses,      is_float32,
                is_weighted, finest_epsilon, {coarsest_epsilon, nullptr, response_epsilon}},
        capacity_(std::max(tuning::recent_rows, tuning::recent_rows_per_column * columns)),
        intercept_(intercept),
        tolerance_(tolerance) {
    if (columns < 0 || responses.value_or(1) < 1) throw py::value_error("no row has this shape");
  }

  // Returns false, with nothing changed, unless the row is plain and valid and there is room for it.
  bool add(py::handle x, py::handle y, py::handle weight) {
    const Index p = layout_.columns, width = layout_.width();
    Vector row(width, uninitialized);
    Read of_x = read_vector(x, p, row.data());
    if (of_x == Read::declined && p == 1) of_x = read_scalar(x, row.data());
    const Read of_y =
        layout_.responses ? read_vector(y, *layout_.responses, &row[p]) : read_scalar(y, &row[p]);
    double& w = row[width - 1];
    if (!suits(of_x, layout_.finest_epsilon) || !suits(of_y, layout_.precision.response) ||
        read_scalar(weight, &w) == Read::declined || !(w == 1 || (layout_.is_weighted && w >= 0)) ||
        (w != 0 && !std::ranges::all_of(row, [](double value) { return std::isfinite(value); })))
      return false;
    const std::scoped_lock lock(mutex_);
    if (std::ssize(rows_) == capacity_ * width) return false;
    rows_.insert(rows_.end(), row.begin(), row.end());
    return true;
  }

  // None unless the ridge is plain and valid, and the answer is certain.
  py::object solve(py::handle given) {
    const Index p = layout_.columns;
    Vector ridge(p, uninitialized);
    if (const auto value = scalar_value(given)) {
      std::ranges::fill(ridge, *value);
    } else if (read_vector(given, p, ridge.data()) == Read::declined) {
      return py::none();
    }
    if (!std::ranges::all_of(ridge, [](double value) { return value >= 0 && value < HUGE_VAL; }))
      return py::none();
    const double* given_ridge = std::ranges::count(ridge, 0.0) < p ? ridge.data() : nullptr;
    return coefficients([&](double* coef) { return try_solve(given_ridge, coef); });
  }

  // The minimum norm and the rank, or None unless the ridge is a plain zero and the answer is certain.
  py::object solve_deficient(py::handle ridge) {
    if (scalar_value(ridge) != 0.0) return py::none();
    Index rank = 0;
    const py::object coef = coefficients([&](double* out) { return try_solve_deficient(out, rank); });
    return coef.is_none() ? coef : py::make_tuple(coef, rank);
  }

  void follow_deficient(const Stream& stream) {
    if (stream.factor().columns() != layout_.columns + 1 ||
        stream.factor().responses() != layout_.responses.value_or(1))
      throw py::value_error("the stream has another shape");
    auto solver = DeficientRecursiveSolver::follow(stream, intercept_, layout_.precision);
    const std::scoped_lock lock(mutex_);
    deficient_ = std::move(solver), solved_deficient_ = 0;
  }

  void follow(const std::vector<const Stream*>& streams) {
    std::vector<RecursiveSolver> solvers;
    Index responses = 0;
    for (const Stream* stream : streams) {
      if (!stream || stream->factor().columns() != layout_.columns + 1)
        throw py::value_error("the stream has other columns");
      responses += solvers.emplace_back(*stream, intercept_, layout_.precision).responses();
    }
    if (responses != layout_.responses.value_or(1)) throw py::value_error("the streams have other responses");
    const std::scoped_lock lock(mutex_);
    solvers_ = std::move(solvers), solved_ = 0;
  }

  bool is_following() {
    const std::scoped_lock lock(mutex_);
    return !solvers_.empty();
  }

  Matrix rows() {
    const std::scoped_lock lock(mutex_);
    Matrix copy(std::ssize(rows_) / layout_.width(), layout_.width(), uninitialized);
    std::ranges::copy(rows_, copy.data());
    return copy;
  }

 private:
  bool suits(Read read, double epsilon) const {
    return read == Read::float32 ? epsilon >= float_epsilon : read == Read::float64 && !layout_.is_float32;
  }

  // What `write` puts in a new array, or None if it returns false.
  template <class Write>
  py::object coefficients(const Write& write) const {
    const py::ssize_t shape[] = {layout_.columns + intercept_, layout_.responses.value_or(1)},
                      strides[] = {8, 8 * shape[0]};
    double* data;
    py::object coef = new_array(std::span(shape, 1 + layout_.responses.has_value()), data, strides);
    if (!write(data)) return py::none();
    return layout_.is_float32 ? coef.attr("astype")(py::dtype::of<float>()) : coef;
  }

  // The solvers see a row only once an answer is wanted.
  bool try_solve(const double* ridge, double* coef) {
    std::unique_lock lock(mutex_);
    if (solvers_.empty() || (deficient_ && !ridge)) return false;
    for (; solved_ < std::ssize(rows_); solved_ += layout_.width(), check_signals(lock)) {
      const double *x = &rows_[solved_], *y = x + layout_.columns;
      for (RecursiveSolver& solver : solvers_)
        solver.add(x, y, x[layout_.width() - 1]), y += solver.responses();
    }
    for (RecursiveSolver& solver : solvers_) {
      if (!solver.solve(ridge, tolerance_, coef)) return false;
      coef += solver.responses() * (layout_.columns + intercept_);
    }
    return true;
  }

  bool try_solve_deficient(double* coef, Index& rank) {
    std::unique_lock lock(mutex_);
    if (!deficient_) return false;
    for (; deficient_ && solved_deficient_ < std::ssize(rows_);
         solved_deficient_ += layout_.width(), check_signals(lock)) {
      const double* x = &rows_[solved_deficient_];
      deficient_->add(x, x + layout_.columns, x[layout_.width() - 1]);
    }
    if (!deficient_) return false;
    rank = deficient_->rank();
    return deficient_->solve(tolerance_, coef);
  }

  // Thousands of wide rows may be waiting. A handler is Python code, so it runs without the lock.
  void check_signals(std::unique_lock<std::mutex>& lock) const {
    if (layout_.columns <= tuning::narrow_columns) return;
    lock.unlock();
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    lock.lock();
  }

  const RowLayout layout_;
  const Index capacity_;
  const bool intercept_;
  const double tolerance_;
  std::mutex mutex_;  // for builds of Python without a GIL; nothing that holds it calls Python
  std::vector<double> rows_;
  std::vector<RecursiveSolver> solvers_;
  std::optional<DeficientRecursiveSolver> deficient_;
  Index solved_ = 0, solved_deficient_ = 0;  // how many of the values in rows_ they have had
};

// pybind11's own dispatch would take longer than the work.
template <Py_ssize_t Count, auto function>
PyObject* call_on_recent(PyObject*, PyObject* const* given, Py_ssize_t count) {
  try {
    if (count != Count + 1) throw py::type_error("wrong number of arguments");
    return function(py::handle(given[0]).cast<RecentRows&>(), given + 1).release().ptr();
  } catch (...) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
}

py::object add_recent(RecentRows& rows, PyObject* const* given) {
  return py::bool_(rows.add(given[0], given[1], given[2]));
}
py::object solve_recent(RecentRows& rows, PyObject* const* given) { return rows.solve(given[0]); }

PyMethodDef recent_functions[] = {fast_function("add_recent", call_on_recent<3, add_recent>),
                                  fast_function("solve_recent", call_on_recent<1, solve_recent>),
                                  {}};

}  // namespace

void bind_recent_rows(py::module_& module) {
  py::class_<RecentRows>(module, "RecentRows")
      .def(py::init<Index, std::optional<Index>, bool, bool, double, double, double, bool, double>())
      .def("follow", &RecentRows::follow)
      .def("follow_deficient", &RecentRows::follow_deficient)
      .def("solve_deficient", &RecentRows::solve_deficient)
      .def_property_readonly("is_following", &RecentRows::is_following)
      .def("rows", &RecentRows::rows);
  if (PyModule_AddFunctions(module.ptr(), recent_functions) != 0) throw py::error_already_set();
}

}  // namespace fastwls::bindings
