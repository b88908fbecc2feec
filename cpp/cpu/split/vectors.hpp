// The vectors with which cuts are scored. Functions take them by reference, since passing one by
// value depends on the instruction set.
#pragma once

#include "platform/compiler.hpp"

namespace woodlot {

typedef std::int32_t Int32x8 __attribute__((vector_size(32), aligned(4)));
typedef float Floatx8 __attribute__((vector_size(32), aligned(4)));
typedef std::uint64_t Uint64x4 __attribute__((vector_size(32), aligned(8)));

// Does to_double in each lane.
inline void to_doubles(const Int64x4& x, Doublex4& result) {
  const auto high = (Doublex4)(((Uint64x4)x >> 32) ^ 0x4530000080000000ULL);
  const auto low = (Doublex4)(((Uint64x4)x & 0xFFFFFFFFULL) | 0x4330000000000000ULL);
  result = (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

}  // namespace woodlot
