#ifndef _WIN32

#include <pthread.h>
#include <sys/mman.h>

#include <new>

#include "platform/system.hpp"

namespace woodlot {
namespace {

thread_local std::unique_ptr<ThreadState> t_state;

// A forked child drops the state. To destroy it would wait for threads that the child lacks.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { static_cast<void>(t_state.release()); });

}  // namespace

void* map_pages(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void unmap_pages(void* memory, std::size_t bytes) { munmap(memory, bytes); }

ThreadState& thread_state(std::unique_ptr<ThreadState> (*make)()) {
  if (!t_state) t_state = make();
  return *t_state;
}

}  // namespace woodlot

#endif
