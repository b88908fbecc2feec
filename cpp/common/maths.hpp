// Arithmetic that vectorises and gives the same bits on every machine, which libm's does not.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

namespace woodlot {

using std::int32_t, std::int64_t, std::size_t, std::uint16_t, std::uint32_t, std::uint64_t,
    std::uint8_t;

using Row = uint32_t;

inline constexpr auto kInfinity = std::numeric_limits<double>::infinity();
inline constexpr auto kNan = std::numeric_limits<double>::quiet_NaN();

template <class T, size_t kSize>
inline constexpr auto kOnes = [] {
  std::array<T, kSize> ones;
  ones.fill(1);
  return ones;
}();

// Adding this leaves a number's integer part in the low bits of the mantissa. AVX2 has no
// conversions between int64 and double, so these stand in for them.
inline constexpr double kIntegerShift = 0x1.8p52;

// Returns the nearest integer, for |x| <= 2^51.
inline int64_t nearest(double x) {
  return static_cast<int64_t>(std::bit_cast<uint64_t>(x + kIntegerShift) -
                              std::bit_cast<uint64_t>(kIntegerShift));
}

// Converts x to a double, for |x| <= 2^51.
inline double small_to_double(int64_t x) {
  return std::bit_cast<double>(x + std::bit_cast<int64_t>(kIntegerShift)) - kIntegerShift;
}

// Converts any x to a double, and rounds as a cast does.
inline double to_double(int64_t x) {
  const auto bits = static_cast<uint64_t>(x);
  const double high = std::bit_cast<double>((bits >> 32) ^ 0x4530000080000000ULL);
  const double low = std::bit_cast<double>((bits & 0xFFFFFFFFULL) | 0x4330000000000000ULL);
  return (high - (0x1p84 + 0x1p63 + 0x1p52)) + low;
}

// Convert x to an integer that sorts as x does, and back.
inline int64_t ordered_bits(double x) {
  const auto bits = std::bit_cast<int64_t>(x);
  return bits < 0 ? bits ^ INT64_MAX : bits;
}

inline double from_ordered_bits(int64_t bits) {
  return std::bit_cast<double>(bits < 0 ? bits ^ INT64_MAX : bits);
}

// ln 2 in two parts; the first has enough trailing zeros for its multiples to be exact.
inline constexpr double kLn2High = 0x1.62e42feep-1, kLn2Low = 0x1.a39ef35793c76p-33;

// Returns e^x to about 1e-16, with x held within ±700 so that the result is finite and normal.
inline double exponential(double x) {
  x = x < -700.0 ? -700.0 : x;
  x = x > 700.0 ? 700.0 : x;
  const double shifted = x * 1.4426950408889634 + kIntegerShift;
  const double twos = shifted - kIntegerShift;
  const double r = (x - twos * kLn2High) - twos * kLn2Low;
  const double r2 = r * r, r4 = r2 * r2;
  const double from2 = (1. / 2 + r * (1. / 6)) + r2 * (1. / 24 + r * (1. / 120));
  const double from6 = (1. / 720 + r * (1. / 5040)) + r2 * (1. / 40320 + r * (1. / 362880));
  const double from10 =
      (1. / 3628800 + r * (1. / 39916800)) + r2 * (1. / 479001600 + r * (1. / 6227020800));
  const double series = 1.0 + (r + r2 * (from2 + r4 * (from6 + r4 * from10)));
  return std::bit_cast<double>(std::bit_cast<uint64_t>(series) +
                               (std::bit_cast<uint64_t>(shifted) << 52));
}

// Returns ln x to about 1e-16, for positive normal x. At zero it is finite, so that 0 ln 0 = 0.
inline double logarithm(double x) {
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCDULL, kOne = 0x3FF0000000000000ULL;
  const uint64_t bits = std::bit_cast<uint64_t>(x) + (kOne - kRootHalf);
  const double twos = small_to_double(static_cast<int64_t>(bits >> 52) - 1023);
  const double m = std::bit_cast<double>((bits & 0xFFFFFFFFFFFFFULL) + kRootHalf);
  // ln m = 2 artanh s, and m within [√½, √2) keeps |s| under 0.172.
  const double s = (m - 1.0) / (m + 1.0), z = s * s, z2 = z * z, z4 = z2 * z2;
  const double from3 = (1. / 3 + z * (1. / 5)) + z2 * (1. / 7 + z * (1. / 9));
  const double from11 = (1. / 11 + z * (1. / 13)) + z2 * (1. / 15 + z * (1. / 17));
  const double tail = z * (from3 + z4 * (from11 + z4 * (1. / 19)));
  return twos * kLn2High + (2.0 * (s + s * tail) + twos * kLn2Low);
}

// Returns the bits that a count of up to n needs.
inline int bits_for(int64_t n) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(n)));
}

// Returns the largest power of two that keeps `largest` under 2^bits. Scaling by it is exact.
inline double scale_for(double largest, int bits) {
  if (!(largest > 0.0)) return 1.0;
  return std::ldexp(1.0, std::min(bits - std::ilogb(largest) - 1, 1000));
}

// Returns the bits that each of n terms may have, so that each suits `nearest` and all fit 62.
inline int term_bits(int64_t n) { return std::min(51, 62 - bits_for(n)); }

}  // namespace woodlot
