#include "rank/overrule.hpp"

#include <utility>

#include "rank/bidiagonal.hpp"

namespace fastwls {
namespace {

// The regressions of all the responses on a basis.
struct Regression {
  Regression(const RowSource& source, const ReducedRows& whole, const ColumnSet& ignored)
      : basis(find_basis(source, whole, ignored)), factor(reduce(whole, basis)) {}

  Basis basis;
  QrFactor factor;
};

class Review {
 public:
  Review(const RowSource& source, const ReducedRows& factor, const Truncation& numpy, Evidence& evidence)
      : source_(source),
        factor_(factor),
        numpy_(numpy),
        evidence_(evidence),
        p_(factor.columns()),
        unweighted_(factor.statistics.weight_ratio() == 1
                        ? factor
                        : reduce_unweighted(source, p_, factor.responses())) {
    if (evidence.real_columns.size() == 0) evidence.real_columns = ColumnSet(p_);
  }

  std::optional<Basis> verdict() {
    const ColumnSet round_off = round_off_columns();
    const bool cuts_columns = evidence_.cut_tiny_column = std::ranges::count(round_off, true) > 0;
    Vector length;
    Matrix unit = unit_columns(unweighted_, length);
    for (Index j = 0; j < p_; ++j) {
      if (round_off[j]) std::fill_n(unit[j], unit.columns(), 0.0);
    }
    const Vector singular = singular_values_of(std::move(unit));
    const Index rank = numpy_.solution.rank;
    if (count_above(singular, numpy_.cutoff) == p_ && source_.precision().design == double_epsilon)
      return whole();

    Regression ours(source_, factor_, round_off);
    const Index gained = ours.basis.rank - rank;
    if (gained <= 0 && !cuts_columns) return {};
    const bool lost_to_units = count_above(singular, tuning::units_margin * numpy_.cutoff) > rank;
    const auto numpy_squares = [&](Index c) { return std::pow(numpy_.solution.norm[c], 2); };
    if (!lost_to_units && explains(ours, numpy_squares, std::max<Index>(gained, 1)))
      note(evidence_.cut_matters);
    if (!lost_to_units && !evidence_.cut_matters) return {};
    return std::move(ours.basis);
  }

 private:
  Basis whole() const {
    Basis basis{};
    basis.rank = p_;
    return basis;
  }

  void note(bool& finding) { evidence_.findings += !std::exchange(finding, true); }

  // Whether `model` fits some response clearly better than one with `fewer` columns, whose sum of squares is
  // without(response). It is a likelihood-ratio test, with Laurent and Massart's bound on the chi-squared
  // tail.
  template <class Squares>
  bool explains(const Regression& model, const Squares& without, Index fewer) const {
    const double df = factor_.count() - static_cast<double>(model.basis.rank), m = static_cast<double>(fewer);
    const double log_odds = std::log(tuning::false_alarm_odds * static_cast<double>(evidence_.responses));
    for (Index c = 0; c < factor_.responses(); ++c) {
      const double with = model.factor.squares()[c];
      const double resolution =
          std::max(numpy_.cutoff, tuning::lapack_backward_error) * factor_.length(p_ + c);
      if (!(without(c) - with > resolution * resolution)) continue;
      if (df == 0 || df * std::log(without(c) / with) > m + 2 * std::sqrt(m * log_odds) + 2 * log_odds)
        return true;
    }
    return false;
  }

  bool explains(const Regression& model, const ColumnSet& columns) const {
    const Regression rest(source_, factor_, columns);
    const Index fewer = model.basis.rank - rest.basis.rank;
    return fewer > 0 && explains(model, [&](Index c) { return rest.factor.squares()[c]; }, fewer);
  }

  // Those short enough for the cut-off to remove. A constant or a dummy, whose largest entry is 1, is no
  // accident.
  ColumnSet tiny_columns() const {
    ColumnSet tiny(p_);
    if (numpy_.unit_columns) return tiny;
    const double* sizes = factor_.statistics.sizes.data();
    Vector log_length = unweighted_.column_lengths();
    for (Index j = 0; j < p_; ++j)
      log_length[j] = std::log2(log_length[j]) + factor_.statistics.column_exponent(j);
    const double limit = std::ranges::max(log_length) +
                         std::log2(2 * numpy_.cutoff * numpy_.singular[0] / std::ranges::max(numpy_.length));
    for (Index j = 0; j < p_; ++j)
      tiny[j] = log_length[j] < limit && sizes[j] != 0 && sizes[j] != 1 && !evidence_.real_columns[j];
    return tiny;
  }

  // Those of `columns` that the model can each do without, and those made from them.
  ColumnSet dispensable(const Regression& model, const ColumnSet& columns) const {
    const Basis& basis = model.basis;
    const Analysis analysis(model.factor);
    const Matrix coef = solve_triangle(model.factor).coef;
    ColumnSet found(p_);
    for (Index i = 0; i < basis.rank; ++i) {
      const auto without = [&](Index c) {
        return model.factor.squares()[c] + coef[c][i] * coef[c][i] / analysis.sensitivity2[i];
      };
      if (!columns[basis.order[i]] || explains(model, without, 1)) continue;
      found[basis.order[i]] = true;
      for (Index d = 0; d < p_ - basis.rank; ++d)
        found[basis.order[basis.rank + d]] |= basis.relation[d][i] != 0;
    }
    for (Index j = 0; j < p_; ++j) found[j] &= columns[j] && (!evidence_.embedded || found[j ^ 1]);
    return found;
  }

  // The tiny columns that explain nothing.
  ColumnSet round_off_columns() {
    const ColumnSet tiny = tiny_columns();
    if (std::ranges::count(tiny, true) == 0) return tiny;
    const Regression all(source_, factor_, {});
    ColumnSet round_off = dispensable(all, tiny);
    // With spare columns, which of them the basis holds is arbitrary.
    if (factor_.count() < static_cast<double>(p_)) round_off = tiny;
    if (explains(all, round_off)) round_off = ColumnSet(p_);  // each could stand in for another
    for (Index j = 0; j < p_; ++j) {
      if (tiny[j] && !round_off[j]) note(evidence_.real_columns[j]);
    }
    return round_off;
  }

  const RowSource& source_;
  const ReducedRows& factor_;
  const Truncation& numpy_;
  Evidence& evidence_;
  const Index p_;
  const ReducedRows unweighted_;
};

// Whether the unweighted unit columns could have a higher rank, by the rank rule or by the cut-off. Their
// singular values exceed the given ones by no more than the shortest column and the weights allow.
bool may_be_too_low(const ReducedRows& factor, const Truncation& numpy) {
  const Index full = std::min(static_cast<Index>(factor.count()), factor.columns());
  double shortest = HUGE_VAL;
  for (Index j = 0; j < factor.columns(); ++j) {
    if (factor.statistics.sizes[j] > 0) shortest = std::min(shortest, numpy.length[j]);
  }
  const auto at_most = [&](Index i) {
    return std::max(numpy.singular[i], unit_roundoff * numpy.singular[0]) *
           std::sqrt(factor.statistics.weight_ratio()) / shortest;
  };
  return at_most(numpy.solution.rank) > tuning::rank_tolerance ||
         at_most(full - 1) * std::ranges::max(numpy.length) > numpy.cutoff * numpy.singular[0];
}

}  // namespace

std::optional<Basis> overrule(const RowSource& source, const ReducedRows& factor, const Truncation& numpy,
                              Evidence& evidence) {
  if (!may_be_too_low(factor, numpy)) return {};
  return Review(source, factor, numpy, evidence).verdict();
}

}  // namespace fastwls
