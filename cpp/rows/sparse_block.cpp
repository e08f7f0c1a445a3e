#include "rows/sparse_block.hpp"

#include "rows/sparse_matrix.hpp"
#include "support/double_double.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

void clear_row(const Tile& tile, Index i) {
  for (Index j = 0; j <= tile.columns; ++j) column_of(tile, j)[i] = 0;
}

void drop_missing_rows(const Tile& tile, Index columns) {
  for (Index j = 0; j < columns; ++j) {
    for (Index i = 0; i < tile.height; ++i) {
      if (std::isnan(column_of(tile, j)[i])) clear_row(tile, i);
    }
  }
}

struct Expander {
  double* data;
  Index stride;
  ColumnSplit::Stretch stretch = {};

  void operator()(Index i, Index j, double value) const { data[j * stride + i] += value; }

  template <class Value>
  void fill_stretch(Index i, const Value* values) const {
    double* out = data + stretch.slot * stride + i;
    for (Index s = 0; s < stretch.count; ++s, out += stride) *out = static_cast<double>(values[s]);
  }

  template <class Walk>
  [[gnu::always_inline]] void column(Index j, const Walk& walk) const {
    walk([values = data + j * stride](Index i, double value) { values[i] += value; });
  }
};

// Sends each entry to the tile or to the list. Where loads may not pass a store whose address is unknown, as
// on many virtual machines, looking up every slot would take three times as long. So in CSR the slot is
// guessed to be the next.
struct Separator : Expander {
  const Index *held, *slot;
  Index first_slot, end_slot, guess;
  Index least, most;  // no column outside these is in the tile
  std::vector<SparseBlock::Entry>* storage;
  SparseBlock::Entry *out, *limit;

  [[gnu::always_inline]] void operator()(Index i, Index j, double value) {
    if (j < least || j > most) return list(i, j, value);
    if (j != held[guess]) {
      if (slot[j] < 0) return list(i, j, value);
      guess = slot[j];
    }
    Expander::operator()(i, guess, value);
    guess = guess + 1 == end_slot ? first_slot : guess + 1;
  }

  template <class Walk>
  [[gnu::always_inline]] void column(Index j, const Walk& walk) {
    if (slot[j] >= 0) return Expander::column(slot[j], walk);
    walk([&](Index i, double value) __attribute__((always_inline)) { list(i, j, value); });
  }

  [[gnu::always_inline]] void list(Index i, Index j, double value) {
    if (out == limit) [[unlikely]] {
      const std::size_t size = storage->size();
      storage->resize(2 * size);
      out = storage->data() + size, limit = out + size;
    }
    *out++ = {static_cast<std::int32_t>(i), static_cast<std::int32_t>(j), value};
  }
};

}  // namespace

void expand_sparse_rows(const Rows& rows, const Tile& tile) {
  const KeepUnderflow entries_are_added;
  Expander expand{tile.data, tile.stride};
  rows.sparse.matrix->each_entry(rows, tile, nullptr, expand);
  if (rows.drop_missing) drop_missing_rows(tile, rows.columns);
}

bool each_has_own_column(const Rows& rows, std::span<const Index> listed) {
  constexpr Index nobody = -1, several = -2;
  std::vector<Index> owners(rows.columns, nobody);
  const ColumnSplit split(rows);
  SparseBlock block(rows, split);
  for (Index cursor = 0; block.next(cursor, rows.count);) {
    for (const auto [i, j, value] : block.entries) {
      if (value != 0) owners[j] = owners[j] == nobody ? block.tile.source(i) : several;
    }
  }
  std::ranges::sort(owners);
  return std::ranges::all_of(listed, [&](Index row) { return std::ranges::binary_search(owners, row); });
}

Index sparse_block_rows(const Rows& rows) {
  const bool by_columns = !rows.sparse.matrix->by_rows && !rows.order && rows.sparse.row_step == 1;
  if (!by_columns) return tuning::sparse_block_rows;
  // A row's entries then lie all over the block, which must fit the second-level cache at two
  // doubles an entry.
  const Index per_row = rows.sparse.matrix->entries() / (rows.sparse.matrix->rows + 1) + 1;
  const auto fitting = static_cast<std::uint64_t>(tuning::second_level_doubles / (2 * per_row));
  return std::clamp(static_cast<Index>(std::bit_floor(fitting)), tuning::sparse_block_rows,
                    tuning::most_sparse_run_rows);
}

double sparse_work(const Rows& rows) {
  const SparseMatrix& matrix = *rows.sparse.matrix;
  const double per_row = static_cast<double>(matrix.entries()) / static_cast<double>(matrix.rows + 1);
  return tuning::work_per_entry * static_cast<double>(rows.count) *
         (per_row + static_cast<double>(rows.intercept + rows.responses));
}

ColumnSplit::ColumnSplit(const Rows& rows, const ChangeOfBasis& change, const Indices& targets)
    : held(width_of(rows) + 1, uninitialized), slot(width_of(rows), uninitialized) {
  const Vector density = rows.sparse.matrix->densities();
  const auto is_dense = [&](Index j) {
    return j < rows.intercept || j >= rows.columns ||
           density[rows.sparse.first_column + j - rows.intercept] > tuning::dense_column_share ||
           (change.constant >= 0 && (j == change.constant || change.multiples[j] != 0)) ||
           std::ranges::count(change.replaced, j) > 0 || std::ranges::count(targets, j - rows.columns) > 0;
  };
  Index count = 0;
  for (Index j = 0; j < slot.size(); ++j) {
    slot[j] = is_dense(j) ? count++ : -1;
    if (slot[j] >= 0) held[slot[j]] = j;
  }
  held[count] = -1;  // a guess that is never right, for a tile with nothing to guess
  held.shrink(count);
  dense_count = count - rows.responses;
  for (Index first = rows.intercept, end = first; first < dense_count; first = end) {
    while (end < dense_count && held[end] - held[first] == end - first) ++end;
    if (end - first > stretch.count) stretch = {held[first], first, end - first};
  }
}

