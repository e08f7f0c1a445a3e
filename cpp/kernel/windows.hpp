// Rolling windows at a fixed cost for each, without ever subtracting a row.
//
// Each lane takes a segment: successive windows that all hold the segment's first row, so that one shift
// suits them all. A window is some rows before that one and some after. Sums of the earlier rows are built
// backwards and those of the later ones forwards, as in van Herk's running maximum. The backward sums are
// kept only for every block of window_block windows, and filled in a block at a time.
//
// Windows that only grow have no backward sums. They start from the sums of the unit's earlier segments, and
// their shift follows the mean, as it does under decay.
//
// Under decay, weights are relative to that of a recent position, so they grow along a block. A window's sums
// are divided by the growth of its last row.
#pragma once

#include "kernel/history.hpp"
#include "kernel/lanes.hpp"
#include "kernel/window_filling.hpp"
#include "kernel/window_reader.hpp"
#include "support/threads.hpp"

namespace fastwls {
namespace {

constexpr Index layers_of(const WindowTask& task) {
  return task.filling && task.windows.halflife > 0 ? 2 : 1;
}

template <class Number>
class WindowSolver {
  using Sums = LaneSums<Number, 0>;
  static constexpr Index block = tuning::window_block;

 public:
  static constexpr Index workspace(Index p, Index layers, Index span) {
    return LaneSolver<Number, 0>::workspace(p) + 2 * History::size(p, layers) + 6 * (p + 1) +
           WindowFiller<Number, 0>::workspace(p) +
           (4 + block + ceil_div(span, block)) * layers * Sums::size(p);
  }

  WindowSolver(const WindowTask& task, const SegmentLanes& segments, double* work)
      : task_(task),
        windows_(task.windows),
        segments_(segments),
        p_(task.small.rows.columns),
        layers_(layers_of(task)),
        fades_(windows_.halflife > 0),

        reader_(task.small.rows, windows_),
        solver_(task.small, reader_, work),
        history_(solver_.end(), p_, layers_, task.small.constant),
        other_(history_.end(), p_, layers_, task.small.constant),
        first_multiples_(other_.end()),
        spare_{filler_work() + WindowFiller<Number, 0>::workspace(p_), p_} {
    for (Index l = 0; l < lanes; ++l) {
      const Segment& segment = *segments.of[l];
      unit_[l] = segment.unit, begin_[l] = reference_[l] = segment.begin;
      end_[l] = l < segments.count ? segment.end : segment.begin;
      span_ = greater(span_, end_[l] - begin_[l]);
    }
    for (Index j = 0; j <= p_; ++j) history_.multiples()[j] = Vec{};
    history_.clear();
    solver_.set_multiples(history_.multiples());
  }

  // Stores the sums of each segment's own rows, relative to its last.
  void sum() {
    // Short steps at the end leave the shift near the latest rows.
    for (Index start = 0, step; start < span_; start += step) {
      step = start > 0 && span_ - start > 2 * tuning::lane_chunk_rows ? tuning::lane_chunk_rows : block;
      prepare(start, step);
      pass_over(start, step);
    }
    if (fades_) refer_to(last_of(span_));
    for (Index l = 0; l < segments_.count; ++l) {
      double* stored = segments_.of[l]->sums;
      for (const Vec* value = history_.begin(); value < history_.end(); ++value) *stored++ = (*value)[l];
    }
  }

  // Solves the unsolved windows, and notes in each segment those that a second attempt might certify.
  void solve() {
    task_.only_grows ? recall_earlier_segments() : sum_backwards();
    for (Index start = 0; start < span_; start += block) {
      const Index count = lesser(block, span_ - start);
      prepare(start, count);
      if (is_pair<Number> && !any_unsolved(start, count)) {
        pass_over(start, count);
        continue;
      }
      find_base(start / block);
      with_kernel([&]<int P>() { solve_block<P>(start, count); });
      if (start + count < span_) history_.add(later());
    }
  }

 private:
  // Each of these has all the layers. The sums of the rows that all the block's windows hold; of the block's
  // own rows so far; of the earlier rows that each of its windows adds; and, for each block, of the rows
  // before the segment that all its windows hold.
  Sums base() const { return spare_ + layers_; }
  Sums later() const { return spare_ + 2 * layers_; }
  Sums chunk() const { return spare_ + 3 * layers_; }
  Sums earlier(Index i) const { return spare_ + (4 + i) * layers_; }
  Sums checkpoint(Index number) const { return earlier(block + number); }

