// Each response stops at the first stage that certifies it: the active-set rounds on the Gram matrix, the
// same on Householder's factor, multiprecision.
#include "driver/constrained.hpp"

#include "constrain/exact.hpp"
#include "constrain/guess.hpp"
#include "constrain/ties.hpp"
#include "driver/constrained_gram.hpp"
#include "driver/data_fit.hpp"
#include "driver/plan.hpp"
#include "driver/unconstrained.hpp"
#include "factor/tsqr.hpp"
#include "rows/views.hpp"

namespace fastwls {
namespace {

// One response of `data`, with the penalty's rows below it. Tells `source` of the data.
ReducedRows with_penalty_rows(const ReducedRows& data, Index response, RowSource& source) {
  const Index p = data.columns();
  RowStatistics statistics = data.statistics.of_responses(p, response, 1);
  source.learn(statistics, p);

  ReducedRows upper(p, 1, data.height());
  upper.statistics = statistics, upper.squares()[0] = data.squares()[response];
  for (Index i = 0; i < data.height(); ++i)
    *std::copy_n(data.row(i), p, upper.row(i)) = data.row(i)[p + response];
  if (!source.penalty()) return upper;
  ReducedRows lower = copy_weighted_rows(*source.penalty(), {}), both(p, 1, upper.height() + lower.height());
  statistics.merge(lower.statistics);
  upper.rescale(statistics), lower.rescale(statistics);
  statistics.weight_sum = upper.statistics.weight_sum + lower.statistics.weight_sum;
  std::copy(lower.row(0), lower.squares(), std::copy(upper.row(0), upper.squares(), both.row(0)));
  both.statistics = std::move(statistics), both.squares()[0] = upper.squares()[0];
  return both;
}

// The stages after the first, for one response. Its equalities are rows too, so that the rank rule sees them.
class LaterStages {
 public:
  LaterStages(const ConstrainedTask& task, const ReducedRows& data, Index response)
      : task_(task),
        data_(data),
        response_(response),
        p_(data.columns()),
        rows_(some_responses(task.rows, response, 1)),
        given_(task.region(response)),
        equalities_(as_rows(given_, 0)),
        source_(source_with_equalities()),
        whole_(with_penalty_rows(data, response, source_)),
        scaled_(given_, whole_.statistics),
        curvature_(whole_, task.options.lapack),
        iterate_(0, scaled_) {}

  bool solve_on_factor() {
    if (iterate_.region.has_empty_bounds()) return false;  // by overflow
    guess(whole_, source_, iterate_);
    const Vector guessed = iterate_.coef;
    ActiveSet solver(source_, curvature_, iterate_.region.matrix, task_.slot.results.detail);
    if (escapes_underflow(curvature_.given_lengths[p_], curvature_.sizes[p_])) solver.refine({&iterate_, 1});
    if (task_.slot.results.detail >= Detail::covariance) {
      return iterate_.outcome == Outcome::certified && solver.face().size() == p_ &&
             task_.write_with_covariance(response_, iterate_, curvature_, solver.face(), source_,
                                         Path::active_set_householder);
    }
    // Beside the heavy rows, what the light ones say would pass for rounding.
    const bool is_tied =
        iterate_.outcome == Outcome::tied && data_.statistics.weight_ratio() < tuning::graded_weights;
    const Index ties = is_tied ? shorten(solver) : 0;
    if (iterate_.outcome == Outcome::certified || ties > 0) {
      task_.write(response_, iterate_, curvature_, Path::active_set_householder, p_ - ties);
      return true;
    }
    iterate_.coef = guessed;
    return false;
  }

