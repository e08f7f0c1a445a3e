#include "driver/constrained.hpp"

#include "driver/problem.hpp"

namespace fastwls {

void solve_constrained(const Rows&, const SolveOptions&, const Slot&) { throw std::logic_error("not built"); }

}  // namespace fastwls
