// Every threshold of the core, with its reason. docs/numerics.md derives those that bear on accuracy. The
// others only trade one kind of speed for another, and were measured on x86-64 with AVX2 and AVX-512.
#pragma once

#include "support/view.hpp"

namespace fastwls::tuning {

// ---- What an answer is certified to ----

// The twelve-digit promise.
inline constexpr double coef_tolerance = 1e-12;
// Relative errors of the residual's length and of a covariance: far below any sampling error, and within
// reach of doubles on ordinary data.
inline constexpr double norm_tolerance = 1e-10, covariance_tolerance = 1e7 * unit_roundoff;
// A float64 column of unit length this near the others' span depends on them. It lies between the rounding
// of an exact dependence (2^-48) and the distance of a cubic in raw years (2^-27).
inline constexpr double rank_tolerance = 0x1p-42;

// ---- What the error bounds assume ----

// The backward error of Householder QR: its R is exact for columns that are each off by this part of their
// length. Measured, with a margin that tests/test_bounds.py checks; repeated rows are the worst case.
inline constexpr double kernel_backward_error = 32 * unit_roundoff;
// The same for LAPACK's work on a triangle: pivoted QR, and singular values.
inline constexpr double lapack_backward_error = 128 * unit_roundoff;
// Beyond this many columns the kernel's grows with their square root, since equal columns of repeated rows
// round alike. LAPACK's is no less.
inline constexpr double flat_error_columns = 16;
// The kernel's constant holds while a lane sums at most this many rows of a tile, and R is rounded at most
// this often before it is merged with another.
inline constexpr Index rows_per_lane = 48, tiles_per_chunk = 16;
// The backward error of a Gram matrix counts its additions, and these: the roundings of a row's weight, shift
// and product; and this many times the square root of the columns for Cholesky, which is about six standard
// deviations. tests/test_bounds.py checks the margin.
inline constexpr double gram_row_roundings = 6, cholesky_deviations = 2;
// Beyond this ratio of weights, rows may vanish from a sum altogether, which rounds all entries the same way.
inline constexpr double absorbed_weights = 0x1p44;
// Rows that a lane sums in one tile of a Gram matrix. Wide tiles are taller, to spread the cost of their
// totals.
inline constexpr Index gram_rows_per_lane = 32, wide_gram_rows = 256, narrow_gram_columns = 32;
// Where each lane holds a problem of its own, rows are added lane_step_rows at a time to a chunk's sum, and
// chunks to a compensated total. Windows add one at a time, within a block.
inline constexpr Index lane_step_rows = 4, lane_tile_rows = 32, lane_chunk_rows = 64, window_block = 16;
inline constexpr Index lane_additions = lane_step_rows + lane_chunk_rows / lane_step_rows + 3;
static_assert(window_block + 3 <= lane_additions);
// The same sums in double-double. Each addition rounds a low part that has grown with the additions before
// it.
inline constexpr double pair_backward_error =
    lane_additions * lane_additions / 2 * unit_roundoff * unit_roundoff;
// LAPACK factors chunks of this many rows. A wide chunk is longer, or merging would be most of the work.
inline constexpr Index lapack_chunk_rows = 512, lapack_rows_per_column = 3;
// Rows of many responses that are summed in plain arithmetic before they join a compensated total.
inline constexpr Index response_block_rows = 32;
// The bounds neglect terms in (backward error * condition)^2, which up to here are a tenth of the rest.
inline constexpr double first_order_limit = 0.1;
// Inside these limits no square, and no term of a bound, can overflow. Outside them the data is rescaled.
inline constexpr double safe_size = 0x1p64, safe_weight = 0x1p128;
// Below this length, or this sum of squares, what was lost to underflow could matter.
inline constexpr double tiny_length = 0x1p-350, tiny_squares = 0x1p-900;
// A residual this small beside y, in even the lightest row, is 2^17 times below y's last bit: an exact fit.
inline constexpr double negligible_residual = 0x1p-70;
// A y whose largest value exceeds its median by more bits than a double holds has a sentinel in it.
inline constexpr Index sentinel_bits = 53;

// ---- Refinement ----

// A step gains at least 0.6 digits and commonly eight. A problem that needs more is cheaper in
// multiprecision.
inline constexpr int refinement_steps = 5;
// Tiles in a chunk of the gradient pass. Their sums are compensated, so this only sizes the tasks.
inline constexpr Index gradient_tiles_per_chunk = 32;
// A Gram matrix's backward error is typical of each entry. The norm of all of them, which a step feels, is
// taken as this many times larger.
inline constexpr double contraction_margin = 4;
// Refinement leaves an error of about roundoff^2 times the square of amplification * sqrt(weight_sum). Beyond
// this value of that, graded weights get their own bound instead.
inline constexpr double refinable_amplification = 1e6;
// Beyond this contraction a second Gram matrix, of orthogonalised columns, costs less than the further steps.
inline constexpr double slow_contraction = 0x1p-10;
// A column is orthogonalised if the others explain all but the reciprocal of this of its squared length.
// Those that are left then seldom come near what a covariance can bear.
inline constexpr double nearly_dependent = 100;
// Orthogonalising a column costs as much as eight of its rows of the Gram matrix, so Householder QR is faster
// if more than this part of them need it, and more than a few.
inline constexpr double orthogonalised_share = 0.25;
inline constexpr Index few_orthogonalised = 6;

// ---- The shift ----

// Rows that are sampled to find the constant and the others' centres. The centres are then off by a quarter
// of a standard deviation, which costs the conditioning little. A problem of one tile makes do with half.
inline constexpr Index shift_sample_rows = 16;
// If the sample's weights are more unequal than this, the heaviest row of all is the centre. A dummy is then
// exactly zero in the rows that would drown it.
inline constexpr double graded_weights = 0x1p20;
// Successive windows share up to this many rows, so that one of them is likely to be present to shift by.
inline constexpr Index window_anchor_rows = 8;

// ---- Windows that grow or fade ----

// A column is shifted again once its mean makes this part of its squared length, which is half a standard
// deviation away. Stationary data then hardly ever move.
inline constexpr double drifted_share = 0.2;

// Weights are referred to a new row after this many half-lives, by when the older rows count for little.
inline constexpr double reference_halflives = 4;
// Fading rounds a weight as often as this many additions would.
inline constexpr Index fading_additions = 6;
// The rank belongs to the rows of the first number of half-lives, as in a stream (forgotten_column). Sums
// take in the second, so that a column which is about to be forgotten still has all its digits.
inline constexpr double ranked_halflives = 512, summed_halflives = 640;
// No factor of decay passes the first number of half-lives, so nothing underflows to zero. A least
// weight of the second number stands for any below it. Lanes leave a window whose last row is as faded as the
// third, beside a row later in its block.
inline constexpr double most_halflives = 900, least_faded_weight = 0x1p-300, least_growth = 0x1p-250;
// If more rows than this leave between two windows, they are summed apart first.
inline constexpr Index most_listed_rows = 8;
// A long unit is cut into segments of this many times the root of all the rows, so that merging every earlier
// one costs a few cycles for each row; but into no more than the second number.
inline constexpr double segment_rows_per_root = 4;
inline constexpr Index most_unit_segments = 256;
// Segments in a task, at least. Those of like length share a vector, and neighbouring units their cache
// lines.
inline constexpr Index least_task_segments = 64;
// Lanes take windows of any width that have this many rows for each column.
inline constexpr Index wide_window_rows = 4;
// In rows that are reread: adding one row to multiprecision sums, and solving from those for each column.
inline constexpr double rows_per_exact_row = 300, rows_per_exact_column = 600;
// Solving one window from those costs more than this many cost in double-double lanes, twice over.
inline constexpr double lane_windows_per_exact_window = 50;
// The sums start with the first number of bits, and double them up to the second. A pivot or a variance
// must stand the third number clear of their rounding.
inline constexpr Index least_window_bits = 256, most_window_bits = 8192, window_guard_bits = 96;

// ---- The dual of a ridge ----

// With fewer columns the p x p problem costs no more than setting up the dual.
inline constexpr Index least_dual_columns = 24;
// Columns that are summed in one go. A panel of a few hundred rows stays in the second-level cache.
inline constexpr Index dual_panel_columns = 128;
// Its triangle is summed in at most this many strips, each a multiple of the rows that fill the registers.
inline constexpr Index most_dual_strips = 16, dual_strip_rows = 12;
// A column whose size^2 / ridge is this many bits above the nth largest, as a time stamp's is, would spoil
// the dual's condition number, and is solved for directly.
inline constexpr int stiff_column_bits = 16;
// Behind the dual stands a p x p problem, so it may take more steps than other refinements.
inline constexpr int dual_refinement_steps = 10;
// It is abandoned if a step might leave more than this part of the error.
inline constexpr double worst_contraction = 0.25;
// Sums of reciprocal weights below this cannot overflow.
inline constexpr double most_dual_variance = 0x1p1000;

// ---- Penalties, bounds and equalities ----

// Beside a gap that only a penalty bridges, a column this many bits smaller than is typical counts as empty.
inline constexpr Index negligible_column_bits = 16;
// As rows, equalities are this many bits heavier than the data. In the first guess that finds nearly the
// right bounds and leaves the data half its digits. In multiprecision the error is the weight's reciprocal
// times up to 2^84 for each of the two rank rules, and times the number of rows.
inline constexpr int guessed_equality_bits = 26, exact_equality_bits = 256;
// An equality holds if it is off by the first part of its terms, which is a few roundings. It is contradicted
// beyond the second number of rank tolerances.
inline constexpr double equality_rounding = 0x1p-46, contradiction_margin = 4;
// After Householder QR a covariance is off by about the unit roundoff times the condition. This part of the
// backward error is four times that.
inline constexpr double factor_covariance_share = 0.125;
// Block pivoting may take this many steps that leave no fewer violations, before it exchanges one coefficient
// at a time. It gives up after the second number of steps and one for each column.
inline constexpr int block_pivoting_chances = 3, block_pivoting_steps = 12;
// Each pass over the rows may also change which bounds hold, so there are more than refinement_steps.
inline constexpr int constrained_rounds = 8;
// Steps of the descent for each column. The guess may stop short; the exact one always ends, commonly after
// one step for each, and its limit only guards against a fault.
inline constexpr Index descent_steps_per_column = 6, exact_steps_per_column = 1000;
// Many responses meet the same faces, of which this many are kept: all, up to eight columns. A task has
// enough responses to repay factoring them, and a pass of refinement as many as keep its tile in the
// first-level cache.
inline constexpr Index kept_faces = 256, constrained_responses_per_task = 1536, refined_together = 32;
// A residual within this many times the roundoff of an exact fit says nothing of which bounds hold.
inline constexpr double exact_fit_margin = 8;
// A multiplier in multiprecision is zero below this many bits beyond the range of the weights. Its rounding
// is 32 bits less, and one that matters to the twelfth digit at the rank tolerance is 16 bits more.
inline constexpr Index zero_multiplier_bits = 140;

// ---- Multiprecision ----

// The rank rule leaves a pivot above 2^-(range + 84), and rounding leaves a zero below 2^-(range + 200). A
// pivot, or a value of 1 - leverage, counts as zero below these many bits beyond the range.
inline constexpr Index zero_pivot_bits = 160, zero_leverage_gap_bits = 150;
// Costs in multiply-adds, to decide on threads: of an exact product, of two limbs in BigFloat arithmetic, and
// of a row's leverage beside that in doubles.
inline constexpr double work_per_exact_product = 80, work_per_limb_product = 50, multiprecision_row_cost = 50;
// Each chunk converts p^2 long sums, which takes about as long as adding the second number of rows.
inline constexpr Index exact_chunk_rows = 16384, exact_unsplit_rows = 1024;

// ---- Rank and minimum norm ----

// Weights whose roots differ by less than this seldom change the rank, so the weighted factor is asked first.
inline constexpr double mild_root_ratio = 64;
// A stream keeps an unweighted factor too beyond this ratio of weights. Up to it they move a distance between
// columns by at most 2^10, which leaves an exact dependence (2^-53) below rank_tolerance.
inline constexpr double mild_weight_ratio = 0x1p20;
// A column's rounding is taken to be at least this share of its tolerance, which for float64 is two last
// places. The distance that a relation leaves shows only some of it, and by chance may show very little.
inline constexpr double least_rounding_share = 0x1p-9;

// ---- Streams that forget, and single rows ----

// Householder QR takes rows in blocks over which the weights decay by no more than this, which costs the
// oldest of them five bits; and of no more than this many values, since a block is copied.
inline constexpr double block_decay = 0x1p-10;
inline constexpr Index decay_block_values = 1 << 18;
// Roots of the decay at which earlier rows, and a column that has been zero ever since, count as gone. The
// column's entries in the heavy rows, and under the squared decay, are the square of its root.
inline constexpr double forgotten_rows = 0x1p-500, forgotten_column = 0x1p-256;
// Beside a pivot that is below the first part of its column's length, a silent column's coefficient is off by
// the square of the second over its root. It is forgotten at the third, before that passes a few millionths.
inline constexpr double exposing_pivot = 0x1p-26, exposure_roundoff = 256 * unit_roundoff,
                        forgotten_exposed_column = 0x1p-36;
// A silent column's share in a constant that several make is off by the backward error over its root.
inline constexpr double least_sharing_column = 0x1p-14;
// Absent rows make a ridge heavier beside the data. By this decay it has long been all that counts.
inline constexpr double least_idle_decay = 0x1p-400;
// Where decay has left columns so nearly dependent that the error may pass the first number, those within the
// second of the others' span count as dependent. The error is about the backward error over its square.
inline constexpr double wound_up_error = 1e-3, wound_up_distance = 0x1p-16;
// Single rows are factored together once there are this many, or this many for each column. That spreads the
// O(p^3) of merging, and limits the rounding errors of updates by one row.
inline constexpr Index recent_rows = 512, recent_rows_per_column = 4;
// Where several columns make the constant, updates by one row must be this certain. Their bound is then about
// a hundred times their error, so they still keep twelve digits.
inline constexpr double recursive_constant_tolerance = 1e-10;
// A sum in a null vector is zero if it is this small beside its terms. Half the digits of a double allow for
// the error of a relation, which grows with the conditioning.
inline constexpr double cancelled_sum = 1e-9;
// In multiples of a relation's rounding error: an entry that is probably round-off, and one so small that
// removing it needs no refit of the others.
inline constexpr double slight_entry = 64, harmless_entry = 0.25;
// The minimum norm may move the fitted values by this many rank tolerances of their length: a relation holds
// to one tolerance, and several act at once.
inline constexpr double fit_drift = 32;
// Where the terms of the fit cancel it may move further: by this part of the fitted values, or of the
// residual, which changes the sum of squares in its tenth digit.
inline constexpr double slight_of_fit = 0x1p-20, slight_of_residual = 0x1p-16;
// Coefficients whose own terms are larger may move it by their own rounding, up to this part of the fitted
// values or the part of the residual above.
inline constexpr double slight_of_exact_fit = 0x1p-30;
// Relations that do within this factor of the worst one's harm are given up with it, to save rounds.
inline constexpr double comparable_harm = 64;
// With fewer rows than columns, QR of the transpose and one correction leave an error of about
// (roundoff * condition)^2 * condition, which is negligible up to the first limit. The second keeps rows of
// very unequal length, which the rank rule might find negligible, out of that path.
inline constexpr double transposed_condition = 1e6, transposed_unscaled_condition = 1e10;
// Rows depend on each other there if they do so in every column to this part of its length. The margin is for
// the rank rule, which measures from a few of the columns and not from the best subspace.
inline constexpr double row_relation_tolerance = rank_tolerance / 4;
// A Cholesky pivot this small beside its diagonal entry may be the rounding of a relation among thousands of
// dummies. The relation's entries must then be whole numbers to within the second part of the column's
// length.
inline constexpr double suspect_pivot = 0x1p-30, whole_number_slack = 0x1p-20;
// Checking a relation on dense rows costs a product for each of its terms, and this many more. Householder QR
// is faster if the relations come to more than the second for each column.
inline constexpr Index relation_overhead = 4, relation_terms_per_column = 8;
// In lanes, an entry of a null vector is rounding if its column's share is below the first number. The others
// must be within the second of the dependent column, both in share and in units, or the member is solved
// alone.
inline constexpr double vanishing_share = 0x1p-48, plain_relation = 0x1p12;
// A column this much larger than the nth largest costs those rows two digits of their conditioning.
inline constexpr double dominant_column = 256;
// In lstsq, round-off passes for a real effect in fewer than one of this many calls.
inline constexpr double false_alarm_odds = 1000;
// A larger column is not round-off, whatever stands beside it: this is four last places of Unix time.
inline constexpr double largest_roundoff = 0x1p-20;
// Over n rows sin(m pi k) reaches about 4 m n roundoffs, and these limits take in the first harmonics. Its
// drift explains under half of a trend's sum of squares, so a real column of that size must gain log(2).
inline constexpr double least_phase_roundoff = 2, most_phase_roundoff = 64, phase_roundoff_gain = 0.69;
// Scaling the columns moves singular values by up to about this even when their units are alike.
inline constexpr double units_margin = 16;

// ---- Sparse designs ----

// Terms that an entry of a sparse Gram matrix sums before it is banked, which costs a sweep of its row.
inline constexpr Index sparse_chain = 128;
// Rows of CSR that are read at a time. The bound on a gradient's rounding allows for no more.
inline constexpr Index sparse_block_rows = 1024;
// The span of CSC's rows that one visit to all its columns serves, and so the rows that are read at a time.
inline constexpr Index most_sparse_run_rows = 4096;
// With entries in more than this part of the rows, a column is faster in a tile. A sample of CSR tells.
inline constexpr double dense_column_share = 0.25;
inline constexpr Index density_sample_rows = 128;
// Skipping a tile's zeros in a product pays if at most this part of it is anything else.
inline constexpr double sparse_tile_share = 0.125;
// What an entry costs a pass, in multiply-adds.
inline constexpr double work_per_entry = 50;

// ---- Residuals and leverage ----

// 1 - leverage comes by subtraction, with an error of backward error * condition, and should exceed that by
// this factor.
inline constexpr double leverage_margin = 1e8;
// A row with leverage this near 1 has lost four digits to that subtraction, and so has its residual.
inline constexpr double leverage_gap = 1e-4;
// Weights this unequal can bring a leverage that near 1 by themselves.
inline constexpr double unequal_weights = 1 / leverage_gap;
// In a sandwich, the residual of a row this much heavier than others magnifies any error in its row of Q.
// That error grows with the condition, and doubles serve up to the second limit.
inline constexpr double stiff_weights = 1e10, stiff_condition = 1e3;
// The most that a row's products with the covariance factor may cancel in doubles: to ten digits, or to the
// last under stiff weights.
inline constexpr double most_cancellation = 1e6, most_stiff_cancellation = 10;
// A residual in double-double is off by 2^-106 of its terms, so terms this far above the norm leave 14
// digits.
inline constexpr double most_reach = 1e18;

// ---- Sandwiches ----

// Residuals and rows of Q are each good to ten digits, so a sum of scores this small beside its terms is
// zero.
inline constexpr double score_tolerance = 1e-10;
// The rounding of y explains scores only up to this part of a typical residual. Beyond it the rounding is the
// noise itself, and the test for an exact fit decides.
inline constexpr double slight_rounding = 0.1;
// The bound on a Gram matrix of scores grows with the cube of its width, and beyond this seldom holds.
inline constexpr Index most_score_gram_columns = 100;
// A chunk keeps a sum for each cluster, or rereads a row for each lag. It has this many rows for each.
inline constexpr double rows_per_overhead = 4;
// A moving sum is formed afresh once a window's length of rows has left it, and at least this many.
inline constexpr Index least_resummed_rows = 16;
// A leverage that is the sum of an absorbed part and a solved one is taken as one if it is this near, beyond
// the solve's own error. A row any nearer has no digits of 1 - leverage to divide by.
inline constexpr double absorbed_leverage_error = 1e-11;
// A row may be fitted exactly if its residual, beside a typical one, is below the first plus the second times
// its leverage. Leverages sum to the rank, so chance raises one false alarm in a thousand for each column.
inline constexpr double fitted_residual = 1e-9, fitted_residual_per_leverage = 1e-3;
// A row with less of a leverage of its own hides no variance of a slope. The effects alone fit it, as they do
// a worker's only move between two groups of firms.
inline constexpr double least_blinding_leverage = 1e-13;
// Up to this many columns, a loop over one row's scores costs more than its additions, so each width is
// compiled.
inline constexpr Index most_unrolled_sums = 8;

// ---- Absorbed effects ----

// The levels' dense Schur complement then takes 3.2 GB, and about a minute to factor.
inline constexpr Index most_other_levels = 20'000;
// The heaviest weight is scaled to this power of two, and none is taken as less than the floor. Their
// products with scaled columns then stay in range.
inline constexpr int heaviest_weight_exponent = 300;
inline constexpr double least_scaled_weight = 0x1p-700;
// Effects up to this many times the typical residual are subtracted in doubles, which costs two digits.
inline constexpr double most_plain_effect = 128;
// Refinement ends when the next step would change the residuals by less than this share of their size, or the
// column by less than the second, far below the rank rule's tolerance.
inline constexpr double settled_share = 0x1p-40, negligible_share = 0x1p-80;
// Each step gains at least three digits, and commonly ten.
inline constexpr int most_refinements = 8;
// A column whose largest value is further from one is scaled, so that weighted squares stay in range.
inline constexpr int moderate_exponent = 100;
// The condition is the norm of the inverse of S, with S scaled by the levels' ties.
// Up to these, each step of refinement gains three digits or more.
inline constexpr double most_double_condition = 1e11, most_double_double_condition = 1e27;
// Leverages are not refined, so they are found in double-double once doubles would leave them fewer than
// twelve digits. With more levels that takes seconds, and ten digits will do; with more still, minutes.
static constexpr double most_leverage_condition(Index levels) {
  return levels <= 400 ? 1e3 : levels <= 1500 ? 1e6 : most_double_condition;
}
// A unit that touches this share of the levels is added faster as a dense row of a matrix product.
inline constexpr double dense_unit_share = 0.15;
inline constexpr Index least_dense_levels = 8, dense_units_at_once = 128;
// Up to this, scanning for a unit's levels is faster than sorting them.
inline constexpr Index levels_scanned_per_row = 8;

// ---- Which path pays ----

// Lanes need enough members to fill a vector. With more responses than this, sharing one factor is faster.
inline constexpr Index least_lane_members = 4, most_lane_responses = 7;
// Beyond these a vector of problems leaves the first-level cache. Windows stay longer, since solving each
// alone rereads all its rows.
inline constexpr Index most_lane_columns = 32, most_lane_rows = 1024, most_lane_values = 5000,
                       most_window_columns = 64;
// Lanes pay for absent rows too, which a member solved alone skips. That matters beyond this many rows.
inline constexpr Index sparse_lane_rows = 128;
// Forming the projector costs about three QR factorisations, which this many responses repay.
inline constexpr Index least_projected_responses = 16, projected_responses_per_column = 3;
// The projector's error grows with the condition. Beyond this squared condition number for each column they
// are orthogonalised first, with the second number in place of nearly_dependent.
inline constexpr double projection_condition2 = 50, orthogonal_enough = 2;
// Summing P'X in double-double about halves the projector's error bound, and costs as much as four responses
// for each column. This many for each hide that.
inline constexpr Index exact_defect_responses_per_column = 32;
// A kept projector takes this many responses one to a lane, and fewer one after another.
inline constexpr Index least_lane_responses = 7;
// What a value of it costs one response, in multiply-adds. It comes from memory, and is used once.
inline constexpr double work_per_projector_value = 6;
// Values of Y that are copied at a time, to solve scattered responses together.
inline constexpr Index gathered_response_values = 1 << 20;
// Responses that ride along with one factorisation, unless it is so wide that more are worth its cost.
inline constexpr Index responses_per_factor = 48;
// Up to the first number, loops over the columns are unrolled, which halves the time of a small solve. Up to
// the second, a problem is finished in the kernel with no allocation; beyond it blocked routines are faster.
inline constexpr Index unrolled_columns = 8, small_columns = 16;
// Up to this side a whole triangle of sums is faster than blocks of it, though a few spill from the
// registers.
inline constexpr Index widest_triangle = 6;
// The exact gain takes p^3 / 6 scalar products, and is worth trying before a refinement if p^2 is at most
// this many times the rows.
inline constexpr Index exact_gain_ratio = 3;
// A sample of 2 p + probe_spare_rows rows shows whether Cholesky is hopeless. It is tried if it is at most
// one row in least_probe_step, and believed if half the spare rows are present. With few columns a wasted
// pass costs too little to risk a false alarm.
inline constexpr Index probe_spare_rows = 64, least_probe_step = 24, least_probe_columns = 48;
// Starting to solve a member alone costs about as much as reading this many rows.
inline constexpr Index rows_per_lone_solve = 200;
// Taken rows that lie further apart than this are likely to come from main memory, and not from a cache.
inline constexpr Index scattered_bytes = 1 << 23;
// Indices that are checked between two looks for Ctrl-C: about a millisecond's worth.
inline constexpr Index checked_indices = 1 << 20;
// A longer group is solved alone, where it does not wait for the longest of its neighbours.
inline constexpr Index most_group_lane_rows = 256;
// Columns of a tile that stay in cache while the others pass: a fifth of a typical second-level cache.
inline constexpr Index gram_panel_columns = 96;
// Beyond this width threads share one Gram matrix, a panel each, and pack this many tiles between meetings.
inline constexpr Index shared_gram_columns = 400, shared_gram_tiles = 4;
// Up to here the SIMD kernel factors faster than LAPACK.
inline constexpr Index kernel_columns = 600;
// Up to here nothing calls BLAS, so a problem may be solved on a worker thread.
inline constexpr Index narrow_columns = 128;
// Up to here our triangular routines keep pace with LAPACK, whose threads would then spin for a tenth of a
// second on the cores that the next pass over the rows needs.
inline constexpr Index own_triangle_side = 1500;
// Beyond it, Cholesky takes this many rows at a time, and leaves the rest to dgemm.
inline constexpr Index cholesky_panel_rows = 240;
// Below this side, blocking a triangle costs more than it saves.
inline constexpr Index blocked_triangle_side = 16;
// dgemm and dtrsm pack their operands, which fewer vectors than this do not repay; nor dgesv a smaller side.
inline constexpr Index least_blas_vectors = 4, least_blas_side = 33;
// Our one-pass bidiagonalisation takes about two thirds of LAPACK's time, and is used up to this side and
// this many right-hand sides. From kernel_columns to the third number LAPACK is as fast, because the threads
// of its QR are still spinning on the cores that ours would need.
inline constexpr Index own_bidiagonal_side = 3000, own_bidiagonal_sides = 32, least_long_bidiagonal = 1200;
// A narrower pass of it is over before a second thread could help.
inline constexpr Index split_sweep_columns = 400;

// ---- Caches and threads ----

// Doubles that a first-level cache surely holds, and half of a second-level one.
inline constexpr Index cached_doubles = 4096, second_level_doubles = 65536;
// Responses in one pass of the projection: a block of their rows fills the first-level cache.
inline constexpr Index responses_per_pass = 96;
// Fewer rows than this do not repay the start of a tile or a task.
inline constexpr Index least_tile_rows = 64;
// Changing the processor's underflow mode is not worth it for this few rows.
inline constexpr Index unflushed_rows = 256;
// Work, in multiply-adds, below which waking a second thread costs more than it saves.
inline constexpr double work_per_thread = 4e5;
// Sums merge for almost nothing, unlike triangles, so a pass that makes sums is shared this much sooner.
inline constexpr double gram_work_factor = 2;
// What reading one value into a tile costs, and starting one member of a batch, in those units.
inline constexpr double work_per_value = 12, work_per_member = 1000;
// With fewer rows than this for each column, merging two threads' factors costs what splitting saves.
inline constexpr Index split_rows_per_column = 8;
// A short problem is split into at most this many chunks, and any problem into at most this many tasks.
inline constexpr Index most_short_chunks = 8, most_tasks = 64;
// Members in one task: enough to hide its start, and few enough to balance threads and answer Ctrl-C.
inline constexpr Index most_block_members = 4096;
// Releasing the GIL costs a tenth of a solve of this many values, or columns.
inline constexpr Index values_under_gil = 2000, columns_under_gil = 32;

}  // namespace fastwls::tuning
