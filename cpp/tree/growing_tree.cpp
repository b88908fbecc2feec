#include "tree/growing_tree.hpp"

#include "platform/compiler.hpp"
#include "tree/feature_sampler.hpp"

namespace woodlot {

void GrowingTree::start(const TreeSettings& settings, const SumLayout& layout, Key tree_key,
                        std::span<const int64_t> totals) {
  settings_ = &settings;
  layout_ = layout;
  nodes_.clear();
  free_slots_.clear();
  categories_.clear();
  sums_.assign(totals.begin(), totals.end());
  // Room that is never used costs nothing, whereas moving a deep tree's nodes does.
  if (settings.max_leaves == 0 && settings.max_depth > 20) {
    const int64_t most_leaves = layout.count(totals[layout.n_values]) / settings.min_rows_leaf;
    nodes_.reserve(std::min<size_t>(most_leaves * 17 / 8, 1 << 20));
  }
  add_node(child_key(tree_key, Stream::root), -1, 0);
  const double all_weight = double(weight(0)) * layout_.weight_unit;
  least_gain_ = settings.min_impurity_decrease * all_weight * (1 - 1e-9);
}

void GrowingTree::start_below(const GrowingTree& whole, int id) {
  settings_ = whole.settings_;
  layout_ = whole.layout_;
  least_gain_ = whole.least_gain_;
  nodes_.assign(1, whole[id]);
  nodes_[0].slot = 0;
  free_slots_.clear();
  categories_.clear();
  sums_.assign(whole.sums(id), whole.sums(id) + layout_.width);
}

void GrowingTree::graft(int id, const GrowingTree& subtree) {
  const int node_shift = size() - 1, slot_shift = static_cast<int>(sums_.size() / layout_.width);
  const auto shift = [=, category_shift = categories_.size()](Node& node) {
    node.parent = node.parent == 0 ? id : node.parent + node_shift;
    node.left += node.left < 0 ? 0 : node_shift;
    node.slot += node.slot < 0 ? 0 : slot_shift;
    node.first_category += category_shift;
  };
  const int parent = nodes_[id].parent;
  release_slot(nodes_[id]);
  shift(nodes_[id] = subtree[0]);
  nodes_[id].parent = parent;
  for (const Node& node : std::span(subtree.nodes_).subspan(1)) shift(nodes_.emplace_back(node));
  sums_.insert(sums_.end(), subtree.sums_.begin(), subtree.sums_.end());
  for (int slot : subtree.free_slots_) free_slots_.push_back(slot + slot_shift);
  categories_.insert(categories_.end(), subtree.categories_.begin(), subtree.categories_.end());
}

int GrowingTree::take_slot() {
  if (free_slots_.empty()) {
    sums_.resize(sums_.size() + layout_.width);
    return static_cast<int>(sums_.size() / layout_.width) - 1;
  }
  const int slot = free_slots_.back();
  free_slots_.pop_back();
  return slot;
}

void GrowingTree::release_slot(Node& node) {
  free_slots_.push_back(node.slot);
  node.slot = -1;
}

void GrowingTree::add_node(Key key, int parent, int slot) {
  const int depth = parent < 0 ? 0 : nodes_[parent].depth + 1;
  const int64_t* sums = &sums_[size_t(slot) * layout_.width];
  Node& node = nodes_.emplace_back();
  node.key = key;
  node.packed = sums[layout_.n_values];
  node.parent = parent;
  node.depth = depth;
  node.slot = slot;

  const int64_t weight = layout_.weight(node.packed);
  if (layout_.shape == SumShape::one_class) {
    const int64_t* whole = std::find(sums, sums + layout_.n_values, weight);
    if (whole != sums + layout_.n_values) node.sole_class = static_cast<int>(whole - sums);
  } else if (settings_->criterion == Criterion::gini && (sums[0] == 0 || sums[0] == weight)) {
    node.sole_class = sums[0] != 0;
  }
  if (node.sole_class >= 0) release_slot(node);
}

std::span<const uint16_t> GrowingTree::categories(int id, bool left) const {
  const Node& node = nodes_[id];
  const uint16_t* first = categories_.data() + node.first_category;
  return left ? std::span(first, node.cut.left) : std::span(first + node.cut.left, node.cut.right);
}

void GrowingTree::propose(int id, const Split& split) {
  if (!split.found() || split.gain < least_gain_) return;
  const int left_slot = take_slot(), right_slot = take_slot();
  const size_t width = layout_.width;
  const int64_t* totals = sums(id);
  for (size_t lane = 0; lane < width; ++lane) {
    sums_[left_slot * width + lane] = split.left_sums[lane];
    sums_[right_slot * width + lane] = totals[lane] - split.left_sums[lane];
  }
  Node& node = nodes_[id];
  node.cut = split.cut;
  node.gain = split.gain;
  node.n_offered = static_cast<int32_t>(split.rank + 1);
  node.left = size();
  node.first_category = categories_.size();
  categories_.insert(categories_.end(), split.categories.begin(), split.categories.end());
  const Key key = node.key;
  add_node(child_key(key, 0), id, left_slot);
  add_node(child_key(key, 1), id, right_slot);
}

void GrowingTree::keep(int id) {
  nodes_[id].kept = true;
  if (settings_->ccp_alpha == 0) release_slot(nodes_[id]);
}

// Minimal cost-complexity pruning (Breiman and others, 1984). Children come after their parents.
void GrowingTree::prune() {
  const double cost = settings_->ccp_alpha * double(weight(0)) * layout_.weight_unit;
  std::vector<double> worth(nodes_.size());
  for (int id = size(); id-- > 0;) {
    Node& node = nodes_[id];
    if (!node.kept) continue;
    worth[id] = std::max(0.0, node.gain - cost + worth[node.left] + worth[node.left + 1]);
    node.kept = worth[id] > 0;
  }
}

std::vector<int> GrowingTree::finish() {
  if (settings_->ccp_alpha > 0) prune();
  std::vector<int> leaves, pending{0};
  leaves.reserve(nodes_.size() / 2 + 1);
  preorder_.clear();
  while (!pending.empty()) {
    int id = pending.back();
    pending.pop_back();
    for (; nodes_[preorder_.emplace_back(id)].kept; id = nodes_[id].left) {
      pending.push_back(nodes_[id].left + 1);
    }
    leaves.push_back(id);
  }
  return leaves;
}

Tree GrowingTree::finalize(std::span<const Binning> binnings, std::span<const double> cover) const {
  Tree tree;
  size_t n_leaves = cover.size(), n_splits = n_leaves - 1;
  tree.cover.assign(cover.begin(), cover.end());
  tree.row_count.resize(n_leaves);
  tree.feature.resize(n_splits);
  tree.children.resize(2 * n_splits);
  tree.threshold.resize(n_splits);
  tree.missing_left.resize(n_splits);
  tree.gain_share.resize(n_splits);

  // Backwards, a split's two subtrees are the last that were met.
  struct Subtree {
    int32_t root;
    double cover;
  };
  std::vector<Subtree> met;
  std::vector<int> split_nodes(n_splits);
  std::vector<double> gains(n_splits);
  for (size_t i = preorder_.size(); i-- > 0;) {
    if (i >= 16) prefetch(&nodes_[preorder_[i - 16]].cut);
    const Node& node = nodes_[preorder_[i]];
    if (!node.kept) {
      tree.row_count[--n_leaves] = static_cast<uint32_t>(layout_.count(node.packed));
      met.push_back({~int32_t(n_leaves), cover[n_leaves]});
      continue;
    }
    const size_t split = --n_splits;
    const Subtree left = met.back(), right = met[met.size() - 2];
    met.pop_back();
    met.back() = {int32_t(split), left.cover + right.cover};
    split_nodes[split] = preorder_[i];
    tree.gain += gains[split] = node.gain;
    tree.feature[split] = node.cut.feature;
    if (const Binning& binning = binnings[node.cut.feature]; !binning.categorical) {
      tree.threshold[split] = binning.threshold(node.cut.left, node.cut.right);
    }
    tree.children[2 * split] = left.root;
    tree.children[2 * split + 1] = right.root;
    tree.missing_left[split] = node.cut.missing == MissingSide::unseen
                                   ? left.cover >= right.cover * (1 - 1e-9)
                                   : node.cut.missing == MissingSide::left;
  }

  FeatureSampler sampler;
  for (size_t split = 0; split < split_nodes.size(); ++split) {
    const int id = split_nodes[split];
    const bool missing_left = tree.missing_left[split];
    tree.gain_share[split] = tree.gain > 0 ? static_cast<float>(gains[split] / tree.gain) : 0.0f;
    if (binnings[tree.feature[split]].categorical) {
      tree.threshold[split] = double(tree.set_start.size() - 1);
      for (uint16_t bin : categories(id, !missing_left)) tree.set_categories.push_back(bin - 1);
      std::sort(tree.set_categories.begin() + tree.set_start.back(), tree.set_categories.end());
      tree.set_start.push_back(std::ssize(tree.set_categories));
    }
    if (settings_->record_offers) {
      sampler.start(*this, id, static_cast<int>(binnings.size()));
      auto& offered = tree.offered.emplace_back();
      while (sampler.drawn() < std::max(sampler.quota(), nodes_[id].n_offered))
        offered.push_back(sampler.next());
    }
  }
  return tree;
}

}  // namespace woodlot
