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

SparseColumn::SparseColumn(const BinColumn& dense, int n_bins, size_t n_rows) {
  dense.visit([&](const auto* all) {
    std::vector<size_t> counts(n_bins);
    for (size_t row = 0; row < n_rows; ++row) ++counts[all[row]];
    for (size_t seen = counts[0]; 2 * seen < n_rows;) seen += counts[++default_bin];
    const size_t n_listed = n_rows - counts[default_bin];
    std::vector<Row> listed_rows(n_listed + 1);
    std::vector<uint16_t> listed_bins(n_listed + 1);
    for (size_t row = 0, n = 0; row < n_rows; ++row) {
      listed_rows[n] = static_cast<Row>(row), listed_bins[n] = all[row];
      n += all[row] != default_bin;
    }
    append({listed_rows.data(), n_listed}, {listed_bins.data(), n_listed});
  });
}

void SparseColumn::append(std::span<const Row> new_rows, std::span<const uint16_t> new_bins) {
  if (new_rows.empty()) return;
  const size_t size = size_ + new_rows.size();
  auto bytes = std::make_unique<std::byte[]>(size * (sizeof(Row) + sizeof(uint16_t)));
  std::byte* end = bytes.get();
  for (const auto run : {std::as_bytes(rows()), std::as_bytes(new_rows), std::as_bytes(bins()),
                         std::as_bytes(new_bins)}) {
    end = std::copy(run.begin(), run.end(), end);
  }
  bytes_ = std::move(bytes);
  size_ = static_cast<uint32_t>(size);
}

void SparseColumn::read(std::span<const Row> wanted, uint16_t* out) const {
  std::fill_n(out, wanted.size(), default_bin);
  if (wanted.empty()) return;
  const std::span<const Row> rows = this->rows();
  const auto first = std::ranges::lower_bound(rows, wanted.front());
  const std::span<const Row> listed(first, std::upper_bound(first, rows.end(), wanted.back()));
  const uint16_t* const listed_bins = bins().data() + (first - rows.begin());
  constexpr size_t kMostSpread = 8192;
  const size_t spread = wanted.back() - wanted.front() + 1;
  const bool are_alike = wanted.size() < 16 * listed.size() && listed.size() < 16 * wanted.size();
  if (are_alike && spread <= std::min(kMostSpread, 32 * wanted.size())) {
    uint16_t all[kMostSpread];
    std::fill_n(all, spread, default_bin);
    for (size_t entry = 0; entry < listed.size(); ++entry)
      all[listed[entry] - wanted.front()] = listed_bins[entry];
    for (size_t i = 0; i < wanted.size(); ++i) out[i] = all[wanted[i] - wanted.front()];
  } else if (listed.size() > 4 * wanted.size()) {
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
