#include "driver/projector.hpp"

#include "accuracy/orthogonalise.hpp"
#include "factor/gram.hpp"
#include "factor/tsqr.hpp"
#include "rows/tiles.hpp"
#include "support/double_double.hpp"

namespace fastwls {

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
  const double margin = gram_error(rows, gram.statistics).are_independent ? 1 : 2;
  const double contraction = margin * tuning::contraction_margin * backward_error * condition2;
  // A sparse design gets no projector, and orthogonalising would fill its columns in.
  if (is_sparse(rows) ? contraction < tuning::slow_contraction
                      : condition2 <= tuning::projection_condition2 * static_cast<double>(rows.columns) &&
                            backward_error * condition2 < tuning::covariance_tolerance)
    return Conditioned{std::move(shift), std::move(*factor), contraction};
  if (!(backward_error * condition2 < tuning::first_order_limit)) {
    factor = add_penalty(source, tsqr(rows, {.shift = shift.shift()}), shift.shift());
    if (!(first.emplace(*factor).condition < 1 / tuning::rank_tolerance)) return {};
  }
  auto better =
      orthogonalise(source, Subproblem(*factor), {shift, first->inverse, first->length2}, rows.columns,
                    is_sparse(rows) ? tuning::nearly_dependent : tuning::orthogonal_enough);
  if (!better) return {};
  return Conditioned{std::move(better->basis.change), std::move(better->factor),
                     margin * better->contraction};
}

Projector::Projector(const RowSource& source, const Conditioned& design)
    : source_(source),
      change_(design.change),
      factor_(design.factor),
      analysis_(factor_),
      n_(source.rows()->count),
      p_(factor_.columns()),
      all_rows_(n_ + (source.penalty() ? source.penalty()->count : 0)),
      cov_factor_(analysis_.inverse),
      change_matrix_(p_, p_),
      is_changed_(p_),
      sensitivity2_(p_) {
  change_.undo(cov_factor_);
  for (Index j = 0; j < p_; ++j) change_matrix_[j][j] = 1;
  change_.undo(change_matrix_);
  for (Index j = 0; j < p_; ++j) {
    is_changed_[j] = std::count(change_matrix_[j], change_matrix_[j] + p_, 0.0) < p_ - 1;
    sensitivity2_[j] = dot(cov_factor_[j], cov_factor_[j], p_);
    amplification_ = larger(amplification_, std::sqrt(sensitivity2_[j]) * factor_.statistics.sizes[j]);
  }
}

bool Projector::is_full_rank() const {
  return proves_full_rank(amplification_, factor_.count(), factor_.statistics.weight_max,
                          source_.precision());
}

// Over some rows.
struct Projector::Sums {
  Sums(Index p, bool has_products) : length2(p), high(has_products ? p : 0, p), low(high.rows(), p) {}

  // Row k of the products is Q' times column k of the tile.
  void add_products(const Tile& tile, Tile q) {
    Vector size(q.columns, uninitialized);
    std::ranges::fill(size, 2.0);  // a row of Q is no longer than 1, but for rounding
    q.height = tile.height;
    std::fill_n(weights_of(q), q.height, 1.0);
    for (Index k = 0; k < high.rows(); ++k) {
      if (high.rows() > tuning::narrow_columns) check_interrupt();
      std::copy_n(column_of(tile, k), q.height, column_of(q, q.columns + 1));
      std::fill_n(column_of(q, q.columns + 2), q.height, 0.0);
      kernel().gradient(q, q.columns, size.data(), high[k], low[k], {});
    }
  }

  void merge(const Sums& other) {
    add_multiple(length2.data(), 1, other.length2.data(), length2.size());
    for (Index i = 0; i < high.rows() * high.columns(); ++i)
      add_double_double(high.data()[i], low.data()[i], other.high.data()[i], other.low.data()[i]);
  }

  Vector length2;    // of the caller's columns
  Matrix high, low;  // the transpose of P'X', if the defect is to be exact
};

void Projector::form(bool is_defect_exact) {
  design_.is_defect_exact = is_defect_exact;
  Matrix columns(is_defect_exact ? 0 : all_rows_, p_);
  projector_ = Workspace(all_rows_ * p_ + max_lanes);
  std::fill_n(projector_.data(), all_rows_ * p_ + max_lanes, 0.0);
  weights_ = Vector(all_rows_ + max_lanes), constant_values_ = Vector(all_rows_ + max_lanes);
  penalty_projection_ = Vector(p_);
  Sums sums = read(*source_.rows(), 0, columns);
  if (source_.penalty()) sums.merge(read(*source_.penalty(), n_, columns));
  given_length2_ = sums.length2;

  design_.rows = all_rows_, design_.columns = p_, design_.constant = -1;
  design_.projector = projector_.data(), design_.weights = weights_.data();
  find_defect(sums, columns);
  for (Index i = 0; i < all_rows_; ++i) {
    const double root = std::sqrt(weights_[i]);
    for (Index j = 0; j < p_; ++j) projector_row(i)[j] *= root;
  }
  design_.rows = n_, design_.present = source_.count(), design_.defect = defect_.data();
  design_.r = factor_.row(0), design_.length2 = analysis_.length2.data();
  design_.change = change_.constant >= 0 || change_.replaced.size() > 0 ? change_matrix_.data() : nullptr;
  design_.is_changed = is_changed_.data();
  add_shift();
  design_.cov_factor = cov_factor_.data(), design_.sensitivity2 = sensitivity2_.data();
  design_.given_length2 = given_length2_.data(), design_.size = factor_.statistics.sizes.data();
  design_.amplification = amplification_, design_.inverse_norm = inverse_norm();
  design_.covariance_error = gram_backward_error(*source_.rows()) * analysis_.condition * analysis_.condition;
  design_.weight_sum = factor_.statistics.weight_sum, design_.precision = source_.precision();
}

