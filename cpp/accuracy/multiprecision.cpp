// With columns and weights normalised to below 1, full rank bounds the condition of X'WX by about
// 2^range / rank_tolerance^2, where 2^range is the ratio of the weights. So the precision is known
// beforehand, and neither row order nor pivoting matters. A second `range` of bits serves a y that is
// large only in light rows, and the leverage of heavy ones.
#include "accuracy/multiprecision.hpp"

#include <bit>

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

// The request's one row of arguments: the number of pivots, the extra bits, then the columns of [X Y] to use.
struct Layout {
  explicit Layout(const Request& request)
      : tally(request.tally.data()),
        arguments(request.arguments[0]),
        pivots(static_cast<Index>(arguments[0])),
        width(request.arguments.columns() - 2),
        root((std::ilogb(tally[tally::weight_max]) + 2) >> 1),
        range(2 * root - std::ilogb(tally[tally::weight_min]) + static_cast<Index>(arguments[1])),
        places(ceil_div(256 + 2 * range, 64) + 3) {}

  Index column(Index j) const { return static_cast<Index>(arguments[2 + j]); }
  Index exponent(Index j) const {
    const double size = tally[tally::sizes + column(j)];
    return size > 0 ? std::ilogb(size) + 1 : 0;
  }
  // The sums are the upper trapezoid row by row, then the responses' squares.
  Index entries() const { return pivots * width - pivots * (pivots - 1) / 2 + width - pivots; }
  // Each is fixed-point, with `places` limbs below the binary point and one above. The lowest three take
  // the tails of terms. It travels as 32-bit digits, which doubles can add exactly.
  Index digits() const { return 2 * (places + 1); }

  const double *tally, *arguments;
  Index pivots, width, root, range, places;
};

// mantissa * 2^exponent
struct Split {
  std::uint64_t mantissa;
  Index exponent, negative;
};

Split split(double value, Index shift) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  const auto biased = static_cast<Index>(bits >> 52 & 0x7ff);
  const std::uint64_t fraction = bits & 0xf'ffff'ffff'ffff;
  return {biased ? fraction | std::uint64_t{1} << 52 : fraction, std::max<Index>(biased, 1) - 1075 + shift,
          static_cast<Index>(bits >> 63)};
}

// Positive and negative terms go to separate sums, and each limb has room for its own carries.
class FixedSums {
 public:
  explicit FixedSums(const Layout& layout)
      : limbs_(layout.places + 2), sums_(area(layout.entries(), 2 * limbs_)) {}

  // Adds the exact 159-bit product of `weighted` and x, whose last bit is at `place` + x.exponent.
  void add(Index entry, DoubleLimb weighted, Index place, Index negative, const Split& x) {
    place += x.exponent;
    if (place < 0 || x.mantissa == 0) return;
    const DoubleLimb moved = DoubleLimb{x.mantissa} << (place & 63);
    const auto a0 = static_cast<std::uint64_t>(weighted), a1 = static_cast<std::uint64_t>(weighted >> 64);
    const auto b0 = static_cast<std::uint64_t>(moved), b1 = static_cast<std::uint64_t>(moved >> 64);
    // a1 is below 2^42 and b1 below 2^53, so the upper partial products can be added whole, 2^10 times.
    const DoubleLimb lowest = DoubleLimb{a0} * b0;
    DoubleLimb* sum = sums_.data() + (2 * entry + (negative ^ x.negative)) * limbs_ + (place >> 6);
    sum[0] += static_cast<std::uint64_t>(lowest);
    sum[1] += (lowest >> 64) + DoubleLimb{a0} * b1 + DoubleLimb{a1} * b0;
    sum[2] += DoubleLimb{a1} * b1;
  }

  // Call at least every `rows_between_carries` rows.
  static constexpr Index rows_between_carries = 256;
  void carry() {
    for (DoubleLimb* sum = sums_.begin(); sum < sums_.end(); sum += limbs_) {
      for (Index i = 0; i + 1 < limbs_; ++i) {
        sum[i + 1] += sum[i] >> 64;
        sum[i] = static_cast<std::uint64_t>(sum[i]);
      }
    }
  }

  Summary digits(const Layout& layout) const {
    Summary result(area(layout.entries(), layout.digits()), uninitialized);
    for (Index entry = 0; entry < layout.entries(); ++entry) {
      for (Index d = 0; d < layout.digits(); ++d) {
        const auto part = [&](Index sign) {
          return static_cast<double>(
              static_cast<std::uint32_t>(sums_[(2 * entry + sign) * limbs_ + d / 2] >> (d % 2 * 32)));
        };
        result[entry * layout.digits() + d] = part(0) - part(1);
      }
    }
    return result;
  }

