#include "cpu/learner/column_search.hpp"

#include "cpu/learner/small_search.hpp"
#include "cpu/learner/subtree.hpp"

namespace woodlot {
namespace {

// A pass sums at most about this many integers, however wide the table and the batch.
constexpr size_t kMostPassSize = 1 << 22;

}  // namespace

double ColumnSearch::cost(int64_t n_rows) const {
  const double width = work_.layout().width;
  const double bins = double(work_.matrix->n_cells()) / work_.matrix->n_features();
  const double per_row = work_.layout().shape == SumShape::vector ? 3.5 + 0.35 * width : 3.9;
  const bool is_small = n_rows <= most_small_rows(work_.tree.settings(), work_.layout());
  // A small node skips the rows in a default bin. Workers must choose alike, so they never do.
  const bool leaves_out = work_.communicator->alone() && is_small;
  if (leaves_out && work_.tree.settings().random_thresholds &&
      work_.layout().shape == SumShape::pair) {
    return double(work_.features_offered()) * (1.5 * double(n_rows) + 20);
  }
  // Pairs are summed faster where no bin is common, as an addition then seldom waits for the last.
  if (work_.layout().shape == SumShape::pair && !work_.stats->quantized &&
      work_.communicator->alone() && work_.matrix->groups().share_summed() > 0.9) {
    if (!is_small) return double(work_.features_offered()) * 1.7 * (double(n_rows) + bins);
    // Where the weights are counts of draws, a small node's features are searched in lanes.
    if (work_.tree.weight(0) <= 16 * work_.tree.count(0))
      return double(work_.features_offered()) * (1.5 * double(n_rows) + 0.3 * bins);
  }
  const double n_summed =
      double(n_rows) * (leaves_out ? work_.matrix->groups().share_summed() : 1.0);
  return double(work_.features_offered()) * (1.3 * double(n_rows) + n_summed * (per_row - 1.3) +
                                             std::min(n_summed, bins) * (1.3 + 0.2 * width));
}

void ColumnSearch::search(std::span<const int> nodes) {
  small_.clear();
  queries_.clear();
  const int64_t most_small = most_small_rows(work_.tree.settings(), work_.layout());
  for (int node : nodes) {
    if (work_.communicator->alone() && work_.tree.count(node) <= most_small) {
      small_.push_back(node);
    } else {
      queries_.push_back({node});
    }
  }
  if (has_independent_subtrees(work_.tree.settings())) {
    std::mutex mutex;
    parallel_for(small_.size(), work_.n_threads, [&](size_t i, int slot) {
      grow_subtree(work_, small_[i], work_.scratch[slot], mutex);
    });
  } else if (!small_.empty()) {
    search_small_nodes();
  }
  while (!queries_.empty()) search_large_nodes();
}

void ColumnSearch::search_small_nodes() {
  int n_threads = 1;
  if (work_.n_threads > 1) {
    double total = 0.0;
    for (int node : small_) total += cost(work_.tree.count(node));
    n_threads = threads_for(total, work_.n_threads);
  }
  const int n_pieces = small_.size() <= 2 ? n_threads : 1;
  const size_t n_tasks = small_.size() * n_pieces;
  if (splits_.size() < n_tasks) splits_.resize(n_tasks);
  parallel_for(n_tasks, n_threads, [&](size_t task, int slot) {
    const int node = small_[task / n_pieces];
    Split& best = splits_[task];
    best.score = kNoScore;
    search_small_piece(work_, node, static_cast<int>(task % n_pieces), n_pieces,
                       work_.scratch[slot], best);
    if (n_pieces == 1 && !best.found()) {
      search_small_beyond_quota(work_, node, work_.scratch[slot], best);
    }
  });
  for (size_t i = 0; i < small_.size(); ++i) {
    Split& best = splits_[i * n_pieces];
    for (int piece = 1; piece < n_pieces; ++piece)
      best.take_if_better(splits_[i * n_pieces + piece]);
    if (n_pieces > 1 && !best.found()) {
      search_small_beyond_quota(work_, small_[i], work_.scratch[0], best);
    }
    work_.tree.propose(small_[i], best);
  }
}

// Makes one pass, over the next features of as many nodes as fit.
void ColumnSearch::search_large_nodes() {
  checkpoint();
  size_t size = 0, n = 0;
  while (n < queries_.size() && size < kMostPassSize) size = plan_pass(queries_[n++], size);
  histograms_.reserve(size);

  const size_t n_groups = (work_.n_threads + n - 1) / n;
  parallel_for(n * n_groups, work_.n_threads, [&](size_t task, int slot) {
    const Query& query = queries_[task / n_groups];
    const size_t group = task % n_groups, all = query.features.size();
    const size_t first = all * group / n_groups, end = all * (group + 1) / n_groups;
    if (first == end) return;
    fill_columns(work_, std::span(query.features).subspan(first, end - first), query.node,
                 work_.scratch[slot], histograms_.data() + query.starts[first]);
  });
  work_.communicator->sum({histograms_.data(), size});
  parallel_for(n, work_.n_threads,
               [&](size_t i, int slot) { scan(queries_[i], work_.scratch[slot]); });

  const auto settled = [](const Query& query) { return query.quota > 0 && query.is_settled(); };
  for (const Query& query : queries_) {
    if (settled(query)) work_.tree.propose(query.node, query.best);
  }
  std::erase_if(queries_, settled);
}

// Beyond the quota, each pass doubles the features tried. Returns where the histograms end.
size_t ColumnSearch::plan_pass(Query& query, size_t start) {
  FeatureSampler& sampler = work_.scratch[0].sampler;
  sampler.start(work_.tree, query.node, work_.matrix->n_features());
  query.quota = std::max(sampler.quota(), 1);
  query.n_allowed = sampler.size();
  const int end =
      std::min(sampler.size(), query.first_rank < query.quota ? query.quota : 2 * query.first_rank);
  while (sampler.drawn() < query.first_rank) sampler.next();
  query.features.clear();
  query.starts.clear();
  while (sampler.drawn() < end && start < kMostPassSize) {
    const int feature = query.features.emplace_back(sampler.next());
    query.starts.push_back(start);
    start += size_t(work_.matrix->binnings()[feature].n_bins) * work_.layout().width;
  }
  return start;
}

void ColumnSearch::scan(Query& query, Scratch& scratch) {
  scratch.search.start_node(work_.tree, query.node);
  for (size_t i = 0; i < query.features.size() && !query.is_settled(); ++i) {
    const int feature = query.features[i];
    scratch.search.consider({feature, query.first_rank++, work_.matrix->binnings()[feature]},
                            histograms_.data() + query.starts[i], query.best);
  }
}

}  // namespace woodlot
