#include "stats/absorb.hpp"

#include <array>
#include <cmath>

#include "rows/tiles.hpp"
#include "stats/absorb_complement.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

constexpr Index least_chunk_rows = 1 << 14, widest_block = 8, prefetched_rows = 24;

struct Table {
  double* operator[](Index row) const { return data + row * width; }

  double* data;
  Index width;
};

// Copies the present rows, and returns each column's largest magnitude.
Vector load(const Panel& panel, Rows rows, Table table) {
  rows.weights = all_ones();
  const auto leaf = [&](Index begin, Index end) {
    Vector sizes(table.width);
    OwnedTile tile(table.width, std::min(end - begin, cached_tile_rows(table.width)));
    for (Index cursor = begin, first = begin; tile.next(rows, cursor, end); first = cursor) {
      const Index count = cursor - first;
      const bool* present = &panel.is_present[first];
      const bool has_absent = std::find(present, present + count, false) != present + count;
      for (Index j = 0; j < table.width; ++j) {
        double* column = column_of(tile, j);
        for (Index i = 0; has_absent && i < count; ++i) column[i] = present[i] ? column[i] : 0;
        // As integers, magnitudes keep their order and NaN is the largest.
        std::uint64_t largest = std::bit_cast<std::uint64_t>(sizes[j]);
        double* out = table[first] + j;
        for (Index i = 0; i < count; ++i) {
          out[i * table.width] = column[i];
          largest = std::max(largest, std::bit_cast<std::uint64_t>(column[i]) << 1 >> 1);
        }
        sizes[j] = std::bit_cast<double>(largest);
        if (!std::isfinite(sizes[j])) throw InvalidValue();
      }
    }
    return sizes;
  };
  const double work = work_of(rows, 0);
  return reduce_chunks(rows.count, chunk_count(rows.count, 4 * least_chunk_rows, work), work, leaf,
                       [](Vector& into, const Vector& later) {
                         for (Index j = 0; j < into.size(); ++j) into[j] = std::max(into[j], later[j]);
                       });
}

void scale_column(Table table, Index rows, Index j, int exponent) {
  if (exponent != 0) each_index(rows, [&](Index i) { table[i][j] = std::ldexp(table[i][j], exponent); });
}

// What a sweep finds. r is the table less the given effects and then less its units' means.
struct SweepSums {
  SweepSums(Index levels, Index width, bool is_exact)
      : gradient(levels, width), gradient_low(is_exact ? levels : 0, width), squares(2, width) {}

  void merge(const SweepSums& later) {
    const Index size = gradient.rows() * gradient.columns();
    for (Index i = 0; i < size; ++i) {
      if (gradient_low.rows() == 0) {
        gradient.data()[i] += later.gradient.data()[i];
      } else {
        add_double_double(gradient.data()[i], gradient_low.data()[i], later.gradient.data()[i],
                          later.gradient_low.data()[i]);
      }
    }
    for (Index i = 0; i < 2 * squares.columns(); ++i) squares.data()[i] += later.squares.data()[i];
    weight += later.weight;
  }

  Matrix gradient, gradient_low;  // sum(w_i r_i e_i)
  Matrix squares;  // unweighted and then weighted: of r if it was written, or else of the table
  double weight = 0;
};

// Two columns at a time, which every instruction set offers.
using Pair = double __attribute__((vector_size(16)));

// Part of a row, held in registers.
template <Index Width>
struct Block {
  static constexpr Index pairs = (Width + 1) / 2;

  FASTWLS_INLINE static Block at(const double* source) {
    Block block;
    for (Index k = 0; k < pairs; ++k)
      block.values[k] = Pair{source[2 * k], 2 * k + 1 < Width ? source[2 * k + 1] : 0};
    return block;
  }
  FASTWLS_INLINE void store(double* target) const {
    for (Index k = 0; k < Width / 2; ++k) std::memcpy(target + 2 * k, &values[k], sizeof(Pair));
    if (Width % 2) target[Width - 1] = values[pairs - 1][0];
  }
  FASTWLS_INLINE void add_to(double* target) const { (at(target) + *this).store(target); }

  FASTWLS_INLINE friend Block operator+(Block a, const Block& b) {
    for (Index k = 0; k < pairs; ++k) a.values[k] += b.values[k];
    return a;
  }
  FASTWLS_INLINE friend Block operator-(Block a, const Block& b) {
    for (Index k = 0; k < pairs; ++k) a.values[k] -= b.values[k];
    return a;
  }
  FASTWLS_INLINE friend Block operator*(Block a, const Block& b) {
    for (Index k = 0; k < pairs; ++k) a.values[k] *= b.values[k];
    return a;
  }
  FASTWLS_INLINE friend Block operator*(double factor, Block a) {
    for (Index k = 0; k < pairs; ++k) a.values[k] *= factor;
    return a;
  }

