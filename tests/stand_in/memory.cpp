// The card's memory, and the check of every access that a kernel makes to it.
//
// The kernels are compiled with -fsanitize=thread, which calls a function before each read and
// write. Those functions are here, in place of the sanitizer's own. Two accesses race if they are
// by different threads, no barrier or launch lies between them, and they are not both reads or both
// atomic. So a race is found whatever the order of the threads, and even if it does no harm.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "emulator.hpp"

uint4* shared_memory;

// The linker puts these round the library's own data, which has the stacks and the argument.
extern "C" [[gnu::visibility("hidden")]] char __ehdr_start[], _end[];

namespace emulator {
namespace {

constexpr size_t kGuardBytes = 1 << 16;
constexpr uint8_t kSeveral = 255, kPoison = 0x5B;

// The latest access of one kind to some bytes of a word. It may stand for several threads'.
struct Visit {
  uint32_t time;
  uint8_t warp, thread, bytes;
};

struct Word {
  Visit by_kind[3];
};

void* map_zeros(size_t bytes, int protection) {
  return mmap(nullptr, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

// It starts as poison, between two guards.
struct Region {
  explicit Region(size_t bytes)
      : size(bytes),
        data(static_cast<char*>(map_zeros(size + 2 * kGuardBytes, PROT_NONE)) + kGuardBytes),
        words(static_cast<Word*>(map_zeros(word_bytes(), PROT_READ | PROT_WRITE))) {
    open(true);
    std::memset(data, kPoison, size);
  }
  Region(const Region&) = delete;
  ~Region() { munmap(data - kGuardBytes, size + 2 * kGuardBytes), munmap(words, word_bytes()); }

  size_t word_bytes() const { return (size / 4 + 1) * sizeof(Word); }
  void open(bool is_open) const {
    mprotect(data, size, is_open ? PROT_READ | PROT_WRITE : PROT_NONE);
  }

  size_t size;
  char* data;
  Word* words;
};

std::map<const char*, Region*, std::greater<>> regions;  // the last first
Region shared(kMostSharedBytes);
size_t shared_size, n_bytes_held;
const Region* recent[256];

// The clock ticks at each launch, block and barrier. The times are those of the latest of each.
uint32_t now, launch_time, block_time, barrier_time, warp_barrier_times[32];
bool is_running;

bool holds(const Region* region, const char* address, size_t bytes) {
  return region != nullptr && address >= region->data &&
         address + bytes <= region->data + region->size;
}

const Region* region_of(const char* address, size_t bytes) {
  const Region*& guess = recent[reinterpret_cast<uintptr_t>(address) / kGuardBytes % 256];
  if (holds(guess, address, bytes)) return guess;
  const auto found = regions.lower_bound(address);
  return found != regions.end() && holds(found->second, address, bytes) ? guess = found->second
                                                                        : nullptr;
}

// Accesses before `start` are ordered before all of this block's.
void visit_word(Word& word, uint8_t bytes, Access access, uint32_t start) {
  const uint8_t warp = threadIdx.x / 32, thread = threadIdx.x % 32;
  const auto is_unordered = [&](Visit visit) {
    if (visit.time < start || !(visit.bytes & bytes)) return false;
    if (visit.time < block_time) return true;
    if (visit.time < barrier_time) return false;
    return visit.warp != warp || (visit.thread != thread && visit.time >= warp_barrier_times[warp]);
  };
#pragma GCC unroll 3
  for (Access earlier : {Access::read, Access::write, Access::atomic}) {
    if ((earlier != access || access == Access::write) &&
        is_unordered(word.by_kind[int(earlier)])) {
      stop_launch("a race between threads");
    }
  }
  Visit& last = word.by_kind[int(access)];
  if (last.bytes != bytes || !is_unordered(last)) {
    last = {now, warp, thread, bytes};
  } else if (last.time >= block_time) {
    last = {now, last.warp == warp ? warp : kSeveral, kSeveral, bytes};
  }
}

void visit(const Region& region, const char* address, size_t size, Access access, uint32_t start) {
  const size_t offset = address - region.data;
  if (offset % 4 == 0 && size % 4 == 0) {
    for (size_t i = 0; i < size / 4; ++i)
      visit_word(region.words[offset / 4 + i], 15, access, start);
    return;
  }
  for (size_t first = offset, end = first + size; first < end;) {
    const size_t n = std::min(4 - first % 4, end - first);
    visit_word(region.words[first / 4], ((1 << n) - 1) << first % 4, access, start);
    first += n;
  }
}

}  // namespace

void check_access(const void* pointer, unsigned long size, Access access) {
  const char* const address = static_cast<const char*>(pointer);
  if (!is_running || (address >= __ehdr_start && address < _end)) return;
  if (address >= shared.data && address + size <= shared.data + shared_size) {
    return visit(shared, address, size, access, block_time);
  }
  const Region* const region = region_of(address, size);
  if (region == nullptr) stop_launch("an access out of bounds");
  visit(*region, address, size, access, launch_time);
}

void* allocate(size_t bytes) {
  Region* const region = new Region(bytes);
  region->open(false);
  n_bytes_held += bytes;
  return (regions[region->data] = region)->data;
}

bool release(void* memory) {
  auto found = regions.extract(static_cast<char*>(memory));
  if (!found) return false;
  n_bytes_held -= found.mapped()->size;
  delete found.mapped();
  std::ranges::fill(recent, nullptr);
  return true;
}

size_t bytes_held() { return n_bytes_held; }

bool is_allocated(const void* address, size_t bytes) {
  return region_of(static_cast<const char*>(address), bytes) != nullptr;
}

void open_memory(bool is_open) {
  for (const auto& [address, region] : regions) region->open(is_open);
}

void note_launch(unsigned shared_bytes) {
  shared_memory = reinterpret_cast<uint4*>(shared.data);
  shared_size = shared_bytes, launch_time = ++now, is_running = true;
}

void note_block() {
  std::memset(shared.data, kPoison, shared_size);
  block_time = barrier_time = ++now;
}

void note_block_barrier() { barrier_time = ++now; }
void note_warp_barrier(unsigned warp) { warp_barrier_times[warp] = ++now; }
void note_end() { is_running = false; }

}  // namespace emulator

namespace {

using emulator::Access;

void check_aligned(const void* address, size_t size, Access access) {
  if (reinterpret_cast<uintptr_t>(address) % std::min<size_t>(size, 8) != 0) {
    emulator::stop_launch("a misaligned access");
  }
  check_access(address, size, access);
}

}  // namespace

extern "C" {

// Each hook has its own copy of the check, in which the size and the kind of access are constants.
#define HOOKS(size)                                                                            \
  [[gnu::flatten]] void __tsan_read##size(void* at) { check_aligned(at, size, Access::read); } \
  [[gnu::flatten]] void __tsan_write##size(void* at) { check_aligned(at, size, Access::write); }
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void* at, size_t size) { check_access(at, size, Access::read); }
void __tsan_write_range(void* at, size_t size) { check_access(at, size, Access::write); }
void __tsan_init() {}
}
