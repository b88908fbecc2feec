#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>

#include "bindings/arrays.hpp"
#include "cpu/text/distinct_texts.hpp"
#include "cpu/text/vocabulary.hpp"

namespace woodlot {
namespace {

struct Vocabulary {
  // The terms are bytes, since a whole text need not be valid Unicode.
  Vocabulary(const std::vector<nb::bytes>& terms, const std::vector<int32_t>& given) {
    require(terms.size() == given.size(), "Unequal lengths.");
    numbers.reserve(2 * terms.size());
    for (size_t i = 0; i < terms.size(); ++i)
      numbers[{terms[i].c_str(), terms[i].size()}] = given[i];
  }

  ByTerm<int32_t> numbers;
};

nb::tuple encode(const Vocabulary& self, const std::vector<Text>& texts,
                 const std::vector<int32_t>& wholes, bool keeps_signs, int n_threads) {
  require(texts.size() == wholes.size(), "Unequal lengths.");
  Lists lists = without_gil(
      [&] { return numbers_of_terms(self.numbers, texts, wholes, keeps_signs, n_threads); });
  return nb::make_tuple(to_numpy(std::move(lists.starts)), to_numpy(std::move(lists.numbers)));
}

auto terms_of(const Text& text, bool keeps_signs) {
  std::vector<std::string> terms;
  for_each_term(text, keeps_signs, [&](std::string_view term) { terms.emplace_back(term); });
  return terms;
}

auto commonest(const std::vector<Text>& texts, const std::vector<int64_t>& n_rows, int64_t all_rows,
               size_t longest, size_t most, int n_threads) {
  require(texts.size() == n_rows.size(), "Unequal lengths.");
  return commonest_terms(texts, n_rows, all_rows, longest, most, n_threads);
}

// Returns the first row of each code, and each row's code.
nb::tuple distinct_texts(Array<const int64_t> starts, Array<const uint8_t> bytes, int n_threads) {
  const auto ends = span_of(starts);
  require(!ends.empty() && ends.front() >= 0 && size_t(ends.back()) <= bytes.size(), "Wrong size.");
  Buffer<int32_t> codes(ends.size());
  auto firsts =
      without_gil([&] { return number_texts(ends, span_of(bytes), n_threads, codes.data()); });
  return nb::make_tuple(to_numpy(std::move(firsts)), to_numpy(std::move(codes), ends.size() - 1));
}

auto sums(Array<const int64_t> starts, Array<const int32_t> numbers, Array<const int64_t> values,
          int n_threads) {
  require(starts.size() > 0 && size_t(span_of(starts).back()) == numbers.size(), "Wrong size.");
  return to_numpy(without_gil(
      [&] { return sums_of_lists(span_of(starts), numbers.data(), values.data(), n_threads); }));
}

}  // namespace

void bind_text(nb::module_& module) {
  nb::class_<Vocabulary>(module, "Vocabulary")
      .def(nb::init<const std::vector<nb::bytes>&, const std::vector<int32_t>&>())
      .def("encode", encode);
  module.def("terms_of", terms_of);
  module.def("commonest_terms", commonest, WithoutGil());
  module.def("distinct_texts", distinct_texts);
  module.def("sums_of_lists", sums);
}

}  // namespace woodlot
