#include "driver/batch.hpp"

#include "driver/blocks.hpp"
#include "driver/problem.hpp"

namespace fastwls {

void solve_groups(const Rows& rows, const Index* group, Index groups, const SolveOptions& options,
                  const Results& results) {
  // A counting sort, which keeps each group's rows in input order.
  const std::vector<Index> labels(group, group + rows.count);
  Indices end(groups + 1), order(rows.count, uninitialized);
  for (const Index g : labels) {
    if (g >= groups) throw std::invalid_argument("a group number is out of range");
    if (g >= 0) ++end[g + 1];
  }
  std::partial_sum(end.begin(), end.end(), end.begin());
  for (Index i = 0; i < rows.count; ++i) {
    if (labels[i] >= 0) order[end[labels[i]]++] = i;
  }

  Rows typical = rows;
  typical.count = rows.count / std::max<Index>(groups, 1);
  in_blocks(groups, 4 * member_work(typical), options.needs_blas(rows.columns), 1,
            [&](Index first, Index last) {
              for (Index g = first; g < last; ++g) {
                Rows member = rows;
                member.order = order.data() + (g ? end[g - 1] : 0);
                member.count = order.data() + end[g] - member.order;
                solve_problem(member, options, {results, g, 1});
              }
            });
}

}  // namespace fastwls
