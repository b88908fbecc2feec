// Grown trees as bytes, for a checkpoint.
//
// Writing a deep forest costs time by the byte, but a general compressor would cost more than it
// saves. So an array is cut into blocks, and a byte that all of a block's entries share is stored
// once. That leaves little of the counts and the node numbers.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "tree/tree.hpp"

namespace woodlot {

// Calls visit(name, field) for each of a tree's arrays.
template <class Visitor>
void for_each_array(Visitor visit) {
  visit("feature", &Tree::feature);
  visit("children", &Tree::children);
  visit("threshold", &Tree::threshold);
  visit("missing_left", &Tree::missing_left);
  visit("gain_share", &Tree::gain_share);
  visit("value_row", &Tree::value_row);
  visit("cover", &Tree::cover);
  visit("deviation", &Tree::deviation);
  visit("row_count", &Tree::row_count);
  visit("variance", &Tree::variance);
  visit("values", &Tree::values);
  visit("set_start", &Tree::set_start);
  visit("set_categories", &Tree::set_categories);
}

namespace tree_bytes {

constexpr size_t kBlock = 64;

template <class T>
using Bits =
    std::conditional_t<sizeof(T) == 8, uint64_t,
                       std::conditional_t<sizeof(T) == 4, uint32_t,
                                          std::conditional_t<sizeof(T) == 2, uint16_t, uint8_t>>>;

// A child may be ~leaf, so its sign moves to the lowest bit, and its high bytes stay 0.
template <class T>
Bits<T> to_bits(T value) {
  if constexpr (std::is_same_v<T, int32_t>) return (uint32_t(value) << 1) ^ uint32_t(value >> 31);
  return std::bit_cast<Bits<T>>(value);
}

template <class T>
T from_bits(Bits<T> bits) {
  if constexpr (std::is_same_v<T, int32_t>) return int32_t((bits >> 1) ^ (0 - (bits & 1)));
  return std::bit_cast<T>(bits);
}

// Returns a size that the tree's bytes do not exceed.
inline size_t most_bytes(const Tree& tree) {
  size_t size = sizeof tree.width + sizeof tree.output + sizeof tree.gain;
  for_each_array([&]<class T>(const char*, std::vector<T> Tree::* field) {
    const size_t n = (tree.*field).size();
    size += sizeof(uint64_t) + n * sizeof(T) + (n / kBlock + 1) * 2 * sizeof(T);
  });
  return size;
}

template <class Word>
bool has_byte(Word bits, size_t byte) {
  return uint8_t(bits >> (8 * byte)) != 0;
}

template <class Word>
bool has_every_byte(Word bits) {
  for (size_t byte = 0; byte < sizeof bits; ++byte) {
    if (!has_byte(bits, byte)) return false;
  }
  return true;
}

class Writer {
 public:
  explicit Writer(uint8_t* out) : out_(out) {}

  // Returns the end of the tree's bytes.
  uint8_t* write(const Tree& tree) {
    put(tree.width), put(tree.output), put(tree.gain);
    for_each_array([&](const char*, auto field) {
      const auto& array = tree.*field;
      put(uint64_t{array.size()});
      for (size_t first = 0; first < array.size(); first += kBlock) {
        put_block(&array[first], std::min(kBlock, array.size() - first));
      }
    });
    return out_;
  }

 private:
  template <class T>
  void put(T value) {
    std::memcpy(out_, &value, sizeof value);
    out_ += sizeof value;
  }

  // A block has the bits in which its entries differ, and its first entry. Then come the entries,
  // whole if they differ in every byte, and otherwise as a run of each byte in which they differ.
  template <class T>
  void put_block(const T* values, size_t n) {
    const Bits<T> first = to_bits(values[0]);
    Bits<T> differing = 0;
    for (size_t i = 0; i < n; ++i) differing |= to_bits(values[i]) ^ first;
    put(differing), put(first);
    if (has_every_byte(differing)) {
      std::memcpy(out_, values, n * sizeof(T));
      out_ += n * sizeof(T);
      return;
    }
    for (size_t byte = 0; byte < sizeof(T); ++byte) {
      if (!has_byte(differing, byte)) continue;
      uint8_t* __restrict const run = out_;
      for (size_t i = 0; i < n; ++i) run[i] = uint8_t(to_bits(values[i]) >> (8 * byte));
      out_ += n;
    }
  }

  uint8_t* out_;
};

// It never reads beyond its bytes. Whether they are the bytes that were written is for the
// caller's checksum to tell.
class Reader {
 public:
  explicit Reader(std::span<const uint8_t> bytes) : left_(bytes) {}
  bool has_more() const { return !left_.empty(); }

  Tree read() {
    Tree tree;
    tree.width = get<int>(), tree.output = get<int>(), tree.gain = get<double>();
    for_each_array([&](const char*, auto field) {
      const auto size = get<uint64_t>();
      require_bytes(size / kBlock);
      auto& array = tree.*field;
      array.resize(size);
      for (size_t first = 0; first < size; first += kBlock) {
        get_block(&array[first], std::min<size_t>(kBlock, size - first));
      }
    });
    return tree;
  }

 private:
  void require_bytes(size_t n) const {
    if (n > left_.size()) throw std::invalid_argument("A tree's bytes end too soon.");
  }

  const uint8_t* take(size_t n) {
    require_bytes(n);
    const uint8_t* const taken = left_.data();
    left_ = left_.subspan(n);
    return taken;
  }

  template <class T>
  T get() {
    T value;
    std::memcpy(&value, take(sizeof value), sizeof value);
    return value;
  }

  template <class T>
  void get_block(T* values, size_t n) {
    using Word = Bits<T>;
    const auto differing = get<Word>(), first = get<Word>();
    if (has_every_byte(differing)) {
      std::memcpy(values, take(n * sizeof(T)), n * sizeof(T));
      return;
    }
    Word words[kBlock];
    std::fill_n(words, n, Word(first & ~differing));
    for (size_t byte = 0; byte < sizeof(T); ++byte) {
      if (!has_byte(differing, byte)) continue;
      const uint8_t* const run = take(n);
      for (size_t i = 0; i < n; ++i) words[i] |= Word(Word{run[i]} << (8 * byte));
    }
    std::transform(words, words + n, values, from_bits<T>);
  }

  std::span<const uint8_t> left_;
};

}  // namespace tree_bytes
}  // namespace woodlot
