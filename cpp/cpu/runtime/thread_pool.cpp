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

struct Job;

// The tasks of a job that are dealt to one team. Whoever lowers `n_left` runs that task.
struct alignas(64) Lane {
  std::atomic<size_t> n_left{0};
  Job* job = nullptr;
  int team = 0;

  // Returns how many tasks were left before the claim, which is 0 if there was none to claim.
  size_t claim() {
    size_t n = n_left;
    while (n > 0 && !n_left.compare_exchange_weak(n, n - 1)) {
    }
    return n;
  }
};

// A thread's place in the pool. The calling thread has the first.
struct Seat {
  Lane lane;
  alignas(64) std::atomic<bool> is_asleep{false};
  std::mutex mutex;
  std::condition_variable alarm;

  void wake() {
    if (!is_asleep) return;
    std::lock_guard lock(mutex);
    alarm.notify_one();
  }
};

// One parallel loop. It lives on the stack of its leader, the thread in its first seat.
struct Job {
  detail::TaskFunction function;
  void* context;
  size_t n_tasks;
  Teams teams;
  const std::unique_ptr<Seat>* seats;
  // The leader's seat may still hold tasks of the job around this one, so its lane is here.
  Lane leaders_lane{};
  alignas(64) std::atomic<size_t> n_unfinished{n_tasks};

  Seat& seat(int team) const { return *seats[team * teams.size]; }
  Lane& lane(int team) { return team == 0 ? leaders_lane : seat(team).lane; }
  size_t n_dealt(int team) const { return (n_tasks - team + teams.count - 1) / teams.count; }
};

class Pool;
thread_local Pool* t_pool = nullptr;  // set while the thread is at work for that pool
thread_local int t_seat = 0, t_team_size = 1;

class Pool : public ThreadState {
 public:
  Pool() { seats_.push_back(std::make_unique<Seat>()); }

  ~Pool() override {
    closing_ = true;
    for (const auto& seat : seats_) seat->wake();
    for (std::thread& worker : workers_) worker.join();
  }

  bool failed() const { return failed_.load(std::memory_order_relaxed); }

  // Runs a loop that is not inside another.
  void run_outermost(size_t n_tasks, Teams teams, detail::TaskFunction function, void* context) {
    hire(teams.count * teams.size);
    t_pool = this;
    run(n_tasks, teams, function, context);
    t_pool = nullptr;
    if (failed_.exchange(false)) std::rethrow_exception(std::exchange(error_, nullptr));
  }

  // Runs a loop on this thread's seat and those that follow it.
  void run(size_t n_tasks, Teams teams, detail::TaskFunction function, void* context) {
    Job job{function, context, n_tasks, teams, &seats_[t_seat]};
    const size_t n_leaders = job.n_dealt(0);
    job.leaders_lane.n_left = n_leaders - 1;
    for (int team = 1; team < teams.count; ++team) {
      Lane& lane = job.lane(team);
      lane.job = &job, lane.team = team;
      lane.n_left = job.n_dealt(team);
    }
    for (int team = 1; team < teams.count; ++team) job.seat(team).wake();
    const int team_size = t_team_size;
    work(job, 0, n_leaders);
    await(job);
    t_team_size = team_size;
  }

 private:
  // A thread's first use of its thread-local data allocates, and the process aborts if that fails.
  // So each starts alone, with memory that was set aside for it.
  void hire(size_t n_seats) {
    while (seats_.size() < n_seats) seats_.push_back(std::make_unique<Seat>());
    try {
      while (workers_.size() + 1 < n_seats) {
        const size_t place = workers_.size() + 1;
        std::unique_lock lock(seats_[0]->mutex);
        {
          const Buffer<char> set_aside(size_t{2} << 20);
          workers_.emplace_back(&Pool::serve, this, static_cast<int>(place));
        }
        seats_[0]->alarm.wait(lock, [&] { return n_settled_ == place; });
      }
    } catch (const std::system_error&) {
      // The system allows no more threads. The leaders take the tasks of the empty seats.
    } catch (const std::bad_alloc&) {
      // Nor is there room for another.
    }
  }

  Seat& settle_in(int place) {
    std::lock_guard lock(seats_[0]->mutex);
    t_pool = this;
    t_seat = place;
    // The runtime's exception state is thread-local too.
    volatile int in_flight = std::uncaught_exceptions();
    (void)in_flight;
    ++n_settled_;
    seats_[0]->alarm.notify_one();
    return *seats_[place];
  }

