// The thread pool. Each calling thread has a team of its own, so callers never wait on each other,
// and a forked child starts a new one.
#pragma once

#include <algorithm>

#include "common/maths.hpp"

namespace woodlot {

// Called now and then on a thread that is waiting for work to end. It throws to stop that work.
extern void (*g_check_interrupt)();

// Throws if the work in hand has been interrupted, or has failed on another thread.
void checkpoint();

namespace detail {
using TaskFunction = void (*)(void* context, size_t task, int slot);
void run_tasks(size_t n_tasks, int n_threads, TaskFunction function, void* context);
}  // namespace detail

// Calls task(index, slot) for each index. No two running tasks share a slot, and slots are below
// n_threads. The first exception stops the rest and is rethrown. Within a task, this is a loop.
template <class Task>
void parallel_for(size_t n_tasks, int n_threads, Task task) {
  if (n_threads <= 1 || n_tasks <= 1) {
    for (size_t index = 0; index < n_tasks; ++index) task(index, 0);
    return;
  }
  const auto call = [](void* context, size_t index, int slot) {
    (*static_cast<Task*>(context))(index, slot);
  };
  detail::run_tasks(n_tasks, n_threads, call, &task);
}

// Calls task(begin, end, slot) on consecutive blocks that cover [0, n).
template <class Task>
void parallel_blocks(size_t n, size_t block, int n_threads, Task task) {
  parallel_for((n + block - 1) / block, n_threads, [&](size_t index, int slot) {
    if (index > 0) checkpoint();
    task(index * block, std::min(n, (index + 1) * block), slot);
  });
}

// Returns how many threads a job of about this many nanoseconds can keep busy.
inline int threads_for(double nanoseconds, int n_threads) {
  return static_cast<int>(std::clamp(nanoseconds / 3000.0, 1.0, double(n_threads)));
}

}  // namespace woodlot
