#include "stats/absorb_complement.hpp"

#include <cmath>
#include <stdexcept>
#include <utility>

#include "factor/dense.hpp"
#include "kernel/kernel.hpp"
#include "support/double_double.hpp"

namespace fastwls {
namespace {

constexpr Index strip_rows = 48, strip_columns = 256, inverse_block_rows = 256;

struct DoubleDouble {
  DoubleDouble() = default;
  DoubleDouble(double value, double rest = 0) : high(value), low(rest) {}
  explicit operator double() const { return high; }

  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    add_double_double(a.high, a.low, b.high, b.low);
    return a;
  }
  friend DoubleDouble operator-(DoubleDouble a, DoubleDouble b) { return a + DoubleDouble(-b.high, -b.low); }
  // Dekker's product, since a fused one is a library call in baseline code.
  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const auto top = [](double value) {
      const double spread = value * (0x1p27 + 1);
      return spread - (spread - value);
    };
    const double a1 = top(a.high), a2 = a.high - a1, b1 = top(b.high), b2 = b.high - b1,
                 product = a.high * b.high;
    return {product,
            (((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2) + (a.high * b.low + a.low * b.high)};
  }
  friend DoubleDouble operator/(DoubleDouble a, DoubleDouble b) {
    const double first = a.high / b.high;
    return DoubleDouble(first) + (a - b * first).high / b.high;
  }
  DoubleDouble& operator+=(DoubleDouble other) { return *this = *this + other; }
  DoubleDouble& operator-=(DoubleDouble other) { return *this = *this - other; }

  double high, low;
};

DoubleDouble dot(const DoubleDouble* a, const DoubleDouble* b, Index count) {
  DoubleDouble sum = 0;
  for (Index i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}
using fastwls::dot;

template <class Real>
void subtract_multiple(Real* __restrict target, Real factor, const Real* __restrict source, Index count) {
  if (static_cast<double>(factor) == 0) return;
  for (Index i = 0; i < count; ++i) target[i] -= factor * source[i];
}

bool cholesky(double* rows, Index side) { return factor_definite(rows, side, side); }

bool cholesky(DoubleDouble* rows, Index side) {
  for (Index k = 0; k < side; ++k, check_interrupt()) {
    DoubleDouble* pivot = rows + k * side;
    if (!(pivot[k].high > 0)) return false;
    const DoubleDouble rough = std::sqrt(pivot[k].high), scale = 2.0 / (rough + pivot[k] / rough);
    for (Index j = k; j < side; ++j) pivot[j] = pivot[j] * scale;
    const Index rest = side - k - 1;
    parallel_for(ceil_div(rest, strip_rows), static_cast<double>(8 * rest * rest), [&](Index strip) {
      const Index top = k + 1 + strip * strip_rows;
      for (Index i = top; i < std::min(side, top + strip_rows); ++i)
        subtract_multiple(rows + i * side + i, pivot[i], pivot + i, side - i);
    });
  }
  return true;
}

template <class Real>
class ComplementIn final : public Complement {
  static constexpr bool in_doubles = std::is_same_v<Real, double>;

 public:
  ComplementIn(const Panel& panel, const Indices& independent)
      : panel_(panel),
        independent_(independent),
        side_(independent.size()),
        column_(panel.levels(), uninitialized),
        matrix_(area(side_, side_), uninitialized),
        sums_(side_),
        level_weights_(panel.levels()),
        visited_(panel.levels() + 1, uninitialized) {
    std::ranges::fill(column_, -1);
    for (Index j = 0; j < side_; ++j) column_[independent[j]] = j;
    if (side_ == 0) return;
    form();
    condition = cholesky(matrix_.data(), side_) ? estimate_condition() : HUGE_VAL;
  }

  Matrix solve(const Matrix& high, const Matrix& low) const override {
    const Index count = high.columns();
    Buffer<Real> vectors(area(count, side_), uninitialized);
    for (Index j = 0; j < side_; ++j) {
      for (Index c = 0, level = independent_[j]; c < count; ++c)
        vectors[c * side_ + j] = Real(high[level][c]) + (low.rows() > 0 ? low[level][c] : 0);
    }
    substitute(vectors.data(), count);
    Matrix effects(high.rows(), count);
    for (Index j = 0; j < side_; ++j) {
      for (Index c = 0; c < count; ++c)
        effects[independent_[j]][c] = static_cast<double>(vectors[c * side_ + j]);
    }
    return effects;
  }

  // With z = e_i - c / W, the leverage is w_i / W + w_i z' S^-1 z.
  double write_leverage(double* leverage) override {
    invert();
    const auto inverse = [&](Index a, Index b) { return row(std::max(a, b))[std::min(a, b)]; };
    Buffer<Real> pulls(side_, uninitialized);  // S^-1 c / W
    each_unit([](Index, Index, Real) {},
              [&](Index anchor, Index end, Real total) {
                for (const Index a : touched_) sums_[a] = sums_[a] / total, pulls[a] = 0;
                Real centre = 0;
                for (Index s = 0; s < std::ssize(touched_); ++s) {
                  const Index a = touched_[s];
                  Real pull = row(a)[a] * sums_[a];
                  for (const Index b : std::span(touched_).first(s))
                    pull += row(a)[b] * sums_[b], pulls[b] += row(a)[b] * sums_[a];
                  pulls[a] = pull;
                }
                for (const Index a : touched_) centre += pulls[a] * sums_[a];
                for (Index i = anchor; i < end; ++i) {
                  Real form = centre;
                  each_entry(i, anchor, [&](Index a, double sign) {
                    form -= pulls[a] * (2 * sign);
                    each_entry(i, anchor,
                               [&](Index b, double other) { form += inverse(a, b) * (sign * other); });
                  });
                  const Real weight = panel_.weight(i);
                  leverage[panel_.order[i]] = static_cast<double>(weight / total + weight * form);
                }
              });
    return 4 * double_epsilon * (4 + condition * (in_doubles ? 1 : double_epsilon));
  }

  double condition = 1;

 private:
  Real* row(Index i) { return matrix_.data() + i * side_; }
  const Real* row(Index i) const { return matrix_.data() + i * side_; }

  // Calls use(column, sign) for the entries of e_i at independent levels.
  template <class Use>
  void each_entry(Index i, Index anchor, const Use& use) const {
    panel_.each_difference(i, anchor, [&](Index level, double sign) {
      if (column_[level] >= 0) use(column_[level], sign);
    });
  }

  // Calls use_pair(level, base, weight) with the weight of a unit's rows in each level that is not the
  // anchor's, `base`, and then use_unit(anchor, end, W), with c in sums_ and its columns, ascending, in
  // touched_. The cost does not grow with the levels that a unit misses.
  template <class UsePair, class UseUnit>
  void each_unit(const UsePair& use_pair, const UseUnit& use_unit) {
    constexpr Index between_checks = 1 << 18;
    for (Index unit = 0, work = 0; unit < panel_.units(); ++unit) {
      const Index anchor = panel_.starts[unit], end = panel_.starts[unit + 1];
      Real total = 0;
      if (panel_.weights.size() == 0) total = static_cast<double>(end - anchor);
      for (Index i = anchor; panel_.weights.size() > 0 && i < end; ++i) total += panel_.weights[i];
      for (Index f = 0; f < panel_.others; ++f) {
        const std::span<const Index> levels = weigh_levels(f, anchor, end);
        const Index base = panel_.levels_of(anchor)[f];
        Real moved = 0;
        for (const Index level : levels) {
          if (level != base) moved += level_weights_[level], use_pair(level, base, level_weights_[level]);
        }
        level_weights_[base] = Real(0) - moved;
        for (const Index level : levels) {
          const Real sum = std::exchange(level_weights_[level], 0);
          if (const Index a = column_[level]; a >= 0 && levels.size() > 1)
            sums_[a] = sum, touched_.push_back(a);
        }
      }
      use_unit(anchor, end, total);
      for (const Index a : touched_) sums_[a] = 0;
      work += end - anchor + std::ssize(touched_) * std::ssize(touched_);
      touched_.clear();
      if (work > between_checks) work = 0, check_interrupt();
    }
  }

  // Adds the weights of these rows to their levels of one factor, and returns those levels, ascending.
  std::span<const Index> weigh_levels(Index f, Index begin, Index end) {
    Real* __restrict weights = level_weights_.data();
    Index* __restrict visited = visited_.data();
    const Index first = panel_.first_level[f], last = panel_.first_level[f + 1];
    const bool scans = last - first <= tuning::levels_scanned_per_row * (end - begin);
    Index count = 0;
    for (Index i = begin; i < end; ++i) {
      const Index level = panel_.levels_of(i)[f];
      if (!scans && static_cast<double>(weights[level]) == 0) visited[count++] = level;
      weights[level] += panel_.weight(i);
    }
    std::sort(visited, visited + count);
    for (Index level = first; scans && level < last; ++level)
      visited[count] = level, count += static_cast<double>(weights[level]) != 0;
    return {visited, static_cast<std::size_t>(count)};
  }

  bool is_dense_unit() const {
    const Index count = std::ssize(touched_);
    return count >= tuning::least_dense_levels &&
           static_cast<double>(count) >= tuning::dense_unit_share * static_cast<double>(side_);
  }

  // Only the upper triangle is of use.
  void form() {
    parallel_for(ceil_div(side_, strip_rows), static_cast<double>(side_ * side_), [&](Index strip) {
      std::fill(row(strip * strip_rows), row(std::min(side_, (strip + 1) * strip_rows)), 0);
    });
    Matrix dense(in_doubles ? tuning::dense_units_at_once : 0, side_, uninitialized);  // rows of c / sqrt(W)
    Index held = 0;
    const auto add_pair = [&](Index level, Index base, Real weight) {
      const Index a = std::min(column_[level], column_[base]), b = std::max(column_[level], column_[base]);
      if (b >= 0) row(b)[b] += weight;
      if (a >= 0) row(a)[a] += weight, row(a)[b] -= weight;
    };
    each_unit(add_pair, [&](Index anchor, Index end, Real total) {
      for (Index i = anchor + 1; panel_.others > 1 && i < end; ++i) add_across_factors(i, anchor);
      if constexpr (in_doubles) {
        if (is_dense_unit()) {
          const double scale = 1 / std::sqrt(total);
          for (Index a = 0; a < side_; ++a) dense[held][a] = sums_[a] * scale;
          if (++held == dense.rows()) subtract_products(dense, std::exchange(held, 0));
          return;
        }
      }
      for (Index s = 0; s < std::ssize(touched_); ++s) {
        const Real mean = sums_[touched_[s]] / total;
        Real* target = row(touched_[s]);
        for (const Index b : std::span(touched_).subspan(s)) target[b] -= mean * sums_[b];
      }
    });
    if constexpr (in_doubles) {
      if (held > 0) subtract_products(dense, held);
    }
  }

  // The entries of w_i e_i e_i' that join two factors.
  void add_across_factors(Index i, Index anchor) {
    const Panel::Level *own = panel_.levels_of(i), *base = panel_.levels_of(anchor);
    const auto add = [&](Index first, Index second, double weight) {
      if (column_[first] >= 0 && column_[second] >= 0) row(column_[first])[column_[second]] += weight;
    };
    const double weight = panel_.weight(i);
    for (Index f = 0; f < panel_.others; ++f) {
      for (Index g = f + 1; own[f] != base[f] && g < panel_.others; ++g) {
        if (own[g] == base[g]) continue;
        add(own[f], own[g], weight), add(own[f], base[g], -weight);
        add(base[f], own[g], -weight), add(base[f], base[g], weight);
      }
    }
  }

  void subtract_products(const Matrix& dense, Index count) {
    const Index strips = ceil_div(side_, strip_columns);
    parallel_for(strips, static_cast<double>(count * side_ * side_ / 2), [&](Index task) {
      const Index left = (strips - 1 - task) * strip_columns, right = std::min(side_, left + strip_columns);
      for (Index top = 0; top < right; top += strip_rows) {
        const Index first = std::max(left, top);
        kernel().add_product({dense.data() + top, 1, side_, std::min(strip_rows, right - top), count,
                              dense.data() + first, side_},
                             -1, right - first, row(top) + first, side_);
      }
    });
  }

  // Overwrites each of `count` consecutive vectors z with (R'R)^-1 z. Entries before `first` must be zero,
  // and are not solved for.
  void substitute(Real* vectors, Index count, Index first = 0) const {
    constexpr Index rows_between_checks = 256;
    for (Index i = first; i < side_; ++i) {
      if ((i + 1) % rows_between_checks == 0) check_interrupt();
      for (Real* z = vectors; z < vectors + count * side_; z += side_) {
        z[i] = z[i] / row(i)[i];
        subtract_multiple(z + i + 1, z[i], row(i) + i + 1, side_ - i - 1);
      }
    }
    for (Index i = side_ - 1; i >= first; --i) {
      if ((i + 1) % rows_between_checks == 0) check_interrupt();
      for (Real* z = vectors; z < vectors + count * side_; z += side_)
        z[i] = (z[i] - dot(row(i) + i + 1, z + i + 1, side_ - i - 1)) / row(i)[i];
    }
  }

  // By two steps of inverse iteration.
  double estimate_condition() const {
    Vector x(side_, uninitialized);
    for (Index j = 0; j < side_; ++j) x[j] = std::sin(static_cast<double>(j * j + 1)) + 0.5;
    Buffer<Real> z(side_, uninitialized);
    double length = length_of(x.data(), side_);
    const auto root = [&](Index j) { return std::sqrt(panel_.ties[independent_[j]]); };
    for (int step = 0; step < 2; ++step) {
      for (Index j = 0; j < side_; ++j) z[j] = x[j] / length * root(j);
      substitute(z.data(), 1);
      for (Index j = 0; j < side_; ++j) x[j] = static_cast<double>(z[j]) * root(j);
      length = length_of(x.data(), side_);
    }
    return length;
  }

  // Replaces R by the lower triangle of S^-1.
  void invert() {
    if (side_ == 0) return;
    if constexpr (in_doubles) {
      Matrix root = inverse_of({matrix_.data(), side_, side_});
      for (Index top = 0; top < side_; top += inverse_block_rows, check_interrupt()) {
        const Index count = std::min(inverse_block_rows, side_ - top), bottom = top + count,
                    rest = side_ - top;
        lapack::multiply({root.data() + top, rest, bottom, side_}, true,
                         {root[top] + top, rest, count, side_}, false, {row(top), bottom, count, side_});
      }
    } else {
      Buffer<Real> columns(matrix_.size());
      parallel_for(side_, static_cast<double>(8 * side_ * side_ * side_), [&](Index j) {
        columns[j * side_ + j] = 1;
        substitute(&columns[j * side_], 1, j);
      });
      for (Index i = 0; i < side_; ++i) {
        for (Index j = 0; j <= i; ++j) row(i)[j] = columns[j * side_ + i];
      }
    }
  }

  const Panel& panel_;
  const Indices& independent_;
  Index side_;
  Indices column_;  // of each level, or -1
  Buffer<Real> matrix_, sums_, level_weights_;
  Indices visited_;
  std::vector<Index> touched_;
};

}  // namespace

std::unique_ptr<Complement> Complement::factor(const Panel& panel, const Indices& independent,
                                               Purpose purpose) {
  const double most = purpose == Purpose::leverage ? tuning::most_leverage_condition(independent.size())
                                                   : tuning::most_double_condition;
  if (auto plain = std::make_unique<ComplementIn<double>>(panel, independent); plain->condition <= most)
    return plain;
  auto precise = std::make_unique<ComplementIn<DoubleDouble>>(panel, independent);
  if (precise->condition <= tuning::most_double_double_condition) return precise;
  throw std::invalid_argument(
      "the absorbed effects cannot be solved for: some levels are tied to the rest only by rows whose "
      "weights "
      "are about 1e27 times smaller than their other rows'; give such rows weight 0, or pass dummies in X");
}

}  // namespace fastwls
