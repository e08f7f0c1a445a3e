// A null vector gives each level a value such that all the rows of a unit have the same sum. A few levels are
// taken as unknowns, and the rows then determine the others one by one. With two factors that is a search of
// the graph, and each connected part has one unknown. With more, the rows that were not used may constrain
// the unknowns, and Gaussian elimination counts those constraints.
#include "stats/absorb_rank.hpp"

#include <random>

namespace fastwls {
namespace {

using Residue = std::uint64_t;
using Residues = Buffer<Residue>;

Residue plus(Residue a, Residue b) { return a + b >= signature_modulus ? a + b - signature_modulus : a + b; }
Residue minus(Residue a, Residue b) { return a >= b ? a - b : a + signature_modulus - b; }
Residue times(Residue a, Residue b) {
  const auto product = static_cast<__uint128_t>(a) * b;
  return plus(static_cast<Residue>(product) & signature_modulus, static_cast<Residue>(product >> 61));
}
Residue reciprocal(Residue a) {  // by Fermat's little theorem
  Residue power = 1;
  for (Residue rest = signature_modulus - 2; rest > 0; rest /= 2, a = times(a, a)) {
    if (rest % 2) power = times(power, a);
  }
  return power;
}

// Two rows of one unit have the same sum, and `level`, of the first row, is the only one yet to be found.
struct Deduction {
  Index level, row, base;
};

class Peeling {
 public:
  explicit Peeling(const Panel& panel)
      : panel_(panel), is_known_(panel.levels()), base_(panel.units()), waiting_(panel.levels()) {
    std::ranges::fill(base_, -1);
    Indices by_ties = sequence(0, panel.levels());
    std::ranges::stable_sort(by_ties, [&](Index a, Index b) { return panel.ties[a] > panel.ties[b]; });
    for (Index f = 0; f < panel.others; ++f) {
      const double* ties = panel.ties.data();
      assume(std::max_element(ties + panel.first_level[f], ties + panel.first_level[f + 1]) - ties);
    }
    for (Index unit = 0; unit < panel.units() && !is_done(); ++unit) add_unit(unit);
    for (const Index* next = by_ties.begin(); !is_done();) {
      Index level = next_useful();
      while (level < 0 || is_known_[level]) level = *next++;
      assume(level), settle();
    }
  }

  std::vector<Index> unknowns;
  std::vector<Deduction> deductions;

 private:
  struct Row {
    Index place, unit;
  };

  bool is_done() const { return std::ssize(unknowns) + std::ssize(deductions) == panel_.levels(); }
  bool repeats(Index i) const {
    return std::equal(panel_.levels_of(i), panel_.levels_of(i + 1), panel_.levels_of(i - 1));
  }
  // How many of a row's levels are yet to be found, and the most firmly tied of them.
  std::pair<Index, Index> missing(Index i) const {
    Index count = 0, best = -1;
    for (const Index level : std::span(panel_.levels_of(i), panel_.others)) {
      if (is_known_[level]) continue;
      if (count++ == 0 || panel_.ties[level] > panel_.ties[best]) best = level;
    }
    return {count, best};
  }

  void assume(Index level) { unknowns.push_back(level), learn(level); }
  void learn(Index level) {
    is_known_[level] = true;
    pending_.insert(pending_.end(), waiting_[level].begin(), waiting_[level].end());
    std::vector<Row>().swap(waiting_[level]);
  }
  void queue_rows(Index unit) {
    for (Index first = panel_.starts[unit], i = first; i < panel_.starts[unit + 1]; ++i) {
      if (i == first || !repeats(i)) pending_.push_back({i, unit});
    }
  }

  void add_unit(Index unit) {
    const Index first = panel_.starts[unit], last = panel_.starts[unit + 1];
    Index varied = first + 1;
    while (varied < last && repeats(varied)) ++varied;
    if (varied == last) return;  // such a unit ties no level to another
    queue_rows(unit), settle();
    for (Index i = first; i < last; ++i) {
      if (i > first && repeats(i)) continue;
      for (const Index level : std::span(panel_.levels_of(i), panel_.others)) {
        if (!is_known_[level]) waiting_[level].push_back({i, unit});
      }
    }
  }

  void settle() {
    while (!pending_.empty()) {
      if (++visits_ % (1 << 16) == 0) check_interrupt();
      const Row row = pending_.back();
      pending_.pop_back();
      const auto [count, level] = missing(row.place);
      const bool has_base = base_[row.unit] >= 0;
      if (count == 0 && !has_base) {
        base_[row.unit] = row.place, queue_rows(row.unit);
      } else if (count == 1 && has_base) {
        deductions.push_back({level, row.place, base_[row.unit]}), learn(level);
      } else if (panel_.others > 1 && count == 1 + has_base) {
        nearly_settled_.push_back(row.place);
      }
    }
  }