 private:
  Index limbs_;
  Buffer<DoubleLimb> sums_;
};

BigFloat from_digits(const double* digits, const Layout& layout, Index limbs) {
  for (const double sign : {1.0, -1.0}) {
    BigFloat::Digits packed(layout.digits() / 2);
    std::int64_t carry = 0;
    for (Index d = 0; d < layout.digits(); ++d, carry >>= 32) {
      carry += std::llrint(sign * digits[d]);
      packed[d / 2] |= static_cast<std::uint64_t>(carry & 0xffff'ffff) << (d % 2 * 32);
    }
    if (carry >= 0) return {sign < 0, packed, -layout.places, limbs};
  }
  return {};
}

double root_of(const BigFloat& value, Index shift) {
  if (!value.is_positive()) return 0;
  const Index half = value.log2() >> 1;
  return std::ldexp(std::sqrt(value.to_double(-2 * half)), static_cast<int>(half + shift));
}

}  // namespace

Summary scan_wide_gram(const Rows& rows, const Request& request) {
  const Layout layout(request);
  Indices exponent(layout.width, uninitialized);
  for (Index j = 0; j < layout.width; ++j) exponent[j] = layout.exponent(j);
  const auto leaf = [&](Index begin, Index end) {
    FixedSums sums(layout);
    Buffer<Split> row(layout.width, uninitialized);
    OwnedTile tile(width_of(rows), std::min(end - begin, FixedSums::rows_between_carries));
    for (Index cursor = begin; tile.next(rows, cursor, end); sums.carry()) {
      for (Index i = 0; i < tile.height; ++i) {
        const Split weight = split(weights_of(tile)[i], 64 * layout.places - 2 * layout.root);
        if (weight.mantissa == 0) continue;
        // Memory shared with the caller may have changed since it was tallied.
        bool in_range = weights_of(tile)[i] <= layout.tally[tally::weight_max];
        for (Index j = 0; j < layout.width; ++j) {
          const double value = column_of(tile, layout.column(j))[i];
          in_range &= std::abs(value) <= layout.tally[tally::sizes + layout.column(j)];
          row[j] = split(value, -exponent[j]);
        }
        if (!in_range) throw std::runtime_error("the data changed between two passes over it");
        for (Index j = 0, entry = 0; j < layout.width; ++j) {
          const Index count = j < layout.pivots ? layout.width - j : 1;
          const DoubleLimb weighted = DoubleLimb{weight.mantissa} * row[j].mantissa;
          for (Index k = 0; weighted && k < count; ++k)
            sums.add(entry + k, weighted, weight.exponent + row[j].exponent, row[j].negative, row[j + k]);
          entry += count;
        }
      }
      check_interrupt();
    }
    return sums.digits(layout);
  };
  // Few chunks, so that the digits' sums stay exact.
  const double work = work_of(rows, 80.0 * static_cast<double>(layout.entries()));
  return reduce_chunks(
      rows.count,
      chunk_count(rows.count, std::max<Index>(16384, rows.count / 64 + 1), rows.count > 1024 ? work : 0),
      work, leaf, merge_wide_grams);
}

void merge_wide_grams(Summary& into, const Summary& other) {
  for (Index i = 0; i < into.size(); ++i) into[i] += other[i];
}

MultiprecisionSystem::MultiprecisionSystem(const RowSource& source, const Subproblem& problem,
                                           const Indices& responses, Index extra_bits)
    : p_(problem.factor.columns()),
      width_(p_ + responses.size()),
      responses_(responses),
      columns_(width_),
      exponent_(width_),
      offset_(width_),
      negligible_(responses.size()),
      system_(area(p_ + 1, width_)) {
  Request request = request_for(Pass::wide_gram, problem.whole, Matrix(1, 2 + width_));
  request.arguments[0][1] = static_cast<double>(extra_bits);
  request.arguments[0][0] = static_cast<double>(p_);
  for (Index j = 0; j < width_; ++j) {
    columns_[j] = j < p_ ? problem.column(j) : problem.whole.columns() + responses[j - p_];
    request.arguments[0][2 + j] = static_cast<double>(columns_[j]);
  }
  const Layout layout(request);
  range_ = layout.range;
  limbs_ = layout.places - 1;
  root_ = layout.root;
  root_offset_ = root_ - root_exponent(problem.whole.tally());
  for (Index j = 0; j < width_; ++j) {
    exponent_[j] = layout.exponent(j);
    offset_[j] = exponent_[j] - column_exponent(problem.whole.tally(), columns_[j]);
  }
  for (Index c = 0; c < responses.size(); ++c)
    negligible_[c] =
        rescaled(negligible_norm(problem.whole, responses[c]), static_cast<int>(-extra_bits / 2));

  const Summary sums = source.run(request);
  if (sums.size() != layout.entries() * layout.digits())
    throw std::invalid_argument("the summary does not hold wide sums");
  const double* digits = sums.data();
  for (Index i = 0; i <= p_; ++i) {
    for (Index j = i; j < width_; ++j, digits += layout.digits())
      at(i, j) = from_digits(digits, layout, limbs_);
  }
  eliminate();
}

