#include "driver/projection.hpp"

#include "accuracy/orthogonalise.hpp"
#include "factor/gram.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The design in well-conditioned columns.
struct Conditioned {
  ChangeOfBasis change;
  QrFactor factor;
};

// `source` has no responses.
std::optional<Conditioned> condition_design(RowSource& source) {
  const Rows& rows = *source.rows();
  ChangeOfBasis shift;
  GramMatrix gram = form_shifted_gram(rows, shift);
  GramError error{gram_backward_error(rows), true};
  if (!add_penalty(source, gram, shift, error)) return {};

  auto factor = cholesky_factor(gram);
  std::optional<Analysis> first;
  if (factor) first.emplace(*factor);
  const double condition2 = first ? first->condition * first->condition : HUGE_VAL;
  const double backward_error = error.backward_error;
  if (condition2 <= tuning::projection_condition2 * static_cast<double>(rows.columns) &&
      backward_error * condition2 < tuning::covariance_tolerance)
    return Conditioned{std::move(shift), std::move(*factor)};
  if (!(backward_error * condition2 < tuning::first_order_limit)) {
    factor = add_penalty(source, tsqr(rows, {.shift = shift.shift()}), shift.shift());
    if (!(first.emplace(*factor).condition < 1 / tuning::rank_tolerance)) return {};
  }
  auto better = orthogonalise(source, Subproblem(*factor), {shift, first->inverse, first->length2},
                              rows.columns, tuning::orthogonal_enough);
  if (!better) return {};
  return Conditioned{std::move(better->basis.change), std::move(better->factor)};
}

// What Kernel::solve_responses needs. The penalty's rows follow the data's in each array.
class Projector {
 public:
  Projector(const RowSource& source, const Conditioned& design)
      : source_(source),
        change_(design.change),
        factor_(design.factor),
        analysis_(factor_),
        n_(source.rows()->count),
        p_(factor_.columns()),
        all_rows_(n_ + (source.penalty() ? source.penalty()->count : 0)),
        cov_factor_(analysis_.inverse),
        change_matrix_(p_, p_),
        sensitivity2_(p_),
        given_length2_(p_) {
    change_.undo(cov_factor_);
    for (Index j = 0; j < p_; ++j) change_matrix_[j][j] = 1;
    change_.undo(change_matrix_);
    for (Index j = 0; j < p_; ++j) {
      sensitivity2_[j] = dot(cov_factor_[j], cov_factor_[j], p_);
      amplification_ = larger(amplification_, std::sqrt(sensitivity2_[j]) * factor_.statistics.sizes[j]);
    }
  }

  bool is_full_rank() const {
    return proves_full_rank(amplification_, factor_.count(), factor_.statistics.weight_max,
                            source_.precision());
  }

  // The result points into this.
  SharedDesign form() {
    projector_ = Matrix(all_rows_, p_), columns_ = Matrix(all_rows_, p_);
    weights_ = Vector(all_rows_), constant_values_ = Vector(all_rows_), penalty_projection_ = Vector(p_);
    read(*source_.rows(), 0);
    if (source_.penalty()) read(*source_.penalty(), n_);

    SharedDesign design{};
    design.rows = all_rows_, design.columns = p_, design.constant = -1;
    design.projector = projector_.data(), design.weights = weights_.data();
    find_defect(design);
    for (Index i = 0; i < all_rows_; ++i) {
      const double root = std::sqrt(weights_[i]);
      for (Index j = 0; j < p_; ++j) projector_[i][j] *= root;
    }
    design.rows = n_, design.present = source_.count(), design.defect = defect_.data();
    design.r = factor_.row(0), design.length2 = analysis_.length2.data();
    design.change = change_.constant >= 0 || change_.replaced.size() > 0 ? change_matrix_.data() : nullptr;
    add_shift(design);
    design.cov_factor = cov_factor_.data(), design.sensitivity2 = sensitivity2_.data();
    design.given_length2 = given_length2_.data(), design.size = factor_.statistics.sizes.data();
    design.amplification = amplification_, design.inverse_norm = inverse_norm();
    design.covariance_error =
        gram_backward_error(*source_.rows()) * analysis_.condition * analysis_.condition;
    design.weight_sum = factor_.statistics.weight_sum, design.precision = source_.precision();
    return design;
  }

