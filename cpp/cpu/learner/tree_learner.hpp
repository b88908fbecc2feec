// Growing a tree on a bin matrix, with one thread or several.
#pragma once

#include "cpu/data/sample_weights.hpp"
#include "cpu/learner/group_search.hpp"
#include "cpu/learner/sparse_search.hpp"
#include "tree/row_sample.hpp"

namespace woodlot {

// A learner holds one tree at a time, with the rows in its leaves, and reuses its memory for the
// next. Leaves are numbered from left to right, as in a finished Tree.
class TreeLearner {
 public:
  TreeLearner(const Communicator& communicator, int n_threads);
  TreeLearner(const TreeLearner&) = delete;

  void set_threads(int n_threads);

  // Grows a tree on the sample. The tree lasts until the next is grown.
  const GrowingTree& grow(const BinMatrix& matrix, const RowStats& stats, const RowSample& sample,
                          const TreeSettings& settings, Key key);
  const GrowingTree& tree() const { return work_.tree; }

  // Send all rows down a finished tree, or only those that are marked.
  void route(const BinMatrix& matrix, const Tree& tree);
  void route(const BinMatrix& matrix, const Tree& tree, const RowPartition::Marker& mark);

  // Sets leaf_of[row] for all rows, after which the learner holds no tree. That can be quicker if
  // it has just grown this one.
  void find_leaves(const BinMatrix& matrix, const Tree& tree, bool just_grown, uint32_t* leaf_of);

  // Returns a node for each leaf. After `grow`, that is its node in the growing tree.
  std::span<const int> leaf_nodes() const { return leaves_; }
  int64_t leaf_weight(size_t leaf) const { return work_.tree.weight(leaves_[leaf]); }

  // Sets leaf_of[row] for each row of the sample.
  void write_leaves(uint32_t* leaf_of) const;

  // Calls visit(leaf, rows, shard) on runs of the sample's rows. Shards may be visited at once.
  template <class Visitor>
  void for_each_run(Visitor visit) const {
    work_.rows.for_each_run(leaves_, visit);
  }
  int n_shards() const { return work_.rows.n_shards(); }

  // Returns a sum for each leaf, over all workers. add(leaf, rows, sum) adds some rows to it.
  using AddRows = std::function<void(size_t leaf, std::span<const Row> rows, int64_t& sum)>;
  std::vector<int64_t> sums_by_leaf(const AddRows& add) const;

  // Returns the total sample weight of each leaf's rows.
  std::vector<double> cover(const SampleWeights& weights) const;

 private:
  void start_rows(const BinMatrix& matrix, bool many_nodes);
  std::vector<int64_t> fill_root(const RowSample& sample);
  std::vector<int64_t> add_up_shards(std::vector<int64_t> sums, size_t width) const;
  void divide_now();
  std::span<const int> drop_pure(std::span<const int> nodes);

  int batch_size() const;
  void divide(std::span<const int> nodes);
  void search(std::span<const int> nodes);

  Workspace work_;
  ColumnSearch by_column_{work_};
  GroupSearch by_group_{work_, by_column_};
  SparseSearch by_entry_{work_};
  bool is_by_entry_ = false;
  std::span<const int> divided_;
  std::vector<int> undivided_, leaves_, impure_, left_over_;
  std::vector<double> target_ends_;
  size_t steps_ = 0;
};

}  // namespace woodlot
