// Choosing the terms that a model knows, and finding them in texts.
#pragma once

#include <span>
#include <unordered_map>

#include "common/maths.hpp"
#include "cpu/text/terms.hpp"

namespace woodlot {

struct TermHash : std::hash<std::string_view> {
  using is_transparent = void;
};

template <class Value>
using ByTerm = std::unordered_map<std::string, Value, TermHash, std::equal_to<>>;

// Returns up to `most` terms, commonest first and then in order. Each text stands for `n_rows`
// rows. A term must be in more than one row but fewer than `all_rows`, and have at most `longest`
// characters.
std::vector<std::string> commonest_terms(std::span<const Text> texts,
                                         std::span<const int64_t> n_rows, int64_t all_rows,
                                         size_t longest, size_t most, int n_threads);

// A list of numbers for each of some items. Item i has those from starts[i] up to starts[i + 1].
struct Lists {
  std::vector<int64_t> starts;
  std::vector<int32_t> numbers;
};

// Returns the distinct numbers of each text's known terms, ascending. A text also has its number in
// `wholes`, unless that is negative.
Lists numbers_of_terms(const ByTerm<int32_t>& vocabulary, std::span<const Text> texts,
                       std::span<const int32_t> wholes, bool keeps_signs, int n_threads);

// Returns each list's sum of the values at its numbers.
std::vector<int64_t> sums_of_lists(std::span<const int64_t> starts, const int32_t* numbers,
                                   const int64_t* values, int n_threads);

}  // namespace woodlot
