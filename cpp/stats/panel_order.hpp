// How the rows of a panel lie: the cells of two clusterings, the order of times, and each unit's series.
#pragma once

#include <vector>

#include "stats/labels.hpp"
#include "support/buffer.hpp"

namespace fastwls {

// The cells of an intersection that hold several rows. In most panels none does.
struct SharedCells {
  SharedCells(const CompactLabels& first, const CompactLabels& second, Index rows);

  Index count = 0;
  std::vector<Index> codes;  // each row's cell, or -1 if it is alone there. May be empty if `count` is zero
};

// As CompactLabels, but the numbers keep the order of the times. Some may go unused.
class OrderedTimes {
 public:
  OrderedTimes(const Index* times, Index rows);
  OrderedTimes(const OrderedTimes&) = delete;

  const Index* codes;
  Index count;

 private:
  CompactLabels labels_;
  std::vector<Index> ranks_;
};

// The present rows, unit after unit, and within each in the order of time.
class UnitSeries {
 public:
  // `times` may be null, which keeps each unit's rows in their order.
  UnitSeries(const Rows& rows, const Index* units, const Index* times);

  // The first start of a unit at or after this position, or else the end.
  Index next_start(Index position) const { return *std::ranges::lower_bound(starts, position); }

  Indices order;              // the row at each position
  Indices periods;            // the period at each position; empty without times
  std::vector<Index> starts;  // the first position of each unit, and then the end
  Index period_count = 0;
  Index repeated_row = -1;  // one whose unit has another row in its period
};

}  // namespace fastwls
