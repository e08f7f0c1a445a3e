#include "bindings/arrays.hpp"

namespace fastwls::bindings {
namespace {

unsigned long main_thread;

std::optional<Element> element_of(const py::dtype& dtype) {
  const bool swapped = dtype.byteorder() == '>';
  const char kind = dtype.kind();
  const auto size = dtype.itemsize();
  if (kind == 'f' && size == 8) return swapped ? Element::swapped64 : Element::float64;
  if (kind == 'f' && size == 4) return swapped ? Element::swapped32 : Element::float32;
  if (swapped) return {};
  if (kind == 'i' && size == 8) return Element::int64;
  if (kind == 'i' && size == 4) return Element::int32;
  if ((kind == 'u' || kind == 'b') && size == 1) return Element::uint8;
  return {};
}

Argument vector_of(py::handle design, const char* name) {
  const py::object array = design.attr(name);
  const Argument vector = argument(array);
  constexpr int flags =
      py::detail::npy_api::NPY_ARRAY_C_CONTIGUOUS_ | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  if (vector.ndim != 1 || (py::reinterpret_borrow<py::array>(array).flags() & flags) != flags ||
      vector.element == Element::swapped64 || vector.element == Element::swapped32)
    throw py::value_error("expected a sparse matrix's arrays to be contiguous, aligned and native");
  return vector;
}

CompressedArrays compressed_arrays(py::handle design, const Argument& zeros) {
  const Argument starts = vector_of(design, "indptr"), indices = vector_of(design, "indices"),
                 values = vector_of(design, "data");
  const bool by_rows = design.attr("by_rows").cast<bool>(), is_long = starts.element == Element::int64;
  if (starts.element != indices.element || !(is_long || starts.element == Element::int32) ||
      starts.size(1) != zeros.size(by_rows ? 2 : 1) + 1 || zeros.size(1) >= INT32_MAX)
    throw py::value_error("expected indices of one type, and an indptr that suits the shape");
  return {by_rows,       zeros.size(2), zeros.size(1), is_long,
          starts.data,   indices.data,  values.data,   std::min(indices.size(1), values.size(1)),
          values.element};
}

void raise_pending_signal() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace

void note_main_thread() {
  main_thread = py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
}

std::optional<Argument> try_argument(py::handle object) {
  if (Py_TYPE(object.ptr()) != py::detail::npy_api::get().PyArray_Type_) return {};
  const auto array = py::reinterpret_borrow<py::array>(object);
  const auto element = element_of(array.dtype());
  if (!element) return {};
  return Argument{static_cast<const char*>(array.data()), array.shape(), array.strides(), array.ndim(),
                  *element};
}

std::optional<Argument> try_weights(py::handle object) {
  if (object.is_none()) return Argument{all_ones().data, nullptr, nullptr, 0, Element::float64};
  return try_argument(object);
}

Argument argument(py::handle object) {
  if (const auto found = try_weights(object)) return *found;
  throw py::type_error("expected a plain ndarray of float64, float32, int64, int32, uint8 or bool");
}

std::optional<Rows> try_rows(const Argument& x, const Argument& y, const Argument& weights, bool intercept) {
  if (x.ndim < 2 || y.ndim < 1) return {};
  const Index count = x.size(2);
  if (y.size(1) != count || (weights.ndim > 0 && weights.size(1) != count)) return {};
  return Rows{.x = {x.data, x.stride(2), x.stride(1), x.element},
              .y = {y.data, y.stride(1), 0, y.element},
              .weights = {weights.data, weights.stride(1), 0, weights.element},
              .count = count,
              .columns = x.size(1) + intercept,
              .responses = 1,
              .intercept = intercept,
              .sigma = false,
              .drop_missing = false,
              .order = nullptr,

              .precision = {x.epsilon(), nullptr, y.epsilon()}};
}

Design::Design(py::handle object) {
  const bool is_dense = py::isinstance<py::array>(object) || !py::hasattr(object, "zeros");
  x = argument(is_dense ? object : py::handle(object.attr("zeros")));
  if (is_dense) return;
  const CompressedArrays arrays = compressed_arrays(object, x);
  std::optional<WithoutGil> unlocked;  // the entries are checked, and may need sorting
  if (static_cast<double>(arrays.capacity) > tuning::values_under_gil) unlocked.emplace();
  sparse_.emplace(arrays);
}

std::optional<Rows> Design::try_rows(const Argument& y, const Argument& weights, bool intercept) const {
  auto rows = bindings::try_rows(x, y, weights, intercept);
  if (rows && sparse_) rows->x = all_zeros(), rows->sparse.matrix = &*sparse_;
  return rows;
}

Rows rows_with_responses(const Design& design, py::handle y_object, py::handle weights_object, bool intercept,
                         bool drop_missing) {
  const Argument y = argument(y_object), weights = argument(weights_object);
  auto rows = design.try_rows(y, weights, intercept);
  if (!rows || design.x.ndim != 2 || y.ndim != 2 || weights.ndim > 1)
    throw py::value_error("expected X (n, p), y (k, n) and weights (n)");
  rows->responses = y.size(2);
  rows->y.column_stride = y.stride(2);
  rows->drop_missing = drop_missing;
  return *rows;
}

void WithoutGil::release() {
  // Only the main thread runs signal handlers; others would wait for the GIL for nothing.
  if (PyThread_get_thread_ident() == main_thread) interruptible_.emplace(raise_pending_signal);
  released_.emplace();
}

}  // namespace fastwls::bindings
