#include "stats/absorb_panel.hpp"

#include <cmath>
#include <string>

#include "support/errors.hpp"

namespace fastwls {
namespace {

constexpr Index gathered_rows = 1 << 15;  // in one task

// Makes absent each row that is alone in a level, until none is left, and returns how many. A level keeps the
// exclusive or of its rows, which names the last one.
Index drop_singletons(std::span<const FactorCodes> factors, const double* copies, Buffer<bool>& is_present,
                      std::vector<Indices>& counts) {
  if (std::ranges::none_of(counts, [](const Indices& each) { return std::ranges::count(each, 1) > 0; }))
    return 0;
  std::vector<Indices> members;
  std::vector<Index> alone;
  for (Index f = 0; f < std::ssize(factors); ++f) {
    Indices& rows = members.emplace_back(factors[f].count);
    each_index(is_present.size(), [&](Index i) {
      if (is_present[i]) rows[factors[f].codes[i]] ^= i;
    });
    for (Index code = 0; code < rows.size(); ++code) {
      if (counts[f][code] == 1) alone.push_back(rows[code]);
    }
  }
  Index dropped = 0;
  while (!alone.empty()) {
    const Index row = alone.back();
    alone.pop_back();
    if (!is_present[row] || (copies && copies[row] > 1)) continue;
    is_present[row] = false, ++dropped;
    for (Index f = 0; f < std::ssize(factors); ++f) {
      const Index code = factors[f].codes[row];
      members[f][code] ^= row;
      if (--counts[f][code] == 1) alone.push_back(members[f][code]);
    }
  }
  return dropped;
}

}  // namespace

Panel::Panel(std::span<const FactorCodes> factors, Index row_count, const double* row_weights,
             Singletons rule)
    : rows(row_count), others(std::ssize(factors) - 1), is_present(rows, uninitialized) {
  bool* __restrict present = is_present.data();
  std::fill_n(present, rows, true);
  if (row_weights) {
    each_index(rows, [&](Index i) {
      if (!(row_weights[i] >= 0 && row_weights[i] < HUGE_VAL)) throw InvalidValue();
      present[i] = row_weights[i] > 0;
    });
  }
  for (const FactorCodes factor : factors) {
    each_index(rows, [=](Index i) {
      if (factor.codes[i] >= factor.count) throw std::invalid_argument("a factor's code is out of range");
      if (factor.codes[i] < 0) present[i] = false;
    });
  }
  std::vector<Indices> counts(factors.size());
  parallel_for(others + 1, static_cast<double>(rows * (others + 1)), [&](Index f) {
    counts[f] = Indices(factors[f].count);
    each_index(rows, [=, codes = factors[f].codes, count = counts[f].data()](Index i) {
      if (present[i]) ++count[codes[i]];
    });
  });
  if (rule != Singletons::kept) {
    const double* copies = rule == Singletons::dropped_unless_repeated ? row_weights : nullptr;
    singletons = drop_singletons(factors, copies, is_present, counts);
  }
  number_levels(counts);
  sort_rows(factors[largest].codes, counts[largest], row_weights);
  gather(factors);

  sum_ties();
}

void Panel::sum_ties() {
  ties = Vector(levels());
  for (Index f = 0; f < others; ++f) {
    each_index(units(), [&](Index unit) {
      const Index anchor = starts[unit], base = levels_of(anchor)[f];
      double moved = 0;
      for (Index i = anchor + 1, end = starts[unit + 1]; i < end; ++i) {
        if (const Index level = levels_of(i)[f]; level != base) ties[level] += weight(i), moved += weight(i);
      }
      ties[base] += moved;
    });
  }
}

void Panel::number_levels(const std::vector<Indices>& counts) {
  Indices used(others + 1);
  for (Index f = 0; f <= others; ++f) used[f] = counts[f].size() - std::ranges::count(counts[f], 0);
  largest = std::ranges::max_element(used) - used.begin();
  const Index rest = std::accumulate(used.begin(), used.end(), -used[largest]);
  if (rest > tuning::most_other_levels) {
    throw std::invalid_argument(
        "absorb has " + std::to_string(rest) + " levels besides the " + std::to_string(used[largest]) +
        " of its largest factor, and can take at most 20,000: the effects are solved directly, from a dense "
        "matrix with a row for each of those levels");
  }
  first_level = Indices(others + 1);
  for (Index f = 0, other = 0; f <= others; ++f) {
    Index next = f == largest ? 0 : first_level[other];
    Indices& number = numbers.emplace_back(counts[f].size(), uninitialized);
    for (Index code = 0; code < number.size(); ++code) number[code] = counts[f][code] > 0 ? next++ : -1;
    if (f != largest) first_level[++other] = next;
  }
  starts = Indices(used[largest] + 1);
}

void Panel::sort_rows(const Index* codes, const Indices& counts, const double* row_weights) {
  Indices next(counts.size(), uninitialized);
  Index total = 0;
  for (Index code = 0, unit = 0; code < counts.size(); ++code) {
    next[code] = total, total += counts[code];
    if (counts[code] > 0) starts[++unit] = total;
  }
  order = Indices(total, uninitialized);
  each_index(rows, [&](Index i) {
    if (is_present[i]) order[next[codes[i]]++] = i;
  });
  if (!row_weights || total == 0) return;

  weights = Vector(total, uninitialized);
  each_index(total, [&](Index i) { weights[i] = row_weights[order[i]]; });
  double heaviest = 0;
  each_index(units(), [&](Index unit) {
    const Index first = starts[unit],
                anchor =
                    std::max_element(&weights[first], weights.data() + starts[unit + 1]) - weights.data();
    std::swap(weights[first], weights[anchor]), std::swap(order[first], order[anchor]);
    heaviest = std::max(heaviest, weights[first]);
  });
  // The scale itself might be out of range, so it is applied in halves.
  const double half = std::ldexp(1.0, (tuning::heaviest_weight_exponent - std::ilogb(heaviest)) / 2);
  for (double& value : weights) value = std::max(value * half * half, tuning::least_scaled_weight);
}

void Panel::gather(std::span<const FactorCodes> factors) {
  const Index count = order.size();
  row_levels = Buffer<Level>(area(count, others), uninitialized);
  parallel_for(ceil_div(count, gathered_rows), static_cast<double>(4 * count * others), [&](Index task) {
    const Index begin = task * gathered_rows, end = std::min(count, begin + gathered_rows);
    for (Index other = 0; other < others; ++other) {
      const Index f = other + (other >= largest);
      const Index *codes = factors[f].codes, *number = numbers[f].data();
      for (Index i = begin; i < end; ++i)
        row_levels[i * others + other] = static_cast<Level>(number[codes[order[i]]]);
    }
  });
}

}  // namespace fastwls
