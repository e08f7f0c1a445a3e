#include "stats/sandwich.hpp"

#include "stats/label_sums.hpp"
#include "stats/labels.hpp"
#include "stats/moving_sums.hpp"
#include "stats/score_products.hpp"
#include "stats/sparse_filling.hpp"

namespace fastwls {
namespace {

// What a pass learns of the rows besides the sums of their scores.
struct Findings {
  Findings(Index rank, bool with_rounding) : rounding(with_rounding ? rank : 0) {}

  HighLeverages high;
  std::vector<double> blind;  // row-major: the rows of Q whose leverage is one
  GramOfScores rounding;
  double largest = 0;  // weighted residual, as corrected; infinite if one is not finite

  void merge(Findings& later) {
    high.merge(later.high);
    blind.insert(blind.end(), later.blind.begin(), later.blind.end());
    rounding.merge(later.rounding);
    largest = std::max(largest, later.largest);
  }
};

// The residual is off by QR's disturbance of y and X b, or by what certifying its norm allows. A row of
// Q is off by the disturbance times the condition, or by what multiprecision leave of that.
double score_error(const ReducedRows& factor, const Solution& solution) {
  const double terms = factor.length(factor.columns()) + terms_of(factor.column_lengths(), solution.coef[0]);
  return std::min(tuning::kernel_backward_error * terms, tuning::norm_tolerance * solution.norm[0]) +
         tuning::kernel_backward_error * std::min(solution.condition, tuning::most_cancellation) *
             solution.norm[0];
}

class Sandwich {
 public:
  Sandwich(const RowDescriber& describer, const Sandwiches& asked, Index member, bool is_bounded)
      : describer_(describer),
        asked_(asked),
        statistics_(describer.factor.statistics),
        member_(member),
        n_(describer.rows.count),
        p_(describer.rows.columns),
        rank_(describer.solution.rank),
        is_bounded_(is_bounded),
        y_unit_(rescaled(1, -statistics_.column_exponent(p_))),
        root_unit_(rescaled(1, -statistics_.root_exponent())),
        root_(square_in(asked.root)) {}

  HighLeverages write() const {
    clear_sandwich(asked_, member_, p_);
    std::fill_n(root_, p_ * p_, 0.0);
    std::optional<Findings> found;
    if (asked_.labels) found = by_cluster();
    if (!found && rank_ <= tuning::most_score_gram_columns) found = by_row<GramOfScores>();
    if (!found && rank_ > tuning::most_score_gram_columns && asked_.lags == 0) found = by_entry();
    if (!found) found = by_row<QrOfScores>();
    if (std::isinf(found->largest)) std::fill_n(root_, p_ * p_, NAN);

    if (!found->blind.empty()) {
      QrOfScores blind(rank_);
      blind.add(rows_of(found->blind.data(), std::ssize(found->blind) / rank_, rank_, 0));
      blind.write_root(square_in(asked_.blind), p_);
    }
    if (asked_.rounding) found->rounding.write_sum(square_in(asked_.rounding), p_);
    // HC2 and HC3 magnify the errors with the residuals.
    const Solution& solution = describer_.solution;
    asked_.score_error[member_] = is_bounded_ ? score_error(describer_.factor, solution) *
                                                    std::fmax(1, found->largest / solution.norm[0])
                                              : 0;
    return std::move(found->high);
  }

 private:
  using PerRow = Buffer<double, tuning::rows_per_lane * max_lanes>;

  double* square_in(double* all) const { return all + member_ * p_ * p_; }

  // Nothing if `Products` cannot certify its root.
  template <class Products>
  std::optional<Findings> by_row() const {
    const Index chunks = asked_.lags > 0 ? chunks_with_overhead(asked_.lags) : describer_.chunks();
    const double work = factors_with_lapack(rank_, false) ? 0 : describer_.work();
    auto [products, found] = reduce(chunks, work, [&](Index begin, Index end) {
      Products sum(rank_);
      Findings seen = asked_.lags > 0
                          ? add_moving_sums(sum, begin, end)
                          : each_score_tile(begin, end, [&](const DescribedTile& tile) { sum.add(tile.q); });
      return std::pair(std::move(sum), std::move(seen));
    });
    if (!products.write_root(root_, p_)) return {};
    return std::move(found);
  }

