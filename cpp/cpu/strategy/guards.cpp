#include "cpu/strategy/guards.hpp"

#include "common/maths.hpp"
#include "tree/value_cut.hpp"

namespace woodlot {
namespace {

// A path is nearly over in a smaller node, so a guard there would change little.
constexpr int64_t kFewestGuardedRows = 8;
constexpr int kMostConstantFeatures = 2;
// This bounds the size of a guard that must list the categories which its node lacks.
constexpr size_t kMostLackingCategories = 256;
// Prediction is several times as fast while every tree has at most this many leaves.
constexpr size_t kMostSweptLeaves = 256;

// A feature that a node drew: the one that it cut, or one that it passed over as constant.
struct DrawnFeature {
  int node, feature;
};

// The bins that a node's rows occupy. Each field is a maximum, so workers can combine them.
struct Occupied {
  int64_t highest = 0, minus_lowest = -INT32_MAX, has_missing = 0;

  void add(int64_t bin) {
    highest = std::max(highest, bin);
    if (bin > 0) minus_lowest = std::max(minus_lowest, -bin);
    has_missing |= bin == 0;
  }
};

std::vector<DrawnFeature> list_drawn_features(const GrowingTree& tree, int n_features) {
  std::vector<DrawnFeature> drawn;
  FeatureSampler sampler;
  for (int node = 0; node < tree.size(); ++node) {
    if (!tree.may_split(node) || tree.count(node) < kFewestGuardedRows) continue;
    sampler.start(tree, node, n_features);
    // A node that could have been cut, and was not, has rows that are alike in every feature.
    const int n_constant = tree[node].kept ? tree[node].n_offered - 1 : sampler.size();
    while (sampler.drawn() < std::min(n_constant, kMostConstantFeatures)) {
      drawn.push_back({node, sampler.next()});
    }
    if (tree[node].kept) drawn.push_back({node, tree[node].cut.feature});
  }
  return drawn;
}

std::vector<Occupied> find_occupied(const TreeLearner& learner, const BinMatrix& matrix,
                                    const Communicator& communicator,
                                    std::span<const DrawnFeature> drawn) {
  const GrowingTree& tree = learner.tree();
  std::vector<Occupied> by_shard(drawn.size() * learner.n_shards());
  std::vector<std::vector<uint16_t>> bins(learner.n_shards());
  learner.for_each_run([&](size_t leaf, std::span<const Row> rows, size_t shard) {
    bins[shard].resize(rows.size());
    for (int node = learner.leaf_nodes()[leaf]; node >= 0; node = tree[node].parent) {
      for (const DrawnFeature& at :
           std::ranges::equal_range(drawn, node, {}, &DrawnFeature::node)) {
        matrix.column(at.feature).read(rows, bins[shard].data());
        Occupied& occupied = by_shard[shard * drawn.size() + (&at - drawn.data())];
        for (uint16_t bin : bins[shard]) occupied.add(bin);
      }
    }
  });
  std::vector<int64_t> fields(3 * drawn.size(), INT64_MIN);
  for (size_t i = 0; i < by_shard.size(); ++i) {
    int64_t* const most = &fields[3 * (i % drawn.size())];
    most[0] = std::max(most[0], by_shard[i].highest);
    most[1] = std::max(most[1], by_shard[i].minus_lowest);
    most[2] = std::max(most[2], by_shard[i].has_missing);
  }
  communicator.max(fields);
  std::vector<Occupied> all;
  for (size_t i = 0; i < fields.size(); i += 3)
    all.push_back({fields[i], fields[i + 1], fields[i + 2]});
  return all;
}

// A value x above the node's range is cut off with the chance (x − high) / (x − low), which is the
// chance that x is above low + (high − low) / u for a uniform u. The other side is its mirror.
void guard_number(Key key, int feature, const Binning& binning, Occupied occupied,
                  double expected_up_to, std::vector<Guard>& guards) {
  const bool is_constant = occupied.highest == -occupied.minus_lowest;
  if (!binning.exact && occupied.highest + occupied.minus_lowest < 2) return;
  const double low = value_of_bin(binning, int(-occupied.minus_lowest));
  const double high = value_of_bin(binning, int(occupied.highest));
  const double reach = (high - low) / uniform(key);
  const double above =
      std::max({binning.midpoint_of(high, kInfinity), low + reach, expected_up_to});
  const double below = std::min(binning.midpoint_of(-kInfinity, low), high - reach);
  const bool isolates_missing = !occupied.has_missing && (is_constant || key % 2 == 0);
  if (above < kInfinity || isolates_missing)
    guards.push_back({feature, false, !isolates_missing, above});
  if (below > -kInfinity) guards.push_back({feature, true, false, below});
}

// Returns the ascending codes of the categories that the node's rows have.
std::vector<uint16_t> list_categories(const GrowingTree& tree, DrawnFeature drawn,
                                      Occupied occupied) {
  if (!tree[drawn.node].kept || drawn.feature != tree[drawn.node].cut.feature)
    return {uint16_t(occupied.highest - 1)};
  std::vector<uint16_t> codes;
  for (bool left : {true, false}) {
    for (uint16_t bin : tree.categories(drawn.node, left)) {
      if (bin > 0) codes.push_back(bin - 1);
    }
  }
  std::ranges::sort(codes);
  return codes;
}

// Another category is as odd as those that only one of the node's rows has, so it shares one chance
// with them. Of n rows in k categories of equal size, about n × exp(−n / k) are alone in theirs.
void guard_categories(Key key, const GrowingTree& tree, DrawnFeature drawn, const Binning& binning,
                      Occupied occupied, std::vector<Guard>& guards) {
  const std::vector<uint16_t> codes = list_categories(tree, drawn, occupied);
  const double n_rows = double(tree.count(drawn.node));
  const double n_alone = n_rows * exponential(-n_rows / double(codes.size()));
  if (uniform(key) * (1 + n_alone) > 1) return;
  if (!occupied.has_missing) {
    guards.push_back({drawn.feature, true, true, 0.0, codes});
    return;
  }
  // A split lists the categories that part from the missing values, which here must go on.
  const size_t n_codes = size_t(binning.n_bins - 1);
  if (n_codes == codes.size() || n_codes - codes.size() > kMostLackingCategories) return;
  std::vector<uint16_t> lacking;
  for (uint16_t code = 0; code < n_codes; ++code) {
    if (!std::ranges::binary_search(codes, code)) lacking.push_back(code);
  }
  guards.push_back({drawn.feature, false, true, 0.0, lacking});
}

// Takes the guards away from the smallest nodes, if that lets the tree be swept.
void fit_for_sweep(const GrowingTree& tree, size_t n_leaves,
                   std::vector<std::vector<Guard>>& guards) {
  if (n_leaves > kMostSweptLeaves / 8 * 7) return;
  std::vector<int> nodes(guards.size());
  std::iota(nodes.begin(), nodes.end(), 0);
  std::ranges::sort(nodes, std::greater(),
                    [&](int node) { return std::pair(tree.count(node), tree[node].key); });
  for (int node : nodes) {
    if ((n_leaves += guards[node].size()) > kMostSweptLeaves) guards[node].clear();
  }
}

}  // namespace

std::vector<std::vector<Guard>> draw_guards(const TreeLearner& learner, const BinMatrix& matrix,
                                            const Communicator& communicator,
                                            std::span<const double> expected_up_to) {
  const GrowingTree& tree = learner.tree();
  const std::vector<DrawnFeature> drawn = list_drawn_features(tree, matrix.n_features());
  const std::vector<Occupied> occupied = find_occupied(learner, matrix, communicator, drawn);
  std::vector<std::vector<Guard>> guards(tree.size());
  for (size_t i = 0; i < drawn.size(); ++i) {
    if (occupied[i].highest == 0) continue;
    const auto [node, feature] = drawn[i];
    const Key key = child_key(cut_key(tree[node].key, feature), CutStream::guard);
    if (const Binning& binning = matrix.binnings()[feature]; binning.categorical) {
      guard_categories(key, tree, drawn[i], binning, occupied[i], guards[node]);
    } else {
      const double expected = expected_up_to.empty() ? -kInfinity : expected_up_to[feature];
      guard_number(key, feature, binning, occupied[i], expected, guards[node]);
    }
  }
  fit_for_sweep(tree, learner.leaf_nodes().size(), guards);
  return guards;
}

}  // namespace woodlot
