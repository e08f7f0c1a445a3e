// The same QR update for wider tiles, a panel of reflectors at a time. A column is then loaded twice and
// stored once for 2 * block_short multiply-adds, so the tile may be tall and live in the second-level cache.
//
// The dot products are all taken before the panel is applied. Reflector i corrects its own for the earlier
// ones: dot += sum over k < i of (tail k . tail i) * step k. This is the compact WY form without its T.
#pragma once

#include "kernel/products.hpp"

namespace fastwls {
namespace {

struct Panel {
  const Vec* tails;
  Reflector reflectors[block_short];
  double overlap[block_short][block_short];
};

template <int Wide>
void apply_panel(const Panel& panel, Vec* column, Index count, Index stride, double* r, Index r_stride) {
  constexpr int tall = block_short, groups = (Wide + lanes - 1) / lanes;
  const Vec* tails = panel.tails;
  Vec sum[tall][Wide] = {};
  dot_block(tails, column, count, stride, sum, NoPrefetch{});

  double steps[tall][groups * lanes];
  FASTWLS_UNROLL
  for (int i = 0; i < tall; ++i) {
    double dots[groups * lanes];
    store_dots<Wide>(sum[i], dots);
    FASTWLS_UNROLL
    for (int at = 0; at < Wide; at += lanes) {
      Vec dot = load<Vec>(dots + at);
      FASTWLS_UNROLL
      for (int k = 0; k < i; ++k)
        dot = multiply_add(broadcast(panel.overlap[k][i]), load<Vec>(steps[k] + at), dot);
      store(dots + at, dot);
    }
    reflect_row(panel.reflectors[i], 0, Wide, r + i * r_stride, dots, steps[i]);
  }

  Vec step[tall][Wide];
  FASTWLS_UNROLL
  for (int i = 0; i < tall * Wide; ++i) step[i / Wide][i % Wide] = broadcast(steps[i / Wide][i % Wide]);
  for (Index k = 0; k < count; ++k) {
    Vec tail[tall];
    FASTWLS_UNROLL
    for (int i = 0; i < tall; ++i) tail[i] = tails[i * stride + k];
    FASTWLS_UNROLL
    for (int c = 0; c < Wide; ++c) {
      Vec value = column[c * stride + k];
      FASTWLS_UNROLL
      for (int i = 0; i < tall; ++i) value = multiply_add(tail[i], step[i][c], value);
      column[c * stride + k] = value;
    }
  }
}

// Columns before `first` must be zero in the tile.
void update_qr_blocked(const Tile& tile, Index first, Index pivots, double* r, double* work,
                       Upcoming upcoming) {
  const Index columns = tile.columns, count = tile.height / lanes, stride = tile.stride / lanes;
  const auto part = [&](Index from, Index width) {
    Tile some = tile;
    some.data = column_of(tile, from), some.columns = width;
    return some;
  };
  // Once the remaining columns fit the first-level cache, single reflectors have less overhead.
  Index j = first;
  for (; j + block_short <= pivots && (columns - j) * tile.height > tuning::cached_doubles;
       j += block_short) {
    Panel panel{vector_column(tile, j), {}, {}};
    double* row = r + j * columns;
    update_qr(part(j, block_short), block_short, row + j, columns, row, work, Upcoming{}, panel.reflectors);
    cross_block<block_short - 1, block_short>(panel.tails, panel.tails, count, stride, panel.overlap[0],
                                              block_short, NoPrefetch{});
    const Index strips = ceil_div(columns - j - block_short, block_long);
    Upcoming share{upcoming.data, lesser(block_short, upcoming.pieces), upcoming.stride, upcoming.bytes};
    const Index bytes = strips ? round_up(ceil_div(upcoming.bytes, strips), 64) : 0;
    in_strips<block_long>(j + block_short, columns, [&]<int Wide>(Index c) {
      for (Index piece = 0; piece < share.pieces; ++piece)
        prefetch({share.data, share.pieces, share.stride, lesser(bytes, share.bytes)}, piece);
      share.data += bytes, share.bytes -= bytes;
      apply_panel<Wide>(panel, vector_column(tile, c), count, stride, row + c, columns);
    });
    upcoming = after(upcoming, block_short);
  }
  update_qr(part(j, columns - j), pivots - j, r + j * columns + j, columns, r + pivots * columns, work,
            upcoming);
}

}  // namespace
}  // namespace fastwls
