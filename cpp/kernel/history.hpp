// Compensated sums of a long run of rows, which can fade and change their shift.
//
// A change of shift is exact, but the errors already made stay in proportion to the lengths that the columns
// had when each row was summed. With A a column's squared length under those shifts, and C that of their
// distance from the present one, its errors are those of a column of length sqrt(A) + sqrt(C).
#pragma once

#include "kernel/lane_sums.hpp"

namespace fastwls {
namespace {

// A view of size(p, layers) vectors. Layer 0 has the weights D W, and layer 1, if there is one, D^2 W.
class History {
 public:
  using Total = LaneSums<Pair, 0>;

  // For each column: A less its squared length; the weighted sum of the shifts' distances; and C.
  static constexpr Index moments = 3;

  static constexpr Index size(Index p, Index layers) {
    return layers * (Total::size(p) + moments * (p + 1)) + p + 1;
  }

  History(Vec* data, Index columns, Index layers, Index constant)
      : first_{data, columns}, layers_(layers), constant_(constant) {}

  Vec* begin() const { return first_.data; }
  Vec* end() const { return multiples() + width(); }
  Total layer(Index k) const { return first_ + k; }
  Vec* multiples() const { return drift(layers_, 0); }
  Mask is_empty() const { return first_.weights().count == 0; }

  // Keeps the shift.
  void clear() const {
    for (Index k = 0; k < layers_; ++k) layer(k).clear();
    for (Index i = 0; i < layers_ * moments * width(); ++i) drift(0, 0)[i] = Vec{};
  }

  void set_multiples(const Vec* values) const {
    for (Index j = 0; j < width(); ++j) multiples()[j] = values[j];
  }

  // `parts` has the same layers and shift.
  template <class Sums>
  FASTWLS_INLINE void add(const Sums& parts) const {
    for (Index k = 0; k < layers_; ++k) layer(k).set_to_sum(layer(k), parts + k), layer(k).settle();
  }

  // Leaves `other` under this shift.
  void absorb(const History& other) const {
    other.move_to(multiples());
    add(other.first_);
    for (Index i = 0; i < layers_ * moments * width(); ++i) drift(0, 0)[i] += other.drift(0, 0)[i];
  }

  void fade(Vec factor) const {
    for (Index k = 0; k < layers_; ++k, factor *= factor) {
      layer(k).scale(factor);
      for (Index i = 0; i < moments * width(); ++i) drift(k, 0)[i] *= factor;
    }
  }

  void move_to(const Vec* target) const {
    for (Index j = 0; constant_ >= 0 && j < width(); ++j) {
      if (!any(target[j] != multiples()[j])) continue;
      Pair step;
      two_sum(multiples()[j], -target[j], step.high, step.low);
      multiples()[j] = target[j];
      for (Index k = 0; k < layers_; ++k) add_constant(k, j, step);
    }
  }

  // In the lanes that `may_move`, shifts each column that has drifted to its mean. `target` is scratch.
  void follow(Mask may_move, Vec* target) const {
    if (constant_ < 0) return;
    const Vec weight = rounded(along(0, constant_)), reciprocal = 1 / weight;
    Mask any_moves{};
    for (Index j = 0; j < width(); ++j) {
      const Vec sum = rounded(along(0, j)), mean = sum * reciprocal;
      const Mask moves = j == constant_
                             ? Mask{}
                             : may_move & (weight > 0) & (mean * sum > tuning::drifted_share * length2(0, j));
      target[j] = moves ? multiples()[j] + mean : multiples()[j];
      any_moves |= moves;
    }
    if (any(any_moves)) move_to(target);
  }

  // What each column's squared length must gain, for the errors of a layer to be in proportion to it.
  void find_excess(Index k, Vec* excess) const {
    for (Index j = 0; j < width(); ++j) {
      const Vec gain = drift(k, j)[0], distance2 = magnitude(drift(k, j)[2]);
      excess[j] =
          larger(Vec{}, gain + distance2 + 2 * root(magnitude(length2(k, j) + gain)) * root(distance2));
    }
  }

 private:
  Index width() const { return first_.width(); }
  Vec* drift(Index k, Index j) const { return (first_ + layers_).data + (k * width() + j) * moments; }
  Vec length2(Index k, Index j) const { return rounded(layer(k).gram()[j][j]); }
  // The product of column j with the constant.
  Pair& along(Index k, Index j) const { return layer(k).gram()[lesser(j, constant_)][greater(j, constant_)]; }

  // Column j gains `step` times the constant.
  void add_constant(Index k, Index j, const Pair& step) const {
    const Packed<Pair> gram = layer(k).gram();
    const Pair before = along(k, j);
    const Vec old_length2 = length2(k, j), moved = step.high * length2(k, constant_);
    for (Index i = 0; i < width(); ++i) {
      Pair& entry = gram[lesser(i, j)][greater(i, j)];
      if (i != j) entry = settled(multiply_add(step, along(k, i), entry));
    }
    gram[j][j] = settled(multiply_add(step, settled(before + along(k, j)), gram[j][j]));
    Vec* const moment = drift(k, j);
    moment[0] += old_length2 - length2(k, j);
    moment[2] += step.high * (2 * moment[1] + moved);
    moment[1] += moved;
  }

  const Total first_;
  const Index layers_, constant_;
};

}  // namespace
}  // namespace fastwls
