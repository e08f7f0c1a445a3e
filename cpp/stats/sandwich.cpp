#include "stats/sandwich.hpp"

#include "stats/label_sums.hpp"
#include "stats/moving_sums.hpp"
#include "stats/panel_order.hpp"
#include "stats/scores.hpp"
#include "stats/sparse_filling.hpp"

namespace fastwls {
namespace {

// The residual is off by QR's disturbance of y and X b, or by what certifying its norm allows. A row of
// Q is off by the disturbance times the condition, or by what multiprecision leave of that.
double score_error(const ReducedRows& factor, const Solution& solution) {
  const double terms = factor.length(factor.columns()) + terms_of(factor.column_lengths(), solution.coef[0]);
  return std::min(tuning::kernel_backward_error * terms, tuning::norm_tolerance * solution.norm[0]) +
         tuning::kernel_backward_error * std::min(solution.condition, tuning::most_cancellation) *
             solution.norm[0];
}

// Calls use(i) for each of the tile's present rows.
template <class Use>
void each_present(const DescribedTile& tile, const Use& use) {
  const double* weight = tile.weight();
  for (Index i = 0, height = tile.height(); i < height; ++i) {
    if (weight[i] > 0) use(i);
  }
}

// A cell of one row needs no sum, so its score goes straight to the products.
template <class Products>
struct TwoWaySums {
  LabelSums first, second, shared_cells;
  Products cells;
  Index lone_rows = 0;

  void merge(TwoWaySums& later) {
    first.merge(later.first), second.merge(later.second), shared_cells.merge(later.shared_cells);
    cells.merge(later.cells);
    lone_rows += later.lone_rows;
  }
};

class Sandwich {
 public:
  Sandwich(const RowDescriber& describer, const Sandwiches& asked, Index member, bool is_bounded)
      : describer_(describer),
        asked_(asked),
        member_(member),
        n_(describer.rows.count),
        p_(describer.rows.columns),
        rank_(describer.solution.rank),
        is_bounded_(is_bounded),
        scores_(describer, asked, member, n_),
        root_(asked.root + member * asked.fillings() * p_ * p_),
        counts_(asked.counts + member * most_fillings) {}

  HighLeverages write() const {
    clear_sandwich(asked_, member_, p_);
    std::fill_n(root_, asked_.fillings() * p_ * p_, 0.0);
    Findings found = asked_.second_clusters ? by_two_clusters()
                     : asked_.clusters      ? by_cluster()
                     : asked_.units         ? by_unit()
                     : asked_.times         ? by_period()
                                            : by_row();
    if (std::isinf(found.largest)) std::fill_n(root_, asked_.fillings() * p_ * p_, NAN);

    if (!found.blind.empty()) {
      QrOfScores blind(rank_);
      blind.add(rows_of(found.blind.data(), std::ssize(found.blind) / rank_, rank_, 0));
      blind.write_root(square_in(asked_.blind), p_);
    }
    if (asked_.rounding) found.rounding.write_sum(square_in(asked_.rounding), p_);
    asked_.has_fitted_row[member_] = found.has_fitted_row;
    // HC2 and HC3 magnify the errors with the residuals.
    const Solution& solution = describer_.solution;
    asked_.score_error[member_] = is_bounded_ ? score_error(describer_.factor, solution) *
                                                    std::fmax(1, found.largest / solution.norm[0])
                                              : 0;
    return std::move(found.high);
  }

 private:
  double* square_in(double* all) const { return all + member_ * p_ * p_; }

  // Returns what attempt(empty products) finds. An attempt gives nothing if its products cannot certify their
  // root, which QR always can.
  template <class Attempt>
  auto by_gram_or_qr(const Attempt& attempt) const {
    if (rank_ <= tuning::most_score_gram_columns) {
      if (auto found = attempt(GramOfScores(rank_))) return std::move(*found);
    }
    return *attempt(QrOfScores(rank_));
  }

  template <class Products, class Found>
  std::optional<Found> with_root(Products& products, Found& found, Index filling = 0) const {
    if (!products.write_root(root_ + filling * p_ * p_, p_)) return {};
    return std::move(found);
  }

  // Of a pass that may factor scores as it goes, which workers must not leave to LAPACK.
  double factoring_work() const { return factors_with_lapack(rank_, false) ? 0 : describer_.work(); }

  Index queue_height() const { return std::min(describer_.tile_height, 2 * n_); }

