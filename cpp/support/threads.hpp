// The worker pool, and the way a long call is stopped.
#pragma once

#include "support/view.hpp"
#include "tuning.hpp"

namespace fastwls {

// The processors that this process may use.
int available_processors();

// Names the function that gives the most threads a call may use, the caller's included. By default that is
// available_processors.
void set_thread_limit(int (*limit)());

// While one lives, check_interrupt() on this thread calls `poll` every few milliseconds. `poll` stops
// the call by throwing.
class InterruptScope {
 public:
  explicit InterruptScope(void (*poll)());
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;

 private:
  void (*outer_)();
};

// Throws if the call was interrupted, or if another task of the same parallel_for has thrown.
void check_interrupt();

void run_on_pool(Index tasks, double work, void (*run)(const void*, Index), const void* context);

// Calls task(i) for every i in [0, tasks), in any order, and rethrows the first exception. The caller
// works too, and works alone if the pool is busy or no thread can be started. Tasks must not call BLAS.
template <class Task>
void parallel_for(Index tasks, double work, const Task& task) {
  if (tasks == 1) return task(0);
  run_on_pool(
      tasks, work, [](const void* context, Index i) { (*static_cast<const Task*>(context))(i); }, &task);
}

}  // namespace fastwls
