// Where a problem's rows are, and the passes that the solver may ask of them. A pass over any part of the
// rows gives a Summary, and summaries merge, so rows on other machines are solved as local ones are.
#pragma once

#include <functional>
#include <memory>

#include "factor/tsqr.hpp"

namespace fastwls {

enum class Pass { unweighted_factor, gradient, wide_gram };

struct Request {
  Pass pass;
  Index columns, responses;
  Vector tally;      // of all the rows, which fixes the scaling
  Matrix arguments;  // see refine.cpp and multiprecision.cpp
};

Summary scan(const Rows& rows, const Request& request);
void merge_summaries(const Request& request, Summary& into, const Summary& other);

class RowSource {
 public:
  // Runs a pass over all the rows.
  using Remote = std::function<Summary(const Request&)>;

  // `rows` must outlive this. `ridge` is null or holds a penalty for each column.
  RowSource(const Rows& rows, bool intercept, const double* ridge, bool lapack, bool needs_triangle)
      : rows_(&rows),
        precision_(rows.precision),
        ridge_(ridge),
        intercept_(intercept),
        lapack_(lapack),
        needs_triangle_(needs_triangle) {}
  // Rows that were folded earlier.
  struct Folded {
    const Factor& factor;
    Precision precision;       // with an entry for every column, if any
    const Remote* remote;      // without it the rows cannot be read again
    const Factor* unweighted;  // of the same rows under nearly equal weights, if known
    const double* origin;      // if not null, each column was folded less this multiple of column 0
  };
  RowSource(const Folded& folded, bool intercept, const double* ridge)
      : folded_(&folded),
        remote_(folded.remote),
        precision_(folded.precision),
        ridge_(ridge),
        intercept_(intercept) {}

  const Rows* rows() const { return rows_; }
  bool has_intercept() const { return intercept_; }
  bool can_reread() const { return rows_ || remote_; }
  bool prefers_lapack() const { return lapack_; }
  bool is_whitened() const { return rows_ && rows_->unwhitened.data; }
  bool knows_unweighted_factor() const { return can_reread() || folded_->unweighted; }
  const Precision& precision() const { return precision_; }
  const double* origin() const { return folded_ ? folded_->origin : nullptr; }
  // How near the others' span the column, at unit length, must be to depend on them.
  double tolerance(Index column) const;
  // Present rows, not counting the ridge's. Known after the first pass.
  Index count() const { return count_; }

  // One of these is the first pass. The second has X'W[X Y] in place of [R Q'Y], and is for local rows.
  Factor factor();
  Factor gram();

  // Of the design as the caller gave it, before any whitening.
  Factor unweighted_factor(const Factor& weighted) const;
  Summary run(const Request& request) const;

 private:
  // The ridge as rows of data, so that every pass treats it exactly.
  struct Penalty {
    Matrix values;
    Vector weights;
    Rows rows;
  };
  bool allows_short() const { return !ridge_ && !needs_triangle_; }
  bool prepare_penalty(const Factor& data);

  const Rows* rows_ = nullptr;
  const Folded* folded_ = nullptr;
  const Remote* remote_ = nullptr;
  Precision precision_;
  const double* ridge_;
  bool intercept_, lapack_ = false, needs_triangle_ = false;
  Index count_ = 0;
  std::unique_ptr<Penalty> penalty_;
};

inline Request request_for(Pass pass, const Factor& factor, Matrix arguments) {
  return {pass, factor.columns(), factor.responses(), Vector(factor.tally(), tally::sizes + factor.width()),
          std::move(arguments)};
}

}  // namespace fastwls
