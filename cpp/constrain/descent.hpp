// The active-set method of Lawson and Hanson, with Stark and Parker's two bounds, in any kind of number. It
// stays inside the bounds and lowers the objective at every step, so it cannot cycle; and it frees only
// coefficients that are independent of the free, so the design may be deficient.
//
// A System has the members `coef`, `low` and `high`, of which the last two are optional numbers, and:
//
//   bool add(j)           frees column j, unless it depends on those that are free
//   void remove(position) fixes the column that is at this position among them
//   minimise(free)        returns their best values, with the others as `coef` has them
//   Vector slopes(places) has the sign of X'W r, and is zero where that is only rounding
#pragma once

#include <vector>

#include "constrain/exchange.hpp"
#include "support/threads.hpp"

namespace fastwls {

template <class System>
class Descent {
 public:
  // system.coef must be within the bounds, and at those that `places` says.
  Descent(System& system, Places& places) : system_(system), places_(places) {}

  // Returns false if it ran out of steps.
  bool run(Index steps) {
    for (Index j = 0; j < places_.size(); ++j) {
      if (places_[j] == Place::free && !free(j)) places_[j] = Place::parked;
    }
    while (!move()) continue;
    for (Vector slopes = system_.slopes(places_); steps > 0; check_interrupt()) {
      const Index j = steepest(slopes);
      if (j < 0) return true;
      const Place place = places_[j];
      const auto start = system_.coef[j];
      slopes[j] = 0;
      if (!free(j)) continue;
      // Rounding can make a coefficient seem to want in, and then step straight out.
      auto best = system_.minimise(free_);
      if (place == Place::low ? !(start < best.back()) : place == Place::high && !(best.back() < start)) {
        fix(std::ssize(free_) - 1, place);
        continue;
      }
      for (bool has_arrived = move(std::move(best)); !has_arrived;) has_arrived = move();
      slopes = system_.slopes(places_), --steps;
    }
    return false;
  }

 private:
  using Numbers = decltype(System::coef);

  Index steepest(const Vector& slopes) const {
    Index best = -1;
    double most = 0;
    for (Index j = 0; j < places_.size(); ++j) {
      const auto &low = system_.low[j], &high = system_.high[j];
      if (places_[j] == Place::free || !(inward(places_[j], slopes[j]) > most)) continue;
      if (!low || !high || *low < *high) best = j, most = inward(places_[j], slopes[j]);
    }
    return best;
  }

  bool free(Index j) {
    if (!system_.add(j)) return false;
    free_.push_back(j), places_[j] = Place::free;
    return true;
  }

  void fix(Index position, Place place) {
    const Index j = free_[position];
    if (place != Place::parked) system_.coef[j] = place == Place::low ? *system_.low[j] : *system_.high[j];
    places_[j] = place;
    system_.remove(position), free_.erase(free_.begin() + position);
  }

  // Goes towards `best` until a bound is in the way, and fixes that coefficient. Returns whether none was.
  bool move(Numbers best) {
    Index blocked = -1;
    Place side{};
    typename Numbers::value_type nearest{};
    for (Index a = 0; a < std::ssize(free_); ++a) {
      const auto &low = system_.low[free_[a]], &high = system_.high[free_[a]];
      const bool is_below = low && best[a] < *low;
      if (!is_below && !(high && *high < best[a])) continue;
      const auto& from = system_.coef[free_[a]];
      const auto part = ((is_below ? *low : *high) - from) / (best[a] - from);
      if (blocked < 0 || part < nearest)
        blocked = a, nearest = part, side = is_below ? Place::low : Place::high;
    }
    for (Index a = 0; a < std::ssize(free_); ++a) {
      const auto &low = system_.low[free_[a]], &high = system_.high[free_[a]];
      auto& coef = system_.coef[free_[a]];
      coef = blocked < 0 ? best[a] : coef + nearest * (best[a] - coef);
      coef = low && coef < *low ? *low : high && *high < coef ? *high : coef;
    }
    if (blocked >= 0) fix(blocked, side);
    return blocked < 0;
  }
  bool move() { return move(system_.minimise(free_)); }

  System& system_;
  Places& places_;
  std::vector<Index> free_;
};

}  // namespace fastwls
