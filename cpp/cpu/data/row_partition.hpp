// Which rows are in which node.
#pragma once

#include <span>
#include <vector>

#include "cpu/data/bin_matrix.hpp"
#include "cpu/data/compress.hpp"
#include "cpu/runtime/row_loops.hpp"
#include "tree/bin_split.hpp"

namespace woodlot {

// Returns the rule for a number's bins. Less one, the missing values' bin wraps round to the top.
inline KeyRule key_rule(const BinSplit& split) {
  return {!split.missing_left, uint16_t(split.last_left - !split.missing_left)};
}

// The rows are dealt in blocks to shards, one for each thread. A shard is divided on its own, so
// threads share nothing, and within it a node's rows stay ascending.
class RowPartition {
 public:
  struct Range {
    uint32_t begin, end;
  };

  void start(size_t n_rows, int most_shards);

  // Puts in node 0 the rows for which `mark` sets in[i] to 1 and not 0. Shards are marked at once.
  using Marker = std::function<void(size_t begin, size_t n, uint8_t* in, size_t shard)>;
  void select(const Marker& mark);

  int n_shards() const { return static_cast<int>(n_shards_); }

  std::span<const Row> rows(int node, size_t shard) const {
    const Range range = ranges_[node * n_shards_ + shard];
    return {rows_.data() + shard * shard_size_ + range.begin, range.end - range.begin};
  }

  size_t count(int node) const {
    size_t n = 0;
    for (size_t shard = 0; shard < n_shards_; ++shard) n += rows(node, shard).size();
    return n;
  }

  // Calls task(rows) on the node's rows in shards [first, end), at most `most` at a time.
  template <class Task>
  void for_each_chunk(int node, size_t first, size_t end, size_t most, Task task) const {
    for (size_t shard = first; shard < end; ++shard) {
      const std::span<const Row> all = rows(node, shard);
      for (size_t begin = 0; begin < all.size(); begin += most) {
        if (begin > 0 && begin / most % 256 == 0) checkpoint();
        task(all.subspan(begin, std::min(most, all.size() - begin)));
      }
    }
  }

  // Calls task(i, rows, shard) until it has had all the rows of each of `nodes`. If the nodes are
  // few, they take turns within each stretch of the table, which then stays in cache.
  template <class Task>
  void for_each_run(std::span<const int> nodes, Task task) const {
    constexpr size_t kStretch = 1 << 15;
    const size_t stretch = nodes.size() <= kStretch / 64 ? kStretch * n_shards_ : n_rows_;
    parallel_for(n_shards_, n_shards_, [&](size_t shard, int) {
      std::vector<uint32_t> done(nodes.size());
      for (size_t start = 0; start < n_rows_; start += stretch) {
        for (size_t i = 0; i < nodes.size(); ++i) {
          std::span<const Row> run = rows(nodes[i], shard).subspan(done[i]);
          if (start + stretch < n_rows_) {
            size_t n = 0;
            while (n + 16 <= run.size() && run[n + 15] < start + stretch) n += 16;
            run = run.first(n);
          }
          done[i] += static_cast<uint32_t>(run.size());
          if (!run.empty()) task(i, run, shard);
        }
      }
    });
  }

  void make_room(int n_nodes) {
    if (n_nodes * n_shards_ > ranges_.size()) ranges_.resize(2 * n_nodes * n_shards_);
  }

  // Gives one shard's rows of `node` to `left` and `right`. `marks` is scratch, kept at zero.
  void divide(const BinMatrix& matrix, const BinSplit& split, int node, int left, int right,
              size_t shard, std::vector<uint8_t>& marks);

  // Sets `listed` to the node's rows, shard after shard.
  void list(int node, std::vector<Row>& listed) const;

  // Gives the node's rows a new order, and gives ranges of that to the nodes from `first_new` on.
  void arrange(int node, std::span<const Row> ordered, int first_new,
               std::span<const Range> ranges);

 private:
  size_t n_rows_ = 0, n_shards_ = 1, block_ = 0, shard_size_ = 0;
  Buffer<Row> rows_, spare_;
  std::vector<Range> ranges_;
};

}  // namespace woodlot
