#include "cpu/text/distinct_texts.hpp"

#include <cstring>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

// A hash table of the texts that have been seen.
class Codes {
 public:
  Codes(std::span<const int64_t> starts, std::span<const uint8_t> bytes)
      : starts_(starts), bytes_(bytes) {}

  // Returns the code of the row's text, which is the next free one if the text is new.
  int32_t code_of(int64_t row) {
    const auto text = text_of(row);
    const uint64_t hash = hash_of(text);
    size_t at = hash >> shift_;
    for (; slots_[at] >= 0; at = (at + 1) & (slots_.size() - 1)) {
      const int32_t code = slots_[at];
      if (hashes_[code] == hash && std::ranges::equal(text, text_of(first_rows[code]))) return code;
    }
    const auto code = slots_[at] = static_cast<int32_t>(hashes_.size());
    hashes_.push_back(hash);
    first_rows.push_back(row);
    if (4 * hashes_.size() > slots_.size()) widen();
    return code;
  }

  std::vector<int64_t> first_rows;

 private:
  std::span<const uint8_t> text_of(int64_t row) const {
    return bytes_.subspan(starts_[row], starts_[row + 1] - starts_[row]);
  }

  uint64_t hash_of(std::span<const uint8_t> text) const {
    uint64_t hash = text.size();
    for (size_t at = 0; at < text.size(); at += 8) {
      // Eight bytes are read at once wherever the column has them, and any extra are masked out.
      const size_t n = std::min<size_t>(8, text.size() - at);
      uint64_t word = 0;
      if (std::endian::native == std::endian::little &&
          size_t(&text[at] - bytes_.data()) + 8 <= bytes_.size()) {
        std::memcpy(&word, &text[at], 8);
        word &= UINT64_MAX >> (64 - 8 * n);
      } else {
        std::memcpy(&word, &text[at], n);
      }
      hash = (hash ^ hash >> 32 ^ word) * 0x9E3779B97F4A7C15ULL;
    }
    return hash;
  }

  void widen() {
    slots_.assign(2 * slots_.size(), -1);
    --shift_;
    for (int32_t code = 0; code < std::ssize(hashes_); ++code) {
      size_t at = hashes_[code] >> shift_;
      while (slots_[at] >= 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = code;
    }
  }

  std::span<const int64_t> starts_;
  std::span<const uint8_t> bytes_;
  std::vector<uint64_t> hashes_;
  std::vector<int32_t> slots_ = std::vector<int32_t>(1024, -1);
  int shift_ = 64 - 10;
};

}  // namespace

std::vector<int64_t> number_texts(std::span<const int64_t> starts, std::span<const uint8_t> bytes,
                                  int n_threads, int32_t* codes) {
  // Each stretch of rows is numbered by itself, and its codes are then turned into the column's.
  const size_t n_rows = starts.size() - 1, stretch = std::max<size_t>(2048, n_rows / n_threads + 1);
  std::vector<std::vector<int64_t>> firsts(n_rows / stretch + 1);
  parallel_blocks(n_rows, stretch, n_threads, [&](size_t begin, size_t end, int) {
    Codes seen(starts, bytes);
    for (size_t row = begin; row < end; ++row) codes[row] = seen.code_of(int64_t(row));
    firsts[begin / stretch] = std::move(seen.first_rows);
  });
  if (firsts.size() == 1) return std::move(firsts[0]);
  Codes all(starts, bytes);
  std::vector<std::vector<int32_t>> new_codes(firsts.size());
  for (size_t i = 0; i < firsts.size(); ++i) {
    for (int64_t row : firsts[i]) new_codes[i].push_back(all.code_of(row));
  }
  parallel_blocks(n_rows, stretch, n_threads, [&](size_t begin, size_t end, int) {
    const int32_t* const new_code = new_codes[begin / stretch].data();
    for (size_t row = begin; row < end; ++row) codes[row] = new_code[codes[row]];
  });
  return std::move(all.first_rows);
}

}  // namespace woodlot