  Findings by_row() const {
    if (rank_ > tuning::most_score_gram_columns && asked_.lags == 0) {
      if (auto found = by_entry()) return std::move(*found);
    }
    const Index chunks = asked_.lags > 0 ? chunks_with_overhead(asked_.lags) : describer_.chunks();
    return by_gram_or_qr([&]<class Products>(const Products& empty) {
      auto [products, found] = reduce(n_, chunks, factoring_work(), [&](Index begin, Index end) {
        Products sum = empty;
        Findings seen =
            asked_.lags > 0
                ? add_moving_sums(sum, begin, end)
                : scores_.each_tile(begin, end, [&](const DescribedTile& tile) { sum.add(tile.q); });
        return std::pair(std::move(sum), std::move(seen));
      });
      return with_root(products, found);
    });
  }

  // Nothing unless the design is sparse and its root is certified.
  std::optional<Findings> by_entry() const {
    SparseFilling filling(describer_);
    if (!filling.applies()) return {};
    const auto leaf = [&](Index begin, Index end) {
      return scores_.each_tile(begin, end, [&](const DescribedTile& tile) { filling.add(tile); });
    };
    Findings found = reduce_chunks(n_, describer_.chunks(), describer_.work(), leaf,
                                   [](Findings& into, auto&& later) { into.merge(later); });
    if (!filling.write_root(root_, p_)) return {};
    return found;
  }

