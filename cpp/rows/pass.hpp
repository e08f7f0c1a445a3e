// A pass over the rows that can run on each part of them separately, even in another process.
#pragma once

#include "support/buffer.hpp"

namespace fastwls {

// What a pass leaves of some rows. Only the pass knows its layout.
using Summary = Buffer<double, 160>;

class Pass {
 public:
  // The shape of the rows that it is for.
  Index columns, responses;

  Pass(Index column_count, Index response_count) : columns(column_count), responses(response_count) {}
  virtual ~Pass() = default;

  virtual Summary scan(const Rows& rows) const = 0;
  // Makes `into` the summary of both sets of rows. The two have the same size.
  virtual void merge(Summary& into, const Summary& other) const = 0;
};

}  // namespace fastwls
