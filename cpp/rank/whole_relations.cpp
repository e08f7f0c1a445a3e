// If v and the columns that it combines hold whole numbers, so does X v. A row in which that is not zero adds
// at least its weight to v'Gv. So X v = 0 if v'Gv, with all its rounding, is below the least weight.
#include "rank/whole_relations.hpp"

#include "factor/sparse_gram.hpp"
#include "rows/sparse_matrix.hpp"

namespace fastwls {
namespace {

// An upper bound on the exact v'Gv, where `support` lists the entries of v that are not zero. Entry (j, l) of
// G is off by a few roundoffs of length[j] * length[l] for its factors, and by one for each addition.
double bound_on_form(const GramMatrix& gram, const Vector& v, const std::vector<Index>& support,
                     Index additions) {
  double form = 0, length = 0;
  for (auto j = support.begin(); j < support.end(); ++j) {
    const double* sums = gram.sums[*j];
    double beyond = 0;
    for (auto l = j + 1; l < support.end(); ++l) beyond += sums[*l] * v[*l];
    form += v[*j] * (sums[*j] * v[*j] + 2 * beyond);
    length += std::abs(v[*j]) * std::sqrt(sums[*j]);
  }
  constexpr Index other_roundings = 32;
  return form + unit_roundoff * static_cast<double>(additions + 2 * std::ssize(support) + other_roundings) *
                    length * length;
}

}  // namespace

bool gram_proves_relations(const Rows& rows, const GramMatrix& gram, const ChangeOfBasis& shift,
                           const PlainRelations& relations) {
  const Index p = rows.columns;
  const RowStatistics& statistics = gram.statistics;
  if (std::ssize(relations.dependent) == relations.empty) return true;
  if (!(statistics.weight_min > tuning::tiny_length)) return false;
  Buffer<bool> takes_part(rows.sparse.matrix->columns);
  for (Index d = 0; d < std::ssize(relations.dependent); ++d) {
    if (statistics.sizes[relations.dependent[d]] == 0) continue;
    Vector v(relations.null_vectors[d], p);
    double offset = 0;  // whole and short of 2^53, so exact
    for (Index j = 0; j < p; ++j) {
      if (v[j] == 0) continue;
      const double multiple = shift.constant < 0 ? 0 : shift.multiples[j];
      if (!is_whole(v[j]) || !is_whole(multiple) ||
          std::abs(v[j]) * (1 + std::abs(multiple)) > 0x1p52 / static_cast<double>(p))
        return false;
      offset += multiple * v[j];
      if (j >= rows.intercept) takes_part[rows.sparse.first_column + j - rows.intercept] = true;
    }
    if (shift.constant >= 0) v[shift.constant] += offset;  // the same relation, in the shifted columns
    std::vector<Index> support;
    for (Index j = 0; j < p; ++j) {
      if (v[j] != 0) support.push_back(j);
    }
    if (!(bound_on_form(gram, v, support, sparse_gram_additions(rows)) < statistics.weight_min / 2))
      return false;
  }
  return rows.sparse.matrix->holds_whole_numbers(takes_part.data());
}

}  // namespace fastwls
