#include "stats/influence.hpp"

#include "rank/basis.hpp"
#include "stats/sandwich.hpp"

namespace fastwls {
namespace {

HighLeverages write_influence(const RowDescriber& describer, const Results& results, Index member) {
  const Rows& rows = describer.rows;
  const bool has_absent = describer.factor.statistics.nobs() < rows.count;
  if (has_absent) clear_rows(rows, results, member);
  double *residual = results.residual + member * rows.count,
         *one_minus_leverage = results.one_minus_leverage + member * rows.count;
  const auto leaf = [&](Index begin, Index end) {
    return describer.each_tile(begin, end, [&](const DescribedTile& tile) {
      if (!tile.rows.listed && !has_absent) {
        const Index first = tile.rows.first, count = std::min(tile.height(), end - first);
        std::copy_n(tile.residual(), count, residual + first);
        std::copy_n(tile.one_minus_leverage(), count, one_minus_leverage + first);
        return;
      }
      for (Index i = 0; i < tile.height(); ++i) {
        if (tile.weight()[i] == 0) continue;
        residual[tile.rows.source(i)] = tile.residual()[i];
        one_minus_leverage[tile.rows.source(i)] = tile.one_minus_leverage()[i];
      }
    });
  };
  return reduce_chunks(rows.count, describer.chunks(), describer.work(), leaf,
                       [](HighLeverages& into, const HighLeverages& later) { into.merge(later); });
}

// The `high` rows have leverage 1 exactly if the rank falls by one for each when they are left out, as for a
// group of one row. Otherwise they are outliers, and this returns how far.
std::optional<Escalation> find_outliers(const Rows& rows, const ReducedRows& factor, Index rank,
                                        const std::vector<Index>& high) {
  if (high.empty() || std::ssize(high) == factor.statistics.nobs()) return {};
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
  const RowSource source(rest, rest.intercept, {}, false);
  const ReducedRows unweighted = reduce_unweighted(source, rows.columns, 1);
  if (find_basis(source, unweighted).rank <= rank - std::ssize(high)) return {};
  Escalation escalation{Indices(rows.columns)};
  for (Index j = 0; j < rows.columns; ++j) {
    const double size = unweighted.statistics.sizes[j];
    if (size > 0) escalation.excess_bits[j] = std::ilogb(factor.statistics.sizes[j]) - std::ilogb(size);
  }
  return escalation;
}

}  // namespace

void clear_rows(const Rows& rows, const Results& results, Index member) {
  if (results.sandwiches) return clear_sandwich(*results.sandwiches, member, rows.columns);
  std::fill_n(results.residual + member * rows.count, rows.count, NAN);
  std::fill_n(results.one_minus_leverage + member * rows.count, rows.count, NAN);
}

std::optional<Escalation> describe_rows(const Rows& rows, const ReducedRows& factor, const Solution& solution,
                                        const Results& results, Index member, bool is_final) {
  RowDescriber describer(rows, factor, solution, results.sandwiches);
  const bool in_doubles = !solution.multiprecision, is_settled = is_final && !in_doubles;
  if (describer.is_stiff && solution.condition > tuning::stiff_condition && in_doubles && !is_final)
    return Escalation{};
  const auto run_pass = [&] {
    return results.sandwiches
               ? write_sandwich(describer, *results.sandwiches, member, !describer.is_stiff && !is_settled)
               : write_influence(describer, results, member);
  };

  // The pass takes the leverages that rounding may have brought too near 1 to be 1, as they commonly are.
  const double error = tuning::kernel_backward_error * solution.condition,
               doubtful = tuning::leverage_margin * error;
  if (!is_settled) describer.interpolated_below = std::min(doubtful, tuning::leverage_gap);
  if (is_final && in_doubles) describer.lost_below = error;
  const HighLeverages high = run_pass();

  if (auto outliers = find_outliers(rows, factor, solution.rank, high.rows)) {
    if (!is_final && (in_doubles || std::ranges::max(outliers->excess_bits) > 0)) return outliers;
    describer.interpolated_below = -HUGE_VAL;
    run_pass();
    return {};
  }
  const bool by_weight = !is_final && in_doubles && high.least_gap < doubtful &&
                         factor.statistics.weight_ratio() > tuning::unequal_weights;
  return by_weight ? std::optional(Escalation{}) : std::nullopt;
}

}  // namespace fastwls
