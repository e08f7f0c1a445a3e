#include "lapack/routines.hpp"

#include <bit>
#include <limits>
#include <stdexcept>
#include <string>

#include "lapack/library.hpp"
#include "support/buffer.hpp"
#include "support/threads.hpp"

namespace fastwls::lapack {
namespace {

// A 32-bit library reads and writes the low half of our 64-bit scalars.
static_assert(std::endian::native == std::endian::little);

void* address(Index& value) {
  if (library().integer_bits == 32 && value > std::numeric_limits<std::int32_t>::max()) {
    throw std::overflow_error("the problem is too large for NumPy's 32-bit LAPACK");
  }
  return &value;
}
void* address(char& value) { return &value; }
void* address(double& value) { return &value; }
void* address(void* pointer) { return pointer; }

template <class>
using Pointer = void*;

// Fortran takes everything by address, then a length for each character argument. No routine here has
// more than four of those, and the calling conventions ignore surplus arguments.
template <class... Arguments>
void call(void* routine, Arguments... arguments) {
  using Length = std::size_t;
  check_interrupt();
  std::lock_guard lock(call_mutex());
  reinterpret_cast<void (*)(Pointer<Arguments>..., Length, Length, Length, Length)>(routine)(
      address(arguments)..., 1, 1, 1, 1);
}

// Appends `info` and returns it. A negative one means that we passed a bad argument.
template <class... Arguments>
int status_of(void* routine, Arguments... arguments) {
  Index wide = 0;
  call(routine, arguments..., &wide);
  const auto info = static_cast<std::int32_t>(wide);
  if (info < 0) throw std::logic_error("fastwls bug: LAPACK refused argument " + std::to_string(-info));
  return info;
}

void require_convergence(int info) {
  if (info > 0) throw std::runtime_error("SVD did not converge");
}

// `routine` takes (work, length) and returns `info`. Its first call asks for the best length.
template <class Routine>
void with_workspace(const Routine& routine) {
  double length = 0;
  routine(&length, Index{-1});
  Buffer<double, 512> work(static_cast<Index>(length) + 1, uninitialized);
  require_convergence(routine(work.data(), work.size()));
}

// The divide-and-conquer routines split a bidiagonal matrix into leaves of at least this side.
constexpr Index leaf_side = 25;
Index tree_levels(Index side) { return static_cast<Index>(std::bit_width(static_cast<std::uint64_t>(side))); }
Buffer<Index, 512> tree_integers(Index side) {
  return {(3 * tree_levels(side) + 11) * side + 1, uninitialized};
}

Index leading(const Block& a) { return std::max<Index>(1, a.stride); }
Index shorter_side(const Block& a) { return std::min(a.rows, a.columns); }
Index panel_width(Index pivots) {
  return std::min<Index>(pivots, pivots < 32 ? 4 : pivots < 64 ? 8 : pivots < 512 ? 32 : 64);
}

// No routine can be interrupted, so a wide matrix gets a call for each panel. LAPACK's own loop does the
// same.
Index pivots_per_call(Index pivots, Index panel) { return pivots < 512 ? pivots : panel; }

// The same for the inverse of a triangle, which takes a tenth of a second at about this side.
constexpr Index least_sliced_side = 2500, slice_columns = 256;

double* at(const Block& a, Index row, Index column) { return a.data + row + column * a.stride; }

}  // namespace

void factor(Block a, Index pivots) {
  const Index reflectors = std::min(a.rows, pivots),
              step = pivots_per_call(reflectors, panel_width(reflectors));
  Matrix t(step, panel_width(reflectors), uninitialized), work(a.columns, t.columns(), uninitialized);
  for (Index j = 0; j < reflectors; j += step) {
    const Index count = std::min(step, reflectors - j), panel = std::min(t.columns(), count);
    const Index width = j + count == reflectors ? pivots - j : count;
    status_of(library().dgeqrt, a.rows - j, width, panel, at(a, j, j), a.stride, t.data(), panel,
              work.data());
    status_of(library().dgemqrt, 'L', 'T', a.rows - j, a.columns - j - width, count, panel, at(a, j, j),
              a.stride, t.data(), panel, at(a, j, j + width), a.stride, work.data());
  }
}

void merge(Block top, Block bottom) {
  const Index pivots = top.rows, widest = std::min<Index>(pivots, 32), step = pivots_per_call(pivots, widest);
  Matrix t(step, widest, uninitialized), work(top.columns, widest, uninitialized);
  for (Index j = 0; j < pivots; j += step) {
    const Index count = std::min(step, pivots - j), end = j + count, panel = std::min(widest, count);
    status_of(library().dtpqrt, end, count, count, panel, at(top, j, j), top.stride, at(bottom, 0, j),
              bottom.stride, t.data(), panel, work.data());
    status_of(library().dtpmqrt, 'L', 'T', end, top.columns - end, count, count, panel, at(bottom, 0, j),
              bottom.stride, t.data(), panel, at(top, j, end), top.stride, at(bottom, 0, end), bottom.stride,
              work.data());
  }
}

void factor_pivoted(Block a, Index* order) {
  Indices pivots(a.columns);  // zeros leave every column free to move
  Vector tau(shorter_side(a), uninitialized);
  with_workspace([&](double* work, Index length) {
    return status_of(library().dgeqp3, a.rows, a.columns, a.data, leading(a), pivots.data(), tau.data(), work,
                     length);
  });
  const int bytes = library().integer_bits / 8;
  for (Index j = 0; j < a.columns; ++j) {
    Index pivot = 0;
    std::memcpy(&pivot, reinterpret_cast<const char*>(pivots.data()) + j * bytes, bytes);
    order[j] = pivot - 1;
  }
}

bool cholesky(Block a) { return status_of(library().dpotrf, 'L', a.rows, a.data, leading(a)) == 0; }

// A panel of the inverse's columns needs only the columns from its own on, and so can overwrite its own.
void invert_lower(Block a) {
  Index j = 0;
  for (; a.rows - j >= least_sliced_side; j += slice_columns) {
    const Index height = a.rows - j;
    Matrix panel(slice_columns, height);
    for (Index c = 0; c < slice_columns; ++c) panel[c][c] = 1;
    solve_lower({at(a, j, j), height, height, a.stride}, false,
                {panel.data(), height, slice_columns, height});
    for (Index c = 0; c < slice_columns; ++c) std::copy(panel[c] + c, panel[c] + height, at(a, j + c, j + c));
  }
  status_of(library().dtrtri, 'L', 'N', a.rows - j, at(a, j, j), leading(a));
}

void solve_lower(Block lower, bool transpose, Block b) {
  call(library().dtrsm, 'L', 'L', transpose ? 'T' : 'N', 'N', b.rows, b.columns, 1.0, lower.data,
       leading(lower), b.data, leading(b));
}

void solve_square(Block a, Block b) {
  Indices pivots(a.rows);
  status_of(library().dgesv, a.rows, b.columns, a.data, leading(a), pivots.data(), b.data, leading(b));
}

void multiply(Block a, bool transpose_a, Block b, bool transpose_b, Block c) {
  call(library().dgemm, transpose_a ? 'T' : 'N', transpose_b ? 'T' : 'N', c.rows, c.columns,
       transpose_a ? a.rows : a.columns, 1.0, a.data, leading(a), b.data, leading(b), 0.0, c.data,
       leading(c));
}

void singular_values(Block a, double* values) {
  double unused = 0;
  with_workspace([&](double* work, Index length) {
    return status_of(library().dgesvd, 'N', 'N', a.rows, a.columns, a.data, leading(a), values, &unused,
                     Index{1}, &unused, Index{1}, work, length);
  });
}

void singular_vectors(Block a, double* values, Block u, Block v_transposed) {
  Indices integers(8 * shorter_side(a) + 1, uninitialized);
  with_workspace([&](double* work, Index length) {
    return status_of(library().dgesdd, 'A', a.rows, a.columns, a.data, leading(a), values, u.data, leading(u),
                     v_transposed.data, leading(v_transposed), work, length, integers.data());
  });
}

Index solve_truncated(Block a, Block b, double cutoff, double* values) {
  auto integers = tree_integers(shorter_side(a));
  Index rank = 0;
  with_workspace([&](double* work, Index length) {
    return status_of(library().dgelsd, a.rows, a.columns, b.columns, a.data, leading(a), b.data, leading(b),
                     values, cutoff, &rank, work, length, integers.data());
  });
  return rank;
}

void bidiagonal_values(Index side, double* diagonal, double* upper) {
  Buffer<double, 256> work(4 * side + 1, uninitialized);
  double unused = 0;
  const Index none = 0, stride = 1;
  require_convergence(status_of(library().dbdsqr, 'U', side, none, none, none, diagonal, upper, &unused,
                                stride, &unused, stride, &unused, stride, work.data()));
}

Index solve_bidiagonal(double* diagonal, double* upper, Block b, double cutoff) {
  const Index side = b.rows;
  Buffer<double, 2048> work(
      side * (9 + 2 * leaf_side + 8 * tree_levels(side) + b.columns) + (leaf_side + 1) * (leaf_side + 1),
      uninitialized);
  auto integers = tree_integers(side);
  Index rank = 0;
  require_convergence(status_of(library().dlalsd, 'U', leaf_side, side, b.columns, diagonal, upper, b.data,
                                leading(b), cutoff, &rank, work.data(), integers.data()));
  return rank;
}

}  // namespace fastwls::lapack