  Pair values[pairs] = {};
};

// Sweeps units [first, last) in the columns from `left` on. If `Writes`, it subtracts `effects` and the means
// from the table. If `Exact`, every rounding is a last place of some row's own result: large effects cancel
// without error, and so do the heavy rows' terms in the gradient, which would otherwise swamp a light row
// that alone ties two groups of levels together.
template <Index Width, bool Writes, bool Exact>
[[gnu::flatten]] void sweep_block(const Panel& panel, Table table, const Matrix& effects, Index left,
                                  Index first, Index last, SweepSums& sums) {
  using Values = Block<Width>;
  // Local copies, which the stores below cannot be taken to change.
  const Index *order = panel.order.data(), others = panel.others, stop = panel.starts[last];
  const Panel::Level* levels = panel.row_levels.data();
  const double* weights = panel.weights.size() > 0 ? panel.weights.data() : nullptr;
  const double* given_effects = effects.data() + left;
  const Table gradient{sums.gradient.data() + left, table.width},
      gradient_low{sums.gradient_low.data() + left, table.width};
  const auto weight = [&](Index i) { return weights ? weights[i] : 1; };
  const auto row = [&](Index i) { return table[order[i]] + left; };
  const auto less_effects = [&](Index i, Values& low) {
    Values high = Values::at(row(i));
    for (Index f = 0; Writes && f < others; ++f) {
      const Values effect = Values::at(given_effects + levels[i * others + f] * table.width);
      if constexpr (Exact) {
        Values error;
        two_sum(high, -1 * effect, high, error), low = low + error;
      } else {
        high = high - effect;
      }
    }
    return high;
  };
  const auto add_to_gradient = [&](Index level, const Values& term) {
    double* high = gradient[level];
    if constexpr (Exact) {
      Values sum, error;
      two_sum(Values::at(high), term, sum, error);
      sum.store(high), error.add_to(gradient_low[level]);
    } else {
      term.add_to(high);
    }
  };

  Values squares, weighted_squares;
  const auto add_squares = [&](const Values& values, Index i) {
    squares = squares + values * values;
    if (weights) weighted_squares = weighted_squares + weights[i] * (values * values);
  };
  for (Index unit = first; unit < last; ++unit) {
    const Index anchor = panel.starts[unit], end = panel.starts[unit + 1];
    Values base_low, sum;
    const Values base = less_effects(anchor, base_low);
    double total = 0;
    for (Index i = anchor; i < end; ++i) {
      const double* ahead = row(std::min(i + prefetched_rows, stop - 1));
      __builtin_prefetch(ahead), __builtin_prefetch(ahead + Width - 1);
      Values low;
      const Values value = less_effects(i, low);
      Values difference = value - base;
      if (Exact && Writes) difference = difference + (low - base_low);
      Writes ? difference.store(row(i)) : add_squares(value, i);
      sum = sum + weight(i) * difference, total += weight(i);
    }
    const Values mean = (1 / total) * sum;
    if (left == 0) sums.weight += total;
    Values moved;  // the first factor's terms, which its anchor's level takes at once
    for (Index i = anchor; i < end && (Writes || others > 0); ++i) {
      const Values residual = (Writes ? Values::at(row(i)) : Values::at(row(i)) - base) - mean;
      if (Writes) residual.store(row(i)), add_squares(residual, i);
      const Values term = weight(i) * residual;
      for (Index f = 0; f < others; ++f) {
        const Index own = levels[i * others + f], shared = levels[anchor * others + f];
        if (own == shared) continue;
        add_to_gradient(own, term);
        if (f == 0 && !Exact) {
          moved = moved - term;
        } else {
          add_to_gradient(shared, -1 * term);
        }
      }
    }
    if (others > 0 && !Exact) add_to_gradient(levels[anchor * others], moved);
  }
  squares.add_to(sums.squares[0] + left),
      (weights ? weighted_squares : squares).add_to(sums.squares[1] + left);
}

