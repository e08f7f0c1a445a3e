// What the C interface shares with numba's entry point. Nothing here needs the GIL or throws.
#pragma once

#include "fastwls.h"
#include "support/view.hpp"

namespace fastwls::bindings::c_api {

// fastwls_solve_responses, with coefficients of type double or float.
template <class Real>
int solve(Index rows, Index columns, Index responses, const fastwls_array* x, const fastwls_array* y,
          const fastwls_array* weights, Real* coef, Index* rank) noexcept;

// Sets the calling thread's last error, and returns `status`.
[[gnu::cold, gnu::format(printf, 2, 3)]] int fail(int status, const char* format, ...) noexcept;

const char* status_message(int status) noexcept;
const char* last_error() noexcept;

}  // namespace fastwls::bindings::c_api
