// A compressed sparse matrix whose structure has been checked, and the walk over some rows' entries.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "kernel/kernel.hpp"
#include "support/buffer.hpp"

namespace fastwls {

inline bool is_whole(double value) { return value == 1 || value == std::trunc(value); }

// The arrays of CSR or CSC, borrowed. A line is a row of the first and a column of the second. Its entries
// may come in any order, and those in one place add up.
struct CompressedArrays {
  bool by_rows;
  Index rows, columns;
  bool has_long_indices;  // 64 bits, and not 32
  const void* starts;     // one more than the lines
  const void *indices, *values;
  Index capacity;  // of those two
  Element element;
};

class SparseMatrix : public CompressedArrays {
 public:
  // Throws std::invalid_argument unless every entry lies within the arrays and the shape.
  explicit SparseMatrix(const CompressedArrays& arrays);

  Index lines() const { return by_rows ? rows : columns; }
  Index entries() const { return start(lines()); }
  Index start(Index line) const { return integer(starts, line); }
  // The indices rise strictly along every line.
  bool is_canonical() const { return is_canonical_; }
  // The part of the rows in which each column has an entry; for CSR, of a sample of them.
  Vector densities() const;
  // Whether every entry is a whole number in the columns that are marked.
  bool holds_whole_numbers(const bool* is_marked) const;

  // Hands `visit` each entry of the tile's present rows, with i its row there and j its column in the design.
  // A row of CSR comes as it is stored, by visit(i, j, value); but if it has all the columns of
  // visit.stretch, they may come at once, by visit.fill_stretch(i, values). A column of CSC comes whole, by
  // rising row: visit.column(j, walk) calls walk(put), which calls put(i, value). `resume` is null, or has an
  // entry for each stored column, at first zero, that spares the next tile a search.
  template <class Visit>
  void each_entry(const Rows& design, const Tile& tile, Index* resume, Visit& visit) const {
    with_types([&]<class Integer, class Value>() {
      by_rows ? walk_rows<Integer, Value>(design, tile, visit)
              : walk_columns<Integer, Value>(design, tile, resume, visit);
    });
  }

 private:
  Index integer(const void* array, Index k) const {
    return has_long_indices ? static_cast<const std::int64_t*>(array)[k]
                            : static_cast<const std::int32_t*>(array)[k];
  }
  void order_columns();

  template <class Body>
  void with_types(const Body& body) const {
    const auto with_values = [&]<class Value>() {
      has_long_indices ? body.template operator()<std::int64_t, Value>()
                       : body.template operator()<std::int32_t, Value>();
    };
    if (element == Element::float64) return with_values.template operator()<double>();
    if (element == Element::float32) return with_values.template operator()<float>();
    if (element == Element::int64) return with_values.template operator()<std::int64_t>();
    if (element == Element::int32) return with_values.template operator()<std::int32_t>();
    with_values.template operator()<std::uint8_t>();
  }

  static Index stored_row(const Rows& design, const Tile& tile, Index i) {
    const Index row = tile.listed ? tile.sources[i] : tile.first + i;
    return design.sparse.first_row +
           (design.x.taken ? taken_row(*design.x.taken, row) : row) * design.sparse.row_step;
  }

  template <class Integer, class Value, class Visit>
  [[gnu::noinline]] void walk_rows(const Rows& design, const Tile& tile, Visit& visitor) const {
    Visit visit = visitor;  // a copy can live in registers
    const auto *first = static_cast<const Integer*>(starts), *column = static_cast<const Integer*>(indices);
    const auto* value = static_cast<const Value*>(values);
    const Index left = design.sparse.first_column, intercept = design.intercept;
    const auto width = static_cast<std::uint64_t>(design.columns - intercept);
    const double* weights = weights_of(tile);
    constexpr Index entries_ahead = 256;
    const Index stretch = is_canonical_ ? visit.stretch.count : 0,
                opening = stretch > 0 ? visit.stretch.first - intercept + left : -1;
    for (Index i = 0; width > 0 && i < tile.height; ++i) {
      if (weights[i] == 0) continue;
      const Index row = stored_row(design, tile, i);
      const Index begin = first[row], end = first[row + 1];
      // The processor's own prefetching stops at each page.
      __builtin_prefetch(column + begin + entries_ahead), __builtin_prefetch(value + begin + entries_ahead);
      for (Index k = begin; k < end; ++k) {
        if (column[k] == opening && k + stretch <= end && column[k + stretch - 1] < opening + stretch) {
          visit.fill_stretch(i, value + k);
          k += stretch - 1;
        } else if (const Index j = column[k] - left; static_cast<std::uint64_t>(j) < width) {
          visit(i, j + intercept, static_cast<double>(value[k]));
        }
      }
    }
    visitor = visit;
  }