  // Each of these has a vector for every column. The excess of the base's layers, and then of a window's.
  Vec* spare_multiples() const { return first_multiples_ + (p_ + 1); }
  Vec* excess(Index k) const { return first_multiples_ + (2 + k) * (p_ + 1); }
  Vec* filler_work() const { return excess(4); }

  template <class Body>
  FASTWLS_INLINE void with_kernel(const Body& body) const {
    if constexpr (is_pair<Number>) {
      body.template operator()<0>();
    } else {
      with_columns(p_, body);
    }
  }

  // The last of each segment's first `count` positions, and the start of the window that ends there.
  Positions last_of(Index count) const {
    return positions([&](Index l) { return greater(begin_[l], lesser(end_[l], begin_[l] + count) - 1); });
  }
  Positions start_of_last(Index count) const {
    const Positions last = last_of(count);
    return positions([&](Index l) { return start_of(windows_, unit_[l], last[l]); });
  }
  Positions after(Index count) const {
    return positions([&](Index l) { return begin_[l] + count; });
  }

  // The member whose window ends at this row of the lane, or -1 if it needs no solving.
  FASTWLS_INLINE Index member_at(Index lane, Index row) const {
    if (begin_[lane] + row >= end_[lane]) return -1;
    const Index member = row_at(windows_, begin_[lane] + row);
    return !is_pair<Number> || task_.small.results.rank[member] == unsolved ? member : -1;
  }

  bool any_unsolved(Index start, Index count) const {
    for (Index i = 0; i < lanes * count; ++i) {
      if (member_at(i % lanes, start + i / lanes) >= 0) return true;
    }
    return false;
  }

  void read(Index count) {
    solver_.read(0, count);
    if (fades_) reader_.fade(solver_.tile(), reference_);
  }

  FASTWLS_INLINE Vec& weight_of(Index row) const { return vector_column(solver_.tile(), p_ + 1)[row]; }

  void clear(const Sums& sums) const {
    for (Index k = 0; k < layers_; ++k) (sums + k).clear();
  }

  // Adds positions [from, to) to a history that has the solver's shift.
  void add_range(const History& history, const Positions& from, const Positions& to) {
    Index longest = 0;
    for (Index l = 0; l < lanes; ++l) longest = greater(longest, to[l] - from[l]);
    for (Index start = 0; start < longest; start += tuning::lane_tile_rows) {
      if (p_ > tuning::most_window_columns) check_interrupt();
      const Index count = lesser(tuning::lane_tile_rows, longest - start);
      if (start % tuning::lane_chunk_rows == 0) clear(chunk());
      reader_.aim(positions([&](Index l) { return from[l] + start; }), from, to);
      read(count);
      for (Index k = 0; k < layers_; ++k) {
        for (Index i = 0; k > 0 && i < count; ++i) weight_of(i) *= reader_.growth[i];
        with_kernel([&]<int P>() { add_tile<P>(chunk() + k); });
      }
      if (start + count == longest || (start + count) % tuning::lane_chunk_rows == 0) history.add(chunk());
    }
  }

  template <int P>
  [[gnu::noinline]] void add_tile(const Sums& sums) const {
    LaneSolver<Number, P>(solver_).add_tile({sums.data, p_}, 0);
  }

  void pass_over(Index start, Index count) {
    add_range(history_, after(start),
              positions([&](Index l) { return lesser(end_[l], begin_[l] + start + count); }));
  }

  void refer_to(const Positions& reference) {
    history_.fade(growth_between(windows_, reference, reference_));
    reference_ = reference;
  }

  // Brings the shift and the reference up to date for these rows. Each new reference rounds the weights, so
  // it is taken only every few half-lives.
  void prepare(Index start, Index count) {
    if (!task_.only_grows && !fades_) return;
    Mask may_move = ~Mask{};
    if (!task_.only_grows) {
      const Positions last = last_of(start);
      for (Index l = 0; l < lanes; ++l)
        may_move[l] = -(halflives_between(windows_, begin_[l], last[l]) > tuning::reference_halflives);
    }
    history_.follow(may_move, spare_multiples());
    if (const Mask is_empty = history_.is_empty(); task_.only_grows && any(is_empty)) {
      reader_.aim(after(start), begin_, end_);
      solver_.read(0, lesser(count, block));
      solver_.choose_shift();
      for (Index j = 0; task_.small.constant >= 0 && j <= p_; ++j)
        history_.multiples()[j] = is_empty ? solver_.multiples()[j] : history_.multiples()[j];
    }
    solver_.set_multiples(history_.multiples());
    if (!fades_) return;
    Positions reference = last_of(start + count);
    bool is_new = false;
    for (Index l = 0; l < lanes; ++l) {
      const bool is_due = time_between(windows_, reference_[l], reference[l]) >
                          tuning::reference_halflives * windows_.halflife;
      reference[l] = is_due ? reference[l] : reference_[l];
      is_new |= is_due;
    }
    if (is_new) refer_to(reference);
  }

