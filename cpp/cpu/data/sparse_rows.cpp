#include "cpu/data/sparse_rows.hpp"

#include <numeric>

#include "cpu/runtime/thread_pool.hpp"

namespace woodlot {
namespace {

constexpr double kBlocksInCache = 1 << 15, kFewestEntriesInRow = 4;

// Returns a block's entries, in units of √(the entries before it). A long column has finer blocks,
// since it costs more to search in vain.
double block_size(const SparseColumn& column) {
  return std::min(1.0, std::sqrt(std::sqrt(2500 / double(column.size() + 1))));
}

// The way that a chain runs through its feature's bins, towards the default bin.
enum class Side { low, high, unordered };

struct Chain {
  int feature;
  Side side;
  uint32_t n_blocks;
};

// Divides one feature at a time into chains and blocks.
class FeatureBlocks {
 public:
  static constexpr uint32_t kNoBlock = UINT32_MAX;

  FeatureBlocks(size_t n_rows, size_t fewest) : n_rows_(n_rows), fewest_(fewest) {}

  // Finds the blocks of one chain. It has none if the feature lacks it, or it cannot fill a leaf.
  void find(const Binning& binning, const SparseColumn& column, Side side) {
    counts_.assign(binning.n_bins, 0);
    for (uint16_t bin : column.bins()) ++counts_[bin];
    one_bin_.clear();
    const bool has_order = !binning.categorical && column.default_bin != 0 && counts_[0] == 0;
    if (has_order == (side == Side::unordered)) return;
    block_of_.assign(binning.n_bins, has_order ? kNoBlock : 0);
    if (!has_order) return one_bin_.push_back(false);

    double before = 0, limit = 0;
    const int step = side == Side::low ? 1 : -1;
    for (int bin = step > 0 ? 1 : binning.n_bins - 1; bin != column.default_bin; bin += step) {
      if (counts_[bin] == 0) continue;
      if (before + counts_[bin] > limit) {
        one_bin_.push_back(true);
        // No cut is allowed among the first entries, which cannot fill a leaf.
        const double to_nearer_end = std::min(before, double(n_rows_) - before);
        limit = std::max(double(fewest_), before + block_size(column) * std::sqrt(to_nearer_end));
      } else {
        one_bin_.back() = false;
      }
      before += counts_[bin];
      block_of_[bin] = n_blocks() - 1;
    }
    if (before < double(fewest_)) one_bin_.clear();
  }

  uint32_t n_blocks() const { return static_cast<uint32_t>(one_bin_.size()); }
  bool is_one_bin(uint32_t block) const { return one_bin_[block]; }

  // Calls visit(row, block) for each entry of the chain.
  template <class Visitor>
  void for_each_entry(const SparseColumn& column, Visitor visit) const {
    const auto rows = column.rows();
    const auto bins = column.bins();
    for (size_t i = 0; i < rows.size(); ++i) {
      if (block_of_[bins[i]] != kNoBlock) visit(rows[i], block_of_[bins[i]]);
    }
  }

 private:
  size_t n_rows_, fewest_;
  std::vector<uint32_t> counts_, block_of_;  // by bin
  std::vector<bool> one_bin_;                // by block
};

void fill_part(std::span<const Binning> binnings, std::span<const SparseColumn* const> columns,
               std::span<const int> features, size_t n_rows, size_t fewest, SparseRows& part) {
  constexpr uint32_t kLanes = SparseRows::kLanes;
  // While the entries are dealt out, each row's start serves as the end of the row before it.
  std::vector<size_t>& starts = part.row_start;
  starts.assign(n_rows + 2, 0);
  FeatureBlocks blocks(n_rows, fewest);
  std::vector<Chain> chains;
  for (int feature : features) {
    checkpoint();
    for (Side side : {Side::low, Side::high, Side::unordered}) {
      blocks.find(binnings[feature], *columns[feature], side);
      if (blocks.n_blocks() == 0) continue;
      chains.push_back({feature, side, blocks.n_blocks()});
      blocks.for_each_entry(*columns[feature], [&](Row row, uint32_t) { ++starts[row + 2]; });
    }
  }
  std::ranges::stable_sort(chains, std::greater(), &Chain::n_blocks);
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  part.blocks.resize(starts.back());

  for (const auto [feature, side, n_blocks] : chains) {
    const auto lane = static_cast<uint32_t>(part.features.size() % kLanes);
    if (lane == 0) {
      checkpoint();
      part.first_level.push_back(part.first_level.back() + n_blocks);
      part.panel_of.resize(part.first_level.back(), static_cast<uint32_t>(part.n_panels()));
      part.one_bin.resize(part.first_level.back());
      part.unordered.push_back(0);
    }
    const uint32_t first = part.first_level[part.n_panels() - 1];
    part.features.push_back(feature);
    part.unordered.back() |= (side == Side::unordered) << lane;
    blocks.find(binnings[feature], *columns[feature], side);
    for (uint32_t i = 0; i < n_blocks; ++i) part.one_bin[first + i] |= blocks.is_one_bin(i) << lane;
    blocks.for_each_entry(*columns[feature], [&](Row row, uint32_t block) {
      part.blocks[starts[row + 1]++] = (first + block) * kLanes + lane;
    });
  }
}

}  // namespace

std::vector<SparseRows> list_by_rows(std::span<const Binning> binnings,
                                     std::span<const BinColumn> columns, size_t n_rows,
                                     size_t fewest, int n_threads) {
  // A dense matrix's columns are listed only for as long as this takes.
  std::vector<SparseColumn> listed(columns[0].sparse ? 0 : columns.size());
  parallel_for(listed.size(), n_threads, [&](size_t i, int) {
    listed[i] = SparseColumn(columns[i], binnings[i].n_bins, n_rows);
  });
  std::vector<const SparseColumn*> lists;
  std::vector<int> features;
  double n_entries = 0, n_blocks = 0;
  for (int feature = 0; feature < std::ssize(columns); ++feature) {
    lists.push_back(listed.empty() ? columns[feature].sparse : &listed[feature]);
    if (lists.back()->size() < fewest) continue;
    features.push_back(feature);
    n_entries += double(lists.back()->size());
    n_blocks += 2 * std::sqrt(double(lists.back()->size())) / block_size(*lists.back());
  }
  const double most = n_entries / double(n_rows + 1) / kFewestEntriesInRow;
  const double n_each =
      std::min(std::ceil(n_blocks / kBlocksInCache / n_threads), most / n_threads);
  const double n_parts =
      n_each < 1 ? std::min<double>(most, n_threads) : std::floor(n_each) * n_threads;
  std::vector<SparseRows> parts(static_cast<size_t>(std::max(1.0, n_parts)));

  // From the longest down, each feature goes to the part that has the fewest entries so far.
  std::ranges::stable_sort(features, std::greater(), [&](int i) { return lists[i]->size(); });
  std::vector<std::vector<int>> shares(parts.size());
  std::vector<size_t> sizes(parts.size());
  for (int feature : features) {
    const auto smallest = std::ranges::min_element(sizes);
    *smallest += lists[feature]->size();
    shares[smallest - sizes.begin()].push_back(feature);
  }
  parallel_for(parts.size(), n_threads, [&](size_t part, int) {
    fill_part(binnings, lists, shares[part], n_rows, fewest, parts[part]);
  });
  return parts;
}

}  // namespace woodlot