  // A level that would settle a row, or -1. Choosing these keeps the unknowns few.
  Index next_useful() {
    for (; !nearly_settled_.empty(); nearly_settled_.pop_back()) {
      if (const Index level = missing(nearly_settled_.back()).second; level >= 0) return level;
    }
    return -1;
  }

  const Panel& panel_;
  Buffer<bool> is_known_;
  Indices base_;  // for each unit, a row whose levels are all known, or -1
  std::vector<std::vector<Row>> waiting_;
  std::vector<Row> pending_;
  std::vector<Index> nearly_settled_;
  Index visits_ = 0;
};

// The constraints on the unknowns in echelon form: each gives one unknown in terms of earlier ones.
class Elimination {
 public:
  Elimination(const Panel& panel, const Peeling& peeling)
      : values(panel.levels()), panel_(panel), peeling_(peeling), rules_(peeling.unknowns.size()) {
    std::mt19937_64 random;
    for (const Index level : peeling.unknowns) values[level] = random() % signature_modulus;
    propagate();
    // A row that a random solution satisfies follows from the constraints so far. Each factor keeps one
    // unknown, since its dummies sum to one as the units' do.
    Index free = std::ssize(rules_);
    for (Index unit = 0; panel.others > 1 && free > panel.others && unit < panel.units(); ++unit) {
      if (unit % (1 << 12) == 0) check_interrupt();
      for (Index anchor = panel.starts[unit], i = anchor + 1; i < panel.starts[unit + 1]; ++i) {
        if (difference(i, anchor) != 0) constrain(i, anchor), propagate(), --free, check_interrupt();
      }
    }
  }

  bool is_free(Index unknown) const { return !rules_[unknown].is_given; }
  Residues values;

 private:
  struct Term {
    Index level;
    Residue factor;
  };
  struct Rule {
    bool is_given = false;
    std::vector<Term> terms;
  };

  Residue difference(Index row, Index base) const {
    Residue sum = 0;
    panel_.each_difference(row, base, [&](Index level, int sign) {
      sum = sign > 0 ? plus(sum, values[level]) : minus(sum, values[level]);
    });
    return sum;
  }

  void propagate() {
    for (Index u = 0; u < std::ssize(rules_); ++u) {
      if (is_free(u)) continue;
      Residue sum = 0;
      for (const auto [level, factor] : rules_[u].terms) sum = plus(sum, times(factor, values[level]));
      values[peeling_.unknowns[u]] = sum;
    }
    for (const auto [level, row, base] : peeling_.deductions)
      values[level] = minus(values[level], difference(row, base));
  }

  // Rewrites the difference of two rows in the free unknowns, and solves for the last of them.
  void constrain(Index row, Index base) {
    Residues form(panel_.levels());
    const auto subtract = [&](Residue multiple, Index first, Index second) {
      panel_.each_difference(first, second, [&](Index level, int sign) {
        form[level] = sign > 0 ? minus(form[level], multiple) : plus(form[level], multiple);
      });
    };
    subtract(1, row, base);
    for (auto step = peeling_.deductions.rbegin(); step != peeling_.deductions.rend(); ++step) {
      if (form[step->level] != 0) subtract(form[step->level], step->row, step->base);
    }
    const std::vector<Index>& unknowns = peeling_.unknowns;
    Index pivot = -1;
    Residue scale = 0;
    for (Index u = std::ssize(unknowns) - 1; u >= 0; --u) {
      const Residue entry = form[unknowns[u]];
      if (entry == 0) continue;
      if (!is_free(u)) {
        for (const auto [level, factor] : rules_[u].terms)
          form[level] = plus(form[level], times(entry, factor));
      } else if (pivot < 0) {
        pivot = u, scale = minus(0, reciprocal(entry)), rules_[u].is_given = true;
      } else {
        rules_[pivot].terms.push_back({unknowns[u], times(entry, scale)});
      }
    }
  }

  const Panel& panel_;
  const Peeling& peeling_;
  std::vector<Rule> rules_;
};

}  // namespace

EffectRank find_rank(const Panel& panel) {
  if (panel.levels() == 0) return {};
  const Peeling peeling(panel);
  Elimination elimination(panel, peeling);
  EffectRank rank{sequence(0, panel.levels()), std::move(elimination.values)};
  for (Index u = 0; u < std::ssize(peeling.unknowns); ++u) {
    if (elimination.is_free(u)) rank.independent[peeling.unknowns[u]] = -1;
  }
  rank.independent.shrink(std::remove(rank.independent.begin(), rank.independent.end(), -1) -
                          rank.independent.begin());
  return rank;
}

}  // namespace fastwls
