// Rolling windows, without ever subtracting a row.
//
// The windows that end at rows [a, b) all hold rows [b - window, a]. Given the factor of those, each half
// of the windows needs (b - a) / 2 more rows, and so on down to one window. A window costs two small
// QR updates and a share of log2(span) rows, and its rounding errors pass through only that many updates.
// Each lane does this for its own span of windows.
#pragma once

#include "kernel/lanes.hpp"

namespace fastwls {
namespace {

class WindowSolver {
 public:
  WindowSolver(const Rows& rows, Index window, Index first, Index span, const Results& results, double* work)
      : rows_(rows), window_(window), first_(first), span_(span), solver_(rows, results, work) {}

  void run() {
    Vec* common = solver_.start();
    add(common, span_ - window_, 1);
    descend(common, 0, span_);
  }

 private:
  // Rows are counted from the end of the lane's first window; those outside the data are absent.
  void add(Vec* factor, Index begin, Index end) {
    solver_.add(factor, begin, end - begin, [&](Index start, const Tile& tile) {
      const Index count = tile.height / lanes, origin = first_ + start;
      const auto fill_all = [&](const auto& fill) {
        fill_values(rows_, tile, fill);
        fill(rows_.weights, target_in(tile, tile.columns, 1));
        decode_weights(rows_, vector_column(tile, tile.columns), count);
      };
      if (origin >= 0 && origin + (lanes - 1) * span_ + count <= rows_.count) {
        fill_all([&](const View& view, const Target& target) {
          Regular addresses{{}, view.row_stride};
          for (Index l = 0; l < lanes; ++l) addresses.lane_offset[l] = (origin + l * span_) * view.row_stride;
          gather_regular(view, addresses, target);
        });
        return Upcoming{};
      }
      const auto row_at = [&](Index i) { return origin + i % lanes * span_ + i / lanes; };
      Index sources[lanes * tuning::lane_tile_rows];
      for (Index i = 0; i < tile.height; ++i)
        sources[i] = row_at(i) < 0 ? 0 : lesser(row_at(i), rows_.count - 1);
      fill_all([&](const View& view, const Target& target) {
        gather(view, Listed{sources, view.row_stride}, target);
      });
      for (Index i = 0; i < tile.height; ++i) {
        if (sources[i] != row_at(i)) weights_of(tile)[i] = 0;
      }
      return Upcoming{};
    });
  }

  // `factor` holds the rows common to the windows [a, b), and is used up.
  void descend(Vec* factor, Index a, Index b) {
    for (Index middle; b - a > 1; a = middle) {
      middle = a + (b - a) / 2;
      Vec* copy = solver_.push_copy(factor);
      add(copy, middle - window_, b - window_);
      descend(copy, a, middle);
      add(factor, a + 1, middle + 1);
    }
    Index member[lanes];
    for (Index l = 0; l < lanes; ++l)
      member[l] = first_ + l * span_ + a < rows_.count ? first_ + l * span_ + a : -1;
    solver_.solve(factor, Path::windows, member);
  }

  const Rows& rows_;
  const Index window_, first_, span_;
  LaneSolver solver_;
};

void solve_windows(const Rows& rows, Index window, Index first, Index span, const Results& results,
                   double* work) {
  WindowSolver(rows, window, first, span, results, work).run();
}

}  // namespace
}  // namespace fastwls
