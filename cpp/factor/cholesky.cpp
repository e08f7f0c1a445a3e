// Summing G = X'WX and factoring it gives R'R = G + E with |E[i, j]| <= gamma * length[i] * length[j], where
// gamma is the roundoff times the number of additions behind an entry (Cauchy-Schwarz on the standard
// bounds for sums and for Cholesky). With F = R^-1,
//
//   |I - F' G F| = |F' E F| <= gamma * (sum of length[j] * sensitivity[j])^2.
//
// That is the contraction of a refinement step, so refine.cpp's bound applies as it stands.
#include "factor/cholesky.hpp"

#include "accuracy/refine.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

constexpr Index gram_tile_rows = 256, tiles_per_chunk = 16;
constexpr Index panel_columns = 96;  // of a tile: a fifth of a typical second-level cache

// Beyond this width the threads share one matrix, a panel each, instead of keeping one apiece.
constexpr Index shared_gram_columns = 400;

Index longest_chunk(const Rows& rows) {
  return rows.columns > shared_gram_columns ? std::max<Index>(rows.count, 1)
                                            : gram_tile_rows * tiles_per_chunk;
}

double work_of_gram(Index count, const Rows& rows) {
  return static_cast<double>(count) * static_cast<double>(width_of(rows)) *
         static_cast<double>(rows.columns / 2 + 24);
}

// Packs `slab` tiles at a time, and adds them to the matrix in order.
Factor gram_of_chunk(const Rows& rows, Index begin, Index end, Index slab) {
  const Index width = width_of(rows);
  Factor gram(rows.columns, rows.responses);
  std::vector<std::optional<OwnedTile>> tiles(slab);
  std::vector<Factor> tallies(slab, Factor(width, 0, 0));
  for (Index start = begin; start < end; start += slab * gram_tile_rows) {
    const Index stop = std::min(end, start + slab * gram_tile_rows),
                count = ceil_div(stop - start, gram_tile_rows);
    parallel_for(count, 24.0 * static_cast<double>((stop - start) * width), [&](Index t) {
      if (!tiles[t]) tiles[t].emplace(width, gram_tile_rows);
      Index cursor = start + t * gram_tile_rows;
      if (tiles[t]->next(rows, cursor, std::min(stop, cursor + gram_tile_rows)))
        kernel->weigh(*tiles[t], tallies[t].tally(), nullptr);
    });
    parallel_for(ceil_div(rows.columns, panel_columns), work_of_gram(stop - start, rows), [&](Index panel) {
      const Index top = panel * panel_columns;
      for (Index t = 0; t < count; ++t) {
        if (tiles[t]->height > 0)
          kernel->cross(*tiles[t], top, std::min(rows.columns, top + panel_columns), gram.row(0), width);
      }
    });
  }
  for (const Factor& part : tallies) merge_tally(gram.tally(), part.tally(), width);
  return gram;
}

// Turns X'W[X Y] into [R Q'Y]. Returns false if it is not positive definite.
bool take_root(Factor& gram) {
  const Index p = gram.columns();
  for (Index i = 0; i < p; ++i) {
    if (!std::isfinite(gram.row(i)[i])) return false;
    std::fill_n(gram.row(i), i, 0.0);
  }
  return factor_definite(gram.row(0), p, gram.width());
}

}  // namespace

bool suits_cholesky(const Rows& rows, bool has_ridge) {
  const Index p = rows.columns, step = rows.count / (2 * p + 64);
  if (p <= 96 || (4 * rows.count < 5 * p && !has_ridge)) return false;
  if (step < 12 || rows.order || has_ridge) return true;
  // A failed attempt costs half a Householder fold, so a tall problem first tries a sample of its rows.
  Rows sample = rows;
  sample.count /= step;
  for (View* view : {&sample.x, &sample.y, &sample.weights}) view->row_stride *= step;
  Factor gram = form_gram(sample);
  if (gram.count() < static_cast<double>(p + 32)) return true;
  Vector diagonal(p, uninitialized);
  for (Index j = 0; j < p; ++j)
    diagonal[j] = gram.row(j)[j] += gram.row(j)[j] == 0;  // a rare dummy may be missed
  if (!take_root(gram)) return false;
  for (Index j = 0; j < p; ++j) {
    if (gram.row(j)[j] * gram.row(j)[j] < 1e-10 * diagonal[j]) return false;
  }
  return true;
}

Factor form_gram(const Rows& rows) {
  const bool shared = rows.columns > shared_gram_columns;
  const double work = shared ? 0 : work_of_gram(rows.count, rows);
  return reduce_chunks(
      rows.count, chunk_count(rows.count, longest_chunk(rows), rows.count > 2 * gram_tile_rows ? work : 0),
      work, [&](Index begin, Index end) { return gram_of_chunk(rows, begin, end, shared ? 4 : 1); },
      merge_grams);
}

void merge_grams(Factor& into, const Factor& other) {
  merge_tally(into.tally(), other.tally(), into.width());
  for (Index i = 0; i < into.columns(); ++i) {
    for (Index j = i; j < into.width(); ++j) into.row(i)[j] += other.row(i)[j];
  }
}

std::optional<Solution> solve_by_cholesky(RowSource& source) {
  Factor factor = source.gram();
  const Index p = factor.columns(), k = factor.responses();
  // A y that is not zero only in rows lighter than this could be lost to underflow.
  const bool unequal = weight_ratio(factor.tally()) > 0x1p400;
  if (source.count() == 0 || needs_scaling(factor.tally(), factor.width()) || unequal || !take_root(factor))
    return {};
  const Analysis analysis(factor, source.precision());
  double spread = 0;
  for (Index j = 0; j < p; ++j) spread += std::sqrt(analysis.length2[j] * analysis.sensitivity2[j]);
  // Within a tile, over a chunk's tiles, up the tree of merges, and in Cholesky and the inverse.
  const Index additions =
      gram_tile_rows / kernel->lanes + longest_chunk(*source.rows()) / gram_tile_rows + 64 + 2 * p;
  const double contraction = unit_roundoff * static_cast<double>(additions) * spread * spread;
  if (!analysis.full_rank || !(contraction < 0.25)) return {};

  Solution solution = solve_triangle(factor);
  Indices pending(k, uninitialized);
  for (Index c = 0; c < k; ++c) {
    if (!std::isfinite(solution.coef[c][0])) return {};
    pending[c] = c;
  }
  refine(source, {factor, factor, nullptr}, analysis, contraction / (1 - contraction), false, solution,
         pending);
  if (pending.size() > 0) return {};
  return solution;
}

}  // namespace fastwls
