// What the kernels need beyond the C++20 that every supported standard library has.
//
// The rest of the core may also use `__restrict`, `[[gnu::...]]` hints and `#pragma GCC unroll`,
// which GCC and Clang read alike. `long` has 32 bits on Windows, so it is never used.
#pragma once

#include <cstdint>

#if !defined(__GNUC__) || !defined(__SIZEOF_INT128__)
#error "Woodlot needs GCC or Clang and a 64-bit target. On Windows, use MinGW-w64's GCC."
#endif

// Stands before a loop whose turns do not depend on each other.
#ifdef __clang__
#define WOODLOT_INDEPENDENT_TURNS _Pragma("clang loop vectorize(assume_safety)")
#else
#define WOODLOT_INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

namespace woodlot {

// Vectors that may lie wherever their lanes may.
typedef std::int64_t Int64x2 __attribute__((vector_size(16), aligned(8)));
typedef std::int64_t Int64x4 __attribute__((vector_size(32), aligned(8)));
typedef std::int64_t Int64x8 __attribute__((vector_size(64), aligned(8)));
typedef double Doublex4 __attribute__((vector_size(32), aligned(8)));

// A relaxed addition to a plain integer. libc++ has std::atomic_ref only from version 19.
template <class Integer>
void add_atomically(Integer& sum, Integer term) {
  __atomic_fetch_add(&sum, term, __ATOMIC_RELAXED);
}

// GCC takes a function that only prefetches for one without effects, and drops calls to it that it
// has not yet inlined.
[[gnu::always_inline]] inline void prefetch(const void* address) { __builtin_prefetch(address); }

// Tells the processor that this thread is waiting in a loop.
inline void spin_pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

#if defined(__SANITIZE_ADDRESS__)
inline constexpr bool kAddressSanitizer = true;
#elif defined(__has_feature)
inline constexpr bool kAddressSanitizer = __has_feature(address_sanitizer);
#else
inline constexpr bool kAddressSanitizer = false;
#endif

}  // namespace woodlot
