#include "bindings/side_conditions.hpp"

namespace fastwls::bindings {
namespace {

// None has no values.
std::span<const double> values_in(py::handle object) {
  if (object.is_none()) return {};
  if (!Doubles::check_(object)) throw py::value_error("side conditions must be contiguous float64 arrays");
  const auto array = py::reinterpret_borrow<Doubles>(object);
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// Sets of `size` numbers: one, or one for each index of some first axes of the batch.
MemberValues sets_in(std::span<const double> values, Index size, Index members) {
  if (values.empty() || std::ssize(values) == size) return {values.empty() ? nullptr : values.data()};
  const Index sets = size > 0 ? std::ssize(values) / size : 0;
  if (sets * size != std::ssize(values) || members % sets != 0)
    throw py::value_error("a side condition does not fit the batch");
  return {values.data(), size, std::max<Index>(1, members / sets)};
}

void stop_sharing(const MemberValues& values, std::span<Axis> axes) {
  for (Index a = std::ssize(axes) - 1, members = 1; values.step > 0 && a >= 0; --a)
    axes[a].only_y &= (members *= axes[a].size) <= values.repeat;
}

}  // namespace

bool are_finite(std::span<const double> values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(value); });
}

bool are_penalties(std::span<const double> values) {
  return are_finite(values) && std::ranges::all_of(values, [](double value) { return value >= 0; });
}

void read_side_conditions(py::handle side, Index p, std::span<Axis> axes, Index members,
                          SolveOptions& options) {
  if (side.is_none()) return;
  const auto ridge = values_in(side.attr("ridge")), penalty = values_in(side.attr("penalty")),
             low = values_in(side.attr("low")), high = values_in(side.attr("high")),
             matrix = values_in(side.attr("matrix")), target = values_in(side.attr("target"));
  const Index rows = target.empty() ? 0 : side.attr("target").attr("shape")[py::int_(-1)].cast<Index>();
  if (!are_penalties(ridge) || !are_finite(penalty) || !are_finite(matrix) || !are_finite(target) ||
      low.empty() != high.empty() || (matrix.empty() && rows * p > 0))
    throw py::value_error("the side conditions are not valid");
  options.penalty = {sets_in(ridge, p, members), penalty.data(), p > 0 ? std::ssize(penalty) / p : 0};
  options.constraints = {sets_in(low, p, members),
                         sets_in(high, p, members),
                         sets_in(matrix, rows * p, members),
                         sets_in(target, rows, members),
                         rows,
                         side.attr("epsilon").cast<double>()};
  stop_sharing(options.penalty.ridge, axes);
  stop_sharing(options.constraints.matrix, axes);
}

}  // namespace fastwls::bindings
