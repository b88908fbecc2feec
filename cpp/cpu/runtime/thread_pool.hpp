// The thread pool. Each calling thread has its own, so callers never wait on each other, and a
// forked child starts a new one.
#pragma once

#include <algorithm>
#include <functional>
#include <span>

#include "common/maths.hpp"

namespace woodlot {

// Called now and then on a thread that is waiting for work to end. It throws to stop that work.
extern void (*g_check_interrupt)();

// Throws if the work in hand has been interrupted, or has failed on another thread.
void checkpoint();

// A division of threads into equal teams. A task that runs on a team can share its own parallel
// loops among that team's threads.
struct Teams {
  int count, size;
};

namespace detail {
using TaskFunction = void (*)(void* context, size_t task, int team);
void run_tasks(size_t n_tasks, Teams teams, TaskFunction function, void* context);
}  // namespace detail

// Calls task(index, team) for each index. No two running tasks share a team. A task goes to team
// index % teams.count, unless another is free first, so like loops find their data in the same
// cores' caches. The first exception stops the rest and is rethrown.
template <class Task>
void parallel_for(size_t n_tasks, Teams teams, Task task) {
  if (teams.count <= 1 || n_tasks <= 1) {
    for (size_t index = 0; index < n_tasks; ++index) task(index, 0);
    return;
  }
  const auto call = [](void* context, size_t index, int team) {
    (*static_cast<Task*>(context))(index, team);
  };
  detail::run_tasks(n_tasks, teams, call, &task);
}

// Calls task(index, slot) on teams of one thread. Slots are below n_threads.
template <class Task>
void parallel_for(size_t n_tasks, int n_threads, Task task) {
  parallel_for(n_tasks, Teams{n_threads, 1}, task);
}

// Calls task(chain, step, team) for every step of chains of these lengths. A chain's steps run in
// order, and no chain waits for another. A free team takes the chain with the most steps left.
using ChainTask = std::function<void(size_t chain, size_t step, int team)>;
void parallel_chains(std::span<const size_t> lengths, Teams teams, const ChainTask& task);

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
