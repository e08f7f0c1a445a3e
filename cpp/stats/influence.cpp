#include "stats/influence.hpp"

#include "factor/tsqr.hpp"
#include "rank/basis.hpp"
#include "rows/sparse_block.hpp"
#include "stats/sandwich.hpp"
#include "stats/score_products.hpp"

namespace fastwls {
namespace {

// Copies one value for each of the tile's present rows to that row's place in `out`.
void store(const DescribedTile& tile, const double* values, bool has_absent, Index end, double* out) {
  if (!tile.rows.listed && !has_absent) {
    std::copy_n(values, std::min(tile.height(), end - tile.rows.first), out + tile.rows.first);
    return;
  }
  for (Index i = 0; i < tile.height(); ++i) {
    if (tile.weight()[i] != 0) out[tile.rows.source(i)] = values[i];
  }
}

// Writes the residuals and 1 - leverage of rows [begin, end), and then calls use(tile).
template <class Use>
HighLeverages write_rows(const RowDescriber& describer, const Results& results, Index member, bool has_absent,
                         Index begin, Index end, const Use& use) {
  const Index first = member * describer.rows.count;
  return describer.each_tile(begin, end, [&](const DescribedTile& tile) {
    store(tile, tile.residual(), has_absent, end, results.residual + first);
    store(tile, tile.one_minus_leverage(), has_absent, end, results.one_minus_leverage + first);
    use(tile);
  });
}

HighLeverages write_influence(const RowDescriber& describer, const Results& results, Index member,
                              bool has_absent) {
  const auto leaf = [&](Index begin, Index end) {
    return write_rows(describer, results, member, has_absent, begin, end, [](const DescribedTile&) {});
  };
  return reduce_chunks(describer.rows.count, describer.chunks(), describer.work(), leaf,
                       [](HighLeverages& into, const HighLeverages& later) { into.merge(later); });
}

template <class Products>
struct SmootherSums {
  explicit SmootherSums(Index rank) : products(rank) {}

  Products products;
  HighLeverages high;
  double trace = 0, residual_trace = 0;

