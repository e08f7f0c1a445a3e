// From the Python layer's SideConditions to the core's Penalty and Constraints.
#pragma once

#include "bindings/arrays.hpp"
#include "driver/batch.hpp"

namespace fastwls::bindings {

// Fills in `options`, which borrows the arrays of `side`, and stops the batch from sharing a factor where the
// design's side conditions vary. Throws ValueError unless they fit the batch and the columns.
void read_side_conditions(py::handle side, Index columns, std::span<Axis> axes, Index members,
                          SolveOptions& options);

// Whether these are finite, and then whether they are a ridge.
bool are_finite(std::span<const double> values);
bool are_penalties(std::span<const double> values);

}  // namespace fastwls::bindings
