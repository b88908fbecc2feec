// What more cores than the machine has would save, for scaling.py. The core holds this only if it
// is built with the CMake option WOODLOT_THREAD_MODEL.
#pragma once

#include <chrono>
#include <vector>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {

// While a model is in use, the calling thread runs all tasks itself. The model times each task, and
// counts it to whichever of the threads would have been free first.
struct ThreadModel {
  double seconds_saved = 0.0;  // the tasks' time, less that of the busiest thread in each job
  int64_t n_jobs = 0;
  bool is_running = false;

  void run(size_t n_tasks, int n_threads, detail::TaskFunction function, void* context) {
    using Clock = std::chrono::steady_clock;
    if (std::exchange(is_running, true)) {
      for (size_t task = 0; task < n_tasks; ++task) function(context, task, 0);
      return;
    }
    std::vector<double> busy(n_threads);
    for (size_t task = 0; task < n_tasks; ++task) {
      const auto first_free = std::ranges::min_element(busy);
      const auto start = Clock::now();
      function(context, task, static_cast<int>(first_free - busy.begin()));
      const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
      *first_free += seconds, seconds_saved += seconds;
    }
    seconds_saved -= std::ranges::max(busy);
    ++n_jobs;
    is_running = false;
  }
};

inline ThreadModel* g_thread_model = nullptr;

// Returns the seconds saved and the number of jobs so far. The first call starts the model, which
// lasts as long as the process. Only one thread may then call the core.
inline std::vector<double> model_threads() {
  static ThreadModel model;
  g_thread_model = &model;
  return {model.seconds_saved, double(model.n_jobs)};
}

}  // namespace woodlot