  // From the latest backwards, so that each moves once, to the shift of the latest rows.
  void recall_earlier_segments() {
    for (Index back = 1;; ++back) {
      Positions last = begin_;
      Mask is_forgotten{};
      Vec forgotten_rows{};
      bool any_left = false;
      other_.clear(), other_.set_multiples(history_.multiples());
      for (Index l = 0; l < segments_.count; ++l) {
        if (back > segments_.of[l]->earlier_segments) continue;
        const Segment& segment = segments_.of[l][-back];
        any_left = true;
        is_forgotten[l] =
            -(fades_ && halflives_between(windows_, segment.end - 1, begin_[l]) > tuning::summed_halflives);
        if (is_forgotten[l]) {
          forgotten_rows[l] = segment.sums[0];  // the count comes first
          continue;
        }
        last[l] = segment.end - 1;
        const double* stored = segment.sums;
        for (Vec* value = other_.begin(); value < other_.end(); ++value) (*value)[l] = *stored++;
      }
      if (!any_left) return;
      if (fades_) other_.fade(growth_between(windows_, begin_, last));
      const Mask is_empty = history_.is_empty();
      for (Index j = 0; j <= p_; ++j)
        history_.multiples()[j] = is_empty ? other_.multiples()[j] : history_.multiples()[j];
      history_.absorb(other_);
      history_.layer(0).weights().count += forgotten_rows;
    }
  }

  // Chooses the shift among the rows that all the windows hold, and fills in the checkpoints.
  void sum_backwards() {
    Positions to = after(1), from = start_of_last(span_);
    Index anchors = 1;
    for (Index l = 0; l < lanes; ++l) anchors = greater(anchors, to[l] - from[l]);
    anchors = lesser(anchors, tuning::window_anchor_rows);
    reader_.aim(after(1 - anchors), from, to);
    solver_.read(0, anchors);
    solver_.choose_shift();
    history_.set_multiples(solver_.multiples());
    for (Index j = 0; j <= p_; ++j) first_multiples_[j] = solver_.multiples()[j];

    to = begin_;
    for (Index number = (span_ - 1) / block; number >= 0; --number, to = from) {
      from = start_of_last((number + 1) * block);
      add_range(history_, from, to);
      for (Index k = 0; k < layers_; ++k) (checkpoint(number) + k).set_to_sum(history_.layer(k));
    }
    history_.clear();
  }

  void find_base(Index number) {
    if (!task_.only_grows && !fades_) return base().set_to_sum(checkpoint(number), history_.layer(0));
    const History& all = task_.only_grows ? history_ : with_checkpoint(number);
    for (Index k = 0; k < layers_; ++k) {
      (base() + k).set_to_sum(all.layer(k));
      all.find_excess(k, excess(k));
    }
  }

  const History& with_checkpoint(Index number) {
    other_.clear(), other_.set_multiples(first_multiples_);
    other_.add(checkpoint(number));
    other_.fade(growth_between(windows_, reference_, begin_));
    other_.move_to(history_.multiples());
    other_.absorb(history_);
    return other_;
  }

  // Interleaved units defeat the processor's own prefetcher, both in the rows and in the results.
  FASTWLS_INLINE void touch(Index row) const {
    const Rows& rows = task_.small.rows;
    const Results& results = task_.small.results;
    const Index last_column = (p_ - rows.intercept - 1) * rows.x.column_stride;
    for (Index l = 0; l < lanes; ++l) {
      const Index at = windows_.order[lesser(begin_[l] + row, windows_.count - 1)];
      const char* x = rows.x.data + at * rows.x.row_stride;
      __builtin_prefetch(x), __builtin_prefetch(x + last_column);
      __builtin_prefetch(rows.y.data + at * rows.y.row_stride);
      __builtin_prefetch(rows.weights.data + at * rows.weights.row_stride);
      __builtin_prefetch(results.coef + at * p_), __builtin_prefetch(results.coef + at * p_ + p_ - 1);
      __builtin_prefetch(results.rank + at), __builtin_prefetch(results.nobs + at);
    }
  }

