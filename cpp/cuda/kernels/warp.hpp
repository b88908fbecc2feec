// How a kernel is declared, and what its threads do together. All 32 threads of a warp must call
// each function that takes a value from them.
#pragma once

#include "cuda/kernels/arguments.hpp"

#ifdef __CUDACC_RTC__
extern __shared__ uint4 shared_memory[];
#define WOODLOT_KERNEL(Name)                                   \
  extern "C" __global__ void __launch_bounds__(Name::kThreads) \
      run_##Name(const __grid_constant__ Name a)
#endif

namespace woodlot::cuda {

inline constexpr uint32_t kWholeWarp = ~0U;

inline uint32_t place_in_warp() { return threadIdx.x % kWarp; }
inline bool leads_warp() { return place_in_warp() == 0; }
inline size_t place_in_grid() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
inline size_t threads_in_grid() { return size_t{gridDim.x} * blockDim.x; }

// Calls visit(i) for this thread's share of [0, n).
template <class Visit>
void for_each_item(size_t n, Visit visit) {
  for (size_t i = place_in_grid(); i < n; i += threads_in_grid()) visit(i);
}

// Returns the task that this block belongs to. Each task has the blocks from its `first_block` on.
template <class Task>
uint32_t task_of_block(const Task* tasks, uint32_t n_tasks) {
  uint32_t first = 0;
  for (uint32_t n = n_tasks; n > 1; n -= n / 2) {
    if (tasks[first + n / 2].first_block <= blockIdx.x) first += n / 2;
  }
  return first;
}

// Sums wrap round, and so are unsigned.
inline uint64_t warp_sum(uint64_t x) {
  for (uint32_t step = kWarp / 2; step > 0; step /= 2) x += __shfl_xor_sync(kWholeWarp, x, step);
  return x;
}

inline int64_t warp_max(int64_t x) {
  for (uint32_t step = kWarp / 2; step > 0; step /= 2) {
    x = std::max<int64_t>(x, __shfl_xor_sync(kWholeWarp, x, step));
  }
  return x;
}

// Returns the sum of x over this thread and those before it in the warp.
inline int64_t warp_running_sum(int64_t x) {
  for (uint32_t step = 1; step < kWarp; step *= 2) {
    const int64_t earlier = __shfl_up_sync(kWholeWarp, x, step);
    if (place_in_warp() >= step) x += earlier;
  }
  return x;
}

// Returns how many threads before this one have their bits set in a ballot.
inline uint32_t count_before(uint32_t ballot) {
  return __popc(ballot & ((1U << place_in_warp()) - 1));
}

// A pointer that was read from memory might be to shared memory, which makes an atomic slower.
template <class T>
T* in_global_memory(T* pointer) {
#ifdef __CUDACC_RTC__
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

inline void add_atomically(int64_t* sum, int64_t term) {
  uint64_t* const bits = in_global_memory(reinterpret_cast<uint64_t*>(sum));
  if (term != 0) atomicAdd(bits, uint64_t(term));
}

inline void raise_atomically(int64_t* largest, int64_t x) {
  largest = in_global_memory(largest);
  atomicMax(largest, x);
}

inline void add_from_warp(int64_t* sum, uint64_t term) {
  term = warp_sum(term);
  if (leads_warp()) add_atomically(sum, term);
}

inline void raise_from_warp(int64_t* largest, int64_t x) {
  x = warp_max(x);
  if (leads_warp()) raise_atomically(largest, x);
}

// Returns where the warp's share of something starts, after adding its size to a counter.
inline uint64_t claim_for_warp(uint64_t* counter, uint64_t size) {
  counter = in_global_memory(counter);
  return __shfl_sync(kWholeWarp, leads_warp() ? atomicAdd(counter, size) : 0, 0);
}

// Sums of 64 bits in shared memory. An atomic add of that width is a compare-and-swap loop there,
// but these two adds are single instructions.
template <uint32_t kSize>
struct SharedSums {
  uint32_t low[kSize], high[kSize];

  template <class Kernel>
  static SharedSums& of(const Kernel&) {
    static_assert(sizeof(SharedSums) == Kernel::kSharedBytes);
    return *reinterpret_cast<SharedSums*>(shared_memory);
  }

  // All the block's threads clear the first n sums together.
  void clear(uint32_t n) {
    for (uint32_t i = threadIdx.x; i < n; i += blockDim.x) low[i] = high[i] = 0;
  }

  void add(uint32_t i, uint64_t term) { add_high(i, term, add_low(i, term)); }

  // The second half of an add needs what the first returns. Several first halves may go together.
  uint32_t add_low(uint32_t i, uint64_t term) { return atomicAdd(&low[i], uint32_t(term)); }
  void add_high(uint32_t i, uint64_t term, uint32_t low_before) {
    atomicAdd(&high[i], uint32_t((low_before + term) >> 32));
  }

  int64_t at(uint32_t i) const { return int64_t(uint64_t{high[i]} << 32 | low[i]); }
};

}  // namespace woodlot::cuda
