// A sum takes at most sparse_chain terms before it is banked: added to a total by a two-sum, whose error
// stays behind to start the next chain. So the backward error does not grow with the rows.
#include "factor/sparse_gram.hpp"

#include <utility>

#include "factor/dense.hpp"
#include "factor/dither.hpp"
#include "rows/sparse_block.hpp"
#include "support/double_double.hpp"
#include "support/float_mode.hpp"

namespace fastwls {
namespace {

void bank(double* __restrict sums, double* __restrict totals, Index count) {
  for (Index k = 0; k < count; ++k) two_sum(totals[k], sums[k], totals[k], sums[k]);
}

// Each chunk has a matrix of its own, so the rows are shared out only as far as their work repays that.
Index chunks_of(const Rows& rows) {
  const double area = static_cast<double>(rows.columns + 1) * static_cast<double>(width_of(rows));
  const double affordable = sparse_work(rows) / (tuning::work_per_entry * area + tuning::work_per_thread);
  return static_cast<Index>(std::bit_floor(
      static_cast<std::uint64_t>(std::clamp<double>(affordable, 1, tuning::most_short_chunks))));
}

// Additions to scattered places of a large matrix. Each waits while its place is fetched; their order stays.
class DelayedAdditions {
 public:
  struct Slot {
    double *place, term;
  };
  static constexpr Index capacity = 256;

  explicit DelayedAdditions(Slot* slots) : first_(slots), end_(slots) {}

  void add(double* place, double term) {
    __builtin_prefetch(place);
    *end_++ = {place, term};
    if (end_ == first_ + capacity) [[unlikely]]
      flush();
  }

  void flush() {
    for (const Slot* slot = first_; slot < end_; ++slot) *slot->place += slot->term;
    end_ = first_;
  }

 private:
  Slot *const first_, *end_;
};

// The products of one chunk's rows, in three parts: dense by dense, sparse by dense, and sparse by sparse.
// The responses count as dense.
class ChunkProducts {
 public:
  ChunkProducts(const Rows& rows, const ColumnSplit& split, const ChangeOfBasis& change)
      : split_(split),
        change_(change),
        p_(rows.columns),
        width_(split.held.size()),
        padded_(round_up(width_ + 1, 2)),
        multiples_(change.constant < 0 ? Vector() : split.of_all(change.multiples.data())),
        block_(rows, split),
        gram_(p_, rows.responses),
        dense_(split.dense_count, rows.responses),
        dense_totals_(split.dense_count + 1, width_),
        mixed_(p_, padded_),
        mixed_totals_(p_, padded_),
        by_row_(block_.tile.capacity, padded_),
        terms_(p_),
        no_low_parts_(change.replaced.size() > 0 ? p_ : 0) {
    for (Index i = 0; i < change.replaced.size(); ++i)
      replacements_.emplace_back(rows, split, change.coef[i], no_low_parts_.data(), change.reach[i]);
  }

  GramMatrix sum(Index begin, Index end) && {
    const FlushUnderflow flush;
    for (Index cursor = begin; block_.next(cursor, end); check_interrupt()) {
      weigh_dense();
      block_.each_part([&](const Tile& part) {
        add_products(part, dense_);
        bank(dense_.sums.data(), dense_totals_.data(), dense_totals_.rows() * width_);
      });
      add_entries();
    }
    assemble();
    return std::move(gram_);
  }

 private:
  void weigh_dense() {
    const Tile& tile = block_.tile;

    for (Index i = change_.replaced.size() - 1; i >= 0; --i) {
      block_.residual(change_.replaced[i], replacements_[i]);
      std::copy_n(column_of(tile, width_ + 1), tile.height,
                  column_of(tile, split_.slot[change_.replaced[i]]));
    }
    dense_.statistics.weigh(
        tile, {change_.constant < 0 ? -1 : split_.slot[change_.constant], multiples_.data()}, dither.factors);
  }

  // Row j of the triangle is banked in the unused start of row p - j, which has just the room.
  double* totals_of(Index j) { return gram_.sums[p_ - j]; }