  // Present rows of a tile that are stored in rising order, and not far apart.
  struct Run {
    Index low = 0, high = 0;                           // the stored rows are within [low, high)
    std::int32_t place[tuning::most_sparse_run_rows];  // of row low + i in the tile, or -1

    bool is_unbroken = false;  // both in storage and in the tile; only place[0] need then be set

    // Takes the rows from `next` on, and advances it. Returns false if none is left.
    bool take(const Rows& design, const Tile& tile, Index& next);
  };

  template <class Integer, class Value, class Visit>
  [[gnu::noinline]] void walk_columns(const Rows& design, const Tile& tile, Index* resume,
                                      Visit& visitor) const {
    Visit visit = visitor;
    const auto *first = static_cast<const Integer*>(starts) + design.sparse.first_column,
               *row = static_cast<const Integer*>(indices);
    const auto* value = static_cast<const Value*>(values);
    const Index* const order = order_.size() > 0 ? order_.data() : nullptr;
    const auto at = [order](Index k) { return order ? order[k] : k; };
    constexpr Index ahead = 8;
    Run run;
    for (Index next = 0; run.take(design, tile, next);) {
      const Index low = run.low, high = run.high, count = high - low, top = run.place[0];
      const Index intercept = design.intercept;
      const bool is_plain = run.is_unbroken && is_canonical_;
      for (Index j = 0, width = design.columns - intercept; j < width; ++j) {
        // The processor cannot follow so many columns by itself.
        if (const Index later = j + ahead; resume && !order && later < width) {
          const Index k = first[later] + resume[later];
          __builtin_prefetch(row + k), __builtin_prefetch(row + k + 16);
          for (Index line = 0; line < 3; ++line) __builtin_prefetch(value + k + 8 * line);
        }
        const Index begin = first[j], end = first[j + 1];
        Index k = resume ? begin + resume[j] : begin;
        if ((k > begin && row[at(k - 1)] >= low) || (k < end && row[at(k)] < low)) {
          const auto is_above = [&](Index entry) { return row[entry] < low; };
          k = order ? std::partition_point(order + begin, order + end, is_above) - order
                    : std::lower_bound(row + begin, row + end, low) - row;
        }
        visit.column(j + intercept, [&](const auto& put) __attribute__((always_inline)) {
          if (!is_plain) {
            for (; k < end && row[at(k)] < high; ++k) {
              const Index offset = row[at(k)] - low, i = run.is_unbroken ? top + offset : run.place[offset];
              if (i >= 0) put(i, static_cast<double>(value[at(k)]));
            }
          } else if (k + count <= end && row[k] == low && row[k + count - 1] < high) {
            // A column that is full here needs no look at its indices.
            for (Index i = 0; i < count; ++i) put(top + i, static_cast<double>(value[k + i]));
            k += count;
          } else {
            for (; k < end && row[k] < high; ++k) put(row[k] + (top - low), static_cast<double>(value[k]));
          }
        });
        if (resume) resume[j] = k - begin;
      }
    }
    visitor = visit;
  }

  bool is_canonical_;
  Indices order_;  // if CSC's indices are not sorted, where each entry would come from if they were
};

// Rows in memory whose design is mostly zeros, as sparse ones. They borrow all but the design.
class CompressedRows {
 public:
  // `dense` has a design of doubles, and neither an intercept nor an order.
  explicit CompressedRows(const Rows& dense);
  CompressedRows(const CompressedRows&) = delete;

  Rows rows;

 private:
  std::vector<Index> starts_{0}, indices_;
  std::vector<double> values_;
  std::optional<SparseMatrix> matrix_;
};

}  // namespace fastwls
