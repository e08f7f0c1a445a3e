#include "driver/batch.hpp"
#include "driver/blocks.hpp"
#include "driver/lanes.hpp"
#include "driver/plan.hpp"
#include "driver/problem.hpp"

namespace fastwls {
namespace {

// A counting sort, which keeps each group's rows in input order.
class Grouping {
 public:
  Grouping(const Rows& rows, const Index* group, Index groups)
      : rows_(rows), end_(groups + 1), order_(rows.count, uninitialized) {
    const std::vector<Index> labels(group, group + rows.count);  // the caller's could change meanwhile
    for (const Index g : labels) {
      if (g >= groups) throw std::invalid_argument("a group number is out of range");
      if (g >= 0) ++end_[g + 1];
    }
    std::partial_sum(end_.begin(), end_.end(), end_.begin());
    for (Index i = 0; i < rows.count; ++i) {
      if (labels[i] >= 0) order_[end_[labels[i]]++] = i;
    }
  }

  // The rows of groups [first, last).
  Rows of(Index first, Index last) const {
    Rows some = rows_;
    const Index begin = first ? end_[first - 1] : 0;
    some.order = order_.data() + begin, some.count = (last ? end_[last - 1] : 0) - begin;
    return some;
  }

 private:
  const Rows& rows_;
  Indices end_, order_;
};

void solve_short_groups(const SmallTask& task, const Grouping& grouping, Index begin, Index end) {
  const Index lanes = kernel().lanes;
  Workspace work(kernel().lane_workspace(task.rows.columns));
  GroupLanes group{};
  for (Index g = begin; g < end;) {
    Index filled = 0;
    for (; g < end && filled < lanes; ++g) {
      const Rows member = grouping.of(g, g + 1);
      if (member.count > tuning::most_group_lane_rows) continue;
      group.order[filled] = member.order, group.count[filled] = member.count, group.member[filled++] = g;
    }
    for (; filled < lanes; ++filled) group.count[filled] = 0, group.member[filled] = -1;
    kernel().solve_groups(task, group, work.data());
  }
}

}  // namespace

void solve_groups(const Rows& rows, const Index* group, Index groups, const SolveOptions& options,
                  const Results& results) {
  const Grouping grouping(rows, group, groups);
  std::optional<SmallTask> task;
  if (Plan({rows, options, results.detail, Arrangement::groups, groups}).allows(Path::lanes))
    task.emplace(lane_task(rows, grouping.of(0, groups), options, results));
  Rows typical = rows;
  typical.count = rows.count / std::max<Index>(groups, 1);
  // Gathering scattered rows takes a few times as long as reading them in order.
  in_blocks(groups, 4 * member_work(typical), options.needs_blas(rows.columns), task ? max_lanes : 1,
            [&](Index begin, Index end) {
              std::fill(results.rank + begin, results.rank + end, unsolved);
              if (task) solve_short_groups(*task, grouping, begin, end);
              for (Index g = begin; g < end; ++g) {
                if (!is_finished(results, g, rows.columns))
                  solve_problem(grouping.of(g, g + 1), options, {results, g, 1});
              }
            });
}

}  // namespace fastwls
