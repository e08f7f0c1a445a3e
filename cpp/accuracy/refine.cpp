// A step takes g = X'W(y - Xb) from the original rows and sets b += R^-1 h, with h = R^-T g. Since h is R
// times the error before the step, coefficient j is off afterwards by at most
//
//   sensitivity[j] * (contraction * |h| + floor)
//
// where `floor` is the kernel's own rounding. A small step alone would prove nothing: steps also vanish at
// wrong answers. b is held in double-double, or the steps would stall at (roundoff * condition)^2.
#include "accuracy/refine.hpp"

#include "rows/tiles.hpp"
#include "support/double_double.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

constexpr int max_steps = 5;

// A row of the request's arguments holds these, then p high parts of b and p low parts. For each such row,
// the summary's first half holds the high parts of g and of r'Wr, and its second half their low parts.
enum Argument : Index { response, reach, coefficients };

}  // namespace

double reach_of(const Factor& factor, Index response, const double* coef) {
  double sum = scaled_size(factor.tally(), factor.columns() + response);
  for (Index j = 0; j < factor.columns(); ++j) sum += scaled_size(factor.tally(), j) * std::abs(coef[j]);
  return sum;
}

Summary scan_gradient(const Rows& rows, const Request& request) {
  const Index p = rows.columns, width = width_of(rows), count = request.arguments.rows();
  const bool scaled = needs_scaling(request.tally.data(), width);
  Vector size(p, uninitialized);
  for (Index j = 0; j < p; ++j) size[j] = scaled_size(request.tally.data(), j);

  const auto leaf = [&](Index begin, Index end) {
    std::optional<FlushUnderflow> flush;
    if (end - begin > 256) flush.emplace();
    Summary sums(2 * area(count, p + 1));
    OwnedTile tile(width, std::min(end - begin, cached_tile_rows(width)));
    for (Index cursor = begin; tile.next(rows, cursor, end);) {
      if (scaled) scale_tile(tile, request.tally.data());
      for (Index c = 0; c < count; ++c) {
        const double *arguments = request.arguments[c], *coef = arguments + coefficients;
        double *high = sums.data() + c * (p + 1), *low = high + sums.size() / 2;
        kernel->residual(tile, p, static_cast<Index>(arguments[response]), coef, coef + p, arguments[reach]);
        add_double_double(high[p], low[p],
                          kernel->gradient(tile, p, size.data(), high, low,
                                           upcoming_rows(rows, tile, c ? rows.count : cursor)),
                          0.0);
      }
    }
    return sums;
  };
  const double work = work_of(rows, 8.0 * static_cast<double>((p + 2) * count));
  return reduce_chunks(rows.count, chunk_count(rows.count, 32 * cached_tile_rows(width), work), work, leaf,
                       merge_gradients);
}

void merge_gradients(Summary& into, const Summary& other) {
  for (Index i = 0, half = into.size() / 2; i < half; ++i)
    add_double_double(into[i], into[half + i], other[i], other[half + i]);
}

void refine(const RowSource& source, const Subproblem& problem, const Analysis& analysis, double contraction,
            bool needs_norm, Solution& solution, Indices& pending) {
  const Index p = problem.factor.columns(), all = problem.whole.columns();
  const double weight_sum = problem.factor.tally()[tally::weight_sum];
  double spread = 0;
  for (Index j = 0; j < p; ++j) spread += std::sqrt(analysis.sensitivity2[j]) * analysis.size[j];
  solution.low = Matrix(solution.coef.rows(), p);

  for (int step = 0; step < max_steps && pending.size() > 0; ++step) {
    const Index count = pending.size();
    Request request = request_for(Pass::gradient, problem.whole, Matrix(count, coefficients + 2 * all));
    for (Index i = 0; i < count; ++i) {
      double *arguments = request.arguments[i], *coef = arguments + coefficients;
      for (Index j = 0; j < p; ++j) {
        coef[problem.column(j)] = solution.coef[pending[i]][j];
        coef[all + problem.column(j)] = solution.low[pending[i]][j];
      }
      arguments[response] = static_cast<double>(pending[i]);
      arguments[reach] = reach_of(problem.whole, pending[i], coef);
    }
    const Summary sums = source.run(request);
    if (sums.size() != 2 * count * (all + 1))
      throw std::invalid_argument("the summary does not hold a gradient");

    Matrix gradient(count, p, uninitialized);
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < p; ++j) gradient[i][j] = sums[i * (all + 1) + problem.column(j)];
    }
    const Matrix half_step = product(gradient, analysis.inverse, p > narrow_columns);
    const Matrix change = product_with_transpose(half_step, analysis.inverse, p > narrow_columns);

    Index remaining = 0;
    for (Index i = 0; i < count; ++i) {
      const Index c = pending[i];
      double* coef = solution.coef[c];
      for (Index j = 0; j < p; ++j) add_double_double(coef[j], solution.low[c][j], change[i][j], 0.0);
      const double before = sums[i * (all + 1) + all], half2 = dot(half_step[i], half_step[i], p);
      const double squares = std::max(0.0, before - half2);

      // Each residual is off by a multiple of its offset, and so is each tile's part of the gradient.
      const double fine = kernel_backward_error * unit_roundoff * std::sqrt(weight_sum);
      const double residual_error = fine * static_cast<double>(p + 2) * request.arguments[i][reach];
      const double floor = residual_error + fine * 64 * spread * std::sqrt(before);
      const double error = contraction * std::sqrt(half2) + floor;
      const double y2 = squares + problem.factor.explained(c);
      bool certified =
          analysis.amplification * error <=
          coef_tolerance * promised_scale(p, coef, analysis.size.data(), std::sqrt(y2), weight_sum);

      const double squares_error = kernel_backward_error * before + 2 * error * std::sqrt(half2) +
                                   residual_error * (residual_error + 2 * std::sqrt(before));
      const bool exact = std::sqrt(squares + squares_error) < negligible_norm(problem.factor, c);
      solution.norm[c] = exact ? 0 : std::sqrt(squares);
      if (needs_norm)
        certified &=
            exact || (squares_error <= 2 * norm_tolerance * squares && solution.norm[c] > tiny_length);
      if (!certified) pending[remaining++] = c;
    }
    pending.shrink(remaining);
  }
}

}  // namespace fastwls
