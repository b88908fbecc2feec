#include "cpu/learner/group_search.hpp"

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

// These limit the integers in one histogram, and in all those kept for subtraction together.
constexpr size_t kMostSize = 1 << 22, kMostKeptSize = 1 << 23;

}  // namespace

void GroupSearch::start_tree() {
  const SumLayout& layout = work_.layout();
  const size_t size = work_.matrix->n_cells() * layout.width;
  if (size > size_ || size < size_ / 2) {
    storage_.clear();
    size_ = size;
  }
  most_kept_ = kMostKeptSize / std::max<size_t>(size, 1);
  free_.clear();
  for (Buffer<int64_t>& buffer : storage_) free_.push_back(buffer.data());
  kept_.clear();
  n_jobs_ = 0;

  // Workers must all choose alike, and their feature groups may differ.
  row_cost_ =
      work_.communicator->alone() ? work_.matrix->groups().row_cost() : work_.matrix->n_features();
  row_cost_ *= work_.stats->quantized                ? 0.55
               : layout.shape == SumShape::pair      ? 0.9
               : layout.shape == SumShape::one_class ? 1.3
                                                     : 0.5 + 0.15 * layout.width;
  fewest_rows_ = 1;
  while (fewest_rows_ < INT32_MAX && cost(0, 1) > rival_.cost(2 * fewest_rows_)) fewest_rows_ *= 2;
  if (size > kMostSize) fewest_rows_ = INT64_MAX;
}

double GroupSearch::cost(double n_summed, int n_searched) const {
  const double share = double(work_.features_offered()) / work_.matrix->n_features();
  const double per_cell = 0.3 * work_.layout().width + 0.7 * share * n_searched;
  const size_t n_joint = work_.communicator->alone() ? work_.matrix->groups().n_joint_cells() : 0;
  return n_summed * row_cost_ + 0.3 * double(n_joint) * work_.layout().width +
         double(work_.matrix->n_cells()) * per_cell;
}

int64_t* GroupSearch::take_histogram() {
  if (free_.empty()) return storage_.emplace_back(size_).data();
  int64_t* const histogram = free_.back();
  free_.pop_back();
  return histogram;
}

void GroupSearch::forget(int node) {
  if (kept_.empty() || work_.tree.count(node) < fewest_rows_) return;
  if (const auto entry = kept_.extract(node)) free_.push_back(entry.mapped());
}

bool GroupSearch::accept(std::span<const int> nodes) {
  const GrowingTree& tree = work_.tree;
  const int parent = tree[nodes[0]].parent;
  if (tree.count(std::max(parent, 0)) < fewest_rows_) return false;
  if (const auto entry = kept_.extract(parent)) {
    const int left = tree[parent].left, smaller = tree.smaller_child(parent);
    add_job(smaller, smaller == left ? left + 1 : left, entry.mapped(), nodes);
    return true;
  }
  if (n_jobs_ >= most_kept_) return false;
  double by_group = 0.0, rival = 0.0;
  for (int node : nodes) {
    // The root's histogram also halves the cost below it.
    by_group += cost(double(tree.count(node)) / (parent < 0 ? 2 : 1), 1);
    rival += rival_.cost(tree.count(node));
  }
  if (by_group >= rival) return false;
  for (int node : nodes) add_job(node, -1, nullptr, nodes);
  return true;
}

void GroupSearch::add_job(int summed, int derived, int64_t* parent_histogram,
                          std::span<const int> wanted) {
  if (jobs_.size() == n_jobs_) jobs_.emplace_back();
  Job& job = jobs_[n_jobs_++];
  job.summed.node = summed;
  job.summed.histogram = take_histogram();
  job.derived.node = derived;
  job.derived.histogram = parent_histogram;
  FeatureSampler& sampler = work_.scratch[0].sampler;
  for (Side* side : {&job.summed, &job.derived}) {
    side->wanted = std::ranges::find(wanted, side->node) != wanted.end();
    if (!side->wanted) continue;
    side->ranks.assign(work_.matrix->n_features(), -1);
    sampler.start(work_.tree, side->node, work_.matrix->n_features());
    for (int rank = 0; rank < sampler.quota(); ++rank) side->ranks[sampler.next()] = rank;
  }
}