  void solve_exactly() {
    Vector coef(p_, uninitialized);
    for (Index j = 0; j < p_; ++j) {
      const double start = rescaled(iterate_.coef[j], -coefficient_exponent(whole_.statistics, j));
      coef[j] = given_.clamped(j, std::isfinite(start) ? start : 0);
    }
    const Buffer<bool> is_held = minimise_exactly(source_, whole_.statistics, given_, coef.data());
    for (Index j = 0; j < p_; ++j)
      iterate_.coef[j] = rescaled(coef[j], coefficient_exponent(whole_.statistics, j));
    const Index ties = break_ties(source_, whole_, iterate_.region, is_held, iterate_.coef.data());
    iterate_.bound = {unit_roundoff, 1, 0, 0, 0};
    task_.write(response_, iterate_, curvature_, Path::multiprecision, p_ - ties);
    if (ties == 0) std::ranges::copy(coef, task_.slot.results.coef + member_of(task_.slot, response_) * p_);
    if (task_.slot.results.detail >= Detail::norms) write_data_fit(rows_, task_.slot_of(response_));
  }

  // The ordinary stages then give the covariance, the null space and the rows' results, in multiprecision.
  void solve_with_heavy_rows() const {
    const WeightedEqualities heavy = as_rows(given_, tuning::exact_equality_bits);
    with_data_fit(rows_, task_.slot_of(response_),
                  [&](const Slot& slot) { solve_unconstrained(rows_, task_.options, slot, &heavy); });
    double* coef = task_.slot.results.coef + member_of(task_.slot, response_) * p_;
    const double* sizes = whole_.statistics.sizes.data();
    const double leeway =
        std::ldexp(promised_scale(p_, coef, sizes, sizes[p_], 1.0), -tuning::exact_equality_bits / 2);
    for (Index j = 0; j < p_; ++j) coef[j] = given_.snapped(j, coef[j], sizes[j] > 0 ? leeway / sizes[j] : 0);
    given_.pin(coef);
  }

 private:
  // Returns break_ties' count. A start that is nearly the shortest leaves less rounding, so one that misses
  // is made a minimiser again, and tried in its turn.
  Index shorten(ActiveSet& solver) {
    for (int attempt = 1;; ++attempt) {
      Iterate again(0, iterate_.region);
      again.coef = {}, again.places = iterate_.places;
      const Index ties =
          break_ties(source_, whole_, iterate_.region, iterate_.is_held, iterate_.coef.data(), &again.coef);
      if (again.coef.size() == 0 || attempt == tuning::refinement_steps) return ties;
      solver.refine({&again, 1});
      if (again.outcome != Outcome::tied) return ties;
      iterate_ = std::move(again);
    }
  }

  RowSource source_with_equalities() const {
    RowSource source = task_.source_of(rows_);
    if (given_.equalities() > 0) source.hold(equalities_);
    return source;
  }

  const ConstrainedTask& task_;
  const ReducedRows& data_;
  const Index response_, p_;
  const Rows rows_;
  const Region given_;
  const WeightedEqualities equalities_;
  RowSource source_;
  const ReducedRows whole_;
  const ScaledRegion scaled_;
  const HouseholderCurvature curvature_;
  Iterate iterate_;
};

}  // namespace

void solve_constrained(const Rows& rows, const SolveOptions& options, const Slot& slot) {
  ConstrainedTask task(rows, options, slot);
  if (Plan({rows, options, slot.results.detail}).allows(Path::active_set)) solve_on_gram(task);
  Index first = 0;
  while (task.has_learnt() && first < rows.responses && !task.is_pending(first)) ++first;
  if (first == rows.responses) return;

  const ReducedRows data =
      rows.count < rows.columns ? copy_weighted_rows(rows, {}) : tsqr(rows, {.lapack = options.lapack});
  if (!task.has_learnt()) task.learn(data.statistics);
  for (Index c = first; c < rows.responses; ++c) {
    if (task.is_pending(c) && task.region(c).bounds_exclude_an_equality(task.contradiction_tolerance()))
      task.write_contradiction(c);
    if (!task.is_pending(c)) continue;
    LaterStages stages(task, data, c);
    if (stages.solve_on_factor()) continue;
    slot.results.detail >= Detail::covariance ? stages.solve_with_heavy_rows() : stages.solve_exactly();
    if (slot.results.rank[member_of(slot, c)] != contradictory) task.check_equalities(c);
  }
}

}  // namespace fastwls
