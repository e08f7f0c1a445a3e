// Compiled once per instruction set, with FASTWLS_KERNEL and FASTWLS_KERNEL_NAME naming it. Everything
// but the table has internal linkage, and the table needs no initialiser to run.

// First, so that the templates in error_bound.hpp see its overloads for vectors.
#include "kernel/simd.hpp"

// The parts of the table.
#include "kernel/blocked_qr_update.hpp"
#include "kernel/residual.hpp"
#include "kernel/responses.hpp"
#include "kernel/scores.hpp"
#include "kernel/two_sided.hpp"
#include "kernel/windows.hpp"

namespace fastwls {

extern constinit const Kernel FASTWLS_KERNEL{
    .name = FASTWLS_KERNEL_NAME,
    .lanes = lanes,
    .read = read,
    .weigh = weigh,
    .sum_magnitudes = sum_magnitudes,
    .sum_log_weights = sum_log_weights,
    .update_qr = update_qr_blocked,
    .solve_small = solve_small,
    .residual = residual,
    .gradient = gradient,
    .cross = cross,
    .add_product = add_product,
    .one_minus_squares = one_minus_squares,
    .scale_rows = scale_rows,
    .two_sided_sweep = two_sided_sweep,
    .lane_workspace = lane_workspace,
    .solve_stack = solve_stack,
    .solve_groups = solve_groups,
    .solve_windows = solve_windows,
    .response_workspace = response_workspace,
    .solve_responses = solve_responses,
    .project = project,
};

}  // namespace fastwls
