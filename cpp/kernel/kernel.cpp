// Compiled once per instruction set, with FASTWLS_KERNEL and FASTWLS_KERNEL_NAME naming it. Everything
// but the table has internal linkage, and the table needs no initialiser to run.

// First, so that the templates in error_bound.hpp see its overloads for vectors.
#include "kernel/simd.hpp"

// The parts of the table.
#include "kernel/blocked_qr_update.hpp"
#include "kernel/one_response.hpp"
#include "kernel/residual.hpp"
#include "kernel/scores.hpp"
#include "kernel/short_problem.hpp"
#include "kernel/two_sided.hpp"
#include "kernel/windows.hpp"

namespace fastwls {
namespace {

// GCC leaves the upper halves of the registers dirty after a call that passes vectors, and the caller's next
// SSE instruction then stalls for as long as a tiny solve takes.
template <auto Function, class... Arguments>
void entry(Arguments... arguments) {
  Function(arguments...);
#ifdef __AVX__
  _mm256_zeroupper();
#endif
}

}  // namespace

extern constinit const Kernel FASTWLS_KERNEL{
    .name = FASTWLS_KERNEL_NAME,
    .lanes = lanes,
    .read = read,
    .weigh = weigh,
    .sum_magnitudes = sum_magnitudes,
    .sum_log_weights = sum_log_weights,
    .update_qr = update_qr_blocked,
    .solve_small = entry<solve_small>,
    .solve_short = entry<solve_short>,
    .residual = residual,
    .gradient = gradient,
    .cross = cross,
    .add_product = add_product,
    .one_minus_squares = one_minus_squares,
    .scale_rows = scale_rows,
    .two_sided_sweep = two_sided_sweep,
    .lane_workspace = lane_workspace,
    .solve_stack = entry<solve_stack>,
    .solve_groups = entry<solve_groups>,
    .window_workspace = window_workspace,
    .sum_segments = entry<sum_segments>,
    .segment_sums_size = segment_sums_size,
    .solve_windows = entry<solve_windows>,
    .response_workspace = response_workspace,
    .solve_responses = entry<solve_responses>,
    .project = entry<project>,
    .project_one = entry<project_one>,
    .solve_projected = entry<solve_projected>,
};

}  // namespace fastwls
