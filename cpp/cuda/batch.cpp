#include "cuda/batch.hpp"

#include "tree/row_stats.hpp"
#include "tree/split_rules.hpp"

namespace woodlot::cuda {
namespace {

// Short runs fill the card, but each has a whole histogram to clear and add.
constexpr size_t kSumBlocksWanted = 512, kShortestRun = 1024;

// A node's answer is its best candidate, its left sums and then any categories.
constexpr size_t kCandidateWords = sizeof(Candidate) / sizeof(int64_t);

size_t count_lanes(const DeviceTree& tree) { return tree.grown.layout().n_values + 1; }
size_t histogram_size(const DeviceTree& tree) {
  return tree.matrix.host.n_cells() * count_lanes(tree);
}

}  // namespace

// The rows of a node are divided only if a child is searched, since the leaves are later found by
// sending all rows down the tree.
void Batch::add(DeviceTree& tree, std::span<const int> to_divide, std::span<const int> to_search) {
  for (int node : to_search) searched_.push_back({tree, node});
  largest_histogram_ = std::max(largest_histogram_, histogram_size(tree));
  most_category_bins_ = std::max(most_category_bins_, tree.matrix.most_category_bins);
  if (to_divide.empty()) return sum(tree, 0);
  for (int node : to_divide) {
    const auto is_child = [&](int id) { return tree.grown[id].parent == node; };
    const size_t n_searched = std::ranges::find_if_not(to_search, is_child) - to_search.begin();
    if (n_searched > 0) {
      divide(tree, node);
      sum_children(tree, node, to_search.first(n_searched));
    }
    tree.memory.free_slot(node);
    to_search = to_search.subspan(n_searched);
  }
}

void Batch::divide(DeviceTree& tree, int node) {
  const GrowingTree& grown = tree.grown;
  TreeMemory& memory = tree.memory;
  memory.place_children(grown, node);
  const BinSplit split = BinSplit::of(grown, node, tree.matrix.host.binnings());
  partitions_.push_back({uint32_t(n_partition_blocks_), uint32_t(grown.count(node)),
                         memory.entries(node), memory.entries(grown[node].left),
                         memory.entries(grown[node].left + 1),
                         tree.matrix.rule_of(split, stream_)});
  n_partition_blocks_ += blocks_for(grown.count(node), kRowsInBlock);
}

void Batch::sum(DeviceTree& tree, int node) {
  tree.memory.take_slot(tree.grown, node);
  int64_t* const histogram = tree.memory.slot(node).histogram;
  clearings_.push_back({histogram, nullptr, histogram_size(tree)});
  sums_.push_back({0, uint32_t(tree.grown.count(node)), tree.matrix.n_groups,
                   tree.memory.entries(node), tree.matrix.groups.get(),
                   tree.is_quantized ? nullptr : tree.memory.terms(), histogram});
}

// If the parent has kept its histogram, only the smaller child is summed, and the larger is the
// difference.
void Batch::sum_children(DeviceTree& tree, int node, std::span<const int> searched) {
  if (!tree.memory.has_slot(node)) {
    for (int child : searched) sum(tree, child);
    return;
  }
  const int smaller = tree.grown.smaller_child(node);
  const int larger = 2 * tree.grown[node].left + 1 - smaller;
  sum(tree, smaller);
  tree.memory.pass_slot(node, larger);
  if (searched.size() == 1) unsearched_.push_back({tree, smaller});
  subtractions_.push_back({tree.memory.slot(larger).histogram, tree.memory.slot(smaller).histogram,
                           histogram_size(tree)});
}

// Everything is staged before the first launch, so that it crosses in one copy.
void Batch::run() {
  if (searched_.empty()) return;
  const Partition partition{stream_.stage(partitions_), uint32_t(partitions_.size()),
                            stream_.zeros<uint64_t>(partitions_.size())};
  const ReduceHistograms clear{stream_.stage(clearings_)}, subtract{stream_.stage(subtractions_)};
  const SumBins sum_bins = plan_sums();

  const size_t answer_size =
      kCandidateWords + count_lanes(searched_[0].tree) + blocks_for(most_category_bins_, 4);
  int64_t* const answers = stream_.zeros<int64_t>(searched_.size() * answer_size);
  std::vector<NodeQuery> queries;
  size_t within_quota = 1, beyond_quota = 0;
  for (const TreeNode& node : searched_) {
    const NodeQuery& query =
        queries.emplace_back(query_of(node, answers + queries.size() * answer_size));
    within_quota = std::max<size_t>(within_quota, query.quota);
    beyond_quota = std::max<size_t>(beyond_quota, query.n_offered - query.quota);
  }
  Search search{stream_.stage(queries),
                settings_.monotone.empty() ? nullptr : stream_.stage(settings_.monotone),
                false,
                settings_.random_thresholds,
                settings_.cautious_sets,
                settings_.pool_rare_categories};

  stream_.launch(grid_over<ReduceHistograms>(largest_histogram_, clearings_.size()), clear);
  stream_.launch({n_partition_blocks_}, partition);
  stream_.launch({n_sum_blocks_}, sum_bins);
  if (!subtractions_.empty()) {
    stream_.launch(grid_over<ReduceHistograms>(largest_histogram_, subtractions_.size()), subtract);
  }
  launch_search(search, within_quota);
  search.is_beyond_quota = true;
  if (beyond_quota > 0) launch_search(search, beyond_quota);

  const std::vector<int64_t> found = stream_.fetch(answers, searched_.size() * answer_size);
  for (size_t i = 0; i < searched_.size(); ++i) {
    propose(searched_[i], queries[i].scale, &found[i * answer_size]);
  }
  for (const TreeNode& node : unsearched_) node.tree.memory.free_slot(node.id);
}

SumBins Batch::plan_sums() {
  const DeviceTree& any_tree = searched_[0].tree;
  const size_t n_lanes = count_lanes(any_tree);
  const auto passes_of = [=](const SumBins::Task& task) {
    return task.n_groups * (task.terms == nullptr ? 1 : n_lanes);
  };
  size_t work = 0;
  for (const SumBins::Task& task : sums_) work += task.n_entries * passes_of(task);
  const size_t run_length =
      std::clamp(blocks_for(work, kSumBlocksWanted), kShortestRun, QuantizedPair::kMostRows);
  for (SumBins::Task& task : sums_) {
    task.first_block = static_cast<uint32_t>(n_sum_blocks_);
    n_sum_blocks_ += blocks_for(task.n_entries, run_length) * passes_of(task);
  }
  return {stream_.stage(sums_),
          uint32_t(sums_.size()),
          uint32_t(run_length),
          uint32_t(n_lanes),
          uint32_t(any_tree.grown.layout().count_bits),
          Row(any_tree.matrix.host.n_rows())};
}

NodeQuery Batch::query_of(const TreeNode& node, int64_t* answer) {
  const GrowingTree& grown = node.tree.grown;
  sampler_.start(grown, node.id, node.tree.matrix.host.n_features());
  std::vector<int32_t> offered(sampler_.size());
  for (int32_t& feature : offered) feature = sampler_.next();
  const std::span totals(grown.sums(node.id), count_lanes(node.tree));
  const CutRules rules = cut_rules(settings_, grown.layout());
  return {node.tree.memory.slot(node.id),
          node.tree.matrix.features.get(),
          stream_.stage(totals),
          stream_.stage(offered),
          sampler_.quota(),
          sampler_.size(),
          rules,
          gain_scale(settings_.criterion, rules, totals.data()),
          grown[node.id].key,
          reinterpret_cast<Candidate*>(answer),
          answer + kCandidateWords,
          reinterpret_cast<uint16_t*>(answer + kCandidateWords + totals.size())};
}

void Batch::launch_search(Search search, size_t n_features) {
  stream_.launch({n_features, searched_.size()}, SearchNumbers{search});
  if (most_category_bins_ > 0)
    stream_.launch({n_features, searched_.size()}, SearchCategories{search});
  stream_.launch({1, searched_.size()}, ChooseSplits{search});
}

void Batch::propose(const TreeNode& node, const GainScale& scale, const int64_t* answer) {
  GrowingTree& grown = node.tree.grown;
  Candidate best;
  std::memcpy(static_cast<void*>(&best), answer, sizeof best);
  if (best.score != kNoScore) {
    const int64_t *const sums = answer + kCandidateWords, *const end =
                                                              sums + count_lanes(node.tree);
    Split split{best.contesting, best.rank, scale.gain(best.score), best.cut, {sums, end}, {}};
    split.left_sums.resize(grown.layout().width);
    if (node.tree.matrix.host.binnings()[best.cut.feature].categorical) {
      split.categories.resize(best.cut.left + best.cut.right);
      std::memcpy(split.categories.data(), end, 2 * split.categories.size());
    }
    grown.propose(node.id, split);
  }
  if (grown[node.id].left < 0) node.tree.memory.free_slot(node.id);
}

}  // namespace woodlot::cuda