  // Adds the windows that end in [begin, end). Absent rows leave no gap.
  template <class Products>
  Findings add_moving_sums(Products& products, Index begin, Index end) const {
    MovingSums sums(products, rank_, asked_.lags, queue_height());
    const auto push = [&](const DescribedTile& tile) {
      for (Index i = 0; i < tile.height(); ++i) {
        if (const Index count = copies(tile.weight()[i])) sums.push(tile.q.data + i, tile.q.stride, count);
      }
    };
    sums.is_leading_in = true;
    if (begin > 0) scores_.each_tile(start_of_lead_in(begin), begin, push);
    sums.is_leading_in = false;
    Findings found = scores_.each_tile(begin, end, push);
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

  // Reads the rows unit after unit, so that no score is kept for longer than a window.
  Findings by_unit() const {
    const UnitSeries series(describer_.rows, asked_.units.of(member_, n_), asked_.times.of(member_, n_));
    counts_[0] = std::ssize(series.starts) - 1, counts_[1] = series.period_count;
    asked_.repeated_row[member_] = series.repeated_row;
    Rows rows = describer_.rows;
    rows.count = series.order.size();
    if (rows.count < n_ || !std::ranges::is_sorted(series.order)) rows.order = series.order.data();
    const RowDescriber describer = describer_.reading(rows);
    const Scores scores(describer, asked_, member_, n_);
    Findings findings = by_gram_or_qr([&]<class Products>(const Products& empty) {
      auto [products, found] =
          reduce(rows.count, describer.chunks(), factoring_work(), [&](Index begin, Index end) {
            Products sum = empty;
            Findings seen = add_units(sum, scores, series, series.next_start(begin), series.next_start(end));
            return std::pair(std::move(sum), std::move(seen));
          });
      return with_root(products, found);
    });
    std::ranges::sort(findings.high.rows);
    if (series.repeated_row >= 0) findings.largest = HUGE_VAL;
    return findings;
  }

  // Adds the whole units at positions [begin, end).
  template <class Products>
  Findings add_units(Products& products, const Scores& scores, const UnitSeries& series, Index begin,
                     Index end) const {
    MovingSums sums(products, rank_, asked_.lags, queue_height());
    const Index* period = asked_.times ? series.periods.data() : nullptr;
    auto next_unit = std::ranges::lower_bound(series.starts, begin);
    Index position = begin;
    Findings found = scores.each_tile(begin, end, [&](const DescribedTile& tile) {
      each_present(tile, [&](Index i) {
        if (position == *next_unit) {
          sums.run_out();
          ++next_unit;
        } else if (period && period[position] > period[position - 1] + 1) {
          sums.skip(period[position] - period[position - 1] - 1);
        }
        ++position;
        if (const Index count = copies(tile.weight()[i])) sums.push(tile.q.data + i, tile.q.stride, count);
      });
    });
    sums.run_out();
    sums.flush();
    return found;
  }

  Findings by_period() const {
    const OrderedTimes times(asked_.times.of(member_, n_), n_);
    auto summed = sum_by_label(times.codes, times.count);
    counts_[1] = summed.first.finish();
    return by_gram_or_qr([&](auto products) {
      MovingSums series(products, rank_, asked_.lags, queue_height());
      summed.first.each_sum([&](const double* sum) { series.push(sum, 1, 1); });
      series.run_out();
      series.flush();
      return with_root(products, summed.second);
    });
  }

  Findings by_cluster() const {
    const CompactLabels labels(asked_.clusters.of(member_, n_), n_);
    auto [sums, found] = sum_by_label(labels.codes, labels.count);
    write_clustered(sums, 0);
    return std::move(found);
  }

  Findings by_two_clusters() const {
    const CompactLabels first(asked_.clusters.of(member_, n_), n_),
        second(asked_.second_clusters.of(member_, n_), n_);
    const SharedCells shared(first, second, n_);
    const Index chunks = chunks_with_overhead(static_cast<double>(first.count + second.count + shared.count));
    return by_gram_or_qr([&]<class Products>(const Products& empty) {
      auto [sums, found] = reduce(n_, chunks, factoring_work(), [&](Index begin, Index end) {
        TwoWaySums<Products> part{label_sums(first.count), label_sums(second.count), label_sums(shared.count),
                                  empty};
        Findings seen = scores_.each_tile(begin, end, [&](const DescribedTile& tile) {
          part.first.add(tile, first.codes);
          part.second.add(tile, second.codes);
          if (shared.count > 0) part.shared_cells.add(tile, shared.codes.data());
          Index lone_rows = 0;
          each_present(tile, [&](Index i) {
            const bool is_shared = shared.count > 0 && shared.codes[tile.rows.source(i)] >= 0;
            lone_rows += !is_shared;
            for (Index j = 0; is_shared && j < rank_; ++j) column_of(tile.q, j)[i] = 0;
          });
          if (lone_rows > 0) part.cells.add(tile.q);
          part.lone_rows += lone_rows;
        });
        return std::pair(std::move(part), std::move(seen));
      });
      write_clustered(sums.first, 0);
      write_clustered(sums.second, 1);
      counts_[2] = sums.lone_rows + sums.shared_cells.finish();
      ScoreQueue queue(sums.cells, rank_, queue_height());
      sums.shared_cells.each_sum([&](const double* sum) { queue.push([sum](Index j) { return sum[j]; }); });
      queue.flush();
      return with_root(sums.cells, found, 2);
    });
  }

  // Without a bound, each sum answers for itself.
  LabelSums label_sums(Index labels) const { return {labels, rank_, !is_bounded_}; }

  std::pair<LabelSums, Findings> sum_by_label(const Index* codes, Index labels) const {
    const Index chunks = chunks_with_overhead(static_cast<double>(labels));
    return reduce(n_, chunks, describer_.work(), [&](Index begin, Index end) {
      LabelSums part = label_sums(labels);
      Findings seen =
          scores_.each_tile(begin, end, [&](const DescribedTile& tile) { part.add(tile, codes); });
      return std::pair(std::move(part), std::move(seen));
    });
  }

  void write_clustered(LabelSums& sums, Index filling) const {
    counts_[filling] = sums.finish();
    QrOfScores products(rank_);
    products.add(sums.sums());
    products.write_root(root_ + filling * p_ * p_, p_);
  }

  // Fewer chunks, where each costs as much as `overhead` more rows.
  Index chunks_with_overhead(double overhead) const {
    const double affordable = static_cast<double>(n_) / (tuning::rows_per_overhead * overhead);
    const auto most = static_cast<std::uint64_t>(std::clamp<double>(affordable, 1, tuning::most_tasks));
    return std::min(describer_.chunks(), static_cast<Index>(std::bit_floor(most)));
  }

  // `leaf` returns a pair of some sums and their Findings.
  template <class Leaf>
  std::invoke_result_t<Leaf, Index, Index> reduce(Index rows, Index chunks, double work,
                                                  const Leaf& leaf) const {
    return reduce_chunks(rows, chunks, work, leaf, [](auto& into, auto&& later) {
      into.first.merge(later.first);
      into.second.merge(later.second);
    });
  }

  const RowDescriber& describer_;
  const Sandwiches& asked_;
  const Index member_, n_, p_, rank_;
  const bool is_bounded_;
  const Scores scores_;
  double* const root_;
  Index* const counts_;
};

}  // namespace

HighLeverages write_sandwich(const RowDescriber& describer, const Sandwiches& sandwiches, Index member,
                             bool is_bounded) {
  return Sandwich(describer, sandwiches, member, is_bounded).write();
}

void clear_sandwich(const Sandwiches& sandwiches, Index member, Index columns) {
  const Index size = columns * columns;
  std::fill_n(sandwiches.root + member * sandwiches.fillings() * size, sandwiches.fillings() * size, NAN);
  std::fill_n(sandwiches.blind + member * size, size, 0.0);
  if (sandwiches.rounding) std::fill_n(sandwiches.rounding + member * size, size, 0.0);
  sandwiches.score_error[member] = NAN;
  std::fill_n(sandwiches.counts + member * most_fillings, most_fillings, 0);
  sandwiches.repeated_row[member] = -1;
  sandwiches.has_fitted_row[member] = false;
}

}  // namespace fastwls
