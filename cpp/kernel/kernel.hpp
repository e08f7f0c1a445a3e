// What the SIMD code offers. kernel.cpp is compiled once per instruction set, each time to one Kernel.
// Only aggregates and static functions belong here: the linker may hand baseline code the AVX copy of
// any shared inline function.
#pragma once

#include "support/results.hpp"
#include "support/side_conditions.hpp"
#include "support/windows.hpp"
#include "tuning.hpp"

#define FASTWLS_INLINE [[gnu::always_inline]] inline

namespace fastwls {

inline constexpr Index max_lanes = 8, dither_period = 256;

// Rows of [X Y], column-major and aligned to a cache line. Three more columns follow: the weights and
// two of working space. Absent and padding rows have weight zero and finite values.
struct Tile {
  double* data;
  Index stride;    // between columns
  Index columns;   // of X and Y together
  Index capacity;  // in rows, a multiple of max_lanes
  Index height;    // rows in use, padded to whole vectors
  Index* sources;  // where each row is stored, if `listed`
  Index first;     // where row 0 is stored, otherwise
  bool listed;
  bool is_sparse = false;  // it was expanded from a sparse design
};

inline constexpr Index extra_tile_columns = 3;

static inline double* column_of(const Tile& tile, Index j) { return tile.data + j * tile.stride; }
static inline double* weights_of(const Tile& tile) { return column_of(tile, tile.columns); }

// An odd number of cache lines keeps the columns off each other's cache sets.
static constexpr Index tile_stride(Index capacity) { return capacity | 8; }

// Row i of `count` that are spread over `rows`. The jitter keeps them out of step with any period in the
// data.
static inline Index spread_row(Index i, Index count, Index rows) {
  constexpr Index golden_ratio = 40503, unit = 1 << 16;  // in sixteen bits
  const double place = static_cast<double>(i * unit + (i + 1) * golden_ratio % unit);
  return rows <= count
             ? i
             : static_cast<Index>(place * (static_cast<double>(rows) / static_cast<double>(count * unit)));
}

// Over the present rows: of one problem if Real is double, and of one to a lane if it is a vector.
template <class Real>
struct WeightSums {
  Real count, weight_sum, weight_max, weight_min, log_weight_sum;
};

// Subtracts multiples[j] times the constant column from column j of [X Y]. That is an exact change of basis
// whether or not the column is really constant. Its own multiple is zero.
template <class Real>
struct Shift {
  Index constant = -1;  // negative for no shift
  const Real* multiples = nullptr;
};

// How a Gram matrix and its Cholesky factor were rounded; see gram_bound.hpp.
struct GramError {
  double backward_error;
  bool are_independent;  // from one entry to another
};

// Memory that the next tile will need: `pieces` runs of `bytes` each, `stride` apart.
struct Upcoming {
  const char* data;
  Index pieces, stride, bytes;
};

// The operands of a (rows x depth) times b. Strides are in doubles.
struct Product {
  const double* a;
  Index a_row_stride, a_column_stride, rows, depth;
  const double* b;
  Index b_stride;
};

// One step of bidiagonalising a column-major matrix; rank/bidiagonal.cpp defines the vectors. All are
// aligned, and padded with zeros to `stride`.
struct TwoSidedStep {
  double* matrix;
  Index side, stride, row;
  double tau;
  double *u, *old_u, *z, *t, *v;
};

// What the small solvers need besides their rows. Each problem has one response.
struct SmallTask {
  const Rows& rows;
  const Results& results;
  const Penalty& penalty;
  bool has_intercept;  // column 0 is left out of a minimum norm
  Index min_rows;      // in lanes, a member with fewer gets the rank too_few_rows, and its nobs
  Index constant;      // in lanes, the column to shift by, or negative
};

// In the next two, a lane whose member is negative is not solved.

// Members of a stack, each `offset` bytes away from the one that the task's rows describe.
struct StackLanes {
  Index x_offset[max_lanes], y_offset[max_lanes], weight_offset[max_lanes], member[max_lanes];
  Upcoming next_x, next_y, next_weights;  // the next members' memory, with the bytes for each row of these
  // If the rows are taken, the offsets of each member's indices. next_x is then the next members' indices.
  Index taken_offset[max_lanes];
};

// Groups, each of `count` rows that are stored at `order`.
struct GroupLanes {
  const Index* order[max_lanes];
  Index count[max_lanes], member[max_lanes];
};

// The windows that end at positions [begin, end) of the unit whose first is `unit`. All of them hold `begin`.
struct Segment {
  Index unit, begin, end;
  // If windows only grow: how many segments of the unit are stored just before this one, and its own sums.
  Index earlier_segments = 0;
  double* sums = nullptr;
  Index left = 0, last_left = 0;  // how many windows a second attempt might certify, and where the last ends
};

// Lanes from `count` on repeat some segment, and solve nothing.
struct SegmentLanes {
  Segment* of[max_lanes];
  Index count;
};

struct WindowTask {
  const SmallTask& small;
  const Windows& windows;
  const WindowFilling* filling;  // null unless there is decay or a penalty, and a covariance is wanted
  Index longest;                 // the most rows in a window
  bool only_grows;               // every window starts where its unit does
  bool in_pairs;                 // the second attempt, in double-double, which takes only unsolved members
  // Under decay the sums cannot tell a dependence from rows that have faded. If this is not null, it has each
  // member's rank without decay, and a dependence is believed where the two agree.
  const Index* unfaded_rank = nullptr;
};

// A design that is factored once for many responses, in well-conditioned columns X' = X T. Square matrices
// are p x p and row-major. max_lanes more doubles must be readable after each array over the rows.
struct SharedDesign {
  Index rows, columns, present;
  const double* projector;  // n x p, row-major: P = W X' R^-1, which is sqrt(W) Q but for rounding
  const double* weights;    // n, zero in absent rows
  const double* defect;     // (P'X' - R) R^-1
  bool is_defect_exact;     // P'X' was summed in double-double
  const double *r, *length2;
  const double* change;    // T, or null for the identity
  const bool* is_changed;  // whether each row of T is other than the identity's