  void serve(int place) {
    Seat& seat = settle_in(place);
    const auto is_wanted = [&] { return seat.lane.n_left > 0 || closing_; };
    while (!closing_) {
      // A job cannot end while one of its tasks is claimed, so its fields are read after the claim.
      if (const size_t n_left = seat.lane.claim()) work(*seat.lane.job, seat.lane.team, n_left);
      if (spin_until(is_wanted)) continue;
      std::unique_lock lock(seat.mutex);
      seat.is_asleep = true;
      seat.alarm.wait(lock, is_wanted);
      seat.is_asleep = false;
    }
  }

  // Runs a claimed task of the team's lane, then the rest of that lane, and then those of others.
  void work(Job& job, int team, size_t n_left) {
    const int count = job.teams.count;
    t_team_size = job.teams.size;
    // With a task for each team, there is something to take only from a thread that is late.
    const int n_lanes = team == 0 || job.n_tasks > size_t(count) ? count : 1;
    size_t n_done = 0;
    for (int i = 0; i < n_lanes; ++i) {
      const int owner = (team + i) % count;
      if (i > 0) n_left = job.lane(owner).claim();
      for (; n_left > 0; n_left = job.lane(owner).claim(), ++n_done) {
        const size_t task = owner + (job.n_dealt(owner) - n_left) * count;
        if (!failed()) guarded([&] { job.function(job.context, task, team); });
      }
    }
    t_team_size = 1;
    Seat& leader = job.seat(0);
    if (job.n_unfinished.fetch_sub(n_done) == n_done) leader.wake();
  }

  void await(Job& job) {
    const auto is_done = [&] { return job.n_unfinished == 0; };
    if (spin_until(is_done)) return;
    Seat& seat = job.seat(0);
    seat.is_asleep = true;
    while (!is_done()) {
      if (!failed()) guarded(checkpoint);
      std::unique_lock lock(seat.mutex);
      seat.alarm.wait_for(lock, 20ms, is_done);
    }
    seat.is_asleep = false;
  }

  template <class Work>
  void guarded(Work work) {
    try {
      work();
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
  }

  std::vector<std::unique_ptr<Seat>> seats_;
  std::vector<std::thread> workers_;
  size_t n_settled_ = 0;
  std::atomic<bool> closing_{false}, failed_{false};
  std::exception_ptr error_;
};

std::unique_ptr<ThreadState> make_pool() { return std::make_unique<Pool>(); }

}  // namespace

void (*g_check_interrupt)() = nullptr;

void checkpoint() {
  if (t_pool != nullptr && t_pool->failed()) throw Cancelled();
  if (t_seat > 0 || g_check_interrupt == nullptr) return;
  thread_local Clock::time_point next_check;
  if (const auto now = Clock::now(); now >= next_check) {
    next_check = now + 50ms;
    g_check_interrupt();
  }
}

void detail::run_tasks(size_t n_tasks, Teams teams, TaskFunction function, void* context) {
  teams.count = static_cast<int>(std::min<size_t>(teams.count, n_tasks));
#ifdef WOODLOT_THREAD_MODEL
  if (g_thread_model != nullptr) return g_thread_model->run(n_tasks, teams, function, context);
#endif
  if (t_pool == nullptr) {
    Pool& pool = static_cast<Pool&>(thread_state(make_pool));
    return pool.run_outermost(n_tasks, teams, function, context);
  }
  teams.count = std::min(teams.count, t_team_size / teams.size);
  if (teams.count <= 1) {
    for (size_t task = 0; task < n_tasks; ++task) function(context, task, 0);
    return;
  }
  t_pool->run(n_tasks, teams, function, context);
  if (t_pool->failed()) throw Cancelled();
}

void parallel_chains(std::span<const size_t> lengths, Teams teams, const ChainTask& task) {
#ifdef WOODLOT_THREAD_MODEL
  if (g_thread_model != nullptr) return g_thread_model->run_chains(lengths, teams, task);
#endif
  std::vector<size_t> n_left(lengths.begin(), lengths.end());  // 0 while a team has the chain
  std::mutex mutex;
  parallel_for(std::min<size_t>(teams.count, lengths.size()), teams, [&](size_t chain, int team) {
    std::unique_lock lock(mutex);
    while (true) {
      // Among equals, a team keeps the chain that is in its cache.
      const auto longest = std::ranges::max_element(n_left);
      if (*longest == 0) return;
      if (*longest > n_left[chain]) chain = longest - n_left.begin();
      const size_t n_steps = std::exchange(n_left[chain], 0);
      lock.unlock();
      checkpoint();
      task(chain, lengths[chain] - n_steps, team);
      lock.lock();
      n_left[chain] = n_steps - 1;
    }
  });
}

}  // namespace woodlot