void GroupSearch::search() {
  if (n_jobs_ == 0) return;
  checkpoint();
  const auto jobs = std::span(jobs_).first(n_jobs_);
  double total = 0.0;
  for (Job& job : jobs) total += cost(double(work_.rows.count(job.summed.node)), 2);
  const int n_threads = threads_for(total, work_.n_threads);

  // A job is cut into parts by rows if it is more than a thread's share, and worth the merging.
  const double share = total / n_threads, n_groups = double(work_.matrix->groups().all().size());
  bool whole = work_.communicator->alone();
  for (Job& job : jobs) {
    const double job_cost = double(work_.rows.count(job.summed.node)) * row_cost_;
    const double n_parts = std::min(std::ceil(job_cost / share), job_cost / cost(0, 0));
    job.parts.assign(1, job.summed.histogram);
    if (n_groups >= 2 * n_threads) continue;
    while (double(job.parts.size() + 1) <= std::min<double>(n_parts, work_.rows.n_shards())) {
      job.parts.push_back(take_histogram());
      whole = false;
    }
  }
  if (whole && n_groups * double(n_jobs_) >= n_threads) {
    search_by_group(n_threads);
  } else {
    search_by_part(n_threads);
  }
  for (Job& job : jobs) {
    free_.insert(free_.end(), job.parts.begin() + 1, job.parts.end());
    conclude(job, 0);
    conclude(job, 1);
  }
  n_jobs_ = 0;
}

// A feature group is scanned straight after it is summed, while it is in cache.
void GroupSearch::search_by_group(int n_threads) {
  const auto groups = work_.matrix->groups().all();
  for (size_t job = 0; job < n_jobs_; ++job) jobs_[job].splits.resize(2 * groups.size());
  parallel_for(n_jobs_ * groups.size(), n_threads, [&](size_t task, int slot) {
    Job& job = jobs_[task / groups.size()];
    const size_t index = task % groups.size();
    fill(job, 0, groups[index], work_.scratch[slot]);
    scan(job, index, groups[index].first_feature, groups[index].end_feature, work_.scratch[slot]);
  });
}

void GroupSearch::search_by_part(int n_threads) {
  const auto groups = work_.matrix->groups().all();
  const int64_t n_features = work_.matrix->n_features();
  const size_t n_ranges = std::min<size_t>((n_threads + n_jobs_ - 1) / n_jobs_, n_features);
  tasks_.clear();
  for (size_t job = 0; job < n_jobs_; ++job) {
    jobs_[job].splits.resize(2 * n_ranges);
    for (size_t i = 0; i < jobs_[job].parts.size() * groups.size(); ++i) tasks_.push_back({job, i});
  }
  parallel_for(tasks_.size(), n_threads, [&](size_t task, int slot) {
    Job& job = jobs_[tasks_[task].job];
    const size_t index = tasks_[task].index;
    fill(job, index % job.parts.size(), groups[index / job.parts.size()], work_.scratch[slot]);
  });

  const auto for_each_range = [&](auto step) {
    parallel_for(n_jobs_ * n_ranges, n_threads, [&](size_t task, int slot) {
      const auto range = static_cast<int64_t>(task % n_ranges);
      step(jobs_[task / n_ranges], range, static_cast<int>(n_features * range / n_ranges),
           static_cast<int>(n_features * (range + 1) / n_ranges), work_.scratch[slot]);
    });
  };
  if (!work_.communicator->alone()) {
    for_each_range([&](Job& job, size_t, int first, int end, Scratch&) { merge(job, first, end); });
    sum_over_workers();
  }
  for_each_range([&](Job& job, size_t range, int first, int end, Scratch& scratch) {
    if (work_.communicator->alone()) merge(job, first, end);
    scan(job, range, first, end, scratch);
  });
}

void GroupSearch::fill(Job& job, size_t part, const FeatureGroup& group, Scratch& scratch) {
  const size_t n_shards = work_.rows.n_shards(), n_parts = job.parts.size();
  const NodeShards rows{job.summed.node, n_shards * part / n_parts,
                        n_shards * (part + 1) / n_parts};
  fill_group(work_, group, rows, scratch, job.parts[part]);
}

void GroupSearch::merge(Job& job, int first, int end) {
  const size_t width = work_.layout().width;
  const size_t start = work_.matrix->first_cell(first) * width;
  const size_t n = work_.matrix->first_cell(end) * width - start;
  for (size_t part = 1; part < job.parts.size(); ++part) {
    vectorised([n, to = job.parts[0] + start, from = job.parts[part] + start] {
      std::transform(to, to + n, from, to, std::plus());
    });
  }
}

