// A design, factored once for any number of responses.
#pragma once

#include <optional>

#include "accuracy/analysis.hpp"
#include "rows/change_of_basis.hpp"
#include "rows/source.hpp"

namespace fastwls {

// The design in well-conditioned columns.
struct Conditioned {
  ChangeOfBasis change;
  QrFactor factor;
  double contraction;  // of a refinement step in them
};

// For a Projector, `source` must have no responses. Nothing if the columns are dependent, or need scaling.
std::optional<Conditioned> condition_design(RowSource& source);

// The product with the design's thin Q that kernel/responses.hpp describes. It borrows its arguments.
class Projector {
 public:
  Projector(const RowSource& source, const Conditioned& design);
  Projector(const Projector&) = delete;

  bool is_full_rank() const;
  // Reads the rows. The next two need it.
  void form(bool is_defect_exact);
  // Both write the responses that they can certify. The others keep their rank, and if that is `unsolved`
  // they get coefficients from which to refine.
  void solve_many(const Rows& rows, const Slot& slot) const;
  void solve_one(const View& y, const Results& results, Index member) const;

 private:
  double inverse_norm() const;
  struct Sums;
  Sums read(const Rows& rows, Index offset, Matrix& columns);
  void find_defect(const Sums& sums, const Matrix& columns);
  void add_shift();
  double* projector_row(Index i) { return projector_.data() + i * p_; }

  const RowSource& source_;
  const ChangeOfBasis& change_;
  const QrFactor& factor_;
  const Analysis analysis_;
  const Index n_, p_, all_rows_;  // the penalty's rows follow the data's in each array
  Workspace projector_{0};
  Matrix cov_factor_, change_matrix_, defect_;
  Buffer<bool> is_changed_;
  Vector sensitivity2_, given_length2_, weights_, constant_values_, penalty_projection_;
  double amplification_ = 0;
  SharedDesign design_{};  // points into the rest
};

}  // namespace fastwls
