#include "rows/sparse_matrix.hpp"

#include <atomic>
#include <bit>
#include <stdexcept>
#include <string>

#include "rows/views.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

[[noreturn]] void refuse(const std::string& reason) {
  throw std::invalid_argument("X is a malformed sparse matrix: " + reason);
}

// Neighbours within a line whose indices fall, and those whose indices do not rise.
struct Disorder {
  std::atomic<Index> falls = 0, stalls = 0;
};

// One sweep takes lines [first, last) as if they were one, and their borders are then discounted.
template <class Integer>
void check_indices(const Integer* starts, const Integer* indices, Index first, Index last, Index limit,
                   Disorder& disorder) {
  const Index begin = starts[first], end = starts[last];
  if (begin == end) return;
  const auto top = static_cast<Integer>(std::min<Index>(limit - 1, std::numeric_limits<Integer>::max()));
  Integer falls = 0, stalls = 0, outside = indices[begin] < 0 || indices[begin] > top;
  for (Index k = begin + 1; k < end; ++k) {
    falls += indices[k] < indices[k - 1], stalls += indices[k] <= indices[k - 1];
    outside |= (indices[k] < 0) | (indices[k] > top);
  }
  if (outside) refuse("its indices must be at least 0 and less than " + std::to_string(limit));
  for (Index line = first + 1; line < last; ++line) {
    if (const Index k = starts[line]; k > starts[line - 1] && k < end)
      falls -= indices[k] < indices[k - 1], stalls -= indices[k] <= indices[k - 1];
  }
  disorder.falls += falls, disorder.stalls += stalls;
}

template <class Integer>
void check_structure(const SparseMatrix& matrix, Disorder& disorder) {
  const auto* starts = static_cast<const Integer*>(matrix.starts);
  const Index lines = matrix.lines(), entries = starts[lines], parts = tuning::most_short_chunks;
  Integer falls = 0;
  for (Index line = 0; line < lines; ++line) falls |= starts[line + 1] < starts[line];
  if (starts[0] != 0 || falls) refuse("its indptr must start at 0 and never decrease");
  if (entries > matrix.capacity) refuse("its indptr ends beyond its indices or its data");
  const auto border = [&](Index part) {
    return std::lower_bound(starts, starts + lines, entries * part / parts) - starts;
  };
  parallel_for(parts, static_cast<double>(entries), [&](Index part) {
    check_indices(starts, static_cast<const Integer*>(matrix.indices), border(part), border(part + 1),
                  matrix.by_rows ? matrix.columns : matrix.rows, disorder);
  });
}

}  // namespace

SparseMatrix::SparseMatrix(const CompressedArrays& arrays) : CompressedArrays(arrays) {
  Disorder disorder;
  (has_long_indices ? check_structure<std::int64_t> : check_structure<std::int32_t>)(*this, disorder);
  is_canonical_ = disorder.stalls == 0;
  if (!by_rows && disorder.falls > 0) order_columns();
}

// A bucket sort, with about one bucket for each entry. Entries in one place keep their order.
void SparseMatrix::order_columns() {
  order_ = Indices(entries(), uninitialized);
  parallel_for(columns, tuning::work_per_value * static_cast<double>(entries()), [&](Index j) {
    const Index begin = start(j), end = start(j + 1);
    const int shift = std::bit_width(static_cast<std::uint64_t>(rows / (end - begin + 1)));
    Indices filled((rows >> shift) + 2);
    for (Index k = begin; k < end; ++k) ++filled[(integer(indices, k) >> shift) + 1];
    std::partial_sum(filled.begin(), filled.end(), filled.begin());
    Index* const order = order_.data() + begin;
    for (Index k = begin; k < end; ++k) order[filled[integer(indices, k) >> shift]++] = k;
    for (Index bucket = 0, first = 0; bucket + 1 < filled.size(); first = filled[bucket++]) {
      std::ranges::sort(order + first, order + filled[bucket], {},
                        [&](Index k) { return std::pair(integer(indices, k), k); });
    }
  });
}

Vector SparseMatrix::densities() const {
  Vector density(columns);
  const Index seen = by_rows ? std::min(rows, tuning::density_sample_rows) : rows;
  for (Index j = 0; !by_rows && j < columns; ++j) density[j] = static_cast<double>(start(j + 1) - start(j));
  for (Index i = 0; by_rows && i < seen; ++i) {
    const Index row = spread_row(i, seen, rows);
    for (Index k = start(row); k < start(row + 1); ++k) ++density[integer(indices, k)];
  }
  for (double& part : density) part /= static_cast<double>(std::max<Index>(seen, 1));
  return density;
}

bool SparseMatrix::holds_whole_numbers(const bool* is_marked) const {
  std::atomic<bool> holds = true;
  const Index parts = tuning::most_short_chunks;
  with_types([&]<class Integer, class Value>() {
    const auto* column = static_cast<const Integer*>(indices);
    const auto* value = static_cast<const Value*>(values);
    parallel_for(parts, static_cast<double>(entries()), [&](Index part) {
      const Index first = lines() * part / parts, last = lines() * (part + 1) / parts;
      bool all = true;
      for (Index k = start(first), end = start(last); by_rows && k < end; ++k) {
        if (is_marked[column[k]] && !is_whole(static_cast<double>(value[k]))) all = false;
      }
      for (Index j = first; !by_rows && all && j < last; ++j)
        all = !is_marked[j] || std::all_of(value + start(j), value + start(j + 1),
                                           [](Value each) { return is_whole(static_cast<double>(each)); });
      if (!all) holds = false;
    });
  });
  return holds;
}

bool SparseMatrix::Run::take(const Rows& design, const Tile& tile, Index& next) {
  if (next == 0 && !tile.listed && design.sparse.row_step == 1 && tile.height <= std::ssize(place)) {
    const double *weights = weights_of(tile), *last = weights + tile.height;
    const double* gap = std::find(weights, last, 0.0);
    if (gap > weights && std::count(gap, last, 0.0) == last - gap) {  // only padding is absent
      low = stored_row(design, tile, 0), high = low + (gap - weights), place[0] = 0, next = tile.height;
      return is_unbroken = true;
    }
  }
  Index first = 0, end = 0, count = 0, i = next;
  for (; i < tile.height; ++i) {
    if (weights_of(tile)[i] == 0) continue;
    const Index row = stored_row(design, tile, i);
    if (count == 0) first = end = row;
    if (row < end || row - first >= std::ssize(place)) break;
    while (end < row) place[end++ - first] = -1;
    place[end++ - first] = static_cast<std::int32_t>(i), ++count;
  }
  low = first, high = end, next = i;
  is_unbroken = count > 0 && count == end - first && count == place[count - 1] - place[0] + 1;
  return count > 0;
}

CompressedRows::CompressedRows(const Rows& dense) : rows(dense) {
  for (Index i = 0; i < dense.count; ++i) {
    for (Index j = 0; j < dense.columns; ++j) {
      const double value =
          *reinterpret_cast<const double*>(dense.x.data + i * dense.x.row_stride + j * dense.x.column_stride);
      if (value != 0) indices_.push_back(j), values_.push_back(value);
    }
    starts_.push_back(std::ssize(values_));
  }
  matrix_.emplace(CompressedArrays{true, dense.count, dense.columns, true, starts_.data(), indices_.data(),
                                   values_.data(), std::ssize(values_), Element::float64});
  rows.x = all_zeros(), rows.sparse.matrix = &*matrix_;
}

}  // namespace fastwls