  // If `constant` is not negative, each response is shifted by that column to be zero in the row `anchor`.
  Index constant, anchor;
  const double* constant_values;  // n, zero in absent rows
  // What a penalty on the constant adds to P'y' and to y''Wy', for a multiple of 1.
  const double* penalty_projection;
  double penalty_squares;

  // Of the caller's columns.
  const double *cov_factor, *sensitivity2, *given_length2, *size;
  double amplification, covariance_error, weight_sum;
  double inverse_norm;  // at least the 2-norm of R^-1 with its rows times the lengths
  Precision precision;
};

inline constexpr Index projection_extras = 3;
// Of the high parts of one response's sums, and of the low parts that follow them.
static constexpr Index projection_size(Index p) { return round_up(p + projection_extras, max_lanes); }

struct Kernel {
  const char* name;
  Index lanes;

  // Fills the tile with unscaled present rows from [cursor, end) and advances the cursor. Returns false
  // at an invalid weight.
  bool (*read)(const Rows& rows, Index& cursor, Index end, Tile& tile);
  // Adds the tile to `sums`, all but log_weight_sum, and raises `sizes` to each column's largest magnitude.
  // Then shifts each row, and multiplies it by its weight's root, and column j by dither[j % dither_period]
  // unless that is null.
  void (*weigh)(const Tile& tile, WeightSums<double>& sums, double* sizes, const Shift<double>& shift,
                const double* dither);
  // With primes for shifted values, adds sum(w |x'_j|) to sums[j], and sum(w |x'_j| (|x'| |coef| + |y'|)) to
  // sums[p + j], for j < p. Destroys the tile.
  void (*sum_magnitudes)(const Tile& tile, Index p, Index response, const Shift<double>& shift,
                         const double* coef, double* sums);
  double (*sum_log_weights)(const Tile& tile);
  // Replaces the row-major trapezoid r (pivots x tile.columns) by that of [r; tile], and adds to the
  // responses' residual sums of squares, which follow it. max_lanes more doubles after those must be
  // writable. Destroys the tile, whose columns before `first` must be zero. `work` holds 2 * (tile.columns +
  // max_lanes) doubles.
  void (*update_qr)(const Tile& tile, Index first, Index pivots, double* r, double* work, Upcoming upcoming);
  // For at most small_columns: writes the member if `sums`, the square Gram matrix of the shifted [X y],
  // certifies it.
  void (*solve_small)(const SmallTask& task, const WeightSums<double>& weights, const double* sizes,
                      const double* sums, const Shift<double>& shift, const GramError& error, Index member);
  // From the rows to that answer in one call, for at most unrolled_columns and one tile of a Gram matrix.
  // Column j is summed in units of units[j].
  void (*solve_short)(const SmallTask& task, const double* units, const double* reciprocals, Index member);
  // Writes y - X (high + low) to the tile's two working columns, as a double-double. `reach` is at least
  // |y| + |X| |high| in every row.
  void (*residual)(const Tile& tile, Index p, Index response, const double* high, const double* low,
                   double reach);
  // Adds X'W times those residuals to (high, low), and returns their weighted sum of squares. Leaves W times
  // the residuals in their place.
  double (*gradient)(const Tile& tile, Index p, const double* size, double* high, double* low,
                     const Upcoming& upcoming);
  // gram[i * stride + j] += column i . column j, for i in [top, bottom) and every j >= i.
  void (*cross)(const Tile& tile, Index top, Index bottom, double* gram, Index stride, Upcoming upcoming);
  // c += sign * a b, over `columns` columns of the row-major b and c.
  void (*add_product)(const Product& product, double sign, Index columns, double* c, Index stride);
  // out[i] := 1 - the squared length of row i. `out` is aligned.
  void (*one_minus_squares)(const Tile& tile, double* out);
  // Row i of `out`, which may be the tile, := factors[i] times the tile's.
  void (*scale_rows)(const Tile& tile, const double* factors, const Tile& out);
  // Applies the pending updates to columns [first, last), and writes their t, v and part of w.
  void (*two_sided_sweep)(const TwoSidedStep& step, Index first, Index last, double* w);