Vector ColumnSplit::gathered(const double* values, Index count) const {
  Vector share(count, uninitialized);
  for (Index s = 0; s < count; ++s) share[s] = values[held[s]];
  return share;
}

SplitCoefficients::SplitCoefficients(const Rows& rows, const ColumnSplit& split, const double* high_parts,
                                     const double* low_parts, double row_reach)
    : high(high_parts),
      low(low_parts),
      reach(row_reach),
      dense_high(split.of_design(high)),
      dense_low(split.of_design(low)),
      on_grid(rows.columns, 2, uninitialized) {
  const double offset = 4 * reach;
  for (Index j = 0; j < rows.columns; ++j) {
    on_grid[j][0] = (offset + high[j]) - offset;
    on_grid[j][1] = (high[j] - on_grid[j][0]) + low[j];
  }
}

SparseBlock::SparseBlock(const Rows& rows, const ColumnSplit& split)
    : tile(split.held.size(), std::min(rows.count, sparse_block_rows(rows))),
      rows_(rows),
      split_(split),
      dense_rows_(rows),
      storage_(tile.capacity),
      resume_(rows.columns),
      dummy_terms_(tile.capacity, 2) {
  dense_rows_.columns = split.dense_count, dense_rows_.sparse = {};
}

bool SparseBlock::next(Index& cursor, Index end) {
  // Where most rows are absent, this limits the pieces in which a column of CSC comes.
  constexpr Index longest_span = tuning::sparse_block_rows / 4 * tuning::most_sparse_run_rows;
  while (!tile.next(dense_rows_, cursor, std::min(end, cursor + longest_span))) {
    if (cursor >= end) return false;
  }
  const KeepUnderflow entries_are_added;
  const bool has_dense = split_.dense_count > rows_.intercept;
  Separator separate{{tile.data, tile.stride, split_.stretch},
                     split_.held.data(),
                     split_.slot.data(),
                     rows_.intercept,
                     split_.dense_count,
                     rows_.intercept,
                     has_dense ? split_.held[rows_.intercept] : 0,
                     has_dense ? split_.held[split_.dense_count - 1] : -1,
                     &storage_,
                     storage_.data(),
                     storage_.data() + storage_.size()};
  rows_.sparse.matrix->each_entry(rows_, tile, resume_.data(), separate);
  entries = {storage_.data(), separate.out};
  if (!rows_.sparse.matrix->is_canonical()) sum_duplicates();
  if (rows_.drop_missing) drop_missing_entries();
  return true;
}

// An insertion sort within each run of one row. Duplicates add in their stored order, as they do in a tile.
void SparseBlock::sum_duplicates() {
  Entry *const first = entries.data(), *end = first;
  for (const Entry entry : entries) {
    Entry* place = end;
    while (place > first && place[-1].row == entry.row && place[-1].column > entry.column) --place;
    if (place > first && place[-1].row == entry.row && place[-1].column == entry.column) {
      place[-1].value += entry.value;
      continue;
    }
    for (Entry* moved = end++; moved > place; --moved) *moved = moved[-1];
    *place = entry;
  }
  entries = {first, end};
}

void SparseBlock::drop_missing_entries() {
  drop_missing_rows(tile, split_.dense_count);
  for (const Entry& entry : entries) {
    if (std::isnan(entry.value)) clear_row(tile, entry.row);
  }
  const auto is_absent = [&](const Entry& entry) { return weights_of(tile)[entry.row] == 0; };
  entries = {entries.begin(), std::remove_if(entries.begin(), entries.end(), is_absent)};
}

void SparseBlock::residual(Index target, const SplitCoefficients& coef) {
  const Index dense = split_.dense_count;
  kernel().residual(tile, dense, split_.slot[target] - dense, coef.dense_high.data(), coef.dense_low.data(),
                    coef.reach);
  double* __restrict r = column_of(tile, tile.columns + 1), * __restrict r_low = r + tile.stride;
  double* __restrict terms = dummy_terms_.data();
  const double* __restrict on_grid = coef.on_grid.data(), *high = coef.high, *low = coef.low;
  for (const Entry& entry : entries) {
    const Index i = entry.row, j = entry.column;
    if (std::bit_cast<std::uint64_t>(entry.value) == std::bit_cast<std::uint64_t>(1.0)) {
      const double coarse = terms[2 * i] + on_grid[2 * j], fine = terms[2 * i + 1] + on_grid[2 * j + 1];
      terms[2 * i] = coarse, terms[2 * i + 1] = fine;
    } else if (high[j] != 0 || low[j] != 0) {  // unlike most of a relation's
      const double value = entry.value, product = value * high[j];
      double error;
      two_sum(r[i], -product, r[i], error);
      r_low[i] += error - (std::fma(value, high[j], -product) + value * low[j]);
    }
  }
  for (Index i = 0, height = tile.height; i < height; ++i)
    add_double_double(r[i], r_low[i], -terms[2 * i], -terms[2 * i + 1]);
  std::fill_n(terms, 2 * tile.height, 0.0);
}

}  // namespace fastwls
