// One fit's queue of work on a card, and all the memory that the fit holds there.
#pragma once

#include <cstring>
#include <memory>
#include <ranges>
#include <set>
#include <vector>

#include "common/maths.hpp"
#include "cuda/card.hpp"

namespace woodlot::cuda {

struct Grid {
  size_t x, y = 1, z = 1;
};

inline size_t blocks_for(size_t n, size_t size) { return (n + size - 1) / size; }

// Returns a grid for tasks whose threads share n items. It has about enough blocks to fill a large
// card, and no more, since most blocks end with atomic adds.
template <class Kernel>
Grid grid_over(size_t n, size_t n_tasks = 1) {
  const size_t most = blocks_for((1 << 18) / Kernel::kThreads, n_tasks);
  return {std::min(blocks_for(n, 4 * Kernel::kThreads), most), n_tasks};
}

// What has passed between the host and the card.
struct Traffic {
  int64_t waits = 0, launches = 0, bytes_sent = 0, bytes_fetched = 0;
};

// An array on the card, which the host must not read.
template <class T>
using DeviceArray = std::shared_ptr<T>;

// Work takes effect in the order in which it is queued. Only one thread may queue it, but any may
// let go of an array.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  explicit Stream(std::shared_ptr<Card> card);
  Stream(const Stream&) = delete;
  ~Stream() { close(); }

  // Frees all the memory at once, whoever still holds it. Any later work throws.
  void close();

  const Card& card() const { return *card_; }
  Traffic traffic() const { return traffic_; }
  size_t free_bytes() const;

  // ---- Arrays that last.

  template <class T>
  DeviceArray<T> allocate(size_t n) {
    const auto release = [self = shared_from_this()](T* array) { self->release(array); };
    return {static_cast<T*>(allocate_bytes(n * sizeof(T))), release};
  }

  // Returns a copy of a host array, or null for null.
  template <class T>
  DeviceArray<T> copy_of(const T* values, size_t n) {
    if (values == nullptr) return nullptr;
    DeviceArray<T> copy = allocate<T>(n);
    upload(copy.get(), values, n * sizeof(T));
    return copy;
  }

  void clear(void* memory, size_t bytes);
  void upload(void* to, const void* from, size_t bytes);

  // ---- Small arrays for the next launches, which last until the next `fetch` or `finish`. All
  // that are staged before a launch cross in one copy, for which the host does not wait.

  template <std::ranges::contiguous_range Items>
  auto* stage(const Items& items) {
    using T = std::ranges::range_value_t<Items>;
    return static_cast<T*>(stage_bytes(std::data(items), std::size(items) * sizeof(T)));
  }

  template <class T>
  T* zeros(size_t n) {
    return static_cast<T*>(stage_bytes(nullptr, n * sizeof(T)));
  }

  // ---- Work.

  template <class Kernel>
  void launch(Grid grid, const Kernel& argument) {
    unsigned shared_bytes = 0;
    if constexpr (requires { Kernel::kSharedBytes; }) shared_bytes = Kernel::kSharedBytes;
    launch(Kernel::kName, grid, Kernel::kThreads, shared_bytes, &argument);
  }

  // Waits for all the work so far, and returns a copy of an array.
  template <class T>
  std::vector<T> fetch(const T* array, size_t n) {
    std::vector<T> copy(n);
    fetch_bytes(copy.data(), array, n * sizeof(T));
    return copy;
  }

  void fetch_bytes(void* to, const void* from, size_t bytes);

  // Wait for any work that is queued. After `finish`, the staged arrays are gone.
  void wait();
  void finish();

 private:
  // Page-locked memory on the host, and its twin on the card.
  struct Page {
    char *host, *device;
    size_t size, used = 0, sent = 0;
  };

  void* handle() const;
  void* allocate_bytes(size_t bytes);
  void* allocate_on_host(size_t bytes);
  void release(void* memory) noexcept;
  void* stage_bytes(const void* from, size_t bytes);
  void send_staged();
  void launch(const char* name, Grid grid, unsigned threads, unsigned shared_bytes,
              const void* argument);

  std::shared_ptr<Card> card_;
  void* stream_ = nullptr;
  std::mutex mutex_;
  std::set<void*> allocations_;
  std::vector<void*> page_locked_;
  std::vector<Page> pages_;
  void* landing_ = nullptr;  // where small fetches arrive
  bool is_busy_ = false;
  Traffic traffic_;
};

}  // namespace woodlot::cuda
