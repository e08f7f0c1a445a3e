// The normal equations in one pass over C-ordered rows, with no checks and no bound on the error: a yardstick
// for what the hardware allows. fused.py compiles it once for each width, which it passes as COLUMNS.
#include <algorithm>
#include <cmath>

namespace {

#ifdef __AVX512F__
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif
constexpr int p = COLUMNS;
constexpr int padded = (p / lanes + 1) * lanes;  // holds a row of [X y]
constexpr int tile_rows = std::clamp(4096 / padded, 64, 128);
constexpr int block_vectors = 3;  // lanes x 3 vectors of sums fill three quarters of the registers
constexpr long least_work_for_threads = 1'000'000;

using Row = double[padded];

template <int Size>
struct Simd {
  typedef double Vector __attribute__((vector_size(8 * Size), aligned(8)));
  static Vector& at(double* first) { return *reinterpret_cast<Vector*>(first); }
  static Vector at(const double* first) { return *reinterpret_cast<const Vector*>(first); }
};

// out = (x - shift) * root, in ever shorter vectors, so that nothing past the row is read.
template <int First = 0, int Size = lanes>
inline void scale_row(const double* x, const double* shift, double root, double* out) {
  if constexpr (First + 1 == p) {
    out[First] = (x[First] - shift[First]) * root;
  } else if constexpr (First + Size <= p) {
    using S = Simd<Size>;
    S::at(out + First) = (S::at(x + First) - S::at(shift + First)) * root;
    scale_row<First + Size, Size>(x, shift, root, out);
  } else if constexpr (First < p) {
    scale_row<First, Size / 2>(x, shift, root, out);
  }
}

constexpr int count_blocks() {
  int blocks = 0;
  for (int top = 0; top < p; top += lanes)
    for (int left = top; left < padded; left += block_vectors * lanes) ++blocks;
  return blocks;
}

// Adds the tile's products to the upper triangle, block by block from the one at (Top, Left). Meanwhile each
// block fetches its share of the next tile, which starts at `upcoming`.
template <int Top = 0, int Left = 0>
void add_products(const Row* tile, int rows, Row* gram, const double* upcoming) {
  using S = Simd<lanes>;
  constexpr int height = std::min(lanes, p - Top), vectors = std::min(block_vectors, (padded - Left) / lanes);
  constexpr int share = (p + count_blocks() - 1) / count_blocks();
  S::Vector sums[height][vectors] = {};
  for (int r = 0; r < rows; ++r, upcoming += share) {
    __builtin_prefetch(upcoming);
#pragma GCC unroll 8
    for (int i = 0; i < height; ++i)
#pragma GCC unroll 3
      for (int v = 0; v < vectors; ++v) sums[i][v] += tile[r][Top + i] * S::at(tile[r] + Left + v * lanes);
  }
#pragma GCC unroll 8
  for (int i = 0; i < height; ++i)
#pragma GCC unroll 3
    for (int v = 0; v < vectors; ++v) S::at(gram[Top + i] + Left + v * lanes) += sums[i][v];

  if constexpr (Left + vectors * lanes < padded)
    add_products<Top, Left + vectors * lanes>(tile, rows, gram, upcoming);
  else if constexpr (Top + lanes < p)
    add_products<Top + lanes, Top + lanes>(tile, rows, gram, upcoming);
}

// Adds the rows in this thread's share of the tiles: all of them, outside a parallel region.
void add_rows(const double* X, const double* y, const double* w, const double* shift, long n, Row* gram) {
  alignas(64) Row tile[tile_rows] = {};
  alignas(64) double roots[tile_rows];
#pragma omp for schedule(static) nowait
  for (long first = 0; first < n; first += tile_rows) {
    const int rows = std::min<long>(tile_rows, n - first);
    for (int r = 0; r < rows; ++r) roots[r] = std::sqrt(w[first + r]);
    for (int r = 0; r < rows; ++r) {
      const double root = roots[r];
      scale_row(X + (first + r) * p, shift, root, tile[r]);
      tile[r][p] = y[first + r] * root;
    }
    add_products(tile, rows, gram, X + (first + rows) * p);
  }
}

// Solves by LDL' from the upper triangle of [X'WX X'Wy].
void eliminate(Row* gram, double* coef) {
  using S = Simd<lanes>;
  for (int pivot = 0; pivot < p; ++pivot) {
    const double inverse = 1 / gram[pivot][pivot];
    for (int i = pivot + 1; i < p; ++i) {
      const double multiplier = gram[pivot][i] * inverse;
      for (int j = i / lanes * lanes; j < padded; j += lanes)
        S::at(gram[i] + j) -= multiplier * S::at(gram[pivot] + j);
    }
  }
  for (int j = p; j-- > 0;) {
    coef[j] = gram[j][p] / gram[j][j];
    for (int i = 0; i < j; ++i) gram[i][p] -= gram[i][j] * coef[j];
  }
}

}  // namespace

struct Problem {
  const double *X, *y, *w;
  const double* shift;  // zero, unless column 0 is all ones; zero for that column
  double* coef;
  long n;
};

extern "C" void solve(const Problem* problem) {
  const auto [X, y, w, shift, coef, n] = *problem;
  alignas(64) Row gram[p] = {};
  if (n * padded * padded < least_work_for_threads) {
    add_rows(X, y, w, shift, n, gram);
  } else {
#pragma omp parallel
    {
      alignas(64) Row own[p] = {};
      add_rows(problem->X, problem->y, problem->w, problem->shift, problem->n, own);
#pragma omp critical
      for (int i = 0; i < p; ++i)
        for (int j = i; j <= p; ++j) gram[i][j] += own[i][j];
    }
  }
  eliminate(gram, coef);
  for (int j = 1; j < p; ++j) coef[0] -= shift[j] * coef[j];
}
