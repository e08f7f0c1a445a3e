#include "support/threads.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <utility>

#ifndef _WIN32
#include <pthread.h>
#include <sched.h>
#endif

namespace fastwls {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Waking a sleeping thread takes as long as a mid-sized solve, so a worker stays awake across the gaps
// of a hot loop. It then sleeps, and soon exits, so that an idle process holds none of our threads.
constexpr auto spin_time = 100us;
constexpr auto idle_time = 200ms;
constexpr auto poll_interval = 20ms;

struct Cancelled {};

struct Job {
  void (*run)(const void*, Index);
  const void* context;
  Index tasks;
  int seats;  // for workers; guarded by the pool's mutex
  std::atomic<Index> next{0};
  std::atomic<int> helpers{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  template <class Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

struct ThreadState {
  void (*poll)() = nullptr;
  Clock::time_point next_poll{};
  Job* job = nullptr;
};

thread_local ThreadState this_thread;
int (*thread_limit)() = available_processors;

// Tasks are handed out one at a time, since BLAS's idle threads may be spinning on a worker's core.
void drain(Job& job) {
  this_thread.job = &job;
  job.attempt([&] {
    for (Index i; (i = job.next++) < job.tasks;) {
      check_interrupt();
      job.run(job.context, i);
    }
  });
  this_thread.job = nullptr;
}

class Pool {
 public:
  // Returns false if another job has the pool.
  bool offer(Job& job) {
    {
      std::lock_guard lock(mutex_);
      if (job_) return false;
      job_ = &job;
      try {
        for (; workers_ < job.seats; ++workers_) std::thread(&Pool::work, this, generation_.load()).detach();
      } catch (const std::exception&) {
        // Out of threads or memory: the tasks fall to those already running.
      }
      ++generation_;
    }
    wake_.notify_all();
    return true;
  }

  void withdraw() {
    std::lock_guard lock(mutex_);
    job_ = nullptr;
  }

 private:
  void work(unsigned seen) {
    for (bool helped = true;;) {
      const auto deadline = Clock::now() + spin_time;
      while (helped && generation_ == seen && Clock::now() < deadline) std::this_thread::yield();
      std::unique_lock lock(mutex_, std::defer_lock);
      while (!lock.try_lock()) std::this_thread::yield();  // held briefly; blocking would mean sleeping
      if (!wake_.wait_for(lock, idle_time, [&] { return generation_ != seen; })) {
        --workers_;
        return;
      }
      seen = generation_;
      helped = !job_ || job_->seats > 0;
      if (!job_ || !helped) continue;
      Job& job = *job_;
      --job.seats;
      ++job.helpers;
      lock.unlock();
      drain(job);
      --job.helpers;
    }
  }

  std::mutex mutex_;
  std::condition_variable wake_;
  std::atomic<unsigned> generation_{0};
  Job* job_ = nullptr;
  int workers_ = 0;
};

// Never destroyed: workers may outlive static destructors. A forked child has none of the workers and
// may inherit a held mutex, so it starts afresh in the same storage.
Pool& pool() {
  static Pool* const instance = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });
#endif
    return new Pool;
  }();
  return *instance;
}

}  // namespace

int available_processors() {
#ifdef __linux__
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1u, std::thread::hardware_concurrency()));
}

void set_thread_limit(int (*limit)()) { thread_limit = limit; }

InterruptScope::InterruptScope(void (*poll)()) : outer_(std::exchange(this_thread.poll, poll)) {
  this_thread.next_poll = {};
}

InterruptScope::~InterruptScope() { this_thread.poll = outer_; }

void check_interrupt() {
  ThreadState& state = this_thread;
  if (state.job && state.job->failed) throw Cancelled{};
  if (!state.poll) return;
  const auto now = Clock::now();
  if (now < state.next_poll) return;
  if (state.next_poll != Clock::time_point{}) state.poll();  // the first check only starts the clock
  state.next_poll = Clock::now() + poll_interval;
}

void run_on_pool(Index tasks, double work, void (*run)(const void*, Index), const void* context) {
  const double useful = this_thread.job ? 1 : std::min<double>(tasks, work / tuning::work_per_thread);
  Job job{run, context, tasks,
          useful < 2 ? 0 : static_cast<int>(std::min<double>(useful, thread_limit())) - 1};
  if (job.seats <= 0 || !pool().offer(job)) {
    for (Index i = 0; i < tasks; ++i) {
      check_interrupt();
      run(context, i);
    }
    return;
  }
  drain(job);
  pool().withdraw();
  while (job.helpers > 0) {
    if (!job.failed) job.attempt(check_interrupt);
    std::this_thread::yield();
  }
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace fastwls
