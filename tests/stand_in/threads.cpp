// Each of a block's threads is a fiber. Blocks, warps and threads take their turns in random
// orders, and a warp runs as far ahead of the others as barriers let it.
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <random>

#include "emulator.hpp"

Dimensions threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr int kEnd = 0;

// GCC's own setjmp saves only a few words, and is several times faster than the C library's.
using Registers = void* [5];

// GCC forbids this jump in a function that also saves the registers.
[[noreturn, gnu::noinline]] void jump_to(Registers& registers) { __builtin_longjmp(registers, 1); }

struct Fiber {
  Registers registers;
  Meeting meeting;
  int line;  // where it waits, or kEnd
  unsigned long long offer;
  bool is_started;
};

Fiber fibers[1024];
// The odd size spreads the stacks' tops over the cache.
alignas(16) char stacks[1024][(64 << 10) + 320];
alignas(16) char argument[4096];
Registers scheduler;
unsigned long long offers[33];
const Kernel* running;
const char* fault;
std::mt19937 turns;

std::map<std::string, Kernel>& kernels() {
  static std::map<std::string, Kernel> by_name;
  return by_name;
}

void require(bool holds, const char* what) {
  if (holds) return;
  for (Fiber& fiber : fibers) fiber.is_started = false;
  note_end();
  throw Fault(what + (" in " + running->name));
}

void run_fiber() {
  while (true) {
    running->run(argument);
    meet(Meeting::block, kEnd);
  }
}

[[gnu::noinline]] void start(unsigned thread) {
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = stacks[thread];
  context.uc_stack.ss_size = sizeof stacks[thread];
  makecontext(&context, run_fiber, 0);
  fibers[thread].is_started = true;
  setcontext(&context);
}

[[gnu::noinline]] void resume(unsigned thread) {
  threadIdx.x = thread;
  if (__builtin_setjmp(scheduler) != 0) return;
  if (!fibers[threadIdx.x].is_started) start(threadIdx.x);
  jump_to(fibers[threadIdx.x].registers);
}

std::vector<unsigned> shuffled(unsigned n) {
  std::vector<unsigned> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, turns);
  return order;
}

// Runs a warp to the block's next barrier, or to its end.
void run_warp(unsigned warp) {
  const Fiber* const threads = &fibers[32 * warp];
  const unsigned twist = turns() % 32;
  do {
    for (unsigned turn = 0; turn < 32; ++turn) {
      resume(32 * warp + (turn * 13 + twist) % 32);
      require(fault == nullptr, fault);
    }
    offers[32] = 0;
    for (unsigned i = 0; i < 32; ++i) {
      require(threads[i].line == threads[0].line, "a warp's threads wait at different lines");
      offers[i] = threads[i].offer;
      offers[32] |= (offers[i] != 0 ? 1ULL : 0) << i;
    }
    if (threads->meeting == Meeting::warp) note_warp_barrier(warp);
  } while (threads->meeting != Meeting::block);
}

void run_block() {
  note_block();
  do {
    for (unsigned warp : shuffled(blockDim.x / 32)) run_warp(warp);
    for (unsigned thread = 0; thread < blockDim.x; thread += 32) {
      require(fibers[thread].line == fibers[0].line, "a block's warps wait at different barriers");
    }
    note_block_barrier();
  } while (fibers[0].line != kEnd);
}

}  // namespace

[[gnu::noinline]] const unsigned long long* meet(Meeting meeting, int line,
                                                 unsigned long long offer) {
  Fiber& self = fibers[threadIdx.x];
  self.meeting = meeting, self.line = line, self.offer = offer;
  if (__builtin_setjmp(self.registers) == 0) jump_to(scheduler);
  return offers;
}

void stop_launch(const char* what) {
  fault = what;
  jump_to(scheduler);
}

bool add_kernel(const char* name, void (*run)(const void*), unsigned long size, unsigned threads) {
  return kernels().insert({name, {name, run, size, threads}}).second;
}

Kernel* find_kernel(const char* name) {
  return kernels().contains(name) ? &kernels()[name] : nullptr;
}

bool is_planted(int number) {
  const char* const wanted = std::getenv("STAND_IN_FAULT");
  return wanted != nullptr && std::atoi(wanted) == number;
}

void run(const Launch& launch) {
  running = launch.kernel, fault = nullptr;
  require(launch.argument.size() <= sizeof argument, "too large an argument");
  std::ranges::copy(launch.argument, argument);
  gridDim = launch.grid, blockDim = {launch.threads, 1, 1};
  note_launch(launch.shared_bytes);
  for (unsigned block : shuffled(gridDim.x * gridDim.y * gridDim.z)) {
    blockIdx = {block % gridDim.x, block / gridDim.x % gridDim.y, block / gridDim.x / gridDim.y};
    run_block();
  }
  note_end();
}

}  // namespace emulator
