// The exact rank of the dummies, found in whole numbers modulo a prime, with no tolerance and no weights.
#pragma once

#include "stats/absorb_panel.hpp"

namespace fastwls {

inline constexpr std::uint64_t signature_modulus = (std::uint64_t{1} << 61) - 1;

struct EffectRank {
  // A largest set of levels whose dummies are independent of each other and of the units'. The effects of the
  // rest are set to zero. Where there is a choice those are firmly tied, which keeps the system well
  // conditioned.
  Indices independent;
  // A random null vector, with an entry for each level. The data determine a sum of effects just if its
  // levels' signatures add up to those of some row of its unit, but for a chance of 2^-61.
  Buffer<std::uint64_t> signatures;
};

EffectRank find_rank(const Panel& panel);

}  // namespace fastwls
