// A response is solved on a copy of the independent columns, and then mapped to the minimum norm.
#include "driver/kept_factor.hpp"
#include "factor/gram.hpp"
#include "rank/minimum_norm.hpp"
#include "rank/plain_relations.hpp"
#include "rows/compressed_lines.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// From the Gram matrix, if the relations are plain. QR would treat a sparse design as dense.
std::optional<MinimumNormMap> map_by_plain_relations(RowSource& source) {
  const Rows& rows = *source.rows();
  ChangeOfBasis shift;
  GramMatrix gram = form_shifted_gram(rows, shift);
  GramError error = gram_error(rows, gram.statistics);
  auto factor = add_penalty(source, gram, shift, error) ? cholesky_factor(gram, true) : std::nullopt;
  const auto relations = factor ? guess_relations(*factor, shift, rows) : std::nullopt;
  if (!relations) return {};
  for (const Index column : relations->dependent) factor->row(column)[column] = 0;
  factor->unshift(shift.shift());
  impose(*relations, *factor);
  if (check_relations(source, *factor, *relations) == Holding::not_at_all) return {};
  return MinimumNormMap(source, factor->statistics, basis_from(source, *factor, *relations));
}

std::optional<MinimumNormMap> map_by_rank_rule(RowSource& source, bool is_penalised) {
  const Rows& rows = *source.rows();
  const bool is_wide = rows.count < rows.columns && !is_penalised;
  const ReducedRows whole = is_wide ? copy_weighted_rows(rows, {}) : add_penalty(source, tsqr(rows, {}));
  if (is_wide) source.learn(whole.statistics, rows.columns);
  if (whole.statistics.needs_scaling()) return {};
  return MinimumNormMap(source, whole.statistics, find_basis(source, whole));
}

// Some columns of a design and of its penalty.
class ChosenColumns {
 public:
  ChosenColumns(const Rows& all, const Penalty& whole_penalty, const Indices& chosen)
      : rows(all), ridge_(chosen.size()), matrix_(whole_penalty.rows, chosen.size()) {
    rows.columns = chosen.size(), rows.precision.columns = nullptr;
    is_sparse(all) ? copy_sparse(*all.sparse.matrix, chosen) : copy_dense(all, chosen);
    for (Index j = 0; j < chosen.size(); ++j) {
      if (whole_penalty.ridge.data) ridge_[j] = whole_penalty.ridge.data[chosen[j]];
      for (Index i = 0; i < matrix_.rows(); ++i)
        matrix_[i][j] = whole_penalty.matrix[i * all.columns + chosen[j]];
    }
    penalty = {{whole_penalty.ridge.data ? ridge_.data() : nullptr}, matrix_.data(), matrix_.rows()};
  }
  ChosenColumns(const ChosenColumns&) = delete;

  Rows rows;
  Penalty penalty;

 private:
  void copy_dense(const Rows& all, const Indices& chosen) {
    dense_ = Matrix(all.count, chosen.size());
    OwnedTile tile(all.columns, std::min(all.count, cached_tile_rows(all.columns)));
    for (Index cursor = 0; tile.next(all, cursor, all.count); check_interrupt()) {
      for (Index i = 0; i < tile.height; ++i) {
        if (weights_of(tile)[i] == 0) continue;
        for (Index j = 0; j < chosen.size(); ++j) dense_[tile.source(i)][j] = column_of(tile, chosen[j])[i];
      }
    }
    rows.x = view_of(dense_.data(), chosen.size(), 1);
  }

  void copy_sparse(const SparseMatrix& x, const Indices& chosen) {
    std::vector<Index> place(x.columns, -1);
    for (Index j = 0; j < chosen.size(); ++j) place[chosen[j]] = j;
    for (Index i = 0; i < x.rows; ++i) {
      each_in_line(x, i, [&](Index j, double value) {
        if (place[j] >= 0) indices_.push_back(place[j]), values_.push_back(value);
      });
      starts_.push_back(std::ssize(values_));
    }
    rows.sparse.matrix =
        &sparse_.emplace(CompressedArrays{true, x.rows, chosen.size(), true, starts_.data(), indices_.data(),
                                          values_.data(), std::ssize(values_), Element::float64});
  }

  Vector ridge_;
  Matrix matrix_, dense_;
  std::vector<Index> starts_{0}, indices_;
  std::vector<double> values_;
  std::optional<SparseMatrix> sparse_;
};

class KeptDeficient : public KeptFactor {
 public:
  KeptDeficient(const Rows& rows, const Penalty& penalty, MinimumNormMap map)
      : map_(std::move(map)),
        basic_(rows, penalty, map_.independent()),
        factor_(keep_full_rank(basic_.rows, basic_.penalty)) {}

  bool is_factored() const { return factor_ != nullptr; }

  void solve(const Rows& given, const Results& results) const override {
    Rows rows = basic_.rows;
    rows.y = given.y, rows.responses = given.responses;
    Matrix coef(rows.responses, rows.columns, uninitialized);
    Results basic = results;
    basic.coef = coef.data();
    factor_->solve(rows, basic);
    for (Index c = 0; c < rows.responses; ++c) {
      if (results.rank[c] != unsolved && !map_.apply(coef[c], results.coef + c * given.columns))
        results.rank[c] = unsolved;
      if (c > 0) check_interrupt();
    }
  }

 private:
  const MinimumNormMap map_;
  const ChosenColumns basic_;
  const std::unique_ptr<KeptFactor> factor_;
};

}  // namespace

std::unique_ptr<KeptFactor> keep_deficient(const Rows& rows, const Penalty& penalty, Index rank) {
  const Rows bare = for_factoring(rows);
  RowSource source(bare, false, penalty, false);
  std::optional<MinimumNormMap> map;
  const auto has_rank = [&] { return map && map->independent().size() == rank; };
  if (is_sparse(rows) && rows.count >= rows.columns) map = map_by_plain_relations(source);
  if (!has_rank()) map = map_by_rank_rule(source, is_given(penalty));
  if (!has_rank()) return nullptr;
  auto kept = std::make_unique<KeptDeficient>(rows, penalty, std::move(*map));
  return kept->is_factored() ? std::move(kept) : nullptr;
}

}  // namespace fastwls