  void merge(SmootherSums& later) {
    products.merge(later.products), high.merge(later.high);
    trace += later.trace, residual_trace += later.residual_trace;
  }
};

// The leverages and a root of Q'Q as well. Both are sums of products, which keep their digits however small a
// penalty makes them. Nothing if `Products` cannot certify its root.
template <class Products>
std::optional<HighLeverages> write_smoother(const RowDescriber& describer, const Results& results,
                                            Index member, bool has_absent) {
  const Index n = describer.rows.count, p = describer.rows.columns, rank = describer.solution.rank;
  const auto leaf = [&](Index begin, Index end) {
    SmootherSums<Products> sums(rank);
    const auto add = [&](const DescribedTile& tile) {
      sums.products.add(tile.q);
      double* __restrict leverage = tile.residual();  // which has been stored
      std::fill_n(leverage, tile.height(), 0.0);
      for (Index j = 0; j < rank; ++j) {
        const double* q = column_of(tile.q, j);
        for (Index i = 0, height = tile.height(); i < height; ++i) leverage[i] += q[i] * q[i];
      }
      double trace = 0, residual_trace = 0;
      for (Index i = 0; i < tile.height(); ++i) {
        if (tile.weight()[i] == 0) continue;
        if (tile.one_minus_leverage()[i] == 0) leverage[i] = 1;
        trace += leverage[i], residual_trace += tile.one_minus_leverage()[i];
      }
      sums.trace += trace, sums.residual_trace += residual_trace;
      store(tile, leverage, has_absent, end, results.sandwiches->leverage + member * n);
    };
    sums.high = write_rows(describer, results, member, has_absent, begin, end, add);
    return sums;
  };
  const bool calls_blas = std::is_same_v<Products, QrOfScores> && factors_with_lapack(rank, false);
  auto sums = reduce_chunks(n, describer.chunks(), calls_blas ? 0 : describer.work(), leaf,
                            [](auto& into, auto&& later) { into.merge(later); });
  const Sandwiches& out = *results.sandwiches;
  out.trace[member] = sums.trace, out.residual_trace[member] = sums.residual_trace;
  std::fill_n(out.root + member * p * p, p * p, 0.0);
  if (!sums.products.write_root(out.root + member * p * p, p)) return {};
  return std::move(sums.high);
}

HighLeverages write_smoother(const RowDescriber& describer, const Results& results, Index member,
                             Index present) {
  const Index rank = describer.solution.rank;
  const bool has_absent = present < describer.rows.count;
  std::optional<HighLeverages> high;
  if (rank <= std::min(present, tuning::most_score_gram_columns))
    high = write_smoother<GramOfScores>(describer, results, member, has_absent);
  if (!high) high = write_smoother<QrOfScores>(describer, results, member, has_absent);
  return std::move(*high);
}

// Where the penalty alone settles a direction, F is large along it and Q small, and their product with `root`
// has the square of the condition in its error. Columns that were changed have been certified to that.
bool sandwich_cancels(const Solution& solution, const double* root, Index p) {
  const double error = unit_roundoff * solution.condition;
  if (solution.basis || error * solution.condition <= tuning::covariance_tolerance) return false;
  const double size = length_of(root, p * p);
  for (Index j = 0; j < p; ++j) {
    Vector product(solution.rank);
    for (Index s = 0; s < solution.rank; ++s)
      add_multiple(product.data(), solution.cov_factor[j][s], root + s * p, s + 1);
    const double length = length_of(product.data(), solution.rank);
    if (length > 0 && error * size * length_of(solution.cov_factor[j], solution.rank) >
                          tuning::covariance_tolerance * length)
      return true;
  }
  return false;
}

// The `high` rows have leverage 1 exactly if the rank falls by one for each when they are left out, as for a
// group of one row; a penalty's rows stay. Otherwise they are outliers, and this returns how far.
std::optional<Escalation> find_outliers(const RowSource& source, const ReducedRows& factor, Index rank,
                                        const std::vector<Index>& high) {
  if (high.empty() || (std::ssize(high) == source.count() && !source.penalty())) return {};
  const Rows& rows = *source.rows();
  if (is_sparse(rows) && !source.penalty() && each_has_own_column(rows, high)) return {};
  std::vector<Index> others;
  others.reserve(rows.count);
  for (Index i = 0, skipped = 0; i < rows.count; ++i) {
    if (skipped < std::ssize(high) && high[skipped] == i) {
      ++skipped;
    } else {
      others.push_back(i);
    }
  }
  Rows rest = rows;
  rest.order = others.data(), rest.count = std::ssize(others), rest.unwhitened = {};
  const QrOptions options{.unweighted = true};
  QrFactor unweighted = tsqr(rest, options);
  const Vector sizes = unweighted.statistics.sizes;
  if (source.penalty()) unweighted.merge(tsqr(*source.penalty(), options));
  if (find_basis({rest, rest.intercept, {}, false}, unweighted).rank <= rank - std::ssize(high)) return {};
  Escalation escalation{Indices(rows.columns)};
  for (Index j = 0; j < rows.columns; ++j) {
    if (sizes[j] > 0)
      escalation.excess_bits[j] = std::ilogb(factor.statistics.sizes[j]) - std::ilogb(sizes[j]);
  }
  return escalation;
}

}  // namespace

void clear_rows(const Rows& rows, const Results& results, Index member) {
  if (const Sandwiches* sandwiches = results.sandwiches) {
    if (!sandwiches->leverage) return clear_sandwich(*sandwiches, member, rows.columns);
    std::fill_n(sandwiches->root + member * rows.columns * rows.columns, rows.columns * rows.columns, NAN);
    std::fill_n(sandwiches->leverage + member * rows.count, rows.count, NAN);
    sandwiches->trace[member] = sandwiches->residual_trace[member] = NAN;
  }
  std::fill_n(results.residual + member * rows.count, rows.count, NAN);
  std::fill_n(results.one_minus_leverage + member * rows.count, rows.count, NAN);
}

std::optional<Escalation> describe_rows(const RowSource& source, const ReducedRows& factor,
                                        const Solution& solution, const Results& results, Index member,
                                        bool is_final) {
  const Rows& rows = *source.rows();
  const bool wants_smoother = results.sandwiches && results.sandwiches->leverage,
             wants_scores = results.sandwiches && !wants_smoother;
  RowDescriber describer(rows, factor, solution, wants_scores);
  const bool in_doubles = !solution.multiprecision, is_settled = is_final && !in_doubles;
  const bool may_cancel = results.sandwiches && source.penalty();
  if (may_cancel && is_final) describer.most_cancellation = tuning::most_stiff_cancellation;
  if (describer.is_stiff && solution.condition > tuning::stiff_condition && in_doubles && !is_final)
    return Escalation{};
  const auto run_pass = [&] {
    if (wants_scores)
      return write_sandwich(describer, *results.sandwiches, member, !describer.is_stiff && !is_settled);
    const bool has_absent = source.count() < rows.count;
    if (has_absent) clear_rows(rows, results, member);
    return wants_smoother ? write_smoother(describer, results, member, source.count())
                          : write_influence(describer, results, member, has_absent);
  };

  // The pass takes the leverages that rounding may have brought too near 1 to be 1, as they commonly are.
  const double error = tuning::kernel_backward_error * solution.condition,
               doubtful = tuning::leverage_margin * error;
  if (!is_settled) describer.interpolated_below = std::min(doubtful, tuning::leverage_gap);
  if (is_final && in_doubles) describer.lost_below = error;
  const HighLeverages high = run_pass();

  if (auto outliers = find_outliers(source, factor, solution.rank, high.rows)) {
    if (!is_final && (in_doubles || std::ranges::max(outliers->excess_bits) > 0)) return outliers;
    describer.interpolated_below = -HUGE_VAL;
    run_pass();
    return {};
  }
  const Index p = rows.columns;
  if (may_cancel && !is_final && sandwich_cancels(solution, results.sandwiches->root + member * p * p, p))
    return Escalation{};
  const bool by_weight = !is_final && in_doubles && high.least_gap < doubtful &&
                         factor.statistics.weight_ratio() > tuning::unequal_weights;
  return by_weight ? std::optional(Escalation{}) : std::nullopt;
}

}  // namespace fastwls
