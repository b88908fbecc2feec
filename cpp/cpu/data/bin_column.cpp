#include "cpu/data/bin_column.hpp"

namespace woodlot {
namespace {

// Calls match(i, j) wherever few[i] is many[j].
template <class Match>
void search_among(std::span<const Row> few, std::span<const Row> many, Match match) {
  for (size_t i = 0; i < few.size(); ++i) {
    size_t j = 0;
    for (size_t n = many.size(); n > 1; n -= n / 2) j += many[j + n / 2] <= few[i] ? n / 2 : 0;
    if (many[j] == few[i]) match(i, j);
  }
}

}  // namespace

void SparseColumn::read(std::span<const Row> wanted, uint16_t* out) const {
  std::fill_n(out, wanted.size(), default_bin);
  if (wanted.empty()) return;
  const auto first = std::ranges::lower_bound(rows, wanted.front());
  const std::span<const Row> listed(first, std::upper_bound(first, rows.end(), wanted.back()));
  const uint16_t* const listed_bins = bins.data() + (first - rows.begin());
  if (listed.size() > 4 * wanted.size()) {
    search_among(wanted, listed, [=](size_t i, size_t entry) { out[i] = listed_bins[entry]; });
  } else if (wanted.size() > 4 * listed.size()) {
    search_among(listed, wanted, [=](size_t entry, size_t i) { out[i] = listed_bins[entry]; });
  } else {
    for (size_t i = 0, entry = 0; i < wanted.size() && entry < listed.size();) {
      const Row a = wanted[i], b = listed[entry];
      out[i] = a == b ? listed_bins[entry] : default_bin;
      i += a <= b, entry += b <= a;
    }
  }
}

}  // namespace woodlot
