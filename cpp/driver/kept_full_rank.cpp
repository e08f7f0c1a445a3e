// A dense design keeps its projector. That of a sparse one would be dense, so it solves the normal equations
// instead. Either answer is refined, unless a bound certifies it as it is.
#include "accuracy/refine.hpp"
#include "driver/kept_factor.hpp"
#include "driver/projector.hpp"
#include "driver/write.hpp"
#include "rows/compressed_lines.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// Copies a response, with zeros in absent rows, and returns its largest magnitude. Throws InvalidValue.
double copy_response(const Rows& rows, Index response, double* out) {
  Rows column = some_responses(rows, response, 1);
  column.columns = 0, column.sparse = {};
  OwnedTile tile(1, cached_tile_rows(1));
  std::uint64_t most = 0;  // as bits, which order magnitudes as the numbers do, with NaN above them all
  for (Index cursor = 0; tile.next(column, cursor, rows.count);) {
    const double *values = tile.data, *weights = weights_of(tile);
    for (Index i = 0, height = tile.height; i < height; ++i) {
      if (weights[i] == 0) continue;
      out[tile.source(i)] = values[i];
      most = std::max(most, std::bit_cast<std::uint64_t>(std::abs(values[i])));
    }
  }
  const double size = std::bit_cast<double>(most);
  if (!std::isfinite(size)) throw InvalidValue();
  return size;
}

// X'Wy in plain arithmetic, for CSR of doubles and one response.
Matrix sparse_moments(const Rows& rows) {
  const SparseMatrix& x = *rows.sparse.matrix;
  Rows column = rows;
  column.columns = 0, column.sparse = {};
  const auto leaf = [&](Index begin, Index end) {
    Matrix sums(1, rows.columns);
    OwnedTile tile(1, cached_tile_rows(1));
    for (Index cursor = begin; tile.next(column, cursor, end);) {
      for (Index i = 0; i < tile.height; ++i) {
        if (weights_of(tile)[i] == 0) continue;
        const double force = weights_of(tile)[i] * tile.data[i];
        each_in_line(x, tile.source(i), [&](Index j, double value) { sums[0][j] += force * value; });
      }
    }
    return sums;
  };
  const double work = tuning::work_per_value * static_cast<double>(x.entries());
  return reduce_chunks(
      rows.count, chunk_count(rows.count, rows.count, work), work, leaf,
      [&](Matrix& into, const Matrix& other) { add_multiple(into[0], 1, other[0], rows.columns); });
}

class KeptFullRank : public KeptFactor {
 public:
  KeptFullRank(const Rows& rows, const Penalty& penalty)
      : rows_(for_factoring(rows)), source_(rows_, false, penalty, false) {}

  bool factor() {
    if (!(design_ = condition_design(source_))) return false;
    prepare_refinement();
    if (!is_sparse(rows_)) {
      projector_.emplace(source_, *design_).form(true);
    } else if (source_.penalty()) {
      sparse_penalty_.emplace(*source_.penalty());
    }
    return true;
  }

  void solve(const Rows& rows, const Results& results) const override {
    const Index k = rows.responses;
    if (projector_ && k >= tuning::least_lane_responses) {
      projector_->solve_many(rows, {results, 0, 1});
    } else if (projector_) {
      for (Index c = 0; c < k; ++c) projector_->solve_one(some_responses(rows, c, 1).y, results, c);
    }
    const Index left = std::count(results.rank, results.rank + k, unsolved);
    if (left == 0) return;
    Indices pending(left, uninitialized);
    std::ranges::copy_if(sequence(0, k), pending.begin(),
                         [&](Index c) { return results.rank[c] == unsolved; });
    parallel_for(left, static_cast<double>(left) * work_of(rows_, 0),
                 [&](Index i) { finish(rows, results, pending[i]); });
  }

 private:
  void prepare_refinement() {
    const Index p = rows_.columns;
    const RowStatistics& statistics = design_->factor.statistics;
    Matrix cov_factor = inverse_of(design_->factor.triangle());
    design_->change.undo(cov_factor);
    // Only the lengths of the caller's columns are needed, and upper bounds will do.
    ReducedRows lengths(p, 0, 1);
    lengths.statistics = statistics;
    for (Index j = 0; j < p; ++j) lengths.row(0)[j] = statistics.sizes[j] * std::sqrt(statistics.weight_sum);
    analysis_.emplace(std::move(cov_factor), lengths, rows_.precision);
    // A step multiplies by the covariance factor and its transpose, which are rounded in the caller's
    // columns.
    contraction_ = design_->contraction + 2 * tuning::kernel_backward_error * analysis_->condition;
  }

  // For a response that the projector has not certified.
  void finish(const Rows& given, const Results& results, Index response) const {
    const Index p = rows_.columns;
    Vector y(rows_.count);
    Rows rows = rows_;
    rows.y = view_of(y.data(), 1, 0), rows.responses = 1;
    // With no rows of its own, this gives the promise's scale no credit for the fitted values.
    ReducedRows whole(p, 1, 0);
    RowStatistics& statistics = whole.statistics;
    static_cast<WeightSums<double>&>(statistics) = design_->factor.statistics;
    std::ranges::copy(design_->factor.statistics.sizes, statistics.sizes.begin());
    statistics.sizes[p] = copy_response(given, response, y.data());

    const int exponent = statistics.column_exponent(p);
    double* coef = results.coef + response * p;
    if (exponent != 0) {
      for (double& value : y) value = rescaled(value, -exponent);
      statistics.sizes[p] = statistics.scaled_size(p);
      if (projector_) projector_->solve_one(rows.y, results, response);
    }
    if (results.rank[response] == unsolved) refine(rows, whole, results, response);
    for (Index j = 0; j < p; ++j) coef[j] = rescaled(coef[j], exponent);
  }

  void refine(const Rows& rows, const ReducedRows& whole, const Results& results, Index member) const {
    const Index p = rows.columns;
    if (!(contraction_ < tuning::first_order_limit)) return;
    Solution solution(p, 1, Path::refined);
    if (projector_) {
      std::copy_n(results.coef + member * p, p, solution.coef[0]);
    } else {
      const Matrix& root = analysis_->inverse;
      solution.coef = product_with_transpose(product(sparse_moments(rows), root, false), root, false);
    }
    // A source of rows in memory would build the penalty's rows again.
    const RowSource::Remote scan = [&](const std::shared_ptr<Pass>& pass) {
      Summary summary = pass->scan(rows);
      if (!source_.penalty()) return summary;
      Rows penalty = sparse_penalty_ ? sparse_penalty_->rows : *source_.penalty();
      penalty.y = all_zeros(), penalty.responses = 1;
      pass->merge(summary, pass->scan(penalty));
      return summary;
    };
    const RowSource source({rows.precision, &scan, nullptr, nullptr}, false, nullptr);
    const Refinement refinement(source, Subproblem(whole), whole, *analysis_, contraction_);
    if (refinement.improve(solution, sequence(0, 1), Detail::coefficients).size() == 0)
      write(solution, whole, source_, {results, member, 1});
  }

  const Rows rows_;
  RowSource source_;
  std::optional<Conditioned> design_;
  std::optional<Projector> projector_;
  std::optional<CompressedRows> sparse_penalty_;
  std::optional<Analysis> analysis_;  // of the caller's columns
  double contraction_ = 0;
};

}  // namespace

std::unique_ptr<KeptFactor> keep_full_rank(const Rows& rows, const Penalty& penalty) {
  auto kept = std::make_unique<KeptFullRank>(rows, penalty);
  return kept->factor() ? std::move(kept) : nullptr;
}

}  // namespace fastwls
