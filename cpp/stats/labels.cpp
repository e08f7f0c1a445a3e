#include "stats/labels.hpp"

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "support/threads.hpp"

namespace fastwls {
namespace {

constexpr Index rows_between_checks = 1 << 16;

// A glance that spares most other keys the table.
bool may_be_close(const std::uint64_t* keys, Index count) {
  const auto reach = static_cast<std::uint64_t>(count);
  return count > 0 && count <= INT32_MAX && keys[count - 1] - keys[0] + reach < 2 * reach;
}

// Integers in a range no wider than their number index a table, with no hashing. Returns false at the first
// key outside such a range around the first.
bool number_close_keys(const std::uint64_t* keys, Index count, Index* codes, std::vector<Index>& first) {
  const auto reach = static_cast<std::uint64_t>(count), lowest = keys[0] - reach;
  // Each code plus one. The pages of zeros that no key touches cost nothing.
  const std::unique_ptr<std::int32_t, decltype(&std::free)> table(
      static_cast<std::int32_t*>(std::calloc(2 * reach, sizeof(std::int32_t))), std::free);
  if (!table) throw std::bad_alloc();
  for (Index i = 0; i < count; ++i) {
    if (i % rows_between_checks == 0) check_interrupt();
    const std::uint64_t at = keys[i] - lowest;
    if (at >= 2 * reach) return false;
    std::int32_t& entry = table.get()[at];
    if (entry == 0) first.push_back(i), entry = static_cast<std::int32_t>(first.size());
    codes[i] = entry - 1;
  }
  return true;
}

}  // namespace

std::vector<Index> number_labels(const std::uint64_t* keys, Index count, Index words, Index* codes) {
  std::vector<Index> first;
  if (words == 1 && may_be_close(keys, count) && number_close_keys(keys, count, codes, first)) return first;
  first.clear();
  struct Entry {
    std::uint64_t hash;
    Index code = -1;
  };
  // Open addressing, at most a quarter full. A one-word key's hash is a bijection, so it settles equality.
  int bits = 8;
  std::vector<Entry> table(std::size_t{1} << bits);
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
    if (i % rows_between_checks == 0) check_interrupt();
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

bool is_nested(const Index* codes, Index count, const Index* clusters, const bool* is_present, Index rows) {
  std::vector<Index> cluster_of(count, -1);
  for (Index i = 0; i < rows; ++i) {
    if (!is_present[i] || codes[i] < 0 || codes[i] >= count) continue;
    Index& cluster = cluster_of[codes[i]];
    if (cluster < 0) cluster = clusters[i];
    if (cluster != clusters[i]) return false;
  }
  return true;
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
