#include "cpu/learner/sparse_search.hpp"

#include <queue>

namespace woodlot {
namespace {

// Offered a smaller share of the features than this, a node searches them all for less than it
// would take to sum the blocks.
constexpr double kLeastShareToBound = 0.03;
// The sums that are kept for subtraction have together about this many blocks for each entry.
constexpr double kKeptBlocksPerEntry = 0.3, kFewestKeptBlocks = 1 << 18;
// A node is small if it has fewer entries than this for each block.
constexpr double kSmallEntriesPerBlock = 0.3;

bool can_bound(const BinMatrix& matrix, const SumLayout& layout, const TreeSettings& settings) {
  return layout.shape == SumShape::pair && settings.criterion != Criterion::poisson &&
         !settings.random_thresholds &&
         double(settings.max_features) >= kLeastShareToBound * matrix.n_features();
}

}  // namespace

// This search adds up the entries of all features, offered or not. Only many boosted trees repay
// listing them.
bool SparseSearch::pays(const BinMatrix& matrix, const SumLayout& layout,
                        const TreeSettings& settings) {
  const double n_features = matrix.n_features();
  const double n_offered = std::min(double(settings.max_features), n_features);
  const double n_leaves =
      std::min(settings.max_leaves > 0 ? double(settings.max_leaves) : kInfinity,
               std::exp2(double(settings.max_depth)));
  if (settings.criterion != Criterion::newton || !can_bound(matrix, layout, settings) ||
      n_offered < 64 || n_leaves > 1024 || matrix.groups().n_unordered() > n_features / 20) {
    return false;
  }
  // A search by column reads the offered features of each row. A search by group subtracts every
  // bin at each node, and scans those that are offered. The factors were measured.
  const double entries_a_row = matrix.groups().share_summed() * n_features;
  const double n_bins_visited =
      std::min(n_leaves, 32.0) * double(matrix.n_cells()) * (1 + n_offered / n_features);
  return entries_a_row < 1.6 * n_offered &&
         entries_a_row * double(matrix.n_rows()) < 0.22 * n_bins_visited;
}

void SparseSearch::start_tree() {
  const BinMatrix& matrix = *work_.matrix;
  for (NodeSums& sums : kept_) free_.push_back(std::move(sums));
  kept_.clear();
  const auto parts = matrix.sparse_rows(work_.tree.settings().min_rows_leaf, work_.n_threads);
  if (std::exchange(parts_, parts).data() != parts.data()) free_.clear();
  double n_entries = 0, n_blocks = 1;
  for (const SparseRows& part : parts) {
    n_entries += double(part.blocks.size());
    n_blocks += double(part.n_blocks());
  }
  entries_a_row_ = n_entries / double(matrix.n_rows());
  small_rows_ = kSmallEntriesPerBlock * n_blocks / std::max(entries_a_row_, 1e-9);
  entries_a_column_ = n_entries / matrix.n_features();
  most_kept_ = static_cast<size_t>(
      std::max(2.0, std::max(kKeptBlocksPerEntry * n_entries, kFewestKeptBlocks) / n_blocks));
  uses_bounds_ = can_bound(matrix, work_.layout(), work_.tree.settings());
  counts_.resize(parts.size());
  for (Query& query : queries_) {
    query.findings.resize(std::max<size_t>(parts.size(), work_.n_threads));
    for (size_t i = 0; i < parts.size(); ++i)
      query.findings[i].room.reserve(parts[i].n_panels() * SparseRows::kLanes);
  }

  row_labels_.assign(matrix.n_rows(), UINT32_MAX);
  node_labels_.assign(1, 0);
  int64_t least = INT64_MAX;
  for (Row row : work_.rows.rows(0, 0)) {
    row_labels_[row] = 0;
    if (uses_bounds_) least = std::min(least, work_.table.data()[size_t{2} * row + 1]);
  }
  least_row_weight_ = double(work_.layout().weight(least));
}

void SparseSearch::search(std::span<const int> divided, std::span<const int> nodes) {
  const GrowingTree& tree = work_.tree;
  node_labels_.resize(tree.size());
  for (int node : divided) {
    const int left = tree[node].left, smaller = tree.smaller_child(node);
    node_labels_[left] = node_labels_[left + 1] = node_labels_[node];
    node_labels_[smaller] = smaller;
    for (Row row : work_.rows.rows(smaller, 0)) row_labels_[row] = smaller;
  }
  if (uses_bounds_) return search_by_bounds(divided.empty() ? -1 : divided[0], nodes);
  for (int node : nodes) {
    Query& query = queries_[0];
    start_query(query, node);
    const double n_entries = double(tree.count(node)) * entries_a_row_;
    const bool is_large = 4 * n_entries > query.sampler.quota() * (entries_a_column_ + 30);
    is_large ? search_by_rank(query) : search_by_count(query);
  }
}

void SparseSearch::start_query(Query& query, int node) {
  if (double(work_.tree.count(node)) * entries_a_row_ > 1000) checkpoint();
  query.node = node;
  query.sampler.start(work_.tree, node, work_.matrix->n_features());
  query.sampler.draw_all();
  for (Findings& findings : query.findings) findings.best.score = kNoScore;
  query.best_score.store(kNoScore, std::memory_order_relaxed);
}

// Searches every feature that the node is offered.
void SparseSearch::search_by_rank(Query& query) {
  constexpr size_t kRun = 64;
  const FeatureSampler& sampler = query.sampler;
  const int n_threads =
      threads_for(sampler.quota() * (entries_a_column_ + 30) / 4, work_.n_threads);
  for (Scratch& scratch : std::span(work_.scratch).first(n_threads))
    scratch.search.start_node(work_.tree, query.node);
  parallel_blocks(sampler.quota(), kRun, n_threads, [&](size_t begin, size_t end, int slot) {
    for (int rank = int(begin); rank < int(end); ++rank)
      consider(query.node, sampler.at(rank), rank, work_.scratch[slot], query.findings[slot].best);
  });
  Split& best = query.findings[0].best;
  for (int slot = 1; slot < n_threads; ++slot) best.take_if_better(query.findings[slot].best);
  for (int rank = sampler.quota(); rank < sampler.size() && !best.found(); ++rank)
    consider(query.node, sampler.at(rank), rank, work_.scratch[0], best);
  work_.tree.propose(query.node, best);
}

// Searches the features in which the node has enough entries to fill a leaf.
void SparseSearch::search_by_count(Query& query) {
  const std::span<const Row> rows = work_.rows.rows(query.node, 0);
  const int n_threads = threads_for(double(rows.size()) * entries_a_row_, work_.n_threads);
  parallel_for(parts_.size(), n_threads, [&](size_t index, int slot) {
    const SparseRows& part = parts_[index];
    std::vector<uint32_t>& counts = counts_[index];
    Findings& findings = query.findings[index];
    counts.resize(part.features.size());
    Candidate* end = findings.room.data();
    for (Row row : rows) {
      for (uint32_t block : part.of_row(row)) {
        const uint32_t chain = part.chain_of(block);
        if (counts[chain]++ == 0) *end++ = {kInfinity, chain};
      }
    }
    end = std::remove_if(findings.room.data(), end, [&](Candidate found) {
      return std::exchange(counts[found.chain], 0) < work_.tree.settings().min_rows_leaf;
    });
    findings.candidates = {findings.room.data(), end};
    work_.scratch[slot].search.start_node(work_.tree, query.node);
    search_candidates(query, index, work_.scratch[slot]);
  });
  conclude(query);
}

// Searches the features whose bounds reach the best score. One parallel step serves both siblings.
void SparseSearch::search_by_bounds(int parent, std::span<const int> nodes) {
  const GrowingTree& tree = work_.tree;
  const int64_t* const pairs = work_.table.data();
  const auto queries = std::span(queries_).first(nodes.size());
  const int smaller = parent < 0 ? -1 : tree.smaller_child(parent);
  // The smaller of two siblings goes first, so that its sums can be taken from its parent's.
  const bool swaps = nodes.size() == 2 && nodes[1] == smaller;
  for (size_t i = 0; i < nodes.size(); ++i) {
    start_query(queries[i], nodes[i ^ swaps]);
    queries[i].bounded = describe(queries[i].node);
    queries[i].inherits = false;
  }

  double n_summed = 0;
  bool shares_scale = false;
  Terms sibling_total = {};
  if (const auto kept = std::ranges::find(kept_, parent, &NodeSums::node); kept != kept_.end()) {
    if (!nodes.empty() && queries.back().node != smaller) {
      Query& larger = queries.back();
      sibling_total = kept->scale.write(work_.rows.rows(smaller, 0), pairs, sibling_terms_);
      kept->total -= sibling_total;
      larger.inherits = kept->scale.suits(larger.bounded, kept->total);
      shares_scale = larger.inherits && nodes.size() == 2 && !is_small(smaller) &&
                     kept->scale.suits(queries[0].bounded, sibling_total);
      if (larger.inherits) larger.sums = std::move(*kept);
      if (larger.inherits && !shares_scale) n_summed += double(tree.count(smaller));
    }
    if (nodes.empty() || !queries.back().inherits) free_.push_back(std::move(*kept));
    kept_.erase(kept);
  }
  for (Query& query : queries) {
    if (query.inherits) continue;
    const std::span<const Row> rows = work_.rows.rows(query.node, 0);
    n_summed += double(rows.size());
    query.sums = take_sums();
    if (shares_scale) {
      query.sums.scale = queries[1].sums.scale;
      query.sums.total = sibling_total;
      std::swap(query.terms, sibling_terms_);
    } else {
      query.sums.scale = TermScale(query.bounded, rows, pairs);
      query.sums.total = query.sums.scale.write(rows, pairs, query.terms);
    }
  }
  if (nodes.empty()) return;

  const double cost = (n_summed + 0.01 * double(queries.back().bounded.n_rows)) * entries_a_row_;
  parallel_for(parts_.size(), threads_for(cost, work_.n_threads), [&](size_t part, int slot) {
    Scratch& scratch = work_.scratch[slot];
    for (Query& query : queries) {
      BlockSums& sums = query.sums.parts[part];
      if (!query.inherits && is_small(query.node)) {
        sums.set_few(parts_[part], work_.rows.rows(query.node, 0), query.terms.data(),
                     tree.settings().min_rows_leaf);
      } else if (!query.inherits) {
        sums.set(parts_[part], work_.rows.rows(query.node, 0), query.terms.data());
      } else if (shares_scale) {
        sums.subtract(queries[0].sums.parts[part]);
      } else {
        sums.subtract(work_.rows.rows(smaller, 0), sibling_terms_.data());
      }
      scratch.search.start_node(tree, query.node);
      const int64_t best_score = query.best_score.load(std::memory_order_relaxed);
      const double least =
          best_score == kNoScore ? scratch.search.least_score() : std::bit_cast<double>(best_score);
      Candidate* const first = query.findings[part].room.data();
      query.findings[part].candidates = {
          first, sums.list_candidates(query.bounded, query.sums.scale, least, first)};
      search_candidates(query, part, scratch);
    }
  });
  for (Query& query : queries) {
    conclude(query);
    query.sums.node = query.node;
    keep_or_free(std::move(query.sums));
  }
}

// Searches the offered candidates from the highest bound down, until the best score is out of
// reach.
void SparseSearch::search_candidates(Query& query, size_t part, Scratch& scratch) const {
  Findings& findings = query.findings[part];
  const auto rank_of = [&](Candidate candidate) {
    return query.sampler.rank_of(parts_[part].features[candidate.chain]);
  };
  // The bits of scores have the same order as their values.
  const auto may_win = [&](Candidate candidate) {
    return std::bit_cast<int64_t>(candidate.bound) >=
               query.best_score.load(std::memory_order_relaxed) &&
           rank_of(candidate) < query.sampler.quota();
  };
  const auto search = [&](Candidate candidate) {
    if (!may_win(candidate)) return;
    consider(query.node, parts_[part].features[candidate.chain], rank_of(candidate), scratch,
             findings.best);
    int64_t shared = query.best_score.load(std::memory_order_relaxed);
    while (findings.best.score > shared &&
           !query.best_score.compare_exchange_weak(shared, findings.best.score)) {
    }
  };

  // The first search rules out most of the others, which then need no sorting.
  Candidate highest{0, 0};
  for (const Candidate candidate : findings.candidates) {
    if (candidate.bound == kInfinity) {
      search(candidate);
    } else if (candidate.bound > highest.bound && may_win(candidate)) {
      highest = candidate;
    }
  }
  if (highest.bound == 0) return;
  search(highest);
  std::vector<Candidate>& rest = findings.rest;
  rest.clear();
  for (const Candidate candidate : findings.candidates) {
    if (candidate.bound < kInfinity && may_win(candidate) && candidate.chain != highest.chain)
      rest.push_back(candidate);
  }
  std::ranges::make_heap(rest, {}, &Candidate::bound);
  for (; !rest.empty() && may_win(rest[0]); rest.pop_back()) {
    search(rest[0]);
    std::ranges::pop_heap(rest, {}, &Candidate::bound);
  }
}

// Proposes the best split. Without one, it goes through the candidates that were not offered, until
// one can split the node.
void SparseSearch::conclude(Query& query) {
  const FeatureSampler& sampler = query.sampler;
  Split& best = query.findings[0].best;
  for (size_t part = 1; part < parts_.size(); ++part)
    best.take_if_better(query.findings[part].best);
  if (!best.found() && sampler.quota() < sampler.size()) {
    std::vector<int> ranks;
    for (size_t part = 0; part < parts_.size(); ++part) {
      for (const Candidate candidate : query.findings[part].candidates) {
        const int rank = sampler.rank_of(parts_[part].features[candidate.chain]);
        if (rank >= sampler.quota() && rank < sampler.size()) ranks.push_back(rank);
      }
    }
    work_.scratch[0].search.start_node(work_.tree, query.node);
    std::priority_queue lowest(std::greater<int>(), std::move(ranks));
    for (; !lowest.empty() && !best.found(); lowest.pop())
      consider(query.node, sampler.at(lowest.top()), lowest.top(), work_.scratch[0], best);
  }
  work_.tree.propose(query.node, best);
}

// Searches one feature, from the node's rows or from the column's entries, whichever are quicker.
void SparseSearch::consider(int node, int feature, int rank, Scratch& scratch, Split& best) const {
  const BinColumn& column = work_.matrix->column(feature);
  const std::span<const Row> rows = work_.rows.rows(node, 0);
  const bool reads_rows = column.sparse == nullptr || 16 * rows.size() < column.sparse->size();
  const size_t size = reads_rows ? rows.size() : column.sparse->size();
  const int default_bin =
      column.sparse ? column.sparse->default_bin : work_.matrix->groups().default_bin(feature).bin;
  if (scratch.bins.size() < size) scratch.bins.resize(size);
  if (scratch.rows.size() < size) scratch.rows.resize(size);
  Row* const listed = scratch.rows.data();
  uint16_t* const bins = scratch.bins.data();
  size_t n = 0;
  if (reads_rows) {
    column.read(rows, bins);
    for (size_t i = 0; i < size; ++i) {
      const uint16_t bin = bins[i];
      listed[n] = rows[i], bins[n] = bin;
      n += bin != default_bin;
    }
  } else {
    const uint32_t *const labels = row_labels_.data(), label = node_labels_[node];
    const Row* const entry_rows = column.sparse->rows().data();
    const uint16_t* const entry_bins = column.sparse->bins().data();
    for (size_t i = 0; i < size; ++i) {
      const Row row = entry_rows[i];
      const bool is_in_node = labels[row] == label;
      listed[n] = row, bins[n] = entry_bins[i];
      n += is_in_node;
    }
  }
  if (int64_t(n) < work_.tree.settings().min_rows_leaf) return;
  scratch.column.consider(scratch.search, {feature, rank, work_.matrix->binnings()[feature]},
                          {{bins, n}, listed, work_.table.data(), default_bin}, best);
}

BoundedNode SparseSearch::describe(int node) {
  const CutRules& rules = work_.scratch[0].search.rules();
  const int64_t row_weights = work_.tree.weight(node);
  const double weight = std::max(double(row_weights) + 2 * rules.l2, 1.0);
  const double mean = double(work_.tree.sums(node)[0]) / weight;
  return {rules, work_.tree.count(node), row_weights, mean, weight, least_row_weight_};
}

SparseSearch::NodeSums SparseSearch::take_sums() {
  if (free_.empty()) free_.emplace_back().parts.resize(parts_.size());
  NodeSums sums = std::move(free_.back());
  free_.pop_back();
  return sums;
}

// When there is no room, the smallest node gives up its sums.
void SparseSearch::keep_or_free(NodeSums sums) {
  const GrowingTree& tree = work_.tree;
  if (tree[sums.node].left < 0 || is_small(sums.node)) return free_.push_back(std::move(sums));
  kept_.push_back(std::move(sums));
  if (kept_.size() <= most_kept_) return;
  const auto smallest = std::ranges::min_element(
      kept_, {}, [&](const NodeSums& kept) { return tree.count(kept.node); });
  free_.push_back(std::move(*smallest));
  kept_.erase(smallest);
}

}  // namespace woodlot
