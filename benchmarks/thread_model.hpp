// What more cores than the machine has would save, for scaling.py. The core holds this only if it
// is built with the CMake option WOODLOT_THREAD_MODEL.
#pragma once

#include <chrono>
#include <utility>
#include <vector>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {

// While a model is in use, the calling thread runs all tasks itself. The model times each task, and
// counts it to whichever of the teams would have been free first.
class ThreadModel {
 public:
  // The time that the imagined threads have saved so far.
  double seconds_saved = 0.0;
  // What a parallel loop costs beyond its tasks: starting, ending, and moving data between cores.
  double seconds_a_loop = 0.0;

  void run(size_t n_tasks, Teams teams, detail::TaskFunction function, void* context) {
    Schedule schedule(*this, teams);
    for (size_t task = 0; task < n_tasks; ++task) {
      const int team = schedule.first_free();
      schedule.add(team, 0.0, [&] { function(context, task, team); });
    }
  }

  void run_chains(std::span<const size_t> lengths, Teams teams, const ChainTask& task) {
    Schedule schedule(*this, teams);
    std::vector<size_t> n_left(lengths.begin(), lengths.end());
    std::vector<double> ready(lengths.size());
    while (std::ranges::max(n_left) > 0) {
      const int team = schedule.first_free();
      // The best chain is one that is free by now, and among those the longest.
      const auto rank = [&](size_t i) {
        return std::tuple(n_left[i] > 0, -std::max(ready[i], schedule.ends[team]), n_left[i]);
      };
      size_t chain = 0;
      for (size_t i = 1; i < n_left.size(); ++i) chain = rank(i) > rank(chain) ? i : chain;
      const size_t step = lengths[chain] - n_left[chain]--;
      ready[chain] = schedule.add(team, ready[chain], [&] { task(chain, step, team); });
    }
  }

 private:
  // The times at which the teams of one loop are free. Its end credits the model with the saving.
  struct Schedule {
    Schedule(ThreadModel& model, Teams teams)
        : model(model),
          outer_size(model.team_size_),
          ends(std::clamp(outer_size / teams.size, 1, teams.count)) {
      if (ends.size() > 1) model.team_size_ = teams.size;
    }

    ~Schedule() {
      model.team_size_ = outer_size;
      if (ends.size() > 1) {
        model.seconds_saved += total - std::ranges::max(ends) - model.seconds_a_loop;
      }
    }

    int first_free() const { return int(std::ranges::min_element(ends) - ends.begin()); }

    // Runs a task that cannot begin before `ready`, and returns when it would end.
    template <class Task>
    double add(int team, double ready, Task task) {
      const double start = model.now();
      task();
      const double seconds = model.now() - start;
      total += seconds;
      return ends[team] = std::max(ends[team], ready) + seconds;
    }

    ThreadModel& model;
    int outer_size;
    std::vector<double> ends;
    double total = 0.0;
  };

  double now() const {
    return std::chrono::duration<double>(Clock::now() - start_).count() - seconds_saved;
  }

  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  int team_size_ = INT32_MAX;
};

inline ThreadModel* g_thread_model = nullptr;

// Starts the model with this cost of a loop, or stops it if the cost is negative. Returns the
// seconds saved since the last call. While the model runs, only one thread may call the core.
inline double model_threads(double seconds_a_loop) {
  static ThreadModel model;
  g_thread_model = seconds_a_loop < 0 ? nullptr : &model;
  model.seconds_a_loop = seconds_a_loop;
  return std::exchange(model.seconds_saved, 0.0);
}

}  // namespace woodlot