  // Going backwards, each entry meets those of its row that were taken before it, which are in later columns.
  void add_entries() {
    const Tile& tile = block_.tile;
    const std::span<SparseBlock::Entry> entries = block_.entries;
    if (entries.empty()) return;
    for (Index s = 0; s < padded_; s += 2) {
      // The last place of a row gets the root of its weight.
      const double *left = column_of(tile, s),
                   *right = column_of(tile, s + 2 == padded_ ? width_ + 1 : s + 1);
      double* __restrict out = by_row_.data() + s;
      for (Index i = 0, height = tile.height, step = padded_; i < height; ++i)
        out[i * step] = left[i], out[i * step + 1] = right[i];
    }
    const Index width = padded_, stride = gram_.sums.columns();
    const double* by_row = by_row_.data();
    double *sizes = gram_.statistics.sizes.data(), *all_sums = gram_.sums.data(), *all_mixed = mixed_.data();
    Index* terms = terms_.data();
    std::int32_t latest[tuning::most_sparse_run_rows];
    static_assert(tuning::sparse_block_rows <= tuning::most_sparse_run_rows);
    DelayedAdditions::Slot waiting[DelayedAdditions::capacity];
    DelayedAdditions pairs(waiting);
    std::fill_n(latest, tile.height, -1);
    for (auto e = static_cast<std::int32_t>(entries.size()) - 1; e >= 0; --e) {
      const auto [i, j, given] = entries[e];
      const double* dense = by_row + i * width;
      const double value = given * (dense[width - 1] * dither.factor(j));
      const std::int32_t link = std::exchange(latest[i], e);
      entries[e] = {link, j,
                    value};  // it no longer needs its row, and leads to that row's next entry instead
      double *sums = all_sums + j * stride, *mixed = all_mixed + width * j;
      sizes[j] = std::max(sizes[j], std::abs(given));

      const auto add_two = [&](Index s, double first, double second) {
        const double sum = mixed[s] + value * first, next_sum = mixed[s + 1] + value * second;
        mixed[s] = sum, mixed[s + 1] = next_sum;
      };
      for (Index s = 0; s < width - 2; s += 2) add_two(s, dense[s], dense[s + 1]);
      add_two(width - 2, dense[width - 2], value);
      for (Index other = link; other >= 0;) {
        const auto [next, column, partner] = entries[other];
        pairs.add(sums + column, value * partner), other = next;
      }
      if (++terms[j] % tuning::sparse_chain == 0) [[unlikely]]
        pairs.flush(), bank(sums + j, totals_of(j), p_ - j), bank(mixed, mixed_totals_[j], width);
    }
    pairs.flush();
  }

  // Joins the parts and their totals in gram_, and removes the dither.
  void assemble() {
    const Index dense = split_.dense_count;
    Vector units(p_, uninitialized);
    for (Index j = 0; j < p_; ++j) units[j] = dither.reciprocal(j);
    for (Index j = 0; j < p_; ++j) {
      double* sums = gram_.sums[j];
      if (terms_[j] >= tuning::sparse_chain) {
        add_multiple(sums + j, 1, totals_of(j), p_ - j);
        std::fill_n(totals_of(j), p_ - j, 0.0);
      }
      sums[j] = mixed_[j][padded_ - 1] + mixed_totals_[j][padded_ - 1];
      for (Index l = j; terms_[j] > 0 && l < p_; ++l) sums[l] *= units[j] * units[l];
    }
    for (Index s = 0; s < width_; ++s) {
      const Index column = split_.held[s];
      const double unit = dither.reciprocal(s);
      for (Index j = 0; j < p_; ++j) {
        if (terms_[j] == 0) continue;
        gram_.sums[std::min(j, column)][std::max(j, column)] =
            (mixed_[j][s] + mixed_totals_[j][s]) * (units[j] * unit);
      }
      for (Index t = 0; t <= std::min(s, dense); ++t) {
        gram_.sums[t < dense ? split_.held[t] : p_][column] =
            dense_totals_[t][s] * (dither.reciprocal(t < dense ? t : s) * unit);
      }
      gram_.statistics.sizes[column] = dense_.statistics.sizes[s];
    }
    static_cast<WeightSums<double>&>(gram_.statistics) = dense_.statistics;
  }

  const ColumnSplit& split_;
  const ChangeOfBasis& change_;
  const Index p_, width_, padded_;  // the tile's width, and an even number beyond it
  const Vector multiples_;
  SparseBlock block_;
  GramMatrix gram_, dense_;
  Matrix dense_totals_;
  // For each sparse column, its sums with the tile's columns, and in the last place with itself.
  Matrix mixed_, mixed_totals_;
  Matrix by_row_;  // the tile, transposed
  Indices terms_;  // that each sparse column has had
  const Vector no_low_parts_;
  std::vector<SplitCoefficients> replacements_;
};

// Householder QR would find it too, but only after the work of a dense problem.
void require_finite(const Rows& rows, const ColumnSplit& split) {
  SparseBlock block(rows, split);
  const auto is_finite = [](double value) { return std::isfinite(value); };
  for (Index cursor = 0; block.next(cursor, rows.count);) {
    bool finite = std::ranges::all_of(block.entries, is_finite, &SparseBlock::Entry::value);
    for (Index s = 0; s < block.tile.columns; ++s)
      finite &=
          std::all_of(column_of(block.tile, s), column_of(block.tile, s) + block.tile.height, is_finite);
    if (!finite) throw InvalidValue();
  }
}

}  // namespace

GramMatrix form_sparse_gram(const Rows& rows, const ChangeOfBasis& change) {
  const ColumnSplit split(rows, change);
  GramMatrix gram = reduce_chunks(
      rows.count, chunks_of(rows), sparse_work(rows),
      [&](Index begin, Index end) { return ChunkProducts(rows, split, change).sum(begin, end); },
      [](GramMatrix& into, const GramMatrix& other) { into.merge(other); });
  if (!gram.is_in_range()) require_finite(rows, split);
  return gram;
}

Index sparse_gram_additions(const Rows& rows) {
  static_assert(tuning::rows_per_lane + max_lanes <= tuning::sparse_chain);
  return std::min(rows.count, tuning::sparse_chain) + 1 +
         std::bit_width(static_cast<std::uint64_t>(chunks_of(rows)));
}

}  // namespace fastwls
