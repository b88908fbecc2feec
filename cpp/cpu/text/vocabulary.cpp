#include "cpu/text/vocabulary.hpp"

#include <numeric>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr size_t kTextBlock = 32;

struct TermCount {
  int64_t n_rows = 0;
  size_t last_text = SIZE_MAX;  // so that a term counts once in a text
};

// Counts the characters of UTF-8, in which a character's later bytes start with the bits 10.
size_t count_characters(std::string_view term) {
  return std::ranges::count_if(term, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::vector<std::string> commonest_terms(std::span<const Text> texts,
                                         std::span<const int64_t> n_rows, int64_t all_rows,
                                         size_t longest, size_t most, int n_threads) {
  // Each thread divides its counts among the same shards, which can then be merged side by side.
  const size_t n_shards = n_threads;
  std::vector counts(n_threads, std::vector<ByTerm<TermCount>>(n_shards));
  parallel_blocks(texts.size(), kTextBlock, n_threads, [&](size_t begin, size_t end, int slot) {
    for (size_t i = begin; i < end; ++i) {
      for_each_term(texts[i], true, [&](std::string_view term) {
        ByTerm<TermCount>& shard = counts[slot][n_shards > 1 ? TermHash()(term) % n_shards : 0];
        const auto found = shard.find(term);
        TermCount& count = found == shard.end() ? shard[std::string(term)] : found->second;
        if (std::exchange(count.last_text, i) != i) count.n_rows += n_rows[i];
      });
    }
  });

  using Ranked = std::vector<std::pair<int64_t, std::string>>;  // minus the count, and the term
  std::vector<Ranked> kept(n_shards);
  parallel_for(n_shards, n_threads, [&](size_t shard, int) {
    ByTerm<TermCount> all;
    for (auto& of_thread : counts) {
      ByTerm<TermCount> part = std::move(of_thread[shard]);
      if (all.empty()) all.swap(part);
      all.merge(part);
      for (const auto& [term, count] : part) all.find(term)->second.n_rows += count.n_rows;
    }
    for (const auto& [term, count] : all) {
      if (count.n_rows > 1 && count.n_rows < all_rows && count_characters(term) <= longest) {
        kept[shard].emplace_back(-count.n_rows, term);
      }
    }
    std::ranges::sort(kept[shard]);
  });

  std::vector<std::string> terms;
  std::erase_if(kept, [](const Ranked& ranked) { return ranked.empty(); });
  std::vector<std::span<Ranked::value_type>> rests(kept.begin(), kept.end());
  while (terms.size() < most && !rests.empty()) {
    const auto best =
        std::ranges::min_element(rests, {}, [](auto rest) -> auto& { return rest[0]; });
    terms.push_back(std::move(best->front().second));
    if ((*best = best->subspan(1)).empty()) rests.erase(best);
  }
  return terms;
}

Lists numbers_of_terms(const ByTerm<int32_t>& vocabulary, std::span<const Text> texts,
                       std::span<const int32_t> wholes, bool keeps_signs, int n_threads) {
  std::vector<std::vector<int32_t>> by_block(texts.size() / kTextBlock + 1);
  Lists lists{std::vector<int64_t>(texts.size() + 1), {}};
  parallel_blocks(texts.size(), kTextBlock, n_threads, [&](size_t begin, size_t end, int) {
    std::vector<int32_t> numbers;
    for (size_t i = begin; i < end; ++i) {
      const auto start = std::ssize(numbers);
      if (wholes[i] >= 0) numbers.push_back(wholes[i]);
      for_each_term(texts[i], keeps_signs, [&](std::string_view term) {
        const auto found = vocabulary.find(term);
        if (found != vocabulary.end()) numbers.push_back(found->second);
      });
      std::sort(numbers.begin() + start, numbers.end());
      numbers.erase(std::unique(numbers.begin() + start, numbers.end()), numbers.end());
      lists.starts[i + 1] = std::ssize(numbers) - start;
    }
    by_block[begin / kTextBlock] = std::move(numbers);
  });
  std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
  lists.numbers.reserve(lists.starts.back());
  for (const auto& block : by_block)
    lists.numbers.insert(lists.numbers.end(), block.begin(), block.end());
  return lists;
}

std::vector<int64_t> sums_of_lists(std::span<const int64_t> starts, const int32_t* numbers,
                                   const int64_t* values, int n_threads) {
  std::vector<int64_t> sums(starts.size() - 1);
  // Lists differ greatly in length, so a task takes those that start in its block of numbers.
  parallel_blocks(starts.back(), 8192, n_threads, [&](size_t begin, size_t end, int) {
    size_t list = std::ranges::lower_bound(starts, int64_t(begin)) - starts.begin();
    for (; starts[list] < int64_t(end); ++list) {
      int64_t sum = 0;
      for (int64_t at = starts[list]; at < starts[list + 1]; ++at) sum += values[numbers[at]];
      sums[list] = sum;
    }
  });
  return sums;
}

}  // namespace woodlot