void MultiprecisionSystem::eliminate() {
  const double cost = 50.0 * static_cast<double>(limbs_ * limbs_);
  for (Index j = 0; j < p_; ++j) {
    if (!at(j, j).is_positive() || at(j, j).log2() < -range_ - 160) throw Singular{};
    const BigFloat reciprocal = at(j, j).reciprocal();
    parallel_for(p_ - j, cost * static_cast<double>((p_ - j) * (width_ - j)), [&](Index task) {
      if (const Index i = j + 1 + task; i == p_) {
        for (Index k = p_; k < width_; ++k) at(i, k) = at(i, k) - at(j, k) * at(j, k) * reciprocal;
      } else if (!at(j, i).is_zero()) {
        const BigFloat multiplier = at(j, i) * reciprocal;
        for (Index k = i; k < width_; ++k) at(i, k) = at(i, k) - multiplier * at(j, k);
      }
    });
    at(j, j) = reciprocal;
    for (Index k = j + 1; k < width_; ++k) at(j, k) = at(j, k) * reciprocal;
  }
  parallel_for(width_ - p_, cost * static_cast<double>(p_ * p_ * (width_ - p_)), [&](Index c) {
    for (Index j = p_ - 1; j >= 0; --j) {
      for (Index k = j + 1; k < p_; ++k) at(j, p_ + c) = at(j, p_ + c) - at(j, k) * at(k, p_ + c);
    }
  });
}

double MultiprecisionSystem::over_root(const BigFloat& value, Index j, Index shift) const {
  const Index half = at(j, j).log2() >> 1;
  return value.to_double(shift + half) * root_of(at(j, j), -half);
}

void MultiprecisionSystem::write(Solution& solution, bool with_cov_factor) const {
  if (solution.low.rows() == 0) solution.low = Matrix(solution.coef.rows(), p_);
  for (Index k = p_; k < width_; ++k) {
    const Index c = responses_[k - p_];
    for (Index j = 0; j < p_; ++j) {
      const Index shift = offset_[k] - offset_[j];
      const double high = solution.coef[c][j] = at(j, k).to_double(shift);
      solution.low[c][j] =
          std::isfinite(high) ? (at(j, k) - BigFloat(high, -shift, limbs_)).to_double(shift) : 0;
    }
    const double norm = root_of(at(p_, k), offset_[k] + root_offset_);
    solution.norm[c] = norm < negligible_[k - p_] ? 0 : norm;
  }
  if (!with_cov_factor) return;

  // F = U^-1 D^-1/2. Rounding U first could lose every digit of it.
  solution.cov_factor = Matrix(p_, p_);
  parallel_for(p_, 20.0 * static_cast<double>(limbs_ * limbs_ * p_ * p_ * p_), [&](Index j) {
    std::vector<BigFloat> column(j + 1);
    column[j] = BigFloat(1, 0, limbs_);
    for (Index i = j; i >= 0; --i) {
      for (Index k = i + 1; k <= j; ++k) column[i] = column[i] - at(i, k) * column[k];
      solution.cov_factor[i][j] = over_root(column[i], j, -offset_[i] - root_offset_);
    }
  });
}

double MultiprecisionSystem::describe_row(const Tile& tile, Index i, double* basis, double& slack) const {
  const auto value = [&](Index j) {
    return BigFloat(column_of(tile, columns_[j])[i], -exponent_[j], limbs_);
  };
  const double weight = weights_of(tile)[i];
  const BigFloat weight_root(std::sqrt(weight), -root_, limbs_);
  std::vector<BigFloat> solved(p_);  // U^-T x
  BigFloat residual = value(p_), variance;
  for (Index j = 0; j < p_; ++j) {
    solved[j] = value(j);
    residual = residual - solved[j] * at(j, p_);
    for (Index k = 0; k < j; ++k) solved[j] = solved[j] - at(k, j) * solved[k];
    variance = variance + solved[j] * solved[j] * at(j, j);
    basis[j] = over_root(solved[j] * weight_root, j, 0);
  }
  const BigFloat rest = BigFloat(1, 0, limbs_) - variance * BigFloat(weight, -2 * root_, limbs_);
  const bool interpolated = !rest.is_positive() || rest.log2() < -range_ - 150;
  slack = interpolated ? 0 : rest.to_double();
  return interpolated ? 0 : residual.to_double(exponent_[p_]);
}

}  // namespace fastwls
