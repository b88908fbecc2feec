#include "cpu/data/row_partition.hpp"

#include <cstring>
#include <numeric>

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

constexpr size_t kRun = 512, kFewestShardRows = 2048;

// Lists the marked rows among n from `begin`. Returns their count.
size_t list_marked(const uint8_t* in, Row begin, size_t n, Row* rows) {
  size_t n_listed = 0;
  for (size_t done = 0; done < n; done += kRun) {
    const size_t size = std::min(kRun, n - done);
    Row all[kRun], others[kRun];
    uint16_t keys[kRun];
    vectorised([=, &all, &keys] {
      std::iota(all, all + size, Row(begin + done));
      std::copy_n(in + done, size, keys);
    });
    n_listed += compress_rows(all, keys, size, {0, 0}, others, rows + n_listed);
  }
  return n_listed;
}

}  // namespace

void RowPartition::start(size_t n_rows, int most_shards) {
  n_rows_ = n_rows;
  n_shards_ = std::clamp<size_t>(n_rows / kFewestShardRows, 1, most_shards);
  block_ = block_for(n_rows, n_shards());
  const size_t n_blocks = (n_rows + block_ - 1) / block_;
  shard_size_ = (n_blocks + n_shards_ - 1) / n_shards_ * block_;
  rows_.reserve(n_shards_ * shard_size_);
  spare_.reserve(n_shards_ * shard_size_);
  make_room(1);
}

void RowPartition::select(const Marker& mark) {
  parallel_for(n_shards_, n_shards_, [&](size_t shard, int) {
    Row* const first = rows_.data() + shard * shard_size_;
    size_t n = 0;
    for (size_t begin = shard * block_; begin < n_rows_; begin += n_shards_ * block_) {
      if (begin / block_ / n_shards_ % 64 == 63) checkpoint();
      const size_t size = std::min(block_, n_rows_ - begin);
      uint8_t in[kRowBlock];
      mark(begin, size, in, shard);
      n += list_marked(in, Row(begin), size, first + n);
    }
    ranges_[shard] = {0, static_cast<uint32_t>(n)};
  });
}

void RowPartition::divide(const BinMatrix& matrix, const BinSplit& split, int node, int left,
                          int right, size_t shard, std::vector<uint8_t>& marks) {
  const Range range = ranges_[node * n_shards_ + shard];
  const size_t start = shard * shard_size_ + range.begin, n = range.end - range.begin;
  Row *const rows = rows_.data() + start, *const spare = spare_.data() + start;
  const BinColumn& column = matrix.column(split.feature, n * n_shards_);
  const Binning& binning = matrix.binnings()[split.feature];
  if (binning.categorical && std::ssize(marks) < binning.n_bins) marks.resize(binning.n_bins);
  // A category's key is its mark.
  const KeyRule rule = binning.categorical ? KeyRule{!split.missing_left, 0} : key_rule(split);
  for (uint16_t category : split.categories) marks[category + split.category_to_bin] = 1;
  size_t n_right = 0;
  for (size_t begin = 0; begin < n; begin += kRun) {
    const size_t size = std::min(kRun, n - begin);
    uint16_t keys[kRun];
    if (binning.categorical) {
      column.read({rows + begin, size}, keys,
                  [marked = marks.data()](uint16_t bin) { return marked[bin]; });
    } else {
      column.read({rows + begin, size}, keys);
    }
    n_right +=
        compress_rows(rows + begin, keys, size, rule, rows + begin - n_right, spare + n_right);
  }
  for (uint16_t category : split.categories) marks[category + split.category_to_bin] = 0;
  std::memcpy(rows + n - n_right, spare, n_right * sizeof(Row));
  const auto middle = static_cast<uint32_t>(range.end - n_right);
  ranges_[left * n_shards_ + shard] = {range.begin, middle};
  ranges_[right * n_shards_ + shard] = {middle, range.end};
}

void RowPartition::list(int node, std::vector<Row>& listed) const {
  listed.clear();
  for (size_t shard = 0; shard < n_shards_; ++shard) {
    const std::span<const Row> part = rows(node, shard);
    listed.insert(listed.end(), part.begin(), part.end());
  }
}

void RowPartition::arrange(int node, std::span<const Row> ordered, int first_new,
                           std::span<const Range> ranges) {
  make_room(first_new + static_cast<int>(ranges.size()));
  std::vector<uint32_t> places(ordered.size() + 1);  // where each row goes in the shard
  std::vector<Row> kept(ordered.size() + 1);
  for (size_t shard = 0; shard < n_shards_; ++shard) {
    const uint32_t begin = ranges_[node * n_shards_ + shard].begin;
    uint32_t n_kept = 0;
    for (size_t i = 0; i < ordered.size(); ++i) {
      places[i] = begin + n_kept;
      kept[n_kept] = ordered[i];
      n_kept += n_shards_ == 1 || ordered[i] / block_ % n_shards_ == shard;
    }
    places.back() = begin + n_kept;
    std::copy_n(kept.begin(), n_kept, rows_.data() + shard * shard_size_ + begin);
    for (size_t i = 0; i < ranges.size(); ++i) {
      ranges_[(first_new + i) * n_shards_ + shard] = {places[ranges[i].begin],
                                                      places[ranges[i].end]};
    }
  }
}

}  // namespace woodlot
