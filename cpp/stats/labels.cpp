#include "stats/labels.hpp"

#include <algorithm>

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

CompactLabels::CompactLabels(const Index* labels, Index rows) : codes(labels) {
  const auto* keys = reinterpret_cast<const std::uint64_t*>(labels);  // so that a negative label is huge
  std::uint64_t largest = 0;
  for (Index i = 0; i < rows; ++i) largest = std::max(largest, keys[i]);
  if (largest < static_cast<std::uint64_t>(rows)) {
    count = static_cast<Index>(largest) + 1;
    return;
  }
  renumbered_.resize(rows);
  count = std::ssize(number_labels(keys, rows, 1, renumbered_.data()));
  codes = renumbered_.data();
}

}  // namespace fastwls
