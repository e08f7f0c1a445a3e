// Removes absorbed effects from the columns of a regression, directly: the units' by their weighted means,
// and the other levels' through their Schur complement. What is left has the slopes and the residuals of the
// regression with dummies (Frisch, Waugh and Lovell).
#pragma once

#include "stats/absorb_panel.hpp"

namespace fastwls {

// Each has an entry for every column of [X Y].
struct Absorption {
  Matrix effects;  // of each level
  // Root mean squares over the present rows: as given, the same with weights, and without the effects.
  Vector size, weighted_size, residual_size;
};

// Writes the row-major [X Y] less its weighted projection on the dummies, with zeros in absent rows. The
// weights of `rows` are not read. Throws InvalidValue.
Absorption absorb(const Panel& panel, const Indices& independent, const Rows& rows, double* residuals);

}  // namespace fastwls
