#include "cpu/runtime/radix_sort.hpp"

#include <numeric>

#include "common/maths.hpp"

namespace woodlot {

void radix_sort(std::vector<double>& values) {
  constexpr int kDigitBits = 11, kDigits = 3;
  constexpr size_t kRadix = 1 << kDigitBits;
  if (std::ranges::is_sorted(values)) return;
  if (values.size() < 256) return std::sort(values.begin(), values.end());

  // A value's key is the leading bits of its distance from the least, counted in doubles.
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (double x : values)
    low = std::min(low, ordered_bits(x)), high = std::max(high, ordered_bits(x));
  const auto range_bits = static_cast<int>(std::bit_width(uint64_t(high) - uint64_t(low)));
  const int shift = std::max(0, range_bits - kDigits * kDigitBits);
  const auto key = [=](double x) { return (uint64_t(ordered_bits(x)) - uint64_t(low)) >> shift; };
  const auto digit = [=](double x, int place) { return (key(x) >> place * kDigitBits) % kRadix; };

  std::vector<std::array<uint32_t, kRadix>> next(kDigits);
  for (double x : values) {
    for (int place = 0; place < kDigits; ++place) ++next[place][digit(x, place)];
  }
  std::vector<double> moved(values.size());
  for (int place = 0; place < kDigits; ++place) {
    std::exclusive_scan(next[place].begin(), next[place].end(), next[place].begin(), 0u);
    for (double x : values) moved[next[place][digit(x, place)]++] = x;
    values.swap(moved);
  }
  // Only values with the same key can still be out of order.
  for (auto at = values.begin(); (at = std::is_sorted_until(at, values.end())) != values.end();) {
    const auto alike = std::ranges::equal_range(values, key(*at), {}, key);
    at = std::ranges::sort(alike);
  }
}

}  // namespace woodlot
