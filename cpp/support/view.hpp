// Borrowed descriptions of the caller's arrays. Plain aggregates, so that code compiled for any
// instruction set may use them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fastwls {

// The type of the standard library's and NumPy's sizes. On macOS, int64_t is another.
using Index = std::ptrdiff_t;
static_assert(sizeof(Index) == 8);

// The element types that are read in place. `swapped` is the opposite byte order.
enum class Element : std::uint8_t { float64, float32, int64, int32, uint8, swapped64, swapped32 };

// The caller's list of rows to take. An index may repeat, and a negative one counts from the end.
struct Selection {
  const char* data;
  Index stride;  // in bytes
  Index limit;   // the number of rows that are stored
  bool is_long;  // 64 bits, and not 32
};

static inline Index given_index(const Selection& taken, Index i) {
  const auto read = [&](auto index) -> Index {
    __builtin_memcpy(&index, taken.data + i * taken.stride, sizeof index);
    return index;
  };
  return taken.is_long ? read(std::int64_t{}) : read(std::int32_t{});
}

static inline bool is_in_range(const Selection& taken, Index index) {
  return (index >= -taken.limit) & (index < taken.limit);
}

// Where row i is stored. An index out of range reads as row 0, since another thread may write one after the
// check.
static inline Index taken_row(const Selection& taken, Index i) {
  const Index index = given_index(taken, i), row = index < 0 ? index + taken.limit : index;
  return static_cast<std::uint64_t>(row) < static_cast<std::uint64_t>(taken.limit) ? row : 0;
}

// Strides are in bytes and may be zero, negative or unaligned.
struct View {
  const char* data;
  Index row_stride, column_stride;
  Element element;
  const Selection* taken = nullptr;  // if not null, row i is stored at taken_row(i). Only x and y have one
};

inline constexpr double unit_roundoff = 0x1p-53, double_epsilon = 0x1p-52, float_epsilon = 0x1p-23;

// The machine epsilon of the types that stored the caller's numbers.
struct Precision {
  double design = double_epsilon;   // the coarsest among X's columns
  const double* columns = nullptr;  // if not null, one for each stored column of X
  double response = double_epsilon;
};

class SparseMatrix;

// Some rows of a sparse matrix, from one of its columns on.
struct SparseView {
  const SparseMatrix* matrix = nullptr;
  Index first_row = 0, row_step = 1, first_column = 0;
};

// The rows of one problem: a design matrix and the responses that share its weights.
struct Rows {
  View x, y, weights;
  Index count;
  Index columns;  // of the design, counting the intercept
  Index responses;
  bool intercept;      // column 0 is a constant that `x` does not store
  bool sigma;          // `weights` holds standard deviations
  bool drop_missing;   // NaN in x, in the weight or in a sole response makes a row absent
  const Index* order;  // if not null, row i is row order[i] of the views

  Precision precision{};
  View unwhitened{};    // if it has data, the design before whitening, to which the rank belongs
  SparseView sparse{};  // if it has a matrix, the design; `x` is then all zeros
};

inline constexpr double zero = 0, one = 1;

static inline View view_of(const double* data, Index row_stride, Index column_stride) {
  return {reinterpret_cast<const char*>(data), 8 * row_stride, 8 * column_stride, Element::float64};
}

static inline View all_ones() { return view_of(&one, 0, 0); }
static inline View all_zeros() { return view_of(&zero, 0, 0); }

// Whether the rows are found by a list, and not by a stride alone.
static inline bool is_listed(const Rows& rows) { return rows.order || rows.x.taken || rows.y.taken; }
static inline bool is_sparse(const Rows& rows) { return rows.sparse.matrix; }

static constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
static constexpr Index round_up(Index value, Index unit) { return ceil_div(value, unit) * unit; }

}  // namespace fastwls
