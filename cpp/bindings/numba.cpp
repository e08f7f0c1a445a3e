// The function that code compiled by numba calls; python/fastwls/_numba.py generates the call.

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "bindings/c_api.hpp"

namespace fastwls::bindings::numba {
namespace {

// What the compiled code must do next. Numba's caches outlive an upgrade, so these values and the arguments
// of `solve_for_numba` can change only together with the symbol's name.
enum Outcome : int { proceed, raise_value_error, raise_memory_error, raise_runtime_error };

// An exception in a parallel loop skips the rest of that thread's iterations, and on a worker it is then
// lost. The workers have no thread state. The loop's own thread has called PyGILState_Ensure and then
// released the GIL, whereas a function with nogil=True has only released it.
bool is_in_parallel_loop() {
  const PyThreadState* state = PyGILState_GetThisThreadState();
  return !state || (state->gilstate_counter > 1 && !PyGILState_Check());
}

// With no index in the text, so that Python shows it once.
void warn_of_nan(int status) {
  const PyGILState_STATE gil = PyGILState_Ensure();

  {
    const py::error_scope pending;  // another iteration may have raised
    if (PyErr_WarnFormat(
            PyExc_RuntimeWarning, 1, "fastwls.solve returned NaN in a parallel loop, which cannot raise: %s",
            status == FASTWLS_INVALID_ARGUMENT ? c_api::last_error() : c_api::status_message(status)) < 0)
      PyErr_WriteUnraisable(nullptr);
  }
  PyGILState_Release(gil);
}

struct Operand {
  fastwls_array array;
  Index rows, columns;
};

template <class Real>
int solve_operands(const Operand& x, const Operand& y, const Operand& weights, Real* coef) {
  if (y.rows != x.rows || weights.rows != x.rows) {
    const bool is_y = y.rows != x.rows;
    return c_api::fail(FASTWLS_INVALID_ARGUMENT, "the shapes differ: X has %td rows, but %s has %td", x.rows,
                       is_y ? "y" : "weights", is_y ? y.rows : weights.rows);
  }
  if (y.columns == 0) return FASTWLS_OK;
  return c_api::solve(x.rows, x.columns, y.columns, &x.array, &y.array, &weights.array, coef, nullptr);
}

template <class Real>
Outcome solve_into(const Operand& x, const Operand& y, const Operand& weights, Real* coef) {
  const int status = solve_operands(x, y, weights, coef);
  if (status == FASTWLS_OK) return proceed;
  if (is_in_parallel_loop()) {
    std::fill_n(coef, x.columns * y.columns, NAN);
    warn_of_nan(status);
    return proceed;
  }
  return status == FASTWLS_NO_MEMORY ? raise_memory_error
         : status == FASTWLS_FAILED  ? raise_runtime_error
                                     : raise_value_error;
}

int solve_for_numba(const Operand* x, const Operand* y, const Operand* weights, void* coef, int is_float32) {
  return is_float32 ? solve_into(*x, *y, *weights, static_cast<float*>(coef))
                    : solve_into(*x, *y, *weights, static_cast<double*>(coef));
}

}  // namespace
}  // namespace fastwls::bindings::numba

void fastwls::bindings::bind_numba(py::module_& module) {
  module.attr("numba_address") = reinterpret_cast<std::uintptr_t>(&numba::solve_for_numba);
}
