// The functions behind fastwls.h.
#include "bindings/c_api.hpp"

#include <cstdarg>
#include <cstdio>

#include "bindings/arrays.hpp"
#include "bindings/bindings.hpp"
#include "driver/problem.hpp"
#include "driver/responses.hpp"
#include "support/errors.hpp"

namespace fastwls::bindings::c_api {
namespace {

// Fixed, so that reporting a lack of memory needs none.
thread_local char last_message[256];

constexpr Element elements[] = {Element::float64, Element::float32, Element::int64, Element::int32,
                                Element::uint8};  // from FASTWLS_FLOAT64 on

bool is_readable(const fastwls_array& array, bool is_empty, const char* name) {
  if (array.type < FASTWLS_FLOAT64 || array.type > FASTWLS_UINT8)
    return !fail(FASTWLS_INVALID_ARGUMENT, "%s has the unknown type %d", name, array.type);
  return array.data || is_empty || !fail(FASTWLS_INVALID_ARGUMENT, "the data of %s is NULL", name);
}

// By way of Argument, so that the rank rule learns each type's precision as it does from Python.
Rows rows_from(Index count, Index columns, const fastwls_array& x, const fastwls_array& y,
               const fastwls_array& weights) {
  const py::ssize_t shape[] = {count, columns}, x_strides[] = {x.row_stride, x.column_stride},
                    y_stride = y.row_stride, weight_stride = weights.row_stride;
  const auto borrow = [&](const fastwls_array& array, const py::ssize_t* strides, Index ndim) {
    return Argument{static_cast<const char*>(array.data), shape, strides, ndim,
                    elements[array.type - FASTWLS_FLOAT64]};
  };
  return *try_rows(borrow(x, x_strides, 2), borrow(y, &y_stride, 1), borrow(weights, &weight_stride, 1));
}

double value_at(const fastwls_array& array, Index row, Index column) {
  const auto read = [&](auto value) {
    std::memcpy(&value,
                static_cast<const char*>(array.data) + row * array.row_stride + column * array.column_stride,
                sizeof value);
    return static_cast<double>(value);
  };
  return array.type == FASTWLS_FLOAT64   ? read(double{})
         : array.type == FASTWLS_FLOAT32 ? read(float{})
         : array.type == FASTWLS_INT64   ? read(std::int64_t{})
         : array.type == FASTWLS_INT32   ? read(std::int32_t{})
                                         : read(std::uint8_t{});
}

// Finds the value that the passes refused, in the order of _input/messages.py, which would need the GIL.
[[gnu::cold]] int explain(Index rows, Index columns, Index responses, const fastwls_array& x,
                          const fastwls_array& y, const fastwls_array& weights) {
  const auto refuse = [](int status, const char* name, Index width, Index i, Index j, double value) {
    char column[32] = "";
    if (width > 1) std::snprintf(column, sizeof column, ", %td", j);
    return fail(status, "%s[%td%s] is %g: %s", name, i, column, std::isnan(value) ? NAN : value,
                status_message(status));
  };
  for (Index i = 0; i < rows; ++i) {
    const double weight = value_at(weights, i, 0);
    if (weight < 0 || !std::isfinite(weight))
      return refuse(FASTWLS_INVALID_WEIGHT, "weights", 1, i, 0, weight);
  }
  const auto search = [&](int status, const char* name, const fastwls_array& array, Index width) -> int {
    for (Index i = 0; i < rows; ++i) {
      if (value_at(weights, i, 0) == 0) continue;
      for (Index j = 0; j < width; ++j) {
        const double value = value_at(array, i, j);
        if (!std::isfinite(value)) return refuse(status, name, width, i, j, value);
      }
    }
    return FASTWLS_OK;
  };
  if (const int status = search(FASTWLS_INVALID_X, "X", x, columns)) return status;
  if (const int status = search(FASTWLS_INVALID_Y, "y", y, responses)) return status;
  return fail(FASTWLS_FAILED, "an input had a value that is not finite, and changed during the call");
}

int fail_plainly(int status) { return fail(status, "%s", status_message(status)); }

// The arguments are valid. Writes only on success, and after the last read.
template <class Real>
int solve_valid(Index count, Index columns, Index responses, const fastwls_array& x, const fastwls_array& y,
                const fastwls_array& weights, Real* coef, Index& rank) noexcept {
  if (count == 0) return fail_plainly(FASTWLS_NO_ROWS);
  try {
    // A Python signal handler may call this in the middle of a call that polls for signals.
    const InterruptScope uninterrupted(nullptr);
    Rows rows = rows_from(count, columns, x, y, weights);
    Vector found(columns * responses, uninitialized);
    Indices ranks(responses, uninitialized), nobs(responses, uninitialized);
    Results results{};
    results.coef = found.data(), results.rank = ranks.data(), results.nobs = nobs.data();
    if (responses == 1) {
      solve_problem(rows, {}, {results, 0, 1});
    } else {
      rows.responses = responses, rows.y.column_stride = y.column_stride;
      solve_responses(rows, {}, {results, 0, 1});
    }
    if (nobs[0] == 0) return fail_plainly(FASTWLS_NO_ROWS);
    std::ranges::transform(found, coef, [](double value) { return static_cast<Real>(value); });
    rank = ranks[0];
    return FASTWLS_OK;
  } catch (const InvalidValue&) {
    return explain(count, columns, responses, x, y, weights);
  } catch (const std::bad_alloc&) {
    return fail_plainly(FASTWLS_NO_MEMORY);
  } catch (const std::length_error&) {
    return fail_plainly(FASTWLS_NO_MEMORY);
  } catch (const std::exception& error) {
    return fail(FASTWLS_FAILED, "%s", error.what());
  } catch (...) {
    return fail_plainly(FASTWLS_FAILED);
  }
}

// The header's int64_t is not everywhere the same type as Index.
int solve_for_c(std::int64_t rows, std::int64_t columns, std::int64_t responses, const fastwls_array* x,
                const fastwls_array* y, const fastwls_array* weights, double* coef,
                std::int64_t* rank) noexcept {
  Index found = -1;  // unless the arguments are valid
  const int status = solve(rows, columns, responses, x, y, weights, coef, &found);
  if (rank && found >= 0) *rank = found;
  return status;
}

constexpr fastwls_api table{FASTWLS_ABI_VERSION, FASTWLS_API_VERSION, solve_for_c, status_message,
                            last_error};

}  // namespace

template <class Real>
int solve(Index rows, Index columns, Index responses, const fastwls_array* x, const fastwls_array* y,
          const fastwls_array* weights, Real* coef, Index* rank) noexcept {
  const auto real = [](Index size) { return static_cast<double>(size); };
  // NumPy's limit on an array's bytes, which keeps the core's products of sizes from overflowing.
  const double largest = std::max(real(rows), real(responses)) * (real(columns) + real(responses));
  if (rows < 0 || columns < 0 || responses < 1 || largest >= 0x1p60) {
    return fail(FASTWLS_INVALID_ARGUMENT, "no problem has %td rows, %td columns and %td responses", rows,
                columns, responses);
  }
  if (!is_readable(*x, rows == 0 || columns == 0, "X") || !is_readable(*y, rows == 0, "y") ||
      !is_readable(*weights, rows == 0, "weights"))
    return FASTWLS_INVALID_ARGUMENT;
  if (!coef && columns > 0) return fail(FASTWLS_INVALID_ARGUMENT, "coef is NULL");

  Index found_rank = 0;
  const int status = solve_valid(rows, columns, responses, *x, *y, *weights, coef, found_rank);
  if (status != FASTWLS_OK) std::fill_n(coef, columns * responses, NAN);
  if (rank) *rank = found_rank;
  return status;
}

template int solve(Index, Index, Index, const fastwls_array*, const fastwls_array*, const fastwls_array*,
                   double*, Index*) noexcept;
template int solve(Index, Index, Index, const fastwls_array*, const fastwls_array*, const fastwls_array*,
                   float*, Index*) noexcept;

int fail(int status, const char* format, ...) noexcept {
  std::va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(last_message, sizeof last_message, format, arguments);
  va_end(arguments);
  return status;
}

const char* status_message(int status) noexcept {
  switch (status) {
    case FASTWLS_OK:
      return "success";
    case FASTWLS_NOT_IMPORTED:
      return "call import_fastwls() first";
    case FASTWLS_INVALID_ARGUMENT:
      return "an argument has an invalid size, pointer or type";
    case FASTWLS_INVALID_WEIGHT:
      return "weights must be finite and non-negative; use 0 to leave a row out";
    case FASTWLS_INVALID_X:
      return "X must be finite, with no NaN, in a row that counts; give the row weight 0";
    case FASTWLS_INVALID_Y:
      return "y must be finite, with no NaN, in a row that counts; give the row weight 0";
    case FASTWLS_NO_ROWS:
      return "no rows are left to fit: there are none, or all have weight zero";
    case FASTWLS_NO_MEMORY:
      return "there is not enough memory for this problem";
    case FASTWLS_FAILED:
      return "the solver failed";
    default:
      return "unknown status";
  }
}

const char* last_error() noexcept { return last_message; }

}  // namespace fastwls::bindings::c_api

void fastwls::bindings::bind_c_api(py::module_& module) {
  module.attr("c_api") = py::capsule(&c_api::table, FASTWLS_CAPSULE);
  module.def("last_error", c_api::last_error);
}