 private:
  // The lesser of two bounds on a 2-norm: the Frobenius norm, and the root of the 1-norm times the
  // infinity-norm.
  double inverse_norm() const {
    Vector row_sums(p_), column_sums(p_);
    for (Index i = 0; i < p_; ++i) {
      for (Index j = i; j < p_; ++j) {
        const double entry = std::abs(analysis_.inverse[i][j]) * std::sqrt(analysis_.length2[i]);
        row_sums[i] += entry, column_sums[j] += entry;
      }
    }
    return std::min(analysis_.condition,
                    std::sqrt(std::ranges::max(row_sums) * std::ranges::max(column_sums)));
  }

  // Fills in the rows from `offset` on: of sqrt(W) X', and of Q in place of the projector.
  void read(const Rows& rows, Index offset) {
    const Index height = std::min(rows.count, cached_tile_rows(2 * p_));
    const double work =
        work_of(rows, static_cast<double>(p_) * (static_cast<double>(p_) + 2 * tuning::work_per_value));
    const auto leaf = [&](Index begin, Index end) {
      Vector squares(p_);
      OwnedTile tile(p_, height), q(p_, height);
      RowStatistics ignored(p_);
      for (Index cursor = begin; tile.next(rows, cursor, end);) {
        const double* weights = weights_of(tile);
        for (Index i = 0; i < tile.height; ++i) {
          if (weights[i] == 0) continue;
          weights_[offset + tile.source(i)] = weights[i];
          if (change_.constant >= 0)
            constant_values_[offset + tile.source(i)] = column_of(tile, change_.constant)[i];
          for (Index j = 0; j < p_; ++j)
            squares[j] += weights[i] * column_of(tile, j)[i] * column_of(tile, j)[i];
        }
        change_.weigh(tile, ignored);
        transform_tile(tile, analysis_.inverse, q);
        for (Index i = 0; i < tile.height; ++i) {
          const Index row = weights[i] > 0 ? offset + tile.source(i) : -1;
          for (Index j = 0; row >= 0 && j < p_; ++j)
            columns_[row][j] = column_of(tile, j)[i], projector_[row][j] = column_of(q, j)[i];
        }
      }
      return squares;
    };
    const auto add = [](Vector& into, const Vector& other) {
      add_multiple(into.data(), 1, other.data(), into.size());
    };
    add(given_length2_,
        reduce_chunks(rows.count, chunk_count(rows.count, tuning::tiles_per_chunk * height, work), work, leaf,
                      add));
  }

  void find_defect(const SharedDesign& q) {
    defect_ = Matrix(p_ + projection_extras, p_);
    Workspace scratch(kernel().response_workspace(p_, p_));
    kernel().project(q, view_of(columns_.data(), p_, 1), p_, defect_.data(), p_, scratch.data());
    add_multiple(defect_.data(), -1, factor_.row(0), p_ * p_);
    columns_ = {};
  }

  void add_shift(SharedDesign& design) {
    design.penalty_projection = penalty_projection_.data(), design.constant_values = constant_values_.data();
    design.anchor = std::max_element(weights_.data(), weights_.data() + n_) - weights_.data();
    if (constant_values_[design.anchor] == 0) return;
    design.constant = change_.constant;
    for (Index row = n_; row < all_rows_; ++row) {  // where y is zero, and so y' is not
      add_multiple(penalty_projection_.data(), -constant_values_[row], projector_[row], p_);
      design.penalty_squares += weights_[row] * constant_values_[row] * constant_values_[row];
    }
  }

  const RowSource& source_;
  const ChangeOfBasis& change_;
  const QrFactor& factor_;
  const Analysis analysis_;
  const Index n_, p_, all_rows_;
  Matrix cov_factor_, change_matrix_, projector_, columns_, defect_;
  Vector sensitivity2_, given_length2_, weights_, constant_values_, penalty_projection_;
  double amplification_ = 0;
};

}  // namespace

void solve_by_projection(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const Rows bare = some_responses(rows, 0, 0);
  RowSource source(bare, options.has_intercept(rows), of_member(options.penalty, slot.first), false);
  const auto conditioned = condition_design(source);
  if (!conditioned) return;
  Projector projector(source, *conditioned);
  if (!options.full_rank && !projector.is_full_rank()) return;
  const SharedDesign design = projector.form();

  const Index block = std::min(tuning::responses_per_pass, round_up(ceil_div(rows.responses, 2), max_lanes));
  parallel_for(ceil_div(rows.responses, block),
               work_of(rows, static_cast<double>(rows.columns * rows.responses)), [&](Index task) {
                 const Rows part =
                     some_responses(rows, task * block, std::min(block, rows.responses - task * block));
                 Workspace work(kernel().response_workspace(rows.columns, block));
                 kernel().solve_responses(design, part.y, part.responses, slot.results,
                                          slot.first + task * block * slot.step, slot.step, work.data());
               });
}

}  // namespace fastwls
