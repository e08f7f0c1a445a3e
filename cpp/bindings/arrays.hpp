// NumPy arrays to views and back, and the release of the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <optional>
#include <span>

#include "bindings/casters.hpp"
#include "kernel/kernel.hpp"
#include "rows/sparse_matrix.hpp"
#include "support/threads.hpp"

namespace fastwls::bindings {

namespace py = pybind11;

// Call at import. WithoutGil compares with it.
void note_main_thread();

// A plain ndarray of an element type that the kernel reads in place. Borrows it.
struct Argument {
  const char* data;
  const py::ssize_t *shape, *strides;
  Index ndim;
  Element element;

  // Axes are counted from the end, and missing or of length 1 they broadcast.
  Index size(Index back) const { return back <= ndim ? shape[ndim - back] : 1; }
  Index stride(Index back) const { return size(back) == 1 ? 0 : strides[ndim - back]; }
  double epsilon() const { return is_float32() ? float_epsilon : double_epsilon; }
  bool is_float32() const { return element == Element::float32 || element == Element::swapped32; }
};

// Subclasses are declined, since their data alone (a masked array's, say) would mislead.
std::optional<Argument> try_argument(py::handle object);
// Throws TypeError instead. None stands for unit weights.
Argument argument(py::handle object);
std::optional<Argument> try_weights(py::handle object);

// From the last axes of x (n, p), y (n) and weights (n, or none). Returns nothing if their lengths differ.
std::optional<Rows> try_rows(const Argument& x, const Argument& y, const Argument& weights,
                             bool intercept = false);

// An X that is an ndarray, or the Python layer's SparseDesign. Borrows it. Throws ValueError if it is
// malformed.
class Design {
 public:
  explicit Design(py::handle object);
  Design(const Design&) = delete;

  // As the function above. The rows borrow this.
  std::optional<Rows> try_rows(const Argument& y, const Argument& weights, bool intercept) const;

  Argument x;  // for a sparse design, zeros in its shape

 private:
  std::optional<SparseMatrix> sparse_;
};

// x is (n, p) and y is (k, n). Throws ValueError otherwise.
Rows rows_with_responses(const Design& x, py::handle y, py::handle weights, bool intercept,
                         bool drop_missing);

using Doubles = py::array_t<double, py::array::c_style | py::array::forcecast>;

// Uninitialised, and in C order unless `strides` says otherwise.
template <class T>
py::object new_array(std::span<const py::ssize_t> shape, T*& data, const py::ssize_t* strides = nullptr) {
  // py::array's constructors would allocate two vectors, a tenth of the time of a tiny solve.
  const auto& api = py::detail::npy_api::get();
  PyObject* array =
      api.PyArray_NewFromDescr_(api.PyArray_Type_, py::dtype::of<T>().release().ptr(),
                                static_cast<int>(shape.size()), shape.data(), strides, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  data = reinterpret_cast<T*>(py::detail::array_proxy(array)->data);
  return py::reinterpret_steal<py::object>(array);
}

template <class T>
py::object new_vector(py::ssize_t size, T*& data) {
  return new_array(std::span(&size, 1), data);
}

// Releases the GIL while it lives, and lets Ctrl-C stop the work. Does neither for a tiny problem.
class WithoutGil {
 public:
  WithoutGil() { release(); }
  explicit WithoutGil(const Rows& rows, Index members = 1) {
    if (!is_tiny(rows, members)) release();
  }

 private:
  static bool is_tiny(const Rows& rows, Index members) {
    const auto real = [](Index count) { return static_cast<double>(count); };
    return rows.columns <= tuning::columns_under_gil &&
           real(members) * real(rows.count + rows.columns) * real(rows.columns + rows.responses) <=
               tuning::values_under_gil;
  }
  void release();

  std::optional<py::gil_scoped_release> released_;
  std::optional<InterruptScope> interruptible_;
};

}  // namespace fastwls::bindings
