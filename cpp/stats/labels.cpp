#include "stats/labels.hpp"

#include <algorithm>
#include <stdexcept>

#include "support/threads.hpp"

namespace fastwls {

std::vector<Index> number_labels(const std::uint64_t* keys, Index count, Index words, Index* codes) {
  struct Entry {
    std::uint64_t hash;
    Index code = -1;
  };
  // Open addressing, at most a quarter full. A one-word key's hash is a bijection, so it settles equality.
  int bits = 8;
  std::vector<Entry> table(std::size_t{1} << bits);
  std::vector<Index> first;
  const auto find = [&](std::uint64_t hash, const std::uint64_t* key) -> Entry& {
    for (std::size_t at = hash >> (64 - bits);; at = (at + 1) & (table.size() - 1)) {
      Entry& entry = table[at];
      if (entry.code < 0) return entry;
      if (key && entry.hash == hash &&
          (words == 1 || std::equal(key, key + words, keys + first[entry.code] * words)))
        return entry;
    }
  };
  for (Index i = 0; i < count; ++i) {
    const std::uint64_t* key = keys + i * words;
    std::uint64_t hash = 0;
    for (Index w = 0; w < words; ++w) {
      hash ^= key[w];
      hash = (hash ^ hash >> 32) * 0x9e37'79b9'7f4a'7c15;
    }
    Entry& entry = find(hash, key);
    if (entry.code < 0) {
      entry = {hash, std::ssize(first)};
      first.push_back(i);
    }
    codes[i] = entry.code;
    if (4 * first.size() <= table.size()) continue;
    std::vector<Entry> old(std::size_t{1} << ++bits);
    old.swap(table);
    for (const Entry& moved : old) {
      if (moved.code >= 0) find(moved.hash, nullptr) = moved;
    }
  }
  return first;
}

void sum_by_label(const LabelledSum& terms, double* sums) {
  const Index series = terms.members * terms.columns, rows = terms.rows;
  parallel_for(series, 24.0 * static_cast<double>(series) * static_cast<double>(rows), [&](Index task) {
    const Index member = task / terms.columns;
    const double *values = terms.values + task * rows, *factors = terms.factors + member * rows;
    const Index *codes = terms.codes + member * rows, labels = terms.labels;
    double* sum = sums + task * labels;
    std::fill_n(sum, labels, 0.0);
    for (Index i = 0; i < rows; ++i) {
      const Index code = codes[i];
      if (code >= labels) throw std::invalid_argument("a label's number is out of range");
      if (code >= 0) sum[code] += values[i] * factors[i];
    }
  });
}

}  // namespace fastwls