// The lesser of two bounds on a 2-norm: the Frobenius norm, and the root of the 1-norm times the
// infinity-norm.
double Projector::inverse_norm() const {
  Vector row_sums(p_), column_sums(p_);
  for (Index i = 0; i < p_; ++i) {
    for (Index j = i; j < p_; ++j) {
      const double entry = std::abs(analysis_.inverse[i][j]) * std::sqrt(analysis_.length2[i]);
      row_sums[i] += entry, column_sums[j] += entry;
    }
  }
  return std::min(analysis_.condition, std::sqrt(std::ranges::max(row_sums) * std::ranges::max(column_sums)));
}

// Fills in the rows from `offset` on: of Q in place of the projector, and of sqrt(W) X' unless the defect is
// exact.
Projector::Sums Projector::read(const Rows& rows, Index offset, Matrix& columns) {
  const Index height = std::min(rows.count, cached_tile_rows(2 * p_));
  const double work =
      work_of(rows, static_cast<double>(p_) * (static_cast<double>(p_) + 2 * tuning::work_per_value));
  const auto leaf = [&](Index begin, Index end) {
    Sums sums(p_, design_.is_defect_exact);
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
          sums.length2[j] += weights[i] * column_of(tile, j)[i] * column_of(tile, j)[i];
      }
      change_.weigh(tile, ignored);
      transform_tile(tile, analysis_.inverse, q);
      if (design_.is_defect_exact) sums.add_products(tile, q);
      for (Index i = 0; i < tile.height; ++i) {
        if (weights[i] == 0) continue;
        const Index row = offset + tile.source(i);
        for (Index j = 0; j < p_; ++j) projector_row(row)[j] = column_of(q, j)[i];
        for (Index j = 0; !design_.is_defect_exact && j < p_; ++j) columns[row][j] = column_of(tile, j)[i];
      }
      check_interrupt();
    }
    return sums;
  };
  // Each chunk has p x p sums of its own, so a wide design gets few.
  const Index chunk_rows = std::max(tuning::tiles_per_chunk * height, tuning::split_rows_per_column * p_);
  return reduce_chunks(rows.count, chunk_count(rows.count, chunk_rows, work), work, leaf,
                       [](Sums& into, const Sums& other) { into.merge(other); });
}

void Projector::find_defect(const Sums& sums, const Matrix& columns) {
  Matrix difference(p_ + projection_extras, p_);
  if (design_.is_defect_exact) {
    for (Index j = 0; j < p_; ++j) {
      for (Index k = 0; k < p_; ++k)
        difference[j][k] = (sums.high[k][j] - factor_.row(j)[k]) + sums.low[k][j];
    }
  } else {
    Workspace scratch(kernel().response_workspace(p_, p_));
    kernel().project(design_, view_of(columns.data(), p_, 1), p_, difference.data(), p_, scratch.data());
    add_multiple(difference.data(), -1, factor_.row(0), p_ * p_);
  }
  defect_ = Matrix(p_, p_);
  for (Index top = 0; top < p_; top += tuning::narrow_columns) {
    if (top > 0) check_interrupt();
    kernel().add_product({difference[top], p_, 1, std::min(tuning::narrow_columns, p_ - top), p_,
                          analysis_.inverse.data(), p_},
                         1, p_, defect_[top], p_);
  }
}

void Projector::add_shift() {
  design_.penalty_projection = penalty_projection_.data(), design_.constant_values = constant_values_.data();
  design_.anchor = std::max_element(weights_.data(), weights_.data() + n_) - weights_.data();
  if (constant_values_[design_.anchor] == 0) return;
  design_.constant = change_.constant;
  for (Index row = n_; row < all_rows_; ++row) {  // where y is zero, and so y' is not
    add_multiple(penalty_projection_.data(), -constant_values_[row], projector_row(row), p_);
    design_.penalty_squares += weights_[row] * constant_values_[row] * constant_values_[row];
  }
}

void Projector::solve_many(const Rows& rows, const Slot& slot) const {
  const Index block = std::min(tuning::responses_per_pass, round_up(ceil_div(rows.responses, 2), max_lanes));
  parallel_for(ceil_div(rows.responses, block),
               work_of(rows, static_cast<double>(rows.columns * rows.responses)), [&](Index task) {
                 const Rows part =
                     some_responses(rows, task * block, std::min(block, rows.responses - task * block));
                 Workspace work(kernel().response_workspace(rows.columns, block));
                 kernel().solve_responses(design_, part.y, part.responses, slot.results,
                                          slot.first + task * block * slot.step, slot.step, work.data());
               });
}

void Projector::solve_one(const View& y, const Results& results, Index member) const {
  using Projection = Buffer<double, 2 * projection_size(tuning::narrow_columns)>;
  const Index size = projection_size(p_);
  const auto leaf = [&](Index begin, Index end) {
    Projection sums(2 * size);
    kernel().project_one(design_, y, begin, end, sums.data());
    return sums;
  };
  const auto merge = [&](Projection& into, const Projection& other) {
    for (Index j = 0; j <= p_; ++j) add_double_double(into[j], into[size + j], other[j], other[size + j]);
    into[p_ + 1] = std::max(into[p_ + 1], other[p_ + 1]);
  };
  const double work = tuning::work_per_projector_value * static_cast<double>(n_ * (p_ + projection_extras));
  Projection sums = reduce_chunks(n_, chunk_count(n_, n_, work), work, leaf, merge);
  kernel().solve_projected(design_, sums.data(), results, member);
}

}  // namespace fastwls
