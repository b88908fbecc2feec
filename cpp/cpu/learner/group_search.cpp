#include "cpu/learner/group_search.hpp"

#include "cpu/runtime/simd.hpp"

namespace woodlot {
namespace {

// These limit the integers in one histogram, and in all those kept for subtraction together.
constexpr size_t kMostSize = 1 << 22, kMostKeptSize = 1 << 23;

// The nanoseconds that it takes to send one row to a child.
constexpr double kDivisionCost = 1.2;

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

double GroupSearch::cost_of(const Job& job) const {
  const GrowingTree& tree = work_.tree;
  const int node = job.summed.node, parent = tree[node].parent;
  return cost(double(tree.count(node)), 2) + (parent < 0 ? 0 : kDivisionCost * tree.count(parent));
}

void GroupSearch::plan(std::vector<int>& undivided) {
  tasks_.clear();
  unscanned_.clear();
  const auto jobs = std::span(jobs_).first(n_jobs_);
  double total = 0.0;
  for (Job& job : jobs) total += cost_of(job);
  n_threads_ = threads_for(total, work_.n_threads);
  for (Job& job : jobs) plan_job(job, total / n_threads_, undivided);
  // The short tasks come last, so that the threads end together.
  if (n_threads_ > 1) std::ranges::stable_sort(tasks_, std::greater(), &Task::cost);
}

// One thread does all of a job if it can, since no other then needs its histogram. A job that is
// too much of a thread's `share` is cut: by feature groups if there are many, or else by rows.
void GroupSearch::plan_job(Job& job, double share, std::vector<int>& undivided) {
  const size_t n_groups = work_.matrix->groups().all().size();
  const double whole_cost = cost_of(job), row_cost = whole_cost - cost(0, 2);
  const bool is_alone = work_.communicator->alone();
  const bool is_whole = is_alone && (n_threads_ == 1 || whole_cost <= 0.9 * share);
  const auto n_pieces = std::min<size_t>(n_threads_, std::ceil(2 * whole_cost / share));
  job.to_divide = -1;
  job.parts.assign(1, job.summed.histogram);
  job.splits.resize(2 * n_groups);
  if (!is_alone) unscanned_.push_back(&job);
  if (!is_whole && n_groups >= 2 * n_pieces) {
    for (size_t i = 0; i < n_groups; ++i) {
      tasks_.push_back({whole_cost / double(n_groups), &job, 0, i, i + 1, is_alone});
    }
    return;
  }
  if (!is_whole) {
    // A part must have enough rows to repay clearing and merging its histogram.
    const double n_parts = std::min<double>(n_pieces, row_cost / cost(0, 0));
    while (double(job.parts.size() + 1) <= std::min<double>(n_parts, work_.rows.n_shards())) {
      job.parts.push_back(take_histogram());
    }
    if (is_alone) unscanned_.push_back(&job);
  }
  // Without a derived side, the sibling may have a job too, which needs the same division.
  const int parent = work_.tree[job.summed.node].parent;
  if (job.derived.node >= 0 && std::erase(undivided, parent) > 0) job.to_divide = parent;
  const double task_cost = (is_whole ? whole_cost : row_cost) / double(job.parts.size());
  for (size_t part = 0; part < job.parts.size(); ++part) {
    tasks_.push_back({task_cost, &job, part, 0, n_groups, is_whole});
  }
}

void GroupSearch::search() {
  if (n_jobs_ == 0) return;
  checkpoint();
  parallel_for(tasks_.size(), n_threads_,
               [&](size_t task, int slot) { run(tasks_[task], work_.scratch[slot]); });
  if (!unscanned_.empty()) scan_in_ranges();
  for (Job& job : std::span(jobs_).first(n_jobs_)) {
    free_.insert(free_.end(), job.parts.begin() + 1, job.parts.end());
    conclude(job, 0);
    conclude(job, 1);
  }
  n_jobs_ = 0;
}

// A feature group is scanned straight after it is summed, while it is in cache.
void GroupSearch::run(const Task& task, Scratch& scratch) {
  Job& job = *task.job;
  const size_t n_shards = work_.rows.n_shards(), n_parts = job.parts.size();
  const NodeShards rows{job.summed.node, n_shards * task.part / n_parts,
                        n_shards * (task.part + 1) / n_parts};
  if (job.to_divide >= 0) work_.divide(job.to_divide, rows.first_shard, rows.end_shard, scratch);
  for (size_t i = task.first_group; i < task.end_group; ++i) {
    const FeatureGroup& group = work_.matrix->groups().all()[i];
    fill_group(work_, group, rows, scratch, job.parts[task.part]);
    if (task.scans) scan(job, i, group.first_feature, group.end_feature, scratch);
  }
}

// Merges and scans the histograms of the jobs that were cut by rows, a range of features to a task.
void GroupSearch::scan_in_ranges() {
  const int64_t n_features = work_.matrix->n_features();
  const size_t n_jobs = unscanned_.size();
  const size_t n_ranges = std::min<size_t>(2 * ((n_threads_ + n_jobs - 1) / n_jobs), n_features);
  for (Job* job : unscanned_) job->splits.resize(2 * n_ranges);
  const auto for_each_range = [&](auto step) {
    parallel_for(n_jobs * n_ranges, n_threads_, [&](size_t task, int slot) {
      const auto range = static_cast<int64_t>(task % n_ranges);
      step(*unscanned_[task / n_ranges], range, static_cast<int>(n_features * range / n_ranges),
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
