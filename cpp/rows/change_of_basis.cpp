#include "rows/change_of_basis.hpp"

#include "kernel/sample.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// Where it is stored.
Index heaviest_row(Rows rows) {
  if (!rows.drop_missing) rows.columns = rows.responses = 0, rows.intercept = false;
  OwnedTile tile(width_of(rows), std::min(rows.count, cached_tile_rows(width_of(rows))));
  Index heaviest = 0;
  double most = 0;
  for (Index cursor = 0; tile.next(rows, cursor, rows.count);) {
    for (Index i = 0; i < tile.height; ++i) {
      if (weights_of(tile)[i] > most) [[unlikely]]
        most = weights_of(tile)[i], heaviest = tile.source(i);
    }
  }
  return heaviest;
}

ChangeOfBasis shift_to_centres(const Sample& sample, Index constant, Index width) {
  ChangeOfBasis change;
  if (!sample.is_constant(constant)) return change;
  change.constant = constant, change.multiples = Vector(width, uninitialized);
  sample.find_multiples(constant, change.multiples.data());
  return change;
}

ChangeOfBasis shift_to_heaviest_row(const Rows& rows, Index constant) {
  const Index heaviest = heaviest_row(rows);
  Rows one = rows;
  one.order = &heaviest, one.count = 1;
  OwnedTile row(width_of(rows), 1);
  if (Index cursor = 0; !row.next(one, cursor, 1)) return {};
  return shift_to_centres(Sample(row, max_lanes), constant, row.columns);
}

}  // namespace

void ChangeOfBasis::weigh(const Tile& tile, RowStatistics& statistics, const double* dither) const {
  const Index p = coef.columns();
  const Vector no_low_parts(p);
  for (Index i = replaced.size() - 1; i >= 0; --i) {
    kernel().residual(tile, p, replaced[i] - p, coef[i], no_low_parts.data(), reach[i]);
    std::copy_n(column_of(tile, tile.columns + 1), tile.height, column_of(tile, replaced[i]));
  }
  statistics.weigh(tile, shift(), dither);
}

void ChangeOfBasis::undo(Matrix& rows) const {
  const auto subtract = [&](Index target, double multiple, Index source) {
    for (Index l = 0; multiple != 0 && l < rows.columns(); ++l) rows[target][l] -= multiple * rows[source][l];
  };
  for (Index j = 0; constant >= 0 && j < rows.rows(); ++j) subtract(constant, multiples[j], j);
  for (Index i = 0; i < replaced.size(); ++i) {
    for (Index j = 0; j < rows.rows(); ++j) subtract(j, coef[i][j], replaced[i]);
  }
}

ChangeOfBasis choose_shift(const Rows& rows, const Tile& tile, Index sampled_rows) {
  if (differs_everywhere(tile, rows.columns)) return {};
  const Sample sample(tile, sampled_rows);
  const Index constant = sample.constant_column(rows.columns);
  if (constant < 0) return {};
  ChangeOfBasis change = sample.is_graded() ? shift_to_heaviest_row(rows, constant)
                                            : shift_to_centres(sample, constant, tile.columns);
  // Shifting would fill in a sparse column, which is far from parallel to the constant as it is.
  for (Index j = 0; is_sparse(rows) && change.constant >= 0 && j < rows.columns; ++j) {
    if (sample.is_mostly_zero(j)) change.multiples[j] = 0;
  }
  return change;
}

ChangeOfBasis choose_shift(const Rows& rows) {
  constexpr Index most = tuning::shift_sample_rows;
  Index order[most];
  Rows sampled = rows;
  sampled.order = order, sampled.count = std::min(most, rows.count);
  for (Index i = 0; i < sampled.count; ++i) {
    const Index row = spread_row(i, most, rows.count);
    order[i] = rows.order ? rows.order[row] : row;
  }
  OwnedTile tile(width_of(rows), tuning::least_tile_rows);
  Index cursor = 0;
  tile.next(sampled, cursor, sampled.count);
  // If most rows are absent, the first that are present must do.
  if (cursor = 0; 4 * Sample(tile, most).count() < sampled.count) tile.next(rows, cursor, rows.count);
  return choose_shift(rows, tile, most);
}

}  // namespace fastwls