template <bool Writes, bool Exact>
SweepSums sweep(const Panel& panel, Table table, const Matrix& effects) {
  constexpr auto blocks = []<Index... Less>(std::integer_sequence<Index, Less...>) {
    return std::array{sweep_block<Less + 1, Writes, Exact>...};
  }(std::make_integer_sequence<Index, widest_block>{});
  const auto unit_at = [&](Index place) {
    return std::ranges::lower_bound(panel.starts, place) - panel.starts.begin();
  };
  const auto leaf = [&](Index begin, Index end) {
    SweepSums sums(panel.levels(), table.width, Exact);
    for (Index left = 0; left < table.width; left += widest_block, check_interrupt()) {
      blocks[std::min(widest_block, table.width - left) - 1](panel, table, effects, left, unit_at(begin),
                                                             unit_at(end), sums);
    }
    return sums;
  };
  const Index count = panel.order.size();
  const double work = static_cast<double>(4 * count * table.width * (panel.others + 1));
  return reduce_chunks(count, chunk_count(count, std::max(least_chunk_rows, 8 * panel.levels()), work), work,
                       leaf, [](SweepSums& into, const SweepSums& later) { into.merge(later); });
}

// The change that effects would make to one column.
struct Step {
  Step(const Matrix& effects, const SweepSums& sums, Index j) {
    for (Index level = 0; level < effects.rows(); ++level) {
      largest_square = std::max(largest_square, effects[level][j] * effects[level][j]);
      weighted_squares += effects[level][j] * sums.gradient[level][j];
    }
  }
  double largest_square = 0, weighted_squares = 0;
};

// Whether subtracting these effects in doubles cost few digits, judged by what it left.
bool was_plain(const Matrix& effects, const SweepSums& left) {
  for (Index j = 0; j < effects.columns(); ++j) {
    const double typical_square = left.squares[1][j] / left.weight;
    if (!(Step(effects, left, j).largest_square <=
          tuning::most_plain_effect * tuning::most_plain_effect * typical_square))
      return false;
  }
  return true;
}

// Light rows' residuals count as much as heavy ones', so the step must be small with and without weights.
bool is_settled(const Matrix& step, const SweepSums& left, const SweepSums& given, Index count) {
  for (Index j = 0; j < step.columns(); ++j) {
    const auto allowed = [&](Index kind) {
      return tuning::settled_share * tuning::settled_share * left.squares[kind][j] +
             tuning::negligible_share * tuning::negligible_share * given.squares[kind][j];
    };
    const Step change(step, left, j);
    if (change.largest_square * static_cast<double>(count) > allowed(0) ||
        change.weighted_squares > allowed(1))
      return false;
  }
  return true;
}

}  // namespace

Absorption absorb(const Panel& panel, const Indices& independent, const Rows& rows, double* residuals) {
  const Table table{residuals, width_of(rows)};
  Buffer<int> exponents(table.width);
  const auto load_scaled = [&] {
    const Vector sizes = load(panel, rows, table);
    for (Index j = 0; j < table.width; ++j) {
      exponents[j] = sizes[j] > 0 && std::abs(std::ilogb(sizes[j])) > tuning::moderate_exponent
                         ? std::ilogb(sizes[j])
                         : 0;
      scale_column(table, rows.count, j, -exponents[j]);
    }
  };
  load_scaled();
  const auto complement = Complement::factor(panel, independent, Complement::Purpose::solving);
  const auto solve = [&](const SweepSums& sums) {
    return complement->solve(sums.gradient, sums.gradient_low);
  };

  const SweepSums given = sweep<false, false>(panel, table, {});
  Matrix effects = solve(given);
  SweepSums left = sweep<true, false>(panel, table, effects);
  bool is_done = was_plain(effects, left) && is_settled(solve(left), left, given, panel.order.size());
  if (!is_done) {
    load_scaled();
    effects = Matrix(panel.levels(), table.width);
    Matrix step = solve(sweep<false, true>(panel, table, {}));
    for (int count = 0; !is_done && count <= tuning::most_refinements; ++count) {
      left = sweep<true, true>(panel, table, step);
      for (Index i = 0; i < panel.levels() * table.width; ++i) effects.data()[i] += step.data()[i];
      step = solve(left);
      is_done = is_settled(step, left, given, panel.order.size());
    }
  }

  Absorption found{std::move(effects), Vector(table.width), Vector(table.width), Vector(table.width)};
  for (Index j = 0; j < table.width; ++j) {
    const int exponent = exponents[j];
    scale_column(table, rows.count, j, exponent);
    for (Index level = 0; exponent != 0 && level < panel.levels(); ++level)
      found.effects[level][j] = std::ldexp(found.effects[level][j], exponent);
    const double count = static_cast<double>(std::max<Index>(panel.order.size(), 1));
    found.size[j] = std::ldexp(std::sqrt(given.squares[0][j] / count), exponent);
    found.weighted_size[j] = std::ldexp(std::sqrt(given.squares[1][j] / given.weight), exponent);
    found.residual_size[j] = std::ldexp(std::sqrt(left.squares[0][j] / count), exponent);
  }
  return found;
}

}  // namespace fastwls
