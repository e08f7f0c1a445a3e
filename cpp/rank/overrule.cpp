#include "rank/overrule.hpp"

#include <utility>

#include "rank/bidiagonal.hpp"

namespace fastwls {
namespace {

// The regressions of all the responses on a basis.
struct Regression {
  Basis basis;
  QrFactor weighted, unweighted;
};

// One response's sums of squares, with the weights and without.
struct Squares {
  double weighted, unweighted;
};

// The sums of squares that are left when one column is omitted from a regression.
struct Omissions {
  explicit Omissions(const QrFactor& whole)
      : factor(whole), analysis(whole), coef(solve_triangle(whole).coef) {}

  double squares(Index response, Index column) const {
    return factor.squares()[response] + std::pow(coef[response][column], 2) / analysis.sensitivity2[column];
  }

  const QrFactor& factor;
  const Analysis analysis;
  const Matrix coef;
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

    Basis ours = find_basis(source_, factor_, round_off);
    const Index gained = ours.rank - rank;
    if (gained <= 0 && !cuts_columns) return {};
    const bool lost_to_units = count_above(singular, tuning::units_margin * numpy_.cutoff) > rank;
    if (!lost_to_units && fits_better(ours, std::max<Index>(gained, 1))) note(evidence_.cut_matters);
    if (!lost_to_units && !evidence_.cut_matters) return {};
    return ours;
  }

 private:
  Basis whole() const {
    Basis basis{};
    basis.rank = p_;
    return basis;
  }

  void note(bool& finding) { evidence_.findings += !std::exchange(finding, true); }

  Regression regress(const ColumnSet& ignored) const {
    Basis basis = find_basis(source_, factor_, ignored);
    QrFactor weighted = reduce(factor_, basis), unweighted = reduce(unweighted_, basis);
    return {std::move(basis), std::move(weighted), std::move(unweighted)};
  }

  // The log of the ratio of a response's weighted sums of squares, or zero if rounding could part them.
  double gain(Index response, double without, double with) const {
    const double resolution =
        std::max(numpy_.cutoff, tuning::lapack_backward_error) * factor_.length(p_ + response);
    return without - with > resolution * resolution ? std::log(without / with) : 0;
  }

  // Whether a model of this rank gains clearly more than noise would over one with `fewer` columns. It is a
  // likelihood-ratio test, with Laurent and Massart's bound on the chi-squared tail.
  bool is_clear(double gain, Index rank, Index fewer) const {
    const double df = factor_.count() - static_cast<double>(rank), m = static_cast<double>(fewer);
    const double log_odds = std::log(tuning::false_alarm_odds * static_cast<double>(evidence_.responses));
    return gain > 0 && (df == 0 || df * gain > m + 2 * std::sqrt(m * log_odds) + 2 * log_odds);
  }

  // Whether the basis fits some response clearly better than NumPy's answer does.
  bool fits_better(const Basis& basis, Index fewer) const {
    const QrFactor ours = reduce(factor_, basis);
    for (Index c = 0; c < factor_.responses(); ++c) {
      if (is_clear(gain(c, std::pow(numpy_.solution.norm[c], 2), ours.squares()[c]), basis.rank, fewer))
        return true;
    }
    return false;
  }

  // Whether `model` explains some response better, and by more than `least_gain`, than one with `fewer`
  // columns, whose Squares are without(response). Weights that are not precisions inflate the gain of noise,
  // by at most their largest over their mean. So the gain must be clear in spite of that, or without them
  // too.
  template <class Without>
  bool explains(const Regression& model, const Without& without, Index fewer, double least_gain) const {
    const RowStatistics& rows = factor_.statistics;
    const double inflation = rows.scaled_weight(rows.weight_max) * rows.count / rows.weight_sum;
    for (Index c = 0; c < factor_.responses(); ++c) {
      const Squares rest = without(c);
      const double weighted = gain(c, rest.weighted, model.weighted.squares()[c]),
                   unweighted = std::log(rest.unweighted / model.unweighted.squares()[c]);
      if (weighted > least_gain &&
          is_clear(std::clamp(unweighted > 0 ? unweighted : 0, weighted / std::max(inflation, 1.0), weighted),
                   model.basis.rank, fewer))
        return true;
    }
    return false;
  }

  bool explains(const Regression& model, const ColumnSet& columns) const {
    const Regression rest = regress(columns);
    const Index fewer = model.basis.rank - rest.basis.rank;
    double least = 0;
    for (Index j = 0; j < p_; ++j) least = std::max(least, columns[j] ? least_gain_of(j) : 0);
    const auto without = [&](Index c) {
      return Squares{rest.weighted.squares()[c], rest.unweighted.squares()[c]};
    };
    return fewer > 0 && explains(model, without, fewer, least);
  }

  // The round-off of sin(pi k) grows with k, so it follows any trend in part. A column of that size must
  // explain more than such round-off can.
  double least_gain_of(Index column) const {
    const double size = factor_.statistics.sizes[column] / (unit_roundoff * factor_.count());
    return size > tuning::least_phase_roundoff && size < tuning::most_phase_roundoff
               ? tuning::phase_roundoff_gain
               : 0;
  }

  // Those short enough for the cut-off to remove, and small enough in themselves to be round-off.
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
      tiny[j] = log_length[j] < limit && sizes[j] != 0 && sizes[j] < tuning::largest_roundoff &&
                !evidence_.real_columns[j];
    return tiny;
  }

  // Those of `columns` that the model can each do without, and those made from them.
  ColumnSet dispensable(const Regression& model, const ColumnSet& columns) const {
    const Basis& basis = model.basis;
    const Omissions weighted(model.weighted), unweighted(model.unweighted);
    ColumnSet found(p_);
    for (Index i = 0; i < basis.rank; ++i) {
      const auto without = [&](Index c) { return Squares{weighted.squares(c, i), unweighted.squares(c, i)}; };
      if (!columns[basis.order[i]] || explains(model, without, 1, least_gain_of(basis.order[i]))) continue;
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
    const Regression all = regress({});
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
