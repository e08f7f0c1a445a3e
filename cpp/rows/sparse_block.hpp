// Rows of a sparse design, for the passes whose cost must follow its entries and not its area.
#pragma once

#include <cmath>
#include <span>

#include "rows/change_of_basis.hpp"
#include "rows/tiles.hpp"

namespace fastwls {

// The dense columns go into a tile, where the kernel treats them as it does any other. They are the
// intercept, those with many entries, and those that a change of basis fills in.
struct ColumnSplit {
  // `targets` are further ones that will serve as responses, and are counted from the first response.
  explicit ColumnSplit(const Rows& rows, const ChangeOfBasis& change = {}, const Indices& targets = {});

  // Neighbouring columns of X, from `first` on, that the tile holds from `slot` on.
  struct Stretch {
    Index first = 0, slot = 0, count = 0;
  };

  Index dense_count;
  Stretch stretch;  // the longest
  Indices held;     // for each column of the tile, which of [X Y] it is
  Indices slot;     // the inverse of that, and -1 for a sparse column

  // The tile's share of values that are one for each column of X, or of [X Y].
  Vector of_design(const double* values) const { return gathered(values, dense_count); }
  Vector of_all(const double* values) const { return gathered(values, held.size()); }

 private:
  Vector gathered(const double* values, Index count) const;
};

// What rounding lost of product = value * factor. Most values are the ones of dummies, which lose nothing.
inline double product_error(double value, double factor, double product) {
  return value == 1 ? 0 : std::fma(value, factor, -product);
}

// Coefficients b = high + low, laid out for SparseBlock::residual. `reach` is as for Kernel::residual.
struct SplitCoefficients {
  // The arguments must outlive this.
  SplitCoefficients(const Rows& rows, const ColumnSplit& split, const double* high_parts,
                    const double* low_parts, double row_reach);

  const double *high, *low;
  double reach;
  Vector dense_high, dense_low;
  // For each column, the part of b that lies on the grid of the kernel's offset, and the rest. The first
  // parts of a row's dummies add up exactly.
  Matrix on_grid;
};

class SparseBlock {
 public:
  struct Entry {
    std::int32_t row, column;  // in the tile, and in the design
    double value;
  };

  // The arguments must outlive this.
  SparseBlock(const Rows& rows, const ColumnSplit& split);

  OwnedTile tile;
  // Of the sparse columns in present rows. A row has at most one for a column, and has them in order.
  std::span<Entry> entries;

  // As OwnedTile::next.
  bool next(Index& cursor, Index end);
  // As Kernel::residual, with column `target` of [X Y] as the response. That one must be in the tile.
  void residual(Index target, const SplitCoefficients& coef);

  // Calls use(part) on pieces of the tile that are short enough for the kernel's error bounds.
  template <class Use>
  void each_part(const Use& use) const {
    const Index height = tuning::rows_per_lane * kernel().lanes;
    for (Index top = 0; top < tile.height; top += height) {
      Tile part = tile;
      part.data += top, part.height = std::min(height, tile.height - top);
      use(part);
    }
  }

 private:
  void sum_duplicates();
  void drop_missing_entries();

  const Rows& rows_;
  const ColumnSplit& split_;
  Rows dense_rows_;
  std::vector<Entry> storage_;
  Indices resume_;
  Matrix dummy_terms_;  // for each row, sums of SplitCoefficients::on_grid; zero between uses
};

// Whether each of the `listed` rows is the only present one that is not zero in some sparse column.
bool each_has_own_column(const Rows& rows, std::span<const Index> listed);

// How many a block holds.
Index sparse_block_rows(const Rows& rows);

// The cost of reading the rows so, in parallel_for's units.
double sparse_work(const Rows& rows);

}  // namespace fastwls