  // The rest solve one problem to a lane. They write the members that they can certify, and leave the
  // rank of the others untouched. `work` is aligned to a cache line.
  Index (*lane_workspace)(Index columns);
  void (*solve_stack)(const SmallTask& task, const StackLanes& stack, double* work);
  void (*solve_groups)(const SmallTask& task, const GroupLanes& groups, double* work);
  Index (*window_workspace)(const WindowTask& task, Index span);
  // Writes segment_sums_size doubles to each segment's `sums`.
  void (*sum_segments)(const WindowTask& task, const SegmentLanes& segments, double* work);
  Index (*segment_sums_size)(const WindowTask& task);
  // Per-row results are one for each member: its last row's.
  void (*solve_windows)(const WindowTask& task, const SegmentLanes& segments, double* work);
  Index (*response_workspace)(Index p, Index responses);
  // Column c of y is member first + c * step.
  void (*solve_responses)(const SharedDesign& design, const View& y, Index responses, const Results& results,
                          Index first, Index step, double* work);
  // out[j * stride + c] := column j of the projector . column c of y, shifted and summed as solve_responses
  // does. Then follow rows of y'Wy, the largest |y|, and the shift's multiple.
  void (*project)(const SharedDesign& design, const View& y, Index responses, double* out, Index stride,
                  double* work);
  // The same for rows [begin, end) of one response, in double-double. `sums` must start as zeros.
  void (*project_one)(const SharedDesign& design, const View& y, Index begin, Index end, double* sums);
  // Finishes that response from the sums over all its rows, which it destroys.
  void (*solve_projected)(const SharedDesign& design, double* sums, const Results& results, Index member);
};

// The best that the processor runs, or a lower one that the environment variable FASTWLS_ISA names. Throws
// std::invalid_argument if it names none.
const Kernel& kernel();

}  // namespace fastwls
