#include "constrain/guess.hpp"

#include "constrain/column_qr.hpp"
#include "constrain/descent.hpp"
#include "rank/basis.hpp"

namespace fastwls {
namespace {

class RoundedSystem {
 public:
  RoundedSystem(ReducedRows rows, const RowSource& source, const Region& region)
      : rows_(std::move(rows)),
        source_(source),
        p_(rows_.columns()),
        height_(rows_.height()),
        qr_(height_, p_) {
    const double weight = std::sqrt(std::ldexp(rows_.count(), tuning::guessed_equality_bits));
    for (double* value = rows_.row(height_ - region.equalities()); value < rows_.squares(); ++value)
      *value *= weight;
    lengths_ = rows_.column_lengths();
    const auto bound = [](double value) { return std::isinf(value) ? std::nullopt : std::optional(value); };
    for (Index j = 0; j < p_; ++j)
      coef.push_back(region.clamped(j, 0)), low.push_back(bound(region.low[j])),
          high.push_back(bound(region.high[j]));
  }

  bool add(Index j) { return qr_.add(column(j).data(), source_.tolerance(j)); }
  void remove(Index position) { qr_.remove(position); }

  std::vector<double> minimise(const std::vector<Index>& free) {
    Vector fixed(coef.data(), p_);
    for (const Index j : free) fixed[j] = 0;
    residual_ = column(p_);
    for (Index j = 0; j < p_; ++j) {
      if (fixed[j] != 0) add_multiple(residual_.data(), -fixed[j], column(j).data(), height_);
    }
    target_length_ = length_of(residual_.data(), height_);
    const Vector best = qr_.regress(residual_.data());
    return {best.begin(), best.end()};
  }

  // The residual is orthogonal to the free columns to its own last place, so a slope keeps its digits however
  // small the residual is. They are not divided by the columns' lengths, so that among several minimisers
  // this finds the one that Lawson and Hanson's NNLS does.
  Vector slopes(const Places&) const {
    Vector slopes(p_);
    const double norm = length_of(residual_.data(), height_);
    if (norm <= double_epsilon * target_length_) return slopes;
    kernel().add_product({residual_.data(), 0, 1, 1, height_, rows_.row(0), rows_.width()}, 1, p_,
                         slopes.data(), p_);
    for (Index j = 0; j < p_; ++j)
      slopes[j] = std::abs(slopes[j]) > 2 * double_epsilon * norm * lengths_[j] ? slopes[j] : 0;
    return slopes;
  }

  std::vector<double> coef;
  std::vector<std::optional<double>> low, high;

 private:
  Vector column(Index j) const {
    Vector values(height_, uninitialized);
    for (Index i = 0; i < height_; ++i) values[i] = rows_.row(i)[j];
    return values;
  }

  ReducedRows rows_;
  const RowSource& source_;
  const Index p_, height_;
  ColumnQr qr_;
  Vector lengths_, residual_;
  double target_length_ = 0;
};

}  // namespace

void guess(const ReducedRows& rows, const RowSource& source, Iterate& iterate) {
  const Index p = rows.columns();
  Places& places = iterate.places;
  const auto descend = [&](std::span<const Index> dependent) {
    RoundedSystem system(rows, source, iterate.region);
    places = places_of(iterate.region, system.coef.data());
    for (const Index j : dependent) places[j] = places[j] == Place::free ? Place::parked : places[j];
    Descent(system, places).run(tuning::descent_steps_per_column * p);
    std::ranges::copy(system.coef, iterate.coef.begin());
  };
  descend({});
  if (std::ranges::count(places, Place::parked) == 0) return;
  // Taken in order, dependent columns may leave a basis whose huge coefficients cancel. Pivoting does not.
  ColumnSet is_bound(p, uninitialized);
  for (Index j = 0; j < p; ++j) is_bound[j] = places[j] == Place::low || places[j] == Place::high;
  const Basis basis = find_basis(source, rows, is_bound);
  descend({basis.order.begin() + basis.rank, basis.order.end()});
}

}  // namespace fastwls
