#include "cpu/data/sparse_rows.hpp"

#include <numeric>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr double kBlocksInCache = 1 << 15, kFewestEntriesInRow = 8;

// Adds the feature's blocks to the part, and sets each bin's.
void add_blocks(const Binning& binning, const SparseColumn& column, SparseRows& part,
                std::vector<uint32_t>& block_of) {
  std::vector<uint8_t>& flags = part.block_flags;
  block_of.assign(binning.n_bins, 0);
  for (uint16_t bin : column.bins) ++block_of[bin];
  if (binning.categorical || column.default_bin == 0 || block_of[0] > 0) {
    block_of.assign(binning.n_bins, static_cast<uint32_t>(flags.size()));
    flags.push_back(SparseRows::kUnordered);
    part.block_start.push_back(part.block_rows.size());
    return;
  }
  std::vector<size_t> places(binning.n_bins);  // where each bin's next row goes
  size_t end = part.block_rows.size();
  for (int step : {1, -1}) {
    double before = 0, limit = 0;
    for (int bin = step > 0 ? 1 : binning.n_bins - 1; bin != column.default_bin; bin += step) {
      const uint32_t count = block_of[bin];
      if (count == 0) continue;
      if (before + count > limit) {
        flags.push_back(SparseRows::kOneBin | (before == 0 ? SparseRows::kOutermost : 0));
        part.block_start.push_back(end);
        limit = before + std::max(4.0, 2 * std::sqrt(before) + 1);
      } else {
        flags.back() &= ~SparseRows::kOneBin;
      }
      places[bin] = std::exchange(end, end + count);
      before += count;
      block_of[bin] = static_cast<uint32_t>(flags.size() - 1);
    }
  }
  part.block_rows.resize(end);
  for (size_t i = 0; i < column.rows.size(); ++i)
    part.block_rows[places[column.bins[i]]++] = column.rows[i];
}

void fill_part(std::span<const Binning> binnings, std::span<const BinColumn> columns, size_t n_rows,
               SparseRows& part) {
  // While the entries are dealt out, each row's start serves as the end of the row before it.
  std::vector<size_t>& starts = part.row_start;
  starts.assign(n_rows + 2, 0);
  for (int feature : part.features) {
    for (Row row : columns[feature].sparse->rows) ++starts[row + 2];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  part.entries.resize(starts.back());
  part.block_rows.reserve(starts.back());
  std::vector<uint32_t> block_of;
  for (uint32_t feature = 0; feature < part.features.size(); ++feature) {
    if (feature % 256 == 0) checkpoint();
    const SparseColumn& column = *columns[part.features[feature]].sparse;
    add_blocks(binnings[part.features[feature]], column, part, block_of);
    part.first_block.push_back(static_cast<uint32_t>(part.block_flags.size()));
    for (size_t i = 0; i < column.rows.size(); ++i) {
      part.entries[starts[column.rows[i] + 1]++] = {feature, block_of[column.bins[i]]};
    }
  }
  part.block_start.push_back(part.block_rows.size());
}

}  // namespace

std::vector<SparseRows> list_by_rows(std::span<const Binning> binnings,
                                     std::span<const BinColumn> columns, size_t n_rows,
                                     size_t fewest, int n_threads) {
  std::vector<int> features;
  std::vector<double> before{0};
  double n_blocks = 0;
  for (const BinColumn& column : columns) {
    if (column.sparse->rows.size() < fewest) continue;
    features.push_back(static_cast<int>(&column - columns.data()));
    before.push_back(before.back() + double(column.sparse->rows.size()));
    n_blocks += std::sqrt(double(column.sparse->rows.size()));
  }
  const double wanted = n_threads * std::ceil(n_blocks / kBlocksInCache / n_threads);
  const double most = before.back() / double(n_rows + 1) / kFewestEntriesInRow;
  std::vector<SparseRows> parts(static_cast<size_t>(std::max(1.0, std::min(wanted, most))));
  const auto start_of = [&](size_t part) -> size_t {
    if (part == parts.size()) return features.size();
    return std::ranges::lower_bound(before, before.back() * double(part) / double(parts.size())) -
           before.begin();
  };
  parallel_for(parts.size(), n_threads, [&](size_t part, int) {
    parts[part].features.assign(features.begin() + start_of(part),
                                features.begin() + start_of(part + 1));
    fill_part(binnings, columns, n_rows, parts[part]);
  });
  return parts;
}

}  // namespace woodlot
