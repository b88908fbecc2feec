// Sharing threads among several trees.
#pragma once

#include <deque>

#include "cpu/learner/tree_learner.hpp"

namespace woodlot {

class LearnerPool;

// The threads that one job may use: `n_threads` slots from `slot` on, which no other job has.
struct LearnerLease {
  LearnerPool& pool;
  int slot, n_threads;

  TreeLearner& learner() const;

  // Calls task(index, lease) for each of n like jobs. A job to a thread is the most efficient, so
  // only the jobs that are left over get teams.
  template <class Task>
  void share(size_t n, Task task) const;

  // Calls task(chain, step, lease) for each step of chains of jobs on this many rows.
  template <class Task>
  void share_chains(std::span<const size_t> lengths, size_t n_rows, Task task) const;

 private:
  LearnerLease part(int team, int size) const { return {pool, slot + team * size, size}; }
};

class LearnerPool {
 public:
  LearnerPool(const Communicator& communicator, int n_threads) : communicator_(communicator) {
    for (int slot = 0; slot < n_threads; ++slot) learners_.emplace_back(communicator, 1);
  }
  LearnerPool(const LearnerPool&) = delete;

  LearnerLease all() { return {*this, 0, static_cast<int>(learners_.size())}; }

 private:
  friend LearnerLease;

  // A cluster's workers must meet their jobs in one order, so they take one job at a time.
  bool takes_turns() const { return !communicator_.alone(); }

  const Communicator& communicator_;
  std::deque<TreeLearner> learners_;
};

// Returns the teams that get through these chains soonest. Each further thread adds less to a team
// than the one before, and the fewer the rows, the less.
inline Teams teams_for(size_t n_chains, size_t n_rows, int n_threads) {
  const double serial_share = std::min(1.0, 0.05 + 3000.0 / double(n_rows + 1));
  const auto speed = [&](Teams teams) {
    return teams.count * teams.size / (1 + serial_share * (teams.size - 1));
  };
  Teams best{1, n_threads};
  for (int count = 2; count <= n_threads && size_t(count) <= n_chains; ++count) {
    if (const Teams teams{count, n_threads / count}; speed(teams) >= speed(best)) best = teams;
  }
  return best;
}

inline TreeLearner& LearnerLease::learner() const {
  pool.learners_[slot].set_threads(n_threads);
  return pool.learners_[slot];
}

template <class Task>
void LearnerLease::share(size_t n, Task task) const {
  const auto run = [&](size_t first, size_t n_jobs, Teams teams) {
    parallel_for(n_jobs, teams, [&](size_t index, int team) {
      checkpoint();
      task(first + index, part(team, teams.size));
    });
  };
  if (pool.takes_turns()) return run(0, n, {1, n_threads});
  const auto n_over = static_cast<int>(n % n_threads);
  if (n_over == 0 || 2 * n_over > n_threads) return run(0, n, {n_threads, 1});
  run(0, n - n_over, {n_threads, 1});
  run(n - n_over, n_over, {n_over, n_threads / n_over});
}

template <class Task>
void LearnerLease::share_chains(std::span<const size_t> lengths, size_t n_rows, Task task) const {
  if (std::ranges::all_of(lengths, [](size_t length) { return length == 1; })) {
    return share(lengths.size(), [&](size_t chain, LearnerLease lease) { task(chain, 0, lease); });
  }
  const Teams teams = teams_for(pool.takes_turns() ? 1 : lengths.size(), n_rows, n_threads);
  parallel_chains(lengths, teams, [&](size_t chain, size_t step, int team) {
    task(chain, step, part(team, teams.size));
  });
}

}  // namespace woodlot
