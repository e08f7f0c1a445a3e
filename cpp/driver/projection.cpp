#include "driver/projection.hpp"

#include "driver/projector.hpp"
#include "rows/views.hpp"

namespace fastwls {

void solve_by_projection(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  const Rows bare = some_responses(rows, 0, 0);
  RowSource source(bare, options.has_intercept(rows), of_member(options.penalty, slot.first), false);
  const auto conditioned = condition_design(source);
  if (!conditioned) return;
  Projector projector(source, *conditioned);
  if (!options.full_rank && !projector.is_full_rank()) return;
  projector.form(rows.responses >= tuning::exact_defect_responses_per_column * rows.columns);
  projector.solve_many(rows, slot);
}

}  // namespace fastwls