  // Nothing unless the design is sparse and its root is certified.
  std::optional<Findings> by_entry() const {
    SparseFilling filling(describer_);
    if (!filling.applies()) return {};
    const auto leaf = [&](Index begin, Index end) {
      return each_score_tile(begin, end, [&](const DescribedTile& tile) { filling.add(tile); });
    };
    Findings found = reduce_chunks(n_, describer_.chunks(), describer_.work(), leaf,
                                   [](Findings& into, auto&& later) { into.merge(later); });
    if (!filling.write_root(root_, p_)) return {};
    return found;
  }

  // Adds the windows that end in [begin, end). Absent rows leave no gap.
  template <class Products>
  Findings add_moving_sums(Products& products, Index begin, Index end) const {
    MovingSums sums(products, rank_, asked_.lags, std::min(describer_.tile_height, 2 * n_));
    const auto push = [&](const DescribedTile& tile) {
      for (Index i = 0; i < tile.height(); ++i) {
        if (const Index count = copies(tile.weight()[i])) sums.push(tile.q, i, count);
      }
    };
    sums.is_leading_in = true;
    if (begin > 0) each_score_tile(start_of_lead_in(begin), begin, push);
    sums.is_leading_in = false;
    Findings found = each_score_tile(begin, end, push);
    if (begin < end && end == n_) sums.run_out();
    sums.flush();
    return found;
  }

  Index copies(double weight) const {
    return asked_.frequency ? static_cast<Index>(std::min(weight, 0x1p62)) : weight > 0;
  }

  // A row from which at least `lags` present rows come before `begin`, or else the first.
  Index start_of_lead_in(Index begin) const {
    const Index lags = static_cast<Index>(asked_.lags);
    OwnedTile tile(p_ + 1, describer_.tile_height);
    for (Index present = 0, step = lags; present < lags && begin > 0; step *= 2) {
      const Index end = std::exchange(begin, std::max<Index>(0, begin - step));
      for (Index cursor = begin; tile.next(describer_.rows, cursor, end);)
        present +=
            std::count_if(weights_of(tile), weights_of(tile) + tile.height, [](double w) { return w > 0; });
    }
    return begin;
  }

  Findings by_cluster() const {
    const CompactLabels labels(asked_.labels + member_ / asked_.members_per_labelling * n_, n_);
    const Index chunks = chunks_with_overhead(static_cast<double>(labels.count));
    auto [sums, found] = reduce(chunks, describer_.work(), [&](Index begin, Index end) {
      LabelSums part(labels.count, rank_, !is_bounded_);  // without a bound, each sum answers for itself
      Findings seen = each_score_tile(begin, end, [&](const DescribedTile& tile) {
        for (Index i = 0; i < tile.height(); ++i) {
          if (tile.weight()[i] > 0) part.add(tile.q, i, labels.codes[tile.rows.source(i)]);
        }
      });
      return std::pair(std::move(part), std::move(seen));
    });
    asked_.clusters[member_] = sums.finish();
    QrOfScores products(rank_);
    products.add(sums.sums());
    products.write_root(root_, p_);
    return std::move(found);
  }

  // Fewer chunks, where each costs as much as `overhead` more rows.
  Index chunks_with_overhead(double overhead) const {
    const double affordable = static_cast<double>(n_) / (tuning::rows_per_overhead * overhead);
    const auto most = static_cast<std::uint64_t>(std::clamp<double>(affordable, 1, tuning::most_tasks));
    return std::min(describer_.chunks(), static_cast<Index>(std::bit_floor(most)));
  }

  // `leaf` returns a pair of some sums and their Findings.
  template <class Leaf>
  std::invoke_result_t<Leaf, Index, Index> reduce(Index chunks, double work, const Leaf& leaf) const {
    return reduce_chunks(n_, chunks, work, leaf, [](auto& into, auto&& later) {
      into.first.merge(later.first);
      into.second.merge(later.second);
    });
  }

  // Calls use(tile) with the scores in place of Q.
  template <class Use>
  Findings each_score_tile(Index begin, Index end, const Use& use) const {
    Findings found(rank_, asked_.rounding);
    std::optional<OwnedTile> scratch;
    if (asked_.rounding) scratch.emplace(rank_, std::min(describer_.tile_height, end - begin));
    found.high = describer_.each_tile(begin, end, [&](const DescribedTile& tile) {
      const PerRow factors = residual_factors(tile);
      if (scratch) add_rounding(tile, factors, *scratch, found.rounding);
      form_scores(tile, factors, found);
      use(tile);
    });
    return found;
  }