  // sums := before + a row of the tile. Leaves the row's weight as it was.
  template <int P>
  FASTWLS_INLINE void add_row(const LaneSolver<Number, P>& solver, const Sums& sums, const Sums& before,
                              Index row) const {
    const Vec weight = weight_of(row);
    for (Index k = 0; k < layers_; ++k) {
      if (k > 0) weight_of(row) *= reader_.growth[row];
      solver.add_row({(sums + k).data, p_}, {(before + k).data, p_}, row);
      if (k > 0) weight_of(row) = weight;
    }
  }

  // sums := before + the tile's rows [first, last), of which there is at least one.
  template <int P>
  [[gnu::noinline]] void add_rows(const Sums& sums, const Sums& before, Index first, Index last) const {
    const LaneSolver<Number, P> solver(solver_);
    for (Index row = first; row < last; ++row) add_row(solver, sums, row > first ? sums : before, row);
  }

  // Makes earlier_[i] the sums of the rows that window i of the block holds, and its last window does not.
  // Returns the most additions that lie one after another behind them.
  template <int P>
  Index sum_earlier(Index start, Index count) {
    clear(earlier(count - 1));
    earlier_[count - 1] = earlier(count - 1).data;
    if (windows_.starts) return sum_irregular(start, count);
    const Positions from = start_of_last(start + 1), to = start_of_last(start + count);
    bool has_earlier = false;
    for (Index l = 0; l < lanes; ++l) has_earlier |= from[l] < to[l];
    reader_.aim(after(start + 1 - windows_.length), from, to);
    if (has_earlier) read(count - 1);
    const LaneSolver<Number, P> solver(solver_);
    for (Index i = count - 2; i >= 0; --i) {
      if (has_earlier) add_row(solver, earlier(i), earlier(i + 1), i);
      earlier_[i] = earlier(has_earlier ? i : count - 1).data;
    }
    return count;
  }

  // Between two windows of a duration any number of rows may leave. A tile takes those of several windows.
  Index sum_irregular(Index start, Index count) {
    Positions starts[block], list[tuning::lane_tile_rows], added{};
    Index leaving[block], chunked = 0;
    for (Index i = 0; i < count; ++i) starts[i] = start_of_last(start + i + 1);
    for (Index i = 0; i + 1 < count; ++i) {
      leaving[i] = 0;
      for (Index l = 0; l < lanes; ++l) leaving[i] = greater(leaving[i], starts[i + 1][l] - starts[i][l]);
    }
    for (Index i = count - 2; i >= 0;) {
      if (leaving[i] > tuning::most_listed_rows) {
        other_.clear();
        add_range(other_, starts[i], starts[i + 1]);
        for (Index k = 0; k < layers_; ++k)
          (earlier(i) + k).set_to_sum(Sums{earlier_[i + 1], p_} + k, other_.layer(k));
        earlier_[i] = earlier(i).data, chunked = tuning::lane_additions;
        for (Index l = 0; l < lanes; ++l) ++added[l];
        --i;
        continue;
      }
      Index listed = 0, next = i;
      for (; next >= 0 && leaving[next] <= lesser(tuning::most_listed_rows, tuning::lane_tile_rows - listed);
           --next) {
        for (Index k = 0; k < leaving[next]; ++k, ++listed) {
          for (Index l = 0; l < lanes; ++l)
            list[listed][l] =
                starts[next][l] + k < starts[next + 1][l] ? starts[next][l] + k : ~starts[next][l];
        }
      }
      for (Index l = 0; l < lanes; ++l) added[l] += starts[i + 1][l] - starts[next + 1][l];
      reader_.aim(list);
      if (listed > 0) read(listed);
      for (Index row = 0; i > next; row += leaving[i--]) {
        earlier_[i] = leaving[i] > 0 ? earlier(i).data : earlier_[i + 1];
        if (leaving[i] > 0)
          with_kernel(
              [&]<int P>() { add_rows<P>(earlier(i), {earlier_[i + 1], p_}, row, row + leaving[i]); });
      }
    }
    Index most = 0;
    for (Index l = 0; l < lanes; ++l) most = greater(most, added[l]);
    return chunked + most;
  }

