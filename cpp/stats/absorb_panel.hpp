// The rows of a regression with absorbed factors, in the order in which every pass takes them.
//
// The levels of the largest factor are the units. Those of all the other factors are numbered together, and
// "level" alone means one of these. A unit's heaviest row is its anchor. Subtracting the anchor from the
// unit's other rows removes the unit's effect, and leaves row i with e_i = d_i - d_anchor, where d holds the
// dummies of the levels.
#pragma once

#include <span>
#include <vector>

#include "support/buffer.hpp"
#include "support/threads.hpp"

namespace fastwls {

struct FactorCodes {
  const Index* codes;  // for each row, a number below `count`, or a negative one for an absent row
  Index count;
};

// What becomes of a row that is alone in some level.
enum class Singletons { kept, dropped, dropped_unless_repeated };

class Panel {
 public:
  using Level = std::uint16_t;

  // Throws InvalidValue at an invalid weight, and std::invalid_argument if there are too many levels.
  // `row_weights` is null for equal weights.
  Panel(std::span<const FactorCodes> factors, Index row_count, const double* row_weights, Singletons rule);

  Index units() const { return starts.size() - 1; }
  Index levels() const { return first_level[others]; }
  // These two take a place in `order`.
  double weight(Index i) const { return weights.size() > 0 ? weights[i] : 1; }
  const Level* levels_of(Index i) const { return row_levels.data() + i * others; }

  // Calls use(level, sign) for each nonzero entry of d_i - d_anchor.
  template <class Use>
  void each_difference(Index i, Index anchor, const Use& use) const {
    const Level *own = levels_of(i), *base = levels_of(anchor);
    for (Index f = 0; f < others; ++f) {
      if (own[f] != base[f]) use(Index{own[f]}, 1), use(Index{base[f]}, -1);
    }
  }

  Index rows, others, largest = 0, singletons = 0;
  Buffer<bool> is_present;
  std::vector<Indices> numbers;  // for each factor and code, its unit or level; -1 if it has no present row
  Indices first_level;           // of each of the other factors, and then the number of levels
  Indices order, starts;         // the present rows by unit, each from its anchor on
  Buffer<Level> row_levels;
  Vector weights;  // in that order and scaled, or none if they are equal
  Vector ties;     // for each level, sum(w_i e_i^2): how firmly the rows hold it to other levels

 private:
  void number_levels(const std::vector<Indices>& counts);
  void sort_rows(const Index* codes, const Indices& counts, const double* row_weights);
  void gather(std::span<const FactorCodes> factors);
  void sum_ties();
};

// Calls use(i) for each i in [0, count), and lets Ctrl-C stop it.
template <class Use>
void each_index(Index count, const Use& use) {
  constexpr Index between_checks = 1 << 16;
  for (Index begin = 0; begin < count; begin += between_checks, check_interrupt()) {
    for (Index i = begin, end = std::min(count, begin + between_checks); i < end; ++i) use(i);
  }
}

}  // namespace fastwls
