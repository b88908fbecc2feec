// A strict GPU on one CPU thread.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "builtins.hpp"

namespace emulator {

// The most that a block may have on sm_75, and so on every supported card.
constexpr unsigned kMostSharedBytes = 64 << 10;

// What a real card would get wrong, or refuse.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// ---- threads.cpp

struct Kernel {
  std::string name;
  void (*run)(const void* argument);
  size_t argument_size;
  unsigned most_threads, most_shared_bytes = 48 << 10;
};

struct Launch {
  const Kernel* kernel;
  Dimensions grid;
  unsigned threads, shared_bytes;
  std::vector<char> argument;
};

Kernel* find_kernel(const char* name);
void run(const Launch& launch);

// Ends the running launch with a Fault. Only a kernel's thread may call it.
[[noreturn]] void stop_launch(const char* fault);

// ---- memory.cpp

void* allocate(size_t bytes);
bool release(void* memory);
size_t bytes_held();
bool is_allocated(const void* address, size_t bytes);

// The card's memory is open only while the card works, so that the host cannot read it by mistake.
void open_memory(bool is_open);

// These tell the check for races which accesses are ordered before those that follow.
void note_launch(unsigned shared_bytes);
void note_block();
void note_block_barrier();
void note_warp_barrier(unsigned warp);
void note_end();

}  // namespace emulator