  // What weighs each row's scaled residual. Each copy of a row has a score of its own, unless a cluster sums
  // them, and the copies share the row's leverage equally.
  PerRow residual_factors(const DescribedTile& tile) const {
    const Index height = tile.height();
    const double* weight = tile.weight();
    PerRow factors(height, uninitialized);
    double* __restrict factor = factors.data();
    for (Index i = 0; i < height; ++i) factor[i] = std::sqrt(weight[i]) * root_unit_;
    for (Index i = 0; asked_.frequency && i < height; ++i) {
      if (weight[i] == 0) continue;
      double& gap = tile.one_minus_leverage()[i];
      gap = (gap + (weight[i] - 1)) / weight[i];
      if (!asked_.labels) factor[i] /= asked_.lags > 0 ? weight[i] : std::sqrt(weight[i]);
    }
    return factors;
  }

  void form_scores(const DescribedTile& tile, const PerRow& factors, Findings& found) const {
    const Index height = tile.height();
    const double *gap = tile.one_minus_leverage(), *factor = factors.data(), unit = y_unit_;
    double* __restrict residual = tile.residual();
    if (asked_.correction == LeverageCorrection::full) {
      for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit / gap[i] * factor[i];
    } else if (asked_.correction == LeverageCorrection::root) {
      for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit / std::sqrt(gap[i]) * factor[i];
    } else {
      for (Index i = 0; i < height; ++i) residual[i] = residual[i] * unit * factor[i];
    }
    double largest = found.largest;
    for (Index i = 0; i < height; ++i) {
      if (gap[i] > 0 && std::abs(residual[i]) < largest) [[likely]]
        continue;
      const bool is_present = tile.weight()[i] > 0, is_blind = is_present && gap[i] <= 0;
      for (Index j = 0; is_blind && j < rank_; ++j) found.blind.push_back(column_of(tile.q, j)[i]);
      if (!is_present || (is_blind && asked_.correction != LeverageCorrection::none)) residual[i] = 0;
      if (!std::isfinite(residual[i])) residual[i] = 0, largest = HUGE_VAL;
      largest = std::max(largest, std::abs(residual[i]));
    }
    found.largest = largest;
    kernel().scale_rows(tile.q, residual, tile.q);
  }

  // The last place of y, as far as it reaches the row's own residual. Where that is most of the noise, it
  // is no sign that the scores vanish.
  void add_rounding(const DescribedTile& tile, PerRow factors, OwnedTile& scratch, GramOfScores& sum) const {
    const double count = asked_.frequency ? statistics_.weight_sum : statistics_.count,
                 most = tuning::slight_rounding * describer_.solution.norm[0] / std::sqrt(count),
                 epsilon = describer_.rows.precision.response * y_unit_;
    for (Index i = 0; i < tile.height(); ++i)
      factors[i] =
          std::min(most, std::abs(epsilon * tile.response()[i] * tile.one_minus_leverage()[i] * factors[i]));
    scratch.height = tile.height();
    kernel().scale_rows(tile.q, factors.data(), scratch);
    sum.add(scratch);
  }

  const RowDescriber& describer_;
  const Sandwiches& asked_;
  const RowStatistics& statistics_;
  const Index member_, n_, p_, rank_;
  const bool is_bounded_;
  const double y_unit_, root_unit_;  // from the caller's units to the factor's
  double* const root_;
};

}  // namespace

HighLeverages write_sandwich(const RowDescriber& describer, const Sandwiches& sandwiches, Index member,
                             bool is_bounded) {
  return Sandwich(describer, sandwiches, member, is_bounded).write();
}

void clear_sandwich(const Sandwiches& sandwiches, Index member, Index columns) {
  const Index size = columns * columns;
  std::fill_n(sandwiches.root + member * size, size, NAN);
  std::fill_n(sandwiches.blind + member * size, size, 0.0);
  if (sandwiches.rounding) std::fill_n(sandwiches.rounding + member * size, size, 0.0);
  sandwiches.score_error[member] = NAN;
  sandwiches.clusters[member] = 0;
}

}  // namespace fastwls
