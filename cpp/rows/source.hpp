// Where a problem's rows are: in memory, on other machines, or gone. A penalty counts as more rows.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "rows/pass.hpp"
#include "rows/penalty.hpp"

namespace fastwls {

class RowSource {
 public:
  // Runs a pass over all the rows.
  using Remote = std::function<Summary(std::shared_ptr<Pass>)>;

  // Rows that were factored earlier, and are not in memory.
  struct Elsewhere {
    Precision precision;        // with an entry for every column, if any
    const Remote* remote;       // without it the rows cannot be read again
    const Summary* unweighted;  // an UnweightedQrPass under nearly equal weights, if one was kept
    const double* origin;       // if not null, each column was factored less this multiple of column 0
  };

  // `rows` must outlive this. `penalty` is one member's.
  RowSource(const Rows& rows, bool intercept, const Penalty& penalty, bool lapack)
      : rows_(&rows),
        elsewhere_{rows.precision, nullptr, nullptr, nullptr},
        penalty_(penalty),
        intercept_(intercept),
        lapack_(lapack) {}
  // `ridge` is null or holds a penalty for each column.
  RowSource(const Elsewhere& elsewhere, bool intercept, const double* ridge)
      : elsewhere_(elsewhere), penalty_{{ridge}}, intercept_(intercept) {}

  // Null unless they are in memory.
  const Rows* rows() const { return rows_; }
  bool has_intercept() const { return intercept_; }
  bool can_reread() const { return rows_ || elsewhere_.remote; }
  bool prefers_lapack() const { return lapack_; }
  bool is_whitened() const { return rows_ && rows_->unwhitened.data; }
  const Precision& precision() const { return elsewhere_.precision; }
  const double* origin() const { return elsewhere_.origin; }
  const Summary* kept_unweighted() const { return elsewhere_.unweighted; }
  // How near the others' span the column, at unit length, must be to depend on them.
  double tolerance(Index column) const;

  // Before learn(): makes these rows part of the penalty. They must outlive this.
  void hold(const WeightedEqualities& equalities) { equalities_ = &equalities; }
  // Takes what the first pass found, which the next two depend on.
  void learn(const RowStatistics& data, Index columns);
  // Present rows, not counting the penalty's.
  Index count() const { return count_; }
  // Null if there is none.
  const Rows* penalty() const { return penalty_rows_ ? &penalty_rows_->rows() : nullptr; }

  // Over the data alone, and over the penalty's rows too.
  template <class SomePass>
  Summary scan_data(const SomePass& pass) const {
    return rows_ ? pass.scan(*rows_) : (*elsewhere_.remote)(std::make_shared<SomePass>(pass));
  }
  template <class SomePass>
  Summary scan(const SomePass& pass) const {
    Summary summary = scan_data(pass);
    if (summary.size() != pass.summary_size()) throw std::invalid_argument("the summary is not this pass's");
    if (penalty()) pass.merge(summary, pass.scan(*penalty()));
    return summary;
  }

 private:
  const Rows* rows_ = nullptr;
  Elsewhere elsewhere_;
  Penalty penalty_;
  const WeightedEqualities* equalities_ = nullptr;
  bool intercept_, lapack_ = false;
  Index count_ = 0;
  std::unique_ptr<PenaltyRows> penalty_rows_;
};

}  // namespace fastwls
