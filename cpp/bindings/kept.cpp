// A design that is kept between calls.
#include <atomic>

#include "bindings/bindings.hpp"
#include "bindings/call.hpp"
#include "driver/kept_design.hpp"
#include "support/errors.hpp"

namespace fastwls::bindings {
namespace {

class Kept {
 public:
  Kept(py::object x, py::object y, py::object weights, py::object settings)
      : borrowed_(py::make_tuple(x, weights, settings)), call_(x, y, weights, settings) {
    const Rows& rows = call_.rows;
    const SparseMatrix* sparse = rows.sparse.matrix;
    if (call_.batch.axes.size() > 0 || rows.intercept || rows.drop_missing ||
        (sparse && !(sparse->by_rows && sparse->element == Element::float64)))
      throw py::value_error("expected one design with all its rows, and CSR of float64 if it is sparse");
    const WithoutGil unlocked(rows);
    design_.emplace(rows, call_.options.penalty);
  }

  const KeptDesign& design() const { return *design_; }
  Index solved_afresh() const { return solved_afresh_; }

  // None unless y is a plain and valid (n,) or (n, k).
  py::object solve(py::handle object) {
    const auto y = try_argument(object);
    const Rows& rows = design_->rows();
    if (!y || y->ndim < 1 || y->ndim > 2 || y->shape[0] != rows.count) return py::none();
    const bool is_matrix = y->ndim == 2;
    const py::ssize_t shape[] = {rows.columns, is_matrix ? y->shape[1] : 1},
                      strides[] = {8, 8 * rows.columns};
    double* data;
    py::object coef = new_array(Shape(shape, y->ndim), data, strides);
    try {
      const WithoutGil unlocked(rows, shape[1]);
      const View view{y->data, y->strides[0], is_matrix ? y->strides[1] : 0, y->element};
      if (const Index count = design_->solve(view, shape[1], data)) solved_afresh_ += count;
    } catch (const InvalidValue&) {
      return py::none();
    }
    return coef;
  }

 private:
  const py::object borrowed_;
  const Call call_;
  std::optional<KeptDesign> design_;
  std::atomic<Index> solved_afresh_{0};
};

}  // namespace

void bind_kept(py::module_& module) {
  py::class_<Kept>(module, "KeptDesign", py::is_final())
      .def(py::init<py::object, py::object, py::object, py::object>())
      .def_property_readonly("rank", [](const Kept& kept) { return kept.design().rank(); })
      .def_property_readonly("nobs", [](const Kept& kept) { return kept.design().nobs(); })
      .def_property_readonly("solved_afresh", &Kept::solved_afresh)
      .def("solve", &Kept::solve);
}

}  // namespace fastwls::bindings
