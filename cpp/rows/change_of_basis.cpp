#include "rows/change_of_basis.hpp"

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// Some of a tile's present rows.
class Sample {
 public:
  Sample(const Tile& tile, Index most) : tile_(tile) {
    for (Index i = 0; i < std::min(most, tile.height); ++i) {
      const Index row = spread_row(i, most, tile.height);
      if (weights_of(tile)[row] > 0) rows_[count_++] = row;
    }
  }

  Index count() const { return count_; }
  double value(Index i, Index j) const { return column_of(tile_, j)[rows_[i]]; }
  double weight(Index i) const { return value(i, tile_.columns); }

  // Negative if there is none. A constant usually stands first or last, and a dummy may look like one.
  Index constant_column(Index p) const {
    const auto is_constant = [&](Index j) {
      Index i = 1;
      while (i < count_ && value(i, j) == value(0, j)) ++i;
      return i == count_ && value(0, j) != 0;
    };
    if (p > 0 && is_constant(0)) return 0;
    Index j = p - 1;
    while (j > 0 && !is_constant(j)) --j;
    return j > 0 ? j : -1;
  }

  bool is_mostly_zero(Index j) const {
    Index zeros = 0;
    for (Index i = 0; i < count_; ++i) zeros += value(i, j) == 0;
    return 2 * zeros > count_;
  }

  bool is_graded() const {
    double least = HUGE_VAL, most = 0;
    for (Index i = 0; i < count_; ++i) least = std::min(least, weight(i)), most = std::max(most, weight(i));
    return most > tuning::graded_weights * least;
  }

  // The value that is nearest to the column's mean. A value that it takes shifts dummies and integers
  // exactly.
  double centre(Index j) const {
    double sum = 0, weight_sum = 0;
    for (Index i = 0; i < count_; ++i) sum += weight(i) * value(i, j), weight_sum += weight(i);
    const double mean = sum / weight_sum;
    double nearest = value(0, j), distance = std::abs(nearest - mean);
    for (Index i = 1; i < count_; ++i) {
      const double other = std::abs(value(i, j) - mean);
      nearest = other < distance ? value(i, j) : nearest, distance = std::min(other, distance);
    }
    return nearest;
  }

 private:
  const Tile& tile_;
  Index rows_[tuning::shift_sample_rows], count_ = 0;
};

// Whether the first two rows already show that no column is constant.
bool differs_everywhere(const Tile& tile, Index columns) {
  bool differs = tile.height > 1 && weights_of(tile)[0] > 0 && weights_of(tile)[1] > 0;
  for (Index j = 0; differs && j < columns; ++j) differs = column_of(tile, j)[0] != column_of(tile, j)[1];
  return differs;
}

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
  change.constant = constant, change.multiples = Vector(width, uninitialized);
  const double value = sample.value(0, constant);
  if (value == 0) return {};
  for (Index j = 0; j < width; ++j) change.multiples[j] = j == constant ? 0 : sample.centre(j) / value;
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
  const Index constant = sample.count() > 0 ? sample.constant_column(rows.columns) : -1;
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
