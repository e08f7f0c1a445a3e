// A call's arguments, checked and turned into the core's types.
#pragma once

#include "bindings/outputs.hpp"
#include "driver/batch.hpp"

namespace fastwls::bindings {

// The leading axes of x (..., n, p), y (..., n) and weights (..., n), broadcast together.
struct Batch {
  Buffer<Axis, 4> axes;
  Buffer<py::ssize_t, 4> sizes;

  Shape shape() const { return {sizes.begin(), sizes.end()}; }
  Index members() const;
};
// Nothing if they do not broadcast. `unwhitened` has x's shape, or no axes. `taken` is null, or the
// indices (..., m) of each member's rows.
std::optional<Batch> try_batch(const Argument& x, const Argument& y, const Argument& weights,
                               const Argument& unwhitened, const Argument* taken = nullptr);

// Narrows unweighted `rows` to those that `indices` (..., m) lists, with `weights` (..., m, or none). They
// then borrow `selection`. Returns false unless the types and the lengths suit.
bool try_take(Rows& rows, const Argument& indices, const Argument& weights, Selection& selection);

// Releases the GIL if that pays. Throws InvalidValue.
void solve_members(const Rows& rows, const Batch& batch, const SolveOptions& options, const Results& results);

// Both throw ValueError unless there is one sound value for each column. What they return, or set, borrows
// it.
const double* checked_ridge(const std::optional<Vector>& ridge, Index columns);
void set_epsilon(Precision& precision, const std::optional<Vector>& epsilon, Index columns);

class Call {
 public:
  // `settings` is the Python layer's SolveOptions. `taken` is None, or the indices of each member's rows.
  Call(py::handle x, py::handle y, py::handle weights, py::handle settings, py::handle taken = Py_None);
  Call(const Call&) = delete;

  Rows rows;
  Batch batch;
  Cutoff cutoff;
  SolveOptions options;

 private:
  Design design_;
  Selection selection_;
  std::optional<Vector> epsilon_;
  py::object unwhitened_;
};

}  // namespace fastwls::bindings
