// Reads a different stretch of positions into each lane, and fades their weights.
#pragma once

#include "kernel/lane_readers.hpp"
#include "kernel/numbers.hpp"

namespace fastwls {
namespace {

// 2^x, for x held within tuning::most_halflives of zero.
FASTWLS_INLINE Vec power_of_two(Vec x) {
  constexpr double log_two = 0.6931471805599453, rounder = 0x1.8p52;
  constexpr int degree = 13;  // of Taylor's series, whose next term is below 2^-57
  x = smaller(larger(x, broadcast(-tuning::most_halflives)), broadcast(tuning::most_halflives));
  const Vec whole = x + rounder, rest = (x - (whole - rounder)) * log_two;
  double coefficient = 1 / 6227020800.0;
  Vec sum = broadcast(coefficient);
  FASTWLS_UNROLL
  for (int k = degree; k > 2; --k) sum = multiply_add(sum, rest, broadcast(coefficient *= k));
  sum = multiply_add(multiply_add(sum, rest, broadcast(1)), rest, broadcast(1));
  return sum * Vec(((Mask(whole) + 1023) & 2047) << 52);
}

// A position for each lane.
struct Positions {
  Index of[lanes];

  FASTWLS_INLINE Index& operator[](Index lane) { return of[lane]; }
  FASTWLS_INLINE Index operator[](Index lane) const { return of[lane]; }
};

template <class Position>
FASTWLS_INLINE Positions positions(const Position& position_in) {
  Positions found;
  for (Index lane = 0; lane < lanes; ++lane) found[lane] = position_in(lane);
  return found;
}

// What a weight at `to` is multiplied by, when one at `from` counts in full.
FASTWLS_INLINE Vec growth_between(const Windows& windows, const Positions& from, const Positions& to) {
  return power_of_two(in_lanes<Vec>([&](Index l) { return time_between(windows, from[l], to[l]); }) /
                      windows.halflife);
}

class WindowReader : public LaneReader {
 public:
  WindowReader(const Rows& rows, const Windows& windows) : LaneReader(rows), windows_(windows) {}

  // Row i of a lane becomes position origin + i, and is absent unless that is in [low, high).
  void aim(const Positions& origin, const Positions& low, const Positions& high) {
    origin_ = origin, low_ = low, high_ = high, list_ = nullptr;
  }
  // Or position list[i]. An absent row has the complement of any position there.
  void aim(const Positions* list) { list_ = list; }

  // For a tile just read from row 0: makes the weights relative to one at `reference`. A present row stays
  // so.
  void fade(const Tile& tile, const Positions& reference) {
    Vec* weights = vector_column(tile, tile.columns);
    const Index count = tile.height / lanes;
    if (list_ || windows_.ticks || windows_.times) {
      for (Index i = 0; i < count; ++i) {
        for (Index l = 0; l < lanes; ++l) {
          const Index position = position_at(l, i);
          growth[i][l] = position < 0 ? 0 : time_between(windows_, reference[l], position);
        }
      }
    } else {
      const Vec first =
          in_lanes<Vec>([&](Index l) { return static_cast<double>(origin_[l] - reference[l]); });
      for (Index i = 0; i < count; ++i) growth[i] = first + static_cast<double>(i);
    }
    const double halflife = windows_.halflife;
    for (Index i = 0; i < count; ++i) {
      growth[i] = power_of_two(growth[i] / halflife);
      weights[i] = weights[i] > 0 ? larger(weights[i] * growth[i], broadcast(__DBL_MIN__)) : weights[i];
    }
  }

  Vec growth[tuning::lane_tile_rows];  // what fade() has multiplied each row's weight by

 private:
  FASTWLS_INLINE Index position_at(Index lane, Index i) const {
    if (list_) return list_[i][lane];
    const Index position = origin_[lane] + i;
    return position >= low_[lane] && position < high_[lane] ? position : -1;
  }

  void gather_rows(Index start, const Tile& tile) const override {
    const Index end = start + tile.height / lanes;
    bool is_stored = !list_, is_whole = !list_;
    for (Index l = 0; !list_ && l < lanes; ++l) {
      is_stored &= origin_[l] + start >= 0 && origin_[l] + end <= windows_.count;
      is_whole &= origin_[l] + start >= low_[l] && origin_[l] + end <= high_[l];
    }
    if (is_stored && !windows_.order) {
      fill_tile(tile, [&](const View& view, const Target& target) {
        Regular addresses{{}, view.row_stride};
        for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = (origin_[l] + start) * view.row_stride;
        gather_regular(view, addresses, target);
      });
    } else {
      Index sources[lanes * tuning::lane_tile_rows];
      const Windows windows = windows_;
      const auto list_rows = [&](const auto& position) {
        for (Index i = start; i < end; ++i) {
          for (Index l = 0; l < lanes; ++l)
            sources[(i - start) * lanes + l] = row_at(windows, position(l, i));
        }
      };
      // A row that is absent is read from nearby, where it is likely to be in the cache.
      if (list_) {
        list_rows([list = list_](Index l, Index i) { return list[i][l] < 0 ? ~list[i][l] : list[i][l]; });
      } else {
        list_rows([&, origin = origin_](Index l, Index i) {
          return lesser(greater(0, origin[l] + i), windows.count - 1);
        });
      }
      fill_tile(tile, [&](const View& view, const Target& target) {
        gather(view, Listed{sources, view.row_stride}, target);
      });
    }
    if (is_whole) return;
    Vec* weights = vector_column(tile, tile.columns) - start;
    const Mask origin = load<Mask>(&origin_), low = load<Mask>(&low_), high = load<Mask>(&high_);
    for (Index i = start; i < end; ++i) {
      const Mask is_absent = list_ ? load<Mask>(list_ + i) < 0 : (origin + i < low) | (origin + i >= high);
      weights[i] = is_absent ? Vec{} : weights[i];
    }
  }

  const Windows& windows_;
  Positions origin_{}, low_{}, high_{};
  const Positions* list_ = nullptr;
};

}  // namespace
}  // namespace fastwls
