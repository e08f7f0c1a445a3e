#include "accuracy/exact_gram.hpp"

#include <bit>

#include "rows/tiles.hpp"

namespace fastwls {
namespace {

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
  explicit FixedSums(const ExactGramPass& pass)
      : limbs_(pass.places() + 2), sums_(area(pass.entries(), 2 * limbs_)) {}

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

  Summary digits(const ExactGramPass& pass) const {
    const Index digits = pass.digits();
    Summary result(pass.summary_size(), uninitialized);
    for (Index entry = 0; entry < pass.entries(); ++entry) {
      for (Index d = 0; d < digits; ++d) {
        const auto part = [&](Index sign) {
          return static_cast<double>(
              static_cast<std::uint32_t>(sums_[(2 * entry + sign) * limbs_ + d / 2] >> (d % 2 * 32)));
        };
        result[entry * digits + d] = part(0) - part(1);
      }
    }
    return result;
  }

 private:
  Index limbs_;
  Buffer<DoubleLimb> sums_;
};

}  // namespace

Summary ExactGramPass::scan(const Rows& rows) const {
  const Index width = chosen.size(), weight_exponent = 64 * places() - 2 * root();
  Indices exponents(width, uninitialized);
  for (Index j = 0; j < width; ++j) exponents[j] = exponent(j);
  const auto leaf = [&](Index begin, Index end) {
    FixedSums sums(*this);
    Buffer<Split> row(width, uninitialized);
    OwnedTile tile(width_of(rows), std::min(end - begin, FixedSums::rows_between_carries));
    for (Index cursor = begin; tile.next(rows, cursor, end); sums.carry()) {
      for (Index i = 0; i < tile.height; ++i) {
        const Split weight = split(weights_of(tile)[i], weight_exponent);
        if (weight.mantissa == 0) continue;
        // Memory shared with the caller may have changed since the first pass.
        bool in_range = weights_of(tile)[i] <= statistics.weight_max;
        for (Index j = 0; j < width; ++j) {
          const double value = column_of(tile, chosen[j])[i];
          in_range &= std::abs(value) <= statistics.sizes[chosen[j]];
          row[j] = split(value, -exponents[j]);
        }
        if (!in_range) throw std::runtime_error("the data changed between two passes over it");
        for (Index j = 0, entry = 0; j < width; ++j) {
          const Index count = j < pivots ? width - j : 1;
          const DoubleLimb weighted = DoubleLimb{weight.mantissa} * row[j].mantissa;
          for (Index k = 0; weighted && k < count; ++k)
            sums.add(entry + k, weighted, weight.exponent + row[j].exponent, row[j].negative, row[j + k]);
          entry += count;
        }
      }
      check_interrupt();
    }
    return sums.digits(*this);
  };
  // Few chunks, so that the digits' sums stay exact.
  const double work = work_of(rows, tuning::work_per_exact_product * static_cast<double>(entries()));
  return reduce_chunks(
      rows.count,
      chunk_count(rows.count, std::max(tuning::exact_chunk_rows, rows.count / tuning::most_tasks + 1),
                  rows.count > tuning::exact_unsplit_rows ? work : 0),
      work, leaf, [&](Summary& into, const Summary& other) { merge(into, other); });
}

void ExactGramPass::merge(Summary& into, const Summary& other) const {
  for (Index i = 0; i < into.size(); ++i) into[i] += other[i];
}

BigFloat ExactGramPass::entry(const Summary& sums, Index index) const {
  const Index count = digits();
  // The digits have either sign. Carrying ends below zero if the sum does, and then its negation is packed.
  for (const double sign : {1.0, -1.0}) {
    BigFloat::Digits packed(count / 2);
    std::int64_t carry = 0;
    for (Index d = 0; d < count; ++d, carry >>= 32) {
      carry += std::llrint(sign * sums[index * count + d]);
      packed[d / 2] |= static_cast<std::uint64_t>(carry & 0xffff'ffff) << (d % 2 * 32);
    }
    if (carry >= 0) return {sign < 0, packed, -places(), limbs()};
  }
  return {};
}

}  // namespace fastwls
