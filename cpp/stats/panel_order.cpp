#include "stats/panel_order.hpp"

#include <utility>

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// For loops whose every step may miss the cache.
void check_interrupt_at(Index step) {
  constexpr Index between_checks = 1 << 16;
  if ((step + 1) % between_checks == 0) check_interrupt();
}

// A stable counting sort of positions [0, n) by key(position), which is below `keys`. Calls move(from, to)
// for each, and returns where each key's run ends.
template <class Key, class Move>
std::vector<Index> sort_by_key(Index n, Index keys, const Key& key, const Move& move) {
  std::vector<Index> next(keys);
  for (Index k = 0; k < n; ++k) ++next[key(k)], check_interrupt_at(k);
  std::exclusive_scan(next.begin(), next.end(), next.begin(), Index{0});
  for (Index k = 0; k < n; ++k) move(k, next[key(k)]++), check_interrupt_at(k);
  return next;
}

Indices present_rows(const Rows& rows) {
  Rows weights = rows_of(nullptr, rows.count, 0, 0);
  weights.weights = rows.weights, weights.sigma = rows.sigma;
  Indices present(rows.count, uninitialized);
  Index count = 0;
  OwnedTile tile(0, std::min(cached_tile_rows(1), rows.count));
  for (Index cursor = 0; tile.next(weights, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] > 0) present[count++] = tile.source(i);
    }
  }
  present.shrink(count);
  return present;
}

// Whether no two rows share a cell, as far as a bit for each cell can tell in the room of an index for each
// row.
bool are_known_apart(const CompactLabels& first, const CompactLabels& second, Index rows) {
  if (first.count / 64 > rows / second.count) return false;
  std::vector<bool> is_taken(first.count * second.count);
  for (Index i = 0; i < rows; ++i) {
    auto bit = is_taken[first.codes[i] * second.count + second.codes[i]];
    if (bit) return false;
    bit = true;
  }
  return true;
}

}  // namespace

SharedCells::SharedCells(const CompactLabels& first, const CompactLabels& second, Index rows) {
  if (are_known_apart(first, second, rows)) return;
  codes.resize(rows);
  if (first.count <= rows / second.count) {  // every cell fits in a table
    std::vector<Index> table(first.count * second.count);
    const auto cell = [&](Index i) -> Index& {
      return table[first.codes[i] * second.count + second.codes[i]];
    };
    for (Index i = 0; i < rows; ++i) ++cell(i);
    for (Index& entry : table) entry = entry > 1 ? count++ : -1;
    for (Index i = 0; i < rows; ++i) codes[i] = cell(i);
    return;
  }

  // Among the rows of one outer cluster, those with the same inner label share a cell.
  const bool by_first = first.count < second.count;
  const CompactLabels &outer = by_first ? first : second, &inner = by_first ? second : first;
  Indices order(rows, uninitialized);
  const std::vector<Index> ends = sort_by_key(
      rows, outer.count, [&](Index i) { return outer.codes[i]; }, [&](Index i, Index to) { order[to] = i; });
  std::ranges::fill(codes, -1);
  std::vector<Index> seen_at(inner.count, -1);
  Index start = 0;
  for (const Index end : ends) {
    for (Index k = start; k < end; ++k) {
      const Index earlier = std::exchange(seen_at[inner.codes[order[k]]], k);
      if (earlier < start) continue;
      Index& code = codes[order[earlier]];
      if (code < 0) code = count++;
      codes[order[k]] = code;
    }
    start = end;
  }
}

OrderedTimes::OrderedTimes(const Index* times, Index rows) : codes(times), labels_(times, rows) {
  count = labels_.count;
  if (labels_.codes == times) return;
  std::vector<std::pair<Index, Index>> sorted(count);  // each time, and its label
  for (Index i = 0; i < rows; ++i) sorted[labels_.codes[i]] = {times[i], labels_.codes[i]};
  std::ranges::sort(sorted);
  std::vector<Index> rank_of(count);
  for (Index k = 0; k < count; ++k) rank_of[sorted[k].second] = k;
  ranks_.resize(rows);
  for (Index i = 0; i < rows; ++i) ranks_[i] = rank_of[labels_.codes[i]];
  codes = ranks_.data();
}

UnitSeries::UnitSeries(const Rows& rows, const Index* units, const Index* times) : order(present_rows(rows)) {
  const Index n = order.size();
  const CompactLabels unit(units, rows.count);
  std::optional<OrderedTimes> time;
  std::vector<Index> period_of;  // each time
  bool is_in_time_order = true;
  if (times) {
    time.emplace(times, rows.count);
    period_of.resize(time->count);
    std::vector<Index> latest(unit.count);
    for (const Index row : order) {
      const Index now = time->codes[row];
      period_of[now] = 1;
      is_in_time_order &= std::exchange(latest[unit.codes[row]], now) <= now;
    }
    for (Index& period : period_of) period_count += std::exchange(period, period_count);
  }

  // Each row takes its labels along, since finding them again would miss the cache.
  struct Entry {
    Index row, unit, period;
  };
  const auto as_given = [&](Index k) {
    const Index row = order[k];
    return Entry{row, unit.codes[row], times ? period_of[time->codes[row]] : 0};
  };
  const auto sort_by_unit = [&](const auto& entry, Index* sorted) {
    if (times) periods = Indices(n, uninitialized);
    starts = sort_by_key(
        n, unit.count, [&](Index k) { return entry(k).unit; },
        [&](Index k, Index to) {
          const Entry moved = entry(k);
          sorted[to] = moved.row;
          if (times) periods[to] = moved.period;
        });
  };
  if (is_in_time_order) {
    Indices sorted(n, uninitialized);
    sort_by_unit(as_given, sorted.data());
    order = std::move(sorted);
  } else {
    Buffer<Entry> by_time(n, uninitialized);
    sort_by_key(
        n, period_count, [&](Index k) { return as_given(k).period; },
        [&](Index k, Index to) { by_time[to] = as_given(k); });
    sort_by_unit([&](Index k) { return by_time[k]; }, order.data());
  }
  starts.insert(starts.begin(), 0);
  starts.erase(std::unique(starts.begin(), starts.end()), starts.end());

  for (Index u = 0; times && repeated_row < 0 && u + 1 < std::ssize(starts); ++u) {
    const Index *end = periods.data() + starts[u + 1],
                *twice = std::adjacent_find<const Index*>(periods.data() + starts[u], end);
    if (twice != end) repeated_row = order[twice - periods.data()];
  }
}

}  // namespace fastwls