void GroupSearch::sum_over_workers() {
  const size_t size = work_.matrix->n_cells() * work_.layout().width;
  std::vector<int64_t> all;
  all.reserve(n_jobs_ * size);
  for (size_t job = 0; job < n_jobs_; ++job) {
    all.insert(all.end(), jobs_[job].parts[0], jobs_[job].parts[0] + size);
  }
  work_.communicator->sum(all);
  for (size_t job = 0; job < n_jobs_; ++job)
    std::copy_n(&all[job * size], size, jobs_[job].parts[0]);
}

// Returns where a histogram has the weight and count of the feature's default bin.
size_t GroupSearch::default_count(int feature) const {
  const size_t cell =
      work_.matrix->first_cell(feature) + work_.matrix->groups().default_bin(feature).bin;
  return cell * work_.layout().width + work_.layout().n_values;
}

// With too few rows outside its default bin to fill a leaf, a feature cannot split a node, nor any
// below it. Only that bin's count is then kept up to date.
bool GroupSearch::is_spent(int node, int64_t in_default) const {
  const int64_t outside = work_.tree.count(node) - work_.layout().count(in_default);
  return outside < work_.tree.settings().min_rows_leaf;
}

void GroupSearch::scan(Job& job, size_t range, int first, int end, Scratch& scratch) {
  const BinMatrix& matrix = *work_.matrix;
  const size_t width = work_.layout().width;
  for (int side_index : {0, 1}) {
    const Side& side = side_index == 0 ? job.summed : job.derived;
    Split& best = job.splits[2 * range + side_index];
    best.score = kNoScore;
    if (!side.wanted) continue;
    scratch.search.start_node(work_.tree, side.node);
    vectorised([&] {
      for (int feature = first; feature < end; ++feature) {
        const Binning& binning = matrix.binnings()[feature];
        const size_t start = matrix.first_cell(feature) * width;
        int64_t* const cells = side.histogram + start;
        const int64_t* const sibling = job.summed.histogram + start;
        const size_t default_bin = default_count(feature) - start;
        const int64_t in_default =
            cells[default_bin] - (side_index == 1 ? sibling[default_bin] : 0);
        if (is_spent(side.node, in_default)) {
          cells[default_bin] = in_default;
          continue;
        }
        if (side_index == 1) {
          std::transform(cells, cells + binning.n_bins * width, sibling, cells, std::minus());
        }
        if (side.ranks[feature] < 0) continue;
        scratch.search.consider({feature, side.ranks[feature], binning}, cells, best);
      }
    });
  }
}

// Proposes the side's split, and keeps its histogram if its children will be cheaper for it.
void GroupSearch::conclude(Job& job, int side_index) {
  const Side& side = side_index == 0 ? job.summed : job.derived;
  GrowingTree& tree = work_.tree;
  if (side.wanted) {
    Split& best = job.splits[side_index];
    for (size_t i = side_index + 2; i < job.splits.size(); i += 2)
      best.take_if_better(job.splits[i]);
    if (!best.found()) {
      Scratch& scratch = work_.scratch[0];
      FeatureSampler& sampler = scratch.sampler;
      sampler.start(tree, side.node, work_.matrix->n_features());
      scratch.search.start_node(tree, side.node);
      while (sampler.drawn() < sampler.size() && !best.found()) {
        const int rank = sampler.drawn(), feature = sampler.next();
        if (rank < sampler.quota()) continue;
        if (is_spent(side.node, side.histogram[default_count(feature)])) continue;
        scratch.search.consider(
            {feature, rank, work_.matrix->binnings()[feature]},
            side.histogram + work_.matrix->first_cell(feature) * work_.layout().width, best);
      }
    }
    tree.propose(side.node, best);
    if (const int left = tree[side.node].left; left >= 0 && kept_.size() < most_kept_) {
      double rival = 0.0;
      for (int child : {left, left + 1}) {
        if (tree.may_split(child)) rival += rival_.cost(tree.count(child));
      }
      const auto n_summed = double(tree.count(tree.smaller_child(side.node)));
      if (tree.count(side.node) >= fewest_rows_ && cost(n_summed, 2) < rival) {
        kept_[side.node] = side.histogram;
        return;
      }
    }
  }
  if (side.histogram != nullptr) free_.push_back(side.histogram);
}

}  // namespace woodlot