  template <int P>
  [[gnu::noinline]] void solve_block(Index start, Index count) {
    using Own = LaneSums<Number, P>;
    const LaneSolver<Number, P> solver(solver_);
    const Index additions = task_.only_grows ? 0 : sum_earlier<P>(start, count);
    const double backward_error =
        solver.backward_error(task_.longest, greater(tuning::lane_additions, additions + 3) +
                                                 (fades_ ? tuning::fading_additions : 0));
    const bool is_penalised = is_given(task_.small.penalty) && task_.small.results.detail >= Detail::norms;
    const Own plain{spare_.data, p_}, squared = plain + (layers_ - 1);
    const Vec* const own_excess = fades_ ? excess(2) : task_.only_grows ? excess(0) : nullptr;
    const DataSums<Number> data{plain.gram(),   squared.gram(),
                                backward_error, layers_ > 1 ? excess(3) : own_excess,
                                task_.filling,  filler_work()};

    reader_.aim(after(start), begin_, end_);
    read(count);
    clear(later());
    for (Index i = 0; i < count; ++i) {
      if (P == 0 && p_ > tuning::most_window_columns) check_interrupt();
      add_row(solver, later(), later(), i);
      if (windows_.order) touch(start + i + block);
      Index member[lanes];
      bool is_wanted = false;
      for (Index lane = 0; lane < lanes; ++lane)
        is_wanted |= (member[lane] = member_at(lane, start + i)) >= 0;
      if (!is_wanted) continue;

      // NaN leaves a window unsolved.
      Vec factor = broadcast(1);
      if (fades_)
        factor =
            reader_.growth[i] > tuning::least_growth ? 1 / reader_.growth[i] : broadcast(__builtin_nan(""));

      for (Index k = 0; k < layers_; ++k) {
        const Own sums = k > 0 ? squared : solver.part(), own{(later() + k).data, p_},
                  common{(base() + k).data, p_};
        task_.only_grows ? sums.set_to_sum(own, common)
                         : sums.set_to_sum(Own{earlier_[i], p_} + k, own, common);
        if (!fades_) continue;
        const Vec own_factor = k > 0 ? factor * factor : factor;
        sums.scale(own_factor);
        raise_to(sums.weights().weight_min, broadcast(tuning::least_faded_weight));
        for (Index j = 0; j < sums.width(); ++j) excess(2 + k)[j] = excess(k)[j] * own_factor;
      }
      if (is_penalised) plain.set_to_sum(solver.part());
      const Index* const unfaded_rank = is_pair<Number> ? task_.unfaded_rank : nullptr;
      if (unfaded_rank) solver.part().weights().weight_min = solver.part().weights().weight_max;
      const bool any_left = solver.finish(
          backward_error, weight_of(i) * factor,
          is_pair<Number> ? Path::windows_double_double : Path::windows, member,
          [&](SmallCholesky<Number, P>& steps) {
            if (unfaded_rank) {
              const Vec rank = in_lanes<Vec>(
                  [&](Index l) { return static_cast<double>(unfaded_rank[greater(0, member[l])]); });
              steps.certified &= (steps.rank() == rank) & ~steps.has_faint_column();
            }
            if (is_penalised || task_.filling) WindowFiller<Number, P>::complete(steps, data, member);
          },
          own_excess);
      for (Index lane = 0; any_left && lane < lanes; ++lane) {
        if (member[lane] >= 0)
          ++segments_.of[lane]->left, segments_.of[lane]->last_left = begin_[lane] + start + i;
      }
    }
  }

  const WindowTask& task_;
  const Windows& windows_;
  const SegmentLanes& segments_;
  const Index p_, layers_;
  const bool fades_;
  WindowReader reader_;
  const LaneSolver<Number, 0> solver_;
  // These lie one after another in the workspace. The first has the rows from the segment's first up to the
  // block, or from the unit's first if windows only grow.
  const History history_, other_;
  Vec* const first_multiples_;  // the checkpoints' shift
  const Sums spare_;
  Vec* earlier_[block];
  Positions unit_, begin_, end_, reference_;
  Index span_ = 0;
};

Index lane_workspace(Index p) { return lanes * LaneSolver<Pair, 0>::workspace(p); }

Index window_workspace(const WindowTask& task, Index span) {
  const Index p = task.small.rows.columns, layers = layers_of(task),
              checkpointed = task.only_grows ? 0 : span;
  return lanes * (task.in_pairs ? WindowSolver<Pair>::workspace(p, layers, checkpointed)
                                : WindowSolver<Vec>::workspace(p, layers, checkpointed));
}

Index segment_sums_size(const WindowTask& task) {
  return History::size(task.small.rows.columns, layers_of(task));
}

void sum_segments(const WindowTask& task, const SegmentLanes& segments, double* work) {
  task.in_pairs ? WindowSolver<Pair>(task, segments, work).sum()
                : WindowSolver<Vec>(task, segments, work).sum();
}

void solve_windows(const WindowTask& task, const SegmentLanes& segments, double* work) {
  task.in_pairs ? WindowSolver<Pair>(task, segments, work).solve()
                : WindowSolver<Vec>(task, segments, work).solve();
}

}  // namespace
}  // namespace fastwls
