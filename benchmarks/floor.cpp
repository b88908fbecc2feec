// The least that a histogram cell can cost: a bare loop of one 64-bit add for each.
//
// Usage: c++ -O3 -std=c++20 benchmarks/floor.cpp -o floor && ./floor
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

int main() {
  constexpr size_t kRows = 1'000'000, kColumns = 32, kBins = 256;
  std::minstd_rand random;
  std::vector<uint8_t> bins(kRows * kColumns);
  std::ranges::generate(bins, [&] { return random() >> 8; });
  std::vector<int64_t> terms(kRows), cells(kColumns * kBins);
  std::ranges::generate(terms, [&] { return random(); });

  std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
  for (int pass = 0; pass < 100; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    for (size_t row = 0; row < kRows; ++row) {
      const int64_t term = terms[row];
      const uint8_t* const row_bins = &bins[row * kColumns];
#pragma GCC unroll 32
      for (size_t j = 0; j < kColumns; ++j) cells[j * kBins + row_bins[j]] += term;
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::printf("%.2f ns a cell\n", best.count() / (kRows * kColumns));
  return cells[0] == 0;  // Keeps the sums from being optimised away.
}
