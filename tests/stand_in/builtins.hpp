// All of CUDA that the kernels may use, for compiling them as C++. Like NVRTC, this has no standard
// headers, so the kernels get the same small library as they do on a card.
#pragma once

struct Dimensions {
  unsigned x, y, z;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

namespace emulator {

enum class Access { read, write, atomic };
enum class Meeting { block, warp, exchange };

// Waits for the rest of the block or the warp, which must come to the same line. Returns what each
// thread of the warp offered, and then the offers that are not zero as bits.
const unsigned long long* meet(Meeting meeting, int line, unsigned long long offer = 0);

void check_access(const void* address, unsigned long size, Access access);
bool add_kernel(const char* name, void (*run)(const void*), unsigned long size, unsigned threads);

// Tells whether the environment asks for this planted fault.
bool is_planted(int fault);

template <class T, class Change>
[[gnu::no_sanitize("thread")]] T change_atomically(T* address, Change change) {
#ifndef UNCHECKED
  check_access(address, sizeof(T), Access::atomic);
#endif
  const T before = *address;
  *address = change(before);
  return before;
}

}  // namespace emulator

extern Dimensions threadIdx, blockIdx, blockDim, gridDim;
extern uint4* shared_memory;

#ifdef FOR_KERNELS

#define WOODLOT_KERNEL(Name)                                                               \
  void run(const Name& a);                                                                 \
  const bool has_##Name = emulator::add_kernel(                                            \
      Name::kName, [](const void* a) { run(*static_cast<const Name*>(a)); }, sizeof(Name), \
      Name::kThreads);                                                                     \
  void run(const Name& a)

#define memcpy __builtin_memcpy
#define fabs __builtin_fabs
#define sqrtf __builtin_sqrtf
extern "C" double sqrt(double);

inline int __popc(unsigned x) { return __builtin_popcount(x); }

inline void __syncthreads(int line = __builtin_LINE()) { meet(emulator::Meeting::block, line); }
inline void __syncwarp(int line = __builtin_LINE()) { meet(emulator::Meeting::warp, line); }

// The mask is always the whole warp's.
inline unsigned __ballot_sync(unsigned, bool vote, int line = __builtin_LINE()) {
  return meet(emulator::Meeting::exchange, line, vote)[32];
}

template <class T>
T __shfl_sync(unsigned, T x, unsigned from, int line = __builtin_LINE()) {
  return meet(emulator::Meeting::exchange, line, x)[from];
}

template <class T>
T __shfl_xor_sync(unsigned mask, T x, unsigned step, int line = __builtin_LINE()) {
  return __shfl_sync(mask, x, threadIdx.x % 32 ^ step, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T x, unsigned step, int line = __builtin_LINE()) {
  const unsigned place = threadIdx.x % 32;
  return __shfl_sync(mask, x, place < step ? place : place - step, line);
}

template <class T>
T atomicAdd(T* address, T x) {
  return emulator::change_atomically(address, [x](T before) { return before + x; });
}

template <class T>
T atomicMax(T* address, T x) {
  return emulator::change_atomically(address, [x](T before) { return before < x ? x : before; });
}

#endif
