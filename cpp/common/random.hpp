// Keyed random numbers: each is a function of what it is for, never of the order of asking.
#pragma once

#include <bit>
#include <cstdint>

namespace woodlot {

using Key = std::uint64_t;

// Returns the key numbered `index` under `parent`. The constants are those of SplitMix64.
constexpr Key child_key(Key parent, std::uint64_t index) {
  Key z = parent + (index + 1) * 0x9E3779B97F4A7C15ULL;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
  return z ^ (z >> 31);
}

// What a tree's key is used for. The root's key has its children's under 0 and 1, and its column
// draws under the numbers from 2 on; so has every other node's.
enum class Stream : std::uint64_t { root, rows, rounding, half, strategy, features };

constexpr Key child_key(Key tree, Stream stream) {
  return child_key(tree, static_cast<std::uint64_t>(stream));
}

// Returns the key of a node's random cut of a feature. It is numbered beyond the column draws.
constexpr Key cut_key(Key node, int feature) { return child_key(node, (1ULL << 32) + feature); }

// What else is drawn for an isolation tree's cut, under the cut's key.
enum class CutStream : std::uint64_t { threshold, guard };

constexpr Key child_key(Key cut, CutStream stream) {
  return child_key(cut, static_cast<std::uint64_t>(stream));
}

// Returns a uniform draw from between 0 and 1, which is never either. It reads the upper bits.
constexpr double uniform(Key key) { return (double(key >> 12) + 0.5) * 0x1p-52; }

// Returns a uniform draw from [0, bound).
constexpr std::uint64_t below(Key key, std::uint64_t bound) {
  return static_cast<std::uint64_t>((static_cast<unsigned __int128>(key) * bound) >> 64);
}

// A random order of [0, size) that can be asked either way without being listed. The numbers below
// the next power of two are mixed reversibly, again and again until one is in range.
class Permutation {
 public:
  Permutation() = default;
  Permutation(Key key, std::uint32_t size)
      : size_(size), mask_(std::bit_ceil(size) - 1), shift_((std::popcount(mask_) + 1) / 2) {
    for (int round = 0; round < kRounds; ++round)
      keys_[round] = static_cast<std::uint32_t>(child_key(key, round));
  }

  std::uint32_t at(std::uint32_t x) const {
    do {
      for (std::uint32_t key : keys_) {
        x = (x + key) * kOdd & mask_;
        x ^= x >> shift_;
      }
    } while (x >= size_);
    return x;
  }

  std::uint32_t position_of(std::uint32_t x) const {
    do {
      for (int round = kRounds; round-- > 0;)
        x = ((x ^ x >> shift_) * kInverse - keys_[round]) & mask_;
    } while (x >= size_);
    return x;
  }

 private:
  static constexpr int kRounds = 3;
  static constexpr std::uint32_t kOdd = 0x9E3779B1U, kInverse = 0x0E8B2F51U;
  static_assert(kOdd * kInverse == 1);

  std::uint32_t size_ = 1, mask_ = 0, shift_ = 0, keys_[kRounds] = {};
};

// Returns 32 random bits for a row. In a vectorised loop, this is cheaper than child_key.
constexpr std::uint32_t row_bits(Key key, std::uint32_t row) {
  std::uint32_t x = row * 0x9E3779B1U + static_cast<std::uint32_t>(key);
  x = (x ^ (x >> 16) ^ static_cast<std::uint32_t>(key >> 32)) * 0x7FEB352DU;
  x = (x ^ (x >> 15)) * 0x846CA68BU;
  return x ^ (x >> 16);
}

}  // namespace woodlot
