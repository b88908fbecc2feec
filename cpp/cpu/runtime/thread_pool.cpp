#include "cpu/runtime/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "cpu/runtime/buffer.hpp"
#include "platform/compiler.hpp"
#include "platform/system.hpp"

#ifdef WOODLOT_THREAD_MODEL
#include "thread_model.hpp"
#endif

namespace woodlot {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct Cancelled {};

// Waking a thread takes longer than most steps of a tree, so a thread first waits awake. It yields
// meanwhile, so that another fit on the same cores loses little.
template <class Condition>
bool spin_until(Condition condition) {
  for (int turn = 0; turn < 300; ++turn) {
    for (int i = 0; i < 24; ++i) {
      if (condition()) return true;
      spin_pause();
    }
    if (turn >= 4) std::this_thread::yield();
  }
  return false;
}

class Team;
thread_local Team* t_serving = nullptr;
thread_local bool t_is_worker = false;

class Team : public ThreadState {
 public:
  ~Team() override {
    {
      std::lock_guard lock(mutex_);
      closing_ = true;
    }
    work_posted_.notify_all();
    for (std::thread& worker : workers_) worker.join();
  }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  void run(size_t n_tasks, int n_threads, detail::TaskFunction function, void* context) {
    hire(n_threads - 1);
    function_ = function;
    context_ = context;
    n_tasks_ = n_tasks;
    failed_ = false;
    unfinished_ = n_tasks;
    open_ = uint64_t(n_threads) << kTaskBits | n_tasks;
    if (sleepers_ > 0) {
      std::lock_guard lock(mutex_);
      work_posted_.notify_all();
    }
    t_serving = this;
    take_tasks(0);
    await_workers();
    t_serving = nullptr;
    if (failed_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  static constexpr int kTaskBits = 48;
  static uint64_t tasks_in(uint64_t open) { return open & ((uint64_t{1} << kTaskBits) - 1); }
  static bool has_task(uint64_t open, int slot) {
    return tasks_in(open) > 0 && uint64_t(slot) < open >> kTaskBits;
  }

  // A thread's first use of its thread-local data allocates, and the process aborts if that fails.
  // So each starts alone, with memory that was set aside for it.
  void hire(int n_workers) {
    try {
      while (std::ssize(workers_) < n_workers) {
        std::unique_lock lock(mutex_);
        {
          const Buffer<char> set_aside(size_t{2} << 20);
          workers_.emplace_back(&Team::serve, this, static_cast<int>(workers_.size()) + 1);
        }
        work_done_.wait(lock, [&] { return n_settled_ == workers_.size(); });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. Those that there are do all the tasks.
    } catch (const std::bad_alloc&) {
      // Nor is there room for another.
    }
  }

  void settle_in() {
    std::lock_guard lock(mutex_);
    t_serving = this;
    t_is_worker = true;
    // The runtime's exception state is thread-local too.
    volatile int in_flight = std::uncaught_exceptions();
    (void)in_flight;
    ++n_settled_;
    work_done_.notify_one();
  }

  void serve(int slot) {
    settle_in();
    const auto wanted = [&] { return has_task(open_, slot) || closing_; };
    while (!closing_) {
      take_tasks(slot);
      if (spin_until(wanted)) continue;
      std::unique_lock lock(mutex_);
      ++sleepers_;
      work_posted_.wait(lock, wanted);
      --sleepers_;
    }
  }

  // A job cannot end while one of its tasks is claimed, so its fields are read after the claim.
  void take_tasks(int slot) {
    for (uint64_t open = open_; has_task(open, slot);) {
      if (!open_.compare_exchange_weak(open, open - 1)) continue;
      if (!failed()) guarded([&] { function_(context_, n_tasks_ - tasks_in(open), slot); });
      if (--unfinished_ == 0 && caller_asleep_) {
        std::lock_guard lock(mutex_);
        work_done_.notify_one();
      }
      open = open_;
    }
  }

  void await_workers() {
    const auto done = [&] { return unfinished_ == 0; };
    if (spin_until(done)) return;
    caller_asleep_ = true;
    while (!done()) {
      if (!failed()) guarded(checkpoint);
      std::unique_lock lock(mutex_);
      work_done_.wait_for(lock, 20ms, done);
    }
    caller_asleep_ = false;
  }

  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  alignas(64) std::atomic<uint64_t> open_{0};  // the job's threads, above its unclaimed tasks
  detail::TaskFunction function_ = nullptr;
  void* context_ = nullptr;
  size_t n_tasks_ = 0;
  std::atomic<bool> closing_{false};
  alignas(64) std::atomic<size_t> unfinished_{0};
  alignas(64) std::atomic<int> sleepers_{0};
  std::atomic<bool> failed_{false}, caller_asleep_{false};
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable work_posted_, work_done_;
  std::vector<std::thread> workers_;
  size_t n_settled_ = 0;
};

std::unique_ptr<ThreadState> make_team() { return std::make_unique<Team>(); }

}  // namespace

void (*g_check_interrupt)() = nullptr;

void checkpoint() {
  if (t_serving != nullptr && t_serving->failed()) throw Cancelled();
  if (t_is_worker || g_check_interrupt == nullptr) return;
  thread_local Clock::time_point next_check;
  if (const auto now = Clock::now(); now >= next_check) {
    next_check = now + 50ms;
    g_check_interrupt();
  }
}

void detail::run_tasks(size_t n_tasks, int n_threads, TaskFunction function, void* context) {
#ifdef WOODLOT_THREAD_MODEL
  if (g_thread_model != nullptr) return g_thread_model->run(n_tasks, n_threads, function, context);
#endif
  if (t_serving != nullptr) {
    for (size_t task = 0; task < n_tasks; ++task) function(context, task, 0);
    return;
  }
  Team& team = static_cast<Team&>(thread_state(make_team));
  team.run(n_tasks, static_cast<int>(std::min<size_t>(n_threads, n_tasks)), function, context);
}

}  // namespace woodlot
